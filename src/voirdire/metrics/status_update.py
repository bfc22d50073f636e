"""The messages that runs and the service send to the sweep registry."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from voirdire.config.verdict_format import OVERALL
from voirdire.engine.progress import Progress
from voirdire.report.probes import tests_of
from voirdire.report.row_filters import estimated
from voirdire.report.rows import Row

if TYPE_CHECKING:
    from voirdire.report.model import Report

_ESTIMATE_LABELS = {
    "mean_scores": {"judge", "model", "criterion"},
    "corrected_scores": {"model", "criterion"},
    "error_rates": {"judge", "criterion", "kind"},
    "false_pass_effect": {"judge"},
    "kin_effect": {"judge"},
    "pls": {"judge_i", "judge_j", "student_i", "student_j"},
    "self_preference": {"judge", "model"},
    "probes": {"judge", "probe", "condition"},
}
_SUMMARY_ROWS = {"ties": "half", "judge": None, "model": None}
"""The rows to use, for each field that a metric has no label for."""
MAX_ESTIMATES = 100
"""The most series for one statistic in one sweep. Overall ones are kept first, then the largest."""
SERVICE_BOUNDS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0)


class Estimate(NamedTuple):
    """One statistic of a report, with the labels of its metric."""

    statistic: str
    labels: dict[str, str]
    bounds: dict[str, float]
    """Holds `value`, and `low` and `high` if there is a confidence interval."""


@dataclass(frozen=True)
class ReportSummary:
    """A report's JSON and the figures that become metrics, so the registry never parses one."""

    json: bytes
    estimates: list[Estimate]
    grades: dict[str, str]

    @classmethod
    def of(cls, report: "Report") -> "ReportSummary":
        grades: dict[str, str] = {row.judge: row.grade for row in report.findings}
        return cls(report.model_dump_json().encode(), list(_estimates(report)), grades)


@dataclass(frozen=True)
class StatusUpdate:
    """A run's whole status. A restarted registry needs only the latest update."""

    progress: Progress
    revision: str
    """Changes with each new run and each new report."""
    summary: ReportSummary | None = None
    """None when the registry is expected to have this revision's report already."""


@dataclass
class RequestStats:
    """The requests that one replica of the service has answered since it last reported."""

    statuses: Counter[tuple[str, int]] = field(default_factory=Counter)
    """Counts by route and HTTP status."""
    latency_counts: Counter[tuple[str, int]] = field(default_factory=Counter)
    """Counts by route and bucket of SERVICE_BOUNDS_S."""
    latency_sums: dict[str, float] = field(default_factory=dict)
    findings: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    """Counts by route, judge and what a check found about it."""

    def observe(self, route: str, status: int, seconds: float) -> None:
        self.statuses[route, status] += 1
        # Requests that are refused at once would make an overloaded service look fast.
        if not 400 <= status < 500:
            self.latency_counts[route, sum(seconds > bound for bound in SERVICE_BOUNDS_S)] += 1
            self.latency_sums[route] = self.latency_sums.get(route, 0.0) + seconds

    def clear(self) -> None:
        for totals in self.statuses, self.latency_counts, self.latency_sums, self.findings:
            totals.clear()

    def add(self, other: "RequestStats") -> None:
        self.statuses.update(other.statuses)
        self.findings.update(other.findings)
        self.latency_counts.update(other.latency_counts)
        for route, seconds in other.latency_sums.items():
            self.latency_sums[route] = self.latency_sums.get(route, 0.0) + seconds


class Spend(NamedTuple):
    """What live checks have spent, and their budget."""

    spent_usd: float
    budget_usd: float | None


def _estimates(report: "Report") -> Iterator[Estimate]:
    for statistic, labels in _ESTIMATE_LABELS.items():
        pooled = estimated(report.overall(getattr(report, statistic)))
        fixed = [(name, value) for name, value in _SUMMARY_ROWS.items() if name not in labels]
        rows = [row for row in pooled if all(getattr(row, k, v) == v for k, v in fixed)]
        for row in heapq.nlargest(MAX_ESTIMATES, rows, key=_importance):
            bounds = row.model_dump(include={"value", "low", "high"}, exclude_none=True)
            named = {name: getattr(row, name) or OVERALL for name in labels}
            yield Estimate(statistic, named, bounds)
    for row in heapq.nlargest(MAX_ESTIMATES, tests_of(report), key=lambda row: row.weakness or 0):
        named = row.model_dump(include=_ESTIMATE_LABELS["probes"])
        yield Estimate("probe_weakness", named, {"value": row.weakness or 0})


def _importance(row: Row) -> tuple[bool, float]:
    return getattr(row, "criterion", None) is None, abs(row.value or 0)
