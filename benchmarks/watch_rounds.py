"""The time and memory of a watch's round, early in its life and after many rounds."""

import argparse
import os
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

from benchmarks.harness import print_table
from tests.sweeps import GRADER, watch_in_process, write_graded_sweep
from voirdire.simulation.config import SimulatorConfig
from voirdire.simulation.host import simulate

WINDOW = 20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=300)
    rounds, process, found = parser.parse_args().rounds, psutil.Process(os.getpid()), []
    with (
        simulate(SimulatorConfig(models={"alder": GRADER})) as simulator,
        tempfile.TemporaryDirectory() as folder,
    ):
        sweep, out = write_graded_sweep(Path(folder), simulator, 200), Path(folder, "watch")
        for _ in range(rounds):
            start = time.process_time()
            watch_in_process(sweep, out)
            state = (out / "watch.json").stat().st_size
            found.append(
                (time.process_time() - start, process.memory_info().rss / 1e6, state / 1e3)
            )

    def row(first):
        seconds, memory, state = map(median, zip(*found[first : first + WINDOW], strict=True))
        return f"{first + 1} to {first + WINDOW}", f"{seconds:.2f}", f"{memory:.0f}", f"{state:.0f}"

    firsts = sorted({1, *(rounds * k // 4 - WINDOW for k in range(1, 5))})
    print_table(["rounds", "CPU-seconds a round", "memory, MB", "state, KB"], map(row, firsts))


if __name__ == "__main__":
    main()
