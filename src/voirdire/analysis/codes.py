"""Conversions from Arrow columns to integer codes and floats, and lookups by integer key."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from voirdire.stats.arrays import SLICE_ROWS, Codes, Floats


def slices(table: pa.Table, size: int = SLICE_ROWS) -> Iterator[pa.Table]:
    """The table in consecutive parts of this many rows, which copy nothing."""
    return (table.slice(start, size) for start in range(0, len(table), size))


def encode(column: pa.ChunkedArray, names: Sequence[str] | pa.Array) -> Codes:
    """The position of each entry among `names`, or -1."""
    known = names if isinstance(names, pa.Array) else pa.array(names, pa.string())
    found = pc.index_in(column, value_set=known).fill_null(-1)
    return np.asarray(found.to_numpy(), np.int64)


def numbers(column: pa.ChunkedArray) -> Floats:
    """The column as floats, with NaN for null."""
    return np.asarray(column.cast(pa.float64()).to_numpy(), np.float64)


class Lookup:
    """A mapping from integer keys to floats that is queried with whole arrays."""

    def __init__(self, keys: Codes, values: Floats) -> None:
        order = np.argsort(keys)
        self.keys, self.values = keys[order], values[order]

    def __call__(self, keys: Codes) -> Floats:
        """The value of each key, or NaN for a key that is absent."""
        if self._table is not None:
            return np.asarray(self._table.take(keys - (self.keys[0] - 1), mode="clip"))
        if not len(self.keys):
            return np.full(len(keys), np.nan)
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[at] == keys, self.values[at], np.nan)

    @cached_property
    def _table(self) -> Floats | None:
        """A value for each key in their range, and NaN at both ends. None for sparse keys."""
        if not len(self.keys) or (span := self.keys[-1] - self.keys[0]) > 4 * len(self.keys):
            return None
        table = np.full(span + 3, np.nan)
        table[self.keys - (self.keys[0] - 1)] = self.values
        return table
