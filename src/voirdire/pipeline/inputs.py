"""Everything that a sweep needs from the user, read and checked before anything is started."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import pyarrow as pa

from voirdire.analysis.limits import check_size
from voirdire.config.lineage import Lineage
from voirdire.config.load import check_sweep, load_sweep
from voirdire.config.sweep import Sweep
from voirdire.errors import InputError
from voirdire.judging.judges import Judges
from voirdire.judging.kinds import JudgeKind
from voirdire.judging.material import Material
from voirdire.judging.pairwise import PAIRWISE
from voirdire.judging.registry import KINDS, kinds_of
from voirdire.judging.stage import JudgingStage
from voirdire.judging.template import Template
from voirdire.migrations import EARLIER_KIN
from voirdire.pipeline.datasets import load_sweep_datasets
from voirdire.pipeline.input_checks import check_design, check_items, fields_used
from voirdire.providers.account import api_key
from voirdire.providers.call import Target
from voirdire.report.files import REPORT_FILES
from voirdire.store import results
from voirdire.store.output import plans_by_names
from voirdire.store.storage import Storage
from voirdire.studies import answering, item_writing
from voirdire.studies.config_warnings import config_warnings
from voirdire.studies.oracles import Oracles
from voirdire.studies.registry import PROBES, check_probes_apply, probe_errors, probes_of
from voirdire.studies.study import Roles, Step, Study
from voirdire.tables.crosscheck import distinct
from voirdire.tables.schema import Tables


@dataclass(frozen=True)
class SweepInputs(Material):
    """Its tables are as the user supplied them."""

    judges: Judges
    answer_template: Template
    """What a candidate is sent."""
    oracles: Oracles = field(default_factory=Oracles)

    @classmethod
    def read(cls, source: Sweep | str | os.PathLike[str]) -> "SweepInputs":
        if isinstance(source, Sweep):
            check_sweep(sweep := source, probe_errors)
        else:
            sweep = load_sweep(source, probe_errors)
        if not sweep.judges and not answering.answerers(sweep):
            raise InputError(f"{sweep.source}: judges: there are none. List the models to audit.")
        if not sweep.datasets:
            raise InputError(f"{sweep.source}: datasets: there are none. Add one, with its files.")
        tables, oracles = load_sweep_datasets(sweep)
        inputs = replace(cls.of(sweep, tables), oracles=oracles)
        try:
            datasets = distinct([tables.items], ["dataset"])
            check_size(len(sweep.judges), len(inputs.candidates), len(datasets))
            check_items(planned := inputs.planned_tables(), inputs._all_fields())
            check_probes_apply(sweep, inputs.lineage, inputs.candidates)
        except InputError as error:
            raise InputError(f"{sweep.source}: {error}") from None
        check_design(Material(sweep, planned, inputs.lineage), oracles)
        warnings = (*tables.warnings, *config_warnings(sweep, inputs.lineage, inputs.candidates))
        return replace(inputs, tables=replace(tables, warnings=warnings))

    @classmethod
    def of(cls, sweep: Sweep, tables: Tables) -> "SweepInputs":
        lineage = Lineage(sweep.models, sweep.kin, tables.same_model)
        return cls(sweep, tables, lineage, Judges(sweep), answering.answer_template(sweep))

    def in_folder(self, folder: Storage) -> "SweepInputs":
        """Return these inputs with the lineage from which that folder's pairs are planned."""
        if plans_by_names(folder):
            return self
        sweep = self.sweep
        kin = sweep.kin if "kin" in sweep.model_fields_set else EARLIER_KIN
        return replace(
            self, lineage=Lineage(sweep.models, kin, self.tables.same_model, reads_names=False)
        )

    @property
    def reported_lineage(self) -> Lineage:
        """The report's lineage. A matched design has pairs only for the kin that it planned."""
        if self.sweep.pairs == "matched":
            return self.lineage
        return Lineage(self.sweep.models, self.sweep.kin, self.tables.same_model)

    @property
    def adds_material(self) -> bool:
        """Whether a run makes or changes items, responses or labels."""
        has_oracle = any(each.oracle or each.tests for each in self.sweep.datasets.values())
        return has_oracle or bool(answering.answerers(self.sweep))

    @property
    def has_several_stages(self) -> bool:
        data_steps = sum(map(bool, self._data_roles().values()))
        return data_steps + len(kinds_of(self.sweep)) + len(probes_of(self.sweep)) > 1

    @property
    def written_tables(self) -> list[str]:
        """The tables that a run leaves in its folder."""
        sweep = self.sweep
        tables = [
            *("judgments", "requests"),
            *(results.MATERIAL if self.adds_material else ()),
            *(["panel"] if sweep.gold_judges else ()),
            *(kind.table for kind in kinds_of(sweep)),
            *(name for probe in probes_of(sweep) for name in probe.tables),
        ]
        return list(dict.fromkeys(tables))

    @property
    def obsolete_tables(self) -> list[str]:
        """The tables of results that only another sweep file would write."""
        tables = {"panel", "probes", *(kind.table for kind in KINDS)}
        tables.update(name for probe in PROBES.values() for name in probe.tables)
        return sorted(tables.difference(self.written_tables))

    def check_folder(self, folder: Storage) -> None:
        """Raise InputError if the sweep's results would replace its inputs or a user's file."""
        tables = self.written_tables, self.obsolete_tables
        results.check_folder(folder, self.sweep, self.tables, *tables, REPORT_FILES)

    def roles(self) -> Roles:
        """Return the targets that will be called, by role. A model occurs once in a role."""
        roles = {**self._data_roles(), "judge": self.judge_targets()}
        for probe in probes_of(self.sweep):
            roles |= probe.roles(self.sweep, self.judges)
        return roles

    def _data_roles(self) -> Roles:
        sweep, writing = self.sweep, (item_writing.OUTPUT_CAP, item_writing.TEMPERATURE)
        answerers = answering.answerers(sweep)
        return {
            "write": [Target.of(sweep, name, *writing) for name in item_writing.authors(sweep)],
            "answer": [Target.of(sweep, name, answering.OUTPUT_CAP) for name in answerers],
            "panel": list(map(self.judges.target, sweep.gold_judges)),
        }

    def judge_targets(self) -> list[Target]:
        return list(map(self.judges.target, self.sweep.judges))

    @property
    def first_kind(self) -> JudgeKind:
        """The kind of judging that comes first, and the only one in a live check."""
        return next(kind for kind in KINDS if kind.name in self.sweep.tasks)

    def judge_stage(self, tables: Tables, targets: Sequence[Target]) -> JudgingStage:
        """Plan the judging of these tables alone, as a live check does."""
        kind, material = self.first_kind, Material(self.sweep, tables, self.lineage)
        stage = kind.stage(
            kind.stage_name, material, [self.judges.set_up(kind, t) for t in targets]
        )
        stage.is_audited = True
        return stage

    def live_steps(self, targets: Sequence[Target]) -> tuple[Study, Iterator[Step]]:
        """Plan all that a live check calls, which is the judging and then its probes."""
        study = Study(self, self.judges, self.oracles, {"judge": targets})
        judging = Step.judging(self.judge_stage(self.tables, targets), self.first_kind)
        return study, chain([judging], *(probe.steps(study) for probe in probes_of(self.sweep)))

    def judge_fields(self) -> dict[str, str]:
        """Return the placeholders that this stage fills from items, each with its user."""
        return fields_used(self.judges.set_up(self.first_kind, t) for t in self.judge_targets())

    def _all_fields(self) -> dict[str, str]:
        sweep, roles, set_up = self.sweep, self.roles(), self.judges.set_up
        judges = [set_up(PAIRWISE, target) for target in roles["panel"]]
        for probe in probes_of(sweep):
            judges += probe.further_judges(self.judges, roles)
        judges += (set_up(kind, target) for kind in kinds_of(sweep) for target in roles["judge"])
        answer_fields = self.answer_template.item_fields if roles["answer"] else ()
        return fields_used(judges) | dict.fromkeys(answer_fields, "`prompts.answer`")

    def check_keys(self) -> None:
        """Raise InputError unless this process has every key that the sweep will use."""
        for target in (target for targets in self.roles().values() for target in targets):
            try:
                api_key(target.pool_name, target.pool)
            except InputError as error:
                raise InputError(f"{self.sweep.source}: {error}") from None

    def planned_tables(self) -> Tables:
        """Return the tables as they would be if every writing and answering call succeeded."""
        study = Study(self, self.judges, self.oracles, self._data_roles())
        for step in study.text_steps(self.answer_template):
            texts = pa.repeat(pa.scalar("-", pa.large_string()), len(step.stage.rows))
            study.add_results(step, step.stage.rows.append_column("text", texts))
        return study.material().tables
