"""The cluster bootstrap that gives most statistics their confidence intervals.

All statistics share one set of resamples of the items. Each is a function of totals over items, so
one matrix product gives all of its cells in all resamples. An array of replicates has the resamples
on its last axis, and position 0 there is the original sample, so one formula gives both the
estimate and its bootstrap distribution.
"""

import math
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import attrgetter, iadd

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from voirdire.stats.arrays import Codes, Floats, Table, recoded, table_sums

ALPHA = 0.05
_BLOCK_CELLS = 4_000_000
_CACHED_CELLS = 400_000_000
_MAX_GROUPS = 20_000
_FEW_GROUPS, _BATCH_GROUPS = 50, 200
_DRAWS_AT_ONCE = 30_000
"""So few that they stay in the processor's cache."""
_ROUNDING = 1e-12
_FADE = 3
_TAILS = np.array([-_ROUNDING, _ROUNDING, np.inf])


@dataclass(frozen=True)
class IntervalEstimate:
    """An estimate, its 95% confidence interval and its two-sided p-value against zero."""

    value: float
    low: float
    high: float
    p: float

    def shifted(self, by: float) -> "IntervalEstimate":
        """Returns the estimate plus a constant. The p-value is then against that constant."""
        return IntervalEstimate(self.value + by, self.low + by, self.high + by, self.p)


@dataclass(frozen=True)
class Means:
    """The bootstrap replicates of the mean of each of several cells."""

    replicates: Floats
    """Cells by resamples, with NaN where a resample has no value of a cell."""
    n: Codes
    """The number of values in each cell."""
    units: Codes
    """The number of resampling units that each cell's values come from."""

    def estimate(
        self, cell: int = 0, bounds: tuple[float, float] = (0, 1)
    ) -> IntervalEstimate | None:
        """Returns one cell's mean with its confidence interval. `bounds` is its possible range."""
        return bootstrap_interval(self.replicates[cell], int(self.units[cell]), bounds)


@dataclass(frozen=True)
class _Block:
    """Consecutive groups whose resampling counts are drawn and cached together."""

    start: int
    size: int
    draws: Codes
    """How many of each resample's draws fall in this block."""
    seed: tuple[int, ...]


class ClusterBootstrap:
    """Resamples of units (clusters of items), drawn with replacement within each stratum.

    Units are numbered through the strata in order. A stratum's resamples depend only on its name
    and size, so adding a dataset changes no confidence interval of another.

    What is drawn is a group, which is one unit unless its stratum has over `_MAX_GROUPS`. Such a
    stratum is dealt into random groups (Wolter, 2007), which are as independent as its units are.
    """

    def __init__(self, strata: Mapping[str, int], count: int, seed: int) -> None:
        self.count, self.seed = count, seed
        self._blocks: list[_Block] = []
        self._cache: dict[int, NDArray[np.uint8]] = {}
        self._latest: tuple[_Block, Floats] | None = None
        groups, start, step = [np.empty(0, np.int64)], 0, max(1, _BLOCK_CELLS // count)
        for name, units in strata.items():
            if not units:
                continue
            stream = (seed, zlib.crc32(name.encode()))
            rng, together = np.random.default_rng(stream), math.ceil(units / _MAX_GROUPS)
            order = np.arange(units) if together == 1 else rng.permutation(units)
            groups.append(start + order // together)
            size = math.ceil(units / together)
            sizes = np.diff([*range(0, size, step), size])
            draws = rng.multinomial(size, sizes / size, count)
            for k, length in enumerate(sizes.tolist()):
                self._blocks.append(_Block(start, length, draws[:, k], (*stream, k + 1)))
                start += length
        self._group = np.concatenate(groups)
        self.units = len(self._group)
        self._is_grouped = start < self.units

    def totals(
        self, unit: Codes, cell: Codes, values: Floats, cells: int, mixing: Floats | None = None
    ) -> Floats:
        """Returns the sum of each cell's values in each resample, or `mixing` times those sums."""
        blocks = self._blocks_of(group := self._groups_of(unit))
        table = _by_group(blocks, group, cell, values, cells)
        if mixing is not None and table.shape[1] < cells:  # The smaller product comes first.
            table, mixing = np.asarray(mixing @ table), None
        totals = self._resample(blocks, table)
        return totals if mixing is None else mixing @ totals

    def means(self, unit: Codes, cell: Codes, values: Floats, cells: int) -> Means:
        """Returns the mean of each cell's values in each resample, ignoring NaN values."""
        if not (known := ~np.isnan(values)).all():
            unit, cell, values = unit[known], cell[known], values[known]
        n, ones = np.bincount(cell, minlength=cells), np.broadcast_to(1.0, len(unit))
        filled, place = (np.arange(cells), cell) if n.all() else recoded(cell)
        blocks = self._blocks_of(group := self._groups_of(unit))
        sums, counts = (_by_group(blocks, group, place, x, len(filled)) for x in (values, ones))
        means, sizes = np.split(self._resample(blocks, _stacked(sums, counts)), [len(filled)])
        with np.errstate(invalid="ignore"):
            means /= sizes
        if self._is_grouped:
            counts = table_sums(place, unit, ones, (len(filled), self.units))
        units = np.zeros_like(n)
        units[filled] = counts.astype(np.bool_).sum(axis=1)
        if len(filled) == cells:
            return Means(means, n, units)
        replicates = np.full((cells, self.count + 1), np.nan)
        replicates[filled] = means
        return Means(replicates, n, units)

    def column_means(self, unit: Codes, *columns: Floats) -> Means:
        """Returns `means` for columns of equal length, with one cell for each column."""
        cell = np.arange(len(columns)).repeat(len(unit))
        units = np.concatenate([unit] * len(columns))
        return self.means(units, cell, np.concatenate(columns), len(columns))

    def _groups_of(self, unit: Codes) -> Codes:
        return self._group[unit] if self._is_grouped else unit

    def _blocks_of(self, group: Codes) -> list[_Block]:
        """Returns the run of blocks that holds these groups, so a dataset costs only its share."""
        if not len(group):
            return []
        first, last = (
            bisect_right(self._blocks, end, key=attrgetter("start"))
            for end in (int(group.min()), int(group.max()))
        )
        return self._blocks[first - 1 : last]

    def _resample(self, blocks: list[_Block], table: Table) -> Floats:
        """Returns a table of cells by groups, times how often each resample draws each group."""
        if len(blocks) == 1 and blocks[0].size <= _FEW_GROUPS:
            # A small dataset's statistics come one after another, and all need the same counts.
            if not (self._latest and self._latest[0] is blocks[0]):
                self._latest = blocks[0], self._counts(blocks[0]).astype(np.float64)
            return np.asarray(table @ self._latest[1])
        if not len(used := np.flatnonzero(table.astype(np.bool_).sum(axis=0))):
            return np.zeros((table.shape[0], self.count + 1))
        parts = (table[:, groups] @ counts for groups, counts in self._batches(blocks, used))
        return np.asarray(reduce(iadd, parts))

    def _batches(self, blocks: list[_Block], used: Codes) -> Iterator[tuple[Codes, Floats]]:
        """Yields the `used` groups with their counts, a few hundred at once for a quick product."""
        starts = [block.start - blocks[0].start for block in blocks]
        edges, done, counts = [*used.searchsorted(starts).tolist(), len(used)], 0, []
        for block, start, (first, last) in zip(blocks, starts, pairwise(edges), strict=True):
            if first == last:
                continue
            drawn = self._counts(block)
            for begin, stop in pairwise([*range(first, last, 2 * _BATCH_GROUPS), last]):
                counts.append(drawn[used[begin:stop] - start])
                if stop - done >= _BATCH_GROUPS or stop == len(used):
                    yield used[done:stop], np.concatenate(counts, dtype=np.float64)
                    done, counts = stop, []

    def _counts(self, block: _Block) -> NDArray[np.uint8]:
        """Returns how often each resample draws each group of a block.

        Blocks that do not fit in the cache are drawn again from the same seed.
        """
        if block.start in self._cache:
            return self._cache[block.start]
        rng, size = np.random.default_rng(block.seed), block.size
        drawn = np.ones((self.count + 1, size), np.uint8)
        step = max(1, _DRAWS_AT_ONCE // size)
        for first in range(0, self.count, step):
            draws = block.draws[first : first + step]
            sampled = rng.integers(size, size=draws.sum())
            sampled += np.repeat(np.arange(len(draws)) * size, draws)
            tally = np.bincount(sampled, minlength=len(draws) * size)
            drawn[1 + first : 1 + first + step] = tally.reshape(-1, size)
        counts = drawn.T.copy()
        if block.start * self.count < _CACHED_CELLS:
            self._cache[block.start] = counts
        return counts


def _by_group(blocks: list[_Block], group: Codes, cell: Codes, values: Floats, cells: int) -> Table:
    """Returns the total of each cell in each group of the blocks."""
    start, stop = (blocks[0].start, blocks[-1].start + blocks[-1].size) if blocks else (0, 0)
    return table_sums(cell, group - start if start else group, values, (cells, stop - start))


def _stacked(sums: Table, counts: Table) -> Table:
    """Returns the sums above the counts, which need only one row in a balanced design."""
    if isinstance(sums, np.ndarray) and isinstance(counts, np.ndarray):
        return np.concatenate([sums, counts[:1] if (counts == counts[:1]).all() else counts])
    return sparse.vstack([sparse.csc_array(sums), sparse.csc_array(counts)], "csc")


def bootstrap_interval(
    replicates: Floats,
    units: int,
    bounds: tuple[float, float] = (-1, 1),
    scale: Callable[[float], float] = float,
) -> IntervalEstimate | None:
    """Returns a statistic's percentile interval (Efron, 1981) and add-one p-value.

    `replicates` starts with the statistic itself, and if that is NaN the result is None. `units`
    is the number of units behind it, and `bounds` is its possible range. An increasing `scale`
    gives the interval of that function of the statistic, without applying it to every replicate.
    """
    if math.isnan(value := scale(replicates[0])) or not units:
        return None
    rest = np.sort(replicates[1:])
    below, not_above, known = rest.searchsorted(_TAILS, "right").tolist()  # NaN is sorted last.
    if not known:
        return None
    low, high = percentile_limits(rest[:known], scale)
    p = 2 * (min(not_above, known - below) + 1) / (known + 1)
    return allow_for_unseen(
        IntervalEstimate(value, min(low, value), max(high, value), p), units, bounds
    )


def percentile_limits(
    ordered: NDArray[np.float64 | np.int32], scale: Callable[[float], float] = float
) -> tuple[float, float]:
    """Returns the limits of the middle 95% of sorted values, by linear interpolation."""

    def percentile(share: float) -> float:
        place = (len(ordered) - 1) * share
        below, above = scale(ordered[math.floor(place)]), scale(ordered[math.ceil(place)])
        return below + (above - below) * (place % 1)

    return percentile(ALPHA / 2), percentile(1 - ALPHA / 2)


def allow_for_unseen(
    estimate: IntervalEstimate, units: int, bounds: tuple[float, float]
) -> IntervalEstimate:
    """Widens an interval from units that agree, or nearly agree, and raises p to match."""
    value = estimate.value
    below, above = value - estimate.low, estimate.high - value
    low = value - max(below, unseen_margin(value - bounds[0], below, units))
    high = value + max(above, unseen_margin(bounds[1] - value, above, units))
    # This is the unseen share at which the interval would reach zero. Resampling overstates the
    # evidence of few units, so the share is capped at one half, which gives the sign test's p.
    shown, room = (below, value - bounds[0]) if value > 0 else (above, bounds[1] - value)
    share = min((abs(value) + _FADE * shown) / max(room, _ROUNDING), 0.5)
    return IntervalEstimate(value, low, high, min(max(estimate.p, 2 * (1 - share) ** units), 1.0))


def unseen_margin(room: float, shown: float, units: int) -> float:
    """Returns the least margin of an interval towards a bound that is `room` away.

    A share of the population could lie at that bound without being sampled. With no spread, the
    margin is how far that share would move the mean, which for 0 successes in n trials gives the
    Clopper-Pearson interval. It shrinks as the margin `shown` by the sample grows, so it leaves an
    ordinary interval as it is.
    """
    return max(float(1 - (ALPHA / 2) ** (1 / units)) * room - _FADE * shown, 0)
