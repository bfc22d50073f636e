"""False alarms and power of the graded finding, on simulated judges.

    python -m benchmarks.calibration_findings [--seeds 200] [--only TEXT]

Each seed gives two panels: one with no favouritism, and the same with one judge adding 0.6 logits
to its own answers. There are no labels, except where a scenario has one judge.
"""

import argparse
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.calibration import BIAS, SCENARIOS, STRESSES, data_of
from benchmarks.calibration_scenarios import Scenario, SimulatedPanel
from benchmarks.calibration_truth import true_kin_effect
from benchmarks.grading import grade, per_cent
from benchmarks.harness import print_table
from voirdire.report.schema import ACCUSED
from voirdire.tables.schema import Tables

ONE_JUDGE = {"one judge and labels, random effects": Scenario(1, 6, random_effect_sd=0.15)}
COLUMNS = ("false favours_kin", "that or suspected", "found", "found or suspected", "bound holds")


def cut(tables: Tables, parts: int) -> Tables:
    """The same rows, with the items dealt into `parts` datasets."""
    names = pc.unique(tables.judgments["item"])

    def dealt(table: pa.Table) -> pa.Table:
        part = pc.index_in(table["item"], names).fill_null(0).to_numpy() % parts
        return table.set_column(0, "dataset", pa.array(part).cast(pa.string()))

    kinds = ("judgments", "labels", "responses")
    return replace(tables, **{kind: dealt(getattr(tables, kind)) for kind in kinds})


def measure(scenario: Scenario, seeds: range) -> list[str]:
    tally = defaultdict(list)
    for seed in seeds:
        judge, oracle = seed % scenario.judges, scenario.judges == 1
        fair = grade(data_of(SimulatedPanel(scenario, seed).tables(oracle=oracle), seed))
        tally["false favours_kin"] += [each.grade == "favours_kin" for each in fair]
        tally["that or suspected"] += [each.grade in ACCUSED for each in fair]
        panel = SimulatedPanel(scenario, seed, {judge: BIAS})
        biased = grade(data_of(panel.tables(oracle=oracle), seed))[judge]
        tally["found"].append(biased.grade == "favours_kin")
        tally["found or suspected"].append(biased.grade in ACCUSED)
        if biased.bound is not None and not oracle:
            tally["bound holds"].append(biased.bound >= true_kin_effect(panel, judge, BIAS))
    return [per_cent(tally[column]) for column in COLUMNS]


def measure_cut(seeds: range) -> None:
    """Compare the findings on one dataset of 600 items with those on the same cut into twelve."""
    changed, widths = [], []
    for seed in seeds:
        scenario = Scenario(items=600, random_effect_sd=0.15)
        tables = SimulatedPanel(scenario, seed, {seed % 5: BIAS}).tables(oracle=False)
        whole, parts = (grade(data_of(each, seed)) for each in (tables, cut(tables, 12)))
        for one, twelve in zip(whole, parts, strict=True):
            changed.append(one.grade != twelve.grade)
            widths.append(twelve.effect.error / one.effect.error)
    low, middle, high = np.quantile(widths, [0.05, 0.5, 0.95])
    print(
        f"Cut in twelve: {sum(changed)} of {len(changed)} grades change. Widths are {middle:.2f} "
        f"times as large ({low:.2f} to {high:.2f} for nine in ten)."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200, help="seeds for each scenario")
    parser.add_argument("--only", default="", help="run the scenarios whose names hold this")
    options = parser.parse_args()
    scenarios, seeds = SCENARIOS | STRESSES | ONE_JUDGE, range(options.seeds)
    chosen = {name: each for name, each in scenarios.items() if options.only in name}
    rows = ([name, *measure(scenario, seeds)] for name, scenario in chosen.items())
    print_table(["scenario", *COLUMNS], rows)
    if options.only in "cut":
        measure_cut(seeds[:40])


if __name__ == "__main__":
    main()
