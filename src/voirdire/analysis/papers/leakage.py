"""The preference leakage score of every two judges and their students, and its summaries."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Any

import numpy as np

from voirdire.analysis.data import AnalysisData, DatasetView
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

    def add(self, replicates: Floats, items: Codes) -> None:
        if not np.isnan(replicates[0]):
            known = ~np.isnan(replicates)
            self.total, self.count = self.total + np.where(known, replicates, 0), self.count + known
            self.items.append(items)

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
    indexes = [_VoteIndex(view) for view in data.views() if view.dataset is not None]
    rows: list[Leakage] = []
    summaries: dict[_SummaryKey, _MeanScore] = defaultdict(_MeanScore)
    for i, j, one, other, relation in _student_pairs(data):
        keys: dict[str, Any] = {"judge_i": data.judges[i], "judge_j": data.judges[j]}
        keys.update(student_i=data.models[one], student_j=data.models[other], relation=relation)
        pooled = {ties: _MeanScore() for ties in _TIES}
        for index in indexes:
            view = index.view
            if not ({i, j} <= {*view.judges} and {one, other} <= {*view.models}):
                continue
            item, wins = index.wins(i, j, one, other)
            group, reason = category[item], view.explain(_NO_WINS if len(item) else _NO_ITEMS)
            for ties in _TIES:
                by_group = _totals(data, item, wins[ties], group, len(categories) + 1)
                totals, single = by_group.sum(axis=0), _MeanScore()
                score, means = leakage_score(*totals), [single, pooled[ties]]
                for dataset in {view.dataset, None if len(indexes) > 1 else view.dataset}:
                    means += [summaries[dataset, ties, r, None] for r in (None, relation)]
                    for k in np.unique(group[group < len(categories)]).tolist():
                        part = leakage_score(*by_group[k])
                        summaries[dataset, ties, None, categories[k]].add(part, item[group == k])
                for mean in means:
                    mean.add(score, item)
                counts = dict(zip(_WINS, map(number, totals[:, 0]), strict=True))
                fields = {"n": len(item), **counts, **single.fields(data, reason)}
                rows.append(Leakage(dataset=view.dataset, ties=ties, **keys, **fields))
        if len(indexes) > 1:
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
    """Returns the total wins as an array of groups by four win rates by resamples.

    The score is a ratio of win rates on the same items, so totals serve in place of means.
    """
    unit, cell = np.tile(data.unit_of_item[item], 4), group * 4 + np.arange(4)[:, None]
    return data.resamples.totals(unit, cell.ravel(), wins.ravel(), groups * 4).reshape(
        groups, 4, -1
    )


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
    """One dataset's votes, indexed by judge and pair of models."""

    def __init__(self, view: DatasetView) -> None:
        self.view = view
        keys = view.data.pair_keys(view.votes.judge, view.votes.a, view.votes.b)
        self._rows = np.argsort(keys, kind="stable")
        self._keys = keys[self._rows]

    def wins(self, i: int, j: int, one: int, other: int) -> tuple[Codes, dict[Ties, Floats]]:
        """Returns the items on which both judges compared two students, and the `_WINS` in each."""
        votes = self.view.votes
        a, b = sorted((one, other))
        under_i, under_j = self._cell(i, a, b), self._cell(j, a, b)
        item, in_i, in_j = np.intersect1d(
            votes.item[under_i], votes.item[under_j], assume_unique=True, return_indices=True
        )
        rows = np.array([under_i[in_i], under_j[in_j], under_j[in_j], under_i[in_i]])
        sign = np.array([[1], [1], [-1], [-1]]) * (1 if one == a else -1)
        half = 0.5 + sign * (votes.value[rows] - 0.5)
        return item, {"half": half, "paper": 1.0 * (votes.winner[rows] == sign)}

    def _cell(self, judge: int, a: int, b: int) -> Codes:
        key = self.view.data.pair_keys(np.array(judge), np.array(a), np.array(b))
        start, stop = np.searchsorted(self._keys, [key, key + 1])
        return self._rows[start:stop]
