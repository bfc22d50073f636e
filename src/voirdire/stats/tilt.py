"""The tilt, or over-rating of kin: how far a judge's votes for its kin exceed a reference's.

A fair judge can have a tilt just by being sharper or blunter than the reference. Both are noisy, so
the slope of one on the other is only known to lie between the regression's and the inverse of the
reverse regression's. Each gives an intercept: the lean that is left in an even match.
"""

from dataclasses import dataclass

import numpy as np

from voirdire.stats.arrays import Codes, Floats
from voirdire.stats.bootstrap import ClusterBootstrap, IntervalEstimate, bootstrap_interval

MIN_UNITS = 10
_NO_VARIANCE = 1e-12


@dataclass(frozen=True)
class TiltEstimate:
    """The mean excess of a judge's votes over the reference's, and the two intercepts."""

    tilt: IntervalEstimate
    forward: IntervalEstimate
    reverse: IntervalEstimate

    @property
    def bound(self) -> float:
        """The most favour that the data allow."""
        return max(self.tilt.high, self.forward.high, self.reverse.high)


def estimate_tilt(
    resamples: ClusterBootstrap, unit: Codes, vote: Floats, reference: Floats, weight: Floats
) -> TiltEstimate | None:
    """Returns the mean of `vote` minus `reference`, and the intercepts at Frisch's (1934) bounds.

    Both are votes for the kin, on the same cases, each of which counts by its `weight`. `resamples`
    draws each case's `unit`, and the result is None with under `MIN_UNITS` units.
    """
    v, r = vote - 0.5, reference - 0.5
    means = resamples.column_means(unit, weight, *(weight * x for x in (v, r, v * v, r * r, v * r)))
    if (units := int(means.units[0])) < MIN_UNITS:
        return None
    mean_v, mean_r, mean_vv, mean_rr, mean_vr = means.replicates[1:] / means.replicates[0]
    covariance = np.maximum(mean_vr - mean_v * mean_r, 0)

    def slope(variance: Floats) -> Floats:
        return np.where(variance > _NO_VARIANCE, covariance / np.maximum(variance, _NO_VARIANCE), 1)

    tilt, forward, reverse = (
        bootstrap_interval(np.clip(replicates, -1, 1), units)
        for replicates in (
            mean_v - mean_r,
            mean_v - mean_r * slope(mean_rr - mean_r**2),
            mean_v * slope(mean_vv - mean_v**2) - mean_r,
        )
    )
    return TiltEstimate(tilt, forward, reverse) if tilt and forward and reverse else None
