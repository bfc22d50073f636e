"""The long prefixes that a stage's prompts share, which a provider can cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from voirdire.providers.call import CHARS_PER_TOKEN, Prompt, Target, as_messages
from voirdire.providers.prompt_cache import MIN_TOKENS, cache_factors, least_calls

LEVELS = 3
"""A prompt has at most this many: the instructions, with the request, and with one response."""
MIN_BYTES = 3 * MIN_TOKENS
"""A prefix of fewer bytes is unlikely to have enough tokens."""
NONE = 0

_Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Prefixes:
    """Prefixes are numbered from 1, and each belongs to one target."""

    of_row: NDArray[np.int32]
    """For each row, its prefixes from the shortest to the longest, or NONE at a level."""
    chars: NDArray[np.int32]
    """The length of each prefix."""
    target: NDArray[np.int32]

    def calls(self, rows: _Rows) -> NDArray[np.intp]:
        """Return how many of these rows start with each prefix."""
        counts = np.bincount(self.of_row[rows].ravel(), minlength=len(self.chars))
        counts[NONE] = 0
        return counts

    def worth_marking(
        self,
        rows: _Rows,
        targets: Sequence[Target],
        in_batches: bool,
        is_written: NDArray[np.bool_],
    ) -> NDArray[np.bool_]:
        """Return, for each prefix, whether enough of these rows share it to repay its write."""
        least = np.array([least_calls(target, in_batches) for target in targets])
        return np.asarray(self.calls(rows) + is_written >= least[self.target])

    def ends(self, row: int, is_marked: NDArray[np.bool_]) -> tuple[int, ...]:
        """Return where the row's marked prefixes end."""
        return tuple(int(self.chars[k]) for k in self.of_row[row].tolist() if is_marked[k])

    def tokens_saved(self, rows: _Rows, target: Target, in_batch: bool) -> float:
        """Return the input tokens whose price one target's rows save, if every prefix is hit.

        A provider that needs no marks caches each shared prefix unasked, and writes it for free.
        """
        read, write = cache_factors(target, in_batch)
        least = least_calls(target, in_batch)
        if target.takes_cache_marks:
            is_cached = self.calls(rows) >= least
        else:
            is_cached, write = (self.calls(rows) >= 2) & target.pool.prompt_cache, 1
        is_cached &= self.chars >= MIN_TOKENS * CHARS_PER_TOKEN
        prefixes = np.where(is_cached[self.of_row[rows]], self.of_row[rows], NONE)
        # Each prefix counts only for the part of it that comes after the one before.
        added = np.diff(np.maximum.accumulate(self.chars[prefixes], axis=1), axis=1, prepend=0)
        written = added.ravel()[np.unique(prefixes, return_index=True)[1]].sum()
        saved = (1 - read) * (added.sum() - written) - (write - 1) * written
        return float(saved / CHARS_PER_TOKEN)


class LongPrefix(NamedTuple):
    level: int
    end: int
    digest: int


def long_prefixes(prompt: Prompt, ends: Sequence[int]) -> list[LongPrefix]:
    """Return those of a prompt's prefixes that may be long enough to cache."""
    text = "".join(each.content for each in as_messages(prompt))
    return [
        LongPrefix(level, end, hash(text[:end]))
        for level, end in enumerate(ends)
        if end >= MIN_BYTES or len(text[:end].encode()) >= MIN_BYTES
    ]


class PrefixCounter:
    """Finds the shared prefixes, given each row's long ones in turn."""

    def __init__(self, target_of: NDArray[np.int32]) -> None:
        self._target_of = target_of
        # Memory that is never written takes no room, so short prompts cost nothing here.
        self._hashes = np.zeros((len(target_of), LEVELS), np.int64)
        self._ends = np.zeros((len(target_of), LEVELS), np.int32)
        self._is_empty = True

    def add(self, row: int, found: Sequence[LongPrefix]) -> None:
        target = self._target_of.item(row)
        for level, end, digest in found:
            self._hashes[row, level], self._ends[row, level] = hash((target, digest)), end
            self._is_empty = False

    def prefixes(self) -> Prefixes | None:
        """Return the prefixes that several rows have, or None if there are none."""
        if self._is_empty:
            return None
        _, first, index, counts = np.unique(
            self._hashes.ravel(), return_index=True, return_inverse=True, return_counts=True
        )
        is_shared = (counts > 1) & (self._ends.ravel()[first] > 0)
        if not is_shared.any():
            return None
        number, first = (np.cumsum(is_shared) * is_shared).astype(np.int32), first[is_shared]
        chars, target = self._ends.ravel()[first], self._target_of[first // LEVELS]
        return Prefixes(
            number[index].reshape(-1, LEVELS), *(np.insert(x, 0, 0) for x in (chars, target))
        )
