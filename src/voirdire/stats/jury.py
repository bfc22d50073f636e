"""What a panel of judges is worth, given whether each was right on the same labelled cases.

`right` is a table of judges by cases: 1 for right, 0 for wrong, one half for a tie, or NaN.
"""

import numpy as np

from voirdire.stats.arrays import Codes, Floats, ratio
from voirdire.stats.votes import round_vote

_NO_VARIANCE = 1e-9


def error_correlation(right: Floats) -> float | None:
    """Returns the mean Pearson correlation of each two judges' errors, on the cases of both.

    A pair counts only if both err on some of those cases. With no such pair the result is None.
    """
    known, x = 1.0 * ~np.isnan(right), np.nan_to_num(right)
    n, totals = known @ known.T, x @ known.T
    variance = x**2 @ known.T - ratio(totals**2, n)
    covariance = x @ x.T - ratio(totals * totals.T, n)
    counts = np.triu(np.minimum(variance, variance.T) > _NO_VARIANCE, 1)
    if not counts.any():
        return None
    return float(np.mean(covariance[counts] / np.sqrt((variance * variance.T)[counts])))


def effective_votes(judges: int, correlation: float) -> float:
    """Returns the number of independent judges that are worth as much (Kish, 1965)."""
    return judges / (1 + (judges - 1) * max(correlation, 0))


def majority(right: Floats) -> Floats:
    """Returns whether most of the judges are right on each case, or NaN if one has no verdict."""
    return round_vote(right.mean(axis=0))


def best_jury(right: Floats, weight: Floats) -> Codes | None:
    """Returns the best jury of the 3, 5, 7 or more most accurate judges. Ties go to the smaller."""

    def accuracy(values: Floats) -> float:
        known = ~np.isnan(values)
        return float(np.average(values[known], weights=weight[known])) if known.any() else -1

    order = np.argsort([-accuracy(row) for row in right], kind="stable")
    juries = (order[:size] for size in range(3, len(order) + 1, 2))
    return max(juries, key=lambda jury: accuracy(majority(right[jury])), default=None)
