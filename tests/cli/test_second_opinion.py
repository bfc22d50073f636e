"""`init` on an export, and then `run`, against simulated judges."""

import json
from pathlib import Path

import pytest
import yaml

import voirdire
from tests.cli.test_init import init
from tests.importers.samples import ALPACA_ANNOTATION
from tests.importers.test_platforms import assessment, trace
from tests.sweeps import run_in_process, with_options
from voirdire.config.load import load_sweep
from voirdire.judging.template import Template
from voirdire.pipeline.inputs import SweepInputs
from voirdire.simulation.config import SimulatorConfig
from voirdire.simulation.judges import SimulatedModel
from voirdire.simulation.quality_tags import truth_tag

CLAUDE, GEMINI = "claude-haiku-5-5", "gemini-3.5-flash-lite"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for provider in "OPENAI", "ANTHROPIC", "GEMINI":
        monkeypatch.delenv(f"{provider}_API_KEY", raising=False)


def export(items=20):
    """The imported judge passes everything. Half of the responses are accurate, and all polite."""
    source = {"source": {"source_type": "LLM_JUDGE", "source_id": "openai:/gpt-4o"}}
    described = {"metadata": {"guideline": "It fills in {name} and {{ order }}."}}
    verdicts = [
        assessment("LLM_JUDGE", "yes", "accurate") | source | described,
        assessment("LLM_JUDGE", "yes", "polite") | source,
    ]
    texts = (truth_tag({"accurate": n % 2 == 0, "polite": True}, "bot") for n in range(items))
    rows = [trace(n, *verdicts, model="gpt-4o-mini", text=text) for n, text in enumerate(texts)]
    Path("traces.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "traces.jsonl"


def simulated(provider, **further):
    """Point the sweep's pools at the simulated provider."""
    sweep = yaml.safe_load(Path("sweep.yaml").read_text())
    for name, like in further.items():
        sweep["models"][name] = sweep["models"][like] | {"family": "gpt"}
        sweep["judges"].append(name)
    judge = SimulatedModel(error_rates=(1e-9, 1e-9))
    simulator = provider(SimulatorConfig(models=dict.fromkeys(sweep["judges"], judge)))
    for name in "anthropic", "gemini":
        sweep["pools"][name] = {"api": name, "base_url": simulator.url}
    Path("sweep.yaml").write_text(yaml.safe_dump(sweep | {"resamples": 100}))
    return simulator


def means(report, criterion):
    return {
        r.judge: (r.value, r.n)
        for r in report.overall(report.mean_scores)
        if r.criterion == criterion
    }


@pytest.mark.slow
def test_unrelated_judges_are_reported_beside_the_imported_one_which_is_not_called(provider):
    said = " ".join(init(export()).split())
    assert "voirdire run sweep.yaml --out second-opinion" in said
    assert "a stricter judge and a fairer one look alike" in said
    assert load_sweep("sweep.yaml").judges == (CLAUDE, GEMINI)
    simulator = simulated(provider)
    pilot = run_in_process("sweep.yaml", "out", run=with_options(pilot=5)).run.pilot
    assert (pilot.items, pilot.calls_left) == (5, 30)
    report = run_in_process("sweep.yaml", "out")
    assert means(report, "accurate") == {"gpt-4o": (1, 20), CLAUDE: (0.5, 20), GEMINI: (0.5, 20)}
    assert simulator.total("answered") == 40
    assert any("look alike" in warning for warning in report.warnings)
    assert {f.judge: f.simulated for f in report.findings} == {
        "gpt-4o": False,
        CLAUDE: True,
        GEMINI: True,
    }
    assert voirdire.analyze(data="out").mean_scores == report.mean_scores
    assert voirdire.compare("out", "out")


@pytest.mark.slow
def test_a_judge_that_is_imported_and_called_keeps_its_verdicts_apart(provider):
    init(export(4))
    simulated(provider, **{"gpt-4o": CLAUDE})
    report = run_in_process("sweep.yaml", "out")
    assert means(report, "accurate").items() >= {
        ("gpt-4o (imported)", (1, 4)),
        ("gpt-4o", (0.5, 4)),
    }
    assert all(f.kin == ["gpt-4o-mini"] for f in report.findings if f.judge.startswith("gpt"))


def test_the_rubric_has_the_exports_descriptions_as_text_and_is_not_replaced():
    init(export())
    rubric = Template.read("sweep-rubric.txt", ["response"], ["prompt"]).fill(
        prompt="P", response="R"
    )
    assert "It fills in {name} and {{ order }}." in rubric
    Path("sweep.yaml").unlink()
    with pytest.raises(voirdire.InputError, match=r"sweep-rubric\.txt exists"):
        init("traces.jsonl")


def test_judges_whose_keys_are_set_come_first(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "key")
    init(export())
    assert load_sweep("sweep.yaml").judges == (GEMINI,)


def test_a_sheet_keeps_its_mapping_and_its_scale():
    Path("sheet.csv").write_text(
        "id,ask,reply,tone.score,2 facts\n1,Why?,So.,4,2\n2,How?,Thus.,5,1\n"
    )
    columns = ["item=id", "score=tone.score", "score=2 facts"]
    command = [
        "sheet.csv",
        "--judge",
        "j",
        "--model",
        "m",
        *(f"--column={each}" for each in columns),
    ]
    assert "--column prompt=NAME" in " ".join(init(*command).split())
    init(*command, "--column=prompt=ask", "--column=text=reply", "--force")
    verdict = load_sweep("sweep.yaml").models[CLAUDE].verdict
    assert (verdict.scale.bounds, len(verdict.criteria)) == ((1, 5), 2)
    tables = SweepInputs.read("sweep.yaml").tables
    assert (len(tables.scores), tables.responses["text"].to_pylist()) == (4, ["So.", "Thus."])


def test_judged_pairs_get_a_second_opinion_on_pairs():
    Path("annotations.json").write_text(json.dumps([ALPACA_ANNOTATION]))
    init("annotations.json")
    inputs = SweepInputs.read("sweep.yaml")
    assert (inputs.sweep.rating, len(inputs.sweep.judges), len(inputs.tables.judgments)) == (
        "pairs",
        2,
        1,
    )
