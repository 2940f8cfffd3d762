"""Which answers count, and when a figure is final."""

import random
from copy import deepcopy

import pytest

from stevo_plugin.runs.folder import load_run
from stevo_plugin.scoring.figures import Final, Unfinished, Unmeasured
from stevo_plugin.scoring.paired import task_pairs
from stevo_plugin.scoring.table import AnswerTable
from tests.support.simulated_runs import (
    answer,
    leave_open,
    lose_video,
    save,
    simulated_run,
    take_sample,
    task_ids,
)

IDS = task_ids(5)


def half_coherent(name="model"):
    return answer(simulated_run(name, IDS), "coherence", IDS[5:], False)


@pytest.mark.parametrize("reason", ["cut_off", "stopped", "pending", "stale"])
def test_a_metric_with_awaited_items_has_a_range_and_no_rate(reason, tmp_path):
    run = load_run(save(leave_open(half_coherent(), "coherence", IDS[7:], reason), tmp_path))
    figures = AnswerTable([run]).figures()
    coherence = figures["coherence"]
    assert isinstance(coherence, Unfinished)
    assert (coherence.passed, coherence.judged, coherence.awaited) == (5, 7, 3)
    assert (coherence.low, coherence.high) == (0.5, 0.8)
    assert isinstance(figures["task_success"], Unfinished)
    assert isinstance(figures["mean_pass_rate"], Unfinished)
    assert figures["state_progress"].rate == 1


@pytest.mark.parametrize("reason", ["not_selected", "error", "missing"])
def test_a_video_that_no_vote_was_cast_on_is_left_out(reason):
    run = half_coherent()
    if reason == "missing":
        lose_video(run, IDS[0])
    else:
        leave_open(run, "coherence", IDS[:1], reason)
    figure = AnswerTable([run]).figure("coherence")
    assert (figure.rate, figure.lacking) == (4 / 9, {reason: 1})


def test_a_sample_is_final_although_the_rest_was_cut_off():
    run = leave_open(half_coherent(), "coherence", IDS[6:], "cut_off")
    run.sample = IDS[:6]
    assert isinstance(AnswerTable([run]).figure("coherence"), Unfinished)
    assert AnswerTable([run], sample_only=True).figure("coherence").rate == 5 / 6
    assert AnswerTable([take_sample(half_coherent(), IDS[:6])]).figure("coherence").rate == 5 / 6


def test_answers_by_rule_alone_make_no_rate():
    run = answer(simulated_run("model", IDS), "trigger_applied", IDS[:4], "by rule")
    table = AnswerTable([run])
    assert table.figure("action_control", list(table.tasks.values())[:4]).rate == 1
    figures = AnswerTable([answer(run, "trigger_applied", IDS[4:], None)]).figures()
    assert isinstance(figures["action_control"], Unmeasured)
    assert isinstance(figures["control_success"], Unmeasured)
    assert figures["mean_pass_rate"].rate == 1


def test_an_answer_by_rule_is_left_out_with_its_failed_item():
    run = answer(simulated_run("model", IDS), "trigger_applied", IDS, False)
    answer(run, "trigger_applied", IDS[:2], "by rule")
    failed = run.active["control"].results[IDS[0]]
    failed.error = "It failed."
    del failed.verdicts["occlusion_done"]
    assert AnswerTable([run]).figure("action_control").rate == 1 / 9


def test_there_are_no_pairs_until_both_sides_are_final():
    whole = AnswerTable([half_coherent("old")])
    waiting = AnswerTable([leave_open(half_coherent(), "coherence", IDS[5:], "pending")])
    assert task_pairs(waiting, whole, "coherence") == task_pairs(whole, waiting, "coherence") == []
    assert len(task_pairs(waiting, whole, "state_progress")) == len(IDS)


@pytest.mark.parametrize("trial", range(20))
def test_each_range_holds_the_final_rate(trial):
    chance = random.Random(trial)
    ended = [simulated_run(f"seed{number}", IDS) for number in range(1 + trial % 2)]
    for run in ended:
        for question in run.protocol.questions:
            answer(run, question, chance.sample(IDS, 4), False)
        answer(run, "trigger_applied", chance.sample(IDS, 3), "by rule")
    stopped = deepcopy(ended)
    for run, later in zip(stopped, ended, strict=True):
        for criterion in run.protocol.criteria:
            pending, cut_off, failed, failing_later = chance.sample(IDS, 4)
            leave_open(run, criterion, [pending], "pending")
            leave_open(run, criterion, [cut_off, failing_later], "cut_off")
            leave_open(run, criterion, [failed], "error")
            leave_open(later, criterion, [failing_later], "error")
    for given in (None, "control_success"):
        finals = AnswerTable(ended).figures(given=given)
        for metric, figure in AnswerTable(stopped).figures(given=given).items():
            assert isinstance(figure, Unfinished)
            if isinstance(finals[metric], Final):
                assert figure.low - 1e-9 <= finals[metric].rate <= figure.high + 1e-9


@pytest.mark.parametrize(
    ("videos", "blocked", "standing"),
    [(10, 2, "final"), (10, 3, "unfinished"), (60, 6, "final"), (60, 7, "unfinished")],
)
def test_a_judge_that_fails_on_many_videos_leaves_no_rate(videos, blocked, standing, tmp_path):
    ids = task_ids(videos // 2)
    run = leave_open(simulated_run("model", ids), "coherence", ids[:blocked], "blocked")
    table = AnswerTable([load_run(save(run, tmp_path))])
    for metric in ("coherence", "task_success", "mean_pass_rate"):
        assert (table.figure(metric).standing, table.figure(metric).lacking) == (standing, {"error": blocked})
    assert table.figure("state_progress", given="coherence").standing == standing
    assert table.figure("state_progress").rate == 1


def test_many_broken_videos_are_left_out_like_missing_ones():
    assert (
        AnswerTable([leave_open(half_coherent(), "coherence", IDS[6:], "error")]).figure("coherence").rate
        == 5 / 6
    )
