"""MLflow's traces: `Trace.to_json()`, and the frames from `search_traces` and `evaluate`."""

import re
from collections.abc import Iterator
from typing import Any

from voirdire.importers.context import ImportContext, Importer
from voirdire.importers.platforms.records import (
    Assessment,
    Export,
    Source,
    Span,
    at,
    from_json,
    list_in,
    name_in,
    records,
)
from voirdire.tables.raw_table import RawTable

_SOURCES: dict[Any, Source] = {"LLM_JUDGE": "judge", "AI_JUDGE": "judge", "HUMAN": "person"}
_PROVIDER = re.compile(r"^[\w-]+:/(?=.)")
_COLUMNS = ("trace_id", "assessments", "trace_metadata", "spans", "request", "response")


def read(file: ImportContext) -> Export:
    export = Export(file, "MLflow")
    for row, cells in records(file.source, "info", "data", "trace", *_COLUMNS):
        whole = from_json(cells["trace"]) if cells["trace"] else cells
        # A frame repeats the trace in its other columns, which a spreadsheet is less apt to cut.
        info = at(whole, "info") or cells
        spans = list_in(file, row, "spans", at(whole, "data", "spans") or cells["spans"])
        given = list_in(file, row, "assessments", at(info, "assessments"))
        trace = name_in(at(info, "trace_id")) or export.own_id(row)
        export.spans.append(span := _root(row, trace, info, spans, cells))
        expected = {name_in(a.get("assessment_name")): at(a, "expectation", "value") for a in given}
        span.reference = expected.get("expected_response") or expected.get("expected_facts")
        export.assessments += _assessments(file, row, trace, given)
    return export


def _root(row: int, trace: str, info: Any, spans: list[Any], cells: dict[str, Any]) -> Span:
    metadata = at(info, "trace_metadata")
    root = next((each for each in spans if not each.get("parent_span_id")), None)
    request, response = (
        from_json(at(root, "attributes", f"mlflow.span{name}"))
        or cells[column]
        or from_json(at(metadata, f"mlflow.trace{name}"))
        for name, column in (("Inputs", "request"), ("Outputs", "response"))
    )
    models = (
        name_in(from_json(at(each, "attributes", "mlflow.llm.model"))) for each in spans[::-1]
    )
    experiment = (
        at(metadata, "mlflow.sourceRun")
        or at(metadata, "mlflow.modelId")
        or at(info, "trace_location", "mlflow_experiment", "experiment_id")
    )
    model = next(filter(None, models), None)
    return Span(row, trace, None, True, request, response, None, model, name_in(experiment))


def _assessments(
    file: ImportContext, row: int, trace: str, given: list[Any]
) -> Iterator[Assessment]:
    """An overridden assessment is no longer `valid`, but it is still what its source said."""
    by_id = {name_in(each.get("assessment_id")): each for each in given}
    replaced = {name_in(each.get("overrides")): each for each in given if each.get("overrides")}
    for each in given:
        later = replaced.get(name_in(each.get("assessment_id")))
        is_revised = later and _source(later) == _source(each)
        if each.get("feedback") is None or is_revised:
            continue
        criterion = name_in(each.get("assessment_name") or each.get("name"))
        value = None if at(each, "feedback", "error") else at(each, "feedback", "value")
        found = Assessment(row, trace, criterion, value, _source(each))
        found.reasoning = name_in(each.get("rationale"))
        found.is_override = _overrides_a_verdict(each, by_id, len(given))
        if found.source == "judge" and (judge := name_in(at(each, "source", "source_id"))):
            found.judge = None if judge == "default" else _PROVIDER.sub("", judge)
        if criterion and (guideline := name_in(at(each, "metadata", "guideline"))):
            file.state.describe(criterion, guideline)
        yield found


def _overrides_a_verdict(assessment: Any, by_id: dict[str | None, Any], most: int) -> bool:
    """Whether a chain of up to `most` overrides leads back to anything but a person's label."""
    if not assessment.get("overrides"):
        return False
    first = assessment
    for _ in range(most):
        first = by_id.get(name_in(first.get("overrides")) or "", first)
    return first is assessment or _source(first) != "person"


def _source(assessment: Any) -> Source:
    return _SOURCES.get(name_in(at(assessment, "source", "source_type")), "code")


def _has_traces(raw: RawTable) -> bool:
    return any(at(info, "trace_id") for info in raw.values("info")[:1])


IMPORTERS = (
    Importer("scores", ("info", "data"), read, _has_traces),
    Importer("scores", ("assessments", "trace_id"), read),
)
