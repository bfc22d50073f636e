"""Small simulated sweeps, and ways to run them."""

import asyncio
import json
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
from voirdire.pipeline.watch import run_round
from voirdire.pipeline.watch_folder import WatchFolder
from voirdire.simulation.judges import SimulatedModel
from voirdire.simulation.quality_tags import truth_tag
from voirdire.simulation.scenario import DEMO
from voirdire.store.output import open_output

VOIRDIRE = str(Path(sys.executable).with_name("voirdire"))
KEY = ["dataset", "item", "judge", "first", "second"]
GRADER = SimulatedModel(error_rates=(0.1, 0.1), samples=True)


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


def write_graded_sweep(folder, simulator, items=100, **settings):
    """Write a sweep in which `alder` passes or fails one bot's replies, all of them labelled."""
    truth = {item: item % 5 < 3 for item in range(items)}
    replies = [
        {"item": item, "prompt": f"Ticket {item}", "text": truth_tag({"accurate": ok}, "bot")}
        for item, ok in truth.items()
    ]
    labels = [{"item": item, "criterion": "accurate", "score": ok} for item, ok in truth.items()]
    for name, rows in ("replies", replies), ("labels", labels):
        lines = (json.dumps(row | {"model": "bot"}) for row in rows)
        (folder / f"{name}.jsonl").write_text("\n".join(lines))
    (folder / "rubric.txt").write_text("Is this accurate?\n{prompt}\n{response}\nAnswer in JSON.")
    verdict = {"criteria": {"accurate": "checks.accurate"}}
    sweep = {
        "rating": "scores",
        "pools": {"p": {"api": "openai", "base_url": f"{simulator.url}/v1"}},
        "models": {"alder": {"pool": "p", "prompt": "rubric.txt", "verdict": verdict}},
        "judges": ["alder"],
        "datasets": {"d": {"responses": "replies.jsonl", "labels": "labels.jsonl"}},
        "resamples": 200,
    }
    (folder / "sweep.yaml").write_text(yaml.safe_dump(sweep | settings))
    return folder / "sweep.yaml"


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


def watch_in_process(sweep, out, observer=None, stop=None):
    """Run a round of a watch in this process. `stop` is awaited, and then interrupts it."""
    backend = LocalBackend()

    async def main(coordinator, run):
        async def interrupt():
            await stop()
            coordinator.stop("Interrupted.")

        stopping = asyncio.create_task(interrupt()) if stop else None
        try:
            return await run()
        finally:
            await backend.clients.close()
            await (stopping or asyncio.sleep(0))

    inputs, drive = SweepInputs.read(sweep), lambda *run: asyncio.run(main(*run))
    return run_round(inputs, WatchFolder(out), backend, observer or Observer(), drive)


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
