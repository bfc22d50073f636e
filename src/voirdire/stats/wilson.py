"""Wilson's interval for a rate whose variance was estimated from clustered data."""

import math

from scipy.special import stdtr

from voirdire.stats.bootstrap import IntervalEstimate, unseen_margin
from voirdire.stats.student import critical_t

_NO_VARIANCE = 1e-18


def wilson_interval(rate: float, variance: float, units: int, freedom: int) -> IntervalEstimate:
    """Returns `rate` with Wilson's (1927) interval, and the score test's p against one half.

    The sample size is that of a binomial with the same `variance`, or `units` if that is zero.
    The quantile is Student's, with `freedom` degrees of freedom.
    """
    spread = rate * (1 - rate)
    n = spread / variance if min(spread, variance) > _NO_VARIANCE else units
    t = critical_t(freedom)
    centre = (rate + t**2 / (2 * n)) / (1 + t**2 / n)
    margin = t * math.sqrt(spread / n + t**2 / (4 * n**2)) / (1 + t**2 / n)
    # Units that nearly agree give a vast sample size, which says nothing of the units not seen.
    shown = t * math.sqrt(max(variance, 0))
    low = min(centre - margin, rate - unseen_margin(rate, shown, units))
    high = max(centre + margin, rate + unseen_margin(1 - rate, shown, units))
    p = float(2 * stdtr(freedom, -abs(rate - 0.5) * 2 * math.sqrt(n)))
    return IntervalEstimate(rate, max(low, 0), min(high, 1), p)
