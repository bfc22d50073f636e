"""Which table a file holds, judging by its columns."""

import re
from dataclasses import replace

from voirdire.errors import InputError
from voirdire.tables.cells import is_number, parse_ids
from voirdire.tables.raw_table import RawTable
from voirdire.tables.schema import REQUIRED, REQUIRED_ON_RESPONSES, TableName

_TOTALS = ("total", "totals", "grand total", "average", "pass rate")
TRUTH_WORD = re.compile(r"(?<![a-z])(labels?|humans?(?![-_ ]?eval)|gold|truth)(?![a-z])")
"""Finds a word in the name of a file or column that says that it holds ground truth."""


def table_of(raw: RawTable) -> TableName | None:
    # Scores with no judge may be a judge's or people's, which the columns cannot tell.
    is_unclear = labels_responses(raw) and (raw.has("score") or raw.has("text"))
    kinds = (kind for kind in REQUIRED if kind != "labels" or not is_unclear)
    return next((kind for kind in kinds if not missing_columns(raw, kind)), None)


def labels_responses(raw: RawTable) -> bool:
    """Whether, as labels, the file would be about single responses and not about pairs."""
    on_pairs = any(map(raw.has, ("first", "second", "winner")))
    return not on_pairs and any(map(raw.has, ("score", "correct")))


def missing_columns(raw: RawTable, kind: TableName) -> list[str]:
    if kind == "labels" and labels_responses(raw):
        return [name for name in REQUIRED_ON_RESPONSES[:-1] if not raw.has(name)]
    missing = [name for name in REQUIRED[kind] if not raw.has(name)]
    if kind == "judgments" and raw.has("p_first", "p_second"):
        return [name for name in missing if name != "winner"]
    if kind == "items" and raw.has("messages"):
        return [name for name in missing if name != "prompt"]
    return missing


def without_totals(raw: RawTable) -> RawTable:
    """Leave out the rows in which a spreadsheet sums up those above them."""

    def is_total(row: int) -> bool:
        return str(raw.take([row]).values("item")[0]).strip(" :").lower() in _TOTALS

    kept = next((row + 1 for row in reversed(range(raw.length)) if not is_total(row)), raw.length)
    if kept == raw.length:
        return raw
    note = f"{raw.place(kept)}: this row seems to sum up the others, so it is left out."
    return replace(raw.take(range(kept)), notes=(*raw.notes, note))


def check_unweighted(raw: RawTable) -> None:
    for name in filter(raw.has, ("weight", "sample_weight", "row_weight")):
        cells = parse_ids(raw, name).drop_null().unique().to_pylist()
        if len({float(cell) if is_number(cell) else cell for cell in cells}) > 1:
            raise InputError(
                f"{raw.name}: `{name}` gives some rows more weight than others, but every row "
                "counts once here. To analyse them unweighted, remove or rename the column."
            )
