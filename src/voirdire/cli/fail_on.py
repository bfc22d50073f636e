"""The `--fail-on` option, which turns a report's findings into an exit code for CI."""

from collections.abc import Sequence
from typing import Annotated

import typer

from voirdire.cli.terminal import GATE_TRIPPED, warn
from voirdire.report import gates
from voirdire.report.model import Report


def _validate(given: list[str] | None) -> list[str] | None:
    """Refuse a misspelled gate before the command does any work."""
    gates.parse(given or ())
    return given


FailOn = Annotated[
    list[str] | None,
    typer.Option(
        "--fail-on",
        metavar="GATE",
        callback=_validate,
        help="Exit with 3 on `favouritism`, `tilt`, `bound=0.05`, `lineage`, `coverage=0.95`, "
        "`agreement=0.8`, `false-pass=0.1` or `probe=0.05`; may be repeated.",
    ),
]


def enforce_gates(report: Report, fail_on: Sequence[str] | None) -> None:
    """Print each gate that tripped, and exit with 3 if any did."""
    for sentence in gates.caveats(report, fail_on or ()):
        warn(sentence)
    fail(gates.tripped(report, fail_on or ()))


def fail(sentences: Sequence[str]) -> None:
    """Print why gates tripped and exit with 3, or do nothing if there are no such sentences."""
    if sentences:
        for sentence in sentences:
            warn(sentence, "failed", "bold red")
        raise typer.Exit(GATE_TRIPPED)
