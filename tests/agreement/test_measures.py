import pytest

from benchmarks.agreement_intervals import coverage
from stevo_plugin.agreement.measures import Confusion, agreement_of


def intervals(cells, copies=1):
    """Each task has a scene of its own, which it shares only with its copies."""
    kinds = ((True, True), (True, False), (False, True), (False, False))
    pairs = [kind for kind, count in zip(kinds, cells, strict=True) for _ in range(count)]
    answers = [(f"scene{number}", *pair) for number, pair in enumerate(pairs)]
    return agreement_of(answers * copies, against_truth=True)["ci95"]


def test_in_a_large_sample_the_intervals_are_statsmodels():
    from statsmodels.stats.inter_rater import cohens_kappa
    from statsmodels.stats.proportion import proportion_confint

    found, kappa = intervals((400, 100, 200, 300)), cohens_kappa([[400, 100], [200, 300]])
    assert found["kappa"] == pytest.approx([kappa.kappa_low, kappa.kappa_upp], abs=0.005)
    assert found["sensitivity"] == pytest.approx(proportion_confint(400, 600, method="wilson"))
    assert sum(found["ac1"]) / 2 == pytest.approx(Confusion(400, 100, 200, 300).ac1, abs=0.005)


def test_variants_that_repeat_their_scene_narrow_no_interval():
    alone, repeated = intervals((20, 5, 10, 45)), intervals((20, 5, 10, 45), copies=3)
    for name, interval in alone.items():
        assert repeated[name] == pytest.approx(interval, abs=0.015), name


def test_two_shared_passes_prove_little():
    low, high = intervals((2, 0, 0, 200))["kappa"]
    assert (low < 0.4, high) == (True, 1)


def test_the_intervals_cover_the_truth_near_the_floor():
    assert min(coverage(0.03, "strict", scenes=85, trials=60).values()) >= 0.9


def test_kappa_matches_statsmodels():
    from statsmodels.stats.inter_rater import cohens_kappa

    for cells in [(20, 5, 10, 15), (1, 7, 3, 89), (0, 4, 6, 0), (45, 15, 25, 15)]:
        expected = cohens_kappa([cells[:2], cells[2:]], return_results=False)
        assert Confusion(*cells).kappa == pytest.approx(expected)


def test_balanced_accuracy_is_the_area_under_the_roc_curve():
    from scipy.stats import mannwhitneyu

    on_true, on_false = [1] * 20 + [0] * 10, [1] * 5 + [0] * 15
    area = mannwhitneyu(on_true, on_false).statistic / (30 * 20)
    assert Confusion(20, 5, 10, 15).balanced_accuracy == pytest.approx(area)


def test_ac1_stays_high_where_kappa_collapses():
    """The worked example of Gwet (2008): 125 subjects, 118 of them rated positive by both."""
    table = Confusion(118, 5, 2, 0)
    assert (table.accuracy, table.kappa, table.ac1) == pytest.approx((0.944, -0.0234, 0.9408), abs=5e-5)


def test_the_second_answer_is_the_truth():
    table = Confusion.of([(True, True)] * 3 + [(False, True)] + [(True, False)] * 2 + [(False, False)] * 2)
    assert (table.sensitivity, table.specificity, table.balanced_accuracy) == (0.75, 0.5, 0.625)
    assert table.mutual_balanced_accuracy == pytest.approx((0.625 + (3 / 5 + 2 / 3) / 2) / 2)


def test_a_single_class_leaves_measures_undefined():
    table = Confusion(0, 0, 0, 9)
    assert (table.sensitivity, table.balanced_accuracy, table.kappa) == (None, None, None)
    assert (table.accuracy, table.specificity, table.ac1) == (1, 1, 1)
