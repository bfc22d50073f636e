"""Clustered variances and intervals, against the jackknife, statsmodels and published values."""

import numpy as np
import pytest
from scipy import stats

from voirdire.stats.influence import (
    Linearised,
    average,
    difference,
    pearson_correlation,
    weighted_mean,
)
from voirdire.stats.kappa import pass_fail_kappa
from voirdire.stats.ppi import covers_strata, ppi_mean, stratified_mean


def clustered(seed=0, units=400):
    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(units), rng.integers(1, 5, units))
    shared = rng.normal(size=units)[unit]
    x, y = (1.0 * (shared + rng.normal(size=len(unit)) > cut) for cut in (-0.8, -0.3))
    return unit, x, y, rng.uniform(0.5, 2, len(unit))


def slow_kappa(x, y, w):
    table = np.array([[w[(x == a) & (y == b)].sum() for b in (0, 1)] for a in (0, 1)]) / w.sum()
    chance = table.sum(axis=0) @ table.sum(axis=1)
    return (np.trace(table) - chance) / (1 - chance)


def slow_correlation(x, y, w):
    covariance = np.cov(x, y, aweights=w)
    return covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])


@pytest.mark.parametrize(
    ("fast", "slow"),
    [
        (pass_fail_kappa, slow_kappa),
        (pearson_correlation, slow_correlation),
        (lambda u, x, _, w: weighted_mean(u, x, w), lambda x, _, w: np.average(x, weights=w)),
    ],
)
def test_a_value_and_its_variance_agree_with_the_jackknife(fast, slow):
    unit, *columns = clustered()
    found = fast(unit, *columns)
    left_out = [slow(*(column[unit != k] for column in columns)) for k in range(400)]
    assert found.value == pytest.approx(slow(*columns))
    assert found.variance == pytest.approx(399 * np.var(left_out), rel=0.02)


def test_kappa_and_its_error_are_those_of_statsmodels():
    from statsmodels.stats.inter_rater import cohens_kappa

    x, y = (np.repeat(each, [45, 15, 25, 15]) for each in ([1.0, 1, 0, 0], [1.0, 0, 1, 0]))
    found, theirs = (
        pass_fail_kappa(np.arange(100), x, y, np.ones(100)),
        cohens_kappa([[45, 15], [25, 15]]),
    )
    assert (found.value, 0.99 * found.variance) == pytest.approx((theirs.kappa, theirs.var_kappa))
    assert pass_fail_kappa(np.arange(9), np.ones(9), np.ones(9), np.ones(9)) is None


def test_catching_each_of_a_few_failures_does_not_prove_a_high_kappa():
    passed = 1.0 * (np.arange(100) >= 4)
    found = pass_fail_kappa(np.arange(100), passed, passed, np.ones(100)).interval((-1, 1))
    assert (found.value, found.low < 0.8) == (1, True)


def proportion(passes, n, start=0):
    """A binomial proportion with no small-sample factors, as Newcombe has it."""
    influence = ((np.arange(n) < passes) - passes / n) / n
    return Linearised(passes / n, start + np.arange(n), influence, n, 10**9)


@pytest.mark.parametrize(
    ("one", "other", "published"),
    [((56, 70), (48, 80), (0.0524, 0.3339)), ((9, 10), (3, 10), (0.1705, 0.8090))],
)
def test_an_unpaired_difference_has_newcombes_published_interval(one, other, published):
    """Newcombe (1998), Statistics in Medicine 17, 873-890, table II, method 10."""
    found = difference(proportion(*one), proportion(*other, start=100))
    assert (found.low, found.high) == pytest.approx(published, abs=1e-4)


def test_a_difference_is_paired_on_the_shared_units_and_unpaired_on_the_rest():
    rng, trials = np.random.default_rng(0), []
    for _ in range(1000):
        ease = rng.normal(size=300)
        a, b = (1.0 * (ease + 0.5 * rng.normal(size=300) > 0) for _ in "ab")
        unit = np.arange(300)
        found = difference(weighted_mean(unit[:250], a[:250]), weighted_mean(unit[50:], b[50:]))
        assert (found.p < 0.05) == (not found.low <= 0 <= found.high)
        trials.append((found.value, (found.high - found.low) / 2))
    value, margin = np.transpose(trials)
    assert margin.mean() == pytest.approx(1.96 * value.std(), rel=0.06)
    assert margin.mean() < 0.75 * 1.96 * np.sqrt(2 * 0.25 / 250)


def test_two_models_that_agree_on_a_few_items_are_not_known_to_be_level():
    same = weighted_mean(np.arange(20), 1.0 * (np.arange(20) < 12))
    assert difference(same, same).high > 0.1


def test_an_average_of_means_on_the_same_units_is_the_mean_of_their_average():
    unit, x, y, _ = clustered()
    found, direct = (
        average([weighted_mean(unit, x), weighted_mean(unit, y)]),
        weighted_mean(unit, (x + y) / 2),
    )
    assert (found.value, found.variance) == pytest.approx((direct.value, direct.variance))


def test_a_stratified_mean_follows_its_formula():
    rng = np.random.default_rng(0)
    vote = 1.0 * (rng.random(1000) < 0.8)
    truth = 1.0 * (rng.random(1000) < np.where(vote, 0.8, 0.1))
    label = np.where(rng.random(1000) < np.where(vote, 0.05, 0.3), truth, np.nan)
    unit, stratum = np.arange(1000), (2 * vote).astype(int)
    found = stratified_mean(unit, stratum, vote, label, np.ones(1000), (0, 1)).mean
    bins = [((vote == v).mean(), label[(vote == v) & ~np.isnan(label)]) for v in (0, 1)]
    value = sum(share * y.mean() for share, y in bins)
    variance = sum(
        share**2 * (len(y) * y.var() + 0.25) / (len(y) * (len(y) - 1))
        + share * (y.mean() - value) ** 2 / 1000
        for share, y in bins
    )
    assert (found.value, found.variance) == pytest.approx((value, variance))
    assert covers_strata(unit, stratum, ~np.isnan(label))
    assert not covers_strata(unit, stratum, (vote == 0) | (unit < 2))


@pytest.mark.slow
def test_a_corrected_mean_on_a_scale_agrees_with_ppi_python():
    import ppi_py  # It takes seconds to import.

    rng = np.random.default_rng(0)
    truth = stats.binom.rvs(4, 0.6, size=3000, random_state=rng) + 1.0
    score = np.clip(truth + rng.integers(-1, 3, 3000), 1, 5)
    label = np.where(np.arange(3000) < 300, truth, np.nan)
    found, parts = (
        ppi_mean(np.arange(3000), score, label, bounds=(1, 5)),
        (truth[:300], score[:300], score[300:]),
    )
    # Its lambda is for the unlabelled cases alone, and it tunes that a little differently.
    lam, ours = 0.9 * found.weight, found.estimate
    assert ours.value == pytest.approx(ppi_py.ppi_mean_pointestimate(*parts, lam=lam).item())
    interval = np.ravel(ppi_py.ppi_mean_ci(*parts, alpha=0.05, lam=lam))
    assert (ours.low, ours.high) == pytest.approx(interval, abs=3e-3)
    assert ours.value == pytest.approx(ppi_py.ppi_mean_pointestimate(*parts).item(), abs=0.02)
