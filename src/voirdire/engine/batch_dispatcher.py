"""The dispatcher that sends calls through the providers' batch APIs, from the run's own process."""

import asyncio
import math
import secrets
from collections import Counter
from dataclasses import dataclass

import numpy as np

from voirdire.engine.batch_job import Backoff, BatchJob, BatchOutcome, LeftOpen, row_id
from voirdire.engine.batch_jobs import BatchJobs, address
from voirdire.engine.dispatcher import ActiveStage
from voirdire.engine.reply_watch import ReplyWatch
from voirdire.engine.stage import Rows
from voirdire.providers.batch.client import BatchError
from voirdire.providers.call import CHARS_PER_TOKEN, Failure, Reply, Target
from voirdire.store.batches import BatchRecord

_ATTEMPTS = 3
"""How many batches one run gives a row that fails, or a model whose batches bring nothing."""
_REGROWTH = 1.25
_REJECTIONS = ("bad_request", "fatal")
"""Even a failure that looks fatal may be about one prompt, unless a whole batch has it."""
_NOTHING_DONE = Failure("transient", "its batches ended with nothing done")
_NOTE = (
    "Calls go in batches, which can take a day. Ctrl-C leaves them running, and the same command "
    "collects them."
)


@dataclass
class _Queue:
    """What is known of the provider's queue for one model."""

    limit_tokens: float
    """The pool's `max_batch_tokens`, or less after the provider has turned a batch away."""
    refusals: Backoff | None = None
    """The waits since the provider began to turn batches away."""
    fruitless: int = 0
    """The number of batches in a row that brought no reply."""


class BatchDispatch:
    """Waits for the open batches that hold any of the rows, and sends the others in new ones."""

    def __init__(self, jobs: BatchJobs, active: ActiveStage, rows: Rows) -> None:
        self._jobs, self._active, self._calls = jobs, active, active.calls
        self._targets, self._target_of = active.calls.stage.targets, active.calls.stage.target_of
        rows = self._calls.first_of_each_key(np.sort(rows))
        self._row_of = {self._calls.key(row): row for row in rows.tolist()}
        self._unsent = np.zeros(len(self._target_of), bool)
        self._unsent[rows[~jobs.holds(self._calls.keys[rows])]] = True
        self._running: dict[asyncio.Task[BatchOutcome], BatchJob] = {}
        self._failures: Counter[int] = Counter()
        self._watch = ReplyWatch(self._calls)
        self._queues = {address(t): _Queue(_stated_tokens(t)) for t in self._targets}

    async def run(self) -> Rows:
        """Return the rows that an open batch left undone, and that are now to be called live."""
        try:
            for job in self._jobs.open(self._targets, self._active.should_stop):
                if self._rows_of(job):
                    self._follow(job)
            while True:
                if await self._submit_next():
                    continue
                if not self._running:
                    break
                done, _ = await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    await self._on_end(task)
        finally:
            for task in self._running:
                task.cancel()
            await asyncio.gather(*self._running, return_exceptions=True)
        rows = np.flatnonzero(self._unsent)
        return rows[~self._active.uses_batches()[self._target_of[rows]]]

    async def _submit_next(self) -> bool:
        """Send the earliest rows for which there is room, and return whether there were any."""
        active, waiting = self._active, np.flatnonzero(self._unsent)
        waiting = waiting[active.uses_batches()[self._target_of[waiting]]]
        for index in dict.fromkeys(self._target_of[waiting].tolist()):
            target = self._targets[index]
            if active.should_stop() or target.model in active.halted:
                continue
            if len(rows := self._that_fit(target, waiting[self._target_of[waiting] == index])):
                try:
                    await self._submit(target, rows)
                except BatchError as error:
                    active.halted[target.model] = error.failure
                return True
        return False

    def _that_fit(self, target: Target, rows: Rows) -> Rows:
        """As many of the rows as one batch, the provider's queue and the budget have room for."""
        rows, queued = rows[: target.spec.batch_requests], self._queued_tokens(target)
        limit = self._queues[address(target)].limit_tokens
        tokens = np.cumsum(self._calls.chars[rows] / CHARS_PER_TOKEN)
        # Filling a small gap would take a batch for every few rows.
        if queued and limit - queued < min(tokens[-1], limit / 2):
            return rows[:0]
        rows = rows[: max(1, np.searchsorted(tokens, limit - queued, "right"))]
        costs = np.cumsum(self._jobs.max_cost_usd(self._active, rows))
        rows = rows[costs <= self._jobs.storage.ledger.left_usd]
        self._active.out_of_budget |= not len(rows) and not self._running
        return rows

    async def _submit(self, target: Target, rows: Rows) -> None:
        label, client = secrets.token_hex(8), self._jobs.client(target)
        lines, size = list[bytes](), 0
        for row in rows.tolist():
            prompt = self._calls.stage.prompt(row)
            line = await client.encode(row_id(label, self._calls.key(row).hex()), prompt)
            if (size := size + len(line)) > target.spec.batch_bytes and lines:
                break
            lines.append(line)
            await asyncio.sleep(0)
        # Live calls may have taken some of the budget meanwhile.
        if not len(rows := self._that_fit(target, rows[: len(lines)])):
            return
        record = BatchRecord(
            label=label,
            stage=self._calls.stage.name,
            model=target.model,
            address=address(target),
            reserved_usd=self._jobs.max_cost_usd(self._active, rows).sum(),
            tokens=int(self._calls.chars[rows].sum(dtype=np.int64)) // CHARS_PER_TOKEN,
            keys_hex=self._calls.keys[rows].tobytes().hex(),
        )
        job = BatchJob(record, target, client, self._jobs.storage, self._active.should_stop)
        self._unsent[rows] = False
        await job.submit(lines[: len(rows)])
        task = self._follow(job)
        if job.record.sent_at is None:
            await self._on_end(task)

    def _follow(self, job: BatchJob) -> asyncio.Task[BatchOutcome]:
        self._active.note(_NOTE)
        self._active.meter.in_batches[job.target.model] += job.record.size
        task = asyncio.create_task(job.collect())
        self._running[task] = job
        return task

    async def _on_end(self, task: asyncio.Task[BatchOutcome]) -> None:
        job, active = self._running[task], self._active
        try:
            outcome = await task
            del self._running[task]
            active.meter.in_batches[job.target.model] -= job.record.size
            active.new_segments += filter(None, [outcome.segment])
            if outcome.left_files:
                active.note(f"A file of a batch for {job.target.model} was left at the provider.")
            for key, row in self._rows_of(job).items():
                self._on_result(row, outcome.results.get(key))
            await self._adapt(job, outcome)
        except LeftOpen as left:
            self._running.pop(task, None)
            if left.failure:
                advice = job.advice(left.failure)
                active.halted[job.target.model] = left.failure._replace(message=advice)

    def _on_result(self, row: int, result: Reply | Failure | None) -> None:
        model, halted = self._calls.target(row).model, self._active.halted
        if isinstance(result, Reply):
            if reason := self._watch.observe(row, result):
                halted.setdefault(model, reason)
            return
        if result and result.kind == "quota_exhausted":
            halted.setdefault(model, result)
        self._failures[row] += result is not None
        if result and (result.kind in _REJECTIONS or self._failures[row] >= _ATTEMPTS):
            self._active.given_up[model] = result
        else:
            self._unsent[row] = True

    async def _adapt(self, job: BatchJob, outcome: BatchOutcome) -> None:
        """Slow down or halt, according to how the batch as a whole ended."""
        target, failure, halted = job.target, outcome.failure, self._active.halted
        queue, results = self._queues[address(target)], outcome.results.values()
        kinds = {each.kind if isinstance(each, Failure) else "reply" for each in results}
        if kinds == {"fatal"}:
            halted.setdefault(target.model, self._active.failures.get(target.model, _NOTHING_DONE))
        elif results:
            limit = min(queue.limit_tokens * _REGROWTH, _stated_tokens(target))
            self._queues[address(target)] = _Queue(limit)
        elif failure and (failure.kind == "throttled" or job.record.batch_id is None):
            await self._after_refusal(job, queue, failure)
        else:
            queue.fruitless += 1
            if queue.fruitless >= _ATTEMPTS or (failure and failure.kind != "transient"):
                halted.setdefault(target.model, failure or _NOTHING_DONE)

    async def _after_refusal(self, job: BatchJob, queue: _Queue, failure: Failure) -> None:
        target, queued = job.target, self._queued_tokens(job.target)
        self._active.note(f"A batch for {target.model} was turned away: {failure.message}")
        if failure.kind == "throttled":
            queue.limit_tokens = min(queue.limit_tokens, max(queued, job.record.tokens / 2))
            if queued:
                return
        queue.refusals = queue.refusals or Backoff(self._active.should_stop)
        may_pass = failure.kind in ("throttled", "transient")
        if may_pass and queue.refusals.waited_s < target.pool.patience_s:
            await queue.refusals.wait(failure.wait)
        elif failure.kind == "quota_exhausted":
            self._active.halted[target.model] = failure
        else:
            advice = "If the endpoint has no batch API, give its pool `mode: live`"
            message = f"{failure.message.removesuffix('.')}. {advice}"
            self._active.halted[target.model] = failure._replace(message=message)

    def _rows_of(self, job: BatchJob) -> dict[bytes, int]:
        return {key: self._row_of[key] for key in job.record.key_list() if key in self._row_of}

    def _queued_tokens(self, target: Target) -> int:
        records, where = (job.record for job in self._running.values()), address(target)
        return sum(record.tokens for record in records if record.address == where)


def _stated_tokens(target: Target) -> float:
    return target.pool.max_batch_tokens or math.inf
