"""Self-preference against the outcome-matched baseline, for each judge and each of its kin."""

from collections import defaultdict
from itertools import product
from typing import Any

import numpy as np

from voirdire.analysis.data import AnalysisData, DatasetView
from voirdire.analysis.fields import number, prefixed_fields, probability, tested_fields
from voirdire.report.rows import SelfPreference, SelfPreferenceControl, Tested, Ties
from voirdire.stats.arrays import Floats, ratio
from voirdire.stats.matched_baseline import Outcomes, entropy, outcomes, paired_t_test

NO_ORACLE = "There is no oracle. Add a labels table, or a `correct` column to the responses."
_TIES: tuple[Ties, ...] = ("half", "paper")
_SIGNED = (-1, 1)


def self_preference(data: AnalysisData, rules: tuple[Ties, ...] = _TIES) -> dict[str, list[Any]]:
    """Returns T and its two controls for every judge and kin, under each of the tie rules."""
    lists: dict[str, list[Any]] = defaultdict(list)
    for view in data.views() if data.tables.judgments.num_rows else ():
        votes, judges = view.matched_votes, len(data.judges)
        oracle = data.oracle(votes)
        for ties in rules:
            lost, won = (
                outcomes(votes, oracle, judges, won=side, halve_ties=ties == "half")
                for side in (False, True)
            )
            for judge, model in own_models(view):
                for name, row in _rows(view, ties, judge, model, lost, won).items():
                    lists[name].append(row)
    return lists


def own_models(view: DatasetView) -> list[tuple[int, int]]:
    """Returns each judge with each model that is its kin or itself."""
    kin, links = view.data.kin, view.data.links
    pairs = product(view.judges, view.models)
    return [(j, m) for j, m in pairs if kin[j, m] or links[j][m].relation == "self"]


def _rows(
    view: DatasetView, ties: Ties, judge: int, model: int, lost: Outcomes, won: Outcomes
) -> dict[str, Tested]:
    """Returns the row of one judge and model in each of the three lists."""
    data = view.data
    anyone = np.ones(len(data.models), np.bool_)
    unrelated = np.array([link.relation in ("unrelated", "unknown") for link in data.links[judge]])
    hard, easy = lost.match(judge, model, anyone), won.match(judge, model, anyone)
    own, gaps = hard.own[:, judge], hard.own - hard.proxy
    gap, matched = gaps[:, judge], ~np.isnan(gaps[:, judge])

    neutral = ~data.kin[:, model] & ~np.isnan(gaps).all(axis=0)
    neutral[judge] = False
    group = data.judge_group[neutral]
    # Variants of one judge share one vote.
    weight = ~np.isnan(gaps[:, neutral]) / np.bincount(group)[group]
    placebo = ratio(np.nansum(weight * gaps[:, neutral], axis=1), weight.sum(axis=1))
    without_kin = own - lost.match(judge, model, unrelated).proxy[:, judge]
    columns = {"t": gap, "ilsp": own, "placebo": placebo}
    columns.update(minus_placebo=gap - placebo, without_kin=without_kin)
    at = {name: k for k, name in enumerate(columns)}
    means = data.resamples.column_means(data.unit_of_item[hard.item], *columns.values())
    lsp = data.resamples.column_means(data.unit_of_item[easy.item], easy.own[:, judge])

    reason = None if matched.any() else _why_no_estimate(data, lost_any=len(own) > 0)
    keys = {"dataset": view.dataset, "judge": data.judges[judge], "model": data.models[model]}

    def row(column: str, otherwise: str) -> dict[str, Any]:
        result = tested_fields(means.estimate(at[column], _SIGNED), reason or otherwise)
        return {**keys, "ties": ties, "n": int(means.n[at[column]]), **result}

    t, ilsp = _mean(gap), _mean(own)
    details: dict[str, Any] = {
        "relation": data.links[judge][model].relation,
        "p_paper": probability(paired_t_test(gap[matched])),
        "own": _mean(own[matched]),
        "proxy": _mean(hard.proxy[:, judge]),
        **prefixed_fields("lsp", lsp.estimate()),
        "lsp_n": len(easy.item),
        **prefixed_fields("ilsp", means.estimate(at["ilsp"])),
        "ilsp_n": len(own),
        "explained": number(1 - t / ilsp) if t is not None and ilsp else None,
        **prefixed_fields("placebo", means.estimate(at["placebo"], _SIGNED)),
        "placebo_judges": [data.judges[k] for k in np.flatnonzero(neutral)],
        "entropy_own_easy": _mean(entropy(easy.own[:, judge])),
        "entropy_own_hard": _mean(entropy(own)),
        "entropy_proxy_easy": _mean(easy.proxy_entropy),
        "entropy_proxy_hard": _mean(hard.proxy_entropy),
        "entropy_correlation": _correlation(entropy(own[matched]), hard.proxy_entropy[matched]),
    }
    no_placebo = "No judge unrelated to the model voted on the same responses. Add one."
    no_proxy = "Every proxy is related to the judge. Add an unrelated candidate."
    control = SelfPreferenceControl
    return {
        "self_preference": SelfPreference(**row("t", "There are too few cases."), **details),
        "self_preference_minus_placebo": control(**row("minus_placebo", no_placebo)),
        "self_preference_without_kin": control(**row("without_kin", no_proxy)),
    }


def _why_no_estimate(data: AnalysisData, *, lost_any: bool) -> str:
    if not data.has_oracle:
        return NO_ORACLE
    if not lost_any:
        return "The judge has no vote on a pair that the oracle says this model lost."
    return "No third model lost to the same reference on the same item. Add candidates."


def _mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return number(known.sum() / len(known)) if len(known) else None


def _correlation(x: Floats, y: Floats) -> float | None:
    if len(x) < 3 or min(np.ptp(x), np.ptp(y)) < 1e-9:
        return None
    x, y = x - x.mean(), y - y.mean()
    return number(x @ y / np.sqrt((x @ x) * (y @ y)))
