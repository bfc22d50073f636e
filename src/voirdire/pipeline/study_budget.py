"""Spreading a budget over all the stages of a study, so that the first cannot use it up."""

import asyncio
import math

from voirdire.pipeline.cost_estimate import estimate_cost
from voirdire.pipeline.passes import Pass, PassRunner

_GROWTH = 4
"""A pass adds at most this many times the items from which their cost was measured."""
_MARGIN = 2
"""A pass adds only items that the money would cover at this many times the measured cost."""


async def run_within_budget(runner: PassRunner) -> Pass:
    """Take more and more items through every stage, until they are done or the money is gone."""
    coordinator, ledger = runner.coordinator, runner.coordinator.storage.ledger
    folder = coordinator.storage.output.folder
    if (await asyncio.to_thread(estimate_cost, runner.inputs, folder)).cost_usd <= ledger.left_usd:
        return await runner.run()
    total = len(runner.item_order)
    start, spent_before, added = min((await runner.run(0)).items_done, total), ledger.spent_usd, 1
    while True:
        last = await runner.run(start + added)
        if start + added >= total or coordinator.stopped or coordinator.out_of_budget:
            break
        item_usd = (ledger.spent_usd - spent_before) / added
        affordable = ledger.left_usd / item_usd if item_usd else math.inf
        if affordable < 1:
            coordinator.out_of_budget = True
            break
        added += max(1, int(min(affordable / _MARGIN, _GROWTH * added)))
    if coordinator.out_of_budget:
        coordinator.note(
            f"The budget of ${ledger.budget_usd:g} took {min(last.items_done, total):,.0f} of the "
            f"{total:,} items through every stage. They are a random sample."
        )
    return last
