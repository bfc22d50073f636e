"""The user's mapping from our columns and words to theirs, which reshapes a file into a table.

A key is `[TABLE.]COLUMN[.WORD]`. A column's value is a header, a `FieldPath`, `value:TEXT` or `#`.
A word's value lists the user's words for it.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

import pyarrow as pa

from voirdire.errors import InputError, did_you_mean
from voirdire.importers.field_paths import PLACEHOLDERS, FieldPath, Match, Names, verdicts_in
from voirdire.tables.cells import decoded, is_number, parse_ids, recode, sample
from voirdire.tables.raw_table import RawTable, short_repr
from voirdire.tables.schema import COLUMNS, SCHEMAS, TableName

CONSTANT, ROW_NUMBER = "value:", "#"
DIRECTIONS = ("lower_is_better", "higher_is_better")
"""These keys list criteria, and not columns."""

_KEYS = {*COLUMNS, *DIRECTIONS, "first_text", "second_text", "trace_id", "annotator", "order"}
_KEYS |= {"reasoning"}
_VALUES: Mapping[TableName | None, tuple[str, ...]] = {
    "judgments": ("winner",),
    "scores": ("score",),
    "labels": ("winner", "score", "correct"),
    "responses": ("text",),
    "items": (),
    None: ("winner", "score", "text"),
}
"""The columns of each table that may take several cells of a row, and so make several rows."""


class ColumnMapping:
    def __init__(self, columns: Mapping[str, str]) -> None:
        self.given = columns
        self._entries = {_parsed(key): yours for key, yours in columns.items()}
        self._unused = {
            (table, ours): yours
            for (table, ours, word), yours in self._entries.items()
            if not word and ours not in DIRECTIONS
        }

    def only_for(self, kind: str) -> dict[str, str]:
        """Return the entries that name this table. With an empty name, those that name none."""
        entries = self._entries.items()
        return {ours: yours for (table, ours, word), yours in entries if table == kind and not word}

    def of(self, kind: TableName | None) -> dict[str, str]:
        """Return all that applies to a table. An entry that names it outranks one that does not."""
        return self.only_for("") | self.only_for(kind or "")

    def words(self, kind: TableName | None, column: str) -> dict[str, str]:
        """Return our word for each of the user's, which are in lower case."""
        return {
            theirs.casefold(): word
            for scope in ("", kind)
            for (table, ours, word), yours in self._entries.items()
            if word and (table, ours) == (scope, column)
            for theirs in (yours, *listed(yours))
        }

    def finds(self, raw: RawTable, yours: str) -> bool:
        """Whether the file has what an entry names."""
        return _is_column(raw, yours) or (not _is_made(yours) and FieldPath(yours).is_in(raw))

    def apply(self, raw: RawTable, kind: TableName | None) -> RawTable:
        """Return the file's rows under our names and in our words, with one verdict in each."""
        if raw.is_from_voirdire:
            return raw
        entries = {ours: yours for ours, yours in self.of(kind).items() if ours not in DIRECTIONS}
        table = raw.renamed({o: y for o, y in entries.items() if _is_column(raw, y)})
        found: dict[str, list[Match]] = {}
        for ours, yours in entries.items():
            if yours == ROW_NUMBER and ours not in table.own_names:
                table = table.with_column(ours, list(range(1, raw.length + 1)), yours)
            elif yours.startswith(CONSTANT):
                table = table.with_column(ours, [yours.removeprefix(CONSTANT)] * raw.length, yours)
            elif ours not in table.own_names and (matches := self._matches(raw, yours)):
                found[ours] = matches
        for ours in [each for each in found if not FieldPath(entries[each]).has_many]:
            cells = {match.row: match.cell for match in found.pop(ours)}
            table = table.with_column(ours, list(map(cells.get, range(raw.length))), entries[ours])
        values = _VALUES[kind]
        if spread := next((n for n in values if n in found or _holds_verdicts(table, n)), None):
            table = self._spread(table, kind, spread, found)
        for column in filter(table.has, {ours for _, ours, word in self._entries if word}):
            translated = recode(parse_ids(table, column), self._translator(kind, column))
            table = table.with_column(column, pa.chunked_array([translated]))
        return table

    def _translator(self, kind: TableName | None, column: str) -> Callable[[str], str]:
        words = self.words(kind, column)
        if any(map(is_number, words.values())):
            words = {k: {"pass": "1", "fail": "0"}.get(v, v) for k, v in words.items()}
        return lambda cell: words.get(cell.casefold(), cell)

    def mark_used(self, kind: TableName, raw: RawTable) -> None:
        for (table, ours), yours in list(self._unused.items()):
            if table in ("", kind) and (_is_made(yours) or self.finds(raw, yours)):
                del self._unused[table, ours]

    def mark_criteria_used(self) -> None:
        """In a platform's export, `score` names criteria, and its importer checks them."""
        self._unused = {key: yours for key, yours in self._unused.items() if key[1] != "score"}

    def is_used(self, ours: str) -> bool:
        return all(column != ours for _, column in self._unused)

    def unused(self, raw: RawTable | None = None, kind: TableName | None = None) -> str | None:
        """Describe an entry that no file has a column for, or that this file has none for."""
        for (table, ours), yours in self._unused.items():
            if raw is None or (table in ("", kind) and ours not in raw.own_names):
                key = f"{table}.{ours}".lstrip(".")
                place = "this file" if raw else f"the {table or 'files'}"
                return f"`{key}` is mapped to {short_repr(yours)}, which is no column of {place}."
        return None

    def _matches(self, raw: RawTable, yours: str) -> list[Match]:
        """A placeholder never takes a column that another entry names more exactly."""
        path = FieldPath(yours)
        if not path.has_many:
            return path.matches(raw)
        if path.headers(raw) and (absent := path.absent_option(raw)):
            hint = did_you_mean(absent, raw.headers)
            raise InputError(f"{raw.name}: it has no column {short_repr(absent)}. {hint}")
        others = (FieldPath(text) for (*_, word), text in self._entries.items() if not word)
        exact = (each for each in others if each.literal_length > path.literal_length)
        taken = {header for each in exact for header in each.headers(raw)}
        named = {steps[0].casefold() for steps in path.options}
        return path.matches(raw, {header for header in taken if header.casefold() not in named})

    def _spread(
        self, raw: RawTable, kind: TableName | None, ours: str, found: dict[str, list[Match]]
    ) -> RawTable:
        """Make a row of each cell of the column `ours`. Other paths follow its placeholders."""
        column = "model" if ours == "text" else "judge" if ours == "winner" else "criterion"
        key_name = "annotator" if kind == "labels" and ours == "winner" else column
        if (matches := found.pop(ours, None)) is None:
            matches = [Match(row, {}, cell) for row, cell in enumerate(raw.values(ours))]
        else:
            # A criterion such as `valid` must not also be read as a mark of failure.
            yours = self.of(kind)[ours]
            raw = raw.without(FieldPath(yours).headers(raw) - COLUMNS)
            raw = raw.with_column(ours, [None] * raw.length, yours)
        if ours != "text":
            matches = [each for match in matches for each in verdicts_in(match, key_name)]
        matches = _answered(matches) if kind == "labels" else _with_failures(matches, raw.length)
        table = raw.take([match.row for match in matches])
        table = table.with_column(ours, [match.cell for match in matches])
        names = {name: [each.names.get(name) for each in matches] for name in PLACEHOLDERS}
        names["reasoning"] = [match.reasoning for match in matches]
        for other, cells in found.items():
            if any(looked_up := _look_up(cells, matches)):
                names[other] = looked_up
        unnamed = [_unnamed(match.names) for match in matches]
        if kind == "labels":
            self._check_people(raw, ours, any(unnamed) and not any(names["criterion"]))
            # Two people's equal labels are two labels.
            given = zip(table.values("annotator"), matches, strict=True)
            people = ((name, *match.names.values()) for name, match in given)
            names["annotator"] = ["/".join(map(str, each)) for each in people]
        elif not any(names[column]):
            names[column] = list(unnamed)
        for name, values in names.items():
            table = table.with_column(name, values) if any(values) else table
        return table

    def _check_people(self, raw: RawTable, ours: str, has_unnamed: bool) -> None:
        scores = self.of("scores").get("score", "")
        if has_unnamed and ours != "winner" and FieldPath(scores).has_many:
            raise InputError(
                f"{raw.name}: {short_repr(raw.own_names[ours])} may name criteria or people. Say "
                "which, as in human_{criterion} or {annotator:ann|bob}."
            )


def listed(text: str) -> list[str]:
    return [each.strip() for each in text.split(",") if each.strip()]


def _parsed(key: str) -> tuple[str, str, str]:
    """Return a key's table, column and word. The first and last may be empty."""
    first, dot, rest = key.partition(".")
    table, rest = (first, rest) if first in SCHEMAS and dot else ("", key)
    ours, _, word = rest.partition(".")
    if ours in _KEYS:
        return table, ours, word
    if word and not table:
        problem = f"{short_repr(ours)} is not one of our tables. {did_you_mean(ours, SCHEMAS)}"
    else:
        problem = f"it is not one of our columns, and ours comes first. {did_you_mean(ours, _KEYS)}"
    raise InputError(f"{short_repr(key)} is mapped, but {problem}")


def _is_made(yours: str) -> bool:
    return yours == ROW_NUMBER or yours.startswith(CONSTANT)


def _is_column(raw: RawTable, yours: str) -> bool:
    is_path = _is_made(yours) or FieldPath(yours).has_many
    is_header = any(header.strip().casefold() == yours.casefold() for header in raw.headers)
    return raw.has(yours) and (is_header or not is_path)


def _holds_verdicts(raw: RawTable, name: str) -> bool:
    """Whether a column of verdicts has lists or objects, such as a rubric's or several people's."""
    cells = sample(raw, name) if name != "text" else ()
    return any(isinstance(decoded(cell), list | dict) for cell in cells)


def _answered(matches: Sequence[Match]) -> list[Match]:
    return [match for match in matches if match.cell is not None and match.cell != ""]


def _with_failures(matches: Sequence[Match], length: int) -> list[Match]:
    """Give a row in which nothing was found the first row's names, with empty verdicts."""
    rows = {row: list(each) for row, each in groupby(matches, lambda match: match.row)}
    usual = next((each for each in rows.values() if _answered(each)), [Match(0, {}, None)])
    failed = (
        row
        for row in range(length)
        if not any(m.names or m.cell is not None for m in rows.get(row, ()))
    )
    rows |= {row: [Match(row, each.names, None) for each in usual] for row in failed}
    return [match for row in range(length) for match in rows[row]]


def _look_up(cells: Sequence[Match], wanted: Sequence[Match]) -> list[str | int | None]:
    """Return, for each wanted match, the cell of its row whose placeholders stand for the same."""
    keys = list(cells[0].names)
    known = {(each.row, *map(each.names.get, keys)): each.cell for each in cells}
    return [known.get((each.row, *map(each.names.get, keys))) for each in wanted]


def _unnamed(names: Names) -> str | None:
    """Return the last name that a `*` or a list of paths stood for."""
    found = [name for key, name in names.items() if key[0] == "_" and isinstance(name, str)]
    return found[-1] if found else None
