"""Sends one worker's calls to one model, at the pace of the rate limiter's permits."""

import asyncio
import math
import time
import uuid
from collections import deque
from contextlib import suppress
from functools import cache
from itertools import islice, takewhile
from typing import NamedTuple

from voirdire.config.sweep import Pool
from voirdire.engine.quota.permits import (
    ACCEPTED_AFTER_S,
    Lease,
    PermitGrant,
    PermitRequest,
    RateFeedback,
    RateLimits,
)
from voirdire.engine.stage import CallPlan
from voirdire.engine.workers.messages import WorkRequest
from voirdire.engine.workers.result_buffer import ResultBuffer
from voirdire.providers.call import CHARS_PER_TOKEN, Attempt, Failure, Reply
from voirdire.providers.clients import ProviderClients

_MAX_REQUESTED = 512
_RENEW_S = 0.25
_TICKS_QUEUED, _SPARE_ROWS, _LONGEST_QUEUE = 3, 2, 2048
_QUEUED_S = 0.75
_FIRST_BURST = 32


class Tenant(NamedTuple):
    """A sweep or live check that draws on a shared quota."""

    sweep: str
    interactive: bool = False


class _Call(NamedTuple):
    """A row that is waiting to be sent."""

    row: int
    working_cap: int | None
    marks: tuple[int, ...]


def burst_size(pool: Pool, in_flight: int = 0, wanted: int = _FIRST_BURST) -> int:
    """Return how many rows to queue for a sender that has run out, within the pool's limits."""
    free_slots = (pool.max_concurrency or math.inf) - in_flight
    return int(min(wanted, free_slots, (pool.rpm or math.inf) / 60)) + _SPARE_ROWS


class Sender:
    """
    A queue of rows for one model, and the loop that gets permits for them and sends them. Queued
    rows are reserved in the budget and are written off in a crash, so the queue holds only what the
    last few ticks sent.
    """

    def __init__(
        self,
        calls: CallPlan,
        target_index: int,
        tenant: Tenant,
        lease: Lease,
        clients: ProviderClients,
        results: ResultBuffer,
    ) -> None:
        self._calls, self._target_index = calls, target_index
        self._target = calls.stage.targets[target_index]
        self._tenant, self._lease, self._clients, self._results = tenant, lease, clients, results
        self._id = uuid.uuid4().hex
        self.queue: deque[_Call] = deque()
        self._target_with = cache(self._target.with_working_cap)
        self._held = self._reported = 0
        self._started = deque[int](maxlen=_TICKS_QUEUED)
        self._depth, self._latency_s = _LONGEST_QUEUE, 0.0
        self._unconfirmed: dict[int, float] = {}
        """The send time of each call in flight that may yet get a 429, oldest first."""
        self._wake_at_held = -1
        self._full = self._closing = False
        self._wake = asyncio.Event()
        self._feedback = RateFeedback()
        self._tokens_per_char = 1 / CHARS_PER_TOKEN

    def add(self, rows: list[int], request: WorkRequest) -> None:
        self.queue += (
            _Call(row, request.caps.get(row), request.marks.get(row, ())) for row in rows
        )
        self._depth = max(self._depth, len(self.queue))
        if not self._full:
            self._wake.set()

    def recall(self, keep: int = 0) -> None:
        """Hand back the rows that have no permit yet, except for the first `keep`."""
        while len(self.queue) > keep:
            self._results.unsent(self.queue.pop().row)

    def end_tick(self, started: int) -> int:
        """Size the queue by the calls that this tick started. Return the room left in it."""
        self._started.append(started)
        depth = sum(self._started) + _SPARE_ROWS
        slots = self._held if self._full else self._target.pool.max_concurrency
        if slots is not None and self._latency_s:
            # After a burst of calls to a slow model, few slots will be free again soon.
            depth = min(depth, int(slots * _QUEUED_S / self._latency_s) + 1)
        if not self.queue:
            wanted = max(_FIRST_BURST, _TICKS_QUEUED * started)
            depth = max(depth, burst_size(self._target.pool, self._held, wanted))
        self._depth = min(depth, _LONGEST_QUEUE)
        return max(0, self._depth - len(self.queue))

    def close(self) -> None:
        """Let `run` return, once it has told the limiter that it holds no permits."""
        self._closing = True
        self._wake.set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as in_flight:
            while self._needs_limiter() or not self._closing:
                if not self._results.may_send(self._target_index):
                    self.recall()
                if self._needs_limiter():
                    self._launch(await self._request_permits(), in_flight)
                if self._full or not self.queue:
                    await self._wait()

    def _needs_limiter(self) -> bool:
        """Return whether there are permits to request, renew or release."""
        return bool(self.queue or self._held or self._reported)

    async def _request_permits(self) -> PermitGrant:
        target = self._target
        waiting = list(islice(self.queue, _MAX_REQUESTED))
        rows = [call.row for call in waiting]
        outputs = [self._target_with(call.working_cap).tpm_output_tokens for call in waiting]
        tokens = self._calls.chars[rows] * self._tokens_per_char + outputs + 1
        self._reported = self._held
        request = PermitRequest(
            sender=self._id,
            sweep=self._tenant.sweep,
            pool=target.pool_name,
            model=target.id,
            limits=RateLimits.of(target.pool),
            shared=target.pool.shared_limits,
            interactive=self._tenant.interactive,
            tokens=tokens.astype(int).tolist(),
            held=self._held,
            feedback=self._take_feedback(),
        )
        grant = await self._lease(request)
        # The limiter keeps room for a sender that has asked for permits. Counting them here makes
        # the sender send one more request, which says that it wants no more.
        self._reported += len(request.tokens)
        return grant

    def _take_feedback(self) -> RateFeedback:
        feedback, self._feedback = self._feedback, RateFeedback()
        sent_at, long_ago = self._unconfirmed, time.monotonic() - ACCEPTED_AFTER_S
        for row in list(takewhile(lambda row: sent_at[row] < long_ago, sent_at)):
            del sent_at[row]
            feedback.accepted += 1
        return feedback

    def _launch(self, grant: PermitGrant, in_flight: asyncio.TaskGroup) -> None:
        if grant.note:
            self._results.note(grant.note)
        while grant.parked and self.queue:
            self._results.failed(self.queue.popleft().row, Failure("quota_exhausted", grant.parked))
        now = time.monotonic()
        for delay in grant.delays[: len(self.queue)]:
            self._held += 1
            in_flight.create_task(self._send(self.queue.popleft(), now + delay))
        self._full = grant.full
        # Permits for rows that have left the queue are wasted, so it is trimmed only after a grant.
        self.recall(keep=self._depth)

    async def _wait(self) -> None:
        """Wait for new rows, or until enough calls have ended to justify another request."""
        self._wake_at_held = self._held * 3 // 4 if self._full else 0
        if self._reported and not self._held:
            return
        self._wake.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(_RENEW_S):
                await self._wake.wait()

    async def _send(self, call: _Call, send_at: float) -> None:
        row, target = call.row, self._target_with(call.working_cap)
        if (delay := send_at - time.monotonic()) > 0:
            await asyncio.sleep(delay)
        self._feedback.sent += 1
        self._results.started(self._target_index)
        start = self._unconfirmed[row] = time.monotonic()
        attempt = await self._clients.send(target, self._calls.stage.prompt(row), call.marks)
        self._record_feedback(row, attempt)
        self._held -= 1
        if self._held <= self._wake_at_held:
            self._wake.set()
        if isinstance(attempt.result, Reply):
            seconds = time.monotonic() - start
            self._latency_s += (seconds - self._latency_s) / (8 if self._latency_s else 1)
            self._results.answered(row, attempt.result, seconds)
        else:
            self._results.failed(row, attempt.result)

    def _record_feedback(self, row: int, attempt: Attempt) -> None:
        result, feedback, chars = attempt.result, self._feedback, int(self._calls.chars[row])
        was_unconfirmed = self._unconfirmed.pop(row, None) is not None
        if attempt.rpm or attempt.tpm:
            feedback.announced = RateLimits(attempt.rpm, attempt.tpm)
        if isinstance(result, Reply):
            feedback.accepted += was_unconfirmed
            if result.input_tokens and chars:
                self._tokens_per_char += (result.input_tokens / chars - self._tokens_per_char) / 16
        elif result.kind == "throttled":
            feedback.throttled += 1
            feedback.wait = max(feedback.wait, result.wait or 0.0)
        elif result.kind == "quota_exhausted":
            feedback.parked = result.message
