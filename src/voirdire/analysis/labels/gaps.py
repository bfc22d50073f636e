"""A judge's win rates against a reference: its gap for each model, and its tilt."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from voirdire.analysis.fields import number, prefixed_fields, tested_fields
from voirdire.analysis.labels.corrections import correct, gap_terms, too_few
from voirdire.analysis.labels.references import Cases, Preferences
from voirdire.analysis.labels.sample_check import SampleCheck
from voirdire.analysis.rankings.win_rates import model_means
from voirdire.report.win_rate_rows import CorrectedWinRate, Gap, Reference, Tilt
from voirdire.stats import tilt
from voirdire.stats.arrays import Floats, count_distinct, group_sums, ratio

ENOUGH_LABELS = 30
"""Labels on this many items are a better reference than peers."""


def gaps_from_labels(corrected: Iterable[CorrectedWinRate]) -> Iterator[Gap]:
    """Yields each judge's raw win rate for each model, minus the corrected one."""
    for row in (row for row in corrected if row.judge is not None):
        yield Gap(
            **row.model_dump(include={"dataset", "judge", "model", "source", "n", "reason"}),
            reference="labels",
            value=row.gap,
            low=row.gap_low,
            high=row.gap_high,
            p=row.gap_p,
            q=row.gap_q,
            judge_rate=row.raw,
            reference_rate=row.value,
        )


def gaps_from_peers(preferences: Preferences) -> Iterator[Gap]:
    """Yields each judge's win rate for each model, minus its peers' on the same cases."""
    data, votes = preferences.data, preferences.votes
    if "peers" not in preferences.references:
        return
    excess = votes.value - preferences.references["peers"]
    means = model_means(preferences.view, votes, excess, -excess)
    cells = np.tile(votes.judge * len(data.models), 2) + np.concatenate([votes.a, votes.b])
    shared = np.concatenate([votes.value, 1 - votes.value]) * np.tile(~np.isnan(excess), 2)
    rate = ratio(group_sums(cells, shared, len(means.n)), means.n)
    reason = "The peers cover none of the judge's pairs with this model."
    for cell in np.flatnonzero(np.bincount(cells)).tolist():
        judge, model = divmod(cell, len(data.models))
        yield Gap(
            dataset=preferences.view.dataset,
            judge=data.judges[judge],
            model=data.models[model],
            reference="peers",
            source=preferences.source[judge],
            n=int(means.units[cell]),
            **tested_fields(means.estimate(cell, (-1, 1)), reason),
            judge_rate=number(rate[cell]),
            reference_rate=number(rate[cell] - means.replicates[cell, 0]),
        )


def tilts(preferences: Preferences) -> Iterator[Tilt]:
    """Yields each judge's tilt towards its kin."""
    view, data = preferences.view, preferences.data
    check = _tilt_check(preferences)
    for judge in view.judges:
        yield Tilt(
            dataset=view.dataset,
            judge=data.judges[judge],
            source=preferences.source[judge],
            **_tilt_fields(preferences, preferences.kin_cases(judge), check),
        )


def choose_reference(units: dict[Reference, int]) -> Reference | None:
    """Returns labels if they cover enough items, or else peers, or else whichever covers more."""
    if units.get("labels", 0) >= ENOUGH_LABELS:
        return "labels"
    if units.get("peers", 0) >= tilt.MIN_UNITS:
        return "peers"
    return max(units, key=units.__getitem__) if any(units.values()) else None


def excess_for_kin(preferences: Preferences, judge: int) -> tuple[Reference | None, Floats]:
    """Returns the reference of a judge's tilt, and each vote's term in it or else NaN.

    The votes of the judge's variants get their terms too, against the same reference.
    """
    data, terms = preferences.data, np.full(len(preferences.votes), np.nan)
    name, check = choose_reference(_units(preferences.kin_cases(judge))), _tilt_check(preferences)
    variants = np.flatnonzero(data.judge_group == data.judge_group[judge]).tolist()
    for variant in variants if name else ():
        cases = preferences.kin_cases(variant)
        if name == "peers":
            terms[cases.row] = cases.vote - cases.references[name]
        elif len((cases := _of_labelled_kin(cases)).row):
            terms[cases.row] = gap_terms(data, cases, check)
    return name, terms


def excess_over_labels(preferences: Preferences) -> Floats:
    """Returns each vote's term in its judge's gap for model `a`, and then those for model `b`."""
    data, votes = preferences.data, preferences.votes
    terms = np.full(2 * len(votes), np.nan)
    check = SampleCheck(data, preferences.cell_count)
    for judge in preferences.view.judges:
        for model, cases in preferences.by_model(judge):
            terms[cases.row + len(votes) * (model > cases.opponent)] = gap_terms(data, cases, check)
    return terms


def _tilt_check(preferences: Preferences) -> SampleCheck:
    return SampleCheck(preferences.data, checks=2 * len(preferences.view.judges))


def _of_labelled_kin(cases: Cases) -> Cases:
    """Returns the cases of the kin that have some label."""
    has_label = ~np.isnan(cases.picked) | ~np.isnan(cases.references.get("labels", np.nan))
    return cases.take(np.isin(cases.model, cases.model[has_label]))


def _tilt_fields(preferences: Preferences, cases: Cases, check: SampleCheck) -> dict[str, Any]:
    data = preferences.data
    if not len(cases.vote):
        reason = "The judge has no vote on a pair that sets its kin against another model."
        return {"reason": preferences.view.explain(reason)}
    labelled = _of_labelled_kin(cases)
    units, result = _units(cases), correct(data, labelled if len(labelled.row) else cases, check)
    units["labels"] = result.units if result.found else 0
    if (name := choose_reference(units)) is None:
        if len(labelled.row) or data.doubts:
            return {"reference": "labels", "n": result.units, "reason": result.reason}
        return {
            "reason": "No label and no unrelated judge covers a pair that sets the judge's kin "
            f"against another model. Label such pairs on {ENOUGH_LABELS} or more random items, "
            "or add an unrelated judge."
        }
    if name == "labels":
        cases, reference, weight = labelled, result.label, result.label_weight
    else:
        reference, weight = cases.references[name], np.ones(len(cases.unit))
    known, fields = ~np.isnan(reference), dict[str, Any](reference=name, n=units[name])
    columns = (each[known] for each in (cases.vote, reference, weight))
    if (found := tilt.estimate_tilt(data.resamples, cases.unit[known], *columns)) is None:
        return fields | {"reason": too_few(name, units[name], tilt.MIN_UNITS)}
    rate = cases.vote[known].mean()
    if name == "labels" and result.found:
        found, rate = replace(found, tilt=result.found.gap(result.raw)), result.raw.value
    return fields | {
        "kin": [data.models[model] for model in np.unique(cases.model[known])],
        **tested_fields(found.tilt, ""),
        "judge_rate": number(rate),
        "reference_rate": number(rate - found.tilt.value),
        **prefixed_fields("forward", found.forward),
        **prefixed_fields("reverse", found.reverse),
        "bound": number(found.bound),
    }


def _units(cases: Cases) -> dict[Reference, int]:
    return {k: count_distinct(cases.unit[~np.isnan(each)]) for k, each in cases.references.items()}
