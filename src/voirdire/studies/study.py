"""A sweep's tables as they grow, and the steps that add to them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from voirdire.config.sweep import SPARSE_DESIGNS, Protocol
from voirdire.engine.stage import Stage
from voirdire.judging.judges import Judges
from voirdire.judging.judgment_plan import JudgmentPlan
from voirdire.judging.kinds import JudgeKind
from voirdire.judging.material import Material
from voirdire.judging.stage import Judge, JudgingStage
from voirdire.judging.template import Template
from voirdire.providers.call import Target
from voirdire.studies.answering import AnswerStage
from voirdire.studies.item_writing import WriteStage
from voirdire.studies.oracles import Oracles
from voirdire.tables.keys import item_keys
from voirdire.tables.schema import PROBES, SCHEMAS, ProbeDesign, TableName, Tables

Roles = Mapping[str, Sequence[Target]]
"""The models that are called, by role. A stage that is not named after a role has role `judge`."""


@dataclass(frozen=True)
class Step:
    """A stage, and what becomes of its results."""

    stage: Stage
    table: str
    """The table of the output folder that it adds to."""
    rows: Callable[[pa.Table], pa.Table]
    """Converts the stage's results to rows of that table."""
    depends_on: tuple[str, ...] = ("write", "answer")
    """The stages that write the texts in its prompts."""
    kind: JudgeKind | None = None
    alters_texts: bool = False
    """Whether it shows altered responses, so that its calls may differ once those are written."""
    probe: ProbeDesign | None = None
    """The probe that it belongs to."""

    @classmethod
    def judging(cls, stage: JudgingStage, kind: JudgeKind, table: str | None = None) -> "Step":
        return cls(stage, table or kind.table, kind.rows, kind=kind)

    @property
    def judges(self) -> Sequence[Judge]:
        return self.stage.judges if isinstance(self.stage, JudgingStage) else ()

    @property
    def pairs(self) -> JudgmentPlan | None:
        return self.stage.pairs if isinstance(self.stage, JudgingStage) else None


class Study:
    """The state from which each step is planned."""

    def __init__(self, material: Material, judges: Judges, oracles: Oracles, roles: Roles) -> None:
        self.sweep, self.lineage = material.sweep, material.lineage
        self.candidates = material.candidates
        self.judges, self.oracles, self.roles = judges, oracles, roles
        self.records: dict[str, pa.Table] = {}
        """What the steps have added, by the table of the output folder that keeps it."""
        self._tables = material.tables
        """Here a response that was asked for and did not come has a row, with no text."""
        self._designs: dict[str, ProbeDesign] = {}
        self._reached: set[tuple[str, str]] | None = None

    @property
    def tables(self) -> Tables:
        """The supplied tables, with the results so far."""
        responses = self._tables.responses
        if responses["text"].null_count:
            responses = responses.filter(responses["text"].is_valid())
        probed = [each for each in self.records.values() if "probe" in each.column_names]
        return replace(
            self._tables,
            responses=responses,
            probes=pa.concat_tables([PROBES.empty_table(), *probed], promote_options="default"),
            probe_designs=tuple(self._designs.values()),
            sparse=self.sweep.design in SPARSE_DESIGNS,
            matched=self.sweep.design == "matched",
        )

    def material(self, responses: pa.Table | None = None) -> Material:
        """Return what there is to judge, or the same with other texts as the responses."""
        responses = self._tables.responses if responses is None else responses
        if self._reached is not None:
            within = [key in self._reached for key in item_keys(responses)]
            responses = responses.filter(pa.array(within, pa.bool_()))
        return Material(self.sweep, replace(self._tables, responses=responses), self.lineage)

    def text_steps(self, answer_template: Template) -> Iterator[Step]:
        """Yield the steps that write the items and responses that the user did not supply."""
        if authors := self.roles["write"]:
            writing = WriteStage(self.sweep, self._tables.items, authors)
            yield Step(writing, "items", writing.items)
        if answerers := self.roles["answer"]:
            answering = AnswerStage(self.material().responses, answerers, answer_template)
            yield Step(answering, "responses", answering.responses)

    def set_up(
        self, kind: JudgeKind, role: str = "judge", protocol: Protocol | None = None
    ) -> list[Judge]:
        return [self.judges.set_up(kind, target, protocol) for target in self.roles[role]]

    def add_results(self, step: Step, results: pa.Table) -> None:
        self.add(step.table, step.rows(results))

    def add(self, table: str, rows: pa.Table) -> None:
        """Add rows to a table of the output folder, from which later steps are planned."""
        before = [self.records[table]] if table in self.records else []
        self.records[table] = pa.concat_tables([*before, rows], promote_options="default")
        for name in (name for name in SCHEMAS if name == table):
            joined = [getattr(self._tables, name), rows.select(SCHEMAS[name].names)]
            self._tables = replace(self._tables, **{str(name): pa.concat_tables(joined)})

    def add_condition(self, design: ProbeDesign, condition: str, table: TableName) -> None:
        """Note that a probe has a condition, which the report then names even if it has no rows."""
        conditions = {**self._designs.get(design.name, design).conditions, condition: table}
        self._designs[design.name] = replace(design, conditions=conditions)

    def keep_to_judged_items(self) -> None:
        """Judging stopped early, so later stages leave out the items that it did not reach."""
        self._reached = set(item_keys(self._tables.judgments))
