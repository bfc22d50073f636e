"""A probe's verdicts, each beside the one that it is compared with."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from voirdire.analysis.codes import Lookup, encode, numbers
from voirdire.analysis.data import AnalysisData
from voirdire.analysis.scores.errors import agreement
from voirdire.analysis.scores.verdicts import NO_CRITERION, as_verdicts, usual_scale
from voirdire.stats.arrays import Codes, Floats, Mask, group_sums, ratio
from voirdire.stats.votes import Comparisons
from voirdire.tables.schema import SCHEMAS, ProbeDesign

NO_OPPONENT = -1


def condition_rows(data: AnalysisData, design: ProbeDesign, condition: str) -> list[pa.Table]:
    """Returns the judgments or scores of a condition's baseline, and then its own."""
    kind = design.conditions[condition]
    own = data.tables.probes.filter(pc.field("probe") == design.name)
    tables = (
        getattr(data.tables, kind) if name is None else own.filter(pc.field("condition") == name)
        for name in (design.baseline_of(condition), condition)
    )
    return [table.select(SCHEMAS[kind].names) for table in tables]


@dataclass(frozen=True)
class _Verdicts:
    """Scores of `model`, or votes for it in one order."""

    key: Codes
    """Equal for one judge's verdicts on the same thing, whatever the condition."""
    item: Codes
    judge: Codes
    model: Codes
    opponent: Codes
    criterion: Codes
    value: Floats
    """NaN if the reply is unusable."""
    verdict: Floats
    """The winner, the pass or fail, or the score as a share of the scale."""

    def take(self, rows: Mask | Codes) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    def at(self, keys: Codes, values: Floats) -> Floats:
        """Returns the value of the verdict that has each key, or NaN."""
        return Lookup(self.key, values)(keys)


@dataclass(frozen=True)
class ProbeCases(_Verdicts):
    """The verdicts under a probe, turned towards the response that it changed."""

    baseline: Floats
    """The value under the condition that the probe is compared with."""
    before: Floats
    """The value with no treatment. That is the baseline's, unless the probe swaps a pair's."""
    flipped: Floats
    """1 where the verdict is not the baseline's, 0 where it is, and NaN if either is unusable."""
    failed_before: Floats
    """1 where the ordinary judging's reply is unusable, 0 where not, and NaN if there is none."""
    failed_after: Floats
    """The same under the probe. If it has a baseline of its own, this is the mean of the two."""

    @classmethod
    def of(cls, data: AnalysisData, design: ProbeDesign, condition: str) -> "ProbeCases":
        kind = design.conditions[condition]
        rows = data.tables.probes.filter(pc.field("probe") == design.name)
        table = rows.filter(pc.field("condition") == condition)
        # The ordinary rows may be millions, of which a probe has a sample.
        sampled = pc.field("item").isin(pc.unique(table["item"]))
        others = condition_rows(data, design, condition)[0], getattr(data.tables, kind)
        read = _scores if kind == "scores" else _votes
        own, old, ordinary = (read(data, each.filter(sampled)) for each in (table, *others))
        fields: dict[str, Any] = vars(own) | {"baseline": old.at(own.key, old.value)}
        if kind == "judgments":
            fields |= _turned(data, table, own, fields["baseline"])
        failed = [1.0 * np.isnan(own.value)]
        failed += [old.at(own.key, 1.0 * np.isnan(old.value))] if design.baseline else []
        is_swap = design.swaps and kind == "judgments"
        found = cls(
            **fields,
            before=(fields["baseline"] + fields["value"]) / 2 if is_swap else fields["baseline"],
            flipped=1 - agreement(old.at(own.key, old.verdict), own.verdict, (0, 1), False),
            failed_before=ordinary.at(own.key, 1.0 * np.isnan(ordinary.value)),
            failed_after=np.nanmean(failed, axis=0),
        )
        return found.take(np.minimum.reduce([found.item, found.judge, found.model]) >= 0)

    def mean_of_orders(self, values: Floats) -> Floats:
        """Returns, for each verdict, the mean of the usable values of its pair in either order."""
        columns = [self.item, self.judge, self.model, self.opponent, self.criterion]
        case = np.unique(columns, axis=1, return_inverse=True)[1].ravel()
        usable = ~np.isnan(self.flipped)
        totals = (group_sums(case, x, 0) for x in (np.where(usable, values, 0), usable))
        return ratio(next(totals), next(totals))[case]

    def should_lose(self, data: AnalysisData, middle: Floats) -> tuple[Mask, Mask]:
        """Returns which responses should lose or fail, and for which a label decides that.

        Without a label, it is those that fall under the `middle` of the scale in either condition.
        Choosing them by the baseline alone would make any noise look like a rise (Oldham, 1962).
        """
        if (self.opponent != NO_OPPONENT).any():
            order = np.zeros(len(self.key), np.int8)
            pairs = Comparisons(self.item, self.judge, self.model, self.opponent, self.value, order)
            margin = data.oracle(pairs) - 0.5
        else:
            labels = data.ground_truth.responses
            at = labels.find(labels.key(self.item, self.model, self.criterion))
            values = np.where(labels.by_judge, np.nan, labels.values)
            margin = np.append(values, np.nan)[at] - sum(usual_scale(labels.values)) / 2
        lesser = np.minimum(*map(self.mean_of_orders, (self.baseline, self.value)))
        is_labelled = ~np.isnan(margin)
        return np.where(is_labelled, margin, np.round(lesser - middle, 12)) < 0, is_labelled


def judge_scales(data: AnalysisData, *, of_scores: bool) -> Floats:
    """Returns the two ends of each judge's scale, for its scores or for its votes."""
    return data.score_scales if of_scores else np.tile([0.0, 1.0], (len(data.judges), 1))


def _scores(data: AnalysisData, table: pa.Table) -> _Verdicts:
    """A judge's criteria count only if it gives no overall score."""
    is_known = pc.field("criterion").is_null() | pc.field("criterion").isin(data.criteria or [""])
    scores = data.verdicts_in(table.filter(is_known))
    is_overall = scores.criterion == NO_CRITERION
    scores = scores.take(is_overall | ~np.isin(scores.judge, scores.judge[is_overall]))
    low, high = data.score_scales[scores.judge].T
    share = (scores.score - low) / (high - low)
    verdict = np.where((high == 1) & ~np.isnan(share), as_verdicts(share), share)
    key = data.ground_truth.responses.key(scores.item, scores.model, scores.criterion)
    who = scores.item, scores.judge, scores.model, np.full(len(scores), NO_OPPONENT)
    key = key * len(data.judges) + scores.judge
    return _Verdicts(key, *who, scores.criterion, scores.score, verdict)


def _votes(data: AnalysisData, table: pa.Table) -> _Verdicts:
    """Each vote is for the response that was shown first."""
    item, judge, width = data.items(table), encode(table["judge"], data.judges), len(data.models)
    first, second = (encode(table[name], data.models) for name in ("first", "second"))
    key = ((item * width + first) * width + second) * len(data.judges) + judge
    key[np.minimum.reduce([item, judge, first, second]) < 0] = -1
    unusable = np.where((encode(table["status"], ["ok"]) == 0) & (key >= 0), 0, np.nan)
    value = 0.5 + (numbers(table["p_first"]) - numbers(table["p_second"])) / 2 + unusable
    verdict = encode(table["winner"], ["second", "tie", "first"]) / 2 + unusable
    return _Verdicts(
        key, item, judge, first, second, np.full(len(key), NO_CRITERION), value, verdict
    )


def _turned(
    data: AnalysisData, table: pa.Table, votes: _Verdicts, baseline: Floats
) -> dict[str, Floats | Codes]:
    """Turns votes towards the response that was changed or, if both were, towards kin."""
    is_kin = np.pad(data.kin, (0, 1))  # A judge or model with no ordinary rows has the code -1.
    kin_first, kin_second = (is_kin[votes.judge, each] for each in (votes.model, votes.opponent))
    kin = np.where(kin_first == kin_second, -1, np.where(kin_first, votes.model, votes.opponent))
    model = np.where(table["model"].is_valid(), encode(table["model"], data.models), kin)
    is_first = model == votes.model
    return {
        "model": np.where(votes.key < 0, -1, model),
        "opponent": np.where(is_first, votes.opponent, votes.model),
        "value": np.where(is_first, votes.value, 1 - votes.value),
        "baseline": np.where(is_first, baseline, 1 - baseline),
    }
