"""One scorer over many calls: limits, stops, threads, event loops, cancellation, forks and memory."""

import asyncio
import gc
import multiprocessing
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from stevo_plugin.api import ScoringStopped, SetupError, Task
from stevo_plugin.judges import Abstention, DailyQuota, JudgeError, TransientError
from stevo_plugin.voting.memory_store import MemoryRecords
from tests.rewards.rollouts import TASK, MemoryJudge, rollout
from tests.support.judge_server import KEY, Fault


def rewards(scoring, *levels):
    return [score.reward for score in scoring.score(TASK, [rollout(level) for level in levels], fps=4)]


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.001)


def test_threads_share_the_limit_and_the_prediction(scorer):
    judge = MemoryJudge({level: {"occlusion_done": "-"} for level in (1, 3, 5)})
    scoring = scorer(judge, concurrency=2)
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda level: rewards(scoring, level), range(6))) == [[1], [0]] * 3
    assert (judge.most_in_flight, len(judge.questions(None)), judge.held) == (2, 1, set())


def test_it_serves_one_event_loop_after_another_and_blocks_in_one(scorer):
    async def both(scoring):
        [score] = await scoring.ascore(TASK, [rollout()], fps=4)
        return [score.reward, *rewards(scoring, 0)]

    scoring = scorer(MemoryJudge())
    assert [asyncio.run(both(scoring)) for _ in range(2)] == [[1, 1]] * 2


def test_a_cancelled_call_buys_nothing_more_and_gives_its_permits_back(scorer):
    async def cancel():
        call = asyncio.create_task(scoring.ascore(TASK, [rollout()] * 6, fps=4))
        await until(lambda: judge.in_flight == 2 and len(judge.held) == 4)
        call.cancel()
        await until(lambda: not judge.held)

    judge = MemoryJudge()
    judge.waits_for = lambda level, question: level == 0
    scoring = scorer(judge, concurrency=2)
    asyncio.run(cancel())
    judge.most_in_flight = 0
    assert (rewards(scoring, 1), judge.most_in_flight, len(judge.questions(0))) == ([1], 2, 2)


def test_a_cancelled_call_leaves_a_shared_prediction_to_the_other(scorer):
    async def cancel_the_first():
        first = asyncio.create_task(scoring.ascore(TASK, [rollout(0)], fps=4))
        await until(lambda: judge.questions(None))
        second = asyncio.create_task(scoring.ascore(TASK, [rollout(1)], fps=4))
        await until(lambda: scoring.usage.calls == 8)
        # In the time that another rollout takes, the second has come to the prediction.
        await scoring.ascore(Task("Ice melts.", expected_process="It melts."), [rollout(2)], fps=4)
        first.cancel()
        await until(lambda: len(judge.held) == 1)
        judge.waits_for = lambda level, question: False
        return await second

    judge = MemoryJudge()
    judge.waits_for = lambda level, question: level is None
    scoring = scorer(judge)
    assert ([score.reward for score in asyncio.run(cancel_the_first())], len(judge.questions(None))) == (
        [1],
        1,
    )


def test_closing_ends_a_call_under_way_and_leaves_no_file_upload_or_thread(scorer, server, folder):
    server.respond = lambda call: Fault.hang
    scoring = scorer("gemini:gemini-3.1-pro-preview")
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(rewards, scoring, 0, 50)
        asyncio.run(until(lambda: len(server.calls) == 4))
        scoring.close()
        assert isinstance(call.exception(), SetupError)
    assert (list(folder.iterdir()), server.live_files) == ([], [])
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("stevo-scorer")]
    with pytest.raises(SetupError, match="closed"):
        rewards(scoring, 0)


def test_a_spent_quota_raises_with_what_was_paid_for_and_the_next_call_tries_again(scorer):
    judge = MemoryJudge({0: {"occlusion_done": "-"}, 1: {"coherence": [DailyQuota("It is spent."), "+"]}})
    judge.waits_for = lambda level, question: question == "coherence" and len(judge.held) > 1
    scoring = scorer(judge)
    with pytest.raises(ScoringStopped, match=r"^It is spent\.$") as stop:
        rewards(scoring, 0, 1)
    assert [score.reward for score in stop.value.scores] == [0, None]
    assert (rewards(scoring, 1), scoring.usage.calls) == ([1], len(judge.calls))


def test_a_refused_key_raises_and_a_mended_one_is_taken_up(scorer, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "another-key-0123456789")
    scoring = scorer("openai:own")
    with pytest.raises(ScoringStopped, match="OPENAI_API_KEY"):
        rewards(scoring, 0)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert rewards(scoring, 0) == [1]


def test_the_budget_is_for_all_calls_together_and_stays_spent(scorer):
    judge = MemoryJudge()
    scoring = scorer(judge, budget=0.08)
    assert rewards(scoring, 0) == [1]
    for _ in range(3):
        with pytest.raises(ScoringStopped, match="budget"):
            rewards(scoring, 0, 1)
    assert 0.05 < scoring.usage.cost_usd <= 0.08


@pytest.mark.parametrize("vote", ["?", TransientError("Down."), JudgeError("Rejected.")], ids=str)
def test_a_judge_that_never_gives_a_verdict_raises_before_long(scorer, vote):
    scoring, given = scorer(MemoryJudge({0: {"occlusion_done": [vote]}}), attempts=1), []
    with pytest.raises(ScoringStopped):  # noqa: PT012
        for _ in range(20):
            given += rewards(scoring, 0)
    assert set(given) == {None}


@pytest.mark.parametrize(
    "video", [rollout(), rollout() * float("nan"), "absent.mp4"], ids=["ok", "nan", "path"]
)
def test_calls_that_never_bring_a_reward_raise_whatever_the_cause(scorer, video):
    scoring = scorer(MemoryJudge({None: {"expected_process": [Abstention("No.")]}}))
    for size in (32, 1, 1):
        assert {score.reward for score in scoring.score(TASK, [video] * size, fps=4)} == {None}
    with pytest.raises(ScoringStopped) as stop:
        scoring.score(TASK, [video], fps=4)
    assert stop.value.scores[0].error in str(stop.value)
    assert scoring.score(Task("Ice melts.", expected_process="It melts."), [rollout()], fps=4)[0].reward == 1
    assert scoring.score(TASK, [video], fps=4)[0].reward is None


def in_a_fork(work):
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(work()), daemon=True)
    child.start()
    assert ours.poll(60)
    child.join()
    return ours.recv()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_scores_and_closes_without_harm_to_its_parent(scorer, server):
    def score_and_close():
        with scoring:
            return rewards(scoring, 0)

    def refusal():
        with pytest.raises(SetupError) as refused:
            rewards(with_budget, 0)
        return str(refused.value)

    scoring, with_budget = scorer("openai:own"), scorer(MemoryJudge(), budget=1)
    assert rewards(scoring, 0) == in_a_fork(score_and_close) == rewards(scoring, 0) == [1]
    assert "budget=" in in_a_fork(refusal)


def test_frames_are_let_go_without_a_garbage_collection(scorer):
    scoring = scorer(MemoryJudge({1: {"state_evol": [TransientError("Down.")]}}), attempts=2)
    videos = [rollout(0), rollout(1)]
    pixels = [weakref.ref(video) for video in videos]
    gc.disable()
    try:
        scoring.score(TASK, videos, fps=4)
        del videos
        assert [each() for each in pixels] == [None, None]
    finally:
        gc.enable()


def test_the_memory_store_keeps_the_records_that_were_used_last():
    records = MemoryRecords(2)
    for key in "abac":
        if records.read(key) is None:
            records.write(key, {"key": key})
    assert [bool(records.read(key)) for key in "abc"] == [True, False, True]


def test_reusing_the_votes_of_a_server_that_proves_no_weights_gives_a_warning(scorer, recwarn):
    judge = MemoryJudge()
    judge.has_own_server = lambda: True
    warned = []
    for _ in range(2):
        scorer(judge, cache_dir="votes").score(TASK, [rollout()], fps=4)
        warned.append(sum(judge.name in str(each.message) for each in recwarn))
    assert warned == [0, 1]


def test_a_server_that_is_given_other_weights_between_two_calls_gives_no_more_rewards(scorer, server):
    server.own.software = "vllm"
    scoring = scorer("openai:own")
    scoring.score(TASK, [rollout()], fps=4)
    server.own.weights = "/models/second"
    with pytest.raises(ScoringStopped) as stop:
        scoring.score(TASK, [rollout(1)], fps=4)
    assert stop.value.scores[0].reward is None
