"""Student's t distribution, as the confidence intervals use it."""

from functools import lru_cache

from scipy.special import stdtrit

from voirdire.stats.bootstrap import ALPHA


@lru_cache(maxsize=1024)
def critical_t(freedom: int) -> float:
    """Returns how many standard errors a 95% confidence interval reaches to either side."""
    return float(stdtrit(freedom, 1 - ALPHA / 2))
