"""Reading replies and failures, through each SDK over HTTP."""

import asyncio
import math
import socket
from copy import deepcopy
from functools import reduce
from operator import getitem

import pytest

from tests.providers.canned import APIS, KEY, call, choice, outcome
from voirdire.config.sweep import Pool, Price
from voirdire.providers.call import Reply, Target
from voirdire.providers.clients import ProviderClient, ProviderClients
from voirdire.providers.replies import check_prompt_was_read, read_reply
from voirdire.simulation.config import Faults
from voirdire.simulation.inference import Request, complete
from voirdire.simulation.judges import SimulatedModel
from voirdire.simulation.wire_formats import WIRE_FORMATS
from voirdire.store.call_log import as_table, record


def test_openai_reply():
    body = choice("length", {"prompt_tokens": 9, "completion_tokens": 1}, content="A")
    top = [{"token": "A", "logprob": -0.5}, {"token": "B", "logprob": float("-inf")}]
    body["choices"][0]["logprobs"] = {"content": [{"top_logprobs": top}]}
    headers = {"x-ratelimit-limit-requests": "500", "x-ratelimit-limit-tokens": "-1"}
    attempt, _ = call("openai", body | {"model": "m-1"}, 200, headers)
    reply = Reply("truncated", "A", '[["A",-0.5]]', "m-1", 9, 1, None, None, "length", 0, 0)
    assert attempt == (reply, 500, None)


def test_the_logprobs_of_thinking_are_dropped():
    body = choice("length", content="", reasoning_content="A")
    body["choices"][0]["logprobs"] = {"content": [{"top_logprobs": [{"token": "A", "logprob": 0}]}]}
    assert call("openai", body)[0].result[:3] == ("truncated", "", None)


def test_anthropic_reply():
    content = [{"type": "thinking", "thinking": "B?"}, *[{"type": "text", "text": "A"}] * 2]
    usage = {"input_tokens": 9, "cache_read_input_tokens": 100, "output_tokens": 41}
    body = {"content": content, "stop_reason": "end_turn", "usage": usage, "model": "c-1"}
    limits = {"requests": "50", "input-tokens": "9000"}
    headers = {f"anthropic-ratelimit-{name}-limit": value for name, value in limits.items()}
    reply = Reply("ok", "AA", None, "c-1", 109, 41, None, None, "end_turn", 0, 100)
    assert call("anthropic", body, 200, headers)[0] == (reply, 50, 9000)


def test_gemini_reply():
    candidate = {
        "content": {"parts": [{"text": "B? no", "thought": True}, {"text": "A"}]},
        "finishReason": "STOP",
        "logprobsResult": {"topCandidates": [{"candidates": [{"token": "A"}]}]},
    }
    usage = {"promptTokenCount": 9, "candidatesTokenCount": 1, "thoughtsTokenCount": 40}
    body = {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "g-1"}
    reply = Reply("ok", "A", '[["A",0.0]]', "g-1", 9, 41, None, 40, "STOP", 0, 0)
    assert call("gemini", body)[0].result == reply


@pytest.mark.parametrize(
    ("api", "body", "expected"),
    [
        ("openai", choice(content=None, refusal="No."), "refused"),
        ("openai", choice("content_filter", content=None), "blocked"),
        ("openai", choice("length", content=None), "truncated"),
        ("openai", choice(None, content="I prefer [[A]], but"), "truncated"),
        ("openai", choice(content="half a face \ud83d"), "ok"),
        ("openai", choice(content=[{"type": "text", "text": "A"}]), "ok"),
        ("openai", choice(content="A") | {"error": {"code": 502, "message": "Cut."}}, "transient"),
        ("openai", [{"error": {"code": 429, "message": "Slow down."}}], "throttled"),
        ("anthropic", {"content": [], "stop_reason": "refusal"}, "refused"),
        ("anthropic", {"type": "error", "error": {"type": "overloaded_error"}}, "transient"),
        ("gemini", {"promptFeedback": {"blockReason": "OTHER"}}, "blocked"),
        ("gemini", {"candidates": [{"finishReason": "RECITATION"}]}, "blocked"),
        *[("openai", junk, "transient") for junk in ({}, [], "", "null", {"choices": [{}]})],
        *[(api, junk, "transient") for api in APIS for junk in ("<html>", "drop")],
    ],
)
def test_each_response_has_its_own_outcome_and_is_tried_once(api, body, expected):
    attempt, received = call(api, body)
    assert (outcome(attempt.result), len(received)) == (expected, 1)
    if expected == "transient" and "error" not in body:
        assert attempt.result.maybe_billed


@pytest.mark.parametrize(
    "message",
    [
        "Your input tokens exceed this deployment's limit of 8000.",
        "Rejected: the input is too long.",
        "The prompt plus max_tokens is over the context limit (9100 > 8192).",
    ],
)
def test_a_context_overflow_in_any_words_is_too_long_and_free(message):
    reply = call("openai", {"error": {"message": message}}, 400)[0].result
    assert (reply.status, reply.text, reply.cost_usd) == ("too_long", f"HTTP 400: {message}", 0)


def test_a_call_that_hangs_ends_at_the_timeout():
    failure = call("openai", "hang", pool={"timeout_s": 0.1})[0].result
    assert failure[:4] == (
        "transient",
        "no reply within 0.1 s (the pool's `timeout_s`)",
        None,
        True,
    )


@pytest.mark.parametrize(
    ("stated", "cap", "seconds"),
    [({}, 2048, 120), ({}, 8192, 600), ({"timeout_s": 120}, 8192, 120)],
)
def test_a_model_with_room_to_think_is_given_time_to(stated, cap, seconds):
    assert Target("m", "m", "p", Pool(api="openai", **stated), cap).timeout_s == seconds


def test_a_hosted_prompt_whose_size_is_round_by_chance_was_read():
    target = Target("m", "m", "p", Pool(api="openai", base_url="https://example.invalid/v1"), 1)
    reply = Reply("ok", "B", input_tokens=2048)
    assert check_prompt_was_read(target, "Plain English sentences. " * 400, reply) == reply


@pytest.mark.parametrize(
    ("prompt", "read", "context", "expected"),
    [
        ("word " * 8000, 2048, None, "too_long"),
        ("word " * 8000, 3000, None, "too_long"),
        ("word " * 4000, 4095, None, "too_long"),
        ("文字" * 5000, 4096, None, "too_long"),
        ("x = 1\n" * 1000, 3000, 3000, "too_long"),
        ("word " * 8000, 8010, None, "ok"),
        ("The cat sat. " * 600, 2048, None, "ok"),
        ("Plain English sentences. " * 100, 512, None, "ok"),
        ("-" * 40_000, 700, None, "ok"),
        ("word " * 8000, 0, None, "ok"),
        ("word " * 8000, None, None, "ok"),
    ],
    ids=lambda value: str(value)[:8],
)
def test_a_prompt_that_the_server_cut_is_too_long(prompt, read, context, expected):
    body = choice(usage={"prompt_tokens": read, "completion_tokens": 1}, content="B")
    reply = call("openai", body, prompt=prompt, context_tokens=context)[0].result
    assert (reply.status, reply.text == "B") == (expected, expected == "ok")
    assert reply.input_tokens == (read or None)


@pytest.mark.parametrize(
    ("details", "headers", "wait"),
    [
        ([], {"retry-after-ms": "250", "retry-after": "9"}, 0.25),
        ([], {"retry-after": "9"}, 9),
        ([], {"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ([], {"retry-after": "soon"}, None),
        ([{"retryDelay": "31.5s"}], None, 31.5),
    ],
)
def test_the_delay_that_a_429_asks_for(details, headers, wait):
    assert call("openai", {"error": {"details": details}}, 429, headers)[0].result.wait == wait


@pytest.mark.parametrize("status", [200, 401])
def test_a_key_that_the_server_echoes_is_removed(status):
    attempt, _ = call("openai", {"error": {"message": f"Bad key {KEY}", "code": 401}}, status)
    assert attempt.result.message == "HTTP 401: Bad key [key]"


def test_a_refused_connection_cannot_have_been_billed():
    async def run(port):
        clients, pool = ProviderClients(), Pool(api="openai", base_url=f"http://127.0.0.1:{port}")
        attempt = await clients.send(Target("m", "m", "p", pool, 1), "Hi")
        await clients.close()
        return attempt.result

    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        failure = asyncio.run(run(unused.getsockname()[1]))
    assert (failure.kind, failure.maybe_billed) == ("transient", False)


def paths(value, path=()):
    """Yield the path of every value inside a JSON value."""
    inner = (
        enumerate(value)
        if isinstance(value, list)
        else value.items()
        if isinstance(value, dict)
        else ()
    )
    for key, element in inner:
        yield (*path, key)
        yield from paths(element, (*path, key))


@pytest.mark.parametrize("api", APIS)
def test_no_value_in_any_field_of_a_reply_crashes_the_reader_or_the_log(api):
    target = Target(
        "m", "m", "p", Pool(api=api, api_key_env="TEST_KEY"), 9, price=Price(input=1, output=1)
    )
    adapter, request = ProviderClient(target).adapter, Request("m", "Reply with one letter", 9, 3)
    good = WIRE_FORMATS[api].reply(request, complete(SimulatedModel(), request, Faults()))
    results = [read_reply(adapter, target, good)]
    for *parents, key in paths(good):
        for odd in (None, -1, 10**400, 1.5, math.nan, True, "\ud83d", "", [], [1], {}, {"a": 1}):
            body = deepcopy(good)
            reduce(getitem, parents, body)[key] = odd
            results.append(read_reply(adapter, target, body))
    assert {"ok", "transient"} <= set(map(outcome, results))
    costs = as_table([record(b"k" * 16, "judge", "m", result) for result in results])["cost_usd"]
    assert all(0 <= cost < 1 for cost in costs.drop_null().to_pylist())
