"""The page to label in, and the files that it saves. The tests in a browser are in real/."""

import csv
import json
import re
from collections import Counter

import pytest
from typer.testing import CliRunner

import voirdire
from tests.analysis.inputs import both_orders
from tests.sweeps import run_in_process, small_scenario, write_sweep
from voirdire.cli.app import app
from voirdire.errors import InputError
from voirdire.pipeline.review_labels import ReviewKey
from voirdire.report.page.markdown import render_markdown
from voirdire.store.storage import Storage

BETTER = "better (A, B or tie)"


def review(out, *arguments):
    words = ["review", *map(str, arguments), "--out", str(out)]
    return " ".join(CliRunner().invoke(app, words, catch_exceptions=False).output.split())


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def analyze(out, text="Reply {item}.{side}", items=40, prefers=("zebra", "yak")):
    judgments = [row for k in range(items) for row in both_orders(k, "walrus", *prefers)]
    responses = [
        {"item": k, "dataset": "default", "model": model, "text": text.format(item=k, side=side)}
        for k in range(items)
        for side, model in enumerate(["yak", "zebra"])
    ]
    voirdire.analyze(judgments, responses=responses, resamples=100, out=out)
    return out


def page_of(out, *options):
    review(out, "write", "--sheet", page := out / "sheet.html", *options)
    return page.read_text(encoding="utf-8")


def codes_of(page):
    return re.findall('<template id="(.*?)"', page)


@pytest.fixture
def out(tmp_path):
    return analyze(tmp_path / "out")


@pytest.fixture
def saved(out, write):
    """Write a file as the page saves it, with one letter for each case and a dot for none."""
    codes = codes_of(page_of(out, "--random", 3))

    def save(name, answers, hour=9, **fields):
        rows = [
            {
                "voirdire_format": 1,
                "annotator": name,
                "pair": code,
                BETTER: letter.strip(".") or None,
            }
            | {"notes": "", "time": f"2026-01-05T{hour:02}:00:00.000Z", "browser": "b1"}
            | fields
            for code, letter in zip(codes, answers, strict=True)
        ]
        return write(json.dumps(rows), f"{name}-{hour}.json")

    return save


def stored(out):
    return Counter(row["winner"] for row in ReviewKey.read(Storage(out)).label_rows())


def test_a_page_has_the_spreadsheets_cases_in_its_order_and_on_its_sides(out):
    review(out, "write", "--sheet", out / "sheet.csv", "--random", 25)
    rows, page = read_csv(out / "sheet.csv"), page_of(out, "--random", 25)
    assert codes_of(page) == [row["pair"] for row in rows]
    texts = [row[f"response {side}"] for row in rows for side in "AB"]
    assert re.findall(r"<p>(Reply .*?)</p>", page) == texts
    assert 6 < sum(text.endswith(".0") for text in texts[::2]) < 19


def test_a_page_names_no_model_and_is_the_same_whatever_the_judge_said(out, tmp_path):
    page = page_of(out)
    assert not re.search("yak|zebra|walrus|disputed|picked", page, re.IGNORECASE)
    assert page == page_of(analyze(tmp_path / "other", prefers=("yak", "zebra")))


def test_a_page_keeps_what_is_too_long_for_a_cell(tmp_path):
    assert len(codes_of(page_of(analyze(tmp_path, "{side}" + "long " * 8000, items=2)))) == 2


def test_two_people_count_once_each_however_their_saves_are_given(out, saved, tmp_path):
    early, late, bob = saved("Ada", "AA."), saved("ada ", "B.T", hour=10), saved("Bob", "BBB")
    (copy := tmp_path / "copy.json").write_bytes(bob.read_bytes())
    said = review(out, "read", late, bob, early, copy, "--labels", labels := tmp_path / "l.csv")
    assert "ada labelled 2 of 3 cases. Bob labelled 3 of 3 cases." in said
    assert Counter((row["annotator"], row["winner"]) for row in read_csv(labels)) == {
        ("ada", "second"): 1,
        ("ada", "tie"): 1,
        ("Bob", "second"): 3,
    }
    assert stored(out) == {"second": 4, "tie": 1}


def test_files_that_are_read_one_by_one_add_up_in_the_folder(out, saved, tmp_path):
    files = saved("Ada", "AA."), saved("Bob", "BBB"), saved("Ada", "T..", hour=10)
    for number, file in enumerate([*files, files[0], files[1]]):
        said = review(out, "read", file, "--labels", tmp_path / f"{number}.csv")
    assert stored(out) == {"second": 3, "tie": 1}
    assert "read earlier from ada" in said


def test_one_name_in_two_browsers_is_pointed_out(out, saved, tmp_path):
    files = saved("Alex", "AA."), saved("Alex", "BBB", hour=10, browser="b2")
    said = review(out, "read", *files, "--labels", tmp_path / "l.csv")
    assert "Alex labelled 2 cases in more than one browser" in said


def test_a_saved_file_combines_with_a_spreadsheet_and_its_name_is_no_formula(out, saved, tmp_path):
    review(out, "write", "--sheet", sheet := tmp_path / "sheet.csv", "--random", 3)
    sheet.write_bytes(sheet.read_bytes().replace(b",,\r\n", b",A,\r\n"))
    review(out, "read", sheet, saved("@ada", "BBB"), "--labels", labels := tmp_path / "l.csv")
    assert Counter(row["annotator"] for row in read_csv(labels)) == {"": 3, "'@ada": 3}
    assert stored(out) == {"first": 3, "second": 3}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"voirdire_format": 2}, r"row 1: it is in format '2'.*Upgrade"),
        ({"pair": "p0123456789ab"}, "saved from another sheet"),
        ({BETTER: "both"}, "row 1: 'both' is not a label"),
        ({"annotator": " "}, "row 1: `annotator` is empty"),
        ({"time": "Monday"}, "row 1: `time` is 'Monday'"),
        ({"time": None}, "row 1: it has an answer and no `time`"),
    ],
)
def test_a_faulty_file_is_refused_and_writes_nothing(out, saved, tmp_path, fields, message):
    with pytest.raises(InputError, match=rf"Ada-9\.json.*{message}"):
        review(
            out,
            "read",
            saved("Bob", "BBB"),
            saved("Ada", "AAA", **fields),
            "--labels",
            tmp_path / "l.csv",
        )
    assert not (tmp_path / "l.csv").exists()
    assert not stored(out)


def test_an_empty_file_is_refused(out, saved, write):
    with pytest.raises(InputError, match=r"cut\.json: it is empty"):
        review(out, "read", saved("Ada", "AAA"), write("", "cut.json"))


def test_the_page_itself_is_refused_with_what_to_do(out):
    page_of(out)
    with pytest.raises(InputError, match=r"sheet\.html: this is the page.*press Save labels"):
        review(out, "read", out / "sheet.html")


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**a** *b* `<c>`", "<strong>a</strong> <em>b</em> <code>&lt;c&gt;</code>"),
        ("<b onclick=x>a</b>", "&lt;b onclick=x&gt;a&lt;/b&gt;"),
        (
            "[a](https://b.example) <https://c.example>",
            "<u>a</u> (https://b.example) <u>https://c.example</u>",
        ),
        ("![a](https://b.example/c.png)", "[image: a (https://b.example/c.png)]"),
        ("[a](javascript:b)", "[a](javascript:b)"),
        ("[1]: https://b.example", "[1]: https://b.example"),
        ("2*3*4 and (a+b)*c*(d) and 2**3**2", "2*3*4 and (a+b)*c*(d) and 2**3**2"),
        (r"\(x\) \[y\] \*z\*", r"\(x\) \[y\] *z*"),
        ("a\u202eb", r"a\u202eb"),
    ],
)
def test_markdown_is_inert_and_hides_nothing(text, html):
    assert render_markdown(text) == f"<p>{html}</p>\n"


def test_a_list_keeps_its_own_numbers():
    assert re.findall(r'value="(\d)"', render_markdown("1. a\n1. b\n7. c")) == ["1", "1", "7"]


@pytest.mark.slow
def test_people_get_the_whole_of_a_scale_whose_top_the_judge_never_used(provider, tmp_path):
    scenario = small_scenario(3, ("alder",), skill=0.1)
    sweep = write_sweep(scenario, tmp_path, provider(scenario.spec()), rating="scores")
    assert max(row.value for row in run_in_process(sweep, tmp_path / "out").mean_scores) < 7
    assert "1 is worst, 9 best" in page_of(tmp_path / "out", "--of", "responses")
