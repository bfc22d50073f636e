"""Votes: a judge's preference between two models on an item, averaged over both orders."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from voirdire.stats.arrays import Codes, Floats, Mask, group_sums, run_ids

_MAX_PAIRS = 8_000_000


@dataclass(frozen=True)
class Comparisons:
    """Comparisons of model `a` with model `b`, where a < b, sorted by item, pair and judge."""

    item: Codes
    judge: Codes
    a: Codes
    b: Codes
    value: Floats
    """How far the judge prefers `a`: a vote from 0 to 1, or a difference of scores."""
    order: NDArray[np.int8]
    """1 if `a` was only shown first, -1 if only second, and otherwise 0."""

    def __len__(self) -> int:
        return len(self.item)

    def take(self, rows: Mask | Codes | slice) -> Self:
        """Returns the rows that a mask, an array of positions or a slice selects."""
        if not isinstance(rows, slice) and rows.dtype == np.bool_:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)  # Otherwise NumPy would search the mask for each column.
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    def parts(self, size: int) -> Iterator[Self]:
        """Yields all the rows, in one or more parts of about `size` that split no item."""
        starts = np.unique(self.item.searchsorted(self.item[size::size])).tolist()
        return (self.take(slice(*ends)) for ends in pairwise([0, *starts, len(self)]))

    def cases(self) -> Codes:
        """Returns each row's case: a number that all judges of one pair on one item share."""
        width = int(self.b.max(initial=0)) + 1
        return run_ids((self.item * width + self.a) * width + self.b)


@dataclass(frozen=True)
class Votes(Comparisons):
    """Comparisons whose `value` is the probability that `a` wins, a tie counting half."""

    tie: Floats
    """The probability of a tie, averaged over the orders."""
    winner: NDArray[np.int8]
    """1 if `a` won in every order, -1 if `b` did, and otherwise 0."""
    first: Floats
    """The vote for the response that was shown first, averaged over the orders."""
    consistent: Mask
    """Whether every order gave the same verdict."""


def combine_orders(
    item: Codes, judge: Codes, first: Codes, second: Codes, p_first: Floats, p_second: Floats
) -> Votes:
    """Averages judgments over the two orders. What `p_first` and `p_second` leave is a tie."""
    a, b = np.minimum(first, second), np.maximum(first, second)
    models, judges = int(b.max(initial=0)) + 1, int(judge.max(initial=0)) + 1
    key = ((item * models + a) * models + b) * judges + judge
    by_key = np.argsort(key)
    vote = run_ids(key[by_key])
    head = by_key[np.flatnonzero(np.diff(vote, prepend=-1))]
    orders = np.bincount(vote)

    def mean(values: Floats) -> Floats:
        return group_sums(vote, values[by_key], len(head)) / orders

    side = np.where(first < second, 1.0, -1.0)
    p_tie = np.maximum(1 - p_first - p_second, 0)
    decided = np.maximum(p_first, p_second) > p_tie
    verdict = side * np.sign(p_first - p_second) * decided
    mean_verdict = mean(verdict)
    return Votes(
        item=item[head],
        judge=judge[head],
        a=a[head],
        b=b[head],
        value=0.5 + mean(side * (p_first - p_second)) / 2,
        order=mean(side).astype(np.int8),
        tie=mean(p_tie),
        winner=np.trunc(mean_verdict).astype(np.int8),
        first=0.5 + mean(p_first - p_second) / 2,
        consistent=mean_verdict == verdict[head],
    )


def votes_by_pair(judgments: pa.Table) -> dict[tuple[str, str, str, str], dict[str, float | None]]:
    """Returns each judge's vote for `a`, by (dataset, item, a, b) with a < b, and then by judge.

    A vote is None unless both orders are usable, since position bias could decide one alone.
    """
    names = ("dataset", "item", "first", "second", "judge")
    rows = list(zip(*(judgments[name].to_pylist() for name in names), strict=True))
    codes: dict[tuple[str, str, str, str, str], int] = {}
    code = [codes.setdefault((d, i, min(a, b), max(a, b), j), len(codes)) for d, i, a, b, j in rows]
    ok = judgments["status"].to_numpy() == "ok"
    item, swapped = np.array([code, [row[2] > row[3] for row in rows]], np.int64)[:, ok]
    p_first, p_second = (judgments[name].to_numpy()[ok] for name in ("p_first", "p_second"))
    votes = combine_orders(item, np.zeros_like(item), swapped, 1 - swapped, p_first, p_second)
    votes = votes.take(votes.order == 0)
    value = dict(zip(votes.item.tolist(), votes.value.tolist(), strict=True))
    pairs: dict[tuple[str, str, str, str], dict[str, float | None]] = defaultdict(dict)
    for key, k in codes.items():
        pairs[key[:4]][key[4]] = value.get(k)
    return dict(pairs)


def score_differences(item: Codes, judge: Codes, model: Codes, score: Floats) -> Comparisons:
    """Returns the difference between each two scores that a judge gave on one item.

    If all pairs would be too many, the models are put on a ring and each is compared only with its
    nearest neighbours.
    """
    by_key = np.lexsort((model, judge, item))
    item, judge, model, score = item[by_key], judge[by_key], model[by_key], score[by_key]
    group = run_ids(item * (int(judge.max(initial=0)) + 1) + judge)
    size, start = np.bincount(group)[group], np.searchsorted(group, group)
    position = np.arange(len(item)) - start
    max_step = min(int(size.max(initial=0)) // 2, max(2, _MAX_PAIRS // max(len(item), 1)))
    lefts, rights = [position[:0]], [position[:0]]
    for step in range(1, max_step + 1):
        # On an even ring, opposite models would otherwise be paired twice.
        rows = np.flatnonzero((2 * step < size) | ((2 * step == size) & (position < step)))
        partners = start[rows] + (position[rows] + step) % size[rows]
        lefts.append(np.minimum(rows, partners))
        rights.append(np.maximum(rows, partners))
    left, right = np.concatenate(lefts), np.concatenate(rights)
    by_pair = np.lexsort((judge[left], model[right], model[left], item[left]))
    left, right = left[by_pair], right[by_pair]
    difference, order = score[left] - score[right], np.zeros(len(left), np.int8)
    return Comparisons(item[left], judge[left], model[left], model[right], difference, order)


def thirds(vote: Floats) -> Codes:
    """Returns 0, 1 or 2 for the third of the range that each vote is in, and 3 for NaN."""
    return np.where(np.isnan(vote), 3, 1 * (vote > 1 / 3) + (vote > 2 / 3))


def round_vote(vote: Floats) -> Floats:
    """Rounds votes to the side that they prefer: 1, 0, or one half for neither."""
    return 0.5 + np.sign(np.round(vote - 0.5, 12)) / 2
