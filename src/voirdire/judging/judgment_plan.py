"""The plan of a sweep's judgments: which judge is shown which two responses to which item."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from voirdire.config.lineage import Lineage
from voirdire.config.sweep import Baseline, Sparse, Sweep
from voirdire.errors import InputError, did_you_mean
from voirdire.judging.item_responses import NO_ROW, Indices, ItemResponses
from voirdire.judging.sparse_design import sparse_pairs

Cell = tuple[int, int, int]
"""Two candidates and a judge, as indices."""


@dataclass(frozen=True)
class JudgmentPlan:
    """One entry for each judgment, in the seeded order of items. The arrays hold indices."""

    item: Indices
    first: Indices
    second: Indices
    judge: Indices
    skipped: int
    """Judgments left out because a response is missing."""

    @classmethod
    def both_orders(cls, comparisons: Indices, skipped: int = 0) -> "JudgmentPlan":
        """Plan both orders of each of the distinct rows (item, a, b, judge) with a < b.

        Calls that show the same response first are together, so that a cache has their prefix.
        Which of those groups leads changes from item to item, or unfinished items would be biased.
        """
        item, a, b, judge = np.tile(comparisons.astype(np.int32), (2, 1)).T
        swapped = np.arange(len(item)) >= len(comparisons)
        first, second = np.where(swapped, b, a), np.where(swapped, a, b)
        models = b.max(initial=0) + 1
        order = np.lexsort((judge, (second - item) % models, (first - item) % models, item))
        return cls(item[order], first[order], second[order], judge[order], 2 * skipped)

    def __len__(self) -> int:
        return len(self.item)

    def take(self, rows: NDArray[np.bool_]) -> "JudgmentPlan":
        columns = (self.item[rows], self.first[rows], self.second[rows], self.judge[rows])
        return JudgmentPlan(*columns, self.skipped)

    def of_judges(self, judges: Sequence[int]) -> "JudgmentPlan":
        """Keep only these judges, given in ascending order, and renumber them from zero."""
        kept = self.take(np.isin(self.judge, judges))
        return replace(kept, judge=np.searchsorted(judges, kept.judge).astype(np.int32))


def plan_pairs(
    sweep: Sweep, responses: ItemResponses, lineage: Lineage, judges: Sequence[str]
) -> JudgmentPlan:
    """Plan every comparison of the sweep's design for which both responses exist.

    For `pairs: matched` these are all pairs, of which `matched_pairs` then keeps some.
    """
    if sweep.design == "sparse":
        return _sparse_plan(sweep, responses, lineage, len(judges))
    blocks, skipped = [np.empty((0, 4), np.int32)], 0
    for dataset, items in responses.by_dataset().items():
        has = responses.response[items] >= 0
        present = np.flatnonzero((responses.response[items] != NO_ROW).any(axis=0)).tolist()
        wanted = _cells(sweep, dataset, responses.candidates, present, lineage, judges)
        cells = np.array(sorted(set(wanted)), np.int32).reshape(-1, 3)
        complete = has[:, cells[:, 0]] & has[:, cells[:, 1]]
        item, cell = np.nonzero(complete)
        blocks.append(np.column_stack([items[item], cells[cell]]))
        skipped += complete.size - len(item)
    return JudgmentPlan.both_orders(np.concatenate(blocks), skipped)


def kin_matrix(
    lineage: Lineage, judges: Sequence[str], candidates: Sequence[str]
) -> NDArray[np.bool_]:
    """Return whether each judge (row) is kin to each candidate (column)."""
    kin = [lineage.is_kin(judge, model) for judge in judges for model in candidates]
    return np.array(kin, np.bool_).reshape(len(judges), len(candidates))


def _sparse_plan(
    sweep: Sweep, responses: ItemResponses, lineage: Lineage, judges: int
) -> JudgmentPlan:
    """The audited judges decide the weights, so that a panel is shown the same pairs as they."""
    per_item = sweep.pairs.sparse if isinstance(sweep.pairs, Sparse) else None
    kin = kin_matrix(lineage, sweep.judges, responses.candidates)
    pairs = sparse_pairs(responses, kin, sweep.seed, per_item)
    # Pairs are drawn as if every response had come, so that one that comes later changes none.
    complete = (responses.response[pairs[:, :1], pairs[:, 1:]] >= 0).all(axis=1)
    rows = np.repeat(pairs[complete], judges, axis=0)
    judge = np.tile(np.arange(judges), complete.sum())
    return JudgmentPlan.both_orders(np.column_stack([rows, judge]), judges * int((~complete).sum()))


def _cells(
    sweep: Sweep,
    dataset: str,
    names: Sequence[str],
    present: Sequence[int],
    lineage: Lineage,
    judges: Sequence[str],
) -> Iterator[Cell]:
    pairs = list(combinations(present, 2))
    if sweep.pairs == "leakage":
        for a, b in pairs:
            for i, j in combinations(range(len(judges)), 2):
                closer_a, closer_b = (
                    lineage.link(judges[i], names[m]).distance
                    - lineage.link(judges[j], names[m]).distance
                    for m in (a, b)
                )
                if closer_a * closer_b < 0:
                    yield from ((a, b, i), (a, b, j))
        return
    if sweep.pairs == "kin":
        # The audited judges decide, so that their peers and a panel are shown the same pairs.
        kin = kin_matrix(lineage, sweep.judges, names)
        pairs = [(a, b) for a, b in pairs if (kin[:, a] != kin[:, b]).any()]
    if isinstance(sweep.pairs, Baseline):
        baseline, have = sweep.pairs.baseline, [names[each] for each in present]
        if have and baseline not in have:
            raise InputError(
                f"{sweep.source}: pairs.baseline: {baseline!r} has no responses in dataset "
                f"{dataset!r}. {did_you_mean(baseline, have)}"
            )
        pairs = [(a, b) for a, b in pairs if baseline in (names[a], names[b])]
    yield from ((a, b, judge) for a, b in pairs for judge in range(len(judges)))
