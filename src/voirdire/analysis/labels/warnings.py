"""Warnings about the labels that were set aside, and those on pairs that went unused."""

from collections.abc import Iterator

import numpy as np

from voirdire.analysis.codes import encode
from voirdire.analysis.data import AnalysisData
from voirdire.analysis.oracle import picked_codes
from voirdire.report.formatting import count, listing
from voirdire.report.row_filters import where
from voirdire.report.schema import ReportData
from voirdire.tables.crosscheck import distinct
from voirdire.tables.raw_table import short_repr

_MAX_REASONS = 5


def label_warnings(data: AnalysisData, report: ReportData) -> Iterator[str]:
    labels = data.tables.labels
    if aside := labels.filter(picked_codes(labels) < 0):
        ways = listing(map(short_repr, distinct([aside], ["picked"])))
        yield (
            f"Set aside, since `picked` is {ways}: {count(len(aside), 'label')}. Only those that "
            "are `random` or `by_judge` can stand for what has no label."
        )
    yield from _unmatched(data)
    yield from list(dict.fromkeys(data.doubts.values()))[:_MAX_REASONS]
    if not len(data.verdicts) and (picked := int(data.ground_truth.responses.by_judge.sum())):
        yield (
            f"Not used, since no judge scored single responses: {count(picked, 'label')} on "
            "responses that are picked `by_judge`. Such labels must be on the pairs that it judged."
        )
    rates = where(report.overall(report.corrected_win_rates), judge=None)
    if len(data.ground_truth.by_judge.keys) and rates and not where(rates, sample="by_judge"):
        yield (
            "The labels on pairs that are picked `by_judge` are not used, since they lack some "
            "kind of vote, dataset or opponent. Label some of each."
        )


def _unmatched(data: AnalysisData) -> Iterator[str]:
    labels = data.tables.labels.filter(data.tables.labels["winner"].is_valid())
    models = (encode(labels[side], data.models) for side in ("first", "second"))
    unmatched = labels.filter(np.minimum.reduce([data.items(labels), *models]) < 0)
    if data.datasets and len(unmatched):
        first = {key: short_repr(cell) for key, cell in unmatched[:1].to_pylist()[0].items()}
        yield (
            f"Not used, since no judge rated their item or one of their models: "
            f"{count(len(unmatched), 'label')}. The first is on {first['first']} against "
            f"{first['second']}, item {first['item']} of the dataset {first['dataset']}."
        )
