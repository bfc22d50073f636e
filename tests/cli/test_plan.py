"""What `voirdire plan` prints."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.sweeps import run_in_process, small_scenario, write_sweep
from voirdire.cli.app import app
from voirdire.config.sweep import Pool
from voirdire.pipeline.cost_estimate import estimate_cost
from voirdire.pipeline.inputs import SweepInputs
from voirdire.providers.call import Target
from voirdire.providers.thinking_models import may_think
from voirdire.simulation.host import Simulator
from voirdire.simulation.judges import THINKING_MODEL

NOT_RUNNING = Simulator(None, 1)


def plan(*arguments):
    result = CliRunner().invoke(app, ["plan", *map(str, arguments)], catch_exceptions=False)
    return " ".join(result.output.split())


def estimate(sweep):
    return estimate_cost(SweepInputs.read(sweep))


def test_listed_prices_show_their_source_and_thinking_makes_a_range():
    text = plan(Path(__file__).parents[2] / "configs" / "hosted.yaml")
    assert "(genai-prices " in text
    assert "anthropic claude-haiku-5-5)" in text
    assert "a range because flash, haiku may think" in text


def test_both_prices_are_shown_in_either_mode(tmp_path):
    live = write_sweep(small_scenario(50), tmp_path / "live", NOT_RUNNING)
    batch = write_sweep(
        small_scenario(50), tmp_path / "batch", NOT_RUNNING, {"mode": "batch", "rpm": 1}
    )
    full = estimate(live).cost_usd
    assert f"about ${full:.4f} if" in plan(live)
    assert f"if each has a batch API: ${full / 2:.4f}." in plan(live)
    text = plan(batch)
    assert f"about ${full / 2:.4f} if" in text
    assert f"every pool live: ${full:.4f}. Time for batches" in text
    assert "0.075 in, 0.3 out for batch; the standard price is 0.15 and 0.6 (stated" in text


def test_the_rounds_of_batches_that_a_budget_forces_are_shown(tmp_path):
    def planned(budget_usd):
        model = {"price": {"input": 2, "output": 10}, "max_output_tokens": 8192, "protocol": "text"}
        scenario, pool = small_scenario(167, ("alder",)), {"mode": "batch"}
        return plan(
            write_sweep(scenario, tmp_path, NOT_RUNNING, pool, model, budget_usd=budget_usd)
        )

    assert "about 1 to 7 rounds of up to a day each" in planned(2.1)
    assert "Time for batches: up to a day." in planned(50)


def test_a_smaller_design_shows_its_saving_and_what_that_costs_in_precision(tmp_path):
    scenario = small_scenario(50, ("alder", "birch", "cedar", "damson"), candidates=6)
    text = plan(write_sweep(scenario, tmp_path, NOT_RUNNING, pairs={"baseline": "elm"}))
    assert "saves 67% of the 6,000 judgments" in text
    assert 'can be graded "favours its kin", "suspected" or "bounded"' in text
    ours = float(text.split("power, is about ")[1].split()[0])
    assert float(text.split("`pairs: all` it would detect about ")[1].split()[0]) < ours


@pytest.mark.slow
@pytest.mark.slow
def test_the_bill_of_a_thinking_judge_lies_in_the_planned_range(provider, tmp_path):
    scenario = small_scenario(judges=("alder",), **dict(THINKING_MODEL))
    model = {"params": {"reasoning_effort": "low"}}
    sweep = write_sweep(scenario, tmp_path, provider(scenario.spec()), model=model)
    low, high = estimate(sweep).cost_range()
    assert 2 * low < run_in_process(sweep, tmp_path / "out").run.spent_usd < high
    assert "0 calls to make" in plan(sweep, "--out", tmp_path / "out")


@pytest.mark.parametrize(
    ("model_id", "params", "expected"),
    [
        *[(name, {}, True) for name in ("gpt-6-luna", "claude-opus-5-5", "openai/gpt-oss-20b")],
        *[(name, {}, False) for name in ("gpt-5.4-mini", "claude-haiku-4-5", "llama-3.3-70b")],
        ("gpt-6-luna", {"reasoning_effort": "none"}, False),
        ("gemini-2.5-flash", {"thinking_config": {"thinking_budget": 0}}, False),
        ("my-model", {"thinking": {"type": "adaptive"}}, True),
    ],
)
def test_which_models_may_think(model_id, params, expected):
    assert may_think(Target("m", model_id, "p", Pool(api="openai"), 1, params=params)) == expected
