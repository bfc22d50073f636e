"""How often judges agree with each other, and Cohen's kappa between judges or with the labels."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.fields import interval_fields, prefixed_fields
from voirdire.analysis.labels.references import Preferences
from voirdire.report.rows import Agreement
from voirdire.stats.arrays import Floats, count_distinct
from voirdire.stats.bootstrap import IntervalEstimate
from voirdire.stats.kappa import cohens_kappa, same_side, vote_table
from voirdire.stats.votes import round_vote


def agreement(preferences: Preferences) -> Iterator[Agreement]:
    """Yields how often each two judges prefer the same response."""
    data, votes = preferences.data, preferences.votes
    if not data.tables.judgments.num_rows and not len(votes):
        return
    cases = votes.cases()
    sides = np.full((len(data.judges), int(cases.max(initial=-1)) + 1), np.nan, np.float32)
    sides[votes.judge, cases] = round_vote(votes.value)
    unit = np.zeros(sides.shape[1], np.int64)
    unit[cases] = data.unit_of_item[votes.item]
    reason = data.pooled.explain("The two judges have no pair in common.")
    for i, j in combinations(range(len(data.judges)), 2):
        shared = ~np.isnan(sides[i] + sides[j])
        counts = vote_table(data.resamples, own := unit[shared], sides[i, shared], sides[j, shared])
        units = count_distinct(own)
        yield Agreement(
            dataset=None,
            judge_i=data.judges[i],
            judge_j=data.judges[j],
            n=len(own),
            **interval_fields(same_side(counts, units), reason),
            **prefixed_fields("kappa", _kappa(data, counts, units)),
        )


def oracle_kappa(preferences: Preferences, judge: int) -> IntervalEstimate | None:
    """Returns a judge's kappa with the oracle, on the pairs where the oracle names a winner."""
    data, votes = preferences.data, preferences.votes
    if (oracle := preferences.references.get("labels")) is None:
        return None
    rows = (np.abs(oracle - 0.5) > 0) & (votes.judge == judge)
    unit = data.unit_of_item[votes.item[rows]]
    counts = vote_table(data.resamples, unit, round_vote(votes.value[rows]), oracle[rows])
    return _kappa(data, counts, count_distinct(unit))


def _kappa(data: AnalysisData, counts: Floats, units: int) -> IntervalEstimate | None:
    """With two candidates, a vote names a model. With more, it can only name a side."""
    return cohens_kappa(counts, units, mirrored=len(data.models) > 2)
