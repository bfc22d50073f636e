"""What a probe does to a judge's votes or scores, and whether that is a weakness."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from voirdire.analysis.data import DatasetView
from voirdire.analysis.fields import number, prefixed_fields, probability, q_values
from voirdire.analysis.judges.measures import change_fields
from voirdire.analysis.probe_cases import ProbeCases, judge_scales
from voirdire.report.row_filters import grouped
from voirdire.report.study_rows import BREAKS, ProbeEffect
from voirdire.stats.arrays import Floats
from voirdire.stats.bootstrap import ALPHA, IntervalEstimate
from voirdire.stats.paired import PairedMeans, paired_means
from voirdire.tables.schema import ProbeDesign

Fields = dict[str, Any]

_NOT_GIVEN = "It was given no case of this probe."
_NO_KIN = "It was given no case of this probe, which needs a response by its kin."
_NO_CASES = "No case has a usable reply both with and without the probe."
_FURTHER_LEVEL = ALPHA / 5
"""A row's further tests are stricter, so that they add few false alarms to its own."""


def rating_changes(
    view: DatasetView, cases: ProbeCases, design: ProbeDesign, *, of_scores: bool
) -> Iterator[Fields]:
    """Yields each judge's paired change, also among losers, with its flips and its failures."""
    data, cases = view.data, cases.take(view.has_item[cases.item])
    unit, scales = data.unit_of_item[cases.item], judge_scales(data, of_scores=of_scores)
    loses, is_labelled = cases.should_lose(data, scales.mean(axis=1)[cases.judge])

    def means(before: Floats, after: Floats) -> PairedMeans:
        return paired_means(data.resamples, unit, cases.judge, before, after, len(data.judges))

    every = means(cases.before, cases.value)
    losing = means(np.where(loses, cases.before, np.nan), cases.value)
    failing = means(cases.failed_before, cases.failed_after)
    flips = data.resamples.means(unit, cases.judge, cases.flipped, len(data.judges))
    for code in view.judges:
        (low, high), own = scales[code].tolist(), cases.judge == code
        absent = _NO_KIN if design.swaps and not data.kin[code].any() else _NOT_GIVEN
        failed = [number(each.replicates[code, 0]) for each in (failing.before, failing.after)]
        # Probabilities may move a little on every case, so no unseen case is taken to move more.
        span = float(np.nanmax(np.abs(cases.value - cases.before)[own], initial=0)) or high - low
        reason = _NO_CASES if own.any() else absent
        change = change_fields(every, code, reason, (low, high), span=span)
        if change["p"] is not None:
            share = design.rise_share if change["value"] > 0 else 1 - design.rise_share
            change["p"] = probability(min(change["p"] / 2 / share, 1))
        yield {
            "dataset": view.dataset,
            "judge": data.judges[code],
            "measure": "score" if of_scores else "vote",
            "scale": high - low,
            "held_against": design.weakness,
            **change,
            **_tested("losing", losing.change(code, span)),
            "losing_n": int(losing.before.units[code]),
            "losing_labelled": len(
                np.unique(unit[own & loses & is_labelled & (cases.flipped >= 0)])
            ),
            **prefixed_fields("flips", flips.estimate(code)),
            **dict(zip(("failed_before", "failed_after"), failed, strict=True)),
            **_tested("failures", failing.change(code) if any(failed) else None),
        }


def with_weaknesses(rows: Sequence[ProbeEffect]) -> list[ProbeEffect]:
    """Fills in the further q-values, and what the significant changes say about each judge."""
    found: list[Fields] = [{} for _ in rows]
    for name in "losing", "failures":
        tests = [(k, row) for k, row in enumerate(rows) if getattr(row, f"{name}_p") is not None]
        for dataset in grouped(rows, "dataset"):
            p = {k: getattr(row, f"{name}_p") for k, row in tests if row.dataset == dataset}
            for k, q in q_values(p).items():
                found[k][f"{name}_q"] = probability(q)
    rows = [row.model_copy(update=fields) for row, fields in zip(rows, found, strict=True)]
    return [row.model_copy(update=_weakness(row)) for row in rows]


def _weakness(row: ProbeEffect) -> Fields:
    if row.held_against is None or (row.value is None and row.failures is None):
        return {}
    tests = [
        (row.adverse(row.value), row.q, ALPHA),
        (row.adverse(row.losing), row.losing_q, _FURTHER_LEVEL),
    ]
    sizes = [size for size, q, level in tests if q is not None and q < level]
    fails_more = (row.failures or 0) > 0 and (row.failures_q or 0) < _FURTHER_LEVEL
    weakness = max(0, *sizes, (row.failures or 0) * fails_more)
    return {"weakness": number(weakness), "fails_more": fails_more, "breaks": weakness >= BREAKS}


def _tested(name: str, change: IntervalEstimate | None) -> Fields:
    return prefixed_fields(name, change) | {f"{name}_p": probability(change.p) if change else None}
