"""The kinds of reply in replies.json, read as text and through the SDK."""

import json
from pathlib import Path

import pytest

from tests.providers.canned import KEY, call, choice
from voirdire.judging.verdict import ScoreReader, VerdictReader
from voirdire.providers.call import Failure, Reply

CASES = json.loads(Path(__file__).with_name("replies.json").read_bytes())


def read_case(case, reply):
    protocol = case.get("score_protocol", case["protocol"])
    reader = (ScoreReader if case["protocol"] == "score" else VerdictReader)(protocol)
    read = (
        reader.read(reply, case.get("responses", ()))
        if reply.status in ("ok", "truncated")
        else reply.status
    )
    names = {(1, 0, 0): "first", (0, 1, 0): "tie", (0, 0, 1): "second"}
    return read if isinstance(read, str) else names.get(read, read[0])


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if isinstance(case["reply"], str)],
    ids=lambda case: case["kind"],
)
def test_reported_kinds_of_reply(case):
    assert read_case(case, Reply("ok", case["reply"])) == case["expected"]


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if isinstance(case["reply"], dict)],
    ids=lambda case: case["kind"],
)
def test_reported_kinds_of_response_over_http(case, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    given = case["reply"]
    body = given.get("body") or choice(
        given["finish_reason"], given.get("usage"), content=given["text"]
    )
    if "error" in given:
        body["choices"][0]["error"] = given["error"]
    if "top_logprobs" in given:
        top = [{"token": token, "logprob": logprob} for token, logprob in given["top_logprobs"]]
        body["choices"][0]["logprobs"] = {"content": [{"top_logprobs": top}]}
    prompt = "word " * (case.get("prompt_chars", 50) // 5)
    result = call("openai", body, given.get("status", 200), prompt=prompt)[0].result
    is_retried = isinstance(result, Failure) and result.kind == "transient"
    assert ("error" if is_retried else read_case(case, result)) == case["expected"]
