"""What a call costs, from the usage that its provider reports."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from voirdire.config.prices import STANDARD, Pricing, Rates, Tiers, today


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
    service: str | None = None
    """The tier or speed that served the call, which need not be the one that was asked for."""
    cost_usd: float | None = None
    """The provider's own figure for the call."""

    def without_placeholders(self, has_text: bool) -> "Usage":
        """Drop the zeros that some servers send in place of counts that they do not have."""
        is_counted = self.input_tokens != 0 and not (has_text and self.output_tokens == 0)
        return self if is_counted else self._replace(input_tokens=None, output_tokens=None)


class Bill(NamedTuple):
    """What one call cost, in US dollars."""

    cost_usd: float | None = None
    """None if its price or its usage is not known."""
    standard_usd: float | None = None
    """
    Its tokens at the standard rates, with no cache or discount, from which a later run can tell
    that the price has been corrected. It is zero with no price, and None if the provider gave the
    cost.
    """
    prompt_cache_saved_usd: float | None = None
    """What it would have cost more with no prompt cache. A write makes that negative."""


def bill(usage: Usage, price: Pricing | None, service: str = STANDARD) -> Bill:
    prompt, output = usage.input_tokens, usage.output_tokens
    if usage.cost_usd is not None:
        return Bill(usage.cost_usd)
    if price is None:
        return Bill(standard_usd=0.0)
    if prompt is None or output is None:
        return Bill()
    rates, standard = price.rates(service, prompt), price.rates(STANDARD, prompt)
    cached = usage.cache_read_tokens + usage.cache_write_tokens + usage.hour_cache_write_tokens
    per_million = (
        max(0, prompt - cached) * rates.input
        + usage.cache_read_tokens * rates.cache_read
        + usage.cache_write_tokens * rates.cache_write
        + usage.hour_cache_write_tokens * rates.hour_cache_write
        + output * rates.output
    )
    saved = prompt * rates.input + output * rates.output - per_million if cached else 0.0
    at_standard = prompt * standard.input + output * standard.output
    return Bill(per_million / 1e6, at_standard / 1e6, saved / 1e6)


def plain_costs(tiers: Tiers, prompts: ArrayLike, outputs: ArrayLike) -> NDArray[np.float64]:
    """Return the cost of calls with these numbers of tokens, none of them cached."""
    prompts, outputs = np.asarray(prompts, float), np.asarray(outputs, float)
    costs = np.zeros(np.broadcast(prompts, outputs).shape)
    for above, rates in tiers:
        costs = np.where(prompts > above, prompts * rates.input + outputs * rates.output, costs)
    return costs / 1e6


def highest_tiers(price: Pricing, services: set[str], may_write_cache: bool) -> Tiers:
    """
    Return rates that no call to these services will exceed, today or on any later date that has a
    price.
    """
    now = today()
    days = {max(now, start) for start, _ in price.periods}
    possible = [price.tiers(service, day) for service in services for day in days]

    def highest(size: int) -> Rates:
        reached = (rates for tiers in possible for above, rates in tiers if above <= size)
        most = Rates(*map(max, zip(*reached, strict=True)))
        return most._replace(input=max(most.input, most.cache_write * may_write_cache))

    sizes = sorted({above for tiers in possible for above, _ in tiers})
    return tuple((size, highest(size)) for size in sizes)
