"""A report's leaderboards, read as a decision: which model is ahead, and what that rests on."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from voirdire.report.formatting import listing
from voirdire.report.row_filters import by, estimated, grouped, where
from voirdire.report.rows import Standing, WinRate
from voirdire.report.schema import ReportData

_UNEVEN_ORDER = 0.2


@dataclass(frozen=True)
class Ranking:
    """Each board has only its ranked models, best first."""

    naive: list[Standing]
    judged: list[Standing]
    """The adjusted board. A report from before there was one has the naive board."""
    corrected: list[Standing]
    """Empty unless the labels correct every model's win rate."""
    contradictions: dict[str, list[str]]
    """Each model that the labels put significantly ahead of some that the judges rank above it."""
    separate: list[WinRate]
    """If the board leaves models out: the winner's rate in each pair where one met no other."""

    @property
    def board(self) -> list[Standing]:
        """The board that answers which model is ahead."""
        return self.corrected or self.judged

    @property
    def is_in_pairs(self) -> bool:
        """Whether the models met only in separate pairs, so that a board of two says little."""
        return bool(self.separate) and len(self.naive) == 2 and not self.corrected

    @property
    def lost_leads(self) -> dict[str, list[str]]:
        """The leads that are significant only while the judges' favour for their kin is left in."""
        return {row.model: row.lost_leads for row in self.judged if row.lost_leads}

    @property
    def is_order_uneven(self) -> bool:
        """Whether one of the first two models was shown first far more often than the other."""
        one, other = (by(self.naive, "model")[row.model] for row in self.judged[:2])
        if one.shown_first is None or other.shown_first is None:
            return False
        by_chance = 2 / math.sqrt(min(one.n, other.n))
        return abs(one.shown_first - other.shown_first) > _UNEVEN_ORDER + by_chance


def ranking(report: ReportData) -> Ranking | None:
    """Return the ranking, or None if no two models were compared."""
    rows = estimated(report.overall(report.leaderboard))
    naive, adjusted, corrected = (where(rows, board=b) for b in ("naive", "adjusted", "corrected"))
    overtakes = {row.model: row.overtakes for row in rows if row.overtakes}
    rates = report.overall(report.win_rates) if len(naive) < len(report.candidates) else []
    separate = [row for row in rates if row.opponent and (row.value or 0) >= 0.5]
    return Ranking(naive, adjusted or naive, corrected, overtakes, separate) if naive[1:] else None


def contenders(board: list[Standing]) -> list[str]:
    """Return the models that the first is not significantly ahead of."""
    return board[0].contenders or board[0].tied_with


def baselines(rates: Iterable[WinRate]) -> dict[str, str]:
    """Return, by judge, the model that was in every one of its votes, against several others.

    Its own win rate is against all of those, so it cannot be ranked with theirs.
    """
    found = {}
    for judge, rows in grouped((row for row in rates if row.n), "judge").items():
        most = max(rows, key=lambda row: row.n)
        if len(rows) > 2 and 2 * most.n == sum(row.n for row in rows):
            found[judge] = most.model
    return found


def ranks_among(board: Iterable[Standing], models: Collection[str]) -> dict[str, int]:
    """Return the ranks that these models would have on a board that held only them."""
    ranks = {row.model: row.rank for row in board if row.rank and row.model in models}
    ordered = sorted(ranks.values())
    return {model: 1 + ordered.index(rank) for model, rank in ranks.items()}


def leads_in_words(leads: dict[str, list[str]]) -> list[str]:
    """Return a phrase for each leading model, as in `a over b and c`."""
    return [f"{model} over {listing(others, len(others))}" for model, others in leads.items()]
