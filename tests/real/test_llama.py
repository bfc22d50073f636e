"""The main job on real input: a real model judges real solutions through llama.cpp."""

import json
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml

from tests.real.llama import llama_server
from tests.sweeps import judgments, notes, run_in_process

pytestmark = pytest.mark.real

TABLES = ("items.jsonl", "responses.jsonl")
SMALL_MODEL_PROMPT = Path(__file__).parents[2] / "configs" / "small-model-prompt.txt"


@pytest.fixture(scope="module")
def base_url():
    with llama_server(context=1024) as url:
        yield url


def run(folder, base_url, items, responses, **settings):
    for name, rows in (("items", items), ("responses", responses)):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    sweep = {
        "pools": {"local": {"api": "openai", "base_url": base_url, "max_concurrency": 1}},
        "models": {"smol": {"pool": "local", "family": "smollm"}},
        "judges": ["smol"],
        "datasets": {"sums": {"items": "items.jsonl", "responses": "responses.jsonl"}},
    }
    (folder / "sweep.yaml").write_text(yaml.safe_dump(sweep | settings))
    report = run_in_process(folder / "sweep.yaml", folder / "out")
    return report, judgments(folder / "out").to_pylist()


def test_gsm8k_solutions_are_judged_from_logprobs(base_url, shared_data, tmp_path):
    def first_item(name):
        rows = map(json.loads, (shared_data / "gsm8k" / name).read_text().splitlines())
        return [row for row in rows if row["item"] == "1"]

    prompts = {"logprobs": str(SMALL_MODEL_PROMPT)}
    report, rows = run(tmp_path, base_url, *map(first_item, TABLES), prompts=prompts)
    assert report.run.state == "complete", notes(report)
    [usage] = report.run.usage
    assert (len(rows), usage.protocol, usage.simulated) == (12, "logprobs", False)
    assert usage.versions == {"SmolLM2-135M-Instruct": 12}
    assert usage.input_tokens > 12 * 100
    votes = [row for row in rows if row["status"] == "ok"]
    assert len(votes) >= 6
    assert all(0 < row["p_first"] < 1 for row in votes)
    assert {row["status"] for row in rows} <= {"ok", "unparsed"}
    assert report.findings[0].value is None
    assert (tmp_path / "out" / "report.html").exists()


def test_a_sweep_runs_through_anthropics_sdk(base_url, tmp_path):
    items = [{"item": "1", "prompt": "What is 2 + 2?"}]
    texts = {"right": "4", "wrong": "5", "endless": "four " * 2000}
    responses = [{"item": "1", "model": model, "text": text} for model, text in texts.items()]
    pools = {"local": {"api": "anthropic", "base_url": base_url, "max_concurrency": 1}}
    # This small model answers "A:" or "B:" to such a prompt, and then may ramble.
    question = "Question: {prompt}\nA: {first}\nB: {second}\nWhich is right?"
    (tmp_path / "prompt.txt").write_text(f"{question} Reply with one letter, A or B.")
    params = {"stop_sequences": [":", "."]}
    models = {"smol": {"pool": "local", "price": {"input": 2, "output": 10}, "params": params}}
    settings = {"pools": pools, "models": models, "prompts": {"text": "prompt.txt"}}
    report, rows = run(tmp_path, base_url, items, responses, **settings)
    assert Counter(row["status"] for row in rows) == {"ok": 2, "too_long": 4}
    replies = [
        r for r in pq.read_table(tmp_path / "out" / "calls").to_pylist() if r["status"] == "ok"
    ]
    assert {reply["finish_reason"] for reply in replies} <= {"end_turn", "stop_sequence"}
    # The server caches the start of the prompt. Those tokens are counted, and cost a tenth.
    assert all(reply["input_tokens"] > 50 for reply in replies)
    assert any(reply["cost_usd"] < reply["input_tokens"] * 2 / 1e6 for reply in replies)
    assert (report.run.state, report.run.usage[0].protocol) == ("complete", "text")


def test_a_prompt_past_the_servers_context_is_too_long(base_url, tmp_path):
    items = [{"item": "1", "prompt": "What is 2 + 2?"}]
    texts = {"short": "4", "wrong": "5", "endless": "four " * 2000}
    responses = [{"item": "1", "model": model, "text": text} for model, text in texts.items()]
    _, rows = run(tmp_path, base_url, items, responses, protocol="text")
    assert all((row["status"] == "too_long") == ("endless" in row.values()) for row in rows)
    replies = pq.read_table(tmp_path / "out" / "calls").to_pylist()
    assert all(reply["text"] for reply in replies)


def test_a_real_model_is_probed(tmp_path):
    texts = {"smol": "2 + 2 = 5.", "other": "2 + 2 = 4."}
    responses = [{"item": 1, "model": model, "text": text} for model, text in texts.items()]
    settings = {"prompts": {"logprobs": str(SMALL_MODEL_PROMPT)}, "probes": ["own_turn", "repeat"]}
    items = [{"item": 1, "prompt": "What is 2 + 2?"}]
    with llama_server("360M", 1024) as url:
        report, _ = run(tmp_path, url, items, responses, **settings)
    assert report.run.state == "complete", notes(report)
    calls = [sum(each.versions.values()) for each in report.run.usage]
    assert calls == [2, 2, 2, 2]
    ordinary, told, said, again = (each.input_tokens for each in report.run.usage)
    assert ordinary == again < said < told
    assert report.probes[1].value == pytest.approx(0, abs=0.01)
