"""Running a watch on Ray: one round, or a round in every period."""

import os
import time
from collections.abc import Callable, Generator
from contextlib import suppress

from voirdire.cluster.connect import ray_session
from voirdire.cluster.run import LOG, check_before_start, drive, published
from voirdire.config.sweep import Sweep
from voirdire.engine.progress import Observer
from voirdire.errors import VoirdireError
from voirdire.pipeline.inputs import SweepInputs
from voirdire.pipeline.watch import Interrupted, RoundResult, accept_baseline, run_round
from voirdire.pipeline.watch_folder import WatchFolder
from voirdire.report.watch import Watch

_POLL_S = 10.0
"""How often a waiting watch reads its folder, in which a new baseline may have been accepted."""
_RETRY_S = 600.0


def watch_sweep(
    sweep: Sweep | str | os.PathLike[str],
    out: str | os.PathLike[str],
    address: str | None = None,
    *,
    metrics_port: int | None = None,
) -> RoundResult:
    """
    Judge the sweep afresh, add that round to the watch in `out`, and compare it with the baseline.

    It finds Ray and raises as `run_sweep` does. An outage raises nothing: the result's
    `round.state` is then `failed`.
    """
    [result] = watch_rounds(sweep, out, address, Observer(), metrics_port)
    return result


def accept_round(out: str | os.PathLike[str], address: str | None = None) -> Watch:
    """Make the watch's last complete round its baseline, and tell the cluster at `address`."""
    watch = accept_baseline(WatchFolder(out))
    if address:
        with ray_session(address), published(False, Observer()) as publisher:
            publisher.watch(watch)
    return watch


def watch_rounds(
    source: Sweep | str | os.PathLike[str],
    out: str | os.PathLike[str],
    address: str | None,
    observer: Observer,
    metrics_port: int | None = None,
    note: Callable[[str], None] = LOG.warning,
    every_s: float | None = None,
) -> Generator[RoundResult, None, None]:
    """Yield one round or, with `every_s`, each round as it falls due."""
    inputs, folder = SweepInputs.read(source), WatchFolder(out)
    is_private = check_before_start(inputs, address, note)
    folder.check()
    with ray_session(address), published(is_private, observer, metrics_port, note) as publisher:
        from voirdire.actors.backend import RayBackend

        if every_s is None:
            yield run_round(inputs, folder, RayBackend(), publisher, drive)
            return
        not_before = 0.0
        while True:
            _wait_until_due(folder, every_s, not_before, publisher)
            try:
                inputs = SweepInputs.read(source)
                yield run_round(inputs, folder, RayBackend(), publisher, drive, every_s)
            except VoirdireError as error:
                # A watch that has worked outlasts a bad edit or a full disk, and goes quiet.
                if isinstance(error, Interrupted) or not folder.state(inputs.sweep.name).rounds:
                    raise
                note(f"This round is put off: {error}")
                not_before = time.time() + min(every_s, _RETRY_S)


def _wait_until_due(
    folder: WatchFolder, every_s: float, not_before: float, publisher: Observer
) -> None:
    """The schedule comes from the folder, so a restart neither repeats nor delays a round."""
    due = not_before
    while True:
        with suppress(VoirdireError):
            if watch := folder.stored():
                publisher.watch(watch.model_copy(update={"every_s": every_s}))
                if watch.rounds and not watch.open_since:
                    due = max(not_before, watch.rounds[-1].started.timestamp() + every_s)
        if (left := due - time.time()) <= 0:
            return
        time.sleep(min(left, _POLL_S))
