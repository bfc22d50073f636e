"""Which of one model's labels may stand for all its responses, and how many each stands for."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from voirdire.analysis.data import AnalysisData, DatasetView
from voirdire.analysis.labels.sample_check import NEARLY_ALL, SampleCheck
from voirdire.analysis.scores.cases import Cases, LabelledScores
from voirdire.analysis.scores.verdicts import NO_CRITERION, is_pass_fail, score_range
from voirdire.stats import ppi
from voirdire.stats.arrays import (
    Codes,
    Floats,
    Mask,
    centred,
    count_distinct,
    preferred_means,
    run_ids,
)

_EXPECTED_LABELS, _SIZABLE = 5, 0.1
"""A criterion with no labels counts as left out if so many were due, or it has such a share."""
_FEW_IN_STRATUM = (
    f"The labels were picked by the judge's verdict, and some kind of verdict has under "
    f"{ppi.MIN_IN_STRATUM} of them. Label some responses of each kind, such as some that it passed."
)


@dataclass(frozen=True)
class Sample:
    """One model's cases under one judge or under all, with only the labels that may be used."""

    cases: Cases
    unit: Codes
    strata: Codes | None = None
    """Each case's stratum, if labels were picked by the judge's verdict."""
    reason: str | None = None
    """Why labels were left out."""

    @cached_property
    def labelled(self) -> Mask:
        return ~np.isnan(self.cases.label)

    @cached_property
    def label_weight(self) -> Floats:
        """How many cases each label stands for, relative to the others."""
        if self.strata is None:
            return np.ones(len(self.cases))
        return ppi.inverse_shares(self.strata, self.labelled) * float(self.labelled.mean())

    def corrected(self, bounds: tuple[float, float]) -> ppi.Corrected | None:
        cases = self.cases
        if self.strata is not None:
            return ppi.stratified_mean(
                self.unit, self.strata, cases.score, cases.label, cases.weight, bounds
            )
        # Some criteria may have more labels than others, unless whole responses were labelled.
        layer = cases.criterion + 1
        by_criterion = ppi.inverse_shares(layer, self.labelled) if self.is_partial else None
        return ppi.ppi_mean(self.unit, cases.score, cases.label, cases.weight, by_criterion, bounds)

    def unlabelled_criteria(self) -> list[int]:
        """Returns the criteria that count towards the mean, and that people did not label."""
        if not self.is_partial:
            return []
        layer = self.cases.criterion + 1
        size, labels = np.bincount(layer), np.bincount(layer, self.labelled)
        matters = (size * self.labelled.mean() >= _EXPECTED_LABELS) | (size > _SIZABLE * len(layer))
        return [k - 1 for k in np.flatnonzero(matters & (labels == 0)).tolist() if k]

    @cached_property
    def is_partial(self) -> bool:
        """Whether some response has labels on only some of its criteria."""
        same_response = self.cases.item[1:] == self.cases.item[:-1]
        return bool((same_response & (self.labelled[1:] != self.labelled[:-1])).any())


class CriterionSamples:
    """The samples of one criterion in one view. `doubts` has the models whose labels are unfit."""

    def __init__(
        self, scores: LabelledScores, view: DatasetView, criterion: int, doubts: dict[int, str]
    ) -> None:
        self.view, self.data, self.criterion = view, view.data, criterion
        self._scores, self._doubts = scores, doubts
        cases = scores.cases(criterion, view)
        self.other_scales = scores.other_scales(criterion, cases)
        fits = ~np.isin(cases.judge, list(self.other_scales))
        labels = cases.label[fits & ~np.isnan(cases.label)]
        self.bounds = score_range(np.append(cases.score[fits], labels))
        self.pass_fail = self.bounds == (0, 1) and is_pass_fail(labels)
        self.cases = dict(cases.by(cases.model))
        self.by_judge = {
            (judge, model): self._sample(own, self.other_scales.get(judge) or doubts.get(model))
            for model, of_model in self.cases.items()
            for judge, own in of_model.by(of_model.judge)
        }

    @property
    def keys(self) -> dict[str, str | None]:
        """The fields that place a row in this view and criterion."""
        name = self.data.criterion_name(self.criterion)
        return {"dataset": self.view.dataset, "criterion": name}

    def of_panel(self, model: int, at_chance: list[int]) -> Sample:
        """Returns a model's cases with the judges' mean score, where possible without these."""
        cases = self.cases[model]
        fits = ~np.isin(cases.judge, list(self.other_scales))
        if not fits.any():
            return self.by_judge[cases.judge[0], model]
        cases = cases.take(fits)
        if cases.judge[0] != cases.judge[-1]:
            cases = _mean_of_judges(cases, ~np.isin(cases.judge, at_chance))
        return self._sample(cases, self._doubts.get(model))

    def _sample(self, cases: Cases, reason: str | None) -> Sample:
        unit = self.data.unit_of_item[cases.item]
        if reason:
            return Sample(replace(cases, label=np.nan * cases.label), unit, reason=reason)
        if not cases.by_judge.any():
            return Sample(cases, unit)
        strata = self._scores.strata(cases)
        if ppi.covers_strata(unit, strata, ~np.isnan(cases.label)):
            return Sample(cases, unit, strata)
        random = replace(cases, label=np.where(cases.by_judge, np.nan, cases.label))
        return Sample(random, unit, reason=_FEW_IN_STRATUM)


def doubted_models(scores: LabelledScores, view: DatasetView) -> dict[int, str]:
    """Returns the models whose unmarked labels do not look like a random sample, with why."""
    cases, found = scores.cases(NO_CRITERION, view), {}
    check = SampleCheck(view.data, checks=count_distinct(cases.model[cases.unmarked]))
    for model, own in cases.by(cases.model):
        is_nearly_all = np.mean(~np.isnan(own.label)) >= NEARLY_ALL
        if not own.unmarked.any() or own.by_judge.any() or is_nearly_all:
            continue
        mean = _mean_of_judges(own, np.ones(len(own), np.bool_))
        labelled = ~np.isnan(mean.label)
        features = _features(view.data, own, mean)
        if Sample(mean, mean.item).is_partial:
            # People may have labelled some criteria more than others, which is allowed for.
            for name in "the judge's score", "the judges' disagreement":
                features[name] = centred(features[name], mean.criterion + 1)
        features |= check.shares(
            "dataset", view.data.datasets, view.data.dataset_of_item[mean.item]
        )
        features |= check.categories(mean.item)
        if odd := check.oddity(view.data.unit_of_item[mean.item], labelled, features):
            found[model] = (
                f"The labels of {view.data.models[model]} do not look like a random sample of its "
                f"responses, so they are not used: among the labelled ones, {odd}. Add a column "
                "`picked` that says `by_judge` if the judge's verdict chose them, or `random` if "
                "they really are random."
            )
    return found


def _features(data: AnalysisData, own: Cases, mean: Cases) -> dict[str, Floats]:
    """Returns what a person who picks responses by hand is likely to pick them by."""
    squares = _mean_of_judges(replace(own, score=own.score**2), np.ones(len(own), np.bool_))
    return {
        "the judge's score": mean.score,
        "the judges' disagreement": np.round(squares.score - mean.score**2, 9),
        "the length of the responses": data.log_length(mean.item * len(data.models) + mean.model),
    }


def _mean_of_judges(cases: Cases, preferred: Mask) -> Cases:
    """Returns one model's cases once each, with the mean of the preferred scores if it has any."""
    key = cases.item * (int(cases.criterion.max()) + 2) + cases.criterion + 1
    _, first, group = np.unique(key, return_index=True, return_inverse=True)
    score = preferred_means(cases.score, group, preferred)
    once = cases.take(first)
    response = run_ids(once.item)
    return replace(once, score=score, weight=1 / np.bincount(response)[response])
