"""Controlled win rates, against a general optimiser and a jackknife, on simulated votes."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from voirdire.stats.controlled_win_rates import controlled_win_rates
from voirdire.stats.votes import Comparisons

DESIGNS = {
    "two models": [(0, 1)],
    "all pairs": [(0, 1), (0, 2), (1, 2)],
    "baseline": [(0, 1), (1, 2), (1, 3)],
}


def draw(rng, pairs, items, slope=2.0):
    """Models with higher codes are no better, but longer, and the judge likes length."""
    item, (a, b) = np.repeat(np.arange(items), len(pairs)), np.tile(pairs, (items, 1)).T
    features = rng.normal(size=(len(item), 2)) / 3 + (a - b)[:, None] / 5
    vote = expit(slope * features[:, 0] + rng.normal(size=len(item)) + rng.normal(size=items)[item])
    return Comparisons(item, 0 * item, a, b, vote, np.zeros(len(item), np.int8)), features


def twin(votes, features, baseline):
    models, items = votes.b.max() + 1, votes.item.max() + 1
    sides = np.eye(models)[votes.a] - np.eye(models)[votes.b]
    difficulty = -np.eye(items)[votes.item] * sides[:, [1]] * baseline
    x = np.hstack([sides, features, difficulty])
    precision = np.repeat([1 / 100, 1 / 4], [models + 2, items])

    def loss(theta):
        logit = x @ theta
        fit = votes.value @ log_expit(logit) + (1 - votes.value) @ log_expit(-logit)
        slope = precision * theta - (votes.value - expit(logit)) @ x
        return precision @ theta**2 / 2 - fit, slope

    theta = minimize(loss, np.zeros(x.shape[1]), jac=True, method="BFGS", tol=1e-8).x
    theta[models : models + 2] = 0
    return 0.5 + (expit(x @ theta) - 0.5) @ sides / np.abs(sides).sum(axis=0)


def rates(votes, features):
    return controlled_win_rates(votes, votes.item, features, votes.b.max() + 1)


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
def test_values_match_a_general_optimiser_and_widths_a_jackknife(design):
    votes, features = draw(np.random.default_rng(0), DESIGNS[design], 60)
    found = rates(votes, features)
    expected = twin(votes, features, design == "baseline")
    assert [rate.value for rate in found] == pytest.approx(expected, abs=1e-5)
    kept = [votes.item != item for item in range(60)]
    without = [[r.value for r in rates(votes.take(rows), features[rows])] for rows in kept]
    errors = np.sqrt(59 * np.var(without, axis=0))
    assert [(rate.high - rate.low) / 4 for rate in found] == pytest.approx(errors, rel=0.1)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_lead_that_comes_from_length_is_removed(design):
    votes, features = draw(np.random.default_rng(1), DESIGNS[design], 2000)
    assert votes.value[votes.a == 0].mean() < 0.44
    assert [rate.value for rate in rates(votes, features)] == pytest.approx(
        [0.5] * (votes.b.max() + 1), abs=0.02
    )


def test_a_feature_that_only_tells_the_models_apart_gives_a_wide_interval():
    votes, _ = draw(np.random.default_rng(2), [(0, 1)], 500)
    found = rates(votes, np.full((500, 1), 0.4))[0]
    assert found.high - found.low > 0.7


def test_a_model_that_wins_every_vote_has_a_finite_estimate_and_nine_items_give_none():
    votes, features = draw(np.random.default_rng(3), DESIGNS["baseline"], 30)
    votes.value[:] = 1
    found = rates(votes, features)[0]
    assert 0.5 < found.low < 0.96 < found.value <= found.high <= 1
    assert rates(votes.take(votes.item < 9), features[votes.item < 9]) == [None] * 4
