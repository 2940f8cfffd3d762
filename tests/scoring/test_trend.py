import csv
from itertools import product

import numpy as np
import pytest

from stevo_plugin.criteria.protocols import PROTOCOLS
from stevo_plugin.reporting.curve import curve_csv
from stevo_plugin.scoring.curve_findings import AbstentionsLeftOut, SamplesDiffer, SeedCountsDiffer
from stevo_plugin.scoring.paired import Paired, task_pairs
from stevo_plugin.scoring.table import AnswerTable
from stevo_plugin.scoring.trend import trends
from tests.support.simulated_curves import FLOOR, MIDDLE, RISE, SAMPLE, curve_of, share_found
from tests.support.simulated_runs import leave_open, simulated_run, task_ids

IDS = task_ids(12)
STATE = PROTOCOLS["paper"].metrics["state_progress"]


def test_the_p_value_is_that_of_every_sign_flip_of_whole_scenes():
    rows = np.random.default_rng(1).random((4, 16)) < np.array([[0.2], [0.4], [0.5], [0.6]])
    sums = (np.array([-3, -1, 1, 3]) @ rows).reshape(8, 2).sum(axis=1)
    flipped = [abs(np.dot(signs, sums)) for signs in product((-1, 1), repeat=8)]
    [trend] = trends([str(task // 2) for task in range(16)], {"metric": rows}).values()
    assert trend.p_value == pytest.approx(np.mean(np.array(flipped) >= abs(sums.sum())))


def test_with_two_checkpoints_it_is_the_paired_test():
    first, second = simulated_run("a", IDS, failing=IDS[:3]), simulated_run("b", IDS, failing=IDS[2:22])
    paired = Paired(task_pairs(AnswerTable([second]), AnswerTable([first]), STATE.name))
    assert curve_of([first], [second]).trends[STATE.name][:2] == (
        "falling",
        pytest.approx(paired.p_two_sided),
    )


def test_many_tasks_of_few_scenes_show_no_trend():
    rows = {"metric": [[0] * 60, [1] * 60]}
    assert trends([str(task % 3) for task in range(60)], rows)["metric"].direction == "unclear"
    assert trends([str(task % 6) for task in range(60)], rows)["metric"].direction == "rising"


def test_the_level_is_shared_by_the_metrics_that_could_reach_it():
    scenes, rise, flat = list("abcdef"), [[0] * 6, [1] * 6], [[0] * 6] * 2
    assert trends(scenes, {"a": rise, "b": flat}) == {"a": ("rising", 1 / 32, 6), "b": ("unclear", 1, 0)}
    assert trends(scenes, {"a": rise, "b": [[0, 1] * 3, [1, 0] * 3]})["a"] == ("unclear", 1 / 16, 6)


@pytest.mark.parametrize(("rates", "memory"), [(FLOOR, 0), (MIDDLE, 0.7)], ids=["floor", "middle"])
def test_equal_checkpoints_raise_a_false_alarm_at_most_one_time_in_twenty(rates, memory):
    assert share_found(rates, [3] * 40, 300, memory=memory)[0] <= 0.05


def test_a_rise_from_22_to_58_percent_over_six_checkpoints_is_found_on_40_tasks():
    assert share_found(RISE, SAMPLE, 100, others=MIDDLE)[1] >= 0.9


def test_the_test_uses_as_many_seeds_of_each_step():
    first = [simulated_run("a", IDS), simulated_run("b", IDS, failing=IDS)]
    curve = curve_of(first, [simulated_run("c", IDS)])
    assert (curve.judged[0].final(STATE.name).rate, curve.trends[STATE.name].scenes) == (0.5, 0)
    assert SeedCountsDiffer(fewest=1) in curve.findings


def test_a_seed_on_a_smaller_sample_is_no_abstention():
    ids = task_ids(6)
    curve = curve_of([simulated_run("a", ids), simulated_run("b", ids[:4])])
    assert curve.at[0].abstentions(STATE.name) == 0


def test_an_abstention_is_said_and_is_no_change():
    first, second = simulated_run("a", IDS), simulated_run("b", IDS)
    for task_id in IDS[:20]:
        second.active["state"].results[task_id].verdicts["state_evol"] = None
    curve = curve_of([first], [second])
    row = list(csv.DictReader(curve_csv(curve).splitlines()))[1]
    assert (row["judged"], row["tasks"], row["reason"]) == ("4", "24", "The judge abstained on 20 videos.")
    assert curve.trends[STATE.name].scenes == 0
    assert AbstentionsLeftOut(STATE.name, {1: 20}) in curve.findings


def test_a_point_on_other_tasks_is_a_gap():
    curve = curve_of(*([simulated_run(str(n), ids)] for n, ids in enumerate((IDS[:6], IDS[4:], IDS[4:]))))
    assert [point.status for point in curve.points] == ["stale", "judged", "judged"]
    assert not curve.complete


def test_a_smaller_sample_keeps_its_point_and_the_tasks_that_it_lacks_do_not_count_as_failed():
    curve = curve_of([simulated_run("a", IDS[:4])], [simulated_run("b", IDS)], [simulated_run("c", IDS)])
    assert [point.status for point in curve.points] == ["judged"] * 3
    assert curve.trends[STATE.name].scenes == 0
    assert SamplesDiffer({4: (0,), 24: (1, 2)}) in curve.findings


@pytest.mark.parametrize(
    ("reason", "status"), [("pending", "pending"), ("cut_off", "failed"), ("stale", "stale")]
)
def test_an_unfinished_figure_is_a_gap_and_no_number(reason, status):
    unfinished = simulated_run("b", IDS)
    leave_open(unfinished, "state", IDS[:3], reason)
    curve = curve_of([simulated_run("a", IDS, failing=IDS)], [unfinished])
    row = list(csv.DictReader(curve_csv(curve).splitlines()))[1]
    assert [row[key] for key in ("status", "rate", "trend", "best_step")] == [status, "", "", ""]
