"""PPI++ and the test of a random sample, on simulated votes."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from voirdire.stats.influence import weighted_mean
from voirdire.stats.ppi import ppi_mean
from voirdire.stats.sample_balance import balance_z_scores
from voirdire.stats.wilson import wilson_interval


def draw(rng, items, labelled, strength=-0.3, bias=1.0):
    """Returns a biased judge's votes, and labels on the first items."""
    margin = strength + 1.5 * rng.normal(size=items)
    vote, label = expit(margin + bias + rng.normal(size=items)), 1.0 * (margin > 0)
    label[labelled:] = np.nan
    return np.arange(items), vote, label


@pytest.mark.slow
@pytest.mark.parametrize(("strength", "bias"), [(-0.3, 1), (1, 0), (0, -2)])
def test_the_estimate_and_interval_agree_with_ppi_python(strength, bias):
    import ppi_py  # It takes seconds to import.

    unit, vote, label = draw(np.random.default_rng(0), 4000, 400, strength, bias)
    vote = 1.0 * (vote > 0.5)
    found, parts = ppi_mean(unit, vote, label).estimate, (label[:400], vote[:400], vote[400:])
    # It takes the votes' variance from all cases, and its interval is Wald's, so it is only close.
    assert found.value == pytest.approx(ppi_py.ppi_mean_pointestimate(*parts).item(), abs=1e-3)
    interval = np.ravel(ppi_py.ppi_mean_ci(*parts, alpha=0.05))
    assert (found.low, found.high) == pytest.approx(interval, abs=3e-3)


def test_with_no_clusters_the_interval_is_wilsons():
    found = wilson_interval(0.3, 0.3 * 0.7 / 50, 50, freedom=10**9)
    exact = stats.binomtest(15, 50).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(exact)


@pytest.mark.parametrize("labelled", [12, 100])
def test_the_interval_covers_the_truth_and_is_narrower_than_the_labels_own(labelled):
    rng, truth = np.random.default_rng(1), stats.norm.cdf(-0.3 / 1.5)
    found = [ppi_mean(*draw(rng, 500, labelled)) for _ in range(400)]
    assert np.mean([f.estimate.low < truth < f.estimate.high for f in found]) > 0.92
    widths = [[e.high - e.low for e in (f.estimate, f.from_labels)] for f in found]
    corrected, alone = np.mean(widths, axis=0)
    assert corrected < 0.95 * alone


def test_a_few_labels_that_all_agree_with_the_judge_do_not_make_it_certain():
    vote = np.arange(5000) % 2.0
    found = ppi_mean(np.arange(5000), vote, np.where(np.arange(5000) < 10, vote, np.nan))
    assert found.weight == pytest.approx(1)
    assert found.estimate.high - found.estimate.low > 0.25


def test_copies_of_a_case_in_one_unit_add_nothing():
    cases = draw(np.random.default_rng(2), 300, 60)
    once, copied = ppi_mean(*cases), ppi_mean(*(np.repeat(column, 4) for column in cases))
    assert vars(copied.estimate) == pytest.approx(vars(once.estimate))


def test_a_useless_judge_gets_no_weight_and_nine_labels_give_nothing():
    unit, vote, label = draw(np.random.default_rng(3), 300, 60)
    for useless in np.full(300, 0.7), 1 - vote:
        found = ppi_mean(unit, useless, label)
        assert (found.weight, found.estimate.value) == (0, pytest.approx(np.nanmean(label)))
    assert ppi_mean(unit, vote, np.where(unit < 9, label, np.nan)) is None


def test_the_labels_asked_for_give_the_stated_power():
    rng = np.random.default_rng(5)
    first = ppi_mean(*draw(rng, 2000, 80, strength=-0.05))
    assert first.more_units > 50
    strength = 1.5 * stats.norm.ppf(first.estimate.value)
    later = [ppi_mean(*draw(rng, 2000, 80 + first.more_units, strength)) for _ in range(200)]
    assert np.mean([found.more_units == 0 for found in later]) == pytest.approx(0.8, abs=0.12)


def test_no_number_of_labels_settles_an_even_match():
    label = np.where(np.arange(200) < 50, np.arange(200) % 2, np.nan)
    assert ppi_mean(np.arange(200), np.full(200, 0.5), label).more_units is None


@pytest.mark.parametrize("whole_units", [False, True])
def test_balance_scores_of_random_samples_are_no_wider_than_standard_normal(whole_units):
    rng, unit = np.random.default_rng(0), np.repeat(np.arange(200), 5)
    shared, rare = rng.normal(size=200)[unit], 1.0 * (unit < 10)
    features = np.column_stack([shared, rare, rng.normal(size=1000), np.ones(1000)])
    samples = [rng.random(200)[unit] if whole_units else rng.random(1000) for _ in range(300)]
    spread = np.std([balance_z_scores(unit, each < 0.2, features) for each in samples], axis=0)
    assert spread[2:] == pytest.approx([1, 0], abs=0.12)
    assert spread[:2].max() < 1.12
    assert balance_z_scores(unit, shared > 1, features)[0] > 8


@pytest.mark.parametrize("n", [10, 30, 100])
def test_the_gap_agrees_with_its_formula(n):
    rng = np.random.default_rng(n)
    votes = rng.random(500)
    v, y = votes[:n], 1.0 * (rng.random(n) < votes[:n] ** 2)
    unit, label = np.arange(500), np.append(y, np.full(500 - n, np.nan))
    found = ppi_mean(unit, votes, label)
    power = np.clip(np.cov(y, v)[0, 1] / np.var(v, ddof=1), 0, 1)
    errors = y - power * v - np.mean(y - power * v)
    variance = (errors @ errors + 0.5) / (n * (n - 2)) + (1 - power) ** 2 * votes.var() / 500
    gap = found.gap(weighted_mean(unit, votes))
    assert gap.value == pytest.approx(votes.mean() - found.estimate.value)
    assert gap.high - gap.value == pytest.approx(
        stats.t(n - 2).ppf(0.975) * variance**0.5, rel=1e-3
    )
