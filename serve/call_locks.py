"""Keeping live checks that run at once from paying for the same call."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager


class CallLocks:
    """A check waits for the earlier ones that share a call with it, and then finds it stored."""

    def __init__(self) -> None:
        self._holders: dict[asyncio.Event, frozenset[bytes]] = {}

    @asynccontextmanager
    async def hold(self, call_keys: Iterable[bytes]) -> AsyncIterator[None]:
        keys, released = frozenset(call_keys), asyncio.Event()
        earlier = [event for event, held in self._holders.items() if not held.isdisjoint(keys)]
        self._holders[released] = keys
        try:
            for event in earlier:
                await event.wait()
            yield
        finally:
            del self._holders[released]
            released.set()
