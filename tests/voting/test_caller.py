"""The caller and the look-ahead, with a governor and no session."""

import asyncio
from concurrent.futures import wait

import pytest

from stevo_plugin.benchmark.submission import load_submission
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.prompts import Rubrics
from stevo_plugin.errors import VideoError
from stevo_plugin.judges import FatalError, RateLimited, Tokens, TransientError, UnusableReply
from stevo_plugin.judges.prices import Prices
from stevo_plugin.voting import Ensemble
from stevo_plugin.voting.deliberation import EvalItem, VotingContext
from stevo_plugin.voting.governor import Governor, Pace
from stevo_plugin.voting.lookahead import LookAhead
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.store import VoteStore


@pytest.fixture
def judged(workspace):
    """Judge coherence, one vote a video. Returns the futures by task id, and the governor."""

    def judged(pattern="", *, concurrency=1, attempts=10, offline=False):
        store, governor = workspace.path / "runs/.votes", Governor(Pace(concurrency), attempts=attempts)
        context = VotingContext(VoteStore(store), MediaCache(store), Rubrics())
        cases = load_submission(workspace.outputs, load_tasks(workspace.tasks)).cases
        ensemble = Ensemble(workspace.judge, size=1)
        items = [
            EvalItem(c, CRITERIA["coherence"], ensemble, 0, n) for n, c in enumerate(cases) if pattern in c.id
        ]

        def send(message):
            governor.receive(driver.receive, message)

        driver = LookAhead(context, send, Prices.load(None), attempts=attempts, offline=offline)
        governor.join(driver.receive)
        futures = driver.start(items, concurrency)
        assert not wait(futures.values(), timeout=60).not_done
        driver.close(0)
        return {item.case.id: future for item, future in futures.items()}, governor

    return judged


def failure_of(futures):
    [future] = futures.values()
    return " ".join(map(str, future.result().failures))


@pytest.mark.parametrize(
    ("fault", "attempts", "calls", "phrase"),
    [
        (TransientError("Overloaded."), 10, 10, "failed 10 times: Overloaded."),
        (TransientError("Overloaded."), 2, 2, "failed 2 times"),
        (UnusableReply("Cut short."), 10, 3, "3 unusable replies: Cut short."),
        ("I cannot say.", 10, 3, "holds no JSON object"),
    ],
)
def test_asking_again_is_bounded_and_stores_nothing(workspace, judged, fault, attempts, calls, phrase):
    workspace.judge.respond = lambda asked: fault
    futures, governor = judged("jug", attempts=attempts)
    assert phrase in failure_of(futures)
    assert (governor.total().calls, governor.total().failed_calls, workspace.stored_votes()) == (
        calls,
        calls,
        [],
    )


@pytest.mark.parametrize("fault", ["I cannot say.", RateLimited("Slow down."), TransientError("Dropped.")])
def test_a_call_that_fails_once_is_made_again(workspace, judged, fault):
    workspace.judge.respond = lambda asked: fault if asked.repeat == 0 else True
    futures, governor = judged("jug")
    assert futures["jug_lightoff"].result().polls["coherence"].verdict is True
    assert (governor.total().calls, governor.total().failed_calls) == (2, 1)


def test_a_fatal_fault_stops_every_other_call(workspace, judged):
    workspace.judge.respond = lambda asked: FatalError("The key is wrong.")
    futures, governor = judged()
    assert len(workspace.judge.calls) == 1
    assert governor.halted.reason.startswith("The key is wrong.")
    assert all(future.result().failures for future in futures.values())


@pytest.mark.parametrize(
    "bug", [pytest.skip.Exception("no"), SystemExit(), asyncio.CancelledError(), KeyError()]
)
def test_whatever_a_judge_raises_costs_one_item(workspace, judged, bug):
    workspace.answer(jug_lightoff={"coherence": bug})
    futures, _ = judged()
    assert [bool(future.result().failures) for future in futures.values()] == [False, False, True]


@pytest.mark.parametrize("tokens", [Tokens(input=None, output=None), Tokens(output="9"), {"input": 9}])
def test_token_counts_that_make_no_sense_cost_no_vote(workspace, judged, tokens):
    workspace.judge.tokens = tokens
    _, governor = judged()
    assert (len(workspace.stored_votes()), governor.total().calls, governor.total().cost_usd) == (3, 3, None)


def test_items_that_need_the_same_vote_share_one_call(workspace, judged):
    (workspace.outputs / "ice_curtain.mp4").write_bytes(
        (workspace.outputs / "ice_cardboard.mp4").read_bytes()
    )
    futures, _ = judged("ice", concurrency=8)
    assert [future.result().polls["coherence"].verdict for future in futures.values()] == [True, True]
    assert len(workspace.judge.calls) == 1


def test_few_videos_are_held_at_once_and_all_are_released(workspace, judged):
    workspace.use_tasks({f"scene{number}": {} for number in range(12)})
    futures, _ = judged()
    assert len(futures) == len(workspace.judge.calls) == 15
    assert workspace.judge.most_held <= 5
    assert (workspace.judge.held, workspace.judge.closed) == (set(), 1)


def test_a_damaged_video_costs_no_call_and_no_other_item(workspace, judged):
    (workspace.outputs / "ice_curtain.mp4").write_bytes(b"not a video")
    futures, _ = judged()
    assert isinstance(futures["ice_curtain"].exception(), VideoError)
    assert len(workspace.judge.calls) == 2


def test_offline_makes_no_call(workspace, judged):
    futures, _ = judged("jug", offline=True)
    assert "--stevo-offline" in failure_of(futures)
    assert workspace.judge.calls == []
