"""The time and memory of `voirdire analyze`, and the speed of its bootstrap against SciPy's.

    python -m benchmarks.analysis_speed [--items 1112] [--factor 10]

The judges are simulated: 10 of them on all pairs of 10 candidates in both orders, which is 900
judgments an item. Labels and texts are given too, so that every statistic is computed. Other
runs have many failures, many candidates or many datasets, or are of pass/fail judges with 10
criteria and a label on every verdict.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import astuple, dataclass, replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.stats import bootstrap

from benchmarks.calibration_findings import cut
from benchmarks.calibration_scenarios import Scenario, SimulatedPanel
from voirdire.stats.bootstrap import ClusterBootstrap

RESAMPLES = 2000
KINDS = ("judgments", "labels", "responses")


@dataclass(frozen=True)
class Rubric:
    """Pass/fail judges, each of which is one of the candidates and is wrong one time in seven."""

    judges: int
    candidates: int
    items: int
    criteria: int = 10

    def write(self, folder: Path) -> None:
        rng, shape = np.random.default_rng(0), (self.candidates, self.items, self.criteria)
        model, item, criterion = np.indices(shape).reshape(3, -1)
        truth, names = (
            rng.random(len(item)) < 0.6 + model / 40,
            pa.array(map(str, range(self.items))),
        )
        keys = {"item": item, "model": model, "criterion": criterion}
        keys = {name: names.take(codes) for name, codes in keys.items()}
        scores = (
            pa.table(keys | {"judge": names.take(0 * item + judge), "score": 1.0 * verdict})
            for judge in range(self.judges)
            for verdict in [truth ^ (rng.random(len(item)) < 1 / 7)]
        )
        pq.write_table(pa.concat_tables(scores), folder / "scores.parquet")
        pq.write_table(pa.table(keys | {"score": 1.0 * truth}), folder / "labels.parquet")


def write_tables(folder: Path, scenario: Scenario | Rubric, datasets: int) -> None:
    if isinstance(scenario, Rubric):
        scenario.write(folder)
        return
    tables = SimulatedPanel(scenario, 0, {0: 0.6}).tables(texts=True, oracle=not scenario.baseline)
    for kind in KINDS:
        pq.write_table(getattr(cut(tables, datasets), kind), folder / f"{kind}.parquet")


def analyze(what: str, scenario: Scenario | Rubric, datasets: int = 1) -> tuple[float, float]:
    """Run the command in a process of its own, and return its wall and CPU seconds."""
    with tempfile.TemporaryDirectory() as name:
        # A child starts with its parent's peak memory, so the parent must not hold the tables.
        arguments = (Path(name), scenario, datasets)
        writer = get_context("spawn").Process(target=write_tables, args=arguments)
        writer.start()
        writer.join()
        files = [f"--{file.stem}={file}" for file in Path(name).iterdir()]
        command = [Path(sys.executable).with_name("voirdire"), "analyze", f"--out={name}/out"]
        start = time.perf_counter()
        child = subprocess.Popen([*command, *files], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    if status:
        sys.exit(f"voirdire analyze ended with {os.waitstatus_to_exitcode(status)}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    if isinstance(scenario, Rubric):
        size = f"{math.prod(astuple(scenario)):,} verdicts"
    else:
        pairs = len(SimulatedPanel(scenario, 0).first)
        size = f"{scenario.items * scenario.judges * pairs:,} judgments"
    print(f"{what}, {size}: {wall:.1f} s, {cpu:.1f} CPU s, {peak:.2f} GB", flush=True)
    return wall, cpu


def compare_with_scipy(items: int, cells: int = 450) -> None:
    """The percentile interval of every (judge, pair) cell's mean, both ways."""
    votes = np.random.default_rng(0).random((cells, items))
    start = time.perf_counter(), time.process_time()
    means = ClusterBootstrap({"all": items}, RESAMPLES, 0).column_means(np.arange(items), *votes)
    ours = [means.estimate(cell) for cell in range(cells)]
    middle = time.perf_counter(), time.process_time()
    theirs = [
        bootstrap((cell,), np.mean, n_resamples=RESAMPLES, method="percentile") for cell in votes
    ]
    end = time.perf_counter(), time.process_time()
    (wall, cpu), (their_wall, their_cpu) = np.subtract(middle, start), np.subtract(end, middle)
    gap = max(
        abs(a.low - b.confidence_interval.low) for a, b in zip(ours, theirs, strict=True) if a
    )
    print(
        f"{cells} cells of {items:,} items: {wall:.2f} s against SciPy's {their_wall:.1f} s, "
        f"{their_wall / wall:.0f} times faster ({their_cpu / cpu:.0f} times in CPU seconds). "
        f"Their lower bounds differ by at most {gap:.4f}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=1112)
    parser.add_argument("--factor", type=int, default=10, help="of items, for the second run")
    options = parser.parse_args()
    panel = Scenario(10, 10, options.items, probabilities=True)
    wall, cpu = analyze("10 judges", panel)
    analyze("10 pass/fail judges of 10 candidates", Rubric(10, 10, 1000))
    analyze("1 pass/fail judge of 2 candidates", Rubric(1, 2, 50_000))
    analyze("1 judge of 2 candidates", Scenario(1, 2, 500_000))
    analyze("30% failed", replace(panel, missing=0.3))
    analyze("100 candidates and one baseline", Scenario(1, 101, 805, baseline=True))
    for datasets in 20, 200:
        analyze(f"{datasets} datasets", Scenario(items=30 * datasets), datasets)
    if options.factor > 1:
        more_wall, more_cpu = analyze(
            "10 judges", replace(panel, items=panel.items * options.factor)
        )
        print(
            f"{options.factor} times the items: {more_wall / wall:.1f} times the time, "
            f"{more_cpu / cpu:.1f} times the CPU"
        )
    compare_with_scipy(options.items)


if __name__ == "__main__":
    main()
