"""How long a small check takes beside each kind of rude client, and what that client costs.

python -m benchmarks.rude_clients

The small check has 1,000 judgments. Memory is the peak rise of all the service's processes.
"""

import asyncio
import itertools
from collections import Counter
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress

import aiohttp
import numpy as np
import orjson
import psutil

from benchmarks.service import Timed, client, judgments, live, post, service
from voirdire.simulation.host import Simulator

JUDGMENTS, LIVE = "/v1/checks/judgments", "/v1/checks/live"
SMALL = judgments(1000)
STALL_S, STALLS_PER_S = 20, 50


def large_check() -> bytes:
    """One judge on 100 models in 10 datasets, with the most resamples allowed."""
    rng, pairs = np.random.default_rng(0), list(itertools.permutations(range(99), 2))
    rows = [
        {"dataset": n % 10, "item": n % 2000, "judge": "alder", "first": a, "second": b}
        | {"winner": "first" if rng.random() < 0.5 else "second"}
        for n, (a, b) in zip(range(190_000), itertools.cycle(pairs))
    ]
    return orjson.dumps({"judgments": rows, "resamples": 10_000})


async def stalled(http: aiohttp.ClientSession, number: int) -> Timed:
    """An upload that sends one byte and no more. It has status 0 if it hangs up unanswered."""

    async def body() -> AsyncIterator[bytes]:
        yield b"{"
        await asyncio.Event().wait()

    await asyncio.sleep(number / STALLS_PER_S)
    with suppress(TimeoutError):
        async with asyncio.timeout(STALL_S), http.post(JUDGMENTS, data=body()) as response:
            return Timed(response.status, STALL_S)
    return Timed(0, STALL_S)


def resident_mb() -> float:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            memory = process.memory_info()
            total += memory.rss - memory.shared
    return total / 1e6


async def beside(http: aiohttp.ClientSession, name: str, *requests: Awaitable[Timed]) -> None:
    """Send small checks one after another for as long as the rude requests last."""
    before = peak = resident_mb()
    rude, times = asyncio.gather(*requests), []

    async def watch_memory() -> None:
        nonlocal peak
        while not rude.done():
            peak = max(peak, await asyncio.to_thread(resident_mb))
            await asyncio.sleep(0.05)

    watcher = asyncio.create_task(watch_memory())
    while not rude.done() or len(times) < 5:
        status, seconds = await post(http, JUDGMENTS, SMALL)
        assert status == 200, f"a small check beside {name} answered {status}"
        times.append(seconds)
    await watcher
    statuses = Counter(each.status for each in await rude)
    answers = ", ".join(f"{count} of {status}" for status, count in sorted(statuses.items()))
    cells = f"{np.median(times):.2f} | {max(times):.2f} | {peak - before:.0f} | {answers}"
    print(f"| {name} | {cells} |", flush=True)


async def measure(url: str, provider: Simulator) -> None:
    refused = {
        "33 MB of empty rows": b'{"judgments":[' + b"{}," * 11_000_000 + b"{}]}",
        "33 MB of unknown fields": orjson.dumps({f"{n:07}": 0 for n in range(2_750_000)}),
        "33 MB with too many rows": judgments(370_000),
    }
    large = large_check()
    async with client(url) as http:
        await post(http, JUDGMENTS, SMALL)
        await post(http, LIVE, live())
        print("| beside | median, s | slowest, s | memory, MB | its answers |")
        print("|---|--:|--:|--:|---|")
        await beside(http, "nothing", post(http, JUDGMENTS, SMALL))
        await beside(http, "800 stalled uploads", *(stalled(http, n) for n in range(800)))
        for name, body in refused.items():
            await beside(http, name, post(http, JUDGMENTS, body))
        await beside(http, "190,000 rows on 100 models", post(http, JUDGMENTS, large))
        same, paid = live(), provider.total("requests")
        await beside(http, "10 identical live checks", *(post(http, LIVE, same) for _ in range(10)))
        print(f"\nThe live checks needed 6 calls, and made {provider.total('requests') - paid}.")


def main() -> None:
    with service() as (url, _, provider):
        asyncio.run(measure(url, provider))


if __name__ == "__main__":
    main()
