"""The files that `export` writes, and a report's lists as Arrow, CSV and Parquet.

In those three, the columns follow from the rows' types. The other formats are in `publish`.
"""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from voirdire.config.annotations import alternatives, section_of
from voirdire.errors import InputError, did_you_mean
from voirdire.migrations import upgrade_export_columns
from voirdire.report.overview import Overview
from voirdire.report.publish import checksum
from voirdire.report.publish.charts import CHARTS
from voirdire.report.publish.figures import figures
from voirdire.report.publish.markup import latex, markdown
from voirdire.report.publish.tables import text_tables
from voirdire.report.rows import Row
from voirdire.report.schema import ReportData
from voirdire.tables.write_csv import csv_bytes

_Rows = Sequence[BaseModel]

SUFFIXES = {"csv": "csv", "parquet": "parquet", "markdown": "md", "latex": "tex", "svg": "svg"}
"""Each format, and how its files' names end."""

_PLAIN = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}


def report_tables(report: BaseModel) -> dict[str, pa.Table]:
    """Return every list of rows in the report, by name. An empty list keeps its columns."""
    return {name: _table(row_type, rows) for name, row_type, rows in _lists(report)}


def report_table(report: BaseModel, name: str) -> pa.Table:
    """Return the list of rows that has this name."""
    lists = {found: (row_type, rows) for found, row_type, rows in _lists(report)}
    if name not in lists:
        raise InputError(f"the report has no list {name!r}. {did_you_mean(name, lists)}")
    return _table(*lists[name])


def export_files(report: ReportData, file_format: str) -> dict[str, bytes]:
    """Return the name and content of a file for each table or figure that holds something."""
    suffix = SUFFIXES[file_format]
    if suffix not in checksum.SUFFIXES:
        encode = _csv if file_format == "csv" else _parquet
        return {
            f"{name}.{suffix}": encode(kind, rows) for name, kind, rows in _lists(report) if rows
        }
    if file_format == "svg":
        texts = {name: figure.svg for name, figure in figures(Overview(report)).items()}
    else:
        texts = {
            name: markdown(table) if file_format == "markdown" else latex(table, name)
            for name, table in text_tables(Overview(report)).items()
        }
    return {f"{name}.{suffix}": checksum.with_checksum(t, suffix) for name, t in texts.items()}


def export_names(report: ReportData, file_format: str) -> list[str]:
    """Return every name that a file of this format can have in an export, of any report."""
    names = [*CHARTS, *(name for name, _, _ in _lists(report))]
    return [f"{name}.{SUFFIXES[file_format]}" for name in dict.fromkeys(names)]


def is_export(report: BaseModel, name: str, file: pa.NativeFile) -> bool:
    """Whether a file is an export of its list, by any release, that no other program has saved.

    A CSV file has no place for a mark, so this goes by the columns and by how they are written.
    """
    stem, _, file_format = name.rpartition(".")
    if file_format in checksum.SUFFIXES:
        return checksum.is_unedited(file.read(), file_format)
    if not (row_type := next((kind for found, kind, _ in _lists(report) if found == stem), None)):
        return False
    header = (_csv_header if file_format == "csv" else _parquet_header)(file)
    found = upgrade_export_columns(stem, header)
    # An earlier release's export may lack the optional fields.
    always = {column for column, field in row_type.model_fields.items() if field.is_required()}
    always |= {*Row.model_fields} if issubclass(row_type, Row) else set()
    return bool(found) and always <= {*found} <= {*row_type.model_fields}


def _csv_header(file: pa.NativeFile) -> list[str]:
    """Return the column names, or none if the file is not written as `csv_bytes` writes."""
    try:
        text, again = file.read().decode("utf-8-sig"), io.StringIO()
        rows = list(csv.reader(io.StringIO(text, newline="")))
    except (UnicodeError, csv.Error):
        return []
    csv.writer(again).writerows(rows)
    return rows[0] if again.getvalue() == text and len({*map(len, rows)}) == 1 else []


def _parquet_header(file: pa.NativeFile) -> list[str]:
    """Return the column names, or none if the file has metadata, as pandas would give it."""
    try:
        schema = pq.read_schema(file)
    except (pa.ArrowException, OSError):
        return []
    return [] if schema.metadata else list(schema.names)


def _lists(record: BaseModel, prefix: str = "") -> Iterator[tuple[str, type[BaseModel], _Rows]]:
    """Yield the name, row type and rows of each list, including those in nested records."""
    for name, field in type(record).model_fields.items():
        value = getattr(record, name)
        if isinstance(value, BaseModel):
            yield from _lists(value, f"{prefix}{name}_")
        for kind in alternatives(field.annotation):
            if get_origin(kind) in (list, tuple) and (row_type := section_of(get_args(kind)[0])):
                yield prefix + name, row_type, value or ()


def _columns(row_type: type[BaseModel]) -> list[str]:
    """Return the column names. The required fields identify a row, so they come first."""
    fields = row_type.model_fields
    return sorted(fields, key=lambda name: not fields[name].is_required())


def _dumped(rows: _Rows) -> list[dict[str, Any]]:
    return [row.model_dump(mode="json") for row in rows]


def _csv(row_type: type[BaseModel], rows: _Rows) -> bytes:
    columns = _columns(row_type)
    return csv_bytes(columns, ([row[name] for name in columns] for row in _dumped(rows)))


def _parquet(row_type: type[BaseModel], rows: _Rows) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(_table(row_type, rows), sink)
    return bytes(sink.getvalue())


def _table(row_type: type[BaseModel], rows: _Rows) -> pa.Table:
    columns, records = {}, _dumped(rows)
    for name in _columns(row_type):
        cells = [record[name] for record in records]
        kind = _arrow_type(row_type.model_fields[name].annotation)
        if kind is None:
            cells = [None if cell is None else json.dumps(cell) for cell in cells]
        columns[name] = pa.array(cells, kind or pa.string())
    return pa.table(columns)


def _arrow_type(annotation: Any) -> pa.DataType | None:
    """Return a field's Arrow type, or None if no single type fits and the column holds JSON."""
    kinds = {_one_type(kind) for kind in alternatives(annotation) if kind is not NoneType}
    return kinds.pop() if len(kinds) == 1 else None


def _one_type(kind: Any) -> pa.DataType | None:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Literal:
        return _PLAIN.get(type(arguments[0]))
    if origin is list and (entry := _arrow_type(arguments[0])) is not None:
        return pa.list_(entry)
    if origin is dict and (entry := _arrow_type(arguments[1])) is not None:
        return pa.map_(pa.string(), entry)
    return _PLAIN.get(kind)
