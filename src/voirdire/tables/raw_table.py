"""A table as it was read: named columns of unchecked cells, and each row's place in the file."""

import reprlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self, TypeAlias

import pyarrow as pa

from voirdire.errors import InputError
from voirdire.textio.names import normalize_key

MAX_COLUMNS = 1000
MAX_TITLE_ROWS = 50

Column: TypeAlias = pa.ChunkedArray | list[Any]
"""A list where the cells may differ in type, as they may in JSON."""

_SHORT = reprlib.Repr()
_SHORT.maxstring, _SHORT.maxlevel = 70, 2


def short_repr(value: object) -> str:
    """Return a repr that is short enough for a message."""
    if isinstance(value, int) and value.bit_length() > 256:
        return "a very long number"
    return _SHORT.repr(value)


@dataclass(frozen=True)
class RawTable:
    """One file's rows. Columns are found by name whatever their case and spacing."""

    name: str
    headers: Sequence[str]
    columns: Sequence[Column | Callable[[], Column]]
    """A function stands for a column that is gathered only if it is asked for."""
    length: int
    where: Callable[[int], str]
    """The place of a row in the file, such as `line 12`."""
    notes: tuple[str, ...] = ()
    metadata: Mapping[bytes, bytes] = field(default_factory=dict)
    own_names: Mapping[str, str] = field(default_factory=dict)
    """The user's name for each column that was mapped to one of ours."""

    @classmethod
    def from_records(
        cls, name: str, records: Sequence[Any], where: Callable[[int], str] | None = None
    ) -> Self:
        where = where or nth_row
        spellings: dict[object, None] = {}
        for row, record in enumerate(records):
            if not isinstance(record, dict | Mapping):
                raise InputError(
                    f"{name}, {where(row)}: {short_repr(record)} is not a row. "
                    "Each row must be an object with named fields."
                )
            if not record.keys() <= spellings.keys():
                spellings.update(dict.fromkeys(record))
                check_width(name, len(spellings))
        keys = defaultdict(list)
        for key in spellings:
            keys[normalize_key(str(key)) or str(key)].append(key)
        headers = [str(same[0]) for same in keys.values()]
        columns = [partial(_field, name, records, same, where) for same in keys.values()]
        return cls(name, headers, columns, len(records), where)

    @property
    def is_from_voirdire(self) -> bool:
        """Whether voirdire wrote the file, as it does the tables of a sweep."""
        return b"voirdire.format" in self.metadata

    def has(self, *names: str) -> bool:
        return all(normalize_key(name) in self._keys for name in names)

    @cached_property
    def _keys(self) -> list[str]:
        return list(map(normalize_key, self.headers))

    def column(self, name: str) -> Column | None:
        found = [n for n, header in enumerate(self._keys) if header == normalize_key(name)]
        # pandas writes an index that is also a column twice.
        if len(found) > 1 and not (found[:1] == [0] and self.columns[0] == self.columns[found[-1]]):
            both = " and ".join(short_repr(self.headers[n]) for n in found[:2])
            raise InputError(f"{self.name}: the columns {both} are both `{name}`. Rename one.")
        column = self.columns[found[0]] if found else None
        return column() if callable(column) else column

    def values(self, name: str) -> list[Any]:
        """Return a column as Python values, all None if the column is absent."""
        column = self.column(name)
        if column is None:
            return [None] * self.length
        try:
            return column if isinstance(column, list) else list(column.to_pylist())
        except (ValueError, OverflowError, pa.ArrowException):
            raise InputError(f"{self.name}: `{name}` cannot be read. Store it as text.") from None

    def renamed(self, columns: Mapping[str, str]) -> Self:
        """Return the table with the columns of an `ours: yours` mapping under our names."""
        mapped = {ours: self.column(yours) for ours, yours in columns.items() if self.has(yours)}
        rest = self.without([*mapped, *(columns[ours] for ours in mapped)])
        return replace(
            self,
            headers=[*mapped, *rest.headers],
            columns=[*mapped.values(), *rest.columns],
            own_names={**self.own_names, **{ours: columns[ours] for ours in mapped}},
        )

    def with_column(self, name: str, column: Column, own_name: str = "") -> Self:
        """Add a column, in place of any that has its name."""
        rest = self.without([name])
        own = {**self.own_names, name: own_name} if own_name else self.own_names
        return replace(
            rest, headers=[*rest.headers, name], columns=[*rest.columns, column], own_names=own
        )

    def without(self, names: Iterable[str]) -> Self:
        gone = set(map(normalize_key, names))
        kept = [n for n, key in enumerate(self._keys) if key not in gone]
        headers, columns = [self.headers[n] for n in kept], [self.columns[n] for n in kept]
        return replace(self, headers=headers, columns=columns)

    def take(self, rows: Sequence[int]) -> Self:
        """Return these rows, which may repeat. Each keeps its place in the file."""

        def taken(column: Column | Callable[[], Column]) -> Column:
            cells = column() if callable(column) else column
            if isinstance(cells, list):
                return [cells[row] for row in rows]
            return cells.take(pa.array(rows, pa.int64()))

        columns, where = [partial(taken, column) for column in self.columns], self.where
        return replace(self, columns=columns, length=len(rows), where=lambda row: where(rows[row]))

    def place(self, row: int) -> str:
        return f"{self.name}, {self.where(row)}"

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.place(row)}: {problem}")


def _field(
    name: str, records: Sequence[Any], keys: Sequence[object], where: Callable[[int], str]
) -> list[Any]:
    """Return one field of every record. Records from two sources may spell it in two ways."""
    if len(keys) == 1:
        return [record.get(keys[0]) for record in records]
    cells, spellings = [], set(keys)
    for row, record in enumerate(records):
        given = [key for key in record if key in spellings and record[key] is not None]
        if len(given) > 1:
            both = " and ".join(map(short_repr, given[:2]))
            raise InputError(f"{name}, {where(row)}: {both} are the same field. Remove one.")
        cells.append(record[given[0]] if given else None)
    return cells


def nth_row(row: int) -> str:
    return f"row {row + 1}"


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{name}: it has more than {MAX_COLUMNS:,} columns. Keep those needed.")


def header_rank(cells: Iterable[str], expected: Collection[str]) -> tuple[int, int]:
    """Rank a row as a possible header: by the expected names in it, or else by its width."""
    words = {normalize_key(cell[:100]) for cell in cells if cell.strip()}
    known = len(words.intersection(expected))
    return (known, 0) if known > 1 else (0, min(len(words), 2))
