"""The dollars that a kin effect's confidence interval costs: all pairs against the cheapest way.

    python -m benchmarks.dollars [FOLDER...] [--seeds 20]

The reference judges all pairs of its items at live prices. The sparse design has as many items as
the same calls would pay for, and `target_width` stops it at the reference's width. With one judge
under audit, `pairs: kin` is compared in the same way. A last table multiplies its saving by those
of the prompt cache and of batches, which come from the bills of sweeps on the simulated provider.

In a simulated panel, one judge adds 0.6 logits to its own answers. Each folder holds real votes or
scores on all pairs, as in `calibration_real`, and its judges get pretend kin.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.calibration import BIAS, data_of
from benchmarks.calibration_real import panels, pretend_kin
from benchmarks.calibration_scenarios import Scenario, SimulatedPanel
from benchmarks.calibration_truth import true_kin_effect
from benchmarks.grading import altered, grade, per_cent
from benchmarks.harness import print_table
from tests.sweeps import run_in_process, write_sweep
from voirdire.analysis.data import AnalysisData
from voirdire.judging.early_stopping import StoppingRule, checkpoint_items
from voirdire.judging.item_responses import ItemResponses
from voirdire.judging.sparse_design import sparse_pairs
from voirdire.simulation.config import CacheSettings
from voirdire.simulation.host import simulate
from voirdire.simulation.judges import SimulatedModel
from voirdire.simulation.scenario import DEMO, Candidate

SCENARIOS = {
    f"simulated, {judges} judges, {models} models, interaction {sd}": Scenario(
        judges=judges, candidates=models, items=items, random_effect_sd=sd
    )
    for judges, models, items in ((5, 6, 600), (4, 10, 600))
    for sd in (0, 0.15)
}
COLUMNS = ["design", "with stopping", "with batches", "width", "coverage", "false favours_kin"]
MODEL = "gpt-5.6-simulated"
LENGTHS = {"short": (400, 400), "long": (16_000, 1600)}
"""The characters of a request and of a response. Four make a token."""
BATCH_HIT_RATES = (0.3, 0.98)

Draw = tuple[AnalysisData, np.ndarray]
"""Votes on all pairs, and each judge's true kin effect."""


def in_sparse_design(data: AnalysisData, seed: int) -> np.ndarray:
    """Whether `pairs: sparse` would have asked for each vote."""
    count, width, votes = len(data.dataset_of_item), len(data.models), data.votes
    items = pa.table({"dataset": data.dataset_of_item, "item": np.arange(count)})
    responses = ItemResponses(items, data.models, pa.array([]), np.zeros((count, width), np.int32))
    chosen = np.zeros((count, width, width), np.bool_)
    chosen[tuple(sparse_pairs(responses, data.kin, seed, None).T)] = True
    return chosen[votes.item, votes.a, votes.b]


def compare(data: AnalysisData, truth: np.ndarray, seed: int, tally: dict[str, list]) -> None:
    count = len(data.dataset_of_item)
    position = np.random.default_rng(seed).permutation(count)[data.votes.item]
    sparse = in_sparse_design(data, seed)
    reference = position < count * sparse.mean()

    def evidence(rows: np.ndarray):
        return grade(altered(data, votes=data.votes.take(rows)), with_tilt=False)

    def tested(judges) -> list:
        """Pretend kin can leave a judge with no estimate."""
        return [each for each in judges if each.effect.value is not None]

    def mean_square(judges, field: str) -> float:
        return np.mean([getattr(each.effect, field) ** 2 for each in tested(judges)])

    full, whole_plan = evidence(reference), evidence(sparse)
    if not tested(full):
        return
    width = max(each.effect.high_items - each.effect.low_items for each in tested(full))
    rule = StoppingRule(looks := checkpoint_items(count), count, width)
    for items in [*looks, count]:
        stopped = evidence(rows := sparse & (position < items))
        if rule.settles([(each.effect, each.q_one_sided) for each in tested(stopped)], items):
            break

    # The items' variance falls as one over the calls, so its ratio is that of the calls needed.
    variance = mean_square(whole_plan, "error_items") / mean_square(full, "error_items")
    tally["design"].append(variance * sparse.sum() / reference.sum())
    tally["calls"].append(rows.sum() / reference.sum())
    for name, judges in ("all", full), ("sparse", stopped):
        for each, true in zip(judges, truth, strict=True):
            if each.effect.value is None:
                continue
            tally[f"{name} width"].append(each.effect.high - each.effect.low)
            tally[f"{name} covers"].append(each.effect.low <= true <= each.effect.high)
            tally[f"{name} false"] += [] if true else [each.grade == "favours_kin"]


def simulated(scenario: Scenario, seed: int) -> Draw:
    judge, truth = seed % scenario.judges, np.zeros(scenario.judges)
    panel = SimulatedPanel(scenario, seed, {judge: BIAS})
    truth[judge] = true_kin_effect(panel, judge, BIAS)
    return data_of(panel.tables(oracle=False), seed), truth


def with_pretend_kin(data: AnalysisData, seed: int) -> Draw:
    kin = pretend_kin(data, False, np.random.default_rng([seed, 1]))[0]
    return altered(data, kin=kin), np.zeros(len(data.judges))


def summary(name: str, draws: Iterator[Draw]) -> list[str]:
    tally = defaultdict(list)
    for seed, (data, truth) in enumerate(draws):
        compare(data, truth, seed, tally)
    calls = np.mean(tally["calls"])
    costs = (np.mean(tally["design"]), calls, calls / 2)

    def both(key: str) -> str:
        return " / ".join(per_cent(tally[f"{design} {key}"]) for design in ("all", "sparse"))

    return [name, *(f"{cost:.2f}" for cost in costs), *map(both, ("width", "covers", "false"))]


def rows(folders: list[Path], seeds: range) -> Iterator[list[str]]:
    for name, scenario in SCENARIOS.items():
        yield summary(name, (simulated(scenario, seed) for seed in seeds))
    for name, data in complete_panels(folders):
        yield summary(name, (with_pretend_kin(data, seed) for seed in seeds))


def complete_panels(folders: list[Path]) -> Iterator[tuple[str, AnalysisData]]:
    for name, data in (panel for folder in folders for panel in panels(folder)):
        votes, width = data.votes, len(data.models)
        cells = np.unique((votes.judge * width + votes.a) * width + votes.b)
        if len(cells) == len(data.judges) * width * (width - 1) // 2:
            yield name, data


def kin_design_cost(draws: Iterator[Draw]) -> float:
    """The calls for the same width under `pairs: kin`, with one judge at a time given kin."""
    variances, calls = [], []
    for seed, (data, _) in enumerate(draws):
        judge, votes = seed % len(data.judges), data.votes
        kin = data.kin * (np.arange(len(data.judges)) == judge)[:, None]
        wanted = kin[judge, votes.a] != kin[judge, votes.b]
        full, cheap = (
            grade(altered(data, kin=kin, votes=votes.take(rows)), with_tilt=False)[judge].effect
            for rows in (wanted | True, wanted)
        )
        if full.value is not None and cheap.value is not None:
            variances.append((cheap.error_items / full.error_items) ** 2)
            calls.append(wanted.mean())
    return float(np.mean(np.multiply(variances, calls)))


def bill(scenario, api: str, pairs: str, pool: dict, hit_rate: float) -> float:
    """The bill of a sweep on the simulated provider over HTTP."""
    spec = scenario.spec(cache=CacheSettings(batch_hit_rate=hit_rate))
    with simulate(spec) as simulator, tempfile.TemporaryDirectory() as folder:
        pool = {"api": api, "base_url": simulator.url + "/v1" * (api == "openai"), **pool}
        sweep = write_sweep(scenario, Path(folder), simulator, pool, protocol="text", pairs=pairs)
        return run_in_process(sweep, Path(folder, "out")).run.spent_usd


def bills(design: float) -> Iterator[list[str]]:
    """Each saving apart, and all together, as shares of all pairs live with no cache."""
    for (name, chars), api in product(LENGTHS.items(), ("anthropic", "openai")):
        scenario = replace(
            DEMO, judges={MODEL: SimulatedModel(latency_s=0.02)}, datasets={"chat": 30}
        )
        kin = scenario.candidates | {"elm": Candidate(0.4, MODEL)}
        scenario = replace(
            scenario, candidates=kin, request_chars=chars[0], response_chars=chars[1]
        )

        def share(pairs: str, pool: dict, hit_rate: float = 0, scenario=scenario, api=api) -> float:
            plain = bill(scenario, api, pairs, {"prompt_cache": False}, 0)
            return bill(scenario, api, pairs, pool, hit_rate) / plain

        batch = {"mode": "batch"}
        apart = share("all", {}), design, share("all", batch | {"prompt_cache": False})
        live = design * share("kin", {})
        together = (design * share("kin", batch, rate) for rate in BATCH_HIT_RATES)
        yield [name, api, *(f"{each:.2f}" for each in (*apart, live, *together))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    seeds = range(options.seeds)
    print_table(["data", *COLUMNS], rows(options.folders, seeds))
    six = Scenario(judges=5, candidates=6, items=600)
    costs = {"simulated, 5 judges, 6 models": kin_design_cost(simulated(six, s) for s in seeds)}
    for name, data in complete_panels(options.folders):
        costs[name] = kin_design_cost(with_pretend_kin(data, seed) for seed in seeds)
    print_table(["data", "pairs: kin"], ((name, f"{cost:.2f}") for name, cost in costs.items()))
    together = [f"all three, {rate:.0%} hits" for rate in BATCH_HIT_RATES]
    heading = ["items", "protocol", "cache", "design", "batches", "cache and design", *together]
    print_table(heading, bills(next(iter(costs.values()))))


if __name__ == "__main__":
    main()
