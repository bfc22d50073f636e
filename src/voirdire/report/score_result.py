"""A report on single responses, read as a decision: how good each model is, and which is ahead."""

from dataclasses import dataclass
from statistics import fmean

from voirdire.report.formatting import number, percent, points
from voirdire.report.row_filters import distinct, estimated, grouped, largest_first, where
from voirdire.report.rows import Row
from voirdire.report.schema import ReportData
from voirdire.report.score_rows import CorrectedScore, MeanScore, ScoreDifference
from voirdire.stats.bootstrap import ALPHA


@dataclass(frozen=True)
class ScoreResult:
    models: list[str]
    """The models that can be ranked, best first."""
    raw: list[MeanScore]
    """Each judge's overall mean for each model."""
    corrected: list[CorrectedScore]
    """The overall rows of all the judges together, best first. Empty with no labels."""
    differences: list[ScoreDifference]
    """The first model less each of the others, overall and on each criterion."""
    contradictions: dict[str, list[str]]
    """Each model that the labels put significantly ahead of some that the judges score higher."""

    @property
    def is_corrected(self) -> bool:
        """Whether the ranking rests on labels."""
        return {*self.models} <= {*distinct(estimated(self.corrected), "model")}

    @property
    def pass_fail(self) -> bool:
        return all(row.pass_fail for row in estimated(self.corrected) or self.raw)

    @property
    def noun(self) -> str:
        return "pass rate" if self.pass_fail else "mean score"

    @property
    def lead(self) -> ScoreDifference | None:
        """The first model's least certain lead. If that is settled, all are."""
        overall = estimated(where(self.differences, criterion=None))
        return min(overall, key=lambda row: row.low or 0, default=None)

    @property
    def by_criterion(self) -> list[ScoreDifference]:
        rival = self.lead.other if self.lead else None
        return [row for row in where(self.differences, other=rival) if row.criterion]

    @property
    def behind_on(self) -> list[str]:
        """The criteria on which the first model is significantly behind its closest rival."""
        behind = (row for row in self.by_criterion if row.ahead == row.other)
        return [row.criterion or "" for row in behind if row.q is not None and row.q < ALPHA]

    def shown(self, value: float | None, digits: int = 1) -> str:
        """Format a pass rate or a mean score."""
        return (
            percent(value, digits) if self.pass_fail else number(value, digits + 1 + (not digits))
        )

    def bare(self, value: float | None, digits: int = 1, signed: bool = False) -> str:
        """The same with no unit, as for the end of an interval or for a difference."""
        if self.pass_fail:
            return points(value, digits, signed)
        return number(value, digits + 1 + (not digits), signed)

    def span(self, row: Row, digits: int = 1, signed: bool = False) -> str:
        return " to ".join(self.bare(end, digits, signed) for end in (row.low, row.high))

    @property
    def lead_in_words(self) -> str:
        if (lead := self.lead) is None:
            return ""
        basis = "Corrected by the labels" if lead.corrected else "With no correction"
        size = self.bare(lead.value, signed=True) + " points" * self.pass_fail
        return (
            f"{basis}, {lead.model} less {lead.other} is {size} "
            f"(95% CI {self.span(lead, signed=True)})."
        )


def score_result(report: ReportData) -> ScoreResult | None:
    """Return the result, unless the report is better read through pairs or a leaderboard."""
    raw = estimated(where(report.overall(report.mean_scores), criterion=None))
    if not raw or any(dataset.judgments for dataset in report.datasets):
        return None
    corrected = where(report.overall(report.corrected_scores), judge=None, criterion=None)
    corrected = largest_first(corrected)
    differences, scored = report.overall(report.score_differences), grouped(raw, "model")
    models: list[str] = distinct(estimated(corrected), "model")
    if len(models) < min(len(scored), 2):
        has_pairs = bool(estimated(report.win_rates_scores))
        by_pairs = has_pairs and not (corrected or all(row.pass_fail for row in raw))
        by_pair_labels = estimated(report.corrected_win_rates) and not report.error_rates
        # A leaderboard can remove a panel's favour for kin, and compare what judges scored apart.
        is_complete = len(raw) == len(scored) * len(report.judges)
        has_panel = len(report.judges) > 1 and where(report.lineage, kin=True)
        needs_board = len(scored) > 2 and (has_panel or not is_complete)
        if needs_board or by_pairs or by_pair_labels:
            return None
        models = sorted(scored, key=lambda m: -fmean(row.value or 0 for row in scored[m]))
        if where(differences, model=models[-1], criterion=None, ahead=models[-1]):
            models.reverse()
    own = [row for row in where(differences, model=models[0]) if row.other in models]
    reversed_ = (
        row
        for row in where(differences, criterion=None, corrected=True)
        if row.ahead == row.model and (row.raw or 0) < 0 and (row.q or 0) < ALPHA
    )
    contradictions = {m: distinct(rows, "other") for m, rows in grouped(reversed_, "model").items()}
    result = ScoreResult(models, raw, corrected, own, contradictions)
    return result if len(models) == 1 or result.lead else None
