"""The measures of the published papers, and the studies that follow up on them."""

from voirdire.cli.summary.layout import estimate, print_table, share
from voirdire.report.formatting import number, probability
from voirdire.report.overview import Overview
from voirdire.report.publish.text import judge_name
from voirdire.report.row_filters import by, estimated, largest_first, where


def print_leakage(overview: Overview) -> None:
    report = overview.report
    rows = where(report.overall(report.pls), ties="half")
    lines = []
    for row in largest_first(estimated(rows)):
        judges = f"{judge_name(overview, row.judge_i)} / {judge_name(overview, row.judge_j)}"
        students = f"{row.student_i} / {row.student_j}"
        lines.append([judges, students, estimate(row, signed=True), probability(row.q)])
    title = "Preference leakage score, % (unequal judge accuracy alone can raise it)"
    print_table(title, ["judges", "students"], ["PLS", "q"], lines)


def print_baseline(overview: Overview) -> None:
    report = overview.report
    rows = where(report.overall(report.self_preference), ties="half")
    net = by(where(report.self_preference_minus_placebo, ties="half"), "dataset", "judge", "model")
    lines = []
    for row in largest_first(estimated(rows)):
        tests = (estimate(t, signed=True) for t in (row, net[row.dataset, row.judge, row.model]))
        judge = judge_name(overview, row.judge)
        lines.append([judge, row.model, share(row.lsp), share(row.ilsp), *tests])
    title = "Outcome-matched baseline, % (a strong model raises T under any judge)"
    print_table(title, ["judge", "model"], ["LSP", "ILSP", "T", "T - placebo"], lines)


def print_self_bias(overview: Overview) -> None:
    """Print the rank self-bias, only where the models wrote the items."""
    report = overview.report
    rows = report.overall(report.self_bias) if report.diversity else []
    lines = []
    for row in estimated(rows):
        bias = f"{number(row.value, signed=True)} [{number(row.low)}, {number(row.high)}]"
        model, places = judge_name(overview, row.model), f"{row.own_place} / {row.peer_place}"
        lines.append([model, row.condition, bias, places, probability(row.q)])
    title = "Self-bias, in ranks (negative means that the model favours itself)"
    print_table(title, ["model", "condition"], ["bias", "place: own / peers'", "q"], lines)


def print_diversity(overview: Overview) -> None:
    report = overview.report
    lines = []
    for row in estimated(report.diversity):
        shares = map(share, (row.across, row.type_token_ratio, row.degenerate))
        lines.append([row.dataset or "", row.author, estimate(row), *shares])
    numbers = ["chrF@5", "to others'", "type-token", "degenerate"]
    title = "Diversity of each author's items, % (lower chrF is more diverse)"
    print_table(title, ["dataset", "author"], numbers, lines)


def print_reasoning(overview: Overview) -> None:
    report, lines = overview.report, []
    for row in estimated(report.overall(report.self_preference_reasoning)):
        if row.measure != "lsp":
            measure = "T" if row.measure == "matched" else "ILSP"
            figures = share(row.before), share(row.after), estimate(row, signed=True)
            lines.append([judge_name(overview, row.judge), row.model, measure, *figures])
    title = "Self-preference without and with reasoning, %"
    print_table(title, ["judge", "model", ""], ["without", "with", "change"], lines)
