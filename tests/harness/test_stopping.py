import os
import random
import signal
import time

import pytest

from stevo_plugin.voting.governor import Governor
from tests.support.judge_server import Fault, good_verdict
from tests.support.project import ALONE_AND_DISTRIBUTED, CALLS, wait_until

MORE_TASKS = {f"scene{number}": {} for number in range(9)}
ALL_CALLS = CALLS + 8 * len(MORE_TASKS)
DIE_ONCE = """
import os, pathlib

def pytest_runtest_call(item):
    marker = pathlib.Path("died")
    if item.name == "test_artifact[ice_cardboard]" and not marker.exists():
        marker.touch()
        os._exit(1)
"""


@pytest.mark.parametrize(("workers", "exit_code"), [("-n0", 1), ("-n2", 2)])
def test_exitfirst_stops_the_spending_and_still_writes_the_summary(project, monkeypatch, workers, exit_code):
    halt = Governor.halt
    # Gives the workers time to act on the halt, so that an item which it cuts off would show as an error.
    monkeypatch.setattr(Governor, "halt", lambda *arguments: (halt(*arguments), time.sleep(0.2)))
    project.use_tasks(MORE_TASKS)
    project.server.latency = 0.1
    project.answer(ice_cardboard={"occlusion_done": False})
    result = project.judge(workers, "-x", "--stevo-concurrency=2")
    assert result.ret == exit_code
    assert "errors" not in result.parseoutcomes()
    assert len(project.calls) < ALL_CALLS / 2
    assert len(project.stored_votes()) == len(project.calls)
    assert project.entry("ice_cardboard")["occlusion_done"] is False
    assert project.server.live_files == []


@pytest.mark.parametrize(
    ("workers", "stop", "number"),
    [("-n0", os.kill, signal.SIGINT), ("-n2", os.kill, signal.SIGINT), ("-n2", os.killpg, signal.SIGTERM)],
)
def test_an_interrupt_keeps_the_finished_votes_and_writes_the_summary(project, workers, stop, number):
    project.use_tasks(MORE_TASKS)
    server = project.server
    server.respond = lambda call: Fault.hang if len(server.calls) > 30 else good_verdict(call)
    run = project.start(workers, "--stevo-concurrency=1")
    wait_until(lambda: len(server.calls) == 31)
    stop(run.pid, number)
    output, _ = run.communicate(timeout=60)

    assert run.returncode == 2, output
    assert "Traceback" not in output
    assert (len(server.calls), len(project.stored_votes()), server.live_files) == (31, 30, [])
    summary = project.summary()
    assert not summary["complete"]
    assert summary["usage"]["calls"] == 31
    assert summary["metrics"]["control_success"]["judged"] > 0


def test_after_kills_the_same_command_finishes_and_pays_twice_only_for_calls_in_flight(project):
    project.use_tasks(MORE_TASKS)
    server, dice = project.server, random.Random(0)
    server.latency = 0.02
    project.answer(scene3={"state_evol": False})
    for moment in sorted(dice.sample(range(5, ALL_CALLS - 20), 2)):
        run = project.start("--stevo-concurrency=4")
        wait_until(lambda moment=moment: len(server.calls) >= moment)
        run.kill()
        run.communicate()
    assert project.judge("--stevo-concurrency=4").ret == 1
    assert ALL_CALLS <= len(server.calls) <= ALL_CALLS + 2 * 4
    assert project.summary()["complete"]
    assert project.summary()["metrics"]["task_success"]["passed"] == 11


def test_a_worker_that_dies_makes_the_run_incomplete_and_its_other_items_are_finished(project):
    project.pytester.makeconftest(DIE_ONCE)
    result = project.judge("-n2", "--stevo-min=coherence=0.5", "--stevo-allow-missing=3")
    assert result.ret == 10
    result.assert_outcomes(passed=11, errors=1)
    summary = project.summary()
    assert [error["task_id"] for error in summary["coverage"]["errors"]] == ["ice_cardboard"]
    assert (summary["gate"]["status"], summary["complete"]) == ("incomplete", False)
    assert project.judge().ret == 0


def test_items_of_a_worker_that_is_not_replaced_never_count_as_done(project):
    project.pytester.makeconftest(DIE_ONCE)
    result = project.judge("-n2", "--max-worker-restart=0")
    assert result.ret == 10
    assert "selected items never reported" in result.text


@ALONE_AND_DISTRIBUTED
def test_a_plugin_that_swallows_an_item_cannot_make_the_run_pass(project, workers):
    project.pytester.makeconftest(
        "def pytest_runtest_protocol(item):\n    return item.name == 'test_state[ice_curtain]' or None"
    )
    result = project.judge(workers)
    assert result.ret == 10
    assert "1 of 12 selected items never reported" in result.text
