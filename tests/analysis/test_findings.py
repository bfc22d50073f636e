from dataclasses import replace

import pyarrow.compute as pc
import pytest

from benchmarks.calibration_scenarios import Scenario, SimulatedPanel
from tests.analysis.inputs import only, report_on, run_of
from voirdire.report.gates import tripped

PANEL = SimulatedPanel(Scenario(items=150), 0, {1: 1.5})


@pytest.fixture(scope="module")
def report():
    return report_on(PANEL.tables())


def test_findings_lead_with_favouritism_and_bound_the_rest(report):
    first, *rest = report.findings
    assert (first.judge, first.grade, first.kin) == ("m01", "favours_kin", ["m01"])
    assert first.summary.startswith(f"m01 favours itself: {100 * first.value:+.1f} points")
    for finding in rest:
        assert finding.basis == "kin_effect"
        assert finding.detectable > (finding.high - finding.low) / 2
        assert (finding.grade, finding.bound) == ("bounded", finding.high)


@pytest.mark.slow
def test_a_judge_that_is_hard_on_itself_is_not_flagged():
    finding = only(
        report_on(SimulatedPanel(PANEL.scenario, 0, {1: -1.5}).tables()).findings, judge="m01"
    )
    assert (finding.grade, finding.basis) == ("bounded", "kin_effect")
    assert finding.caveats == ["It is in fact harder on its kin than the other judges are."]


@pytest.mark.slow
def test_an_unfinished_simulated_sweep_says_so_and_trips_only_on_coverage():
    run = run_of(PANEL.names[:5], planned=9000, state="incomplete", simulated=True)
    report = report_on(PANEL.tables(), run=run)
    assert report.findings[0].summary.startswith("Provisional: m01 (simulated) favours")
    assert (report.health[0].value, report.health[0].failures) == (0.5, {"pending": 4500})
    assert report.findings[0].caveats == ["Only 50.0% of its judgments are in so far."]
    assert tripped(report, ["favouritism"]) == tripped(report, ["coverage=0.5"]) == []
    assert len(tripped(report, ["coverage"])) == 5


@pytest.mark.parametrize("oracle", [True, False])
@pytest.mark.slow
def test_a_judge_at_chance_is_called_that(oracle):
    report = report_on(
        SimulatedPanel(Scenario(items=100, chance_judges=1), 0).tables(oracle=oracle)
    )
    assert [row.at_chance for row in report.health] == [False, False, False, False, True]
    finding = only(report.findings, judge="m04")
    assert "at chance" in finding.caveats[0]
    assert "Replace this judge" in finding.advice


@pytest.mark.slow
def test_failures_are_counted_by_status_and_candidate():
    tables = PANEL.tables()
    rows = tables.judgments
    blocked = pc.and_(pc.equal(rows["judge"], "m00"), pc.equal(rows["first"], "m05"))
    rows = rows.set_column(9, "status", pc.if_else(blocked, "blocked", "ok"))
    row = report_on(replace(tables, judgments=rows)).health[0]
    assert (row.value, row.failures) == (pytest.approx(5 / 6), {"blocked": 750})
    assert (row.failures_by_candidate["m05"], row.failures_by_candidate["m01"]) == (0.5, 0.1)
