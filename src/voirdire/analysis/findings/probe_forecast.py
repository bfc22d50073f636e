"""What a probe of a planned size will be able to detect."""

import math
from typing import NamedTuple

from scipy.special import ndtri

from voirdire.report.formatting import count, points
from voirdire.stats.bootstrap import ALPHA
from voirdire.stats.kin.estimate import POWER
from voirdire.tables.schema import ProbeDesign

CHANCE_FLIPS = 0.1
ASSUMPTION = (
    f"Detecting means {POWER:.0%} power, for a judge whose verdicts flip by chance "
    f"{CHANCE_FLIPS:.0%} of the time. A steadier judge, or one that gives probabilities, shows "
    "smaller changes."
)


class ProbePlan(NamedTuple):
    """One probe's sample, for one kind of judging."""

    design: ProbeDesign
    items: int
    orders: int
    """The verdicts on each item: 2 for a pair, and 1 for a response."""
    judges: int

    def detectable(self, tests: int) -> float:
        """Returns the least change that McNemar's test finds, among `tests` tests (Connor, 1987).

        The verdicts that the change flips add to the variance, so this solves a quadratic.
        """
        z = float(ndtri(1 - ALPHA * self.design.rise_share / tests) + ndtri(POWER))
        margin = z**2 / (self.items * self.orders)
        change = min((margin + math.sqrt(margin**2 + 4 * margin * CHANCE_FLIPS)) / 2, 1)
        return change / 2 if self.design.swaps and self.orders == 2 else change

    def in_words(self, tests: int) -> str:
        cases = count(self.items, "pair" if self.orders == 2 else "response")
        if self.design.weakness is None:
            variance = CHANCE_FLIPS * (1 - CHANCE_FLIPS) / (self.items * self.orders)
            margin = points(float(ndtri(1 - ALPHA / 2)) * math.sqrt(variance), 0, signed=False)
            return f"With {cases}, it gives the share that flip to within {margin} points."
        least = points(self.detectable(tests), 0, signed=False)
        return f"With {cases}, it detects a change of about {least} points."
