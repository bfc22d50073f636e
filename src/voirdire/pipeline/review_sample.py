"""Which pairs people should label next."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.kin.disputes import disputed_votes
from voirdire.analysis.labels.references import Preferences
from voirdire.judging.item_responses import ItemResponses

Case = tuple[int, int, int]
"""An item and two candidates in ascending order, by their indices in `ItemResponses`."""


class Sampler:
    """Orders the pairs that have both texts. `data` is what has been judged and labelled so far.

    With `unjudged_too`, the pairs that a sweep has yet to judge follow the judged ones.
    """

    def __init__(self, data: AnalysisData, seed: int, *, unjudged_too: bool) -> None:
        self.responses, self.seed = ItemResponses.of(data.tables, seed), seed
        self._data, self._preferences = data, Preferences(data.pooled)
        self._unjudged_too = unjudged_too
        self._item = data.items(self.responses.items)
        self._model = np.array([_index(data.models, name) for name in self.responses.candidates])

    def random_cases(self) -> Iterator[Case]:
        """Yields the judged pairs in an order whose every prefix is a random sample of them.

        Pairs with labels are left out, so that each sample extends the last. They stay in if those
        labels look non-random, since the rest would not be random either, or if no pair lacks one.
        """
        data, votes = self._data, self._preferences.votes
        keys = data.pair_keys(votes.item, votes.a, votes.b)
        judged, labelled = set(keys.tolist()), set(data.labels.keys.tolist())
        if judged <= labelled or data.doubts:
            labelled = set()
        for wanted in (True, False) if self._unjudged_too or not judged else (True,):
            for case in self._by_reference() if data.matched else self._in_rotation(wanted):
                if (key := self._key(*case)) not in labelled and (key in judged) == wanted:
                    yield case

    def disputed_cases(self) -> Iterator[Case]:
        """Yields the disputed pairs, with the widest gap between a judge and its peers first."""
        votes, *_ = disputed_votes(self._data)
        index = {code: k for k, code in enumerate(self._item.tolist())}
        column = {code: k for k, code in enumerate(self._model.tolist())}
        for code, *models in zip(votes.item, votes.a, votes.b, strict=True):
            item, a, b = index.get(code, -1), *(column.get(model, -1) for model in models)
            if min(item, a, b) >= 0 and self.responses.response[item, [a, b]].min() >= 0:
                yield item, a, b

    def _in_rotation(self, judged_only: bool) -> Iterator[Case]:
        """Yields one pair from each item before a second from any, since an item's are alike.

        The items take the pairs of models in turn, in an order that is shuffled for each turn.
        """
        pairs = list(combinations(range(len(self._model)), 2))
        if judged_only:
            votes, met = self._preferences.votes, np.zeros((len(self._data.models) + 1,) * 2, bool)
            met[votes.a, votes.b] = met[votes.b, votes.a] = True
            pairs = [(a, b) for a, b in pairs if met[self._model[a], self._model[b]]]
        rng, present = np.random.default_rng(self.seed), self.responses.response >= 0
        turns = [rng.permutation(len(pairs)) for _ in range(0, len(present), len(pairs) or 1)]
        for nth in range(len(pairs)):
            for item, has in enumerate(present):
                turn, place = divmod(item, len(pairs))
                a, b = pairs[turns[turn][(place + nth) % len(pairs)]]
                if has[a] and has[b]:
                    yield item, a, b

    def _by_reference(self) -> Iterator[Case]:
        """Yields, item by item, one random response paired with each of the others.

        A shared reference gives the outcome-matched baseline its proxies.
        """
        rng, present = np.random.default_rng(self.seed), self.responses.response >= 0
        orders = [rng.permutation(np.flatnonzero(row)).tolist() for row in present]
        for reference in range(len(self.responses.candidates)):
            for item, models in enumerate(orders):
                for other in models[reference + 1 :]:
                    yield item, min(models[reference], other), max(models[reference], other)

    def _key(self, item: int, a: int, b: int) -> int:
        codes = self._item[item], self._model[a], self._model[b]
        return int(self._data.pair_keys(*codes)) if min(codes) >= 0 else -1


def _index(names: list[str], name: str) -> int:
    return names.index(name) if name in names else -1
