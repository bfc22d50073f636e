"""Judges' scores by criterion, and the overall score that follows from them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from voirdire.stats.arrays import Codes, Floats, Mask, group_sums, ratio, run_ids

NO_CRITERION = -1
"""The code of the overall score."""


@dataclass(frozen=True)
class Scores:
    """Scores, sorted by model, judge, item and criterion. One that failed is NaN."""

    item: Codes
    judge: Codes
    model: Codes
    criterion: Codes
    score: Floats

    def __len__(self) -> int:
        return len(self.item)

    def take(self, rows: Mask | Codes | slice) -> Self:
        if isinstance(rows, np.ndarray) and rows.dtype == np.bool_:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    def usable(self) -> Self:
        return self.take(~np.isnan(self.score))

    def by(self, column: Codes) -> Iterator[tuple[int, Self]]:
        """Yields each code in a column that is sorted, with its rows."""
        starts = np.flatnonzero(np.diff(column, prepend=-1)).tolist()
        for start, stop in zip(starts, [*starts[1:], len(self)], strict=False):
            yield int(column[start]), self.take(slice(start, stop))

    def responses(self) -> Codes:
        """Numbers the rows so that one judge's scores of one response share a number."""
        judges, items = (int(each.max(initial=0)) + 1 for each in (self.judge, self.item))
        return run_ids((self.model * judges + self.judge) * items + self.item)

    def overall(self) -> Self:
        """Returns the overall scores: those given, or else the mean of the usable criteria."""
        if (self.criterion == NO_CRITERION).all():
            return self
        response, usable = self.responses(), ~np.isnan(self.score)
        mean = ratio(
            group_sums(response, np.nan_to_num(self.score), 0), np.bincount(response, usable)
        )
        first = self._first_rows(response)
        given = first.criterion == NO_CRITERION
        return first._as_overall(np.where(given, first.score, mean))

    def all_pass(self) -> Self:
        """Returns whether each response passed all its criteria, or NaN if one has no verdict."""
        criteria = self.take(self.criterion != NO_CRITERION)
        response = criteria.responses()
        first = criteria._first_rows(response)
        fails = group_sums(response, criteria.score <= 0.5, len(first))
        missing = group_sums(response, np.isnan(criteria.score), len(first))
        return first._as_overall(np.where(missing > 0, np.nan, fails == 0))

    def _first_rows(self, response: Codes) -> Self:
        return self.take(np.flatnonzero(np.diff(response, prepend=-1)))

    def _as_overall(self, score: Floats) -> Self:
        return replace(self, criterion=np.full(len(self), NO_CRITERION), score=score)


def score_range(scores: Floats) -> tuple[float, float]:
    """Returns the range of a judge's scores, widened to 0 and 1 if it lies between them.

    The scale itself is not stored. If all scores are equal, it is taken to start at 0.
    """
    low, high = (float(scores.min()), float(scores.max())) if len(scores) else (0, 1)
    if low >= 0 and high <= 1:
        return 0, 1
    return (low, high) if low < high else (min(low, 0), max(high, 0))


def scale_top(scores: Floats) -> float:
    """Returns the least of the usual ends of a scale (1, 5, 10, 100 and so on) above the scores."""
    most = float(scores.max(initial=0))
    return next((top for top in (1, 5) if most <= top), None) or 10 ** float(
        np.ceil(np.log10(most))
    )


def usual_scale(scores: Floats) -> tuple[float, float]:
    """Returns the ends of the scale that these scores seem to be on, such as 0 and 10."""
    return float(scores.min(initial=0)), scale_top(scores)


def as_verdicts(scores: Floats) -> Floats:
    """Returns 1 for the scores that pass, which are those above one half, and 0 for the rest."""
    return (scores > 0.5).astype(np.float64)


def is_pass_fail(scores: Floats) -> bool:
    """Returns whether every score is a pass, a fail or halfway between."""
    return bool(((scores == 0) | (scores == 1) | (scores == 0.5)).all())
