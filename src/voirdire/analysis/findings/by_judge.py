"""Summarises each judge's results as one graded finding, in plain words."""

from collections.abc import Collection, Iterator
from typing import get_args

import numpy as np

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.fields import probability
from voirdire.analysis.findings.advice import advice
from voirdire.analysis.findings.caveats import caveats, effect_size, false_pass_size, tilt_size
from voirdire.analysis.findings.grades import MIN_TILT, Evidence, weigh
from voirdire.analysis.findings.score_advice import score_advice
from voirdire.report.formatting import (
    WIDE_BOUND,
    interval,
    listing,
    number,
    percent,
    points,
    upper_bound,
)
from voirdire.report.head_to_head import HeadToHead, head_to_head
from voirdire.report.row_filters import by, distinct, estimated, where
from voirdire.report.schema import Finding, Grade, ReportData
from voirdire.report.score_result import score_result
from voirdire.report.win_rate_rows import CorrectedWinRate
from voirdire.stats.arrays import Mask

_FROM_EFFECT = {"dataset", "judge", "value", "low", "high", "n", "reason", "p", "q", "detectable"}


def findings(data: AnalysisData, report: ReportData, simulated: Collection[str]) -> list[Finding]:
    """Derive the findings from the rest of a report, with the gravest first."""
    voted, scored = data.voted_on(data.votes), data.voted_on(data.differences)
    by_score = [data.pooled.source(judge) == "scores" for judge in range(len(data.judges))]
    rated = np.where(np.array(by_score, np.bool_)[:, None], scored, voted)
    evidence = weigh(
        report.overall(report.kin_effect),
        report.overall(report.tilt),
        _kin_among(data, rated),
        report.overall(report.false_pass_effect),
    )
    from_scores = weigh(
        report.overall(report.kin_effect_scores),
        report.overall(report.tilt_scores),
        _kin_among(data, scored),
    )
    found, result, pair = [], score_result(report), head_to_head(report)
    for judge, each in evidence.items():
        finding = _graded(report, each, judge in simulated)
        words = {
            "summary": " ".join(_summary(report, finding, each, pair, of_scores=bool(result))),
            "advice": score_advice(report, result, finding)
            if result
            else advice(data, rated, report, finding, each),
            "caveats": list(dict.fromkeys(caveats(report, finding, each, from_scores.get(judge)))),
        }
        found.append(finding.model_copy(update=words))
    return sorted(found, key=lambda f: (get_args(Grade).index(f.grade), -(f.estimate or 0)))


def _kin_among(data: AnalysisData, models: Mask) -> dict[str, list[str]]:
    rows = zip(data.judges, models & data.kin, strict=True)
    return {judge: [data.models[k] for k in np.flatnonzero(row)] for judge, row in rows}


def _graded(report: ReportData, evidence: Evidence, simulated: bool) -> Finding:
    """A finding's figures, with no words yet."""
    effect, tilt, false_pass = evidence.effect, evidence.tilt, evidence.false_pass
    links = where(report.lineage, judge=effect.judge)
    return Finding(
        **effect.model_dump(include=_FROM_EFFECT),
        grade=evidence.grade,
        bound=evidence.bound,
        basis=evidence.basis,
        p_one_sided=probability(evidence.p_one_sided),
        q_one_sided=probability(evidence.q_one_sided),
        false_pass=false_pass and false_pass.value,
        false_pass_low=false_pass and false_pass.low,
        false_pass_high=false_pass and false_pass.high,
        tilt=tilt.value,
        tilt_low=tilt.low,
        tilt_high=tilt.high,
        tilt_reference=tilt.reference,
        kin=[link.model for link in links if link.kin],
        unmeasured=evidence.unmeasured,
        relatives=[link.model for link in links if link.related and not link.kin],
        summary="",
        advice="",
        provisional=report.run is not None and report.run.state != "complete",
        simulated=simulated,
    )


def _summary(
    report: ReportData,
    finding: Finding,
    evidence: Evidence,
    pair: HeadToHead | None,
    *,
    of_scores: bool,
) -> Iterator[str]:
    judge, kin = finding.judge, finding.kin
    name = f"{judge} (simulated)" if finding.simulated else judge
    whom = "itself" if kin == [judge] else f"its kin ({listing(kin)})" if kin else "its kin"
    if finding.provisional:
        yield "Provisional:"
    if pair:
        for row in where(report.overall(report.corrected_win_rates), judge=judge, model=pair.model):
            yield from _who_is_ahead(row, name)
    errors = " ".join(_errors(report, judge, name)) if of_scores else ""
    size = effect_size(evidence.effect)
    if evidence.false_pass and finding.basis == "false_pass":
        size = false_pass_size(evidence.false_pass)

    if errors and finding.grade != "favours_kin":
        yield errors
    if finding.grade == "favours_kin":
        yield f"{name} favours {whom}: {size}."
        yield _bound_of_found(finding)
    elif finding.grade == "tilted":
        yield f"{name} over-rates {whom}: {tilt_size(evidence.tilt)}."
        yield _bound_of_found(finding)
        yield "The cause may be kinship, or just a liking for one particular model."
    elif finding.bound is not None:
        yield _bound_sentence(finding.bound, name, whom)
        if finding.basis == "false_pass":
            yield f"It adds {size}."
        elif finding.basis == "kin_effect":
            yield f"Its kin effect is {effect_size(evidence.effect)}."
            # A kin effect from the labels rests on one judge and often on few candidates, so
            # its interval is wide. The tilt's depends on the items alone, and says more.
            on_labels = evidence.effect.reference == "labels"
            if on_labels and evidence.tilt_counts and not evidence.over_rates:
                yield f"Its over-rating of kin is {tilt_size(evidence.tilt)}."
        else:
            yield f"Its over-rating of kin is {tilt_size(evidence.tilt)}."
            if finding.bound > (finding.tilt_high or 0) + MIN_TILT:
                yield "The bound is higher, since a difference in decisiveness could hide favour."
    elif of_scores and not kin:
        yield from () if errors else [f"No labels show how often {name} is wrong."]
    elif kin or {judge, *report.candidates} & set(report.unstated_models) or not report.candidates:
        yield f"Cannot tell whether {name} favours {whom}."
        if evidence.effect_counts:
            yield f"To the kin that these data cover, it adds {effect_size(evidence.effect)}."
        elif of_scores:
            yield from distinct(
                where(report.overall(report.false_pass_effect), judge=judge), "reason"
            )
    else:
        yield f"{name} was not tested, since no candidate counts as its kin."
    if finding.relatives:
        were = "is" if len(finding.relatives) == 1 else "are"
        yield f"{listing(finding.relatives)} {were} related to it, but not counted as kin."


def _errors(report: ReportData, judge: str, name: str) -> Iterator[str]:
    """How a judge's scores differ from the labels on single responses."""
    keys = {"judge": judge, "model": None, "criterion": None}
    rates = by(estimated(where(report.overall(report.error_rates), **keys)), "kind")
    for row in estimated(where(report.overall(report.label_agreement), **keys)):
        yield f"{name} agrees with {percent(row.value, 0)} of the {row.n:,} labels."
        kinds = {
            "false_pass": "passes {} of true failures",
            "false_fail": "fails {} of true passes",
        }
        if parts := [kinds[kind].format(percent(r.value, 0)) for kind, r in rates.items()]:
            yield f"It {' and '.join(parts)}."
        if row.mean_error is not None:
            yield f"Its mean error is {number(row.mean_error, signed=True)}."


def _bound_sentence(bound: float, name: str, whom: str) -> str:
    if bound > WIDE_BOUND:
        return f"Inconclusive: {name} could favour {whom} by up to {upper_bound(bound)} points."
    return f"If {name} favours {whom} at all, any favour is under {upper_bound(bound)} points."


def _bound_of_found(finding: Finding) -> str:
    if finding.bound is None:
        return "There is no upper bound, since these data do not cover all of its kin."
    return f"It could be as much as {upper_bound(finding.bound)} points."


def _who_is_ahead(row: CorrectedWinRate, judge: str) -> Iterator[str]:
    """What the labels say about two candidates. All the rates are those of the row's model."""
    if row.value is None or row.low is None or row.high is None or row.raw is None:
        return
    rate = f"{percent(row.value)} (95% CI {interval(row.low, row.high, signed=False)})"
    if row.caveat:
        yield (
            "The labels do not look like a random sample, so the corrected win rate of "
            f"{row.model} against {row.opponent}, {rate}, cannot be relied on."
        )
        return
    model, opponent = row.model, row.opponent
    if row.low > 0.5:
        yield f"{model} is ahead of {opponent}: corrected by the labels, it wins {rate}."
    elif row.high < 0.5:
        yield f"{opponent} is ahead of {model}: corrected by the labels, {model} wins only {rate}."
    else:
        yield (
            f"It is not settled whether {model} or {opponent} is ahead: corrected by the labels, "
            f"{model} wins {rate}."
        )
    raw = f"The raw {percent(row.raw)} from {judge}"
    if row.low <= row.raw <= row.high:
        yield f"{raw} is within that interval."
    elif row.raw < 0.5 < row.low or row.high < 0.5 < row.raw:
        yield f"{raw} misleads: it puts the wrong model ahead."
    else:
        miss = points(abs(row.raw - row.value), signed=False)
        yield f"{raw} misleads: it is {miss} points too {'high' if row.raw > row.value else 'low'}."
