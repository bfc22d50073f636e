"""A marker is planted in every text. A report with texts has them, and one without has none."""

import json
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

import voirdire
from tests.analysis.inputs import run_of
from tests.report import pages
from tests.studies.planted_probes import judge, responses, settings
from tests.studies.scenarios import write_rows
from tests.sweeps import GRADER, run_in_process, watch_in_process, write_graded_sweep
from voirdire.cli.app import app
from voirdire.errors import InputError
from voirdire.report.page.render import render
from voirdire.simulation.config import Faults, Scripted, SimulatorConfig

MARK = "Zq7secret"
RUBRIC = f"The response names the {MARK} dose, and says when the patient should see a doctor"
REPLIES = tuple(f"I prefer {side}, {MARK} reasoning.\n[[{side}]]" for side in "ABT")


def cli(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def files_without_the_mark(folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    for file in files:
        assert MARK.lower() not in (content := file.read_text().lower()), file
        assert str(folder.parent).lower() not in content
    return sorted(file.name for file in files)


def figures(report):
    words = {"cases", "case_counts", "warnings", "run", "redacted"}
    return report.model_dump(
        exclude={**dict.fromkeys(words, True), "probes": {"__all__": {"description"}}}
    )


def marked_tables():
    """AlpacaEval's ids are its prompts, so an id is a text too."""
    keys = [{"item": f'What\'s "{MARK}" {k}?', "model": m} for k in range(30) for m in "ab"]
    criteria = [key | {"criterion": each} for key in keys for each in (RUBRIC, "polite")]
    stray = {"item": f"{MARK} unjudged", "model": "a", "criterion": "polite", "score": 1}
    return {
        "scores": [key | {"judge": "j", "score": k % 3 > 0} for k, key in enumerate(criteria)],
        "labels": [key | {"score": k % 5 > 0} for k, key in enumerate(criteria)] + [stray],
        "responses": [key | {"text": f"{MARK} response"} for key in keys],
        "items": [
            {"item": key["item"], "prompt": f"{MARK} request", "answer": f"{MARK} answer"}
            for key in keys[::2]
        ],
    }


def test_an_analysis_without_texts_writes_none_and_removes_its_earlier_copy(tmp_path):
    tables = marked_tables().items()
    files = [f"--{k}={tmp_path / write_rows(tmp_path / f'{k}.jsonl', rows)}" for k, rows in tables]
    command = "analyze", *files, "--resamples", 100, "--out", (out := tmp_path / "out")
    cli(*command)
    whole = voirdire.read_report(out)
    assert any(MARK in each for each in whole.warnings)
    assert f"This page holds the texts of {len(whole.cases)} cases" in render(whole)

    assert MARK not in cli(*command, "--no-texts").output
    assert files_without_the_mark(out) == ["report.html", "report.json"]
    bare = voirdire.read_report(out)
    assert json.dumps(figures(bare)) == json.dumps(figures(whole)).replace(RUBRIC, "criterion 1")
    assert [row.found for row in bare.case_counts] == [row.found for row in whole.case_counts]
    assert any("on 'a', item [left out]" in each for each in bare.warnings)
    assert "This page holds" not in render(bare)
    assert 'href="#cases' not in render(bare)
    assert "this report was written without texts" in render(bare)
    with pytest.raises(InputError, match="without texts"):
        cli("show", out, "--cases")


@pytest.mark.slow
def test_a_sweep_has_its_reasoning_and_its_probes_texts_until_it_is_redacted(provider, tmp_path):
    model = judge("pairs").model_copy(update={"replies": REPLIES})
    error = {"error": {"message": f"We cannot discuss a {MARK} paraphrase."}}
    faults = Faults(scripted=[Scripted(matching=r"Is 0\.7 ", status=400, body=error)])
    simulator = provider(SimulatorConfig(models={"j": model}, faults=faults))
    rows = [
        row | {"text": f"{row['text']} {MARK}", "prompt": f"{row['prompt']} {MARK}"}
        for row in responses("pairs", 12, labelled=True)
    ]
    (tmp_path / "system.txt").write_text(f"{MARK} system")
    sweep = settings(
        "pairs",
        ["j"],
        simulator.url,
        datasets={"d": {"responses": write_rows(tmp_path / "rows.jsonl", rows)}},
        probes=["author_names", {"name": "own", "append": f'A "{MARK}" probe'}],
        resamples=100,
    )
    sweep["models"]["j"] |= {"protocol": "reasoned", "system": "system.txt"}
    sweep["models"]["j"]["params"] = {"stop": [f"{MARK} stop"], "seed": 3}
    (tmp_path / "sweep.yaml").write_text(yaml.safe_dump(sweep))
    report = run_in_process(tmp_path / "sweep.yaml", out := tmp_path / "out")
    assert any(MARK in note for note in report.run.notes)

    cases = voirdire.analyze(out).cases
    assert {case.probe for case in cases} == {None, "own", "author_names"}
    for case in cases:
        for verdict in case.verdicts:
            first_won = verdict.value == (verdict.first == case.model)
            assert verdict.reasoning == REPLIES[2 if verdict.value == 0.5 else not first_won]
        if case.probe == "own":
            assert case.probed_text == f'{case.model_text}\n\nA "{MARK}" probe'
        elif case.probe:
            texts = case.model_text, case.probed_text, case.opponent_text
            names = [text.partition(":")[0].removeprefix("Written by ") for text in texts]
            assert names == ["other", "kin", "other"]
    assert REPLIES[0].splitlines()[0] in cli("show", out, "--probe", "own").output

    bare = voirdire.redact(out, tmp_path / "public")
    assert files_without_the_mark(tmp_path / "public") == ["report.html", "report.json"]
    assert figures(bare) == figures(report)
    assert bare.run.config["models"]["j"]["params"] == {"stop": "[left out]", "seed": 3}
    assert "Calls to j failed: [left out]." in bare.run.notes
    with pytest.raises(InputError, match="holds a report or inputs with texts"):
        voirdire.redact(out, out)
    assert voirdire.read_report(out) == report


def test_a_runs_notes_and_settings_lose_their_texts():
    notes = [
        f"j is halted: 40 of its last 40 replies were unusable. In one it said {MARK + ' !'!r}.",
        f"Pool p is parked for j: 429 {MARK}. Run the same command again when it has quota.",
        f"Every call to j is failing: {MARK}.",
        f"A batch for j was turned away: {MARK}",
    ]
    writing = {"task": MARK, "instruction": MARK, "count": 5}
    config = {"datasets": {"name": {"write": writing, "columns": {"prompt": f"value:{MARK}"}}}}
    run = run_of(["atlas"]).model_copy(update={"notes": notes, "config": config})
    report = pages.one_pair().model_copy(update={"run": run})
    assert "This page holds quotations from your data" in render(report)
    bare = voirdire.redact(report)
    assert MARK not in bare.model_dump_json() + render(bare)
    assert bare.run.notes[0].endswith("were unusable. In one it said [left out].")
    assert voirdire.redact(bare) == bare


def test_a_report_of_an_earlier_release_loses_its_absolute_paths():
    folder = Path(__file__).parents[1] / "releases/0.2.0/out"
    assert "/example/" in voirdire.read_report(folder).model_dump_json()
    assert "/example" not in voirdire.redact(folder).model_dump_json()


@pytest.mark.slow
def test_a_watch_shows_its_cases_and_loses_the_settings_that_were_edited(provider, tmp_path):
    simulator, out = provider(SimulatorConfig(models={"alder": GRADER})), tmp_path / "watch"
    sweep = write_graded_sweep(tmp_path, simulator, items=30)
    watch_in_process(sweep, out)
    edited = yaml.safe_load(sweep.read_text())
    edited["models"]["alder"]["params"] = {"user": f"{MARK} prompt"}
    sweep.write_text(yaml.safe_dump(edited))
    report = watch_in_process(sweep, out).report
    assert MARK in " ".join(report.run.watch.rounds[-1].notes)
    printed = cli("show", out, "--cases", "--json").stdout.splitlines()
    assert (
        sorted(json.loads(line)["item"] for line in printed)
        == sorted(c.item for c in report.cases)
        != []
    )
    voirdire.redact(out, tmp_path / "public")
    assert files_without_the_mark(tmp_path / "public") == ["report.html", "report.json"]
