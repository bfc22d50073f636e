"""The judges' scores beside their labels, for each criterion and for all of them together."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from voirdire.analysis.codes import Lookup
from voirdire.analysis.data import AnalysisData, DatasetView
from voirdire.analysis.scores.verdicts import (
    NO_CRITERION,
    Scores,
    is_pass_fail,
    scale_top,
    score_range,
)
from voirdire.config.lineage import scales
from voirdire.stats.arrays import Codes, Floats, Mask, group_sums, ratio
from voirdire.stats.votes import thirds

ALL_PASS = -2
"""Stands in the place of a criterion's code, for whether a response passes all its criteria."""

_MOSTLY_COMPLETE = 0.9
_MOSTLY_ON_SCALE = 0.75
_ALL_PASSED, _NOT_SCORED = 3, 4


@dataclass(frozen=True)
class Cases(Scores):
    """Usable scores, each with its label or NaN."""

    label: Floats
    by_judge: Mask
    """Whether the label was picked by what a judge said."""
    unmarked: Mask
    """Whether nothing says how it was picked."""
    weight: Floats
    """Its share of the response's overall score."""


class JudgeScale(NamedTuple):
    bounds: tuple[float, float]
    top: float
    pass_fail: bool


class LabelledScores:
    """Sets each of the judges' scores beside its label."""

    def __init__(self, data: AnalysisData) -> None:
        self.data, self.labels = data, data.ground_truth.responses
        self._all_scores = cache(self._select)
        self.judge_scales = cache(self._judge_scales)

    def scores(self, criterion: int, view: DatasetView) -> Scores:
        """Returns a view's scores of one criterion, overall or of `ALL_PASS`, with failures."""
        scores = self._all_scores(criterion)
        return scores.take(view.has_item[scores.item])

    def cases(self, criterion: int, view: DatasetView) -> Cases:
        """Returns the usable ones of a view's scores, with their labels."""
        if criterion >= 0:
            return self._labelled(self.scores(criterion, view).usable())
        cases = self._all_pass if criterion == ALL_PASS else self._overall
        return cases.take(view.has_item[cases.item])

    def other_scales(self, criterion: int, cases: Cases) -> dict[int, str]:
        """Returns a sentence for each judge whose scale is not that of the labels."""
        found, declared = {}, scales(self.data.lineage.models)
        for judge, name in enumerate(self.data.judges):
            own = cases.judge == judge
            scores, rows = cases.score[own], np.flatnonzero(own & ~np.isnan(cases.label))
            if not len(rows):
                continue
            labels = cases.label[rows]
            least, most = self.judge_scales(criterion)[judge].bounds
            low, high = -np.inf if least < 0 else 0, scale_top(np.abs([least, most, scores.max()]))
            low, high = declared[name].bounds if name in declared else (low, high)
            off = rows[(labels < low) | (labels > high)]
            if len(off) or np.mean(scores <= scale_top(labels)) < _MOSTLY_ON_SCALE:
                found[judge] = (
                    f"The labels are on another scale than the scores of {name}: they run from "
                    f"{labels.min():g} to {labels.max():g}, and its scores from {scores.min():g} "
                    f"to {scores.max():g}.{self._example(cases, off)} So they do not correct its "
                    "mean scores or show its errors. Put both on one scale."
                )
        return found

    def strata(self, cases: Cases) -> Codes:
        """Returns what the judge said of each case, in the groups within which labels are random.

        These are the thirds of its scale. Responses that pass all their criteria are a group of
        their own, since people often pick by whether any criterion failed.
        """
        third, overall = self._picking_judge
        said = np.nan_to_num(third(self._keys(cases)), nan=_NOT_SCORED).astype(np.int64)
        is_clean = overall(self.labels.key(cases.item, cases.model)) == 1
        return np.where(is_clean & (said == 2), _ALL_PASSED, said)

    def _judge_scales(self, criterion: int) -> dict[int, JudgeScale]:
        """Returns what each judge's scores in all the datasets show of its scale."""
        usable = self._all_scores(criterion).usable()
        graded = self.data.verdicts.usable() if criterion == NO_CRITERION else usable
        return {
            judge: JudgeScale(
                score_range(own := usable.score[usable.judge == judge]),
                scale_top(own),
                is_pass_fail(graded.score[graded.judge == judge]),
            )
            for judge in range(len(self.data.judges))
        }

    def _select(self, criterion: int) -> Scores:
        verdicts = self.data.verdicts
        if criterion >= 0:
            return verdicts.take(verdicts.criterion == criterion)
        return verdicts.all_pass() if criterion == ALL_PASS else self.data.overall_verdicts

    @cached_property
    def _overall(self) -> Cases:
        """A response counts through its criteria, unless its dataset has overall labels."""
        data, verdicts = self.data, self.data.verdicts.usable()
        item, _, criterion = self.labels.cells()
        has_overall = np.isin(
            data.dataset_of_item, data.dataset_of_item[item[criterion == NO_CRITERION]]
        )
        parts = verdicts.take((verdicts.criterion != NO_CRITERION) & ~has_overall[verdicts.item])
        response = parts.responses()
        by_parts = replace(self._labelled(parts), weight=1 / np.bincount(response)[response])
        if len(parts) == len(verdicts):
            return by_parts
        whole = data.scores.take(~np.isin(self._rated(data.scores), self._rated(parts)))
        cases = self._with_overall_labels(whole)
        if data.has_pass_fail_criteria and is_pass_fail(cases.label[~np.isnan(cases.label)]):
            cases = self._passing_all(cases)
        return _merged(cases, by_parts) if len(parts) else cases

    def _with_overall_labels(self, scores: Scores) -> Cases:
        """A response with no overall label takes the mean of its criteria's, if it has them all."""
        labels, cases = self.labels, self._labelled(scores)
        response = scores.item * labels.width + scores.model
        mean = labels.overall(self.data.ground_truth.criteria_of_item, random_only=False)(response)
        at = np.searchsorted(labels.keys, response * labels.depth)
        marks = (np.append(each, False)[at] for each in (labels.by_judge, labels.unmarked))
        known = ~np.isnan(mean)
        return replace(
            cases, label=mean, by_judge=next(marks) & known, unmarked=next(marks) & known
        )

    def _passing_all(self, cases: Cases) -> Cases:
        """Beside an overall pass or fail, a judge with only criteria passes what meets them all."""
        verdicts = self.data.verdicts
        criteria = verdicts.criterion != NO_CRITERION
        passed, rated = self._all_scores(ALL_PASS), self._rated(cases)
        derived = ~np.isin(rated, self._rated(verdicts.take(~criteria)))
        score = np.where(derived, Lookup(self._rated(passed), passed.score)(rated), cases.score)
        return replace(cases, score=score).usable()

    @cached_property
    def _all_pass(self) -> Cases:
        """Labels count only if nearly all the labelled responses have one for each criterion."""
        verdicts = self.data.verdicts
        parts = self._labelled(verdicts.take(verdicts.criterion != NO_CRITERION))
        labels, response = replace(parts, score=parts.label).all_pass(), parts.responses()
        begun = group_sums(response, ~np.isnan(parts.label), len(labels)) > 0
        is_complete = np.count_nonzero(~np.isnan(labels.score)) >= _MOSTLY_COMPLETE * begun.sum()
        label = np.where(is_complete, labels.score, np.nan)
        return replace(parts.all_pass(), label=label).usable()

    def _labelled(self, scores: Scores) -> Cases:
        labels, at = self.labels, self.labels.find(self._keys(scores))
        return Cases(
            **vars(scores),
            label=np.append(labels.values, np.nan)[at],
            by_judge=np.append(labels.by_judge, False)[at],
            unmarked=np.append(labels.unmarked, False)[at],
            weight=np.ones(len(scores)),
        )

    @cached_property
    def _picking_judge(self) -> tuple[Lookup, Lookup]:
        """The scores of the judge that best explains which cases were picked for labels."""
        cases, explained = self._overall, {}
        for judge in np.unique(cases.judge).tolist():
            own = cases.take(cases.judge == judge)
            third = _thirds(own.score)
            size = np.bincount(third)
            excess = np.bincount(third, own.by_judge) - size * own.by_judge.mean()
            explained[judge] = float(np.nansum(ratio(excess**2, size)))
        best = max(explained, key=explained.__getitem__, default=0)
        verdicts = self.data.verdicts.usable()
        parts = verdicts.take((verdicts.judge == best) & (verdicts.criterion != NO_CRITERION))
        whole = self.data.scores.take(self.data.scores.judge == best)
        keys = np.append(self._keys(parts), self._keys(whole))
        said = np.append(_thirds(parts.score), _thirds(whole.score)).astype(np.float64)
        of_criteria = np.isin(self._rated(whole), self._rated(parts))
        return Lookup(keys, said), Lookup(self._keys(whole), whole.score * of_criteria)

    def _example(self, cases: Cases, rows: Codes) -> str:
        for row in rows[:1].tolist():
            item, model = self.data.item_name(cases.item[row]), self.data.models[cases.model[row]]
            return f" The label of {model} on item {item!r} is {cases.label[row]:g}."
        return ""

    def _keys(self, scores: Scores) -> Codes:
        return self.labels.key(scores.item, scores.model, scores.criterion)

    def _rated(self, scores: Scores) -> Codes:
        """One integer for each judge and response."""
        response = scores.item * self.labels.width + scores.model
        return response * len(self.data.judges) + scores.judge


def _thirds(scores: Floats) -> Codes:
    low, high = score_range(scores)
    return thirds((scores - low) / (high - low))


def _merged(one: Cases, other: Cases) -> Cases:
    cases = Cases(**{name: np.append(own, getattr(other, name)) for name, own in vars(one).items()})
    return cases.take(np.lexsort((cases.criterion, cases.item, cases.judge, cases.model)))
