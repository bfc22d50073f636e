"""The HTTP routes. They forward bodies unparsed, so a large one does not block the event loop."""

from asyncio import Semaphore, to_thread
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException

from voirdire.config.sweep import Sweep
from voirdire.metrics.status_update import RequestStats
from voirdire.metrics.sweep_registry import SweepStatus
from voirdire.report.model import Report
from voirdire.report.without_texts import without_texts
from voirdire.serve import openapi
from voirdire.serve.checks import CheckKind, check_lineage, reply_with_findings
from voirdire.serve.errors import ApiError, JsonReply, overloaded
from voirdire.serve.limits import ServiceLimits
from voirdire.serve.middleware import AuthMiddleware, respond
from voirdire.serve.parsing import parse
from voirdire.serve.requests import JudgmentsCheck, LineageCheck, LiveCheck
from voirdire.serve.responses import Conflicts, Liveness, LiveResult, Sweeps
from voirdire.serve.uploads import Uploads
from voirdire.tables.raw_table import short_repr

_SMALL_BYTES = 2**19
_INLINE_BYTES, _INLINE_STEPS = 16_384, 4000
"""A lineage check within both bounds is cheap enough to answer in the gateway."""
_TEXTS = Query(description="With `false`, the report holds none of the sweep's texts.")


@dataclass(frozen=True)
class Handlers:
    """The functions behind the routes. On Ray they call other deployments and actors."""

    quick_analyst: Callable[[CheckKind, bytes], Awaitable[JsonReply]]
    """Refuses as `over_limit` a check that would take long, which then goes to `analyst`."""
    analyst: Callable[[CheckKind, bytes], Awaitable[JsonReply]]
    live: Callable[[bytes], Awaitable[JsonReply]]
    registry: Callable[..., Awaitable[Any]]
    """Calls a method of the sweep registry by name."""


def create_api(
    sweep: Sweep,
    limits: ServiceLimits,
    token_hash: bytes | None,
    handlers: Handlers,
    stats: RequestStats,
) -> FastAPI:
    api = FastAPI(
        title="voirdire",
        version=version("voirdire"),
        summary="Check an LLM judge for bias towards itself and related models.",
        # Those pages load scripts from other sites, and a browser could not send the token.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers={HTTPException: _no_such_route},
        generate_unique_id_function=lambda route: route.name,
    )
    api.add_middleware(AuthMiddleware, token_hash=token_hash, stats=stats)
    _add_checks(api, sweep, limits, handlers, stats)
    _add_views(api, handlers)
    openapi.complete(api, limits)
    return api


def _add_checks(
    api: FastAPI, sweep: Sweep, limits: ServiceLimits, handlers: Handlers, stats: RequestStats
) -> None:
    uploads = Uploads(limits)
    small, large = Semaphore(limits.analyses), Semaphore(limits.analyses)
    live_slots = Semaphore(limits.live_checks)

    def counted(kind: str, reply: JsonReply) -> Response:
        # Only the sweep file's judges are named, so that callers cannot create label values.
        named = ((j if j in sweep.judges else "other", found) for j, found in reply.findings)
        stats.findings.update((f"/v1/checks/{kind}", *each) for each in named)
        return respond(reply)

    async def analyse(kind: CheckKind, body: bytes) -> Response:
        """Small checks have an analyst of their own, so that they never wait for a large one."""
        if len(body) <= _SMALL_BYTES:
            async with _unless_full(small, "small checks"):
                reply = await handlers.quick_analyst(kind, body)
            if reply.code != "over_limit":
                return counted(kind, reply)
        async with _unless_full(large, "large checks"):
            return counted(kind, await handlers.analyst(kind, body))

    @api.post("/v1/checks/lineage", **openapi.check(LineageCheck, Conflicts))
    async def lineage(request: Request) -> Response:
        """Each pair's relation and the chain of facts behind it. It calls no model."""
        body = await uploads.read(request)
        if len(body) <= _INLINE_BYTES:
            check = parse(LineageCheck, body, limits)
            pairs, depth = len(check.judges) * len(check.candidates), len(check.models or ())
            if pairs * (10 + depth**2) <= _INLINE_STEPS:
                return counted("lineage", reply_with_findings(check_lineage(check, sweep, limits)))
        return await analyse("lineage", body)

    @api.post("/v1/checks/judgments", **openapi.check(JudgmentsCheck, Report, 504))
    async def judgments(request: Request) -> Response:
        """The report that `voirdire analyze` gives. What the rows cannot support has a `reason`."""
        return await analyse("judgments", await uploads.read(request))

    @api.post("/v1/checks/live", **openapi.check(LiveCheck, LiveResult, 402, 502, 504))
    async def live(request: Request) -> Response:
        """Call the judges now, ahead of any sweep on the same quota. See `fresh` and `replayed`."""
        body = await uploads.read(request)
        async with _unless_full(live_slots, "live checks"):
            return counted("live", await handlers.live(body))


def _unless_full(slots: Semaphore, what: str) -> Semaphore:
    """Return the slots if one is free. A check beyond the limit is refused, and not queued."""
    if slots.locked():
        raise overloaded(what)
    return slots


def _add_views(api: FastAPI, handlers: Handlers) -> None:
    async def status_of(sweep: str) -> SweepStatus:
        known: list[SweepStatus] = await handlers.registry("sweeps")
        for status in known:
            if status.id == sweep:
                return status
        raise ApiError(
            "not_found",
            f"There is no sweep {short_repr(sweep)} on this cluster. GET /v1/sweeps lists those "
            "that are running or ended within the hour.",
        )

    @api.get("/v1/sweeps", **openapi.view(Sweeps))
    async def sweeps() -> Response:
        """The progress of every sweep on this Ray cluster."""
        return respond(JsonReply.of(Sweeps(sweeps=await handlers.registry("sweeps"))))

    @api.get("/v1/sweeps/{id}", **openapi.view(SweepStatus, 404, 422))
    async def sweep(id: str) -> Response:
        """The progress of one sweep."""
        return respond(JsonReply.of(await status_of(id)))

    @api.get("/v1/sweeps/{id}/report", **openapi.view(Report, 404, 422))
    async def report(id: str, texts: Annotated[str, _TEXTS] = "true") -> Response:
        """The report so far. It is provisional until `run.state` is `complete`."""
        if texts.lower() not in ("true", "false"):
            raise ApiError("invalid_request", f"`texts` is {short_repr(texts)}, not true or false.")
        if found := await handlers.registry("report", id):
            if texts.lower() == "false":
                return respond(await to_thread(_without_texts, found))
            return respond(JsonReply(200, found))
        await status_of(id)
        raise ApiError("not_found", "The sweep has no report yet. One comes soon after its calls.")

    @api.get("/metrics", **openapi.METRICS)
    async def metrics() -> Response:
        """Prometheus metrics for the whole cluster: sweeps, pools and this service."""
        return Response(await handlers.registry("metrics"), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @api.get("/healthz", response_model=Liveness, openapi_extra={"security": []})
    async def healthz() -> Response:
        """Whether the service is up. It needs no token."""
        return respond(JsonReply.of(Liveness()))


def _without_texts(report: bytes) -> JsonReply:
    return JsonReply.of(without_texts(Report.model_validate_json(report)))


async def _no_such_route(request: Request, error: Any) -> Response:
    if error.status_code == 405:
        api_error = ApiError("method_not_allowed", f"This route takes {error.headers['Allow']}.")
    else:
        api_error = ApiError("not_found", "There is no such route. /openapi.json lists them.")
    return respond(api_error.reply, error.headers)
