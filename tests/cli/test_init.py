import json
import re
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import jsonschema
import pytest
import yaml
from typer.testing import CliRunner

from tests.importers.samples import ALPACA_ANNOTATION, ALPACA_OUTPUT
from voirdire.cli.app import app
from voirdire.config.load import load_sweep
from voirdire.config.sweep import Model
from voirdire.errors import InputError
from voirdire.importers.load import load_datasets


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def init(*arguments):
    return CliRunner().invoke(app, ["init", *arguments], catch_exceptions=False).output


def test_the_starter_is_valid_and_has_its_schema_beside_it():
    init()
    assert load_sweep("sweep.yaml").judges
    schema = Path("sweep.yaml").read_text().splitlines()[0].partition("$schema=")[2]
    validator = jsonschema.Draft202012Validator(json.loads(Path(schema).read_text()))
    starter = yaml.safe_load(Path("sweep.yaml").read_text())
    assert validator.is_valid(starter)
    assert not validator.is_valid(starter | {"judge": []})


def test_models_keep_their_names_and_nothing_is_guessed():
    names = ["gpt-4o", "gpt-4o-mini", "no", "007", "null", "a: b #c", 'x"\ny: [', "模型\U0001f600"]
    rows = [{"item": 1, "model": name, "text": "t", "prompt": "p"} for name in names]
    Path("mine.json").write_text(json.dumps(rows))
    init("mine.json", "--out", "study/sweep.yaml")
    sweep = load_sweep("study/sweep.yaml")
    assert sweep.models == dict.fromkeys(names, Model())
    assert set(yaml.safe_load(Path("study/sweep.yaml").read_text())["models"]) == set(names)
    assert len(load_datasets(sweep).responses) == len(names)


def test_another_tools_judgments_lead_to_analyze():
    Path("annotations.json").write_text(json.dumps([ALPACA_ANNOTATION]))
    assert "voirdire analyze --judgments annotations.json --models sweep.yaml" in init(
        "annotations.json"
    )
    sweep = load_sweep("sweep.yaml")
    assert list(sweep.models) == ["weighted_gpt4", "reference", "student", *sweep.judges]
    assert len(load_datasets(sweep).responses) == 2


def test_an_output_folders_recognition_votes_are_not_judgments(write):
    for folder, judge in (("judgments", "j"), ("recognition", "other")):
        write(f"item,judge,first,second,winner\n1,{judge},x,y,A\n", f"out/{folder}/part.csv")
    write("item,prompt\n1,Why?\n", "out/items/part.csv")
    assert "analyze out --models" in init("out")
    assert list(load_sweep("sweep.yaml").models) == ["j", "x", "y"]


def scored(judge, *models):
    rows = [{"item": 1, "judge": judge, "model": model, "score": 1} for model in models]
    Path("scores.json").write_text(json.dumps(rows))
    return "scores.json"


def test_a_judges_model_is_proposed_from_within_its_name():
    init(scored("weighted_alpaca_eval_gpt4_turbo", "my-gpt4-rival"), "--accept")
    models = load_sweep("sweep.yaml").models.values()
    assert [(model.family, model.series) for model in models] == [("gpt", "gpt-4"), (None, None)]


def test_proposals_count_only_once_accepted():
    data = scored("gpt-4o", "Llama-3-8B", "Llama-3-8B-Instruct")
    init(data)
    assert set(map(repr, load_sweep("sweep.yaml").models.values())) == {repr(Model())}
    text = Path("sweep.yaml").read_text()
    Path("by-hand.yaml").write_text(re.sub(r"# (.*# proposed from its name)", r"\1", text))
    init(data, "--accept", "--force")
    assert (
        load_sweep("by-hand.yaml").models
        == load_sweep("sweep.yaml").models
        == {
            "gpt-4o": Model(family="gpt", series="gpt-4"),
            "Llama-3-8B": Model(family="llama", series="llama-3"),
            "Llama-3-8B-Instruct": Model(family="llama", series="llama-3", base="Llama-3-8B"),
        }
    )


def test_models_that_nobody_judged_are_not_listed():
    Path("unjudged.json").write_text(json.dumps([ALPACA_OUTPUT]))
    init(scored("j", "m"), "unjudged.json")
    assert list(load_sweep("sweep.yaml").models) == ["j", "m"]


CARDS = {
    "/org/merge": "---\nbase_model:\n- org/left\n- org/right\n- ./checkpoint\n---\n# Merge",
    "/org/left": "---\r\nlicense: mit\r\nbase_model: org/root\r\n---\r\n",
    "/org/right": "No front matter. base_model: org/other",
    "/org/root": "---\nbase_model: org/root\n---",
}


@pytest.fixture
def hub(monkeypatch):
    requests = []

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(repository := self.path.removesuffix("/resolve/main/README.md"))
            self.send_response(200 if repository in CARDS else 500 if "down" in repository else 401)
            self.end_headers()
            self.wfile.write(CARDS.get(repository, "").encode())

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield requests
        server.shutdown()


@pytest.mark.slow
def test_model_cards_are_read_on_request_and_followed_to_ancestors(hub):
    data = scored("private/judge", "hf/org/merge", "plain")
    init(data)
    assert hub == []
    init(data, "--model-cards", "--force")
    assert not any(model.base for model in load_sweep("sweep.yaml").models.values())
    init(data, "--model-cards", "--accept", "--force")
    assert {name: model.base for name, model in load_sweep("sweep.yaml").models.items()} == {
        "private/judge": None,
        "hf/org/merge": ("org/left", "org/right"),
        "plain": None,
        "org/left": "org/root",
    }
    with pytest.raises(InputError, match="org/down could not be fetched"):
        init(scored("j", "org/down"), "--model-cards", "--force")


def test_a_file_is_replaced_only_on_request():
    Path("sweep.yaml").write_text("name: mine")
    with pytest.raises(InputError, match="--force"):
        init()
    assert load_sweep("sweep.yaml").name == "mine"
    init("--force")
    assert load_sweep("sweep.yaml").name == "sweep"
