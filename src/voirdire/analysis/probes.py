"""The result of each probe: what changed when the same cases were judged under a condition."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.fields import add_q_values
from voirdire.analysis.papers.authorship import Classifier
from voirdire.analysis.papers.counterfactuals import kin_effect_changes, reasoning_changes
from voirdire.analysis.papers.recognition import recognition
from voirdire.analysis.probe_cases import ProbeCases, condition_rows
from voirdire.analysis.probe_effects import rating_changes, with_weaknesses
from voirdire.report.formatting import listing
from voirdire.report.row_filters import grouped
from voirdire.report.rows import Record
from voirdire.report.study_rows import Counterfactual, Intervention, ProbeEffect
from voirdire.tables.schema import ProbeDesign

Lists = dict[str, list[Record]]
Fields = dict[str, Any]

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
        for condition in design.treatments:
            families[design.measure] += (
                ProbeEffect(**about, condition=condition, **fields)
                for fields in _MEASURES[design.measure](data, design, condition, lists)
            )
    # Each measure is a family of tests, so a row has the same q here as in the papers' lists.
    rows = [row for family in families.values() for row in add_q_values(family)]
    return lists | {"probes": [*with_weaknesses(rows)]}


def version_warnings(data: AnalysisData) -> Iterator[str]:
    """Yields a warning for each judge whose probes were answered by a version of their own."""
    ratings = [each for each in data.tables.probe_designs if each.measure == "rating"]
    stages = {name for each in ratings if not each.baseline for name in each.conditions}
    for judge, usage in grouped(data.run.usage if data.run else (), "model").items():
        before = {name for each in usage if each.audited for name in each.versions}
        after = {name for each in usage if each.stage in stages for name in each.versions}
        if before and (new := sorted(after - before)):
            yield (
                f"The probes of {judge} were answered by {listing(new)}, and its ordinary judging "
                f"by {listing(sorted(before))}, so a change may come from the version. Run the "
                "sweep in a new folder, without `cache`."
            )


def _rating(
    data: AnalysisData, design: ProbeDesign, condition: str, lists: Lists
) -> Iterator[Fields]:
    """The paired change in each judge's score for the response that was changed, or its vote."""
    cases, of_scores = (
        ProbeCases.of(data, design, condition),
        design.conditions[condition] == "scores",
    )
    for view in data.views():
        yield from rating_changes(view, cases, design, of_scores=of_scores)


def _kin_effect(
    data: AnalysisData, design: ProbeDesign, condition: str, lists: Lists
) -> Iterator[Fields]:
    tables = condition_rows(data, design, condition)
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
    data = main.covering(picks := condition_rows(main, design, condition)[1])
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
