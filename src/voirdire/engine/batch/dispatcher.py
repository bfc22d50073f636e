"""The dispatcher that sends calls through the providers' batch APIs, from the run's own process."""

import asyncio
import math
import secrets
import time
from collections import Counter
from contextlib import suppress

import numpy as np

from voirdire.engine.batch.job import Backoff, BatchJob, BatchOutcome, LeftOpen, row_id
from voirdire.engine.batch.open_jobs import BatchJobs
from voirdire.engine.batch.origin import origin_of
from voirdire.engine.batch.queue_limit import QueueLimit
from voirdire.engine.budget.budget import BatchRounds
from voirdire.engine.dispatcher import ActiveStage, cancel_all
from voirdire.engine.reply_watch import ReplyWatch
from voirdire.engine.stage import Rows
from voirdire.providers.batch.client import BatchError
from voirdire.providers.call import CHARS_PER_TOKEN, Failure, Reply, Target
from voirdire.providers.redaction import redacted
from voirdire.store.batches import BatchRecord

_ATTEMPTS = 3
"""How many batches one run gives a row that fails, or a model whose batches bring nothing."""
_FULL_QUEUE_PATIENCE_S = 86_400.0
"""A full queue is waited for this long, since other people's batches in it may take a day."""
_NOTHING_DONE = Failure("transient", "its batches ended with nothing done")
_NOTE = (
    "Calls go in batches, which can take a day. Ctrl-C leaves them running, and the same command "
    "collects them."
)


class _Queue:
    """What is known of the provider's queue for one model."""

    def __init__(self, target: Target) -> None:
        self.limit = QueueLimit(target.pool.max_batch_tokens or math.inf)
        self.refusals: Backoff | None = None
        """The waits since the provider began to turn batches away."""
        self.fruitless = 0
        """The number of batches in a row that brought no reply."""


class BatchDispatch:
    """Waits for the open batches that hold any of the rows, and sends the others in new ones."""

    def __init__(
        self, jobs: BatchJobs, active: ActiveStage, rounds: BatchRounds, rows: Rows
    ) -> None:
        self.need_full_cap: list[int] = []
        """The rows that a working cap cut off or got rejected, which go in the next round."""
        self._jobs, self._active, self._calls, self._rounds = jobs, active, active.calls, rounds
        self._targets, self._target_of = active.calls.stage.targets, active.calls.stage.target_of
        rows = self._calls.first_of_each_key(np.sort(rows))
        self._row_of = {self._calls.key(row): row for row in rows.tolist()}
        self._unsent = np.zeros(len(self._target_of), bool)
        self._unsent[rows[~jobs.holds(self._calls.keys[rows])]] = True
        self._was_marked = np.zeros_like(self._unsent)
        self._running: dict[asyncio.Task[BatchOutcome], BatchJob] = {}
        self._pauses: dict[str, asyncio.Task[None]] = {}
        """By address, the wait after a refusal. Other models' batches go on meanwhile."""
        self._failures: Counter[int] = Counter()
        self._watch = ReplyWatch(self._calls)
        self._queues = {target.address: _Queue(target) for target in self._targets}

    async def run(self) -> Rows:
        """Return the rows that an open batch left undone, and that are now to be called live."""
        try:
            for job in self._jobs.open(self._targets, self._active.should_stop):
                if self._rows_of(job):
                    self._follow(job)
            while True:
                if await self._submit_next():
                    continue
                if not (self._running or self._pauses):
                    break
                await self._wait_for_change()
        finally:
            await cancel_all(self._tasks())
        rows = np.flatnonzero(self._unsent)
        return rows[~self._active.uses_batches()[self._target_of[rows]]]

    def _tasks(self) -> list[asyncio.Task[object]]:
        return [*self._running, *self._pauses.values()]

    async def _wait_for_change(self) -> None:
        """Wait until a batch or a pause ends, or it is time to try a queue's whole size again."""
        limits = [queue.limit for queue in self._queues.values()]
        until = min(limit.reset_at for limit in limits)
        timeout = None if until == math.inf else until - time.monotonic()
        await asyncio.wait(self._tasks(), timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        self._pauses = {where: pause for where, pause in self._pauses.items() if not pause.done()}
        for limit in limits:
            limit.reset_if_due(time.monotonic())
        for task in [task for task in self._running if task.done()]:
            await self._on_end(task)

    async def _submit_next(self) -> bool:
        """Send the earliest rows for which there is room, and return whether there were any."""
        active, waiting = self._active, np.flatnonzero(self._unsent)
        waiting = waiting[active.uses_batches()[self._target_of[waiting]]]
        self._rounds.fit_caps(waiting)
        for index in dict.fromkeys(self._target_of[waiting].tolist()):
            target = self._targets[index]
            if (
                active.should_stop()
                or target.model in active.halted
                or target.address in self._pauses
            ):
                continue
            if len(rows := self._that_fit(target, waiting[self._target_of[waiting] == index])):
                try:
                    await self._submit(target, rows)
                except BatchError as error:
                    active.halted[target.model] = error.failure
                return True
        return False

    def _that_fit(self, target: Target, rows: Rows) -> Rows:
        """The rows with the first one's cap that one batch, the queue and the budget can take."""
        caps = self._rounds.caps(rows)
        rows = np.compress(caps == caps[0], rows)[: target.spec.batch_requests]
        queued = self._queued_tokens(target)
        limit = self._queues[target.address].limit.tokens
        tokens = np.cumsum(self._calls.chars[rows] / CHARS_PER_TOKEN)
        # Filling each small gap in the queue would take a batch for every few rows, so wait.
        if queued and limit - queued < min(tokens[-1], limit / 2):
            return rows[:0]
        rows = rows[: max(1, np.searchsorted(tokens, limit - queued, "right"))]
        # A running batch gives money back when it ends, so the money has not run out until then.
        at_least = 0 if self._running else 1
        return rows[: self._active.budget.count_affordable(self._rounds.amounts(rows), at_least)]

    async def _submit(self, target: Target, rows: Rows) -> None:
        label, client = secrets.token_hex(8), self._jobs.client(target)
        cap, amounts = int(self._rounds.caps(rows)[0]), self._rounds.amounts(rows)
        working_cap = cap if cap < target.max_tokens else None
        lines, size = list[bytes](), 0
        to_mark = rows[:0] if target.model in self._active.unmarked else rows
        marks = self._active.marks(to_mark, in_batches=True)
        for row in rows.tolist():
            name, prompt = row_id(label, self._calls.key(row).hex()), self._calls.stage.prompt(row)
            ends = marks(row)
            line = await client.encode(name, prompt, working_cap, ends)
            self._was_marked[row] = bool(ends)
            if (size := size + len(line)) > target.spec.batch_bytes and lines:
                break
            lines.append(line)
            await asyncio.sleep(0)
        # Encoding let other tasks run, so live calls may have reserved some of the money since.
        count = self._active.budget.count_affordable(amounts[: len(lines)])
        if not len(rows := rows[:count]):
            return
        record = BatchRecord(
            label=label,
            stage=self._calls.stage.name,
            model=target.model,
            address=target.address,
            origin=origin_of(target),
            working_cap=working_cap,
            reserved_usd=amounts[:count].sum(),
            tokens=int(self._calls.chars[rows].sum(dtype=np.int64)) // CHARS_PER_TOKEN,
            keys_hex=self._calls.keys[rows].tobytes().hex(),
        )
        job = BatchJob(record, target, client, self._jobs.storage, self._active.should_stop)
        self._unsent[rows] = False
        await job.submit(lines[:count])
        task = self._follow(job)
        if job.record.sent_at is None:
            await self._on_end(task)

    def _follow(self, job: BatchJob) -> asyncio.Task[BatchOutcome]:
        self._active.note(_NOTE)
        self._active.meter.in_batches[job.target.model] += job.record.size
        self._jobs.hand_over(job.record)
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
            for note in outcome.notes:
                active.note(note)
            for key, row in self._rows_of(job).items():
                self._on_result(job, row, outcome.results.get(key))
            self._adapt(job, outcome)
        except LeftOpen as left:
            self._running.pop(task, None)
            if left.failure:
                advice = job.advice(left.failure)
                active.halted[job.target.model] = left.failure._replace(message=advice)

    def _on_result(self, job: BatchJob, row: int, result: Reply | Failure | None) -> None:
        model, halted = self._calls.target(row).model, self._active.halted
        if result and (isinstance(result, Failure) or result.status != "ok"):
            result = redacted(result, self._calls.target(row).pool, self._calls.stage.prompt(row))
        if isinstance(result, Reply):
            is_cut_off = result.status == "cut_off"
            self._active.budget.observe(row, result.cost_usd, result.output_tokens, is_cut_off)
            self.need_full_cap += [row] * is_cut_off
            if reason := self._watch.observe(row, result):
                halted.setdefault(model, reason)
            return
        if result and result.is_rejection and job.record.working_cap:
            self._active.budget.keep_full_cap(row)
            self.need_full_cap.append(row)
            return
        if result and result.is_rejection and self._was_marked[row]:
            self._stop_marking(model, "a marked call was rejected")
            self._unsent[row] = True
            return
        if result and result.kind == "quota_exhausted":
            halted.setdefault(model, result)
        self._failures[row] += result is not None
        # A failure that looks fatal may be about one prompt, so only this row is given up. `_adapt`
        # halts the model if every row of a batch has one.
        if result and (result.is_rejection or self._failures[row] >= _ATTEMPTS):
            self._active.given_up[model] = result
        else:
            self._unsent[row] = True

    def _adapt(self, job: BatchJob, outcome: BatchOutcome) -> None:
        """Slow down or halt, according to how the batch as a whole ended."""
        target, failure, halted = job.target, outcome.failure, self._active.halted
        queue, results = self._queues[target.address], outcome.results.values()
        kinds = {each.kind if isinstance(each, Failure) else "reply" for each in results}
        saved = (each.prompt_cache_saved_usd or 0 for each in results if isinstance(each, Reply))
        is_marked = self._was_marked[list(self._rows_of(job).values())].any()
        if is_marked and sum(saved) < 0:
            self._stop_marking(target.model, "a batch read too little from it to repay its writes")
        if kinds == {"fatal"} and not (job.record.working_cap or is_marked):
            halted.setdefault(target.model, self._active.failures.get(target.model, _NOTHING_DONE))
        elif results:
            queue.limit.accepted(job.record.tokens)
            queue.refusals, queue.fruitless = None, 0
        elif failure and (failure.kind == "throttled" or job.record.batch_id is None):
            self._after_refusal(job, queue, failure)
        else:
            queue.refusals, queue.fruitless = None, queue.fruitless + 1
            if queue.fruitless >= _ATTEMPTS or (failure and failure.kind != "transient"):
                halted.setdefault(target.model, failure or _NOTHING_DONE)

    def _stop_marking(self, model: str, why: str) -> None:
        self._active.unmarked.add(model)
        self._active.note(
            f"This stage's further batches for {model} do not use the prompt cache, since {why}. "
            "The pool's `prompt_cache: false` turns it off from the start."
        )

    def _after_refusal(self, job: BatchJob, queue: _Queue, failure: Failure) -> None:
        target, queued = job.target, self._queued_tokens(job.target)
        self._active.note(f"A batch for {target.model} was turned away: {failure.message}")
        patience_s = target.pool.patience_s if failure.kind == "transient" else 0
        advice = "If the endpoint has no batch API, give its pool `mode: live`"
        if failure.kind == "throttled":
            queue.limit.refused(job.record.tokens, queued, time.monotonic())
            is_stated = "patience_s" in target.pool.model_fields_set
            patience_s = target.pool.patience_s if is_stated else _FULL_QUEUE_PATIENCE_S
            patience_s = math.inf if queued else patience_s
            advice = "The queue stayed full. Run again when the account's other batches have ended"
        queue.refusals = queue.refusals or Backoff(self._active.should_stop)
        if queue.refusals.waited_s < patience_s:
            if target.address not in self._pauses:
                pause = _pause(queue.refusals, failure.wait)
                self._pauses[target.address] = asyncio.create_task(pause)
        elif failure.kind == "quota_exhausted":
            self._active.halted[target.model] = failure
        else:
            message = f"{failure.message.removesuffix('.')}. {advice}"
            self._active.halted[target.model] = failure._replace(message=message)

    def _rows_of(self, job: BatchJob) -> dict[bytes, int]:
        return {key: self._row_of[key] for key in job.record.key_list() if key in self._row_of}

    def _queued_tokens(self, target: Target) -> int:
        records, where = (job.record for job in self._running.values()), target.address
        return sum(record.tokens for record in records if record.address == where)


async def _pause(refusals: Backoff, at_least_s: float | None) -> None:
    with suppress(LeftOpen):
        await refusals.wait(at_least_s)
