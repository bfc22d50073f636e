"""The queue of one model's rows, with retries and backoff."""

import heapq
import itertools
import random
from collections import Counter
from typing import NamedTuple

import numpy as np

from voirdire.engine.quota.permits import ACCEPTED_AFTER_S
from voirdire.engine.stage import Rows
from voirdire.engine.workers.cache_order import CacheOrder
from voirdire.engine.workers.circuit_breaker import CircuitBreaker
from voirdire.providers.call import Failure

_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.25, 8.0
_LONGEST_RETRY_AFTER_S = 120.0
_WIDE_SPACING = 4
"""The longest wait is this many times longer for billed probes, and rows that keep getting 429s."""


class Trouble(NamedTuple):
    """What is going wrong with a model's calls."""

    message: str
    """The provider's words for the latest failure."""
    outage_s: float
    """For how long every call has failed, if that looks like an outage, and otherwise 0."""
    patience_s: float


class RetryQueue:
    """
    Decides which row is sent next, when a failed row is retried, and when to give up. This is the
    only layer that retries. Under a budget, `rows` must be sorted.
    """

    def __init__(
        self, rows: Rows, attempts: int, breaker: CircuitBreaker, order: CacheOrder | None = None
    ) -> None:
        self._order = order
        self._fresh, self._max_attempts, self.breaker = rows, attempts, breaker
        self._ready: list[int] = []
        """A heap of the rows that came back and may be sent again now."""
        self._delayed: list[tuple[float, int]] = []
        """A heap of the rows that are backing off, by the time at which that ends."""
        self._failures: dict[int, Counter[str]] = {}
        """For each row that is being retried, its failures by kind, apart from those in outages."""
        self._call_numbers = itertools.count()
        self.outstanding: dict[int, int] = {}
        """The rows that workers hold, each with the number of its call."""
        self._probe: int | None = None
        self._probes, self._probed_at, self._probe_at = 0, 0.0, 0.0
        self._last_message = ""
        self.halted: Failure | None = None
        """The failure for which this model is no longer called."""
        self.given_up: Failure | None = None
        """The failure of the last row that was given up on."""
        self.timed_out: dict[int, Failure] = {}
        """The rows that were given up on at the retry timeout."""

    def __len__(self) -> int:
        """Return the number of rows that are still to be sent, now or later."""
        returned = len(self._ready) + len(self._delayed) + len(self._order or ())
        return 0 if self.halted else len(self._fresh) + returned

    def waiting(self) -> Rows:
        """Return the rows that are still to be sent, with those that came back first."""
        returned = sorted([*self._returned(), *(self._order or ())])
        rows = np.concatenate([np.array(returned, np.intp), self._fresh])
        return rows[:0] if self.halted else rows

    def trouble(self, now: float) -> Trouble | None:
        """Return what is going wrong, if any row is being retried or has been given up on."""
        if self.halted or not (self._failures or self.given_up):
            return None
        breaker, outage_s = self.breaker, 0.0
        if breaker.is_open and breaker.suspects_outage and breaker.failing_since is not None:
            outage_s = now - breaker.failing_since
        return Trouble(self._last_message, outage_s, breaker.patience_s)

    def take(self, count: int, cutoff: float, now: float) -> list[int]:
        """Remove and return up to `count` of the rows before `cutoff` that may be sent now."""
        if self.halted or self._has_timed_out(now) or count <= 0:
            return []
        while self._delayed and self._delayed[0][0] <= now:
            heapq.heappush(self._ready, heapq.heappop(self._delayed)[1])
        if self._was_probe_accepted(now):
            self.breaker.half_close()
        if self.breaker.is_open:
            rows = self._take_probe(cutoff, now)
        elif self._order is None:
            rows = self._take(count, cutoff)
        else:
            rows = self._take_in_order(self._order, count, cutoff, now)
        self.outstanding.update(zip(rows, self._call_numbers, strict=False))
        return rows

    def answered(self, row: int, now: float | None = None) -> None:
        self._release_followers(row, now)
        self.breaker.answered(self.outstanding.pop(row))
        self._failures.pop(row, None)
        self._probe, self._probes, self._probe_at = None, 0, 0.0

    def cut_off(self, row: int, now: float) -> None:
        """Return a row whose reply reached a working cap."""
        self.answered(row, now)
        heapq.heappush(self._ready, row)

    def put_back(self, row: int) -> None:
        """Return a row that was not sent, or whose worker died."""
        del self.outstanding[row]
        self._release_followers(row, None)
        heapq.heappush(self._ready, row)

    def failed(self, row: int, failure: Failure, now: float) -> None:
        call, self._last_message = self.outstanding.pop(row), failure.message
        self._release_followers(row, None)
        if failure.kind == "quota_exhausted":
            self.halted = self.halted or failure
        elif failure.is_rejection:
            self._give_up(row, failure)
            if self.breaker.rejected(failure, is_probe=row == self._probe):
                self.halted = self.halted or failure
        else:
            self.breaker.failed(row, call, failure, now, is_first=row not in self._failures)
            self._retry(row, failure, now)

    def _retry(self, row: int, failure: Failure, now: float) -> None:
        counts = self._failures.setdefault(row, Counter())
        counts[failure.kind] += not self.breaker.excuses(row)
        if counts["transient"] >= self._max_attempts:
            self._give_up(row, failure)
            return
        retry_after = min(failure.wait or 0.0, _LONGEST_RETRY_AFTER_S)
        self._probe_at = max(self._probe_at, now + retry_after)
        wait = max(_backoff(counts["transient"]), _backoff(counts["throttled"], _WIDE_SPACING))
        heapq.heappush(self._delayed, (now + max(retry_after, wait), row))

    def _give_up(self, row: int, failure: Failure) -> None:
        self._failures.pop(row, None)
        self.given_up = failure

    def _returned(self) -> list[int]:
        return [*self._ready, *(row for _, row in self._delayed)]

    def _take(self, count: int, cutoff: float) -> list[int]:
        rows: list[int] = []
        while len(rows) < count and self._ready and self._ready[0] < cutoff:
            rows.append(heapq.heappop(self._ready))
        fresh = self._fresh[: count - len(rows)]
        fresh = fresh[fresh < cutoff]
        self._fresh = self._fresh[len(fresh) :]
        return [*rows, *fresh.tolist()]

    def _take_in_order(self, order: CacheOrder, count: int, cutoff: float, now: float) -> list[int]:
        """Take rows whose prefixes are cached or are theirs to write, from any number of items."""
        due = sorted(row for row in order.renewals(self._ready, now) if row < cutoff)[:count]
        if due:
            self._ready = sorted(set(self._ready).difference(due))
        rows = [row for row in due if order.admit(row, now)]
        while len(rows) < count:
            wanted = count - len(rows)
            if order.is_full:
                wanted = min(wanted, len(self._ready))
            if not (taken := self._take(wanted, cutoff)):
                break
            rows += [row for row in taken if order.admit(row, now)]
        return rows

    def _release_followers(self, row: int, answered_at: float | None) -> None:
        for follower in self._order.release(row, answered_at) if self._order is not None else ():
            heapq.heappush(self._ready, follower)

    def _take_probe(self, cutoff: float, now: float) -> list[int]:
        """Take a random row, an untried one if possible, in case the failures are one item's."""
        breaker = self.breaker
        is_due = not self.outstanding if breaker.is_rejecting else now >= self._probe_at
        if not is_due:
            return []
        if len(fresh := np.flatnonzero(self._fresh < cutoff)):
            index = fresh[random.randrange(len(fresh))]
            row, self._fresh = int(self._fresh[index]), np.delete(self._fresh, index)
        elif ready := [row for row in self._ready if row < cutoff]:
            row = random.choice([row for row in ready if row not in self._failures] or ready)
            self._ready = sorted(set(self._ready) - {row})
        else:
            return []
        self._probes += 1
        is_billed = breaker.last_failure is not None and breaker.last_failure.maybe_billed
        wait = _backoff(self._probes, _WIDE_SPACING if is_billed else 1)
        self._probe, self._probed_at, self._probe_at = row, now, now + wait
        return [row]

    def _was_probe_accepted(self, now: float) -> bool:
        """Return whether a storm of 429s has ended, without waiting for a slow model's reply."""
        last = self.breaker.last_failure
        is_throttled = self.breaker.is_open and last is not None and last.kind == "throttled"
        is_in_flight = self._probe in self.outstanding
        return is_throttled and is_in_flight and now > self._probed_at + ACCEPTED_AFTER_S

    def _has_timed_out(self, now: float) -> bool:
        """Return whether every call has failed for the retry timeout, and act on it if so."""
        breaker, since, last = self.breaker, self.breaker.failing_since, self.breaker.last_failure
        if since is None or last is None or now < since + breaker.patience_s:
            return False
        # A slow call that is still in flight may yet succeed, and end the outage.
        if self.outstanding:
            return True
        message = f"every call failed for {breaker.patience_s:g} s; the last: {last.message}"
        failure = last._replace(message=message, cost_usd=None)
        has_untried_rows = len(self) > len(self._failures)
        if breaker.suspects_outage or (has_untried_rows and not breaker.has_answered):
            self.halted = failure
        else:
            self._give_up_on_failed_rows(failure)
        return True

    def _give_up_on_failed_rows(self, failure: Failure) -> None:
        self._ready, self._delayed = sorted(set(self._returned()) - self._failures.keys()), []
        for row in list(self._failures):
            self._give_up(row, failure)
            self.timed_out[row] = failure
        self.breaker.close()


def _backoff(attempt: int, spacing: int = 1) -> float:
    """Return the seconds to wait, by capped exponential backoff with jitter."""
    longest = min(spacing * _LONGEST_WAIT_S, _FIRST_WAIT_S * 2.0 ** min(max(attempt - 1, 0), 10))
    return longest * random.uniform(0.75, 1.0)
