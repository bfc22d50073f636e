"""The `score` column: numbers, or passes and fails as people and tools write them."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from voirdire.tables.cells import TRUTH, first_true, parse_floats, parse_ids, recode, to_mask
from voirdire.tables.raw_table import RawTable, short_repr
from voirdire.tables.verdicts import failures

_GRADES = {
    **{word: float(passed) for word, passed in TRUTH.items()},
    **dict.fromkeys(("c", "p", "ok", "success", "\u2713", "\u2714", "\u2705"), 1.0),
    **dict.fromkeys(("i", "\u2717", "\u2718", "\u274c"), 0.0),
    "partial": 0.5,
}


def read_scores(raw: RawTable) -> pa.Array:
    """Return the scores, with null for a failure. A pass is 1 and a fail is 0."""
    column = raw.column("score")
    is_numeric = isinstance(column, pa.ChunkedArray) and pa.types.is_floating(column.type)
    if isinstance(column, list):
        is_numeric = set(map(type, column)) <= {float, type(None)}
    scores = parse_floats(raw, "score") if is_numeric else _numbers_and_grades(raw)
    return pa.array(scores, mask=np.isnan(scores) | failures(parse_ids(raw, "status")))


def _numbers_and_grades(raw: RawTable) -> np.ndarray:
    written = parse_ids(raw, "score")
    words = recode(written, lambda cell: cell.lower().rstrip(".!\ufe0f"))
    used, meanings = set(pc.unique(words).to_pylist()), dict(_GRADES)
    if used & {"c", "i"}:
        meanings["p"] = 0.5  # Inspect's grades are correct, partial and incorrect.
    elif "f" not in used:
        del meanings["p"]
    grades = recode(words, meanings.get, pa.float64())
    graded = to_mask(grades.is_valid())
    rest = pc.if_else(pa.array(graded | failures(words)), None, written)
    numbers = parse_floats(
        replace(raw, headers=["score"], columns=[pa.chunked_array([rest])]), "score"
    )
    on_a_scale = ~np.isnan(numbers) & ~np.isin(numbers, (0, 1))
    if on_a_scale.any() and (row := first_true(graded)) is not None:
        raise raw.error(
            row,
            f"`score` is {short_repr(written[row].as_py())}, but others are numbers such as "
            f"{numbers[on_a_scale][0]:g}. Write a number, or leave it empty if the judge failed.",
        )
    return np.where(graded, grades.to_numpy(zero_copy_only=False), numbers)
