"""Runs under --stevo-reference, and beside runs under our rubrics."""

import json

import pytest

from stevo_plugin.errors import ExitCode, SetupError
from stevo_plugin.judges import JudgeSettings, make_judge
from stevo_plugin.runs.folder import load_run
from stevo_plugin.scoring.differences import differences
from tests.support.checkouts import PROCESS, commit_all, edit, question_in, reply_to, write_checkout
from tests.support.project import CALLS, project  # noqa: F401
from tests.support.samples import write_task
from tests.support.workspace import good_answer

AUTHORS = {"reference": "authors"}


def either_way(asked):
    return reply_to(asked.prompt) if question_in(asked.prompt) else good_answer(asked)


@pytest.fixture
def checkout(workspace):
    workspace.judge.respond = either_way
    return write_checkout(workspace.path / "authors", "A")


def answering(workspace, **replies):
    workspace.judge.respond = lambda asked: replies.get(asked.question) or either_way(asked)


def test_the_summary_says_whose_prompts_and_a_repeat_is_free(workspace, checkout):
    commit = commit_all(checkout)
    first = workspace.evaluate(**AUTHORS).summary
    assert (len(workspace.calls), first["complete"], first["warnings"]) == (CALLS, True, [])
    prompts = first["prompts"]
    assert (prompts["source"], prompts["commit"], prompts["not_the_authors"]) == ("authors", commit, [])
    report = workspace.report("jug_lightoff", "se_report")
    assert (report["expected_process_concise"], report["responses"][0]["notes"]) == (
        PROCESS,
        "Compare the two ends.",
    )
    assert report["expected_process_full"] == reply_to(report["predict_prompt"])

    same_prompts = write_checkout(workspace.path / "final", "B")
    assert workspace.evaluate(reference=same_prompts).summary["prompts"] == prompts | {"commit": None}
    assert workspace.calls == []

    edit(checkout, "quality_judge.py", "One take", "One shot")
    edited = workspace.evaluate(**AUTHORS).summary["prompts"]
    assert set(workspace.questions) == {"coherence"}
    assert edited["hash"] != prompts["hash"]
    assert edited["commit"] == f"{commit}-dirty"


@pytest.mark.parametrize(("first", "second"), [({}, AUTHORS), (AUTHORS, {})])
def test_the_two_sets_share_no_folder_vote_prediction_or_gate(workspace, checkout, first, second):
    workspace.evaluate(criteria="state", **first)
    held = workspace.summary()
    refused = [
        {"criteria": "control"},
        {"overwrite": True},
        {"run_name": "b", "predictions": "runs/output_map"},
        {"run_name": "b", "baseline": "runs/output_map", "criteria": "state"},
    ]
    for options in refused:
        with pytest.raises(SetupError, match=r"prompts|rubrics"):
            workspace.evaluate(**options, **second)
        assert workspace.calls == []
    assert workspace.summary() == held
    workspace.evaluate(run_name="b", **second)
    assert len(workspace.calls) == CALLS
    runs = [load_run(workspace.path / "runs" / name) for name in ("output_map", "b")]
    assert [each.subject for each in differences(*runs, ["state_progress"], ())] == ["prompts"]


def test_a_folder_with_no_vote_takes_the_other_set(workspace, checkout):
    workspace.evaluate(offline=True)
    summary = workspace.evaluate(criteria="state", **AUTHORS).summary
    assert (list(summary["protocol"]["criteria"]), summary["prompts"]["source"]) == (["state"], "authors")


def test_an_overwrite_under_one_set_leaves_the_other_standing(workspace, checkout):
    workspace.evaluate(run_name="ours")
    workspace.evaluate(**AUTHORS)
    assert workspace.evaluate(overwrite=True, **AUTHORS).summary["complete"]
    assert len(workspace.calls) == CALLS - 2  # the predictions stay
    assert not any(each.unfinished for each in load_run(workspace.path / "runs/ours").judgings)


def test_agreement_gives_each_metrics_bias_between_the_sets(workspace, checkout, stevo):
    answering(workspace, state_evol=None)
    workspace.evaluate(run_name="theirs", **AUTHORS)
    workspace.judge.respond = lambda asked: asked.question != "state_evol" and good_answer(asked)
    workspace.evaluate(run_name="ours")
    assert stevo("agreement", "runs/theirs", "runs/ours", "--json=out.json")[0] == ExitCode.OK
    [found] = json.loads((workspace.path / "out.json").read_text())["judge_comparisons"]
    bias = {row["metric"]: row["difference"] for row in found["bias"]}
    assert (bias["state_progress"], bias["task_success"], bias["coherence"]) == (-1, -1, 0)
    assert found["predictions"]["commands"] == []


def test_an_unreadable_reply_is_an_error_and_the_fields_of_a_readable_one_name_its_fault(
    workspace, checkout, stevo
):
    answering(workspace, state_evol="I do not know.", coherence='{"teleport": true, "coherence": false}')
    # Two videos, since unusable replies about three may stop the run before coherence is settled.
    summary = workspace.evaluate(pattern="ice*", **AUTHORS).summary
    assert (summary["metrics"]["state_progress"]["judged"], len(summary["coverage"]["errors"])) == (0, 2)
    assert [each["mode"] for each in summary["failure_modes"]["coherence"]["modes"]] == ["teleport"]
    assert stevo("report", "runs/output_map")[0] == ExitCode.OK
    assert "Something teleports" in (workspace.run_folder / "report.html").read_text()


def test_a_diagnosis_and_own_criteria_keep_our_rubrics_and_the_summary_says_so(workspace, checkout):
    (workspace.path / "own.yaml").write_text("criteria:\n  same_object:\n    question: Is it the same?\n")
    answering(workspace, state_evol="VERDICT: No")
    summary = workspace.evaluate(diagnose=True, extra_criteria="own.yaml", **AUTHORS).summary
    ours = [call for call in workspace.calls if not question_in(call.prompt)]
    assert {call.question for call in ours} == {"failure_mode", "same_object"}
    assert not any("None" in call.prompt for call in ours)
    assert summary["prompts"]["not_the_authors"] == ["same_object", "diagnosis"]
    assert "not_the_authors_prompts" in [finding["kind"] for finding in summary["findings"]]


def test_a_hiding_that_the_reference_does_not_find_is_pointed_out(workspace, checkout):
    write_task(workspace.tasks, "ice_curtain", prompt="A van hides the ice.")
    summary = workspace.evaluate(criteria="control", **AUTHORS).summary
    assert {"kind": "reference_finds_no_hiding", "task_ids": ["ice_curtain"]} in summary["findings"]
    assert workspace.report("ice_curtain", "control_report")["requested_occlusion"] == "none"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"judge": None, "fps": 4}, "fps"),
        ({"judge": None, "thinking": "low"}, "thinking"),
        ({"judge": make_judge("openai:gpt-5", JudgeSettings(frames=8))}, "frames"),
        ({"judge": "anthropic:claude", "resolution": "high"}, "resolution"),
        ({"judge": "screen"}, "screen"),
        ({"rubrics": "mine"}, "rubrics"),
        ({"protocol": "physics"}, "build_physics_judge_prompt"),
    ],
)
def test_what_would_not_be_the_references_request_is_refused(workspace, checkout, options, cause):
    with pytest.raises(SetupError, match=cause):
        workspace.evaluate(**options, **AUTHORS)
    assert not workspace.run_folder.exists()


def test_workers_and_shards_give_one_run(project, stevo):  # noqa: F811
    commit = commit_all(write_checkout(project.path / "authors"))
    project.server.respond = lambda call: reply_to(call.prompt)
    project.pytester.makeini("[pytest]\nstevo_reference = authors")
    for part, workers in ((1, "-n2"), (2, "-n0")):
        assert project.judge(workers, f"--stevo-shard={part}/2", f"--stevo-run-name=part{part}").ret == 0
    assert stevo("merge", "runs/part1", "runs/part2", "--out=runs/whole")[0] == ExitCode.OK
    summary = project.summary("whole")
    assert (summary["complete"], summary["prompts"]["commit"]) == (True, commit)
    assert len(project.server.calls) == CALLS


def test_check_estimates_under_the_authors_prompts_and_refuses_a_bad_checkout(workspace, checkout, stevo):
    assert stevo("check", "outputs/run", "--reference=authors")[0] == ExitCode.OK
    edit(checkout, "se_judge.py", "camera_controlled", "camera")
    code, _, error = stevo("check", "outputs/run", "--reference=authors")
    assert (code, "build_se_verify_prompt" in error) == (ExitCode.USAGE, True)
