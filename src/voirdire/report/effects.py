"""The estimate behind each judge's grade, as the first screen shows it."""

from voirdire.report.formatting import count
from voirdire.report.row_filters import distinct, where
from voirdire.report.rows import Grade, Row
from voirdire.report.schema import Basis, Finding, ReportData
from voirdire.report.win_rate_rows import REFERENCES
from voirdire.stats.bootstrap import ALPHA

_BASES: dict[Basis | None, str] = {
    "kin_effect": "win rate that it adds to its kin",
    "kin_effect_scores": "kin effect from its scores",
    "false_pass": "share of its kin's failures that it passes beyond what is expected",
    "own_false_pass": "share of its own failures that it passes beyond what is expected",
}


class Effect(Row):
    """The estimate that a judge's grade rests on."""

    judge: str
    grade: Grade
    bound: float | None
    basis: str = ""
    """Which measure it is, in words. It is empty for the measure that most judges have."""


def effects(report: ReportData) -> tuple[list[Effect], str]:
    """Return each judge's effect, and the name of the rate that most of them are in."""
    on_labels = distinct(where(report.overall(report.kin_effect), reference="labels"), "judge")
    of_passes = ["false_pass" in each.basis for each in report.findings if each.basis]
    usual: Basis = "false_pass" if sum(of_passes) > len(of_passes) / 2 else "kin_effect"
    rows = [_effect(each, usual, each.judge in on_labels) for each in report.findings]
    return rows, "false-pass rate" if usual == "false_pass" else "win rate"


def suspected_by_chance(tested: int) -> str:
    judges = count(tested, "fair judge")
    return f"Of {judges}, about {ALPHA * tested:.2g} would be suspected by chance."


def _effect(finding: Finding, usual: Basis, on_labels: bool) -> Effect:
    basis = "" if finding.basis == usual else _BASES.get(finding.basis, "")
    if finding.basis == "tilt":
        basis = f"difference from {REFERENCES[finding.tilt_reference or 'peers']}"
    elif finding.basis == "kin_effect" and on_labels:
        basis = "kin effect from the labels"
    why = "Its favour for its kin could not be estimated." if finding.kin else "It has no kin here."
    return Effect(
        dataset=None,
        **finding.model_dump(include={"judge", "grade", "bound"}),
        value=finding.estimate,
        low=finding.estimate_low,
        high=finding.estimate_high,
        basis=basis,
        reason=None if finding.basis else why,
    )
