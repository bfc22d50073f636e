"""
Writes and reads an output folder's tables.

A sweep leaves its tables for users to read. Any report also has a snapshot of all that went into
it, from which `analyze`, `compare` and `review` start.
"""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.parquet as pq

from voirdire.config.lineage import Lineage
from voirdire.config.sweep import Ancestry, Model, Sweep
from voirdire.errors import InputError, StoreError
from voirdire.migrations import probe_results, snapshot_index, snapshot_rules
from voirdire.store.json_files import check_format, read_json_file, write_json_file
from voirdire.store.output import is_run_folder
from voirdire.store.ownership import (
    FORMAT,
    FORMAT_KEY,
    ForeignFileError,
    marked_parquet,
    parquet_parts,
)
from voirdire.store.storage import Storage, normalize_location
from voirdire.tables.schema import PROBES, SCHEMAS, ProbeDesign, Tables, conformed

MATERIAL = ("items", "responses", "labels")
"""The tables that a sweep reads, and writes only if it adds to them."""

_INDEX = "_inputs/index.json"
_SCHEMAS = {**{str(name): schema for name, schema in SCHEMAS.items()}, "probes": PROBES}
# The underscore keeps the snapshot from being loaded as a user's tables.
_SNAPSHOT = {name: f"_inputs/{name}.parquet" for name in _SCHEMAS}
SNAPSHOT_FILES = (*_SNAPSHOT.values(), _INDEX)
_LINEAGE_FIELDS = {*Ancestry.model_fields, "id"}
_CONDITION_COLUMN = {"counterfactuals": "variant", "rewrites": "variant"}
"""The published name of `condition` in these tables."""


def table_file(name: str) -> str:
    """A table is one file, so that a reader never sees half of it."""
    return f"{name}/part-0.parquet"


def check_folder(
    folder: Storage,
    sweep: Sweep,
    read: Tables,
    written: Collection[str],
    others: Iterable[str],
    files: Iterable[str],
) -> None:
    """Raise InputError if writing these tables and files, or deleting the others, loses a file."""
    check_outputs(folder, [*map(table_file, written), *SNAPSHOT_FILES, *files], read)
    for name in (name for name in MATERIAL if name in written):
        _refuse_adding_to_input(folder, sweep, name)
    touched = map(table_file, [*written, *_not_inputs(folder, others, read)])
    if not is_run_folder(folder) and (copied := list(filter(folder.has_own, touched))):
        raise ForeignFileError(
            f"{folder.location} is not a sweep's folder, but has tables from a sweep, which "
            f"this one would replace: {', '.join(copied)}. Give another --out."
        )


def check_outputs(folder: Storage, files: Collection[str], read: Tables) -> None:
    """Raise InputError if one of these files is a user's, or the tables were read from it."""
    for name in filter(folder.has_own, files):
        if any(folder.holds(name, path) for path in read.hashes):
            raise InputError(
                f"{folder.location}/{name} is one of the inputs, and the results would replace it. "
                "Give another --out, or read a copy of it."
            )
    folder.check_replaceable(files)


def write_table(folder: Storage, name: str, table: pa.Table, about: Mapping[str, str]) -> None:
    if name in _CONDITION_COLUMN:
        table = table.rename_columns({"condition": _CONDITION_COLUMN[name]})
    folder.write(table_file(name), marked_parquet(table, {**about, "voirdire.table": name}))


def write_row_groups(
    folder: Storage, name: str, schema: pa.Schema, groups: Iterable[pa.Table]
) -> None:
    """Write a table that is too large to hold uncompressed."""
    schema = schema.with_metadata({FORMAT_KEY: str(FORMAT)})
    folder.write(table_file(name), parquet_parts(schema, groups, write_statistics=False))


def delete_tables(folder: Storage, names: Iterable[str], read: Tables) -> None:
    """Delete the tables of studies that have left the sweep file, unless they are now its input."""
    for name in _not_inputs(folder, names, read):
        folder.delete(table_file(name))


def open_table(folder: Storage, name: str) -> pq.ParquetFile | None:
    """Return one of a sweep's tables, or None unless a run wrote it."""
    if (content := folder.read(file := table_file(name))) is None:
        return None
    with reporting_damage(folder, file):
        table = pq.ParquetFile(pa.BufferReader(content))
    if (version := (table.schema_arrow.metadata or {}).get(FORMAT_KEY.encode())) is None:
        return None
    check_format(int(version), f"{folder.location}/{file}")
    return table


def read_table(folder: Storage, name: str) -> pa.Table | None:
    if (opened := open_table(folder, name)) is None:
        return None
    with reporting_damage(folder, table_file(name)):
        return opened.read().replace_schema_metadata()


def read_input(folder: Storage, name: str) -> pa.Table | None:
    """Return one of the five tables of a sweep, with any columns that its release lacked."""
    return None if (table := read_table(folder, name)) is None else conformed(table, _SCHEMAS[name])


@contextmanager
def reporting_damage(folder: Storage, file: str) -> Iterator[None]:
    """Turn a failure to read this Parquet file into a StoreError that says how to recover."""
    try:
        yield
    except (pa.ArrowException, OSError):
        raise StoreError(
            f"{folder.location}/{file} is damaged or missing. Delete it, and repeat the command "
            "that wrote the folder: no reply is kept in this file, and none is paid for again."
        ) from None


def has_snapshot(folder: Storage) -> bool:
    return folder.has_own(_INDEX)


def write_snapshot(folder: Storage, tables: Tables, lineage: Lineage) -> None:
    for name, file in _SNAPSHOT.items():
        folder.write(file, marked_parquet(getattr(tables, name), {}, row_group_size=2**14))
    write_json_file(
        folder,
        _INDEX,
        models={name: m.model_dump(include=_LINEAGE_FIELDS) for name, m in lineage.models.items()},
        kin=lineage.kin,
        reads_names=lineage.reads_names,
        same_model=lineage.same_model,
        matched=tables.matched,
        sparse=tables.sparse,
        simulated=sorted(tables.simulated),
        probes=list(map(asdict, tables.probe_designs)),
    )


def read_snapshot(location: str | os.PathLike[str]) -> tuple[Tables, Lineage]:
    """Return the tables and the lineage behind the report in a folder from `run` or `analyze`."""
    folder = Storage(location)
    if index := read_json_file(folder, _INDEX):
        found = {name: _read(folder, _SNAPSHOT[name]) for name in SCHEMAS}
    elif open_table(folder, "judgments") and (index := snapshot_index(folder.read("report.json"))):
        found = {name: t for name in SCHEMAS if (t := read_table(folder, name)) is not None}
    else:
        raise InputError(
            f"{folder.location} holds a report but not its inputs. Run `voirdire analyze` again."
        )
    if "probes" in index:
        probes, designs = _read(folder, _SNAPSHOT["probes"]), index["probes"]
    else:
        probes, designs = probe_results(lambda name: read_table(folder, name))
    tables = Tables(
        **{str(name): conformed(table, _SCHEMAS[name]) for name, table in found.items()},
        probes=conformed(probes, PROBES),
        probe_designs=tuple(ProbeDesign(**design) for design in designs),
        matched=index["matched"],
        sparse=index["sparse"],
        simulated=frozenset(index["simulated"]),
    )
    models = {
        name: Model(**{key: facts[key] for key in _LINEAGE_FIELDS & facts.keys()})
        for name, facts in index["models"].items()
    }
    return tables, Lineage(models, same_model=index["same_model"], **snapshot_rules(index))


def _read(folder: Storage, file: str) -> pa.Table:
    with reporting_damage(folder, file):
        return pq.read_table(pa.BufferReader(folder.read(file) or b"")).replace_schema_metadata()


def _not_inputs(folder: Storage, names: Iterable[str], read: Tables) -> list[str]:
    return [n for n in names if not any(folder.holds(table_file(n), path) for path in read.hashes)]


def _refuse_adding_to_input(folder: Storage, sweep: Sweep, name: str) -> None:
    """A table that is written to a folder or glob of inputs would be read by the next run."""
    target = PurePosixPath(folder.location, table_file(name))
    for dataset in sweep.datasets.values():
        given = getattr(dataset, name) or ()
        for source in [given] if isinstance(given, str) else given:
            pattern = normalize_location(source).replace("**/", "")
            is_matched = target.match(pattern) or target.parent.match(pattern)
            if is_matched or folder.holds(name, source) or folder.holds(name, f"{source}/{name}"):
                raise InputError(
                    f"{sweep.source}: the sweep reads its {name} from {source}, and would "
                    f"add {table_file(name)} to them. Give another --out."
                )
