"""A stage: a set of calls to make, and how their replies become a table."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
from numpy.typing import NDArray

from voirdire.engine.prefixes import MIN_BYTES, LongPrefix, PrefixCounter, Prefixes, long_prefixes
from voirdire.providers.call import CHARS_PER_TOKEN, Failure, Prompt, Reply, Target
from voirdire.store.call_log import KEY_BYTES, Keys, Record, in_sorted, record

ParsedReply = tuple[float | str | None, ...]
Rows = NDArray[np.signedinteger[Any]]
"""Row numbers of a stage."""

_CHAT_TEMPLATE_TOKENS = 64
"""An allowance for the tokens that a server's chat template adds to a prompt."""


def rows_where(rows: Rows, is_kept: NDArray[np.bool_]) -> Rows:
    """Return `rows[is_kept]`, without a copy if that is all of them."""
    return rows if is_kept.all() else rows[is_kept]


class Stage(ABC):
    """
    One step of a sweep, with one call for each row.

    Rows are called in order, so any prefix of them should be a fair sample. Prompts are made on
    demand and never kept. A stage is pickled once for all workers: keep texts in Arrow arrays.
    """

    name: str
    targets: Sequence[Target]
    target_of: NDArray[np.int32]
    """For each row, its index in `targets`."""
    rows: pa.Table
    """The columns that identify each row, `dataset` and `item` among them."""
    cacheable = True
    """Whether it takes replies from the shared cache, and adds its own."""
    is_audited = False
    """Whether its replies are the judgments or scores that the report is about."""
    may_fail = False
    """Whether unusable replies are among its results, and so no reason to halt a model."""
    sample_number = 0
    """Separates its calls from identical ones of other stages, when it needs replies of its own."""

    @property
    @abstractmethod
    def fields(self) -> Mapping[str, type[float] | type[str]]:
        """The columns that `parse` adds."""

    @abstractmethod
    def prompt(self, row: int) -> Prompt: ...

    @abstractmethod
    def parse(self, row: int, reply: Reply) -> ParsedReply | str:
        """Read an `ok` or `truncated` reply into a value for each field, or a failure status."""

    def prefix_ends(self, row: int) -> Sequence[int]:
        """The ends of up to three prefixes that other rows' prompts may have too, in characters."""
        return ()

    def protocol(self, target_index: int) -> str | None:
        """The protocol by which this target gives its verdict, for the report."""
        return None

    def read(self, row: int, reply: Reply) -> tuple[str, ParsedReply]:
        """The row's status and values, given any reply. The values are null unless it is `ok`."""
        parsed = self.parse(row, reply) if reply.status in ("ok", "truncated") else reply.status
        return (parsed, (None,) * len(self.fields)) if isinstance(parsed, str) else ("ok", parsed)


@dataclass(frozen=True)
class CallPlan:
    """A stage, with each row's call key and the size of its prompt."""

    stage: Stage
    keys: Keys
    chars: NDArray[np.int32]
    max_input_tokens: NDArray[np.int32]
    """No tokenizer makes more than one token per byte."""
    earlier_rows: Rows
    earlier_keys: Keys
    """The keys that `earlier_rows` had under other output caps. Whole replies to them are kept."""
    earlier_is_lower: NDArray[np.bool_]
    """For each of those keys, whether its cap is below the present one."""
    prefixes: Prefixes | None = None
    retry_before: int = 0
    """An unusable reply from before this time, in microseconds, does not answer its row."""
    retried: frozenset[int] = frozenset()
    """The rows that have such a reply, once the log has been read."""

    @classmethod
    def of(cls, stage: Stage, retry_before: int = 0) -> "CallPlan":
        digests = [list(map(target.digest, target.earlier_caps)) for target in stage.targets]
        is_lower = [bytes(cap < t.max_tokens for cap in t.earlier_caps) for t in stage.targets]
        current = [target.digest() for target in stage.targets]
        count = len(stage.target_of)
        keys, earlier_keys, earlier_is_lower = bytearray(), bytearray(), bytearray()
        chars, size = np.empty(count, np.int32), np.empty(count, np.int32)
        last, measured, prefixes = None, _measure(""), PrefixCounter(stage.target_of)
        long: list[LongPrefix] | None = None
        for row, target in enumerate(stage.target_of.tolist()):
            if (prompt := stage.prompt(row)) != last:
                last, measured, long = prompt, _measure(prompt), None
            digest, chars[row], size[row] = measured
            if measured[2] > MIN_BYTES and stage.targets[target].pool.prompt_cache:
                long = long_prefixes(prompt, stage.prefix_ends(row)) if long is None else long
                prefixes.add(row, long)
            call = b"%b%d" % (digest, stage.sample_number)
            keys += hashlib.sha256(current[target] + call).digest()[:KEY_BYTES]
            for settings in digests[target]:
                earlier_keys += hashlib.sha256(settings + call).digest()[:KEY_BYTES]
            earlier_is_lower += is_lower[target]
        earlier_counts = np.array(list(map(len, digests)), np.intp)[stage.target_of]
        return cls(
            stage,
            np.frombuffer(bytes(keys), f"S{KEY_BYTES}"),
            chars,
            size,
            np.repeat(np.arange(count), earlier_counts),
            np.frombuffer(bytes(earlier_keys), f"S{KEY_BYTES}"),
            np.frombuffer(bytes(earlier_is_lower), bool),
            prefixes.prefixes(),
            retry_before,
        )

    def all_keys(self) -> Keys:
        """The key of each row, followed by the earlier keys."""
        if not len(self.earlier_keys):
            return self.keys
        return np.concatenate([self.keys, self.earlier_keys])

    def target(self, row: int) -> Target:
        return self.stage.targets[int(self.stage.target_of[row])]

    def record(self, row: int, result: Reply | Failure) -> Record:
        """The call log's record of an attempt at this row."""
        target = self.target(row)
        return record(self.key(row), self.stage.name, target.model, result, target.address)

    def max_cost_usd(
        self, rows: Rows, caps: NDArray[np.int64], in_batches: NDArray[np.bool_] | None = None
    ) -> NDArray[np.float64]:
        """The most that each row can cost under its cap. `in_batches` marks targets."""
        costs, target_of = np.zeros(len(rows)), self.stage.target_of[rows]
        for index in np.flatnonzero(np.bincount(target_of)).tolist():
            own, batch = target_of == index, in_batches is not None and bool(in_batches[index])
            tokens = self.max_input_tokens[rows[own]], caps[own]
            target, may_be_marked = self.stage.targets[index], np.zeros(1, np.bool_)
            if batch and self.prefixes and target.takes_cache_marks:
                may_be_marked = self.prefixes.of_row[rows[own]].any(axis=1)
            costs[own] = target.max_cost(*tokens, batch, may_be_marked)
        return costs

    def key(self, row: int) -> bytes:
        # Indexing a NumPy string would drop trailing zero bytes.
        return self.keys[row : row + 1].tobytes()

    def exceeds_context(self) -> NDArray[np.bool_]:
        """The rows whose prompts would not fit their model's stated context."""
        limits = np.array([target.context_tokens or np.inf for target in self.stage.targets])
        return self.chars / CHARS_PER_TOKEN >= limits[self.stage.target_of]

    def first_of_each_key(self, rows: Rows) -> Rows:
        """Those of `rows` that must be sent, given that identical requests share one call."""
        is_first = ~self._shares_key[rows]
        sharing = np.flatnonzero(~is_first)
        is_first[sharing[np.unique(self.keys[rows[sharing]], return_index=True)[1]]] = True
        return rows_where(rows, is_first)

    @cached_property
    def _shares_key(self) -> NDArray[np.bool_]:
        """Whether each row makes the same request as another."""
        ordered = np.sort(self.keys)
        repeated = ordered[1:][ordered[1:] == ordered[:-1]]
        del ordered
        return in_sorted(self.keys, repeated)


def _measure(prompt: Prompt) -> tuple[bytes, int, int]:
    """A prompt's hash, its length in characters, and the most tokens that it can have."""
    if isinstance(prompt, str):
        encoded = prompt.encode()
        return hashlib.sha256(encoded).digest(), len(prompt), len(encoded) + _CHAT_TEMPLATE_TOKENS
    # No UTF-8 text has the byte 0xFF, so no conversation shares a key with a plain prompt.
    encoded = b"\xff" + orjson.dumps(list(map(tuple, prompt)))
    chars = sum(len(message.content) for message in prompt)
    return hashlib.sha256(encoded).digest(), chars, len(encoded) + _CHAT_TEMPLATE_TOKENS
