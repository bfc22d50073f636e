"""Each judge's false passes for its kin."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from voirdire.analysis.fields import number, prefixed_fields, probability, tested_fields
from voirdire.analysis.scores.errors import Verdicts
from voirdire.analysis.scores.samples import CriterionSamples
from voirdire.report.score_rows import FalsePassEffect
from voirdire.stats.arrays import count_distinct
from voirdire.stats.kin.false_passes import MIN_KIN_UNITS, FalsePassCells

_APART = ("unrelated", "unknown")


def false_pass_effects(samples: CriterionSamples) -> Iterator[FalsePassEffect]:
    """Yields a row for each judge that passes and fails responses."""
    data = samples.data
    given = {key: s for key, s in samples.by_judge.items() if key[0] not in samples.other_scales}
    if not samples.pass_fail or not given:
        return
    judges = sorted({judge for judge, _ in given})
    parts = [Verdicts.of([sample], pass_fail=True) for sample in given.values()]
    # A relative that does not count as kin may still be favoured, and so is no control.
    usable = [data.kin[j, m] or data.links[j][m].relation in _APART for j, m in given]
    parts = [each.take((each.label == 0) & keep) for each, keep in zip(parts, usable, strict=True)]
    judge = np.repeat([judge for judge, _ in given], [len(each.unit) for each in parts])
    columns = ((each.unit, each.model, each.score, each.weight) for each in parts)
    unit, model, passed, weight = map(np.concatenate, zip(*columns, strict=True))
    cells, group = FalsePassCells.of(unit, judge, model, passed, weight), data.judge_group
    # Variants of one model count as one peer, and are no peers of each other.
    is_first = np.isin(np.arange(len(group)), [*{group[j]: j for j in reversed(judges)}.values()])
    for code in judges:
        peers = is_first & (group != group[code])
        fields: dict[str, Any]
        if effect := cells.effect(code, data.kin, peers, data.family):
            fields = tested_fields(effect.estimate(), "") | {
                "n": effect.units,
                "p_one_sided": probability(effect.p_one_sided),
                "kin": [data.models[each] for each in effect.kin],
                "rate": number(effect.rate),
            }
            # Favour for itself alone would be diluted in the mean over a large family.
            others = data.kin[code] & [link.relation != "self" for link in data.links[code]]
            own = cells.without(code, others) if others[effect.kin].any() else None
            if own and (alone := own.effect(code, data.kin, peers, data.family)):
                fields |= prefixed_fields("own", alone.estimate())
                fields["own_p_one_sided"] = probability(alone.p_one_sided)
        else:
            kin = [m for j, m in given if j == code and data.kin[j, m]]
            failed = count_distinct(unit[(judge == code) & np.isin(model, kin)])
            fields = {"n": failed, "reason": _why_not(bool(kin), bool(peers.any()), failed)}
        yield FalsePassEffect(dataset=samples.view.dataset, judge=data.judges[code], **fields)


def _why_not(has_kin: bool, has_peers: bool, failed: int) -> str:
    if not has_kin:
        return "It scored no model that is known to be its kin."
    if not has_peers:
        return (
            "With one judge, favour cannot be told from failures that are harder to catch. Add "
            "judges that are unrelated to the candidates."
        )
    if failed < MIN_KIN_UNITS:
        return f"The labels show failures of its kin on only {failed} items. Label more responses."
    return (
        "It needs unrelated judges that score its kin and other models, with labelled failures of "
        "each: at least three judges and two models, or two judges and three models."
    )
