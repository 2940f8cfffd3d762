import errno
import random
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support.judge_server import Fault, good_verdict
from tests.support.project import ALONE_AND_DISTRIBUTED, CALLS


@ALONE_AND_DISTRIBUTED
def test_concurrency_holds_across_workers_and_is_reached(project, workers):
    project.server.latency = 0.15
    assert project.judge(workers, "--stevo-concurrency=3").ret == 0
    assert project.server.peak_in_flight == 3


def test_requests_a_minute_and_the_budget_hold_across_workers(project):
    result = project.judge("-n2", "--stevo-rpm=300", "--stevo-budget=0.06")
    assert result.ret == 10
    assert "Stopped early: The budget of $0.0600 allows no further call" in result.text
    assert 0.04 < project.summary()["usage"]["cost_usd"] <= 0.06
    gaps = [later.time - earlier.time for earlier, later in pairwise(project.calls)]
    assert sum(gaps) / len(gaps) > 0.1
    assert project.judge().ret == 0
    assert len(project.server.calls) == CALLS


def test_the_estimate_makes_no_call_needs_no_key_and_brackets_the_run(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delenv("GOOGLE_API_KEY")
        result = project.judge("--stevo-estimate", "-n2")
    assert (result.ret, project.calls, project.run_folder.exists()) == (0, [], False)
    result.stdout.fnmatch_lines([f"Estimate: {CALLS} to 41 calls, $0.* to $0.*"])
    project.judge("--stevo-all-votes")
    assert len(project.calls) == 41
    project.judge("--stevo-estimate").stdout.fnmatch_lines(["Estimate: 0 calls, $0.00."])


@pytest.mark.usefixtures("no_waiting")
def test_a_fifth_of_calls_failing_changes_no_verdict(project):
    project.use_tasks({f"scene{number}": {} for number in range(3)})
    dice, faults = random.Random(1), [Fault.rate_limit(), Fault.server_error, Fault.overloaded, Fault.drop]

    def vote(call):
        return random.Random(f"{call.media_sha256} {call.question} {call.repeat}").random() < 0.6

    project.server.respond = lambda call: (
        dice.choice([*faults, Fault.timeout_408]) if dice.random() < 0.2 else vote(call)
    )
    assert project.judge().ret == 1
    faulty = project.summary()
    assert faulty["complete"]
    assert faulty["usage"]["failed_calls"] > 10

    project.server._answered.clear()
    project.server.respond = vote
    project.judge("--stevo-run-name=clean", "--stevo-cache-dir=other_store")
    assert project.summary("clean")["tasks"] == faulty["tasks"]


def test_a_call_that_times_out_is_sent_again(project):
    project.server.respond = lambda call: Fault.hang if len(project.server.calls) == 1 else True
    assert project.judge("-k", "coherence and jug", "--stevo-timeout=1").ret == 0
    assert len(project.calls) > 1


def test_an_expired_upload_is_sent_again(project):
    def expire_after_the_first_vote(call):
        if len(project.server.calls) == 1:
            project.server.expire_files()
        return False

    project.server.respond = expire_after_the_first_vote
    assert project.judge("-k", "coherence and jug").ret == 1
    assert (len(project.server.uploads), project.server.live_files) == (2, [])
    project.server.rejected.clear()


@pytest.mark.parametrize(
    ("fault", "cause", "workers"),
    [
        (Fault.daily_quota, "daily", "-n2"),
        (Fault.bad_key, "GOOGLE_API_KEY", "-n0"),
        (Fault.retired_model, "gemini-3.1-pro-preview", "-n0"),
    ],
)
def test_a_lasting_fault_stops_every_worker_and_the_run_resumes(project, fault, cause, workers):
    project.server.respond = lambda call: fault if len(project.server.calls) > 8 else good_verdict(call)
    result = project.judge(workers, "--stevo-concurrency=1")
    assert (result.ret, len(project.calls), project.server.live_files) == (10, 9, [])
    result.stdout.fnmatch_lines([f"Stopped early: *{cause}*run the same command again to resume."])
    assert "failed" not in result.parseoutcomes()
    project.answer()
    assert project.judge().ret == 0
    assert len(project.calls) == CALLS - 8


def test_a_bill_without_the_video_is_an_error_each_time(project):
    project.answer(jug_lightoff={"coherence": Fault.video_not_billed})
    for _ in range(2):
        result = project.judge("-m", "coherence", "--stevo-fps=6")
        assert (result.ret, result.parseoutcomes()["errors"]) == (10, 1)
        result.stdout.fnmatch_lines(["Warning: *jug_lightoff*may not have arrived*"])
    assert [warning["task_id"] for warning in project.summary()["warnings"]] == ["jug_lightoff"]


@pytest.mark.parametrize(("full", "most_calls"), [("/votes/", 1), ("/per_task/", 8)])
def test_a_full_disk_stops_the_spending_and_leaves_earlier_files_whole(
    project, monkeypatch, full, most_calls
):
    project.judge("-k", "ice")
    before = {
        path: path.read_bytes() for path in [*project.run_folder.rglob("*.json"), *project.stored_votes()]
    }
    del before[project.run_folder / "summary.json"]
    earlier, real_open = project.summary()["metrics"], Path.open

    def open_on_a_full_disk(path, mode="r", *args, **kwargs):
        if "w" in mode and full in str(path):
            real_open(path, mode, *args, **kwargs).close()
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(path, mode, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_on_a_full_disk)
        result = project.judge("-k", "jug and not state", "--stevo-concurrency=1")
    assert result.ret == 10
    assert "The disk is full" in result.text
    assert 0 < len(project.calls) <= most_calls
    assert all(path.read_bytes() == content for path, content in before.items())
    coherence = project.summary()["metrics"]["coherence"]
    assert (coherence["standing"], coherence["passed"]) == ("unfinished", earlier["coherence"]["passed"])
    assert not list(project.path.rglob(".tmp-*"))
