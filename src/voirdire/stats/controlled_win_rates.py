"""Win rates with length or style held equal, after Dubois et al., arXiv 2404.04475.

One judge's votes are fitted by a logistic regression:

    logit vote = strength[a] - strength[b] + slopes . features + side * difficulty[item]

The last term is there only if one baseline meets several models, and `side` is then 1 where `b` is
the baseline and -1 where `a` is. A controlled win rate is the mean fitted vote with no features.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, log_expit

from voirdire.stats.arrays import (
    Codes,
    Floats,
    Table,
    cross_product,
    group_sums,
    ratio,
    recoded,
    table_sums,
)
from voirdire.stats.bootstrap import IntervalEstimate
from voirdire.stats.cholesky import solve
from voirdire.stats.contrasts import Contrasts
from voirdire.stats.votes import Comparisons
from voirdire.stats.wilson import wilson_interval

MIN_UNITS = 10
_ITEM_PRECISION = 1 / 2**2
"""Of the normal prior on an item's difficulty, in logits."""
_PRECISION = 1 / 10**2
"""Of the normal prior on strengths and slopes. It keeps them finite if a model wins every vote."""
_MAX_STEPS = 50
_TOLERANCE = 1e-5


def controlled_win_rates(
    votes: Comparisons, unit: Codes, features: Floats, models: int, weight: Floats | None = None
) -> list[IntervalEstimate | None]:
    """Returns the win rate of each of `models` with `features` set to zero (Dubois et al.).

    `unit`, `features` and `weight` (at least 1, for the mean) have a row for each of `votes`. A
    model with votes in under `MIN_UNITS` units gets None. The variance is the sandwich estimate
    by the delta method, clustered by unit.
    """
    design = _Design.of(votes, features, models)
    fit = design.fit(votes.value)
    x, sides = design.x, replace(design.x, covariates=features.T[:0])
    clusters, unit = recoded(unit)
    weight = np.ones(len(votes)) if weight is None else weight
    model, units_twice, weights_twice = np.append(x.a, x.b), np.tile(unit, 2), np.tile(weight, 2)
    count = np.maximum(group_sums(model, weights_twice, models), 1)
    even = expit(fit.logit - features @ fit.coefficients[models:])
    lead = sides.totals(weight * (even - 0.5))[0] / count

    # An item's difficulty moves with the coefficients, and with that item's own votes.
    slope, gradient = weight * even * (1 - even), np.zeros((models, x.width))
    gradient[:, :models] = sides.information(slope)[0]
    if design.items:
        by_item = sides.totals_by(design.item, slope * design.side, design.items)
        gradient -= cross_product(by_item, fit.item_slopes)
    through_fit = solve(fit.information, gradient.T / count).T

    shape = (len(clusters), models)
    terms = weights_twice * (np.append(even - 0.5, 0.5 - even) - lead[model]) / count[model]
    direct = table_sums(units_twice, model, terms, shape)
    scores = x.totals_by(unit, votes.value - expit(fit.logit), len(clusters))
    # The prior's own variance keeps the interval wide if a feature only tells the models apart.
    meat = cross_product(scores, scores) + _PRECISION * np.eye(x.width)
    spread = through_fit @ meat + 2 * cross_product(direct, scores)
    variance = (direct**2).sum(axis=0) + (spread * through_fit).sum(axis=1)

    fitted = 1 + features.shape[1]
    units = table_sums(units_twice, model, weights_twice, shape).astype(np.bool_).sum(axis=0)
    return [
        wilson_interval(0.5 + value, v * g / (g - fitted), g, g - fitted)
        if g >= MIN_UNITS
        else None
        for value, v, g in zip(lead.tolist(), variance.tolist(), units.tolist(), strict=True)
    ]


@dataclass(frozen=True)
class _Fit:
    """The mode of the posterior, and its curvature with the items' difficulties profiled out."""

    coefficients: Floats
    logit: Floats
    information: Floats
    item_slopes: Table
    """How far each item's difficulty falls when each coefficient rises."""


@dataclass(frozen=True)
class _Design:
    """The regression's terms, each with a row for each vote."""

    x: Contrasts
    """1 in the column of `a` and -1 in that of `b`, followed by the features."""
    item: Codes
    side: Floats
    items: int
    """The number of difficulties, which is zero unless there is a baseline."""

    @classmethod
    def of(cls, votes: Comparisons, features: Floats, models: int) -> "_Design":
        x = Contrasts(1, models, np.zeros_like(votes.a), votes.a, votes.b, features.T.copy())
        met, (items, item) = np.bincount(np.append(votes.a, votes.b)), recoded(votes.item)
        has_baseline = met.max() == len(votes) and np.count_nonzero(met) > 2
        side = np.where(votes.b == met.argmax(), 1.0, -1.0)
        return cls(x, item, side, len(items) if has_baseline else 0)

    def fit(self, vote: Floats) -> _Fit:
        """Runs Newton's method, halving any step that would lower the posterior."""
        x, item, side, items, width = self.x, self.item, self.side, self.items, self.x.width
        precision = np.repeat([_PRECISION, _ITEM_PRECISION], [width, items])

        def evaluate(theta: Floats) -> tuple[Floats, float]:
            logit = x.predict(theta[None, :width]) + (side * theta[width:][item] if items else 0)
            likelihood = log_expit(logit).sum() - (1 - vote) @ logit
            return logit, float(likelihood - precision @ theta**2 / 2)

        theta, prior = np.zeros(len(precision)), _PRECISION * np.eye(width)
        item_slopes: Table = np.zeros((0, width))
        item_step = np.zeros(0)
        logit, posterior = evaluate(theta)
        for _ in range(_MAX_STEPS):
            fitted = expit(logit)
            weight, residual = fitted * (1 - fitted), vote - fitted
            score = x.totals(residual)[0] - _PRECISION * theta[:width]
            information = x.information(weight)[0] + prior
            if items:
                curvature = group_sums(item, weight, items) + _ITEM_PRECISION
                item_score = group_sums(item, side * residual, items)
                item_step = (item_score - _ITEM_PRECISION * theta[width:]) / curvature
                cross = x.totals_by(item, side * weight, items)
                item_slopes = x.totals_by(item, side * weight / curvature[item], items)
                information -= cross_product(cross, item_slopes)
                score -= item_step @ cross
            step = solve(information, score)
            step = np.concatenate([step, item_step - item_slopes @ step])
            if np.abs(step).max() < _TOLERANCE:
                break
            while (trial := evaluate(theta + step))[1] < posterior - 1e-9 * abs(posterior):
                step /= 2
            theta, (logit, posterior) = theta + step, trial
        return _Fit(theta[:width], logit, information, item_slopes)


def relative_difference(a: Floats, b: Floats) -> Floats:
    """Returns (a - b) / (a + b), which is 0 where both are 0."""
    return np.where(a + b == 0, 0, ratio(a - b, a + b))
