"""The latest status of every sweep. It is only a view, so losing it loses no data."""

import threading
import time
from collections.abc import Callable
from copy import deepcopy
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from voirdire.engine.progress import ModelProgress
from voirdire.metrics.status_update import ReportSummary, RequestStats, Spend, StatusUpdate
from voirdire.metrics.watch import WatchUpdate

State = Literal["running", "silent", "complete", "incomplete"]

SILENT_S = 30.0
EXPIRY_S = 3600.0
MAX_ENDED = 50
WATCH_EXPIRY_S = 35 * 86_400.0
"""A watch outlasts its runs, so that one which has gone quiet can be seen."""


class SweepStatus(BaseModel):
    """The progress of a sweep."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    id: str
    name: str
    state: State
    """`silent` means that the run stopped reporting before it ended, so it was probably killed."""
    stage: str
    planned: int
    """The calls planned in the stages so far."""
    done: int
    """Calls with a final outcome, good or bad."""
    failed: int
    seconds_left: float | None
    """The time that the slowest model needs. Null unless all models are making progress."""
    spent_usd: float
    written_off_usd: float
    """The part of `spent_usd` for calls whose cost is unknown, each counted at its maximum."""
    budget_usd: float | None
    workers: int
    simulated: bool
    """Whether any reply came from the simulated provider."""
    has_report: bool
    silent_s: float
    """Seconds since the run last reported."""
    notes: list[str]
    models: list[ModelProgress]


class Snapshot(NamedTuple):
    """A copy of everything in the registry."""

    sweeps: list[tuple[SweepStatus, ReportSummary | None]]
    requests: RequestStats
    spend: Spend | None
    watches: list[WatchUpdate]


class SweepRegistry:
    """Holds the status of sweeps and the service's request counts. It is thread-safe."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._entries: dict[str, tuple[StatusUpdate, float]] = {}
        self._watches: dict[str, tuple[WatchUpdate, float]] = {}
        self._requests = RequestStats()
        self._spend: Spend | None = None
        self._updated_at = clock()

    def post(self, update: StatusUpdate | WatchUpdate) -> bool:
        """Return whether the registry has this revision's report. If not, post it again with it."""
        with self._lock:
            if isinstance(update, WatchUpdate):
                self._watches[update.id] = (update, self._clock())
                return True
            earlier, _ = self._entries.pop(update.progress.id, (None, 0.0))
            if not update.summary and earlier and earlier.revision == update.revision:
                update = StatusUpdate(update.progress, update.revision, earlier.summary)
            self._updated_at = self._clock()
            self._entries[update.progress.id] = (update, self._updated_at)
            self._expire()
            return update.summary is not None

    def count(self, requests: RequestStats, spend: Spend | None = None) -> None:
        """Add a replica's request counts, and record the latest spend on live checks."""
        with self._lock:
            self._updated_at = self._clock()
            self._requests.add(requests)
            self._spend = spend or self._spend

    def sweeps(self) -> list[SweepStatus]:
        return [status for status, _ in self.snapshot().sweeps]

    def report(self, sweep: str) -> bytes | None:
        """Return the sweep's latest report as JSON, if it has one."""
        with self._lock:
            self._expire()
            update, _ = self._entries.get(sweep, (None, 0.0))
        return update.summary.json if update and update.summary else None

    def snapshot(self) -> Snapshot:
        with self._lock:
            self._expire()
            now, entries = self._clock(), sorted(self._entries.items())
            sweeps = [(_status(update, now - at), update.summary) for _, (update, at) in entries]
            watches = [update for update, _ in self._watches.values()]
            return Snapshot(sweeps, deepcopy(self._requests), self._spend, watches)

    def is_idle(self) -> bool:
        """Return whether every sweep and watch has expired and no service is reporting."""
        return self._clock() > self._updated_at + EXPIRY_S and not self.snapshot().watches

    def _expire(self) -> None:
        now = self._clock()
        self._watches = {k: v for k, v in self._watches.items() if now <= v[1] + WATCH_EXPIRY_S}
        ended = 0
        for sweep, (update, at) in reversed(list(self._entries.items())):
            if _state(update, now - at) != "running":
                ended += 1
                if ended > MAX_ENDED or now > at + EXPIRY_S:
                    del self._entries[sweep]


def _state(update: StatusUpdate, silent_s: float) -> State:
    state = update.progress.state
    return "silent" if state == "running" and silent_s > SILENT_S else state


def _status(update: StatusUpdate, silent_s: float) -> SweepStatus:
    progress, state = update.progress, _state(update, silent_s)
    models = [model for model in progress.models if model.stage != "preflight"]
    left = [model.seconds_left for model in models if model.seconds_left is not None]
    has_estimate = state in ("running", "complete") and len(left) == len(models)
    return SweepStatus(
        **dict(progress) | {"state": state, "models": models},
        planned=sum(model.planned for model in models),
        done=sum(model.done for model in models),
        failed=sum(sum(model.statuses.values()) - model.statuses.get("ok", 0) for model in models),
        seconds_left=max(left, default=None) if has_estimate else None,
        simulated=any(model.simulated for model in models),
        has_report=update.summary is not None,
        silent_s=round(silent_s, 1),
    )
