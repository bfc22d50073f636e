"""Ranks, and the self-bias in ranks of Xu et al., arXiv 2509.26600."""

import math

import numpy as np
from numpy.typing import NDArray

from voirdire.stats.arrays import Floats

_DIGITS = 9
"""Sums of the same votes in another order differ in their last bits, and are still ties."""
_FEW = 60
"""Up to this many values, comparing all their pairs is quicker than sorting them."""


def average_ranks(values: Floats) -> Floats:
    """Returns ranks along the last axis, with 1 for the highest. Ties share their mean rank."""
    return np.asarray((values.shape[-1] + 1 + _ahead(values) - _ahead(-values)) / 2)


def min_ranks(values: Floats) -> NDArray[np.int32]:
    """Returns ranks along the first axis, with 1 for the highest. Ties share their best rank."""
    if len(values) > _FEW:
        return 1 + _ahead(values.T).T
    rounded = np.round(values, _DIGITS)
    return np.asarray(1 + (rounded[:, None] > rounded).sum(axis=0, dtype=np.int8), np.int32)


def _ahead(values: Floats) -> NDArray[np.int32]:
    """Returns how many values along the last axis are higher than each."""
    rounded, size = np.round(np.negative(values, order="C"), _DIGITS), values.shape[-1]
    order = np.argsort(rounded)
    rounded.sort()
    # In sorted order a value's place is the answer, except that a tie takes its first place.
    places, ahead = np.zeros((2, *order.shape), np.int32)
    places[..., 1:] = (rounded[..., 1:] != rounded[..., :-1]) * np.arange(1, size, dtype=np.int32)
    order += size * np.arange(math.prod(order.shape[:-1])).reshape(*order.shape[:-1], 1)
    ahead.ravel()[order] = np.maximum.accumulate(places, axis=-1)
    return np.asarray(ahead)


def self_bias(mean_rank: Floats, owner: int) -> Floats:
    """Returns Xu et al.'s R(i, i) minus the mean R(i, o) over the other benchmarks.

    `mean_rank` has model i's mean rank in each o's benchmark, and row `owner` is its own.
    """
    return np.asarray(mean_rank[owner] - np.delete(mean_rank, owner, axis=0).mean(axis=0))
