"""Reserves the cost of a stage's calls in the ledger."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from voirdire.engine.stage import CallPlan, Rows
from voirdire.store.ledger import Ledger


class Reservations:
    """
    Each attempt reserves the most that it can cost, so the bill cannot exceed the budget. Some
    providers bill for thinking beyond the output cap. For those, the largest overrun so far is
    reserved as well, and the budget holds to within the calls in flight.
    """

    def __init__(self, calls: CallPlan, ledger: Ledger) -> None:
        self._calls, self._ledger = calls, ledger
        self._models = [target.model for target in calls.stage.targets]
        self._open: dict[int, float] = {}
        self._paid_calls, self._paid_usd = np.zeros((2, len(self._models)))

    def amounts(self, rows: Rows | Sequence[int]) -> NDArray[np.float64]:
        """Return the dollars that each of these rows would reserve."""
        overruns = np.array([self._ledger.overrun_usd.get(model, 0.0) for model in self._models])
        rows = np.asarray(rows, np.intp)
        amounts = self._calls.max_cost_usd[rows] + overruns[self._calls.stage.target_of[rows]]
        return np.asarray(amounts, float)

    def reserve(self, rows: list[int]) -> int:
        """Reserve for as many of the rows as the budget allows, in order. Return how many."""
        for count, (row, usd) in enumerate(zip(rows, self.amounts(rows).tolist(), strict=True)):
            if not self._ledger.reserve(usd):
                return count
            self._open[row] = usd
        return len(rows)

    def settle(self, row: int, cost_usd: float | None) -> None:
        """Close the row's reservation at this cost, or write it off if the cost is unknown."""
        reserved_usd = self._open.pop(row)
        self._ledger.settle(reserved_usd, cost_usd)
        if not cost_usd:
            return
        index = self._calls.stage.target_of[row]
        self._paid_calls[index] += 1
        self._paid_usd[index] += cost_usd
        if cost_usd > reserved_usd + 1e-12:
            self._record_overrun(row, cost_usd)

    def open_rows(self) -> Rows:
        return np.fromiter(self._open, np.intp)

    def mean_costs(self, rows: Rows) -> NDArray[np.float64]:
        """Return the mean cost of each row's model so far, or the maximum if that is unknown."""
        means = np.where(self._paid_calls, self._paid_usd / np.maximum(self._paid_calls, 1), np.inf)
        return np.minimum(means[self._calls.stage.target_of[rows]], self.amounts(rows))

    def _record_overrun(self, row: int, cost_usd: float) -> None:
        """Raise the model's reservations, including those that are open."""
        model = self._models[self._calls.stage.target_of[row]]
        overrun = cost_usd - float(self._calls.max_cost_usd[row])
        self._ledger.overrun_usd[model] = max(overrun, self._ledger.overrun_usd.get(model, 0.0))
        raised = dict(zip(self._open, self.amounts(list(self._open)).tolist(), strict=True))
        self._ledger.reserved_usd += sum(raised.values()) - sum(self._open.values())
        self._open = raised
