"""The judge of examples/support on a real model server, held to its format by a JSON schema."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from tests.real.llama import llama_server
from tests.studies.scenarios import table, write_rows
from tests.sweeps import run_in_process

pytestmark = pytest.mark.real

EXAMPLE = Path(__file__).parents[2] / "examples" / "support"
WINNERS = {"left": "first", "right": "second", "same": "tie"}


def only(name, schema):
    return {"type": "object", "properties": {name: schema}, "required": [name]}


def test_a_real_model_answers_in_nested_json(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "support")
    sweep = yaml.safe_load((folder / "sweep.yaml").read_text())
    messages = [{"role": "user", "content": "I was charged twice."}]
    ticket = {"item": 1, "messages": messages, "rubric": "Confirms the refund."}
    texts = {"old-bot": "Your refund is on its way.", "new-bot": "Have a nice day!"}
    replies = [{"item": 1, "model": model, "text": text} for model, text in texts.items()]
    sweep["datasets"]["tickets"] = {
        "items": write_rows(folder / "tickets.jsonl", [ticket]),
        "responses": write_rows(folder / "replies.jsonl", replies),
    }
    schema = {"name": "verdict", "schema": only("result", only("pick", {"enum": list(WINNERS)}))}
    params = {"response_format": {"type": "json_schema", "json_schema": schema}}
    sweep["models"]["production"] |= {"params": params, "max_output_tokens": 60}
    with llama_server("135M", 1024, 1) as url:
        sweep["pools"]["simulated"]["base_url"] = url
        (folder / "sweep.yaml").write_text(yaml.safe_dump(sweep))
        run_in_process(folder / "sweep.yaml", tmp_path / "out")

    texts = {row["key"]: row["text"] for row in table(tmp_path / "out", "calls")}
    judgments = table(tmp_path / "out", "judgments")
    assert [row["status"] for row in judgments] == ["ok", "ok"]
    for row in judgments:
        assert row["winner"] == WINNERS[json.loads(texts[row["call"]])["result"]["pick"]]
