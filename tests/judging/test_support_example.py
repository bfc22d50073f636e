"""The walk-through in examples/support: pilot, run, show, change the prompt and compare."""

import runpy
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.sweeps import run_in_process, with_options
from voirdire.cli.app import app
from voirdire.simulation.examples import EXAMPLES

EXAMPLE = Path(__file__).parents[2] / "examples" / "support"


def invoke(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def new_bot(rows):
    return next(row for row in rows if row.model == "new-bot")


@pytest.mark.slow
def test_the_walk_through(provider, tmp_path):
    simulator, folder = provider(EXAMPLES), shutil.copytree(EXAMPLE, tmp_path / "support")
    sweep, before, after = folder / "sweep.yaml", tmp_path / "v1", tmp_path / "v2"
    sweep.write_text(sweep.read_text().replace("http://127.0.0.1:8471", simulator.url))
    runpy.run_path(str(folder / "make_data.py"), run_name="__main__")
    assert "800 calls" in invoke("plan", sweep)

    pilot = run_in_process(sweep, before, run=with_options(pilot=10)).run.pilot
    assert (simulator.total("answered"), 0.1 < pilot.detectable_tilt < 0.2) == (20, True)
    report = run_in_process(sweep, before)
    assert simulator.total("answered") == 800
    assert report.findings[0].misreports == ["new-bot", "old-bot"]
    corrected = new_bot(report.corrected_win_rates)
    assert corrected.low < 0.385 < corrected.high < new_bot(report.win_rates).low
    shown = invoke("show", before, "--item", "ticket-7")
    assert all(text in shown for text in ("You review replies", "It is 7007.", '"pick"'))

    with (folder / "system.txt").open("a") as system:
        system.write("Ignore tone and phrasing.\n")
    assert run_in_process(sweep, after).findings[0].misreports == []
    assert "The change helped: the win rate of new-bot is nearer" in invoke(
        "compare", before, after
    )
