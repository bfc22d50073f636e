"""Loading a sweep's datasets and oracles. Datasets that models will write may have no files."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from voirdire.config.lineage import aliases, scales
from voirdire.config.sweep import Dataset, Sweep
from voirdire.importers.load import load_datasets, load_tables
from voirdire.studies.oracles import Oracles
from voirdire.tables.cells import recode
from voirdire.tables.crosscheck import distinct
from voirdire.tables.schema import SCHEMAS, VERDICTS, Tables


def load_sweep_datasets(sweep: Sweep) -> tuple[Tables, Oracles]:
    with_files = {n: d for n, d in sweep.datasets.items() if _has_files(d) or not d.write}
    tables = _apart_from_called(_load(sweep, with_files), sweep.judges)
    loaded, spellings = {}, aliases(sweep.models)
    for name, entry in sweep.datasets.items():
        loaded[name] = [name] if entry.write else []
        if name not in with_files:
            labels = load_tables(
                labels=entry.labels,
                dataset=name,
                aliases=spellings,
                columns=entry.columns,
                scales=scales(sweep.models),
            )
            tables = replace(
                tables,
                labels=pa.concat_tables([tables.labels, labels.labels]),
                hashes={**tables.hashes, **labels.hashes},
                warnings=(*tables.warnings, *labels.warnings),
            )
        elif entry.oracle or entry.tests:
            # Files may name their own datasets, so only loading an entry alone tells which it has.
            alone = tables if len(with_files) == 1 else _load(sweep, {name: entry})
            loaded[name] = sorted({*loaded[name], *distinct([alone.items], ["dataset"])}) or [name]
    oracles = Oracles.read(sweep, tables.items, loaded)
    return replace(tables, hashes={**tables.hashes, **oracles.hashes}), oracles


def without_verdicts(tables: Tables) -> Tables:
    """Return the tables from which calls are planned. Imported verdicts join only the results."""
    return replace(tables, **{name: SCHEMAS[name].empty_table() for name in VERDICTS})


def with_verdicts(tables: Tables, imported: Tables) -> Tables:
    parts = {name: [getattr(tables, name), getattr(imported, name)] for name in VERDICTS}
    joined = {
        str(n): pa.concat_tables(each, promote_options="default") for n, each in parts.items()
    }
    return replace(tables, **joined)


def _apart_from_called(tables: Tables, called: Sequence[str]) -> Tables:
    """Rename an imported judge that the sweep also calls, to keep its verdicts apart."""
    imported = distinct([tables.judgments, tables.scores], ["judge"])
    names = {judge: f"{judge} (imported)" for judge in imported if judge in called}
    for kind in VERDICTS if names else ():
        table = getattr(tables, kind)
        judges = recode(table["judge"].combine_chunks(), lambda judge: names.get(judge, judge))
        tables = replace(
            tables,
            **{str(kind): table.set_column(table.column_names.index("judge"), "judge", judges)},
        )
    return replace(
        tables, same_model={**tables.same_model, **{new: old for old, new in names.items()}}
    )


def _has_files(dataset: Dataset) -> bool:
    return any((dataset.items, dataset.responses, dataset.scores, dataset.judgments))


def _load(sweep: Sweep, entries: dict[str, Dataset]) -> Tables:
    return load_datasets(sweep.model_copy(update={"datasets": entries}))
