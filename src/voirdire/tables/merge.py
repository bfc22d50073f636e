"""Merging the fragments of a table, with a rule for rows that share a key."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from voirdire.errors import InputError
from voirdire.tables.cells import Mask, first_true, to_mask
from voirdire.tables.fragment import TableFragment
from voirdire.tables.raw_table import short_repr
from voirdire.tables.schema import KEYS, SCHEMAS, TableName
from voirdire.tables.verdicts import PROBABILITIES, most_likely_winner, winner_names

Rows = NDArray[np.int64]

_BLOCK_ROWS = 5000


def merge(
    kind: TableName,
    fragments: Sequence[TableFragment],
    notes: list[str],
    times_judged: Mapping[int, int],
    needs_text: bool,
) -> pa.Table:
    """Return one table with unique keys, and add any warnings to `notes`.

    `times_judged` counts the judgments that quote each text, by the fragments' digests. Unless
    `needs_text`, a response with no text is kept for its `correct`.
    """
    fragments = sorted((f for f in fragments if f.kind == kind), key=lambda f: f.derived)
    if not fragments:
        return SCHEMAS[kind].empty_table()
    table = pa.concat_tables((each.table for each in fragments), promote_options="default")

    def without(column: str, empty: Mask, among: Mask | bool = True) -> pa.Table:
        if (row := first_true(empty & among)) is not None:
            count, first = (empty & among).sum(), place(fragments, row)
            notes.append(f"Left out {kind} with no {column}: {count:,}. The first is {first}.")
        return _filtered(table, ~empty & among)

    if kind == "labels":
        # A judge's sheet leaves most labels blank, and has each annotator's on every judge's row.
        quoted = np.repeat([f.derived for f in fragments], [len(f.table) for f in fragments])
        blank = _nulls(table, "winner") & _nulls(table, "score")
        kept = ~quoted
        if quoted.any():
            firsts = first_with_key(table.filter(quoted), table.column_names)
            kept[quoted] = (firsts == np.arange(len(firsts))) & ~blank[quoted]
        table = table.select(SCHEMAS[kind].names)
        return without("winner" if table["model"].null_count else "score", blank, kept)
    original = first_with_key(table, KEYS[kind])
    repeats = original != np.arange(len(table))
    if kind == "items":
        notes += _check_repeats(table, fragments, original, original)
        return _first_values(table, original) if repeats.any() else table
    if kind == "responses":
        chosen = _most_judged(table, fragments, original, times_judged)
        notes += _check_repeats(table, fragments, original, chosen)
        correct = table["correct"].take(_best_rows(original, _nulls(table, "correct")))
        table = table.drop_columns("correct").append_column("correct", correct)
        empty = _nulls(table, "text") & (needs_text | _nulls(table, "correct"))
        return without("text", empty, chosen == np.arange(len(table)))
    if (row := first_true(repeats)) is None:
        return table
    notes.append(
        f"{repeats.sum():,} of the {kind} repeat an earlier one: {place(fragments, row)} repeats "
        f"{place(fragments, original[row])}. Repeats are averaged and count once, leaving out "
        "failures. If they are different items, give them different ids or datasets."
    )
    return _averaged(kind, table, original, repeats)


def first_with_key(table: pa.Table, keys: Sequence[str]) -> Rows:
    """Return, for each row, the first row that has the same values in `keys`."""
    key, size = np.zeros(len(table), np.int64), 1
    for name in keys:
        values = pc.unique(table[name])
        if size * len(values) >= 2**62:
            key, size = np.unique(key, return_inverse=True)[1], len(table)
        key = key * len(values) + pc.index_in(table[name], values).to_numpy()
        size *= len(values)
    _, firsts, groups = np.unique(key, return_index=True, return_inverse=True)
    return firsts[groups]


def place(fragments: Sequence[TableFragment], row: int) -> str:
    """Return the file and line of a row of the concatenated fragments."""
    for fragment in fragments:
        if row < len(fragment.table):
            return fragment.raw.place(row)
        row -= len(fragment.table)
    raise IndexError(row)


def _nulls(table: pa.Table, column: str) -> Mask:
    return to_mask(table[column].is_null())


def _filtered(table: pa.Table, keep: Mask) -> pa.Table:
    """Filter a table without copying the chunks that stay whole, since texts may fill memory."""
    batches, start = [], 0
    for batch in table.to_batches():
        mask, start = keep[start : start + len(batch)], start + len(batch)
        batches.append(batch if mask.all() else batch.filter(mask))
    return pa.Table.from_batches(batches, table.schema)


def _most_judged(
    table: pa.Table,
    fragments: Sequence[TableFragment],
    original: Rows,
    times_judged: Mapping[int, int],
) -> Rows:
    """Return, for each response, the first row of its key with the text that was judged most."""
    counts = [
        [times_judged.get(d, 0) for d in f.digests] or np.zeros(len(f.table)) for f in fragments
    ]
    return _best_rows(original, _nulls(table, "text"), -np.concatenate(counts))


def _best_rows(original: Rows, *ranks: NDArray[np.generic]) -> Rows:
    """Return, for each row, the first row of its key that is lowest by each of `ranks` in turn."""
    order = np.lexsort((*reversed(ranks), original))
    return order[np.searchsorted(original[order], original)]


def _check_repeats(
    table: pa.Table, fragments: Sequence[TableFragment], original: Rows, chosen: Rows
) -> list[str]:
    """Refuse repeats of stated rows, and return a warning if a text differs from the chosen one."""
    kind, rows = fragments[0].kind, np.arange(len(table))

    def describe(row: int) -> str:
        return ", ".join(
            f"{name} {short_repr(table[name][row].as_py())}" for name in KEYS[kind][1:]
        )

    stated = sum(len(fragment.table) for fragment in fragments if not fragment.derived)
    if (row := first_true((original != rows)[:stated])) is not None:
        raise InputError(
            f"{place(fragments, row)}: a duplicate {kind[:-1]} for {describe(row)}; the first is "
            f"at {place(fragments, original[row])}. Remove one, or tell them apart by their ids "
            "or a `dataset` column."
        )
    column = "prompt" if kind == "items" else "text"
    repeated = rows[(chosen != rows) & ~_nulls(table, column)]
    # A block at a time, since comparing texts copies them.
    blocks = np.split(repeated, range(_BLOCK_ROWS, len(repeated), _BLOCK_ROWS))
    differs = np.concatenate([b[_texts_differ(table[column], b, chosen[b])] for b in blocks])
    if not len(differs):
        return []
    row = int(differs[0])
    here, there = place(fragments, row), place(fragments, chosen[row])
    if kind == "items" and chosen[row] >= stated:
        raise InputError(
            f"{here}: {describe(row)} has another prompt at {there}. "
            "Give different prompts different ids, or say which is right in an items table."
        )
    used = "the one that was judged most, or else the first" if kind == "responses" else "the first"
    return [
        f"{len(differs):,} of the {kind} come again with another {column}. We use {used}: for "
        f"{describe(row)}, that at {there} and not that at {here}."
    ]


def _texts_differ(texts: pa.ChunkedArray, rows: Rows, others: Rows) -> Mask:
    """Return whether each row's text differs from the other row's, but for outer whitespace."""
    # Taking rows from the whole column would first copy it into one piece.
    involved = np.zeros(len(texts), np.bool_)
    involved[rows] = involved[others] = True
    trimmed, position = pc.utf8_trim_whitespace(texts.filter(involved)), np.cumsum(involved) - 1
    return to_mask(pc.not_equal(trimmed.take(position[rows]), trimmed.take(position[others])))


def _first_values(table: pa.Table, original: Rows) -> pa.Table:
    """Return one row for each key, with the first non-null value of each column."""
    firsts = np.unique(original)
    columns = [
        table[name].take(_best_rows(original, _nulls(table, name))[firsts])
        for name in table.column_names
    ]
    return pa.table(columns, schema=table.schema)


def _averaged(kind: TableName, table: pa.Table, original: Rows, repeats: Mask) -> pa.Table:
    merged = table.filter(~repeats)
    columns = dict(zip(merged.column_names, merged.columns, strict=True))
    means = []
    for name in PROBABILITIES if kind == "judgments" else ("score",):
        values = table[name].to_numpy()
        total = np.bincount(original, np.nan_to_num(values), len(table))[~repeats]
        count = np.bincount(original, ~np.isnan(values), len(table))[~repeats]
        means.append(total / np.where(count, count, np.nan))
        columns[name] = pa.array(means[-1], from_pandas=True)
    if kind == "judgments":
        columns["winner"] = winner_names(most_likely_winner(np.column_stack(means)))
        columns["status"] = pc.if_else(columns["winner"].is_valid(), "ok", merged["status"])
    return pa.table(columns, schema=table.schema)
