"""One round of a watch: judging the set afresh, and comparing that with the baseline."""

from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from voirdire.analysis.compare.drift import POOLED_ROUNDS, RoundTest
from voirdire.analysis.compare.folders import (
    NothingInCommon,
    compare_folders,
    write_comparison,
)
from voirdire.analysis.compare.rounds import finished_judges, reading_of
from voirdire.analysis.sweep_folders import stored_report
from voirdire.engine.backend import Backend
from voirdire.engine.coordinator import Coordinator
from voirdire.engine.progress import Observer
from voirdire.errors import InputError, VoirdireError
from voirdire.pipeline.inputs import SweepInputs
from voirdire.pipeline.run import RunOptions, open_coordinator, run_pipeline
from voirdire.pipeline.watch_folder import WatchFolder
from voirdire.report.comparison import GATES, Comparison
from voirdire.report.gates import parse
from voirdire.report.model import Report
from voirdire.report.row_filters import where
from voirdire.report.watch import Reading, Round, Watch
from voirdire.store.lock import lock_output
from voirdire.store.output import open_output
from voirdire.store.results import has_snapshot

Drive = Callable[[Coordinator, Callable[[], Coroutine[Any, Any, Report]]], Report]
"""Runs a round's calls on an event loop, and may stop their coordinator."""


class Interrupted(VoirdireError):
    """A round was stopped, and stays open."""


@dataclass(frozen=True)
class RoundResult:
    """A round that has ended."""

    watch: Watch
    """The watch, whose last round this is."""
    report: Report
    """The report of the last complete round, as in the watch's folder."""
    comparison: Comparison | None
    """None if there was no baseline yet, or nothing in common with it."""

    @property
    def round(self) -> Round:
        return self.watch.rounds[-1]

    def tripped(self, gates: Sequence[str]) -> list[str]:
        """Return a sentence for each thing that trips one of the gates of `compare`."""
        uncompared = (
            where(self.round.readings, outcome="not_compared") if parse(gates, GATES) else []
        )
        found = [sentence for reading in uncompared for sentence in reading.changes]
        return list(
            dict.fromkeys(found + (self.comparison.tripped(gates) if self.comparison else []))
        )


def run_round(
    inputs: SweepInputs,
    folder: WatchFolder,
    backend: Backend,
    observer: Observer,
    drive: Drive,
    every_s: float | None = None,
) -> RoundResult:
    """Resume the open round, or else make a new one."""
    folder.check()
    with lock_output(folder.storage):
        watch = folder.state(inputs.sweep.name)
        baseline = _baseline_report(folder, watch)
        started = watch.open_since or datetime.now(UTC)
        watch = watch.model_copy(update={"open_since": started, "every_s": every_s})
        folder.save(watch)
        observer.watch(watch)
        report = _judge(inputs, folder, watch, backend, observer, drive)
        assert report.run is not None
        judges = inputs.sweep.judges
        finished = finished_judges(report.run, judges)
        comparison = _compare(
            folder, watch, [j for j in finished if baseline and j in baseline.judges]
        )
        ended = Round(
            number=watch.next_number,
            started=started,
            ended=datetime.now(UTC),
            state="complete" if report.run.state == "complete" else "failed",
            baseline=watch.baseline,
            spent_usd=report.run.spent_usd,
            readings=tuple(
                reading_of(judge, report, baseline, comparison)
                if judge in finished
                else Reading(judge=judge, outcome="failed")
                for judge in judges
            ),
            notes=tuple(_notes(report, comparison)),
        )
        folder.record_round(ended)
        watch = watch.after(ended)
        result = RoundResult(watch, folder.publish(watch, report), comparison)
    observer.report(result.report)
    observer.watch(watch)
    return result


def accept_baseline(folder: WatchFolder) -> Watch:
    """Make the last complete round the baseline. It calls no model."""
    if not folder.stored():
        raise InputError(f"{folder.storage.location} is not the --out folder of a watch.")
    with lock_output(folder.storage):
        watch = folder.stored()
        if not (watch and watch.last_complete):
            raise InputError(f"{folder.storage.location} has no complete round to accept.")
        watch = watch.model_copy(update={"baseline": watch.last_complete.number})
        folder.publish(watch)
        return watch


def _baseline_report(folder: WatchFolder, watch: Watch) -> Report | None:
    if watch.baseline is None:
        return None
    baseline = folder.round(watch.baseline)
    if not (baseline.has_own("report.json") and has_snapshot(baseline)):
        raise InputError(
            f"{baseline.location} is the baseline, and its files are gone. Restore them, or take "
            "the last complete round in its place with --accept."
        )
    return stored_report(baseline)


def _judge(
    inputs: SweepInputs,
    folder: WatchFolder,
    watch: Watch,
    backend: Backend,
    observer: Observer,
    drive: Drive,
) -> Report:
    """Judge the whole set into the round's folder. Raises if the round must stay open."""
    number = watch.next_number
    whole = {"cache": folder.texts, "target_width": None, "stop_when": None}
    inputs = replace(inputs, sweep=inputs.sweep.model_copy(update=whole))
    folder.prepare_round(number)
    with open_output(folder.round(number).address_of("")) as output:
        coordinator = open_coordinator(inputs.sweep, output, backend, observer, watch.id)
        report = drive(
            coordinator, partial(run_pipeline, inputs, coordinator, RunOptions(fresh=True))
        )
    resumes = f"The same command resumes round {number}, and pays for no reply twice."
    if coordinator.stopped:
        raise Interrupted(f"the watch was interrupted. {resumes}")
    if coordinator.storage.batches.records and report.run and report.run.state != "complete":
        raise VoirdireError(f"some batches are still open. {resumes}")
    return report


def _compare(folder: WatchFolder, watch: Watch, judges: Sequence[str]) -> Comparison | None:
    if judges and watch.baseline:
        with suppress(NothingInCommon):
            old, new = folder.round(watch.baseline), folder.round(watch.next_number)
            test = RoundTest([*map(folder.unchanged_rows, watch.compared[:POOLED_ROUNDS])])
            comparison = compare_folders(old, new, {j: j for j in judges}, test)
            write_comparison(comparison, new)
            return comparison
    return None


def _notes(report: Report, comparison: Comparison | None) -> list[str]:
    notes = list(report.run.notes) if report.run and report.run.state != "complete" else []
    if comparison:
        notes += comparison.warnings
        notes += [each.sentence for each in comparison.settings if not each.is_version]
    return notes
