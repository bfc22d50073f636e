"""Marking the prefixes of a prompt that a provider is to cache, and whether that saves money."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from voirdire.config.endpoints import is_first_party
from voirdire.config.prices import BATCH, CACHE_READ_FACTOR, CACHE_WRITE_FACTOR
from voirdire.providers.call import Message, Target

MIN_TOKENS = 1024
"""Most models cache no shorter prefix. Marking one that is too short costs nothing."""
LIFETIME_S = 300.0
"""The least time for which any provider keeps a prefix after its last use."""

_BATCH_HIT_RATE = 0.3
"""A batch promises no hits. This is the low end of the range that Anthropic gives for them."""


def least_calls(target: Target, in_batch: bool) -> float:
    """Return how many calls must share a prefix for marking it to save money, or infinity."""
    is_ours_to_mark = target.pool.prompt_cache and "cache" not in str(target.params)
    # A local server may put a line break between the parts of a message, and has no bill to lower.
    is_billed = target.price is not None or is_first_party(target.pool)
    if not (is_ours_to_mark and is_billed and target.takes_cache_marks):
        return float("inf")
    read, write = cache_factors(target, in_batch)
    hit_rate = _BATCH_HIT_RATE if in_batch else 1
    saved = 1 - hit_rate * read - (1 - hit_rate) * write
    return max(2, 2 + (write - 1) // saved) if saved > 0 else float("inf")


def cache_factors(target: Target, in_batch: bool) -> tuple[float, float]:
    """Return the prices of reading and writing a token, as multiples of the input price."""
    if target.price is None:
        return CACHE_READ_FACTOR, CACHE_WRITE_FACTOR
    rates = target.price.rates(BATCH if in_batch else target.service)
    if not rates.input:
        return 1, 1
    return rates.cache_read / rates.input, rates.cache_write / rates.input


def marked(
    messages: Sequence[Message], ends: Sequence[int], mark: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    """Yield each message, in parts if a prefix ends in it. The text is unchanged.

    `ends` counts characters from the start of the first message.
    """
    offset = 0
    for role, text in messages:
        parts, start = list[dict[str, Any]](), 0
        for cut in (end - offset for end in ends if offset < end <= offset + len(text)):
            # Anthropic refuses a part that is only white space.
            if text[start:cut].strip() and not text[cut:].isspace():
                parts.append({"type": "text", "text": text[start:cut], **mark})
                start = cut
        rest = [{"type": "text", "text": text[start:]}] * (start < len(text))
        yield {"role": role, "content": [*parts, *rest] if parts else text}
        offset += len(text)
