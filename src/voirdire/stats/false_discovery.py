"""Control of the false discovery rate."""

import numpy as np

from voirdire.stats.arrays import Floats


def benjamini_hochberg(p: Floats) -> Floats:
    """Returns the q-value of each p-value in one family (Benjamini and Hochberg, 1995)."""
    order, q = np.argsort(p)[::-1], np.empty(len(p))
    q[order] = np.minimum.accumulate(p[order] * (len(p) / np.arange(len(p), 0, -1)))
    return q
