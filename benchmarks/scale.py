"""
Throughput and peak memory of a sweep of three million judgments, beside a small one.

An argument such as `3000000:100000` makes only that many calls, and stores the other replies first.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

import voirdire
from benchmarks.harness import Usage, large_prompt_scenario, print_table, start_run
from tests.sweeps import run_in_process, write_sweep
from voirdire.engine.preflight.target_settings import TargetSettings
from voirdire.engine.stage import CallPlan
from voirdire.pipeline.inputs import SweepInputs
from voirdire.simulation.host import simulate
from voirdire.store.call_log import CallLog, as_column
from voirdire.store.storage import Storage

JUDGES = CANDIDATES = 10
SIZES = ("100000", "3000000")
_LONGEST_S = 3 * 3600
_SETTINGS = {"store.json", "design.json", "preflight.json"}


def scenario_of(judgments):
    items = -(-judgments // (JUDGES * CANDIDATES * (CANDIDATES - 1)))
    return large_prompt_scenario(items, JUDGES, CANDIDATES)


def store_replies(sweep, out, simulator, calls_left):
    """Answer all but the last rows of a sweep with copies of the replies to a small one."""
    small = sweep.with_name("small")
    small.mkdir()
    run_in_process(write_sweep(scenario_of(1800), small, simulator), small / "out")
    shutil.copytree(small / "out", out, ignore=lambda _, names: {*names} - _SETTINGS)
    replies = pa.concat_tables(CallLog(Storage(small / "out")).summarise(lambda table: table))
    inputs, folder, rng = SweepInputs.read(sweep), Storage(out), np.random.default_rng(0)
    targets = TargetSettings(folder, inputs.sweep, inputs.roles()).roles["judge"]
    keys = CallPlan.of(inputs.judge_stage(inputs.tables, targets)).keys
    for part in np.array_split(keys[:-calls_left], len(keys) // 50_000 + 1):
        copies = replies.take(rng.integers(len(replies), size=len(part)))
        CallLog(folder).append(copies.set_column(0, "key", as_column(part)))


def measure(judgments, calls_left=None):
    scenario = scenario_of(judgments)
    with tempfile.TemporaryDirectory() as scratch, simulate(scenario.spec()) as simulator:
        folder = Path(scratch)
        sweep = write_sweep(scenario, folder, simulator, resamples=2000)
        if calls_left:
            store_replies(sweep, folder / "out", simulator, calls_left)
        start, before = time.monotonic(), simulator.total("answered")
        with start_run(sweep, folder / "out") as run:
            usage, peak, timeline = Usage(run.pid), 0, []
            while run.poll() is None and time.monotonic() < start + _LONGEST_S:
                peak = max(peak, usage.memory_bytes())
                timeline.append((simulator.total("answered") - before, time.monotonic()))
                time.sleep(1)
        took, report = time.monotonic() - start, voirdire.read_report(folder / "out")
        assert report.run.state == "complete"
        disk = sum(file.stat().st_size for file in (folder / "out").rglob("*.parquet"))
    done = sum(each.statuses["ok"] for each in report.run.usage)
    calls = timeline[-1][0]
    marks = np.linspace(0.02, 0.98, 6) * calls
    rates = np.diff(marks) / np.diff(np.interp(marks, *zip(*timeline, strict=True)))
    by_fifth = ", ".join(f"{rate:.0f}" for rate in rates)
    counts = f"{done:,}", f"{calls:,}"
    return *counts, f"{took:.0f}", by_fifth, f"{peak / 1e9:.2f}", f"{disk / 1e6:.0f}"


def main(sizes=SIZES):
    heading = ["judgments", "calls", "seconds", "calls a second, by fifth", "peak GB", "MB stored"]
    print_table(heading, (measure(*map(int, size.split(":"))) for size in sizes))


if __name__ == "__main__":
    main(sys.argv[1:] or SIZES)
