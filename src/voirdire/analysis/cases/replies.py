"""Looks up what the judges of a sweep replied. Only the replies that are asked for are kept."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from voirdire.store.cache import reply_ids_by_call
from voirdire.store.call_log import KEY_BYTES, CallLog
from voirdire.tables.schema import Tables


@dataclass(frozen=True)
class StoredReplies:
    """A sweep's call log, and its tables, whose column `call` leads from a verdict to the log."""

    tables: Tables
    log: CallLog

    def texts(self, table: str, keys: pa.Table) -> list[str | None]:
        """Returns the reply behind each row of a table, given the columns that identify it."""
        calls = self._calls(table, keys).to_pylist()
        if not any(calls):
            return [None] * len(calls)
        replies = read_replies(self.log, list(filter(None, calls)))
        return [_whole(replies[call]) if call else None for call in calls]

    def ids(self, table: str, keys: pa.Table) -> pa.Array:
        """Returns the ids of each such row's replies, by which any other folder knows them."""
        return reply_ids_by_call(self.log, self._calls(table, keys))

    def _calls(self, table: str, keys: pa.Table) -> pa.ChunkedArray:
        stored = getattr(self.tables, table)
        if "call" not in stored.column_names or not len(keys):
            return pa.chunked_array([pa.nulls(len(keys), pa.binary(KEY_BYTES))])
        stored = stored.select([*keys.column_names, "call"])
        stored = stored.filter(pc.field("item").isin(pc.unique(keys["item"])))
        rows = pc.index_in(_joined(keys), _joined(stored.drop_columns("call")).combine_chunks())
        return stored["call"].take(rows)


def read_replies(log: CallLog, keys: Sequence[bytes]) -> dict[bytes, list[dict[str, Any]]]:
    """Returns each call's replies, oldest first, or its last error if it has none."""
    records: dict[bytes, dict[int, dict[str, Any]]] = defaultdict(dict)
    for table in log.find(np.unique(np.array(keys, f"S{KEY_BYTES}"))):
        times = table["at"].cast(pa.int64()).to_pylist()
        rows = table.drop_columns(["at", "stage", "model"]).to_pylist()
        for at, record in zip(times, rows, strict=True):
            record["logprobs"] = orjson.loads(record["logprobs"] or "null")
            records[record.pop("key")][at] = record
    in_order = {key: [records[key][at] for at in sorted(records[key])] for key in keys}
    return {
        key: [record for record in found if record["status"] != "error"] or found[-1:]
        for key, found in in_order.items()
    }


def _joined(keys: pa.Table) -> pa.ChunkedArray:
    columns = (column.cast(pa.string()) for column in keys.columns)
    return pc.binary_join_element_wise(*columns, "\0", null_handling="replace")


def _whole(replies: list[dict[str, Any]]) -> str | None:
    """The log does not say which of several replies was read, so all of them are given."""
    said = (each["text"] for each in replies if each["status"] not in ("error", "too_long"))
    texts = list(dict.fromkeys(filter(None, said)))
    if len(texts) > 1:
        texts = [f"[Reply {k} of {len(texts)}]\n{text}" for k, text in enumerate(texts, 1)]
    return "\n\n".join(texts) or None
