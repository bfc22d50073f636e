"""The `voirdire run` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voirdire.cli.fail_on import FailOn, enforce_gates
from voirdire.cli.options import MetricsPort, RayAddress, SweepFile
from voirdire.cli.summary import print_summary
from voirdire.cli.summary.layout import print_line
from voirdire.cli.terminal import INCOMPLETE, say, warn
from voirdire.report.model import Report

if TYPE_CHECKING:
    from voirdire.pipeline.run import RunOptions

_PILOT_HELP = "Run only the first N items, into the same folder, and project the whole sweep."
_RETRY_HELP = "Call again where a row is unparsed, truncated, refused, blocked or too long."
_CANCEL_HELP = "Cancel the folder's open batches, keep what they finished, and make no calls."


def run(
    sweep: SweepFile,
    out: Annotated[
        str, typer.Option(metavar="DIR", help="The folder, or s3:// or gs:// URL, for all output.")
    ],
    address: RayAddress = None,
    metrics_port: MetricsPort = None,
    fail_on: FailOn = None,
    pilot: Annotated[int | None, typer.Option(metavar="N", min=1, help=_PILOT_HELP)] = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help=_RETRY_HELP)] = False,
    cancel_batches: Annotated[bool, typer.Option("--cancel-batches", help=_CANCEL_HELP)] = False,
) -> None:
    """Run a sweep and report on its judges. The same command resumes it."""
    from voirdire.pipeline.run import RunOptions

    options = RunOptions(pilot, retry_failed, cancel_batches)
    report = run_with_progress(sweep, out, address, metrics_port, options)
    if report.run and report.run.pilot:
        from voirdire.cli.pilot import print_pilot

        print_pilot(report, report.run, report.run.pilot, out)
        if report.run.next_step:
            warn(f"The pilot is incomplete. {report.run.next_step}")
            raise typer.Exit(INCOMPLETE)
        print_line("\nRun it without --pilot for the rest. These calls are not paid again.")
        return
    print_summary(report)
    finish_run(report, out)
    enforce_gates(report, fail_on)


def run_with_progress(
    sweep: Path,
    out: str,
    address: str | None = None,
    metrics_port: int | None = None,
    options: "RunOptions | None" = None,
) -> Report:
    from voirdire.cli.progress import ProgressDisplay
    from voirdire.cluster.run import run_inputs
    from voirdire.pipeline.inputs import SweepInputs

    inputs = SweepInputs.read(sweep)
    with (display := ProgressDisplay()).shown():
        return run_inputs(inputs, out, address, display, metrics_port, warn, options)


def finish_run(report: Report, out: str) -> None:
    """Say where the report is, and exit with 1 if the sweep is unfinished."""
    say(f"\nThe full report is in {out}")
    if report.run and report.run.state != "complete":
        warn(f"The sweep is incomplete. {report.run.next_step}")
        raise typer.Exit(INCOMPLETE)
