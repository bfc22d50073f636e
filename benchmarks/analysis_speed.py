"""The time and memory of `voirdire analyze`, and the speed of its bootstrap against SciPy's.

    python -m benchmarks.analysis_speed [--items 1112] [--factor 10]
    python -m benchmarks.analysis_speed --against fad79a9 [FOLDER...]

The judges are simulated: 10 of them on all pairs of 10 candidates in both orders, which is 900
judgments an item. Labels and texts are given too, so that every statistic is computed. Other
runs have many failures, many candidates or many datasets, or are of pass/fail judges with 10
criteria and a label on every verdict.

With `--against`, only the panels with many models or datasets are run, and any folders of real
tables, such as peer-matrix, each with Parquet files and a models.yaml. That commit and today's code
analyse the same files in turn, twice, and the quicker run of each counts. On a busy machine, set
OPENBLAS_NUM_THREADS=1: otherwise fad79a9's threads wait for each other in a busy loop, which
flatters today's code.
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from scipy.special import expit
from scipy.stats import bootstrap

from benchmarks.calibration_findings import cut
from benchmarks.calibration_scenarios import Scenario, SimulatedPanel
from benchmarks.harness import print_table
from voirdire.config.sweep import DEFAULT_KIN
from voirdire.stats.bootstrap import ClusterBootstrap

ROOT = Path(__file__).parents[1]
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


@dataclass(frozen=True)
class Arena:
    """Judges that all vote on a few random pairs of each item. Each favours itself."""

    judges: int
    candidates: int
    items: int
    pairs: int = 20

    def write(self, folder: Path, datasets: int) -> None:
        rng = np.random.default_rng(0)
        utility = rng.normal(0, 0.7, self.candidates) + 0.6 * np.eye(self.judges, self.candidates)
        drawn = rng.random((self.items, self.candidates)).argsort()[:, : 2 * self.pairs]
        item, judge, place = np.indices((self.items, self.judges, 2 * self.pairs)).reshape(3, -1)
        first, second = drawn[item, place], drawn[item, place ^ 1]
        won = rng.random(len(item)) < expit(utility[judge, first] - utility[judge, second] + 0.2)
        models = {"judge": judge, "first": first, "second": second}
        table = {name: np.char.add("m", codes.astype(str)) for name, codes in models.items()}
        table |= {"dataset": (item % datasets).astype(str), "item": item.astype(str)}
        table["winner"] = np.where(won, "first", "second")
        pq.write_table(pa.table(table), folder / "judgments.parquet")


Panel = Scenario | Rubric | Arena
WIDE: dict[str, tuple[Panel, int]] = {
    "300 models in 10 datasets": (Arena(3, 300, 1000), 10),
    "200 datasets": (Scenario(items=6000), 200),
}


def write_tables(folder: Path, panel: Panel, datasets: int) -> None:
    if isinstance(panel, Rubric):
        panel.write(folder)
    elif isinstance(panel, Arena):
        panel.write(folder, datasets)
    else:
        tables = SimulatedPanel(panel, 0, {0: 0.6}).tables(texts=True, oracle=not panel.baseline)
        for kind in KINDS:
            pq.write_table(getattr(cut(tables, datasets), kind), folder / f"{kind}.parquet")


@contextmanager
def written(panel: Panel, datasets: int = 1) -> Iterator[Path]:
    """A temporary folder of the panel's tables."""
    with tempfile.TemporaryDirectory() as name:
        # A child starts with its parent's peak memory, so the parent must not hold the tables.
        arguments = (Path(name), panel, datasets)
        writer = get_context("spawn").Process(target=write_tables, args=arguments)
        writer.start()
        writer.join()
        yield Path(name)


def measure(folder: Path, source: Path = ROOT) -> tuple[float, float, float]:
    """Run the command from `source` on a folder's tables: its wall and CPU seconds and peak GB."""
    files = [
        f"--{file.stem}={file}" for file in folder.iterdir() if file.suffix in (".parquet", ".yaml")
    ]
    with tempfile.TemporaryDirectory() as out:
        command = [Path(sys.executable).with_name("voirdire"), "analyze", f"--out={out}", *files]
        environment = os.environ | {"PYTHONPATH": str(source / "src")}
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
        _, status, usage = os.wait4(child.pid, 0)
        wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    if status:
        sys.exit(f"voirdire analyze ended with {os.waitstatus_to_exitcode(status)}")
    return wall, cpu, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def count_rows(folder: Path) -> int:
    """The number of judgments and scores in a folder."""
    files = (folder / "judgments.parquet", folder / "scores.parquet")
    return sum(pq.read_metadata(file).num_rows for file in files if file.exists())


def analyze(what: str, panel: Panel, datasets: int = 1) -> tuple[float, float]:
    """Print what the command takes for this panel, and return its wall and CPU seconds."""
    with written(panel, datasets) as folder:
        rows, (wall, cpu, peak) = count_rows(folder), measure(folder)
    print(f"{what}, {rows:,} rows: {wall:.1f} s, {cpu:.1f} CPU s, {peak:.2f} GB", flush=True)
    return wall, cpu


def with_kin_stated(folder: Path, copy: Path) -> Path:
    """Copy a folder, stating who counts as kin. By default, fad79a9 would not fit a family."""
    for file in folder.glob("*.parquet"):
        shutil.copyfile(file, copy / file.name)
    lineage = {"kin": list(DEFAULT_KIN)} | yaml.safe_load((folder / "models.yaml").read_bytes())
    (copy / "models.yaml").write_text(yaml.safe_dump(lineage))
    return copy


def compare_with_commit(commit: str, folders: list[Path]) -> None:
    def row(what: str, folder: Path) -> tuple[str, ...]:
        turns = [[measure(folder, each)[1] for each in (Path(earlier), ROOT)] for _ in range(2)]
        before, now = np.min(turns, axis=0)
        return what, f"{count_rows(folder):,}", *(f"{x:.1f}" for x in (before, now, before / now))

    def rows() -> Iterator[tuple[str, ...]]:
        for folder in folders:
            with tempfile.TemporaryDirectory() as copy:
                yield row(folder.name, with_kin_stated(folder, Path(copy)))
        for what, (panel, datasets) in WIDE.items():
            with written(panel, datasets) as folder:
                yield row(what, folder)

    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit])
        subprocess.run(["tar", "-xC", earlier], input=archive, check=True)
        for source in earlier, ROOT:
            compileall.compile_dir(Path(source, "src/voirdire"), quiet=1)
        print_table(["input", "rows", f"CPU s, {commit}", "CPU s, now", "times as fast"], rows())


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
    parser.add_argument("--against", metavar="COMMIT")
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    if options.against:
        compare_with_commit(options.against, options.folders)
        return
    panel = Scenario(10, 10, options.items, probabilities=True)
    wall, cpu = analyze("10 judges", panel)
    analyze("10 pass/fail judges of 10 candidates", Rubric(10, 10, 1000))
    analyze("1 pass/fail judge of 2 candidates", Rubric(1, 2, 50_000))
    analyze("1 judge of 2 candidates", Scenario(1, 2, 500_000))
    analyze("30% failed", replace(panel, missing=0.3))
    analyze("100 candidates and one baseline", Scenario(1, 101, 805, baseline=True))
    analyze("20 datasets", Scenario(items=600), 20)
    for what, wide in WIDE.items():
        analyze(what, *wide)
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
