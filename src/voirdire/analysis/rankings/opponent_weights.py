"""Weights under which a sparse design gives the win rates that all pairs would give.

A sparse design sets a model against some opponents more often than others. Each vote is weighted
by the inverse of the share of items on which its pair was judged, which is post-stratification.
"""

from typing import NamedTuple

import numpy as np

from voirdire.analysis.data import AnalysisData
from voirdire.stats.arrays import Floats, Mask
from voirdire.stats.votes import Comparisons

UNMET = (
    "In this design the model has not met every other, so its win rate would depend on "
    "which it met. Use the leaderboard, or judge more items or pairs."
)


class OpponentWeights(NamedTuple):
    weight: Floats
    """For each vote."""
    unmet: Mask
    """For each judge and model, whether some opponent in one of its datasets is missing."""


def opponent_weights(data: AnalysisData, votes: Comparisons) -> OpponentWeights:
    """Return equal weights unless the design is sparse."""
    width = len(data.models)
    weight, unmet = np.ones(len(votes)), np.zeros((len(data.judges), width), np.bool_)
    if not data.sparse:
        return OpponentWeights(weight, unmet)
    group = data.dataset_of_item[votes.item] * len(data.judges) + votes.judge
    for code in np.unique(group).tolist():
        dataset, judge = divmod(code, len(data.judges))
        rows = np.flatnonzero(group == code)
        pair = votes.a[rows] * width + votes.b[rows]
        count = np.bincount(pair, minlength=width**2)
        weight[rows] = len(np.unique(votes.item[rows])) / count[pair]
        met, present = count.reshape(width, width) > 0, data.roster[1][dataset]
        unmet[judge] |= present & ((met | met.T).sum(axis=1) < present.sum() - 1)
    return OpponentWeights(weight, unmet)
