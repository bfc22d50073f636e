"""Variants of one judge side by side: the same model under different prompts or settings."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.fields import number
from voirdire.analysis.judges.measures import BOUNDS, change_fields, vote_measures
from voirdire.analysis.labels.gaps import excess_for_kin
from voirdire.analysis.labels.references import Preferences
from voirdire.report.win_rate_rows import VariantDifference
from voirdire.stats.paired import paired_means

_NAMES = ("value_i", "value_j")
_NEEDS = {
    "oracle_agreement": "has a label that names a winner",
    "position_lean": "was shown to them in varying order",
    "consistency": "was judged in both orders",
    "length_lean": "has texts of different lengths",
    "tilt": "sets their kin against another model and has a label or an unrelated judge's vote",
}


def judge_variants(preferences: Preferences) -> Iterator[VariantDifference]:
    """Yields the difference in each measure between each two judges that are the same model."""
    data, votes = preferences.data, preferences.votes
    judges = combinations(range(len(data.judges)), 2)
    if not (pairs := [(i, j) for i, j in judges if data.judge_group[i] == data.judge_group[j]]):
        return
    cases, measures = votes.cases(), vote_measures(preferences)
    for i, j in pairs:
        of_i, of_j = np.flatnonzero(votes.judge == i), np.flatnonzero(votes.judge == j)
        of_i, of_j = (
            of_i[np.isin(cases[of_i], cases[of_j])],
            of_j[np.isin(cases[of_j], cases[of_i])],
        )
        unit, fields = data.unit_of_item[votes.item[of_i]], {}
        for name, values in (*measures.items(), ("tilt", excess_for_kin(preferences, i)[1])):
            means = paired_means(data.resamples, unit, 0 * unit, values[of_i], values[of_j], 1)
            reason = data.pooled.explain(f"No pair that both judged {_NEEDS[name]}.")
            fields[name] = change_fields(means, 0, reason, BOUNDS.get(name, (0, 1)), _NAMES)
        fields["cost"] = _cost_fields(data, i, j)
        keys = {"dataset": None, "judge_i": data.judges[i], "judge_j": data.judges[j]}
        for name, row in fields.items():
            yield VariantDifference.model_validate({**keys, "measure": name, **row})


def _cost_fields(data: AnalysisData, *judges: int) -> dict[str, Any]:
    """Returns the cost of 1,000 calls. It is what was billed, so it has no sampling error."""
    costs = [data.costs.get(data.judges[judge], np.nan) for judge in judges]
    if np.isnan(costs).any():
        return {"reason": "Cost is known only for calls that a sweep made to a priced model."}
    difference = dict.fromkeys(("value", "low", "high"), number(costs[1] - costs[0]))
    return difference | dict(zip(_NAMES, map(number, costs), strict=True))
