"""Items that are conversations: the `messages` column, checked, and shown as one prompt."""

import ast
import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa

from voirdire.errors import InputError
from voirdire.tables.cells import parse_texts, valid_unicode
from voirdire.tables.raw_table import RawTable, short_repr

Message = dict[str, str]

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "gpt", "model"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}


def render(messages: list[Message]) -> str:
    return "\n\n".join(f"{each['role'].capitalize()}: {each['content']}" for each in messages)


def read_prompts(raw: RawTable) -> dict[str, pa.Array]:
    """Return the columns `prompt` and `messages`. A row that has a prompt of its own keeps it."""
    given = raw.values("prompt")
    both = zip(given, raw.values("messages"), strict=True)
    conversations = [prompt if isinstance(prompt, list) else cell for prompt, cell in both]
    texts = [None if isinstance(cell, list) else cell for cell in given]
    prompts = parse_texts(replace(raw, headers=["prompt"], columns=[texts]), "prompt").to_pylist()
    stored: list[str | None] = [None] * raw.length
    for row, cell in enumerate(conversations):
        if not isinstance(cell, list | str | dict) or not cell:
            continue
        has_prompt = bool((prompts[row] or "").strip())
        try:
            messages = _parse(raw, row, cell)
        except InputError:
            if has_prompt:
                continue
            raise
        if not has_prompt or prompts[row] == render(messages):
            prompts[row], stored[row] = render(messages), json.dumps(messages)
    text = pa.large_string()
    return {"prompt": pa.array(prompts, text), "messages": pa.array(stored, text)}


def _parse(raw: RawTable, row: int, cell: Any) -> list[Message]:
    # In a CSV file the list is JSON, or Python's notation where pandas wrote it.
    for decode in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            cell = decode(cell.strip()) if isinstance(cell, str) else cell
    if not cell or not isinstance(cell, list) or not all(isinstance(m, dict) for m in cell):
        problem = "It must be a list of messages, each with a `role` and a `content`."
        raise raw.error(row, f"`messages` is {short_repr(cell)}. {problem}")
    return [_message(raw, row, number, each) for number, each in enumerate(cell, 1)]


def _message(raw: RawTable, row: int, number: int, given: dict[str, Any]) -> Message:
    """Read a message in OpenAI's form, or in ShareGPT's with `from` and `value`."""
    role = given.get("role") or given.get("from")
    if not (known := _ROLES.get(str(role).strip().lower())):
        problem = f"has the role {short_repr(role)}. Write system, user, assistant or tool."
        raise raw.error(row, f"message {number} {problem}")
    content = given.get("content", given.get("value"))
    blocks = content if isinstance(content, list) else [content]
    texts = [block.get("text") if isinstance(block, dict) else block for block in blocks]
    if calls := given.get("tool_calls"):
        texts = [*(texts if content else []), json.dumps(calls, ensure_ascii=False, default=str)]
    if not all(isinstance(text, str) for text in texts):
        raise raw.error(row, f"the `content` of message {number} must be text, and only text.")
    return {"role": known, "content": valid_unicode("\n".join(map(str, texts)))}
