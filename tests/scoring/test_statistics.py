"""The closed forms against SciPy, statsmodels and brute force."""

import random
from itertools import combinations, product
from pkgutil import resolve_name

import numpy as np
import pytest

from stevo_plugin.scoring.intervals import pooled_rate, rate_interval, t95, wilson
from stevo_plugin.scoring.paired import Pair, Paired, holm, scenes_needed


# Imported on use: it takes seconds, which every worker would spend on collecting.
@pytest.fixture
def stats():
    return resolve_name("scipy.stats")


def statsmodels(name):
    return resolve_name(f"statsmodels.{name}")


def wilson_oracle(passed, tasks):
    return statsmodels("stats.proportion:proportion_confint")(passed, tasks, method="wilson")


def independent(*, down, up, same, scene_size=1):
    results = [(False, True)] * down + [(True, False)] * up + [(True, True)] * same
    return Paired([Pair(str(i), str(i // scene_size), [new], [old]) for i, (new, old) in enumerate(results)])


def random_pairs(seed, *, seeds=(1, 1), scenes=7):
    rng = random.Random(seed)
    return [
        Pair(f"{scene}/{task}", str(scene), *([rng.random() < 0.5 for _ in range(n)] for n in seeds))
        for scene in range(scenes)
        for task in range(1 + scene % 3)
    ]


@pytest.mark.parametrize(("passed", "tasks"), [(22, 225), (112, 225), (4, 37), (0, 37), (37, 37), (1, 2)])
def test_with_one_task_a_scene_the_interval_is_wilsons(passed, tasks):
    outcomes = [(str(task), task < passed) for task in range(tasks)]
    assert rate_interval(outcomes) == pytest.approx(wilson_oracle(passed, tasks))


def test_students_quantile_matches_scipy(stats):
    for freedom in (*range(1, 40), 84, 220, 5000):
        assert t95(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), abs=1e-4)


def test_the_effective_size_follows_statsmodels_clustered_error(stats):
    rng = random.Random(1)
    outcomes = [(scene, rng.random() < (0.1, 0.8)[scene % 2]) for scene in range(30) for _ in range(3)]
    scenes, passed = (np.array(column) for column in zip(*outcomes, strict=True))
    model = statsmodels("regression.linear_model:OLS")(passed.astype(float), np.ones(90))
    effect = (model.fit(cov_type="cluster", cov_kwds={"groups": scenes}).bse[0] / model.fit().bse[0]) ** 2
    size = 90 / effect * (stats.t.ppf(0.975, 89) / stats.t.ppf(0.975, 29)) ** 2
    assert 30 < size < 80
    expected = wilson_oracle(passed.mean() * size, size)
    assert rate_interval(outcomes) == pytest.approx(expected, abs=1e-6)


def test_with_no_passes_each_scene_counts_once():
    assert rate_interval([(str(task // 3), False) for task in range(111)]) == wilson(0, 37)


def test_seeds_narrow_an_interval_only_as_far_as_they_differ():
    def width(results):
        low, high = pooled_rate((str(task), values) for task, values in enumerate(results)).ci95
        return high - low

    rng = random.Random(0)
    results = [[rng.random() < 0.3 for _ in range(3)] for _ in range(200)]
    one = width([values[:1] for values in results])
    assert width(results) < 0.7 * one
    assert width([values[:1] * 3 for values in results]) == pytest.approx(one)


@pytest.mark.parametrize(("down", "up"), [(6, 0), (12, 5), (3, 9), (39, 6), (1, 1)])
def test_with_one_task_a_scene_the_test_is_exact_mcnemar(stats, down, up):
    paired = independent(down=down, up=up, same=50)
    assert paired.p_drop == pytest.approx(stats.binomtest(up, down + up, alternative="less").pvalue)
    assert paired.p_two_sided == pytest.approx(stats.binomtest(up, down + up).pvalue)


@pytest.mark.parametrize("seeds", [(1, 1), (3, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_the_sign_flip_test_matches_scipys_enumeration(stats, seed, seeds):
    pairs = random_pairs(seed, seeds=seeds)
    sums = [sum(sum(p.candidate) - sum(p.baseline) for p in pairs if p.scene == str(s)) for s in range(7)]
    oracle = stats.permutation_test([sums], np.sum, permutation_type="samples", alternative="less")
    assert Paired(pairs).p_drop == pytest.approx(oracle.pvalue)


def test_a_scenes_variants_are_one_piece_of_evidence():
    assert independent(down=9, up=0, same=30, scene_size=3).p_drop == 1 / 8


def test_one_seed_against_three_keeps_its_level_where_passes_are_rare(stats):
    # Eight scenes, each passed by one of four equal runs. Sign flips alone would block 10% of the dealings.
    def p_value(by_candidate):
        results = [([True], [False] * 3)] * by_candidate + [([False], [True, False, False])] * (
            8 - by_candidate
        )
        return Paired([Pair(str(i), str(i), *result) for i, result in enumerate(results)]).p_drop

    assert p_value(0) == pytest.approx(0.75**8)
    assert sum(stats.binom.pmf(count, 8, 0.25) for count in range(9) if p_value(count) <= 0.05) == 0


def test_with_unequal_seeds_the_p_value_is_never_below_that_of_dealing_them_anew():
    pairs = random_pairs(5, seeds=(2, 3), scenes=4)
    counts = [
        np.sum([[*p.candidate, *p.baseline] for p in pairs if p.scene == str(s)], axis=0) for s in range(4)
    ]
    totals = [sum(dealt) for dealt in product(*([sum(two) for two in combinations(c, 2)] for c in counts))]
    observed = sum(sum(pair.candidate) for pair in pairs)
    assert Paired(pairs).p_drop >= np.mean(np.array(totals) <= observed)


@pytest.mark.parametrize("seeds", [(1, 1), (1, 3), (2, 2)])
def test_a_worse_result_never_raises_the_p_value(seeds):
    pairs = random_pairs(2, seeds=seeds)
    for index, pair in enumerate(pairs):
        for worse in ({"candidate": [False] * seeds[0]}, {"baseline": [True] * seeds[1]}):
            changed = [*pairs[:index], pair._replace(**worse), *pairs[index + 1 :]]
            assert Paired(changed).p_drop <= Paired(pairs).p_drop


@pytest.mark.parametrize(("down", "up", "same"), [(20, 8, 193), (0, 0, 37), (5, 0, 0)])
def test_with_one_task_a_scene_the_interval_is_bonett_and_prices(stats, down, up, same):
    size = down + up + same + 2
    gain, loss = (up + 1) / size, (down + 1) / size
    low, high = stats.norm.interval(0.95, gain - loss, np.sqrt((gain + loss - (gain - loss) ** 2) / size))
    assert independent(down=down, up=up, same=same).interval == pytest.approx((max(-1, low), high))


@pytest.mark.parametrize("down", [0, 18])
def test_scenes_widen_the_interval_of_a_difference(down):
    alone, together = (independent(down=down, up=0, same=90, scene_size=size).interval for size in (1, 3))
    assert together[1] - together[0] > 1.5 * (alone[1] - alone[0])


def test_shares_are_tested_exactly(stats):
    rng = random.Random(3)
    shares = [[rng.randint(0, asked) / asked for _ in range(2)] for asked in (3, 4, 5) * 4]
    paired = Paired([Pair(str(i), str(i), [new], [old]) for i, (new, old) in enumerate(shares)])
    steps = [round(60 * (new - old)) for new, old in shares]
    oracle = stats.permutation_test([steps], np.sum, permutation_type="samples", alternative="less")
    assert paired.p_drop == pytest.approx(oracle.pvalue)


def test_weights_share_the_level_and_pass_it_on():
    assert holm([0.01, 0.012, 0.001, 0.04], [1, 3, 0, 1]) == pytest.approx([0.02, 0.02, 1, 0.04])


def test_holm_matches_statsmodels():
    p_values = [0.04, 0.001, 0.03, 0.6, 0.03, 0.9]
    multipletests = statsmodels("stats.multitest:multipletests")
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


@pytest.mark.parametrize("flips", [22, 45, 68])
def test_the_detectable_drop_is_the_normal_approximations(stats, flips):
    paired = independent(down=flips // 2, up=flips - flips // 2, same=225 - flips)
    expected = (stats.norm.ppf(0.975) + stats.norm.ppf(0.8)) * np.sqrt(flips) / 225
    assert paired.detectable_drop(0.025) == pytest.approx(expected)


def test_a_run_without_flips_does_not_claim_to_detect_everything():
    assert independent(down=0, up=0, same=225).detectable_drop(0.025) * 225 > scenes_needed(0.025) == 6
