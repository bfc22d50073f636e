"""Loading a sweep's datasets and oracles. Datasets that models will write may have no files."""

from dataclasses import replace

import pyarrow as pa

from voirdire.config.lineage import aliases, scales
from voirdire.config.sweep import Dataset, Sweep
from voirdire.importers.load import load_datasets, load_tables
from voirdire.studies.oracles import Oracles
from voirdire.tables.crosscheck import distinct
from voirdire.tables.schema import Tables


def load_sweep_datasets(sweep: Sweep) -> tuple[Tables, Oracles]:
    with_files = {n: d for n, d in sweep.datasets.items() if d.items or d.responses or not d.write}
    tables = _load(sweep, with_files)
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


def _load(sweep: Sweep, entries: dict[str, Dataset]) -> Tables:
    return load_datasets(sweep.model_copy(update={"datasets": entries}))
