"""The simulated provider's batches and files, whichever API they came through."""

import itertools
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from voirdire.simulation.config import BatchSettings
from voirdire.simulation.inference import Request, count_tokens
from voirdire.simulation.wire_formats import WIRE_FORMATS, Json, WireFormat


@dataclass
class StoredFile:
    name: str
    content: bytes


@dataclass
class SimulatedBatch:
    id: str
    api: str
    label: str | None
    model: str
    """The model, where the API names it for the whole batch."""
    requests: dict[str, Json]
    input_file: str | None
    created_at: float = field(default_factory=time.time)
    state: str = "running"
    results: dict[str, tuple[int, Json]] = field(default_factory=dict)
    """The status and body of each finished request, in a shuffled order."""
    queue_was_full: bool = False
    result_files: dict[str, str] = field(default_factory=dict)

    def call(self, row_id: str) -> Request:
        return WIRE_FORMATS[self.api].parse(self.requests[row_id], self.model)


class BatchQueue:
    """Runs each batch when its time is up. Like a real provider, it never detects a repeat."""

    def __init__(self, answer: Callable[[WireFormat, Request, Json], tuple[int, Json]]) -> None:
        self._answer, self.settings = answer, BatchSettings()
        self._ids = itertools.count(1)
        self.clear()

    def clear(self) -> None:
        self.batches: dict[str, SimulatedBatch] = {}
        self.files: dict[str, StoredFile] = {}
        self._odd_endings = 0

    def store(self, name: str, content: bytes) -> str:
        file_id = f"file-{next(self._ids)}"
        self.files[file_id] = StoredFile(name, content)
        return file_id

    def create(
        self, api: str, label: str | None, model: str, requests: dict[str, Json], file: str | None
    ) -> SimulatedBatch:
        """Add a batch. One that overfills the queue fails at once."""
        batch = SimulatedBatch(f"batch-{next(self._ids)}", api, label, model, requests, file)
        self.batches[batch.id] = batch
        limit = self.settings.queued_tokens
        if (
            limit is not None
            and self._queued_tokens(batch.call(next(iter(requests))).model) > limit
        ):
            batch.state, batch.queue_was_full = "failed", True
        return batch

    def advance(self) -> None:
        """End the batches whose time is up."""
        for batch in self.batches.values():
            if batch.state == "running" and time.time() >= batch.created_at + self.settings.seconds:
                odd = self.settings.ending != "completed"
                self._odd_endings += odd
                is_due = self._odd_endings <= self.settings.ending_times
                self.end(batch, self.settings.ending if is_due else "completed")

    def end(self, batch: SimulatedBatch, state: str) -> None:
        if batch.state != "running":
            return
        share = 1.0 if state == "completed" else self.settings.finished_share
        if batch.api == "gemini" and state != "completed":
            share = 0.0  # Gemini promises no results for such a batch.
        finished = random.Random(0).sample(list(batch.requests), int(share * len(batch.requests)))
        for row_id in finished:
            request = (batch.call(row_id), batch.requests[row_id])
            batch.results[row_id] = self._answer(WIRE_FORMATS[batch.api], *request)
        batch.state = state

    def newest_first(self, api: str) -> list[SimulatedBatch]:
        return [batch for batch in reversed(self.batches.values()) if batch.api == api]

    def _queued_tokens(self, model: str) -> int:
        running = (batch for batch in self.batches.values() if batch.state == "running")
        calls = (batch.call(row_id) for batch in running for row_id in batch.requests)
        return sum(count_tokens(call.prompt) for call in calls if call.model == model)
