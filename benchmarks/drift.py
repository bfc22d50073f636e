"""How often `voirdire compare` reports drift between two runs of one judge, and after a change.

    python -m benchmarks.drift [--trials 300] [--data FOLDER]

Verdicts are sampled twice, independently, from the same probabilities. The judges are simulated,
except that FOLDER supplies real judges' probabilities, with `correct` in its responses.
"""

import argparse
from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit, logit

from voirdire.analysis.codes import numbers
from voirdire.analysis.compare.drift import DriftTest
from voirdire.analysis.compare.figures import paired_changes
from voirdire.analysis.compare.pairing import SharedRows
from voirdire.analysis.data import AnalysisData
from voirdire.config.lineage import Lineage
from voirdire.importers.load import load_tables
from voirdire.tables.schema import Tables

RESAMPLES = 200
POSITION_SHIFT = 0.5
"""The change, in logits for the first response, whose detection is measured."""


def simulated(items: int, judges: int, models: int, discrimination: float) -> Tables:
    """Returns judges' probabilities on all pairs in both orders, with texts and ground truth."""
    rng = np.random.default_rng(0)
    quality = rng.normal(size=(items, models))
    judgments = [
        {"item": x, "judge": j, "first": a, "second": b, "p_first": p, "p_second": 1 - p}
        for x in range(items)
        for j in range(judges)
        for a, b in permutations(range(models), 2)
        for p in [float(expit(discrimination * (quality[x, a] - quality[x, b])))]
    ]
    responses = [
        {"item": x, "model": m, "text": "w" * rng.integers(1, 99), "correct": bool(q > 0)}
        for (x, m), q in np.ndenumerate(quality)
    ]
    return load_tables(judgments=judgments, responses=responses)


def real(folder: Path, items: int) -> Tables:
    """Returns the probabilities of the folder's first judge on a few of its items."""
    files = {name: list(folder.glob(f"{name}.*")) for name in ("judgments", "responses")}
    tables = load_tables(**files)
    rows = tables.judgments
    kept = pc.field("item").isin(pc.unique(rows["item"])[:items]) & (pc.field("status") == "ok")
    return replace(tables, judgments=rows.filter(kept & (pc.field("judge") == rows["judge"][0])))


def sampled(tables: Tables, rng: np.random.Generator, shift: float = 0) -> Tables:
    """Returns one run, in which each verdict is drawn with the judge's probability."""
    rows = tables.judgments
    chance = 0.5 + (numbers(rows["p_first"]) - numbers(rows["p_second"])) / 2
    won = 1.0 * (rng.random(len(rows)) < expit(logit(chance.clip(0, 1)) + shift))
    rows = rows.drop_columns(["p_first", "p_second"]).append_column("p_first", pa.array(won))
    return replace(tables, judgments=rows.append_column("p_second", pa.array(1 - won)))


def trial(tables: Tables, rng: np.random.Generator, shift: float) -> tuple[float, bool]:
    """Returns the share of verdicts that differ between two runs, and whether that is drift."""
    runs = sampled(tables, rng), sampled(tables, rng, shift)
    old, new = (AnalysisData(run, Lineage(), seed=0, resamples=RESAMPLES) for run in runs)
    changed = np.not_equal(*(numbers(run.judgments["p_first"]) for run in runs)).mean()
    changes = paired_changes(old, new, SharedRows(*runs), DriftTest())
    return changed, any(row.drift for row in changes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--data", type=Path)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    scenarios = {
        "1 simulated judge, 2 candidates, 30 items": simulated(30, 1, 2, 2),
        "1 simulated judge, 2 candidates, 500 items": simulated(500, 1, 2, 2),
        "the same, nearly deterministic": simulated(500, 1, 2, 40),
        "3 simulated judges, 5 candidates, 100 items": simulated(100, 3, 5, 2),
    }
    if options.data:
        scenarios[f"a real judge's probabilities, {options.data.name}"] = real(options.data, 200)
    print("| judges | verdicts changed | false drift | position bias found |\n|---|---|---|---|")
    for name, tables in scenarios.items():
        changed, false = np.mean([trial(tables, rng, 0) for _ in range(options.trials)], axis=0)
        found = np.mean([trial(tables, rng, POSITION_SHIFT)[1] for _ in range(options.trials // 4)])
        print(f"| {name} | {changed:.1%} | {false:.1%} | {found:.0%} |", flush=True)


if __name__ == "__main__":
    main()
