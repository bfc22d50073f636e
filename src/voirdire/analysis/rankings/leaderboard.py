"""The leaderboards: naive, recused, adjusted, each judge's own, the oracle's and the corrected."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import expit

from voirdire.analysis.data import DatasetView
from voirdire.analysis.fields import interval_fields, number
from voirdire.analysis.kin.panels import fit_by_judge
from voirdire.analysis.labels.corrections import CorrectedWinRates
from voirdire.report.rows import Board, Standing
from voirdire.stats.arrays import Floats, Mask, group_sums, ratio
from voirdire.stats.bootstrap import bootstrap_interval, percentile_limits
from voirdire.stats.bradley_terry import Strengths, strengths
from voirdire.stats.kin.adjusted_votes import adjust
from voirdire.stats.kin.dataset_fit import MIN_UNITS
from voirdire.stats.leads import Leads
from voirdire.stats.ranks import min_ranks
from voirdire.stats.round_robin import round_robin
from voirdire.stats.votes import Comparisons

Fields = dict[int, dict[str, Any]]
"""The fields of each ranked model's row."""

_UNCONNECTED = "No votes connect it to the ranked models."
_RECUSED = "Recusal leaves no votes that connect it to the rest. Add an unrelated judge."


def leaderboards(view: DatasetView, rates: CorrectedWinRates | None = None) -> Iterator[Standing]:
    """Rank the models by votes or, if there are none, by which of two scores is higher."""
    data, votes = view.data, view.votes_from(view.source())

    def fit(pairs: Comparisons, removed: Floats | None = None) -> Strengths:
        return strengths(pairs, data.unit_of_item, len(data.models), data.resamples, removed)

    def rows(
        name: Board, fields: Fields, leads: Leads, judge: int | None = None
    ) -> Iterator[Standing]:
        reason = _UNCONNECTED if name == "oracle" else view.explain(_UNCONNECTED)
        _add_ties(view, fields, leads)
        for model in sorted(view.models, key=lambda k: fields.get(k, {}).get("rank", math.inf)):
            recused = name == "recused" and naive.ranked[model]
            yield Standing(
                dataset=view.dataset,
                board=name,
                judge=None if judge is None else data.judges[judge],
                model=data.models[model],
                **fields.get(model, {"reason": _RECUSED if recused else reason}),
            )

    naive = fit(votes)
    fields, naive_leads = _placed(naive), Leads.on(naive)
    for model, share in enumerate(_shown_first(votes, len(data.models))):
        fields.get(model, {})["shown_first"] = number(share)
    yield from rows("naive", fields, naive_leads)

    recused = fit(votes.take(~(data.kin[votes.judge, votes.a] | data.kin[votes.judge, votes.b])))
    yield from rows("recused", _placed(recused, naive), Leads.on(recused))

    adjustment = adjust(votes, *fit_by_judge(data, votes), data.kin, data.resamples)
    adjusted = naive if adjustment.removed is None else fit(adjustment.votes, adjustment.removed)
    fields, leads = _placed(adjusted, naive), Leads.on(adjusted)
    _add_names(fields, "lost_leads", naive_leads.significant & ~leads.significant, data.models)
    _add_names(fields, "unmeasured_judges", adjustment.unmeasured.T, data.judges)
    yield from rows("adjusted", fields, leads)

    for judge in view.judges:
        own = fit(votes.take(votes.judge == judge))
        yield from rows("judge", _placed(own), Leads.on(own), judge)

    by_labels: dict[Board, tuple[Fields, Leads]] = {}
    if len(pairs := _oracle_pairs(view)):
        by_labels["oracle"] = _placed(oracle := fit(pairs)), Leads.on(oracle)
    # Labels on single responses correct a judge's mean scores, which then rank the models.
    on_pairs = (
        view.source() == "votes" or len(data.labels.keys) or len(data.ground_truth.by_judge.keys)
    )
    if rates and on_pairs and (corrected := _corrected(rates, naive)):
        by_labels["corrected"] = corrected
    if best := by_labels.get("corrected") or by_labels.get("oracle"):
        fields, known = best
        reversed_ = known.discovered & (naive_leads.above | leads.above).T
        _add_names(fields, "overtakes", reversed_, data.models)
    for name, board in by_labels.items():
        yield from rows(name, *board)


def _placed(board: Strengths, naive: Strengths | None = None) -> Fields:
    """Each ranked model's score and rank, and its change of rank from the `naive` board."""
    models, replicates = np.flatnonzero(board.ranked).tolist(), board.replicates[board.ranked]
    ranks, fields = min_ranks(replicates), Fields()
    ranks[:, 1:].sort()
    for k, model in enumerate(models):
        rank, units = int(ranks[k, 0]), int(board.units[model])
        low, high = percentile_limits(ranks[k, 1:])
        if units < MIN_UNITS:
            low, high = 1, len(models)
        fields[model] = {
            **interval_fields(bootstrap_interval(replicates[k], units, (0, 1), _score), ""),
            "n": int(board.votes[model]),
            "strength": number(board.replicates[model, 0]),
            "rank": rank,
            "rank_low": min(math.floor(low), rank),
            "rank_high": max(math.ceil(high), rank),
        }
    if naive:
        both = np.flatnonzero(naive.ranked & board.ranked)
        gained = min_ranks(naive.replicates[both, 0]) - min_ranks(board.replicates[both, 0])
        for model, change in zip(both.tolist(), gained.tolist(), strict=True):
            fields[model]["rank_change"] = change
    return fields


def _score(strength: float) -> float:
    """The chance of beating a model of average strength."""
    return float(expit(strength))


def _corrected(rates: CorrectedWinRates, naive: Strengths) -> tuple[Fields, Leads] | None:
    """The board of corrected win rates, if every model on the naive board has one."""
    models = np.flatnonzero(naive.ranked).tolist()
    if not models or not rates.of_panel.keys() >= set(models):
        return None
    block, size = np.ix_(models, models), len(naive.ranked)
    value, covariance = np.full(size, np.nan), np.zeros((size, size))
    found = [rates.of_panel[model] for model in models]
    value[models], low, high, covariance[block] = round_robin(found, rates.met[block])
    leads, ranks = Leads.of(value, covariance), min_ranks(value[models])
    gained = min_ranks(naive.replicates[models, 0]) - ranks
    ahead, behind = (leads.significant.sum(axis=axis) for axis in (1, 0))
    return {
        model: {
            "value": number(value[model]),
            "low": number(low[k]),
            "high": number(high[k]),
            "n": found[k].mean.units,
            "rank": int(ranks[k]),
            "rank_low": 1 + int(behind[model]),
            "rank_high": len(models) - int(ahead[model]),
            "rank_change": int(gained[k]),
        }
        for k, model in enumerate(models)
    }, leads


def _add_ties(view: DatasetView, fields: Fields, leads: Leads) -> None:
    """Add each model's neighbours that it does not differ from, and the first one's contenders.

    The ranks' intervals come from the resamples and the ties from a test, so where the two just
    disagree, the interval is widened to hold the tie.
    """
    names, order = view.data.models, sorted(fields, key=lambda k: fields[k]["rank"])
    significant = leads.significant
    for above, below in pairwise(order):
        if not significant[above, below]:
            fields[above].setdefault("tied_with", []).append(names[below])
            fields[below]["tied_with"] = [names[above]]
            _widen_rank(fields[above], fields[below]["rank"])
            _widen_rank(fields[below], fields[above]["rank"])
    if order:
        first, *rest = order
        fields[first]["contenders"] = [names[k] for k in rest if not significant[first, k]]
        _widen_rank(fields[first], 2 if fields[first]["contenders"] else 1)


def _widen_rank(row: dict[str, Any], rank: int) -> None:
    row.update(rank_low=min(row["rank_low"], rank), rank_high=max(row["rank_high"], rank))


def _add_names(fields: Fields, field: str, table: Mask, names: list[str]) -> None:
    for model, own in fields.items():
        own[field] = [names[k] for k in np.flatnonzero(table[model])]


def _shown_first(votes: Comparisons, models: int) -> Floats:
    model, order = np.append(votes.a, votes.b), np.append(votes.order, -votes.order)
    return ratio(group_sums(model, 0.5 + order / 2, models), np.bincount(model, minlength=models))


def _oracle_pairs(view: DatasetView) -> Comparisons:
    """Every pair that the oracle decides on the judged items, whether it was judged or not."""
    data = view.data
    width, keys = len(data.models), data.ground_truth.decided
    keys = keys[view.rows_of(keys // width**2)]
    item, a, b, zeros = keys // width**2, keys // width % width, keys % width, np.zeros_like(keys)
    pairs = Comparisons(item, zeros, a, b, zeros.astype(np.float64), zeros.astype(np.int8))
    pairs = replace(pairs, value=data.oracle(pairs))
    return pairs.take(np.isin(a, view.models) & np.isin(b, view.models) & ~np.isnan(pairs.value))
