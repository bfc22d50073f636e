"""Time and memory to load judgments and traces, and the time to read one verdict.

Run: python -m benchmarks.readers [ROWS]
"""

import resource
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from voirdire.errors import InputError
from voirdire.importers.load import load_tables
from voirdire.judging.verdict import VerdictReader

FILES = ("judgments.parquet", "judgments.csv", "judgments.jsonl")


def write_files(folder: Path, rows: int) -> None:
    """Five judges on all ordered pairs of five models."""
    row, models = np.arange(rows), pa.array([f"model-number-{n}" for n in range(5)])
    first, p = row // 4 % 5, np.random.default_rng(0).dirichlet([1, 1, 1], rows)
    table = pa.table(
        {
            "item": pa.array(row // 100).cast(pa.string()),
            "judge": models.take(row // 20 % 5),
            "first": models.take(first),
            "second": models.take((first + 1 + row % 4) % 5),
            **dict(zip(("p_first", "p_tie", "p_second"), p.T, strict=True)),
        }
    )
    pyarrow.parquet.write_table(table, folder / FILES[0])
    pyarrow.csv.write_csv(table, folder / FILES[1])
    with (folder / FILES[2]).open("wb") as file:
        for batch in table.to_batches(10_000):
            file.writelines(orjson.dumps(record) + b"\n" for record in batch.to_pylist())


def write_traces(path: Path, traces: int) -> None:
    """Two MLflow runs on the same questions, with three verdicts and two spans in each trace."""
    source = {"source_type": "LLM_JUDGE", "source_id": "openai:/judge"}
    with path.open("wb") as file:
        for number in range(traces):
            verdicts = [
                {"assessment_id": f"a-{number}-{name}", "assessment_name": name, "source": source}
                | {"feedback": {"value": "yes" if number % 3 else "no"}, "rationale": "So. " * 40}
                for name in ("accurate", "polite", "safe")
            ]
            attributes = {
                "mlflow.spanInputs": orjson.dumps({"question": f"{number // 2}" + " Why?" * 40}),
                "mlflow.spanOutputs": orjson.dumps(f"{number}" + " Thus." * 100),
                "mlflow.llm.model": b'"model"',
            }
            span = {"attributes": {name: value.decode() for name, value in attributes.items()}}
            info = {"trace_id": f"tr-{number}", "assessments": verdicts}
            info["trace_metadata"] = {"mlflow.sourceRun": f"run-{number % 2}"}
            spans = [span, span | {"parent_span_id": "root"}]
            file.write(orjson.dumps({"info": info, "data": {"spans": spans}}) + b"\n")


def refuse(path: Path) -> str:
    start = time.process_time()
    try:
        load_tables(data=path)
    except InputError as error:
        return f"{error} ({time.process_time() - start:.1f} s of CPU)"
    raise AssertionError(f"{path} was not refused")


def load(path: Path) -> str:
    start = time.process_time()
    tables = load_tables(judgments=path)
    rows = len(tables.judgments) + len(tables.scores)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    size = path.stat().st_size / 2**20
    return (
        f"{path.name}: {rows:,} rows, {size:.0f} MiB: {seconds:.1f} s of CPU, peak {peak:.0f} MiB"
    )


def main(rows: int) -> None:
    # Each step has a new process, so that the peak is its own.
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, pool:
        pool.submit(write_files, Path(folder), rows).result()
        print(*pool.map(load, [Path(folder, name) for name in FILES]), sep="\n")
        for traces in 25_000, 50_000, 100_000, 400_000:
            pool.submit(
                write_traces, path := Path(folder, f"{traces}-traces.jsonl"), traces
            ).result()
            print(pool.submit(load if traces <= 100_000 else refuse, path).result())
    reasons = "The first response is clearer than the second, and it is right. " * 16
    reader = VerdictReader("reasoned")
    calls = {
        "a bare label": partial(reader.parse, "A"),
        "1 KB of reasons, then [[A]]": partial(reader.parse, f"{reasons}\n[[A]]"),
        "1 KB with no verdict": partial(reader.parse, reasons),
        "20 logprobs": partial(reader.expectation, [("A", -0.1)] + [("x", -9.0)] * 19),
    }
    for name, call in calls.items():
        print(f"{name}: {min(timeit.repeat(call, number=200)) / 200 * 1e6:.1f} microseconds")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
