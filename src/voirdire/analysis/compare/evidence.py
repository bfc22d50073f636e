"""The rows of two folders that say nothing about a change in the judge."""

import hashlib
from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from voirdire.analysis.codes import encode
from voirdire.analysis.compare.pairing import Both
from voirdire.report.run import Run
from voirdire.stats.arrays import Mask
from voirdire.store.cache import REPLY_ID, reply_ids_by_call
from voirdire.store.call_log import CallLog
from voirdire.store.results import open_table
from voirdire.store.storage import Storage

RowTest = Callable[[Both], Mask]
"""Given the two folders' rows, side by side, says which of them it applies to."""

_GROUP_ROWS = 2000


def replayed_rows(folders: tuple[Storage, Storage], runs: list[Run | None]) -> RowTest:
    """Returns a test for the rows in which both folders hold the very same reply."""
    logs = list(map(CallLog, folders))
    usage = (each for run in runs if run for each in run.usage)
    from_cache = sorted({each.model for each in usage if each.cached})

    def is_replayed(rows: Both) -> Mask:
        may_be = _have_same_call(rows) if _have_calls(rows) else np.ones(len(rows[0]), np.bool_)
        old, new = map(_reply_ids, (table.filter(may_be) for table in rows), logs)
        # A folder that used a cache, and has no record of its calls, cannot show them to be fresh.
        assumed = encode(rows[1]["judge"].filter(may_be), from_cache) >= 0
        is_known = np.array(pc.and_(old.is_valid(), new.is_valid()), np.bool_)
        may_be[may_be] = np.where(is_known, _share_any(old, new), assumed)
        return may_be

    return is_replayed


def _reply_ids(rows: pa.Table, log: CallLog) -> pa.Array:
    """A sweep's rows lead to its log. `analyze` kept the ids of any sweeps that it read."""
    if "reply" in rows.column_names:
        return rows["reply"].combine_chunks()
    if "call" in rows.column_names:
        return reply_ids_by_call(log, rows["call"])
    return pa.nulls(len(rows), pa.list_(REPLY_ID))


def _share_any(old: pa.Array, new: pa.Array) -> Mask:
    """Says which rows have an id in both of their lists."""
    left, right = (
        pa.table({"row": x.value_parent_indices(), "id": x.flatten()}) for x in (old, new)
    )
    shared = left.join(right, ["row", "id"], join_type="left semi")["row"].to_numpy()
    return np.bincount(shared, minlength=len(old)) > 0


def edited_rows(folders: tuple[Storage, Storage]) -> RowTest:
    """Returns a test for the rows in which two sweeps asked, or read the reply, differently."""
    questions = list(map(_questions, folders))

    def is_edited(rows: Both) -> Mask:
        if not _have_calls(rows):
            return np.zeros(len(rows[0]), np.bool_)
        if not all(questions):
            # The table of requests may be deleted. The keys then tell nearly the same.
            return ~_have_same_call(rows)
        old, new = (
            map(asked.get, zip(table["judge"].to_pylist(), table["call"].to_pylist(), strict=True))
            for asked, table in zip(questions, rows, strict=True)
        )
        return np.array([a != b for a, b in zip(old, new, strict=True)], np.bool_)

    return is_edited


def unanswered_rows(rows: Both) -> Mask:
    """Says in which rows a call got no reply, which is the provider's fault and not the judge's."""
    known = (table for table in rows if "status" in table.column_names)
    failed = [encode(table["status"], ["error"]) == 0 for table in known]
    return np.asarray(np.any([np.zeros(len(rows[0]), np.bool_), *failed], axis=0))


def _have_calls(rows: Both) -> bool:
    return all("call" in table.column_names for table in rows)


def _have_same_call(rows: Both) -> Mask:
    return np.array(pc.equal(rows[0]["call"], rows[1]["call"]).fill_null(False), np.bool_)


def _questions(folder: Storage) -> Mapping[tuple[str, bytes], bytes]:
    """Returns a hash of the messages, settings and reader of each judge's calls.

    Unlike a call's key, it leaves out the endpoint, and the output cap that preflight may raise.
    """
    if (requests := open_table(folder, "requests")) is None:
        return {}
    columns, found = ["called", "call", "settings", "reader", "messages"], {}
    without_cap = cache(lambda text: str(orjson.loads(text) | {"max_output_tokens": None}))
    for batch in requests.iter_batches(_GROUP_ROWS, columns=columns):
        for judge, call, settings, *rest in zip(*batch.to_pydict().values(), strict=True):
            asked = "\n".join([without_cap(settings), *rest])
            found[judge, call] = hashlib.sha256(asked.encode()).digest()
    return found
