"""The verdict columns of judgments and labels: `winner`, the probabilities and `status`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from voirdire.tables.cells import MISSING, first_true, parse_floats, parse_ids, recode, to_mask
from voirdire.tables.raw_table import RawTable, short_repr
from voirdire.textio.names import normalize_key

PROBABILITIES = ("p_first", "p_tie", "p_second")
FIRST, TIE, SECOND, EMPTY, _UNKNOWN = range(5)

_SUM_TOLERANCE = 0.0201  # Three probabilities rounded to two decimals miss one by less.
_WINNERS = pa.array(["first", "tie", "second", None])
_FAILURES = frozenset(
    {"unparsed", "refused", "blocked", "truncated", "toolong", "error", "failed", "failure"}
)
_NOUNS = ("", "model", "response", "answer", "assistant", "output")
_SPELLINGS = {
    **{noun + mark: FIRST for noun in _NOUNS for mark in ("a", "1")},
    **{noun + mark: SECOND for noun in _NOUNS for mark in ("b", "2")},
    **dict.fromkeys(("first", "left"), FIRST),
    **dict.fromkeys(("second", "right"), SECOND),
    **dict.fromkeys(("tie", "t", "tied", "draw", "equal", "tiebothbad", "bothbad"), TIE),
    **dict.fromkeys(_FAILURES, EMPTY),
}
_COMPARISONS = {
    **dict.fromkeys(("a>b", "a>>b", "b<a", "b<<a", "1.0"), FIRST),
    **dict.fromkeys(("b>a", "b>>a", "a<b", "a<<b", "2.0"), SECOND),
    **dict.fromkeys(("a=b", "b=a"), TIE),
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


def read_winners(raw: RawTable, first: pa.Array, second: pa.Array) -> Codes:
    """Read `winner`: a position, in any common spelling, or the name of one of the two models."""
    cells = parse_ids(raw, "winner")
    codes = np.array(recode(cells, _position, pa.int8()).fill_null(EMPTY), dtype=np.int8)
    for code, models in ((FIRST, first), (SECOND, second)):
        named = to_mask(pc.equal(cells, models))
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
            "Write first, second or tie (or A, B or T), or leave it empty for a failure.",
        )
    return codes


def read_verdicts(raw: RawTable, first: pa.Array, second: pa.Array) -> dict[str, pa.Array]:
    """Return `winner`, the probabilities and `status`, each filled in from the others."""
    status = parse_ids(raw, "status")
    failed = failures(status)
    codes, p = read_winners(raw, first, second), _probabilities(raw)
    soft = ~np.isnan(p[:, 0])
    lead = p[:, FIRST] - p[:, SECOND]
    against = ((codes == FIRST) & (lead < -1e-9)) | ((codes == SECOND) & (lead > 1e-9))
    if (row := first_true(against & ~failed)) is not None:
        raise raw.error(row, "`winner` is the less probable side. Correct it, or remove it.")
    codes = np.where(codes == EMPTY, most_likely_winner(p), codes)
    codes[failed] = EMPTY
    ok = codes != EMPTY
    p[~soft] = np.eye(4, 3)[codes[~soft]]
    cause = pc.if_else(pa.array(failed), recode(status, _status), "unparsed")
    return {
        "winner": winner_names(codes),
        **{name: pa.array(p[:, n], mask=~ok) for n, name in enumerate(PROBABILITIES)},
        "status": pc.if_else(pa.array(ok), "ok", cause),
    }


def failures(status: pa.Array) -> NDArray[np.bool_]:
    """Return which rows failed. A status of the user's own, such as `done`, is not a failure."""
    words = recode(status, normalize_key)
    # Beside `passed`, `failed` is a verdict on the response.
    grades = {"pass", "passed"}.intersection(pc.unique(words).to_pylist())
    return to_mask(
        pc.is_in(words, pa.array(sorted(_FAILURES - {"failed"} if grades else _FAILURES)))
    )


def _status(cell: str) -> str:
    return {"failed": "error", "failure": "error"}.get(cell.lower(), cell.lower())


def _position(cell: str) -> int:
    word = "".join(cell[:100].lower().split())
    if word in MISSING:
        return EMPTY
    if (comparison := word.strip("[]")) in _COMPARISONS:
        return _COMPARISONS[comparison]
    if word[:1] in "-+." or any(sign in word.rstrip(".") for sign in "<>=.,"):
        return _UNKNOWN
    return _SPELLINGS.get(normalize_key(word), _UNKNOWN)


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
