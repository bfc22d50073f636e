"""A cache of replies shared between sweeps. It has the same format as a sweep's call log."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from voirdire.store.call_log import KEY_BYTES, SCHEMA, CallLog, Keys, as_column, in_sorted, keys_of

_IS_REPLY = pc.field("status") != "error"
_SEGMENT_ROWS = 50_000
_COMPACT_AT = 64
REPLY_ID = pa.binary(KEY_BYTES + 8)
_ID = f"S{REPLY_ID.byte_width}"


def take_replies(cache: CallLog, log: CallLog, keys: Keys) -> None:
    """Copy the cache's replies to those of the keys that the log has no reply to."""
    present = [keys_of(table.filter(_IS_REPLY)) for table in log.find(np.unique(keys))]
    if len(missing := np.setdiff1d(keys, np.concatenate([keys[:0], *present]))):
        _copy(cache.find(missing), log)


def give_replies(cache: CallLog, log: CallLog, keys: Keys) -> None:
    """Copy the log's replies that the cache lacks, which may include a second reply to a key."""
    keys = np.unique(keys)
    present = reply_ids(cache, keys)
    _copy((table.filter(~in_sorted(_ids(table), present)) for table in log.find(keys)), cache)


def reply_ids(log: CallLog, keys: Keys, before: int | None = None) -> Keys:
    """The sorted ids of the log's replies to these keys. An id starts with the reply's key.

    `before` keeps only those that were given before that time, in microseconds.
    """
    wanted = _IS_REPLY
    if before is not None:
        wanted &= pc.field("at") < pa.scalar(before, SCHEMA.field("at").type)
    found = (_ids(table.filter(wanted)) for table in log.find(np.unique(keys)))
    return np.sort(np.concatenate([np.empty(0, _ID), *found]))


def reply_ids_by_call(log: CallLog, calls: pa.ChunkedArray) -> pa.Array:
    """For each of these calls, a list of the ids of its replies, or null if it has none.

    A reply keeps its time in a cache and in a copied folder, so two logs that hold the same id hold
    the very same reply.
    """
    ids = reply_ids(log, keys_of(pa.table({"key": calls.drop_null()})))
    keys, starts = np.unique(ids.astype(f"S{KEY_BYTES}"), return_index=True)
    by_key = pa.ListArray.from_arrays(np.append(starts, len(ids)), as_column(ids))
    return by_key.take(pc.index_in(calls.combine_chunks(), as_column(keys)))


def _ids(table: pa.Table) -> Keys:
    """Each record's key and time, as one string."""
    times = table["at"].cast(pa.int64()).to_numpy()
    return np.asarray(np.rec.fromarrays([keys_of(table), times])).view(_ID)


def _copy(tables: Iterable[pa.Table], destination: CallLog) -> None:
    found = SCHEMA.empty_table()
    for table in tables:
        found = pa.concat_tables([found, table.filter(_IS_REPLY)])
        if len(found) >= _SEGMENT_ROWS:
            destination.append(_as_cached(found))
            found = SCHEMA.empty_table()
    if len(found):
        destination.append(_as_cached(found))
    destination.compact(_COMPACT_AT)


def _as_cached(table: pa.Table) -> pa.Table:
    for name, value in (("cost_usd", 0.0), ("prompt_cache_saved_usd", 0.0), ("cached", True)):
        table = table.set_column(SCHEMA.names.index(name), name, pa.repeat(value, len(table)))
    return table
