"""Figures and tables to publish. tests/real/test_figures.py measures their layout in a browser."""

import base64
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

import voirdire
from tests.report import pages
from tests.report.test_page import section
from voirdire.cli.app import app
from voirdire.report.export import export_files, export_names
from voirdire.report.overview import Overview
from voirdire.report.publish.figures import figure_url
from voirdire.report.publish.markup import latex, markdown
from voirdire.report.publish.tables import TextTable

SVG = "{http://www.w3.org/2000/svg}"
NAMES = [
    *pages.HOSTILE,
    "a|b \\| `c` **d** _e_ f_g ~~h~~ [i](j) ![k](l) &amp; www.example.com",
    "[first] *x* 50% a--b #1 ^~",
]


def texts(figure):
    return [each.text for each in ElementTree.fromstring(figure.svg).iter(f"{SVG}text")]


def export(report, folder, kind):
    (folder / "report.json").write_text(report.model_dump_json())
    CliRunner().invoke(app, ["export", str(folder), "--format", kind], catch_exceptions=False)
    return folder / ("figures" if kind == "svg" else "tables")


def named(names):
    rows = [
        {"item": k, "judge": "j", "model": name, "score": int(k % (n + 2) > 0)}
        for k in range(30)
        for n, name in enumerate(names)
    ]
    return voirdire.analyze(scores=rows, resamples=100)


@pytest.mark.parametrize("shape", pages.SHAPES)
def test_a_figure_has_the_estimates_and_intervals_of_the_page(shape):
    report = shape()
    figures = report.figures()
    assert ("summary" in figures) == (shape not in (pages.all_failed, pages.empty))
    for name, figure in figures.items():
        cells = texts(figure)
        shown = [
            f"{cells[k - 1]} {c}" for k, c in enumerate(cells) if re.fullmatch(r"\S+ to \S+", c)
        ]
        assert shown or shape is pages.one_pair
        assert not re.search(r"\b(None|nan)\b", figure.svg)
        if name != "judges" or len(report.judges) > 1:
            is_board = name == "leaderboard" and figure.svg != figures["summary"].svg
            page = section(report, "leaderboards" if is_board else "findings")
            assert re.search(".*".join(map(re.escape, shown)), page)


def test_marks_stand_where_the_axis_puts_their_values():
    report = pages.rubric()
    root = ElementTree.fromstring(report.figure().svg)
    ticks = [
        (float(each.text[:-1]) / 100, float(each.get("x")))
        for each in root.iter(f"{SVG}text")
        if re.fullmatch(r"\d+%", each.text)
    ]
    (first, left), (last, right) = ticks[0], ticks[-1]

    def value(x):
        return first + (last - first) * (float(x) - left) / (right - left)

    parts = list(root)
    marks = [(parts[k - 1], each) for k, each in enumerate(parts) if each.tag == f"{SVG}circle"]
    drawn = [
        value(x) for line, dot in marks for x in (line.get("x1"), dot.get("cx"), line.get("x2"))
    ]
    rows = Overview(report).corrected
    wanted = [x for r in rows for x in (r.raw_low, r.raw, r.raw_high, r.low, r.value, r.high)]
    assert drawn[: len(wanted)] == pytest.approx(wanted, abs=1e-3)
    assert {"Pass rate (%)", "Raw"} <= {*texts(report.figure())}


@pytest.mark.parametrize("kind", ["svg", "markdown", "latex"])
def test_every_file_says_that_a_sweep_is_simulated_and_unfinished(kind):
    report = pages.with_run(pages.ordinary())
    files = export_files(report, kind)
    assert {*files} <= {*export_names(report, kind)}
    assert len(files) >= 3
    for content in files.values():
        assert b"Simulated. The replies of atlas" in content
        assert b"Provisional." in content


def test_a_leaderboard_that_the_labels_contradict_says_so():
    names = ["kind", "plain", "terse"]
    truth = [
        {"item": k, "model": name, "score": int(k % 10 < 3 + 3 * n)}
        for k in range(100)
        for n, name in enumerate(names)
    ]
    scores = [
        row | {"judge": "j", "score": row["score"] or int(row["model"] == "kind")} for row in truth
    ]
    report = voirdire.analyze(scores=scores, labels=truth, resamples=200)
    assert "The labels contradict this ranking." in texts(report.figure("leaderboard"))


def test_any_name_is_text_in_a_valid_svg():
    report = named(["nul\0 bell\a esc\x1b[0m", "\u202eflip \ufffe", "<script>&]]>"])
    for figure in report.figures().values():
        tags = {each.tag.removeprefix(SVG) for each in ElementTree.fromstring(figure.svg).iter()}
        assert tags == {"svg", "title", "desc", "rect", "text", "line", "path", "circle"}
        shown = {r"nul\x00 bell\x07 esc\x1b[0m", r"\u202eflip \ufffe", "<script>&]]>"}
        assert shown <= {*texts(figure)}


def test_a_figure_can_be_cut_to_its_first_rows():
    report = pages.ordinary()
    shown = texts(report.figure("leaderboard", top=2))
    assert [name for name in shown if name in report.candidates] == [
        row.model for row in Overview(report).quoted_board[:2]
    ]
    assert any(text.endswith("the first 2 of 6.") for text in shown)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda report: report.figure("leaderbord"), "Did you mean 'leaderboard'"),
        (lambda report: report.figure("leaderboard"), "no estimates for the figure"),
        (lambda report: report.figure(top=0), "at least one row"),
        (lambda report: report.figure().save("chart.png"), "must end in .svg"),
        (lambda report: report.to_latex("mean_score"), "Did you mean 'mean_scores'"),
    ],
)
def test_a_wrong_request_is_a_clear_error(call, message):
    with pytest.raises(voirdire.InputError, match=message):
        call(pages.one_score())


def test_python_the_command_and_the_pages_link_give_one_file(tmp_path):
    report = pages.ordinary()
    report.figure("leaderboard").save(saved := tmp_path / "slides/board.svg")
    linked = base64.b64decode(figure_url(Overview(report), "leaderboard").partition(",")[2])
    assert saved.read_bytes() == linked
    assert (export(report, tmp_path, "svg") / "leaderboard.svg").read_bytes() == linked
    assert figure_url(Overview(pages.one_score()), "leaderboard") == ""
    for kind, suffix, text in (
        ("markdown", "md", report.to_markdown),
        ("latex", "tex", report.to_latex),
    ):
        file = export(report, tmp_path, kind) / f"win_rates.{suffix}"
        assert file.read_text(encoding="utf-8").startswith(text("win_rates"))


@pytest.mark.parametrize("kind", ["svg", "markdown", "latex"])
def test_an_export_replaces_its_own_files_and_none_that_was_edited(tmp_path, kind):
    export(pages.ordinary(), tmp_path, kind)
    folder = export(pages.one_score(), tmp_path, kind)
    assert not list(folder.glob("leaderboard.*"))
    [file] = folder.glob("summary.*")
    file.write_bytes(edited := file.read_bytes().replace(b"mine", b"Ours"))
    with pytest.raises(voirdire.InputError, match=f"has {file.name}, which"):
        export(pages.one_score(), tmp_path, kind)
    if kind == "svg":
        with pytest.raises(voirdire.InputError, match="changed since"):
            pages.one_score().figure().save(file)
    assert file.read_bytes() == edited


@pytest.mark.parametrize("kind", ["svg", "markdown", "latex", "csv", "parquet"])
def test_an_empty_report_writes_no_file(tmp_path, kind):
    with pytest.raises(voirdire.InputError, match="has no estimates"):
        export(pages.empty(), tmp_path, kind)
    assert [path.name for path in tmp_path.iterdir()] == ["report.json"]


@pytest.mark.parametrize("shape", pages.SHAPES)
def test_every_table_has_an_estimate_with_its_interval(shape):
    for content in export_files(shape(), "markdown").values():
        assert re.search(r"\d%? \(\S+ to \S+\) +\|", content.decode())
        assert not re.search(r"\b(None|nan)\b", content.decode())


def test_a_table_has_the_reports_figures():
    report = pages.rubric()
    best = Overview(report).corrected[0]
    cells = [
        f"{100 * value:.1f}% ({100 * low:.1f} to {100 * high:.1f})"
        for value, low, high in [
            (best.value, best.low, best.high),
            (best.raw, best.raw_low, best.raw_high),
        ]
    ]
    table = " ".join(report.to_markdown("corrected_scores").split())
    assert "| Criterion | Candidate | Corrected | Raw | Labelled items |" in table
    assert f"| all | {best.model} | {cells[0]} | {cells[1]} | {best.n} |" in table


def test_markdown_shows_any_name_as_it_is():
    table = TextTable(
        f"Of {NAMES[0]}", {"Name": NAMES}, {"n": ["1"] * len(NAMES)}, [f"Of {NAMES[-2]}"]
    )
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown(table))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in cells for child in children} == {"text"}
    assert [children[0].content for children in cells[3:-1:2]] == NAMES


def test_latex_escapes_every_special_character_and_continues_a_long_table():
    name = "[a]*\\input{x} 5% $_&#^~<>| b--c\nd"
    table = TextTable("Of 5%.", {"Name": [name]}, {"n": ["\N{MINUS SIGN}1"]}, [])
    assert (
        r"{[}a{]}{*}\textbackslash{}input\{x\} 5\% \$\_\&\#\textasciicircum{}\textasciitilde{}"
        r"\textless{}\textgreater{}\textbar{} b-{}-c d & $-$1 \\"
    ) in latex(table, "t").splitlines()
    assert r"\caption{Of 5\%.}\label{tab:win-rates}" in latex(table, "win_rates")
    long = latex(table._replace(names={"Name": ["a"] * 300}, numbers={"n": ["1"] * 300}), "t")
    assert long.startswith(r"% This needs \usepackage{booktabs,longtable}.")
    assert long.count("a & 1") == 300
