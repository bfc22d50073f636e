"""Codes for the judges that are one model, and for the candidates of one family."""

from collections.abc import Sequence

import numpy as np

from voirdire.config.lineage import Lineage
from voirdire.stats.arrays import Codes


def judge_groups(judges: Sequence[str], lineage: Lineage) -> Codes:
    """For each judge, the position of the first one that is the same model."""
    same = [[lineage.link(i, j).relation == "self" for j in judges] for i in judges]
    return np.array([row.index(True) for row in same], np.int64)


def family_codes(models: Sequence[str], lineage: Lineage) -> Codes:
    """For each model, the position of the first one of the same family."""
    named = map(lineage.family, models)
    families = [family.casefold() if family else k for k, family in enumerate(named)]
    return np.array([families.index(family) for family in families], np.int64)
