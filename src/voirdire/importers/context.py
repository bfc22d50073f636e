"""The interface of an importer, which turns another tool's file into rows of our tables."""

from abc import ABC, abstractmethod
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, TypeVar

import pyarrow as pa
from pydantic import AliasPath, BaseModel, Field, ValidationError

from voirdire.config.verdict_format import Scale
from voirdire.errors import InputError
from voirdire.importers.column_mapping import ColumnMapping
from voirdire.tables.cells import parse_ids
from voirdire.tables.fragment import TableFragment, read_fragment
from voirdire.tables.raw_table import RawTable, short_repr
from voirdire.tables.schema import TableName

Settings = Mapping[str, Any]
Shape = TypeVar("Shape", bound=BaseModel)


@dataclass
class LoadState:
    """The settings of one load, and what its files have shown so far."""

    aliases: Mapping[str, str]
    judge: str | None = None
    """The name for a judge that a file does not name."""
    model: str | None = None
    """The name for a candidate that a file does not name."""
    for_judging: bool = False
    scales: Mapping[str, Scale] = field(default_factory=dict)
    """The scale of each judge that declares one."""
    keep_texts: bool = True
    """Whether the texts of responses are needed. They are most of a folder's size."""
    notes: list[str] = field(default_factory=list)
    same_model: dict[str, str] = field(default_factory=dict)
    times_judged: dict[int, int] = field(default_factory=dict)
    """For the hash of each imported item and response, how many judgments quote it."""
    criteria: dict[str, set[str]] = field(default_factory=dict)
    """What a file says that each of its criteria means."""

    def describe(self, criterion: str, description: str) -> None:
        self.criteria.setdefault(criterion, set()).add(description)


class ImportContext:
    """One file, and the rows made from it. Each row keeps its place in the file, for errors."""

    def __init__(
        self, source: RawTable, given_as: TableName, state: LoadState, mapping: ColumnMapping
    ) -> None:
        self.mapping = mapping
        self.source, self.given_as, self.state, self.notes = source, given_as, state, state.notes
        self.where = source.where
        """The place of a row's number. An importer of nested records numbers them its own way."""
        self._rows = defaultdict[tuple[TableName, bool], list[tuple[int, dict[str, Any]]]](list)
        self._self_pairs = 0
        self._values: Callable[[str], list[Any]] = cache(source.values)

    def read(self, *columns: str) -> Iterator[tuple[Any, ...]]:
        """Yield each row's number, followed by its cells in these columns."""
        return zip(range(self.source.length), *map(self._values, columns), strict=True)

    def cell(self, name: str, row: int) -> Any:
        return self._values(name)[row]

    def ids(self, name: str) -> list[str]:
        """Return a column of ids or names, none of which may be empty."""
        return list(parse_ids(self.source, name, required=True).to_pylist())

    def add(self, kind: TableName, row: int, /, **cells: Any) -> None:
        if "first" in cells and self.is_same_model(cells["first"], cells["second"]):
            self._self_pairs += 1
            return
        if kind == "responses" and self._seen(cells, judged=False):
            cells["text"] = None  # Another row holds the same text.
        self._rows[kind, False].append((row, cells))

    def add_derived(self, kind: TableName, row: int, judged: bool = True, /, **cells: Any) -> None:
        """Add a prompt or a response that the file only quotes, and may quote many times.

        A text that was not `judged` gives way to one that was.
        """
        if cells.get("text", "") is None and cells.get("correct") is None:
            return
        if not self._seen(cells, judged) or cells.get("correct") is not None:
            self._rows[kind, True].append((row, cells))

    def text_to_hold(self, text: str | None) -> str | None:
        """Return a response's text, or only its hash if texts are not kept."""
        return text if self.state.keep_texts or text is None else str(hash(text))

    def add_variant(self, name: str, model: str) -> str:
        """Record that `name` is one configuration of `model`, and return it."""
        if name != model:
            self.state.same_model[self.resolve(name)] = self.resolve(model)
        return name

    def resolve(self, name: str) -> str:
        return self.state.aliases.get(name, name)

    def is_same_model(self, first: str, second: str) -> bool:
        return self.resolve(first) == self.resolve(second)

    def validate(self, shape: type[Shape], record: Any, row: int) -> Shape:
        """Check a nested record. The error never shows its values, which may include keys."""
        try:
            return shape.model_validate(record)
        except ValidationError as error:
            first = error.errors()[0]
            at = ".".join(map(str, first["loc"])) or "the record"
            raise self.error(row, f"`{at}`: {first['msg']}.") from None

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.source.name}, {self.where(row)}: {problem}")

    def note(self, text: str) -> None:
        """Add a warning about this file."""
        self.notes.append(f"{self.source.name}: {text}")

    def close(self) -> None:
        """Let go of the file's content. Its name, its rows' places and mapped columns remain."""
        mapped = [name for name in self.source.own_names if self.source.has(name)]
        columns = list(map(self.source.values, mapped))
        self.source = replace(self.source, headers=mapped, columns=columns, where=self.where)
        self._values = self.source.values

    def fragments(self) -> Iterator[TableFragment]:
        for kind, derived in list(self._rows):
            rows = self._rows.pop((kind, derived))
            raw = self._raw_table(rows)
            fragment = read_fragment(raw, kind, self.state.aliases, derived, self._scales())
            # Arrow's builders leave slack, which adds a quarter to the memory for a large folder.
            columns = [pa.concat_arrays(column.chunks) for column in fragment.table.columns]
            table = pa.table(columns, schema=fragment.table.schema)
            if raw.has("weight"):
                table = table.append_column("weight", pa.array(raw.values("weight"), pa.float64()))
            digests = [self._digest(cells) for _, cells in rows] if kind == "responses" else []
            yield replace(fragment, table=table, digests=array("q", digests))
        if self._self_pairs:
            self.note(f"left out comparisons of a model with itself: {self._self_pairs:,}.")

    def _raw_table(self, rows: list[tuple[int, dict[str, Any]]]) -> RawTable:
        origins, where = array("q", (row for row, _ in rows)), self.where
        records = [cells for _, cells in rows]
        raw = RawTable.from_records(self.source.name, records, lambda row: where(origins[row]))
        return replace(raw, own_names=self.source.own_names)

    def _scales(self) -> dict[str, Scale]:
        """Return the declared scales. A variant that declares none has its model's."""
        declared, variants = self.state.scales, self.state.same_model.items()
        inherited = {name: declared[model] for name, model in variants if model in declared}
        return {**inherited, **declared}

    def _seen(self, cells: Mapping[str, Any], judged: bool) -> bool:
        """Count a row, and say whether it came before, so that each text is held only once."""
        if self.state.for_judging:
            return False
        digest, counts = self._digest(cells), self.state.times_judged
        before = digest in counts
        counts[digest] = counts.get(digest, 0) + judged
        return before

    def _digest(self, cells: Mapping[str, Any]) -> int:
        kept = {**cells, "model": self.resolve(cells.get("model", "")), "correct": None}
        return hash(
            frozenset(
                (key, cell if isinstance(cell, str) else short_repr(cell))
                for key, cell in kept.items()
                if cell is not None
            )
        )


@dataclass
class Item:
    row: int
    id: str
    unit: str
    """The start of `id`, which is the same for the item's repeats."""
    question: str
    """What makes it the same item in another run."""
    prompt: str | None
    answer: str | None = None


@dataclass
class Candidate:
    name: str
    model: str
    settings: Settings


class Pending:
    """A file whose rows wait until all the files have been read."""

    file: ImportContext


class Run(Pending, ABC):
    """One file of another tool. `add_runs` settles the names here before it asks for the rows."""

    def __init__(self, file: ImportContext, task: str | None = None) -> None:
        self.file, self.task, self.dataset = file, task, task
        self.arguments: Settings = {}
        """What may have chosen the task's questions."""
        self.items: list[Item] = []
        self.candidates: list[Candidate] = []

    @abstractmethod
    def add_rows(self, runs: Sequence["Run"]) -> None:
        """Add the file's responses and verdicts. `runs` are all that were read with it."""

    def key(self, item: Item, candidate: Candidate) -> dict[str, Any]:
        return {"dataset": self.dataset, "item": item.id, "model": candidate.name}


@dataclass(frozen=True)
class Importer:
    """How to recognise and read one kind of file."""

    holds: TableName
    """The table that the file is mainly for."""
    fields: tuple[str, ...]
    """The fields that every such file has. The first one identifies a record."""
    read: Callable[[ImportContext], Pending | None]
    """Adds the file's rows, or returns them for later."""
    accepts: Callable[[RawTable], bool] = lambda _: True
    """A further test, for a format that its fields alone do not identify."""


def has_any(*fields: str) -> Callable[[RawTable], bool]:
    """Return a test for files that have one of these fields."""
    return lambda raw: any(map(raw.has, fields))


def lacks(*fields: str) -> Callable[[RawTable], bool]:
    """Return a test that rejects users' own tables, which have one of these fields."""
    return lambda raw: not any(map(raw.has, fields))


def nested_field(*path: str | int, default: Any = None) -> Any:
    """Declare a field of a record's shape that lies at `path` in the record."""
    return Field(default, validation_alias=AliasPath(str(path[0]), *path[1:]))


def get_nested(value: Any, *path: str | int) -> Any:
    """Return the value at `path` in nested objects and lists, or None if it is not there."""
    for step in path:
        if isinstance(step, str) and isinstance(value, Mapping):
            value = value.get(step)
        elif isinstance(step, int) and isinstance(value, list) and -len(value) <= step < len(value):
            value = value[step]
        else:
            return None
    return value
