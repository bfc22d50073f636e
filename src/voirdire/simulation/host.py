"""Runs the simulated provider on loopback, in a process that ends with its parent."""

import asyncio
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.request import ProxyHandler, build_opener

import orjson
from aiohttp import web

from voirdire.errors import InputError
from voirdire.simulation.config import Counts, SimulatorConfig
from voirdire.simulation.server import SimulatedProvider


class Simulator:
    """A handle that inspects and reconfigures a running simulated provider."""

    def __init__(self, config: SimulatorConfig, port: int) -> None:
        self.config, self.port, self.url = config, port, f"http://127.0.0.1:{port}"

    def counts(self) -> dict[str, Counts]:
        by_model = orjson.loads(self._request("counts"))
        return {name: Counts(**by_model.get(name, {})) for name in (*self.config.models, *by_model)}

    def total(self, field: str) -> int:
        """Return one field of `Counts`, summed over the models."""
        return sum(getattr(counts, field) for counts in self.counts().values())

    def batches(self) -> list[dict[str, Any]]:
        """Return each batch's id, api, label, state and number of requests, oldest first."""
        return list(orjson.loads(self._request("batch-state"))["batches"])

    def files(self) -> list[str]:
        """Return the ids of the uploaded and result files that have not been deleted."""
        return list(orjson.loads(self._request("batch-state"))["files"])

    def change(self, **settings: Any) -> None:
        """Replace some fields of the config, with immediate effect."""
        self.config = SimulatorConfig.model_validate(dict(self.config) | settings)
        self._request("config", self.config.model_dump_json().encode())

    def restart(self, config: SimulatorConfig) -> "Simulator":
        """Replace the whole config and reset the counts, batches and files."""
        self.config = config
        self._request("config?reset", config.model_dump_json().encode())
        return self

    def _request(self, path: str, body: bytes | None = None) -> bytes:
        with build_opener(ProxyHandler({})).open(f"{self.url}/{path}", body, 30) as response:
            return bytes(response.read())


@contextmanager
def simulate(config: SimulatorConfig, port: int = 0) -> Iterator[Simulator]:
    """Run a simulated provider for the duration of the block. Port 0 picks a free port."""
    # -P keeps the user's own files, such as a serve.py, off the child's import path.
    command = [sys.executable, "-P", "-m", __name__, str(port)]
    pipe = subprocess.PIPE
    # It has its own process session, so that Ctrl-C does not end it with calls in flight.
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as child:
        assert child.stdin is not None
        assert child.stdout is not None
        try:
            child.stdin.write(config.model_dump_json().encode() + b"\n")
            child.stdin.flush()
            answer = child.stdout.readline().decode().strip()
            if not answer.isdigit():
                raise InputError(f"the simulated provider cannot listen on port {port}: {answer}")
            yield Simulator(config, int(answer))
        finally:
            child.kill()


async def _serve(port: int) -> None:
    provider = SimulatedProvider(SimulatorConfig.model_validate_json(sys.stdin.readline()))
    runner = web.AppRunner(provider.app(), access_log=None, handler_cancellation=True)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port, backlog=4096).start()
    except OSError as error:
        print(error.strerror, flush=True)
        return
    print(runner.addresses[0][1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
