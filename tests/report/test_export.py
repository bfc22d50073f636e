import csv
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from typer.testing import CliRunner

from voirdire.cli.app import app
from voirdire.errors import StoreError
from voirdire.report.model import Report
from voirdire.report.rows import Health, Record, WinRate
from voirdire.report.schema import Settings

REPORT = Report(
    settings=Settings(version="1", seed=0, resamples=100, kin=[]),
    win_rates=[WinRate(dataset=None, judge="=1+1", model="café", value=0.1 + 0.2, low=-0.5, n=3)],
    health=[Health(dataset=None, judge="j", failures={"error": 2}, at_chance=False)],
)


def exported(folder, *options):
    (folder / "report.json").write_text(REPORT.model_dump_json())
    assert CliRunner().invoke(app, ["export", str(folder), *options]).exit_code == 0
    return folder / "tables"


def test_arrow_tables_keep_their_types_even_when_empty():
    tables = REPORT.tables()
    assert tables["win_rates"].to_pylist() == [REPORT.win_rates[0].model_dump()]
    assert tables["health"]["failures"].to_pylist() == [[("error", 2)]]
    assert (len(tables["pls"]), tables["pls"].schema.field("value").type) == (0, pa.float64())


def test_a_list_added_to_the_report_is_exported_too():
    class Study(Record):
        rows: list[WinRate]

    class Later(Report):
        study: Study | None = None
        odd: list[Study] = []  # noqa: RUF012

    study = Study(rows=REPORT.win_rates)
    tables = Later(settings=REPORT.settings, study=study, odd=[study]).tables()
    assert tables["study_rows"] == REPORT.tables()["win_rates"]
    assert '"judge": "=1+1"' in tables["odd"]["rows"][0].as_py()


def test_the_manual_lists_every_field():
    page = Path(__file__).parents[2] / "docs/reference/report-json.md"
    manual = page.read_text(encoding="utf-8")
    schema = Report.model_json_schema(mode="serialization")
    fields = {
        name for part in (schema, *schema["$defs"].values()) for name in part.get("properties", ())
    }
    named = set(re.findall(r"`(\w+)`", manual))
    assert {re.sub("_(low|high)$", "", name) for name in fields - named} - named == set()


def test_csv_is_exact_and_holds_no_formula(tmp_path):
    text = (exported(tmp_path) / "win_rates.csv").read_text("utf-8-sig")
    [row] = csv.DictReader(text.splitlines())
    assert (row["judge"], row["model"], row["low"], row["high"]) == ("'=1+1", "café", "-0.5", "")
    assert float(row["value"]) == 0.1 + 0.2


def test_parquet_holds_the_arrow_tables(tmp_path):
    files = exported(tmp_path, "--format", "parquet").iterdir()
    assert {path.stem: pq.read_table(path).to_pylist() for path in files} == {
        name: table.to_pylist() for name, table in REPORT.tables().items() if len(table)
    }


def test_a_list_with_no_rows_has_no_file_and_loses_an_earlier_export_of_it(tmp_path):
    tables = exported(tmp_path)
    assert {path.name for path in tables.iterdir()} == {"win_rates.csv", "health.csv"}
    (tables / "pls.csv").write_text("mine")
    (tmp_path / "report.json").write_text(
        REPORT.model_copy(update={"health": []}).model_dump_json()
    )
    assert CliRunner().invoke(app, ["export", str(tmp_path)]).exit_code == 0
    assert {path.name for path in tables.iterdir()} == {"win_rates.csv", "pls.csv"}


def test_a_folder_that_cannot_be_made_is_a_clear_error(tmp_path):
    (tmp_path / "tables").touch()
    (tmp_path / "report.json").write_text(REPORT.model_dump_json())
    error = CliRunner().invoke(app, ["export", str(tmp_path)]).exception
    assert isinstance(error, StoreError)
    assert f"cannot write {tmp_path}/tables/" in str(error)
