"""Showing how many of a folder's files have been read."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from voirdire.cli.terminal import err

_LOG_INTERVAL_S = 5


@contextmanager
def load_progress() -> Iterator[Callable[[int, int], None]]:
    """Yield a callback that draws a bar on a terminal, and elsewhere prints a line now and then."""
    columns = "Reading files", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    last_line = time.monotonic()
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        task = bar.add_task("", visible=False)

        def update(done: int, total: int) -> None:
            nonlocal last_line
            bar.update(task, completed=done, total=total, visible=1 < total != done)
            if done == 1:
                last_line = time.monotonic()
            elif not err.is_terminal and time.monotonic() - last_line > _LOG_INTERVAL_S:
                last_line = time.monotonic()
                err.print(f"Read {done:,} of {total:,} files.")

        yield update
