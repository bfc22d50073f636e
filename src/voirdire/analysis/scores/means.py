"""Each model's mean score, as the judges give it and as labels correct it, and differences."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from voirdire.analysis.data import DatasetView
from voirdire.analysis.fields import (
    corrected_fields,
    interval_fields,
    number,
    prefixed_fields,
    tested_fields,
)
from voirdire.analysis.labels.corrections import too_few
from voirdire.analysis.scores.cases import JudgeScale
from voirdire.analysis.scores.samples import CriterionSamples, Sample
from voirdire.analysis.scores.verdicts import Scores, score_range
from voirdire.report.formatting import listing
from voirdire.report.score_rows import CorrectedScore, MeanScore, ScoreDifference
from voirdire.stats import ppi
from voirdire.stats.arrays import count_distinct
from voirdire.stats.bootstrap import IntervalEstimate
from voirdire.stats.influence import Linearised, average, difference, weighted_mean

Scales = dict[int, JudgeScale]

MAX_ALL_PAIRS = 20
"""With more candidates than this, each is compared only with the best."""
_NO_JUDGE = "No judge scored both, and means from different judges cannot be compared."


@dataclass(frozen=True)
class Correction:
    row: CorrectedScore
    found: ppi.Corrected | None


def mean_scores(
    view: DatasetView, criterion: int, scores: Scores, scales: Scales
) -> Iterator[MeanScore]:
    """Yields each judge's mean for each model that it was asked to score on this criterion."""
    data = view.data
    for judge, (bounds, _, pass_fail) in scales.items():
        given = scores.take(scores.judge == judge)
        for model, asked in given.by(given.model):
            own = asked.usable()
            mean = weighted_mean(data.unit_of_item[own.item], own.score) if len(own) else None
            yield MeanScore(
                dataset=view.dataset,
                judge=data.judges[judge],
                model=data.models[model],
                criterion=data.criterion_name(criterion),
                pass_fail=pass_fail,
                n=len(own),
                failed=len(asked) - len(own),
                **interval_fields(mean.interval(bounds) if mean else None, "Every score failed."),
            )


def corrected_scores(
    samples: CriterionSamples, at_chance: list[int]
) -> dict[tuple[int | None, int], Correction]:
    """Returns each model's corrected mean from all the judges, under None, and from each one."""
    found: dict[tuple[int | None, int], Correction] = {}
    for model in samples.cases:
        panel = samples.of_panel(model, at_chance)
        as_judged = samples.of_panel(model, []) if at_chance else panel
        found[None, model] = _correction(samples, None, panel, as_judged)
    for (judge, model), sample in samples.by_judge.items():
        found[judge, model] = _correction(samples, judge, sample, sample)
    return found


def _correction(
    samples: CriterionSamples, judge: int | None, sample: Sample, as_judged: Sample
) -> Correction:
    data, cases, raw = samples.data, sample.cases, as_judged.cases
    fits = cases.judge[0] not in samples.other_scales
    labelled, missing = count_distinct(sample.unit[sample.labelled]), sample.unlabelled_criteria()
    found = None if missing else sample.corrected(samples.bounds)
    reason = sample.reason or too_few("labels", labelled, ppi.MIN_UNITS)
    if missing:
        names = listing(repr(data.criteria[code]) for code in missing)
        reason = f"The overall score also counts {names}, which the labels do not cover."
    mean = weighted_mean(sample.unit, raw.score, raw.weight)
    row = CorrectedScore(
        **samples.keys,
        judge=None if judge is None else data.judges[judge],
        model=data.models[cases.model[0]],
        pass_fail=samples.pass_fail and fits,
        n=labelled,
        judged=mean.units,
        **prefixed_fields("raw", mean.interval(samples.bounds if fits else score_range(raw.score))),
        **corrected_fields(found, mean, reason, unmarked=bool(cases.unmarked.any())),
    )
    return Correction(row, found)


def score_differences(
    view: DatasetView,
    criterion: int,
    scores: Scores,
    scales: Scales,
    corrections: dict[int, Correction],
) -> Iterator[ScoreDifference]:
    """Yields the difference between each two models, corrected where both have enough labels."""
    data, raw = view.data, _RawMeans(view, scores, scales)
    corrected = {model: each.found for model, each in corrections.items() if each.found}
    pairs = list(combinations(raw.judges, 2))
    if len(raw.judges) > MAX_ALL_PAIRS:
        means = {m: each.mean.value for m, each in corrected.items()} or raw.levels()
        best = max(means, key=means.__getitem__)
        pairs = [pair for pair in pairs if best in pair]
    for a, b in pairs:
        fields: dict[str, Any] = {"corrected": a in corrected and b in corrected}
        if fields["corrected"]:
            one, other = corrected[a], corrected[b]
            found: IntervalEstimate | None = difference(one.mean, other.mean, one.bounds)
            by_judges = (corrections[a].row.raw or 0) - (corrections[b].row.raw or 0)
            fields["n"] = min(one.mean.units, other.mean.units)
        else:
            found, fields["n"] = raw.difference(a, b)
            by_judges = found.value if found else np.nan
        if found and not found.low <= 0 <= found.high:
            fields["ahead"] = data.models[a if found.value > 0 else b]
        if fields["corrected"]:
            is_settled = "ahead" in fields
            fields["more_labels"] = 0 if is_settled else ppi.more_units_for_difference(one, other)
        mirrored = found and replace(found, value=-found.value, low=-found.high, high=-found.low)
        for model, rival, sign, estimate in (a, b, 1, found), (b, a, -1, mirrored):
            yield ScoreDifference(
                dataset=view.dataset,
                model=data.models[model],
                other=data.models[rival],
                criterion=data.criterion_name(criterion),
                raw=number(sign * by_judges),
                **fields,
                **tested_fields(estimate, _NO_JUDGE),
            )


class _RawMeans:
    """Each judge's mean for each model. Two models are compared under the judges that have both."""

    def __init__(self, view: DatasetView, scores: Scores, scales: Scales) -> None:
        self._unit, self._scales = view.data.unit_of_item, scales
        self._scores = {
            (judge, model): own
            for model, of_model in scores.by(scores.model)
            for judge, own in of_model.by(of_model.judge)
        }
        self.judges: dict[int, set[int]] = {}
        """The judges of each model."""
        for judge, model in self._scores:
            self.judges.setdefault(model, set()).add(judge)
        self._mean = cache(self._mean_under)

    def levels(self) -> dict[int, float]:
        return {
            model: self._mean(model, self._alike(own)).value for model, own in self.judges.items()
        }

    def difference(self, a: int, b: int) -> tuple[IntervalEstimate | None, int]:
        """Returns the difference, and the number of items of the model that has fewer."""
        if not (judges := self._alike(self.judges[a] & self.judges[b])):
            return None, 0
        one, other = self._mean(a, judges), self._mean(b, judges)
        bounds = score_range(np.array([self._scales[judge].bounds for judge in judges]))
        return difference(one, other, bounds), min(len(one.unit), len(other.unit))

    def _alike(self, judges: set[int]) -> tuple[int, ...]:
        """Returns those of the judges that are on their commonest scale."""
        tops = Counter(self._scales[judge].top for judge in sorted(judges)).most_common(1)
        return tuple(judge for judge in sorted(judges) if self._scales[judge].top == tops[0][0])

    def _mean_under(self, model: int, judges: tuple[int, ...]) -> Linearised:
        given = (self._scores[judge, model] for judge in judges)
        return average([weighted_mean(self._unit[own.item], own.score) for own in given])
