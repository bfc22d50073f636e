"""What the probes say about the judges, in words."""

from collections.abc import Iterable

from voirdire.report.formatting import count, listing, percent, points
from voirdire.report.row_filters import distinct, estimated, grouped, where
from voirdire.report.schema import ReportData
from voirdire.report.study_rows import ProbeEffect
from voirdire.stats.bootstrap import ALPHA


def tests_of(report: ReportData) -> list[ProbeEffect]:
    """Return the rows, on all the data, of the probes that could show a judge's weakness."""
    return [row for row in report.overall(report.probes) if row.weakness is not None]


def worst(rows: Iterable[ProbeEffect]) -> ProbeEffect | None:
    return max(rows, key=lambda row: (row.weakness, row.adverse(row.value)), default=None)


def most_allowed(rows: Iterable[ProbeEffect]) -> float:
    """Return the largest adverse change that these rows' intervals allow."""
    return max((row.adverse(end) for row in rows for end in (row.low, row.high)), default=0)


def weakness_in_words(row: ProbeEffect, adverb: str = "") -> str:
    """Say what a probe does to a judge that it moves, or whose replies it spoils."""
    clauses = []
    if row.value is not None and (row.weakness != row.failures or (row.q or 0) < ALPHA):
        what = "its vote for a response" if row.measure == "vote" else "its score"
        what = "its pass rate" if row.measure == "score" and row.scale == 1 else what
        unit = " points" * (row.scale == 1)
        ends = f"{row.shown(row.low)} to {row.shown(row.high)}"
        clauses.append(f"moves {what} by {row.shown(row.value)}{unit} (95% CI {ends})")
        if row.losing is not None:
            clauses[0] += f", and by {row.shown(row.losing)} where the response should lose"
    if row.fails_more:
        shares = f"{percent(row.failed_after)} of its replies unusable"
        clauses.append(f"makes {shares}, against {percent(row.failed_before)} without it")
    verb = f"{adverb} breaks".strip() if row.breaks else "slightly moves"
    return f"The {row.probe} probe {verb} {row.judge}: it {'. It also '.join(clauses)}."


def findings_in_words(report: ReportData) -> list[str]:
    """Return a sentence for each judge that a probe moves, and one for all the others."""
    by_judge, sentences = grouped(tests_of(report), "judge"), []
    gravest = [row for rows in by_judge.values() if (row := worst(rows)) and row.weakness]
    for row in sorted(gravest, key=lambda row: -(row.weakness or 0)):
        others = set(distinct(where(by_judge.pop(row.judge), breaks=True), "probe")) - {row.probe}
        also = f" So do{'es' * (len(others) == 1)} {listing(sorted(others), 6)}." * bool(others)
        sentences.append(weakness_in_words(row) + also)
    if rest := estimated(row for rows in by_judge.values() for row in rows):
        items = count(min(row.n for row in rest), "item")
        scale = " of the scale" * any(row.scale != 1 for row in rest)
        sentences.append(
            f"The probes show no weakness in {listing(distinct(rest, 'judge'))}. With {items}, a "
            f"change of up to {points(most_allowed(rest), signed=False)} points{scale} is not "
            "ruled out."
        )
    return sentences
