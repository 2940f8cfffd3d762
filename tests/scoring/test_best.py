import csv

import pytest

from stevo_plugin.reporting.curve import curve_blocks, curve_csv
from stevo_plugin.scoring.best import Evidence
from stevo_plugin.scoring.curve import TaskPool
from stevo_plugin.scoring.leaderboard import Leaderboard
from stevo_plugin.tables import as_lines
from tests.support.simulated_curves import SAMPLE, contest_shares, curve_of
from tests.support.simulated_runs import answer, simulated_run, task_ids

IDS = task_ids(60)[::2]
"""One task a scene."""


def passing(*counts, tasks=40, **options):
    """A curve whose checkpoints pass so many of the first tasks."""
    ids = IDS[:tasks]
    runs = [simulated_run(f"step{step}", ids, failing=ids[count:]) for step, count in enumerate(counts)]
    return curve_of(*([run] for run in runs), **options)


def test_a_peak_is_named_with_its_ties_and_the_last_checkpoint_is_said_to_be_below_it():
    curve = passing(2, 18, 20, 4, metrics=("state_progress", "control_success"))
    assert (curve.contest.best, curve.contest.tied) == (2, [1])
    assert curve.ends_below_peak("state_progress")
    rows = [row for row in csv.DictReader(curve_csv(curve).splitlines()) if row["metric"] == "state_progress"]
    assert [row["against_best"] for row in rows] == ["below", "tied", "best", "below"]
    assert [row["difference"] for row in rows] == ["-0.45", "-0.05", "", "-0.4"]
    assert {row["best_step"] for row in rows} == {"2"}
    text = " ".join(as_lines(curve_blocks(curve)))
    assert "step 2, at 50.0%" in text
    assert "step 3, is below it" in text
    assert curve.control.name == "control_success"


def test_a_lead_that_stands_between_two_does_not_as_the_best_of_many():
    from scipy.stats import binomtest

    pair, many = passing(10, 17).contest, passing(10, 17, *[10] * 10).contest
    assert pair.rivals[0].p_adjusted == pytest.approx(binomtest(0, 7).pvalue)
    assert (pair.tied, len(many.tied)) == ([], 11)
    assert many.rivals[0].ci95 == pair.rivals[0].ci95


def test_no_checkpoint_is_the_best_of_a_model_that_passes_nothing():
    curve = passing(0, 0, 0)
    assert curve.peak("state_progress") is None
    assert {row["against_best"] for row in csv.DictReader(curve_csv(curve).splitlines())} == {"tied"}


def test_one_checkpoint_has_no_contest():
    assert (passing(5).contest, passing(5).next_round) == (None, None)


def test_a_smaller_sample_does_not_win_by_having_easier_tasks():
    small = simulated_run("a", IDS[:20], failing=IDS[10:])
    larger = [simulated_run(name, IDS[:40], failing=IDS[n:39]) for name, n in (("b", 12), ("c", 11))]
    contest = curve_of([small], *([run] for run in larger)).contest
    assert contest.best == 1
    assert {step: rival.tasks for step, rival in contest.rivals.items()} == {0: 20, 2: 40}


def test_a_ranking_picks_the_same_best_where_samples_differ():
    small = simulated_run("small", IDS[:20], failing=IDS[10:])
    large = simulated_run("large", IDS[:60], failing=IDS[19:])
    contest = Leaderboard({"small": [small], "large": [large]}, "state_progress").contest(1)
    assert (contest.best, contest.tied) == ("large", [])


def test_one_abstention_does_not_undo_the_larger_sample_of_the_leaders():
    small = simulated_run("a", IDS[:20], failing=IDS)
    early_lead = simulated_run("b", IDS[:40], failing=IDS[11:])
    better = answer(simulated_run("c", IDS[:40], failing=IDS[10:20]), "state_evol", [IDS[19]], None)
    contest = curve_of([small], [early_lead], [better]).contest
    assert (contest.best, contest.tied) == (2, [])


def test_a_curve_and_a_ranking_give_a_pair_the_same_p():
    curve = passing(0, 1, 20, 27)
    board = Leaderboard({point.runs[0].name: point.runs for point in curve.points}, "state_progress")
    in_table = {
        each.against: each.p_adjusted
        for each in board.differences
        if (each.model, each.metric) == ("step3", "state_progress")
    }
    assert {f"step{step}": rival.p_adjusted for step, rival in curve.contest.rivals.items()} == in_table
    assert {name: rival.p_adjusted for name, rival in board.contest(1).rivals.items()} == in_table
    assert curve.contest.tied == []


def test_a_checkpoint_with_a_doubtful_verdict_is_a_gap_and_in_no_contest():
    sound, blind = simulated_run("a", IDS[:20]), simulated_run("b", IDS[:20], failing=IDS)
    blind.active["state"].results[IDS[0]].warning = warning = "The video may not have arrived."
    curve = curve_of([sound], [blind])
    [(_, gap)] = curve.gaps
    assert (curve.contest, gap.cause.task_id, gap.cause.error) == (None, IDS[0], warning)


def test_an_unfinished_model_is_in_no_contest_and_is_named():
    runs = {name: [simulated_run(name, IDS[:20], failing=IDS[n:])] for name, n in (("a", 2), ("b", 15))}
    stopped = simulated_run("c", IDS[:20])
    del stopped.active["state"].results[IDS[0]]
    stopped.active["state"].unfinished[IDS[0]] = "cut_off"
    board = Leaderboard(runs | {"c": [stopped]}, "state_progress")
    assert (board.contest(1).best, list(board.contest(1).rivals), board.unranked(1)) == ("b", ["a"], ["c"])
    rows = csv.DictReader(curve_csv(curve_of(*runs.values(), [stopped])).splitlines())
    assert [(row["against_best"], row["curve_complete"].lower()) for row in rows] == [
        (word, "false") for word in ("below", "best", "")
    ]


def test_the_csv_has_the_next_round_in_the_rows_of_its_finalists():
    curve = passing(0, 12, 17, tasks=20, pool=TaskPool(221, 85))
    tasks = curve.next_round.target.tasks
    rows = csv.DictReader(curve_csv(curve).splitlines())
    cells = [(row["next_tasks"], row["next_seeds"], row["next_videos"]) for row in rows]
    assert cells == [("", "", "")] + [(str(tasks), "1", str(tasks - 20))] * 2


def test_the_next_round_is_the_smallest_sample_that_would_show_the_present_gap():
    plan = passing(0, 12, 17, tasks=20, pool=TaskPool(221, 85)).next_round
    assert (plan.finalists, plan.all_tasks, plan.target.seeds) == ([2, 1], False, 1)
    assert plan.videos == 2 * (plan.target.tasks - 20)
    assert plan.visible_gap <= plan.gap == 0.25
    assert plan.visible_gap > 0.9 * plan.gap


def test_with_every_task_used_the_next_round_adds_seeds_and_with_no_tie_there_is_none():
    plan = passing(19, 20).next_round
    assert (plan.target, plan.videos) == (Evidence(40, 40, 2), 80)
    assert plan.visible_gap > plan.gap
    assert passing(2, 20).next_round is None


def test_among_six_equal_checkpoints_one_is_rarely_called_worse():
    assert contest_shares([0.4] * 6, SAMPLE, 100)[0] >= 0.95
