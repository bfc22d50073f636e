"""The simulated provider: an HTTP app that serves each API, with rate limits and faults."""

import asyncio
import math
import random
import re
import time
from collections import Counter, defaultdict
from functools import partial

import orjson
from aiohttp import web

from voirdire.simulation.batch_queue import BatchQueue
from voirdire.simulation.batch_routes import batch_routes
from voirdire.simulation.config import Counts, Faults, SimulatorConfig
from voirdire.simulation.inference import (
    Rejection,
    Request,
    complete,
    count_tokens,
    refused_parameter,
)
from voirdire.simulation.prompt_cache import CacheUse, PromptCache
from voirdire.simulation.quality_tags import hash_uniform
from voirdire.simulation.wire_formats import WIRE_FORMATS, Json, WireFormat

_HANG_S = 600
_NO_FAULTS = Faults()
_RANDOM_FAULTS = ("throttle", "server_error", "hang", "drop", "malformed", "billing")
_INJECTED = {
    "billing": Rejection("billing", "You exceeded your current quota."),
    "throttle": Rejection("rate", "Rate limit reached.", 0.2),
    "server_error": Rejection("server", "The server is overloaded."),
}


class _Bucket:
    """A token bucket that holds one second of a limit, or one request if that is more."""

    def __init__(self, per_minute: float | None) -> None:
        self._rate = (per_minute or math.inf) / 60
        self._level, self._at = math.inf, 0.0

    def wait_for(self, amount: float, now: float) -> float:
        if self._rate == math.inf:
            return 0.0
        refilled = self._level + (now - self._at) * self._rate
        self._level, self._at = min(refilled, max(self._rate, 1.2 * amount)), now
        return max(0.0, (amount - self._level) / self._rate)

    def take(self, amount: float) -> None:
        self._level -= amount


class SimulatedProvider:
    """Answers requests as the configured models would, and counts the traffic."""

    def __init__(self, config: SimulatorConfig) -> None:
        self._batches = BatchQueue(self._answer_in_batch)
        self._configure(config)
        self._reset()

    def app(self) -> web.Application:
        app = web.Application(client_max_size=2**28)
        for wire_format in WIRE_FORMATS.values():
            app.router.add_post(wire_format.path, partial(self._answer_live, wire_format))
        app.router.add_get("/counts", self._get_counts)
        app.router.add_post("/config", self._set_config)
        app.router.add_routes(batch_routes(self._batches, self._check_key))
        return app

    def _reset(self) -> None:
        self._counts: defaultdict[str, Counts] = defaultdict(Counts)
        self._seen: Counter[int] = Counter()
        self._random, self._cache = random.Random(0), PromptCache()
        self._batches.clear()

    def _configure(self, config: SimulatorConfig) -> None:
        self._config, self._batches.settings = config, config.batches
        self._buckets = {m: (_Bucket(config.rpm), _Bucket(config.tpm)) for m in config.models}
        self._script_matches: Counter[int] = Counter()

    async def _get_counts(self, request: web.Request) -> web.Response:
        self._batches.advance()
        return web.json_response({name: n.model_dump() for name, n in self._counts.items()})

    async def _set_config(self, request: web.Request) -> web.Response:
        self._configure(SimulatorConfig.model_validate_json(await request.read()))
        if "reset" in request.query:
            self._reset()
        return web.Response()

    async def _answer_live(self, wire_format: WireFormat, request: web.Request) -> web.Response:
        content = await request.read()
        body = orjson.loads(content)
        call = wire_format.parse(body, request.match_info.get("model", ""))
        counts = self._counts[call.model]
        counts.requests += 1
        if (scripted := self._scripted(call, request.path_qs, content)) is not None:
            return scripted
        fault, headers = self._draw_fault(call), self._limit_headers(wire_format)
        rejection = self._check_key(request) or self._rejection(call) or _INJECTED.get(fault)
        if rejection := rejection or self._charge(wire_format, call):
            counts.throttled += rejection.kind == "rate"
            status, error = wire_format.error(rejection)
            if rejection.wait:
                headers["retry-after-ms"] = str(math.ceil(rejection.wait * 1000))
            return web.json_response(error, status=status, headers=headers)

        use = self._cache.look_up(call, self._config.cache, time.monotonic())
        counts.in_flight += 1
        counts.most_in_flight = max(counts.most_in_flight, counts.in_flight)
        try:
            latency_s = self._config.models[call.model].latency_s
            await asyncio.sleep(_HANG_S if fault == "hang" else latency_s)
        finally:
            counts.in_flight -= 1
        if fault == "drop" and request.transport:
            request.transport.abort()
        if fault:
            garbage = self._random.choice(["<html>Bad gateway</html>", "{}", '{"choices": []}', ""])
            return web.Response(text=garbage, content_type="application/json")
        reply = orjson.dumps(self._answer(wire_format, call, body, use))
        return web.Response(body=reply, content_type="application/json", headers=headers)

    def _answer_in_batch(
        self, wire_format: WireFormat, call: Request, body: Json
    ) -> tuple[int, Json]:
        """A batch is outside the rate limits, and its only injected fault is a server error."""
        self._counts[call.model].requests += 1
        failed = self._draw_fault(call) == "server_error"
        if rejection := self._rejection(call) or (_INJECTED["server_error"] if failed else None):
            return wire_format.error(rejection)
        self._counts[call.model].batched += 1
        settings = self._config.cache
        may_hit = hash_uniform("cache", call.prompt) < settings.batch_hit_rate
        use = (self._cache if may_hit else PromptCache()).look_up(call, settings, time.monotonic())
        return 200, self._answer(wire_format, call, body, use)

    def _answer(self, wire_format: WireFormat, call: Request, body: Json, use: CacheUse) -> Json:
        model, counts = self._config.models[call.model], self._counts[call.model]
        settings = {k: v for k, v in body.items() if k not in ("messages", "system")}
        asked = call.prompt, call.own_turns, orjson.dumps(settings, option=orjson.OPT_SORT_KEYS)
        fingerprint = hash((call.model, *asked))
        completion = complete(model, call, self._faults(call), self._seen[fingerprint])
        if not completion.cache_write_tokens:
            self._cache.store(use, self._config.cache, time.monotonic())
            completion = completion._replace(
                cache_read_tokens=use.read_tokens, cache_write_tokens=use.write_tokens
            )
        counts.cache_read_tokens += completion.cache_read_tokens
        counts.cache_write_tokens += completion.cache_write_tokens
        counts.answered += 1
        counts.repeated += fingerprint in self._seen
        self._seen[fingerprint] += 1
        counts.input_tokens += completion.input_tokens
        counts.output_tokens += completion.output_tokens
        return wire_format.reply(
            call, completion if model.counts_tokens else completion.uncounted()
        )

    def _faults(self, call: Request) -> Faults:
        faults = self._config.faults
        return faults if call.model in (faults.models or [call.model]) else _NO_FAULTS

    def _draw_fault(self, call: Request) -> str:
        faults = self._faults(call)
        return next((f for f in _RANDOM_FAULTS if self._random.random() < getattr(faults, f)), "")

    def _scripted(self, call: Request, path: str, content: bytes) -> web.Response | None:
        for index, script in enumerate(self._faults(call).scripted):
            if re.search(script.matching, f"{path} {content.decode()}"):
                self._script_matches[index] += 1
                if 0 < self._script_matches[index] - script.after <= (script.times or math.inf):
                    self._counts[call.model].scripted += 1
                    return web.json_response(
                        script.body, status=script.status, headers=script.headers
                    )
        return None

    def _limit_headers(self, wire_format: WireFormat) -> dict[str, str]:
        limits = (self._config.rpm, self._config.tpm) if self._config.announces_limits else ()
        named = zip(wire_format.limit_headers, limits, strict=False)
        return {name: str(int(limit)) for name, limit in named if limit}

    def _check_key(self, request: web.Request) -> Rejection | None:
        sent = request.headers.get("x-goog-api-key") or request.headers.get("authorization", "")
        if self._config.api_key in (None, key := sent.removeprefix("Bearer ")):
            return None
        return Rejection("key", f"Incorrect API key provided: {key}.")

    def _rejection(self, call: Request) -> Rejection | None:
        config, model = self._config, self._config.models.get(call.model)
        if model is None:
            return Rejection("model", f"The model {call.model} does not exist.")
        if objection := refused_parameter(model, call):
            return Rejection("parameter", objection)
        if call.cache_marks and config.cache.refuses_marks:
            return Rejection("parameter", "Extra inputs are not permitted: cache_control.")
        if count_tokens(call.prompt) > config.context_tokens:
            return Rejection("too_long", "The input exceeds the maximum number of tokens allowed.")
        if config.rpd and self._counts[call.model].answered >= config.rpd:
            return Rejection("daily", "Rate limit reached on requests per day.")
        return None

    def _charge(self, wire_format: WireFormat, call: Request) -> Rejection | None:
        requests, tokens = self._buckets[call.model]
        size, now = count_tokens(call.prompt) + call.cap * wire_format.charges_cap, time.monotonic()
        if wait := max(requests.wait_for(1, now), tokens.wait_for(size, now)):
            return Rejection("rate", "Rate limit reached.", wait)
        requests.take(1)
        tokens.take(size)
        self._counts[call.model].charged_tokens += size
        return None
