"""The rule that grades a judge from its kin effect, its false passes for kin and its tilt."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from voirdire.analysis.fields import q_values
from voirdire.report.row_filters import by, estimated
from voirdire.report.rows import KinEffect
from voirdire.report.schema import Basis, Grade
from voirdire.report.score_rows import FalsePassEffect
from voirdire.report.win_rate_rows import Tilt
from voirdire.stats.bootstrap import ALPHA

MIN_TILT = 0.02
"""With enough items any difference is significant, so a tilt must also be this large to count."""


@dataclass(frozen=True)
class Evidence:
    """What is known about one judge's favour, over all datasets."""

    effect: KinEffect
    tilt: Tilt
    q_one_sided: float | None
    voted_kin: frozenset[str]
    """The kin that the judge votes on."""
    false_pass: FalsePassEffect | None = None
    """Its false passes for kin, if they could be estimated."""

    @property
    def tests(self) -> dict[Basis, float]:
        """The one-sided p-value of each test of kinship."""
        rows: dict[Basis, KinEffect | FalsePassEffect | None] = {
            "kin_effect": self.effect if self.effect_counts or not self.false_pass else None,
            "false_pass": self.false_pass,
        }
        return {
            k: row.p_one_sided for k, row in rows.items() if row and row.p_one_sided is not None
        }

    @property
    def p_one_sided(self) -> float | None:
        """The smallest of those, with Bonferroni's correction."""
        return min(len(self.tests) * min(self.tests.values()), 1.0) if self.tests else None

    @property
    def effect_counts(self) -> bool:
        """Whether there is a kin effect that the grade may use.

        Labels picked by what the judge said, such as the votes that someone disputed, can make a
        fair judge look biased, or the reverse. So an effect from labels does not count if they
        failed the test for a random sample, which `tilt.caveat` records.
        """
        on_chosen_labels = self.effect.reference == "labels" and self.tilt.caveat is not None
        return self.effect.value is not None and not on_chosen_labels

    @property
    def tilt_counts(self) -> bool:
        return self.tilt.value is not None and self.tilt.caveat is None

    @property
    def effect_covers(self) -> bool:
        return self.effect_counts and not self.effect.unmeasured

    @property
    def tilt_covers(self) -> bool:
        return self.tilt_counts and self.voted_kin <= set(self.tilt.kin)

    @property
    def limits(self) -> dict[Basis, float]:
        """The upper limit of each test of kinship that covers all the judge's kin."""
        found: dict[Basis, float] = (
            {"kin_effect": self.effect.high or 0} if self.effect_covers else {}
        )
        if self.false_pass and self.voted_kin <= set(self.false_pass.kin):
            found["false_pass"] = self.false_pass.high or 0
        return found

    @property
    def over_rates(self) -> bool:
        """Whether the tilt is large and significant, even if the judge's sharpness explains it."""
        tilt = self.tilt
        return self.tilt_counts and (tilt.value or 0) >= MIN_TILT and _significant(tilt.q)

    @property
    def grade(self) -> Grade:
        if (self.effect_counts or self.false_pass) and _significant(self.q_one_sided):
            return "favours_kin"
        # A fair judge that is blunter than the reference lifts weak kin, and a sharper one lifts
        # strong kin. So a tilt needs support from a figure that allows for sharpness.
        beyond_items = self.effect_counts and (self.effect.low_items or 0) > 0
        if self.over_rates and (self.tilt.guard or beyond_items) and not self.false_pass:
            return "tilted"
        return "bounded" if self.limits or self.tilt_covers else "untested"

    @property
    def basis(self) -> Basis | None:
        if self.grade == "favours_kin":
            return min(self.tests, key=self.tests.__getitem__)
        if self.grade == "bounded" and self.limits:
            return max(self.limits, key=self.limits.__getitem__)
        return None if self.grade == "untested" else "tilt"

    @property
    def bound(self) -> float | None:
        """The most favour that the data allow. A tilted judge's is never under its tilt."""
        if self.basis == "false_pass":
            return self.limits.get("false_pass")
        by_effect = self.limits.get("kin_effect")
        if by_effect is None:
            return self.tilt.bound if self.tilt_covers else None
        return max(by_effect, self.tilt.high or 0) if self.grade == "tilted" else by_effect

    @property
    def unmeasured(self) -> list[str]:
        """The kin that no measure covers."""
        left = set(self.effect.unmeasured) if self.effect_counts else self.voted_kin
        left -= set(self.false_pass.kin if self.false_pass else ())
        return sorted(left - set(self.tilt.kin if self.tilt_counts else ()))


def weigh(
    effects: Iterable[KinEffect],
    tilts: Iterable[Tilt],
    voted_kin: Mapping[str, Collection[str]],
    false_passes: Iterable[FalsePassEffect] = (),
) -> dict[str, Evidence]:
    """Each judge's evidence, from pooled rows. The judges are one family of tests."""
    tilt, false_pass = by(tilts, "judge"), by(estimated(false_passes), "judge")
    found = {
        row.judge: Evidence(
            effect=row,
            tilt=tilt.get(row.judge) or Tilt(dataset=None, judge=row.judge),
            q_one_sided=None,
            voted_kin=frozenset(voted_kin[row.judge]),
            false_pass=false_pass.get(row.judge),
        )
        for row in effects
    }
    q = q_values({j: p for j, each in found.items() if (p := each.p_one_sided) is not None})
    return {judge: replace(each, q_one_sided=q.get(judge)) for judge, each in found.items()}


def _significant(q: float | None) -> bool:
    return q is not None and q < ALPHA
