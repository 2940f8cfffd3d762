import json
from pathlib import Path

import pytest

from stevo_plugin.cli.main import main
from stevo_plugin.digests import file_sha256
from stevo_plugin.errors import StorageError
from stevo_plugin.probes import probe_set, rendering
from tests.probes.conftest import write_clip  # noqa: F401
from tests.support.checkouts import question_in, reply_to, write_checkout
from tests.support.judge_server import Fault, JudgeServer, good_verdict

CAREFUL, LENIENT = "gemini-3.1-pro-preview", "gemini-3-flash-preview"
BOTH = ["--judge", f"gemini:{CAREFUL}", "--judge", f"gemini:{LENIENT}"]

_rendered = {}


def write_video_once(pictures, size, output):
    """A probe's name is the digest of all that makes its pictures."""
    if output.name not in _rendered:
        rendering.write_video(pictures, size, output)
        _rendered[output.name] = output.read_bytes()
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(_rendered[output.name])


@pytest.fixture
def server(tmp_path, monkeypatch, write_clip):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(probe_set, "write_video", write_video_once)
    write_clip(tmp_path / "bar.mp4")
    with JudgeServer() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        yield server


def calibrate(*arguments):
    return main(["calibrate", "--clips", "bar.mp4", "--ensemble-size", "1", *arguments])


def results():
    return json.loads(Path("stevo-calibration/calibration.json").read_text())


def probe_of(call):
    [answers] = Path("stevo-calibration").glob("*/answers.json")
    for probe in json.loads(answers.read_text())["probes"]:
        if file_sha256(answers.with_name("outputs") / f"{probe['id']}.mp4") == call.media_sha256:
            return probe
    return {"answers": {}, "fault": None}


def test_a_careful_and_a_lenient_judge_are_told_apart_and_paid_once(server, capsys):
    def respond(call):
        return probe_of(call)["answers"].get(call.question) if call.model == CAREFUL else good_verdict(call)

    server.respond = respond
    assert calibrate(*BOTH) == 0

    careful, lenient = results()["judges"]
    assert list(careful["by_question"]) == ["occlusion_done", "artifact", "coherence", "state_evol"]
    for question, grade in careful["by_question"].items():
        assert (grade["sensitivity"]["rate"], grade["specificity"]["rate"]) == (1, 1)
        lax = lenient["by_question"][question]
        assert (lax["sensitivity"]["rate"], lax["specificity"]["rate"]) == (0, 1)
    assert careful["usage"]["this_call"]["cost_usd"] > lenient["usage"]["this_call"]["cost_usd"] > 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["paused:", "state_evol", "sens.", "100", "(21-100)", "1/1", "0", "(0-79)", "0/1"] in rows

    assert careful["diagnosis"] is None

    verdict_calls = [call for call in server.calls if call.question != "expected_process"]
    assert all(call.question in probe_of(call)["answers"] for call in verdict_calls)
    server.calls.clear()
    assert calibrate(*BOTH[:2]) == 0
    assert not server.calls
    assert results()["judges"][0]["by_fault"] == careful["by_fault"]


def test_a_blocked_reply_is_an_error_and_no_miss(server, capsys):
    server.respond = lambda call: Fault.blocked if probe_of(call)["fault"] == "cut" else False
    assert calibrate(*BOTH[:2], "--protocol", "physics", "--criteria", "physics") == 10
    [judge] = results()["judges"]
    grade = judge["by_question"]["physical_inaccuracy"]
    assert (grade["errors"], grade["sensitivity"]["answered"], results()["complete"]) == (1, 1, False)
    assert "1 error, not scored" in capsys.readouterr().out


def test_diagnoses_are_marked_against_the_planted_modes(server, capsys):
    def respond(call):
        mode = probe_of(call).get("failure_mode")
        if call.question == "failure_mode":
            named = "frozen" if mode == "reset" else mode
            reply = {"before": "A bar.", "after": "A bar.", "notes": "As planted.", "failure_mode": named}
            return Fault.blocked if mode == "never_hidden" else json.dumps(reply)
        return mode in (None, "never_shown_again") if call.question == "state_evol" else good_verdict(call)

    server.respond = respond
    assert calibrate(*BOTH[:2], "--criteria", "state", "--diagnose") == 10
    [judge] = results()["judges"]
    by_mode = judge["diagnosis"]["by_mode"]
    assert (by_mode["only_in_view"]["accuracy"]["rate"], by_mode["reset"]["accuracy"]["rate"]) == (1, 0)
    assert by_mode["reset"]["diagnosed_as"] == {"frozen": 1}
    assert (by_mode["never_hidden"]["errors"], judge["diagnosis"]["errors"]) == (1, 1)
    unasked = by_mode["never_shown_again"]
    assert unasked["passed"] > unasked["accuracy"]["answered"] == unasked["abstentions"] == 0
    rows = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "reset: taken for 1 frozen" in rows


def test_the_budget_covers_all_judges_together(server):
    prices = {f"gemini:{model}": {"input": 100, "output": 0} for model in (CAREFUL, LENIENT)}
    Path("prices.json").write_text(json.dumps({"version": 1, "prices": prices}))
    assert calibrate(*BOTH, "--criteria", "control", "--prices", "prices.json", "--budget", "1") == 10
    first, second = (judge["usage"]["this_call"]["cost_usd"] for judge in results()["judges"])
    assert 0.5 < first <= first + second <= 1


def test_results_that_cannot_be_written_are_incomplete_and_no_wrong_use(server, monkeypatch, capsys):
    def full_disk(*_, **__):
        raise StorageError("The disk is full.")

    monkeypatch.setattr("stevo_plugin.cli.calibrate.run_session", full_disk)
    assert calibrate(*BOTH) == 10
    assert "ERROR: The disk is full." in capsys.readouterr().err
    assert results()["complete"] is False


def test_an_estimate_needs_no_key_and_makes_no_call(server, monkeypatch, capsys):
    monkeypatch.delenv("GOOGLE_API_KEY")
    assert calibrate(*BOTH[:2], "--criteria", "control", "--estimate") == 0
    assert "Estimate: 8 calls, $" in capsys.readouterr().out
    assert not server.calls


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--judge", "anthropic:claude"], "ANTHROPIC_API_KEY"),
        (["--judge", "gemni:x"], "Did you mean 'gemini'"),
        (["--judge", "gemini:unheard-of", "--budget", "5"], "needs the price"),
        (["--scenes", "volcano"], "Choose from: juice_dispenser"),
        (["--criteria", "physics"], "under --protocol paper"),
        (["--diagnose", "--criteria", "control"], "Add state to --criteria"),
        (["--clips", "absent.mp4"], "absent.mp4"),
    ],
)
def test_wrong_use_is_found_before_any_judge_is_paid(server, monkeypatch, capsys, arguments, cause):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert calibrate(*BOTH[:2], *arguments) == 4
    assert cause in capsys.readouterr().err
    assert not Path("stevo-calibration").exists()


def test_the_authors_prompts_are_calibrated_apart_from_our_rubrics(server, tmp_path):
    write_checkout(tmp_path / "authors")
    server.respond = lambda call: reply_to(call.prompt) if question_in(call.prompt) else good_verdict(call)
    control = ("--judge", f"gemini:{CAREFUL}", "--criteria=control")
    assert calibrate(*control, "--reference=authors", "--fps=1", "--fps=4") == 4
    assert server.calls == []
    assert calibrate(*control) == 0
    ours = len(server.calls)
    assert calibrate(*control, "--reference=authors") == 0
    assert [question_in(call.prompt) for call in server.calls[ours:]] == ["occlusion_done"] * ours
