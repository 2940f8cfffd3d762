"""`evaluate`, as a training script or a notebook uses it."""

import asyncio
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from stevo_plugin.api import SetupError, evaluate
from stevo_plugin.judges import make_judge
from stevo_plugin.voting import Ensemble
from tests.support.project import CALLS, project  # noqa: F401
from tests.support.samples import write_outputs
from tests.support.workspace import ScriptedJudge, no_waiting, workspace  # noqa: F401

# ruff: noqa: F811


def test_it_shares_votes_with_pytest_and_writes_the_same_summary(project):
    project.answer(ice_curtain={"state_evol": False})
    result = evaluate("outputs/run")
    assert (result.exit_code, result.run_dir, result.summary) == (1, project.run_folder, project.summary())
    assert result.scalars()["stevo/state_progress"] == 2 / 3
    assert (project.judge("--stevo-run-name=other").ret, project.calls) == (1, [])
    other = project.summary("other")
    assert {key for key in other if other[key] != result.summary[key]} == {"run_name", "usage"}
    assert (len(project.server.calls), project.server.live_files) == (CALLS, [])


def test_one_judge_object_serves_checkpoint_after_checkpoint(project):
    judge = make_judge("gemini:g")
    for step in range(2):
        outputs = write_outputs(
            project.path / f"step{step}", ["jug_lightoff"], map_name=f"{step}.json", seed=step
        )
        result = evaluate(outputs, judge=judge, criteria=["coherence"], camera="off")
        assert result.summary["metrics"]["coherence"]["judged"] == 1


def test_it_leaves_the_process_alone(workspace, capfd, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "step.md")
    before, during = (dict(os.environ), signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT)), []

    def respond(asked):
        during.append((dict(os.environ), signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT)))
        return True

    workspace.judge.respond = respond
    result = workspace.evaluate(criteria="coherence")
    assert (during, capfd.readouterr(), (workspace.path / "step.md").exists()) == (
        [before] * 3,
        ("", ""),
        False,
    )
    assert "Coverage: 3 of 3" in result.text


def test_it_works_in_a_thread_and_in_a_running_event_loop(workspace):
    async def notebook_cell():
        return workspace.evaluate(criteria="state")

    with ThreadPoolExecutor() as pool:
        assert pool.submit(workspace.evaluate, criteria="artifact").result().exit_code == 0
        assert pool.submit(asyncio.run, notebook_cell()).result().exit_code == 0


def test_it_does_not_import_pytest(workspace):
    program = (
        "import sys; from stevo_plugin.api import evaluate; "
        "evaluate('outputs/run', judge='screen', criteria='state', pattern='jug*', "
        "min={'state_progress': 0.5}); "
        "sys.exit(any(name.split('.')[0] in ('pytest', '_pytest', 'xdist') for name in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_judges_and_ensembles_can_be_objects(workspace):
    strict = Ensemble(ScriptedJudge("strict"), size=5, mode="unanimous")
    result = workspace.evaluate(criterion_judge={"artifact": strict}, ensemble_size=1, pattern="jug*")
    assert len(strict.judges[0].calls) == 1
    assert "artifact" not in workspace.questions
    assert [each["ensemble_size"] for each in result.summary["protocol"]["criteria"].values()] == [1, 5, 1, 1]


@pytest.mark.parametrize(
    ("options", "phrase"), [({"run_nam": "a"}, "Did you mean run_name"), ({"judge": 3}, "A judge is a name")]
)
def test_a_wrong_keyword_is_refused(workspace, options, phrase):
    with pytest.raises(SetupError, match=phrase):
        workspace.evaluate(**options)


def test_selecting_nothing_is_no_pass(workspace):
    result = workspace.evaluate(pattern="nothing", min={"coherence": 0.5})
    assert (result.exit_code, result.summary, result.scalars()) == (5, {}, {})
