"""One file's contribution to one table, checked and put in that table's schema."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from voirdire.config.verdict_format import OVERALL, Scale
from voirdire.tables import cells
from voirdire.tables.columns import labels_responses
from voirdire.tables.limits import within_memory
from voirdire.tables.messages import read_prompts, read_texts
from voirdire.tables.raw_table import RawTable, short_repr
from voirdire.tables.reasoning import read_reasoning
from voirdire.tables.schema import (
    MODEL_COLUMNS,
    REQUIRED,
    REQUIRED_ON_RESPONSES,
    SCHEMAS,
    VERDICTS,
    TableName,
)
from voirdire.tables.scores import read_label_scores, read_scores
from voirdire.tables.verdicts import read_verdicts
from voirdire.textio.names import words_in


@dataclass(frozen=True)
class TableFragment:
    kind: TableName
    table: pa.Table
    """The rows of `raw`, in order. `dataset` is null where the file does not give it."""
    raw: RawTable
    """The places of the rows, and the warnings that reading their cells gave."""
    derived: bool = False
    """Whether the rows are quoted by another table, as prompts are by responses, and may repeat."""
    digests: Sequence[int] = ()
    """For imported responses, a hash of each row, under which its judgments are counted."""

    def with_column(self, name: str, column: pa.Array) -> Self:
        position = self.table.schema.get_field_index(name)
        return replace(self, table=self.table.set_column(position, name, column))


def read_fragment(
    raw: RawTable,
    kind: TableName,
    aliases: Mapping[str, str],
    derived: bool = False,
    scales: Mapping[str, Scale] | None = None,
) -> TableFragment:
    """Check a table's cells. `scales` has the scale of each judge that declares one."""
    with within_memory(raw.name):
        schema, notes = SCHEMAS[kind], list[str]()
        required, names = _form(raw, kind)
        columns = {
            name: cells.parse_ids(raw, name, required=name in required)
            for name in ("dataset", "item", "answer", "category", "unit", *MODEL_COLUMNS)
            if name in names
        }
        if "criterion" in names:
            columns["criterion"] = cells.recode(cells.parse_ids(raw, "criterion"), _criterion)
        if "picked" in names:
            picked = cells.without_missing(cells.parse_ids(raw, "picked"))
            columns["picked"] = cells.recode(picked, lambda cell: "_".join(words_in(cell)) or cell)
        if columns["dataset"].null_count < raw.length:
            columns["dataset"] = cells.parse_ids(raw, "dataset", required=True)
        match kind:
            case "items":
                columns |= read_prompts(raw)
            case "responses":
                columns["text"] = read_texts(raw)
                columns["correct"] = cells.parse_bools(raw, "correct")
            case "scores":
                columns["score"] = read_scores(raw, columns["judge"], scales or {}, notes)
            case "labels" if raw.is_from_voirdire:
                columns["winner"] = cells.parse_ids(raw, "winner")
                columns["score"] = pa.array(cells.parse_floats(raw, "score"), from_pandas=True)
            case "labels" if labels_responses(raw):
                columns["score"] = read_label_scores(raw, {*(scales or {}).values()}, notes)
            case "labels" | "judgments":
                pair = columns["first"], columns["second"]
                columns |= read_verdicts(raw, *pair, notes, by_people=kind == "labels")
        for name in MODEL_COLUMNS:
            if aliases and name in columns:
                columns[name] = cells.recode(columns[name], lambda model: aliases.get(model, model))
        if "first" in columns:
            _check_pairs(raw, columns["first"], columns["second"])
        table = pa.table(
            [
                columns[f.name] if f.name in columns else pa.nulls(raw.length, f.type)
                for f in schema
            ],
            schema=schema,
        )
        if kind in VERDICTS and (reasoning := read_reasoning(raw)) is not None:
            table = table.append_column("reasoning", reasoning)
    # Only the places of its rows are needed from here on.
    places = RawTable(raw.name, (), (), raw.length, raw.where, tuple(notes))
    return TableFragment(kind, table, places, derived)


def _form(raw: RawTable, kind: TableName) -> tuple[Sequence[str], Sequence[str]]:
    """Return the columns that every row must fill, and those that are read."""
    names = SCHEMAS[kind].names
    if kind != "labels":
        return REQUIRED[kind], names
    if raw.is_from_voirdire:
        return ["item"], names
    if labels_responses(raw):
        return REQUIRED_ON_RESPONSES, names
    return REQUIRED[kind], [name for name in names if name not in ("model", "criterion")]


def _criterion(cell: str) -> str | None:
    return None if cell.lower() in (OVERALL, *cells.MISSING) else cell


def _check_pairs(raw: RawTable, first: pa.Array, second: pa.Array) -> None:
    if (row := cells.first_true(pc.equal(first, second))) is not None:
        raise raw.error(
            row,
            f"`first` and `second` are both {short_repr(first[row].as_py())}. "
            "A pair needs two models: correct the row or the aliases, or remove the row.",
        )
