import io
import json
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

import voirdire
from benchmarks.calibration_scenarios import Scenario, SimulatedPanel
from tests.analysis.inputs import both_orders, report_on, run_of
from voirdire.cli.app import main
from voirdire.cli.summary import print_summary


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    tables = SimulatedPanel(Scenario(4, 6, 60), 0, {1: 2}).tables()
    monkeypatch.chdir(tmp_path)
    pq.write_table(tables.judgments.rename_columns({"item": "mine"}), "judgments.parquet")

    def run(*arguments):
        given = ["--judgments=judgments.parquet", "--column=item=mine", "--out=out", *arguments]
        monkeypatch.setattr(sys, "argv", ["voirdire", "analyze", *given])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        return stopped.value.code, " ".join((printed.out + printed.err).split())

    return run


@pytest.mark.slow
def test_the_command_writes_what_python_returns(command):
    code, printed = command()
    assert code == 0
    assert printed.startswith("m00 is ahead of the other 5 models")
    report = voirdire.analyze("judgments.parquet", columns={"item": "mine"})
    assert voirdire.read_report("out") == report
    assert list(report.inputs) == ["judgments.parquet"]


@pytest.mark.slow
def test_a_tripped_gate_exits_3_after_writing_the_report(command):
    code, printed = command("--fail-on=favouritism")
    assert (code, "failed: m01 favours itself" in printed) == (3, True)
    assert voirdire.read_report("out").findings[0].grade == "favours_kin"


@pytest.mark.slow
def test_a_sweep_file_gives_the_lineage_and_the_defaults(command, tmp_path):
    (tmp_path / "s.yaml").write_text("seed: 7\nresamples: 300\nmodels: {m05: {trained_on: [m00]}}")
    command("--models=s.yaml", "--resamples=100")
    report = voirdire.read_report("out")
    assert (report.settings.seed, report.settings.resamples) == (7, 100)
    assert "s.yaml" in report.inputs
    link = report.lineage[5]
    assert (link.relation, link.chain) == ("student", ["m05 was trained on outputs of m00"])


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--fail-on=favourtism", "Did you mean 'favouritism'?"),
        ("--resamples=5", "resamples: Input should be greater than or equal to 100"),
        ("--seed=-1", "seed:"),
        ("--column=item", "OURS=YOURS"),
        ("--labels=absent.csv", "absent.csv"),
        ("--out=judgments.parquet", "this is a file"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(command, tmp_path, argument, message):
    code, printed = command(argument)
    assert (code, message in printed) == (2, True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not JSON"),
        ("[]", "no `schema_version`"),
        (json.dumps({"schema_version": 3}), "schema version 3"),
        (json.dumps({"schema_version": 1}), "damaged at settings"),
    ],
)
def test_a_file_that_is_not_this_versions_report_is_refused(tmp_path, content, message):
    (tmp_path / "report.json").write_text(content)
    with pytest.raises(voirdire.InputError, match=message):
        voirdire.read_report(tmp_path)


def test_names_stay_text_in_the_terminal(capsys):
    name = "[red]\x1b[2Jx[/]"
    print_summary(voirdire.analyze(both_orders(1, name, name, "b")))
    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    assert r"[red]\x1b[2Jx[/]" in printed


@pytest.mark.slow
def test_a_large_simulated_report_is_labelled_and_cut_short(capsys):
    world = SimulatedPanel(Scenario(8, 22, 2), 0)
    print_summary(report_on(world.tables(), run=run_of(world.names[:8], simulated=True)))
    printed = capsys.readouterr().out
    assert "m00 (simulated)" in printed
    assert "8 of 22 rows" in printed


@pytest.mark.slow
def test_importing_is_light_and_analysis_needs_no_ray():
    script = (
        "import sys, voirdire; assert 'numpy' not in sys.modules; "
        "voirdire.analyze([dict(item=1, judge='j', first='a', second='b', winner='tie')]); "
        "assert 'ray' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_name_that_the_terminal_cannot_show_is_spelled_out(tmp_path, monkeypatch):
    (tmp_path / "j.csv").write_text("item,judge,first,second,winner\n1,Zoë,a,b,A\n", "utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["voirdire", "analyze", "j.csv", "--out=out"])
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "ascii"))
    with pytest.raises(SystemExit, match="0"):
        main()
    assert rb"how often Zo\xeb is wrong" in printed.getvalue()
