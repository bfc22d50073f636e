"""What a call costs, from the usage that its provider reports."""

from typing import NamedTuple

from voirdire.config.prices import ListedPrice
from voirdire.config.sweep import Price

BATCH_DISCOUNT = 0.5
"""The share of the live price that a call in a batch costs, at all three providers."""
TIER_FACTORS = {"flex": 0.5, "priority": 2.0}
"""The multiple of the standard price that each service tier costs."""

_CACHE_WRITE_FACTOR, _HOUR_CACHE_WRITE_FACTOR = 1.25, 2.0


class Usage(NamedTuple):
    """The tokens of one call, counted in the same way for every API."""

    input_tokens: int | None = None
    """The whole prompt, including the parts that were read from or written to a cache."""
    output_tokens: int | None = None
    """The whole output, including thinking."""
    thinking_tokens: int | None = None
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    hour_cache_write_tokens: int = 0
    """Tokens cached for an hour, which Anthropic prices apart from other cache writes."""
    service_tier: str | None = None
    """The tier that served the call, which need not be the one that was asked for."""
    cost_usd: float | None = None
    """The provider's own figure for the call."""


def bill(usage: Usage, price: Price | None, cache_read_factor: float, batch: bool) -> float | None:
    """Return a call's cost in US dollars, or None if its price or its usage is not known."""
    if usage.cost_usd is not None:
        return usage.cost_usd
    if price is None or usage.input_tokens is None or usage.output_tokens is None:
        return None
    price = price_at(price, usage.input_tokens)
    read = price.input * cache_read_factor if price.cache_read is None else price.cache_read
    cached = usage.cache_read_tokens + usage.cache_write_tokens + usage.hour_cache_write_tokens
    per_million = (
        max(0, usage.input_tokens - cached) * price.input
        + usage.cache_read_tokens * read
        + usage.cache_write_tokens * cache_write_rate(price)
        + usage.hour_cache_write_tokens * price.input * _HOUR_CACHE_WRITE_FACTOR
        + usage.output_tokens * price.output
    )
    factor = BATCH_DISCOUNT if batch else TIER_FACTORS.get(usage.service_tier or "", 1.0)
    return factor * per_million / 1e6


def price_at(price: Price, input_tokens: float) -> Price:
    """Return the price that applies to a call with a prompt of this size."""
    tiers = price.tiers if isinstance(price, ListedPrice) else ()
    return next((higher for start, higher in reversed(tiers) if input_tokens > start), price)


def cache_write_rate(price: Price) -> float:
    return price.input * _CACHE_WRITE_FACTOR if price.cache_write is None else price.cache_write
