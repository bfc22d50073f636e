import numpy as np
import pytest
from scipy.special import expit

from voirdire.stats.leads import Leads
from voirdire.stats.ppi import ppi_mean
from voirdire.stats.round_robin import round_robin

STRENGTH = np.array([0.0, 0.8, 0.3, -0.5])
CHANCE = expit(STRENGTH[:, None] - STRENGTH)
TRUTH = (CHANCE.sum(axis=1) - 0.5) / 3


def against_one_baseline(rng, items=400, labelled=120):
    """Models 1 to 3 meet only model 0, and a noisy judge votes on every item."""
    won = 1.0 * (rng.random((3, items)) < CHANCE[1:, :1])
    vote = np.where(rng.random(won.shape) < 0.8, won, 1 - won)
    label, unit = np.where(np.arange(items) < labelled, won, np.nan), np.arange(items)
    rates = [ppi_mean(np.tile(unit, 3), 1 - vote.ravel(), 1 - label.ravel())]
    rates += [ppi_mean(unit, *each) for each in zip(vote, label, strict=True)]
    met = np.zeros((4, 4))
    met[0, 1:] = met[1:, 0] = items
    return round_robin(rates, met)


def test_rates_against_one_baseline_become_those_against_all_with_honest_errors():
    rng = np.random.default_rng(0)
    value, low, high, covariance = map(
        np.array, zip(*(against_one_baseline(rng) for _ in range(300)), strict=True)
    )
    assert value.mean(axis=0) == pytest.approx(TRUTH, abs=0.006)
    assert 0.93 < np.mean((low < TRUTH) & (high > TRUTH)) < 0.98
    assert covariance.mean(axis=0) == pytest.approx(np.cov(value.T), abs=2.5e-4)


@pytest.mark.parametrize("wins", range(12, 31))
def test_two_models_differ_exactly_where_the_interval_excludes_one_half(wins):
    unit, vote = np.arange(200), np.full(200, 0.5)
    label = np.where(unit < 30, 1.0 * (unit < wins), np.nan)
    rates = [ppi_mean(unit, vote, each) for each in (label, 1 - label)]
    value, *_, covariance = round_robin(rates, 200 * (1 - np.eye(2)))
    assert Leads.of(value, covariance).significant[0, 1] == (rates[0].estimate.low > 0.5)
