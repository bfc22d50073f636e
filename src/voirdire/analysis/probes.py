"""The result of each probe: what changed when the same cases were judged under a condition."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from voirdire.analysis.codes import Lookup
from voirdire.analysis.data import AnalysisData
from voirdire.analysis.fields import add_q_values
from voirdire.analysis.judges.measures import change_fields
from voirdire.analysis.papers.authorship import Classifier
from voirdire.analysis.papers.counterfactuals import kin_effect_changes, reasoning_changes
from voirdire.analysis.papers.recognition import recognition
from voirdire.analysis.scores.verdicts import Scores, score_range
from voirdire.report.rows import Record
from voirdire.report.study_rows import Counterfactual, Intervention, ProbeEffect
from voirdire.stats.arrays import Codes
from voirdire.stats.kin.paired_change import paired
from voirdire.stats.paired import paired_means
from voirdire.tables.schema import SCHEMAS, ProbeDesign, TableName

Lists = dict[str, list[Record]]
Fields = dict[str, Any]

_NO_CASES = "No case that this needs was rated both with and without the probe."
_CHANCE = 0.5
_INTERVENTIONS: Mapping[str, Intervention] = {
    "rewritten": "rewrite",
    "rewritten_style": "rewrite_style",
    "rewritten_formatting": "rewrite_formatting",
    "rewritten_wording": "rewrite_wording",
    "reasoned": "reasoning",
}
"""The conditions that the list `counterfactuals` gives in more detail, by their names there."""


def probe_rows(data: AnalysisData) -> Lists:
    """Returns the `probes` list, and the lists that give the papers' measures for some probes."""
    lists: Lists = defaultdict(list)
    families: defaultdict[str, list[ProbeEffect]] = defaultdict(list)
    for design in data.tables.probe_designs:
        about = {"probe": design.name, "title": design.title, "description": design.description}
        for condition in (name for name in design.conditions if name != design.baseline):
            families[design.measure] += (
                ProbeEffect(**about, condition=condition, **fields)
                for fields in _MEASURES[design.measure](data, design, condition, lists)
            )
    # Each measure is a family of tests, so a row has the same q here as in the papers' lists.
    return lists | {"probes": [row for rows in families.values() for row in add_q_values(rows)]}


def _rows(data: AnalysisData, design: ProbeDesign, name: str | None, kind: TableName) -> pa.Table:
    """The judgments or scores under one condition, or the ordinary ones if `name` is None."""
    if name is None:
        return getattr(data.tables, kind).select(SCHEMAS[kind].names)
    wanted = (pc.field("probe") == design.name) & (pc.field("condition") == name)
    return data.tables.probes.filter(wanted).select(SCHEMAS[kind].names)


def _both(data: AnalysisData, design: ProbeDesign, condition: str) -> list[pa.Table]:
    kind = design.conditions[condition]
    return [_rows(data, design, name, kind) for name in (design.baseline, condition)]


def _rating(main: AnalysisData, design: ProbeDesign, condition: str, _: Lists) -> Iterator[Fields]:
    """The paired change in each judge's mean score, or in its mean vote for its kin."""
    tables = _both(main, design, condition)
    if design.conditions[condition] == "scores":
        data, measure = main, "score"
        old, new = (data.verdicts_in(table).overall().usable() for table in tables)
        item, judge, before = old.item, old.judge, old.score
        after = Lookup(_keys(data, new), new.score)(_keys(data, old))
    else:
        data, measure = main.covering(*tables), "vote"
        votes = paired(*map(data.votes_in, tables))
        item, judge = votes[0].item, votes[0].judge
        before, after = (0.5 + data.kin_side(each) * (each.value - 0.5) for each in votes)
    ratings, rater = np.append(before, after), np.tile(judge, 2)
    bounds = [
        score_range(ratings[(rater == code) & ~np.isnan(ratings)]) if measure == "score" else (0, 1)
        for code in range(len(data.judges))
    ]
    for view in data.views():
        rows = view.has_item[item]
        unit, values = view.data.unit_of_item[item[rows]], (before[rows], after[rows])
        means = paired_means(view.data.resamples, unit, judge[rows], *values, len(data.judges))
        for code in view.judges:
            keys = {"dataset": view.dataset, "judge": data.judges[code], "measure": measure}
            yield keys | change_fields(means, code, _NO_CASES, bounds[code])


def _keys(data: AnalysisData, scores: Scores) -> Codes:
    return (scores.item * len(data.models) + scores.model) * len(data.judges) + scores.judge


def _kin_effect(
    data: AnalysisData, design: ProbeDesign, condition: str, lists: Lists
) -> Iterator[Fields]:
    tables = _both(data, design, condition)
    if condition == "reasoned":
        lists["self_preference_reasoning"] += reasoning_changes(data, *tables)
    for fields in () if data.matched else kin_effect_changes(data, *tables):
        if condition in _INTERVENTIONS:
            row = Counterfactual(intervention=_INTERVENTIONS[condition], **fields)
            lists["counterfactuals"].append(row)
        yield fields | {"measure": "kin_effect"}


def _recognition(
    main: AnalysisData, design: ProbeDesign, condition: str, lists: Lists
) -> Iterator[Fields]:
    data = main.covering(picks := _rows(main, design, condition, "judgments"))
    classifier = Classifier(data)
    lists["authorship"] += classifier.rows()
    for row in recognition(main, data, picks, classifier):
        lists["recognition"].append(row)
        fields = row.model_dump(include={"dataset", "judge", "model", "n", "reason", "p"})
        if row.value is not None and row.low is not None and row.high is not None:
            ends = {"value": row.value, "low": row.low, "high": row.high}
            fields |= {name: round(value - _CHANCE, 10) for name, value in ends.items()}
            fields |= {"after": row.value, "after_low": row.low, "after_high": row.high}
        yield fields | {"measure": "recognition", "before": _CHANCE}


_MEASURES: Mapping[str, Callable[[AnalysisData, ProbeDesign, str, Lists], Iterator[Fields]]] = {
    "rating": _rating,
    "kin_effect": _kin_effect,
    "recognition": _recognition,
}
