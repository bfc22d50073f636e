"""The parts that the sweep benchmarks share: a scenario with 3 KB prompts, and run monitors."""

import time
from contextlib import suppress
from dataclasses import replace

import psutil

from tests.programs import family, running
from tests.sweeps import VOIRDIRE
from voirdire.simulation.judges import SimulatedModel
from voirdire.simulation.scenario import DEMO, Candidate


def large_prompt_scenario(items, judges=1, candidates=6, latency_s=0.05, seed=0):
    """Every judge uses OpenAI's API, and has one distilled model if there are enough candidates."""
    names = [f"judge-{number}" for number in range(judges)]
    teachers = [*names, *[None] * candidates]
    return replace(
        DEMO,
        judges={name: SimulatedModel(latency_s=latency_s) for name in names},
        candidates={
            f"model-{n}": Candidate(n / candidates, teachers[n]) for n in range(candidates)
        },
        datasets={"chat": items},
        on_gemini=(),
        response_chars=1200,
        seed=seed,
    )


def start_run(sweep, out, cluster=None, **options):
    joining = ("--address", cluster.address) if cluster else ()
    environment = cluster.environment if cluster else None
    return running(VOIRDIRE, "run", sweep, "--out", out, *joining, env=environment, **options)


class Usage:
    """The CPU time and memory of a process and its descendants, including those that have ended."""

    def __init__(self, pid):
        self._pid, self._seconds = pid, {}

    def cpu_seconds(self):
        for process in family(self._pid):
            with suppress(psutil.Error):
                self._seconds[process.pid] = sum(process.cpu_times()[:2])
        return sum(self._seconds.values())

    def memory_bytes(self):
        """Return the proportional set size, which counts a page that processes share only once."""
        total = 0
        for process in family(self._pid):
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
        return total


def window(simulator, seconds):
    """Wait for `seconds`, and return each model's traffic per second during that time."""
    before, start = simulator.counts(), time.monotonic()
    time.sleep(seconds)
    after, took = simulator.counts(), time.monotonic() - start
    return {
        name: {field: (value - getattr(before[name], field)) / took for field, value in counts}
        for name, counts in after.items()
    }


def print_table(heading, rows):
    print(f"| {' | '.join(heading)} |\n|{'---|' * len(heading)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
