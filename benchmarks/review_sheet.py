"""How much a review sheet's labels narrow the corrected win rates, by how its pairs are drawn.

    python -m benchmarks.review_sheet FOLDER[,LABELS] [--trials 100]

The folder holds real judgments of all pairs, with a label on each. A trial keeps some of its
models, draws a sheet in rotation and one with shared references, and hides every other label.
"""

import argparse
from itertools import islice

import numpy as np
import pyarrow.compute as pc

from benchmarks.grading import load
from benchmarks.harness import print_table
from voirdire.analysis.data import AnalysisData
from voirdire.analysis.labels.references import Preferences
from voirdire.importers.load import load_tables
from voirdire.pipeline.review_sample import Sampler
from voirdire.stats.ppi import ppi_mean
from voirdire.tables.schema import Tables

LABELS = 200


def among(data: AnalysisData, models: list[str]) -> AnalysisData:
    """The judgments among these models, with a stand-in for each text."""
    judged = data.tables.judgments
    judged = judged.filter(pc.field("first").isin(models) & pc.field("second").isin(models))
    items = judged.group_by(["dataset", "item"]).aggregate([]).to_pylist()
    texts = load_tables(
        responses=[i | {"model": m, "text": "-", "prompt": "?"} for i in items for m in models]
    )
    tables = Tables(
        judgments=judged, labels=data.tables.labels, responses=texts.responses, items=texts.items
    )
    return AnalysisData(tables, data.lineage, seed=0, resamples=2)


def mean_width(data: AnalysisData, seed: int, *, matched: bool) -> float:
    sampler = Sampler(data, seed, unjudged_too=False)
    drawn = sampler._by_reference() if matched else sampler.random_cases()
    keys, widths = [sampler._key(*case) for case in islice(drawn, LABELS)], []
    for _, cases in Preferences(data.pooled).panel(())[1]:
        kept = np.isin(data.pair_keys(cases.item, cases.model, cases.opponent), keys)
        found = ppi_mean(cases.unit, cases.vote, np.where(kept, cases.references["labels"], np.nan))
        widths.append(found.estimate.high - found.estimate.low)
    return float(np.mean(widths))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--trials", type=int, default=100)
    options, rng, rows = parser.parse_args(), np.random.default_rng(0), []
    whole = load(options.folder)
    for size in 5, 9:
        widths = []
        for seed in range(options.trials):
            data = among(whole, rng.choice(whole.models, size, replace=False).tolist())
            widths.append([mean_width(data, seed, matched=each) for each in (True, False)])
        shared, rotated = 100 * np.mean(widths, axis=0)
        rows.append([size, f"{shared:.1f}", f"{rotated:.1f}", f"{rotated / shared:.2f}"])
    print_table(["models", "shared reference", "rotation", "ratio"], rows)


if __name__ == "__main__":
    main()
