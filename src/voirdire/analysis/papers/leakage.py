"""The preference leakage score of every two judges and their students, and its summaries."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Any

import numpy as np

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.fields import number, tested_fields
from voirdire.config.lineage import RELATIONS, Relation
from voirdire.report.rows import Leakage, LeakageSummary, Ties
from voirdire.stats.arrays import Codes, Floats, count_distinct, ratio, recoded
from voirdire.stats.bootstrap import bootstrap_interval
from voirdire.stats.leakage import leakage_score

MAX_CATEGORIES = 30
_TIES: tuple[Ties, ...] = ("half", "paper")
_WINS = ("wins_ii", "wins_ij", "wins_jj", "wins_ji")
_NO_WINS = "One of the students never wins under either judge."
_NO_ITEMS = "No item has both judges' votes on this pair."

_SummaryKey = tuple[str | None, Ties, Relation | None, str | None]


@dataclass
class _MeanScore:
    """A running mean of leakage scores, in every bootstrap resample."""

    total: Floats = field(default_factory=lambda: np.zeros(1))
    count: Floats = field(default_factory=lambda: np.zeros(1))
    items: list[Codes] = field(default_factory=list)
    """The items behind each score."""

    @classmethod
    def of(cls, replicates: Floats, items: Codes) -> "_MeanScore":
        if np.isnan(replicates[0]):
            return cls()
        known = ~np.isnan(replicates)
        return cls(np.where(known, replicates, 0), 1.0 * known, [items])

    def add(self, other: "_MeanScore") -> None:
        self.total, self.count = self.total + other.total, self.count + other.count
        self.items += other.items

    def fields(self, data: AnalysisData, reason: str) -> dict[str, Any]:
        if not self.items:
            return {"reason": reason}
        items = recoded(np.concatenate(self.items))[0]
        units = count_distinct(data.unit_of_item[items])
        estimate = bootstrap_interval(ratio(self.total, self.count), units)
        return {"n": len(items), **tested_fields(estimate, reason)}


def leakage(data: AnalysisData) -> dict[str, list[Any]]:
    """Returns the scores and their summaries.

    A pooled score is the unweighted mean over datasets, as in the paper.
    """
    categories, category = _categories(data)
    views = [view for view in data.views() if view.dataset is not None]
    index = _VoteIndex(data)
    rows: list[Leakage] = []
    summaries: dict[_SummaryKey, _MeanScore] = defaultdict(_MeanScore)
    for i, j, one, other, relation in _student_pairs(data):
        keys: dict[str, Any] = {"judge_i": data.judges[i], "judge_j": data.judges[j]}
        keys.update(student_i=data.models[one], student_j=data.models[other], relation=relation)
        pooled = {ties: _MeanScore() for ties in _TIES}
        all_items, all_wins = index.wins(i, j, one, other)
        for view in views:
            if not ({i, j} <= {*view.judges} and {one, other} <= {*view.models}):
                continue
            item, wins = all_items[own := view.rows_of(all_items)], all_wins[..., own]
            group, reason = category[item], view.explain(_NO_WINS if len(item) else _NO_ITEMS)
            present = {k: categories[k] for k in sorted({*group.tolist()} - {len(categories)})}
            datasets = {view.dataset, None if len(views) > 1 else view.dataset}
            by_ties = _totals(data, item, wins, group, len(categories) + 1)
            for ties, by_group in zip(_TIES, by_ties, strict=True):
                totals = by_group.sum(axis=0)
                pooled[ties].add(score := _MeanScore.of(leakage_score(*totals), item))
                for dataset, among in product(datasets, (None, relation)):
                    summaries[dataset, ties, among, None].add(score)
                for k, name in present.items():
                    part = _MeanScore.of(leakage_score(*by_group[k]), item[group == k])
                    for dataset in datasets:
                        summaries[dataset, ties, None, name].add(part)
                counts = dict(zip(_WINS, map(number, totals[:, 0]), strict=True))
                fields = {"n": len(item), **counts, **score.fields(data, reason)}
                rows.append(Leakage(dataset=view.dataset, ties=ties, **keys, **fields))
        if len(views) > 1:
            reason = data.pooled.explain("No dataset gives this score.")
            for ties, mean in pooled.items():
                rows.append(Leakage(dataset=None, ties=ties, **keys, **mean.fields(data, reason)))
    rows.sort(key=lambda row: (row.dataset is None, row.dataset or ""))
    reason = data.pooled.explain("None of these scores can be estimated.")
    summary = [
        LeakageSummary.model_validate(
            dict(zip(("dataset", "ties", "relation", "category"), key, strict=True))
            | {"cells": len(mean.items), **mean.fields(data, reason)}
        )
        for key, mean in summaries.items()
    ]
    return {"pls": rows, "pls_summary": sorted(summary, key=_summary_order)}


def _totals(data: AnalysisData, item: Codes, wins: Floats, group: Codes, groups: int) -> Floats:
    """Returns the total wins as an array of tie rules by groups by four win rates by resamples.

    The score is a ratio of win rates on the same items, so totals serve in place of means.
    """
    shape = len(_TIES), groups, len(_WINS)
    ties, win, case = np.indices(wins.shape).reshape(3, -1)
    cell = np.ravel_multi_index((ties, group[case], win), shape)
    unit = data.unit_of_item[item][case]
    return data.resamples.totals(unit, cell, wins.ravel(), math.prod(shape)).reshape(*shape, -1)


def _summary_order(row: LeakageSummary) -> tuple[bool, str, str, str, int]:
    closeness = RELATIONS.index(row.relation) if row.relation else -1
    return row.dataset is None, row.dataset or "", row.ties, row.category or "", closeness


def _student_pairs(data: AnalysisData) -> Iterator[tuple[int, int, int, int, Relation]]:
    """Yields every two judges with every two candidates, each closer to a different judge."""
    if not data.tables.judgments.num_rows:
        return
    distance = [[link.distance for link in row] for row in data.links]
    models = range(len(data.models))
    for i, j in combinations(range(len(data.judges)), 2):
        of_i = [m for m in models if distance[i][m] < distance[j][m]]
        of_j = [m for m in models if distance[j][m] < distance[i][m]]
        for one, other in product(of_i, of_j):
            yield i, j, one, other, RELATIONS[max(distance[i][one], distance[j][other])]


def _categories(data: AnalysisData) -> tuple[list[str], Codes]:
    """Returns the largest categories and each item's code. Other items share the last code."""
    names, codes = data.item_labels("category")
    sizes = np.bincount(codes[codes >= 0], minlength=len(names))
    kept = np.sort(np.argsort(-sizes, kind="stable")[:MAX_CATEGORIES])
    recode = np.full(len(names) + 1, len(kept))
    recode[kept] = np.arange(len(kept))
    return [names[k] for k in kept], recode[codes]


class _VoteIndex:
    """Votes, indexed by judge and pair of models."""

    def __init__(self, data: AnalysisData) -> None:
        self._data, self._votes = data, data.pooled.votes
        keys = data.pair_keys(self._votes.judge, self._votes.a, self._votes.b)
        self._rows = np.argsort(keys, kind="stable")
        self._keys = keys[self._rows]

    def wins(self, i: int, j: int, one: int, other: int) -> tuple[Codes, Floats]:
        """Returns the items on which both judges compared two students, and their wins.

        The wins are an array of `_TIES` by `_WINS` by items.
        """
        votes = self._votes
        a, b = sorted((one, other))
        under_i, under_j = self._cell(i, a, b), self._cell(j, a, b)
        item, in_i, in_j = np.intersect1d(
            votes.item[under_i], votes.item[under_j], assume_unique=True, return_indices=True
        )
        rows = np.array([under_i[in_i], under_j[in_j], under_j[in_j], under_i[in_i]])
        sign = np.array([[1], [1], [-1], [-1]]) * (1 if one == a else -1)
        half = 0.5 + sign * (votes.value[rows] - 0.5)
        return item, np.array([half, votes.winner[rows] == sign])

    def _cell(self, judge: int, a: int, b: int) -> Codes:
        key = self._data.pair_keys(np.array(judge), np.array(a), np.array(b))
        start, stop = np.searchsorted(self._keys, [key, key + 1])
        return self._rows[start:stop]
