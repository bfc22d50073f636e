"""Supervises a run's workers: assigns rows to them, replaces dead ones and autoscales."""

import asyncio
import time
from asyncio import FIRST_COMPLETED
from functools import partial

from voirdire.config.sweep import Workers
from voirdire.engine.backend import ActorDied, Backend
from voirdire.engine.dispatcher import cancel_all
from voirdire.engine.results.aggregator_client import AggregatorClient
from voirdire.engine.run_storage import RunStorage
from voirdire.engine.workers.client import WorkerClient
from voirdire.engine.workers.messages import WorkResult
from voirdire.engine.workers.scheduler import Scheduler, WorkerState
from voirdire.engine.workers.sender import Tenant
from voirdire.engine.workers.worker import TICK_S
from voirdire.errors import StoreError, VoirdireError

_POLL_S = 0.05
_STORE_PATIENCE_S = 10.0
_MAX_CONSECUTIVE_DEATHS = 10
_RESIZE_S = 4.0
_WORTH_STARTING_S = 15.0
_GROW_ABOVE, _SHRINK_BELOW = 0.8, 0.5
"""The mean share of a core per worker above which one is added, or below which one is removed."""


class WorkerGroup:
    """Base workers last for the whole run. Autoscaled workers start and stop with the load."""

    def __init__(
        self,
        backend: Backend,
        storage: RunStorage,
        aggregator: AggregatorClient,
        tenant: Tenant,
        bounds: Workers,
    ) -> None:
        self._backend, self.log, self._aggregator = backend, storage.log, aggregator
        self._new_worker = partial(backend.worker, self.log, storage.output.run_token, tenant)
        self._bounds = bounds if backend.can_grow else Workers(min=1, max=1)
        self._base_workers = [self._start_worker(autoscaled=False) for _ in range(self._bounds.min)]
        self._states: list[WorkerState] = []
        self._deaths = 0

    @property
    def size(self) -> int:
        return len(self._states)

    async def work(self, scheduler: Scheduler) -> None:
        """Run the workers until the scheduler is finished."""
        tasks = {asyncio.create_task(self._run_base(scheduler, i)) for i in range(self._bounds.min)}
        resized_at = time.monotonic()
        try:
            while not scheduler.is_finished():
                done, _ = await asyncio.wait(tasks, timeout=_POLL_S, return_when=FIRST_COMPLETED)
                for task in done:
                    tasks.remove(task)
                    task.result()
                if time.monotonic() > resized_at + _RESIZE_S and len(tasks) >= self.size > 0:
                    resized_at = time.monotonic()
                    if self._resize(scheduler, starting=len(tasks) - self.size):
                        tasks.add(asyncio.create_task(self._run_autoscaled(scheduler)))
        finally:
            await cancel_all(tasks)

    async def close(self) -> None:
        workers, self._base_workers = self._base_workers, []
        await asyncio.gather(*(worker.close() for worker in workers))

    def _start_worker(self, autoscaled: bool) -> WorkerClient:
        return WorkerClient(self._backend, self._new_worker(autoscaled=autoscaled))

    def _resize(self, scheduler: Scheduler, starting: int) -> bool:
        """
        Drain an autoscaled worker if the load is low, and return whether to add one. Workers that
        wait for a quota are idle, so a rate-limited sweep never adds any.
        """
        load = sum(state.busy for state in self._states)
        autoscaled = [state for state in self._states if state.autoscaled]
        if autoscaled and self.size > self._bounds.min and load < _SHRINK_BELOW * (self.size - 1):
            autoscaled[-1].draining = True
        if starting or self.size >= self._bounds.max or load < _GROW_ABOVE * self.size:
            return False
        rate = sum(state.last_result.started.total() for state in self._states) / TICK_S
        return sum(map(len, scheduler.queues)) > rate * _WORTH_STARTING_S

    async def _run_base(self, scheduler: Scheduler, index: int) -> None:
        """Run one base worker, and replace it whenever it dies."""
        while not await self._supervise(scheduler, self._base_workers[index], WorkerState()):
            self._base_workers[index] = self._start_worker(autoscaled=False)

    async def _run_autoscaled(self, scheduler: Scheduler) -> None:
        worker = self._start_worker(autoscaled=True)
        try:
            await self._supervise(scheduler, worker, WorkerState(autoscaled=True))
        finally:
            await worker.close()

    async def _supervise(
        self, scheduler: Scheduler, worker: WorkerClient, state: WorkerState
    ) -> bool:
        """Run a worker until it is drained or dies. Return whether it survived."""
        try:
            await worker.open(scheduler.active.shared_calls)
            self._states.append(state)
            try:
                await self._poll_until_drained(scheduler, worker, state)
            finally:
                self._states.remove(state)
        except (ActorDied, TimeoutError) as error:
            worker.kill()
            self._deaths += 1
            if self._deaths >= _MAX_CONSECUTIVE_DEATHS + self._bounds.min:
                raise VoirdireError(f"workers keep dying; the last: {error}") from None
            status = await self._aggregator.sync()
            scheduler.on_worker_lost(state, status.unanswered)
            return False
        return True

    async def _poll_until_drained(
        self, scheduler: Scheduler, worker: WorkerClient, state: WorkerState
    ) -> None:
        stored_at = time.monotonic()
        while state.rows or not state.draining:
            if (store_error := await self._poll(scheduler, worker, state)) is None:
                stored_at = time.monotonic()
            elif time.monotonic() > stored_at + _STORE_PATIENCE_S:
                raise StoreError(store_error)
            else:
                await asyncio.sleep(_POLL_S)

    async def _poll(
        self, scheduler: Scheduler, worker: WorkerClient, state: WorkerState
    ) -> str | None:
        """Exchange rows and results with a worker once. Return why the store failed, if it did."""
        request, store_error = scheduler.next_request(state, time.monotonic()), None
        try:
            await scheduler.active.budget.ledger.commit()
        except StoreError as error:
            request, store_error = scheduler.withdraw(state, request), str(error)
        if not state.rows:
            state.busy *= 0.95
            state.last_result = WorkResult()
            await asyncio.sleep(_POLL_S)
            return store_error
        result = await worker.poll(request)
        scheduler.settle(state, result, time.monotonic())
        scheduler.active.new_segments += result.segments
        scheduler.active.meter.observe(result)
        for text in result.notes:
            scheduler.active.note(text)
        if result.answered:
            self._deaths = 0
        return store_error or result.store_error
