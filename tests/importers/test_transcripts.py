"""Agents' transcripts, as requests and as responses."""

import pyarrow as pa
import pytest

from voirdire.importers.conversation import text_of
from voirdire.importers.load import load_tables
from voirdire.importers.platforms.texts import request_texts, response_text

ASK, ANSWER = {"role": "user", "content": "Weather?"}, {"role": "assistant", "content": "Rain."}
CALL = {"name": "forecast", "arguments": '{"city": "Oslo"}'}
STEPS = {
    "tool_calls": [
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": CALL}]},
        {"role": "tool", "tool_call_id": "1", "content": "9 mm"},
    ],
    "function_call": [
        {"role": "assistant", "content": "", "function_call": CALL},
        {"role": "function", "name": "forecast", "content": "9 mm"},
    ],
    "responses": [
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "1", **CALL},
        {"type": "function_call_output", "call_id": "1", "output": "9 mm"},
    ],
    "anthropic": [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "name": "forecast", "input": {"city": "Oslo"}}],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "content": [{"type": "text", "text": "9 mm"}]}],
        },
    ],
    "langchain": [
        {
            "lc": 1,
            "kwargs": {"type": "ai", "content": "", "additional_kwargs": {"function_call": CALL}},
        },
        {"type": "tool", "content": "9 mm"},
    ],
}


def assert_whole(text):
    places = [
        text.index(part) for part in ("forecast", "Oslo", "Tool: ", "9 mm", "Assistant: Rain.")
    ]
    assert places == sorted(places)


@pytest.mark.parametrize("steps", STEPS.values(), ids=STEPS)
def test_no_call_or_result_is_dropped(steps):
    whole, key = [ASK, *steps, ANSWER], {"item": 1, "model": "m"}
    assert_whole(load_tables(items=[{"item": 1, "messages": whole}]).items["prompt"][0].as_py())
    assert_whole(load_tables(responses=[key | {"text": whole[1:]}]).responses["text"][0].as_py())
    assert_whole(request_texts({"messages": whole, "model": "m"})[0])
    tables = load_tables(data=[key | {"messages": whole}], for_judging=True)
    assert_whole(text := tables.responses["text"][0].as_py())
    assert tables.items["prompt"].to_pylist() == ["User: Weather?"]
    assert response_text({"messages": whole}) == text
    assert "Weather?" not in text


def test_a_transcript_in_arrow_is_read_as_its_rows_are():
    rows = [{"item": 1, "model": "m", "text": [STEPS["tool_calls"][0] | {"role": "assistant"}]}]
    assert "Oslo" in load_tables(responses=pa.Table.from_pylist(rows)).responses["text"][0].as_py()


@pytest.mark.parametrize("form", ["tool_calls", "function_call", "anthropic"])
def test_other_tools_conversations_keep_their_calls(form):
    assert "Oslo" in text_of(STEPS[form][0])


@pytest.mark.parametrize(
    "output",
    [
        "Rain.",
        {"answer": "Rain."},
        {"id": "c", "model": "gpt-4o", "choices": [{"message": ANSWER}]},
        {
            "model": "claude",
            "role": "assistant",
            "content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Rain."}],
        },
        {"model": "gpt-5", "output": [{"type": "reasoning"}, {"type": "message", **ANSWER}]},
    ],
)
def test_a_reply_is_shown_without_the_name_of_its_model(output):
    assert response_text(output) == "Rain."
