"""Running a sweep on Ray."""

import asyncio
import logging
import os
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from voirdire.cluster.connect import is_connected, ray_session
from voirdire.cluster.progress_line import ProgressLine
from voirdire.config.sweep import Sweep
from voirdire.engine.coordinator import Coordinator
from voirdire.engine.progress import Observer
from voirdire.pipeline.inputs import SweepInputs
from voirdire.pipeline.run import RunOptions, open_coordinator, run_pipeline
from voirdire.report.model import Report
from voirdire.store.output import open_output
from voirdire.store.storage import Storage
from voirdire.studies.registry import probe_warnings

LOG = logging.getLogger("voirdire")
_INTERRUPTED = "Interrupted. Replies in flight are awaited; interrupt again to abandon them."


def run_sweep(
    sweep: Sweep | str | os.PathLike[str],
    out: str | os.PathLike[str],
    address: str | None = None,
    *,
    metrics_port: int | None = None,
    pilot: int | None = None,
    retry_failed: bool = False,
    cancel_batches: bool = False,
    progress: bool | None = None,
) -> Report:
    """
    Run or resume a sweep into the folder or bucket `out`, and return its report.

    It uses the Ray that this process is on, or joins the one at `address`, or else starts a
    private one. `report.run.state` says whether the sweep is complete. Raises InputError, after
    no more than preflight's calls, if the sweep file, its data, a key or a model is wrong, and
    before any call if its results would replace a file of the user's.

    `metrics_port`, `pilot`, `retry_failed` and `cancel_batches` are the options of `voirdire run`.
    `progress` shows a line on standard error. The default is to show it in a notebook.
    """
    inputs, options = SweepInputs.read(sweep), RunOptions(pilot, retry_failed, cancel_batches)
    is_shown = _is_in_event_loop() if progress is None else progress
    observer = ProgressLine() if is_shown else Observer()
    return run_inputs(inputs, out, address, observer, metrics_port, options=options)


def _is_in_event_loop() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False


def run_inputs(
    inputs: SweepInputs,
    out: str | os.PathLike[str],
    address: str | None,
    observer: Observer,
    metrics_port: int | None = None,
    note: Callable[[str], None] = LOG.warning,
    options: RunOptions | None = None,
) -> Report:
    is_private = check_before_start(inputs, address, note)
    inputs.check_folder(Storage(out))
    with open_output(out) as output, ray_session(address):
        # Ray reads its settings on import, so nothing that imports it comes before `ray_session`.
        from voirdire.actors.backend import RayBackend

        with published(is_private, observer, metrics_port, note) as publisher:
            coordinator = open_coordinator(inputs.sweep, output, RayBackend(), publisher)
            return drive(coordinator, partial(run_pipeline, inputs, coordinator, options))


def check_before_start(
    inputs: SweepInputs, address: str | None, note: Callable[[str], None]
) -> bool:
    """Check what needs no Ray, and return whether the run will start a private one."""
    is_private = not address and not is_connected()
    if is_private:
        inputs.check_keys()
    for warning in probe_warnings(inputs.sweep, inputs.lineage, inputs.candidates):
        note(warning)
    return is_private


def published(
    is_private: bool,
    observer: Observer,
    metrics_port: int | None = None,
    note: Callable[[str], None] = LOG.warning,
) -> AbstractContextManager[Observer]:
    """Return an observer that also serves the metrics. Ray must have been started."""
    from voirdire.cluster.status import publish_locally, publish_to_cluster

    if is_private:
        return publish_locally(observer, metrics_port, note)
    return publish_to_cluster(observer, metrics_port)


def drive(coordinator: Coordinator, run: Callable[[], Coroutine[Any, Any, Report]]) -> Report:
    """Run a sweep to its end, or until a signal stops it."""
    from voirdire.cluster.nodes import check_nodes

    check_nodes(coordinator.storage.output.run_token)
    # A thread of its own lets this work in a notebook, where an event loop is running.
    with ThreadPoolExecutor(1) as thread, _stopped_by_signals(coordinator):
        return thread.submit(asyncio.run, run()).result()


@contextmanager
def _stopped_by_signals(coordinator: Coordinator) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def stop(*_: object) -> None:
        coordinator.stop(_INTERRUPTED)

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
