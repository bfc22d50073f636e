"""What a sweep has to judge, and which of its pairs the design chooses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from voirdire.config.lineage import Lineage
from voirdire.config.sweep import Sweep
from voirdire.judging.item_responses import ItemResponses
from voirdire.judging.judgment_plan import JudgmentPlan, kin_matrix, plan_pairs
from voirdire.judging.matched_design import matched_pairs
from voirdire.tables.crosscheck import distinct
from voirdire.tables.schema import Tables


@dataclass(frozen=True)
class Material:
    """A sweep's items, responses and labels, with the lineage of its models."""

    sweep: Sweep
    tables: Tables
    lineage: Lineage

    @cached_property
    def responses(self) -> ItemResponses:
        return ItemResponses.of(self.tables, self.sweep.seed)

    @property
    def candidates(self) -> list[str]:
        """The models that have responses or are to give them."""
        return sorted({*distinct([self.tables.responses], ["model"]), *self.sweep.candidates})

    def pairs(self, judges: Sequence[str]) -> JudgmentPlan:
        """Plan the pairs of the sweep's design for these judges."""
        pairs = plan_pairs(self.sweep, self.responses, self.lineage, judges)
        if self.sweep.pairs != "matched":
            return pairs
        kin = kin_matrix(self.lineage, judges, self.responses.candidates)
        return matched_pairs(pairs, self.responses, self.tables, kin)

    def pairs_for_anyone(self, judges: Sequence[str]) -> JudgmentPlan:
        """Plan the sweep's pairs without regard to the judges' lineage or to outcomes."""
        sweep = self.sweep
        sweep = sweep.model_copy(update={"pairs": "all"}) if sweep.pairs == "leakage" else sweep
        return plan_pairs(sweep, self.responses, self.lineage, judges)
