"""The service's latency and its behaviour under load, against simulated judges.

python -m benchmarks.service

The client, the service, the sweep and the simulated provider all share this machine.
"""

import asyncio
import itertools
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
import numpy as np
import orjson

from voirdire.cluster.connect import environment, ray_session
from voirdire.config.load import load_sweep
from voirdire.pipeline.inputs import SweepInputs
from voirdire.serve.host import ServeOptions, serving
from voirdire.serve.limits import ServiceLimits
from voirdire.simulation.host import Simulator, simulate
from voirdire.simulation.scenario import DEMO
from voirdire.tables.schema import Tables

PROVIDER_S, RPM = 0.2, 1200
OVERLOAD_S = 8.0
TOKEN = "benchmark"
JUDGES = {
    name: DEMO.judges[name].model_copy(update={"latency_s": PROVIDER_S})
    for name in ("alder", "birch", "damson")
}
SCENARIO = replace(DEMO, judges=JUDGES, datasets={"chat": 300})
LINEAGE = orjson.dumps({"judges": [*JUDGES], "candidates": [*DEMO.candidates]})
_FRESH = itertools.count()


class Timed(NamedTuple):
    status: int
    seconds: float


def judgments(rows: int) -> bytes:
    rng = np.random.default_rng(0)
    cells = list(itertools.product(JUDGES, itertools.permutations(DEMO.candidates, 2)))
    table = [
        {"item": n // len(cells), "judge": judge, "first": first, "second": second}
        | {"winner": "first" if rng.random() < 0.5 else "second"}
        for n, (judge, (first, second)) in zip(range(rows), itertools.cycle(cells))
    ]
    return orjson.dumps({"judgments": table})


def live() -> bytes:
    """One pair that has not been judged before: six calls."""
    items = [{"item": 1, "prompt": f"Task {next(_FRESH)}."}]
    responses = [{"item": 1, "model": name, "text": name} for name in ("alder-student", "elm")]
    return orjson.dumps({"items": items, "responses": responses})


async def post(http: aiohttp.ClientSession, path: str, body: bytes) -> Timed:
    start = time.perf_counter()
    async with http.post(path, data=body) as response:
        await response.read()
    return Timed(response.status, time.perf_counter() - start)


async def one_at_a_time(
    http: aiohttp.ClientSession, count: int, *requests: tuple[str, Callable[[], bytes]]
) -> list[list[float]]:
    """One request at a time, after a warm-up. Several kinds alternate, to meet the same noise."""
    found: list[list[float]] = [[] for _ in requests]
    for _ in range(1 + count):
        for times, (path, body) in zip(found, requests, strict=True):
            status, seconds = await post(http, path, body())
            assert status == 200, f"{path} answered {status}"
            times.append(seconds)
    return [times[1:] for times in found]


def row(name: str, times: list[float]) -> None:
    cells = " | ".join(f"{1000 * each:,.1f}" for each in np.percentile(times, [50, 95, 99]))
    print(f"| {name} | {len(times)} | {cells} |", flush=True)


async def measure(url: str, sweeping: Callable[[], Any]) -> None:
    async with client(url) as http:
        print("| request | n | p50, ms | p95, ms | p99, ms |\n|---|---:|---:|---:|---:|")
        empty, lineage = await one_at_a_time(
            http, 500, ("/empty", lambda: LINEAGE), ("/v1/checks/lineage", lambda: LINEAGE)
        )
        row("an empty Serve route", empty)
        row("lineage, 3 judges and 6 candidates", lineage)
        small, large = judgments(1000), judgments(50_000)
        [before] = await one_at_a_time(http, 30, ("/v1/checks/judgments", lambda: small))
        row("judgments, 1,000 rows", before)
        [times] = await one_at_a_time(http, 5, ("/v1/checks/judgments", lambda: large))
        row("judgments, 50,000 rows", times)
        [times] = await one_at_a_time(http, 30, ("/v1/checks/live", live))
        row(f"live, 6 calls that each take {1000 * PROVIDER_S:.0f} ms", times)
        with sweeping():
            while await _done(http) < 100:
                await asyncio.sleep(0.5)
            start, done = time.monotonic(), await _done(http)
            [beside] = await one_at_a_time(http, 50, ("/v1/checks/live", live))
            calls = await _done(http) - done + 6 * 51
            use = calls / (time.monotonic() - start) / (len(JUDGES) * RPM / 60)
        row(f"the same beside a sweep, with {use:.0%} of the quota in use", beside)

        rate = 10 / float(np.mean(before))
        flood = await _flood(http, small, rate)
        [after] = await one_at_a_time(http, 20, ("/v1/checks/judgments", lambda: small))
        for status in sorted(Counter(each.status for each in flood)):
            times = [each.seconds for each in flood if each.status == status]
            row(f"judgments, 1,000 rows, at ten times capacity ({rate:.0f}/s): {status}", times)
        row("judgments, 1,000 rows, straight after", after)

    ratio, added = np.median(lineage) / np.median(empty), np.percentile(beside, 95) - PROVIDER_S
    print(f"\nThe lineage check takes {ratio:.2f} times the empty route at p50 (target: 2).")
    print(f"Beside a sweep, a live check adds {added:.2f} s to the provider at p95 (target: 0.5).")


async def _done(http: aiohttp.ClientSession) -> int:
    async with http.get("/v1/sweeps") as response:
        return sum(each["done"] for each in (await response.json())["sweeps"])


async def _flood(http: aiohttp.ClientSession, body: bytes, rate: float) -> list[Timed]:
    """Requests go by the clock, whether or not earlier ones have been answered."""
    start, sent = time.monotonic(), []
    for number in range(int(OVERLOAD_S * rate)):
        await asyncio.sleep(start + number / rate - time.monotonic())
        sent.append(asyncio.create_task(post(http, "/v1/checks/judgments", body)))
    return await asyncio.gather(*sent)


@contextmanager
def _sweeping(sweep: Path, address: str) -> Iterator[None]:
    command = [Path(sys.executable).with_name("voirdire"), "run", sweep, "--address", address]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [*command, "--out", sweep.with_name("out")], stdout=quiet, stderr=quiet
    ) as run:
        try:
            yield
        finally:
            run.send_signal(signal.SIGINT)


@contextmanager
def service() -> Iterator[tuple[str, Path, Simulator]]:
    """The service on a private Ray: its URL, its sweep file and the simulated provider."""
    variables = {"VOIRDIRE_API_TOKEN": TOKEN, "VOIRDIRE_METRICS_ADDRESS": "off"}
    with socket.create_server(("127.0.0.1", 0)) as free:
        options = ServeOptions(port=free.getsockname()[1])
    with (
        tempfile.TemporaryDirectory() as folder,
        simulate(SCENARIO.spec()) as provider,
        environment(variables),
        ray_session(),
    ):
        pools = SCENARIO.sweep(provider.url)["pools"]
        pools["openai"]["rpm"] = RPM
        sweep = SCENARIO.write(Path(folder), provider.url, pools=pools, budget_usd=100)
        inputs = SweepInputs.of(load_sweep(sweep), Tables())
        with serving(inputs, os.path.join(folder, "live"), ServiceLimits(), options) as url:
            yield url, sweep, provider


def client(url: str) -> aiohttp.ClientSession:
    headers, unbounded = {"Authorization": f"Bearer {TOKEN}"}, aiohttp.TCPConnector(limit=0)
    return aiohttp.ClientSession(url, headers=headers, connector=unbounded)


def main() -> None:
    with service() as (url, sweep, _):
        import ray
        from ray import serve

        empty = serve.deployment(
            _Empty, ray_actor_options={"num_cpus": 0}, logging_config={"enable_access_log": False}
        )
        serve.run(empty.bind(), name="empty", route_prefix="/empty")
        address = ray.get_runtime_context().gcs_address
        asyncio.run(measure(url, lambda: _sweeping(sweep, address)))


class _Empty:
    async def __call__(self) -> str:
        return ""


if __name__ == "__main__":
    main()
