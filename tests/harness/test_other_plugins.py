"""A project's settings for its own tests also apply when it runs the benchmark."""

import pytest

from tests.support.project import ALONE_AND_DISTRIBUTED

ONE_ITEM = ("-k", "test_coherence and jug")


def finished(process):
    try:
        output, _ = process.communicate(timeout=120)
    finally:
        process.kill()
    return process.returncode, output


@ALONE_AND_DISTRIBUTED
def test_a_time_limit_on_tests_does_not_count_the_wait_for_the_judges(project, workers):
    project.server.latency = 2.5
    code, output = finished(project.start(workers, *ONE_ITEM, "--timeout=2"))
    assert code == 0, output
    assert project.entry("jug_lightoff")["coherence"] is True


def test_a_session_that_runs_out_of_time_is_incomplete_and_not_a_failed_gate(project):
    project.server.latency = 0.1
    result = project.judge("--session-timeout=0.01", "--stevo-min=state_progress=0.5")
    assert (result.ret, project.summary()["gate"]["status"]) == (10, "incomplete")


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_forking_and_new_first_are_ignored(project, workers):
    code, output = finished(project.start(workers, *ONE_ITEM, "--forked", "--nf"))
    assert code == 0, output
