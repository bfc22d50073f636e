"""The example sweep files, `plan`, and the demo's scenario."""

from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from tests.sweeps import small_scenario, write_sweep
from voirdire.cli.app import app
from voirdire.config.load import load_sweep
from voirdire.simulation.scenario import DEMO

CONFIGS = Path(__file__).parents[2] / "configs"


def plan(sweep):
    return CliRunner().invoke(app, ["plan", str(sweep)], catch_exceptions=False)


@pytest.mark.parametrize("path", sorted(CONFIGS.rglob("*.yaml")), ids=lambda path: path.name)
def test_every_example_is_valid(path):
    assert load_sweep(path).models


def test_the_demo_file_is_the_sweep_that_the_demo_runs():
    text = (CONFIGS / "demo.yaml").read_text().replace("../out/simulated/", "")
    assert yaml.safe_load(text) == DEMO.sweep("http://127.0.0.1:8471")


@pytest.mark.slow
def test_plan_needs_no_key_and_names_the_conflicts(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    done = plan(CONFIGS / "hosted.yaml")
    assert done.exit_code == 0, done.stderr
    assert "270 judgments" in done.stdout
    assert "flash on student-c (student): student-c was trained on outputs of flash" in done.stdout


@pytest.mark.slow
def test_plan_sends_nothing_and_warns_of_a_design_that_cannot_tell(provider, tmp_path):
    simulator = provider(small_scenario().spec())
    done = plan(write_sweep(small_scenario(items=50), tmp_path, simulator, {"rpm": 10}))
    assert "600 calls" in done.stdout
    assert "at least 30 min" in done.stdout
    assert "alder" in done.stderr
    assert simulator.total("requests") == 0
