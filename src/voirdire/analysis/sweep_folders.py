"""What `analyze` takes from a sweep's output folder, besides the tables that it finds there."""

import glob
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from voirdire.analysis.cases.replies import StoredReplies
from voirdire.analysis.judges.costs import judge_costs
from voirdire.errors import InputError, VoirdireError
from voirdire.importers.sources import Sources, as_list
from voirdire.report.files import parse_report
from voirdire.report.model import Report
from voirdire.store.call_log import CallLog
from voirdire.store.output import is_run_folder
from voirdire.store.results import MATERIAL
from voirdire.store.storage import Storage
from voirdire.tables.cells import recode
from voirdire.tables.merge import first_with_key
from voirdire.tables.schema import KEYS, MODEL_COLUMNS, PROBE_KEYS, SCHEMAS, VERDICTS, Tables

_KEYS = {str(name): keys for name, keys in KEYS.items()} | {"probes": PROBE_KEYS}


def sweep_folders(*given: Sources) -> list[str]:
    """Return those of the sources that are the whole output folder of a sweep with a report."""
    sources = (source for each in given for source in as_list(each))
    paths = [os.fspath(source) for source in sources if isinstance(source, str | os.PathLike)]
    found = []
    for path in dict.fromkeys(p for each in paths for p in sorted(glob.glob(each)) or [each]):
        # The loader will say what is wrong with a source that cannot be opened.
        with suppress(VoirdireError, ValueError, OSError, RuntimeError):
            if is_run_folder(folder := Storage(path)) and folder.has_own("report.json"):
                found.append(path)
    return found


def stored_report(folder: Storage) -> Report:
    if Path(folder.location).is_file() or (content := folder.read("report.json")) is None:
        raise InputError(
            f"{folder.location} is not a folder with a report.json. Give the --out folder of "
            "`voirdire run` or `voirdire analyze`."
        )
    return parse_report(content, f"{folder.location}/report.json")


def stored_costs(reports: Sequence[Report], aliases: Mapping[str, str]) -> dict[str, float]:
    """Return each judge's dollars for 1,000 calls, as these sweeps were billed."""
    runs = filter(None, (report.run for report in reports))
    return {aliases.get(k, k): cost for run in runs for k, cost in judge_costs(run).items()}


def stored_replies(location: str, tables: Tables, aliases: Mapping[str, str]) -> StoredReplies:
    """Return the replies behind a sweep's tables, under the names that this analysis uses."""
    renamed = {name: _renamed(getattr(tables, name), aliases) for name in (*VERDICTS, "probes")}
    return StoredReplies(replace(tables, **renamed), CallLog(Storage(location)))


def with_reply_ids(tables: Tables, stored: Sequence[StoredReplies]) -> Tables:
    """Add the column `reply` to the verdicts, by which `compare` knows the replayed ones."""
    for name in (*VERDICTS, "probes") if stored else ():
        table = getattr(tables, name)
        ids = pc.coalesce(*(each.ids(name, table.select(_KEYS[name])) for each in stored))
        tables = replace(tables, **{name: table.append_column("reply", ids)})
    return tables


def with_stored_tables(
    tables: Tables, stored: Sequence[Tables], aliases: Mapping[str, str]
) -> Tables:
    """Fill the tables that the user did not give from the sweeps' own, and add their probes."""
    for name in (*MATERIAL, "scores", "probes") if stored else ():
        if not len(getattr(tables, name)):
            parts = [getattr(each, name) for each in stored]
            table = _renamed(pa.concat_tables(parts, promote_options="default"), aliases)
            if len(stored) > 1 and name in _KEYS:
                table = table.filter(first_with_key(table, _KEYS[name]) == np.arange(len(table)))
            tables = replace(tables, **{name: table})
    for kind in VERDICTS if len(stored) == 1 else ():
        # The verdicts that a sweep imported are in its snapshot alone.
        given, kept = getattr(tables, kind), _renamed(getattr(stored[0], kind), aliases)
        imported = kept.filter(kept["call"].is_null()) if "call" in kept.column_names else kept
        is_new = pc.invert(pc.is_in(imported["judge"], given["judge"].combine_chunks()))
        own_columns = {*imported.column_names} - {*SCHEMAS[kind].names, "reasoning"}
        if len(added := imported.filter(is_new).drop_columns(own_columns)):
            tables = replace(
                tables, **{str(kind): pa.concat_tables([given, added], promote_options="default")}
            )
    designs = {design.name: design for each in stored for design in each.probe_designs}
    for design in (design for each in stored for design in each.probe_designs):
        conditions = {**designs[design.name].conditions, **design.conditions}
        designs[design.name] = replace(design, conditions=conditions)
    return replace(tables, probe_designs=tuple(designs.values()))


def _renamed(table: pa.Table, aliases: Mapping[str, str]) -> pa.Table:
    for name in filter(table.column_names.__contains__, MODEL_COLUMNS) if aliases else ():
        names = recode(table[name].combine_chunks(), lambda model: aliases.get(model, model))
        table = table.set_column(table.column_names.index(name), name, names)
    return table
