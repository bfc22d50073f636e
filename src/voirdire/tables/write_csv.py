"""Writing CSV that is safe from formula injection in spreadsheets."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence

# Apostrophes are skipped so that a cell which already starts with one can be told apart later.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[-=+@\uff1d\uff0b\uff0d\uff20])")


def escape_cell(text: str) -> str:
    """Return `text`, behind an apostrophe if a spreadsheet would take it for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def csv_bytes(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """Numbers stay numbers, None is an empty cell, and lists and mappings become JSON."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    whole = text.getvalue()
    # Excel needs the byte-order mark to see UTF-8. Plain ASCII goes without, for other programs.
    return whole.encode("ascii" if whole.isascii() else "utf-8-sig", errors="replace")


def _cell(value: object) -> object:
    if isinstance(value, str):
        return escape_cell(value)
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False)
    return value
