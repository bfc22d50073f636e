"""OpenAI's batch protocol against llmock, which was written by others."""

import json

import openai
import pytest
import yaml

from tests.programs import TOOLS, answers, free_ports, running
from tests.sweeps import judgments, run_in_process, wait_until
from voirdire.providers.batch.client import BatchClient

pytestmark = pytest.mark.real


class Killed(BaseException):
    pass


@pytest.fixture
def url():
    [port] = free_ports(1)
    options = ["--host", "127.0.0.1", "--port", port, "--response-style", "echo"]
    with running(TOOLS / "llmock/bin/llmock", "serve", *options):
        wait_until(lambda: answers(f"http://127.0.0.1:{port}/health"))
        yield f"http://127.0.0.1:{port}/v1"


def test_a_batch_is_found_again_after_a_kill_and_each_reply_reaches_its_row(
    url, tmp_path, monkeypatch
):
    """llmock echoes each prompt, so the verdict that is read names the response shown first."""
    rows = [
        {"item": item, "prompt": "?", "model": model, "text": f"{model} {item}"}
        for item in range(10)
        for model in ("good", "poor")
    ]
    (tmp_path / "responses.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "judge.txt").write_text("shown:{first} and {second}")
    verdict = {"regex": r"shown:(\w+)", "labels": {"first": "good", "second": "poor"}}
    sweep = {
        "pools": {"mock": {"api": "openai", "base_url": url, "mode": "batch"}},
        "models": {"echo": {"pool": "mock", "prompt": "judge.txt", "verdict": verdict}},
        "judges": ["echo"],
        "datasets": {"d": {"responses": "responses.jsonl"}},
    }
    (tmp_path / "sweep.yaml").write_text(yaml.safe_dump(sweep))
    create = BatchClient.create

    async def create_and_die(*arguments):
        await create(*arguments)
        raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(BatchClient, "create", create_and_die)
        with pytest.raises(Killed):
            run_in_process(tmp_path / "sweep.yaml", tmp_path / "out")
    assert run_in_process(tmp_path / "sweep.yaml", tmp_path / "out").run.state == "complete"

    votes = judgments(tmp_path / "out").to_pylist()
    assert [vote[vote["winner"]] for vote in votes] == ["good"] * 20
    with openai.OpenAI(base_url=url, api_key="none") as client:
        [batch] = client.batches.list()
        assert batch.request_counts.completed == 20 - 3
        for file_id in (batch.input_file_id, batch.output_file_id):
            with pytest.raises(openai.NotFoundError):
                client.files.retrieve(file_id)
