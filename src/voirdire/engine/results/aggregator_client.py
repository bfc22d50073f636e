"""The coordinator's client for the aggregator actor."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from voirdire.engine.backend import ActorDied, Backend
from voirdire.engine.results.aggregator import Aggregator
from voirdire.engine.results.stage_results import StageStatus
from voirdire.engine.stage import CallPlan
from voirdire.errors import VoirdireError
from voirdire.serial_calls import SerialCalls
from voirdire.store.call_log import CallLog
from voirdire.store.output import RunToken

T = TypeVar("T")

_MAX_RESTARTS = 5


class AggregatorClient:
    """Calls the aggregator, and restarts it from the call log if it dies."""

    def __init__(self, backend: Backend, log: CallLog, run_token: RunToken) -> None:
        self._backend, self._start = backend, partial(backend.aggregator, log, run_token)
        self._aggregator = self._start()
        self._calls: CallPlan | None = None
        self._ready = False
        self._loading = SerialCalls()

    def select_stage(self, calls: CallPlan) -> None:
        self._calls, self._ready = calls, False

    async def sync(self) -> StageStatus:
        """The selected stage's status, after catching up with the whole log."""
        return await self.call(lambda aggregator: aggregator.sync())

    async def call(self, method: Callable[[Aggregator], Awaitable[T]]) -> T:
        """Apply `method` to an aggregator that has loaded the selected stage."""
        for _ in range(_MAX_RESTARTS):
            aggregator = self._aggregator
            try:
                await self._loading.run(self._load, aggregator)
                return await method(aggregator)
            except ActorDied:
                if aggregator is self._aggregator:
                    self._backend.stop_actor(aggregator)
                    self._aggregator, self._ready = self._start(), False
        raise VoirdireError(
            f"the aggregator died {_MAX_RESTARTS} times in a row, perhaps for lack of memory. "
            "Every reply is stored: run the same command again on a larger node."
        )

    async def release(self) -> None:
        """Forget the selected stage. An aggregator that has died is replaced by the next call."""
        was_ready, self._calls, self._ready = self._ready, None, False
        if was_ready:
            with suppress(ActorDied):
                await self._aggregator.release()

    def close(self) -> None:
        self._backend.stop_actor(self._aggregator)

    async def _load(self, aggregator: Aggregator) -> None:
        assert self._calls is not None
        if aggregator is not self._aggregator:
            raise ActorDied("it was replaced while this call waited")
        if not self._ready:
            await aggregator.open(self._calls)
            await aggregator.sync()
            self._ready = aggregator is self._aggregator
