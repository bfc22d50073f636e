"""A simulated provider without HTTP, for sweeps on a fake clock. It keeps the true bill."""

import asyncio
import math
import random
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from voirdire.providers.call import Attempt, Failure, Reply, prompt_text
from voirdire.providers.replies import mark_cut_off
from voirdire.simulation.config import CacheSettings
from voirdire.simulation.inference import Request as CacheRequest
from voirdire.simulation.prompt_cache import PromptCache
from voirdire.simulation.quality_tags import hash_uniform

FAILURES = {
    "storm": Failure("throttled", "HTTP 429: Too many requests."),
    "outage": Failure("transient", "HTTP 503: The server is overloaded.", is_unavailable=True),
    "junk": Failure("transient", "unreadable reply", maybe_billed=True),
    "hang": Failure("transient", "no reply in time", maybe_billed=True),
    "rejection": Failure("bad_request", "HTTP 400: The request is invalid."),
    "fatal": Failure("fatal", "HTTP 401: The key is invalid."),
}
_FAILURE_LATENCY_S = 0.03


class Spell(NamedTuple):
    """A period in which a share of the calls fail in one of the ways in FAILURES."""

    kind: str
    start: float = 0.0
    end: float = math.inf
    share: float = 1.0
    retry_after: float | None = None
    containing: str = ""
    """Only prompts with this text fail."""
    model: str | None = None


class Request(NamedTuple):
    at: float
    model: str
    outcome: str
    """`answered`, or one of FAILURES."""


@dataclass
class FakeProvider:
    """Stands in for ProviderClients. A call is billed on arrival, even if its reply is lost."""

    judges: dict
    spells: list[Spell] = field(default_factory=list)
    limit: object = lambda now: math.inf
    """Each model's real limit in calls per second. Its bucket holds one second's worth."""
    thinking: object = lambda now: 0
    """The mean number of thinking tokens. They stop at the cap unless the judge thinks past it."""
    spread: object = lambda uniform: 0.5 + uniform
    """From a prompt's uniform draw to its thinking, as a multiple of the mean."""
    requests: list[Request] = field(default_factory=list)
    bill_usd: float = 0.0
    repeats: int = 0
    """Answers to a request that had been answered before."""
    cut_off_usd: float = 0.0
    """The part of the bill for replies that reached a working cap."""

    def __post_init__(self):
        self._cache, self.cache_uses = PromptCache(), []
        self._chance, self._buckets, self._answered = random.Random(0), {}, set()

    def connect(self, target):
        pass

    async def close(self):
        pass

    async def send(self, target, prompt, marks=()):
        text, now, judge = prompt_text(prompt), time.monotonic(), self.judges[target.id]
        spell = self._spell(target.id, text, now)
        self.requests.append(Request(now, target.id, spell.kind if spell else "answered"))
        if spell and not FAILURES[spell.kind].maybe_billed:
            await asyncio.sleep(_FAILURE_LATENCY_S)
            return Attempt(FAILURES[spell.kind]._replace(wait=spell.retry_after))
        call = CacheRequest(target.id, text, 0, cache_off=True, cache_marks=marks)
        use = self._cache.look_up(call, CacheSettings(), now)
        self.cache_uses.append(use)
        reply = self._reply(target, text, now)
        self.bill_usd += reply.cost_usd
        if reply.status == "cut_off":
            self.cut_off_usd += reply.cost_usd
        elif not spell:
            self.repeats += (target.id, text) in self._answered
            self._answered.add((target.id, text))
        latency_s = judge.latency_s * self._chance.uniform(0.7, 1.3)
        await asyncio.sleep(target.timeout_s if spell and spell.kind == "hang" else latency_s)
        if not spell:
            self._cache.store(use, CacheSettings(), time.monotonic())
        return Attempt(FAILURES[spell.kind] if spell else reply)

    def outcomes(self, start=0.0, end=math.inf):
        return Counter(each.outcome for each in self.requests if start <= each.at < end)

    def rate(self, start, end):
        """Return the calls accepted per second in this period."""
        return self.outcomes(start, end)["answered"] / (end - start)

    def _spell(self, model, text, now):
        for spell in self.spells:
            applies = spell.start <= now < spell.end and spell.model in (None, model)
            if applies and spell.containing in text and self._chance.random() < spell.share:
                return spell
        if (limit := self.limit(now)) == math.inf:
            return None
        level, at = self._buckets.get(model, (math.inf, 0.0))
        level = min(max(limit, 1.2), level + (now - at) * limit)
        self._buckets[model] = (level - (level >= 1), now)
        return None if level >= 1 else Spell("storm")

    def _reply(self, target, text, now):
        judge = self.judges[target.id]
        said = judge.reply(target.id, text)
        read, wanted = len(text) // 4, 1 + int(self.thinking(now) * self.spread(hash_uniform(text)))
        written = wanted if judge.thinks_past_cap else min(wanted, target.max_tokens)
        logprobs = orjson.dumps(said.top).decode() if target.logprobs else None
        version, cost_usd = f"simulated/{target.id}-1", target.cost(read, written)
        reply = Reply("ok", said.text, logprobs, version, read, written, cost_usd)
        if mark_cut_off(reply, target.full_cap and target.max_tokens).status == "cut_off":
            reply = reply._replace(status="cut_off", text="")
        return reply._replace(standard_usd=cost_usd)
