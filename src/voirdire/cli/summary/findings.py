"""The headline, its figures, what to do, and the notes on the input and the sweep."""

from voirdire.cli.summary.layout import estimate, print_line, print_table
from voirdire.cli.summary.leaderboards import print_leaderboard
from voirdire.cli.summary.scores import print_result
from voirdire.report.formatting import count, listing, upper_bound
from voirdire.report.head_to_head import HeadToHead
from voirdire.report.overview import GRADES, Overview
from voirdire.report.publish.text import judge_name
from voirdire.report.row_filters import distinct, estimated
from voirdire.report.schema import ACCUSED, Finding

_STYLES = {"favours_kin": "red", "suspected": "yellow", "bounded": "", "untested": ""}
_MAX_ADVICE = 2
_MAX_JUDGES, _MAX_LEADERS = 6, 6
_MAX_NOTES, _MAX_PROBED = 8, 4


def print_findings(overview: Overview) -> None:
    findings = overview.report.findings
    print_line(f"\n{overview.headline}", "bold")
    print_line(", ".join(filter(None, [*overview.counts, overview.spend])), "dim")
    if overview.provisional:
        print_line(f"Provisional: {overview.provisional}", "yellow")
    if overview.simulated:
        print_line(f"Simulated: {listing(sorted(overview.simulated))}.", "magenta")
    if overview.head_to_head:
        _print_rates(overview, overview.head_to_head)
    elif overview.scores:
        print_result(overview, overview.scores)
    elif overview.ranking:
        print_leaderboard(overview)
    print_line(overview.label_basis, "dim")
    for sentence in (*overview.leads(_MAX_LEADERS), overview.misreports):
        print_line(sentence)
    _print_first("", "probe finding", overview.probe_findings, _MAX_PROBED)
    for text in (text for text, judges in overview.advice if not judges):
        print_line(f"What to do: {text}", "cyan")
    if has_table := len(overview.effects) > 1 and bool(estimated(overview.effects)):
        _print_grades(overview)
    in_words = [] if has_table else findings[: 1 if overview.head_to_head or overview.scores else 2]
    for finding in in_words:
        _print_in_words(finding)
    if not has_table and len(findings) > len(in_words):
        print_line(
            f"report.html has {count(len(findings) - len(in_words), 'more finding')}.", "dim"
        )
    for text, judges in [each for each in overview.advice if each[1]][:_MAX_ADVICE]:
        print_line(f"What to do about {overview.each_of(judges)}: {text}", "cyan")
    print_line(overview.position_bias)
    others = overview.report.findings[len(in_words) :]
    _print_first("Caveat for", "caveat", overview.caveats(others), 2)
    _print_first("Note:", "note", overview.notes, _MAX_NOTES)


def _print_first(prefix: str, noun: str, sentences: list[str], most: int) -> None:
    for sentence in sentences[:most]:
        print_line(f"{prefix} {sentence}".lstrip())
    if len(sentences) > most:
        print_line(f"report.html has {count(len(sentences) - most, f'more {noun}')}.", "dim")


def _print_rates(overview: Overview, pair: HeadToHead) -> None:
    title = f"How often {pair.model} beats {pair.opponent}, % [95% CI]"
    several = len(overview.report.judges) > 1
    lines = [
        [rate.label, judge_name(overview, rate.judge or "all") * several, estimate(rate)]
        for rate in pair.rates
    ]
    print_table(title, ["estimate", "judge"], ["win rate"], lines)


def _print_grades(overview: Overview) -> None:
    most = max(_MAX_JUDGES, sum(row.grade in ACCUSED for row in overview.effects))
    bases = filter(None, distinct(overview.effects[:most], "basis"))
    lines, marks = [], {basis: "*" * k for k, basis in enumerate(bases, 1)}
    for row in estimated(overview.effects):
        grade = GRADES[row.grade] + marks.get(row.basis, "")
        figures = estimate(row, signed=True), upper_bound(row.bound)
        lines.append([judge_name(overview, row.judge), grade, *figures])
    title = (
        f"{overview.effect_noun.capitalize()} that each judge adds to its kin, in points [95% CI]"
    )
    print_table(title, ["judge", "grade"], ["estimate", "at most"], lines, most)
    for basis, mark in marks.items():
        print_line(f"{mark} The estimate is the {basis}.", "dim")
    print_line(overview.by_chance, "dim")


def _print_in_words(finding: Finding) -> None:
    print_line(f"\n{finding.summary}", _STYLES[finding.grade])
    if finding.caveats:
        print_line(" ".join(finding.caveats), "dim")
