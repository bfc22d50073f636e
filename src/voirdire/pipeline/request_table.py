"""Writes requests/, the table of what each row of a sweep asked and how its reply was read.

The call log has only a hash of each request. This table keeps `voirdire show` exact after the
sweep file, its prompts or its data have changed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import JsonValue

from voirdire.analysis.codes import encode, slices
from voirdire.analysis.oracle import Oracle, ResponseLabels
from voirdire.engine.stage import CallPlan
from voirdire.judging.pointwise import score_field
from voirdire.judging.stage import Judge
from voirdire.providers.call import Prompt, Target, as_messages
from voirdire.stats.arrays import Codes
from voirdire.store.call_log import KEY_BYTES, Keys, keys_of
from voirdire.store.results import write_row_groups
from voirdire.store.storage import Storage
from voirdire.studies.study import Step
from voirdire.tables.crosscheck import distinct
from voirdire.tables.keys import item_names
from voirdire.tables.schema import Tables

TABLE = "requests"
SCHEMA = pa.schema(
    {
        "stage": pa.string(),
        "dataset": pa.string(),
        "item": pa.string(),
        # The model that was called, by its name in the sweep file.
        "called": pa.string(),
        "candidate_a": pa.string(),
        "candidate_b": pa.string(),
        "status": pa.string(),
        "call": pa.binary(KEY_BYTES),
        # The preference of the judge and of the oracle: 1 for A, -1 for B and 0 for a tie.
        "side": pa.int8(),
        "label_side": pa.int8(),
        # The rest hold JSON. `labels` has a scored response's labels, keyed as in `reading`.
        "labels": pa.string(),
        "reading": pa.string(),
        "reader": pa.string(),
        "settings": pa.string(),
        "messages": pa.large_string(),
    }
)

_RENAMED = {"first": "candidate_a", "model": "candidate_a", "second": "candidate_b"}
# Prompts are built one row group at a time. Those of one item share most of their text, and so
# compress well together.
_GROUP_ROWS = 2000
_BLOCK_ROWS = 50 * _GROUP_ROWS
"""The rows whose labels are looked up at once."""


def write_requests(
    folder: Storage, steps: Iterable[tuple[Step, CallPlan, pa.Table]], tables: Tables
) -> None:
    """Replace the table, given each step's calls and results."""
    groups = (group for each in steps for group in _row_groups(*each, tables))
    write_row_groups(folder, TABLE, SCHEMA, groups)


def _row_groups(
    step: Step, calls: CallPlan, results: pa.Table, tables: Tables
) -> Iterator[pa.Table]:
    stage, find = calls.stage, _request_finder(calls)
    numbers = [name for name, kind in stage.fields.items() if kind is float]
    settings = [
        [_settings(t, cap) for cap in (*t.earlier_caps, t.max_tokens)] for t in stage.targets
    ]
    readers = {judge.target.model: _reader(judge) for judge in step.judges}
    blocks = map(_renamed, _with_labels(step, results, tables))
    for part in (part for block in blocks for part in slices(block, _GROUP_ROWS)):
        found, caps = find(keys_of(part, "call"))
        rows, targets = found.tolist(), stage.target_of[found].tolist()
        called = [stage.targets[k].model for k in targets]
        if "judge" in part.column_names:
            # Judges that make identical requests share a call, and each reads it in its own way.
            called = part["judge"].to_pylist()
        columns = {
            "stage": [stage.name] * len(rows),
            "called": called,
            "reading": _readings(part, numbers),
            "reader": [readers.get(name, b"{}") for name in called],
            "settings": [settings[k][cap] for k, cap in zip(targets, caps, strict=True)],
            "messages": [_messages(stage.prompt(row)) for row in rows],
        }
        columns |= {name: part[name] for name in part.column_names}
        missing = pa.nulls(len(rows))
        yield pa.table({name: columns.get(name, missing) for name in SCHEMA.names}).cast(SCHEMA)


def _renamed(results: pa.Table) -> pa.Table:
    return results.rename_columns([_RENAMED.get(name, name) for name in results.column_names])


def _with_labels(step: Step, results: pa.Table, tables: Tables) -> Iterator[pa.Table]:
    """Yield the results in blocks, with the labels on what each row shows."""
    if step.pairs is not None and len(results):
        return _with_sides(step, results, tables)
    if "asked" in results.column_names:
        results = results.append_column("labels", _labels(results, tables))
    return slices(results, _BLOCK_ROWS)


def _request_finder(calls: CallPlan) -> Callable[[Keys], tuple[Codes, Codes]]:
    """Return a function from keys to rows that make their requests, and under which caps.

    The cap is an index into the target's earlier caps, or -1 for its present one.
    """
    keys, earlier, count = calls.all_keys(), calls.earlier_rows, len(calls.keys)
    order = np.argsort(keys, kind="stable")

    def find(wanted: Keys) -> tuple[Codes, Codes]:
        rows, caps = order[np.searchsorted(keys, wanted, sorter=order)], np.full(len(wanted), -1)
        places = rows[is_earlier := rows >= count] - count
        rows[is_earlier] = earlier[places]
        caps[is_earlier] = places - np.searchsorted(earlier, earlier[places])
        return rows, caps

    return find


def _every_label(tables: Tables) -> Tables:
    """Labels that no figure may use are still worth reading beside the judge's reply."""
    labels = tables.labels.drop_columns("picked")
    return replace(
        tables, labels=labels.append_column("picked", pa.nulls(len(labels), pa.string()))
    )


def _with_sides(step: Step, results: pa.Table, tables: Tables) -> Iterator[pa.Table]:
    blocks = list(slices(results, _BLOCK_ROWS))
    items = pc.unique(pa.chunked_array([pc.unique(item_names(block)) for block in blocks]))
    names, item_codes = distinct([results], ["first", "second"]), partial(_item_codes, items)
    oracle, winners = Oracle(_every_label(tables), names, item_codes), ["second", "tie", "first"]
    for block in blocks:
        judgments = step.rows(block)
        first, second = encode(judgments["first"], names), encode(judgments["second"], names)
        votes = oracle.votes(item_codes(judgments), first, second)
        side = pc.subtract(pc.index_in(judgments["winner"], pa.array(winners)), 1)
        label_side = pa.array(2 * votes - 1, from_pandas=True)
        yield block.append_column("side", side).append_column("label_side", label_side)


def _readings(results: pa.Table, fields: list[str]) -> list[bytes]:
    """A judge's reading has only the criteria that it was asked for."""
    values = results.select(fields).to_pylist()
    if "asked" in results.column_names:
        asked = map(orjson.loads, results["asked"].to_pylist())
        values = [{name: row[name] for name in own} for row, own in zip(values, asked, strict=True)]
    return list(map(orjson.dumps, values))


def _labels(results: pa.Table, tables: Tables) -> pa.Array:
    models = results["model"].cast(pa.string())
    names, item_codes = (
        pc.unique(models).to_pylist(),
        partial(_item_codes, pc.unique(item_names(results))),
    )
    labels, found = (
        ResponseLabels(_every_label(tables), names, item_codes),
        defaultdict[int, dict[str, float]](dict),
    )
    fields = list(map(score_field, [None, *labels.criteria]))
    for key, value in zip(labels.keys.tolist(), labels.values.tolist(), strict=True):
        found[key // labels.depth][fields[key % labels.depth]] = value
    responses = (item_codes(results) * labels.width + encode(models, names)).tolist()
    return pa.array(
        [orjson.dumps(found[k]) if k in found else None for k in responses], pa.string()
    )


def _item_codes(names: pa.Array, table: pa.Table) -> Codes:
    return np.asarray(pc.index_in(item_names(table), names).fill_null(-1), np.int64)


def _settings(target: Target, cap: int) -> bytes:
    defaults: dict[str, JsonValue] = {
        "api": target.pool.api,
        "model": target.id,
        "max_output_tokens": cap,
        "temperature": target.temperature,
        "top_logprobs": target.top_logprobs if target.logprobs else None,
    }
    return orjson.dumps(target.with_params(defaults))


def _reader(judge: Judge) -> bytes:
    """Describe how a judge's replies are read: its protocol, and any declared `verdict`."""
    declared = judge.reader.format.model_dump(mode="json", exclude_defaults=True)
    return orjson.dumps({"protocol": judge.protocol, **declared})


def _messages(prompt: Prompt) -> bytes:
    return orjson.dumps([message._asdict() for message in as_messages(prompt)])
