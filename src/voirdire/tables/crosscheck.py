"""Warnings about names and ids that were probably meant to match, and do not."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from voirdire.tables.keys import item_keys
from voirdire.tables.raw_table import short_repr
from voirdire.tables.schema import MODEL_COLUMNS, TableName

_MAX_NOTES = 10
_SPACING = re.compile(r"""[\s_\-\u200b-\u2015]|^["'`]|[.,;:!?"'`]{1,3}$""")
_ALIKE = "differ only in case, spacing or punctuation"
_ROUNDED_ID = re.compile(r"\d([.,]\d+)?[Ee]\+\d\d")
_MAIN_TABLES: tuple[TableName, ...] = ("judgments", "scores", "responses")


def distinct(tables: Iterable[pa.Table], columns: Iterable[str]) -> list[str]:
    """The values of these columns, in whichever of the tables have them, sorted."""
    wanted = set(columns)
    found = (table[name] for table in tables for name in wanted.intersection(table.column_names))
    return sorted({value for each in found for value in pc.unique(each).drop_null().to_pylist()})


def lookalikes(names: Iterable[str]) -> list[list[str]]:
    """Return the groups of names that differ only in case, spacing or punctuation at the end."""
    groups = defaultdict(list)
    for name in sorted(set(names)):
        groups[_SPACING.sub("", unicodedata.normalize("NFKC", name).casefold())].append(name)
    return [group for group in groups.values() if len(group) > 1]


def mismatches(tables: Mapping[TableName, pa.Table], declared: Iterable[str] = ()) -> Iterator[str]:
    for group in lookalikes([*distinct(tables.values(), MODEL_COLUMNS), *declared])[:_MAX_NOTES]:
        yield (
            f"The models {_listed(group)} {_ALIKE}, and count as different models. "
            "If they are one, spell them alike, or list the others under its `aliases`."
        )
    for column, plural in ("dataset", "datasets"), ("criterion", "criteria"):
        for group in lookalikes(distinct(tables.values(), [column]))[:_MAX_NOTES]:
            yield f"The {plural} {_listed(group)} {_ALIKE}, and are kept apart."
    yield from _changed_ids(tables.values())
    main = next((kind for kind in _MAIN_TABLES if tables[kind]), None)
    for kind in ("labels", "responses", "items"):
        if main and kind != main and tables[kind]:
            ours, theirs = _distinct_items(tables[main]), _distinct_items(tables[kind])
            if ours.isdisjoint(theirs):
                yield (
                    f"The {kind} share no item with the {main}, so they add nothing. Compare "
                    f"their datasets and ids: {short_repr(min(theirs))} and "
                    f"{short_repr(min(ours))}."
                )


def _distinct_items(table: pa.Table) -> set[tuple[str, str]]:
    return set(item_keys(table.group_by(["dataset", "item"]).aggregate([])))


def _changed_ids(tables: Iterable[pa.Table]) -> Iterator[str]:
    """Warn of ids that were rounded, lost their leading zeros or gained `.0`."""
    keys = sorted(set().union(*map(_distinct_items, tables)))
    if rounded := next((item for _, item in keys if _ROUNDED_ID.fullmatch(item)), None):
        yield (
            f"Item {short_repr(rounded)} looks like a long id that a spreadsheet has rounded, "
            "which merges items. Keep ids as text."
        )
    spellings: dict[tuple[str, str], str] = {}
    for dataset, item in keys:
        other = spellings.setdefault((dataset, item.removesuffix(".0").lstrip("0")), item)
        if other != item:
            yield (
                f"The items {_listed([other, item])} count as different items, since ids are "
                "text. If a program changed one into the other, make them the same again."
            )
            return


def _listed(names: list[str]) -> str:
    return " and ".join(map(short_repr, names[:5]))
