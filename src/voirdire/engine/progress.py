"""A run's progress. Every figure is a running total, so only the latest update matters."""

import time
from collections import Counter, deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from voirdire.engine.stage import Stage
from voirdire.engine.workers.messages import WorkResult
from voirdire.engine.workers.retry_queue import Trouble
from voirdire.providers.call import Failure
from voirdire.report.redaction import model_name
from voirdire.report.run import Usage
from voirdire.report.watch import Watch

if TYPE_CHECKING:
    from voirdire.report.model import Report

LATENCY_BOUNDS_S = (0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0)
_RATE_WINDOW_S = 15.0


class ModelProgress(Usage):
    """The progress of one model in one stage."""

    pool: str
    done: int
    """The number of rows with a final status, whether or not it is `ok`."""
    rate: float
    """Rows per second, over the last 15 seconds."""
    seconds_left: float | None
    throttled: int
    """The number of 429 responses in this run."""
    latency_counts: list[int]
    """This run's replies in each bucket of LATENCY_BOUNDS_S, then the slower. Not cumulative."""
    latency_sum: float
    halted: str | None
    """Why the run has stopped calling this model."""
    parked: bool
    """Whether that reason is an account that is out of quota."""
    last_failure: str | None = None
    """The provider's words for the latest failed call, while any row is failing."""
    outage_s: float = 0.0
    """For how long every call has failed, while the run waits for an outage to end."""
    in_batches: int = 0
    """The number of calls in the batches that the run is waiting for."""

    @property
    def halt_word(self) -> str:
        return "parked" if self.parked else "halted"


class Progress(BaseModel):
    """A snapshot of a whole run."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    id: str
    name: str
    state: Literal["running", "complete", "incomplete"]
    stage: str
    models: list[ModelProgress]
    """One entry for each model in each stage so far."""
    spent_usd: float
    """The spend of all runs on this folder. A call of unknown cost counts at its maximum."""
    budget_usd: float | None
    workers: int
    notes: list[str]
    written_off_usd: float = 0.0
    """The part of `spent_usd` for calls of unknown cost."""

    @property
    def current(self) -> list[ModelProgress]:
        return [each for each in self.models if each.stage == self.stage]

    @property
    def notes_and_halts(self) -> list[str]:
        halted = (each for each in self.current if each.halted)
        return [*self.notes, *(f"{m.model} is {m.halt_word}: {m.halted}" for m in halted)]


class Observer:
    """Subclass this to follow a run. Its methods run on the event loop, so they must be quick."""

    wants_reports = False
    """Whether provisional reports should be computed. It may change while the sweep runs."""

    def progress(self, progress: Progress) -> None:
        pass

    def report(self, report: "Report") -> None:
        pass

    def watch(self, watch: Watch) -> None:
        pass


class ThroughputMeter:
    """Measures the call rates and latencies of one stage."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        count = len(stage.targets)
        self._latency_counts = np.zeros((count, len(LATENCY_BOUNDS_S) + 1), int)
        self._latency_sum = [0.0] * count
        self._throttled: Counter[int] = Counter()
        self.troubles: dict[str, Trouble | None] = {}
        """What is going wrong with each model's calls. The scheduler keeps this up to date."""
        self.in_batches: Counter[str] = Counter()
        self._history: deque[tuple[float, list[int]]] = deque()

    def observe(self, result: WorkResult) -> None:
        for target_index, seconds in result.latencies.items():
            buckets = np.searchsorted(LATENCY_BOUNDS_S, seconds)
            np.add.at(self._latency_counts[target_index], buckets, 1)
            self._latency_sum[target_index] += sum(seconds)
        throttled = [row for row, failure in result.failed if failure.kind == "throttled"]
        self._throttled.update(self._stage.target_of[throttled].tolist())

    def read(self, usage: Sequence[Usage], halted: dict[str, Failure]) -> list[ModelProgress]:
        now = time.monotonic()
        done = [sum(each.statuses.values()) - each.statuses.get("error", 0) for each in usage]
        self._history.append((now, done))
        while len(self._history) > 2 and self._history[0][0] < now - _RATE_WINDOW_S:
            self._history.popleft()
        then, done_then = self._history[0]
        models = []
        for target_index, each in enumerate(usage):
            rate = max(0, done[target_index] - done_then[target_index]) / max(now - then, 0.5)
            left, failure = each.planned - done[target_index], halted.get(each.model)
            trouble = self.troubles.get(each.model)
            versions = {model_name(name): n for name, n in each.versions.items()}
            models.append(
                ModelProgress(
                    **dict(each) | {"versions": versions},
                    pool=self._stage.targets[target_index].pool_name,
                    done=done[target_index],
                    rate=rate,
                    seconds_left=0.0 if not left else left / rate if rate and not failure else None,
                    throttled=self._throttled[target_index],
                    latency_counts=self._latency_counts[target_index].tolist(),
                    latency_sum=self._latency_sum[target_index],
                    last_failure=trouble.message if trouble else None,
                    outage_s=trouble.outage_s if trouble else 0.0,
                    in_batches=self.in_batches[each.model],
                    halted=failure.message if failure else None,
                    parked=failure is not None and failure.kind == "quota_exhausted",
                )
            )
        return models
