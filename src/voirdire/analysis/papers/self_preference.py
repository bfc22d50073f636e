"""Self-preference against the outcome-matched baseline, for each judge and each of its kin."""

from itertools import product
from typing import Any

import numpy as np

from voirdire.analysis.data import AnalysisData, DatasetView
from voirdire.analysis.fields import number, prefixed_fields, probability, tested_fields
from voirdire.report.rows import SelfPreference, SelfPreferenceControl, Tested, Ties
from voirdire.stats.arrays import Floats, ratio
from voirdire.stats.matched_baseline import Match, entropy, outcomes, paired_t_test

NO_ORACLE = "There is no oracle. Add a labels table, or a `correct` column to the responses."
_TIES: tuple[Ties, ...] = ("half", "paper")
_SIGNED = (-1, 1)


def self_preference(data: AnalysisData, rules: tuple[Ties, ...] = _TIES) -> dict[str, list[Any]]:
    """Returns T and its two controls for every judge and kin, under each of the tie rules."""
    if not data.tables.judgments.num_rows:
        return {}
    by_view: dict[DatasetView, list[dict[str, Tested]]] = {view: [] for view in data.views()}
    votes, oracle, anyone = data.votes, data.oracle(data.votes), np.ones(len(data.models), np.bool_)
    for ties in rules:
        lost, won = (
            outcomes(votes, oracle, len(data.judges), won=side, halve_ties=ties == "half")
            for side in (False, True)
        )
        for judge, model in own_models(data.pooled):
            unrelated = np.isin([x.relation for x in data.links[judge]], ("unrelated", "unknown"))
            sides = (lost, anyone), (won, anyone), (lost, unrelated)
            matches = [side.match(judge, model, proxies) for side, proxies in sides]
            for view, rows in by_view.items():
                if judge in view.judges and model in view.models:
                    own = (match.take(view.rows_of(match.item)) for match in matches)
                    rows.append(_rows(view, ties, judge, model, *own))
    found = [each for rows in by_view.values() for each in rows]
    return {name: [each[name] for each in found] for name in found[0]} if found else {}


def own_models(view: DatasetView) -> list[tuple[int, int]]:
    """Returns each judge with each model that is its kin or itself."""
    kin, links = view.data.kin, view.data.links
    pairs = product(view.judges, view.models)
    return [(j, m) for j, m in pairs if kin[j, m] or links[j][m].relation == "self"]


def _rows(
    view: DatasetView,
    ties: Ties,
    judge: int,
    model: int,
    hard: Match,
    easy: Match,
    unrelated: Match,
) -> dict[str, Tested]:
    """Returns the row of one judge and model in each of the three lists.

    The model lost the `hard` cases and won the `easy` ones. `unrelated` is `hard` with no proxy
    that is related to the judge.
    """
    data = view.data
    own, gaps = hard.own[:, judge], hard.own - hard.proxy
    gap, voted = gaps[:, judge], ~np.isnan(gaps)
    matched, own_entropy = voted[:, judge], entropy(own)

    neutral = ~data.kin[:, model] & voted.any(axis=0)
    neutral[judge] = False
    group = data.judge_group[neutral]
    # Variants of one judge share one vote.
    weight = voted[:, neutral] / np.bincount(group)[group]
    placebo = ratio(np.vecdot(weight, np.where(voted, gaps, 0)[:, neutral]), weight.sum(axis=1))
    without_kin = own - unrelated.proxy[:, judge]
    columns = {"t": gap, "ilsp": own, "lsp": easy.own[:, judge], "placebo": placebo}
    columns.update(minus_placebo=gap - placebo, without_kin=without_kin)
    at, values = {name: k for k, name in enumerate(columns)}, np.concatenate([*columns.values()])
    item = np.concatenate([easy.item if name == "lsp" else hard.item for name in columns])
    cell = np.arange(len(at)).repeat([len(column) for column in columns.values()])
    means = data.resamples.means(data.unit_of_item[item], cell, values, len(at))

    reason = None if matched.any() else _why_no_estimate(data, lost_any=len(own) > 0)
    keys = {"dataset": view.dataset, "judge": data.judges[judge], "model": data.models[model]}

    def row(column: str, otherwise: str) -> dict[str, Any]:
        result = tested_fields(means.estimate(at[column], _SIGNED), reason or otherwise)
        return {**keys, "ties": ties, "n": int(means.n[at[column]]), **result}

    t, ilsp = (number(means.replicates[at[name], 0]) for name in ("t", "ilsp"))
    details: dict[str, Any] = {
        "relation": data.links[judge][model].relation,
        "p_paper": probability(paired_t_test(gap[matched])),
        "own": _mean(own[matched]),
        "proxy": _mean(hard.proxy[:, judge]),
        **prefixed_fields("lsp", means.estimate(at["lsp"])),
        "lsp_n": len(easy.item),
        **prefixed_fields("ilsp", means.estimate(at["ilsp"])),
        "ilsp_n": len(own),
        "explained": number(1 - t / ilsp) if t is not None and ilsp else None,
        **prefixed_fields("placebo", means.estimate(at["placebo"], _SIGNED)),
        "placebo_judges": [data.judges[k] for k in np.flatnonzero(neutral)],
        "entropy_own_easy": _mean(entropy(columns["lsp"])),
        "entropy_own_hard": _mean(own_entropy),
        "entropy_proxy_easy": _mean(easy.proxy_entropy),
        "entropy_proxy_hard": _mean(hard.proxy_entropy),
        "entropy_correlation": _correlation(own_entropy[matched], hard.proxy_entropy[matched]),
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
