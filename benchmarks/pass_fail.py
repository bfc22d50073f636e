"""How often the figures on a pass/fail judge are right, on real verdicts.

    python -m benchmarks.pass_fail [--trials 100] FOLDER ...

Each FOLDER holds scores with a label on nearly every response, and a models.yaml. The first table
hides all but 100 items' labels for each model, and compares the corrected figures with those from
all of them. The second declares unrelated models to be a judge's kin.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.grading import load
from benchmarks.harness import print_table
from voirdire.analysis.data import AnalysisData
from voirdire.analysis.scores.cases import LabelledScores
from voirdire.analysis.scores.rows import score_rows
from voirdire.analysis.scores.verdicts import NO_CRITERION
from voirdire.report.row_filters import by, estimated, where
from voirdire.stats.bootstrap import ALPHA
from voirdire.stats.kin.false_passes import FalsePassCells
from voirdire.tables.schema import Tables

LABELS, MANY, PLANTED = 100, 2000, 0.15


def rows_of(data: AnalysisData, tables: Tables) -> dict[str, list]:
    return score_rows(AnalysisData(tables, data.lineage, seed=0, resamples=2))


def redrawn(data: AnalysisData, rng: np.random.Generator) -> Tables:
    """Returns `MANY` items, drawn with replacement, so that the data set is their population."""
    names = pc.unique(data.tables.scores["item"])
    drawn = {"old": names.take(rng.integers(len(names), size=MANY)), "item": np.arange(MANY)}
    drawn = pa.table(drawn).cast(pa.schema({"old": pa.string(), "item": pa.string()}))

    def of(table: pa.Table) -> pa.Table:
        joined = table.rename_columns({"item": "old"}).join(drawn, "old", join_type="inner")
        return joined.select(table.column_names).sort_by(
            [("item", "ascending"), ("model", "ascending")]
        )

    return Tables(scores=of(data.tables.scores), labels=of(data.tables.labels))


def with_few_labels(tables: Tables, rng: np.random.Generator, judge: str | None = None) -> Tables:
    """Keeps `LABELS` items of each model: at random, or half of them from those a judge failed."""
    labels, scores = tables.labels.to_pandas(), tables.scores.to_pandas()
    responses = labels[["item", "model"]].drop_duplicates()
    responses = responses.iloc[rng.permutation(len(responses))]
    if judge is None:
        kept = responses.groupby("model").head(LABELS)
    else:
        passed = scores[scores.judge == judge].groupby(["item", "model"]).score.min().reset_index()
        kept = responses.merge(passed).groupby(["model", "score"]).head(LABELS // 2)
        labels["picked"] = "by_judge"
    kept = labels.merge(kept[["item", "model"]])
    return replace(tables, labels=pa.Table.from_pandas(kept, tables.labels.schema))


def coverage(data: AnalysisData, trials: int, many: bool, by_judge: bool) -> list[str]:
    """Returns one row of the first table."""
    rng, truth, found = np.random.default_rng(0), score_rows(data), defaultdict(list)
    keys = {
        "corrected_scores": ("judge", "model", "criterion"),
        "score_differences": ("model", "other", "criterion"),
        "error_rates": ("judge", "model", "criterion", "kind"),
    }
    true = {name: by(estimated(truth[name]), *fields) for name, fields in keys.items()}
    for trial in range(trials):
        judge = data.judges[trial % len(data.judges)] if by_judge else None
        tables = with_few_labels(redrawn(data, rng) if many else data.tables, rng, judge)
        rows = rows_of(data, tables)
        panel = where(rows["corrected_scores"], judge=None, criterion=None)
        found["withheld"] += [row.value is None for row in panel]
        chosen = {
            "all": ("corrected_scores", panel),
            "one": ("corrected_scores", [row for row in rows["corrected_scores"] if row.judge]),
            "difference": ("score_differences", where(rows["score_differences"], corrected=True)),
            "errors": ("error_rates", rows["error_rates"]),
        }
        for column, (name, listed) in chosen.items():
            for key, row in by(estimated(listed), *keys[name]).items():
                found[column].append(row.low <= true[name][key].value <= row.high)
        for row in estimated(panel) if not by_judge else ():
            value = true["corrected_scores"][None, row.model, None].value
            found["corrected error"].append((row.value - value) ** 2)
            found["labels' error"].append((row.labels - value) ** 2)
    shares = [f"{np.mean(found[name]):.1%}" for name in (*chosen, "withheld")]
    if by_judge:
        return [*shares, ""]
    worth = np.mean(found["labels' error"]) / np.mean(found["corrected error"])
    return [*shares, f"{worth:.2f}"]


def pretend_kin(data: AnalysisData, families: bool) -> Iterator[tuple[bool, bool]]:
    """Yields whether each pretend kin is found as it is, and with `PLANTED` more false passes."""
    cases = LabelledScores(data).cases(NO_CRITERION, data.pooled)
    related = np.array([[link.relation != "unrelated" for link in row] for row in data.links])
    cases = cases.take((cases.label == 0) & ~related[cases.judge, cases.model])
    unit, weight = data.unit_of_item[cases.item], np.ones(len(cases))
    cells = FalsePassCells.of(unit, cases.judge, cases.model, cases.score, weight)
    groups = data.family if families else np.arange(len(data.models))
    for judge, group in np.ndindex(len(data.judges), len(data.models)):
        kin, peers = np.zeros_like(related), np.arange(len(data.judges)) != judge
        kin[judge] = (groups == group) & ~related[judge]
        planted = replace(cells, rate=cells.rate + PLANTED * kin[cells.judge, cells.model])
        effects = [each.effect(judge, kin, peers, data.family) for each in (cells, planted)]
        if effects[0] and effects[1]:
            yield effects[0].p_one_sided < ALPHA, effects[1].p_one_sided < ALPHA


def false_alarms(data: AnalysisData, families: bool, samples: int) -> list[str]:
    """Returns one row of the second table, from all the labels or from samples of them."""
    rng, sources = np.random.default_rng(0), [] if samples else [data]
    for _ in range(samples):
        few = with_few_labels(data.tables, rng)
        sources.append(AnalysisData(few, data.lineage, seed=0, resamples=2))
    trials = [trial for source in sources for trial in pretend_kin(source, families)]
    return [f"{len(trials):,}", *(f"{share:.1%}" for share in np.mean(trials, axis=0))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("folders", type=Path, nargs="+")
    options = parser.parse_args()
    sets = {folder.name: load(folder, 2) for folder in options.folders}
    designs = {
        "its own items": (False, False),
        f"{MANY:,} items": (True, False),
        f"{MANY:,} items, labels picked by a judge": (True, True),
    }
    headings = "all judges, each judge and criterion, differences, error rates, withheld, worth"
    print_table(
        ["data", *headings.split(", ")],
        (
            [f"{name}, {design}", *coverage(data, options.trials, *settings)]
            for name, data in sets.items()
            for design, settings in designs.items()
        ),
    )
    print_table(
        ["data", "pretend kin", "labels", "trials", "false alarms", f"{PLANTED:.0%} found"],
        (
            [
                name,
                kin,
                LABELS if samples else "all",
                *false_alarms(data, kin == "a family", samples),
            ]
            for name, data in sets.items()
            for kin in ("a model", "a family")
            for samples in (0, 10)
        ),
    )


if __name__ == "__main__":
    main()
