"""The oracle: the ground-truth preference between two responses."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from voirdire.analysis.codes import Lookup, encode, numbers
from voirdire.stats.arrays import Codes, Floats, group_sums
from voirdire.tables.schema import Tables


class Oracle:
    """Decides a pair by the sign of the sum of its labels or, if it has none, by `correct`.

    `item_codes` returns the code of each row's item, or -1 for a row to ignore. A model's code is
    its position in `models`.
    """

    def __init__(
        self, tables: Tables, models: Sequence[str], item_codes: Callable[[pa.Table], Codes]
    ) -> None:
        self._width = len(models)
        table = tables.labels
        item = item_codes(table)
        first, second = encode(table["first"], models), encode(table["second"], models)
        winner = encode(table["winner"], ["second", "tie", "first"])
        known = (np.minimum.reduce([item, first, second, winner]) >= 0) & (first != second)
        keys, pair = np.unique(self.pair_keys(item, first, second)[known], return_inverse=True)
        for_a = (winner - 1) * np.where(first < second, 1.0, -1.0)
        self.labels = Lookup(keys, 0.5 + np.sign(group_sums(pair, for_a[known], len(keys))) / 2)
        """The labels' vote for the model with the lower code, by `pair_keys`."""

        table = tables.responses
        item, model = item_codes(table), encode(table["model"], models)
        correct = numbers(table["correct"])
        known = (item >= 0) & (model >= 0) & ~np.isnan(correct)
        self.correct = Lookup((item * self._width + model)[known], correct[known])
        """Whether each response is correct, by item * number of models + model."""

    def pair_keys(self, item: Codes, a: Codes, b: Codes) -> Codes:
        """One integer for each item and unordered pair of models."""
        return (item * self._width + np.minimum(a, b)) * self._width + np.maximum(a, b)

    def votes(self, item: Codes, a: Codes, b: Codes) -> Floats:
        """1 where `a` is better, 0 where `b` is, one half for a draw, and NaN if it is unknown."""
        labelled = self.labels(self.pair_keys(item, a, b))
        gap = self.correct(item * self._width + a) - self.correct(item * self._width + b)
        return np.where(np.isnan(labelled), 0.5 + gap / 2, np.where(a < b, labelled, 1 - labelled))
