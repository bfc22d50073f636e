"""Counts the calls and tokens that stages still need, without making any."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from voirdire.engine.budget.batch_rounds import Workload, workloads
from voirdire.engine.budget.working_caps import ReplyLengths
from voirdire.engine.preflight.adjustments import THINKING_TOKENS
from voirdire.engine.preflight.target_settings import TargetSettings
from voirdire.engine.results.stage_results import StageResults
from voirdire.engine.stage import CallPlan, Rows, Stage
from voirdire.providers.call import Target
from voirdire.providers.thinking_models import may_think
from voirdire.store.call_log import CallLog, Keys
from voirdire.studies.generation import TextStage
from voirdire.studies.study import Step

_VERDICT_TOKENS = {"logprobs": 1, "text": 16}
_BRIEF_REPLY_TOKENS = 200
"""The low estimate for a reply that is more than a verdict, from a model that may think."""


@dataclass(frozen=True)
class StageCost:
    """The calls that one stage has still to make to one model."""

    stage: str
    workload: Workload
    output_per_call: tuple[int, int]
    """A low and a high estimate. Both are the output cap, unless the model may think."""
    assumed: bool = False
    """Whether its prompts depend on replies that do not exist yet."""
    tokens_saved: tuple[float, float] = (0, 0)
    """The input tokens whose price the prompt cache saves if it is hit: live, and in batches."""

    @property
    def target(self) -> Target:
        return self.workload.target

    @property
    def calls(self) -> int:
        return self.workload.calls

    @property
    def input_tokens(self) -> int:
        return self.workload.input_tokens

    @property
    def output_tokens(self) -> tuple[int, int]:
        low, high = self.output_per_call
        return self.calls * low, self.calls * high

    def cost_range(self, mode: str | None = None) -> tuple[float, float]:
        """Return the low and high cost in its pool's mode, or in `mode`. Unpriced calls are 0."""
        is_batch = (mode or self.target.pool.mode) == "batch"
        low, high = (self.target.cost(self.input_tokens, n, is_batch) for n in self.output_tokens)
        return low, high

    def cache_saving(self, mode: str | None = None) -> float:
        """Return what the prompt cache takes off that if every shared prefix is hit."""
        is_batch = (mode or self.target.pool.mode) == "batch"
        return self.target.cost(self.tokens_saved[is_batch], 0, is_batch)


class DryRun:
    """Runs stages without calls. It uses stored replies, and placeholders for missing texts."""

    def __init__(self, logs: Sequence[CallLog], settings: TargetSettings) -> None:
        self._logs, self._settings = logs, settings
        self._counted: list[Keys] = []
        self.loads: list[StageCost] = []
        self.unfinished: set[str] = set()
        """The stages so far that have calls to make."""

    def run(self, step: Step) -> pa.Table:
        """Add the stage's loads, and return the table from which later stages are planned."""
        stage, calls = step.stage, CallPlan.of(step.stage)
        results = StageResults(calls)
        for log in self._logs:
            for records in log.find_by_prefix(results.ordered_prefixes):
                results.add_records(records)
        unanswered = results.unanswered()
        self._add_loads(step, calls, calls.first_of_each_key(unanswered), results.lengths)
        if len(unanswered):
            self.unfinished.add(stage.name)
        table = results.table()
        return (
            _with_placeholders(stage, table, unanswered) if isinstance(stage, TextStage) else table
        )

    def _add_loads(
        self, step: Step, calls: CallPlan, rows: Rows, lengths: list[ReplyLengths]
    ) -> None:
        stage, assumed = step.stage, not self.unfinished.isdisjoint(step.depends_on)
        # An alteration may leave a placeholder as it is, and yet change the real text.
        for keys in () if assumed and step.alters_texts else self._counted:
            rows = rows[~np.isin(calls.keys[rows], keys)]
        self._counted.append(calls.keys[rows])
        for index, workload in enumerate(workloads(calls, rows, lengths)):
            output = self._output_per_call(stage, index)
            own, prefixes = rows[stage.target_of[rows] == index], calls.prefixes
            live, batch = (
                prefixes.tokens_saved(own, workload.target, in_batch)
                if prefixes and len(own)
                else 0
                for in_batch in (False, True)
            )
            self.loads.append(StageCost(stage.name, workload, output, assumed, (live, batch)))

    def _output_per_call(self, stage: Stage, index: int) -> tuple[int, int]:
        target = stage.targets[index]
        setting, cap = self._settings.of(stage.name, target.model), target.max_tokens
        was_raised = cap > setting.base.max_tokens and cap >= THINKING_TOKENS
        if not (was_raised or may_think(target)):
            return cap, cap
        low = min(cap, _VERDICT_TOKENS.get(stage.protocol(index) or "", _BRIEF_REPLY_TOKENS))
        # Until preflight has run, it may yet raise the cap to make room for thinking.
        return low, cap if setting.is_settled else setting.stated_cap or max(cap, THINKING_TOKENS)


def _with_placeholders(stage: TextStage, table: pa.Table, unanswered: Rows) -> pa.Table:
    texts = [f"{stage.name} {i}".ljust(stage.likely_chars(i), "x") for i in unanswered.tolist()]
    column = pa.array(texts, pa.large_string())
    placeholders = stage.rows.take(unanswered).append_column("text", column)
    final = table.filter(pc.not_equal(table["status"], "error"))
    return pa.concat_tables([final.select(placeholders.column_names), placeholders])
