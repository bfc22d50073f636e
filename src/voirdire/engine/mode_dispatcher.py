"""The dispatcher that gives each row to the transport that its pool's `mode` names."""

import asyncio
from typing import Any

import numpy as np

from voirdire.engine.batch_dispatcher import BatchDispatch
from voirdire.engine.batch_jobs import BatchJobs
from voirdire.engine.budget_cutoff import count_within
from voirdire.engine.dispatcher import ActiveStage, Dispatcher
from voirdire.engine.stage import Rows


class ModeDispatcher:
    """A row that is in an open batch waits for it, whatever its pool's mode is now."""

    def __init__(self, live: Dispatcher, batches: BatchJobs) -> None:
        self._live, self._batches = live, batches

    async def dispatch(self, active: ActiveStage, rows: Rows) -> None:
        is_held = self._batches.holds(active.calls.keys[rows])
        held, free = rows[is_held], rows[~is_held]
        if active.is_preflight or not (len(held) or active.uses_batches().any()):
            return await self._live.dispatch(active, free) if len(free) else None
        # A batch must reserve the most that it can cost, and gives back the rest when it ends.
        # So a tight budget takes several rounds, each of the same items for every model.
        free = active.calls.first_of_each_key(np.sort(free))
        while not (active.should_stop() or active.out_of_budget):
            is_halted = [target.model in active.halted for target in active.calls.stage.targets]
            free = free[~np.array(is_halted)[active.calls.stage.target_of[free]]]
            now, free = np.split(free, [self._affordable(active, free)])
            if not len(now) and not len(held):
                active.out_of_budget = bool(len(free))
                break
            await self._run_round(active, now, held)
            held = held[:0]
        return None

    async def close(self) -> None:
        await self._live.close()
        await self._batches.close()

    async def _run_round(self, active: ActiveStage, rows: Rows, held: Rows) -> None:
        is_batch = active.uses_batches()[active.calls.stage.target_of[rows]]
        batches = BatchDispatch(self._batches, active, np.concatenate([held, rows[is_batch]]))
        tasks: list[asyncio.Task[Any]] = [asyncio.create_task(batches.run())]
        if not is_batch.all():
            tasks.append(asyncio.create_task(self._live.dispatch(active, rows[~is_batch])))
        try:
            undone, *_ = await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        if len(undone):
            await self._live.dispatch(active, undone)

    def _affordable(self, active: ActiveStage, rows: Rows) -> int:
        """How many of the rows the money that is left covers, in whole items."""
        costs = self._batches.max_cost_usd(active, rows)
        count = count_within(costs, self._batches.storage.ledger.left_usd)
        items = active.calls.stage.rows["item"]
        while (
            0 < count < len(rows) and items[rows[count - 1]].as_py() == items[rows[count]].as_py()
        ):
            count -= 1
        return count
