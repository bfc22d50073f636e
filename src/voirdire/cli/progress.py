"""Progress on standard error: a live table on a terminal, and periodic lines in a log."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from voirdire.cli.terminal import duration, err, say, warn
from voirdire.engine.progress import ModelProgress, Observer, Progress
from voirdire.report.formatting import printable

_LOG_EVERY_S = 10.0


class ProgressDisplay(Observer):
    """Shows a run's progress and notes, within `shown`."""

    _live: Live
    _logged_at: float
    _noted: set[str]

    @contextmanager
    def shown(self, at_first: str = "Starting...") -> Iterator[None]:
        self._live = Live(Text(at_first), console=err, auto_refresh=False, transient=True)
        self._logged_at, self._noted = time.monotonic(), set()
        with self._live if err.is_terminal else nullcontext():
            yield
            self._live.transient = False

    def progress(self, progress: Progress) -> None:
        models, is_running = progress.current, progress.state == "running"
        # The summary repeats the notes, but a run that lasts hours should show them at once.
        for note in progress.notes_and_halts if is_running else ():
            if note not in self._noted:
                self._noted.add(note)
                warn(note)
        self._warn_of_failures(models)
        if err.is_terminal:
            self._live.update(Group(_heading(progress), _table(models, is_running)), refresh=True)
        elif not is_running or time.monotonic() > self._logged_at + _LOG_EVERY_S:
            self._logged_at = time.monotonic()
            err.print(_heading(progress), soft_wrap=True)
            for each in models:
                say(f"  {_name(each)}: {', '.join(_cells(each, is_running))}", console=err)

    def _warn_of_failures(self, models: list[ModelProgress]) -> None:
        """Show each kind of failure once. Messages that differ only in ids or numbers are alike."""
        for each in (each for each in models if each.last_failure):
            text = f"A call to {each.model} failed: {each.last_failure}"
            if (kind := each.model + re.sub(r"\S*\d\S*", "", text)) not in self._noted:
                self._noted.add(kind)
                warn(text)


def _heading(progress: Progress) -> Text:
    budget = "" if progress.budget_usd is None else f" of ${progress.budget_usd:,.2f}"
    spent = f", ${progress.spent_usd:,.2f}{budget} spent" if progress.spent_usd or budget else ""
    return Text(f"{progress.id}: {progress.stage}, {progress.state}{spent}", "bold")


def _table(models: list[ModelProgress], is_running: bool) -> Table:
    table = Table.grid(padding=(0, 2))
    for each in models:
        bar = ProgressBar(max(each.planned, 1), each.done, width=12)
        table.add_row(
            Text(_name(each)), bar, *(Text(c, justify="right") for c in _cells(each, is_running))
        )
    return table


def _name(model: ModelProgress) -> str:
    return printable(model.model) + (" (simulated)" if model.simulated else "")


def _cells(model: ModelProgress, is_running: bool) -> list[str]:
    failed = sum(model.statuses.values()) - model.statuses.get("ok", 0)
    if model.done == model.planned:
        left = "done"
    elif model.in_batches:
        left = f"{model.in_batches:,} in batches"
    elif model.halted:
        left = model.halt_word
    elif not is_running:
        left = "stopped"
    elif model.outage_s:
        left = f"down for {duration(model.outage_s)}"
    else:
        left = "waiting" if model.seconds_left is None else f"{duration(model.seconds_left)} left"
    return [
        f"{model.done:,}/{model.planned:,}",
        f"{failed:,} failed",
        f"{model.rate:,.{int(model.rate < 10)}f}/s",
        "no price" if model.cost_usd is None else f"${model.cost_usd:,.2f}",
        left,
    ]
