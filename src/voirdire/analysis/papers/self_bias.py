"""Self-bias: whether a model ranks higher in its own benchmark than in its peers' benchmarks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from voirdire.analysis.data import AnalysisData, DatasetView
from voirdire.analysis.fields import number, tested_fields
from voirdire.report.rows import Condition, SelfBias, Source
from voirdire.stats.arrays import Codes, Floats, Mask, group_sums
from voirdire.stats.bootstrap import Means, bootstrap_interval
from voirdire.stats.ranks import average_ranks, min_ranks, self_bias


@dataclass(frozen=True)
class _Rankings:
    """Each judge's ranking of the candidates, on the items where it rated them all."""

    source: Source
    models: list[int]
    judges: list[int]
    item: Codes
    judge: Codes
    ranks: Floats

    def ranked_by(self, judges: list[int], items: Mask) -> tuple[Codes, Floats]:
        """Returns the `items` that all `judges` ranked, and ranks as items by judges by models."""
        chosen = np.isin(self.judge, judges) & items[self.item]
        chosen &= np.bincount(self.item[chosen], minlength=len(items))[self.item] == len(judges)
        item = np.unique(self.item[chosen])
        return item, self.ranks[chosen].reshape(len(item), len(judges), len(self.models))


@dataclass(frozen=True)
class Benchmarks:
    """The benchmarks of one condition. A benchmark's owner is its author, or else its judge."""

    condition: Condition
    source: Source
    models: list[str]
    ranks: dict[str, tuple[Codes, Floats]]
    """For each owner, its items and an array of ranks, items by models."""
    reason: str
    """What the condition needs, which is reported if there is no estimate."""

    def mean_ranks(self, data: AnalysisData, among: Codes | None = None) -> dict[str, Means]:
        """Returns the models' mean ranks in each benchmark that has items, or any in `among`."""
        means = {}
        for owner, (item, ranks) in self.ranks.items():
            kept = np.ones(len(item), np.bool_) if among is None else np.isin(item, among)
            if kept.any():
                unit = data.unit_of_item[item[kept]]
                means[owner] = data.resamples.column_means(unit, *ranks[kept].T)
        return means


def self_biases(view: DatasetView) -> Iterator[SelfBias]:
    """Yields each owner's self-bias in each condition."""
    for group in benchmarks(view):
        yield from _rows(view, group)


def benchmarks(view: DatasetView) -> Iterator[Benchmarks]:
    """Yields the benchmarks of the `evaluator`, `testset` and `benchmark` conditions."""
    data = view.data
    rankings = _rankings(view)
    candidates = [data.models[model] for model in rankings.models]
    judge_of = {data.judges[judge]: judge for judge in rankings.judges}
    names, author = data.item_labels("author")
    wrote = {name: (author == k) & view.has_item for k, name in enumerate(names)}
    authors = [name for name in names if name in candidates and wrote[name].any()]

    if (unauthored := (author < 0) & view.has_item).any():
        owners = [name for name in judge_of if name in candidates]
        item, ranks = rankings.ranked_by([judge_of[name] for name in owners], unauthored)
        owned = {name: (item, ranks[:, k]) for k, name in enumerate(owners)}
        reason = "No item has every candidate rated by every judge that is also a candidate."
        yield Benchmarks("evaluator", rankings.source, candidates, owned, reason)

    neutral = [
        judge
        for name, judge in judge_of.items()
        if name not in names and not data.kin[judge, rankings.models].any()
    ]
    # Variants of one judge share one vote.
    weight = 1 / np.bincount(data.judge_group[neutral])[data.judge_group[neutral]]
    owned = {}
    for name in authors:
        item, ranks = rankings.ranked_by(neutral, wrote[name])
        owned[name] = item, weight @ ranks / max(weight.sum(), 1)
    reason = (
        "This needs a judge that wrote no items and is kin to no candidate, to rate every "
        "candidate on items by this author and by another."
    )
    yield Benchmarks("testset", rankings.source, candidates, owned, reason)

    owned = {}
    for name in authors:
        item, ranks = rankings.ranked_by([judge_of.get(name, -1)], wrote[name])
        owned[name] = item, ranks[:, 0]
    reason = "This needs this author and another to rate every candidate on their own items."
    yield Benchmarks("benchmark", rankings.source, candidates, owned, reason)


def _rows(view: DatasetView, group: Benchmarks) -> Iterator[SelfBias]:
    reason = group.reason
    if len(group.ranks) < 2:
        role = "judges" if group.condition == "evaluator" else "authors"
        reason = f"This needs at least two candidates that are also {role}."
    means = group.mean_ranks(view.data)
    for name, (item, _) in group.ranks.items():
        row = partial(SelfBias, dataset=view.dataset, model=name, n=len(item))
        others = [each for each in means if view.data.lineage.link(name, each).relation != "self"]
        if name not in means or not others:
            yield row(condition=group.condition, source=group.source, reason=view.explain(reason))
            continue
        model = group.models.index(name)
        ranks = [means[each].replicates for each in (name, *others)]
        own, peers = ranks[0][:, 0], np.mean([each[:, 0] for each in ranks[1:]], axis=0)
        own_place, peer_place = int(min_ranks(-own)[model]), int(min_ranks(-peers)[model])
        span, units = len(group.models) - 1, int(means[name].units[0])
        replicates = self_bias(np.array([each[model] for each in ranks]), 0)
        bias = bootstrap_interval(replicates, units, (-span, span))
        yield row(
            condition=group.condition,
            source=group.source,
            **tested_fields(bias, reason),
            own_rank=number(own[model]),
            peer_rank=number(peers[model]),
            own_place=own_place,
            peer_place=peer_place,
            first_only_for_itself=own_place == 1 and peer_place > 1,
        )


def _rankings(view: DatasetView) -> _Rankings:
    """Ranks the candidates by score if there are scores, and otherwise by summed votes."""
    scores, votes = view.data.scores, view.votes
    source: Source
    if (scored := view.has_item[scores.item]).any():
        item, judge, model = scores.item[scored], scores.judge[scored], scores.model[scored]
        source, sides = "scores", [(model, scores.score[scored])]
        models, judges = np.unique(model).tolist(), np.unique(judge).tolist()
        needed = len(models)
    else:
        item, judge = votes.item, votes.judge
        source, sides = "votes", [(votes.a, votes.value), (votes.b, 1 - votes.value)]
        models, judges = view.models, np.unique(view.matched_votes.judge).tolist()
        needed = math.comb(len(models), 2)
    width = len(view.data.judges)
    rating = item * width + judge
    complete = np.bincount(rating) == max(needed, 1)
    keys, kept = np.flatnonzero(complete), complete[rating]
    start = (np.cumsum(complete) - 1)[rating[kept]] * len(models)
    table = np.zeros((len(keys), len(models)))
    for model, value in sides:
        cell = start + np.searchsorted(models, model[kept])
        table += group_sums(cell, value[kept], table.size).reshape(table.shape)
    return _Rankings(source, models, judges, keys // width, keys % width, average_ranks(table))
