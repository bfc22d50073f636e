"""The design matrix of paired comparisons, stored as indices.

A row has 1 at its judge's utility for `a`, -1 at that for `b`, and its covariates at the judge's
slopes. Sums over indices are several times faster than a general sparse matrix, at any size.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from voirdire.stats.arrays import Codes, Floats, Sparse, Table, group_sums, table_sums


@dataclass(frozen=True)
class Contrasts:
    """Turns utilities, which are judges by `width`, into each comparison's linear predictor."""

    judges: int
    candidates: int
    judge: Codes
    a: Codes
    b: Codes
    covariates: Floats
    """Covariates by comparisons."""

    def __len__(self) -> int:
        return len(self.judge)

    @property
    def width(self) -> int:
        return self.candidates + len(self.covariates)

    def predict(self, utilities: Floats) -> Floats:
        first, second = self._columns
        predictor = utilities.ravel()[first] - utilities.ravel()[second]
        for column, covariate in self._used:
            predictor += utilities[:, column][self.judge] * covariate
        return np.asarray(predictor)

    def totals(self, values: Floats) -> Floats:
        """The transpose of the matrix times `values`: judges by `width`."""
        size, (first, second) = self.judges * self.width, self._columns
        totals = group_sums(first, values, size) - group_sums(second, values, size)
        totals = totals.reshape(self.judges, self.width)
        for column, covariate in self._used:
            totals[:, column] = group_sums(self.judge, values * covariate, self.judges)
        return totals

    def totals_by(self, group: Codes, values: Floats, groups: int) -> Table:
        """`totals` within each group of comparisons: groups by all the judges' columns."""
        columns = [*self._columns, *(self.judge * self.width + k for k, _ in self._used)]
        entries = [values, -values, *(values * covariate for _, covariate in self._used)]
        rows, shape = np.tile(group, len(columns)), (groups, self.judges * self.width)
        return table_sums(rows, np.concatenate(columns), np.concatenate(entries), shape)

    def information(self, weight: Floats) -> Floats:
        """Each judge's weighted cross-product: judges by `width` by `width`."""
        shape, own = (self.judges, self.width, self.width), np.arange(self.width)
        blocks = group_sums(self._entries, -weight, math.prod(shape)).reshape(shape)
        blocks = blocks + blocks.mT
        blocks[:, own, own] = -blocks.sum(axis=2)
        for column, covariate in self._used:
            blocks[:, column] = blocks[:, :, column] = self.totals(weight * covariate)
        return blocks

    def matrix(self) -> Sparse:
        """The matrix itself, with the judges' columns side by side."""
        used: list[tuple[Codes | int, Floats | int]] = [(self.a, 1), (self.b, -1), *self._used]
        columns, entries = (np.empty((len(self), len(used)), kind) for kind in (np.int32, float))
        for k, (column, entry) in enumerate(used):
            columns[:, k], entries[:, k] = self.judge * self.width + column, entry
        starts = np.arange(len(self) + 1, dtype=np.int32) * len(used)
        shape = (len(self), self.judges * self.width)
        return sparse.csr_array((entries.ravel(), columns.ravel(), starts), shape=shape)

    @cached_property
    def _used(self) -> list[tuple[int, Floats]]:
        """The covariates that are not all zero, each with its column."""
        return [(k, row) for k, row in enumerate(self.covariates, self.candidates) if row.any()]

    @cached_property
    def _columns(self) -> tuple[Codes, Codes]:
        """The places of each comparison's two utilities, in a table of judges by `width`."""
        return self.judge * self.width + self.a, self.judge * self.width + self.b

    @cached_property
    def _entries(self) -> Codes:
        """Each comparison's place in a table of judges by `width` by `width`."""
        return self._columns[0] * self.width + self.b
