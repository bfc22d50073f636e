"""The coordinator, which runs a stage to its table and pays only for calls that the log lacks."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import methodcaller
from typing import Literal

import numpy as np
import pyarrow as pa

from voirdire.config.sweep import Workers
from voirdire.engine.backend import Backend
from voirdire.engine.batch.open_jobs import BatchJobs
from voirdire.engine.budget.budget import Budget
from voirdire.engine.dispatcher import ActiveStage, run_until_first_ends
from voirdire.engine.memory import release_freed_memory_if_due
from voirdire.engine.mode_dispatcher import ModeDispatcher
from voirdire.engine.progress import ModelProgress, Observer, Progress, ThroughputMeter
from voirdire.engine.results.aggregator_client import AggregatorClient
from voirdire.engine.results.completion import abandoned_rows
from voirdire.engine.results.stage_results import StageStatus, stage_table
from voirdire.engine.run_storage import RunStorage
from voirdire.engine.stage import CallPlan, Rows, Stage, rows_where
from voirdire.engine.workers.group import WorkerGroup
from voirdire.engine.workers.sender import Tenant
from voirdire.errors import StoreError
from voirdire.providers.call import Failure, Reply
from voirdire.report.model import Report
from voirdire.report.run import Usage
from voirdire.store.cache import give_replies, take_replies

Interim = Callable[[pa.Table, list[Usage]], Report]
"""Builds a provisional report from a stage's table so far."""

_PROGRESS_S = 0.5
_INTERIM_S = 3.0
_INTERIM_TIME_SHARE = 0.04


@dataclass(frozen=True)
class Checkpoints:
    """Row counts at which a stage ends early if `enough` accepts its interim report."""

    rows: Sequence[int]
    enough: Callable[[Report], bool]


@dataclass(frozen=True)
class StageOutcome:
    """The result of running one stage."""

    table: pa.Table
    """The rows that were called, with the stage's fields and a status."""
    usage: list[Usage]
    missing: Rows
    """The rows that keep the stage incomplete."""
    failures: dict[str, Failure]
    """For each model, why it was halted, or why the last of its rows was given up on."""
    stopped_at: int | None = None
    """The checkpoint at which the stage ended early, if it did."""

    @property
    def complete(self) -> bool:
        return not len(self.missing)


class Coordinator:
    """Runs stages one after another, and reports their progress. Await `close` when done."""

    def __init__(
        self,
        storage: RunStorage,
        backend: Backend,
        tenant: Tenant,
        *,
        name: str = "",
        workers: Workers | None = None,
        observer: Observer | None = None,
    ) -> None:
        self.storage, self.observer = storage, observer or Observer()
        self._backend, self.id, self._name = backend, tenant.sweep, name
        self._aggregator = AggregatorClient(backend, storage.log, storage.output.run_token)
        self._workers = WorkerGroup(
            backend, storage, self._aggregator, tenant, workers or Workers()
        )
        self.batches = BatchJobs(storage)
        self._dispatcher = ModeDispatcher(self._workers, self.batches)
        self._progress_by_stage: dict[str, list[ModelProgress]] = {}
        self._stage_name = ""
        self._stop_requests = 0
        self._answered: set[str] = set()
        self.retry_before = 0
        """Rows whose unusable replies are older than this, in microseconds, are called again."""
        self.notes = list(storage.notes)
        self._out_of_budget = False

    @property
    def out_of_budget(self) -> bool:
        """Whether any calls have been left out for lack of money."""
        return self._out_of_budget

    @property
    def stopped(self) -> bool:
        return self._stop_requests > 0

    @property
    def model_progress(self) -> list[ModelProgress]:
        return [model for models in self._progress_by_stage.values() for model in models]

    def require_money(self, usd: float) -> None:
        """Mark the run as out of budget, unless `usd` is left for what it is to do next."""
        self._out_of_budget |= not self.storage.ledger.can_afford(usd)

    def stop(self, why: str) -> None:
        """Send nothing more, and wait for the replies in flight. A second call does not wait."""
        self._stop_requests += 1
        self.note(why)

    def note(self, text: str) -> None:
        """Add a message for the screen and the report, unless it is there already."""
        if text not in self.notes:
            self.notes.append(text)

    async def open(self, stage: Stage, halted: Mapping[str, Failure]) -> ActiveStage:
        """Start on a stage, with what the log and the cache hold. `halted` are not called."""
        calls = await asyncio.to_thread(CallPlan.of, stage, self.retry_before)
        if (cache := self.storage.cache) and stage.cacheable:
            await asyncio.to_thread(take_replies, cache, self.storage.log, calls.all_keys())
        shared_calls, self._stage_name = self._backend.share(calls), stage.name
        if stage.is_audited:
            # This saves a copy of the largest plan, and keeps the shared one until the run ends.
            calls = replace(self._backend.read(shared_calls), stage=stage)
        halted = {**halted, **await self._collect_earlier_batches(calls)}
        self._aggregator.select_stage(shared_calls)
        status = await self._aggregator.sync()
        if status.retried:
            calls = replace(calls, retried=status.retried)
            shared_calls = self._backend.share(calls)
        active = ActiveStage(
            calls=calls,
            shared_calls=shared_calls,
            status=status,
            allowed=np.ones(len(calls.keys), bool),
            failed_before=status.failed,
            truncated_before=status.truncated,
            budget=Budget(self.storage.ledger, calls, status, self.note),
            meter=ThroughputMeter(stage),
            note=self.note,
            should_stop=lambda: self.stopped,
            halted=halted,
            answered_before=self._answered,
        )
        self._set_status(active, status)
        return active

    async def call(
        self,
        active: ActiveStage,
        rows: Rows,
        interim: Interim | None = None,
        *,
        is_preflight: bool = False,
    ) -> None:
        """Call these rows, and update the stage's status. `interim` must be picklable."""
        if self.stopped or not len(rows):
            return
        active.is_preflight = is_preflight
        watchers = [self._keep_publishing(active), self._wait_for_abort()]
        watchers += [self._keep_reporting(interim)] if interim else []
        await run_until_first_ends(self._dispatcher.dispatch(active, rows), *watchers)
        self._set_status(active, await self._aggregator.sync())
        if active.budget.is_exhausted and not self.stopped:
            self._out_of_budget = True
            budget = self.storage.ledger.budget_usd
            self.note(f"The budget of ${budget:g} cannot cover the remaining calls.")

    async def replies(self, rows: Rows) -> dict[int, tuple[str, Reply]]:
        """The status and the stored reply of each of these rows that has one."""
        return await self._aggregator.call(lambda aggregator: aggregator.replies(rows))

    async def finish(
        self,
        active: ActiveStage,
        interim: Interim | None = None,
        checkpoints: Checkpoints | None = None,
    ) -> StageOutcome:
        """Make the allowed calls that the log lacks, and return the stage's table."""
        start, stop = 0, None
        for stop in (*(checkpoints.rows if checkpoints else ()), None):
            rows = active.status.unanswered_before(stop)
            rows = rows_where(rows, active.allowed[rows] & (rows >= start))
            await self.call(active, rows, interim)
            if not (stop and active.status.has_reached(stop)):
                stop = None
            parsed, usage = await self._aggregator.call(methodcaller("results", stop))
            table = stage_table(active.calls, parsed)
            if not (stop and checkpoints and interim):
                break
            if checkpoints.enough(await asyncio.to_thread(interim, table, [])):
                break
            start = stop

        await self._aggregator.call(methodcaller("add_segments", [], True))
        if (cache := self.storage.cache) and active.calls.stage.cacheable:
            await asyncio.to_thread(give_replies, cache, self.storage.log, active.calls.all_keys())
        self._publish_usage(active, usage)
        missing = np.setdiff1d(active.status.unanswered_before(stop), abandoned_rows(active))
        return StageOutcome(table, usage, missing, active.failures, stop)

    def publish(self, state: Literal["running", "complete", "incomplete"] = "running") -> None:
        """Send the observer the run's progress."""
        progress = Progress(
            id=self.id,
            name=self._name,
            state=state,
            stage=self._stage_name,
            models=self.model_progress,
            spent_usd=self.storage.ledger.spent_usd,
            written_off_usd=self.storage.ledger.written_off_usd,
            budget_usd=self.storage.ledger.budget_usd,
            workers=self._workers.size,
            notes=list(self.notes),
        )
        self.observer.progress(progress)

    async def release_stage(self) -> None:
        """Free the aggregator's copy of a finished stage, after which it has no `replies`."""
        await self._aggregator.release()

    async def stop_actors(self) -> None:
        """End the workers and the aggregator, after which no stage can be run."""
        await self._workers.close()
        self._aggregator.close()

    async def close(self) -> None:
        await self.stop_actors()
        await self.batches.close()
        if not self.storage.output.lost.is_set():
            with suppress(StoreError):
                await self.storage.ledger.flush()

    async def _collect_earlier_batches(self, calls: CallPlan) -> dict[str, Failure]:
        """Wait for batches that were sent under another cap. Halt a model that still has one."""
        if self.batches.holds(calls.earlier_keys).any():
            self.note("Batches that were sent under another output cap are collected first.")
            self.publish()
            await self.batches.collect(calls.stage.targets, lambda: self.stopped)
        held = calls.earlier_rows[self.batches.holds(calls.earlier_keys)]
        failure = Failure("transient", "a batch that was sent under another cap is still open")
        return {calls.target(row).model: failure for row in held.tolist()}

    def _set_status(self, active: ActiveStage, status: StageStatus) -> None:
        active.status = status
        self._answered |= {each.model for each in status.usage if each.statuses.keys() - {"error"}}
        for name in (*self.storage.log.damaged, *status.damaged):
            self.note(f"calls/{name} was damaged. It is now in damaged/, and its calls are redone.")
        self._publish_usage(active, status.usage)

    async def _keep_publishing(self, active: ActiveStage) -> None:
        while True:
            # Counting the rows takes longer for a larger stage, so it is done less often.
            await asyncio.sleep(_PROGRESS_S + len(active.calls.keys) / 2e6)
            segments, active.new_segments = active.new_segments, []
            usage = await self._aggregator.call(methodcaller("add_segments", segments))
            self._publish_usage(active, usage)
            release_freed_memory_if_due()

    async def _wait_for_abort(self) -> None:
        """Return at the second request to stop. Raises StoreError if the folder's lock is lost."""
        while self._stop_requests < 2:
            if self.storage.output.lost.is_set():
                raise StoreError("another run has taken over the output folder, so this one ends.")
            await asyncio.sleep(0.1)

    async def _keep_reporting(self, interim: Interim) -> None:
        build, took = methodcaller("summarise", self._backend.share(interim)), 0.0
        while True:
            await asyncio.sleep(max(_INTERIM_S, took / _INTERIM_TIME_SHARE))
            if self.observer.wants_reports:
                start = time.monotonic()
                self.observer.report(await self._aggregator.call(build))
                took = time.monotonic() - start

    def _publish_usage(self, active: ActiveStage, usage: list[Usage]) -> None:
        self._progress_by_stage[self._stage_name] = active.meter.read(usage, active.halted)
        self.publish()
