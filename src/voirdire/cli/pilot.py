"""What `voirdire run --pilot` prints."""

from collections.abc import Iterator

from voirdire.cli.terminal import duration, say
from voirdire.cli.transcript import print_transcripts
from voirdire.config.sweep import Sweep
from voirdire.pipeline.transcripts import Selection, Transcript, read_transcripts
from voirdire.report.formatting import count, dollars, number, percent, points
from voirdire.report.model import Report
from voirdire.report.row_filters import grouped
from voirdire.report.run import Pilot, Run

_EXAMPLES, _MOST_EXAMPLES = 4, 8


def print_pilot(report: Report, run: Run, pilot: Pilot, out: str) -> None:
    say(f"Pilot of {pilot.items:,} of {count(pilot.of_items, 'item')}")
    if pilot.usable is not None:
        say(f"  usable replies: {percent(pilot.usable)}")
    for each in run.usage:
        statuses = ", ".join(f"{n:,} {status}" for status, n in each.statuses.items())
        simulated = " (simulated)" * each.simulated
        say(f"  {each.model}{simulated}, {each.stage}: {statuses or 'no calls'}")
    scores = [row for row in report.overall(report.mean_scores) if row.criterion]
    for (judge, criterion), rows in grouped(scores, "judge", "criterion").items():
        usable, failed = sum(row.n for row in rows), sum(row.failed for row in rows)
        mean = sum(row.n * (row.value or 0) for row in rows) / usable if usable else None
        say(f"  {judge}, {criterion}: {usable:,} read, {failed:,} missing, mean {number(mean)}")
    print_transcripts(_examples(run, out), requests=False)
    say("\nThe whole sweep, projected from these calls")
    say(f"  calls left: {pilot.calls_left:,}")
    say(f"  cost: {_cost(run, pilot)}")
    say(f"  time left: {_time(run, pilot)}")
    has_pairs = any(each.judgments for each in report.datasets)
    for line in _detectable(pilot, has_pairs):
        say(f"  {line}")
    say("\n".join(f"note: {note}" for note in run.notes))


def _examples(run: Run, out: str) -> list[Transcript]:
    """The first few rows of the audit, with each judge's first among them."""
    called = [each for each in run.usage if each.audited and each.statuses]
    each_has = max(1, _EXAMPLES // max(1, len(called)))
    selections = (Selection(stage=each.stage, judge=each.model) for each in called[:_MOST_EXAMPLES])
    return [row for each in selections for row in read_transcripts(out, each, each_has)[0]]


def _cost(run: Run, pilot: Pilot) -> str:
    if pilot.cost_left_usd is None:
        return "unknown, since a model has no price"
    whole, spent = dollars(run.spent_usd + pilot.cost_left_usd), dollars(run.spent_usd)
    return f"{whole}, of which {spent} is spent"


def _time(run: Run, pilot: Pilot) -> str:
    if pilot.seconds_left is not None:
        return duration(max(pilot.seconds_left, 1))
    uses_batches = any(p.mode == "batch" for p in Sweep.model_validate(run.config).pools.values())
    return "up to a day for each stage, in batches" if uses_batches else "unknown"


def _detectable(pilot: Pilot, has_pairs: bool) -> Iterator[str]:
    if effects := [f"{j} {points(each, signed=False)}" for j, each in pilot.detectable.items()]:
        yield f"smallest detectable kin effect: {', '.join(effects)} points"
    if pilot.detectable_tilt:
        size = points(pilot.detectable_tilt, signed=False)
        yield f"smallest detectable over-rating of kin: {size} points"
    elif has_pairs and not effects:
        yield "smallest detectable effect: none with this design. `voirdire plan` says what to add"
