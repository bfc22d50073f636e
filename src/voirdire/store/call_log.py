"""The call log: immutable Parquet segments, each named after a checksum of its content."""

import hashlib
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from voirdire.providers.call import Failure, Reply
from voirdire.store.json_files import check_format
from voirdire.store.ownership import FORMAT, FORMAT_KEY
from voirdire.store.storage import Storage

T = TypeVar("T")
Keys = NDArray[np.bytes_]
KeyPrefixes = NDArray[np.uint32]
KEY_BYTES = 16

SCHEMA = pa.schema(
    {
        "key": pa.binary(KEY_BYTES),
        "at": pa.timestamp("us", "UTC"),
        "stage": pa.string(),
        "model": pa.string(),
        "status": pa.string(),
        "text": pa.large_string(),
        "logprobs": pa.large_string(),
        "version": pa.string(),
        "input_tokens": pa.int32(),
        "output_tokens": pa.int32(),
        "cost_usd": pa.float64(),
        "cached": pa.bool_(),
        # Older segments lack the columns from here on, which are then read as null.
        "thinking_tokens": pa.int32(),
        "finish_reason": pa.string(),
        "failure": pa.string(),
        "batch": pa.string(),
        "address": pa.string(),
        "standard_usd": pa.float64(),
        "cache_read_tokens": pa.int32(),
        "prompt_cache_saved_usd": pa.float64(),
    }
)
Record = dict[str, object]

_NAME = re.compile(r"\d+-(?P<checksum>[0-9a-f]{16})\.parquet")
_SMALL_BYTES = 256 * 1024
_MERGED_ROWS = 50_000


def record(
    key: bytes, stage: str, model: str, result: Reply | Failure, address: str | None = None
) -> Record:
    """One row of the log, stamped with the current time."""
    fields = result._asdict()
    if isinstance(result, Failure):
        fields = {"status": "error", "text": result.message, "failure": result.kind}
    elif result.status == "cut_off":
        # The key stands for the full cap, and this reply had a lower one, so it is no answer.
        fields |= {"status": "error", "failure": "cut_off"}
    call = {"key": key, "at": time.time_ns() // 1000, "stage": stage, "model": model}
    return fields | call | {"cost_usd": result.cost_usd, "cached": False, "address": address}


def as_table(records: Sequence[Record]) -> pa.Table:
    return pa.Table.from_pylist(records, SCHEMA)


def replies_of(table: pa.Table) -> Iterator[Reply]:
    return map(Reply, *(table[name].to_pylist() for name in Reply._fields))


def keys_of(table: pa.Table, name: str = "key") -> Keys:
    column = table[name].combine_chunks()
    if not len(column):
        return np.empty(0, f"S{KEY_BYTES}")
    buffer = column.buffers()[1]
    return np.frombuffer(buffer, f"S{KEY_BYTES}", len(column), column.offset * KEY_BYTES).copy()


def as_column(keys: Keys) -> pa.Array:
    """The keys as an Arrow array that shares their memory."""
    return pa.Array.from_buffers(pa.binary(keys.itemsize), len(keys), [None, pa.py_buffer(keys)])


def prefixes_of(keys: Keys) -> KeyPrefixes:
    """The first four bytes of each key, as numbers that sort as the keys do."""
    return keys.astype("S4").view(">u4").astype(np.uint32)


def in_sorted(keys: NDArray[Any], sorted_keys: NDArray[Any]) -> NDArray[np.bool_]:
    """Which of `keys` are in the sorted array `sorted_keys`."""
    return np.searchsorted(sorted_keys, keys, "left") < np.searchsorted(sorted_keys, keys, "right")


@dataclass(frozen=True)
class _SegmentInfo:
    """A summary of a segment, kept so that the segment is read again only when it is needed."""

    prefixes: KeyPrefixes
    """The start of each record's key, sorted. One that matches by chance costs only a read."""
    is_small: bool
    replaces: tuple[str, ...]


class CallLog:
    """Any number of processes may append to one log. An instance may be shared by threads."""

    def __init__(self, folder: Storage) -> None:
        self.folder = folder
        self.damaged: list[str] = []
        """The segments that this instance found damaged and set aside."""
        self._known: dict[str, _SegmentInfo] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[type["CallLog"], tuple[Storage]]:
        return CallLog, (self.folder,)

    def append(self, table: pa.Table, replaces: Sequence[str] = ()) -> str:
        """Write the records as a new segment, and return its name."""
        metadata = {FORMAT_KEY: str(FORMAT), "voirdire.replaces": " ".join(replaces)}
        sink = pa.BufferOutputStream()
        pq.write_table(table.replace_schema_metadata(metadata), sink, compression="zstd")
        content = sink.getvalue().to_pybytes()
        name = f"{time.time_ns() // 1000}-{_checksum(content)}.parquet"
        self.folder.write(f"calls/{name}", content)
        return name

    def read(self, name: str) -> pa.Table | None:
        """The segment's records, or None if it is gone. A damaged one is moved to damaged/."""
        content = self.folder.read(f"calls/{name}")
        with self._lock:
            self._known.pop(name, None)
            if content is None:
                return None
            if not name.endswith(f"-{_checksum(content)}.parquet"):
                self.folder.write(f"damaged/{name}", content)
                self.folder.delete(f"calls/{name}")
                self.damaged.append(name)
                return None
            table = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
            metadata = table.schema.metadata
            check_format(int(metadata[FORMAT_KEY.encode()]), f"{self.folder.location}/calls/{name}")
            self._known[name] = _SegmentInfo(
                prefixes=np.sort(prefixes_of(keys_of(table))),
                is_small=len(content) < _SMALL_BYTES and len(table) < _MERGED_ROWS,
                replaces=tuple(metadata[b"voirdire.replaces"].decode().split()),
            )
        for added in list(SCHEMA)[table.num_columns :]:
            table = table.append_column(added, pa.nulls(len(table), added.type))
        return table.replace_schema_metadata()

    def find(self, sorted_keys: Keys) -> Iterator[pa.Table]:
        """Yield every record of these keys, one segment at a time. A record may come twice."""
        for table in self.find_by_prefix(prefixes_of(sorted_keys)):
            if (wanted := in_sorted(keys_of(table), sorted_keys)).any():
                yield table.filter(wanted)

    def find_by_prefix(
        self, prefixes: KeyPrefixes, visited: set[str] | None = None
    ) -> Iterator[pa.Table]:
        """
        Like `find`, for every key that starts with one of these sorted prefixes.
        Segments in `visited` are skipped, and the rest are added to it.
        """
        visited = set() if visited is None else visited
        # The listing is repeated because another process may merge segments meanwhile.
        while names := [name for name in self._names() if name not in visited]:
            visited.update(names)
            vanished = False
            for name in names:
                known = self._known.get(name)
                if known and not in_sorted(*sorted((known.prefixes, prefixes), key=len)).any():
                    continue
                if (table := self.read(name)) is None:
                    vanished = True
                elif (wanted := in_sorted(prefixes_of(keys_of(table)), prefixes)).any():
                    yield table.filter(wanted)
            if not vanished:
                return

    def summarise(self, summary: Callable[[pa.Table], T]) -> list[T]:
        """Apply `summary` to each segment, so that every record is seen exactly once."""
        with self._lock:
            tables = ((name, self.read(name)) for name in self._names())
            found = {name: summary(table) for name, table in tables if table is not None}
            self._drop_replaced()
            return [each for name, each in found.items() if name in self._known]

    def compact(self, at_least: int, visited: set[str] | None = None) -> None:
        """
        Merge the small segments that this instance has read, if there are that many.
        A merged segment is added to `visited` if all of its parts were in it.
        """
        with self._lock:
            if sum(each.is_small for each in self._known.values()) < at_least:
                return
            self._drop_replaced()
            small = sorted(name for name, each in self._known.items() if each.is_small)
            rows = np.cumsum([len(self._known[name].prefixes) for name in small]) // _MERGED_ROWS
            for part in np.unique(rows):
                group = compress(small, rows == part)
                tables = {name: table for name in group if (table := self.read(name)) is not None}
                if len(tables) > 1:
                    # The merged segment names those that it replaces, so a crash between
                    # writing it and deleting them counts nothing twice.
                    merged = self.append(pa.concat_tables(tables.values()), list(tables))
                    self.read(merged)
                    self._drop_replaced()
                    if visited is not None and visited >= tables.keys():
                        visited.add(merged)

    def _drop_replaced(self) -> None:
        replaced = {name for each in self._known.values() for name in each.replaces}
        for name in replaced & self._known.keys():
            self.folder.delete(f"calls/{name}")
            del self._known[name]

    def _names(self) -> list[str]:
        return sorted(name for name in self.folder.names("calls") if _NAME.fullmatch(name))


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
