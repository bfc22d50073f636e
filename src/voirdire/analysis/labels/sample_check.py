"""A check of whether the labelled cases look like a random sample of the judged ones."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from voirdire.analysis.data import AnalysisData
from voirdire.stats.arrays import Codes, Floats, Mask
from voirdire.stats.sample_balance import balance_z_scores

FALSE_ALARMS = 0.02
"""The chance, at most, that a random sample is doubted anywhere in one list of a report."""
NEARLY_ALL = 0.95
"""Labels on this share of the cases need not be a random sample."""
_MAX_GROUPS = 12

Features = dict[str, Floats]
"""What people may have picked cases by, under names that fit in a sentence."""


class SampleCheck:
    """Compares labelled cases with all cases. `checks` is how many times it will be used."""

    def __init__(self, data: AnalysisData, checks: int) -> None:
        self._data, self._level = data, FALSE_ALARMS / max(checks, 1)

    def oddity(self, unit: Codes, labelled: Mask, features: Features) -> str | None:
        """Says which feature differs most, unless chance explains it."""
        if not features or not labelled.any() or labelled.all():
            return None
        z = balance_z_scores(unit, labelled, np.column_stack(list(features.values())))
        worst = int(np.abs(z).argmax())
        if abs(z[worst]) < -ndtri(self._level / (2 * max(int(np.count_nonzero(z)), 1))):
            return None
        return (
            f"{list(features)[worst]} is {'higher' if z[worst] > 0 else 'lower'} than chance allows"
        )

    def categories(self, item: Codes) -> Features:
        names, of_item = self._categories
        return self.shares("category", names, of_item[item])

    @cached_property
    def _categories(self) -> tuple[list[str], Codes]:
        return self._data.item_labels("category")

    @staticmethod
    def shares(kind: str, names: Sequence[str], group: Codes) -> Features:
        """Returns whether each case is in each of the largest groups. A code of -1 is in none."""
        codes, counts = np.unique(group[group >= 0], return_counts=True)
        largest = codes[np.argsort(-counts, kind="stable")[:_MAX_GROUPS]]
        return {f"the share of the {kind} {names[k]!r}": 1.0 * (group == k) for k in largest}
