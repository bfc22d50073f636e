"""
The life of one batch, from its stored intent to its stored replies.

No provider takes an idempotency key, so a repeated create is paid twice. Each step is therefore
stored before the next is taken, and a run may be killed between any two of them.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow.compute as pc

from voirdire.engine.run_storage import RunStorage
from voirdire.providers.batch.client import Batch, BatchClient, BatchError
from voirdire.providers.call import Failure, Reply, Target
from voirdire.store.batches import BatchRecord
from voirdire.store.call_log import as_table, record

S = TypeVar("S")
T = TypeVar("T")
Results = dict[bytes, Reply | Failure]

_FIRST_POLL_S, _LONGEST_POLL_S, _POLL_GROWTH = 1.0, 60.0, 1.5
_PROVIDER_LAG_S = 30.0
"""How long a new batch may take to be listed, or an ended one to show all of its results."""
_CLOCK_SKEW_S = 86_400.0
_DELETE_PATIENCE_S = 5.0
"""A file that cannot be deleted is left to expire, since its replies are stored by then."""


class LeftOpen(Exception):
    """The batch stays in the folder, for a later run to collect."""

    def __init__(self, failure: Failure | None = None) -> None:
        self.failure = failure
        """Why it could not be followed, unless that is only because the run is ending."""


class BatchOutcome(NamedTuple):
    results: Results
    """By call key. A row that never ran is absent."""
    failure: Failure | None = None
    """Why the batch as a whole failed."""
    segment: str | None = None
    left_files: bool = False
    """Whether a file of the batch could not be deleted from the provider."""


def row_id(label: str, key_hex: str) -> str:
    return f"{label}-{key_hex}"


class Backoff:
    """Waits that start short and grow."""

    def __init__(self, should_stop: Callable[[], bool]) -> None:
        self._should_stop = should_stop
        self._next_s, self._started = _FIRST_POLL_S, time.monotonic()

    @property
    def waited_s(self) -> float:
        return time.monotonic() - self._started

    async def wait(self, at_least_s: float | None = None) -> None:
        """Raises LeftOpen as soon as the run is to stop."""
        until = time.monotonic() + max(self._next_s, min(at_least_s or 0, _LONGEST_POLL_S))
        self._next_s = min(_LONGEST_POLL_S, self._next_s * _POLL_GROWTH)
        while not self._should_stop():
            if (left := until - time.monotonic()) <= 0:
                return
            await asyncio.sleep(min(left, 0.1))
        raise LeftOpen


class BatchJob:
    def __init__(
        self,
        batch: BatchRecord,
        target: Target,
        client: BatchClient,
        storage: RunStorage,
        should_stop: Callable[[], bool],
    ) -> None:
        self.record, self.target, self._client = batch, target, client
        self._storage, self._should_stop = storage, should_stop
        self._refusal: Failure | None = None
        """Why the batch is known not to exist, or why its creation was cut off."""

    async def submit(self, lines: Sequence[bytes]) -> None:
        """Reserve the batch's cost, and try once to create it. `collect` tells how that went."""
        self._storage.ledger.held_usd += self.record.reserved_usd
        await self._save()
        try:
            file_id = await self._client.upload(self.record.label, lines)
            await self._save(file_id=file_id, sent_at=time.time())
            batch = await self._client.create(self.record.label, lines, file_id)
        except BatchError as error:
            self._refusal = error.failure
            if not error.failure.maybe_billed:
                await self._save(sent_at=None)
        else:
            await self._save(batch_id=batch.id)

    async def collect(self, cancel: bool = False) -> BatchOutcome:
        """Wait for the batch to end, store its replies and remove its files. Raises LeftOpen."""
        outcome = BatchOutcome({}, self._refusal)
        if self.record.files is None and (batch_id := self.record.batch_id or await self._find()):
            polls, batch = Backoff(self._should_stop), await self._ask(self._client.get, batch_id)
            if cancel and batch.state == "running":
                await self._ask(self._cancel, batch_id)
            while batch.state == "running":
                await polls.wait()
                batch = await self._ask(self._client.get, batch_id)
            outcome = await self._store(*await self._download(batch))
        return outcome._replace(left_files=await self._close())

    async def _cancel(self, batch_id: str) -> None:
        try:
            await self._client.cancel(batch_id)
        except BatchError as error:
            # A provider refuses to cancel a batch that has just ended, or to cancel one twice.
            if error.status not in (400, 409):
                raise

    async def _find(self) -> str | None:
        """The id of a batch whose creation was cut off, or None if it was never created."""
        if (sent_at := self.record.sent_at) is None:
            return None
        polls, ruled_out = Backoff(self._should_stop), set[str]()
        is_recent = abs(time.time() - sent_at) < _CLOCK_SKEW_S
        while True:
            may_still_land = is_recent and polls.waited_s < _PROVIDER_LAG_S
            ruled_out |= {each.batch_id or "" for each in self._storage.batches.records.values()}
            listed = await self._ask(self._client.list, sent_at - _CLOCK_SKEW_S)
            candidates = [each for each in listed if each.id not in ruled_out and self._fits(each)]
            for batch in candidates:
                if self._client.has_labels or await self._has_our_rows(batch):
                    await self._save(batch_id=batch.id)
                    return batch.id
            ruled_out |= {batch.id for batch in candidates if batch.state != "running"}
            if not may_still_land and all(batch.id in ruled_out for batch in candidates):
                return None
            await polls.wait()

    def _fits(self, batch: Batch) -> bool:
        if self._client.has_labels:
            return batch.label == self.record.label
        return batch.requests in (None, self.record.size)

    async def _has_our_rows(self, batch: Batch) -> bool:
        """A batch with no label shows its row ids only when it has ended."""
        ids = () if batch.state == "running" else await self._ask(self._client.row_ids, batch)
        return any(each.startswith(self.record.label) for each in ids)

    async def _download(self, batch: Batch) -> tuple[Batch, Results]:
        """Fetch an ended batch's results. A row that is absent is sent again, so wait for any."""
        ours, polls = self.record, Backoff(self._should_stop)
        ids = {key: row_id(ours.label, key.hex()) for key in ours.key_list()}
        while True:
            found = await self._ask(self._client.results, batch)
            results = {key: found[ids[key]] for key in ids if ids[key] in found}
            expected = ours.size if batch.state == "completed" else batch.succeeded
            if len(results) >= expected or (results and polls.waited_s >= _PROVIDER_LAG_S):
                return batch, results
            if polls.waited_s >= _PROVIDER_LAG_S:
                raise LeftOpen(Failure("transient", "it has ended, but its results are missing"))
            await polls.wait()
            batch = await self._ask(self._client.get, batch.id)

    async def _store(self, batch: Batch, results: Results) -> BatchOutcome:
        ours, ledger, segment = self.record, self._storage.ledger, None
        if results and not await asyncio.to_thread(self._is_logged):
            rows = [record(key, ours.stage, ours.model, each) for key, each in results.items()]
            table = as_table([row | {"batch": ours.label} for row in rows])
            # One segment holds the whole batch, so that the log has all of it or none.
            segment = await asyncio.to_thread(self._storage.log.append, table)
            ledger.settle(0, pc.sum(table["cost_usd"]).as_py() or 0.0)
        unpriced = sum(isinstance(r, Reply) and r.cost_usd is None for r in results.values())
        ledger.write_off(ours.reserved_usd * unpriced / ours.size)
        await ledger.commit()
        await self._save(files=batch.files, reserved_usd=0.0)
        ledger.held_usd -= ours.reserved_usd
        return BatchOutcome(results, batch.failure, segment)

    def _is_logged(self) -> bool:
        tables = self._storage.log.find(np.sort(self.record.keys))
        return any(self.record.label in table["batch"].to_pylist() for table in tables)

    async def _close(self) -> bool:
        """Remove the batch's files from the provider, and then its record from the folder."""
        upload, left_files = self.record.file_id, False
        with suppress(BatchError):
            upload = upload or await self._client.find_file(self.record.label)
        for file_id in dict.fromkeys(filter(None, [upload, *(self.record.files or ())])):
            try:
                await self._ask(self._client.delete_file, file_id, patience_s=_DELETE_PATIENCE_S)
            except LeftOpen as left:
                if left.failure is None:
                    raise
                left_files = True
        await asyncio.to_thread(self._storage.batches.remove, self.record)
        self._storage.ledger.held_usd -= self.record.reserved_usd
        return left_files

    async def _save(self, **changes: object) -> None:
        self.record = self.record.model_copy(update=changes)
        await asyncio.to_thread(self._storage.batches.save, self.record)

    async def _ask(
        self, request: Callable[[S], Awaitable[T]], subject: S, patience_s: float | None = None
    ) -> T:
        """Make a request that is safe to repeat, for as long as its failures may pass."""
        retries, patience_s = Backoff(self._should_stop), patience_s or self.target.pool.patience_s
        while True:
            try:
                return await request(subject)
            except BatchError as error:
                failure = error.failure
            if failure.kind not in ("transient", "throttled") or retries.waited_s >= patience_s:
                raise LeftOpen(failure)
            await retries.wait(failure.wait)

    def advice(self, failure: Failure) -> str:
        """What to check when the batch cannot be followed."""
        ours, path = self.record, f"{self._storage.batches.folder.location}/{self.record.file}"
        when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(ours.sent_at))
        name = ours.batch_id or f"labelled {ours.label}, which may or may not exist,"
        return (
            f"the batch {name} cannot be followed: {failure.message.removesuffix('.')}. Its rows "
            f"are not sent again, since they may be paid for. Check that the key is of the same "
            f"account, and look there for a batch of {ours.size:,} requests from {when}. If it is "
            f"not there, or has no results, delete {path}"
        )
