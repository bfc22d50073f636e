"""Which changes are drift: in one comparison, and in a watch, which compares again and again."""

from collections import Counter
from collections.abc import Sequence

from voirdire.analysis.fields import add_q_values, probability, q_values
from voirdire.report.comparison import DRIFT_LEVEL, Change
from voirdire.report.row_filters import grouped
from voirdire.report.watch import ROUND_LEVEL

_SHARE_OF_RATES = 0.8
"""The part of a round's level that goes to the overall win rates and mean scores."""


def drift_in_comparison(rows: Sequence[Change]) -> list[Change]:
    """Adds q-values over all the judges' changes, and marks those under DRIFT_LEVEL."""
    return [_marked(row, row.q, DRIFT_LEVEL) for row in add_q_values(rows)]


def drift_in_round(rows: Sequence[Change]) -> list[Change]:
    """Adds q-values over each judge's changes, and marks those under ROUND_LEVEL.

    They are weighted (Genovese, Roeder and Wasserman, 2006), so that the rates that a team reports
    lose little power to the many other figures.
    """
    marked = []
    for own in grouped(rows, "judge").values():
        tested = {k: row.p for k, row in enumerate(own) if row.p is not None}
        weights = _weights([own[k] for k in tested])
        q = q_values({k: min(p / w, 1) for (k, p), w in zip(tested.items(), weights, strict=True)})
        marked += [_marked(row, probability(q.get(k)), ROUND_LEVEL) for k, row in enumerate(own)]
    return marked


def _weights(rows: Sequence[Change]) -> list[float]:
    """Returns weights with a mean of one."""
    is_rate = [row.model is not None and row.criterion is None for row in rows]
    counts = Counter(is_rate)
    shares = {True: _SHARE_OF_RATES, False: 1 - _SHARE_OF_RATES}
    total = sum(shares[kind] for kind in counts)
    return [len(rows) * shares[kind] / total / counts[kind] for kind in is_rate]


def _marked(row: Change, q: float | None, level: float) -> Change:
    return row.model_copy(update={"q": q, "drift": q is not None and q < level})
