import pytest

from benchmarks.corrected_interval import simulate
from stevo_plugin.agreement.corrected_rate import corrected_rate
from stevo_plugin.agreement.figures import run_agreement
from stevo_plugin.agreement.findings import NotYetCompared, SkippedInQueue
from stevo_plugin.scoring.intervals import wilson
from tests.support.simulated_runs import leave_open, simulated_run, task_ids
from tests.web.review.support import annotate, in_order

IDS = in_order(task_ids(40))


def progress(run):
    return run_agreement(run)["corrected"].get("state_progress")


def width(estimate):
    return estimate.ci95[1] - estimate.ci95[0]


@pytest.fixture
def run():
    """The judge passes every other task, and people pass every fourth of the first 40."""
    run = simulated_run("run", IDS, failing=IDS[1::2])
    for number, task_id in enumerate(IDS[:40]):
        annotate(run, task_id, "ana", state_evol=number % 4 == 0)
    return run


def test_the_interval_covers_the_truth_where_a_lenient_judges_own_does_not():
    found = simulate(0.15, "lenient", labels=60, trials=200)
    assert 0.92 <= found.corrected <= 0.99
    assert found.uncorrected < 0.05
    assert abs(found.bias) < 0.01


def test_a_good_judge_narrows_the_interval():
    found = simulate(0.5, "good", labels=60, trials=30)
    assert found.width < 0.85 * found.width_without_judge


def test_the_estimate_is_the_samples_rate_moved_by_the_judges_gap():
    judged = {f"t{number}": number < 80 for number in range(100)}
    sample = {f"t{number}": float(number < 78) for number in range(70, 90)}
    slope = 8.5 / 11 - 0.5 / 11
    assert corrected_rate(judged, sample, {}).rate == pytest.approx(0.4 + slope * (0.8 - 0.5))


def test_with_every_task_labelled_and_no_shared_scene_it_is_wilsons_interval_of_people():
    judged = {f"t{number}": number % 3 == 0 for number in range(225)}
    estimate = corrected_rate(judged, {task: float(number < 22) for number, task in enumerate(judged)}, {})
    assert estimate.rate == 22 / 225
    assert estimate.ci95 == pytest.approx((0.065, 0.144), abs=5e-4)


def test_variants_that_always_agree_count_as_one_scene():
    judged = {task: number < 20 for number, task in enumerate(task_ids(40))}
    scenes = {task: task.partition("_")[0] for task in judged}
    assert corrected_rate(judged, judged, scenes).ci95 == pytest.approx(wilson(0.25, 40))


def test_a_few_agreeing_labels_do_not_prove_the_judge_right():
    judged = {f"t{number}": number % 2 == 0 for number in range(200)}
    assert width(corrected_rate(judged, {"t0": 1.0, "t1": 0.0}, {})) > 0.6


def test_the_figures_give_the_judges_rate_beside_the_corrected_one(run):
    entry = progress(run)
    assert (entry["judge_rate"], entry["rate"]) == (0.5, 0.25)
    assert (entry["tasks"], entry["labelled"], entry["skipped"], entry["small_sample"]) == (80, 40, 0, False)
    assert list(run_agreement(run)["corrected"]) == ["state_progress"]


@pytest.mark.parametrize("queue", ["split", None])
def test_labels_from_outside_the_random_queue_change_nothing(run, queue):
    before = progress(run)
    for task_id in IDS[20:]:
        annotate(run, task_id, "ben", queue=queue, state_evol=True)
    assert progress(run) == before


def test_skipped_tasks_widen_the_interval_to_any_answer(run):
    whole = progress(run)
    for task_id in IDS[0:20:4]:
        run.tasks[task_id].annotations.clear()
    gapped = progress(run)
    assert (gapped["labelled"], gapped["skipped"]) == (35, 5)
    assert gapped["ci95"][0] < whole["ci95"][0] < whole["ci95"][1] <= gapped["ci95"][1]
    assert SkippedInQueue(5) in run_agreement(run)["findings"]


def test_an_unfinished_rate_is_not_corrected(run):
    leave_open(run, "state", IDS[-2:], "pending")
    figures = run_agreement(run)
    assert "state_progress" not in figures["corrected"]
    assert "not_yet_corrected" in [finding.kind for finding in figures["findings"]]


def test_an_unfinished_judge_is_not_set_against_people(run):
    assert [row["field"] for row in run_agreement(run)["judge_vs_people"]].count("state_evol") == 1
    figures = run_agreement(leave_open(run, "state", IDS[:2], "stopped"))
    assert "state_evol" not in [row["field"] for row in figures["judge_vs_people"]]
    assert NotYetCompared("run", ["state_evol"]) in figures["findings"]


def test_a_tie_counts_half(run):
    annotate(run, IDS[1], "ben", state_evol=True)
    assert progress(run)["rate"] == pytest.approx(10.5 / 40)


def test_each_seed_has_its_own_stretch_of_the_order():
    run = simulated_run("run", IDS)
    chosen = {0: IDS[:5], 7: in_order(IDS, 7)[:5]}
    for seed, ids in chosen.items():
        for task_id in ids:
            annotate(run, task_id, f"person{seed}", seed=seed, state_evol=True)
    entry = progress(run)
    assert (entry["labelled"], entry["skipped"]) == (len({*chosen[0], *chosen[7]}), 0)
    assert entry["small_sample"]
