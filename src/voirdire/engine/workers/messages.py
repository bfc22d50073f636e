"""The messages between the coordinator and a worker, exchanged a few times a second."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from voirdire.providers.call import Failure


@dataclass
class WorkRequest:
    """New work for a worker. A target index is a position in the stage's `targets`."""

    rows: dict[int, list[int]] = field(default_factory=dict)
    """The rows to call, by target index."""
    caps: dict[int, int] = field(default_factory=dict)
    """The working cap of each of those rows that has one."""
    marks: dict[int, tuple[int, ...]] = field(default_factory=dict)
    """The ends of the prefixes to cache, for each of those rows that has any."""
    recall: list[int] = field(default_factory=list)
    """The target indexes whose unsent rows should be handed back."""
    hurry: bool = False
    """Whether to report sooner, because other calls are waiting for the money that is reserved."""


class Answer(NamedTuple):
    """A reply that is in the store."""

    row: int
    cost_usd: float | None
    output_tokens: int | None
    is_cut_off: bool
    """Whether it reached a working cap, so that the row must be sent again."""


@dataclass
class WorkResult:
    """A worker's report. Each assigned row comes back exactly once: answered, failed or unsent."""

    answered: list[Answer] = field(default_factory=list)
    failed: list[tuple[int, Failure]] = field(default_factory=list)
    unsent: list[int] = field(default_factory=list)
    segments: list[str] = field(default_factory=list)
    """The call log segments that were written."""
    queued: dict[int, int] = field(default_factory=dict)
    """The number of rows that are waiting for a permit, by target index."""
    room: dict[int, int] = field(default_factory=dict)
    """The number of further rows that it wants, by target index."""
    halted: dict[int, Failure] = field(default_factory=dict)
    """Why a model's replies are not worth paying for, by target index."""
    latencies: dict[int, list[float]] = field(default_factory=dict)
    """The seconds that each reply took, by target index."""
    started: Counter[int] = field(default_factory=Counter)
    """The number of calls that were sent, by target index."""
    notes: set[str] = field(default_factory=set)
    busy: float = 0.0
    """The share of a core that the worker used."""
    store_error: str | None = None
    """Why the store cannot be written, for as long as that lasts."""
