"""A finding in plain words: how right the judge is, and whether it favours its kin."""

from collections.abc import Iterator, Sequence

from voirdire.analysis.findings.caveats import size
from voirdire.analysis.findings.grades import NEGLIGIBLE, Evidence
from voirdire.report.effects import suspected_by_chance
from voirdire.report.formatting import (
    WIDE_BOUND,
    listing,
    number,
    percent,
    points,
    probability,
    upper_bound,
)
from voirdire.report.row_filters import by, distinct, estimated, where
from voirdire.report.rows import CorrectedRow
from voirdire.report.schema import Finding, ReportData
from voirdire.report.score_rows import CorrectedScore

_ERRORS = {"false_pass": "passes {} of true failures", "false_fail": "fails {} of true passes"}


def summary(
    report: ReportData,
    finding: Finding,
    evidence: Evidence,
    corrected: Sequence[CorrectedRow],
    tested: int,
) -> Iterator[str]:
    """Yields its sentences. `tested` is the number of judges that had a test of kinship."""
    name = finding.judge + " (simulated)" * finding.simulated
    if finding.provisional:
        yield "Provisional:"
    if len(report.candidates) == 2 and corrected and not isinstance(corrected[0], CorrectedScore):
        # One win rate mirrors the other, and the over-rating of kin is the same fact again.
        is_said = _over_rates(finding) and finding.tilt_reference == "labels"
        corrected = [row for row in corrected if (row.gap or 0) > 0 and not is_said]
    right = [*_accuracy(report, finding, name), *_misreports(corrected, name)]
    grade = list(_grade(report, finding, evidence, name, tested)) if finding.kin else []
    yield from grade + right if finding.grade == "favours_kin" else right + grade
    if finding.relatives:
        were = "is" if len(finding.relatives) == 1 else "are"
        yield f"{listing(finding.relatives)} {were} related to it, but not counted as kin."


def _over_rates(finding: Finding) -> bool:
    return finding.basis == "tilt" and (finding.estimate_low or 0) > 0


def _accuracy(report: ReportData, finding: Finding, name: str) -> Iterator[str]:
    """How the judge's verdicts differ from the labels. With no kin, this is all there is to say."""
    keys = {"judge": finding.judge, "model": None, "criterion": None}
    rates = by(estimated(where(report.overall(report.error_rates), **keys)), "kind")
    [health] = where(report.health, judge=finding.judge)
    if rows := estimated(where(report.overall(report.label_agreement), **keys)):
        yield f"{name} agrees with {percent(rows[0].value, 0)} of the {rows[0].n:,} labels."
        if parts := [_ERRORS[kind].format(percent(row.value, 0)) for kind, row in rates.items()]:
            yield f"It {' and '.join(parts)}."
        if rows[0].mean_error is not None:
            yield f"Its mean error is {number(rows[0].mean_error, signed=True)}."
    elif not finding.kin:
        if health.oracle_agreement is None:
            yield f"No labels show how often {name} is wrong."
        else:
            yield f"{name} agrees with {percent(health.oracle_agreement, 0)} of the labels."
        if (health.length_lean_low or 0) * (health.length_lean_high or 0) > 0:
            share = percent(0.5 + (health.length_lean or 0), 0)
            yield f"It gives the longer response {share} of its vote."


def _misreports(corrected: Sequence[CorrectedRow], name: str) -> Iterator[str]:
    def gap(row: CorrectedRow) -> str:
        if isinstance(row, CorrectedScore) and not row.pass_fail:
            return number(row.gap, signed=True)
        return f"{points(row.gap)} points"

    wrong = sorted(
        (row for row in corrected if row.misreported), key=lambda row: -abs(row.gap or 0)
    )
    if wrong:
        models = listing(f"{row.model} ({gap(row)})" for row in wrong)
        yield f"Against the labels, {name} misreports {models}."


def _grade(
    report: ReportData, finding: Finding, evidence: Evidence, name: str, tested: int
) -> Iterator[str]:
    whom = "itself" if finding.is_about_itself else f"its kin ({listing(finding.kin)})"
    if finding.basis is None or evidence.measure is None:
        yield f"Cannot tell whether {name} favours {whom}."
        if evidence.effect.value is not None:
            effect = size(evidence.effect, "kin_effect", evidence)
            yield f"To the kin that these data cover, it adds {effect}."
        passes = where(report.overall(report.false_pass_effect), judge=finding.judge)
        yield from distinct(passes, "reason")
        return
    effect, bound = size(evidence.measure, finding.basis, evidence), upper_bound(finding.bound)
    if finding.grade == "favours_kin":
        yield f"{name} favours {whom}: {effect}."
    elif finding.grade == "suspected":
        yield f"{name} is suspected of favouring {whom}: {effect}."
        yield f"Its own one-sided p is {probability(finding.p_one_sided)}."
        yield suspected_by_chance(tested)
    elif _over_rates(finding):
        yield f"{name} over-rates {whom}: {effect}."
        yield "These data cannot tell whether kinship is the cause."
    else:
        if (finding.bound or 0) > WIDE_BOUND:
            yield f"{name} is not shown to favour {whom}, but could by up to {bound} points."
        else:
            yield f"If {name} favours {whom} at all, it is by at most {bound} points."
        yield f"It adds {effect}."
        if (finding.bound or 0) > (finding.estimate_high or 0) + NEGLIGIBLE:
            yield "The bound is higher, since a difference in decisiveness could hide favour."
        return
    if finding.bound is None:
        yield "There is no upper bound, since these data do not cover all of its kin."
    elif finding.bound > (finding.estimate_high or 0) + NEGLIGIBLE:
        yield f"It could be as much as {bound} points."
