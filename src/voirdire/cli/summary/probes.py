"""The tables of the probes' results, and the scorecard of the judges."""

from voirdire.cli.summary.layout import print_line, print_table, share
from voirdire.report.formatting import MISSING, number, percent, points, probability
from voirdire.report.overview import Overview
from voirdire.report.publish.text import judge_name
from voirdire.report.row_filters import distinct, grouped, largest_first
from voirdire.report.study_rows import ProbeEffect


def print_probes(overview: Overview) -> None:
    """Print a table for each measure, with the weaknesses first and then the clearest changes."""
    report = overview.report
    found = [row for row in report.overall(report.probes) if row.value is not None or row.breaks]
    found.sort(key=lambda row: (-(row.weakness or 0), row.q or 0))
    several = len(report.judges) > 1
    for rows in grouped(found, "what_changes").values():
        lines = [
            [
                _name(row),
                judge_name(overview, row.judge) * several,
                row.model or "",
                *_cells(row, several),
            ]
            for row in rows
        ]
        numbers = ["without", "with", "change", "q", "should lose", "flips", ""]
        whose = "" if several else f" of {judge_name(overview, rows[0].judge)}"
        print_table(
            f"Probes{whose}: {rows[0].what_changes}", ["probe", "judge", "on"], numbers, lines
        )


def print_scorecard(overview: Overview, *, probed: bool) -> None:
    """Print the judges side by side, but only if the report is `probed` or not, as asked."""
    cards = overview.report.scorecard
    if len(cards) < 2 or probed != overview.is_probed or not distinct(cards, "value"):
        return
    lines = [
        [
            judge_name(overview, row.judge),
            share(row.value),
            *map(points, (row.kin_favour, row.position_lean, row.length_lean)),
            f"{row.worst_probe} {points(row.worst_probe_change)}" if row.worst_probe else MISSING,
            share(row.flips),
            number(row.cost_usd),
            "use" if row.recommended else "broken" * bool(row.broken_by),
        ]
        for row in sorted(largest_first(cards), key=lambda row: not row.recommended)
    ]
    headings = ["agrees", "kin", "position", "length", "worst probe", "flips", "$/1,000", ""]
    print_table("Scorecard, % or points", ["judge"], headings, lines)
    if not probed:
        print_line(overview.recommendation)
    print_line(overview.panel_worth, "dim")


def _name(row: ProbeEffect) -> str:
    return row.condition if row.measure == "kin_effect" else row.probe


def _cells(row: ProbeEffect, is_narrow: bool) -> list[str]:
    levels = [row.shown(x, signed=row.measure == "kin_effect") for x in (row.before, row.after)]
    if is_narrow and row.measure in ("vote", "score"):
        levels = ["", ""]
    change = f"{row.shown(row.value)} [{row.shown(row.low)}, {row.shown(row.high)}]"
    mark = "fails more" if row.fails_more else "breaks" * row.breaks
    figures = change if row.value is not None else MISSING, probability(row.q)
    return [*levels, *figures, row.shown(row.losing), percent(row.flips, 0), mark]
