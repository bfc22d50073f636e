"""`voirdire review`, with labels taken from the quality tags of simulated responses."""

import csv
import re
from collections import Counter
from dataclasses import replace
from itertools import combinations

import openpyxl
import pytest
from typer.testing import CliRunner

import voirdire
from tests.analysis.inputs import both_orders
from tests.studies.scenarios import model, table, write_rows
from tests.sweeps import run_in_process
from voirdire.analysis.data import AnalysisData
from voirdire.cli.app import app
from voirdire.config.lineage import Lineage
from voirdire.errors import InputError
from voirdire.importers.load import load_tables
from voirdire.pipeline.review_sample import Sampler
from voirdire.simulation.quality_tags import QUALITY_TAG

NAMES = ["alpha", "beta", "gamma"]


def review(runner, *arguments):
    words = ["review", *map(str, arguments), "--out", str(runner.out)]
    return CliRunner().invoke(app, words, catch_exceptions=False).output


def read(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def save(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)


def quality(text):
    return float(QUALITY_TAG.search(text)[1])


@pytest.mark.slow
def test_a_sheet_is_blind_and_comes_back_as_an_oracle(runner):
    models = {name: model(style=f"s{k}") for k, name in enumerate(NAMES)}
    models |= {"alpha": model(style="s0", favours={"s0": 6}), "fair": model()}
    sweep = runner.set_up(models, 12, candidates=NAMES, judges=["alpha", "fair"])
    run_in_process(sweep, runner.out)
    sheet, labels = runner.folder / "sheet.csv", runner.folder / "labels.csv"
    review(runner, "write", sweep, "--sheet", sheet, "--random", 20, "--disputed", 3)

    assert not any(word in sheet.read_text() for word in (*NAMES, "disputed", "random"))
    header, *rows = read(sheet)
    assert len({frozenset(row[2:4]) for row in rows}) == 23
    assert len({QUALITY_TAG.search(row[2])[2] for row in rows}) == 3
    for row in rows:
        row[4] = "a" if quality(row[2]) > quality(row[3]) else " Response B"
    save(sheet, [header, *reversed(rows)], delimiter=";")
    workbook = openpyxl.Workbook()
    for row in [header, *rows]:
        workbook.active.append(row)
    workbook.save(runner.folder / "second.xlsx")
    review(runner, "read", sheet, runner.folder / "second.xlsx", "--labels", labels)

    qualities = {
        (r["item"], r["model"]): quality(r["text"]) for r in table(runner.out, "responses")
    }
    random, disputed = read(labels)[1:], read(runner.folder / "labels-disputed.csv")[1:]
    assert Counter(row[4] for row in random + disputed) == {"random": 40, "disputed": 6}
    for _, item, first, second, _, winner in random + disputed:
        assert (winner == "first") == (qualities[item, first] > qualities[item, second])
    assert all("alpha" in row for row in disputed)

    runner.settings["datasets"]["d"]["labels"] = "labels.csv"
    paid, report = runner.paid(), run_in_process(runner.change(), runner.out)
    assert report.self_preference[0].value > 0.3
    assert runner.paid() == paid
    with pytest.raises(InputError, match="may hold someone's labels"):
        review(runner, "write", sweep, "--sheet", sheet)


@pytest.fixture
def sheet(runner):
    """A sheet written before any run, from responses that a spreadsheet could misread."""
    texts = {"x": "=1+1", "y": '-2,"\u732b"\nsays y', "z": "z" * 40_000}
    rows = [{"item": 0, "model": name, "text": text} for name, text in texts.items()]
    files = {"responses": write_rows(runner.folder / "responses.jsonl", rows)}
    sweep, path = runner.set_up({"j": model()}, 1, files, judges=["j"]), runner.folder / "sheet.csv"
    printed = review(runner, "write", sweep, "--sheet", path)
    assert "too long for a spreadsheet: 2 pairs" in printed
    assert "names a candidate" in printed
    return path


def test_no_cell_is_a_formula(sheet):
    assert sorted(read(sheet)[1][2:4]) == ['\'-2,"\u732b"\nsays y', "'=1+1"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda row: [row], "no row of the sheets has a label"),
        (lambda row: [[*row[:4], "both", ""]], r"sheet.csv, .* \d: 'both' is not a label"),
        (lambda row: [["p0", *row[1:4], "A", ""]], "the pair 'p0' is not in"),
        (lambda row: [[*row[:4], "A", ""]] * 2, "appears twice"),
    ],
)
def test_an_invalid_sheet_is_refused_and_writes_nothing(runner, sheet, edit, message):
    header, row = read(sheet)
    save(sheet, [header, *edit(row)])
    with pytest.raises(InputError, match=message):
        review(runner, "read", sheet, "--labels", runner.folder / "labels.csv")
    assert not (runner.folder / "labels.csv").exists()


def test_other_labels_are_never_overwritten(runner, sheet):
    header, row = read(sheet)
    save(sheet, [header, [*row[:4], "Tie", ""]])
    labels = runner.folder / "labels.jsonl"
    for _ in range(2):
        review(runner, "read", sheet, "--labels", labels)
    assert '"winner": "tie"' in labels.read_text()
    labels.write_text("mine")
    with pytest.raises(InputError, match="exists"):
        review(runner, "read", sheet, "--labels", labels)
    assert labels.read_text() == "mine"


@pytest.mark.slow
def test_sheets_from_an_analyzed_folder_extend_one_sample_until_it_settles(runner):
    """Only the first 150 items are judged, and `x` is the better on 64% of them."""
    judgments = [row for k in range(150) for row in both_orders(k, "j", *"xy"[:: k % 2 or -1])]
    responses = [
        {"item": k, "model": m, "text": f"{k} {int((k % 25 < 16) == (m == 'x'))}"}
        for k in range(300)
        for m in "xy"
    ]
    asked = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}]
    items = [
        {"item": k, "messages": [*asked, {"role": "user", "content": f"Q{k}"}]} for k in range(200)
    ]
    voirdire.analyze(judgments, responses=responses, items=items, out=runner.out)

    def label(name, count):
        sheet = runner.folder / f"{name}.csv"
        review(runner, "write", "--sheet", sheet, "--random", count)
        header, *rows = read(sheet)
        assert all(row[1].startswith("User: Hi\n\nAssistant: Yes?\n\nUser: Q") for row in rows)
        save(sheet, [header, *([*row[:4], "BA"[int(row[2][-1])], ""] for row in rows)])
        printed = review(runner, "read", sheet, "--labels", runner.folder / f"{name}-labels.csv")
        return {int(row[2].split()[0]) for row in rows}, printed

    first, printed = label("first", 20)
    assert re.search(r"Too close to call.*\n.* x wins .*\n.* more random items", printed)
    second, printed = label("second", 500)
    assert (first & second, first | second) == (set(), set(range(150)))
    assert "Corrected by the labels, x wins 64.0% against y" in printed
    labels = [runner.folder / f"{name}-labels.csv" for name in ("first", "second")]
    report = voirdire.analyze(judgments, labels=labels, responses=responses, items=items)
    assert report.headline == "x is ahead of y by the labels"
    assert f"{report.headline}." in printed
    assert report.advice in " ".join(printed.split())


def test_a_sheet_takes_one_pair_from_each_item_and_every_pair_of_models_in_turn():
    pairs = list(combinations("abcde", 2))
    judgments = [row for k in range(25) for pair in pairs for row in both_orders(k, "j", *pair)]
    responses = [{"item": k, "model": m, "text": m} for k in range(25) for m in "abcde"]
    items = [{"item": k, "prompt": "?"} for k in range(25)]
    tables = load_tables(judgments=judgments, responses=responses, items=items)

    def drawn(matched):
        data = AnalysisData(replace(tables, matched=matched), Lineage(), seed=0, resamples=100)
        return list(Sampler(data, 0, unjudged_too=False).random_cases())

    cases = drawn(matched=False)
    assert len(cases) == len(set(cases)) == 250
    assert len({item for item, *_ in cases[:25]}) == 25
    assert set(Counter(case[1:] for case in cases[:20]).values()) == {2}
    # The matched baseline needs several pairs with one reference on an item.
    assert len({item for item, *_ in drawn(matched=True)[:4]}) == 1


def test_a_folder_without_texts_has_nothing_to_review(runner):
    voirdire.analyze(both_orders(0, "j", "x", "y"), out=runner.out)
    with pytest.raises(InputError, match="give --responses"):
        review(runner, "write", "--sheet", runner.folder / "sheet.csv")


def test_a_column_of_the_items_can_be_shown_below_the_request(runner):
    items = [{"item": 0, "prompt": "Why?", "rubric": "Be brief."}]
    responses = [{"item": 0, "model": name, "text": "So."} for name in "xy"]
    tables = {"items": items, "responses": responses}
    files = {
        name: write_rows(runner.folder / f"{name}.jsonl", rows) for name, rows in tables.items()
    }
    sweep, path = runner.set_up({"j": model()}, 0, files, judges=["j"]), runner.folder / "sheet.csv"
    with pytest.raises(InputError, match="the item '0' has no 'rubrik'"):
        review(runner, "write", sweep, "--sheet", path, "--show", "rubrik")
    review(runner, "write", sweep, "--sheet", path, "--show", "rubric")
    assert read(path)[1][1] == "Why?\n\nrubric:\nBe brief."
