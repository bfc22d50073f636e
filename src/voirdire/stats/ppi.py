"""The mean of a label on all cases, from a judge's votes on all of them and labels on some.

For a random sample of labels this is PPI++ (Angelopoulos et al., arXiv 2311.01453): the labels'
mean is moved by how far the judge's votes on that sample differ from its votes on all cases. Labels
that were picked by the judge's vote are post-stratified instead.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtr

from voirdire.stats.arrays import Codes, Floats, Mask, count_distinct, group_sums, ratio, recoded
from voirdire.stats.bootstrap import ALPHA, IntervalEstimate
from voirdire.stats.influence import Bounds, Linearised, covariance
from voirdire.stats.student import critical_t

MIN_UNITS = 10
MIN_IN_STRATUM, SMALL_STRATUM = 3, 0.05
"""A stratum needs this many labelled units, unless it has at most this share of the cases."""
_POWER = 0.8


@dataclass(frozen=True)
class Corrected:
    """A mean estimated from labels and votes together, and from the labels alone."""

    mean: Linearised
    of_labels: Linearised
    weight: float | None
    """PPI++'s lambda: 0 ignores the votes, and 1 subtracts the judge's whole mean error."""
    from_votes: Floats
    """Each unit's influence through its votes, whether or not it has labels."""
    label_variance: float
    """The variance from sampling the labels, with an allowance for errors that they missed."""
    bounds: Bounds = (0, 1)

    def gap(self, raw: Linearised) -> IntervalEstimate:
        """Returns `raw`, the judge's own mean on the same units, less the corrected mean."""
        value, span = raw.value - self.mean.value, self.bounds[1] - self.bounds[0]
        error = math.sqrt(self.label_variance + np.sum((raw.influence - self.from_votes) ** 2))
        margin = critical_t(self.mean.freedom) * error
        p = 2 * float(stdtr(self.mean.freedom, -abs(value) / max(error, 1e-12)))
        return IntervalEstimate(value, max(value - margin, -span), min(value + margin, span), p)

    @cached_property
    def estimate(self) -> IntervalEstimate:
        return self.mean.interval(self.bounds)

    @property
    def from_labels(self) -> IntervalEstimate:
        return self.of_labels.interval(self.bounds)

    @property
    def labelled_share(self) -> float:
        return self.mean.units / len(self.mean.unit)

    @property
    def more_units(self) -> int | None:
        """How many more units need labels to tell a rate from one half. None if too few remain."""
        if not self.estimate.low <= 0.5 <= self.estimate.high:
            return 0
        least = self.of_labels.variance * self.labelled_share
        return _more_units(self.mean.value - 0.5, self.mean.variance, least, self.mean)


def ppi_mean(
    unit: Codes,
    vote: Floats,
    label: Floats,
    weight: Floats | None = None,
    label_weight: Floats | None = None,
    bounds: Bounds = (0, 1),
) -> Corrected | None:
    """Returns the mean that `label` would have if none of it were NaN (Angelopoulos et al.).

    `vote` is the judge's prediction of each label, and both lie within `bounds`. The cases of one
    `unit` may be correlated. The mean counts each case by its `weight`, and each label stands for
    cases in proportion to its `label_weight`. The result is None if under `MIN_UNITS` units have
    labels.
    """
    units, code = recoded(unit)
    labelled = np.flatnonzero(~np.isnan(label))
    (seen,) = np.bincount(of_labels := code[labelled]).nonzero()
    if (g := len(seen)) < MIN_UNITS:
        return None
    weight = np.ones(len(unit)) if weight is None else weight
    sampled = (weight if label_weight is None else weight * label_weight)[labelled]

    def mean(of: Codes, values: Floats, weights: Floats) -> tuple[float, Floats]:
        """Returns the mean of `values`, and each unit's contribution to its error."""
        value = float(weights @ values / (total := weights.sum()))
        return value, group_sums(of, weights * (values - value), len(units)) / total

    labels, on_labels = mean(of_labels, label[labelled], sampled)
    sample, on_sample = mean(of_labels, vote[labelled], sampled)
    votes, on_all = mean(code, vote, weight)
    spread = on_sample @ on_sample
    power = min(max(float(on_labels @ on_sample / spread), 0.0), 1.0) if spread > 1e-20 else 0.0
    residual = on_labels - power * on_sample
    # A judge can agree with a few labels by luck, so its errors count as at least one unit's: a
    # whole verdict, or a quarter of a longer scale.
    step = 1 if bounds == (0, 1) else (bounds[1] - bounds[0]) / 4
    unseen = max((step * power / g) ** 2 * (1 - g / len(units)) - float(residual @ residual), 0)
    corrected = Linearised(
        value=float(min(max(labels + power * (votes - sample), bounds[0]), bounds[1])),
        unit=units,
        influence=(residual + power * on_all) * math.sqrt(g / (g - 2)),
        units=g,
        freedom=g - 2,
        unseen=unseen * g / (g - 2),
    )
    alone = Linearised.of(labels, units[seen], on_labels[seen])
    # Half of one squared error keeps the gap's interval honest on as few as ten labels.
    variance = (residual @ residual + (step / len(labelled)) ** 2 / 2) * g / (g - 2)
    return Corrected(corrected, alone, power, power * on_all, float(variance), bounds)


def covers_strata(unit: Codes, stratum: Codes, labelled: Mask) -> bool:
    """Returns whether every stratum that is not small has enough labelled units."""
    shares = np.bincount(stratum) / len(stratum)
    sizable = np.flatnonzero(shares > SMALL_STRATUM)
    return all(count_distinct(unit[labelled & (stratum == k)]) >= MIN_IN_STRATUM for k in sizable)


def inverse_shares(group: Codes, labelled: Mask) -> Floats:
    """Returns, for each case, how many of its group's cases each label in that group stands for."""
    size = np.bincount(group).astype(np.float64)
    return np.nan_to_num(ratio(size, group_sums(group, labelled, len(size))))[group]


def stratified_mean(
    unit: Codes, stratum: Codes, vote: Floats, label: Floats, weight: Floats, bounds: Bounds
) -> Corrected | None:
    """Returns the mean of each stratum's labels, weighted by its share of all the cases.

    This is post-stratification (Cochran, 1977), for labels that are a random sample only within
    each `stratum`. One with no labels takes the mean of its votes. The other arguments and the
    result are as in `ppi_mean`.
    """
    labelled, size = ~np.isnan(label), int(stratum.max(initial=0)) + 1
    if (g := count_distinct(unit[labelled])) < MIN_UNITS:
        return None
    share, sampled = (group_sums(stratum, w, size) for w in (weight, weight * labelled))
    n = np.array([count_distinct(unit[labelled & (stratum == k)]) for k in range(size)])
    means = np.where(
        n > 0,
        ratio(group_sums(stratum, weight * np.nan_to_num(label), size), sampled),
        np.nan_to_num(ratio(group_sums(stratum, weight * vote, size), share)),
    )
    share /= weight.sum()
    value = float(share @ means)
    scale = np.nan_to_num(ratio(share, sampled)) * np.sqrt(n / np.maximum(n - 1, 1))
    within = np.nan_to_num(weight * (label - means[stratum])) * scale[stratum]
    between = weight * (means[stratum] - value) / weight.sum()
    units, code = recoded(unit)
    # Labels that all agree still leave a stratum a quarter of one squared error.
    unseen = float(np.sum((share * (bounds[1] - bounds[0])) ** 2 / 4 / np.maximum(n * (n - 1), 1)))
    influence = group_sums(code, within + between, len(units))
    mean = Linearised(value, units, influence, g, g - int(np.count_nonzero(n)), unseen)
    from_votes = group_sums(code, between, len(units))
    variance = float(np.sum((influence - from_votes) ** 2)) + unseen
    return Corrected(mean, mean, None, from_votes, variance, bounds)


def more_units_for_difference(one: Corrected, other: Corrected) -> int | None:
    """Returns how many more units of each need labels to tell the two apart, if that is enough."""
    variance = one.mean.variance + other.mean.variance - 2 * covariance(one.mean, other.mean)
    a, b = one.labelled_share, other.labelled_share
    least = a * one.of_labels.variance + b * other.of_labels.variance
    least -= 2 * min(a, b) * covariance(one.of_labels, other.of_labels)
    scarcer = one if a <= b else other
    return _more_units(one.mean.value - other.mean.value, variance, least, scarcer.mean)


def _more_units(distance: float, variance: float, least: float, mean: Linearised) -> int | None:
    """Returns how many more units need labels for a test to find an effect of this `distance`.

    The variance is linear in one over the number of labelled units. With all of them labelled the
    votes add nothing, so it ends at that of the labels alone, which is `least`.
    """
    g, units = mean.units, len(mean.unit)
    target = (distance / float(ndtri(1 - ALPHA / 2) + ndtri(_POWER))) ** 2
    if g == units or target <= least:
        return None
    remaining = (target - least) / (max(variance, target) - least)
    needed = 1 / (1 / units + remaining * (1 / g - 1 / units))
    return max(math.ceil(needed) - g, 1)
