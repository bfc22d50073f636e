"""A stage's results: the parsed reply and the status of each row."""

from collections import Counter
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from voirdire.engine.budget.repricing import Repricer
from voirdire.engine.budget.working_caps import ReplyLengths
from voirdire.engine.stage import CallPlan, Rows
from voirdire.providers.call import Reply
from voirdire.report.run import Usage
from voirdire.store.call_log import CallLog, as_column, keys_of, prefixes_of, replies_of

SIMULATED = "simulated/"
"""The prefix of the simulated provider's model versions."""

FEW_FAILED = 0.1
"""The share of rows that may lack a reply, with the rows and not the model to blame."""

_PENDING, _ERROR, _OK = 0, 1, 2
_SUMMED_ROWS = 2**16
_DECODED_RECORDS = 2**12
"""This many records at a time become Python objects, which are far larger than their columns."""


class StageStatus(NamedTuple):
    """A stage's state, according to everything in the call log."""

    unanswered: Rows
    failed: Rows
    """Those of the unanswered rows that were called."""
    rejected: Rows
    """Those of the failed rows whose requests the provider found fault with."""
    truncated: Rows
    cut_off: Rows
    """The rows with a reply that reached a working cap."""
    retried: frozenset[int]
    lengths: list[ReplyLengths]
    usage: list[Usage]
    damaged: list[str]
    """The segments that failed their checksum."""

    def unanswered_before(self, stop: int | None) -> Rows:
        return self.unanswered if stop is None else self.unanswered[self.unanswered < stop]

    def has_reached(self, stop: int) -> bool:
        """Whether every row before `stop` was called, and no more than a few of them failed."""
        failed = len(self.failed[self.failed < stop])
        return len(self.unanswered_before(stop)) == failed and failed <= FEW_FAILED * stop


def stage_table(calls: CallPlan, parsed: pa.Table) -> pa.Table:
    """
    The rows that have been called, with the stage's fields, a key and a status. The plan's own
    columns are joined here, so that they are neither copied nor sent between processes.
    """
    table = calls.stage.rows.slice(0, len(parsed))
    for name in calls.stage.fields:
        table = table.append_column(name, parsed[name])
    keys = parsed["call"] if len(calls.earlier_keys) else as_column(calls.keys[: len(parsed)])
    table = table.append_column("call", keys)
    table = table.append_column("status", status := parsed["status"].cast(pa.string()))
    is_called = pc.not_equal(status, "pending")
    return table if pc.all(is_called).as_py() else table.filter(is_called)


class StageResults:
    """
    Accumulates records of the call log, which may come in any order and more than once.

    A row with several replies takes the earliest usable one, or else the latest, so that every
    reader agrees. All of them count towards its usage.
    """

    def __init__(self, calls: CallPlan) -> None:
        self._calls, count, self._all_keys = calls, len(calls.keys), calls.all_keys()
        prefixes = prefixes_of(self._all_keys)
        self._order = np.argsort(prefixes, kind="stable").astype(np.int32)
        self.ordered_prefixes = prefixes[self._order]
        """The starts of the keys, sorted. They take a quarter of the room of a sorted copy."""
        self._statuses = {"pending": _PENDING, "error": _ERROR, "ok": _OK}
        self._status = np.zeros(count, np.int8)
        self._versions: dict[str | None, int] = {None: 0}
        self._version = np.zeros(count, np.int32)
        self._key = calls.keys.copy() if len(calls.earlier_keys) else calls.keys
        self._at = np.zeros(count, np.int64)
        """The key and the time of the reply that each row has taken."""
        self._not_taken: set[tuple[int, int]] = set()
        """The row and the time of every other record that has been counted."""
        self._rejected, self._cut_off = np.zeros((2, count), bool)
        self.lengths = [ReplyLengths() for _ in calls.stage.targets]
        self._repricer = Repricer(calls.stage.targets)
        self._retried: set[int] = set()
        """The rows with an unusable reply from before the plan's `retry_before`."""
        self._tokens = np.zeros((2, count), np.int32)
        self._cost = np.zeros(count)
        self._prompt_cache = np.zeros((len(calls.stage.targets), 2))
        """For each target, the tokens read from the provider's cache, and the dollars saved."""
        self._cached = np.zeros(count, bool)
        self._values: list[NDArray[Any]] = [
            np.full(count, np.nan) if kind is float else np.full(count, None, object)
            for kind in calls.stage.fields.values()
        ]
        self.added_segments: set[str] = set()
        """The segments whose records have been added, which need not be read again."""
        self._status[calls.exceeds_context()] = self._code("too_long")

    def add_records(self, records: pa.Table) -> None:
        for start in range(0, len(records), _DECODED_RECORDS):
            self._add_records(records.slice(start, _DECODED_RECORDS))

    def _add_records(self, records: pa.Table) -> None:
        keys, count = keys_of(records), len(self._status)
        prefixes = prefixes_of(keys)
        starts = np.searchsorted(self.ordered_prefixes, prefixes, "left").tolist()
        stops = np.searchsorted(self.ordered_prefixes, prefixes, "right").tolist()
        columns = (records["at"].cast(pa.int64()), records["cached"], records["failure"])
        added_usd = self._repricer.added_usd(records).tolist()
        rest = (each.to_pylist() for each in columns)
        details = zip(replies_of(records), added_usd, *rest, strict=True)
        for key, start, stop, detail in zip(keys, starts, stops, details, strict=True):
            reply, added, at, cached, failure = detail
            places = [p for p in self._order[start:stop].tolist() if self._all_keys[p] == key]
            for place in places:
                row = place if place < count else int(self._calls.earlier_rows[place - count])
                if at == self._at[row] or (row, at) in self._not_taken:
                    continue
                # Rows that share a call share its bill, which goes on the first of them.
                if place == places[0]:
                    self._add_usage(row, reply, added)
                if failure == "cut_off":
                    self._cut_off[row] = True
                elif reply.status == "error" and place < count:
                    self._status[row] = max(self._status[row], _ERROR)
                    self._rejected[row] |= failure == "bad_request"
                if reply.status != "error" and self._take(row, reply, at, place - count):
                    self._cached[row] = cached
                    if self._key is not self._calls.keys:
                        self._key[row] = key
                elif reply.status != "error" or reply.cost_usd or reply.output_tokens:
                    self._not_taken.add((row, at))

    def unanswered(self) -> Rows:
        """The rows still to call. Those that failed before come last, so as not to block others."""
        rows = [np.flatnonzero(self._status == each) for each in (_PENDING, _ERROR)]
        return np.concatenate(rows, dtype=np.int32)

    def status(self, damaged: list[str]) -> StageStatus:
        return StageStatus(
            unanswered=self.unanswered(),
            failed=np.flatnonzero(self._status == _ERROR),
            rejected=np.flatnonzero(self._rejected & (self._status == _ERROR)),
            truncated=np.flatnonzero(self._status == self._code("truncated")),
            cut_off=np.flatnonzero(self._cut_off),
            retried=frozenset(self._retried),
            lengths=self.lengths,
            usage=self.usage(),
            damaged=damaged,
        )

    def replies(self, rows: Rows, log: CallLog) -> dict[int, tuple[str, Reply]]:
        """The status and the stored reply of each of these rows that has one."""
        stored: dict[tuple[bytes, int], Reply] = {}
        for records in log.find(np.unique(self._key[rows])):
            places = zip(keys_of(records), records["at"].cast(pa.int64()).to_pylist(), strict=True)
            stored |= zip(places, replies_of(records), strict=True)
        statuses = list(self._statuses)
        return {
            row: (statuses[self._status[row]], reply)
            for row in rows.tolist()
            if (reply := stored.get((self._key[row], int(self._at[row]))))
        }

    def parsed(self, stop: int | None = None) -> pa.Table:
        """
        What the replies add to each row before `stop`, for `stage_table`. It shares this object's
        memory, and so holds only until more records are added.
        """
        columns, fields = {}, self._calls.stage.fields
        for (name, kind), values in zip(fields.items(), self._values, strict=True):
            arrow_type = pa.float64() if kind is float else pa.large_string()
            columns[name] = pa.array(values[:stop], arrow_type, from_pandas=True)
        if self._key is not self._calls.keys:
            columns["call"] = as_column(self._key[:stop])
        status = pa.DictionaryArray.from_arrays(self._status[:stop], list(self._statuses))
        return pa.table(columns | {"status": status})

    def table(self) -> pa.Table:
        """The `stage_table` of the rows so far, which later records do not change."""
        return stage_table(self._calls, deepcopy(self.parsed()))

    def usage(self, stop: int | None = None) -> list[Usage]:
        """The usage of the rows before `stop`, with one entry for each target, in order."""
        stage = self._calls.stage
        size, target_of = len(stage.targets), stage.target_of[:stop]
        by_status, by_version = (
            np.zeros((size, len(names)), np.int64) for names in (self._statuses, self._versions)
        )
        sums = np.zeros((6, size))
        # A part at a time, because NumPy would widen a copy of each whole column.
        for start in range(0, len(target_of), _SUMMED_ROWS):
            part = slice(start, min(start + _SUMMED_ROWS, len(target_of)))
            targets, is_cached = target_of[part].astype(np.intp), self._cached[part]
            for grid, codes in (by_status, self._status), (by_version, self._version):
                cells = targets * grid.shape[1] + codes[part]
                grid += np.bincount(cells, minlength=grid.size).reshape(grid.shape)
            tokens = self._tokens[:, part]
            columns = (is_cached, self._cost[part], *tokens, *(tokens * is_cached))
            for total, column in zip(sums, columns, strict=True):
                np.add.at(total, targets, np.asarray(column, float))

        def counts(grid: NDArray[np.int64], names: list[Any]) -> list[Counter[str]]:
            return [+Counter(dict(zip(names[1:], row[1:], strict=True))) for row in grid.tolist()]

        statuses = counts(by_status, list(self._statuses))
        versions = counts(by_version, list(self._versions))
        planned, (cached, cost, inputs, outputs, *cached_tokens) = by_status.sum(axis=1), sums
        return [
            Usage(
                stage=stage.name,
                model=target.model,
                audited=stage.is_audited,
                protocol=stage.protocol(i),
                planned=int(planned[i]),
                statuses=dict(sorted(statuses[i].items())),
                cached=int(cached[i]),
                input_tokens=int(inputs[i]),
                output_tokens=int(outputs[i]),
                cost_usd=cost[i] if target.price or cost[i] else None,
                saved_usd=target.cost(
                    cached_tokens[0][i], cached_tokens[1][i], target.pool.mode == "batch"
                ),
                cache_read_tokens=int(self._prompt_cache[i, 0]),
                prompt_cache_saved_usd=self._prompt_cache[i, 1],
                versions=dict(sorted(versions[i].items())),
                simulated=any(version.startswith(SIMULATED) for version in versions[i]),
            )
            for i, target in enumerate(stage.targets)
        ]

    def _add_usage(self, row: int, reply: Reply, added_usd: float) -> None:
        self._tokens[0, row] += reply.input_tokens or 0
        self._cost[row] += (reply.cost_usd or 0.0) + added_usd
        index = self._calls.stage.target_of[row]
        if reply.cache_read_tokens or reply.prompt_cache_saved_usd:
            self._prompt_cache[index] += (
                reply.cache_read_tokens or 0,
                reply.prompt_cache_saved_usd or 0,
            )
        if tokens := reply.output_tokens:
            self._tokens[1, row] += tokens
            self.lengths[index].add(tokens)

    def _take(self, row: int, reply: Reply, at: int, earlier: int) -> bool:
        """
        Make the reply the row's result, unless the row has a better one or is to be redone.
        `earlier` is the index of its key among the earlier ones, or else negative.
        """
        status, values = self._calls.stage.read(row, reply)
        if status == "ok":
            is_better = self._status[row] != _OK or at < self._at[row]
        else:
            if is_old := at < self._calls.retry_before:
                self._retried.add(row)
            redo = is_old or (earlier >= 0 and self._may_be_cured(reply, earlier))
            is_better = not redo and self._status[row] != _OK and at > self._at[row]
        if not is_better:
            return False
        if self._at[row]:
            self._not_taken.add((row, int(self._at[row])))
        self._status[row], self._at[row] = self._code(status), at
        for column, value in zip(self._values, values, strict=True):
            column[row] = value
        self._version[row] = self._versions.setdefault(reply.version, len(self._versions))
        return True

    def _may_be_cured(self, reply: Reply, earlier: int) -> bool:
        """A lower cap may have truncated it, and a higher one left no room for its prompt."""
        is_lower = self._calls.earlier_is_lower[earlier]
        return reply.status == ("truncated" if is_lower else "too_long")

    def _code(self, status: str) -> int:
        return self._statuses.setdefault(status, len(self._statuses))
