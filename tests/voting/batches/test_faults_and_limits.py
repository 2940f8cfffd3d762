"""What fails in a job is asked again within bounds, and the queue and the budget are kept."""

import pytest

from stevo_plugin.digests import file_sha256
from tests.support.judge_server import KEY, Fault, good_verdict
from tests.support.judge_services import gemini
from tests.support.project import CALLS
from tests.voting.batches.conftest import ONE_REQUEST


def fail_one_video(project, fault):
    video = file_sha256(project.outputs / "ice_curtain.mp4")
    project.server.respond = lambda call: fault if call.media_sha256 == video else good_verdict(call)


def invalid(message):
    return Fault.raw(400, {"error": {"message": message}})


@pytest.mark.parametrize(
    ("fault", "jobs"),
    [(Fault.server_error, 3), (Fault.max_tokens, 3), ("{}", 3), (Fault.drop, 3), (Fault.blocked, 1)],
)
def test_a_request_that_keeps_failing_is_an_error_until_a_run_waits_for_it(
    project, batches, run, fault, jobs
):
    fail_one_video(project, fault)
    for _ in range(jobs + 2):  # one run to collect the last job, and one that must send no other
        result = run(criteria="coherence", wait=0)
    assert (result.exit_code, len(result.summary["coverage"]["errors"])) == (10, 1)
    assert result.summary["metrics"]["coherence"]["rate"] == 1
    assert [len(job.keys) for job in batches.jobs] == [3, 1, 1][:jobs]
    project.server.respond = good_verdict
    assert run(criteria="coherence").exit_code == 0


@pytest.mark.parametrize("ending", ["FAILED", "EXPIRED"])
def test_a_job_that_yields_nothing_is_sent_three_times(project, batches, run, stevo, ending):
    batches.ending = lambda job: ending
    result = run(criteria="coherence")
    assert (result.exit_code, len(batches.jobs), project.server.live_files) == (10, 3, [])
    assert f"ended as {ending.lower()}" in result.text
    batches.release()
    assert stevo("jobs", "--retry")[0] == 0
    assert run(criteria="coherence", wait=60).exit_code == 0


def test_expired_uploads_are_sent_again(project, batches, run):
    run(criteria="coherence", wait=0)
    project.server.expire_files()
    assert run(criteria="coherence").exit_code == 0
    assert (len(batches.invalid), len(project.server.uploads), project.server.live_files) == (3, 6, [])


@pytest.mark.parametrize("fault", [Fault.server_error, Fault.no_credit, invalid(f"Bad {KEY}")])
def test_a_fault_in_every_request_stops_the_run_and_the_next_ones(project, batches, run, fault):
    project.server.respond = lambda call: True if call.question == "expected_process" else fault
    for options in ({}, {"wait": 0}):
        result = run(**options)
        assert (result.exit_code, "Stopped early" in result.text, len(batches.jobs)) == (10, True, 1)
    assert project.server.live_files == []
    assert not any(KEY in path.read_text() for path in project.path.glob("runs/**/*.json"))


def test_a_model_that_refuses_static_processing_is_asked_without_it(project, batches, run):
    refusal = invalid("Request contains an invalid argument.")
    project.server.respond = lambda call: refusal if "STATIC" in str(call.body) else True
    assert [run(criteria="coherence", wait=0).exit_code for _ in range(3)] == [10, 10, 0]


def test_a_service_that_ignores_the_frame_rate_is_caught_and_not_paid_again_and_again(project, batches, run):
    project.server.respond = lambda call: Fault.video_not_billed
    for _ in range(5):
        result = run(fps=4, criteria="artifact,coherence", wait=0, min={"coherence": 0.5})
    assert (result.exit_code, "billed too few input tokens" in result.text) == (10, True)
    assert "stevo jobs --retry" in result.text
    assert len(batches.keys) == len(set(batches.keys))
    project.server.respond = good_verdict
    assert run(fps=4, criteria="artifact,coherence", min={"coherence": 0.5}).exit_code == 0


def test_a_refused_job_stops_the_run_and_leaves_nothing(project, batches, run):
    batches.fault = lambda step: Fault.no_credit if step == "create" else None
    result = run(**ONE_REQUEST)
    assert (result.exit_code, "Add credit" in result.text, project.server.live_files) == (10, True, [])


def test_a_service_that_cannot_be_reached_leaves_the_job_pending(batches, run):
    batches.fault = lambda step: Fault.overloaded if step in ("get", "download") else None
    result = run(**ONE_REQUEST)
    assert (result.summary["coverage"]["pending"], "could not be collected" in result.text) == (1, True)
    batches.fault = lambda step: None
    assert (run(**ONE_REQUEST).exit_code, len(batches.jobs)) == (0, 1)


def test_jobs_are_split_to_the_known_limit_and_wait_for_room(project, batches, run, monkeypatch):
    monkeypatch.setattr("stevo_plugin.judges.gemini_batches._QUEUE_TOKENS", {"gemini-3.1-pro-preview": 8000})
    batches.queue_tokens = 8000
    batches.ending = lambda job: "SUCCEEDED" if job.polls > 2 else "RUNNING"
    assert run().exit_code == 0
    assert batches.refused_jobs
    assert max(job.tokens for job in batches.jobs) < 6500
    assert (len(batches.keys), project.server.live_files) == (CALLS, [])


@pytest.mark.parametrize("wait", [None, 0])
def test_a_job_too_large_for_an_unknown_limit_is_halved(project, batches, run, wait):
    batches.queue_tokens = 3000
    assert any(run(wait=wait, criteria="artifact,coherence", pattern="ice*").exit_code == 0 for _ in range(6))
    assert batches.refused_jobs
    assert (len(batches.keys), project.server.live_files) == (6, [])


def test_a_queue_that_never_opens_stops_the_run(project, batches, run):
    batches.fault = lambda step: Fault.rate_limit(60) if step == "create" else None
    result = run(**ONE_REQUEST)
    assert (result.exit_code, "refused a batch job for an hour" in result.text) == (10, True)
    assert project.server.live_files == []


def test_a_budget_below_the_worst_case_of_every_request_costs_no_round(project, batches, run):
    # The first round's 19 requests could cost $1.90, and the whole run costs $0.14.
    project.server.respond = lambda call: (
        call.repeat == 2 if call.question == "coherence" else call.repeat != 1
    )
    assert run(budget=0.6, allow_failures=True).exit_code == 0
    assert (len(batches.jobs), len(batches.jobs[0].keys)) == (3, 5)


@pytest.mark.parametrize("wait", [None, 0])
def test_the_budget_holds_against_long_thinking_and_across_runs_that_do_not_wait(
    project, batches, run, monkeypatch, wait
):
    monkeypatch.setattr(gemini, "THINKING_TOKENS", 15_000)
    for _ in range(1 if wait is None else 6):
        result = run(budget=1, wait=wait)
    assert (result.exit_code, "allows no further batch job" in result.text) == (10, True)
    assert 0.5 < result.summary["usage"]["cost_usd"] <= 1
    assert run(budget=10).exit_code == 0
    assert len(batches.keys) == CALLS


def test_jobs_that_are_out_count_against_the_budget(project, batches, run):
    batches.hold()
    run(budget=0.65, wait=0, criteria="artifact")
    run(budget=0.65, wait=0, criteria="artifact,control")
    assert len(batches.keys) == 6
    assert "allows no further batch job" in run(budget=0, run_dir="other").text
    assert len(batches.keys) == 6
