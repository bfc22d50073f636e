"""Whether each judge is right on each labelled case, so that judges can be compared in pairs."""

from dataclasses import dataclass

import numpy as np

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.judges.measures import vote_measures
from voirdire.analysis.labels.references import Preferences
from voirdire.analysis.scores.cases import LabelledScores
from voirdire.analysis.scores.errors import agreement
from voirdire.analysis.scores.samples import CriterionSamples, doubted_models
from voirdire.analysis.scores.verdicts import NO_CRITERION, as_verdicts
from voirdire.stats.arrays import Codes, Floats, Mask, count_distinct
from voirdire.stats.bootstrap import IntervalEstimate
from voirdire.stats.influence import difference, weighted_mean

_Part = tuple[Codes, Codes, Codes, Floats, Floats]
"""The key of the case, the item, the judge, whether it is right, and the weight of the label."""


@dataclass(frozen=True)
class Accuracy:
    """The cases behind each judge's agreement with the labels, as its health gives it."""

    right: Floats
    """Judges by cases, with NaN where a judge has no verdict."""
    unit: Codes
    weight: Floats

    @classmethod
    def of(cls, data: AnalysisData) -> "Accuracy":
        preferences = Preferences(data.pooled)
        votes, voted = preferences.votes, preferences.view.rated_by[0]
        on_responses = [part for part in _on_responses(data) if not voted[part[2][0]]]
        right = vote_measures(preferences)["oracle_agreement"]
        rows = ~np.isnan(right) & ~np.isin(votes.judge, [part[2][0] for part in on_responses])
        # Negative keys keep the pairs apart from the responses.
        key = -1 - data.pair_keys(votes.item, votes.a, votes.b)
        on_pairs = [each[rows] for each in (key, votes.item, votes.judge, right, np.ones(len(key)))]
        key, item, judge, right, weight = map(
            np.concatenate, zip(on_pairs, *on_responses, strict=True)
        )
        _, first, case = np.unique(key, return_index=True, return_inverse=True)
        table = np.full((len(data.judges), len(first)), np.nan)
        table[judge, case] = right
        return cls(table, data.unit_of_item[item[first]], weight[first])

    def units(self, values: Floats) -> int:
        """Returns the number of items, or of their clusters, on which some value is known."""
        return count_distinct(self.unit[~np.isnan(values)])

    def difference(self, one: Floats, other: Floats) -> IntervalEstimate | None:
        """Returns the accuracy of `one` less that of `other`, on the cases that both have."""
        rows: Mask = ~np.isnan(one + other)
        if not rows.any():
            return None
        a, b = (weighted_mean(self.unit[rows], x[rows], self.weight[rows]) for x in (one, other))
        return difference(a, b)


def _on_responses(data: AnalysisData) -> list[_Part]:
    labelled, parts = LabelledScores(data), list[_Part]()
    if not (len(data.verdicts) and len(labelled.labels.keys)):
        return parts
    doubts = doubted_models(labelled, data.pooled)
    samples = CriterionSamples(labelled, data.pooled, NO_CRITERION, doubts)
    for sample in samples.by_judge.values():
        cases = sample.cases
        rows = np.isin(cases.label, (0, 1)) if samples.pass_fail else sample.labelled
        score = as_verdicts(cases.score) if samples.pass_fail else cases.score
        right = agreement(score, cases.label, samples.bounds, samples.pass_fail)
        key = labelled.labels.key(cases.item, cases.model, cases.criterion)
        if rows.any():
            codes = key[rows], cases.item[rows], cases.judge[rows]
            parts.append((*codes, right[rows], sample.label_weight[rows]))
    return parts
