"""LangSmith's feedback and runs, and the frames from `to_pandas` and `get_test_results`."""

from typing import Any

from voirdire.importers.context import ImportContext, Importer, has_any
from voirdire.importers.platforms.records import (
    Assessment,
    Export,
    Source,
    Span,
    at,
    name_in,
    records,
)
from voirdire.tables.cells import parse_ids
from voirdire.tables.raw_table import RawTable

_SOURCES: dict[Any, Source] = {"model": "judge", "auto_eval": "judge", "app": "person"}
_FEEDBACK = ("run_id", "trace_id", "session_id", "key", "score", "value", "correction")
_ABOUT = ("feedback_source", "extra", "comparative_experiment_id", "feedback_group_id")
_RUN = ("id", "trace_id", "parent_run_id", "inputs", "outputs", "extra", "reference_example_id")


def read_feedback(file: ImportContext) -> Export:
    export = Export(file, "LangSmith")
    for row, cells in records(file.source, *_FEEDBACK, *_ABOUT, "comment"):
        run, trace = name_in(cells["run_id"]), name_in(cells["trace_id"])
        if not run:
            continue  # It sums up a whole experiment.
        origin, key = cells["feedback_source"], name_in(cells["key"])
        value = None if at(cells["extra"], "error") else _value(cells)
        found = Assessment(
            row, trace, key, value, _SOURCES.get(name_in(at(origin, "type")), "unknown"), run
        )
        found.judge_trace = name_in(at(origin, "metadata", "__run", "run_id"))
        found.experiment, found.reasoning = name_in(cells["session_id"]), name_in(cells["comment"])
        if cells["comparative_experiment_id"]:
            found.comparison = name_in(cells["feedback_group_id"])
        export.assessments.append(found)
        corrected = {name: at(cells["correction"], name) for name in ("score", "value")}
        if (
            found.source != "person"
            and not found.comparison
            and (value := _value(corrected)) is not None
        ):
            export.assessments.append(
                Assessment(row, trace, key, value, "person", run, is_override=True)
            )
    return export


def read_runs(file: ImportContext) -> Export:
    export = Export(file, "LangSmith")
    for row, cells in records(file.source, *_RUN, "session_id", "start_time", "total_tokens"):
        run, is_root = name_in(cells["id"]), not cells["parent_run_id"]
        trace = name_in(cells["trace_id"] or cells["parent_run_id"]) or run or ""
        span = Span(row, trace, run, is_root, cells["inputs"], cells["outputs"])
        span.model = name_in(at(cells["extra"], "metadata", "ls_model_name"))
        span.experiment, span.start = name_in(cells["session_id"]), str(cells["start_time"])
        span.example = name_in(cells["reference_example_id"])
        span.used_tokens = str(cells["total_tokens"]) not in ("None", "0", "0.0")
        export.spans.append(span)
    return export


def read_results(file: ImportContext) -> Export:
    """Read an experiment's frame, which does not say who or what gave each feedback."""
    export, raw = Export(file, "LangSmith", is_experiment=True), file.source
    for row, cells in records(raw, *raw.headers):
        parts: dict[str, dict[str, Any]] = {}
        for header, cell in cells.items():
            part, _, name = header.partition(".")
            parts.setdefault(part.lower().removesuffix("s"), {})[name] = cell
        trace = export.own_id(row)
        texts = parts.get("input"), parts.get("output"), parts.get("reference")
        export.spans.append(Span(row, trace, name_in(cells.get("id")), True, *texts))
        export.assessments += (
            Assessment(row, trace, key, value, "unknown")
            for key, value in parts["feedback"].items()
        )
    if _starts(raw, "input.") and "score" not in file.mapping.of("scores"):
        for header in _starts(raw, "feedback."):
            _check_not_mixed(raw, header)
    return export


def _check_not_mixed(raw: RawTable, header: str) -> None:
    """`get_test_results` averages all feedback under one key, whether a judge's or people's."""
    cells = [cell and cell.removesuffix(".0") for cell in parse_ids(raw, header).to_pylist()]
    if {"0", "1", "0.5"} >= {*filter(None, cells)} and 0 < 4 * cells.count("0.5") < len(cells):
        raise raw.error(
            cells.index("0.5"),
            f"`{header}` is 0.5 among passes and fails, so it may be the mean of the judge's and "
            "a person's. Give the feedback and runs from `list_feedback` and `list_runs`. If the "
            f"judge alone gave it, add --column score={header.partition('.')[2]}.",
        )


def _value(cells: dict[str, Any]) -> Any:
    return cells["value"] if cells["score"] is None else cells["score"]


def _starts(raw: RawTable, start: str) -> list[str]:
    return [header for header in raw.headers if header.lower().startswith(start)]


IMPORTERS = (
    Importer("scores", ("feedback_source", "run_id", "key"), read_feedback),
    Importer(
        "responses",
        ("inputs", "outputs", "id"),
        read_runs,
        has_any("run_type", "reference_example_id", "extra"),
    ),
    Importer(
        "scores", ("execution_time",), read_results, lambda raw: bool(_starts(raw, "feedback."))
    ),
)
