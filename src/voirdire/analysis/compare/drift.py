"""Which changes are drift: in one comparison, and in a watch, which compares again and again."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from scipy.special import ndtr, ndtri

from voirdire.analysis.fields import add_q_values, probability, q_values
from voirdire.report.comparison import DRIFT_LEVEL, Change
from voirdire.report.row_filters import grouped, where
from voirdire.stats.bootstrap import ALPHA

POOLED_ROUNDS = 8
"""A watch measures a judge's usual rates on the baseline and at most this many later rounds."""
_ROUND_LEVELS = 0.005, 0.002, 0.033 / 50
"""For a baseline's first comparison, its second, and each of the rest: 0.04 in 52 rounds. The first
two get more, because they have few rounds to pool."""
_SHARE_OF_RATES = 0.8
"""The part of a round's level that goes to the overall win rates and mean scores."""
_SHARE_OF_POOLED = 0.8
"""The part of a rate's level that goes to its test against the pooled rounds."""
_SAME_ITEMS = 0.05
"""Rounds are pooled only if their numbers of usable items differ by at most this share."""


class DriftTest:
    """The test of one comparison, whose family is all the judges' changes."""

    level = DRIFT_LEVEL

    def mark(self, rows: Sequence[Change]) -> list[Change]:
        """Adds q-values, and marks those under the level as drift."""
        return [self._marked(row, row.q) for row in add_q_values(rows)]

    def _marked(self, row: Change, q: float | None) -> Change:
        return row.model_copy(update={"q": q, "drift": q is not None and q < self.level})


class RoundTest(DriftTest):
    """The test of a watch's round, whose families are each judge's changes.

    The q-values are weighted (Genovese, Roeder and Wasserman, 2006), so that the rates that a team
    reports lose little power to the many other figures.
    """

    def __init__(self, earlier: Sequence[Sequence[Change]] = ()) -> None:
        """`earlier` has, for each earlier round on this baseline, its unchanged judges' rows."""
        self.level = _ROUND_LEVELS[min(len(earlier), len(_ROUND_LEVELS) - 1)]
        self._rates = [row for rows in earlier[:POOLED_ROUNDS] for row in rows if _is_rate(row)]

    def mark(self, rows: Sequence[Change]) -> list[Change]:
        marked = []
        for own in grouped(rows, "judge").values():
            tested = {k: self._p(row, row.p) for k, row in enumerate(own) if row.p is not None}
            weighted = zip(tested.items(), _weights([own[k] for k in tested]), strict=True)
            q = q_values({k: min(p / weight, 1) for (k, p), weight in weighted})
            marked += [self._marked(row, probability(q.get(k))) for k, row in enumerate(own)]
        return marked

    def _p(self, row: Change, against_baseline: float) -> float:
        """Joins a rate's tests against the baseline and against the pooled rounds.

        The second has more power. The first still finds a shift that those rounds hold already.
        """
        if not _is_rate(row):
            return against_baseline
        alike = where(self._rates, judge=row.judge, measure=row.measure, model=row.model)
        earlier = [_Shift.of(each) for each in alike if abs(each.n - row.n) <= _SAME_ITEMS * row.n]
        if not earlier:
            return against_baseline
        pooled = _Shift.of(row).p_against(earlier)
        return min(against_baseline / (1 - _SHARE_OF_POOLED), pooled / _SHARE_OF_POOLED)


@dataclass(frozen=True)
class _Shift:
    """A rate's change since the baseline, and the variance that its interval implies."""

    value: float
    variance: float

    @classmethod
    def of(cls, row: Change) -> "_Shift":
        width = (row.high or 0) - (row.low or 0)
        return cls(row.value or 0, float(width / 2 / ndtri(ALPHA / 2)) ** 2)

    def p_against(self, earlier: Sequence["_Shift"]) -> float:
        """Tests the rate against its mean over the baseline and the `earlier` rounds.

        Half of a shift's variance is the baseline's own noise, which that mean averages away, as
        in a self-starting control chart (Hawkins, 1987). A report shows the shift itself, so that
        must point the same way and be significant.
        """
        rounds = 1 + len(earlier)
        change = self.value - sum(each.value for each in earlier) / rounds
        if change * self.value <= 0 or self.value**2 <= ndtri(ALPHA / 2) ** 2 * self.variance:
            return 1
        variance = max(self.variance, fmean(each.variance for each in earlier))
        return 2 * float(ndtr(-abs(change) / math.sqrt(variance * (1 + 1 / rounds) / 2)))


def _is_rate(row: Change) -> bool:
    """Whether the row is a model's overall win rate or mean score."""
    return row.measure in ("win_rate", "mean_score") and row.criterion is None


def _weights(rows: Sequence[Change]) -> list[float]:
    """Returns weights with a mean of one."""
    is_rate = list(map(_is_rate, rows))
    counts = Counter(is_rate)
    shares = {True: _SHARE_OF_RATES, False: 1 - _SHARE_OF_RATES}
    total = sum(shares[kind] for kind in counts)
    return [len(rows) * shares[kind] / total / counts[kind] for kind in is_rate]
