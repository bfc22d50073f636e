"""A/B files, which have the two answers side by side and may name no models."""

import re
from collections.abc import Iterable
from dataclasses import replace

from voirdire.importers.column_mapping import CONSTANT
from voirdire.tables.cells import sample
from voirdire.tables.raw_table import RawTable
from voirdire.textio.names import words_in

ANSWER = re.compile("answer|response|output|completion|reply|text|summary|generation")

_SIDES = {"a": "b", "1": "2", "left": "right", "first": "second", "one": "two", "old": "new"}
_TEXTS = ("first_text", "second_text")


def column_pairs(headers: Iterable[str]) -> list[tuple[str, str]]:
    """Return the headers that differ only in their side, such as `model_a` and `model_b`."""
    known = {tuple(words_in(re.sub(r"(\d+)", r" \1 ", header))): header for header in headers}
    return [
        (header, known[other])
        for words, header in known.items()
        for n, word in enumerate(words)
        if word in _SIDES and (other := (*words[:n], _SIDES[word], *words[n + 1 :])) in known
    ]


def with_answer_columns(raw: RawTable) -> RawTable:
    """Find the two answers, and name candidates that have no names after those columns."""
    if not raw.has("winner") and not raw.has("p_first"):
        return raw
    given = [raw.own_names.get(side, "") for side in ("first", "second")]
    if all(given) and not raw.has("first_text") and _are_answers(raw, given[0]):
        texts = dict(zip(_TEXTS, ("first", "second"), strict=True))
        raw = replace(raw.renamed(texts), own_names=dict(zip(_TEXTS, given, strict=True)))
    elif not raw.has("first_text") and (not raw.has("first") or given[0].startswith(CONSTANT)):
        pairs = [pair for pair in column_pairs(raw.headers) if pair[0] not in ("first", "p_first")]
        # Another pair of columns may name the models, which may change sides from row to row.
        if len(pairs) == 1 and ANSWER.search(pairs[0][0].lower()):
            raw = raw.renamed(dict(zip(_TEXTS, pairs[0], strict=True)))
    if raw.has("first") or not all(name in raw.own_names for name in _TEXTS):
        return raw
    first, second = (raw.own_names[name] for name in _TEXTS)
    note = (
        f"{raw.name} names no models, so the candidates are its columns {first!r} and {second!r}. "
        "If each is one model's, name them with --column first=value:NAME and second=value:NAME."
    )
    raw = raw.with_column("first", [first] * raw.length)
    return replace(raw.with_column("second", [second] * raw.length), notes=(*raw.notes, note))


def as_responses(raw: RawTable) -> RawTable:
    """Return a row for each of the two answers."""
    if not raw.has(*_TEXTS, "first", "second"):
        return raw
    table = raw.take([*range(raw.length), *range(raw.length)])
    table = table.with_column("model", raw.values("first") + raw.values("second"))
    return table.with_column("text", raw.values("first_text") + raw.values("second_text"))


def _are_answers(raw: RawTable, header: str) -> bool:
    """Whether the columns that were mapped to the models hold what the models wrote."""
    cells = [str(cell) for side in ("first", "second") for cell in sample(raw, side)]
    is_varied = 2 * len(set(cells)) > len(cells) > 2
    is_prose = 2 * sum(len(cell.split()) > 5 for cell in cells) > len(cells)
    return is_varied and (is_prose or bool(ANSWER.search(header.lower())))
