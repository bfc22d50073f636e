"""The aggregator, which reads the call log and keeps the current stage's results."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar

import pyarrow as pa

from voirdire.engine.memory import release_freed_memory, release_freed_memory_if_due
from voirdire.engine.results.stage_results import StageResults, StageStatus
from voirdire.engine.stage import CallPlan, Rows
from voirdire.providers.call import Reply
from voirdire.report.run import Usage
from voirdire.serial_calls import SerialCalls
from voirdire.store.call_log import CallLog
from voirdire.store.output import RunToken

T = TypeVar("T")

_COMPACT_WHILE_RUNNING, _COMPACT_WHEN_FINISHED = 256, 8
"""The numbers of small segments at which they are merged."""


class Aggregator:
    """All of its state comes from the call log, so a new aggregator can replace a dead one."""

    _results: StageResults

    def __init__(self, log: CallLog, run_token: RunToken) -> None:
        self._log, self._run_token = log, run_token
        self._threads = SerialCalls()

    async def open(self, calls: CallPlan) -> None:
        """Start on a stage. `sync` then loads the replies that the log has for it."""
        await asyncio.to_thread(self._run_token.verify)
        self._results = await self._exclusively(StageResults, calls)

    async def sync(self) -> StageStatus:
        """Catch up with the whole log."""
        return await self._exclusively(self._catch_up)

    async def add_segments(self, names: Sequence[str], finished: bool = False) -> list[Usage]:
        """Add the replies in segments that were just written, and return the usage so far."""
        return await self._exclusively(self._add_segments, names, finished)

    async def results(self, stop: int | None = None) -> tuple[pa.Table, list[Usage]]:
        """The parsed replies and the usage of the rows before `stop`."""
        results = self._results
        return await self._exclusively(lambda: (results.parsed(stop), results.usage(stop)))

    async def summarise(self, summary: Callable[[pa.Table, list[Usage]], T]) -> T:
        """Apply `summary` to the rows so far, in this process, so that they are not sent."""
        results = self._results
        found = await self._exclusively(lambda: (results.table(), results.usage()))
        return await asyncio.to_thread(summary, *found)

    async def release(self) -> None:
        """Free the memory of a stage that has ended."""
        await self._exclusively(delattr, self, "_results")
        release_freed_memory()

    async def replies(self, rows: Rows) -> dict[int, tuple[str, Reply]]:
        return await self._exclusively(self._results.replies, rows, self._log)

    def _catch_up(self) -> StageStatus:
        results = self._results
        for records in self._log.find_by_prefix(results.ordered_prefixes, results.added_segments):
            results.add_records(records)
        status = results.status(self._log.damaged)
        release_freed_memory()
        return status

    def _add_segments(self, names: Sequence[str], finished: bool) -> list[Usage]:
        added = self._results.added_segments
        for name in set(names) - added:
            if (records := self._log.read(name)) is not None:
                self._results.add_records(records)
                added.add(name)
        self._log.compact(_COMPACT_WHEN_FINISHED if finished else _COMPACT_WHILE_RUNNING, added)
        release_freed_memory_if_due()
        return self._results.usage()

    async def _exclusively(self, work: Callable[..., T], *arguments: object) -> T:
        return await self._threads.run(lambda: asyncio.to_thread(work, *arguments))
