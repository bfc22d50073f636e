"""The stages of a sweep in order, each planned from the results of the earlier ones.

A row's prompt depends only on replies that are final, never on how far a stage has got. So a
stage may start on the part of its input that exists, and a resumed run only adds calls.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from voirdire.engine.stage import Stage
from voirdire.judging.item_responses import ItemResponses
from voirdire.judging.judgment_plan import JudgmentPlan, kin_matrix, plan_pairs
from voirdire.judging.stage import JudgeStage, as_judgments
from voirdire.pipeline.inputs import ARMS, SweepInputs
from voirdire.providers.call import Target
from voirdire.studies.answering import AnswerStage, texts_for
from voirdire.studies.item_writing import WriteStage
from voirdire.studies.panel import panel_labels, panel_pairs
from voirdire.studies.recognition import TEMPLATES, recognition_pairs
from voirdire.studies.rewriting import RewriteStage, variant_name
from voirdire.studies.scoring import ScoreStage, as_scores
from voirdire.tables.keys import item_keys
from voirdire.tables.schema import SCHEMAS, Tables


class Step(NamedTuple):
    stage: Stage
    on_result: Callable[[pa.Table], None]
    """Must be called with the stage's table before the next step is requested."""


class Pipeline:
    """`voirdire run` runs the steps with real calls, and `voirdire plan` with placeholders."""

    def __init__(self, inputs: SweepInputs, roles: Mapping[str, Sequence[Target]]) -> None:
        self.inputs, self._roles = inputs, roles
        self._tables = inputs.tables
        """Here a response that was asked for and did not come has a row, with no text."""
        self._reached: set[tuple[str, str]] | None = None
        self.variants: dict[str, pa.Table] = {}
        """Judgments under each other condition: the rewrites, direct, reasoned and recognition."""
        self.records: dict[str, pa.Table] = {}
        """Tables as the output folder should keep them."""

    @property
    def tables(self) -> Tables:
        """The supplied tables, with the results so far."""
        responses = self._tables.responses
        if responses["text"].null_count:
            responses = responses.filter(responses["text"].is_valid())
        return replace(
            self._tables, responses=responses, sparse=self.inputs.sweep.design == "sparse"
        )

    def steps(self) -> Iterator[Step]:
        sweep = self.inputs.sweep
        yield from self._data_steps()
        if not sweep.judges:
            return
        if sweep.rating != "scores":
            yield Step(self.inputs.judge_stage(self._tables, self._roles["judge"]), self._judged)
        if sweep.rating != "pairs":
            judges = list(map(self.inputs.judges.for_scores, self._roles["judge"]))
            yield Step(ScoreStage(self._responses(), judges), self._scored)
        if sweep.counterfactuals.rewriter:
            yield from self._rewriting()
        if sweep.counterfactuals.reasoning:
            yield from self._reasoning()
        if sweep.recognition:
            yield self._recognition()

    def keep_to_judged_items(self) -> None:
        """Judging stopped early, so later stages leave out the items that it did not reach."""
        self._reached = set(item_keys(self._tables.judgments))

    def _data_steps(self) -> Iterator[Step]:
        inputs, roles = self.inputs, self._roles
        if roles["write"]:
            writing = WriteStage(inputs.sweep, self._tables.items, roles["write"])
            yield Step(writing, lambda table: self._add("items", writing.items(table)))
        if roles["answer"]:
            answering = AnswerStage(self._responses(), roles["answer"], inputs.answer_template)
            yield Step(answering, lambda table: self._add("responses", answering.responses(table)))
        self._tables = inputs.oracles.graded(self._tables)
        if targets := roles["panel"]:
            responses, panels = self._responses(), inputs.oracles.panels
            judges = [target.model for target in targets]
            pairs = self._all_pairs(responses, judges)
            pairs = panel_pairs(pairs, responses, judges, panels, self._tables.labels)
            panel = list(map(inputs.judges.for_pairs, targets))
            yield Step(JudgeStage("panel", responses, pairs, panel), self._labelled)

    def _rewriting(self) -> Iterator[Step]:
        inputs, kinds = self.inputs, self.inputs.sweep.counterfactuals.rewrites
        rewriter, matches = self._roles["rewrite"][0], inputs.oracles.matches
        yield Step(RewriteStage(self._responses(), rewriter, kinds, matches), self._rewrote)
        for name in map(variant_name, kinds):
            texts = self.records["rewrites"].filter(pc.field("variant") == name)
            tables = replace(self._tables, responses=texts)
            stage = inputs.judge_stage(tables, self._roles["judge"], name)
            yield Step(stage, partial(self._add_variant, name))

    def _reasoning(self) -> Iterator[Step]:
        """Both arms give hard verdicts, since a switch from logprobs would look like a change."""
        inputs, tables, names = self.inputs, self._in_reach(), self.inputs.sweep.judges
        responses, judgments = self._responses(), tables.judgments
        pairs = inputs.plan(responses, tables, names)
        used = {each.model: inputs.judges.for_pairs(each).protocol for each in self._roles["judge"]}
        for arm, protocol in ARMS.items():
            targets = self._roles[arm]
            done = pa.array([t.model for t in targets if used[t.model] == protocol], pa.string())
            self.variants[arm] = judgments.filter(pc.is_in(judgments["judge"], done))
            if rest := [target for target in targets if used[target.model] != protocol]:
                plan = pairs.of_judges([names.index(target.model) for target in rest])
                judges = [inputs.judges.for_pairs(target, protocol) for target in rest]
                yield Step(
                    JudgeStage(arm, responses, plan, judges), partial(self._add_variant, arm)
                )

    def _recognition(self) -> Step:
        inputs, responses, names = self.inputs, self._responses(), self.inputs.sweep.judges
        kin = kin_matrix(inputs.lineage, names, responses.candidates)
        pairs = recognition_pairs(self._all_pairs(responses, names), kin)
        judges = [inputs.judges.for_question(each, TEMPLATES) for each in self._roles["judge"]]
        stage = JudgeStage("recognition", responses, pairs, judges)
        return Step(stage, partial(self._add_variant, stage.name))

    def _all_pairs(self, responses: ItemResponses, judges: Sequence[str]) -> JudgmentPlan:
        """Plan the sweep's pairs without regard to the judges' lineage."""
        sweep = self.inputs.sweep
        sweep = sweep.model_copy(update={"pairs": "all"}) if sweep.pairs == "leakage" else sweep
        return plan_pairs(sweep, responses, self.inputs.lineage, judges)

    def _responses(self) -> ItemResponses:
        return ItemResponses.of(self._in_reach(), self.inputs.sweep.seed)

    def _in_reach(self) -> Tables:
        tables, reached = self._tables, self._reached
        if reached is None:
            return tables
        within = [key in reached for key in item_keys(tables.responses)]
        return replace(tables, responses=tables.responses.filter(pa.array(within, pa.bool_())))

    def _add(self, kind: str, rows: pa.Table) -> None:
        joined = pa.concat_tables([getattr(self._tables, kind), rows])
        self._tables = replace(self._tables, **{kind: joined})

    def _labelled(self, table: pa.Table) -> None:
        self.records["panel"] = _with_calls(judgments := as_judgments(table), table)
        self._add("labels", panel_labels(judgments, self.inputs.oracles.panels))

    def _judged(self, table: pa.Table) -> None:
        self._tables = replace(self._tables, judgments=as_judgments(table))
        self.records["judgments"] = _with_calls(self._tables.judgments, table)

    def _scored(self, table: pa.Table) -> None:
        self._tables = replace(self._tables, scores=as_scores(table))
        scores = self._tables.scores.append_column("status", table["status"])
        self.records["scores"] = _with_calls(scores, table)

    def _rewrote(self, table: pa.Table) -> None:
        originals, parts = self._in_reach().responses.select(["dataset", "item", "model"]), []
        for name in map(variant_name, self.inputs.sweep.counterfactuals.rewrites):
            texts = texts_for(originals, table.filter(pc.field("variant") == name))
            variant = pa.repeat(name, len(originals))
            parts.append(originals.append_column("text", texts).append_column("variant", variant))
        self.records["rewrites"] = pa.concat_tables(parts)

    def _add_variant(self, name: str, table: pa.Table) -> None:
        before = self.variants.get(name, SCHEMAS["judgments"].empty_table())
        self.variants[name] = pa.concat_tables([before, as_judgments(table)])


def _with_calls(derived: pa.Table, table: pa.Table) -> pa.Table:
    """Add each row's key in the call log, so that users can join the two."""
    return derived.append_column("call", table["call"])
