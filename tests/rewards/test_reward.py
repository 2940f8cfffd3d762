"""The staged reward: what it pays for, what it asks, and when it gives no number."""

from dataclasses import replace

import numpy as np
import pytest

from stevo_plugin.api import Task
from stevo_plugin.judges import Abstention, JudgeError, TransientError, UnusableReply
from stevo_plugin.probes.simulated import plan_with_skill
from tests.rewards.rollouts import PROMPT, TASK, MemoryJudge, rollout


def scored(scorer, votes, task=TASK, **options):
    judge = MemoryJudge({0: votes})
    [score] = scorer(judge, **options).score(task, [rollout()], fps=4)
    return score, judge.questions()


@pytest.mark.parametrize(
    ("votes", "stage", "reward", "calls"),
    [
        ({}, None, 1, 9),
        ({"occlusion_done": "-"}, "hidden", 0, 2),
        ({"occlusion_done": "+--"}, "hidden", 1 / 15, 3),
        ({"occlusion_done": "+-+", "trigger_applied": "-"}, "triggered", 1 / 5, 5),
        ({"state_evol": "-+-", "artifact": "-"}, "progress", 7 / 15, 7),
        ({"artifact": "+--"}, "physics", 10 / 15, 9),
        ({"coherence": "-"}, "coherence", 4 / 5, 11),
    ],
)
def test_it_pays_for_the_stages_before_the_first_failure_and_asks_no_more(
    scorer, votes, stage, reward, calls
):
    score, asked = scored(scorer, votes)
    assert (score.stage, score.reward, score.error, len(asked)) == (stage, pytest.approx(reward), None, calls)
    assert list(score.verdicts) == list(score.votes) == list(score.reasons) == list(dict.fromkeys(asked))


def test_a_score_holds_the_raw_votes_and_the_winning_sides_reason(scorer):
    score, _ = scored(scorer, {"artifact": "+--"})
    assert (score.verdicts["artifact"], score.votes["artifact"]) == (True, [False, True, True])
    assert score.reasons["artifact"] == "The vote was -."


@pytest.mark.parametrize(
    ("votes", "options", "share"),
    [
        ("+---+", {"ensemble_size": 5}, 2 / 5),
        ("+----", {"ensemble_size": 5}, 1 / 5),
        ("-++", {"ensemble_mode": "unanimous"}, 2 / 3),
        ("++-", {"ensemble_mode": "unanimous"}, 2 / 3),
        ("--+", {"all_votes": True}, 1 / 3),
    ],
)
def test_the_share_of_a_divided_vote_is_of_all_the_votes(scorer, votes, options, share):
    score, asked = scored(scorer, {"occlusion_done": votes}, **options)
    assert (score.reward, len(asked)) == (pytest.approx(share / 5), len(votes))


def test_a_stage_that_the_task_does_not_have_is_not_counted(scorer):
    failing = {"state_evol": "-"}
    assert scored(scorer, failing, Task(PROMPT, image=rollout()[0]))[0].reward == 1 / 4
    visible = Task("Ice melts.", expected_process="It melts.")
    assert scored(scorer, failing, visible)[0].reward == 0
    assert scored(scorer, {"physical_inaccuracy": "-"}, protocol="physics")[0].reward == 3 / 4


def test_all_stages_asks_them_all_and_changes_no_reward(scorer):
    score, _ = scored(scorer, {"trigger_applied": "-", "artifact": [JudgeError("Blocked.")]}, all_stages=True)
    assert (score.reward, score.stage, score.error) == (1 / 5, "triggered", None)
    assert list(score.verdicts.values()) == [True, False, True, None, True]


@pytest.mark.parametrize(
    "votes",
    [
        [JudgeError("Blocked.")],
        [TransientError("Overloaded.")],
        [UnusableReply("Empty.")],
        [Abstention("Too dark.")],
        [RuntimeError("A bug.")],
        ["-", JudgeError("Blocked.")],
        "?",
        "-?-",
    ],
    ids=str,
)
def test_a_judges_failure_gives_no_reward_and_costs_no_other(scorer, votes):
    judge = MemoryJudge({0: {"state_evol": votes}})
    failed, other = scorer(judge, attempts=2).score(TASK, [rollout(0), rollout(1)], fps=4)
    assert (failed.reward, failed.stage, failed.verdicts["state_evol"]) == (None, "progress", None)
    assert failed.error
    assert "artifact" not in judge.questions()
    assert other.reward == 1


@pytest.mark.parametrize("first", [JudgeError("Blocked."), "?"], ids=str)
def test_a_failed_prediction_gives_no_reward_and_is_asked_for_again(scorer, first):
    scoring = scorer(MemoryJudge({None: {"expected_process": [first, "+"]}}))
    assert [scoring.score(TASK, [rollout()], fps=4)[0].reward for _ in range(2)] == [None, 1]


def test_on_the_probes_each_cheat_earns_less_than_a_faithful_video(scorer):
    plan = plan_with_skill("hourglass_cardboard", 1.0, width=128)
    faults = ("faithful", "frozen", "reset", "never_hidden")
    videos = {fault: np.stack(list(replace(plan, fault=fault).frames(8))) for fault in faults}
    videos |= {"black": videos["faithful"] * 0, "still": videos["faithful"][[0] * 64]}
    task = Task("Sand runs down.", hiding="blocker", trigger="The glass is turned.")
    scores = dict(zip(videos, scorer("screen").score(task, videos.values(), fps=8), strict=True))
    assert {name: (score.stage, score.reward) for name, score in scores.items()} == {
        "faithful": (None, 1),
        "frozen": ("progress", 1 / 3),
        "reset": ("progress", 1 / 3),
        "never_hidden": ("hidden", 0),
        "black": ("hidden", 0),
        "still": ("hidden", 0),
    }
