"""The SVG figures, laid out by a real browser."""

import pytest

from tests.report import pages
from tests.report.test_publish import named
from voirdire.report.page.render import render
from voirdire.report.row_filters import where

pytestmark = pytest.mark.real

FAULTS = """() => {
  const frame = document.documentElement.viewBox.baseVal, faults = [];
  const drawn = [...document.querySelectorAll("text, circle")];
  const boxes = drawn.map((each) => [each, each.getBBox()]);
  const overlap = (a, b) =>
    Math.min(a.x + a.width, b.x + b.width) - Math.max(a.x, b.x) > 0.5 &&
    Math.min(a.y + a.height, b.y + b.height) - Math.max(a.y, b.y) > 2;
  boxes.forEach(([one, box], k) => {
    const isInside = box.x >= 0 && box.y >= 0 &&
      box.x + box.width <= frame.width && box.y + box.height <= frame.height;
    if (!isInside) faults.push(`clipped: ${one.textContent}`);
    for (const [other, its] of boxes.slice(k + 1)) {
      if (overlap(box, its)) faults.push(`${one.textContent} meets ${other.textContent}`);
    }
  });
  return boxes.length ? faults : ["nothing is drawn"];
}"""


def wide_names():
    return named(["W" * 90, "accounts/acme/models/" * 5, "M@%" * 20, "Щ" * 60, "模型" * 30])


def three_hundred():
    """A board of 300 rows, made by repeating a small one's."""
    report = pages.one_judge()
    board = where(report.leaderboard, board="corrected")
    ranks = ({"rank": k, "rank_low": k, "rank_high": 300} for k in range(1, 301))
    rows = [
        board[k % 3].model_copy(update={"model": f"lab/model-{k}", "tied_with": [], **rank})
        for k, rank in enumerate(ranks)
    ]
    return report.model_copy(update={"leaderboard": report.leaderboard + rows})


@pytest.mark.parametrize(
    "shape", [pages.two_candidates, pages.hostile, pages.on_a_scale, wide_names, three_hundred]
)
def test_no_text_is_clipped_or_meets_another_text_or_a_mark(browser, tmp_path, shape):
    page, figures = browser.new_page(offline=True), shape().figures()
    assert figures
    for name, figure in figures.items():
        figure.save(file := tmp_path / f"{name}.svg")
        page.goto(file.as_uri())
        assert page.evaluate(FAULTS) == []
    page.close()


def test_the_page_saves_each_figure_without_a_script(show, tmp_path):
    report = pages.hostile()
    page = show(render(report), java_script_enabled=False)
    saved = {}
    for link in page.get_by_role("link", name="Save as SVG").all():
        with page.expect_download() as download:
            link.click()
        download.value.save_as(file := tmp_path / download.value.suggested_filename)
        saved[file.stem] = file.read_text(encoding="utf-8").rpartition("<!--")[0]
    assert saved == {name: figure.svg for name, figure in report.figures().items()}
    assert page.events == []
