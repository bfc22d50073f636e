import re

import pytest

from tests.analysis.inputs import only
from tests.report import pages
from voirdire.cli.summary import SCREEN_LINES, print_summary
from voirdire.report.overview import Overview


def summary(report, capsys):
    print_summary(report)
    return capsys.readouterr().out


@pytest.mark.parametrize("shape", [s for s in pages.SHAPES if s is not pages.hostile])
def test_a_summary_opens_with_the_headline_and_fits_on_a_screen(shape, capsys):
    printed = summary(shape(), capsys)
    assert " ".join(printed.split()).startswith(Overview(shape()).headline)
    assert printed.count("\n") <= SCREEN_LINES
    assert "None" not in printed


def test_two_candidates_read_as_an_ab_result(capsys):
    report = pages.two_candidates()
    row = next(row for row in report.corrected_win_rates if row.model == "atlas-mini")
    line = f"corrected by labels {100 * row.value:.1f} [{100 * row.low:.1f}, {100 * row.high:.1f}]"
    assert line in " ".join(summary(report, capsys).split())


def test_several_judges_on_two_candidates_have_a_line_each_and_one_corrected_figure(capsys):
    report = pages.analyze(pages.inputs(["atlas", "birch"], ["mini", "rival"], items=20))
    model, printed = Overview(report).head_to_head.model, summary(report, capsys)
    own, panel = (only(report.corrected_win_rates, judge=j, model=model) for j in ("birch", None))
    assert re.search(rf"\nraw +birch +{100 * own.raw:.1f} \[", printed)
    assert re.findall(r"\ncorrected by labels +all +([\d.]+)", printed) == [
        f"{100 * panel.value:.1f}"
    ]


@pytest.mark.parametrize(
    ("low", "one_order", "ending"),
    [
        (0.2, 0, "Judging both orders, as here, cancels it."),
        (0.2, 1, "To cancel it, judge each pair in both orders."),
        (-0.01, 0, ""),
    ],
)
def test_a_large_position_bias_comes_with_the_findings(low, one_order, ending):
    report = pages.one_pair()
    lean = {"position_lean": 0.3, "position_lean_low": low, "position_lean_high": 0.4}
    health = [report.health[0].model_copy(update=lean | {"one_order": one_order})]
    sentence = Overview(report.model_copy(update={"health": health})).position_bias
    assert sentence == (ending and f"Position bias is large for atlas (+30.0 points). {ending}")


def test_what_has_no_room_is_named_and_notes_always_have_room(capsys):
    printed = " ".join(summary(pages.with_run(pages.ordinary()), capsys).split())
    assert "Provisional: The sweep did not finish" in printed
    assert "($12.00 from reported usage, $0.33 written off)" in printed
    assert "Note: A pool was parked" in printed
    assert "Preference leakage score" not in printed
    assert "preference leakage" in printed.partition("report.html also has")[2]
