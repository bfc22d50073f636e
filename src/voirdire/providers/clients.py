"""The provider clients of one process. Each is created on first use and then shared."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from pkgutil import resolve_name

import orjson

from voirdire.config.endpoints import host
from voirdire.providers import http
from voirdire.providers.account import Account
from voirdire.providers.adapter import Adapter, ProviderError
from voirdire.providers.call import Attempt, Failure, Prompt, Reply, Target
from voirdire.providers.classification import classify_error
from voirdire.providers.redaction import redacted
from voirdire.providers.replies import check_prompt_was_read, read_reply
from voirdire.providers.transport import RequestRecorder, RequestTemplate, Response, Transport

_STARTS_PER_LOOP_TURN = 32
_TEMPLATE_LIFETIME_S = 60
"""A template is rebuilt this often, since it can hold a Vertex AI token that will expire."""
_CACHE_OPTION = "prompt_cache_options"
"""This field only lowers the bill, so a server that refuses it can do without it."""
_MARK_WORDS = ("cache_control", "prompt_cache_breakpoint")


class ProviderClient:
    """Makes calls with one account."""

    def __init__(self, target: Target) -> None:
        self.account = Account.of(target.pool_name, target.pool)
        self._recorder = RequestRecorder(self.account)
        self.adapter: Adapter = resolve_name(target.spec.adapter)(
            self.account, self._recorder.client
        )
        self._templates: dict[tuple[bytes, str], tuple[float, RequestTemplate]] = {}
        self._building = asyncio.Lock()
        self._refuses_cache_option = self._refuses_marks = False
        rpm_header, self._tpm_header = target.spec.limit_headers
        # Groq puts its requests per day in this header, so it must not be read as per minute.
        self._rpm_header = "" if host(target.pool) == "api.groq.com" else rpm_header

    async def send(
        self, target: Target, prompt: Prompt, marks: Sequence[int], transport: Transport
    ) -> Attempt:
        try:
            template = await self.template(target)
        except ProviderError as error:
            return Attempt(error.failure)
        marks = () if self._refuses_marks or self._refuses_cache_option else marks
        body = self.adapter.with_prompt(template.body, prompt, marks)
        is_optional = _CACHE_OPTION not in target.params
        if is_optional and self._refuses_cache_option:
            body.pop(_CACHE_OPTION, None)
        response = await transport.post(template, body)
        if isinstance(response, Failure):
            return Attempt(redacted(response, target.pool, prompt))
        if is_optional and _CACHE_OPTION in body and _refuses(response, _CACHE_OPTION):
            self._refuses_cache_option = True
            return Attempt(Failure("transient", f"the server does not take {_CACHE_OPTION}"))
        if marks and any(_refuses(response, word) for word in _MARK_WORDS):
            self._refuses_marks = True
            return Attempt(Failure("transient", "the server does not take marks for its cache"))
        result = redacted(self._read(target, response), target.pool, prompt)
        if isinstance(result, Reply):
            result = check_prompt_was_read(target, prompt, result)
        return Attempt(
            result,
            rpm=http.positive(response.headers.get(self._rpm_header)),
            tpm=http.positive(response.headers.get(self._tpm_header)),
        )

    async def template(self, target: Target) -> RequestTemplate:
        """Return the request that the SDK builds for `target`, with a placeholder as its prompt."""
        settings, now = (target.digest(), target.cap_field), time.monotonic()
        async with self._building:
            if settings not in self._templates or self._templates[settings][0] < now:
                await self.adapter.request(target, "-")
                self._templates[settings] = now + _TEMPLATE_LIFETIME_S, self._recorder.last()
        return self._templates[settings][1]

    def read_error(
        self, status: int, headers: Mapping[str, str], content: bytes
    ) -> Reply | Failure:
        body = http.load_body(self.account.redact(content))
        return classify_error(status, body, http.retry_after(headers))

    def _read(self, target: Target, response: Response) -> Reply | Failure:
        if response.status >= 300:
            return self.read_error(*response)
        body = http.load_body(self.account.redact_reply(response.content))
        cost_usd = http.positive(response.headers.get("x-litellm-response-cost"))
        return read_reply(self.adapter, target, body, cost_usd)


class ProviderClients:
    """A client for each account, over one connection pool."""

    def __init__(self) -> None:
        self._clients: dict[bytes, ProviderClient] = {}
        self._transport: Transport | None = None
        self._starts = asyncio.Semaphore(_STARTS_PER_LOOP_TURN)

    def connect(self, target: Target) -> ProviderClient:
        """Return the client for the target's pool. The first call imports its SDK."""
        pool = orjson.dumps(vars(target.pool))
        if pool not in self._clients:
            self._clients[pool] = ProviderClient(target)
        return self._clients[pool]

    async def send(self, target: Target, prompt: Prompt, marks: Sequence[int] = ()) -> Attempt:
        """Make one attempt, which ends within the target's timeout."""
        # Only a few calls start in each turn of the event loop, so that a process that is short
        # of CPU reads the replies that it has before it sends thousands more requests.
        async with self._starts:
            await asyncio.sleep(0)
        client, self._transport = self.connect(target), self._transport or Transport()
        try:
            async with asyncio.timeout(target.timeout_s):
                return await client.send(target, prompt, marks, self._transport)
        except TimeoutError:
            message = f"no reply within {target.timeout_s:g} s (the pool's `timeout_s`)"
            return Attempt(Failure("transient", message, maybe_billed=True))

    async def close(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            await transport.close()


def _refuses(response: Response, field: str) -> bool:
    return response.status in (400, 422) and field.encode() in response.content
