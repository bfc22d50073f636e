"""The worker, which calls the rows assigned to it and writes the replies to the call log."""

import asyncio
import time
from contextlib import suppress
from functools import partial

from voirdire.engine.memory import release_freed_memory_if_due
from voirdire.engine.quota.daily_count import DailyCountFile
from voirdire.engine.quota.permits import Lease, Limiters
from voirdire.engine.stage import CallPlan
from voirdire.engine.workers.messages import WorkRequest, WorkResult
from voirdire.engine.workers.result_buffer import ResultBuffer
from voirdire.engine.workers.sender import Sender, Tenant
from voirdire.providers.account import quota_identity
from voirdire.providers.call import Target
from voirdire.providers.clients import ProviderClients
from voirdire.store.call_log import CallLog
from voirdire.store.output import RunToken

TICK_S = 0.25
_HURRIED_TICK_S = 0.04
_FLUSH_S = 0.5
"""Every poll stores the replies. If the coordinator is late, they are stored after this long."""


class Worker:
    """Runs one sender for each model of the current stage. Calls to it must not overlap."""

    _results: ResultBuffer

    def __init__(
        self,
        log: CallLog,
        run_token: RunToken,
        tenant: Tenant,
        limiters: Limiters,
        clients: ProviderClients,
    ) -> None:
        self._log, self._run_token, self._tenant = log, run_token, tenant
        self._limiters, self._clients = limiters, clients
        self._senders: list[Sender] = []
        self._sending: list[asyncio.Task[None]] = []
        self._flusher: asyncio.Task[None] | None = None
        self._clocks = time.monotonic(), time.process_time()

    async def open(self, calls: CallPlan) -> None:
        """Start on a stage. Raises InputError if this machine lacks the output folder or a key."""
        await self.close()
        await asyncio.to_thread(self._run_token.verify)
        self._results = ResultBuffer(calls, self._log)
        for index, target in enumerate(calls.stage.targets):
            self._clients.connect(target)
            lease = self._lease_for(target)
            sender = Sender(calls, index, self._tenant, lease, self._clients, self._results)
            self._senders.append(sender)
        self._sending = [asyncio.create_task(sender.run()) for sender in self._senders]
        self._flusher = asyncio.create_task(self._keep_flushing(self._results))
        self._clocks = time.monotonic(), time.process_time()

    async def poll(self, request: WorkRequest) -> WorkResult:
        """Accept new rows, work for one tick or until they are done, and return the results."""
        for index in request.recall:
            self._senders[index].recall()
        for index, rows in request.rows.items():
            self._results.add_outstanding(len(rows))
            self._senders[index].add(rows, request)
        with suppress(TimeoutError):
            async with asyncio.timeout(_HURRIED_TICK_S if request.hurry else TICK_S):
                await self._results.idle.wait()
        await self._results.flush()
        for task in (*self._sending, self._flusher):
            if task and task.done():
                task.result()
        release_freed_memory_if_due()
        result = self._results.collect()
        for index, sender in enumerate(self._senders):
            result.queued[index] = len(sender.queue)
            result.room[index] = sender.end_tick(result.started[index])
        (wall, cpu), self._clocks = self._clocks, (time.monotonic(), time.process_time())
        result.busy = (self._clocks[1] - cpu) / max(self._clocks[0] - wall, TICK_S)
        return result

    async def close(self) -> None:
        """Release the permits, abandon the calls in flight and store the buffered replies."""
        if self._flusher is None:
            return
        for sender in self._senders:
            sender.recall()
            sender.close()
        if self._sending:
            await asyncio.wait(self._sending, timeout=2 * TICK_S)
        for task in self._sending:
            task.cancel()
        await asyncio.gather(*self._sending, return_exceptions=True)
        await self._results.flush()
        self._flusher.cancel()
        self._senders, self._sending, self._flusher = [], [], None

    def _lease_for(self, target: Target) -> Lease:
        pool, account = target.pool, quota_identity(target.pool_name, target.pool)
        lease = partial(self._limiters.lease, account)
        quota = account if pool.shared_limits else f"{account} {target.id}"
        return DailyCountFile(lease, self._log.folder, quota).lease if pool.rpd else lease

    @staticmethod
    async def _keep_flushing(results: ResultBuffer) -> None:
        while True:
            await asyncio.sleep(_FLUSH_S / 2)
            if time.monotonic() > results.collected_at + _FLUSH_S:
                await results.flush()
