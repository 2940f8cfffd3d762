"""What a batch job loses, overspends or leaves behind is counted, and the user is told."""

import re
import shutil

import pytest

from tests.support.judge_server import KEY, Fault, good_verdict
from tests.support.judge_services.gemini_batches import QueuedJob
from tests.voting.batches.conftest import ONE_REQUEST

WEEK = 7 * 24 * 3600
NOT_FOUND = Fault.raw(404, {"error": {"code": 404, "message": "No such output", "status": "NOT_FOUND"}})
CUT_SHORT = Fault.raw(
    200,
    {
        "candidates": [{"finishReason": "MAX_TOKENS", "content": {"parts": []}}],
        "usageMetadata": {"promptTokenCount": 700, "thoughtsTokenCount": 16384},
    },
)


def at(step, fault):
    return lambda asked: fault if asked == step else None


@pytest.mark.parametrize("wait", [None, 0])
def test_results_that_cannot_be_found_stay_pending_and_are_bought_once(batches, run, wait):
    batches.fault = at("download", NOT_FOUND)
    run(wait=0, **ONE_REQUEST)
    result = run(wait=wait, attempts=2, **ONE_REQUEST)
    assert (result.exit_code, result.summary["coverage"]["pending"]) == (10, 1)
    assert result.text.count("No such output") == 1
    batches.fault = lambda step: None
    result = run(**ONE_REQUEST)
    assert (result.exit_code, result.summary["usage"]["calls"], len(batches.jobs)) == (0, 1, 1)


@pytest.mark.parametrize("how", ["too old", "given up", "job gone"])
def test_lost_results_are_charged_as_reserved(batches, run, stevo, pauses, how):
    run(criteria="coherence", wait=0)
    batches.fault = at("download", NOT_FOUND)
    if how == "too old":
        pauses.append(6 * WEEK + 1)
    elif how == "job gone":
        batches.jobs.clear()
    else:
        assert stevo("jobs")[0] == 10
        assert "are lost" in stevo("jobs", "--cancel")[1]
    result = run(criteria="coherence", wait=0, budget=0.3)
    assert re.search(r"Warning: The results of 3 requests in stevo-\w+ are lost", result.text)
    assert result.summary["usage"]["calls"] == 3
    assert result.summary["usage"]["cost_usd"] == pytest.approx(0.3, abs=0.02)
    assert "allows no further batch job" in result.text


def test_the_budget_holds_once_replies_have_been_cut_short(project, batches, run):
    run(criteria="coherence", all_votes=True)
    project.server.respond = lambda call: (
        good_verdict(call) if call.question == "expected_process" or not len(batches.calls) % 5 else CUT_SHORT
    )
    result = run(budget=1.5, run_name="long")
    assert result.exit_code == 10
    assert 1 < result.summary["usage"]["cost_usd"] <= 1.5
    after = run(estimate=True).text
    assert f"the mean of {len(project.stored_votes())} stored votes" in after
    assert re.search(r" 4\d\d output and thinking", after)


def test_a_request_that_was_cut_short_is_asked_again_only_if_its_worst_case_fits(project, batches, run):
    project.server.respond = lambda call: CUT_SHORT if len(batches.calls) == 1 else good_verdict(call)
    options = {"criteria": "coherence", "all_votes": True, "wait": 0}
    run(**options)
    result = run(budget=0.22, **options)
    assert ("allows no further batch job" in result.text, len(batches.jobs)) == (True, 1)


@pytest.mark.parametrize(("status", "wait"), [(500, None), (500, 0), (429, 0)])
def test_the_reason_for_not_accepting_a_job_is_quoted(project, batches, run, status, wait):
    batches.fault = at("create", Fault.raw(status, {"error": {"message": f"Not enabled for {KEY}"}}))
    result = run(criteria="coherence", pattern="jug*", wait=wait)
    assert (result.exit_code, "Not enabled for" in result.text, KEY in result.text) == (10, True, False)
    assert result.summary["usage"]["cost_usd"] == 0
    assert not any(KEY in path.read_text() for path in project.path.glob("runs/**/*.json"))


def test_the_reason_for_a_failed_job_is_quoted(project, batches, run, monkeypatch):
    resource, error = QueuedJob.resource, {"error": {"code": 3, "message": f"Line 1 is invalid: {KEY}"}}
    monkeypatch.setattr(QueuedJob, "resource", lambda job: resource(job) | (error if job.ended else {}))
    batches.ending = lambda job: "FAILED"
    result = run(criteria="coherence", pattern="jug*")
    assert "Line 1 is invalid" in str(result.summary["coverage"]["errors"])
    assert ("Line 1 is invalid" in result.text, KEY in result.text) == (True, False)
    assert not any(KEY in path.read_text() for path in project.path.glob("runs/**/*.json"))


@pytest.mark.parametrize("status", [400, 403, 503])
def test_uploads_that_cannot_be_deleted_are_reported_and_deleted_later(project, run, status):
    error = {"message": "Not now", "details": [{"reason": "CONSUMER_SUSPENDED"}]}
    project.server.file_fault = at("delete", Fault.raw(status, {"error": error}))
    result = run(criteria="coherence")
    assert (result.exit_code, "Stopped early" in result.text) == (0, False)
    assert f"Warning: {len(project.server.live_files)} uploads of a batch job could not be" in result.text
    project.server.file_fault = lambda step: None
    assert ("Warning" in run(criteria="coherence").text, project.server.live_files) == (False, [])


def test_run_folders_of_one_name_keep_their_own_usage_and_budget(project, run, tmp_path, monkeypatch):
    def judge(curve, **options):
        return run(run_dir=f"runs/{curve}", run_name="step500", cache_dir="runs/.votes", **options)

    judge("a", criteria="artifact", wait=0)
    other = judge("b", criteria="coherence", budget=1)
    assert (other.exit_code, other.summary["usage"]["calls"]) == (0, 3)
    for folder in ("benchmark", "outputs", "runs/.votes"):
        shutil.copytree(project.path / folder, tmp_path / folder, copy_function=shutil.copyfile)
    monkeypatch.chdir(tmp_path)
    assert judge("a", criteria="artifact").summary["usage"]["calls"] == 6


def test_answers_by_rule_make_no_rate_while_their_items_are_pending(run):
    assert run(criteria="control", wait=0).scalars() == {}
    assert run(criteria="control").summary["metrics"]["action_control"]["judged"] == 3


def test_no_allowance_lets_a_gate_pass_with_pending_items(batches, run, stevo):
    gate = ("summarize", "runs/r", "--min=coherence=0.1", "--allow-missing=3")
    run(criteria="coherence", pattern="ice*", run_name="r")
    result = run(criteria="coherence", wait=0, run_name="r", min={"coherence": 0.1}, allow_missing=3)
    assert (result.exit_code, result.summary["gate"]["status"]) == (10, "incomplete")
    code, said, *_ = stevo(*gate)
    assert (code, "a batch job has yet to decide" in said) == (10, True)
    run(criteria="coherence", run_name="r")
    assert stevo(*gate)[0] == 0


def test_a_damaged_record_of_spending_is_named_and_loses_no_usage(project, run):
    options = {"criteria": "coherence", "wait": 0}
    run(pattern="jug*", **options)
    run(pattern="ice*", **options)
    spent = next(project.path.glob("runs/.votes/v1/jobs/*/spent.json"))
    spent.write_text("")
    assert "spent.json" in run(pattern="ice*", **options).text
    spent.unlink()
    assert run(**options).summary["usage"]["calls"] == 3
