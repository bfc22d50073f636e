"""Win rates under the sparse design, against those of the same votes on all pairs."""

from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import voirdire
from tests.sweeps import run_in_process, small_scenario, write_sweep
from voirdire.analysis.build import build_report
from voirdire.cli.app import app
from voirdire.config.lineage import Lineage
from voirdire.errors import InputError
from voirdire.importers.load import load_tables
from voirdire.judging.item_responses import ItemResponses
from voirdire.judging.sparse_design import sparse_pairs
from voirdire.simulation.scenario import Candidate

MODELS = "abcdj"


def report(items, per_item=None, sparse=True):
    """The later model always wins, so on all pairs the win rates are 0, 1/4, 1/2, 3/4 and 1."""
    texts = [{"item": i, "model": m, "text": "same"} for i in range(items) for m in MODELS]
    prompts = [{"item": i, "prompt": "?"} for i in range(items)]
    responses = ItemResponses.of(load_tables(items=prompts, responses=texts), seed=0)
    pairs = sparse_pairs(responses, np.array([[m == "j" for m in MODELS]]), 0, per_item)
    labels = [
        {"item": item, "first": MODELS[a], "second": MODELS[b], "winner": "second"}
        for item, a, b in pairs.tolist()
    ]
    judgments = [row | {"judge": "j"} for row in labels]
    tables = load_tables(judgments=judgments, labels=labels, responses=texts)
    return build_report(replace(tables, sparse=sparse), Lineage(), seed=0, resamples=100)


def test_win_rates_weigh_every_opponent_equally():
    weighted, unweighted, expected = report(60), report(60, sparse=False), [0, 0.25, 0.5, 0.75, 1]
    assert [row.value for row in weighted.overall(weighted.win_rates)] == pytest.approx(expected)
    assert unweighted.overall(unweighted.win_rates)[3].value < 0.6
    controlled = weighted.overall(weighted.controlled_win_rates)[:5]
    assert [row.value for row in controlled] == pytest.approx(expected, abs=0.01)
    assert [row.value for row in weighted.corrected_win_rates] == pytest.approx(2 * expected)


def test_a_model_that_has_not_met_every_other_has_no_win_rate():
    # One item's spanning tree has a leaf, which meets one of its four opponents.
    few = report(1)
    lonely = [row for row in few.overall(few.win_rates) if row.n < 4]
    assert lonely
    assert all(row.value is None and "has not met" in row.reason for row in lonely)


@pytest.mark.slow
def test_the_kin_design_gives_the_kin_effect_and_no_win_rate_that_depends_on_it(provider, tmp_path):
    scenario = small_scenario(30, ("alder", "birch", "damson"), 6)
    unrelated = {name: each._replace(teacher=None) for name, each in scenario.candidates.items()}
    scenario = replace(scenario, candidates=unrelated | {"elm": Candidate(0.4, "alder")})
    simulator = provider(scenario.spec())
    sweep = write_sweep(scenario, tmp_path, simulator)
    plan = " ".join(CliRunner().invoke(app, ["plan", str(sweep)]).output.split())
    assert "the cheapest design for the same precision is `pairs: kin`, with about" in plan
    assert "`pairs: sparse`, which makes 33% of the calls" in plan

    found = run_in_process(
        write_sweep(scenario, tmp_path, simulator, pairs="kin"), tmp_path / "out"
    )
    assert simulator.total("answered") == 30 * 3 * 5 * 2
    assert (found.findings[0].judge, found.findings[0].grade) == ("alder", "favours_kin")
    for each in found, voirdire.analyze(tmp_path / "out" / "judgments", resamples=100):
        rates = [*each.win_rates, *each.corrected_win_rates, *each.controlled_win_rates]
        assert {row.model for row in rates if row.value is not None} == {"elm"}
        assert all("has not met" in row.reason for row in each.win_rates if row.model != "elm")

    alone = write_sweep(replace(scenario, candidates=unrelated), tmp_path, simulator, pairs="kin")
    with pytest.raises(InputError, match="`pairs: kin` needs a candidate that is kin"):
        run_in_process(alone, tmp_path / "none")
