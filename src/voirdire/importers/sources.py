"""Opening the sources that a user gives, and deciding which table each file is."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from voirdire.errors import InputError
from voirdire.importers.annotation_tools import MARK, with_annotations_as_rows
from voirdire.importers.answer_columns import as_responses, with_answer_columns
from voirdire.importers.column_mapping import ColumnMapping
from voirdire.importers.context import get_nested
from voirdire.importers.layout_hints import layout_error
from voirdire.importers.registry import FOREIGN_COLUMNS, ID_FIELDS, detect
from voirdire.migrations import table_name
from voirdire.tables.cells import decoded, sample
from voirdire.tables.columns import (
    TRUTH_WORD,
    labels_responses,
    missing_columns,
    table_of,
    without_totals,
)
from voirdire.tables.files import read_raw_table
from voirdire.tables.listing import File, Folder, files_for, list_folders
from voirdire.tables.messages import with_replies_as_text
from voirdire.tables.raw_table import RawTable, short_repr
from voirdire.tables.read_arrow import from_arrow
from voirdire.tables.schema import COLUMNS, REQUIRED, TableName

Source: TypeAlias = "str | os.PathLike[str] | pa.Table | Sequence[Mapping[str, Any]]"
"""A path, glob or URL; an Arrow table, data frame or Hugging Face dataset; or a list of rows."""
Sources: TypeAlias = "Source | Sequence[Source] | None"
Progress: TypeAlias = Callable[[int, int], None]
"""Called with the number of a source's files that have been read, and the number in all."""

_TABLE_NAMES = {str(kind): kind for kind in REQUIRED}


@dataclass(frozen=True)
class OpenedTable:
    kind: TableName
    raw: RawTable
    """The rows under our column names."""
    original: RawTable
    """The same rows under the user's names."""
    identity: str
    """The same for the same file, however its path was spelled."""
    content: str
    """The same for a file and an exact copy of it."""


@dataclass
class SourceReader:
    """Opens the sources of one dataset, and records their hashes and warnings."""

    columns: ColumnMapping
    judge: str | None
    model: str | None
    progress: Progress | None
    hashes: dict[str, str]
    notes: list[str]
    needs_texts: bool
    """Whether a sheet of verdicts gives its column `text` as responses without being asked."""
    paths: dict[TableName, list[str]] = field(default_factory=dict)
    """For each table, the paths from which it can be loaded again."""
    is_alone: bool = False
    """Whether the file being read is all that the user gave, and so cannot be just labels."""
    _mapped: dict[TableName | None, tuple[RawTable, RawTable]] = field(default_factory=dict)
    """The last file under each table's mapping, since telling its table tries several."""

    def open(self, given: Mapping[str, Sources]) -> Iterator[OpenedTable]:
        """Yield each table of the sources that are given by a table's name, or as `data`.

        One file may hold two tables, as a sheet with a judge's and a person's verdicts does. It
        serves as a table that was not given if it has the column that is mapped for its values.
        """
        absent = [kind for kind in REQUIRED if not as_list(given.get(kind))]
        self.is_alone = sum(len(as_list(sources)) for sources in given.values()) == 1
        for key, sources in given.items():
            for opened in self._open(None if key == "data" else _TABLE_NAMES[key], sources):
                yield opened
                for kind in absent:
                    if kind != opened.kind and self._also_holds(opened, kind):
                        yield self._opened(opened.original, kind, opened.identity, opened.content)

    def _also_holds(self, opened: OpenedTable, kind: TableName) -> bool:
        raw, mapped = opened.original, self.columns.only_for(kind)
        if kind == "responses" and opened.kind in ("scores", "judgments") and not detect(raw):
            shared = self.columns.of(kind)
            if opened.kind == "scores" and "correct" in shared:
                return self.columns.finds(raw, shared["correct"])
            if "text" in shared or self.needs_texts or opened.raw.has("first_text"):
                return self._fits(raw, kind)
        values = ("winner", "score", "correct") if kind == "labels" else REQUIRED[kind][-1:]
        is_mapped = any(self.columns.finds(raw, mapped[n]) for n in values if n in mapped)
        return is_mapped and self._fits(raw, kind)

    def _open(self, kind: TableName | None, sources: Sources) -> Iterator[OpenedTable]:
        """Yield each table of the sources. With no `kind`, its name or columns say which it is."""
        for number, source in enumerate(as_list(sources)):
            if not isinstance(source, str | os.PathLike):
                raw = with_annotations_as_rows(
                    _in_memory(source, kind or "the table"), self.columns
                )
                found = kind or self._recognise(raw, "")
                yield self._opened(raw, found, f"{kind} {number}", str(id(source)))
            elif kind:
                self.paths.setdefault(kind, []).append(os.fspath(source))
                yield from self._open_as(kind, list_folders(source))
            else:
                yield from self._open_any(os.fspath(source))

    def _open_as(self, kind: TableName, folders: list[Folder]) -> Iterator[OpenedTable]:
        names = {file: folder[file] for folder in folders for file in files_for(kind, folder)}
        skipped = []
        for file, raw, digest in self._read(list(names), kind):
            name = names[file] if len(names) > 1 else ""
            opened = self._opened(raw, kind, _identity(file), digest, name)
            if len(names) > 1 and (_is_other_table(opened.raw, kind) or _is_other_stage(raw)):
                skipped.append(file)
                continue
            self.hashes[str(file)] = digest
            yield opened
        if len(skipped) == len(names) and missing_columns(opened.raw, kind):
            raise layout_error(opened.raw, kind, self.columns)
        self._note_skipped(f"they are not {kind}", skipped)
        alike = [file for each in folders for file, name in each.items() if name.startswith(kind)]
        self._note_skipped(_named_otherwise(kind), [f for f in alike if f not in names])

    def _open_any(self, source: str) -> Iterator[OpenedTable]:
        places = {file: each for each in map(_tables_only, list_folders(source)) for file in each}
        found: dict[TableName, list[str]] = {}
        skipped = defaultdict[str, list[File]](list)
        self.is_alone &= len(places) == 1
        for file, raw, digest in self._read(list(places), "judgments"):
            name, names = places[file][file], places[file].values()
            kind = None if _is_other_stage(raw) else self._recognise(raw, name)
            if kind is None or (kind != name and kind in names and not detect(raw)):
                reason = _named_otherwise(kind) if kind else "they hold no table that we know"
                skipped[reason].append(file)
                continue
            self.hashes[str(file)] = digest
            # The source stands for the file wherever loading it as that table gives the same.
            whole = kind == name or not table_of(raw) or len(places) == 1
            found.setdefault(kind, []).append(source if whole else str(file))
            yield self._opened(raw, kind, _identity(file), digest, name)
        if not found:
            if not places:
                raise InputError(f"{source}: it holds no table.")
            raise self._unrecognised(raw, name)
        for kind, paths in found.items():
            self.paths.setdefault(kind, []).extend(
                [source] if len(found) == 1 else dict.fromkeys(paths)
            )
        for reason, files in skipped.items():
            self._note_skipped(reason, files)

    def _read(self, files: list[File], kind: TableName) -> Iterator[tuple[File, RawTable, str]]:
        expected = [*COLUMNS, *FOREIGN_COLUMNS, *self.columns.given.values()]
        for number, file in enumerate(files, 1):
            raw, digest = read_raw_table(file, expected, kind, ID_FIELDS)
            if len(files) == 1 and not raw.length and not raw.headers:
                raise InputError(f"{file}: the file is empty. Check that it is the right one.")
            yield file, with_annotations_as_rows(raw, self.columns), digest
            if self.progress:
                self.progress(number, len(files))

    def _opened(
        self, raw: RawTable, kind: TableName | None, identity: str, content: str, name: str = ""
    ) -> OpenedTable:
        if kind is None:
            raise self._unrecognised(raw, name)
        return OpenedTable(kind, self._renamed(raw, kind, name), raw, identity, content)

    def _renamed(self, raw: RawTable, kind: TableName, name: str = "") -> RawTable:
        ours = self._with_model(self._under_mapping(raw, kind))
        return self._with_judge(ours, name) if kind in ("judgments", "scores") else ours

    def _under_mapping(self, raw: RawTable, kind: TableName | None) -> RawTable:
        if kind not in self._mapped or self._mapped[kind][0] is not raw:
            ours = self.columns.apply(raw, kind)
            ours = without_totals(ours) if ours.has("item", "score") and not raw.metadata else ours
            ours = ours if kind == "items" or detect(ours) else with_answer_columns(ours)
            if kind == "responses" and not detect(ours):
                ours = with_replies_as_text(self._with_model(as_responses(ours)))
            self._mapped[kind] = raw, ours
        return self._mapped[kind][1]

    def _unrecognised(self, raw: RawTable, name: str) -> InputError:
        kind: TableName | None = "labels" if self._is_named_labels(raw, name) else None
        ours = self._under_mapping(raw, kind)
        for column, given in ("judge", self.judge), ("model", self.model):
            if given and not ours.has(column):
                ours = ours.with_column(column, [given] * ours.length)
        return layout_error(
            ours, kind if kind and missing_columns(ours, kind) else None, self.columns
        )

    def _is_named_labels(self, raw: RawTable, name: str) -> bool:
        return bool(TRUTH_WORD.search(name)) and not self.is_alone and not raw.has("judge")

    def _fits(self, raw: RawTable, kind: TableName, name: str = "") -> bool:
        """Whether a file can be read as this table, under that table's mapping."""
        ours = self._renamed(raw, kind, name)
        importer = detect(ours)
        return not missing_columns(ours, kind) or bool(importer and importer.holds == kind)

    def _with_judge(self, raw: RawTable, name: str) -> RawTable:
        """Add the judge to verdicts that have none, unless the file's name marks them as labels."""
        has_votes = any(map(raw.has, ("winner", "p_first", "winner_tie")))
        is_judged = raw.has("score") or (has_votes and not TRUTH_WORD.search(name))
        is_listed = any(isinstance(decoded(cell), list) for cell in sample(raw, "judge"))
        if is_listed and not self.judge and raw.has("item"):
            # As in MT-Bench, a judge's name may be followed by that of its prompt.
            return raw.with_column(
                "judge", [get_nested(decoded(c), 0) for c in raw.values("judge")]
            )
        if self.judge and is_judged and (not raw.has("judge") or (is_listed and raw.has("item"))):
            return raw.with_column("judge", pa.chunked_array([pa.repeat(self.judge, raw.length)]))
        return raw

    def _with_model(self, raw: RawTable) -> RawTable:
        if self.model and not raw.has("model") and (labels_responses(raw) or raw.has("text")):
            return raw.with_column("model", pa.chunked_array([pa.repeat(self.model, raw.length)]))
        return raw

    def _recognise(self, raw: RawTable, name: str) -> TableName | None:
        """Return the table that a file holds, by its name if that is a table's, or its columns."""
        if MARK in raw.metadata:
            return "labels"
        named = _TABLE_NAMES.get(name)
        if named and not missing_columns(self._renamed(raw, named, name), named):
            return named
        finds = partial(self.columns.finds, raw)
        mapped = (
            kind for kind in REQUIRED if any(map(finds, self.columns.only_for(kind).values()))
        )
        claimed = next((kind for kind in mapped if self._fits(raw, kind, name)), None)
        is_transcript = raw.has("messages") and self._fits(raw, "responses")
        raw = self._with_model(self._under_mapping(raw, None))
        if is_transcript and table_of(raw) == "items":
            return "responses"
        is_labels = self._is_named_labels(raw, name)
        if is_labels and labels_responses(raw) and not (claimed or table_of(raw) or detect(raw)):
            return "labels"
        raw = self._with_judge(raw, name)
        importer = detect(raw)
        if claimed in ("judgments", "scores") or (claimed and not importer and not table_of(raw)):
            return claimed
        if kind := table_of(raw) or (importer and importer.holds):
            # Votes in Arena's layout are judgments if a model cast them, which the importer tells.
            by_a_judge = kind == "labels" and raw.has("judge") and not TRUTH_WORD.search(name)
            return "judgments" if by_a_judge else kind
        # A file that lacks just one column is probably a faulty table, and must not be skipped.
        nearly = (each for each in ("judgments", "scores") if len(missing_columns(raw, each)) == 1)
        unnamed = "scores" if raw.has("item", "score") else ""
        return named or _TABLE_NAMES.get(next(nearly, unnamed))

    def _note_skipped(self, reason: str, files: Sequence[File]) -> None:
        if files:
            more = f" and {len(files) - 3} more" if len(files) > 3 else ""
            self.notes.append(f"Skipped, as {reason}: {', '.join(map(str, files[:3]))}{more}.")


def as_list(sources: Sources) -> Sequence[Any]:
    if sources is None:
        return []
    if isinstance(sources, dict) and hasattr(sources, "with_format"):
        return list(sources.values())  # The splits of a Hugging Face DatasetDict.
    if isinstance(sources, list | tuple) and not any(isinstance(s, Mapping) for s in sources):
        return [source for source in sources if not (isinstance(source, list) and not source)]
    return [sources]


def _in_memory(source: Any, name: str) -> RawTable:
    if isinstance(source, list | tuple):
        return RawTable.from_records(name, source)
    is_frame = hasattr(source, "iloc") and source.ndim == 2
    types = set(map(type, source.head(100).to_numpy().flat)) if is_frame else set()
    # Arrow would give each object in a column the fields of all the others.
    if types & {dict, list} and np.ndarray not in types:
        return _from_frame(source, name)
    try:
        # A Hugging Face Dataset's own `data` would include the rows that were filtered out.
        is_dataset = hasattr(source, "with_format")
        return from_arrow(pa.table(source.with_format("arrow")[:] if is_dataset else source), name)
    except (TypeError, ValueError, NotImplementedError, pa.ArrowException):
        if is_frame:
            # Arrow refuses a pandas column of mixed types, such as numbers and "error".
            return _from_frame(source, name)
        raise InputError(
            f"{name}: {short_repr(source)} is not a table. Give a path, an Arrow table or rows."
        ) from None


def _from_frame(frame: Any, name: str) -> RawTable:
    levels = [each for each in frame.index.names if each is not None and each not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return RawTable.from_records(name, rows)


def _tables_only(folder: Folder) -> Folder:
    """Keep only the five tables of a sweep's folder, so that its call log is not read."""
    tables = {file: name for file, name in folder.items() if name in _TABLE_NAMES}
    return tables if tables and "calls" in folder.values() else folder


def _is_other_stage(raw: RawTable) -> bool:
    """Whether a sweep wrote this for a study. Such tables have the columns of the main ones."""
    return table_name(raw.metadata, Path(raw.name).parent.name) not in (None, *_TABLE_NAMES)


def _is_other_table(raw: RawTable, kind: TableName) -> bool:
    """Whether a file may be skipped. One that lacks just one column is probably a faulty table."""
    missing = missing_columns(raw, kind)
    if kind == "labels" and labels_responses(raw) and not raw.own_names:
        return table_of(raw) in ("scores", "responses") or len(missing) > 1
    if not missing or detect(raw):
        return False
    return len(missing) > 1 or table_of(raw) is not None


def _named_otherwise(kind: TableName) -> str:
    return f"the {kind} come from the file or folder of that name"


def _identity(file: File) -> str:
    return os.path.realpath(file) if isinstance(file, Path) else str(file)
