"""How the judges behave: each one's health, and the differences between variants of one judge."""

from voirdire.cli.summary.layout import print_line, print_table, share
from voirdire.report.formatting import MEASURES, number, points, probability
from voirdire.report.overview import Overview
from voirdire.report.publish.text import judge_name
from voirdire.report.row_filters import estimated, grouped


def print_health(overview: Overview) -> None:
    lines = []
    if overview.scores and all(row.value == 1 for row in overview.report.health):
        return
    for row in overview.report.health:
        judge = judge_name(overview, row.judge) + (", at chance" if row.at_chance else "")
        biases = points(row.position_lean), points(row.length_lean)
        lines.append([judge, share(row.value), *biases, share(row.oracle_agreement)])
    headings = ["usable", "position bias", "length bias", "agrees with labels"]
    print_table("Judge health, %", ["judge"], headings, lines)
    for sentence in overview.no_position_bias:
        print_line(sentence, "dim")


def print_variants(overview: Overview) -> None:
    """Print the first pair of variants. The page has every pair."""
    report = overview.report
    pairs = grouped(estimated(report.overall(report.judge_variants)), "judge_i", "judge_j")
    for judges, rows in list(pairs.items())[:1]:
        lines = []
        for row in rows:
            scale, digits = (1, 2) if row.measure == "cost" else (100, 1)
            i, j = (number(x and scale * x, digits) for x in (row.value_i, row.value_j))
            figures = row.value, row.low, row.high
            change, low, high = (number(x and scale * x, digits, signed=True) for x in figures)
            difference = change if low == high else f"{change} [{low}, {high}]"
            lines.append([MEASURES[row.measure], i, j, difference, probability(row.q)])
        headings = ["first", "second", "second - first", "q"]
        title = f"{' and '.join(judges)} on the same items, %"
        which = f"; 1 of {len(pairs)} pairs" if len(pairs) > 1 else ""
        print_table(title + which, ["measure"], headings, lines)
