"""Nothing that was paid for is lost or bought twice."""

import errno
import os
import signal
import time
from pathlib import Path

import pytest

from generation.stevo_generation import command
from generation.stevo_generation.folder import inspect_video
from generation.stevo_generation.records import Record
from stevo_plugin.clock import Clock
from tests.generation.project import exit_code, wait_until
from tests.support.judge_services.http import HttpResponse
from tests.support.samples import write_video
from tests.support.video_server import DROP, PROVIDERS, http_error

each_provider = pytest.mark.parametrize("provider", PROVIDERS)
FROM_A_PROXY = HttpResponse(503, b"upstream reset", {"Content-Type": "text/plain"})


@each_provider
def test_a_kill_between_submit_and_download_leads_to_no_second_submit(project, server, video, provider):
    server.job_seconds = 100
    project.set_up(server.entry(provider), "cup")
    with project.started() as process:
        wait_until(lambda: "poll" in server.steps)
        process.kill()
    assert project.map == {}
    assert project.run() == 0
    assert server.steps.count("create") == 1
    assert project.video("cup") == video


def test_ctrl_c_during_a_create_waits_for_the_jobs_id(project, server):
    def interrupt(step):
        server.fault = lambda step: None
        os.kill(process.pid, signal.SIGINT)
        wait_until(lambda: "Stopping" in (project.root / "said.txt").read_text())

    server.job_seconds = 100
    server.fault = interrupt
    project.set_up(server.entry("openai_sora"), "cup", "ice")
    with project.started() as process:
        assert exit_code(process) == 130
    assert len(server.jobs) == 1
    assert project.run() == 0
    assert len(server.jobs) == 2


@each_provider
@pytest.mark.parametrize(
    "fault", [http_error(504), FROM_A_PROXY, HttpResponse(200, "<html>"), HttpResponse(200, {})]
)
def test_a_create_with_no_clear_answer_is_unconfirmed(project, server, provider, fault):
    server.fail("create", fault)
    project.set_up(server.entry(provider), "cup")
    assert [project.run(), project.run()] == [1, 1]
    assert "--send-again" in project.said
    assert server.steps == ["create"]


@each_provider
def test_an_unconfirmed_create_is_sent_again_only_on_request(project, server, provider):
    server.fail("create", DROP)
    project.set_up(server.entry(provider), "cup")
    assert [project.run(), project.run("--overwrite")] == [1, 1]
    assert "--send-again" in project.said
    assert server.steps == ["create"]
    assert project.run("--send-again") == 0
    assert server.steps.count("create") == 2


@each_provider
@pytest.mark.parametrize("status", [500, 503])
def test_a_create_that_the_service_says_failed_is_sent_by_the_next_run(project, server, provider, status):
    server.fail("create", http_error(status))
    project.set_up(server.entry(provider), "cup", "ice")
    assert (project.run(), project.mapped(), server.steps.count("create")) == (1, {"ice"}, 2)
    assert (project.run(), len(server.jobs)) == (0, 2)


def test_a_create_that_was_broken_off_is_not_taken_for_a_refusal(project, server):
    server.fail("create", http_error(499, "cancelled"))
    project.set_up(server.entry("openai_sora"), "cup")
    assert [project.run(), project.run(), server.steps] == [1, 1, ["create"]]


def test_a_service_that_fails_every_create_is_not_sent_the_whole_run(project, server):
    server.fault = lambda step: http_error(500)
    project.set_up(server.entry("openai_sora"), *"abcde")
    assert (project.run(), server.steps) == (1, ["create"] * 3)


@pytest.mark.parametrize("obstacle", ["key", "network"])
def test_send_again_keeps_a_job_that_it_could_not_ask_about(project, server, refusing_url, obstacle):
    server.job_seconds = 50
    project.set_up(server.entry("openai_sora", timeout=20), "cup")
    assert project.run() == 1
    if obstacle == "key":
        server.fault = lambda step: http_error(401)
    else:
        project.set_up(server.entry("openai_sora", timeout=20, base_url=refusing_url))
    assert project.run("--send-again") == 1
    server.fault = lambda step: None
    project.set_up(server.entry("openai_sora"))
    assert (project.run(), len(server.jobs)) == (0, 1)


def test_an_expired_job_that_answers_403_does_not_hold_up_the_other_tasks(project, server):
    server.fail("poll", http_error(403))
    project.set_up(server.entry("google_omni"), "cup", "ice")
    assert (project.run(), len(server.jobs)) == (1, 1)
    server.fail("poll", http_error(403))
    assert (project.run(), project.mapped()) == (1, {"ice"})
    server.fail("poll", http_error(403))
    assert project.run("--send-again") == 0


def test_an_unconfirmed_jobs_video_can_be_fetched_by_hand(project, server, video):
    server.fail("create", DROP)
    project.set_up(server.entry("openai_sora"), "cup")
    assert project.run() == 1
    (project.folder / "cup.mp4").write_bytes(video)
    assert project.run() == 0
    assert (project.mapped(), server.steps) == ({"cup"}, ["create"])


@pytest.mark.parametrize(("broken", "fault"), [("create", DROP), ("poll", http_error(404))])
def test_a_service_that_never_delivers_is_not_sent_the_whole_run(project, server, broken, fault):
    server.fault = lambda step: fault if step == broken else None
    project.set_up(server.entry("openai_sora"), *"abcde")
    assert project.run() == 1
    assert len(server.jobs) == 3


@each_provider
def test_a_rate_limited_create_is_repeated_after_the_wait(project, server, provider):
    server.fail("create", http_error(429, headers={"Retry-After": "47"}))
    project.set_up(server.entry(provider), "cup")
    assert project.run() == 0
    assert [job.started for job in server.jobs] == [47]


@pytest.mark.parametrize(
    ("provider", "fields"),
    [
        ("google_veo", {"details": [{"violations": [{"quotaId": "RequestsPerDayPerProject"}]}]}),
        ("google_omni", {"code": "quota_exceeded"}),
        ("google_omni", {"code": "rate_limit_exceeded", "message": "Quota exceeded, limit: 0, model: omni"}),
        ("openai_sora", {"code": "insufficient_quota"}),
    ],
)
def test_a_spent_quota_stops_the_run_and_leaves_nothing_unconfirmed(project, server, provider, fields):
    server.fail("create", http_error(429, **fields))
    project.set_up(server.entry(provider), "cup", "ice")
    assert project.run() == 1
    assert server.steps == ["create"]
    assert project.run("--pattern", "cup") == 0


def test_a_refused_request_fails_only_its_own_task(project, server):
    server.fail("create", http_error(400, "a \x1b[2Jfamous face"))
    project.set_up(server.entry("google_veo"), "cup", "ice")
    assert project.run() == 1
    assert project.mapped() == {"ice"}
    assert "famous face" in project.said
    assert "\x1b" not in project.said


@each_provider
def test_an_unreachable_service_leaves_nothing_unconfirmed(project, server, refusing_url, provider):
    project.set_up(server.entry(provider, base_url=refusing_url), "cup")
    assert project.run() == 1
    assert "could not be reached" in project.said
    project.set_up(server.entry(provider))
    assert project.run() == 0


@each_provider
def test_a_job_that_outlasts_the_timeout_is_resumed(project, server, clock, provider):
    server.job_seconds = 50
    server.fail("poll", DROP, http_error(503))
    project.set_up(server.entry(provider, timeout=35), "cup")
    assert project.run() == 1
    assert (clock.monotonic(), project.map) == (35, {})
    assert project.run() == 0
    assert len(server.jobs) == 1


@pytest.mark.parametrize("fault", [DROP, http_error(500), http_error(404), HttpResponse(200, b"not a video")])
def test_a_failed_download_keeps_the_job(project, server, video, fault):
    server.fault = lambda step: fault if step == "download" else None
    project.set_up(server.entry("openai_sora", timeout=20), "cup")
    assert project.run() == 1
    assert not list(project.folder.glob("*.mp4"))
    server.fault = lambda step: None
    assert project.run("--send-again") == 0
    assert (len(server.jobs), project.video("cup")) == (1, video)


def test_a_job_that_the_server_forgot_is_bought_again_only_on_request(project, server):
    server.fail("poll", *[http_error(404)] * 3)
    project.set_up(server.entry("openai_sora"), "cup")
    assert [project.run(), project.run(), len(server.jobs)] == [1, 1, 1]
    assert [project.run("--send-again"), len(server.jobs)] == [0, 2]


def test_a_job_in_flight_keeps_the_prompt_that_it_was_sent_with(project, server):
    server.job_seconds = 50
    project.set_up(server.entry("openai_sora", timeout=35), "cup")
    assert project.run() == 1
    project.set_up(server.entry("openai_sora"), "cup", prompt="Something else.")
    assert project.run() == 1
    assert "differ from this run in prompt" in project.said
    assert project.run("--keep-existing") == 0
    assert (len(server.jobs), project.manifest["cup"]["prompt"]) == (1, "Show cup.")


@pytest.mark.parametrize("writes", range(14))
def test_a_disk_that_fills_at_any_write_never_costs_a_second_job(project, server, clock, monkeypatch, writes):
    def replace(source, target, left=iter(range(writes)), real=Path.replace):  # noqa: B008
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(source, target)

    project.set_up(server.entry("openai_sora"), "cup")
    with monkeypatch.context() as full_disk:
        full_disk.setattr(Path, "replace", replace)
        assert project.run() == 1
    assert "The disk is full" in project.said
    id_was_lost = "Its id is job0" in project.said
    clock.stopped.clear()
    assert project.run() == (1 if id_was_lost else 0)
    assert len(server.jobs) == 1
    assert project.mapped() == (set() if id_was_lost else {"cup"})


def test_a_run_whose_claim_lapsed_does_not_buy_what_another_has_made(project, server):
    def take_over(step):
        made = inspect_video(write_video(project.folder / "ice.mp4"))
        Record(id="ice", video=made).write(project.folder / ".generation" / "records" / "ice.json")
        server.fault = lambda step: None

    server.fault = take_over
    project.set_up(server.entry("openai_sora"), "cup", "ice")
    assert (project.run(), len(server.jobs)) == (1, 1)
    assert "another run has taken it over" in project.said


def test_no_minute_has_more_starts_than_the_limit_even_across_seeds(project, seeded_server):
    project.set_up(seeded_server.entry("openai_sora", rpm_limit=2), *"abc")
    assert project.run("--seeds", "1", "2") == 0
    assert [job.started for job in seeded_server.jobs] == [0, 0, 60, 60, 120, 120]


def test_as_many_jobs_run_at_once_as_there_are_workers(project, server, monkeypatch):
    def finish_once_three_run(step):
        if len(server.jobs) >= 3 and all(job.polls > 2 for job in server.jobs):
            server.job_seconds = 0

    monkeypatch.setattr(command, "Clock", Clock)
    server.clock, server.job_seconds, server.fault = time.monotonic, 600, finish_once_three_run
    project.set_up(server.entry("openai_sora", poll_interval=0.02, timeout=90), *"abcde")
    assert project.run("--workers", "3") == 0
    assert (server.peak_running, len(server.jobs), len(project.map)) == (3, 5, 5)


@pytest.mark.parametrize("code", ["too_many_requests", "rate_limit_exceeded"])
def test_omnis_daily_limit_stops_the_run_at_once(project, server, code):
    server.fault = lambda step: http_error(429, "You exceeded 40 requests per day.", code=code)
    project.set_up(server.entry("google_omni"), "cup", "ice")
    assert (project.run(), server.steps) == (1, ["create"])
    assert "40 videos a day on Tier 1" in project.said
    assert "again tomorrow" in project.said


def test_a_dry_run_counts_omnis_days_over_all_its_seeds(project, server):
    project.set_up(server.entry("google_omni"), *"abcdefg")
    assert project.run("--dry-run", "--seeds", *"123456") == 0
    assert "On Tier 1 these 42 take 2 days" in project.said


UNPOLLABLE = http_error(400, "Multiple authentication credentials received. Please pass only one.")


@pytest.mark.parametrize("by_uri", [False, True])
def test_an_omni_job_that_cannot_be_polled_is_the_only_one_lost(project, server, by_uri):
    server.fault, server.omni_by_uri = lambda step: UNPOLLABLE if step == "poll" else None, by_uri
    project.set_up(server.entry("google_omni"), *"abcde")
    assert (project.run("--workers", "4", "--pattern", "[a-d]"), project.run(), len(project.map)) == (0, 0, 5)
    assert [job.request["background"] for job in server.jobs] == [True] + [False] * 5
    assert project.manifest["a"]["failures"][0]["job_id"] == "job0"


def test_an_earlier_runs_job_that_cannot_be_polled_is_asked_for_again_in_one_request(project, server):
    server.fail("poll", http_error(404), UNPOLLABLE)
    project.set_up(server.entry("google_omni"), "cup")
    assert [project.run(), project.run()] == [1, 0]
    assert [job.request["background"] for job in server.jobs] == [True, False]


def test_a_failure_in_the_answer_to_a_waiting_request_is_not_polled_for(project, server):
    server.outcomes = ["filtered"]
    project.set_up(server.entry("google_omni", background=False), "cup", "ice")
    assert (project.run(), server.steps) == (1, ["create"] * 2)
    assert "unsafe words" in project.said


def test_with_many_workers_a_service_that_answers_no_poll_still_gets_three_jobs(project, server):
    server.fault = lambda step: http_error(404) if step == "poll" else None
    project.set_up(server.entry("openai_sora"), *"abcdefgh")
    assert (project.run("--workers", "8"), len(server.jobs)) == (1, 3)


@pytest.mark.parametrize("status", [400, 500])
def test_a_failed_job_under_an_error_status_is_a_failed_job(project, server, clock, status):
    record = {"id": "job0", "status": "failed", "error": {"code": status, "message": "CUDA out of memory"}}
    server.fail("poll", HttpResponse(status, record))
    project.set_up(server.entry("openai_sora"), "cup")
    assert (project.run(), clock.monotonic()) == (1, 0)
    assert "The server made no video (status failed): CUDA out of memory" in project.said
    assert (project.run(), len(server.jobs)) == (0, 2)
