"""The figures of a comparison. Both sides have the same rows, so their votes line up one to one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from voirdire.analysis.codes import encode, numbers
from voirdire.analysis.compare.drift import DriftTest
from voirdire.analysis.compare.pairing import Both, SharedRows
from voirdire.analysis.compare.probes import probe_changes
from voirdire.analysis.data import AnalysisData
from voirdire.analysis.fields import interval_fields, number
from voirdire.analysis.judges.measures import BOUNDS, change_fields, vote_measures
from voirdire.analysis.labels.gaps import excess_for_kin, excess_over_labels
from voirdire.analysis.labels.references import Preferences
from voirdire.analysis.scores.cases import LabelledScores
from voirdire.analysis.scores.errors import agreement
from voirdire.analysis.scores.samples import doubted_models
from voirdire.analysis.scores.verdicts import NO_CRITERION, as_verdicts, is_pass_fail, score_range
from voirdire.report.comparison import Change, ChangedVerdicts, Measure
from voirdire.report.formatting import MEASURES
from voirdire.report.row_filters import by, where
from voirdire.report.rows import Source
from voirdire.report.win_rate_rows import Reference
from voirdire.stats.arrays import Codes, Floats, Mask
from voirdire.stats.paired import PairedMeans, paired_means


@dataclass(frozen=True)
class _Values:
    """The values whose mean, for each judge or each judge and model, is one measure."""

    measure: Measure
    item: Codes
    judge: Codes
    value: Floats
    model: Codes | None = None
    reference: Reference | None = None
    criterion: str | None = None
    excess: Floats | None = None
    """For a win rate or a mean score: the values whose mean is its gap from the labels."""


def changed_verdicts(data: AnalysisData, shared: SharedRows) -> Iterator[ChangedVerdicts]:
    """Yields the share of each judge's verdicts and scores that differ, where both are usable."""
    kinds: dict[Source, tuple[Both, Mask, str]] = {
        "votes": (shared.judgments, shared.judged, "winner"),
        "scores": (shared.scores, shared.scored, "score"),
    }
    for source, (tables, usable, column) in kinds.items():
        judge = encode(tables[1]["judge"], data.judges)
        unit = data.unit_of_item[data.items(tables[1])]
        differs = np.where(usable.all(axis=0), _differs(tables, column), np.nan)
        means = data.resamples.means(unit, judge, differs, len(data.judges))
        requests = data.resamples.means(unit, judge, _differs(tables, "call"), len(data.judges))
        for k in np.unique(judge).tolist():
            reason = f"None of {data.judges[k]}'s rows is usable in both folders."
            yield ChangedVerdicts(
                dataset=None,
                judge=data.judges[k],
                source=source,
                n=int(means.n[k]),
                changed=int(np.nansum(differs[judge == k])),
                **interval_fields(means.estimate(k), reason),
                other_requests=number(requests.replicates[k, 0]),
            )


def paired_changes(
    old: AnalysisData, new: AnalysisData, shared: SharedRows, test: DriftTest
) -> list[Change]:
    """Returns the change in every measure that the data give, and marks those that are drift."""
    before, after = (
        by(_measures(side), "measure", "reference", "criterion") for side in (old, new)
    )
    pairs = [(before[key], after[key]) for key in after if key in before]
    rows = [row for pair in (*pairs, _coverage(new, shared)) for row in _changes(new, *pair)]
    rows += probe_changes(old, new)
    # A gap changes as the win rate does, and so does a tilt if there are only two models. Either,
    # against peers, also moves when they do.
    repeats = ("gap", "tilt") if len(new.models) == 2 else ("gap",)
    tested = [row for row in rows if row.measure not in repeats and row.reference != "peers"]
    others = [row for row in rows if row.measure in repeats or row.reference == "peers"]
    tested = test.mark(tested)
    rates = by(where(tested, measure="win_rate"), "judge")
    rows = tested + [_with_test_of(rates.get(row.judge), row) for row in others]
    return sorted(rows, key=lambda row: (row.judge, list(MEASURES).index(row.measure)))


def _with_test_of(win_rate: Change | None, row: Change) -> Change:
    """Between two models, a tilt against the labels has moved if the win rate has."""
    if win_rate is None or (row.measure, row.reference) != ("tilt", "labels"):
        return row
    return row.model_copy(update={"q": win_rate.q, "drift": win_rate.drift})


def _changes(data: AnalysisData, before: _Values, after: _Values) -> Iterator[Change]:
    width = 1 if after.model is None else len(data.models)
    cell = after.judge * width + (0 if after.model is None else after.model)
    unit, cells = data.unit_of_item[after.item], len(data.judges) * width
    means = paired_means(data.resamples, unit, cell, before.value, after.value, cells)
    gaps = None
    if before.excess is not None and after.excess is not None:
        gaps = paired_means(data.resamples, unit, cell, before.excess, after.excess, cells)
    for code in np.flatnonzero(means.before.n).tolist():
        judge, model = divmod(code, width)
        bounds = BOUNDS.get(after.measure, (0, 1))
        if after.measure == "mean_score":
            bounds = score_range(np.append(*(s.value[s.judge == judge] for s in (before, after))))
        yield Change(
            dataset=None,
            judge=data.judges[judge],
            measure=after.measure,
            model=None if after.model is None else data.models[model],
            reference=after.reference,
            criterion=after.criterion,
            labels=gaps and _direction(gaps, code, bounds[1] - bounds[0]),
            **change_fields(means, code, "There are too few items.", bounds),
        )


def _direction(gaps: PairedMeans, cell: int, span: float) -> Literal["towards", "away"] | None:
    """Says how a figure moved, if the larger of its two gaps from the labels is beyond chance."""
    old, new = (side.estimate(cell, (-span, span)) for side in (gaps.before, gaps.after))
    if old is None or new is None:
        return None
    smaller, larger = sorted([old, new], key=lambda gap: abs(gap.value))
    # A gap that changed its sign has moved for certain, but may be no larger or smaller.
    least = abs(smaller.value) if old.value * new.value < 0 else 0
    if max(larger.low, -larger.high) <= least or old.value == new.value:
        return None
    return "away" if larger is new else "towards"


def _measures(data: AnalysisData) -> Iterator[_Values]:
    preferences = Preferences(data.pooled)
    votes = preferences.votes
    on_responses = by(_score_measures(data), "measure", "criterion")
    for name, values in vote_measures(preferences).items():
        on_pairs = _Values(name, votes.item, votes.judge, values)
        if scored := on_responses.pop((name, None), None):
            on_pairs = _for_each_judge(on_pairs, scored, preferences.view.rated_by[0])
        yield on_pairs
    yield from on_responses.values()
    tilts = {name: np.full(len(votes), np.nan) for name in preferences.references}
    for judge in range(len(data.judges)):
        reference, excess = excess_for_kin(preferences, judge)
        if reference:
            tilts[reference][votes.judge == judge] = excess[votes.judge == judge]
    item, judges = np.tile(votes.item, 2), np.tile(votes.judge, 2)
    model = np.append(votes.a, votes.b)
    over_labels = excess_over_labels(preferences)
    wins = np.append(votes.value, 1 - votes.value)
    yield _Values("win_rate", item, judges, wins, model, excess=over_labels)
    for reference, theirs in preferences.references.items():
        excess = votes.value - theirs
        gaps = np.append(excess, -excess) if reference == "peers" else over_labels
        yield _Values("gap", item, judges, gaps, model, reference)
        yield _Values("tilt", votes.item, votes.judge, tilts[reference], None, reference)


def _score_measures(data: AnalysisData) -> Iterator[_Values]:
    """Yields the mean scores and, on the labels that are random, the judges' errors."""
    labelled = LabelledScores(data)
    doubts = list(doubted_models(labelled, data.pooled))
    for code in (NO_CRITERION, *data.listed_criteria):
        name = data.criterion_name(code)
        cases = labelled.cases(code, data.pooled)
        unfit = np.isin(cases.model, doubts) | np.isin(
            cases.judge, [*labelled.other_scales(code, cases)]
        )
        label = np.where(unfit | cases.by_judge, np.nan, cases.label)
        scores = cases.item, cases.judge, cases.score, cases.model
        yield _Values("mean_score", *scores, criterion=name, excess=cases.score - label)
        if np.isnan(label).all():
            # The other folder's labels may be usable, and the two sides' values must line up.
            yield _Values("oracle_agreement", cases.item, cases.judge, label, criterion=name)
            continue
        known = ~np.isnan(label)
        bounds = score_range(np.append(cases.score[known], label[known]))
        pass_fail = bounds == (0, 1) and is_pass_fail(label[known])
        agrees = agreement(
            as_verdicts(cases.score) if pass_fail else cases.score, label, bounds, pass_fail
        )
        measures: dict[Measure, Floats] = {"oracle_agreement": agrees}
        if pass_fail:
            measures["oracle_agreement"] = np.where(label == 0.5, np.nan, agrees)
            measures["false_pass"] = np.where(label == 0, 1 - agrees, np.nan)
            measures["false_fail"] = np.where(label == 1, 1 - agrees, np.nan)
        for measure, values in measures.items():
            yield _Values(measure, cases.item, cases.judge, values, criterion=name)


def _for_each_judge(on_pairs: _Values, on_responses: _Values, voted: Mask) -> _Values:
    """As in a report, agreement is on responses for a judge that has no votes."""
    is_scored = ~voted & np.isin(
        np.arange(len(voted)), on_responses.judge[~np.isnan(on_responses.value)]
    )
    values = (
        np.where(is_scored[on_pairs.judge], np.nan, on_pairs.value),
        np.where(is_scored[on_responses.judge], on_responses.value, np.nan),
    )
    item, judge = (
        np.append(on_pairs.item, on_responses.item),
        np.append(on_pairs.judge, on_responses.judge),
    )
    return _Values(on_pairs.measure, item, judge, np.append(*values))


def _coverage(data: AnalysisData, shared: SharedRows) -> tuple[_Values, _Values]:
    tables = shared.judgments[1], shared.scores[1]
    rows = pa.concat_tables(table.select(["dataset", "item", "judge"]) for table in tables)
    item, judge = data.items(rows), encode(rows["judge"], data.judges)
    before, after = np.hstack([shared.judged, shared.scored]).astype(np.float64)
    return _Values("coverage", item, judge, before), _Values("coverage", item, judge, after)


def _differs(tables: Both, column: str) -> Floats:
    """Returns 1 where the two sides' cells differ, 0 where not, and NaN where either has none."""
    if any(column not in table.column_names for table in tables):
        return np.full(len(tables[0]), np.nan)
    return numbers(pc.not_equal(*(table[column] for table in tables)))
