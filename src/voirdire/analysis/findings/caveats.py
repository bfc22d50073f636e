"""The sentences that qualify a finding."""

from collections.abc import Iterator

from voirdire.analysis.findings.grades import Evidence
from voirdire.report.formatting import interval, listing, points
from voirdire.report.row_filters import where
from voirdire.report.rows import Health, KinEffect, Row
from voirdire.report.schema import ACCUSED, Basis, Finding, ReportData
from voirdire.report.win_rate_rows import REFERENCES
from voirdire.stats.bootstrap import ALPHA

_LOW_COVERAGE = 0.95
_UNITS: dict[Basis, str] = {
    "kin_effect": "win rate in an even match",
    "kin_effect_scores": "win rate in an even match, by its scores",
    "false_pass": "false-pass rate beyond what its leniency explains",
    "own_false_pass": "false-pass rate beyond what its leniency explains",
}


def size(row: Row, basis: Basis, evidence: Evidence) -> str:
    """An estimate of favour in words, with its unit and its interval."""
    reference = REFERENCES[evidence.tilt.reference or "peers"]
    unit = _UNITS.get(basis, f"win rate compared with {reference}")
    return f"{points(row.value)} points of {unit} (95% CI {interval(row.low, row.high)})"


def caveats(report: ReportData, finding: Finding, evidence: Evidence) -> Iterator[str]:
    """One sentence for each thing that weakens or qualifies a finding."""
    yield from _health(next(row for row in report.health if row.judge == finding.judge))
    yield from _measurement(finding, evidence)
    for held in where(report.overall(report.kin_effect_length), judge=finding.judge):
        yield from _length(evidence, held)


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
    effect = evidence.effect
    if finding.basis == "kin_effect" and effect.reference == "labels":
        yield "Its kin effect rests on the labels, not on other judges, which is experimental."
    if finding.unmeasured and finding.unmeasured != finding.kin:
        yield f"These data cannot show whether it favours {listing(finding.unmeasured)}."
    if finding.basis == "tilt" and evidence.tilt.reference == "peers":
        yield "A comparison with its peers cannot show a bias that they share."
    tilt, is_accused = evidence.tilt, finding.grade in ACCUSED
    if is_accused and tilt.reference == "labels" and (tilt.value or 0) < 0:
        yield "It rates its kin no higher than the labels do, so the other judges may be too harsh."
    is_of_votes = finding.basis in ("kin_effect", "kin_effect_scores") and finding.bound is not None
    if is_of_votes and (tilt.low or 0) > 0 and (tilt.value or 0) > (finding.bound or 0):
        yield (
            f"It rates its kin {points(tilt.value, signed=False)} points above "
            f"{REFERENCES[tilt.reference or 'peers']}, which is more than the bound on its favour. "
            "That figure also counts errors that have nothing to do with kinship."
        )
    if (effect.value or 0) < 0 and effect.q is not None and effect.q < ALPHA:
        others = "labels" if effect.reference == "labels" else "other judges"
        yield f"It is in fact harder on its kin than the {others} are."


def _length(evidence: Evidence, held: KinEffect) -> Iterator[str]:
    if held.value is None or held.p_one_sided is None or evidence.basis != "kin_effect":
        return
    controlled = f"Controlled for length, it is {size(held, 'kin_effect', evidence)}."
    if evidence.grade in ACCUSED:
        if held.p_one_sided >= ALPHA:
            yield f"Length may explain it. {controlled}"
    elif held.value > 0 and (held.q or 0) < ALPHA:
        yield f"Length may hide an effect. {controlled}"
