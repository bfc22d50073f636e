"""Win rates corrected by labels: from all the judges together, and from each one."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.fields import corrected_fields, prefixed_fields, with_gap_q
from voirdire.analysis.labels.references import Cases, Preferences
from voirdire.analysis.labels.sample_check import NEARLY_ALL, SampleCheck
from voirdire.analysis.rankings.opponent_weights import UNMET
from voirdire.analysis.rankings.win_rates import raw_win_rates
from voirdire.report.win_rate_rows import CorrectedWinRate
from voirdire.stats import ppi
from voirdire.stats.arrays import Codes, Floats, Mask, centred, count_distinct, recoded
from voirdire.stats.bootstrap import Means
from voirdire.stats.influence import Linearised, weighted_mean
from voirdire.stats.votes import thirds

_FEW_IN_STRATUM = (
    "The labels were picked by the judge's vote, and some kind of vote has under "
    f"{ppi.MIN_IN_STRATUM} of them. Label some pairs of each kind: for either model, and split."
)


@dataclass(frozen=True)
class Correction:
    """What the labels say of some cases."""

    found: ppi.Corrected | None
    raw: Linearised
    label: Floats
    """The labels that were used, or NaN."""
    label_weight: Floats
    """How many cases each of them stands for, relative to the others."""
    units: int
    reason: str
    """Why nothing was found."""


def correct(data: AnalysisData, cases: Cases, check: SampleCheck) -> Correction:
    """Corrects the cases' mean vote, weighting labels that were picked by vote or unevenly."""
    unit, reason, strata = cases.unit, "", None
    label = cases.references.get("labels", np.full(len(unit), np.nan))
    if not np.isnan(cases.picked).all():
        every = np.where(np.isnan(label), cases.picked, label)
        if ppi.covers_strata(unit, thirds(cases.said), ~np.isnan(every)):
            label, strata = every, thirds(cases.said)
        else:
            reason = _FEW_IN_STRATUM
    labelled = ~np.isnan(label)
    units, found = count_distinct(unit[labelled]), None
    shares = np.ones(len(unit)) if strata is None else ppi.inverse_shares(strata, labelled)
    odd = _unevenness(data, cases, label, strata, check) if units >= ppi.MIN_UNITS else None
    if odd and strata is None:
        group = recoded(data.dataset_of_item[cases.item] * len(data.models) + cases.opponent)[1]
        shares = ppi.inverse_shares(group, labelled)
        if np.mean(shares > 0) >= NEARLY_ALL and ppi.covers_strata(unit, group, labelled):
            odd = None
    if odd:
        reason = (
            f"The labels leave out part of what was judged: among the labelled pairs, {odd}. Label "
            "random pairs of every dataset and opponent."
        )
    elif strata is None:
        found = ppi.ppi_mean(unit, cases.predicted, label, cases.weight, shares)
    else:
        found = ppi.stratified_mean(unit, strata, cases.predicted, label, cases.weight, (0, 1))
    reason = reason or _doubt(data, cases) or too_few("labels", units, ppi.MIN_UNITS)
    raw = weighted_mean(unit, cases.vote, cases.weight)
    return Correction(found, raw, label, shares * cases.weight, units, reason)


def gap_terms(data: AnalysisData, cases: Cases, check: SampleCheck) -> Floats:
    """Returns a term for each case, whose mean is the gap from the random labels, or else NaN.

    Two judges' terms on the same cases give the paired change in that gap.
    """
    result = correct(data, replace(cases, picked=cases.picked * np.nan), check)
    if result.found is None:
        return np.full(len(cases.unit), np.nan)
    fitted = result.found.mean.value + (result.found.weight or 0) * (cases.vote - cases.vote.mean())
    share = result.label_weight / result.label_weight[~np.isnan(result.label)].sum()
    return np.asarray(
        cases.vote - fitted - len(share) * share * np.nan_to_num(result.label - fitted)
    )


def too_few(reference: str, units: int, needed: int) -> str:
    return f"The {reference} cover only {units} of the items, and at least {needed} are needed."


class CorrectedWinRates:
    """The corrected win rates of one view. The panel's leave out the judges `at_chance`."""

    def __init__(self, preferences: Preferences, at_chance: Collection[int] = ()) -> None:
        self._preferences, data, view = preferences, preferences.data, preferences.view
        self.rows: list[CorrectedWinRate] = []
        self.of_panel: dict[int, ppi.Corrected] = {}
        self.met = np.zeros((len(data.models),) * 2)
        """The weight of the cases that set each two models against each other."""
        is_doubted = any(view.dataset in (None, name) for name, _ in data.doubts)
        if not ("labels" in preferences.references or preferences.picked or is_doubted):
            return
        self._check = SampleCheck(data, preferences.cell_count)
        panel, by_model = preferences.panel(at_chance)
        self._add(None, by_model, *raw_win_rates(view, panel))
        raw, unmet = raw_win_rates(view, preferences.votes)
        for judge in view.judges:
            self._add(judge, preferences.by_model(judge), raw, unmet)

    def _add(
        self,
        judge: int | None,
        by_model: Iterator[tuple[int, Cases]],
        raw: Means,
        unmet: Mask | None,
    ) -> None:
        """Adds one judge's rows or, for None, the panel's, whose raw rates are those of judge 0."""
        data, view, rows = self._preferences.data, self._preferences.view, []
        for model, cases in by_model:
            cell = (judge or 0) * len(data.models) + model
            result = correct(data, cases, self._check)
            fields: dict[str, Any] = {"reason": UNMET}
            if unmet is None or not unmet[cell]:
                fields = _fields(cases, result) | prefixed_fields("raw", raw.estimate(cell))
                if judge is None and result.found:
                    self.of_panel[model] = result.found
                    self.met[model] = np.bincount(cases.opponent, cases.weight, len(self.met))
            row = CorrectedWinRate(
                dataset=view.dataset,
                judge=None if judge is None else data.judges[judge],
                model=data.models[model],
                source=view.source() if judge is None else self._preferences.source[judge],
                opponent=data.models[cases.opponent[0]] if cases.has_one_opponent else None,
                n=result.units,
                judged=int(raw.units[cell]),
                **fields,
            )
            rows.append(row)
        self.rows += with_gap_q(rows)


def _fields(cases: Cases, result: Correction) -> dict[str, Any]:
    unmarked = cases.unmarked[~np.isnan(result.label)].any()
    fields = corrected_fields(result.found, result.raw, result.reason, unmarked=bool(unmarked))
    if result.found and cases.has_one_opponent:
        fields["more_labels"] = result.found.more_units
    return fields


def _unevenness(
    data: AnalysisData, cases: Cases, label: Floats, strata: Codes | None, check: SampleCheck
) -> str | None:
    """Says which dataset or opponent has more or fewer of the labels than chance allows."""
    if (labelled := ~np.isnan(label)).all():
        return None
    features = check.shares("dataset", data.datasets, data.dataset_of_item[cases.item])
    features |= check.shares("opponent", data.models, cases.opponent)
    features["the strength of the opponents"] = centred(cases.vote, cases.opponent) - cases.vote
    if strata is not None:
        features = {name: centred(each, strata) for name, each in features.items()}
    return check.oddity(cases.unit, labelled, features)


def _doubt(data: AnalysisData, cases: Cases) -> str | None:
    """Returns why some of the cases' labels were left out, if any were."""
    if not data.doubts:
        return None
    datasets = {data.datasets[k] for k in np.unique(data.dataset_of_item[cases.item])}
    models = {data.models[k] for k in np.union1d(cases.model, cases.opponent)}
    return next((why for (d, m), why in data.doubts.items() if d in datasets and m in models), None)
