"""Builds a report from tables."""

from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from itertools import product
from typing import Any

import numpy as np

from voirdire.analysis.cases.replies import StoredReplies
from voirdire.analysis.cases.sample import sampled_cases
from voirdire.analysis.codes import encode
from voirdire.analysis.data import AnalysisData
from voirdire.analysis.fields import add_q_values
from voirdire.analysis.findings.by_judge import findings
from voirdire.analysis.findings.decision import decision
from voirdire.analysis.findings.lineage_warnings import lineage_warnings
from voirdire.analysis.judges.scorecard import scorecard
from voirdire.analysis.labels.doubts import doubted_labels
from voirdire.analysis.labels.warnings import label_warnings
from voirdire.analysis.papers.leakage import MAX_CATEGORIES
from voirdire.analysis.probes import version_warnings
from voirdire.analysis.scores.warnings import score_warnings
from voirdire.analysis.statistics import STATISTICS
from voirdire.config.lineage import Lineage
from voirdire.config.sweep import DEFAULT_RESAMPLES
from voirdire.report.model import Report
from voirdire.report.redaction import RelativePaths
from voirdire.report.run import Run, simulated_models
from voirdire.report.schema import Dataset, Link, Settings
from voirdire.tables.schema import Tables


def build_report(
    tables: Tables,
    lineage: Lineage,
    *,
    seed: int = 0,
    resamples: int = DEFAULT_RESAMPLES,
    run: Run | None = None,
    root: str | None = None,
    replies: Sequence[StoredReplies] = (),
    between_steps: Callable[[], None] = lambda: None,
) -> Report:
    """Compute every statistic that the tables allow. The order of their rows does not matter.

    Files are named from the folder `root`, or else from the working directory. `replies` gives
    the cases the reasoning of the sweeps that judged them. `between_steps` may free memory.
    """
    paths = RelativePaths(tables.hashes, root)
    data = AnalysisData(tables, lineage, seed=seed, resamples=resamples, run=run)
    data.doubts = doubted_labels(data)
    lists: dict[str, Any] = {}
    for compute in STATISTICS:
        between_steps()
        lists |= {field: add_q_values(rows) for field, rows in compute(data).items()}
    names = sorted({*data.judges, *data.models})
    kin = list(lineage.kin)
    report = Report(
        settings=Settings(version=version("voirdire"), seed=seed, resamples=resamples, kin=kin),
        inputs=paths.as_keys(tables.hashes),
        warnings=[*map(paths.within, tables.warnings), *_warnings(data)],
        run=run,
        datasets=list(_datasets(data)),
        judges=data.judges,
        candidates=data.models,
        unstated_models=[name for name in names if not lineage.is_stated(name)],
        lineage=[Link.of(lineage, *pair) for pair in product(data.judges, data.models)],
        **lists,
    )
    simulated = tables.simulated | simulated_models(run)
    warnings = [*report.warnings, *label_warnings(data, report), *score_warnings(data, report)]
    found = findings(data, report, simulated)
    advice = decision(report.model_copy(update={"findings": found}))
    found = [f.model_copy(update={"advice": f"{advice} {f.advice}".strip()}) for f in found]
    update = {"warnings": list(dict.fromkeys(warnings)), "advice": advice, "findings": found}
    report = report.model_copy(update=update)
    update = scorecard(data, report)
    between_steps()
    return report.model_copy(update=update | sampled_cases(data, report, replies))


def _datasets(data: AnalysisData) -> Iterator[Dataset]:
    width, dataset = max(len(data.models), 1), data.dataset_of_item
    decided = dataset[
        np.concatenate([data.labels.keys // width**2, data.ground_truth.responses.cells()[0]])
    ]
    rows = (
        encode(t["dataset"], data.datasets) for t in (data.tables.judgments, data.tables.scores)
    )
    counts = [
        np.bincount(codes, minlength=len(data.datasets)) for codes in (dataset, *rows, decided)
    ]
    for name, items, judged, scored, known in zip(data.datasets, *counts, strict=True):
        yield Dataset(name=name, items=items, judgments=judged, scores=scored, has_oracle=known > 0)


def _warnings(data: AnalysisData) -> Iterator[str]:
    tables = data.tables
    # A user who has no kin among the candidates, and has stated no origin, did not ask about it.
    if data.kin.any() or any(map(data.lineage.is_stated, data.lineage.models)):
        yield from lineage_warnings(data.lineage, data.judges, data.models)
    if alone := np.count_nonzero(data.votes.order):
        yield (
            f"{alone:,} of {len(data.votes):,} votes rest on one order only. Position bias cancels "
            "out of a win rate only if each model came first about half of the time."
        )
    responses = tables.responses
    known = (encode(responses["model"], data.models) >= 0) & (data.items(responses) >= 0)
    if data.datasets and len(responses) and not known.any():
        yield (
            "No row of the responses is about a judged model on a judged item, so they are not "
            "used. Check that `dataset`, `item` and the models' names match across the tables."
        )
    yield from version_warnings(data)
    if len(data.item_labels("category")[0]) > MAX_CATEGORIES:
        yield f"Leakage by category covers only the {MAX_CATEGORIES} largest categories."
