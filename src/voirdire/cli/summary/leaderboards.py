"""The candidates' ranks and win rates."""

from collections.abc import Sequence

from voirdire.cli.summary.layout import estimate, judge_label, print_line, print_table, share
from voirdire.report.formatting import MISSING
from voirdire.report.overview import Overview
from voirdire.report.row_filters import by, estimated, largest_first, where
from voirdire.report.rows import Row


def print_leaderboard(overview: Overview) -> None:
    if overview.head_to_head or overview.scores or not overview.leaderboard:
        return
    lines = []
    for row in overview.leaderboard:
        rank = f"{row.rank} ({row.rank_low}-{row.rank_high})" if row.rank else MISSING
        favoured = "may be favoured" if row.unmeasured_judges else ""
        moved = f"{row.rank_change:+} on naive" if row.rank_change else ""
        marks = ", ".join(filter(None, [favoured, moved, "tied" * bool(row.tied_with)]))
        lines.append([row.model, marks, estimate(row), rank])
    title = f"{overview.leaderboard[0].board.capitalize()} leaderboard, % against an average model"
    print_table(title, ["model", ""], ["score", "rank"], lines)
    print_line(overview.adjustment, "dim")


def print_win_rates(overview: Overview) -> None:
    """Print win rates, unless an A/B result or a panel's complete leaderboard stands for them."""
    report = overview.report
    weighted = estimated(report.overall(report.weighted_win_rates))
    ranked = len(report.judges) > 1 and all(row.rank for row in overview.leaderboard)
    if not weighted and (overview.head_to_head or ranked):
        return
    others: dict[str, Sequence[Row]] = {
        "Arena-Hard": weighted,
        "corrected": estimated(report.overall(report.corrected_win_rates)),
        "length-controlled": where(report.overall(report.controlled_win_rates), control="length"),
    }
    columns = {name: by(rows, "judge", "model") for name, rows in others.items() if estimated(rows)}
    lines = []
    for row in largest_first(estimated(report.overall(report.win_rates))):
        beside = (column.get((row.judge, row.model)) for column in columns.values())
        figures = (share(other.value if other else None) for other in beside)
        lines.append([row.model, judge_label(overview, row.judge), estimate(row), *figures])
    print_table("Win rates, %", ["model", "judge"], ["raw", *columns], lines)
