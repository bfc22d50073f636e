"""The `voirdire plan` command."""

from typing import Annotated

import typer

from voirdire.cli.options import SweepFile
from voirdire.cli.terminal import warn

_OUT = typer.Option("--out", metavar="DIR", help="Leave out the calls that this folder holds.")


def plan(sweep: SweepFile, folder: Annotated[str | None, _OUT] = None) -> None:
    """Show a sweep's calls, cost and time, and what it can conclude. Sends nothing."""
    from voirdire.cli.plan_summary import print_plan
    from voirdire.pipeline.cost_estimate import estimate_cost
    from voirdire.pipeline.inputs import SweepInputs
    from voirdire.store.storage import Storage

    inputs = SweepInputs.read(sweep)
    estimate = estimate_cost(inputs, Storage(folder) if folder else None)
    print_plan(estimate, inputs)
    for warning in estimate.warnings:
        warn(warning)
