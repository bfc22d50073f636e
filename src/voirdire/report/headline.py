"""The one line that states a report's result. It never claims more than the findings do."""

from collections.abc import Collection
from typing import NamedTuple, Self

from voirdire.report.formatting import WIDE_BOUND, count, number, upper_bound
from voirdire.report.head_to_head import HeadToHead
from voirdire.report.row_filters import by, distinct, estimated, where
from voirdire.report.schema import Finding, ReportData
from voirdire.report.score_result import ScoreResult
from voirdire.report.score_rows import MeanScore, ScoreDifference

_MAX_NAME = 60


class _Judges(NamedTuple):
    """How to refer to a report's judges, and the ending that their verb takes."""

    name: str
    s: str

    @classmethod
    def of(cls, findings: list[Finding], simulated: Collection[str]) -> Self:
        if len(findings) > 1:
            return cls("the judges", "")
        return cls(_judge(findings[0].judge, simulated), "s")


def headline(
    report: ReportData,
    pair: HeadToHead | None,
    result: ScoreResult | None,
    simulated: Collection[str],
) -> str:
    findings = report.findings
    scores = estimated(where(report.overall(report.mean_scores), criterion=None))
    if not findings:
        return "Nothing has been judged yet"
    if not any(row.value for row in report.health):
        return "No judgment or score is usable"
    if pair:
        return _winner(pair, findings, simulated)
    if result:
        judges = _Judges.of(findings, simulated)
        if result.lead is None:
            return _one_model(result, judges)
        favouring = where(findings, grade="favours_kin")
        kin = f"; {_biased(favouring, findings, 'favour', simulated)}" if favouring else ""
        return _best_model(result, result.lead, judges, len(report.candidates)) + kin
    if len(distinct(scores, "model")) > 1 and (apart := _scored_apart(report, scores)):
        return f"{apart}, so the scores cannot be compared"
    if favouring := where(findings, grade="favours_kin"):
        return _biased(favouring, findings, "favour", simulated)
    if tilted := where(findings, grade="tilted"):
        return _biased(tilted, findings, "over-rate", simulated)
    return _bounded(findings)


def _one_model(result: ScoreResult, judges: _Judges) -> str:
    model, raw = _short(result.models[0]), result.raw[0]
    if not result.is_corrected and len(result.raw) > 1:
        return f"{model} was scored by {count(len(result.raw), 'judge')}"
    if not result.is_corrected and not result.pass_fail:
        return f"{model} scores {number(raw.value, 3)} under {judges.name}"
    row = result.corrected[0] if result.is_corrected else raw
    figure = f"{result.shown(row.value, 0)} ({result.span(row, 0)})"
    passes = f"passes {figure}{' of its criteria' * (row.all_pass is not None)}"
    stated = f"{model} {passes if result.pass_fail else f'scores {figure}'}"
    if not result.is_corrected:
        return f"{stated} according to {judges.name}, {_without_labels(result)} correct that"
    who = f"the judge{'s' * (not judges.s)}{' (simulated)' * judges.name.endswith('(simulated)')}"
    reported = result.shown(result.corrected[0].raw, 0)
    if result.corrected[0].misreported:
        return f"{stated}, not the {reported} that {who} report{judges.s}"
    return f"{stated}, and {who} report{judges.s} {reported}"


def _best_model(
    result: ScoreResult, lead: ScoreDifference, judges: _Judges, candidates: int
) -> str:
    """Say which model is ahead by the labels, or else according to the judges."""
    best, rival = _short(lead.model), _short(lead.other)
    if not lead.corrected:
        if not lead.ahead:
            return f"No clear difference between {best} and {rival}, according to {judges.name}"
        subject = judges.name if judges.s else "The judges"
        return (
            f"{subject} put{judges.s} {best} ahead of {rival}, {_without_labels(result)} confirm it"
        )
    rows = by(result.corrected, "model")
    first, second = (result.shown(rows[model].value, 0) for model in (lead.model, lead.other))
    figures = f"it {'passes' if result.pass_fail else 'scores'} {first} against {second}"
    if not lead.ahead:
        top = "At the top, it is too" if candidates > 2 else "Too"
        return f"{top} close to call between {best} ({first}) and {rival} ({second})"
    if candidates > 2:
        among = f" of the {len(result.models)} with labels" * (len(result.models) < candidates)
        return f"{best} is the best{among}: {figures} for {rival}"
    misled = f", though {judges.name} say{judges.s} otherwise" if (lead.raw or 0) < 0 else ""
    return f"{best} is ahead of {rival}: {figures}{misled}"


def _without_labels(result: ScoreResult) -> str:
    return "and the labels given cannot" if result.corrected else "with no labels to"


def _scored_apart(report: ReportData, scores: list[MeanScore]) -> str:
    """Say who scored whom, if no judge rated more than one model."""
    links = by(report.lineage, "judge", "model")
    if estimated(report.win_rates) or len(distinct(scores, "judge")) < len(scores):
        return ""
    if all(links[row.judge, row.model].relation == "self" for row in scores):
        return "Each model graded only itself"
    return "Each model had a different judge"


def _winner(pair: HeadToHead, findings: list[Finding], simulated: Collection[str]) -> str:
    """Say who is ahead by the labels, or else whom the judges prefer."""
    raw = {rate.side for rate in where(pair.rates, kind="raw")}
    corrected = {rate.side for rate in where(pair.rates, kind="corrected")}
    names = {1: pair.model, -1: pair.opponent}
    model, opponent = _short(pair.model), _short(pair.opponent)
    one = len(findings) == 1
    judges, s = _Judges.of(findings, simulated)
    if corrected and not where(pair.rates, doubtful=True):
        if corrected in ({1}, {-1}):
            [side] = corrected
            misled = f", though {judges} say{s} otherwise" if raw == {-side} else ""
            return f"{_short(names[side])} is ahead of {_short(names[-side])}{misled}"
        if raw in ({1}, {-1}):
            favourite = _short(names[min(raw)])
            subject = judges if one else "The judges"
            return f"{subject} put{s} {favourite} ahead, but the labels do not confirm it"
        return f"Too close to call between {model} and {opponent}"
    if raw == {0}:
        return f"No clear preference between {model} and {opponent}"
    if len(raw) > 1:
        return f"The judges do not agree on {model} against {opponent}"
    [side] = raw
    winner, loser = _short(names[side]), _short(names[-side])
    if one and names[side] in findings[0].kin:
        kin = "itself" if names[side] == findings[0].judge else f"its kin, {winner},"
        return f"{judges} prefers {kin} to {loser}"
    return f"{judges if one else 'The judges'} prefer{s} {winner} to {loser}"


def _biased(
    biased: list[Finding], findings: list[Finding], verb: str, simulated: Collection[str]
) -> str:
    if len(biased) > 1:
        return f"{len(biased)} of {len(findings)} judges {verb} their kin"
    [finding] = biased
    whom = "itself" if finding.kin == [finding.judge] else "its kin"
    return f"{_judge(finding.judge, simulated)} {verb}s {whom}"


def _bounded(findings: list[Finding]) -> str:
    bounds = [finding.bound for finding in findings if finding.bound is not None]
    if not bounds:
        if any(finding.kin for finding in findings):
            return "These data cannot tell whether a judge favours its kin"
        return "No judge was tested: none has known kin among the candidates"
    if untested := sum(bool(finding.kin) for finding in where(findings, grade="untested")):
        return f"Inconclusive: {count(untested, 'judge')} with kin could not be tested"
    if max(bounds) > WIDE_BOUND:
        return f"Inconclusive: favour to kin could be up to {upper_bound(max(bounds))} points"
    return f"Any favour to known kin is under {upper_bound(max(bounds))} points"


def _judge(name: str, simulated: Collection[str]) -> str:
    return _short(name) + (" (simulated)" if name in simulated else "")


def _short(name: str) -> str:
    return name if len(name) <= _MAX_NAME else f"{name[: _MAX_NAME - 3]}..."
