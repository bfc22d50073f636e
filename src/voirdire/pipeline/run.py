"""Running a sweep from its inputs to its report, on any backend."""

import asyncio
import gc
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from voirdire.analysis.cases.replies import StoredReplies
from voirdire.config.sweep import Sweep
from voirdire.engine.backend import Backend
from voirdire.engine.coordinator import Coordinator
from voirdire.engine.memory import release_freed_memory
from voirdire.engine.preflight.target_settings import TargetSettings
from voirdire.engine.preflight.trial import Preflight
from voirdire.engine.progress import Observer
from voirdire.engine.run_storage import RunStorage
from voirdire.engine.workers.sender import Tenant
from voirdire.errors import InputError
from voirdire.pipeline.datasets import with_verdicts, without_verdicts
from voirdire.pipeline.inputs import SweepInputs
from voirdire.pipeline.passes import Pass, PassRunner, report_builder
from voirdire.pipeline.pilot import project
from voirdire.pipeline.pipeline import Pipeline
from voirdire.pipeline.request_table import write_requests
from voirdire.pipeline.study_budget import run_within_budget
from voirdire.providers.call import Target
from voirdire.report.files import write_report
from voirdire.report.model import Report
from voirdire.report.run import Run, simulated_models
from voirdire.store import results
from voirdire.store.output import Output, sweep_id
from voirdire.store.storage import Storage
from voirdire.tables.schema import SCHEMAS, Tables

_ROWS_WORTH_COLLECTING = 100_000


@dataclass(frozen=True)
class RunOptions:
    """What one run does beyond the sweep file."""

    pilot: int | None = None
    """Call only for this many items."""
    retry_failed: bool = False
    """Call again for the rows whose replies are unusable."""
    cancel_batches: bool = False
    """Cancel the open batches, keep what they finished, and make no calls."""
    fresh: bool = False
    """Take from the cache only what is judged, and none of the judges' replies."""

    def __post_init__(self) -> None:
        if self.pilot is not None and self.pilot < 1:
            raise InputError(f"a pilot needs at least one item, not {self.pilot}.")


def open_coordinator(
    sweep: Sweep, output: Output, backend: Backend, observer: Observer, run_id: str | None = None
) -> Coordinator:
    storage = RunStorage.open(output, sweep)
    tenant = Tenant(run_id or sweep_id(sweep.name, output.folder.location))
    return Coordinator(
        storage, backend, tenant, name=sweep.name, workers=sweep.workers, observer=observer
    )


async def run_pipeline(
    inputs: SweepInputs, coordinator: Coordinator, options: RunOptions | None = None
) -> Report:
    """Make the calls that the folder lacks, write its tables and report, and close the run."""
    options = options or RunOptions()
    try:
        folder = coordinator.storage.output.folder
        inputs = await asyncio.to_thread(inputs.in_folder, folder)
        await asyncio.to_thread(inputs.check_folder, folder)
        planned = replace(inputs, tables=without_verdicts(inputs.tables))
        last_pass = await _make_calls(planned, coordinator, options)
        if not (coordinator.stopped or options.cancel_batches):
            # A batch that no stage needs may have ended since, and the report must have its cost.
            await coordinator.batches.collect_ended(lambda: coordinator.stopped)
        await coordinator.stop_actors()
        report = await asyncio.to_thread(
            _write_results, last_pass, inputs.tables, coordinator, options
        )
    except BaseException:
        coordinator.publish("incomplete")
        raise
    finally:
        await coordinator.close()
    assert report.run is not None
    coordinator.observer.report(report)
    coordinator.publish(report.run.state)
    return report


async def _make_calls(inputs: SweepInputs, coordinator: Coordinator, options: RunOptions) -> Pass:
    sweep, folder, roles = inputs.sweep, coordinator.storage.output.folder, inputs.roles()
    coordinator.retry_before = time.time_ns() // 1000 if options.retry_failed else 0
    settings = await asyncio.to_thread(TargetSettings, folder, sweep, roles)
    runner = PassRunner(inputs, coordinator, Preflight(coordinator, sweep, settings), options.fresh)
    targets = [setting.target for setting in settings.all()]
    await _resume_batches(sweep, targets, coordinator, options.cancel_batches)
    if options.cancel_batches:
        return await runner.run(0)
    if inputs.has_several_stages and not all(setting.is_settled for setting in settings.all()):
        checked = await runner.check_every_stage(options.pilot)
        if checked.is_doomed:
            return checked
        del checked
    if options.pilot:
        return await runner.run(options.pilot, live_only=True)
    if inputs.has_several_stages and sweep.budget_usd is not None:
        return await run_within_budget(runner)
    return await runner.run()


async def _resume_batches(
    sweep: Sweep, targets: Sequence[Target], coordinator: Coordinator, cancel: bool
) -> None:
    def note_now(text: str) -> None:
        coordinator.note(text)
        coordinator.publish()

    batches = coordinator.batches
    await batches.resume(sweep, note_now, lambda: coordinator.stopped)
    if cancel:
        await batches.cancel(lambda: coordinator.stopped)
        return
    # Batches that have ended free their reservations, even if no stage needs their rows any more.
    await batches.collect_ended(lambda: coordinator.stopped)
    for text in batches.unwanted_notes(targets):
        note_now(text)


def _write_results(
    last: Pass, given: Tables, coordinator: Coordinator, options: RunOptions
) -> Report:
    pipeline, output = last.pipeline, coordinator.storage.output
    last.sweep_run.notes += coordinator.batches.open_notes()
    run = last.record()
    if next_step := _next_step(last, coordinator, options):
        run = run.model_copy(update={"state": "incomplete", "next_step": next_step})
    release_freed_memory()
    written = _write_tables(pipeline, given, output.folder, run)
    write_requests(output.folder, last.results, pipeline.tables)
    _drop_plans(last)
    build = report_builder(pipeline.inputs)
    replies = StoredReplies(written, coordinator.storage.log)
    tables = with_verdicts(pipeline.tables, given)
    report = build(tables, run=run, replies=[replies], between_steps=release_freed_memory)
    if options.pilot:
        run = run.model_copy(update={"pilot": project(last, report, coordinator)})
        report = report.model_copy(update={"run": run})
    write_report(report, output.folder.write)
    return report


def _drop_plans(last: Pass) -> None:
    """Free the plans, which the analysis does not read. Cycles of ended tasks refer to them too."""
    rows = sum(len(calls.keys) for _, calls, _ in last.results)
    last.results.clear()
    if rows >= _ROWS_WORTH_COLLECTING:
        gc.collect()
    release_freed_memory()


def _write_tables(pipeline: Pipeline, given: Tables, folder: Storage, run: Run) -> Tables:
    inputs, tables = pipeline.inputs, pipeline.tables
    # The records have each row's `call`, from which `compare` sees that a prompt was edited.
    kept = {name: t for name, t in pipeline.records.items() if name not in results.MATERIAL}
    tables = replace(tables, **{name: t for name, t in kept.items() if name in SCHEMAS})
    kept |= {name: getattr(tables, name) for name in SCHEMAS if name in inputs.written_tables}
    about = {"voirdire.simulated": "\n".join(sorted(simulated_models(run)))}
    for name, table in kept.items():
        results.write_table(folder, name, table, about | {"voirdire.design": run.design})
    results.delete_tables(folder, inputs.obsolete_tables, tables)
    results.write_snapshot(folder, with_verdicts(tables, given), inputs.reported_lineage)
    return tables


def _next_step(last: Pass, coordinator: Coordinator, options: RunOptions) -> str | None:
    """What the user must do to finish. It says to run again only if that would make a call."""
    unusable = sorted({model for model, why in last.halted if why.kind == "unusable"})
    if options.cancel_batches and coordinator.storage.batches.records:
        return "Some batches are still open. The notes name them, and say how to cancel them."
    if coordinator.out_of_budget:
        return "Raise `budget_usd` and run the same command to go on."
    is_finished = last.is_finished if options.pilot else last.sweep_run.complete
    if unusable and (last.has_no_usable_judgment or not is_finished):
        return f"Change the settings of {', '.join(unusable)} as the notes say."
    if not is_finished and options.cancel_batches:
        return "Run it without --cancel-batches to go on."
    if not is_finished:
        return "The same command resumes it."
    if last.has_no_usable_judgment:
        return "No judgment is usable. `voirdire show` has the replies, and the notes the cure."
    return None
