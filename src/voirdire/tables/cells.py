"""Parsing a raw table's columns into typed arrays. An error names the cell and its row."""

import ast
import json
import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from voirdire.errors import InputError
from voirdire.tables.raw_table import Column, RawTable, short_repr
from voirdire.textio.names import normalize_name

Mask = NDArray[np.bool_]

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "-"})
"""How programs write an empty cell, in lower case."""

_SAMPLED = 200
_BLANK = " \t\r\n\xa0\u2009\u200b\u202f\u3000\ufeff"
_NUMBER = r"^[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,3})?$"
_THOUSANDS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
TRUTH = dict.fromkeys(("true", "t", "yes", "y", "correct", "pass", "passed"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "incorrect", "wrong", "fail", "failed"), False
)
_SURROGATE = re.compile("[\ud800-\udfff]")


def parse_texts(raw: RawTable, name: str) -> pa.Array:
    """Return the cells as written. A whole number loses `.0`, so that 7.0 and "7" are one id."""
    column = raw.column(name)
    if column is None:
        return pa.nulls(raw.length, pa.large_string())
    if not isinstance(column, list):
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if kind in (pa.string(), pa.large_string(), pa.null()) or pa.types.is_integer(kind):
            return column.cast(pa.large_string()).combine_chunks()
    values = raw.values(name)
    if not set(map(type, values)) <= {str, type(None)}:
        values = [_text(raw, name, row, value) for row, value in enumerate(values)]
    try:
        return pa.array(values, pa.large_string())
    except UnicodeEncodeError:  # JSON can hold half of an emoji, where a reply was cut.
        return pa.array([v and valid_unicode(v) for v in values], pa.large_string())


def decoded(cell: Any) -> Any:
    """Return the list or object that a cell holds as JSON, or in Python's notation from pandas."""
    if isinstance(cell, str) and (text := cell.strip()).startswith(("[", "{")):
        for decode in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return value if isinstance(value := decode(text), list | dict) else cell
    return cell


def decoded_list(cell: Any) -> list[Any]:
    """Return the list that a cell holds, or an empty one."""
    return cell if isinstance(cell := decoded(cell), list) else []


def decoded_fields(cell: Any) -> dict[str, Any]:
    """Return the object that a cell holds, or an empty one."""
    return cell if isinstance(cell := decoded(cell), dict) else {}


def sample(raw: RawTable, name: str) -> list[Any]:
    """Return the first cells of a column that are not empty. One that cannot be read has none."""
    with suppress(InputError, ValueError, OverflowError, pa.ArrowException):
        if isinstance(column := raw.column(name), pa.ChunkedArray):
            if column.type == pa.string() and "" in column[:_SAMPLED].to_pylist():
                column = column.filter(pc.not_equal(column, ""))
            column = (column.drop_null() if column.null_count else column)[:_SAMPLED].to_pylist()
        return list(islice((cell for cell in column or () if cell not in (None, "")), _SAMPLED))
    return []


def valid_unicode(text: str) -> str:
    return _SURROGATE.sub("\ufffd", text)


def parse_ids(raw: RawTable, name: str, *, required: bool = False) -> pa.Array:
    """Return trimmed text, with null for an empty cell."""
    cells = pc.utf8_trim(parse_texts(raw, name), _BLANK)
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = recode(cells, normalize_name)
    cells = pc.if_else(pc.equal(cells, ""), None, cells).cast(pa.string())
    if required and cells.null_count:
        row = first_true(cells.is_null()) or 0
        raise raw.error(row, f"`{name}` is empty. Fill it in, or remove the row.")
    return cells


def parse_floats(raw: RawTable, name: str) -> NDArray[np.float64]:
    """Return finite numbers, with NaN for an empty cell."""
    column = raw.column(name)
    if column is None:
        return np.full(raw.length, np.nan)
    values = np.asarray(column, np.float64) if holds_floats(column) else _parse_numbers(raw, name)
    if (row := first_true(np.abs(values) > 1e100)) is not None:
        raise raw.error(row, f"`{name}` is infinite or too large. Leave a failure empty.")
    return values


def holds_floats(column: Column | None) -> bool:
    if isinstance(column, list):
        return set(map(type, column)) <= {float, type(None)}
    return column is not None and pa.types.is_floating(column.type)


def parse_bools(raw: RawTable, name: str) -> pa.Array:
    written = parse_ids(raw, name)
    cells = without_missing(written)
    values = recode(cells, truth, pa.bool_())
    if (row := first_true(pc.and_(cells.is_valid(), values.is_null()))) is not None:
        cell = short_repr(written[row].as_py())
        raise raw.error(row, f"`{name}` is {cell}. Write true or false, or leave it empty.")
    return values


def recode(cells: pa.Array, change: Callable[[str], object], to: pa.DataType = None) -> pa.Array:
    """Apply `change` to each cell, calling it once for each distinct value."""
    coded = cells.dictionary_encode()
    changed = [change(cell) for cell in coded.dictionary.to_pylist()]
    return pa.array(changed, to or pa.string()).take(coded.indices)


def blanked(raw: RawTable, names: Iterable[str], rows: Mask) -> RawTable:
    """Return just these columns, with the cells of these rows emptied."""
    columns = {name: column for name in names if (column := raw.column(name)) is not None}
    for name, column in columns.items() if rows.any() else ():
        if isinstance(column, list):
            columns[name] = [None if gone else c for c, gone in zip(column, rows, strict=True)]
        else:
            columns[name] = column.take(pa.array(np.arange(raw.length), mask=rows))
    return replace(raw, headers=list(columns), columns=list(columns.values()))


def to_mask(mask: pa.Array) -> Mask:
    """Convert Arrow booleans to NumPy, with null as false."""
    return np.asarray(mask.fill_null(False), dtype=np.bool_)


def first_true(mask: pa.Array | Mask) -> int | None:
    found = mask if isinstance(mask, np.ndarray) else to_mask(mask)
    return int(found.argmax()) if found.any() else None


def _text(raw: RawTable, name: str, row: int, value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, int | Integral):
        if int(value).bit_length() <= 256:
            return str(value)
    elif isinstance(value, float | Real | Decimal):
        number = float(value)
        if math.isnan(number):
            return None
        return str(int(number)) if number.is_integer() and abs(number) < 2**53 else repr(number)
    raise raw.error(row, f"`{name}` is {short_repr(value)}. It must be plain text or a number.")


def is_number(cell: str) -> bool:
    return re.match(_NUMBER, cell) is not None


def truth(cell: str) -> bool | None:
    if is_number(cell):
        return {1.0: True, 0.0: False}.get(float(cell))
    return TRUTH.get(cell.lower())


def ticked(cell: str) -> bool | None:
    """Read a flag, which a person may set by typing a cross or a tick."""
    return cell.lower().rstrip("\ufe0f") in ("x", "\u2713", "\u2714") or truth(cell)


def without_missing(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(sorted(MISSING))), None, cells)


def _parse_numbers(raw: RawTable, name: str) -> NDArray[np.float64]:
    written = parse_ids(raw, name)
    cells = pc.replace_substring(without_missing(written), "\u2212", "-")
    percent = to_mask(pc.ends_with(cells, "%"))
    if percent.any():
        cells = pc.replace_substring_regex(cells, "[ \xa0\u202f]?%$", "")
    commas = to_mask(pc.match_substring(cells, ","))
    if (row := first_true(commas)) is not None:
        # One cell such as 0,75 settles that the column's commas are decimal ones.
        unclear = to_mask(pc.match_substring_regex(cells, _THOUSANDS))
        settled = (commas & ~unclear).any() and not to_mask(pc.match_substring(cells, ".")).any()
        if unclear.any() and not settled and not name.startswith("p_"):
            row = int(unclear.argmax())
            raise raw.error(
                row,
                f"`{name}` is {short_repr(written[row].as_py())}, where the mark may stand for "
                "decimals or thousands. Write the column with decimal points and no commas.",
            )
        cells = pc.replace_substring(cells, ",", ".")
    if (row := first_true(pc.invert(pc.match_substring_regex(cells, _NUMBER)))) is not None:
        cell = short_repr(written[row].as_py())
        raise raw.error(row, f"`{name}` is {cell}. Write a number like 0.75, or leave it empty.")
    values = np.asarray(cells.cast(pa.float64()).fill_null(math.nan), dtype=np.float64)
    return np.where(percent, values / 100, values)
