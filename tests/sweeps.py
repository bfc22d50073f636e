"""Small simulated sweeps, and ways to run them."""

import asyncio
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
import yaml

from voirdire.engine.backend import LocalBackend
from voirdire.engine.progress import Observer
from voirdire.pipeline.inputs import SweepInputs
from voirdire.pipeline.run import RunOptions, open_coordinator, run_pipeline
from voirdire.simulation.scenario import DEMO
from voirdire.store.output import open_output

VOIRDIRE = str(Path(sys.executable).with_name("voirdire"))
KEY = ["dataset", "item", "judge", "first", "second"]


def small_scenario(items=2, judges=("alder", "cedar"), candidates=3, **changes):
    """Part of the demo's scenario. `alder` uses OpenAI's API and `cedar` uses Gemini's."""
    return replace(
        DEMO,
        judges={name: DEMO.judges[name].model_copy(update=changes) for name in judges},
        candidates=dict(list(DEMO.candidates.items())[:candidates]),
        datasets={"chat": items},
    )


def write_sweep(scenario, folder, simulator, pool=None, model=None, **settings):
    """Write the sweep's files, with `pool` merged into every pool and `model` into every judge."""
    path = scenario.write(folder, simulator.url, **{"resamples": 200} | settings)
    sweep = yaml.safe_load(path.read_text())
    for each in sweep["pools"].values():
        each |= pool or {}
    for name in sweep["judges"]:
        sweep["models"][name] |= model or {}
    path.write_text(yaml.safe_dump(sweep, sort_keys=False))
    return path


def run_in_process(sweep, out, observer=None, backend=None, run=run_pipeline):
    """Run a sweep in this process: the real engine, SDKs and store, without Ray."""
    inputs, backend = SweepInputs.read(sweep), backend or LocalBackend()

    async def main(output):
        try:
            coordinator = open_coordinator(inputs.sweep, output, backend, observer or Observer())
            return await run(inputs, coordinator)
        finally:
            await backend.clients.close()

    with open_output(out) as output:
        return asyncio.run(main(output))


def with_options(**options):
    return partial(run_pipeline, options=RunOptions(**options))


def command(*arguments, **options):
    return subprocess.run(
        [VOIRDIRE, *map(str, arguments)], capture_output=True, text=True, timeout=280, **options
    )


def judgments(out):
    return pq.read_table(Path(out) / "judgments").sort_by([(name, "ascending") for name in KEY])


def figures(report):
    """A report without its description of the run and of the input files."""
    return report.model_dump(exclude={"run", "inputs"})


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


def notes(report):
    return " ".join(report.run.notes)


def billed_usd(call):
    """The live price of a row of the call log, at the simulated scenario's prices."""
    return (0.15 * (call["input_tokens"] or 0) + 0.6 * (call["output_tokens"] or 0)) / 1e6
