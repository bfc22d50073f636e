"""The simulated provider's prompt cache, which keeps to the rules that providers document."""

from typing import NamedTuple

from voirdire.simulation.config import CacheSettings
from voirdire.simulation.inference import Request, count_tokens

_BLOCK_CHARS = 512
"""Without marks, a prefix is matched in steps of 128 tokens."""
_PRUNE_AT = 200_000


class CacheUse(NamedTuple):
    """What one request reads and writes."""

    read_tokens: int = 0
    write_tokens: int = 0
    keys: tuple[int, ...] = ()


class PromptCache:
    """A prefix can be read from the reply that wrote it until its lifetime after its last use."""

    def __init__(self) -> None:
        self._expires: dict[int, float] = {}

    def look_up(self, call: Request, settings: CacheSettings, now: float) -> CacheUse:
        """Unless a request turns that off, any prefix is cached, and writing it is free."""
        steps = range(_BLOCK_CHARS, len(call.prompt) + 1, _BLOCK_CHARS)
        ends = [
            end
            for end in call.cache_marks or (() if call.cache_off else steps)
            if end >= 4 * settings.min_tokens
        ]
        keys = tuple(hash((call.model, call.prompt[:end])) for end in ends)
        hits = [
            (end, k) for end, k in zip(ends, keys, strict=True) if self._expires.get(k, 0) > now
        ]
        self.store(CacheUse(keys=tuple(key for _, key in hits)), settings, now)
        read = count_tokens(call.prompt[: hits[-1][0]]) if hits else 0
        is_charged = ends and call.cache_marks
        return CacheUse(
            read, count_tokens(call.prompt[: ends[-1]]) - read if is_charged else 0, keys
        )

    def store(self, use: CacheUse, settings: CacheSettings, now: float) -> None:
        if len(self._expires) > _PRUNE_AT:
            live = [(key, at) for key, at in self._expires.items() if at > now]
            self._expires = dict(live[-_PRUNE_AT // 2 :])
        self._expires |= dict.fromkeys(use.keys, now + settings.lifetime_s)
