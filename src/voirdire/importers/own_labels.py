"""Refusing ground truth that is the judge's own column, and naming labels that were not read."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import pyarrow as pa

from voirdire.errors import InputError
from voirdire.importers.column_mapping import ColumnMapping
from voirdire.importers.sources import OpenedTable
from voirdire.tables.cells import sample
from voirdire.tables.columns import TRUTH_WORD
from voirdire.tables.crosscheck import distinct
from voirdire.tables.fragment import TableFragment
from voirdire.tables.raw_table import RawTable, short_repr
from voirdire.tables.schema import COLUMNS, VERDICTS
from voirdire.textio.names import normalize_key, words_in

_JUDGE_WORDS = ("judge", "grader", "llm")
_NOT_VERDICTS = frozenset(map(normalize_key, (*COLUMNS, "model_a", "model_b", "id", "turn")))
_FEW_VALUES, _SHORT_VALUE = 12, 20
_FEW_LABELS = 4
"""So few labels often all agree with the judge."""

_Votes = set[tuple[object, ...]]
"""Rows of a table's key, each followed by its verdict."""


@dataclass(frozen=True)
class _Column:
    """One file's verdicts, and where they were read."""

    fragment: TableFragment
    content: str
    name: str
    headers: Sequence[str]


@dataclass(frozen=True)
class _Truth(_Column):
    is_chosen: bool
    """Whether the user mapped the column for this table alone."""
    judges: set[str]
    """The names in the file's `judge` column, which ground truth has no use for."""
    alike: list[str]
    """The file's unread columns that hold the same kind of value."""


class OwnLabelsCheck:
    def __init__(self, mapping: ColumnMapping, aliases: Mapping[str, str]) -> None:
        self.mapping, self.aliases = mapping, aliases
        self.judged: list[_Column] = []
        self.truths: list[_Truth] = []
        self.spare: list[tuple[OpenedTable, str, str]] = []
        """Each judge's file, with its verdict's name and a column that may hold labels."""

    def add(self, opened: OpenedTable, fragments: Sequence[TableFragment]) -> None:
        for fragment in fragments:
            if not (ours := _verdict_column(fragment)) or not opened.raw.has(ours):
                continue
            yours = self.mapping.of(opened.kind).get(ours, ours)
            if opened.raw.own_names.get(ours) == "correct":
                yours = (self.mapping.of("responses") | self.mapping.only_for("labels")).get(
                    "correct", "correct"
                )
            name = yours if self.mapping.finds(opened.original, yours) else ours
            place = fragment, opened.content, name, opened.original.headers
            if fragment.kind in VERDICTS:
                self.judged.append(_Column(*place))
                self.spare += [(opened, ours, each) for each in _like_labels(opened.raw)]
                continue
            is_chosen = ours in self.mapping.only_for(fragment.kind)
            judges = {self.aliases.get(each, each) for each in _sample(opened.raw, "judge")}
            self.truths.append(_Truth(*place, is_chosen, judges, list(_alike(opened.raw, ours))))

    def check(self) -> None:
        for judged, truth in product(self.judged, self.truths):
            kind = truth.fragment.kind
            verdict = _verdict_column(truth.fragment)
            on_pairs = verdict == "winner"
            if on_pairs == (judged.fragment.kind == "judgments") and _is_same_column(judged, truth):
                other = next(iter(truth.alike), "THEIR_COLUMN")
                raise InputError(
                    f"{truth.fragment.raw.name}: these {kind} and the {judged.fragment.kind} in "
                    f"{judged.fragment.raw.name} read the same column, {short_repr(truth.name)}, "
                    "so the judge would be its own ground truth. Name the column that holds "
                    f"people's verdicts, as in --column {kind}.{verdict}={other}."
                )

    def unread(self) -> Iterator[str]:
        """Yield a warning if there are no labels, though a judge's file seems to hold some."""
        for opened, verdict, header in () if self.truths else self.spare[:1]:
            yield (
                f"{opened.raw.name}: the column {short_repr(header)} was not read. If it holds "
                f"people's verdicts, add --column labels.{verdict}={shlex.quote(header)}."
            )


def _verdict_column(fragment: TableFragment) -> str | None:
    if fragment.kind == "labels":
        return "winner" if fragment.table["model"].null_count else "score"
    return {"judgments": "winner", "scores": "score", "responses": "correct"}.get(fragment.kind)


def _like_labels(raw: RawTable) -> Iterator[str]:
    """Yield the columns that are named as ground truth is, and hold a few short values."""
    for header in raw.headers:
        words = " ".join(words_in(header))
        is_named = TRUTH_WORD.search(words) or words == "correct"
        cells = _sample(raw, header) if is_named else set()
        if cells and len(cells) <= _FEW_VALUES and max(map(len, cells)) <= _SHORT_VALUE:
            yield header


def _is_same_column(judged: _Column, truth: _Truth) -> bool:
    """Whether both read one column of one file, or of a file and a copy that was saved again.

    People may agree with a judge throughout, so a copy must also show where it came from.
    """
    name = normalize_key(truth.name)
    if name != normalize_key(judged.name):
        return False
    if truth.content == judged.content:
        return True
    named = truth.judges.intersection(distinct([judged.fragment.table], ["judge"]))
    shows_copy = (
        any(word in name for word in _JUDGE_WORDS)
        or any(header in judged.headers for header in truth.alike)
        or (named and len(truth.fragment.table) > _FEW_LABELS)
    )
    if truth.is_chosen or not shows_copy:
        return False
    labels, by_judge = _votes(truth.fragment)[""], _votes(judged.fragment)
    candidates = [set().union(*map(by_judge.__getitem__, named))] if named else by_judge.values()
    return any(_all_agree(labels, votes) for votes in candidates)


def _votes(fragment: TableFragment) -> dict[str, _Votes]:
    """Return each judge's votes. Ground truth is under the empty name."""
    table, verdict = fragment.table, _verdict_column(fragment)
    key = ["item", "first", "second"] if verdict == "winner" else ["item", "model", "criterion"]
    judges = table["judge"].to_pylist() if fragment.kind in VERDICTS else [""] * len(table)
    if verdict == "correct":
        table = table.append_column("criterion", pa.nulls(len(table)))
    rows = zip(*(table[name].to_pylist() for name in (*key, verdict)), strict=True)
    votes = defaultdict[str, _Votes](set)
    for judge, row in zip(judges, rows, strict=True):
        if row[-1] is not None:
            votes[judge].add(row)
    return votes


def _all_agree(labels: _Votes, votes: _Votes) -> bool:
    judged = {vote[:-1] for vote in votes}
    shared = {label for label in labels if label[:-1] in judged}
    return bool(shared) and shared <= votes


def _alike(raw: RawTable, verdict: str) -> Iterator[str]:
    values = _sample(raw, verdict)
    for header in (each for each in raw.headers if normalize_key(each) not in _NOT_VERDICTS):
        cells = _sample(raw, header)
        if cells and 2 * len(cells & values) >= len(cells):
            yield header


def _sample(raw: RawTable, name: str) -> set[str]:
    """Return a column's first values, as text."""
    cells = sample(raw, name)
    return {str(cell).strip() for cell in cells if isinstance(cell, str | int | float)} - {""}
