"""report.html in a real browser."""

import re
import subprocess
from importlib.resources import files

import pytest
from playwright.sync_api import expect

from tests.report import pages
from voirdire.report.overview import Overview
from voirdire.report.page.render import render

pytestmark = pytest.mark.real

UNFOLD = "document.querySelectorAll('details').forEach(details => details.open = true)"
HORIZONTAL_OVERFLOW = "document.documentElement.scrollWidth - innerWidth"
A4_WIDTH = 703
"""In CSS pixels, within the page's margins."""

# Each of these returns the text of what is wrong.
CUT_TABLES = """() => [...document.querySelectorAll('.scroll')]
  .filter(frame => frame.scrollWidth > frame.clientWidth + 1)
  .map(frame => frame.querySelector('thead').textContent)"""
CUT_CELLS = """() => [...document.querySelectorAll('.scroll > table:not(.grid) tbody tr > *')]
  .filter(cell => {
    const box = cell.getBoundingClientRect();
    const isCut = box.right > innerWidth || cell.scrollWidth > cell.clientWidth + 1;
    return cell.textContent.trim() && (isCut || box.width < 15);
  }).map(cell => cell.parentElement.textContent)"""
FIGURES_WITH_NO_HEADING = """() => [...document.querySelectorAll('table:not(.grid) tbody td')]
  .filter(cell => cell.textContent.trim() && !cell.matches('.reason, .forest .text, :first-child'))
  .filter(cell => {
    const heading = cell.closest('table').tHead.rows[0].cells[cell.cellIndex];
    if (getComputedStyle(cell, '::before').content !== 'none') return false;
    const [above, own] = [heading, cell].map(each => each.getBoundingClientRect());
    return !above.width || Math.abs(above.right - own.right) > 1;
  }).map(cell => cell.parentElement.textContent)"""
CUT_AXIS_LABELS = """() => [...document.querySelectorAll('th.plot')].flatMap(axis => {
  const frame = axis.closest('.scroll').getBoundingClientRect();
  return [...axis.querySelectorAll('text, .sides span')].filter(label => {
    const box = label.getBoundingClientRect();
    return box.width && (box.left < frame.left - 1 || box.right > frame.right + 1);
  }).map(label => label.textContent);
})"""


@pytest.mark.parametrize("shape", [*pages.SHAPES, pages.crowded, pages.hostile_watch])
def test_a_page_loads_nothing_and_fits_a_desktop_a_phone_and_paper(show, shape):
    page = show(render(shape()))
    page.evaluate(UNFOLD)
    assert page.evaluate("getComputedStyle(document.body).marginTop") == "0px"
    for media, width in ("screen", 1280), ("screen", 390), ("print", A4_WIDTH):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        assert page.evaluate(HORIZONTAL_OVERFLOW) <= 0
        assert page.evaluate(CUT_AXIS_LABELS) == []
        if width == 390:
            assert page.evaluate(CUT_CELLS) == []
            assert page.evaluate(FIGURES_WITH_NO_HEADING) == []
        else:
            assert page.evaluate(CUT_TABLES) == []
    assert page.events == []


def test_every_section_keeps_markup_as_text_even_without_the_policy(show):
    with_markup = set()
    for report in pages.hostile_reports():
        page = show(render(report), 390, bypass_csp=True)
        page.evaluate(UNFOLD)
        assert page.locator("main script, img, #escaped, [onmouseover], [onerror]").count() == 0
        assert page.locator("footer").is_visible()
        assert page.evaluate(CUT_CELLS) == []
        assert page.events == []
        texts = page.locator("section").evaluate_all("all => all.map(s => [s.id, s.textContent])")
        with_markup |= {name for name, text in texts if any(h in text for h in pages.HOSTILE)}
    templates = (files("voirdire.report.page") / "templates" / "sections").iterdir()
    sections = {re.fullmatch(r"\d+-(.*)\.html", each.name)[1] for each in templates}
    assert with_markup - {"not-estimated"} == sections


def test_without_scripts_the_finding_is_on_the_first_screen_and_details_unfold(show):
    page = show(render(pages.with_run(pages.ordinary())), java_script_enabled=False)
    advice = page.locator(".advice p").first.bounding_box()
    assert advice["y"] + advice["height"] < 800
    page.locator("#kin-effect h2").click()
    folded = page.locator("#kin-effect details details", has_text="By relation")
    assert not folded.locator("table").is_visible()
    folded.locator("summary").click()
    assert folded.locator("table").is_visible()


def test_hostile_titles_quotations_and_names_are_shown_whole(show):
    page = show(render(pages.hostile()), bypass_csp=True)
    page.evaluate(UNFOLD)
    assert pages.HOSTILE[0] in page.title()
    for quote in page.locator("blockquote").all_inner_texts()[:3]:
        assert quote.startswith(" ".join(pages.HOSTILE))
    assert set(pages.hostile().candidates) <= set(
        page.locator("#lineage tbody th").all_inner_texts()
    )
    assert page.events == []


def test_the_policy_would_stop_a_script_that_got_through(show):
    html = render(pages.one_pair()).replace("<main>", f"<main>{pages.HOSTILE[0]}")
    assert show(html, bypass_csp=True).title() == "ran"
    assert show(html).title() != "ran"


def test_marks_lie_where_the_axis_says(show):
    report = pages.ordinary()
    forest = show(render(report)).locator("#findings .forest", has_text="favours kin")

    def middle(element):
        box = element.bounding_box()
        return box["x"] + box["width"] / 2

    ticks = forest.locator("thead text").all()
    start, end = (float(ticks[k].text_content().replace("\N{MINUS SIGN}", "-")) for k in (0, -1))
    left, right = middle(ticks[0]), middle(ticks[-1])
    for row in report.findings:
        x = middle(forest.locator("tbody tr", has_text=row.judge).locator("circle"))
        read_off = start + (x - left) / (right - left) * (end - start)
        assert read_off == pytest.approx(100 * row.estimate, abs=0.3)


def test_on_a_phone_a_wide_grid_says_so_keeps_its_names_and_shows_intervals(show):
    page = show(render(pages.crowded()), 390)
    page.evaluate(UNFOLD)
    heat_map = page.locator("#win-rates .heat-map").first
    expect(heat_map.get_by_text("More columns").first).to_be_visible()
    expect(heat_map.locator(".interval").first).to_be_hidden()
    heat_map.get_by_label("confidence intervals").check()
    expect(heat_map.locator(".interval").first).to_be_visible()
    name = heat_map.locator("tbody th").first
    before = name.bounding_box()["x"]
    assert heat_map.locator(".scroll").first.evaluate("e => (e.scrollLeft = 200, e.scrollLeft)")
    assert name.bounding_box()["x"] == pytest.approx(before, abs=3)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_heat_maps_have_a_key_and_legible_intervals_in_every_shade(show, scheme):
    page = show(render(pages.ordinary()), color_scheme=scheme)
    for heat_map in page.locator(".heat-map, .scroll:has(.ranks)").all():
        assert heat_map.locator("xpath=following-sibling::p[@class='scale']").count() == 1
    colours = page.locator(".heat-map td:has(.interval)").first.evaluate("""cell => {
      const canvas = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
      const paint = (colour, alpha) => {
        Object.assign(canvas, {fillStyle: colour, globalAlpha: alpha}).fillRect(0, 0, 1, 1);
        return [...canvas.getImageData(0, 0, 1, 1).data].slice(0, 3);
      };
      return [...document.querySelector('.scale span').children].map(shade => {
        cell.className = shade.className;
        const text = getComputedStyle(cell.querySelector('.interval'));
        return [paint(getComputedStyle(cell).backgroundColor, 1), paint(text.color, text.opacity)];
      });
    }""")

    def luminance(colour):
        red, green, blue = (((each / 255 + 0.055) / 1.055) ** 2.4 for each in colour)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    assert len({tuple(background) for background, _ in colours}) == 13
    for pair in colours:
        dark, light = sorted(map(luminance, pair))
        assert light / dark >= 4.5


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (390, 844)])
@pytest.mark.parametrize(
    "shape", [pages.two_candidates, pages.ordinary, pages.crowded, pages.rubric]
)
def test_the_first_screen_has_the_answer_a_picture_and_advice(show, shape, width, height):
    page = show(render(shape()), width)
    for part in "h1", "#findings circle", ".advice h3":
        box = page.locator(part).first.bounding_box()
        assert box["x"] + box["width"] <= width
        assert box["y"] + box["height"] <= height


def visible_names(frame):
    """Return the names of the rows that are neither filtered out nor folded away."""
    return frame.evaluate("""async frame => {
      await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
      const {bottom} = frame.getBoundingClientRect();
      return [...frame.querySelectorAll('tbody tr:not([hidden]) > th:first-child > bdi')]
        .filter(name => name.getBoundingClientRect().top < bottom).map(name => name.textContent);
    }""")


@pytest.fixture
def long_page(show):
    """A page with long tables, its leaderboard, and the models in the leaderboard's order."""
    report = pages.against_a_baseline(60)
    page = show(render(report))
    ranked = [row.model for row in Overview(report).quoted_board]
    yield page, page.locator("#leaderboards > .forest"), ranked
    assert page.events == []


def test_a_long_table_is_folded_only_with_scripts(show, long_page):
    page, table, ranked = long_page
    assert visible_names(table) == ranked[:12]
    page.set_viewport_size({"width": 390, "height": 800})
    assert visible_names(table) == ranked[:12]
    page.locator("#leaderboards").get_by_role("button", name="Show all 61").click()
    assert visible_names(table) == ranked

    plain = show(render(pages.against_a_baseline(60)), java_script_enabled=False)
    table = plain.locator("#leaderboards > .forest")
    frame, last = table.bounding_box(), table.locator("tr").last.bounding_box()
    assert last["y"] < frame["y"] + frame["height"]


def test_the_browsers_search_unfolds_the_row_that_it_finds(long_page):
    page, table, ranked = long_page
    assert visible_names(table) == ranked[:12]
    # A link to a text is the one form of the browser's search that a test can drive.
    page.goto(f"{page.url}#:~:text={ranked[40].replace('-', '%2D')}")
    expect(page.locator("#leaderboards").get_by_role("button", name="Show fewer")).to_be_visible()
    expect(table.get_by_text(ranked[40], exact=True)).to_be_in_viewport()


def test_one_filter_finds_names_in_every_table_and_ignores_tags(long_page):
    page, table, ranked = long_page
    assert "tied with #13" in table.inner_text() or ", #13" in table.inner_text()
    for query, expected in [
        ("13", ["gpt13-chat"]),
        ("CHAT  GPT-59", ["gpt59-chat"]),
        ("gpt 21, gpt_22", ["gpt21-chat", "gpt22-chat"]),
        ("tied", []),
        ("(.*", []),
    ]:
        page.get_by_role("searchbox").fill(query)
        assert sorted(visible_names(table)) == expected
        assert sorted(visible_names(page.locator("#win-rates > .forest"))) == expected
    assert page.locator("#leaderboards > .fold").inner_text() == "Filtered by “(.*”: 0 of 61 rows"
    assert visible_names(page.locator("#findings .forest").first) == ranked[:5]


def test_the_filter_survives_a_link_back_and_a_reload(long_page):
    page, table, _ = long_page
    page.get_by_role("searchbox").fill("gpt-13")
    page.locator("nav").get_by_text("Win rates").click()
    page.goto("about:blank")
    for step in page.go_back, page.reload, page.go_back:
        step()
        expect(page.get_by_role("searchbox")).to_have_value("gpt-13")
        assert visible_names(table) == ["gpt13-chat"]


def test_the_first_click_on_rank_puts_the_first_first(long_page):
    _, table, ranked = long_page
    table.get_by_role("button", name="Candidate").click()
    assert visible_names(table)[:2] == ["gpt0-chat", "gpt1-chat"]
    table.get_by_role("button", name="Rank").click()
    assert visible_names(table) == ranked[:12]


def printed(page):
    """Return the text of each sheet of the page as a PDF."""
    pdf = page.pdf(format="A4")
    text = subprocess.run(["pdftotext", "-layout", "-", "-"], input=pdf, capture_output=True)
    return [" ".join(sheet.split()) for sheet in text.stdout.decode().split("\f")]


def test_a_pdf_has_every_row_under_its_headings_and_says_when_it_is_filtered(long_page):
    page, _, ranked = long_page
    sheets = printed(page)
    with_rows = [sheet for sheet in sheets if re.search(r"-chat tied with #", sheet)]
    assert len(with_rows) > 1
    assert all(re.search("Candidate .*95% CI Rank", sheet) for sheet in with_rows)
    assert all(model in " ".join(with_rows) for model in ranked)
    assert "Dataset Items Judgments" in " ".join(sheets), "a folded section is printed"
    assert "Filtered" not in " ".join(sheets)

    page.get_by_role("searchbox").fill("gpt-59")
    sheets = printed(page)
    assert "only the rows whose names match “gpt-59”" in sheets[0]
    assert "Filtered by “gpt-59”: 1 of 61 rows" in " ".join(sheets)
    assert "gpt58-chat" not in " ".join(sheets)


def test_folded_parts_and_intervals_print_legibly(show):
    page = show(render(pages.ordinary()), A4_WIDTH)
    page.emulate_media(media="print")
    tables = page.locator("details.section table, details.more table")
    assert set(tables.evaluate_all("all => all.map(each => each.checkVisibility())")) == {True}
    size = "each => 0.75 * parseFloat(getComputedStyle(each).fontSize) * each.currentCSSZoom"
    assert min(page.locator(".interval, td.span").evaluate_all(f"all => all.map({size})")) >= 8


def test_a_column_sorts_by_value_with_missing_figures_last(show):
    report = pages.ordinary()
    biases = dict(zip(report.judges, [0.09, -0.3, None, 0.1], strict=True))
    health = [row.model_copy(update={"position_lean": biases[row.judge]}) for row in report.health]
    page = show(render(report.model_copy(update={"health": health})))
    table = page.locator("#health > .scroll")
    for expected in (
        ["delta", "atlas", "birch", "cedar"],
        ["birch", "atlas", "delta", "cedar"],
        report.judges,
    ):
        table.get_by_role("button", name="Position bias").click()
        assert visible_names(table) == expected


def test_hostile_names_sort_and_filter_as_text(show):
    report = pages.hostile()
    many = [
        row.model_copy(update={"judge": f"{row.judge}{k}"})
        for k in range(6)
        for row in report.health
    ]
    page = show(render(report.model_copy(update={"health": many})), bypass_csp=True)
    table = page.locator("#health > .scroll").first
    table.get_by_role("button", name="Judge").click()
    page.get_by_role("searchbox").fill("<img src=x")
    assert visible_names(table) == [f"j{pages.HOSTILE[1]}{k}" for k in range(6)]
    assert (page.locator("img").count(), page.events) == (0, [])


def test_a_link_unfolds_its_section(show):
    page = show(render(pages.ordinary()))
    for _ in range(2):
        expect(page.locator("#lineage .grid")).to_be_hidden()
        page.locator("nav").get_by_text("Lineage").click()
        expect(page.locator("#lineage .grid")).to_be_visible()
        page.locator("#lineage h2").click()
