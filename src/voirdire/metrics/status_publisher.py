"""Publishes a run's status to the sweep registry. This can neither slow the run nor fail it."""

import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from voirdire.engine.progress import Observer, Progress
from voirdire.metrics.status_update import ReportSummary, StatusUpdate
from voirdire.metrics.watch import WatchUpdate
from voirdire.report.watch import Watch

if TYPE_CHECKING:
    from voirdire.report.model import Report

_HEARTBEAT_S = 1.0
_LAST_POST_S = 20.0


class StatusPublisher(Observer):
    """Forwards every update to `observer`, and posts the latest one from a background thread."""

    wants_reports = True

    def __init__(
        self, post: Callable[[StatusUpdate | WatchUpdate], bool], observer: Observer
    ) -> None:
        self._post, self._observer = post, observer
        self._progress: Progress | None = None
        self._report: tuple[str, Report | None] = (uuid.uuid4().hex, None)
        self._posted_revision = ""
        self._watch: WatchUpdate | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_posting, daemon=True)
        self._thread.start()

    def progress(self, progress: Progress) -> None:
        self._progress = progress
        self._observer.progress(progress)

    def report(self, report: "Report") -> None:
        self._report = (uuid.uuid4().hex, report)
        self._observer.report(report)

    def watch(self, watch: Watch) -> None:
        self._watch = WatchUpdate.of(watch)
        self._observer.watch(watch)

    def close(self) -> None:
        """Wait a bounded time for the final status to be posted."""
        self._closing.set()
        self._thread.join(_LAST_POST_S)

    def _keep_posting(self) -> None:
        # The heartbeat continues during a long report, so silence means that the run has died.
        while not self._closing.wait(_HEARTBEAT_S):
            self._post_latest()
        for _ in range(3):
            if self._post_latest():
                return

    def _post_latest(self) -> bool:
        """Post the status, with the report if the registry lacks it. Return whether that worked."""
        # Reading in this order ensures that a complete sweep is posted with its final report.
        progress = self._progress
        revision, report = self._report
        with suppress(Exception):
            if self._watch:
                self._post(self._watch)
            if progress is None:
                return True
            is_new = report is not None and revision != self._posted_revision
            if (is_new or not self._post(StatusUpdate(progress, revision))) and report:
                self._post(StatusUpdate(progress, revision, ReportSummary.of(report)))
            self._posted_revision = revision
            return True
        return False
