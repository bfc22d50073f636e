"""The items in the order in which they are judged, each with its responses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import orjson
import pyarrow as pa
from numpy.typing import NDArray

from voirdire.config.placeholders import ITEM_COLUMN
from voirdire.providers.call import Message
from voirdire.tables.keys import item_keys, shuffled
from voirdire.tables.schema import Tables
from voirdire.textio.names import normalize_key

Indices = NDArray[np.int32]

NO_ROW, NO_TEXT = -1, -2


@dataclass(frozen=True)
class ItemResponses:
    items: pa.Table
    """The items in a seeded random order. Adding items does not reorder the rest."""
    candidates: list[str]
    texts: pa.LargeStringArray
    response: Indices
    """For each item and candidate, the index of its response in `texts`.

    NO_TEXT stands for a response that was asked for and did not come, and NO_ROW for any other gap.
    """
    history: Sequence[tuple[Message, ...]] = ()
    """For each item, any turns that a probe puts before the judge's prompt."""

    @classmethod
    def of(cls, tables: Tables, seed: int) -> "ItemResponses":
        items = shuffled(tables.items, seed)
        place = {key: index for index, key in enumerate(item_keys(items))}
        models = tables.responses["model"].to_pylist()
        candidates = sorted(set(models))
        column = {model: index for index, model in enumerate(candidates)}
        response = np.full((len(items), len(candidates)), NO_ROW, np.int32)
        column_of_texts = tables.responses["text"]
        # Combining would copy even a single chunk.
        is_whole = column_of_texts.num_chunks == 1
        texts = column_of_texts.chunk(0) if is_whole else column_of_texts.combine_chunks()
        given = texts.is_valid().to_pylist()
        for index, (key, model) in enumerate(zip(item_keys(tables.responses), models, strict=True)):
            response[place[key], column[model]] = index if given[index] else NO_TEXT
        return cls(items, candidates, texts, response)

    def for_each_judge(self, judges: int) -> tuple[Indices, Indices, Indices]:
        """Return the item, the candidate and the judge, for every response and every judge."""
        wanted = np.repeat((self.response >= 0)[:, :, None], judges, axis=2)
        item, candidate, judge = (each.astype(np.int32) for each in np.nonzero(wanted))
        return item, candidate, judge

    def text(self, item: int, candidate: int) -> str:
        return str(self.texts[self.response[item, candidate]].as_py())

    def field(self, item: int, name: str) -> str:
        """Return one cell of the items table, or an empty string if it is null."""
        return self.items.column(name)[item].as_py() or ""

    def columns(self, item: int) -> dict[str, str]:
        """Return all of an item's cells that hold something. Lists and objects become JSON."""
        row = self.items.slice(item, 1).to_pylist()[0]
        row |= orjson.loads(row.pop("extra") or "{}")
        texts = {name: _as_text(cell) for name, cell in row.items() if cell is not None}
        return {name: text for name, text in texts.items() if text.strip()}

    def fields(self, item: int, names: Iterable[str]) -> dict[str, str]:
        """Return the text for each of these placeholders, which is empty if the item lacks it."""
        texts, columns = {}, None
        for name in names:
            if name.startswith(ITEM_COLUMN):
                columns = columns or self.columns(item)
                texts[name] = _cell(columns, name.removeprefix(ITEM_COLUMN))
            else:
                texts[name] = self.field(item, name)
        return texts

    def item_indices(self, table: pa.Table) -> Indices:
        """Return the index of each row's item, or -1 if the item is unknown."""
        place = {key: index for index, key in enumerate(item_keys(self.items))}
        return np.array([place.get(key, -1) for key in item_keys(table)], np.int32)

    def stage_rows(self, item: Indices, **columns: tuple[Indices, Sequence[str]]) -> pa.Table:
        """Return a stage's `rows`: dataset, item, and `columns`, each given as indices into names.

        The columns are dictionary-encoded, so that each takes four bytes a row.
        """
        keys = {name: (item, self.items[name].to_pylist()) for name in ("dataset", "item")}
        return pa.table(
            {
                name: pa.DictionaryArray.from_arrays(indices, pa.array(names, pa.string()))
                for name, (indices, names) in (keys | columns).items()
            }
        )

    def by_dataset(self) -> dict[str, Indices]:
        names = self.items["dataset"].to_numpy()
        return {name: np.flatnonzero(names == name).astype(np.int32) for name in sorted(set(names))}


def _as_text(cell: object) -> str:
    return cell if isinstance(cell, str) else orjson.dumps(cell).decode()


def _cell(columns: dict[str, str], name: str) -> str:
    """Failing the exact name, case and punctuation are ignored, as they are in other headers."""
    key = normalize_key(name)
    alike = (text for other, text in columns.items() if key and normalize_key(other) == key)
    return columns.get(name) or next(alike, "")
