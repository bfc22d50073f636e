"""Measures what each kind of fault costs a sweep on a cluster of three nodes."""

import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import voirdire
from benchmarks.harness import large_prompt_scenario, print_table, start_run
from tests.clusters import cluster
from tests.programs import kill
from tests.sweeps import KEY, figures, judgments, run_in_process, wait_until, write_sweep
from voirdire.simulation.config import Faults
from voirdire.simulation.host import simulate

CONCURRENCY = 16


def kill_actor(name):
    def inject(ray, simulator):
        kill([wait_until(lambda: ray.actors(name))[-1][1]])

    return inject


def kill_node(ray, simulator):
    ray.kill_node(max(node for node, _ in ray.actors("WorkerActor") if node))


def provider_fault(seconds=3, **shares):
    def inject(ray, simulator):
        simulator.change(faults=Faults(**shares))
        time.sleep(seconds)
        simulator.change(faults=Faults())

    return inject


FAULTS = {
    "none": lambda ray, simulator: None,
    "429 on every call for 3 s": provider_fault(throttle=1),
    "503 on every call for 3 s": provider_fault(server_error=1),
    "30% of calls hang for 3 s": provider_fault(hang=0.3),
    "30% of connections dropped for 3 s": provider_fault(drop=0.3),
    "30% of replies junk for 3 s": provider_fault(malformed=0.3),
    "a worker killed": kill_actor("WorkerActor"),
    "the rate limiter killed": kill_actor("LimiterActor"),
    "the aggregator killed": kill_actor("Aggregator"),
    "a node killed": kill_node,
}


@dataclass
class Outcome:
    lost: int
    counted_twice: int
    paid_twice: int
    allowed_twice: int
    """The calls in flight plus one second's worth, for each fault."""
    same_figures: bool
    seconds: float


def run_with_faults(ray, faults, folder, items, rpm):
    """Inject the faults at even intervals, and compare the result with an undisturbed run's."""
    scenario = large_prompt_scenario(items, judges=3, candidates=5)
    planned = items * 3 * 20
    with simulate(scenario.spec()) as simulator:
        expected = run_in_process(write_sweep(scenario, folder, simulator), folder / "undisturbed")
        simulator.restart(scenario.spec())
        pool = {"rpm": rpm, "max_concurrency": CONCURRENCY, "shared_limits": True, "timeout_s": 5}
        sweep, start = (
            write_sweep(scenario, folder, simulator, pool, workers={"min": 3}),
            time.time(),
        )
        with start_run(sweep, folder / "out", ray, stderr=subprocess.PIPE, text=True) as run:
            for number, inject in enumerate(faults, 1):
                due = planned * number / (len(faults) + 3)
                wait_until(lambda due=due: simulator.total("answered") > due or run.poll(), 240)
                assert run.poll() is None, run.stderr.read()
                assert simulator.total("answered") < planned, "the sweep ended before the fault"
                inject(ray, simulator)
            stderr = run.communicate(timeout=280)[1]
        assert run.returncode == 0, stderr
        paid_twice = simulator.total("repeated")
    rows = judgments(folder / "out")
    distinct = len(rows.group_by(KEY).aggregate([]))
    return Outcome(
        lost=planned - rows["status"].to_pylist().count("ok"),
        counted_twice=len(rows) - distinct,
        paid_twice=paid_twice,
        allowed_twice=len(faults) * (CONCURRENCY + rpm // 60),
        same_figures=figures(voirdire.read_report(folder / "out")) == figures(expected),
        seconds=time.time() - start,
    )


def main():
    def rows(ray):
        for name, inject in FAULTS.items():
            with tempfile.TemporaryDirectory() as folder:
                outcome = run_with_faults(ray, [inject], Path(folder), items=30, rpm=12_000)
            counts = (
                outcome.lost,
                outcome.counted_twice,
                outcome.paid_twice,
                outcome.allowed_twice,
            )
            yield name, *counts, "yes" if outcome.same_figures else "NO", f"{outcome.seconds:.0f}"

    heading = ["fault", "lost", "counted twice", "paid twice", "allowed", "same figures", "seconds"]
    with cluster() as ray:
        print_table(heading, rows(ray))


if __name__ == "__main__":
    main()
