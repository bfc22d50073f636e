"""The verdict columns of judgments and labels: `winner`, the probabilities and `status`."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from voirdire.tables.cells import (
    MISSING,
    blanked,
    first_true,
    parse_floats,
    parse_ids,
    recode,
    to_mask,
)
from voirdire.tables.failures import failure_causes, failure_marks, names_failure
from voirdire.tables.order import check_positions, swapped_rows
from voirdire.tables.raw_table import RawTable, short_repr
from voirdire.textio.names import normalize_key

PROBABILITIES = ("p_first", "p_tie", "p_second")
FIRST, TIE, SECOND, EMPTY, _UNKNOWN = range(5)

_SUM_TOLERANCE = 0.0201  # Three probabilities rounded to two decimals miss one by less.
_WINNERS = pa.array(["first", "tie", "second", None])
_NOUNS = ("", "model", "response", "answer", "assistant", "output")
_SPELLINGS = {
    **{noun + mark: FIRST for noun in _NOUNS for mark in ("a", "1")},
    **{noun + mark: SECOND for noun in _NOUNS for mark in ("b", "2")},
    **dict.fromkeys(("first", "left"), FIRST),
    **dict.fromkeys(("second", "right"), SECOND),
}
_WINS = re.compile("(is)?(much|slightly)?better$|wins$")
_TIES = re.compile(
    "[tc]|even|no(preference|difference|winner)|(itsa)?(tie|tied|draw)(both[a-z]+)?"
    "|(both|neither|(both|bothare|about)?(the)?(equal|equally|equivalent|same|similar))"
    "(is|are)?(good|bad|fine|poor|correct|incorrect|wrong|better)?"
)
"""Matches a cell without its spaces and punctuation. `C` is MT-Bench's tie."""
_COLUMN_NAMES = frozenset({"modela", "modelb", "model1", "model2"})
_COMPARISONS = {
    **dict.fromkeys(("a>b", "a>>b", "b<a", "b<<a", "1.0"), FIRST),
    **dict.fromkeys(("b>a", "b>>a", "a<b", "a<<b", "2.0"), SECOND),
    **dict.fromkeys(("a=b", "b=a", "="), TIE),
}

Codes = NDArray[np.int8]


def winner_names(codes: Codes) -> pa.Array:
    return _WINNERS.take(codes)


def most_likely_winner(p: NDArray[np.float64]) -> Codes:
    """Return the winner's code for each row of `(p_first, p_tie, p_second)`.

    A side wins only if it is strictly the most probable outcome. A row of NaN gives EMPTY.
    """
    first, tie, second = p.T
    cases = [np.isnan(first), first > np.maximum(second, tie), second > np.maximum(first, tie)]
    return np.select(cases, [EMPTY, FIRST, SECOND], TIE).astype(np.int8)


def is_winner(cell: str) -> bool:
    """Whether a cell names a side or a tie, or is a failure."""
    return _position(cell) != _UNKNOWN


def read_verdicts(
    raw: RawTable, first: pa.Array, second: pa.Array, notes: list[str], *, by_people: bool = False
) -> dict[str, pa.Array]:
    """Return the models in the order shown, with `winner`, the probabilities and `status`.

    The last three are filled in from each other. Labels, which are `by_people`, have no
    probabilities.
    """
    causes = failure_causes(raw, failure_marks(raw, by_people=by_people), notes)
    cells = blanked(
        raw, ["winner", *(() if by_people else PROBABILITIES)], to_mask(causes.is_valid())
    )
    written, p = parse_ids(cells, "winner"), _probabilities(cells)
    codes, named = _winners(raw, written, first, second)
    if swap := swapped_rows(raw, first, second):
        # A model's name, or its column's, means that model wherever it was shown.
        named |= to_mask(recode(written, lambda w: normalize_key(w) in _COLUMN_NAMES, pa.bool_()))
        decided = np.isin(codes, (FIRST, SECOND))
        codes = np.where(swap.rows & named & decided, SECOND - codes, codes)
        sides = np.where(codes == EMPTY, most_likely_winner(p), codes)
        check_positions(raw, swap, np.where(named | (sides == EMPTY), 0, TIE - sides), notes)
        first, second = pc.if_else(swap.rows, second, first), pc.if_else(swap.rows, first, second)
    soft = ~np.isnan(p[:, 0])
    lead = p[:, FIRST] - p[:, SECOND]
    against = ((codes == FIRST) & (lead < -1e-9)) | ((codes == SECOND) & (lead > 1e-9))
    if (row := first_true(against)) is not None:
        raise raw.error(row, "`winner` is the less probable side. Correct it, or remove it.")
    codes = np.where(codes == EMPTY, most_likely_winner(p), codes)
    ok = codes != EMPTY
    p[~soft] = np.eye(4, 3)[codes[~soft]]
    return {
        "first": first,
        "second": second,
        "winner": winner_names(codes),
        **{name: pa.array(p[:, n], mask=~ok) for n, name in enumerate(PROBABILITIES)},
        "status": pc.if_else(pa.array(ok), "ok", causes.fill_null("unparsed")),
    }


def _winners(
    raw: RawTable, cells: pa.Array, first: pa.Array, second: pa.Array
) -> tuple[Codes, NDArray[np.bool_]]:
    """Read positions, in any common spelling, and models' names. Also return which are names."""
    codes = np.array(recode(cells, _position, pa.int8()).fill_null(EMPTY), dtype=np.int8)
    # Where a model is called C, that is no tie.
    models = pa.concat_arrays([pc.unique(first), pc.unique(second)])
    is_model = to_mask(pc.is_in(cells, models))
    codes[is_model & to_mask(pc.is_in(cells, pa.array(["C", "c"])))] = _UNKNOWN
    for code, side in ((FIRST, first), (SECOND, second)):
        named = to_mask(pc.equal(cells, side))
        if (row := first_true(named & (codes != code) & (codes < EMPTY))) is not None:
            raise raw.error(
                row,
                f"`winner` is {short_repr(cells[row].as_py())}, which may be the model of "
                "that name or a position, and here the two differ. Write first, second or tie.",
            )
        codes[named] = code
    if (row := first_true(codes == _UNKNOWN)) is not None:
        raise raw.error(
            row,
            f"`winner` is {short_repr(cells[row].as_py())}. "
            "Write first, second or tie (or A, B or T), or leave it empty for a failure. To keep "
            "your words, say what each means, as in --column winner.first=WORD.",
        )
    return codes, to_mask(pc.or_(pc.equal(cells, first), pc.equal(cells, second)))


def _position(cell: str) -> int:
    word = "".join(cell[:100].lower().split())
    if word in MISSING or names_failure(cell):
        return EMPTY
    if (comparison := word.strip("[]")) in _COMPARISONS:
        return _COMPARISONS[comparison]
    if _TIES.fullmatch(key := normalize_key(word)):
        return TIE
    if word[:1] in "-+." or any(sign in word.rstrip(".") for sign in "<>=.,"):
        return _UNKNOWN
    return _SPELLINGS.get(_WINS.sub("", key), _UNKNOWN)


def _probabilities(raw: RawTable) -> NDArray[np.float64]:
    p = np.column_stack([parse_floats(raw, name) for name in PROBABILITIES])
    for name, column in zip(PROBABILITIES, p.T, strict=True):
        if (row := first_true((column < -1e-9) | (column > 1 + 1e-9))) is not None:
            raise raw.error(
                row, f"`{name}` is {column[row]:g}. A probability must lie between 0 and 1."
            )
    given = ~np.isnan(p).all(axis=1)
    p[given] = np.nan_to_num(p[given]).clip(0, 1)
    total = p.sum(axis=1)
    if (row := first_true(np.abs(total - 1) > _SUM_TOLERANCE)) is not None:
        raise raw.error(
            row,
            f"`p_first`, `p_tie` and `p_second` add up to {total[row]:g}. "
            "They must add up to 1, or all be empty for a failure.",
        )
    # Rows that already add up keep their exact values.
    rounded = np.abs(total - 1) > 1e-12
    p[rounded] /= total[rounded, None]
    return p
