"""The deliberation on its own: the test plays the judge, and no call is made."""

from dataclasses import replace

import pytest

from stevo_plugin.benchmark.submission import load_submission
from stevo_plugin.benchmark.task import load_tasks
from stevo_plugin.criteria.builtin import CRITERIA
from stevo_plugin.criteria.prompts import Rubrics
from stevo_plugin.evaluation.item_results import result_of
from stevo_plugin.judges import Abstention, JudgeError, Reply
from stevo_plugin.voting import Ensemble
from stevo_plugin.voting.caller import vote_in
from stevo_plugin.voting.deliberation import Deliberation, EvalItem, Pending, VotingContext
from stevo_plugin.voting.media_cache import MediaCache
from stevo_plugin.voting.store import VoteStore
from tests.support.workspace import ScriptedJudge, reply_to


@pytest.fixture
def context(tmp_path):
    return VotingContext(VoteStore(tmp_path / "store"), MediaCache(tmp_path / "store"), Rubrics())


@pytest.fixture
def start(workspace, context):
    cases = {case.id: case for case in load_submission(workspace.outputs, load_tasks(workspace.tasks)).cases}

    def start(criterion, task_id="jug_lightoff", *, judges=None, mode="majority", **task):
        case = replace(cases[task_id], task=replace(cases[task_id].task, **task))
        item = EvalItem(case, CRITERIA[criterion], Ensemble(judges or workspace.judge, mode=mode))
        return Deliberation(item, context.media.video(case.video), context)

    return start


def vote(ballot, verdict):
    return vote_in(Reply(text=reply_to(ballot.request, verdict)), ballot)


def play(deliberation, *answers):
    """Answer the ballots in turn. Returns the questions of each round."""
    rounds, answers = [], iter(answers)
    while ballots := deliberation.needed():
        rounds.append([ballot.question.name for ballot in ballots])
        for ballot, answer in zip(ballots, answers, strict=False):
            deliberation.record(ballot, answer if isinstance(answer, Exception) else vote(ballot, answer))
    assert next(answers, None) is None
    return rounds


@pytest.mark.parametrize(
    ("mode", "verdict", "rounds"),
    [("majority", True, [2, 1]), ("unanimous", False, [1, 1]), ("unanimous_true", True, [1])],
)
def test_modes_count_the_raw_answer_and_stop_when_it_is_settled(start, mode, verdict, rounds):
    deliberation = start("artifact", mode=mode)
    assert list(map(len, play(deliberation, *[True, False, True][: sum(rounds)]))) == rounds
    assert deliberation.polls["artifact"].verdict is verdict


def test_state_waits_for_its_prediction_and_is_told_it(start):
    deliberation = start("state")
    assert [sure for _, sure in deliberation.outlook()] == [True, True, True, False]
    assert play(deliberation, True, True, True) == [["expected_process"], ["state_evol"] * 2]
    assert "The account of expected_process." in deliberation.polls["state_evol"].prompt


def test_a_tasks_own_expected_process_replaces_the_prediction(start, tmp_path):
    deliberation = start("state", expected_process="The jug empties.")
    assert play(deliberation, True, True) == [["state_evol"] * 2]
    report = result_of(deliberation, tmp_path).report
    assert "The jug empties." in report["verify_prompt"]
    assert report["expected_process_concise"] == "The jug empties."


def test_a_question_about_nothing_is_true_by_rule(start):
    deliberation = start("control", "ice_curtain")
    assert play(deliberation, False, False) == [["occlusion_done"] * 2]
    assert (deliberation.polls["trigger_applied"].verdict, deliberation.polls["trigger_applied"].planned) == (
        True,
        0,
    )


def test_a_panel_casts_every_vote_at_once(start):
    assert play(start("artifact", judges=[ScriptedJudge("a"), ScriptedJudge("b")]), *[False] * 6) == [
        ["artifact"] * 6
    ]


@pytest.mark.parametrize(
    ("answers", "status"),
    [
        ([False, JudgeError("Blocked.")], "error"),
        ([Pending(), JudgeError("Blocked.")], "error"),
        ([JudgeError("Blocked."), Abstention("Too dark.")], "error"),
        ([False, Pending()], "pending"),
        ([False, Abstention("Too dark.")], "abstained"),
    ],
)
def test_no_kind_of_failure_becomes_a_verdict(start, tmp_path, answers, status):
    play(deliberation := start("coherence", mode="majority"), *answers)
    result = result_of(deliberation, tmp_path)
    assert (result.status, result["coherence"], result.tallies) == (status, None, {})


def test_a_failed_prediction_is_an_error_and_asks_nothing_more(start, tmp_path):
    assert play(deliberation := start("state"), JudgeError("Blocked.")) == [["expected_process"]]
    assert result_of(deliberation, tmp_path).error == "Blocked."


def test_a_stored_vote_counts_unless_it_is_void_or_can_be_rechecked(start, context, workspace):
    [ballot] = start("coherence", mode="unanimous_true").needed()
    VotingContext(context.store, context.media, context.rubrics).store_vote(
        ballot, replace(vote(ballot, True), warning="?")
    )
    assert start("coherence", mode="unanimous_true").needed() == []
    context.void = {ballot.key}
    assert start("coherence", mode="unanimous_true").needed() == [ballot]
    context.void, context.rechecking = (), [workspace.judge]
    assert start("coherence", mode="unanimous_true").needed() == [ballot]
