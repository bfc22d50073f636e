"""Phoenix's experiments, as JSON or CSV, and its spans and their annotations."""

import re
from typing import Any

from voirdire.importers.context import ImportContext, Importer
from voirdire.importers.platforms.records import (
    Assessment,
    Export,
    Source,
    Span,
    at,
    list_in,
    name_in,
    records,
)
from voirdire.importers.platforms.values import outcome_of

_SOURCES: dict[Any, Source] = {"LLM": "judge", "HUMAN": "person"}
_FIELDS = ("annotator_kind", "label", "score", "error", "metadata", "explanation")
_RESULT = ("label", "score", "explanation")
_FLATTENED = re.compile(r"annotation[ _](.+)[ _]annotator[ _]kind", re.IGNORECASE)
_RUN = ("example_id", "trace_id", "input", "output", "reference_output", "annotations")
_SPAN = ("context.span_id", "context.trace_id", "parent_id", "start_time")
_ATTRIBUTES = ("input.value", "output.value", "llm.model_name")


def read_experiment(file: ImportContext) -> Export:
    export, raw = Export(file, "Phoenix", is_experiment=True), file.source
    found = filter(None, (_FLATTENED.fullmatch(header.strip()) for header in raw.headers))
    flat = {match[1]: f"annotation_{match[1]}_" for match in found}
    for row, run in records(
        raw, *_RUN, *(start + name for start in flat.values() for name in _FIELDS)
    ):
        trace, texts = export.own_id(row), (run["input"], run["output"], run["reference_output"])
        span = Span(row, trace, name_in(run["trace_id"]), True, *texts)
        span.example = name_in(run["example_id"])
        export.spans.append(span)
        annotations = list_in(file, row, "annotations", run["annotations"]) + [
            {"name": name} | {each: run[start + each] for each in _FIELDS}
            for name, start in flat.items()
            if run[f"{start}annotator_kind"]
        ]
        export.assessments += (_assessment(row, trace, each) for each in annotations)
    return export


def read_annotations(file: ImportContext) -> Export:
    export = Export(file, "Phoenix")
    names = ("span_id", "trace_id", "annotation_name", "name", "identifier", "result", *_FIELDS)
    unmarked = []
    for row, cells in records(file.source, *names, *(f"result.{key}" for key in _RESULT)):
        for key in _RESULT:
            values = cells[key], cells[f"result.{key}"], at(cells["result"], key)
            cells[key] = next((each for each in values if each is not None), None)
        cells["name"] = cells["annotation_name"] or cells["name"]
        found = _assessment(row, name_in(cells["trace_id"]), cells)
        found.span = name_in(cells["span_id"])
        export.assessments.append(found)
        unmarked += [found] if found.source == "person" and not cells["identifier"] else []
    judged = {(each.span, each.criterion) for each in export.assessments if each.source == "judge"}
    criteria = {criterion for _, criterion in judged}
    if lost := [
        a for a in unmarked if a.criterion in criteria and (a.span, a.criterion) not in judged
    ]:
        file.note(
            f"people's annotations with no `identifier` and no verdict beside them: {len(lost):,}. "
            "Phoenix lets such an annotation replace the judge's, so the judge's errors may be "
            "missing. Give people's annotations an `identifier`."
        )
    return export


def read_spans(file: ImportContext) -> Export:
    export, flat = Export(file, "Phoenix"), [f"attributes.{name}" for name in _ATTRIBUTES]
    for row, cells in records(file.source, *_SPAN, *flat, "context", "attributes"):
        span, trace = (
            name_in(cells[f"context.{name}"] or at(cells["context"], name))
            for name in ("span_id", "trace_id")
        )
        request, response, model = (
            cells[f"attributes.{name}"] or at(cells["attributes"], name) for name in _ATTRIBUTES
        )
        found = Span(row, trace or span or "", span, not cells["parent_id"], request, response)
        found.model, found.start = name_in(model), str(cells["start_time"])
        export.spans.append(found)
    return export


def _assessment(row: int, trace: str | None, annotation: dict[str, Any]) -> Assessment:
    """A label such as `hallucinated` shows which way its score runs, which the file does not."""
    label, score = annotation.get("label"), annotation.get("score")
    is_binary = score is None or str(score) in ("0", "1", "0.0", "1.0")
    value = label if score is None or (is_binary and outcome_of(label) is not None) else score
    metadata = annotation.get("metadata")
    return Assessment(
        row,
        trace,
        name_in(annotation.get("name")),
        None if annotation.get("error") else value,
        _SOURCES.get(str(annotation.get("annotator_kind")).strip().upper(), "code"),
        judge=name_in(at(metadata, "model") or at(metadata, "model_name") or at(metadata, "judge")),
        reasoning=name_in(annotation.get("explanation")),
    )


IMPORTERS = (
    Importer("scores", ("repetition_number", "example_id", "output"), read_experiment),
    Importer("scores", ("annotator_kind",), read_annotations),
    Importer("responses", ("span_kind", "context.span_id"), read_spans),
    Importer("responses", ("span_kind", "context", "attributes"), read_spans),
)
