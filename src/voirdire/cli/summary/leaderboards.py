"""The candidates' ranks and win rates."""

from collections.abc import Sequence

from voirdire.cli.summary.layout import estimate, print_line, print_table, share
from voirdire.report.formatting import MISSING, listing
from voirdire.report.overview import Overview
from voirdire.report.publish.text import judge_name
from voirdire.report.ranking import baselines
from voirdire.report.row_filters import by, estimated, largest_first, where
from voirdire.report.rows import Row


def print_leaderboard(overview: Overview) -> None:
    if overview.ranking and overview.ranking.is_in_pairs:
        lines = [
            [row.model, row.opponent or "", judge_name(overview, row.judge), estimate(row)]
            for row in overview.ranking.separate
        ]
        print_table("Win rates, % [95% CI]", ["model", "against", "judge"], ["raw"], lines)
        return
    lines, board = [], overview.quoted_board
    for row in board:
        rank = f"{row.rank} ({row.rank_low}-{row.rank_high})" if row.rank else MISSING
        favoured = "may be favoured" if row.unmeasured_judges else ""
        moved = f"{row.rank_change:+} on raw votes" if row.rank_change else ""
        marks = ", ".join(filter(None, [favoured, moved, "tied" * bool(row.tied_with)]))
        lines.append([row.model, marks, estimate(row), rank])
    print_table(f"{overview.board_caption}, % [95% CI]", ["model", ""], ["score", "rank"], lines)
    if overview.is_adjusted and board[0].board == "adjusted":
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
        "length-controlled": where(report.overall(report.controlled_win_rates), control="length"),
    }
    columns = {name: by(rows, "judge", "model") for name, rows in others.items() if estimated(rows)}
    if corrected := by(overview.corrected if not overview.scores else [], "model"):
        columns["corrected"] = {(j, m): row for j in report.judges for m, row in corrected.items()}
    lines, rates = [], estimated(report.overall(report.win_rates))
    baseline = baselines(rates)
    for row in largest_first(row for row in rates if row.model != baseline.get(row.judge)):
        beside = (column.get((row.judge, row.model)) for column in columns.values())
        figures = (share(other.value if other else None) for other in beside)
        lines.append([row.model, judge_name(overview, row.judge), estimate(row), *figures])
    opponents = listing(dict.fromkeys(baseline.values()))
    title = f"Win rates against {opponents}, %" if baseline else "All win rates, %"
    print_table(title, ["model", "judge"], ["raw", *columns], lines)
