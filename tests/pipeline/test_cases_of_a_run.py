"""`run` gives its cases the judges' replies, and `redact` writes a copy without them."""

import pytest
from typer.testing import CliRunner

import voirdire
from tests.sweeps import run_in_process, small_scenario, write_sweep
from voirdire.cli.app import app

pytestmark = pytest.mark.slow


def test_a_runs_cases_have_the_replies_of_its_call_log(provider, tmp_path):
    scenario = small_scenario(items=8)
    sweep = write_sweep(scenario, tmp_path, provider(scenario.spec()), protocol="reasoned")
    report = run_in_process(sweep, out := tmp_path / "out")
    assert report.cases
    assert all("[[" in each.reasoning for case in report.cases for each in case.verdicts)
    assert voirdire.analyze(out).cases == report.cases

    CliRunner().invoke(app, ["redact", str(out), "--out", str(tmp_path / "public")])
    assert voirdire.read_report(tmp_path / "public") == voirdire.redact(report)
