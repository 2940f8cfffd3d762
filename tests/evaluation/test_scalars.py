"""The numbers that `evaluate` hands to a tracker."""

import pytest

from stevo_plugin.api import SetupError
from stevo_plugin.digests import file_sha256
from stevo_plugin.judges import FatalError, JudgeError
from tests.support.project import TASKS
from tests.support.samples import write_outputs


def test_seeds_are_pooled(workspace):
    write_outputs(workspace.path / "outputs/second", TASKS, map_name="second.json", seed=1)
    workspace.answer(ice_curtain={"coherence": False})
    result = workspace.evaluate(["outputs/run", "outputs/second"], criteria="coherence")
    assert result.scalars()["stevo/coherence"] == pytest.approx(5 / 6)


def test_a_screening_estimate_has_a_prefix_of_its_own(workspace):
    names = workspace.evaluate(judge="screen").scalars()
    assert {name.partition("/")[0] for name in names} == {"stevo_screening"}
    assert "stevo_screening/action_control" not in names


@pytest.mark.parametrize(("criteria", "answered"), [("control", 0), ("coherence", 2)])
def test_a_stopped_run_has_none(workspace, criteria, answered):
    workspace.judge.respond = lambda asked: (
        FatalError("No.") if len(workspace.judge.calls) > answered else True
    )
    assert workspace.evaluate(criteria=criteria, concurrency=1).scalars() == {}


@pytest.mark.parametrize(("votes_before_the_error", "scalars"), [(0, {"stevo/coherence": 1.0}), (1, {})])
def test_an_error_leaves_a_rate_only_if_it_came_before_any_vote(workspace, votes_before_the_error, scalars):
    """A video that has had a vote and needs more is likelier to be a bad one."""
    workspace.answer(ice_curtain={"coherence": False})
    answer = workspace.judge.respond
    workspace.judge.respond = lambda asked: (
        answer(asked) or (asked.repeat >= votes_before_the_error and JudgeError("Blocked."))
    )
    found = workspace.evaluate(criteria="coherence").scalars()
    assert {name: rate for name, rate in found.items() if name.endswith("coherence")} == scalars


def test_a_judge_that_blocks_many_videos_gives_none_and_their_gaps_stay_in_a_gate(workspace):
    workspace.use_tasks({"pot_curtain": {}})
    answer, allowed = workspace.judge.respond, file_sha256(workspace.outputs / "pot_curtain.mp4")
    workspace.judge.respond = lambda asked: (
        JudgeError("Blocked.")
        if asked.question == "occlusion_done" and asked.media_sha256 != allowed
        else answer(asked)
    )
    result = workspace.evaluate()
    assert result.summary["metrics"]["observation_control"]["range"] == [0.25, 1]
    assert ("stevo/observation_control" in result.scalars(), result.scalars()["stevo/coherence"]) == (
        False,
        1,
    )

    write_outputs(workspace.path / "outputs/next", [*TASKS, "pot_curtain"], map_name="next.json", seed=1)
    with pytest.raises(SetupError, match="observation_control"):
        workspace.evaluate("outputs/next", baseline=result.run_dir)


def test_seeds_are_shown_as_one_table_and_one_decision(workspace):
    write_outputs(workspace.path / "outputs/second", TASKS, map_name="second.json", seed=1)
    workspace.answer(ice_curtain={"coherence": False})
    result = workspace.evaluate(["outputs/run", "outputs/second"], criteria="coherence", min="coherence=0.8")
    [overall] = [line for line in result.text.splitlines() if line.startswith("All ")]
    assert (result.exit_code, overall.split()[-1]) == (0, "83.3")
    assert result.text.count(result.summary["gate"]["decision"]) == 1
