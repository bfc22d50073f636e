"""Estimates that carry each unit's influence, from which clustered variances follow.

A unit's influence is its contribution to an estimate's error, and the variance is the sum of their
squares (Binder, 1983). Two estimates covary through the units that they share, so a difference is
paired where it can be and unpaired elsewhere.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import stdtr

from voirdire.stats.arrays import Codes, Floats, group_sums, recoded
from voirdire.stats.bootstrap import IntervalEstimate, unseen_margin
from voirdire.stats.student import critical_t
from voirdire.stats.wilson import wilson_interval

Bounds = tuple[float, float]
_NO_VARIANCE = 1e-18


@dataclass(frozen=True)
class Linearised:
    """An estimate, with the influence of each of the distinct units in `unit`."""

    value: float
    unit: Codes
    influence: Floats
    units: int
    """The number of units that were observed, which for a corrected mean are the labelled ones."""
    freedom: int
    unseen: float = 0
    """Variance that is added because a small sample may show none."""

    @classmethod
    def of(cls, value: float, unit: Codes, influence: Floats) -> Self:
        """Returns the estimate, given the `unit` and the `influence` of each case."""
        units, totals = by_unit(unit, influence)
        freedom = max(len(units) - 1, 1)
        return cls(value, units, totals * math.sqrt(len(units) / freedom), len(units), freedom)

    @property
    def variance(self) -> float:
        return float(self.influence @ self.influence) + self.unseen

    def interval(self, bounds: Bounds = (0, 1)) -> IntervalEstimate:
        """Returns Wilson's interval, taking the value for a share of the range in `bounds`.

        At an end of the range it is Clopper and Pearson's, unless the variance asks for more.
        """
        low, span = bounds[0], bounds[1] - bounds[0] or 1
        share = min(max(round((self.value - low) / span, 14), 0), 1)
        found = wilson_interval(share, self.variance / span**2, self.units, self.freedom)
        if share in (0, 1):
            shown = critical_t(self.freedom) * math.sqrt(self.variance) / span
            margin = min(max(unseen_margin(1, 0, self.units), shown), 1)
            found = replace(found, low=share * (1 - margin), high=max(share, margin))
        value, below, above = (low + span * x for x in (found.value, found.low, found.high))
        return IntervalEstimate(value, below, above, found.p)


def by_unit(unit: Codes, values: Floats) -> tuple[Codes, Floats]:
    """Returns the distinct units in order, and the total of `values` in each."""
    if (unit[1:] > unit[:-1]).all():
        return unit, values
    units, place = recoded(unit)
    return units, group_sums(place, values, len(units))


def weighted_mean(unit: Codes, values: Floats, weight: Floats | None = None) -> Linearised:
    """Returns the mean of `values`, of which those in one `unit` may be correlated."""
    share = np.full(len(values), 1 / len(values)) if weight is None else weight / weight.sum()
    value = float(share @ values)
    return Linearised.of(value, unit, share * (values - value))


def average(estimates: Sequence[Linearised]) -> Linearised:
    """Returns the plain mean of several estimates, which may share units."""
    unit = np.concatenate([each.unit for each in estimates])
    influence = np.concatenate([each.influence for each in estimates]) / len(estimates)
    units, totals = by_unit(unit, influence)
    value = math.fsum(each.value for each in estimates) / len(estimates)
    # The mean is no surer than its least sure part allows.
    least = min(estimates, key=lambda each: each.units)
    observed = min(len(units), least.units * len(estimates))
    return Linearised(value, units, totals, observed, max(observed - 1, 1))


def covariance(one: Linearised, other: Linearised) -> float:
    _, ours, theirs = np.intersect1d(one.unit, other.unit, assume_unique=True, return_indices=True)
    return float(one.influence[ours] @ other.influence[theirs])


def difference(one: Linearised, other: Linearised, bounds: Bounds = (0, 1)) -> IntervalEstimate:
    """Returns `one` less `other`, with Newcombe's (1998) interval from their Wilson intervals.

    The p-value is that of the t-test whose limit on the side of zero is this interval's.
    """
    a, b = one.interval(bounds), other.interval(bounds)
    spread = math.sqrt(one.variance * other.variance)
    correlation = covariance(one, other) / spread if spread > _NO_VARIANCE else 0

    value, freedom = a.value - b.value, min(one.freedom, other.freedom)
    t, span = critical_t(freedom), bounds[1] - bounds[0] or 1
    shown = t * math.sqrt(max(one.variance + other.variance - 2 * correlation * spread, 0))

    def margin(x: float, y: float, room: float) -> float:
        """Two models that agree on every unit may still differ on those that were not seen."""
        least = unseen_margin(room, shown, min(one.units, other.units))
        return max(math.sqrt(max(x**2 + y**2 - 2 * correlation * x * y, 0)), least)

    below = margin(a.value - a.low, b.high - b.value, span + value)
    above = margin(a.high - a.value, b.value - b.low, span - value)
    p = 2 * stdtr(freedom, -t * abs(value) / max(below if value > 0 else above, 1e-12))
    return IntervalEstimate(value, value - below, value + above, float(p))


def pearson_correlation(unit: Codes, x: Floats, y: Floats, weight: Floats) -> Linearised | None:
    """Returns the weighted correlation of `x` and `y`, or None if either is constant."""
    if not (np.ptp(x) and np.ptp(y)):
        return None
    share = weight / weight.sum()
    x, y = x - share @ x, y - share @ y
    x, y = x / math.sqrt(share @ x**2), y / math.sqrt(share @ y**2)
    r = float(share @ (x * y))
    return Linearised.of(r, unit, share * (x * y - r * (x**2 + y**2) / 2))
