"""How the judges' scores differ from the labels, and one person's labels from another's."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from voirdire.analysis.data import DatasetView
from voirdire.analysis.fields import interval_fields, prefixed_fields
from voirdire.analysis.scores.samples import CriterionSamples, Sample
from voirdire.analysis.scores.verdicts import NO_CRITERION, as_verdicts, is_pass_fail, score_range
from voirdire.report.score_rows import AnnotatorAgreement, ErrorKind, ErrorRate, LabelAgreement
from voirdire.stats.arrays import Codes, Floats, Mask, count_distinct
from voirdire.stats.bootstrap import IntervalEstimate
from voirdire.stats.influence import (
    Bounds,
    Linearised,
    difference,
    pearson_correlation,
    weighted_mean,
)
from voirdire.stats.kappa import pass_fail_kappa
from voirdire.stats.ppi import MIN_UNITS

ENOUGH_FOR_CHANCE = 30
"""Nothing is said about chance from labels on fewer items."""
NO_LABELS = "No response that the judge scored has a label."

_USEFUL = 0.3
"""A judge is at chance only if its interval rules out this correlation, or Youden's J."""
_CLOSE = 1 / 8
"""Two scores agree if they differ by no more than this share of the scale."""
_MAX_CONTRASTED = 20
_TRUTH: dict[ErrorKind, int] = {"false_pass": 0, "false_fail": 1}


@dataclass(frozen=True)
class Verdicts:
    """The labelled cases of one judge. For passes and fails, a score is rounded to a verdict."""

    unit: Codes
    model: Codes
    score: Floats
    label: Floats
    weight: Floats

    @classmethod
    def of(cls, samples: list[Sample], pass_fail: bool) -> "Verdicts":
        parts = [
            (s.unit, s.cases.model, s.cases.score, s.cases.label, s.label_weight) for s in samples
        ]
        unit, model, score, label, weight = map(np.concatenate, zip(*parts, strict=True))
        found = cls(unit, model, as_verdicts(score) if pass_fail else score, label, weight)
        # Where people split evenly, there is no truth for the judge to miss.
        return found.take((label == 0) | (label == 1) if pass_fail else ~np.isnan(label))

    def take(self, chosen: Mask) -> "Verdicts":
        if len(rows := np.flatnonzero(chosen)) == len(chosen):
            return self
        return Verdicts(**{name: column[rows] for name, column in vars(self).items()})

    def error_rate(self, kind: ErrorKind) -> Linearised | None:
        own = self.take(self.label == _TRUTH[kind])
        wrong = np.abs(own.score - own.label)
        return weighted_mean(own.unit, wrong, own.weight) if len(wrong) else None


def judge_errors(samples: CriterionSamples) -> tuple[list[LabelAgreement], list[ErrorRate]]:
    """Returns each judge's agreement and error rates, on all the models and on each."""
    data, view, of_judge = samples.data, samples.view, defaultdict[int, dict[int, Sample]](dict)
    for (judge, code), sample in samples.by_judge.items():
        of_judge[judge][code] = sample
    contrasted = len(view.models) == 2 or (
        len(of_judge) == 1 and len(view.models) <= _MAX_CONTRASTED
    )
    agreements, rates = [], list[ErrorRate]()
    for judge, own in sorted(of_judge.items()):
        every = Verdicts.of(list(own.values()), samples.pass_fail)
        models: list[int | None] = [None, *own]
        for model in models:
            chosen = list(own.values()) if model is None else [own[model]]
            verdicts = every if model is None else Verdicts.of(chosen, samples.pass_fail)
            name = None if model is None else data.models[model]
            keys = samples.keys | {"judge": data.judges[judge], "model": name}
            reason = next((each.reason for each in chosen if each.reason), NO_LABELS)
            found: list[ErrorRate] = []
            if samples.pass_fail and judge not in samples.other_scales:
                others = every.take(every.model != model) if name and contrasted else None
                found += _error_rates(keys, verdicts, others, reason)
            fields = _agreement(verdicts, samples.bounds, samples.pass_fail, reason)
            row = LabelAgreement(**keys, **fields, **_mean_error(verdicts, samples))
            is_enough = count_distinct(verdicts.unit) >= ENOUGH_FOR_CHANCE
            at_chance = _at_chance(row, found) if is_enough else None
            agreements.append(row.model_copy(update={"at_chance": at_chance}))
            rates += found
    return agreements, rates


def annotator_agreement(view: DatasetView) -> Iterator[AnnotatorAgreement]:
    """Yields the agreement between two labels of one response, where some have several."""
    data, labels = view.data, view.data.ground_truth.responses
    item, model, criterion = labels.cells()
    cell, size = labels.cell_of_given, np.bincount(labels.cell_of_given)
    rows = np.flatnonzero(((size > 1) & view.has_item[item])[cell])
    if not len(rows):
        return
    # Each label is set against each of the others on its cell, and every cell counts once.
    one = np.repeat(rows, size[cell[rows]])
    nth = np.arange(len(one)) - np.searchsorted(one, one)
    other = np.searchsorted(cell, cell[one]) + nth
    one, other = one[one != other], other[one != other]
    at = cell[one]
    unit, weight = data.unit_of_item[item[at]], 1 / (size[at] * (size[at] - 1))
    pairs = Verdicts(unit, model[at], labels.given[one], labels.given[other], weight)
    for code in (NO_CRITERION, *data.listed_criteria):
        chosen = criterion[at] == code
        chosen |= code == NO_CRITERION and not chosen.any()
        if len((own := pairs.take(chosen)).unit):
            fields = _agreement(own, score_range(own.label), is_pass_fail(own.label), "")
            name = data.criterion_name(code)
            fields["n"] = count_distinct(at[chosen])
            yield AnnotatorAgreement(dataset=view.dataset, criterion=name, **fields)


def agreement(score: Floats, label: Floats, bounds: Bounds, pass_fail: bool) -> Floats:
    """Returns 1 where a score agrees with its label, 0 where not, and NaN where it has none."""
    apart = np.abs(score - label)
    is_close = apart <= _CLOSE * (bounds[1] - bounds[0])
    return np.where(pass_fail | np.isnan(apart), 1 - apart, is_close)


def _error_rates(
    keys: dict[str, Any], verdicts: Verdicts, others: Verdicts | None, reason: str
) -> Iterator[ErrorRate]:
    for kind, truth in _TRUTH.items():
        rate, of_kind = verdicts.error_rate(kind), verdicts.label == truth
        rest = others.error_rate(kind) if others else None
        none = f"No labelled response is a true {'pass' if truth else 'failure'}."
        yield ErrorRate(
            **keys,
            kind=kind,
            n=np.count_nonzero(of_kind),
            errors=np.count_nonzero(of_kind & (verdicts.score == 1 - truth)),
            **interval_fields(rate.interval() if rate else None, none if len(of_kind) else reason),
            **prefixed_fields("difference", difference(rate, rest) if rate and rest else None),
        )


def _agreement(verdicts: Verdicts, bounds: Bounds, pass_fail: bool, reason: str) -> dict[str, Any]:
    unit, score, label, weight = verdicts.unit, verdicts.score, verdicts.label, verdicts.weight
    if not len(unit):
        return {"reason": reason}
    share = weighted_mean(unit, agreement(score, label, bounds, pass_fail), weight)
    name, measure = (
        ("kappa", pass_fail_kappa) if pass_fail else ("correlation", pearson_correlation)
    )
    found = measure(unit, score, label, weight) if share.units >= MIN_UNITS else None
    return {
        "n": len(unit),
        **interval_fields(share.interval(), ""),
        **prefixed_fields(name, found.interval((-1, 1)) if found else None),
    }


def _mean_error(verdicts: Verdicts, samples: CriterionSamples) -> dict[str, Any]:
    error: IntervalEstimate | None = None
    if len(verdicts.unit) and not samples.pass_fail:
        span = samples.bounds[1] - samples.bounds[0]
        mean = weighted_mean(verdicts.unit, verdicts.score - verdicts.label, verdicts.weight)
        error = mean.interval((-span, span))
    return prefixed_fields("mean_error", error)


def _at_chance(row: LabelAgreement, rates: list[ErrorRate]) -> bool | None:
    """A judge that is mostly right only because most responses pass shows it in its error rates."""
    low, high = row.correlation_low, row.correlation_high
    if rates and all(each.value is not None for each in rates):
        low = row.kappa_low
        high = 1 - sum(each.low or 0 for each in rates)
    if low is None or high is None:
        return None
    return False if low > 0 else True if high < _USEFUL else None
