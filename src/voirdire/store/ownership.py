"""
Tells the files that voirdire wrote, in any release, from a user's files of the same name.

It goes by a file's content, so the answer survives a crash, and a folder that is copied or moved.
"""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from voirdire.errors import InputError, StoreError

FORMAT = 1
FORMAT_KEY = "voirdire.format"
"""The metadata key under which a Parquet file records its format."""

IsOwn = Callable[[str, pa.NativeFile], bool]
"""Given a file's name in its folder and the open file, says whether voirdire wrote it."""

# Other programs copy a table's metadata to what they derive from it, so the mark alone would
# claim a table to which the user has added rows or columns.
_SHAPE_KEY = "voirdire.shape"
_START_BYTES = 2**17
_PAGE = (
    rb"(?s)<!doctype html>.*(Content-Security-Policy.*<title>[^<]* voirdire(, simulated)?</title>"
    rb"|<title>voirdire</title>\s<p>This page could not be rendered)"
)
_STARTS = {
    "report.json": rb'\{\s*"schema_version": ?\d+,\s*"settings": ?\{\s*"version"',
    "report.html": _PAGE,
    "comparison.json": rb'\{\s*"schema_version": ?\d+,\s*"version": ?"[^"]*",\s*"old"',
    "comparison.html": _PAGE,
    "metrics.prom": rb"# HELP voirdire_watch_",
    "sweep.schema.json": rb'(?s)\{\s*"\$schema".*"api_key_env".*"title": "Sweep"',
}
_FIELD_OF = {
    "store.json": "run",
    "design.json": "kin_by_name",
    "lock.json": "machine",
    "budget.json": "committed_usd",
    "preflight.json": "targets",
    "watch.json": "last_complete",
    "round.json": "readings",
    "review.json": "pairs",
    "_inputs/index.json": "same_model",
}
"""A field that tells each of these from a user's file that also has a `format`."""


class ForeignFileError(InputError, StoreError):
    """
    A user's file is where voirdire would write. It is bad input, and a running sweep treats it as
    it does a full disk: it stores the replies in flight and sends no more.
    """

    @classmethod
    def at(cls, location: str, names: list[str]) -> "ForeignFileError":
        listed = ", ".join(names[:8]) + f" and {len(names) - 8} more" * (len(names) > 8)
        it, was = ("it", "it was") if len(names) == 1 else ("them", "they were")
        return cls(
            f"{location} has {listed}, which voirdire will not replace: it did not write {it}, or "
            f"{was} changed since. Move {it} away and run the same command again, or give another "
            "--out."
        )


def is_own(name: str, file: pa.NativeFile) -> bool:
    """Whether voirdire wrote this file of an output folder."""
    if name in _STARTS:
        return bool(re.match(_STARTS[name], file.read(min(file.size(), _START_BYTES))))
    if name.endswith(".parquet"):
        return _is_own_table(name, file)
    try:
        return name.endswith(".json") and is_own_json(name, orjson.loads(file.read()))
    except orjson.JSONDecodeError:
        return False


def is_own_json(name: str, value: Any) -> bool:
    """Whether this is the content of one of the store's JSON files."""
    has_format = isinstance(value, dict) and type(value.get("format")) is int
    return has_format and _FIELD_OF.get(name, "format") in value


def marked_parquet(
    table: pa.Table, metadata: Mapping[str, str], row_group_size: int = 2**17
) -> Iterator[bytes]:
    """Yield the parts of a Parquet file of the table, which `is_own` will recognise."""
    marks = {FORMAT_KEY: str(FORMAT), _SHAPE_KEY: _shape(len(table), table.schema)}
    starts = range(0, max(len(table), 1), row_group_size)
    groups = (table.slice(start, row_group_size) for start in starts)
    return parquet_parts(table.schema.with_metadata({**metadata, **marks}), groups)


def parquet_parts(
    schema: pa.Schema, groups: Iterable[pa.Table], write_statistics: bool = True
) -> Iterator[bytes]:
    """Yield a Parquet file one row group at a time, and then its footer."""
    sink = io.BytesIO()
    with pq.ParquetWriter(
        sink, schema, compression="zstd", write_statistics=write_statistics
    ) as writer:
        for group in groups:
            writer.write_table(group)
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()


def _is_own_table(name: str, file: pa.NativeFile) -> bool:
    try:
        footer = pq.read_metadata(file)
    except (pa.ArrowException, OSError):
        return False
    schema = footer.schema.to_arrow_schema()
    marks = schema.metadata or {}
    if FORMAT_KEY.encode() in marks:
        return marks.get(_SHAPE_KEY.encode()) in (None, _shape(footer.num_rows, schema).encode())
    # Earlier releases left the copy of a report's inputs unmarked.
    return (
        name.startswith("_inputs/")
        and schema.names[:2] == ["dataset", "item"]
        and footer.num_row_groups > 0
        and footer.row_group(0).column(0).compression == "ZSTD"
    )


def _shape(rows: int, schema: pa.Schema) -> str:
    return f"{rows} rows of {' '.join(schema.names)}"
