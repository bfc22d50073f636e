"""Holds back the calls that share a prefix until the one that writes it has been answered."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from voirdire.engine.prefixes import NONE, Prefixes
from voirdire.providers.prompt_cache import LIFETIME_S

_SAFE_S = 0.9 * LIFETIME_S
_RENEW_AFTER_S = LIFETIME_S / 2
_MAX_HELD = 50_000


class CacheOrder:
    """For one model. `used_at` has the time of each prefix's last use, and outlasts a dispatch."""

    def __init__(self, prefixes: Prefixes, used_at: NDArray[np.float64]) -> None:
        self._of_row, self._used_at = prefixes.of_row, used_at
        self._writer: dict[int, int] = {}
        """The row that is writing each prefix."""
        self._held: dict[int, list[int]] = {}
        """The rows that wait for each of those rows."""
        self._count = 0
        self._looked_at = -math.inf

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[int]:
        return (row for rows in self._held.values() for row in rows)

    @property
    def is_full(self) -> bool:
        return self._count >= _MAX_HELD

    def admit(self, row: int, now: float) -> bool:
        """Return whether the row may be sent now. If not, it is held until `release` gives it."""
        prefixes = self._prefixes(row)
        for writer in (self._writer[k] for k in prefixes if k in self._writer):
            self._held[writer].append(row)
            self._count += 1
            return False
        for k in prefixes:
            if now < self._used_at[k] + _SAFE_S:
                self._used_at[k] = now
            else:
                self._writer[k], self._held[row] = row, []
        return True

    def release(self, row: int, answered_at: float | None) -> list[int]:
        """Return the rows that waited for this one. If it got no reply, one of them writes."""
        if row not in self._held:
            return []
        for k in (k for k in self._prefixes(row) if self._writer.get(k) == row):
            del self._writer[k]
            self._used_at[k] = -math.inf if answered_at is None else answered_at
        self._count -= len(self._held[row])
        return self._held.pop(row)

    def renewals(self, waiting: Iterable[int], now: float) -> set[int]:
        """Return one of the waiting rows for each prefix that would expire before its turn."""
        if now < self._looked_at + _RENEW_AFTER_S / 10:
            return set()
        self._looked_at, rows = now, np.fromiter(waiting, np.intp)
        prefixes = self._of_row[rows]
        age = now - self._used_at[prefixes]
        row, level = np.nonzero((prefixes != NONE) & (age > _RENEW_AFTER_S) & (age < _SAFE_S))
        return set(rows[row[np.unique(prefixes[row, level], return_index=True)[1]]].tolist())

    def _prefixes(self, row: int) -> list[int]:
        return [k for k in self._of_row[row].tolist() if k != NONE]
