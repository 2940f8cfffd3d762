"""`stevo check --live --tier=batch` sends a job like any other."""

import json
from dataclasses import replace

import pytest

from stevo_plugin.cli import check
from stevo_plugin.evaluation.live_exam import USUAL_VIDEO
from tests.support.judge_server import Fault

CHECK = ("check", "--live", "--tier=batch")


@pytest.fixture(autouse=True)
def model_that_reads(project, monkeypatch):
    """The stand-in keeps no video, so it looks the numbers up."""

    def read(call):
        [exam] = project.path.glob("runs/.votes/v1/live_checks/*/numbers.json")
        shown = json.loads(exam.read_text())
        if call.question == "number":
            return json.dumps({"number": shown["image"]})
        return json.dumps({"numbers": ", ".join(shown["clip"]), "background": "plain", "moves": True})

    monkeypatch.setattr(check, "USUAL_VIDEO", replace(USUAL_VIDEO, width=64, height=64, frames=16))
    project.server.respond = read


def test_it_can_be_left_listed_and_collected_and_the_next_one_is_new(project, batches, stevo):
    batches.hold()
    assert [stevo(*CHECK, "--wait=0")[0] for _ in range(2)] == [10, 10]
    assert "running, 2 requests" in stevo("jobs")[1]
    batches.release()
    assert stevo("jobs")[0] == 0
    code, said, *_ = stevo(*CHECK, "--wait=0")
    assert (code, "Used: 2 calls" in said, len(batches.jobs)) == (0, True, 1)
    assert (project.server.calls, project.server.live_files) == ([], [])
    assert (stevo(*CHECK)[0], len(batches.jobs)) == (0, 2)
    assert not list(project.path.glob("runs/.votes/v1/reply_sizes/*/*"))


def test_a_run_asks_in_the_way_that_the_check_found(project, batches, stevo, run):
    project.server.gemini.garbles = ("responseSchema",)
    assert (stevo(*CHECK)[0], len(batches.jobs)) == (0, 2)
    project.server.respond = lambda call: True
    assert (run(criteria="coherence").exit_code, len(batches.jobs)) == (0, 3)


@pytest.mark.parametrize(
    ("quirk", "value", "cause"),
    [
        ("garbles", ("responseSchema", "no schema"), "garbled"),
        ("denies_uploads", True, "billing"),
        ("ignores_fps", True, "too few input tokens"),
    ],
)
def test_a_service_that_would_waste_a_run_fails_it(project, stevo, quirk, value, cause):
    setattr(project.server.gemini, quirk, value)
    code, said, *_ = stevo(*CHECK, "--fps=2")
    assert (code, "FAILED" in said, cause in said) == (10, True, True)


def test_a_job_that_is_refused_fails_it(batches, stevo):
    batches.fault = lambda step: Fault.no_credit if step == "create" else None
    code, said, *_ = stevo(*CHECK)
    assert (code, "FAILED: The batch job could not be sent" in said, "Pending" in said) == (10, True, False)
