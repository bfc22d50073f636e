"""A run's output folder, call log, budget ledger and cache."""

from dataclasses import dataclass

from voirdire.store.batches import OpenBatches
from voirdire.store.call_log import CallLog
from voirdire.store.ledger import Ledger
from voirdire.store.output import Output
from voirdire.store.storage import Storage


@dataclass(frozen=True)
class RunStorage:
    """Everything that a run stores, and that the next run on the folder starts from."""

    output: Output
    log: CallLog
    ledger: Ledger
    batches: OpenBatches
    cache: CallLog | None = None

    @classmethod
    def open(cls, output: Output, budget_usd: float | None, cache: str | None) -> "RunStorage":
        log = CallLog(output.folder)
        ledger = Ledger(output.folder, budget_usd, log.cost_usd())
        batches = OpenBatches(output.folder)
        ledger.held_usd = sum(record.reserved_usd for record in batches.records.values())
        return cls(output, log, ledger, batches, CallLog(Storage(cache)) if cache else None)
