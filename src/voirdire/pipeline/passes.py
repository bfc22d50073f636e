"""
A pass through a sweep's stages, which may be limited to its first items.

Most runs make one pass. Preflight, a pilot and a tight budget use limited ones, whose replies
every later pass finds in the log.
"""

import asyncio
import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from voirdire.analysis.build import build_report
from voirdire.engine.coordinator import Coordinator, Interim, StageOutcome
from voirdire.engine.memory import release_freed_memory
from voirdire.engine.preflight.trial import Preflight, SettingsChanged
from voirdire.engine.stage import CallPlan, Stage
from voirdire.engine.sweep_run import SweepRun
from voirdire.judging.early_stopping import stopping_reason
from voirdire.judging.kinds import JudgeKind
from voirdire.judging.timed_regex import unparsed_note
from voirdire.pipeline.checkpoints import checkpoints_of
from voirdire.pipeline.inputs import SweepInputs
from voirdire.pipeline.pipeline import Pipeline
from voirdire.providers.call import Failure
from voirdire.report.model import Report
from voirdire.report.run import Run, Usage
from voirdire.studies.generation import TextStage
from voirdire.studies.study import Step
from voirdire.tables.keys import item_names, shuffled
from voirdire.tables.schema import Tables

_PREFLIGHT_ITEMS = (3, 12)
"""The second number of items is tried if the first gives no usable judgment."""


@dataclass
class Pass:
    """What one pass has found so far."""

    pipeline: Pipeline
    sweep_run: SweepRun
    items: float
    """The pass may call only for this many of the first items."""
    planned: int = 0
    skipped: int = 0
    is_finished: bool = True
    """Whether nothing is missing from those items."""
    items_done: float = math.inf
    """How many of the first items have all their replies from the models that are not halted."""
    halted: list[tuple[str, Failure]] = field(default_factory=list)
    results: list[tuple[Step, CallPlan, pa.Table]] = field(default_factory=list)

    @property
    def audited(self) -> list[Usage]:
        """The usage of the judges that are under audit."""
        return [each for each in self.sweep_run.usage if each.audited]

    @property
    def has_no_usable_judgment(self) -> bool:
        return bool(self.audited) and not any("ok" in each.statuses for each in self.audited)

    @property
    def is_doomed(self) -> bool:
        """Whether every judge is halted, so that the earlier stages would be paid for in vain."""
        judges = self.sweep_run.sweep.judges
        return self.has_no_usable_judgment and {*judges} <= {model for model, _ in self.halted}

    def record(self, running: bool = False) -> Run:
        return self.sweep_run.record(self.planned, self.skipped, running)


class PassRunner:
    def __init__(
        self, inputs: SweepInputs, coordinator: Coordinator, preflight: Preflight, fresh: bool
    ) -> None:
        self._fresh = fresh
        self.inputs, self.coordinator, self._preflight = inputs, coordinator, preflight
        self._halted: dict[str, dict[str, Failure]] = {}
        """For each stage, the models that an earlier pass of this run halted."""

    @cached_property
    def item_order(self) -> pa.Array:
        """Every item that the sweep will have, in the order in which they are judged."""
        items = shuffled(self.inputs.planned_tables().items, self.inputs.sweep.seed)
        return item_names(items).combine_chunks()

    async def check_every_stage(self, pilot: int | None) -> Pass:
        """Preflight every stage before any is paid for, making only the texts that this needs."""
        for items in _PREFLIGHT_ITEMS:
            last = await self.run(min(items, pilot or items), live_only=True, texts_only=True)
            if last.is_doomed or not last.has_no_usable_judgment:
                break
        return last

    async def run(
        self, items: float = math.inf, *, live_only: bool = False, texts_only: bool = False
    ) -> Pass:
        """Go through the stages, and start again whenever preflight adjusts a target."""
        while True:
            pipeline = Pipeline(self.inputs, self._preflight.settings.roles)
            this = Pass(pipeline, SweepRun(self.inputs.sweep, self.coordinator), items)
            steps = pipeline.steps()
            with suppress(SettingsChanged):
                while step := await asyncio.to_thread(next, steps, None):
                    outcome = await self._run_stage(this, step, live_only, texts_only)
                    await asyncio.to_thread(pipeline.add_results, step, outcome.table)
                    if outcome.stopped_at is not None:
                        self._stop_early(this, outcome.stopped_at)
                return this

    async def _run_stage(
        self, this: Pass, step: Step, live_only: bool, texts_only: bool
    ) -> StageOutcome:
        stage, checkpoints = step.stage, None
        if self._fresh:
            _keep_fresh(stage)
        if stage.is_audited and (pairs := step.pairs) is not None:
            this.planned, this.skipped = len(pairs), pairs.skipped
            sweep, folder = self.inputs.sweep, self.coordinator.storage.output.folder
            checkpoints = await asyncio.to_thread(checkpoints_of, sweep, pairs, folder)
        halted = self._halted.get(stage.name, {}) | self._preflight.unreachable
        if stage.may_fail:
            # Nothing would halt these judges again.
            halted |= {m: why for m, why in this.halted if why.kind == "unusable"}
        release_freed_memory()
        active = await self.coordinator.open(stage, halted)
        places = np.zeros(len(stage.rows)) if this.items == math.inf else self._places(stage)
        active.allowed, active.live_only = places < this.items, live_only
        await self._preflight.check(active)
        release_freed_memory()
        if texts_only and not isinstance(stage, TextStage):
            active.allowed = np.zeros_like(active.allowed)
        outcome = await self.coordinator.finish(active, self._interim(this, step), checkpoints)
        await self._preflight.review(active)
        await self.coordinator.release_stage()

        self._halted[stage.name] = active.halted
        this.halted += active.halted.items()
        this.is_finished &= not (places[outcome.missing] < this.items).any()
        is_live = np.array([target.model not in active.halted for target in stage.targets], bool)
        pending = np.setdiff1d(outcome.missing, active.status.failed)
        pending = pending[is_live[stage.target_of[pending]]]
        this.items_done = places[pending].min(initial=this.items_done)
        this.sweep_run.add(stage, outcome)
        this.sweep_run.notes += _regex_notes(step, outcome.usage)
        this.results.append((step, active.calls, outcome.table))
        return outcome

    def _places(self, stage: Stage) -> NDArray[np.float64]:
        """The place of each row's item in `item_order`."""
        return np.asarray(pc.index_in(item_names(stage.rows), self.item_order), float)

    def _interim(self, this: Pass, step: Step) -> Interim | None:
        if not (step.stage.is_audited and step.kind):
            return None
        build, run = report_builder(self.inputs), this.record(running=True)
        return partial(_interim_report, build, this.pipeline.tables, step.kind, run)

    def _stop_early(self, this: Pass, rows: int) -> None:
        reason = stopping_reason(self.inputs.sweep)
        note = f"Stopped after {rows:,} of {this.planned:,} judgments, when {reason}."
        this.sweep_run.notes.append(note)
        this.planned, this.sweep_run.stopped_short_of = rows, this.planned
        this.pipeline.keep_to_judged_items()


def _keep_fresh(stage: Stage) -> None:
    """Use the cache only for the stages that make texts and labels, which are to stay the same."""
    stage.cacheable = isinstance(stage, TextStage) or stage.name == "panel"
    if stage.name == "panel":
        # A gold judge may be under audit too, and the two roles would then share their calls.
        stage.sample_number = -1


def report_builder(inputs: SweepInputs) -> Callable[..., Report]:
    sweep, root = inputs.sweep, os.path.dirname(inputs.sweep.source)
    lineage = inputs.reported_lineage
    return partial(
        build_report, lineage=lineage, seed=sweep.seed, resamples=sweep.resamples, root=root
    )


def _regex_notes(step: Step, usage: list[Usage]) -> Iterator[str]:
    for judge, used in zip(step.judges, usage, strict=False):
        if (pattern := judge.reader.format.regex) and "unparsed" in used.statuses:
            yield unparsed_note(used.model, pattern)


def _interim_report(
    build: Callable[..., Report],
    tables: Tables,
    kind: JudgeKind,
    run: Run,
    results: pa.Table,
    usage: list[Usage],
) -> Report:
    """Make a report of the judgments or scores so far."""
    tables = replace(tables, **{str(kind.table): kind.rows(results)})
    return build(tables, run=run.model_copy(update={"usage": [*run.usage, *usage]}))
