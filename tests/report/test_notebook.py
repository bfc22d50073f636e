import pytest

import voirdire
from tests.report import pages
from tests.report.test_page import Page


@pytest.mark.parametrize("shape", pages.SHAPES)
def test_a_report_shows_itself_in_a_few_lines_and_as_inert_html(shape):
    report = shape()
    assert str(report) == repr(report)
    assert repr(report).count("\n") < 8
    assert len(repr(report)) < 1000
    fragment = report._repr_html_()
    assert "<style" not in fragment
    assert "<script" not in fragment
    assert Page(fragment).attributes <= {"class", "style"}
    assert "None" not in Page(fragment).text


def test_the_notebook_view_has_the_findings():
    report = pages.ordinary()
    assert repr(report).startswith(f"<Report: {report.headline}\n  4 judges, 6 candidates")
    text = Page(report._repr_html_()).text
    assert f"atlas favours its kin {100 * report.findings[0].value:+.1f}" in text


def test_any_list_is_a_table_or_a_data_frame():
    report = pages.all_failed()
    assert report.table("health") == report.tables()["health"]
    frame = report.to_pandas("health")
    assert frame["failures"].tolist() == [row.failures for row in report.health]
    with pytest.raises(voirdire.InputError, match="Did you mean 'leaderboard'"):
        report.table("leaderboards")
