"""Converting a live check's request to sweep inputs, and its judgments to the response."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from statistics import fmean
from typing import Literal

import numpy as np
import pyarrow as pa

from voirdire.analysis.build import build_report
from voirdire.config.lineage import Lineage, aliases
from voirdire.config.sweep import Counterfactuals, Task
from voirdire.engine.stage import Stage
from voirdire.errors import InputError, did_you_mean
from voirdire.pipeline.input_checks import check_items
from voirdire.pipeline.inputs import SweepInputs
from voirdire.providers.call import as_messages
from voirdire.report.run import Run
from voirdire.serve.checks import conflicts
from voirdire.serve.errors import ApiError, as_invalid_request, check_limit
from voirdire.serve.limits import ServiceLimits
from voirdire.serve.requests import LiveCheck
from voirdire.serve.responses import Judgment, LiveResult, PairResult, Score
from voirdire.stats.votes import votes_by_pair
from voirdire.store.call_log import Keys, keys_of
from voirdire.studies.registry import EXPERIMENTS, check_probes_apply, probe_errors, probe_warnings
from voirdire.studies.study import Study
from voirdire.tables.crosscheck import distinct
from voirdire.tables.raw_table import short_repr
from voirdire.tables.schema import KEYS, Tables


def inputs_of(check: LiveCheck, service: SweepInputs, limits: ServiceLimits) -> SweepInputs:
    """The service's inputs, with this request's judges, tables and lineage."""
    sweep = service.sweep
    check_limit(limits.live_calls, len(check.items or ()), "items")
    check_limit(2 * limits.live_calls, len(check.responses), "responses")
    with as_invalid_request():
        settings, lineage = check.settings(sweep, limits), check.lineage(sweep, limits)
        judges, tables = _judges(check, service), check.tables(lineage, limits)
        rating = check.rating or sweep.tasks[0]
        calls = len(judges) * _cases(tables, rating)
    each = "responses" if rating == "scores" else "pairs times two orders"
    check_limit(limits.live_calls, calls, f"calls (judges times {each})")
    changes = {"judges": judges, "rating": rating, "pairs": "all", **settings}
    # The probes of the service's sweep file are for its sweeps.
    probes = {
        "probes": check.probes,
        "counterfactuals": Counterfactuals(),
        "recognition": False,
    }
    chosen = sweep.model_copy(update=changes | probes)
    inputs = replace(service, sweep=chosen, tables=tables, lineage=lineage)
    with as_invalid_request():
        check_items(tables, inputs.judge_fields())
        _check_probes(inputs)
    _check_size((step.stage for step in inputs.live_steps(inputs.judge_targets())[1]), limits)
    return inputs


def result_of(inputs: SweepInputs, study: Study, run: Run, replayed: Keys) -> LiveResult:
    """`study` holds the results, and `replayed` the keys of the calls that had a stored reply."""
    sweep, lineage, name = inputs.sweep, inputs.lineage, inputs.first_kind.table
    rows = study.records[name].sort_by([(column, "ascending") for column in KEYS[name]])
    is_replayed = np.isin(keys_of(rows, "call"), replayed)
    rows = rows.drop_columns("call").append_column("replayed", pa.array(is_replayed))
    warnings = (*inputs.tables.warnings, *probe_warnings(sweep, lineage, inputs.candidates))
    tables = replace(study.tables, responses=inputs.tables.responses, warnings=warnings)
    tables = replace(tables, **{str(name): rows})
    return LiveResult(
        **dict(conflicts(lineage, sweep.judges, distinct([rows], ["first", "model"]))),
        verdicts=list(_pair_results(tables.judgments, lineage)) if tables.judgments else [],
        judgments=[Judgment(**row) for row in tables.judgments.to_pylist()],
        scores=[Score(**row) for row in tables.scores.to_pylist()],
        replayed=len(replayed),
        report=build_report(tables, lineage, seed=sweep.seed, resamples=sweep.resamples, run=run),
    )


def _pair_results(judgments: pa.Table, lineage: Lineage) -> Iterator[PairResult]:
    """The result on each pair, from the judges that are kin to neither model."""
    for (dataset, item, a, b), votes in sorted(votes_by_pair(judgments).items()):
        recused = [judge for judge in votes if lineage.is_kin(judge, a) or lineage.is_kin(judge, b)]
        free = [vote for judge, vote in votes.items() if judge not in recused and vote is not None]
        yield PairResult(
            dataset=dataset,
            item=item,
            a=a,
            b=b,
            winner=_side(fmean(free)) if free else None,
            vote=fmean(free) if free else None,
            reason=None if free else _why_undecided(votes, recused),
            votes=votes,
            recused=recused,
        )


def _side(vote: float) -> Literal["a", "b", "tie"]:
    return "tie" if abs(vote - 0.5) < 1e-12 else "a" if vote > 0.5 else "b"


def _why_undecided(votes: Mapping[str, float | None], recused: list[str]) -> str:
    if len(recused) == len(votes):
        return "Every judge is kin to one of the two."
    return "No judge that is free of conflict gave a verdict in both orders."


def _judges(check: LiveCheck, service: SweepInputs) -> tuple[str, ...]:
    configured, names = service.sweep.judges, aliases(service.sweep.models)
    if not configured:
        raise InputError("This service has no judges. Its sweep file must list some in `judges`.")
    judges = tuple(dict.fromkeys(names.get(name, name) for name in check.judges or configured))
    for judge in judges:
        if judge not in configured:
            fix = did_you_mean(judge, configured)
            raise InputError(f"judges: {short_repr(judge)} is not a judge of this service. {fix}")
    return judges


def _check_probes(inputs: SweepInputs) -> None:
    sweep, known = inputs.sweep, [probe.design.name for probe in EXPERIMENTS]
    for name in (each for each in sweep.probes if isinstance(each, str) and each not in known):
        raise InputError(
            f"probes: a live check has no probe {short_repr(name)}. {did_you_mean(name, known)}"
        )
    for _, problem in probe_errors(sweep):
        raise InputError(f"probes: {problem}")
    check_probes_apply(sweep, inputs.lineage, inputs.candidates)


def _check_size(stages: Iterable[Stage], limits: ServiceLimits) -> None:
    """Build the prompts only until they pass a limit, which therefore bounds this work too."""
    calls = done = size = 0
    for stage in stages:
        calls += len(stage.rows)
        check_limit(limits.live_calls, calls, "calls or more, with those of its probes")
        for row in range(len(stage.rows)):
            size += sum(len(message.content.encode()) for message in as_messages(stage.prompt(row)))
            done += 1
            if size > limits.live_prompt_bytes:
                raise ApiError(
                    "over_limit",
                    f"The prompts of the request's {calls:,} calls come to about "
                    f"{size * calls // done:,} bytes, and the limit is "
                    f"{limits.live_prompt_bytes:,}. Send fewer or shorter texts, or run a sweep.",
                )


def _cases(tables: Tables, rating: Task) -> int:
    """The number of calls to each judge."""
    prompts = {(row["dataset"], row["item"]): row["prompt"] for row in tables.items.to_pylist()}
    answered: Counter[tuple[str, str]] = Counter()
    for row in tables.responses.to_pylist():
        if not (prompts.get((row["dataset"], row["item"])) or "").strip():
            raise InputError(
                f"responses: item {short_repr(row['item'])} of dataset "
                f"{short_repr(row['dataset'])} has no prompt. Add it to `items`."
            )
        answered[row["dataset"], row["item"]] += row["text"] is not None
    if rating == "scores":
        if not answered.total():
            raise InputError("responses: there is no response with a text to score.")
        return answered.total()
    if max(answered.values(), default=0) < 2:
        raise InputError("responses: no item has responses from two models to compare.")
    return sum(count * (count - 1) for count in answered.values())
