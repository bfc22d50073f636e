"""The `Gateway` and `Live` deployments. They connect the routes and live checks to the cluster."""

import asyncio
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

from fastapi import FastAPI
from ray.exceptions import RayActorError
from ray.serve.exceptions import DeploymentUnavailableError

from voirdire.actors.limiter import ClusterLimiters
from voirdire.actors.sweep_registry import RegistryClient, RegistryUnavailable
from voirdire.config.sweep import Sweep
from voirdire.metrics.status_update import RequestStats
from voirdire.pipeline.inputs import SweepInputs
from voirdire.serve.errors import ApiError, JsonReply
from voirdire.serve.limits import ServiceLimits
from voirdire.serve.routes import Handlers, create_api

_PUBLISH_INTERVAL_S = 2.0
_REPLY_MARGIN_S = 5.0
"""Extra time for the `Live` replica to send its own timeout error."""


class Gateway:
    """Handles HTTP. It answers cheap requests itself and forwards the rest."""

    def __init__(
        self,
        sweep: Sweep,
        limits: ServiceLimits,
        token_hash: bytes | None,
        quick_analyst: Any,
        analyst: Any,
        live: Any,
    ) -> None:
        self._registry, self._request_stats = RegistryClient(), RequestStats()
        handlers = Handlers(
            quick_analyst=partial(_forward, quick_analyst.check, limits.analysis_timeout_s),
            analyst=partial(_forward, analyst.check, limits.analysis_timeout_s),
            live=partial(_forward, live.check, limits.live_timeout_s + _REPLY_MARGIN_S),
            registry=self._call_registry,
        )
        self._api = create_api(sweep, limits, token_hash, handlers, self._request_stats)
        self._publisher = asyncio.create_task(self._keep_publishing())

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._api

    async def _call_registry(self, method: str, *arguments: object) -> Any:
        try:
            if method == "metrics":
                await self._publish_stats()
            return await asyncio.to_thread(self._registry.call, method, *arguments)
        except RegistryUnavailable as error:
            raise ApiError("unavailable", str(error).capitalize()) from None

    async def _publish_stats(self) -> None:
        stats = deepcopy(self._request_stats)
        self._request_stats.clear()
        await asyncio.to_thread(self._registry.call, "count", stats)

    async def _keep_publishing(self) -> None:
        while True:
            with suppress(RegistryUnavailable):
                await self._publish_stats()
            await asyncio.sleep(_PUBLISH_INTERVAL_S)


class Live:
    """Runs live checks. It has one replica, because a budget ledger has one writer."""

    async def __init__(self, inputs: SweepInputs, out: str, limits: ServiceLimits) -> None:  # type: ignore[misc]
        # The other replicas import this module, and should not pay for importing the engine.
        from voirdire.serve.live import LiveChecks

        self._checks = LiveChecks(inputs, out, limits, ClusterLimiters())
        await self._checks.warm_up()
        self._publisher = asyncio.create_task(self._keep_publishing(RegistryClient()))

    async def check(self, body: bytes) -> JsonReply:
        return await self._checks.check(body)

    async def __del__(self) -> None:
        await self._checks.close()

    async def _keep_publishing(self, registry: RegistryClient) -> None:
        while True:
            with suppress(RegistryUnavailable):
                await asyncio.to_thread(registry.call, "count", RequestStats(), self._checks.spend)
            await asyncio.sleep(_PUBLISH_INTERVAL_S)


async def _forward(method: Any, seconds: float, *arguments: object) -> JsonReply:
    response = method.remote(*arguments)
    try:
        async with asyncio.timeout(seconds):
            reply: JsonReply = await response
            return reply
    except TimeoutError:
        response.cancel()
        raise ApiError("timeout", f"The check did not finish within {seconds:g} s.") from None
    except (RayActorError, DeploymentUnavailableError):
        raise ApiError("unavailable", "The replica for this check is down. Try again.") from None
