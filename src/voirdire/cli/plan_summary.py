"""What `voirdire plan` prints."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from rich import box
from rich.table import Table

from voirdire.analysis.findings.forecast import (
    INTERACTION_SDS,
    cheapest_designs,
    forecast,
    score_precision,
)
from voirdire.analysis.findings.probe_forecast import ASSUMPTION
from voirdire.cli.terminal import duration, out, say
from voirdire.config.prices import BATCH, STANDARD
from voirdire.config.sweep import Sweep
from voirdire.pipeline.cost_estimate import CostEstimate
from voirdire.pipeline.inputs import SweepInputs
from voirdire.providers.call import Target
from voirdire.report.formatting import count, dollars, listing, points, printable
from voirdire.studies import answering, item_writing
from voirdire.studies.registry import probes_of

_MAX_GROUPS = 8
_Number = TypeVar("_Number", int, float)


def print_plan(estimate: CostEstimate, inputs: SweepInputs, left_usd: float | None) -> None:
    rated = " and ".join(f"{number:,} {what}" for what, number in estimate.rated.items() if number)
    calls = sum(load.calls for load in estimate.loads)
    _section(f"{rated or 'Nothing to judge'}; {calls:,} calls to make.", _savings(estimate))
    out.print(_table(estimate))
    _section("", [*_cost(estimate), *_time(estimate, inputs.sweep, left_usd)])
    targets = {load.target.model: load.target for load in estimate.loads}
    _section("\nPrices, in US dollars per million tokens", map(_price, targets.values()), "  ")
    if probes_of(inputs.sweep):
        _section("\nProbes", _probes(estimate, inputs.sweep), "  ")
    if estimate.criteria:
        listed = (f"{judge}: {', '.join(names)}" for judge, names in estimate.criteria.items())
        _section("\nCriteria, which each call gives together", listed, "  ")
    conflicts = list(_conflicts(inputs))
    _section("\nConflicts of interest" + ("" if conflicts else ": none"), conflicts, "  ")
    if estimate.cells or estimate.scored:
        _section("\nWhat it can conclude", _conclusions(estimate, inputs), "  ")


def _section(heading: str, lines: Iterable[str], indent: str = "") -> None:
    if heading:
        out.print(heading, style="bold")
    for line in lines:
        say(indent + line)


def _savings(estimate: CostEstimate) -> Iterator[str]:
    if estimate.skipped:
        yield f"{estimate.skipped:,} more are skipped, because a response is missing."
    if (total := estimate.of_all_pairs) and estimate.rated["judgments"] < total:
        saved = 1 - estimate.rated["judgments"] / total
        yield f"This design saves {saved:.0%} of the {total:,} judgments for all pairs."


def _table(estimate: CostEstimate) -> Table:
    table = Table("stage", "model", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in ("calls", "input tokens", "output tokens", "cost"):
        table.add_column(heading, justify="right", overflow="fold")
    for load in (x for x in estimate.loads if x.calls or x.stage not in estimate.probe_of):
        names = (load.stage, load.target.model)
        counts = (count(load.calls), count(load.input_tokens), _range(load.output_tokens, count))
        cost = _range(load.cost_range(), _usd) if load.target.price else "no price"
        mark = "~" if load.assumed and load.calls else ""
        table.add_row(*map(printable, names), *(mark + text for text in counts), cost)
    return table


def _cost(estimate: CostEstimate) -> Iterator[str]:
    loads = [load for load in estimate.loads if load.calls]
    if any(load.assumed for load in loads):
        yield (
            "~ Estimated, because these prompts hold texts that are yet to be written. It assumes "
            f"that none fails, and {item_writing.LIKELY_TOKENS} tokens an item and "
            f"{answering.LIKELY_TOKENS} a response, or the model's cap if that is lower."
        )
    unpriced = sorted({load.target.model for load in loads if not load.target.price})
    lacking = f", without the models that have no price: {', '.join(unpriced)}" if unpriced else ""
    cost = _range(estimate.cost_range(), _usd)
    if thinking := sorted({x.target.model for x in loads if len(set(x.output_per_call)) > 1}):
        yield f"Cost: {cost}{lacking}."
        yield (
            f"That is a range because {', '.join(thinking)} may think, from not at all up to the "
            "output cap. `voirdire run --pilot 10` measures it."
        )
    else:
        yield f"Cost: about {cost} if every reply fills its cap{lacking}."
    if (saved := sum(load.cache_saving() for load in loads)) > 0.005 * estimate.cost_usd:
        low, high = estimate.cost_range()
        promise = ", which a batch does not promise" * bool(estimate.batch_stages)
        yield (
            f"That is with no prompt cache. If the prefixes that calls share are hit{promise}: "
            f"{_range((low - saved, high - saved), _usd)}."
        )
    modes = {load.target.pool.mode for load in loads} if estimate.cost_usd else set()
    if "live" in modes:
        in_batches = _range(estimate.cost_range("batch"), _usd)
        yield f"With `mode: batch` on every pool, if each has a batch API: {in_batches}."
    if "batch" in modes:
        yield f"With every pool live: {_range(estimate.cost_range('live'), _usd)}."


def _time(estimate: CostEstimate, sweep: Sweep, left_usd: float | None) -> Iterator[str]:
    if estimate.seconds:
        yield f"Time: at least {duration(max(estimate.seconds, 1))}, at the stated limits."
    if stages := estimate.batch_stages:
        rounds = (stages, stages) if left_usd is None else estimate.batch_rounds(left_usd)
        if rounds[1] <= stages:
            yield f"Time for batches: up to a day{f' for each of {stages} stages' * (stages > 1)}."
        else:
            yield (
                f"Time for batches: about {_range(rounds, count)} rounds of up to a day each, "
                "because the budget cannot reserve the most that all the calls can cost."
            )
        if rounds[0] < rounds[1]:
            yield "That depends on how long the replies are. Run `--pilot 10`, and plan with --out."
        if sweep.stop_when or sweep.target_width:
            yield "The stopping rule adds to that: each of its checkpoints waits for a batch."
    elif not estimate.seconds:
        yield "Time: not known, because no pool states a rate limit."


def _price(target: Target) -> str:
    if not (price := target.price):
        return f"{target.model}: not known. State its `price` to count it."
    service = BATCH if target.pool.mode == "batch" else target.service
    rates = price.rates(service)
    line = f"{target.model}: {rates.input:g} in, {rates.output:g} out"
    if service == STANDARD:
        return f"{line} ({price.source})"
    guess = "" if price.covers(service) else ", which has no listed price and may cost more"
    standard = f"{price.rates().input:g} and {price.rates().output:g}"
    return f"{line} for {service}{guess}; the standard price is {standard} ({price.source})"


def _probes(estimate: CostEstimate, sweep: Sweep) -> Iterator[str]:
    plans = [plan for own in estimate.probed.values() for plan in own]
    tests = sum(plan.judges for plan in plans)
    for name, design in ((each.design.name, each.design) for each in probes_of(sweep)):
        loads = [load for load in estimate.loads if estimate.probe_of.get(load.stage) == name]
        cost = CostEstimate(loads).cost_range()
        price = f", {_range(cost, _usd)}" * any(load.target.price for load in loads)
        reach = (plan.in_words(tests) for plan in estimate.probed.get(name, ()))
        calls = count(sum(load.calls for load in loads), "call")
        yield " ".join([f"{name}: {design.description} {calls}{price}.", *reach])
    if plans:
        yield ASSUMPTION


def _conflicts(inputs: SweepInputs) -> Iterator[str]:
    for judge in inputs.sweep.judges:
        for candidate in inputs.candidates:
            if inputs.lineage.is_kin(judge, candidate):
                link = inputs.lineage.link(judge, candidate)
                yield f"{judge} on {candidate} ({link.relation}): {'; '.join(link.chain)}"


def _conclusions(estimate: CostEstimate, inputs: SweepInputs) -> Iterator[str]:
    alike = defaultdict(list)
    for model, counts in estimate.scored.items():
        alike[counts].append(model)
    for (responses, labels), models in list(alike.items())[:_MAX_GROUPS]:
        yield f"{listing(models)}: {score_precision(responses, labels)}"
    yield from forecast(estimate.cells, inputs.lineage, estimate.labelled_items).lines()
    if inputs.sweep.pairs != "all":
        cells = estimate.cells_by_design.get("all", {})
        if detectable := forecast(cells, inputs.lineage, estimate.labelled_items).detectable:
            usual, large = (points(detectable[sd], signed=False) for sd in INTERACTION_SDS)
            yield f"With `pairs: all` it would detect about {usual} points, or {large}."
    yield from cheapest_designs(estimate.cells_by_design, inputs.lineage, estimate.labelled_items)


def _usd(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else dollars(amount)


def _range(ends: tuple[_Number, _Number], show: Callable[[_Number], str]) -> str:
    return " to ".join(dict.fromkeys(map(show, ends)))
