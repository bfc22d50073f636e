"""The types that describe a call: its target, its reply, and the ways in which it can fail."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import orjson
from numpy.typing import ArrayLike, NDArray
from pydantic import JsonValue

from voirdire.config.endpoints import endpoint
from voirdire.config.prices import BATCH, STANDARD, Pricing, Tiers, price_of, service_of
from voirdire.config.provider_specs import PROVIDER_SPECS, ProviderSpec
from voirdire.config.sweep import Pool, Sweep
from voirdire.providers.billing import highest_tiers, plain_costs

CHARS_PER_TOKEN = 4
TOP_LOGPROBS = 20

ReplyStatus = Literal["ok", "truncated", "refused", "blocked", "too_long", "cut_off", "error"]
"""A reply is `cut_off` if it reached a working cap, and `truncated` if it reached the full one."""
FailureKind = Literal[
    "throttled", "transient", "bad_request", "fatal", "quota_exhausted", "unusable"
]


class Message(NamedTuple):
    """One turn of a conversation. Its role is `system`, `user`, `assistant` or `tool`."""

    role: str
    content: str


Prompt = str | tuple[Message, ...]
"""A conversation, or the text of a single user message."""


def as_messages(prompt: Prompt) -> Sequence[Message]:
    """Return the turns to send. The APIs refuse a `tool` turn that answers no call of theirs."""
    if isinstance(prompt, str):
        return [Message("user", prompt)]
    return [
        Message("user", f"Tool result:\n{content}") if role == "tool" else Message(role, content)
        for role, content in prompt
    ]


def prompt_text(prompt: Prompt) -> str:
    """Return all of a prompt's text, for measuring its size."""
    return prompt if isinstance(prompt, str) else "\n".join(content for _, content in prompt)


def split_system(prompt: Prompt) -> tuple[str, list[Message]]:
    """Return a prompt's system text and its other turns, for an API that takes them apart."""
    messages = as_messages(prompt)
    system = "\n\n".join(content for role, content in messages if role == "system")
    return system, [message for message in messages if message.role != "system"]


@dataclass(frozen=True)
class Target:
    """A model and how it is to be called: everything about a call except the prompt."""

    model: str
    """The model's name in the sweep file."""
    id: str
    pool_name: str
    pool: Pool
    max_tokens: int
    temperature: float | None = 0
    logprobs: bool = False
    cap_field: str = "max_tokens"
    """The request field that holds the output cap, on an OpenAI-compatible server."""
    params: Mapping[str, JsonValue] = field(default_factory=dict)
    price: Pricing | None = None
    context_tokens: int | None = None
    top_logprobs: int = TOP_LOGPROBS
    earlier_caps: tuple[int, ...] = ()
    """The other caps that this folder has used, whose whole replies still count."""
    full_cap: int | None = None
    """Set while `max_tokens` is only a working cap, which is sent in its place to reserve less."""

    @classmethod
    def of(cls, sweep: Sweep, name: str, max_tokens: int, temperature: float = 0) -> "Target":
        """Return the sweep's model `name`, with a task's defaults for what it does not set."""
        model = sweep.models[name]
        assert model.pool is not None, "the config's checks give every called model a pool"
        pool = sweep.pools[model.pool]
        return cls(
            model=name,
            id=model.id or name,
            pool_name=model.pool,
            pool=pool,
            max_tokens=model.max_output_tokens or max_tokens,
            temperature=temperature,
            cap_field=PROVIDER_SPECS[pool.api].cap_fields[-1 if pool.base_url else 0],
            params=model.params,
            price=price_of(sweep, name),
            context_tokens=model.context_tokens,
        )

    @property
    def spec(self) -> ProviderSpec:
        return PROVIDER_SPECS[self.pool.api]

    @property
    def takes_cache_marks(self) -> bool:
        return self.spec.takes_cache_marks(self.id)

    @property
    def tpm_output_tokens(self) -> int:
        """The tokens that a call is charged against the pool's `tpm`, beyond its prompt."""
        return self.max_tokens if self.spec.cap_counts_against_tpm else 0

    @property
    def timeout_s(self) -> float:
        return self.pool.timeout_for(self.params, self.full_cap or self.max_tokens)

    @property
    def service(self) -> str:
        """The service tier or speed that its live calls ask for."""
        return service_of(self.params)

    def with_working_cap(self, cap: int | None) -> "Target":
        """Return the target that sends this output cap, if it is lower than the full one."""
        if cap is None or cap >= self.max_tokens:
            return self
        return replace(self, max_tokens=cap, full_cap=self.max_tokens)

    @cached_property
    def address(self) -> str:
        """A hash of the API, the endpoint and the model's id, which together decide its price."""
        where = f"{self.pool.api}\n{endpoint(self.pool)}\n{self.id}"
        return hashlib.sha256(where.encode()).hexdigest()[:16]

    def digest(self, cap: int | None = None) -> bytes:
        """
        Hash the settings that decide the reply, with `cap` in place of the output cap if it is
        given. The hash keys stored calls, so it must not change.
        """
        settings: list[Any] = [
            self.pool.api,
            endpoint(self.pool),
            self.id,
            cap or self.max_tokens,
            None if self.temperature is None else float(self.temperature),
            self.logprobs,
            dict(self.params),
        ]
        # Settings that came later count only when they are used, so earlier keys stay valid.
        if self.logprobs and self.top_logprobs != TOP_LOGPROBS:
            settings.append({"top_logprobs": self.top_logprobs})
        if query := {name: v for name, v in self.pool.query.items() if name != "api-version"}:
            settings.append({"query": query})
        return hashlib.sha256(orjson.dumps(settings, option=orjson.OPT_SORT_KEYS)).digest()

    def cost(self, input_tokens: float, output_tokens: float, batch: bool = False) -> float:
        """Return the expected cost of short calls in US dollars, which is zero with no price."""
        if self.price is None:
            return 0.0
        rates = self.price.rates(BATCH if batch else self.service)
        return (input_tokens * rates.input + output_tokens * rates.output) / 1e6

    def max_cost(
        self,
        input_tokens: ArrayLike,
        output_tokens: ArrayLike,
        batch: bool = False,
        is_marked: ArrayLike = False,
    ) -> NDArray[np.float64]:
        """Return the most that a call of each size can cost, which is when no cache is hit."""
        live, plain, marked = self._highest_tiers
        most = plain_costs(plain if batch else live, input_tokens, output_tokens)
        if batch and np.any(is_marked):
            return np.where(is_marked, plain_costs(marked, input_tokens, output_tokens), most)
        return most

    @cached_property
    def _highest_tiers(self) -> tuple[Tiers, Tiers, Tiers]:
        """Those of live calls, which may be served at the standard tier, and those of batches
        without and with marked prefixes.
        """
        if self.price is None:
            return (), (), ()
        # A proxy may cache a live call's prompt unasked, and a cache write costs more than input.
        live = highest_tiers(self.price, {self.service, STANDARD}, may_write_cache=True)
        plain = highest_tiers(self.price, {BATCH}, "cache" in str(self.params))
        return live, plain, highest_tiers(self.price, {BATCH}, may_write_cache=True)

    def with_params(self, defaults: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
        """Return `defaults` overridden by the user's `params`, without the null fields."""
        return {k: v for k, v in {**defaults, **self.params}.items() if v is not None}


class Reply(NamedTuple):
    """A model's reply, or the provider's final reason for giving none."""

    status: ReplyStatus
    """Only a reply that is known to have ended normally is `ok`."""
    text: str = ""
    """The raw reply. Unless the status is `ok` or `truncated`, it may hold the reason instead."""
    logprobs: str | None = None
    """The first position's likeliest tokens, as a JSON list of [token, logprob]."""
    version: str | None = None
    """The model that the provider says it served."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    """This includes thinking tokens, since they are billed."""
    cost_usd: float | None = None
    """The call's bill, if its usage and price are known or the provider gave the figure."""
    thinking_tokens: int | None = None
    finish_reason: str | None = None
    """Why the reply ended, in the provider's own word."""
    standard_usd: float | None = None
    """See `Bill`."""
    cache_read_tokens: int | None = None
    """The part of `input_tokens` that was read from the provider's prompt cache."""
    prompt_cache_saved_usd: float | None = None


class Failure(NamedTuple):
    """An attempt that brought no reply."""

    kind: FailureKind
    """
    transient: retry. throttled: slow down, since a rate limit was exceeded.
    bad_request: fail this row. fatal: halt this model, since all its requests would fail.
    quota_exhausted: park the account, which is out of quota or credit.
    unusable: the model replies, but nearly none of its replies can be read.
    """
    message: str
    wait: float | None = None
    """The seconds that the provider asked the client to wait."""
    maybe_billed: bool = False
    """Whether the provider may have charged for the attempt."""
    cost_usd: float | None = None
    """The charge for the attempt, if the provider reported its usage."""
    is_unavailable: bool = False
    """Whether the server says that it is down or overloaded, whatever the request."""

    @property
    def is_rejection(self) -> bool:
        """Whether the provider found fault with the request itself."""
        return self.kind in ("bad_request", "fatal")


class Attempt(NamedTuple):
    """The result of one request, and the rate limits that came with it."""

    result: Reply | Failure
    rpm: float | None = None
    """The request limit that the response's headers announced."""
    tpm: float | None = None
