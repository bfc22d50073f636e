"""The batches that are open in a folder, whichever run started them."""

import asyncio
import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from voirdire.config.endpoints import endpoint
from voirdire.engine.batch_job import BatchJob, LeftOpen
from voirdire.engine.dispatcher import ActiveStage
from voirdire.engine.reservations import Reservations
from voirdire.engine.run_storage import RunStorage
from voirdire.engine.stage import Rows
from voirdire.providers.batch.client import BatchClient
from voirdire.providers.billing import BATCH_DISCOUNT
from voirdire.providers.call import Target
from voirdire.providers.clients import ProviderClients
from voirdire.store.call_log import Keys


def address(target: Target) -> str:
    """The same for all targets whose batches go to one model at one endpoint."""
    where = f"{target.pool.api}\n{endpoint(target.pool)}\n{target.id}"
    return hashlib.sha256(where.encode()).hexdigest()[:16]


class BatchJobs:
    def __init__(self, storage: RunStorage) -> None:
        self.storage, self._providers = storage, ProviderClients()
        self._clients: dict[tuple[str, bytes, str], BatchClient] = {}

    def client(self, target: Target) -> BatchClient:
        settings = (target.model, target.digest(), target.cap_field)
        if settings not in self._clients:
            self._clients[settings] = self._providers.batches(target)
        return self._clients[settings]

    def max_cost_usd(self, active: ActiveStage, rows: Rows) -> NDArray[np.float64]:
        """What each row reserves, at the price of its pool's mode."""
        is_batch = active.uses_batches()[active.calls.stage.target_of[rows]]
        live_usd = Reservations(active.calls, self.storage.ledger).amounts(rows)
        return np.where(is_batch, live_usd * BATCH_DISCOUNT, live_usd)

    def holds(self, keys: Keys) -> NDArray[np.bool_]:
        """Which of the calls are in an open batch, and so must not be sent again."""
        held = [record.keys for record in self.storage.batches.records.values()]
        return np.isin(keys, np.concatenate([keys[:0], *held]))

    def open(
        self, targets: Sequence[Target], should_stop: Callable[[], bool]
    ) -> Iterator[BatchJob]:
        """The open batches of these targets. Only the sweep file says where a key may be sent."""
        for record in list(self.storage.batches.records.values()):
            matching = [target for target in targets if address(target) == record.address]
            same_name = [target for target in matching if target.model == record.model]
            for target in (same_name or matching)[:1]:
                yield BatchJob(record, target, self.client(target), self.storage, should_stop)

    async def collect(
        self, targets: Sequence[Target], should_stop: Callable[[], bool], cancel: bool = False
    ) -> None:
        """Store the replies of the open batches, waiting for them to end until `should_stop`."""

        async def collect_one(job: BatchJob) -> None:
            with suppress(LeftOpen):
                await job.collect(cancel)

        await asyncio.gather(*map(collect_one, self.open(targets, should_stop)))

    def describe(self) -> str | None:
        """A note on the batches that are still open, if there are any."""
        records = self.storage.batches.records.values()
        if not records:
            return None
        models = ", ".join(sorted({record.model for record in records}))
        return (
            f"Batches with {sum(record.size for record in records):,} calls to {models} are still "
            "open at the provider. A run whose sweep file has those models collects them, and "
            "--cancel-batches cancels them."
        )

    async def close(self) -> None:
        await self._providers.close()
