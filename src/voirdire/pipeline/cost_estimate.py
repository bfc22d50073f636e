"""Estimates a sweep's calls, cost and duration without sending anything."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from voirdire.analysis.findings.design_warnings import Cell, design_warnings
from voirdire.analysis.findings.probe_forecast import ProbePlan
from voirdire.config.sweep import Sweep
from voirdire.engine.budget.batch_rounds import Workload
from voirdire.engine.budget.working_caps import ReplyLengths
from voirdire.engine.preflight.target_settings import TargetSettings
from voirdire.engine.preflight.trial import PREFLIGHT_REPLIES
from voirdire.engine.quota.rate_limiter import HEADROOM
from voirdire.judging.item_responses import ItemResponses
from voirdire.judging.judgment_plan import JudgmentPlan, plan_pairs
from voirdire.judging.material import Material
from voirdire.pipeline.budget_passes import study_rounds
from voirdire.pipeline.dry_run import DryRun, StageCost
from voirdire.pipeline.inputs import SweepInputs
from voirdire.pipeline.pipeline import Pipeline
from voirdire.store.call_log import CallLog
from voirdire.store.storage import Storage
from voirdire.studies.study import Step
from voirdire.tables.keys import item_keys
from voirdire.tables.schema import ProbeDesign, Tables

_ASSUMED_TOKENS = (1, 16, 64, 256, 1024, 4096, 2**20)
"""The mean lengths of replies that are tried for a model that has given none."""
_ONLY_THE_BASELINE = (
    "`pairs: matched` picks pairs by outcome, so they give only the matched baseline: no kin "
    "effect, finding, leakage score or leaderboard."
)
_SAVING_UNKNOWN = (
    "The oracle has not run yet, so all pairs are priced: the matched design costs at most "
    "that. To see its saving first, run the sweep with `judges: []`, then plan again with --out."
)


@dataclass
class CostEstimate:
    """What a sweep has still to do."""

    loads: list[StageCost]
    items: int = 0
    rated: dict[str, int] = field(default_factory=dict)
    """The rows that the audited judges are to give, by their table."""
    skipped: int = 0
    of_all_pairs: int | None = None
    """The judgments that `pairs: all` would make, if the sweep has another design."""
    cells: dict[Cell, int] = field(default_factory=dict)
    """The items for each judge and pair. Empty if the design cannot give a finding."""
    cells_by_design: dict[str, dict[Cell, int]] = field(default_factory=dict)
    """The same under each value of `pairs` that needs no further setting."""
    criteria: dict[str, list[str]] = field(default_factory=dict)
    """The criteria of each judge that gives several scores in one reply."""
    scored: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each candidate, how many of its responses will be scored, and how many have labels."""
    labelled_items: int = 0
    """The items for which an oracle will say which response is better."""
    probe_of: dict[str, str] = field(default_factory=dict)
    """The probe that each stage belongs to, if any."""
    probed: dict[str, list[ProbePlan]] = field(default_factory=dict)
    """For each probe that takes a sample, its plan for each kind of judging."""
    warnings: list[str] = field(default_factory=list)

    def cost_range(self, mode: str | None = None) -> tuple[float, float]:
        """Return the low and high cost as configured, or with every pool in `mode`."""
        ranges = [load.cost_range(mode) for load in self.loads]
        return sum(low for low, _ in ranges), sum(high for _, high in ranges)

    @property
    def cost_usd(self) -> float:
        """The cost if every reply fills its cap."""
        return self.cost_range()[1]

    @property
    def batch_stages(self) -> int:
        """The number of stages that must wait for a batch."""
        return len({x.stage for x in self.loads if x.calls and x.target.pool.mode == "batch"})

    def batch_rounds(self, usd: float) -> tuple[int, int]:
        """Return the fewest and the most rounds of batches that this much money may force."""
        rounds = [self._rounds(usd, tokens) for tokens in _ASSUMED_TOKENS]
        return min(filter(None, rounds), default=0), max(rounds)

    def _rounds(self, usd: float, assumed_tokens: int) -> int:
        by_stage: defaultdict[str, list[Workload]] = defaultdict(list)
        for load in self.loads:
            by_stage[load.stage].append(_with_lengths(load, assumed_tokens))
        stages = [loads for loads in by_stage.values() if any(load.calls for load in loads)]
        return study_rounds(stages, self.items, usd, self.cost_usd)

    @property
    def seconds(self) -> float | None:
        """The least time that the stated limits allow for live calls, or None with no limits."""
        by_stage: defaultdict[str, list[StageCost]] = defaultdict(list)
        for load in self.loads:
            if load.target.pool.mode == "live":
                by_stage[load.stage].append(load)
        return sum(max(_quota_seconds(loads)) for loads in by_stage.values()) or None


def estimate_cost(inputs: SweepInputs, out: Storage | None = None) -> CostEstimate:
    """Estimate the calls whose replies are in neither `out` nor the sweep's cache."""
    inputs = inputs.in_folder(out) if out else inputs
    sweep, settings = inputs.sweep, TargetSettings(out, inputs.sweep, inputs.roles())
    logs = [CallLog(each) for each in (out, Storage(sweep.cache) if sweep.cache else None) if each]
    pipeline, dry_run = Pipeline(inputs, settings.roles), DryRun(logs, settings)
    estimate = CostEstimate(dry_run.loads)
    for step in pipeline.steps():
        pipeline.add_results(step, dry_run.run(step))
        if sweep.pairs == "matched" and dry_run.unfinished & {"answer", "panel"}:
            pipeline.sweep = _with_all_pairs(sweep)
        if step.probe:
            _add_probe(estimate, step.probe, step)
        if not (step.stage.is_audited and step.kind):
            continue
        if pipeline.sweep is not sweep and not estimate.rated:
            estimate.warnings += [_ONLY_THE_BASELINE, _SAVING_UNKNOWN]
        elif not estimate.rated:
            _add_design(estimate, inputs, pipeline.material(), step.pairs)
            estimate.warnings += filter(None, [step.kind.limits] if estimate.cells else [])
        estimate.rated[step.table] = len(step.stage.rows)
        if step.pairs is None:
            _add_scores(estimate, step, pipeline.tables)
        estimate.skipped += step.pairs.skipped if step.pairs is not None else 0
    estimate.items = len(pipeline.tables.items)
    estimate.warnings = [
        *pipeline.tables.warnings,
        *estimate.warnings,
        *_warnings(estimate, inputs),
    ]
    return estimate


def _with_lengths(load: StageCost, assumed_tokens: int) -> Workload:
    """Assume the replies that preflight will see, unless the folder holds real ones."""
    if load.workload.lengths.replies:
        return load.workload
    cap = load.output_per_call[1]
    mean, longest = min(assumed_tokens, cap), min(2 * assumed_tokens, cap)
    lengths = ReplyLengths(PREFLIGHT_REPLIES, PREFLIGHT_REPLIES * mean, Counter([longest]))
    return load.workload._replace(target=replace(load.target, max_tokens=cap), lengths=lengths)


def _with_all_pairs(sweep: Sweep) -> Sweep:
    return sweep.model_copy(update={"pairs": "all"})


def _add_probe(estimate: CostEstimate, design: ProbeDesign, step: Step) -> None:
    estimate.probe_of[step.stage.name] = design.name
    calls, orders = np.bincount(step.stage.target_of), 1 if step.pairs is None else 2
    is_control = design.baseline and step.stage.name.startswith(design.baseline)
    if design.measure == "rating" and calls.any() and not is_control:
        plan = ProbePlan(design, int(calls.max()) // orders, orders, int((calls > 0).sum()))
        estimate.probed.setdefault(design.name, []).append(plan)


def _add_scores(estimate: CostEstimate, step: Step, tables: Tables) -> None:
    readers = {judge.target.model: judge.reader for judge in step.judges}
    estimate.criteria = {
        j: list(r.format.criteria) for j, r in readers.items() if r.format.criteria
    }
    per_call = np.array([len(reader.paths) or 1 for reader in readers.values()])
    estimate.rated[step.table] = int(per_call[step.stage.target_of].sum())
    scored = _responses(step.stage.rows)
    marked = tables.responses.filter(tables.responses["correct"].is_valid())
    labelled = Counter(
        model for _, model in scored & (_responses(tables.labels) | _responses(marked))
    )
    counts = Counter(model for _, model in scored)
    estimate.scored = {model: (counts[model], labelled[model]) for model in sorted(counts)}


def _responses(table: pa.Table) -> set[tuple[tuple[str, str], str]]:
    return set(zip(item_keys(table), table["model"].to_pylist(), strict=True))


def _add_design(
    estimate: CostEstimate, inputs: SweepInputs, material: Material, shown: JudgmentPlan | None
) -> None:
    """Add what the design can conclude. If no pairs are shown, those of the scores are compared."""
    sweep, responses = inputs.sweep, material.responses
    pairs = material.pairs(sweep.judges) if shown is None else shown
    for design in ("all", "kin", "sparse") if shown is not None else ():
        other = sweep.model_copy(update={"pairs": design})
        plan = plan_pairs(other, responses, inputs.lineage, sweep.judges)
        estimate.cells_by_design[design] = _cells(plan, responses.candidates, sweep.judges)
        if design == "all" != sweep.pairs:
            estimate.of_all_pairs = len(plan)
    if sweep.pairs == "matched":
        estimate.warnings.append(_ONLY_THE_BASELINE)
        return
    estimate.cells = _cells(pairs, responses.candidates, sweep.judges)
    estimate.labelled_items = _labelled_items(inputs, responses)
    has_oracle = bool(estimate.labelled_items) or shown is None
    if estimate.cells or shown is not None:
        estimate.warnings += design_warnings(estimate.cells, inputs.lineage, has_oracle)


def _cells(pairs: JudgmentPlan, names: Sequence[str], judges: Sequence[str]) -> dict[Cell, int]:
    items = np.zeros((len(judges), len(names), len(names)), int)
    np.add.at(items, (pairs.judge, pairs.first, pairs.second), 1)
    planned = np.argwhere(np.triu(items))
    return {(judges[j], names[a], names[b]): int(items[j, a, b]) for j, a, b in planned}


def _labelled_items(inputs: SweepInputs, responses: ItemResponses) -> int:
    tables, oracles = inputs.tables, inputs.oracles
    marked = tables.responses.filter(tables.responses["correct"].is_valid())
    labelled = {*item_keys(tables.labels), *item_keys(marked)}
    graded = {*oracles.matches, *oracles.panels, *oracles.tests}
    return sum(key in labelled or key[0] in graded for key in item_keys(responses.items))


def _warnings(estimate: CostEstimate, inputs: SweepInputs) -> Iterator[str]:
    lineage = inputs.lineage
    if unknown := [m for m in inputs.candidates if not (lineage.is_known(m) or lineage.assumed(m))]:
        yield f"These candidates are not in `models`, so are kin to no judge: {', '.join(unknown)}."
    budget = inputs.sweep.budget_usd
    if budget is not None and estimate.cost_usd > budget:
        yield (
            f"The budget of ${budget:g} may cover only part of this sweep. If so it stops on a "
            "random sample of the items, the same for every judge and stage."
        )


def _quota_seconds(loads: Sequence[StageCost]) -> Iterator[float]:
    quotas: defaultdict[tuple[str, str], list[StageCost]] = defaultdict(list)
    for load in loads:
        target = load.target
        quotas[target.pool_name, "" if target.pool.shared_limits else target.id].append(load)
    for sharing in quotas.values():
        pool, calls = sharing[0].target.pool, sum(load.calls for load in sharing)
        tokens = sum(x.input_tokens + x.calls * x.target.tpm_output_tokens for x in sharing)
        yield calls / (HEADROOM * pool.rpm) * 60 if pool.rpm else 0.0
        yield tokens / (HEADROOM * pool.tpm) * 60 if pool.tpm else 0.0
        yield (calls - 1) // pool.rpd * 86_400.0 if pool.rpd else 0.0
