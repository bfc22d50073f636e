"""Every list of the report that is about single responses, for each dataset and criterion."""

from collections import defaultdict
from typing import Any, TypeVar

from voirdire.analysis.data import AnalysisData, DatasetView
from voirdire.analysis.fields import with_gap_q
from voirdire.analysis.scores.cases import ALL_PASS, LabelledScores
from voirdire.analysis.scores.errors import annotator_agreement, judge_errors
from voirdire.analysis.scores.false_passes import false_pass_effects
from voirdire.analysis.scores.means import corrected_scores, mean_scores, score_differences
from voirdire.analysis.scores.samples import CriterionSamples, doubted_models
from voirdire.analysis.scores.verdicts import NO_CRITERION
from voirdire.report.row_filters import by, grouped, where
from voirdire.report.score_rows import CorrectedScore, MeanScore

Lists = dict[str, list[Any]]
Score = TypeVar("Score", MeanScore, CorrectedScore)


def score_rows(data: AnalysisData) -> Lists:
    """Returns the lists by their names in the report. Those that need labels are empty without."""
    lists: Lists = defaultdict(list)
    labelled = LabelledScores(data)
    for view in data.views() if len(data.verdicts) else ():
        for name, rows in _view_rows(labelled, view).items():
            lists[name] += rows
    return lists


def _view_rows(labelled: LabelledScores, view: DatasetView) -> Lists:
    data, lists = view.data, defaultdict[str, list[Any]](list)
    doubts = doubted_models(labelled, view) if len(labelled.labels.keys) else None
    for criterion in (NO_CRITERION, *data.listed_criteria):
        rows = _criterion_rows(labelled, view, criterion, doubts)
        if criterion == NO_CRITERION and data.has_pass_fail_criteria and len(data.criteria) > 1:
            passing = _criterion_rows(labelled, view, ALL_PASS, doubts)
            for name in "mean_scores", "corrected_scores":
                rows[name] = _with_all_pass(rows[name], passing[name])
        for name, found in rows.items():
            lists[name] += found
    lists["annotator_agreement"] += annotator_agreement(view)
    return lists


def _criterion_rows(
    labelled: LabelledScores, view: DatasetView, criterion: int, doubts: dict[int, str] | None
) -> Lists:
    """`doubts` has the models whose labels are not random, and is None if there are no labels."""
    data, rows, corrections = view.data, defaultdict[str, list[Any]](list), {}
    scores, scales = labelled.scores(criterion, view), labelled.judge_scales(criterion)
    rows["mean_scores"] += mean_scores(view, criterion, scores, scales)
    if doubts is not None:
        samples = CriterionSamples(labelled, view, criterion, doubts)
        rows["label_agreement"], rows["error_rates"] = judge_errors(samples)
        useless = where(rows["label_agreement"], model=None, at_chance=True)
        found = corrected_scores(samples, [data.judges.index(row.judge) for row in useless])
        for own in grouped((each.row for each in found.values()), "judge").values():
            rows["corrected_scores"] += with_gap_q(own)
        corrections = {model: each for (judge, model), each in found.items() if judge is None}
        if criterion == NO_CRITERION:
            rows["false_pass_effect"] += false_pass_effects(samples)
    if criterion != ALL_PASS:
        rows["score_differences"] += score_differences(
            view, criterion, scores.usable(), scales, corrections
        )
    return rows


def _with_all_pass(rows: list[Score], passing: list[Score]) -> list[Score]:
    found = {
        key: {"all_pass": row.value, "all_pass_low": row.low, "all_pass_high": row.high}
        for key, row in by(passing, "judge", "model").items()
    }
    return [row.model_copy(update=found.get((row.judge, row.model))) for row in rows]
