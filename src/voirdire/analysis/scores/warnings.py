"""Warnings about criteria, and about the labels on single responses that went unused."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from voirdire.analysis.codes import encode
from voirdire.analysis.data import AnalysisData
from voirdire.analysis.limits import MAX_CRITERIA
from voirdire.analysis.oracle import picked_codes
from voirdire.analysis.scores.errors import NO_LABELS
from voirdire.errors import did_you_mean
from voirdire.report.formatting import count, listing
from voirdire.report.row_filters import distinct, grouped, where
from voirdire.report.schema import ReportData
from voirdire.stats.arrays import Mask
from voirdire.tables import crosscheck
from voirdire.tables.raw_table import short_repr

_MAX_REASONS = 5


def score_warnings(data: AnalysisData, report: ReportData) -> Iterator[str]:
    """Yields a sentence for each cause of a missing figure or an unused label."""
    if len(crosscheck.distinct([data.tables.scores], ["criterion"])) > MAX_CRITERIA:
        yield (
            f"Only the {MAX_CRITERIA} commonest criteria have rows of their own. The overall "
            "figures count them all."
        )
    failed = [row for row in report.overall(report.mean_scores) if row.criterion]
    for (judge, criterion), rows in grouped(failed, "judge", "criterion").items():
        if not any(row.n for row in rows) and any(each.n for each in where(failed, judge=judge)):
            yield (
                f"{judge} gave no usable verdict on the criterion {criterion!r}, so its overall "
                "scores leave that out. Check that its replies have it."
            )
    is_corrected = any(row.value is not None for row in report.corrected_scores)
    if len(data.models) == 1 and len(data.judges) > 1 and not is_corrected:
        yield (
            "With one candidate, a stricter judge and a fairer one look alike: both give it less. "
            "As a control, have every judge grade an unrelated model's answers to the same items."
        )
    yield from _unused_labels(data)
    reasons = distinct(report.overall(report.label_agreement), "reason")
    yield from [each for each in reasons if each != NO_LABELS][:_MAX_REASONS]
    for row in where(report.overall(report.corrected_scores), judge=None, criterion=None):
        if row.sample not in (None, "by_judge") and _has_picked(data, row.model):
            yield (
                f"The labels of {row.model} that are picked `by_judge` are not used, since they "
                "lack some kind of verdict. The random ones are."
            )


def _has_picked(data: AnalysisData, model: str) -> bool:
    labels = data.ground_truth.responses
    return bool((labels.by_judge & (labels.cells()[1] == data.models.index(model))).any())


def _unused_labels(data: AnalysisData) -> Iterator[str]:
    """Gives each label on a response that counts for nothing to the first cause that applies."""
    table, labels = data.tables.labels, data.ground_truth.responses
    left: Mask = np.asarray(table["score"].is_valid()) & (picked_codes(table) >= 0)
    if not left.any():
        return

    def unused(rows: Mask) -> pa.Table:
        chosen = table.filter(rows & left)
        left[rows] = False
        return chosen

    def names(rows: pa.Table, column: str) -> str:
        return listing(map(short_repr, crosscheck.distinct([rows], [column])))

    if strangers := unused(encode(table["model"], data.models) < 0):
        hint = did_you_mean(strangers["model"][0].as_py(), data.models)
        yield (
            f"Not used, since no judge rated {names(strangers, 'model')}: "
            f"{count(len(strangers), 'label')}. {hint}"
        )
    scored = crosscheck.distinct([data.tables.scores], ["criterion"])
    has_criterion = np.asarray(table["criterion"].is_valid())
    if scored and (only := unused(has_criterion & (encode(table["criterion"], scored) < 0))):
        yield (
            f"Not used, since the criterion {names(only, 'criterion')} is in the labels and not in "
            f"the scores: {count(len(only), 'label')}. "
            + did_you_mean(only["criterion"][0].as_py(), scored)
            + " To join two names, add --column criterion.NAME=OTHER."
        )
    response, verdicts, votes = labels.row_keys // labels.depth, data.verdicts.usable(), data.votes
    compared = np.tile(votes.item, 2) * labels.width + np.append(votes.a, votes.b)
    is_rated = np.isin(response, np.append(verdicts.item * labels.width + verdicts.model, compared))
    is_scored = np.isin(
        labels.row_keys, labels.key(verdicts.item, verdicts.model, verdicts.criterion)
    )
    if unmatched := unused(~np.where(has_criterion & bool(scored), is_scored, is_rated)):
        first = unmatched.slice(0, 1).to_pylist()[0]
        yield (
            f"Not used, since they match no response that has a verdict: "
            f"{count(len(unmatched), 'label')}. The first is on {short_repr(first['model'])}, item "
            f"{short_repr(first['item'])} of the dataset {short_repr(first['dataset'])}."
        )
    if left.any() and len(verdicts):
        yield from _criteria_in_one_table(scored, table.filter(left))


def _criteria_in_one_table(scored: list[str], used: pa.Table) -> Iterator[str]:
    labelled = crosscheck.distinct([used], ["criterion"])
    if labelled and not scored:
        yield (
            f"The labels have criteria ({listing(map(short_repr, labelled))}) and the scores have "
            "none, so each score is set against the mean of its response's labels, where it has "
            "them all."
        )
    elif scored and not labelled:
        yield (
            f"The scores have criteria ({listing(map(short_repr, scored))}) and the labels have "
            "none, so only the overall figure is corrected. Where a judge gives passes and fails "
            "and no overall verdict, a response counts as passed if it meets every criterion."
        )
    elif len(scored) <= MAX_CRITERIA and (
        bare := [name for name in scored if name not in labelled]
    ):
        yield (
            f"The criterion {listing(map(short_repr, bare))} is in the scores and not in the "
            "labels, so it is not corrected, and nor is an overall score that it counts towards."
        )
