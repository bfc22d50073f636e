"""Measures how much of a quota sweeps use, and how many of their requests are rejected."""

import signal
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks.harness import large_prompt_scenario, print_table, start_run, window
from tests.clusters import cluster
from tests.sweeps import wait_until, write_sweep
from voirdire.simulation.host import simulate
from voirdire.simulation.judges import SimulatedModel

RPM, TPM = 6000, 3_000_000
SETTLE_S, MEASURE_S = 10, 30


@contextmanager
def running_sweeps(ray, simulator, scenarios, pool, **settings):
    """Keep a sweep of each scenario running on the cluster, and yield their output folders."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folders = [Path(scratch, str(number)) for number in range(len(scenarios))]
        runs = []
        for scenario, folder in zip(scenarios, folders, strict=True):
            sweep = write_sweep(scenario, folder, simulator, pool, **settings)
            log = stack.enter_context((folder / "log").open("w"))
            runs.append(stack.enter_context(start_run(sweep, folder / "out", ray, stderr=log)))
        outs = [folder / "out" for folder in folders]
        try:
            for run, out in zip(runs, outs, strict=True):
                wait_until(partial(_is_past_preflight, run, out), 240)
        except AssertionError as error:
            for folder in folders:
                error.add_note((folder / "log").read_text()[-4000:])
            raise
        yield outs
        for run in runs:
            run.send_signal(signal.SIGINT)
        assert [run.wait(120) for run in runs] == [1] * len(runs)


def _is_past_preflight(run, out):
    assert run.poll() is None, "the sweep has ended"
    return len(list(out.glob("calls/*"))) > 3


def reply_times(out):
    """Return the time at which each of a sweep's replies arrived."""
    return pq.ParquetDataset(out / "calls").read(["at"])["at"].cast("int64").to_numpy() / 1e6


def measure_steady_state(ray, real, stated, sweeps=1, **settings):
    """
    Return the share of the real limit used, the share rejected, the sweeps' shares and the number
    of nodes.
    """
    scenarios = [large_prompt_scenario(300, seed=seed) for seed in range(sweeps)]
    with (
        simulate(scenarios[0].spec(**real)) as simulator,
        running_sweeps(ray, simulator, scenarios, stated, **settings) as outs,
    ):
        time.sleep(SETTLE_S)
        start = time.time()
        [seen] = window(simulator, MEASURE_S).values()
        end = time.time()
        time.sleep(1)
        replies = [((start < at) & (at < end)).sum() for at in map(reply_times, outs)]
        nodes = len({node for node, _ in ray.actors("WorkerActor")})
    if "tpm" in real:
        used = seen["charged_tokens"] * 60 / real["tpm"]
    else:
        used = (seen["requests"] - seen["throttled"]) * 60 / real["rpm"]
    return used, seen["throttled"] / seen["requests"], [n / sum(replies) for n in replies], nodes


def beside_a_slow_judge(ray):
    pair = large_prompt_scenario(300, judges=2)
    pair = replace(pair, judges={**pair.judges, "judge-1": SimulatedModel(latency_s=5)})
    with (
        simulate(pair.spec(rpm=RPM)) as simulator,
        running_sweeps(ray, simulator, [pair], {"rpm": RPM}),
    ):
        time.sleep(SETTLE_S)
        seen = window(simulator, MEASURE_S)["judge-0"]
    return seen["answered"] * 60 / RPM, seen["throttled"] / seen["requests"], [], "-"


def main():
    silent = {"rpm": RPM, "announces_limits": False}
    spread = {"sweeps": 3, "workers": {"min": 3}}
    cases = {
        "request limit": lambda ray: measure_steady_state(ray, {"rpm": RPM}, {"rpm": RPM}),
        "token limit": lambda ray: measure_steady_state(ray, {"tpm": TPM}, {"tpm": TPM}),
        "request limit, three sweeps": lambda ray: measure_steady_state(
            ray, {"rpm": RPM}, {"rpm": RPM}, **spread
        ),
        "token limit, three sweeps": lambda ray: measure_steady_state(
            ray, {"tpm": TPM}, {"tpm": TPM}, **spread
        ),
        "told 3 times the limit, with headers": lambda ray: measure_steady_state(
            ray, {"rpm": RPM}, {"rpm": 3 * RPM}
        ),
        "told 3 times the limit, no headers": lambda ray: measure_steady_state(
            ray, silent, {"rpm": 3 * RPM}
        ),
        "told no limit, no headers": lambda ray: measure_steady_state(ray, silent, {}),
        "beside a judge that takes 5 s": beside_a_slow_judge,
    }

    def rows(ray):
        for name, measure in cases.items():
            used, rejected, shares, nodes = measure(ray)
            split = ", ".join(f"{share:.0%}" for share in shares) or "-"
            yield name, f"{used:.1%}", f"{rejected:.2%}", split, nodes

    with cluster() as ray:
        print_table(["scenario", "limit used", "rejected", "sweeps' shares", "nodes"], rows(ray))


if __name__ == "__main__":
    main()
