"""The oracle: the ground truth on single responses, and on which of two is better."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from voirdire.analysis.codes import Lookup, encode, numbers
from voirdire.analysis.scores.verdicts import NO_CRITERION
from voirdire.stats.arrays import Codes, Floats, Mask, group_sums, run_ids
from voirdire.stats.votes import round_vote, score_differences
from voirdire.tables.crosscheck import distinct
from voirdire.tables.schema import Tables

ItemCodes = Callable[[pa.Table], Codes]
"""Returns the code of each row's item, or -1 for a row to ignore."""

PICKED = ("random", "by_judge")
"""The ways of picking a label that can be allowed for. Any other sets it aside."""
_RANDOM, _BY_JUDGE, _UNMARKED = range(3)


def picked_codes(labels: pa.Table) -> Codes:
    """Returns each label's place in `PICKED`, the next code if it is unmarked, or else -1."""
    return np.where(labels["picked"].is_null(), _UNMARKED, encode(labels["picked"], PICKED))


class ResponseLabels:
    """The labels on single responses, with `correct` where a response has no overall label.

    A cell is one criterion of one response. Several people's passes and fails of a cell are decided
    by their majority, and their other scores are averaged.
    """

    def __init__(self, tables: Tables, models: Sequence[str], item_codes: ItemCodes) -> None:
        self.criteria = distinct([tables.scores, tables.labels], ["criterion"])
        self.width, self.depth = len(models), len(self.criteria) + 1
        table, responses = tables.labels, tables.responses
        picked = picked_codes(table)
        self.row_keys = self._keys(table, models, item_codes)
        """For each row of the labels table, its cell, or -1 if it is not used."""
        self.row_keys[picked < 0] = -1
        if scored := distinct([tables.scores], ["criterion"]):
            is_known = table["criterion"].is_null().to_numpy() | (
                encode(table["criterion"], scored) >= 0
            )
            self.row_keys[~is_known] = -1
        marked = responses.select(["dataset", "item", "model", "correct"])
        marked = marked.filter(marked["correct"].is_valid())
        more = self._keys(marked, models, item_codes)
        more[np.isin(more, self.row_keys)] = -1

        key = np.append(self.row_keys, more)
        rows = np.flatnonzero(key >= 0)
        rows = rows[np.argsort(key[rows], kind="stable")]
        self.given: Floats = np.append(numbers(table["score"]), numbers(marked["correct"]))[rows]
        """Each person's label, in the order of the cells."""
        self.cell_of_given = cell = run_ids(key[rows])
        self.keys: Codes = key[rows][np.flatnonzero(np.diff(cell, prepend=-1))]
        picked = np.append(picked, np.full(len(more), _UNMARKED))[rows]

        def share(values: Floats | Mask) -> Floats:
            return group_sums(cell, values, len(self.keys)) / np.bincount(cell)

        self.by_judge: Mask = share(picked == _BY_JUDGE) == 1
        self.unmarked: Mask = share(picked == _UNMARKED) > 0
        mean, layer = share(self.given), self.keys % self.depth
        on_a_scale = group_sums(layer[cell], ~np.isin(self.given, (0, 0.5, 1)), self.depth) > 0
        self.values: Floats = np.where(on_a_scale[layer], mean, round_vote(mean))

    def key(self, item: Codes, model: Codes, criterion: Codes | int = NO_CRITERION) -> Codes:
        return np.asarray((item * self.width + model) * self.depth + criterion + 1, np.int64)

    def cells(self) -> tuple[Codes, Codes, Codes]:
        """Returns the item, the model and the criterion of each labelled cell."""
        response, layer = np.divmod(self.keys, self.depth)
        return response // self.width, response % self.width, layer - 1

    def find(self, keys: Codes) -> Codes:
        """Returns the position of each of these cells among the labelled ones, or -1."""
        at = np.searchsorted(self.keys, keys)
        return np.where(np.append(self.keys, -1)[at] == keys, at, -1)

    def overall(self, needed: Callable[[Codes], Floats], *, random_only: bool) -> Lookup:
        """Returns the overall label of each response, by item * number of models + model.

        Where none is given it is the mean of the criteria, if at least `needed(item)` are labelled.
        """
        kept = ~(self.by_judge & random_only)
        response, layer = np.divmod(self.keys[kept], self.depth)
        keys, first, group = np.unique(response, return_index=True, return_inverse=True)
        size, is_given = np.bincount(group), layer[first] == 0
        mean = group_sums(group, self.values[kept], len(keys)) / size
        known = is_given | ~(size < needed(keys // max(self.width, 1)))
        return Lookup(keys[known], np.where(is_given, self.values[kept][first], mean)[known])

    def _keys(self, table: pa.Table, models: Sequence[str], item_codes: ItemCodes) -> Codes:
        item, model = item_codes(table), encode(table["model"], models)
        has_criteria = "criterion" in table.column_names
        criterion = encode(table["criterion"], self.criteria) if has_criteria else NO_CRITERION
        return np.where((item >= 0) & (model >= 0), self.key(item, model, criterion), -1)


class Oracle:
    """Decides a pair by the sign of the sum of its labels or, with none, by its responses' labels.

    It uses only labels that are random or unmarked. A model's code is its position in `models`.
    """

    def __init__(self, tables: Tables, models: Sequence[str], item_codes: ItemCodes) -> None:
        self._width = len(models)
        table = tables.labels.filter(tables.labels["winner"].is_valid())
        item = item_codes(table)
        first, second = encode(table["first"], models), encode(table["second"], models)
        winner = encode(table["winner"], ["second", "tie", "first"])
        known = (np.minimum.reduce([item, first, second, winner]) >= 0) & (first != second)
        key, picked = self.pair_keys(item, first, second), picked_codes(table)
        for_a = (winner - 1) * np.where(first < second, 1.0, -1.0)

        def decided(*ways: int) -> Lookup:
            rows = known & np.isin(picked, ways)
            keys, pair = np.unique(key[rows], return_inverse=True)
            return Lookup(keys, 0.5 + np.sign(group_sums(pair, for_a[rows], len(keys))) / 2)

        self.labels = decided(_RANDOM, _UNMARKED)
        """The labels' vote for the model with the lower code, by `pair_keys`."""
        self.by_judge = decided(_BY_JUDGE)
        """The same for the labels that were picked by a judge's vote, which need weights."""
        self._unmarked = decided(_UNMARKED)

        self.responses = ResponseLabels(tables, models, item_codes)
        cells = self.responses.keys[self.responses.unmarked]
        unmarked = np.unique(cells // self.responses.depth)
        self._unmarked_responses = Lookup(unmarked, np.ones(len(unmarked)))
        self.criteria_of_item = _criteria_of_items(tables, item_codes)
        self.correct = self.responses.overall(self.criteria_of_item, random_only=True)
        """The overall label of each response, by item * number of models + model."""

    def pair_keys(self, item: Codes, a: Codes, b: Codes) -> Codes:
        """One integer for each item and unordered pair of models."""
        return (item * self._width + np.minimum(a, b)) * self._width + np.maximum(a, b)

    @cached_property
    def decided(self) -> Codes:
        """The `pair_keys` of every pair that has a label or two labelled responses, in order."""
        item, model = np.divmod(self.correct.keys, self._width)
        pairs = score_differences(item, np.zeros_like(item), model, self.correct.values)
        keys = np.sort(np.append(self.labels.keys, self.pair_keys(pairs.item, pairs.a, pairs.b)))
        return keys[np.diff(keys, prepend=-1) > 0]

    def votes(self, item: Codes, a: Codes, b: Codes) -> Floats:
        """1 where `a` is better, 0 where `b` is, one half for a draw, and NaN if it is unknown."""
        labelled = self.labels(self.pair_keys(item, a, b))
        gap = self.correct(item * self._width + a) - self.correct(item * self._width + b)
        by_responses = 0.5 + np.sign(np.round(gap, 12)) / 2
        return np.where(np.isnan(labelled), by_responses, np.where(a < b, labelled, 1 - labelled))

    def is_unmarked(self, item: Codes, a: Codes, b: Codes) -> Mask:
        """Whether a pair's vote rests on a label that does not say how it was picked."""
        keys, marks, start = (
            self.pair_keys(item, a, b),
            self._unmarked_responses,
            item * self._width,
        )
        either = (marks(start + a) == 1) | (marks(start + b) == 1)
        return np.where(np.isnan(self.labels(keys)), either, ~np.isnan(self._unmarked(keys)))


def _criteria_of_items(tables: Tables, item_codes: ItemCodes) -> Lookup:
    """The number of criteria on which each item is scored or, if none is, labelled."""
    columns = ["dataset", "item", "criterion"]
    both = all(t["criterion"].null_count < len(t) for t in (tables.labels, tables.scores))
    rows = (tables.scores if both else tables.labels).select(columns)
    counts = rows.group_by(columns[:2]).aggregate([("criterion", "count_distinct")])
    return Lookup(item_codes(counts), numbers(counts["criterion_count_distinct"]))
