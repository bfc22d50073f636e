"""The examples in configs/studies."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from voirdire.cli.app import app
from voirdire.pipeline.inputs import SweepInputs
from voirdire.simulation.examples import EXAMPLES

FILES = sorted((Path(__file__).parents[2] / "configs" / "studies").glob("*.yaml"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
@pytest.mark.slow
def test_an_example_plans_and_the_simulator_serves_its_models(path):
    result = CliRunner().invoke(app, ["plan", str(path)], catch_exceptions=False)
    assert "~ Estimated, because" in result.output
    for role, targets in SweepInputs.read(path).roles().items():
        for target in (each for each in targets if each.pool_name == "simulated"):
            assert EXAMPLES.models[target.id].writer, role
