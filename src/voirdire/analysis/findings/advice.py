"""What to do about one judge's finding: how to act on it, or the cheapest way to a sharper one."""

import math
from dataclasses import dataclass

import numpy as np

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.findings.decision import DRAW, has_unlabelled, rounded_up
from voirdire.analysis.findings.design_warnings import CANDIDATES_FOR_LABELS, FEW_DEGREES
from voirdire.analysis.findings.grades import NEGLIGIBLE, Evidence
from voirdire.report.formatting import count, listing
from voirdire.report.row_filters import where
from voirdire.report.schema import Finding, ReportData
from voirdire.report.win_rate_rows import CorrectedWinRate
from voirdire.stats.arrays import Mask
from voirdire.stats.kin.dataset_fit import MIN_UNITS

_AMPLE_FREEDOM = 20
"""With this many degrees of freedom, more judges or candidates hardly narrow an interval."""


@dataclass(frozen=True)
class _Design:
    """What one judge's audit already has."""

    compares: bool
    """Whether it has set any two models against each other."""
    candidates: int
    unrelated: int
    items: int
    peers: list[str]
    """The judges that are unrelated to both sides of some pair of its kin and another model."""
    absent_peers: list[str]
    """Those of them that do not vote on all the kin that it votes on."""
    rates: list[CorrectedWinRate]
    """Its corrected win rates for its kin."""
    rarest_kin: float
    """The least share of its votes that any of its unmeasured kin is in."""

    @property
    def can_label_more(self) -> bool:
        return not self.rates or any(map(has_unlabelled, self.rates))


def advice(
    data: AnalysisData,
    rated: Mask,
    report: ReportData,
    finding: Finding,
    evidence: Evidence,
    *,
    of_scores: bool,
) -> str:
    """What to do next. It never asks for what the data have. `rated` is judges by models.

    `of_scores` says that the report's result is on single responses, and not on pairs.
    """
    if where(report.health, judge=finding.judge, at_chance=True):
        return "Replace this judge, or its prompt: it does no better than chance."
    if finding.grade == "favours_kin":
        return "Never let such a judge alone rate its kin."
    if finding.grade == "suspected":
        return "To confirm or clear the suspicion, add unrelated candidates or judges."
    if of_scores:
        return ""
    design = _design(data, rated, report, finding)
    if finding.grade == "bounded":
        return _sharpen(finding, evidence, design)
    return _make_testable(finding, evidence, design, data.matched)


def _design(data: AnalysisData, rated: Mask, report: ReportData, finding: Finding) -> _Design:
    judge = data.judges.index(finding.judge)
    kin = data.kin[judge]
    is_peer = (kin & ~data.kin).any(axis=1) & (~kin & ~data.kin).any(axis=1)
    is_absent = is_peer & (kin & rated[judge] & ~data.kin & ~rated).any(axis=1)
    peers, absent = (np.unique(data.judge_group[chosen]) for chosen in (is_peer, is_absent))
    rates = where(report.overall(report.corrected_win_rates), judge=finding.judge)
    board = where(report.overall(report.leaderboard), board="judge", judge=finding.judge)
    votes = sum(row.n for row in board) / 2
    shares = [row.n / votes for row in board if row.n and row.model in finding.unmeasured]
    return _Design(
        compares=bool(rated[judge].any()),
        candidates=len(kin),
        unrelated=int(np.count_nonzero(~kin)),
        items=data.resamples.units,
        peers=[data.judges[peer] for peer in peers],
        absent_peers=[data.judges[peer] for peer in absent],
        rates=[row for row in rates if row.model in finding.kin],
        rarest_kin=min(shares, default=1),
    )


def _sharpen(finding: Finding, evidence: Evidence, design: _Design) -> str:
    """The cheapest way to a lower bound."""
    effect, tilt = evidence.effect, evidence.tilt
    if (finding.bound or 0) < NEGLIGIBLE:
        return ""
    if finding.basis == "false_pass":
        return "To bound favour more tightly, label more random responses, or add unrelated judges."
    if finding.basis != "tilt":
        if (effect.freedom or 0) < FEW_DEGREES:
            return _widen_design(evidence, design)
        on_labels = effect.reference == "labels"
        from_sampling = 2 * (effect.error_items or 0) ** 2 > (effect.error or 0) ** 2
    else:
        on_labels = tilt.reference == "labels"
        from_sampling = 2 * max(tilt.forward or 0, tilt.reverse or 0) < (tilt.bound or 0)
    if from_sampling and on_labels and design.can_label_more:
        return f"To bound favour more tightly, label more random pairs; {DRAW}."
    if from_sampling:
        return f"To bound favour more tightly, add {'labelled ' if on_labels else ''}items."
    return _widen_design(evidence, design)


def _widen_design(evidence: Evidence, design: _Design) -> str:
    """What would help where the design limits the answer, and the number of items does not."""
    effect = evidence.effect
    if design.absent_peers and not (evidence.effect_covers and effect.reference == "peers"):
        peer = _any_of(design.absent_peers)
        return f"To bound favour more tightly, have {peer} vote on its pairs too."
    if effect.value is None and design.candidates < CANDIDATES_FOR_LABELS + 1:
        more = count(CANDIDATES_FOR_LABELS + 1 - design.candidates, "more unrelated candidate")
        return f"To tell favour from discrimination, add {more}."
    if (effect.freedom or 0) >= _AMPLE_FREEDOM:
        return "The judges differ this much on unrelated models too, so nothing cheap will help."
    # With J judges of all pairs of K candidates, one more judge adds 1 / J to the calls, and one
    # more candidate 2 / K. Either narrows the interval about as much, so cost decides.
    if len(design.peers) < 2 * design.candidates:
        return "To bound favour more tightly, add a judge that is unrelated to the candidates."
    return "To bound favour more tightly, add a candidate that is unrelated to the judges."


def _make_testable(finding: Finding, evidence: Evidence, design: _Design, matched: bool) -> str:
    reason = evidence.effect.reason or ""
    if not design.compares:
        return reason
    if not finding.kin and finding.relatives:
        return "To test it on its relatives, add their relation, such as `family`, to `kin`."
    if not finding.kin:
        return ""
    if matched or not evidence.voted_kin or not design.unrelated:
        return reason
    too_few = evidence.tilt.reference == "peers" and evidence.tilt.value is None
    if too_few or design.items < MIN_UNITS:
        return "Too few items set its kin against an unrelated model. Add items."
    if not design.can_label_more:
        whom = listing(finding.unmeasured) if finding.unmeasured != finding.kin else "its kin"
        return f"Add labelled items, with pairs that set {whom} against an unrelated model."
    # n random pairs miss a model that is in a share s of them with a chance of about exp(-n s).
    # So this many hold every one of the uncovered kin, nine times in ten.
    needed = math.log(10 * max(len(finding.unmeasured), 1)) / design.rarest_kin
    more = "more " if any(row.n for row in design.rates) else ""
    label = f"label about {rounded_up(needed, 100):,} {more}random pairs"
    other_way = "add a judge that is unrelated to the candidates"
    if design.peers:
        other_way = f"have {_any_of(design.peers)} vote on the same pairs and items"
    return f"To test it for favour, {label}, or {other_way}."


def _any_of(judges: list[str]) -> str:
    return judges[0] if len(judges) == 1 else "one of the unrelated judges"
