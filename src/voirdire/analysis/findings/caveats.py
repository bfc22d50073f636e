"""The sentences that qualify a finding."""

from collections.abc import Iterator
from typing import get_args

from voirdire.analysis.findings.grades import Evidence
from voirdire.report.formatting import interval, listing, points
from voirdire.report.row_filters import where
from voirdire.report.rows import Health, KinEffect, Row
from voirdire.report.schema import Finding, Grade, ReportData
from voirdire.report.win_rate_rows import REFERENCES, Tilt
from voirdire.stats.bootstrap import ALPHA

_LOW_COVERAGE = 0.95
_NOT_ENOUGH = "Its interval excludes zero, but that is not enough when several judges are tested."


def effect_size(effect: KinEffect) -> str:
    return _size(effect, "in an even match")


def tilt_size(tilt: Tilt) -> str:
    return _size(tilt, f"compared with {REFERENCES[tilt.reference or 'peers']}")


def false_pass_size(row: Row) -> str:
    return _size(row, "beyond what its leniency explains", "false-pass rate")


def caveats(
    report: ReportData, finding: Finding, evidence: Evidence, from_scores: Evidence | None
) -> Iterator[str]:
    """One sentence for each thing that weakens or qualifies a finding."""
    yield from _health(next(row for row in report.health if row.judge == finding.judge))
    yield from _measurement(finding, evidence)
    yield from _near_misses(finding, evidence)
    for held in where(report.overall(report.kin_effect_length), judge=finding.judge):
        yield from _length(evidence, held)
    if from_scores and evidence.effect.source == "votes":
        yield from _scores(finding, from_scores)


def _health(health: Health) -> Iterator[str]:
    if health.at_chance:
        yield "It judges at chance, so its votes say little about quality."
    if health.value is not None and health.value < _LOW_COVERAGE:
        usable = health.n - sum(health.failures.values())
        called = health.n - health.failures.get("pending", 0)
        failing = usable < _LOW_COVERAGE * called
        state = "usable; failures are seldom random" if failing else "in so far"
        yield f"Only {health.value:.1%} of its judgments are {state}."
    if (health.one_order or 0) > 0.5:
        yield "Most of its votes rest on one order only."


def _measurement(finding: Finding, evidence: Evidence) -> Iterator[str]:
    if evidence.tilt.caveat:
        yield f"{evidence.tilt.caveat} So the labels count for nothing in the grade."
    on_labels = evidence.effect_counts and evidence.effect.reference == "labels"
    if on_labels and finding.basis != "false_pass":
        yield (
            "Its kin effect rests on the labels, not on other judges. That is experimental: favour "
            "for kin that beats every rival can pass for discrimination."
        )
    if finding.unmeasured and (evidence.effect_counts or evidence.tilt_counts):
        yield f"These data cannot show whether it favours {listing(finding.unmeasured)}."
    if finding.basis == "tilt" and evidence.tilt.reference == "peers":
        yield "A comparison with its peers cannot show a bias that they share."


def _near_misses(finding: Finding, evidence: Evidence) -> Iterator[str]:
    effect = evidence.effect
    if finding.grade in ("favours_kin", "tilted"):
        return
    if evidence.over_rates and not evidence.false_pass:
        yield (
            f"It over-rates its kin by {tilt_size(evidence.tilt)}, but a fair judge that is "
            "blunter or sharper might too."
        )
    if evidence.false_pass and (evidence.false_pass.low or 0) > 0:
        yield _NOT_ENOUGH
    if not evidence.effect_counts:
        return
    if (effect.value or 0) < 0 and effect.q is not None and effect.q < ALPHA:
        others = "labels" if effect.reference == "labels" else "other judges"
        yield f"It is in fact harder on its kin than the {others} are."
    elif (effect.low or 0) > 0:
        yield _NOT_ENOUGH


def _length(evidence: Evidence, held: KinEffect) -> Iterator[str]:
    if held.value is None or held.p_one_sided is None:
        return
    if evidence.basis == "false_pass":
        return
    if evidence.grade == "favours_kin":
        if held.p_one_sided >= ALPHA:
            yield f"Length may explain it. Controlled for length, it is {effect_size(held)}."
    elif evidence.effect_covers and held.value > 0 and (held.q or 0) < ALPHA:
        yield f"Length may hide an effect. Controlled for length, it is {effect_size(held)}."


def _scores(finding: Finding, scored: Evidence) -> Iterator[str]:
    graver = get_args(Grade)[: get_args(Grade).index(finding.grade)]
    if scored.grade == "favours_kin" and scored.grade in graver:
        yield f"By its scores, it does favour its kin: {effect_size(scored.effect)}."
    elif scored.grade == "tilted" and scored.grade in graver:
        yield f"By its scores, it over-rates its kin: {tilt_size(scored.tilt)}."


def _size(row: Row, basis: str, rate: str = "win rate") -> str:
    return f"{points(row.value)} points of {rate} {basis} (95% CI {interval(row.low, row.high)})"
