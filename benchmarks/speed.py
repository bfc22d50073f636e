"""CPU time for each call on each API, over all processes, beside other tools that send the same."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import Usage, large_prompt_scenario, print_table, start_run
from tests.programs import TOOLS, running
from tests.sweeps import write_sweep
from voirdire.pipeline.inputs import SweepInputs
from voirdire.simulation.host import simulate

PEERS = {"bespokelabs-curator": [], "inspect-ai": ["openai"]}
APIS = ("openai", "anthropic", "gemini")
CALLS = dict.fromkeys([*APIS, "aiohttp"], 45_000) | {
    "bespokelabs-curator": 12_000,
    "inspect-ai": 3000,
}
OFFLINE = {
    "TELEMETRY_ENABLED": "false",
    "CURATOR_VIEWER": "0",
    "CURATOR_DISABLE_RICH_DISPLAY": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "OPENAI_API_KEY": "none",
    "LOCAL_API_KEY": "none",
}
_LONGEST_S = 600


def python_with(peer):
    """Each peer has an environment of its own, installed from PyPI on first use."""
    if peer not in PEERS:
        return sys.executable
    home = TOOLS / peer
    if not home.exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", peer, *PEERS[peer]], check=True)
    return home / "bin/python"


def label(tool):
    if tool in APIS:
        return f"voirdire, `api: {tool}`"
    script = f"from importlib.metadata import version; print(version({tool!r}))"
    version = subprocess.check_output([python_with(tool), "-c", script], text=True)
    return f"{tool} {version.strip()}"


def steady_cost(process, simulator, calls):
    """Milliseconds of CPU a call, and calls a second, from 25% of the calls to 90%."""
    usage, marks, deadline = Usage(process.pid), [], time.monotonic() + _LONGEST_S
    for share in (0.25, 0.9):
        while (answered := simulator.total("answered")) < share * calls:
            assert process.poll() is None, "the tool ended early"
            assert time.monotonic() < deadline
            usage.cpu_seconds()
            time.sleep(0.25)
        marks.append((answered, usage.cpu_seconds(), time.monotonic()))
    sent, cpu, seconds = (after - before for before, after in zip(*marks, strict=True))
    return 1000 * cpu / sent, sent / seconds


def measure(tool):
    subject = large_prompt_scenario(CALLS[tool] // 30)
    if tool in ("anthropic", "gemini"):
        subject = replace(subject, **{f"on_{tool}": tuple(subject.judges)})
    with tempfile.TemporaryDirectory() as scratch, simulate(subject.spec()) as simulator:
        folder = Path(scratch)
        sweep = write_sweep(subject, folder, simulator, {"max_concurrency": None}, resamples=2000)
        if tool in APIS:
            started = start_run(sweep, folder / "out")
        else:
            inputs = SweepInputs.read(sweep)
            stage = inputs.judge_stage(inputs.tables, inputs.judge_targets())
            prompts = [stage.prompt(row) for row in range(CALLS[tool])]
            (folder / "prompts.json").write_text(json.dumps(prompts))
            script = (python_with(tool), "-P", Path(__file__).with_name("peers.py"))
            arguments = (tool, f"{simulator.url}/v1", "prompts.json")
            environment = os.environ | OFFLINE | {"HOME": scratch}
            started = running(*script, *arguments, cwd=folder, env=environment)
        with started as process:
            return steady_cost(process, simulator, CALLS[tool])


def main(tools=tuple(CALLS)):
    costs = {tool: measure(tool) for tool in tools}
    unit = costs.get("bespokelabs-curator", (float("nan"),))[0]
    print_table(
        ["tool", "CPU ms a call", "calls a second", "calls a CPU-second, curator = 1"],
        (
            (label(tool), f"{ms:.2f}", f"{rate:.0f}", f"{unit / ms:.2f}")
            for tool, (ms, rate) in costs.items()
        ),
    )


if __name__ == "__main__":
    main(sys.argv[1:] or tuple(CALLS))
