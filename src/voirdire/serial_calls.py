"""Keeps calls from overlapping, even when their callers are cancelled."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

T = TypeVar("T")


class SerialCalls:
    """
    Runs calls one at a time, in order. A thread, or a method of a Ray actor, keeps running after
    its caller is cancelled. So a call that has begun holds the lock until it really ends.
    """

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._running: asyncio.Future[Any] | None = None

    async def run(self, function: Callable[..., Awaitable[T]], *arguments: object) -> T:
        await self._lock.acquire()
        running = asyncio.ensure_future(function(*arguments))
        # The event loop keeps only a weak reference to a task.
        self._running = running
        running.add_done_callback(self._release)
        await asyncio.wait([running])
        return running.result()

    def _release(self, ended: asyncio.Future[Any]) -> None:
        self._lock.release()
        # Asyncio would otherwise log the error of a call that nobody is waiting for any more.
        if not ended.cancelled():
            ended.exception()
