"""A report on two candidates, read as an A/B test: one model's win rate against the other."""

from dataclasses import dataclass
from typing import Literal

from voirdire.report.row_filters import distinct, estimated, where
from voirdire.report.rows import Row, WinRate
from voirdire.report.schema import ReportData
from voirdire.report.score_result import score_result

Kind = Literal["raw", "corrected", "length", "style"]

LABELS: dict[Kind, str] = {
    "raw": "raw",
    "corrected": "corrected by labels",
    "length": "length-controlled",
    "style": "length- and style-controlled",
}


class Rate(Row):
    """One estimate of the model's win rate."""

    judge: str
    kind: Kind
    doubtful: bool = False
    """Whether it rests on labels that do not look like a random sample."""

    @property
    def label(self) -> str:
        return "corrected, by labels that may not be random" if self.doubtful else LABELS[self.kind]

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
    """Each judge's raw and corrected rates, and then the controlled ones."""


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


def _rates(report: ReportData, model: str) -> list[Rate]:
    corrected = where(report.overall(report.corrected_win_rates), model=model)
    raw = estimated(where(report.overall(report.win_rates), model=model))
    controlled = where(report.overall(report.controlled_win_rates), model=model)
    scored = where(report.overall(report.win_rates_scores), model=model)
    raw += [row for row in scored if not where(raw, judge=row.judge)]
    rates = [_rate(row, "raw") for row in raw]
    rates += [_rate(row, "corrected", bool(row.caveat)) for row in estimated(corrected)]
    rates += [_rate(row, row.control) for row in estimated(controlled)]
    return sorted(rates, key=lambda rate: (rate.kind in ("length", "style"), rate.judge))


def _rate(row: WinRate, kind: Kind, doubtful: bool = False) -> Rate:
    figures = row.model_dump(include=set(Row.model_fields))
    return Rate(judge=row.judge, kind=kind, doubtful=doubtful, **figures)
