"""The `voirdire watch` command."""

import re
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voirdire.cli.compare import ComparisonGates
from voirdire.cli.fail_on import fail
from voirdire.cli.options import MetricsPort, RayAddress
from voirdire.cli.summary.layout import print_line
from voirdire.cli.terminal import INCOMPLETE, say, warn
from voirdire.errors import InputError
from voirdire.report.formatting import dollars, listing

if TYPE_CHECKING:
    from voirdire.pipeline.watch import RoundResult

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}

Every = Annotated[
    str | None,
    typer.Option(metavar="PERIOD", help="Keep going, with a round in each period, such as 24h."),
]


def watch(
    out: Annotated[
        str, typer.Option(metavar="DIR", help="The folder, or s3:// or gs:// URL, for all rounds.")
    ],
    sweep: Annotated[
        Path | None, typer.Argument(metavar="SWEEP.yaml", help="The sweep file.")
    ] = None,
    every: Every = None,
    accept: Annotated[
        bool, typer.Option("--accept", help="Make the last round the baseline, and call no model.")
    ] = False,
    fail_on: ComparisonGates = None,
    address: RayAddress = None,
    metrics_port: MetricsPort = None,
) -> None:
    """Judge a fixed set afresh, and say whether a judge has changed since the baseline."""
    from voirdire.cli.progress import ProgressDisplay
    from voirdire.cluster.watch import accept_round, watch_rounds

    every_s = period_in_seconds(every)
    if accept and every:
        raise InputError("--accept makes no round, so it takes no --every.")
    if accept:
        return print_line(accept_round(out, address).headline, "bold")
    if sweep is None:
        raise InputError("give the sweep file to judge, or --accept.")
    display = ProgressDisplay()
    with closing(watch_rounds(sweep, out, address, display, metrics_port, warn, every_s)) as rounds:
        while True:
            with display.shown("Waiting for the next round..." if every else "Starting..."):
                result = next(rounds)
            _print_round(result, out)
            tripped = result.tripped(fail_on or ())
            if not every:
                break
            for sentence in tripped:
                warn(sentence, "failed", "bold red")
        # Ending the rounds lets Prometheus see the last one.
        next(rounds, None)
    fail(tripped)
    raise typer.Exit(INCOMPLETE if result.round.state == "failed" else 0)


def period_in_seconds(text: str | None) -> float | None:
    if text is None:
        return None
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdw])", text.strip().lower())
    if not found or not float(found[1]):
        raise InputError(f"--every {text}: give a number and s, m, h, d or w, as in 24h.")
    return float(found[1]) * _SECONDS[found[2]]


def _print_round(result: "RoundResult", out: str) -> None:
    ended = result.round
    print_line(result.watch.headline, "bold")
    for reading in ended.readings:
        for sentence in reading.sentences:
            print_line(sentence)
    if simulated := [reading.judge for reading in ended.readings if reading.simulated]:
        print_line(f"The replies of {listing(simulated)} are simulated.")
    for note in ended.notes:
        warn(note)
    if any(r.has_drifted or r.new_versions or r.outcome == "not_compared" for r in ended.readings):
        print_line(f"If this is as it should be, accept it: voirdire watch --out {out} --accept")
    state = "failed" if ended.state == "failed" else "is complete"
    cost = f", and cost {dollars(ended.spent_usd)}" if ended.spent_usd else ""
    say(f"\nRound {ended.number} {state}{cost}. The history is in {out}/report.html")
