"""Commands on one run folder take turns."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from stevo_plugin.api import SetupError, evaluate
from stevo_plugin.evaluation import session
from stevo_plugin.recording import turns
from tests.support.workspace import ScriptedJudge, good_answer


@pytest.fixture
def overlapping(workspace, monkeypatch):
    """Runs two commands. The first gets no answer until the second is waiting for its turn."""
    asking, waiting = threading.Event(), threading.Event()
    monkeypatch.setattr(turns, "_POLL_SECONDS", 0.005)
    monkeypatch.setattr(session, "opening_line", lambda finding, store: waiting.set() or "")

    def held_back(asked):
        asking.set()
        assert waiting.wait(20)
        return good_answer(asked)

    def run(first, second, second_answer=good_answer):
        judges = [ScriptedJudge(respond=held_back), ScriptedJudge(respond=second_answer)]
        with ThreadPoolExecutor() as pool:
            running = pool.submit(evaluate, "outputs/run", judge=judges[0], criteria="artifact", **first)
            assert asking.wait(20)
            later = evaluate("outputs/run", judge=judges[1], criteria="artifact", **second)
        return [running.result().exit_code, later.exit_code], [len(judge.calls) for judge in judges]

    return run


@pytest.mark.parametrize("overwrite", [False, True])
def test_the_same_command_twice_at_once_buys_each_vote_once(overlapping, overwrite):
    assert overlapping({"overwrite": overwrite}, {"overwrite": overwrite}) == ([0, 0], [6, 0])


def test_an_overwrite_waits_and_nothing_writes_the_old_verdicts_back(overlapping, workspace):
    assert overlapping({}, {"overwrite": True}, lambda asked: True) == ([0, 1], [6, 6])
    assert workspace.summary()["metrics"]["physical_plausibility"]["rate"] == 0


def test_a_refused_command_gives_up_its_turn_and_leaves_no_folder(workspace):
    workspace.judge.missing = "It needs a key."
    with pytest.raises(SetupError):
        workspace.evaluate(run_dir="deep/runs", cache_dir="votes")
    assert not (workspace.path / "deep").exists()
