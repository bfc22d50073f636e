"""Throughput and peak memory of a sweep of three million judgments, beside a small one."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import voirdire
from benchmarks.harness import Usage, large_prompt_scenario, print_table, start_run
from tests.sweeps import write_sweep
from voirdire.simulation.host import simulate

JUDGES = CANDIDATES = 10
SIZES = (100_000, 3_000_000)
_LONGEST_S = 3 * 3600


def measure(judgments):
    scenario = large_prompt_scenario(
        -(-judgments // (JUDGES * CANDIDATES * (CANDIDATES - 1))), JUDGES, CANDIDATES
    )
    with tempfile.TemporaryDirectory() as scratch, simulate(scenario.spec()) as simulator:
        folder, start = Path(scratch), time.monotonic()
        sweep = write_sweep(scenario, folder, simulator, resamples=2000)
        with start_run(sweep, folder / "out") as run:
            usage, peak, timeline = Usage(run.pid), 0, []
            while run.poll() is None and time.monotonic() < start + _LONGEST_S:
                peak = max(peak, usage.memory_bytes())
                timeline.append((simulator.total("answered"), time.monotonic()))
                time.sleep(1)
        took, report = time.monotonic() - start, voirdire.read_report(folder / "out")
        assert report.run.state == "complete"
        disk = sum(file.stat().st_size for file in (folder / "out").rglob("*.parquet"))
    done = sum(each.statuses["ok"] for each in report.run.usage)
    marks = np.linspace(0.02, 0.98, 6) * done
    rates = np.diff(marks) / np.diff(np.interp(marks, *zip(*timeline, strict=True)))
    by_fifth = ", ".join(f"{rate:.0f}" for rate in rates)
    return f"{done:,}", f"{took:.0f}", by_fifth, f"{peak / 1e9:.2f}", f"{disk / 1e6:.0f}"


def main(sizes=SIZES):
    heading = ["judgments", "seconds", "calls a second, by fifth", "peak GB", "MB stored"]
    print_table(heading, map(measure, sizes))


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or SIZES)
