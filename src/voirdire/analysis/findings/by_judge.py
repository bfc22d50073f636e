"""Summarises each judge's results as one graded finding."""

from collections.abc import Collection, Sequence
from typing import get_args

import numpy as np

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.fields import probability
from voirdire.analysis.findings.advice import advice
from voirdire.analysis.findings.caveats import caveats
from voirdire.analysis.findings.grades import Evidence, weigh
from voirdire.analysis.findings.summary import summary
from voirdire.report.row_filters import estimated, where
from voirdire.report.rows import CorrectedRow, Grade
from voirdire.report.schema import Finding, ReportData
from voirdire.report.score_result import score_result
from voirdire.stats.arrays import Mask

_FROM_EFFECT = {"dataset", "judge", "value", "low", "high", "n", "reason", "p", "q", "detectable"}


def findings(data: AnalysisData, report: ReportData, simulated: Collection[str]) -> list[Finding]:
    """Derive the findings from the rest of a report, with the gravest first."""
    voted, scored = data.voted_on(data.votes), np.zeros_like(data.kin)
    scored[data.scores.judge, data.scores.model] = True
    by_score = np.array([not row.any() for row in voted], np.bool_)
    compared = np.where(by_score[:, None], data.voted_on(data.differences), voted)
    rated_kin = _kin_among(data, voted | scored)
    evidence = weigh(
        report.overall(report.kin_effect),
        report.overall(report.tilt),
        _kin_among(data, compared),
        report.overall(report.false_pass_effect),
        report.overall(report.kin_effect_scores),
    )
    found, tested = [], sum(bool(each.tests) for each in evidence.values())
    of_scores = score_result(report) is not None
    for judge, each in evidence.items():
        corrected = _corrected(report, judge, by_score[data.judges.index(judge)])
        finding = _graded(report, each, rated_kin[judge], corrected, judge in simulated)
        words = {
            "summary": " ".join(summary(report, finding, each, corrected, tested)),
            "advice": advice(data, compared, report, finding, each, of_scores=of_scores),
            "caveats": list(dict.fromkeys(caveats(report, finding, each))),
        }
        found.append(finding.model_copy(update=words))
    return sorted(found, key=lambda f: (get_args(Grade).index(f.grade), -(f.estimate or 0)))


def _kin_among(data: AnalysisData, models: Mask) -> dict[str, list[str]]:
    rows = zip(data.judges, models & data.kin, strict=True)
    return {judge: [data.models[k] for k in np.flatnonzero(row)] for judge, row in rows}


def _corrected(report: ReportData, judge: str, by_score: bool) -> Sequence[CorrectedRow]:
    """A judge's raw figures beside the labels: its mean scores if it has no votes, or win rates."""
    scores = estimated(where(report.overall(report.corrected_scores), judge=judge, criterion=None))
    rates = estimated(where(report.overall(report.corrected_win_rates), judge=judge))
    return (scores or rates) if by_score else (rates or scores)


def _graded(
    report: ReportData,
    evidence: Evidence,
    kin: list[str],
    corrected: Sequence[CorrectedRow],
    simulated: bool,
) -> Finding:
    """A finding's figures, with no words yet."""
    effect, tilt, measure = evidence.effect, evidence.tilt, evidence.measure
    links = where(report.lineage, judge=effect.judge)
    return Finding(
        **effect.model_dump(include=_FROM_EFFECT),
        grade=evidence.grade,
        bound=evidence.bound,
        basis=evidence.basis,
        estimate=measure.value if measure else None,
        estimate_low=measure.low if measure else None,
        estimate_high=measure.high if measure else None,
        misreports=[row.model for row in corrected if row.misreported],
        p_one_sided=probability(evidence.p_one_sided),
        q_one_sided=probability(evidence.q_one_sided),
        tilt=tilt.value,
        tilt_low=tilt.low,
        tilt_high=tilt.high,
        tilt_reference=tilt.reference,
        kin=kin,
        unmeasured=evidence.unmeasured,
        relatives=[link.model for link in links if link.related and not link.kin],
        summary="",
        advice="",
        provisional=report.run is not None and report.run.state != "complete",
        simulated=simulated,
    )
