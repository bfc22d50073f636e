"""Each judge's votes, beside what the labels and the judge's peers say of the same cases."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from voirdire.analysis.codes import Lookup
from voirdire.analysis.data import AnalysisData, DatasetView
from voirdire.analysis.judges.position import PositionMeasures, position_measures
from voirdire.analysis.rankings.opponent_weights import opponent_weights
from voirdire.report.rows import Source
from voirdire.report.win_rate_rows import Reference
from voirdire.stats.arrays import (
    SLICE_ROWS,
    Codes,
    Floats,
    Mask,
    centred,
    group_sums,
    preferred_means,
    ratio,
    recoded,
)
from voirdire.stats.votes import Comparisons, thirds


@dataclass(frozen=True)
class Cases:
    """Some of one judge's votes, or the panel's, each turned towards one of its two models."""

    row: Codes
    """Its place among the votes."""
    item: Codes
    unit: Codes
    model: Codes
    opponent: Codes
    vote: Floats
    predicted: Floats
    """The vote that predicts the label. The panel's leaves out the judges that are at chance."""
    weight: Floats
    references: dict[Reference, Floats]
    """Each reference's vote for `model`, or NaN."""
    picked: Floats
    """The label that was picked by a judge's vote, or NaN."""
    said: Floats
    """That judge's vote, or NaN."""
    unmarked: Mask
    """Whether the label does not say how it was picked."""

    @property
    def has_one_opponent(self) -> bool:
        return bool((self.opponent == self.opponent[0]).all())

    def take(self, rows: Mask | slice) -> "Cases":
        arrays = {name: each[rows] for name, each in vars(self).items() if name != "references"}
        return Cases(**arrays, references={k: each[rows] for k, each in self.references.items()})


class Preferences:
    """The votes in one dataset, or in all of them. Scores stand in for a judge that has no votes.

    With `from_scores`, scores are used for every judge.
    """

    def __init__(self, view: DatasetView, *, from_scores: bool = False) -> None:
        self.view, self.data = view, view.data
        voted, scored = view.rated_by
        self.source: list[Source] = [
            "scores" if from_scores and has_scores else view.source(judge)
            for judge, has_scores in enumerate(scored)
        ]
        self.by_score = np.array([each == "scores" for each in self.source], np.bool_)
        self.has_both = voted & scored
        self.votes: Comparisons = view.votes.take(~self.by_score[view.votes.judge])
        if self.by_score.any():
            scores = view.votes_from("scores")
            self.votes = _merged(self.votes, scores.take(self.by_score[scores.judge]))

    @cached_property
    def references(self) -> dict[Reference, Floats]:
        """Each reference's vote for `a`, or NaN. A reference that covers no case is left out."""
        found: dict[Reference, Floats] = {
            "labels": self.data.oracle(self.votes),
            "peers": peer_votes(self.data, self.votes)[0],
        }
        return {name: votes for name, votes in found.items() if not np.isnan(votes).all()}

    @cached_property
    def unmarked(self) -> Mask:
        """Whether the label on each vote's case does not say how it was picked."""
        return self.data.ground_truth.is_unmarked(self.votes.item, self.votes.a, self.votes.b)

    @cached_property
    def position(self) -> PositionMeasures:
        """The measures of position, for the votes that are not made from scores."""
        return position_measures(self.data, self.view.votes)

    @cached_property
    def weight(self) -> Floats:
        """The weight of each vote, which is 1 unless the design is sparse."""
        return opponent_weights(self.data, self.votes).weight

    @cached_property
    def picked(self) -> tuple[Floats, Floats] | None:
        """The `by_judge` label on each vote's case, and the vote that picked it, if any are so.

        The picking judge is the one whose votes best explain which cases have such labels.
        """
        votes, width = self.votes, len(self.data.models)
        if not len((labels := self.data.ground_truth.by_judge).keys):
            return None
        label = labels(self.data.pair_keys(votes.item, votes.a, votes.b))
        if not (is_picked := ~np.isnan(label)).any():
            return None
        pair = recoded((votes.judge * width + votes.a) * width + votes.b)[1]
        cell = 3 * pair + thirds(votes.value)
        excess = np.bincount(cell, centred(1.0 * is_picked, pair))[cell] / np.bincount(cell)[cell]
        own, cases = votes.judge == np.bincount(votes.judge, excess**2).argmax(), votes.cases()
        return label, Lookup(cases[own], votes.value[own])(cases)

    @cached_property
    def cell_count(self) -> int:
        """The number of pairs of a judge and a model that it voted on."""
        return int(np.count_nonzero(self.data.voted_on(self.votes)))

    def by_model(self, judge: int) -> Iterator[tuple[int, Cases]]:
        """Yields each model that the judge voted on, with its cases."""
        rows = np.flatnonzero(self.votes.judge == judge)
        return self._by_model(rows, self.votes.value, self.votes.value)

    def panel(self, at_chance: Collection[int]) -> tuple[Comparisons, Iterator[tuple[int, Cases]]]:
        """Returns the judges' mean vote on each case, as judge 0, and each model with its cases."""
        votes, case = self.votes, self.votes.cases()
        able = ~np.isin(votes.judge, list(at_chance))
        mean = preferred_means(votes.value, case, np.ones_like(able))[case]
        predicted = preferred_means(votes.value, case, able)[case]
        rows = np.flatnonzero(np.diff(case, prepend=-1))
        once = replace(votes, judge=np.zeros_like(case), value=mean).take(rows)
        return once, self._by_model(rows, mean, predicted)

    def kin_cases(self, judge: int) -> Cases:
        """Returns the cases that set the judge's kin against another model, turned to the kin."""
        votes, kin = self.votes, self.data.kin[judge]
        rows = np.flatnonzero(votes.judge == judge)
        rows = rows[kin[votes.a[rows]] != kin[votes.b[rows]]]
        return self._towards(rows, kin[votes.a[rows]], votes.value, votes.value)

    def _by_model(
        self, rows: Codes, vote: Floats, predicted: Floats
    ) -> Iterator[tuple[int, Cases]]:
        model = np.concatenate([self.votes.a[rows], self.votes.b[rows]])
        order = np.argsort(model, kind="stable")
        cases = self._towards(np.tile(rows, 2)[order], order < len(rows), vote, predicted)
        for code, (start, stop) in enumerate(pairwise([0, *np.bincount(model).cumsum().tolist()])):
            if start < stop:
                yield code, cases.take(slice(start, stop))

    def _towards(self, rows: Codes, is_a: Mask, vote: Floats, predicted: Floats) -> Cases:
        def turned(values: Floats) -> Floats:
            return np.where(is_a, own := values[rows], 1 - own)

        item, a, b = self.votes.item[rows], self.votes.a[rows], self.votes.b[rows]
        picked, said = map(turned, self.picked) if self.picked else np.full((2, len(rows)), np.nan)
        return Cases(
            row=rows,
            item=item,
            unit=self.data.unit_of_item[item],
            model=np.where(is_a, a, b),
            opponent=np.where(is_a, b, a),
            vote=turned(vote),
            predicted=turned(predicted),
            weight=self.weight[rows],
            references={name: turned(votes) for name, votes in self.references.items()},
            picked=picked,
            said=said,
            unmarked=self.unmarked[rows],
        )


def peer_votes(
    data: AnalysisData, votes: Comparisons, *, neutral_only: bool = True
) -> tuple[Floats, Floats]:
    """Returns the peers' mean vote on the case of each vote, or NaN, and the number of peers.

    Peers are the other judges that are kin to neither model or, without `neutral_only`, all the
    other judges. A judge's own variants are not its peers, and another's variants count as one.
    """
    parts = [_peer_votes(data, part, neutral_only) for part in votes.parts(SLICE_ROWS)]
    consensus, peers = map(np.concatenate, zip(*parts, strict=True))
    return consensus, peers


def _peer_votes(
    data: AnalysisData, votes: Comparisons, neutral_only: bool
) -> tuple[Floats, Floats]:
    cases, groups = votes.cases(), data.judge_group
    counts = ~(neutral_only & (data.kin[votes.judge, votes.a] | data.kin[votes.judge, votes.b]))
    voice = np.arange(len(votes))
    if (groups != np.arange(len(groups))).any():
        voice = np.unique(cases * len(groups) + groups[votes.judge], return_inverse=True)[1]

    def totals(group: Codes, values: Floats | Mask) -> Floats:
        return group_sums(group, values, len(votes))[group]

    weight = counts / np.maximum(totals(voice, counts), 1)
    peers = np.round(totals(cases, weight) - totals(voice, weight))
    total = totals(cases, weight * votes.value) - totals(voice, weight * votes.value)
    return np.round(ratio(total, peers), 12), peers


def _merged(one: Comparisons, other: Comparisons) -> Comparisons:
    """Returns the rows of both, in the order that `Comparisons` requires."""
    if not len(one) or not len(other):
        return one if len(one) else other
    names = [field.name for field in fields(Comparisons)]
    columns = {name: np.concatenate([getattr(one, name), getattr(other, name)]) for name in names}
    order = np.lexsort([columns[name] for name in ("judge", "b", "a", "item")])
    return Comparisons(**{name: column[order] for name, column in columns.items()})
