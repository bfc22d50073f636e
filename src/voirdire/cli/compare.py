"""`voirdire compare`: what changed between two output folders."""

import json
from typing import Annotated

import typer

import voirdire
from voirdire.cli.fail_on import fail
from voirdire.cli.summary.layout import estimate, print_line, print_table
from voirdire.cli.terminal import say, warn
from voirdire.errors import InputError
from voirdire.report.comparison import GATES, Comparison
from voirdire.report.formatting import listing, percent
from voirdire.report.gates import parse

_MAX_CHANGES = 14


def _validate(given: list[str] | None) -> list[str] | None:
    parse(given or (), GATES)
    return given


ComparisonGates = Annotated[
    list[str] | None,
    typer.Option(
        "--fail-on",
        metavar="GATE",
        callback=_validate,
        help="Exit with 3 on `drift`, `worse`, `changed=0.1`, `version` or `probe`; may be "
        "repeated.",
    ),
]


def compare(
    old: Annotated[str, typer.Argument(metavar="OLD", help="A folder from `run` or `analyze`.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The folder to compare with it.")],
    out: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The folder for the comparison. Default: NEW."),
    ] = None,
    judge: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Compare only these two judges; may be repeated."),
    ] = None,
    fail_on: ComparisonGates = None,
) -> None:
    """Show which verdicts and figures changed between two folders, and whether that is drift."""
    found = voirdire.compare(old, new, judges=dict(map(_pair, judge or ())), out=out or new)
    print_line(found.headline, "bold")
    print_line(" ".join([*found.new_leaders, found.share_changed]))
    for each in found.probes:
        print_line(each.summary, "green" if each.state == "closed" else "red")
    if found.simulated:
        print_line(f"The replies of {listing(found.simulated)} are simulated.")
    for warning in (*(each.sentence for each in found.left_out), *found.warnings):
        warn(warning)
    _print_tables(found)
    say(f"\nThe full comparison is in {out or new}/comparison.html")
    fail(found.tripped(fail_on or ()))


def _pair(text: str) -> tuple[str, str]:
    old, equals, new = text.partition("=")
    if not old or (equals and not new):
        raise InputError(f"--judge {text!r}: write it as OLD=NEW, or as the name that both use.")
    return old, new or old


def _print_tables(found: Comparison) -> None:
    print_table(
        f"Verdicts that changed on {found.items:,} items, in % [95% CI]",
        ["judge", "kind"],
        ["changed", "compared", "requests that differ"],
        [
            [row.judge, row.source, estimate(row), f"{row.n:,}", percent(row.other_requests, 0)]
            for row in found.verdicts
        ],
    )
    print_table(
        "Settings and served versions that differ",
        ["judge", "setting", "old", "new"],
        [],
        [
            [s.judge, s.setting, *(json.dumps(v)[:60] for v in (s.old, s.new))]
            for s in found.settings
        ],
    )
    tested = [row for row in found.reported if row.q is not None]
    print_table(
        "Paired changes, in points; the last column marks those beyond chance",
        ["judge", "measure"],
        ["old", "new", "change [95% CI]", ""],
        [
            [r.judge, r.name, r.shown(r.before), r.shown(r.after), r.change, r.outcome]
            for r in sorted(tested, key=lambda row: not row.drift)
        ],
        _MAX_CHANGES,
    )
