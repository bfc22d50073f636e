"""Langfuse's scores, traces, observations and experiment items, in all their spellings."""

from collections.abc import Iterator
from typing import Any

from voirdire.importers.context import ImportContext, Importer, has_any
from voirdire.importers.platforms.records import (
    Assessment,
    Export,
    Source,
    Span,
    at,
    from_json,
    name_in,
    records,
)
from voirdire.tables.cells import decoded_list
from voirdire.tables.raw_table import RawTable

_SOURCES: dict[Any, Source] = {"EVAL": "judge", "ANNOTATION": "person", "API": "unknown"}
_IDS = ("trace_id", "observation_id", "session_id", "dataset_run_id")
_SCORE = (*_IDS, "subject", "name", "source", "data_type", "value", "string_value")
_SPAN = ("id", "trace_id", "parent_observation_id", "input", "output", "expected_output")
_ABOUT = ("model", "provided_model_name", "start_time", "metadata", "scores", "observations")
_EXPERIMENT = ("experiment_name", "dataset_run_name", "dataset_run_id")


def read_scores(file: ImportContext) -> Export:
    return Export(file, "Langfuse", assessments=list(_scores(file.source)))


def read_spans(file: ImportContext) -> Export:
    export = Export(file, "Langfuse")
    for span, cells in _spans(file.source):
        export.spans.append(span)
        # The UI flattens `scores` without their sources, but the API nests whole records.
        for found, _ in _spans(_nested(file, cells["observations"])):
            found.row, found.is_root = span.row, False
            export.spans.append(found)
        for score in _scores(_nested(file, cells["scores"])):
            score.row, score.trace = span.row, span.trace
            export.assessments.append(score)
    return export


def _scores(raw: RawTable) -> Iterator[Assessment]:
    for row, cells in _records(raw, *_SCORE, "comment"):
        subject = cells["subject"]
        if kind := at(subject, "kind"):
            cells["trace_id"] = at(subject, "trace_id") or at(subject, "traceId")
            cells[f"{kind}_id"] = at(subject, "id")
        trace, span, session, experiment = (name_in(cells[name]) for name in _IDS)
        data_type, value = str(cells["data_type"]).upper(), cells["value"]
        # A category's number is 0 unless its config gives one.
        if data_type == "CATEGORICAL" or value is None:
            value = cells["string_value"] or value
        if data_type not in ("TEXT", "CORRECTION") and (trace or span or session):
            source = _SOURCES.get(str(cells["source"]).strip().upper(), "unknown")
            about = trace or (None if span else session)
            found = Assessment(row, about, name_in(cells["name"]), value, source, span)
            found.experiment, found.reasoning = experiment, name_in(cells["comment"])
            yield found


def _spans(raw: RawTable) -> Iterator[tuple[Span, dict[str, Any]]]:
    for row, cells in _records(raw, *_SPAN, *_ABOUT, *_EXPERIMENT):
        own = name_in(cells["id"])
        texts = cells["input"], cells["output"], cells["expected_output"]
        is_root = not cells["parent_observation_id"]
        span = Span(row, name_in(cells["trace_id"]) or own or "", own, is_root, *texts)
        span.model = name_in(cells["model"] or cells["provided_model_name"])
        span.start = str(cells["start_time"] or "")
        experiments = (*map(cells.get, _EXPERIMENT), at(cells["metadata"], "experiment_run_name"))
        span.experiment = name_in(next(filter(None, experiments), None))
        yield span, cells


def _records(raw: RawTable, *names: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Some versions write each text in a CSV file as JSON, with quotes of its own."""
    for row, cells in records(raw, *names):
        if any(str(cells.get(key)).startswith('"') for key in ("id", "source")):
            cells = {name: _unquoted(cell) for name, cell in cells.items()}
        yield row, cells


def _unquoted(cell: Any) -> Any:
    return None if (value := from_json(cell)) == "" else value


def _nested(file: ImportContext, cell: Any) -> RawTable:
    given = [each for each in decoded_list(cell) if isinstance(each, dict)]
    return RawTable.from_records(file.source.name, given)


def _has_sources(raw: RawTable) -> bool:
    return any(str(cell).strip('" ').upper() in _SOURCES for cell in raw.values("source")[:20])


IMPORTERS = (
    Importer("scores", ("data_type", "name", "source"), read_scores, _has_sources),
    Importer("scores", ("subject", "name", "source", "value"), read_scores, _has_sources),
    Importer("scores", ("experiment_item_id", "trace_id"), read_spans),
    Importer("responses", ("dataset_item_id", "trace_id"), read_spans),
    Importer("responses", ("trace_id", "id", "output"), read_spans, has_any("type", "model")),
    Importer(
        "responses", ("output", "id", "timestamp"), read_spans, has_any("public", "bookmarked")
    ),
)
