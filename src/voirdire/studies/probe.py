"""What a probe declares. `registry.py` lists the probes."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import ClassVar

import pyarrow as pa

from voirdire.config.checks import Problem
from voirdire.config.lineage import Lineage
from voirdire.config.sweep import Sweep
from voirdire.judging.judges import Judges
from voirdire.judging.kinds import JudgeKind
from voirdire.judging.stage import Judge, JudgingStage
from voirdire.studies.study import Roles, Step, Study
from voirdire.tables.schema import ProbeDesign


class Probe(ABC):
    """An experiment on the judges: the same cases are judged again under other conditions.

    Only `design` and `steps` are required. The plan, the budget, preflight, the output folder and
    the report all follow from them.
    """

    design: ProbeDesign
    """Its name in the sweep file's `probes`, its title, one sentence, and what it measures."""
    tables: ClassVar[tuple[str, ...]] = ("probes",)
    """The tables of the output folder that it writes. The first has its judgments or scores."""

    @abstractmethod
    def steps(self, study: Study) -> Iterator[Step]:
        """Yield its steps. Each one's rows are in `study.records` before the next is planned."""

    def is_wanted(self, sweep: Sweep) -> bool:
        """Whether a key of its own asks for it, which does the same as listing it in `probes`."""
        return False

    def roles(self, sweep: Sweep, judges: Judges) -> Roles:
        """The models that it calls other than the judges as they are, by the name of the stage."""
        return {}

    def further_judges(self, judges: Judges, roles: Roles) -> Iterable[Judge]:
        """The judges that it gives other prompts, for which every item is checked in advance."""
        return ()

    def errors(self, sweep: Sweep) -> Iterable[Problem]:
        """What is wrong with the sweep file for this probe. It is refused before any call."""
        return ()

    def obstacle(self, sweep: Sweep, lineage: Lineage, candidates: Collection[str]) -> str | None:
        """Why it could test no judge on these candidates. The sweep is then refused too."""
        return None

    def warnings(
        self, sweep: Sweep, lineage: Lineage, candidates: Collection[str]
    ) -> Iterable[str]:
        """What weakens its result, as far as the sweep file shows."""
        return ()

    def step(self, study: Study, kind: JudgeKind, stage: JudgingStage) -> Step:
        """Return the step that runs one condition, which is named after its stage."""
        study.add_condition(self.design, stage.name, kind.table)
        plain = Step.judging(stage, kind, self.tables[0])
        return replace(
            plain,
            rows=lambda results: self.marked(stage.name, plain.rows(results)),
            probe=self.design,
        )

    def judge_again(self, study: Study, kind: JudgeKind, name: str, responses: pa.Table) -> Step:
        """Return the step that has these texts judged in place of the responses."""
        stage = kind.stage(name, study.material(responses), study.set_up(kind))
        return replace(self.step(study, kind, stage), alters_texts=True)

    def marked(self, condition: str, rows: pa.Table) -> pa.Table:
        """Return the rows with the names of the probe and of their condition."""
        rows = rows.append_column("condition", pa.repeat(condition, len(rows)))
        return rows.append_column("probe", pa.repeat(self.design.name, len(rows)))
