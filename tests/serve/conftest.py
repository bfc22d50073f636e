"""The service's own code in this process: real routes, engine, SDKs and store, and no Ray."""

import asyncio
import hashlib
from contextlib import asynccontextmanager

import httpx2
import pytest

from tests.services import TOKEN
from tests.sweeps import small_scenario, write_sweep
from voirdire.config.load import load_sweep
from voirdire.metrics.status_update import RequestStats
from voirdire.metrics.sweep_registry import SweepRegistry
from voirdire.pipeline.inputs import SweepInputs
from voirdire.serve.analyst import Analyst
from voirdire.serve.limits import ServiceLimits
from voirdire.serve.live import LiveChecks
from voirdire.serve.routes import Handlers, create_api
from voirdire.tables.schema import Tables


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def scenario():
    return small_scenario(items=4, judges=("alder", "birch"))


@pytest.fixture
def simulator(provider, scenario):
    return provider(scenario.spec())


@pytest.fixture
def serving(scenario, simulator, tmp_path):
    """`async with serving(**limits) as http`. The scenario's data is in `tmp_path`."""

    @asynccontextmanager
    async def serve(sweep=None, token=TOKEN, caller="127.0.0.1", **limits):
        settings = load_sweep(write_sweep(scenario, tmp_path, simulator, **sweep or {}))
        limits, registry = ServiceLimits(**limits), SweepRegistry()
        quick, analyst = Analyst(settings, limits.for_small_checks()), Analyst(settings, limits)
        live = LiveChecks(SweepInputs.of(settings, Tables()), str(tmp_path / "live"), limits)

        def call_registry(method, *arguments):
            return asyncio.to_thread(getattr(registry, method), *arguments)

        handlers = Handlers(quick.check, analyst.check, live.check, call_registry)
        token_hash = hashlib.sha256(token.encode()).digest() if token else None
        api = create_api(settings, limits, token_hash, handlers, stats := RequestStats())
        transport = httpx2.ASGITransport(api, client=(caller, 1))
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        await live.warm_up()
        try:
            async with httpx2.AsyncClient(
                transport=transport, base_url="http://127.0.0.1:8000", headers=headers
            ) as http:
                http.stats = stats
                yield http
        finally:
            await live.close()

    return serve
