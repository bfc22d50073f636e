"""Files as people save them give the same tables as clean ones, or say what is unclear."""

import csv
import gzip
import hashlib
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from voirdire.errors import InputError
from voirdire.importers.load import load_tables
from voirdire.tables import read_xlsx
from voirdire.textio.decoding import decompress, read_bytes

HEADER = ["item", "judge", "first", "second", "winner", "p_first", "p_tie", "p_second"]
CELLS = [
    ["007", "café", "x", "y", "first", 0.75, 0.0, 0.25],
    ["9", "café", "y", "x", "tie", 0.25, 0.5, 0.25],
    ["8", "café", "y", "x", "second", 0.125, 0.0, 0.875],
]
ROWS = [dict(zip(HEADER, cells, strict=True)) for cells in CELLS]
EXPECTED = [{"dataset": "default", **row, "status": "ok"} for row in ROWS]


def delimited(rows, **options):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def xlsx(**pages):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in pages.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def parquet(table):
    pq.write_table(table, data := io.BytesIO())
    return data.getvalue()


CSV = delimited([HEADER, *CELLS])
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
TOP, BODY = CSV.split("\n", 1)
SAVED = {
    "plain": CSV,
    "byte-order mark": CSV.encode("utf-8-sig"),
    "two byte-order marks": f"\ufeff{JSONL}".encode("utf-8-sig"),
    "UTF-32": CSV.encode("utf-32"),
    "UTF-16": CSV.replace(",", "\t").encode("utf-16"),
    "UTF-16 with no mark": CSV.encode("utf-16-be"),
    "Windows-1252": CSV.encode("cp1252"),
    "decomposed accents": CSV.replace("é", "e\u0301"),
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "Excel's hint": "sep=;\n" + CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "title": "Judgments, first run\n\n,,,\n" + CSV,
    "title with stray quotes": '"Best" run, on a 5" disk\n' + CSV,
    "empty rows": CSV.replace("\n", "\n\n,,,,,,,\n"),
    "trailing commas": TOP + "\n" + BODY.replace("\n", ",,\n"),
    "spaces": CSV.replace(",", ", "),
    "quotes": delimited([HEADER, *CELLS], quoting=csv.QUOTE_ALL),
    "headers": "Item,JUDGE, First ,Second,Winner,P First,p-tie,pSecond\n" + BODY,
    "verdicts": TOP
    + "\n"
    + BODY.replace("first", " A").replace("tie", "TIE").replace("second", "b"),
    "percents": CSV.replace("0.75", "75%"),
    "joined files": CSV.replace("\n8,", f"\n{TOP}\n8,"),
    "gzip": gzip.compress(CSV.encode()),
    "JSON Lines": JSONL,
    "JSON Lines, marked and spaced": JSONL.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "JSON": json.dumps(ROWS, indent=2),
    "JSON in a wrapper": json.dumps({"version": 1, "data": ROWS}),
    "JSON by column": json.dumps({name: [row[name] for row in ROWS] for name in HEADER}),
    "JSON from pandas": json.dumps({c: {n: r[c] for n, r in enumerate(ROWS)} for c in HEADER}),
    "Parquet": parquet(pa.Table.from_pylist(ROWS)),
    "workbook": xlsx(notes=[["Read me"]], data=[["A title"], [], HEADER, [], *CELLS]),
    "workbook of tables": xlsx(old=[HEADER, CELLS[0]], Judgments=[HEADER, *CELLS]),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_table(write, form):
    assert load_tables(judgments=write(SAVED[form], "data")).judgments.to_pylist() == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ('"",""\n', "there is no header"),
        (",;,\n\n", "there is no header"),
        ("item,judge,first,winner\n1,j,x,A\n", "need the column `second`"),
        ("item,judge,first,second,winer\n1,j,x,y,A\n", "'winner': 'winer'"),
        ("item,model,text\n1,m,hello\n", "give it as responses"),
        ("item,judge,first,second,winner,Winner\n1,j,x,y,A,B\n", "both `winner`"),
        (CSV + "9,j,x,y,first,0,5,0,0,5\n", "line 5: this row has 10 cells"),
        (CSV + "3 rows in all\n", "line 5: this row has 1 cell "),
        (CSV + '9,"j,x,y,A,1,0,0\n10,j,x,y,A,1,0,0\n', "line 5: a quoted cell is not closed"),
        ("Title\n\n" + CSV + '\n"two\nlines",j,x,y,maybe,,,\n', "line 8: `winner` is 'maybe'"),
        (JSONL + '\n{"item": 9, "jud', "line 5, column 13: .* cut short"),
        (JSONL + "[1, 2]\n", "line 4: .* is not a row"),
        ("[" * 100_000, "nested too deeply"),
        (f"{CSV}9,”".encode() + "é,x,y,A,,,\n".encode("cp1252"), "its encoding is damaged, mixed"),
        (CSV.encode() + "9,é,x,y,A,,,\n".encode("cp1252"), "its encoding is damaged, mixed"),
        ("item,judge\n1,\u043c\u043e\u0434\u0435\u043b\u044c\n".encode("cp1251"), "as UTF-8"),
        ("item,judge\n1,模型\n".encode("gbk"), "as UTF-8"),
        (f"{CSV}9,é".encode()[:-1], "its encoding is damaged"),
        (CSV.encode("utf-16")[:-1], "its encoding is damaged"),
        (gzip.compress(CSV.encode())[:-12], "gzip file is damaged"),
        (SAVED["Parquet"][:-20], "Parquet file is damaged"),
        (SAVED["workbook"][:-200], "damaged workbook"),
        (xlsx(one=[HEADER, *CELLS], two=[HEADER]), "'one' and 'two' both"),
        (xlsx(one=[[], HEADER, [1, "j", "x", "y", "?"]]), "row 3: `winner`"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (",".join(f"c{n}" for n in range(1001)), "more than 1,000 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 50 else "",
)
def test_a_faulty_file_is_refused_with_its_place(write, content, message):
    with pytest.raises(InputError, match=f"(?s)table.csv.*{message}"):
        load_tables(judgments=write(content))


def test_texts_are_kept_as_written(write):
    texts = ['one\n\n"two", three\r\n', " null ", "NA", "=1+1", "x" * 200_000, ""]
    rows = [["item", "model", "text"], *([n, "m", text] for n, text in enumerate(texts))]
    assert load_tables(responses=write(delimited(rows))).responses["text"].to_pylist() == texts


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("padding", [0, 2**16])
def test_a_markdown_table_in_a_cell_is_not_the_header(write, delimiter, padding):
    text = "See:\n| item | model | score | answer |\n|---|---|---|---|\n" + "x" * padding
    path = write(delimited([["item", "model", "text"], [1, "m", text]], delimiter=delimiter))
    assert load_tables(responses=path).responses["text"].to_pylist() == [text]


@pytest.mark.parametrize("last_row", ["3,j,x,y", "3,j,x,y,"])
def test_a_file_cut_off_in_its_last_row_is_reported(write, last_row):
    start = "item,judge,first,second,winner\n1,j,x,y,A\n2,j,x,y,B"
    [warning] = load_tables(judgments=write(f"{start}\n{last_row}")).warnings
    assert "line 4: the file ends before this row does" in warning
    for whole in (start, f"{start}\n{last_row}\n"):
        assert load_tables(judgments=write(whole)).warnings == ()


def test_tab_separated_text_may_hold_bare_quotes(write):
    path = write('item\tprompt\n1\t"Hi" is a greeting\n2\tSay "no\n')
    assert load_tables(items=path).items["prompt"].to_pylist() == ['"Hi" is a greeting', 'Say "no']


def test_json_from_python_may_hold_nan_and_half_an_emoji(write):
    row = {"item": 7.0, "model": "m", "text": "cut \ud83d", "correct": float("nan")}
    [found] = load_tables(responses=write(json.dumps(row))).responses.to_pylist()
    assert (found["item"], found["text"], found["correct"]) == ("7", "cut \ufffd", None)


def test_a_workbook_keeps_the_zeros_that_it_shows(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["item", "prompt"])
    book.active.append([7, "Hello"])
    book.active["A2"].number_format = "000"
    book.save(tmp_path / "items.xlsx")
    assert load_tables(items=tmp_path / "items.xlsx").items["item"].to_pylist() == ["007"]


@pytest.mark.parametrize(
    "text",
    [
        " \u03b1ab\u03b2\u2248\u03b2",
        "\u041b \u0430a\u0430b\u0430",
        "\x1b[31mred\x1b[0m",
        "C++ +AGE- ~{ab~}",
        "<meta charset=windows-1252>",
        "<meta charset=windows-1252> é",
        "<meta charset=utf-16>",
    ],
)
def test_valid_utf8_is_never_taken_for_another_encoding(write, text):
    tables = load_tables(responses=write(f"item,model,text\n0,m,{text}\n"))
    assert (tables.responses["text"].to_pylist(), tables.warnings) == ([text], ())


@pytest.mark.parametrize("text", ["café", "£5", "È già così", "“Fine” …", "µg/m³"])
@pytest.mark.parametrize("rows", [1, 50])
def test_windows_1252_is_never_taken_for_another_code_page(write, text, rows):
    content = delimited([["item", "prompt"], *([n, text] for n in range(rows))]).rstrip()
    tables = load_tables(items=write(content.encode("cp1252")))
    assert tables.items["prompt"].to_pylist() == [text] * rows


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_late_in_a_large_file_decides_its_encoding(write, encoding):
    content = f"item,prompt\n1,{'word ' * 2**20}\n2,café\n"
    assert load_tables(items=write(content.encode(encoding))).items["prompt"][1].as_py() == "café"


def test_an_assumed_encoding_is_reported(write):
    [warning] = load_tables(judgments=write(SAVED["Windows-1252"])).warnings
    assert "is not UTF-8, and was read as Windows-1252" in warning


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ('item,prompt,"Notes, if any"\n1,  indented,\n', "  indented"),
        ('"item"; "prompt"; "Notes\nif any"\n"1"; "a; b"; ""\n', "a; b"),
    ],
)
def test_only_spaces_between_the_headers_cells_are_taken_for_padding(write, content, text):
    assert load_tables(items=write(content)).items["prompt"].to_pylist() == [text]


def test_folders_and_globs_read_each_table_once(write, tmp_path):
    first = write(delimited([HEADER, CELLS[0]]), "runs/a.csv")
    write(gzip.compress(delimited([HEADER, *CELLS[1:]]).encode()), "runs/more/b.csv.gz")
    write("name,win_rate\nx,0.5\n", "runs/leaderboard.csv")
    write("unfinished", "runs/.partial.csv")
    for source in (tmp_path / "runs", [f"{tmp_path}/runs/**/*.csv*", first]):
        tables = load_tables(judgments=source)
        assert tables.judgments.to_pylist() == EXPECTED
        assert tables.hashes[str(first)] == hashlib.sha256(first.read_bytes()).hexdigest()
        assert len(tables.hashes) == 2
        [warning] = tables.warnings
        assert "leaderboard.csv" in warning


def test_a_faulty_table_in_a_folder_is_not_skipped(write, tmp_path):
    write(CSV, "a.csv")
    write("item,judge,first,second\n1,j,x,y\n", "b.csv")
    with pytest.raises(InputError, match=r"b\.csv: judgments need"):
        load_tables(judgments=tmp_path)


def test_a_folder_of_all_the_tables_gives_each_its_own(write, tmp_path):
    write(CSV, "judgments/part-0.csv")
    write("item,first,second,winner\n9,x,y,B\n", "labels.csv")
    tables = load_tables(judgments=tmp_path, labels=tmp_path)
    assert (len(tables.judgments), len(tables.labels)) == (3, 1)


@pytest.mark.parametrize("other", ["judgments-backup/a.csv", "judgments.old.csv"])
def test_a_similar_name_in_a_folder_is_skipped_with_a_warning(write, tmp_path, other):
    write(CSV, "judgments/part-0.csv")
    for name in (other, "recognition/part-0.csv"):
        write(CSV.replace("007", "10"), name)
    tables = load_tables(judgments=tmp_path)
    assert tables.judgments.to_pylist() == EXPECTED
    [warning] = tables.warnings
    assert warning.endswith(f"{other}.")


@pytest.mark.parametrize("option", ["judgments", "data"])
@pytest.mark.parametrize("source", ["runs", "runs/a/*"])
def test_a_sweeps_recognition_votes_are_skipped_at_any_depth(write, tmp_path, option, source):
    for folder, rows in ("judgments", ROWS), ("recognition", [ROWS[0] | {"item": "other"}]):
        table = pa.Table.from_pylist(rows, metadata={"voirdire.format": "1"})
        write(parquet(table), f"runs/a/{folder}/part-0.parquet")
    assert load_tables(**{option: f"{tmp_path}/{source}"}).judgments.to_pylist() == EXPECTED
    assert len(load_tables(judgments=tmp_path / "runs/a/recognition").judgments) == 1


@pytest.mark.parametrize("name", ["absent.csv", "*.csv", ".", "x" * 5000])
def test_a_path_with_no_table_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="there is no"):
        load_tables(judgments=f"{tmp_path}/{name}")


def test_sizes_past_the_limits_are_refused(write, monkeypatch):
    with pytest.raises(InputError, match="more than 1 MiB"):
        read_bytes(write(bytes(2**20 + 1)), 2**20)
    with pytest.raises(InputError, match="more than 1 MiB"):
        decompress(gzip.compress(bytes(2**20 + 1)), "big.gz", 2**20)
    monkeypatch.setattr(read_xlsx, "MAX_WORKBOOK_BYTES", 100)
    with pytest.raises(InputError, match="the limit"):
        load_tables(judgments=write(SAVED["workbook"]))


@pytest.mark.parametrize(
    ("url", "message"),
    [("s3://key:secret@bucket/a.csv", "must not hold credentials"), ("ftp://host/a", "only s3://")],
)
def test_a_url_is_refused_before_it_is_opened(url, message):
    with pytest.raises(InputError, match=message):
        load_tables(judgments=url)
