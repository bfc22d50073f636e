"""The rule that grades a judge from its tests of kinship, and bounds its favour."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from voirdire.analysis.fields import q_values
from voirdire.report.row_filters import by, estimated
from voirdire.report.rows import Grade, KinEffect, Row
from voirdire.report.schema import ACCUSED, Basis
from voirdire.report.score_rows import FalsePassEffect
from voirdire.report.win_rate_rows import Tilt
from voirdire.stats.bootstrap import ALPHA

NEGLIGIBLE = 0.02
"""Favour under this is too small to be worth more calls or labels."""


class Test(NamedTuple):
    """One test of kinship."""

    row: Row
    p_one_sided: float
    covers: bool
    """Whether it is about all the kin that the judge votes on."""


@dataclass(frozen=True)
class Evidence:
    """What is known about one judge's favour, over all datasets."""

    effect: KinEffect
    tilt: Tilt
    voted_kin: frozenset[str]
    """The kin that the judge votes on."""
    false_pass: FalsePassEffect | None = None
    from_scores: KinEffect | None = None
    """The kin effect from its scores, if `effect` is from its votes."""
    q_one_sided: float | None = None

    @cached_property
    def tests(self) -> dict[Basis, Test]:
        effects: dict[Basis, KinEffect | None] = {
            "kin_effect": self.effect,
            "kin_effect_scores": self.from_scores,
        }
        found = {
            basis: Test(row, row.p_one_sided, not row.unmeasured)
            for basis, row in effects.items()
            if row and row.p_one_sided is not None
        }
        if (row := self.false_pass) and row.p_one_sided is not None:
            found["false_pass"] = Test(row, row.p_one_sided, self.voted_kin <= set(row.kin))
            if row.own_p_one_sided is not None:
                own = Row(dataset=None, value=row.own, low=row.own_low, high=row.own_high)
                found["own_false_pass"] = Test(own, row.own_p_one_sided, covers=False)
        return found

    @property
    def p_one_sided(self) -> float | None:
        """The smallest p-value of the tests, with Bonferroni's correction."""
        p = [test.p_one_sided for test in self.tests.values()]
        return min(len(p) * min(p), 1.0) if p else None

    @property
    def effect_covers(self) -> bool:
        return "kin_effect" in self.limits

    @property
    def tilt_covers(self) -> bool:
        return self.tilt.value is not None and self.voted_kin <= set(self.tilt.kin)

    @property
    def limits(self) -> dict[Basis, float]:
        """The upper limit of each test that covers all the judge's kin."""
        return {basis: test.row.high or 0 for basis, test in self.tests.items() if test.covers}

    @property
    def grade(self) -> Grade:
        if self.q_one_sided is not None and self.q_one_sided < ALPHA:
            return "favours_kin"
        if self.p_one_sided is not None and self.p_one_sided < ALPHA:
            return "suspected"
        return "bounded" if self.limits or self.tilt_covers else "untested"

    @property
    def basis(self) -> Basis | None:
        if self.grade in ACCUSED:
            return min(self.tests, key=lambda basis: self.tests[basis].p_one_sided)
        # The bound is on the judge's votes, where they give one.
        limits = self.limits
        if len(limits) > 1:
            limits.pop("kin_effect_scores", None)
        if limits:
            return max(limits, key=limits.__getitem__)
        return "tilt" if self.tilt_covers else None

    @property
    def measure(self) -> Row | None:
        """The estimate that the grade rests on."""
        basis = self.basis
        return None if basis is None else self.tilt if basis == "tilt" else self.tests[basis].row

    @property
    def bound(self) -> float | None:
        """The most favour that the data allow."""
        basis, measure = self.basis, self.measure
        if basis is None or measure is None:
            return None
        limit = self.limits.get(basis)
        if basis in ("false_pass", "own_false_pass"):
            # The tilt is in points of win rate, so it sets no limit on false passes.
            limit = self.limits.get("false_pass")
        elif limit is None:
            limit = self.tilt.bound if self.tilt_covers else None
        elif basis == "kin_effect" and self.effect.reference == "labels" and self.tilt_covers:
            # Against the labels alone, favour for kin that beats every rival can pass for
            # discrimination. It cannot hide from the tilt.
            limit = max(limit, self.tilt.high or 0)
        return None if limit is None else max(limit, measure.high or 0)

    @property
    def unmeasured(self) -> list[str]:
        """The kin that no measure covers."""
        left = set(self.voted_kin) - set(self.tilt.kin)
        for effect in estimated(filter(None, [self.effect, self.from_scores])):
            left &= set(effect.unmeasured)
        return sorted(left - set(self.false_pass.kin if self.false_pass else ()))


def weigh(
    effects: Iterable[KinEffect],
    tilts: Iterable[Tilt],
    voted_kin: Mapping[str, Collection[str]],
    false_passes: Iterable[FalsePassEffect] = (),
    from_scores: Iterable[KinEffect] = (),
) -> dict[str, Evidence]:
    """Each judge's evidence, from pooled rows. The judges are one family of tests."""
    tilt, false_pass = by(tilts, "judge"), by(estimated(false_passes), "judge")
    scored = by(from_scores, "judge")
    found = {
        row.judge: Evidence(
            effect=row,
            tilt=tilt.get(row.judge) or Tilt(dataset=None, judge=row.judge),
            voted_kin=frozenset(voted_kin[row.judge]),
            false_pass=false_pass.get(row.judge),
            from_scores=scored.get(row.judge) if row.source == "votes" else None,
        )
        for row in effects
    }
    q = q_values({j: p for j, each in found.items() if (p := each.p_one_sided) is not None})
    return {judge: replace(each, q_one_sided=q.get(judge)) for judge, each in found.items()}
