"""Array type aliases and the grouped operations that the statistics share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]
Codes = NDArray[np.int64]
Mask = NDArray[np.bool_]
Sparse: TypeAlias = "sparse.csr_array[np.float64]"
Table: TypeAlias = "Floats | sparse.csc_array[np.float64]"

SLICE_ROWS = 2**18
"""The rows that are worked on at once, so that temporary arrays stay small beside a long table."""


def group_sums(group: Codes, values: Floats | Mask, size: int) -> Floats:
    """Returns the total of `values` in each of `size` groups."""
    return np.bincount(group, weights=values, minlength=size).astype(np.float64, copy=False)


def table_sums(row: Codes, column: Codes, values: Floats, shape: tuple[int, int]) -> Table:
    """Returns the total of `values` in each row and column, as a sparse table if most are empty."""
    # A product with the dense table is the faster one once about 1 entry in 16 is filled.
    # A small one takes less time to fill than a sparse one does to set up.
    if (size := shape[0] * shape[1]) <= max(16 * len(values), 4000):
        table, step = np.zeros(size), max(size, SLICE_ROWS)
        for rows in (slice(start, start + step) for start in range(0, len(values), step)):
            table += group_sums(row[rows] * shape[1] + column[rows], values[rows], size)
        return table.reshape(shape)
    return sparse.csc_array((values, (row, column)), shape=shape)


def cross_product(left: Table, right: Table) -> Floats:
    """Returns the transpose of `left` times `right`, as a dense table."""
    product: Any = left.T @ right
    return np.asarray(product if isinstance(product, np.ndarray) else product.toarray())


def ratio(top: Floats, bottom: Floats | Codes) -> Floats:
    """Returns `top / bottom`, with NaN where `bottom` is zero."""
    return np.asarray(top / np.where(bottom == 0, np.nan, bottom))


def centred(values: Floats, group: Codes) -> Floats:
    """Returns `values` less the mean of their group. NaN stays NaN, and counts for nothing."""
    totals, counts = (group_sums(group, x, 0) for x in (np.nan_to_num(values), ~np.isnan(values)))
    return values - ratio(totals, counts)[group]


def preferred_means(values: Floats, group: Codes, preferred: Mask) -> Floats:
    """Returns each group's mean of its preferred values or, if it has none, of them all."""
    counted = preferred | (np.bincount(group, preferred) == 0)[group]
    return group_sums(group, counted * values, 0) / group_sums(group, counted, 0)


def count_distinct(codes: Codes) -> int:
    return int(np.count_nonzero(np.bincount(codes - codes.min()))) if len(codes) else 0


def recoded(codes: Codes) -> tuple[Codes, Codes]:
    """Returns the distinct codes and each entry's place among them, with no sorting."""
    least = int(codes.min()) if len(codes) else 0
    places = np.bincount(offsets := codes - least)
    (used,) = (places > 0).nonzero()
    places[used] = np.arange(len(used))
    return least + used, places[offsets]


def run_ids(keys: Codes) -> Codes:
    """Numbers the runs of equal consecutive keys from 0, and returns each entry's number."""
    return np.cumsum(np.diff(keys, prepend=keys[:1]) != 0, dtype=np.int64)
