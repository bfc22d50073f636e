"""What each figure plots: the rows of the page's first chart, its leaderboard and its judges."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from voirdire.report.formatting import listing, upper_bound
from voirdire.report.head_to_head import HeadToHead
from voirdire.report.overview import GRADES, Overview
from voirdire.report.publish.text import DASH, Unit, amount, judge_name, warnings
from voirdire.report.row_filters import by, estimated, largest_first, where
from voirdire.report.rows import CorrectedRow, Row, Standing, WinRate
from voirdire.report.score_result import ScoreResult

_FIRST = 5
"""How many rows of a ranking the first screen has."""
_FAVOURED = "may be favoured"


class ChartRow(NamedTuple):
    name: str
    estimate: Row
    detail: str = ""
    """A line below the name."""
    beside: Row | None = None
    """A second estimate, which gets a hollow mark."""
    cells: Mapping[str, str] = {}
    """Further columns, by heading."""
    emphasis: str = ""
    """`strong` for the estimate to quote, or `flagged` for a finding."""


@dataclass(frozen=True)
class Chart:
    """Estimates with their confidence intervals, one to a row, on one horizontal axis."""

    caption: str
    """What is plotted, with no full stop."""
    names: str
    """The heading over the rows' names."""
    measure: str
    """The heading over the estimates, and their name in the legend."""
    axis: str
    unit: Unit
    rows: Sequence[ChartRow]
    origin: float | None = None
    sides: tuple[str, str] | None = None
    """What it means to be left and right of `origin`."""
    beside: str = ""
    """The name of the hollow marks."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    title: str = ""
    top: int | None = None
    """How many of the rows are shown, if not all."""

    @property
    def shown(self) -> Sequence[ChartRow]:
        return self.rows[: self.top]

    @property
    def whole_caption(self) -> str:
        cut = f": the first {len(self.shown):,} of {len(self.rows):,}"
        return f"{self.caption}{cut * (len(self.shown) < len(self.rows))}."

    @property
    def headings(self) -> list[str]:
        """The headings of the further columns that hold something."""
        filled = (name for row in self.shown for name, cell in row.cells.items() if cell)
        return list(dict.fromkeys(filled))


def chart(overview: Overview, name: str) -> Chart | None:
    """Return one of `CHARTS`, or None if the report has no estimate for it."""
    found = CHARTS[name](overview)
    if not found or not estimated(row.estimate for row in found.shown):
        return None
    notes = list(filter(None, found.notes))
    return replace(found, notes=notes, warnings=found.warnings + warnings(overview))


def _summary(overview: Overview) -> Chart | None:
    """The first chart on the page, under the page's headline."""
    report, ranking = overview.report, overview.ranking
    if overview.head_to_head:
        found = _head_to_head(overview, overview.head_to_head)
    elif overview.scores:
        found = _scores(overview, overview.scores)
    elif ranking and ranking.is_in_pairs:
        found = _separate_pairs(overview, ranking.separate)
    elif ranking:
        found = replace(_board(overview, ranking.board), top=_FIRST)
    else:
        means = estimated(where(report.overall(report.mean_scores), criterion=None))
        rows = [ChartRow(r.model, r, _under(overview, r.judge)) for r in largest_first(means)]
        axis = "Mean score, on the judge's scale"
        found = Chart("Mean scores", "Candidate", "Score", axis, "score", rows, top=_FIRST)
    return replace(found, title=overview.headline, notes=[*found.notes, overview.label_basis])


def _head_to_head(overview: Overview, pair: HeadToHead) -> Chart:
    judges, rows = overview.report.judges, []
    for rate in pair.rates:
        emphasis = "strong" * (rate.kind == "corrected")
        if rate.judge and judges[1:]:
            rows.append(ChartRow(judge_name(overview, rate.judge), rate, rate.label))
        else:
            rows.append(ChartRow(rate.label.capitalize(), rate, emphasis=emphasis))
    judged = "" if judges[1:] else f", judged by {judge_name(overview, judges[0])}"
    return Chart(
        f"How often {pair.model} beats {pair.opponent}{judged}",
        "Judge and estimate" if judges[1:] else "Estimate",
        "Win rate",
        "Win rate (%)",
        "percent",
        rows,
        origin=0.5,
        sides=("behind", "ahead"),
        notes=["A tie counts half."],
    )


def _scores(overview: Overview, result: ScoreResult) -> Chart:
    is_corrected = bool(estimated(result.corrected))
    scores = [*result.corrected] if is_corrected else [*largest_first(result.raw)]
    rows = [
        ChartRow(
            row.model,
            row,
            _under(overview, row.judge) if row.judge else "",
            _raw(row) if isinstance(row, CorrectedRow) else None,
            {"All criteria pass": "" if row.all_pass is None else amount(row.all_pass, "percent")},
        )
        for row in scores
    ]
    over = " over all criteria" * any(row.all_pass is not None for row in scores)
    how = "corrected by the labels" if is_corrected else "as judged"
    return Chart(
        f"Each candidate's {result.noun}{over}, {how}",
        "Candidate",
        "Corrected" if is_corrected else "Raw",
        "Pass rate (%)" if result.pass_fail else "Mean score, on the judge's scale",
        "percent" if result.pass_fail else "score",
        rows,
        beside="Raw" * is_corrected,
        notes=[result.lead_in_words],
        top=100,
    )


def _separate_pairs(overview: Overview, rates: Iterable[WinRate]) -> Chart:
    rows = [
        ChartRow(r.model, r, f"against {r.opponent}, under {judge_name(overview, r.judge)}")
        for r in rates
    ]
    return Chart(
        "The winner of each pair, as judged",
        "Candidate",
        "Win rate",
        "Win rate (%)",
        "percent",
        rows,
        origin=0.5,
        notes=["The pairs cannot be compared with each other."],
        top=20,
    )


def _board(overview: Overview, board: Sequence[Standing]) -> Chart:
    rows = [
        ChartRow(
            row.model,
            row,
            _FAVOURED * bool(row.unmeasured_judges),
            cells={"Rank (95% CI)": _rank(row)},
        )
        for row in board
    ]
    notes = []
    if any(row.unmeasured_judges for row in board):
        notes.append(f"One that {_FAVOURED} is kin to a judge whose favour could not be estimated.")
    if absent := sorted({*overview.report.candidates} - {row.model for row in board}):
        notes.append(f"It leaves out {listing(absent, 6)}, which could not be ranked.")
    is_corrected = bool(where(board, board="corrected"))
    result = overview.scores or overview.ranking
    is_contradicted = result and result.contradictions and not is_corrected
    return Chart(
        overview.board_caption,
        "Candidate",
        "Win rate" if is_corrected else "Score",
        "Corrected win rate (%)" if is_corrected else "Chance of beating an average model (%)",
        "percent",
        rows,
        origin=0.5,
        notes=notes,
        warnings=["The labels contradict this ranking."] if is_contradicted else [],
    )


def _leaderboard(overview: Overview) -> Chart | None:
    """The board to quote, beside the naive one if favour for kin was removed from it."""
    report, board = overview.report, overview.quoted_board
    is_one_pair = overview.head_to_head and not overview.is_adjusted and not report.datasets[1:]
    # There the win rates are the ranking, and a second figure for them would only confuse.
    if is_one_pair or (overview.ranking and overview.ranking.is_in_pairs):
        return _summary(overview)
    found = replace(_board(overview, board), title="Leaderboard")
    if where(board, board="corrected"):
        return replace(found, notes=[*found.notes, overview.label_basis])
    basis = ", from which of two responses has the higher score and from no labels"
    scale = f"These are Bradley-Terry probabilities{basis * bool(overview.scores)}."
    notes = [*found.notes, scale, overview.adjustment]
    if not overview.is_adjusted:
        return replace(found, measure="As judged", notes=notes)
    naive = by(estimated(where(report.overall(report.leaderboard), board="naive")), "model")
    # A score is relative to the others on its board, so both boards must rank the same models.
    if len(naive) != len(estimated(board)):
        return replace(found, measure="Adjusted", notes=notes)
    notes.append("The naive score leaves that favour in.")
    rows = [row._replace(beside=naive.get(row.name)) for row in found.rows]
    return replace(found, rows=rows, measure="Adjusted", beside="Naive", notes=notes)


def _judges(overview: Overview) -> Chart:
    """The estimate behind each judge's grade."""
    effects = overview.effects if len(overview.effects) <= 12 else estimated(overview.effects)
    rows = [
        ChartRow(
            judge_name(overview, row.judge),
            row,
            row.basis,
            cells={
                "Grade": GRADES[row.grade],
                "At most": "" if row.bound is None else upper_bound(row.bound),
            },
            emphasis="flagged" * (row.grade == "favours_kin"),
        )
        for row in effects
    ]
    return Chart(
        f"The {overview.effect_noun} that each judge adds to its kin",
        "Judge",
        "Points",
        "Favour for kin (percentage points)",
        "points",
        rows,
        origin=0,
        sides=("harder on kin", "favours kin"),
        notes=[
            "Points are percentage points. At most is the largest favour that the data allow.",
            overview.panel,
            overview.by_chance,
        ],
        title="Favour for kin",
    )


def _rank(row: Standing) -> str:
    return f"{row.rank} ({row.rank_low}{DASH}{row.rank_high})" if row.rank else ""


def _raw(row: CorrectedRow) -> Row:
    return Row(dataset=row.dataset, value=row.raw, low=row.raw_low, high=row.raw_high)


def _under(overview: Overview, judge: str) -> str:
    return f"under {judge_name(overview, judge)}" if overview.report.judges[1:] else ""


def source(overview: Overview) -> str:
    """Return the data behind a figure, in a line."""
    judges = [judge_name(overview, judge) for judge in overview.report.judges]
    counts = overview.counts
    facts = [f"Judged by {listing(judges)}", *counts[1:]] if 0 < len(judges) <= 3 else counts
    return " \N{MIDDLE DOT} ".join([*facts, f"voirdire {overview.report.settings.version}"])


CHARTS: dict[str, Callable[[Overview], Chart | None]] = {
    "summary": _summary,
    "leaderboard": _leaderboard,
    "judges": _judges,
}
