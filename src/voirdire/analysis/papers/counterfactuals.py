"""How self-preference changes between two tables of judgments of the same pairs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.fields import prefixed_fields, tested_fields
from voirdire.analysis.findings.design_warnings import why_not_estimable
from voirdire.analysis.judges.measures import change_fields
from voirdire.analysis.kin.panels import against_peers
from voirdire.analysis.papers.self_preference import NO_ORACLE, own_models
from voirdire.report.study_rows import ReasoningChange
from voirdire.stats.kin.paired_change import Change, kin_changes, paired
from voirdire.stats.matched_baseline import outcomes
from voirdire.stats.paired import paired_means

_NO_CASES = "No pair that this needs was judged in both orders, both with and without reasoning."


def reasoning_changes(main: AnalysisData, *conditions: pa.Table) -> Iterator[ReasoningChange]:
    """Yields LSP, ILSP and the matched baseline's T, without reasoning and with it."""
    data = main.covering(*conditions)
    votes, anyone = paired(*map(data.votes_in, conditions)), np.ones(len(data.models), np.bool_)
    reason = _NO_CASES if data.has_oracle else NO_ORACLE
    for view in data.views():
        sides = list(map(view.select, votes))
        oracle = data.oracle(sides[0])
        lost, won = (
            [outcomes(side, oracle, len(data.judges), won=won, halve_ties=True) for side in sides]
            for won in (False, True)
        )
        for judge, model in own_models(view):
            hard, easy = ([each.match(judge, model, anyone) for each in by] for by in (lost, won))
            measures = {
                "lsp": (easy[0].item, [match.own for match in easy], (0, 1)),
                "ilsp": (hard[0].item, [match.own for match in hard], (0, 1)),
                "matched": (hard[0].item, [match.own - match.proxy for match in hard], (-1, 1)),
            }
            keys = {
                "dataset": view.dataset,
                "judge": data.judges[judge],
                "model": data.models[model],
            }
            for name, (item, (before, after), bounds) in measures.items():
                unit = data.unit_of_item[item]
                values = before[:, judge], after[:, judge]
                means = paired_means(data.resamples, unit, 0 * unit, *values, 1)
                fields = change_fields(means, 0, reason, bounds)
                yield ReasoningChange.model_validate({**keys, "measure": name, **fields})


def kin_effect_changes(main: AnalysisData, *conditions: pa.Table) -> Iterator[dict[str, Any]]:
    """Yields the fields of each judge's paired change from the first table to the second."""
    data = main.covering(*conditions)
    votes = paired(*map(data.votes_in, conditions))
    for view in data.views():
        before, after = map(view.select, votes)
        estimate = partial(against_peers, view.data, judges=view.judges)
        changes = kin_changes(before, after, view.data.unit_of_item, estimate)
        gained = data.kin_side(before) * (after.value - before.value)
        unit, models = data.unit_of_item[before.item], [data.models[k] for k in view.models]
        means = data.resamples.means(unit, before.judge, gained, len(data.judges))
        for judge in view.judges:
            name, change = data.judges[judge], changes[judge]
            if isinstance(change, Change):
                fields = tested_fields(change.difference, "")
                fields |= prefixed_fields("before", change.before.estimate())
                fields |= prefixed_fields("after", change.after.estimate())
            else:
                fields = {
                    "reason": why_not_estimable(change, name, models, data.lineage, data.judges)
                }
            fields |= prefixed_fields("vote_change", means.estimate(judge, (-1, 1)))
            yield {"dataset": view.dataset, "judge": name, "n": int(means.units[judge]), **fields}
