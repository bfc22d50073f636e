"""A check of whether the labelled cases look like a random sample of the judged ones."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.labels.references import Cases
from voirdire.stats.arrays import Codes, Floats, Mask, group_sums, ratio
from voirdire.stats.sample_balance import balance_z_scores

FALSE_ALARMS = 0.02
"""The chance, at most, that a random sample is doubted anywhere in one list of a report."""
_MAX_GROUPS = 12


class SampleCheck:
    """Compares labelled cases with all cases. `checks` is how many times it will be used."""

    def __init__(self, data: AnalysisData, checks: int) -> None:
        self._data, self._level = data, FALSE_ALARMS / max(checks, 1)
        self._groups = {
            "dataset": (data.datasets, data.dataset_of_item),
            "category": data.item_labels("category"),
        }

    def caveat(self, cases: Cases) -> str | None:
        """Returns a sentence on how the labelled cases differ, or None if chance explains it."""
        labelled = ~np.isnan(cases.references["labels"])
        if labelled.all() or not labelled.any():
            return None
        if not (odd := self.oddity(cases.item, cases.unit, labelled, self._features(cases))):
            return None
        return (
            "The labels do not look like a random sample of the judged pairs: among the labelled "
            f"ones, {odd}. Figures that rest on them may be biased. Draw a random sample with "
            "`voirdire review write`."
        )

    def oddity(
        self, item: Codes, unit: Codes, labelled: Mask, features: dict[str, Floats]
    ) -> str | None:
        """Says which feature, dataset or category differs most, unless chance explains it."""
        if not labelled.any():
            return None
        features = features | dict(self._memberships(item))
        z = balance_z_scores(unit, labelled, np.column_stack(list(features.values())))
        worst = int(np.abs(z).argmax())
        if abs(z[worst]) < -ndtri(self._level / (2 * max(int(np.count_nonzero(z)), 1))):
            return None
        return (
            f"{list(features)[worst]} is {'higher' if z[worst] > 0 else 'lower'} than chance allows"
        )

    def _features(self, cases: Cases) -> dict[str, Floats]:
        """Returns what a person who picks pairs by hand is likely to pick them by."""
        width = len(self._data.models)
        own, other = (
            self._data.log_length(cases.item * width + m) for m in (cases.model, cases.opponent)
        )
        by_opponent = ratio(
            group_sums(cases.opponent, cases.vote, width),
            np.bincount(cases.opponent, minlength=width),
        )
        features = {
            "the judge's vote for the model": cases.vote,
            "the judge's confidence": np.abs(cases.vote - 0.5),
            "the strength of the opponent": -by_opponent[cases.opponent],
            "the length of the responses": own + other,
            "the model's lead in length": own - other,
        }
        if (peers := cases.references.get("peers")) is not None:
            features["the judge's disagreement with its peers"] = np.abs(cases.vote - peers)
        return features

    def _memberships(self, item: Codes) -> Iterator[tuple[str, Floats]]:
        for kind, (names, group_of_item) in self._groups.items():
            group = group_of_item[item]
            codes, counts = np.unique(group[group >= 0], return_counts=True)
            for code in codes[np.argsort(-counts, kind="stable")[:_MAX_GROUPS]]:
                yield f"the share of the {kind} {names[code]!r}", 1.0 * (group == code)
