"""Ranks, and the self-bias in ranks of Xu et al., arXiv 2509.26600."""

import numpy as np
from numpy.typing import NDArray

from voirdire.stats.arrays import Floats

_DIGITS = 9
"""Sums of the same votes in another order differ in their last bits, and are still ties."""
_FEW = 60
"""Up to this many values, comparing all their pairs is quicker than sorting them."""
_LARGEST = 2**61 / 10**_DIGITS
"""Under this, a value times the number of values fits an integer, with all its digits."""
_CELLS_AT_ONCE = 40_000
"""So few that they stay in the processor's cache."""


def average_ranks(values: Floats) -> Floats:
    """Returns ranks along the last axis, with 1 for the highest. Ties share their mean rank."""
    from_top, from_bottom = (min_ranks(each.T).T for each in (values, -values))
    return np.asarray((from_top + values.shape[-1] + 1 - from_bottom) / 2)


def min_ranks(values: Floats) -> NDArray[np.int32]:
    """Returns ranks along the first axis, with 1 for the highest. Ties share their best rank."""
    sortable = len(values) > _FEW and np.abs(values).max(initial=0) * len(values) < _LARGEST
    rank = _ranks_by_sorting if sortable else _ranks_by_comparing
    columns = values if values.ndim > 1 else values[:, None]
    ranks, step = np.empty(columns.shape, np.int32), 1 + _CELLS_AT_ONCE // max(len(values), 1)
    for start in range(0, columns.shape[1], step):
        ranks[:, start : start + step] = rank(columns[:, start : start + step])
    return ranks.reshape(values.shape)


def _ranks_by_comparing(columns: Floats) -> NDArray[np.int32]:
    rounded = np.round(columns, _DIGITS, np.empty(columns.shape))
    ahead = (rounded[:, None] > rounded).sum(axis=0, dtype=np.min_scalar_type(len(columns)))
    return np.asarray(1 + ahead, np.int32)


def _ranks_by_sorting(columns: Floats) -> NDArray[np.int32]:
    """Each value is sorted as an integer whose low bits hold its row, which beats an argsort."""
    size, bits = len(columns), len(columns).bit_length()
    keys = np.rint(columns.T * -(10**_DIGITS), order="C").astype(np.int64) << bits | np.arange(size)
    keys.sort()
    row, value = keys & (2**bits - 1), keys >> bits
    # In sorted order a value's place is its rank, except that a tie takes its first place.
    place, ranks = np.ones(keys.shape, np.int32), np.empty(columns.shape, np.int32)
    place[:, 1:] = (value[:, 1:] != value[:, :-1]) * np.arange(2, size + 1, dtype=np.int32)
    ranks.ravel()[row * len(row) + np.arange(len(row))[:, None]] = np.maximum.accumulate(place, 1)
    return ranks


def self_bias(mean_rank: Floats, owner: int) -> Floats:
    """Returns Xu et al.'s R(i, i) minus the mean R(i, o) over the other benchmarks.

    `mean_rank` has model i's mean rank in each o's benchmark, and row `owner` is its own.
    """
    return np.asarray(mean_rank[owner] - np.delete(mean_rank, owner, axis=0).mean(axis=0))
