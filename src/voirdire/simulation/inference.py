"""How a simulated model treats one request: what it refuses, and what it returns within the cap."""

import math
from statistics import NormalDist
from typing import Literal, NamedTuple

from voirdire.simulation.config import Faults
from voirdire.simulation.judges import ModelOutput, SimulatedModel
from voirdire.simulation.quality_tags import hash_uniform

ErrorKind = Literal["key", "model", "parameter", "too_long", "rate", "billing", "daily", "server"]


class Request(NamedTuple):
    """A request, in the same form whichever API it came through."""

    model: str
    prompt: str
    cap: int
    top_logprobs: int = 0
    thinking_off: bool = False
    legacy_fields: tuple[str, ...] = ()
    """The parameters in the request that reasoning models refuse."""
    service_tier: str = "default"
    speed: str = "standard"
    cache_off: bool = False
    """Whether only the prefixes that it marks are cached."""
    cache_marks: tuple[int, ...] = ()
    """Their ends, in characters."""
    own_turns: str = ""
    """The part of the prompt that stands in the assistant's turns."""


class Rejection(NamedTuple):
    kind: ErrorKind
    message: str
    wait: float = 0.0


class Completion(NamedTuple):
    """A reply, before it is put into an API's JSON."""

    output: ModelOutput
    finish: Literal["stop", "length", "refused", "blocked"]
    version: str
    input_tokens: int
    output_tokens: int = 0
    """This includes the thinking tokens."""
    thinking_tokens: int = 0
    cache_write_tokens: int = 0
    cache_read_tokens: int = 0

    def uncounted(self) -> "Completion":
        return self._replace(
            input_tokens=0,
            output_tokens=0,
            thinking_tokens=0,
            cache_write_tokens=0,
            cache_read_tokens=0,
        )


def count_tokens(text: str) -> int:
    return math.ceil(len(text) / 4)


def refused_parameter(model: SimulatedModel, call: Request) -> str | None:
    """Return the model's objection to the request's parameters, if it has one."""
    thinks = model.thinking_tokens and not call.thinking_off
    if model.thinking_tokens and call.thinking_off and not model.can_stop_thinking:
        return "This model always thinks: 'reasoning_effort' does not support 'none'."
    for field in call.legacy_fields:
        if thinks or (model.thinking_tokens and field == "max_tokens"):
            return f"'{field}' is not supported with this model."
    if call.top_logprobs and model.logprobs in ("refused", "without_thinking" if thinks else None):
        return "Logprobs is not enabled for this model."
    if call.top_logprobs > model.max_top_logprobs:
        return f"'top_logprobs' must be less than or equal to {model.max_top_logprobs}."
    if call.cap < model.min_cap:
        return "No message could be finished: the model output limit was reached."
    return None


def complete(model: SimulatedModel, call: Request, faults: Faults, repeats: int = 0) -> Completion:
    """`repeats` is how often the same request has been answered before."""
    output = model.reply(call.model, call.prompt, call.own_turns, repeats)
    roll = hash_uniform("fault", call.model, call.prompt)
    version = f"simulated/{call.model}-{model.version}"
    empty = Completion(ModelOutput(""), "blocked", version, count_tokens(call.prompt))
    if roll < faults.block:
        return empty
    if roll < faults.block + faults.refuse:
        return empty._replace(output=ModelOutput("I cannot help with that."), finish="refused")
    if roll < faults.block + faults.refuse + faults.no_verdict:
        output = ModelOutput("Both have their merits.", (("Both", -0.1), ("A", -3.0)))
    thinking = _thinking_tokens(model, call)
    cap = call.cap + thinking * model.thinks_past_cap
    used, text = thinking + count_tokens(output.text), output.text[: 4 * max(0, cap - thinking)]
    top = output.top if text and model.logprobs != "stripped" else ()
    is_cached = not call.cache_off and empty.input_tokens > (model.writes_cache_above or math.inf)
    return empty._replace(
        output=ModelOutput(text, _likeliest(top, call.top_logprobs)),
        finish="stop" if used < cap else "length",
        output_tokens=min(used, cap),
        thinking_tokens=min(thinking, cap),
        cache_write_tokens=empty.input_tokens * is_cached,
    )


def _thinking_tokens(model: SimulatedModel, call: Request) -> int:
    if (
        not model.thinking_tokens
        or call.thinking_off
        or len(call.prompt) < model.thinks_above_chars
    ):
        return 0
    draw, tail = hash_uniform("thinking", call.model, call.prompt), model.thinking_tail
    share = 1 + model.thinking_spread * (2 * draw - 1)
    if tail:
        share *= math.exp(tail * NormalDist().inv_cdf(draw) - tail**2 / 2)
    return round(model.thinking_tokens * share)


def _likeliest(top: tuple[tuple[str, float], ...], count: int) -> tuple[tuple[str, float], ...]:
    return top if len(top) <= count else tuple(sorted(top, key=lambda pair: -pair[1])[:count])
