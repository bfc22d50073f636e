"""A report on two candidates, read as an A/B test: one model's win rate against the other."""

from dataclasses import dataclass
from typing import Literal

from voirdire.report.row_filters import distinct, estimated, where
from voirdire.report.rows import Row
from voirdire.report.schema import ReportData
from voirdire.report.score_result import score_result
from voirdire.report.win_rate_rows import CorrectedWinRate

Kind = Literal["raw", "corrected", "length", "style"]

LABELS: dict[Kind, str] = {
    "raw": "raw",
    "corrected": "corrected by labels",
    "length": "length-controlled",
    "style": "length- and style-controlled",
}


class Rate(Row):
    """One estimate of the model's win rate."""

    judge: str | None
    """Null for the corrected rate, which uses all the judges."""
    kind: Kind

    @property
    def label(self) -> str:
        return LABELS[self.kind]

    @property
    def side(self) -> int:
        """1 if the confidence interval lies above one half, -1 if below, and otherwise 0."""
        if self.low is None or self.high is None:
            return 0
        return (self.low > 0.5) - (self.high < 0.5)


@dataclass(frozen=True)
class HeadToHead:
    model: str
    """The candidate that is kin to a judge if only one is, and otherwise the judges' favourite."""
    opponent: str
    rates: list[Rate]
    """The corrected rate, each judge's raw one, and then the controlled ones."""

    @property
    def corrected(self) -> Rate | None:
        return next(iter(where(self.rates, kind="corrected")), None)


def head_to_head(report: ReportData) -> HeadToHead | None:
    """Return the A/B result, or None unless a judge has compared exactly two candidates."""
    if len(report.candidates) != 2 or score_result(report):
        return None
    rates = {model: _rates(report, model) for model in report.candidates}
    if not all(rates.values()):
        return None
    kin = distinct(where(report.lineage, kin=True), "model")
    model = max(kin or rates, key=lambda m: sum(r.value or 0 for r in where(rates[m], kind="raw")))
    [opponent] = rates.keys() - {model}
    return HeadToHead(model, opponent, rates[model])


def corrected_win_rates(report: ReportData) -> list[CorrectedWinRate]:
    """Return the rows that use all the judges. Up to 0.2 only a lone judge's rows did."""
    rows = report.overall(report.corrected_win_rates)
    alone = where(rows, reason=None) if len(report.judges) == 1 else []
    return where(rows, judge=None) or alone


def _rates(report: ReportData, model: str) -> list[Rate]:
    corrected = where(estimated(corrected_win_rates(report)), model=model)
    raw = estimated(where(report.overall(report.win_rates), model=model))
    controlled = where(report.overall(report.controlled_win_rates), model=model)
    scored = where(report.overall(report.win_rates_scores), model=model)
    raw += [row for row in scored if not where(raw, judge=row.judge)]
    rates = [_rate(row, "corrected", None) for row in corrected]
    rates += [_rate(row, "raw", row.judge) for row in sorted(raw, key=lambda row: row.judge)]
    return rates + [_rate(row, row.control, row.judge) for row in estimated(controlled)]


def _rate(row: Row, kind: Kind, judge: str | None) -> Rate:
    return Rate(judge=judge, kind=kind, **row.model_dump(include=set(Row.model_fields)))
