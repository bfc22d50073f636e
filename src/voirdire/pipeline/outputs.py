"""The tables that a run leaves in its folder, in the schemas that `voirdire analyze` reads."""

import pyarrow as pa
import pyarrow.parquet as pq

from voirdire.errors import StoreError
from voirdire.pipeline.pipeline import Pipeline
from voirdire.report.run import Run, simulated_models
from voirdire.store.json_files import FORMAT, FORMAT_KEY, check_format
from voirdire.store.output import Output
from voirdire.store.storage import Storage

_MATERIAL = ("items", "responses", "labels")
_OF_STUDIES = ("scores", "panel", "rewrites", "counterfactuals", "recognition")


def write_tables(pipeline: Pipeline, output: Output, run: Run) -> None:
    tables, variants = pipeline.tables, dict(pipeline.variants)
    derived = {"judgments": tables.judgments, **pipeline.records}
    if pipeline.inputs.adds_material:
        derived |= {name: getattr(tables, name) for name in _MATERIAL}
    if "recognition" in variants:
        derived["recognition"] = variants.pop("recognition")
    if variants:
        derived["counterfactuals"] = pa.concat_tables(
            table.append_column("variant", pa.repeat(name, len(table)))
            for name, table in variants.items()
        )
    simulated = sorted(simulated_models(run))
    about = {FORMAT_KEY: str(FORMAT), "voirdire.simulated": "\n".join(simulated)}
    for name, table in derived.items():
        design = {"voirdire.design": run.design} if name == "judgments" else {}
        output.write_table(name, table, about | design)
    # A study that has left the sweep file must not leave its table. The replies stay in the log.
    for name in _OF_STUDIES:
        if name not in derived and read_table(output.folder, name) is not None:
            output.folder.delete(_file(name))


def read_table(folder: Storage, name: str) -> pa.Table | None:
    """None unless a run wrote such a table."""
    if (content := folder.read(_file(name))) is None:
        return None
    try:
        table = pq.read_table(pa.BufferReader(content))
    except (pa.ArrowException, OSError):
        raise StoreError(
            f"{folder.location}/{_file(name)} is damaged. Delete it and run the sweep again: "
            "no reply is kept in it."
        ) from None
    if (version := (table.schema.metadata or {}).get(FORMAT_KEY.encode())) is None:
        return None
    check_format(int(version), f"{folder.location}/{_file(name)}")
    return table.replace_schema_metadata()


def _file(name: str) -> str:
    return f"{name}/part-0.parquet"
