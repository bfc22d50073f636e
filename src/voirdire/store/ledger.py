"""The budget ledger. A call's cost is reserved, and the reservation stored, before it is sent."""

import asyncio
import math

from voirdire.serial_calls import SerialCalls
from voirdire.store.json_files import read_json_file, write_json_file
from voirdire.store.storage import Storage

_FILE = "budget.json"


class Ledger:
    """
    The stored total is never below what may have been spent. After a crash, the part of it that the
    call log does not account for is written off.
    """

    def __init__(self, folder: Storage, budget_usd: float | None, logged_usd: float = 0.0) -> None:
        stored = read_json_file(folder, _FILE)
        self._folder, self._writes = folder, SerialCalls()
        self._stored_usd: float = stored.get("committed_usd", 0.0)
        self._stored_overruns: dict[str, float] = stored.get("overrun_usd", {})
        self.budget_usd = budget_usd
        self.measured_usd = logged_usd
        """The cost of the calls whose usage the provider reported."""
        unexplained = round(self._stored_usd - logged_usd, 10)
        self.written_off_usd: float = max(stored.get("written_off_usd", 0.0), unexplained)
        """The maximum cost of the calls that may have been billed, but whose usage is unknown."""
        self.reserved_usd = 0.0
        self.held_usd = 0.0
        """The maximum cost of open batches. They store it themselves, so a crash loses none."""
        self.overrun_usd = dict(self._stored_overruns)
        """By model, the most by which a bill has exceeded what the output cap should allow."""

    @property
    def spent_usd(self) -> float:
        return self.measured_usd + self.written_off_usd

    @property
    def left_usd(self) -> float:
        return max(0.0, self._balance_usd())

    @property
    def is_overdrawn(self) -> bool:
        """Whether the open reservations exceed the budget, which only an overrun can cause."""
        return self._balance_usd() < -1e-9

    def reserve(self, usd: float) -> bool:
        """Reserve a call's maximum cost if the budget allows. Await `commit` before sending."""
        if usd > self.left_usd:
            return False
        self.reserved_usd += usd
        return True

    def settle(self, reserved_usd: float, cost_usd: float | None) -> None:
        """Close a reservation. If the cost is unknown, the whole reservation is written off."""
        self.reserved_usd = max(0.0, self.reserved_usd - reserved_usd)
        if cost_usd is None:
            self.write_off(reserved_usd)
        else:
            self.measured_usd += cost_usd

    def write_off(self, usd: float) -> None:
        """Count as spent the maximum cost of calls whose true cost is unknown."""
        self.written_off_usd += usd

    async def commit(self) -> None:
        """Store the total of what has been spent and reserved, if it has changed."""
        await self._writes.run(self._store)

    def _balance_usd(self) -> float:
        budget_usd = math.inf if self.budget_usd is None else self.budget_usd
        return budget_usd - self.spent_usd - self.reserved_usd - self.held_usd

    async def _store(self) -> None:
        total, overruns = self.spent_usd + self.reserved_usd, dict(self.overrun_usd)
        if abs(self._stored_usd - total) <= 1e-10 and overruns == self._stored_overruns:
            return
        await asyncio.to_thread(
            write_json_file,
            self._folder,
            _FILE,
            committed_usd=total,
            written_off_usd=self.written_off_usd,
            overrun_usd=overruns,
        )
        self._stored_usd, self._stored_overruns = total, overruns
