"""Assigns a stage's rows to workers. Each attempt is reserved in the budget and settled once."""

from dataclasses import dataclass, field

import numpy as np

from voirdire.engine.budget.budget import LiveReservations
from voirdire.engine.dispatcher import ActiveStage
from voirdire.engine.stage import Rows
from voirdire.engine.workers.cache_order import CacheOrder
from voirdire.engine.workers.circuit_breaker import CircuitBreaker
from voirdire.engine.workers.messages import Answer, WorkRequest, WorkResult
from voirdire.engine.workers.retry_queue import RetryQueue
from voirdire.engine.workers.sender import burst_size
from voirdire.providers.call import Failure


@dataclass(eq=False)
class WorkerState:
    """What the coordinator knows about one worker."""

    rows: set[int] = field(default_factory=set)
    """The rows that were assigned to it and have not come back."""
    last_result: WorkResult = field(default_factory=WorkResult)
    busy: float = 0.0
    """A moving average of the share of a core that it uses."""
    autoscaled: bool = False
    draining: bool = False
    """Whether it is to stop once its rows have come back."""


class Scheduler:
    """
    Each model has its own queue, so a slow judge delays no other. Under a budget, no queue passes
    the cutoff row, so that every judge covers the same items if the money runs out.
    """

    def __init__(self, active: ActiveStage, unanswered: Rows) -> None:
        self.active, self._stage = active, active.calls.stage
        self.reservations = LiveReservations(active.budget, self._waiting, active.is_preflight)
        rows = active.calls.first_of_each_key(unanswered)
        if active.budget.ledger.budget_usd is not None:
            rows = np.sort(rows)
        self._marks = active.marks(rows, in_batches=False)
        self.queues = [
            self._new_queue(index, rows[self._stage.target_of[rows] == index])
            for index in range(len(self._stage.targets))
        ]
        self._share_state(0.0)

    def is_finished(self) -> bool:
        """Return whether no call is outstanding and no more can be sent."""
        if any(queue.outstanding for queue in self.queues):
            return False
        return self.active.should_stop() or not any(self.queues) or self.reservations.has_run_out()

    def next_request(self, worker: WorkerState, now: float) -> WorkRequest:
        """Give the worker as many rows of each model as it asked for and the budget allows."""
        last, ledger = worker.last_result, self.active.budget.ledger
        is_paused = self.active.should_stop() or worker.draining or last.store_error
        rooms = [last.room.get(i, burst_size(t.pool)) for i, t in enumerate(self._stage.targets)]
        cutoff, request = self.reservations.cutoff(sum(rooms), now), WorkRequest()
        for index, queue in enumerate(self.queues):
            if is_paused or queue.halted or ledger.is_overdrawn:
                request.recall.append(index)
                continue
            if queue.breaker.is_open and last.queued.get(index, 0) > 1:
                request.recall.append(index)
            if rows := self._reserve(queue, queue.take(rooms[index], cutoff, now)):
                request.rows[index] = rows
                caps = self.reservations.working_caps
                request.caps |= {row: caps[row] for row in rows if row in caps}
                request.marks |= {row: ends for row in rows if (ends := self._marks(row))}
                worker.rows.update(rows)
        request.hurry = self.reservations.is_short()
        self._share_state(now)
        return request

    def withdraw(self, worker: WorkerState, request: WorkRequest) -> WorkRequest:
        """Take back a request that was not delivered, and return one that recalls all rows."""
        for rows in request.rows.values():
            for row in rows:
                self._release(worker, row, 0.0).put_back(row)
        return WorkRequest(recall=list(range(len(self.queues))))

    def settle(self, worker: WorkerState, result: WorkResult, now: float) -> None:
        """Close the reservations of the rows that came back, and queue any retries."""
        worker.last_result = result
        worker.busy += (result.busy - worker.busy) / 8
        for row, failure in result.failed:
            self._on_failure(worker, row, failure, now)
        for answer in result.answered:
            self._on_answer(worker, answer, now)
        for row in result.unsent:
            self._release(worker, row, 0.0).put_back(row)
        for index, failure in result.halted.items():
            self.queues[index].halted = self.queues[index].halted or failure
        self._share_state(now)

    def on_worker_lost(self, worker: WorkerState, unanswered: Rows) -> None:
        """Write off all of a dead worker's rows, since any of them may have been billed."""
        rows = np.array(sorted(worker.rows), np.intp)
        for row, again in zip(rows.tolist(), np.isin(rows, unanswered).tolist(), strict=True):
            queue = self._release(worker, row, None)
            if again:
                queue.put_back(row)
            else:
                queue.answered(row)

    def _on_answer(self, worker: WorkerState, answer: Answer, now: float) -> None:
        row = answer.row
        self.active.budget.observe(row, answer.cost_usd, answer.output_tokens, answer.is_cut_off)
        queue = self._release(worker, row, answer.cost_usd)
        if answer.is_cut_off:
            queue.cut_off(row, now)
        else:
            queue.answered(row, now)

    def _on_failure(self, worker: WorkerState, row: int, failure: Failure, now: float) -> None:
        may_blame_cap = row in self.reservations.working_caps and failure.is_rejection
        cost = failure.cost_usd if failure.maybe_billed else failure.cost_usd or 0.0
        queue = self._release(worker, row, cost)
        if may_blame_cap:
            self.active.budget.keep_full_cap(row)
            queue.put_back(row)
        else:
            queue.failed(row, failure, now)

    def _new_queue(self, index: int, rows: Rows) -> RetryQueue:
        active, target = self.active, self._stage.targets[index]
        # Rows that failed in an earlier run may be at fault themselves. If no others are left,
        # more failures are no sign of an outage.
        has_new_rows = not np.isin(rows, active.failed_before).all()
        has_answered = target.model in active.answered_before and has_new_rows
        breaker = CircuitBreaker(target.pool.patience_s, has_answered)
        prefixes = active.calls.prefixes
        order = CacheOrder(prefixes, active.prefix_used_at) if prefixes else None
        return RetryQueue(rows, active.attempts, breaker, order)

    def _share_state(self, now: float) -> None:
        """Obey the coordinator's halts, and tell it about each model's failures."""
        active = self.active
        for target, queue in zip(self._stage.targets, self.queues, strict=True):
            if halted := active.halted.get(target.model, queue.halted):
                queue.halted = active.halted[target.model] = halted
            if queue.given_up:
                active.given_up[target.model] = queue.given_up
            # Preflight cures a refused setting or reports it, so it is not shown as trouble.
            is_refusal = queue.given_up is not None and queue.given_up.kind == "bad_request"
            is_expected = active.is_preflight and is_refusal
            active.meter.troubles[target.model] = None if is_expected else queue.trouble(now)

    def _waiting(self) -> Rows:
        return np.sort(np.concatenate([queue.waiting() for queue in self.queues]), kind="stable")

    def _reserve(self, queue: RetryQueue, rows: list[int]) -> list[int]:
        """Return the rows whose cost could be reserved, and put the others back."""
        count = self.reservations.reserve(rows) if rows else 0
        for row in rows[count:]:
            queue.put_back(row)
        return rows[:count]

    def _release(self, worker: WorkerState, row: int, cost_usd: float | None) -> RetryQueue:
        worker.rows.remove(row)
        self.reservations.settle(row, cost_usd)
        return self.queues[int(self._stage.target_of[row])]
