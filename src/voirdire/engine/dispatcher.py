"""What the coordinator, which decides what to call, shares with the dispatchers that call it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voirdire.engine.budget.budget import Budget
from voirdire.engine.progress import ThroughputMeter
from voirdire.engine.results.stage_results import StageStatus
from voirdire.engine.stage import CallPlan, Rows
from voirdire.providers.call import Failure
from voirdire.providers.prompt_cache import LIFETIME_S


@dataclass
class ActiveStage:
    """The stage that is running. A dispatcher updates it, and the coordinator reports from it."""

    calls: CallPlan
    shared_calls: CallPlan
    """The backend's handle for `calls`, which is cheap to send to actors."""
    status: StageStatus
    """The stage's state when its last dispatch ended."""
    allowed: NDArray[np.bool_]
    """The rows that this run may call."""
    failed_before: Rows
    """The rows that had failed before the stage was opened."""
    truncated_before: Rows
    budget: Budget
    meter: ThroughputMeter
    note: Callable[[str], None]
    """Adds a message for the user."""
    should_stop: Callable[[], bool]
    """Whether the run has been told to send nothing more."""
    halted: dict[str, Failure]
    """The models that must not be called any more, each with the reason."""
    answered_before: set[str]
    """The models that are known to have replied in this folder."""
    given_up: dict[str, Failure] = field(default_factory=dict)
    """For each model, the failure of the last row that ran out of attempts."""
    new_segments: list[str] = field(default_factory=list)
    """The segments of the call log that the aggregator has not been told about yet."""
    unmarked: set[str] = field(default_factory=set)
    """The models whose batches are no longer marked for the prompt cache."""
    is_preflight: bool = False
    """Whether the rows being dispatched are preflight's."""
    live_only: bool = False
    """Whether the replies are wanted at once, even from pools that use batches."""

    @cached_property
    def prefix_used_at(self) -> NDArray[np.float64]:
        """When each shared prefix was last read or written by a live call."""
        return np.full(len(self.calls.prefixes.chars) if self.calls.prefixes else 0, -np.inf)

    def marks(self, rows: Rows, in_batches: bool) -> Callable[[int], tuple[int, ...]]:
        """Return a function from a row to the ends of its prefixes that are worth caching."""
        if not (prefixes := self.calls.prefixes):
            return lambda _: ()
        targets = self.calls.stage.targets
        if self.is_preflight:
            # Its calls write what the stage's live calls will read.
            rows = self.status.unanswered[self.allowed[self.status.unanswered]]
            rows = rows[~self.uses_batches()[self.calls.stage.target_of[rows]]]
        # A prefix that preflight wrote is worth reading, however few calls are left.
        is_written = (self.prefix_used_at > time.monotonic() - LIFETIME_S) & (not in_batches)
        rows = self.calls.first_of_each_key(rows)
        is_marked = prefixes.worth_marking(rows, targets, in_batches, is_written)
        return partial(prefixes.ends, is_marked=is_marked)

    @property
    def attempts(self) -> int:
        """How many times one dispatch tries a call that keeps failing."""
        return 6 if self.is_preflight else 10

    @property
    def failures(self) -> dict[str, Failure]:
        """For each model, why it was halted, or why the last of its rows was given up on."""
        return self.given_up | self.halted

    @property
    def is_ending(self) -> bool:
        """Whether nothing more will be sent, because the run is to stop or the money is gone."""
        return self.should_stop() or self.budget.is_exhausted

    def uses_batches(self) -> NDArray[np.bool_]:
        """For each target, whether its calls now go in batches."""
        targets = self.calls.stage.targets
        return np.array([t.pool.mode == "batch" and not self.live_only for t in targets], bool)


async def run_until_first_ends(*jobs: Awaitable[None]) -> None:
    """Run the jobs together. When one returns or raises, cancel the others."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        await cancel_all(tasks)


async def cancel_all(tasks: Collection[asyncio.Future[Any]]) -> None:
    """Cancel the tasks, and wait until they have ended."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
