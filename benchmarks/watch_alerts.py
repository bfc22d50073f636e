"""How often a watch alerts on a judge that has not changed, and on one that has.

    python -m benchmarks.watch_alerts [--trials 150] [--data FOLDER]

Each trial makes a new set of 200 items, half of them labelled, and samples every round's verdicts
from the same probabilities. The judges are simulated and fair, except that FOLDER supplies real
judges' probabilities. Those have no labels here, since they may truly misreport.
"""

import argparse
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.optimize import brentq
from scipy.special import expit, logit

from benchmarks.harness import print_table
from voirdire.analysis.codes import numbers
from voirdire.analysis.compare.drift import RoundTest
from voirdire.analysis.compare.figures import paired_changes
from voirdire.analysis.compare.pairing import SharedRows
from voirdire.analysis.data import AnalysisData
from voirdire.analysis.labels.corrections import CorrectedWinRates
from voirdire.analysis.labels.references import Preferences
from voirdire.analysis.scores.rows import score_rows
from voirdire.config.lineage import Lineage
from voirdire.importers.load import load_tables
from voirdire.report.watch import MISREPORT_LEVEL
from voirdire.tables.schema import Tables

ITEMS, ROUNDS, SHIFT, RESAMPLES = 200, 52, 0.15, 500
SHIFTED_AT = 1, 2, 3, 10
SHIFTED_ROUNDS = 3


@dataclass(frozen=True)
class Judge:
    """The chance of each verdict, and whether a verdict of 1 counts for or against one model."""

    tables: Tables
    chance: np.ndarray
    side: np.ndarray
    unreadable: float = 0

    def shifted(self):
        """Returns the judge after a change in logits that moves the model's rate by 15 points."""
        logits = logit(self.chance.clip(1e-9, 1 - 1e-9))
        rate = np.where(self.side > 0, self.chance, 1 - self.chance).mean()
        side = self.side if rate < 0.5 else -self.side

        def moved(by):
            return np.mean(side * (expit(logits + by * side) - self.chance)) - SHIFT

        return replace(self, chance=expit(logits + brentq(moved, 0, 50) * side))

    def round(self, rng):
        won = 1.0 * (rng.random(len(self.chance)) < self.chance)
        name = "scores" if len(self.tables.scores) else "judgments"
        score = pa.array(won, mask=rng.random(len(won)) < self.unreadable)
        columns = {"score": score} if name == "scores" else {"p_first": won, "p_second": 1 - won}
        rows = getattr(self.tables, name)
        for column, values in columns.items():
            rows = rows.set_column(rows.column_names.index(column), column, pa.array(values))
        return replace(self.tables, **{name: rows})


def analysed(tables):
    return AnalysisData(tables, Lineage(), seed=0, resamples=RESAMPLES)


def pairwise(discrimination, rng):
    lead, sides = rng.normal(size=ITEMS), [("a", "b"), ("b", "a")]
    judgments = [
        {"item": x, "judge": "j", "first": a, "second": b, "winner": "first"}
        for x in range(ITEMS)
        for a, b in sides
    ]
    labels = [
        {"item": x, "first": "a", "second": "b", "winner": "first" if lead[x] > 0 else "second"}
        for x in range(ITEMS // 2)
    ]
    responses = [
        {"item": x, "model": m, "text": "w" * rng.integers(1, 99)}
        for x in range(ITEMS)
        for m in "ab"
    ]
    tables = load_tables(judgments=judgments, labels=labels, responses=responses)
    item, side = _items(tables.judgments), _sides(tables.judgments, "a")
    return Judge(tables, expit(discrimination * lead[item] * side), side)


def pass_fail(discrimination, rng, unreadable=0):
    quality = rng.normal(size=ITEMS)
    scores = [{"item": x, "judge": "j", "model": "m", "score": x % 2} for x in range(ITEMS)]
    labels = [{"item": x, "model": "m", "score": int(quality[x] > 0)} for x in range(ITEMS // 2)]
    tables = load_tables(scores=scores, labels=labels)
    chance = expit(discrimination * quality[_items(tables.scores)])
    return Judge(tables, chance, np.ones(ITEMS), unreadable)


def real(rows, rng):
    """Returns one real judge on one pair of models, and 200 items of one dataset."""
    picked = rows.slice(rng.integers(len(rows)), 1).to_pylist()[0]
    pair = [picked["first"], picked["second"]]
    own = (pc.field("judge") == picked["judge"]) & (pc.field("dataset") == picked["dataset"])
    rows = rows.filter(own & pc.field("first").isin(pair) & pc.field("second").isin(pair))
    items = rng.permutation(pc.unique(rows["item"]).to_pylist())[:ITEMS]
    rows = rows.filter(pc.field("item").isin(items))
    chance = 0.5 + (numbers(rows["p_first"]) - numbers(rows["p_second"])) / 2
    rows = rows.set_column(rows.column_names.index("p_tie"), "p_tie", pa.array(0 * chance))
    return Judge(Tables(judgments=rows), chance, _sides(rows, pair[0]))


def _items(rows):
    return np.asarray(rows["item"].cast(pa.int64()))


def _sides(rows, model):
    return np.where(pc.equal(rows["first"], model), 1, -1)


def compare(baseline, latest, earlier):
    shared = SharedRows(baseline, latest)
    sides = map(analysed, shared.sides(baseline, latest))
    return paired_changes(*sides, shared, RoundTest(earlier))


def drifts(changes):
    return any(row.drift for row in changes)


def misreports(tables):
    if not len(tables.labels):
        return False
    data = analysed(tables)
    rows = CorrectedWinRates(Preferences(data.pooled)).rows + score_rows(data)["corrected_scores"]
    return any(row.gap_q is not None and row.gap_q < MISREPORT_LEVEL for row in rows)


def trial(judge, rng):
    """Returns the share of verdicts that flip, the two kinds of false alarm, and the powers."""
    baseline, shifted, earlier, found = judge.round(rng), judge.shifted(), [], []
    drifted, contradicted = False, misreports(baseline)
    for number in range(1, ROUNDS + 1):
        if number in SHIFTED_AT:
            tries = (compare(baseline, shifted.round(rng), earlier) for _ in range(SHIFTED_ROUNDS))
            found.append(np.mean([*map(drifts, tries)]))
        changes = compare(baseline, latest := judge.round(rng), earlier)
        earlier.append([] if drifts(changes) else changes)
        drifted, contradicted = drifted or drifts(changes), contradicted or misreports(latest)
    return np.mean(2 * judge.chance * (1 - judge.chance)), drifted, drifted or contradicted, *found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=150)
    parser.add_argument("--data", type=Path)
    options = parser.parse_args()
    # A discrimination of 4.3 flips as many verdicts as GPT-3.5 did between two real runs.
    judges = {
        "pairwise": partial(pairwise, 4.3),
        "pairwise, noisier": partial(pairwise, 2),
        "pass/fail": partial(pass_fail, 4.3),
        "pass/fail, noisier": partial(pass_fail, 2),
        "the same, 5% of replies unreadable": partial(pass_fail, 2, unreadable=0.05),
    }
    if options.data:
        rows = load_tables(judgments=list(options.data.glob("judgments.*"))).judgments
        judges["real probabilities"] = partial(real, rows.filter(pc.field("status") == "ok"))

    def measured(name):
        rng = np.random.default_rng(0)
        means = np.mean([trial(judges[name](rng), rng) for _ in range(options.trials)], axis=0)
        return name, *(f"{mean:.1%}" for mean in means)

    heading = ["judge", "verdicts that flip", "false drift", "any false alert"]
    heading += [f"15 points found in round {number}" for number in SHIFTED_AT]
    print_table(heading, map(measured, judges))


if __name__ == "__main__":
    main()
