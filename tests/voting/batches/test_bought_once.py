"""No vote is bought twice and no upload is left, whatever happens to the run that sent a job."""

import asyncio
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from stevo_plugin.api import SetupError
from stevo_plugin.cli.main import main
from stevo_plugin.clock import Clock
from stevo_plugin.evaluation.evaluator import Evaluator
from stevo_plugin.judges.batches import judge_record
from stevo_plugin.voting import batch_jobs
from stevo_plugin.voting.batch_jobs import JobLog
from stevo_plugin.voting.batch_sender import JobSender
from stevo_plugin.voting.deliberation import VotingContext
from tests.support.judge_server import Fault, good_verdict
from tests.support.project import CALLS, wait_until
from tests.support.samples import write_video
from tests.voting.batches.conftest import ONE_REQUEST, TWO_ROUNDS

BATCH = "--stevo-tier=batch"


def once(step, fault):
    faults = [fault]
    return lambda asked: faults.pop() if asked == step and faults else None


def assert_bought_once(project, count=CALLS):
    keys = project.server.batches.keys
    assert (len(keys), len(set(keys)), project.server.live_files) == (count, count, [])


@pytest.mark.parametrize("step", ["create", "created"])
@pytest.mark.parametrize("fault", [Fault.drop, Fault.overloaded, Fault.web_page], ids=lambda each: each.kind)
def test_a_create_with_no_clear_answer_makes_one_job(project, batches, run, step, fault):
    batches.fault = once(step, fault)
    assert run(**ONE_REQUEST).exit_code == 0
    assert_bought_once(project, 1)


def test_a_job_in_doubt_is_given_time_to_appear(project, batches, run):
    batches.fault = once("created", Fault.drop)
    late, listing = [], batches.list

    async def list_late(request, name):
        if batches.jobs and not late:
            late.append(batches.jobs.pop())
        return await listing(request, name)

    batches.list = list_late
    for _ in range(2):
        assert "(not yet accepted)" in run(wait=0, **ONE_REQUEST).text
    batches.jobs += late
    assert run(**ONE_REQUEST).exit_code == 0
    assert_bought_once(project, 1)


@pytest.mark.parametrize("step", ["chunk", "created", "delete"])
def test_a_kill_costs_no_vote_and_leaves_no_upload(project, batches, run, step):
    seen = []

    def hang(asked):
        seen.append(asked)
        return Fault.hang if seen.count(step) > (step == "chunk") and asked == step else None

    batches.fault = project.server.file_fault = hang
    with project.start(BATCH, "--stevo-criteria=coherence") as process:
        wait_until(lambda: seen.count(step) > (step == "chunk"))
        process.kill()
    assert project.server.live_files
    batches.fault = project.server.file_fault = lambda step: None
    result = run(criteria="coherence")
    assert (result.exit_code, result.summary["usage"]["calls"]) == (0, 3)
    assert_bought_once(project, 3)


def test_two_runs_at_once_share_the_jobs(project, batches, run, monkeypatch):
    claim, together, first = JobLog.claim, threading.Barrier(2, timeout=60), set()

    def claim_together(log, *arguments):
        if log not in first and len(first) < 2:
            first.add(log)
            together.wait()
        return claim(log, *arguments)

    monkeypatch.setattr(JobLog, "claim", claim_together)
    monkeypatch.setattr(Clock, "now", lambda self: 0.0)
    monkeypatch.setattr(Clock, "asleep", lambda self, seconds: asyncio.sleep(0.05))
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda name: run(run_name=name), ["a", "b"]))
    assert [result.exit_code for result in results] == [0, 0]
    assert sum(result.summary["usage"]["calls"] for result in results) == CALLS
    assert_bought_once(project)


def test_other_selections_and_shards_buy_only_what_is_not_out(project, batches, run):
    batches.hold()
    assert project.judge(BATCH, "--stevo-wait=0", "-k", "ice and not state").ret == 10
    for shard in ("1/2", "2/2"):
        assert run(wait=0, shard=shard, run_name=f"shard{shard[0]}").exit_code == 10
    batches.release()
    assert run().exit_code == 0
    assert_bought_once(project)


def test_results_are_stored_when_their_items_are_not_selected_and_billed_to_their_own_run(
    project, batches, run
):
    run(wait=0, criteria="artifact")
    other = run(criteria="coherence", pattern="jug*", run_name="other")
    assert (len(project.stored_votes()), other.summary["usage"]["calls"]) == (6 + 1, 1)
    assert run(criteria="artifact").summary["usage"]["calls"] == 6
    assert_bought_once(project, 7)


def test_a_new_machine_carries_on_from_a_copy_of_the_store(project, run, tmp_path, monkeypatch):
    run(wait=0, **TWO_ROUNDS)
    for folder in ("benchmark", "outputs", "runs/.votes"):
        shutil.copytree(project.path / folder, tmp_path / folder, copy_function=shutil.copyfile)
        shutil.rmtree(project.path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("socket.gethostname", lambda: "another")
    assert run(**TWO_ROUNDS).exit_code == 0
    assert_bought_once(project, 3)


def test_a_store_that_was_saved_one_job_too_early_finds_that_job(project, batches, run):
    run(wait=0, **TWO_ROUNDS)
    shutil.copytree(project.path / "runs/.votes", project.path / "older")
    run(wait=0, **TWO_ROUNDS)
    assert run(cache_dir="older", **TWO_ROUNDS).exit_code == 0
    assert len(batches.keys) == 3


def test_each_copy_of_a_store_that_overwrites_gets_votes_of_its_own(project, batches, run):
    run(**ONE_REQUEST)
    shutil.copytree(project.path / "runs/.votes", project.path / "copy")
    for store in ("runs/.votes", "copy"):
        run(overwrite=True, cache_dir=store, **ONE_REQUEST)
    assert len(batches.jobs) == 3


def test_a_sender_on_another_machine_is_given_up_only_after_a_long_silence(
    project, batches, run, pauses, monkeypatch
):
    async def die(*arguments):
        pass

    with monkeypatch.context() as patch:
        patch.setattr("socket.gethostname", lambda: "another")
        patch.setattr(JobSender, "give_up", die)
        patch.setattr(batches, "fault", lambda step: Fault.no_credit if step == "create" else None)
        run(wait=0, **ONE_REQUEST)
    pauses.append(600)
    assert (run(wait=0, **ONE_REQUEST).exit_code, batches.jobs) == (10, [])
    assert run(**ONE_REQUEST).exit_code == 0
    assert_bought_once(project, 1)


def test_an_interactive_run_leaves_pending_what_is_bought_and_then_collects_it(project, batches, run):
    batches.hold()
    run(wait=0, criteria="artifact")
    for options in ({"offline": True}, {}):
        waiting = run(tier="standard", criteria="artifact,coherence", **options)
        assert (waiting.exit_code, waiting.summary["coverage"]["pending"]) == (10, 3)
    batches.release()
    assert run(tier="standard", criteria="artifact,coherence").summary["usage"]["calls"] == 6 + 3
    assert len(project.server.calls) == 3
    assert_bought_once(project, 6)


@pytest.mark.parametrize("ended", [False, True])
def test_a_job_from_before_an_overwrite_brings_no_vote(project, batches, run, ended):
    options = ONE_REQUEST | {"ensemble_size": 1, "wait": 0}
    run(**options)
    old = batches.jobs[0]
    project.server.respond = lambda call: ended and len(batches.jobs) == 1
    batches.ending = lambda job: "SUCCEEDED" if ended or job is not old else "RUNNING"
    assert run(overwrite=True, **options).exit_code == 10
    result = run(overwrite=True, **options)
    assert (result.exit_code, result.summary["metrics"]["coherence"]["rate"]) == (1, 0)
    assert [job.state for job in batches.jobs] == ["SUCCEEDED" if ended else "CANCELLED", "SUCCEEDED"]
    assert project.server.live_files == []


def test_a_gate_is_incomplete_while_an_overwrites_job_is_out(project, batches, run):
    options = {"criteria": "control,coherence", "ensemble_size": 1, "tier": "standard"}
    gate = ["summarize", "runs/output_map", "--min=coherence=0.5"]
    run(**options)
    assert main(gate) == 0
    batches.ending = lambda job: "RUNNING"
    assert run(criteria="control", ensemble_size=1, wait=0, overwrite=True).exit_code == 10
    assert main(gate) == 10
    batches.ending = lambda job: "SUCCEEDED"
    run(criteria="control", ensemble_size=1)
    assert main(gate) == 0


def test_votes_belong_to_the_bytes_that_were_uploaded(project, batches, run):
    video = project.outputs / "ice_curtain.mp4"
    original = video.read_bytes()
    project.answer(ice_curtain={"artifact": True})
    run(criteria="artifact", wait=0)
    write_video(video, seed="new")
    assert run(criteria="artifact").exit_code == 0
    video.write_bytes(original)
    assert run(criteria="artifact").exit_code == 1
    assert_bought_once(project, 8)


def test_a_video_that_changes_during_its_upload_is_left_out_of_the_job(project, batches, run):
    def change(step):
        if step == "get":
            write_video(project.outputs / "ice_curtain.mp4", seed="new")

    project.server.file_fault, project.server.respond = change, good_verdict
    result = run(criteria="coherence")
    assert (result.exit_code, "ice_curtain.mp4 changed" in result.text) == (10, True)
    assert_bought_once(project, 2)


def test_ctrl_c_leaves_the_job_running_and_the_command_cancels_it(project, batches, run, stevo):
    batches.hold()
    with project.start(BATCH, "--stevo-cache-dir=store") as process:
        wait_until(lambda: batches.jobs and batches.jobs[0].polls > 1)
        os.killpg(process.pid, signal.SIGINT)
        said = process.communicate()[0]
    assert (process.returncode, batches.jobs[0].state) == (2, "RUNNING")
    assert "run the same command again. To cancel: stevo jobs --cancel --cache-dir=store" in said
    assert ": running, 19 requests to gemini:" in stevo("jobs", "--cache-dir=store")[1]
    assert stevo("jobs", "--cancel", "--cache-dir=store")[0] == 0
    assert (batches.jobs[0].state, project.server.live_files) == ("CANCELLED", [])
    assert "was cancelled" in run(wait=0, cache_dir="store").text
    assert len(batches.jobs) == 1
    batches.release()
    assert run(cache_dir="store").exit_code == 0


def test_an_interrupted_evaluate_says_what_it_leaves_running(batches, run, monkeypatch):
    def interrupt(evaluator, key):
        wait_until(lambda: batches.jobs and batches.jobs[0].polls)
        raise KeyboardInterrupt

    batches.hold()
    monkeypatch.setattr(Clock, "asleep", lambda self, seconds: asyncio.sleep(0.05))
    monkeypatch.setattr(Evaluator, "wait_for", interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        run(criteria="coherence")
    assert "stevo jobs --cancel" in caught.value.__notes__[0]
    assert batches.jobs[0].state == "RUNNING"


def test_a_job_that_another_key_cannot_see_is_not_bought_again(project, batches, run, monkeypatch):
    run(wait=0, **ONE_REQUEST)
    batches.jobs.clear()
    project.server.needs_key = False
    with monkeypatch.context() as patch:
        patch.setenv("GOOGLE_API_KEY", "another-project")
        result = run(**ONE_REQUEST)
    assert (result.exit_code, "sent with another key" in result.text, batches.jobs) == (10, True, [])
    assert run(**ONE_REQUEST).exit_code == 0


@pytest.mark.parametrize(
    ("record", "content"),
    [("000001", b""), ("000001", b'{"version": 2}'), ("*/sender", b"[]"), ("*/ballots", b"{}")],
)
def test_a_damaged_record_is_refused_and_not_taken_for_no_job(project, batches, run, record, content):
    run(wait=0, **ONE_REQUEST)
    next(project.path.glob(f"runs/.votes/v1/jobs/{record}.json")).write_bytes(content)
    with pytest.raises(SetupError, match=r"Cannot read the batch job's record|format version 2"):
        run(**ONE_REQUEST)
    assert len(batches.jobs) == 1


def test_a_record_that_is_still_json_is_refused_if_a_value_has_changed(project, batches, run, stevo):
    run(wait=0, **ONE_REQUEST)
    edits = {
        "000001": ('"name": "gemini:', '"name": "Gemini:'),
        "*/ballots": ('-0": "', '-1": "'),
        "*/sender": ('"omitted": []', '"omitted": null'),
        "*/status": ('"name"', '"nam"'),
    }
    for record, (old, new) in edits.items():
        path = next(project.path.glob(f"runs/.votes/v1/jobs/{record}.json"))
        whole = path.read_text()
        path.write_text(whole.replace(old, new, 1))
        code, *said = stevo("jobs")
        assert (code != 0, f"{path.name} (it is damaged or was edited)" in "".join(said)) == (True, True)
        path.write_text(whole)
    assert run(**ONE_REQUEST).exit_code == 0
    assert_bought_once(project, 1)


@pytest.mark.parametrize("how", ["deleted", "replaced by another store's"])
def test_a_job_whose_record_is_gone_is_recovered_from_its_notes(project, batches, run, how):
    run(wait=0, **ONE_REQUEST)
    if how == "deleted":
        (project.path / "runs/.votes/v1/jobs/000001.json").unlink()
    else:
        run(criteria="artifact", pattern="jug*", cache_dir="theirs", run_dir="their_runs", wait=0)
        shutil.copytree(project.path / "theirs", project.path / "runs/.votes", dirs_exist_ok=True)
    assert run(criteria="artifact,coherence", pattern="jug*").exit_code == 0
    assert_bought_once(project, 3)


def test_a_job_that_its_notes_cannot_recover_stops_the_run(project, batches, run):
    run(wait=0, **ONE_REQUEST)
    for record in ("000001", "*/plan"):
        next(project.path.glob(f"runs/.votes/v1/jobs/{record}.json")).unlink()
    with pytest.raises(SetupError, match="may be running and paid for"):
        run(**ONE_REQUEST)
    assert len(batches.jobs) == 1


@pytest.mark.parametrize("lost", ["failures", "votes"])
def test_a_request_is_not_bought_without_end_when_the_store_shows_nothing_of_it(
    project, batches, run, monkeypatch, lost
):
    if lost == "failures":
        project.server.respond = lambda call: "No."
        monkeypatch.setattr(JobLog, "jobs_of", lambda self, judge: [])
    else:
        monkeypatch.setattr(VotingContext, "stored", lambda self, ballot, target: None)
    assert run(criteria="coherence").exit_code == 10
    assert (len(batches.jobs), project.server.live_files) == (3, [])


def test_a_job_that_its_judge_would_not_know_again_is_not_sent(project, batches, run, monkeypatch):
    monkeypatch.setattr(batch_jobs, "judge_record", lambda judge: judge_record(judge) | {"name": "gemini:x"})
    assert [run(wait=0, **ONE_REQUEST).exit_code for _ in range(2)] == [10, 10]
    assert (batches.jobs, project.server.uploads) == ([], [])
