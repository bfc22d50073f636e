"""A copy of a report's inputs, kept in its folder so that two folders can be compared."""

import io
import os

import pyarrow as pa
import pyarrow.parquet as pq

from voirdire.config.lineage import Lineage, Link
from voirdire.config.sweep import Model
from voirdire.errors import InputError, StoreError
from voirdire.importers.load import load_tables
from voirdire.report.files import read_report
from voirdire.store.json_files import read_json_file, write_json_file
from voirdire.store.storage import Storage
from voirdire.tables.schema import SCHEMAS, Tables

# The underscore keeps the copy from being loaded as tables when the folder is analysed.
_INDEX = "_inputs/index.json"
_LINEAGE_FIELDS = {"family", "series", "base", "trained_on", "aliases", "id"}


def write_snapshot(folder: Storage, tables: Tables, lineage: Lineage) -> None:
    for name in SCHEMAS:
        content = io.BytesIO()
        pq.write_table(getattr(tables, name), content, row_group_size=2**14, compression="zstd")
        folder.write(_file(name), content.getvalue())
    write_json_file(
        folder,
        _INDEX,
        models={name: m.model_dump(include=_LINEAGE_FIELDS) for name, m in lineage.models.items()},
        kin=lineage.kin,
        same_model=lineage.same_model,
        matched=tables.matched,
        sparse=tables.sparse,
        simulated=sorted(tables.simulated),
    )


def read_snapshot(location: str | os.PathLike[str]) -> tuple[Tables, Lineage]:
    """Return the tables and the lineage behind the report in a folder from `run` or `analyze`."""
    folder = Storage(location)
    if not (index := read_json_file(folder, _INDEX)):
        return _from_sweep_tables(folder)
    models = {name: Model(**facts) for name, facts in index["models"].items()}
    tables = Tables(
        **{str(name): _read_table(folder, _file(name)) for name in SCHEMAS},
        matched=index["matched"],
        sparse=index["sparse"],
        simulated=frozenset(index["simulated"]),
    )
    return tables, Lineage(models, index["kin"], index["same_model"])


def _from_sweep_tables(folder: Storage) -> tuple[Tables, Lineage]:
    """Read a folder of version 0.1, which has a sweep's own tables and the report's links."""
    report = read_report(folder.location)
    found = {
        str(name): _read_table(folder, f"{name}/part-0.parquet")
        for name in SCHEMAS
        if folder.names(name)
    }
    if found.keys().isdisjoint({"judgments", "scores"}):
        raise InputError(
            f"{folder.location} holds a report but not its inputs. Run `voirdire analyze` again."
        )
    links = {
        (each.judge, each.model): Link(each.relation, tuple(each.chain)) for each in report.lineage
    }
    return load_tables(**found), Lineage.from_links(links, report.settings.kin)


def _read_table(folder: Storage, name: str) -> pa.Table:
    try:
        return pq.read_table(pa.BufferReader(folder.read(name) or b""))
    except (pa.ArrowException, OSError):
        raise StoreError(
            f"{folder.location}/{name} is missing or damaged. Write the report again."
        ) from None


def _file(table: str) -> str:
    return f"_inputs/{table}.parquet"
