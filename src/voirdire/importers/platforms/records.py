"""What each platform's reader returns: spans, and the assessments that were made of them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Literal

import orjson

from voirdire.importers.context import ImportContext, Pending, Settings
from voirdire.tables.cells import decoded
from voirdire.tables.raw_table import RawTable

Source = Literal["judge", "person", "code", "unknown"]


@dataclass(slots=True)
class Span:
    """A step of the application. The root span of a trace has its request and response."""

    row: int
    trace: str
    id: str | None = None
    is_root: bool = True
    input: Any = None
    output: Any = None
    reference: Any = None
    model: str | None = None
    experiment: str | None = None
    example: str | None = None
    """The dataset's example that the trace ran on."""
    start: str = ""
    """Its start time, in any form that sorts."""
    used_tokens: bool = False


@dataclass(slots=True, eq=False)
class Assessment:
    """One value for one criterion. It is about a span if it names one, and else about a trace."""

    row: int
    trace: str | None
    criterion: str | None
    value: Any
    """None is a failure."""
    source: Source
    span: str | None = None
    judge: str | None = None
    judge_trace: str | None = None
    """The trace of the evaluator's own run, which shows whether it called a model, and which."""
    is_override: bool = False
    """Whether a person gave it in order to correct the judge."""
    experiment: str | None = None
    comparison: str | None = None
    """An id that is shared by the assessments of responses that were set against each other."""
    reasoning: str | None = None


@dataclass(eq=False)
class Export(Pending):
    """One file. Its assessments may be about the spans of another."""

    file: ImportContext
    platform: str
    spans: list[Span] = field(default_factory=list)
    assessments: list[Assessment] = field(default_factory=list)
    is_experiment: bool = False
    """Whether the file is one whole experiment, which is then named after it."""
    settings: Settings = field(default_factory=dict)

    def own_id(self, row: int) -> str:
        """Return an id for a trace that has all its assessments beside it."""
        return f"{id(self)}/{row}"

    def path(self) -> PurePath:
        return PurePath(self.file.source.name.removesuffix(".gz"))


def records(raw: RawTable, *names: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each row's number and these fields, with None for an empty cell or a NaN."""
    for row, cells in enumerate(zip(*map(raw.values, names), strict=True)):
        given = (None if cell == "" or cell != cell else cell for cell in cells)
        yield row, dict(zip(names, given, strict=True))


def at(value: Any, *path: str) -> Any:
    """Return the value at a path in objects, any of which may be held as JSON or Python text."""
    for key in path:
        value = value.get(key) if isinstance(value := decoded(value), dict) else None
    return value


def name_in(value: Any) -> str | None:
    return (str(value).strip() or None) if isinstance(value, str | int | float) else None


def from_json(cell: Any) -> Any:
    """Decode a value that was stored as JSON, even a bare string. One cut short stays as it is."""
    if isinstance(cell, str) and cell.startswith(('"', "[", "{", "null")):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(cell)
    return cell


def list_in(file: ImportContext, row: int, name: str, cell: Any) -> list[dict[str, Any]]:
    """Return a field that must be a list of objects, or absent."""
    found = [] if cell is None else decoded(cell)
    if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
        raise file.error(
            row, f"`{name}` is not a list of objects. A spreadsheet may have cut it short."
        )
    return found
