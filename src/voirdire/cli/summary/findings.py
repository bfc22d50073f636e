"""The headline, its figures, what to do, and the notes on the input and the sweep."""

from voirdire.cli.summary.layout import estimate, judge_label, print_line, print_table
from voirdire.cli.summary.scores import print_result
from voirdire.report.formatting import count, listing, upper_bound
from voirdire.report.head_to_head import HeadToHead
from voirdire.report.overview import GRADES, Overview
from voirdire.report.row_filters import by, distinct, estimated, where
from voirdire.report.schema import Finding

_STYLES = {"favours_kin": "red", "tilted": "yellow", "bounded": "", "untested": ""}
_MAX_IN_WORDS = 2
_MAX_JUDGES, _MAX_BESIDE_SCORES = 12, 5
_MAX_NOTES = 8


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
    if overview.scores:
        print_result(overview, overview.scores)
    if has_table := has_grades_table(overview):
        _print_grades(overview)
        findings = [finding for finding in findings if finding.grade in ("favours_kin", "tilted")]
    in_words = findings[: 1 if overview.head_to_head or overview.scores else _MAX_IN_WORDS]
    for finding in in_words:
        _print_in_words(finding)
    if not has_table and len(findings) > len(in_words):
        print_line(
            f"report.html has {count(len(findings) - len(in_words), 'more finding')}.", "dim"
        )
    _print_advice(overview)
    if overview.position_bias:
        print_line(overview.position_bias)
    others = overview.report.findings[len(in_words) :]
    _print_first("Caveat for", "caveat", overview.caveats(others), 2)
    _print_first("Note:", "note", overview.notes, _MAX_NOTES)


def has_grades_table(overview: Overview) -> bool:
    return len(overview.effects) > 1 and bool(estimated(overview.effects))


def _print_first(prefix: str, noun: str, sentences: list[str], most: int) -> None:
    for sentence in sentences[:most]:
        print_line(f"{prefix} {sentence}")
    if len(sentences) > most:
        print_line(f"report.html has {count(len(sentences) - most, f'more {noun}')}.", "dim")


def _print_rates(overview: Overview, pair: HeadToHead) -> None:
    title = f"How often {pair.model} beats {pair.opponent}, % [95% CI]"
    if len(overview.report.judges) == 1:
        lines = [[rate.label, estimate(rate)] for rate in pair.rates]
        print_table(title, ["estimate"], ["win rate"], lines)
        return
    corrected = by(where(pair.rates, kind="corrected"), "judge")
    lines = [
        [judge_label(overview, raw.judge), estimate(raw), estimate(corrected.get(raw.judge))]
        for raw in where(pair.rates, kind="raw")
    ]
    doubtful = where(pair.rates, doubtful=True)
    print_table(title, ["judge"], ["raw", doubtful[0].label if doubtful else "corrected"], lines)


def _print_grades(overview: Overview) -> None:
    bases = filter(None, distinct(overview.effects[:_MAX_JUDGES], "basis"))
    lines, marks = [], {basis: "*" * k for k, basis in enumerate(bases, 1)}
    for row in overview.effects:
        grade = GRADES[row.grade] + marks.get(row.basis, "")
        figures = estimate(row, signed=True), upper_bound(row.bound)
        lines.append([judge_label(overview, row.judge), grade, *figures])
    title = (
        f"{overview.effect_noun.capitalize()} that each judge adds to its kin, in points [95% CI]"
    )
    most = _MAX_BESIDE_SCORES if overview.scores else _MAX_JUDGES
    print_table(title, ["judge", "grade"], ["estimate", "at most"], lines, most)
    for basis, mark in marks.items():
        print_line(f"{mark} The estimate is the {basis}.", "dim")
    if overview.panel:
        print_line(overview.panel, "dim")


def _print_in_words(finding: Finding) -> None:
    print_line(f"\n{finding.summary}", _STYLES[finding.grade])
    if finding.caveats:
        print_line(" ".join(finding.caveats), "dim")


def _print_advice(overview: Overview) -> None:
    for number, (text, judges) in enumerate(overview.advice[:_MAX_IN_WORDS]):
        whom = f" ({listing(judges)})" if judges and len(overview.advice) > 1 else ""
        print_line(("" if number else "\n") + f"What to do{whom}: {text}", "cyan")
