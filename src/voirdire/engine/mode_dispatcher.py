"""The dispatcher that gives each row to the transport that its pool's `mode` names."""

import asyncio
from contextlib import closing
from typing import Any

import numpy as np

from voirdire.engine.batch.dispatcher import BatchDispatch
from voirdire.engine.batch.open_jobs import BatchJobs
from voirdire.engine.budget.budget import BatchRounds
from voirdire.engine.dispatcher import ActiveStage, cancel_all
from voirdire.engine.stage import Rows, rows_where
from voirdire.engine.workers.dispatcher import dispatch_live
from voirdire.engine.workers.group import WorkerGroup


class ModeDispatcher:
    """A row that is in an open batch waits for it, whatever its pool's mode is now."""

    def __init__(self, workers: WorkerGroup, batches: BatchJobs) -> None:
        self._workers, self._batches = workers, batches

    async def dispatch(self, active: ActiveStage, rows: Rows) -> None:
        """Call these rows, and return when no more of them can be answered in this run."""
        is_held = self._batches.holds(active.calls.keys[rows])
        held, free = rows[is_held], rows_where(rows, ~is_held)
        if not active.is_preflight and (len(held) or active.uses_batches().any()):
            await self._run_rounds(active, active.calls.first_of_each_key(np.sort(free)), held)
        elif len(free):
            await dispatch_live(self._workers, active, free)

    async def _run_rounds(self, active: ActiveStage, free: Rows, held: Rows) -> None:
        """Send as many whole items as the money covers, wait for them, and go on with the rest."""
        stage = active.calls.stage
        with closing(BatchRounds(active.budget, active.uses_batches())) as rounds:
            while not active.is_ending:
                is_halted = np.array([target.model in active.halted for target in stage.targets])
                free = free[~is_halted[stage.target_of[free]]]
                now, free = np.split(free, [rounds.start_round(free, is_waiting=len(held) > 0)])
                if not len(now) and not len(held):
                    break
                again = await self._run_round(active, rounds, now, held)
                free, held = np.union1d(free, again), held[:0]

    async def _run_round(
        self, active: ActiveStage, rounds: BatchRounds, rows: Rows, held: Rows
    ) -> Rows:
        """Return the rows of the batches that must be sent again with the full cap."""
        is_batch = active.uses_batches()[active.calls.stage.target_of[rows]]
        in_batches = np.concatenate([held, rows[is_batch]])
        batches = BatchDispatch(self._batches, active, rounds, in_batches)
        tasks: list[asyncio.Task[Any]] = [asyncio.create_task(batches.run())]
        if not is_batch.all():
            tasks.append(asyncio.create_task(dispatch_live(self._workers, active, rows[~is_batch])))
        try:
            undone, *_ = await asyncio.gather(*tasks)
        finally:
            await cancel_all(tasks)
        if len(undone):
            await dispatch_live(self._workers, active, undone)
        return np.array(batches.need_full_cap, np.intp)
