"""Conversations and agents' transcripts, checked and shown as text with their tool calls."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from voirdire.errors import InputError
from voirdire.tables.cells import decoded, parse_texts, valid_unicode
from voirdire.tables.raw_table import RawTable, short_repr

Message = dict[str, str]

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "bot", "gpt", "model", "reasoning"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_MEDIA = ("image", "audio", "video", "file", "document")
_THINKING = ("thinking", "redacted_thinking", "reasoning")


def render(messages: list[Message]) -> str:
    return "\n\n".join(f"{each['role'].capitalize()}: {each['content']}" for each in messages)


def render_reply(messages: list[Message]) -> str:
    """Return what follows a request. One message needs no role before it."""
    said = [each for each in messages if each["content"]]
    return said[0]["content"] if [each["role"] for each in said] == ["assistant"] else render(said)


def reply_start(messages: list[Message]) -> int:
    """Return the number of messages up to the user's last one."""
    return max((n for n, each in enumerate(messages, 1) if each["role"] == "user"), default=0)


def as_messages(value: Any) -> list[Message] | None:
    """Return one message or a list of them, or None if the value is anything else."""
    given = value if isinstance(value, list) else [value]
    found = [message for each in given if (message := _message(each))]
    return found if given and len(found) == len(given) else None


def message_text(message: Mapping[str, Any]) -> str | None:
    """Return a message's content followed by its tool calls, or None if it has neither."""
    content = message.get("content", message.get("value", message.get("parts")))
    text, further = _content_text(content), message.get("additional_kwargs")
    holders = [message, further] if isinstance(further, Mapping) else [message]
    calls = (each.get(key) for each in holders for key in ("tool_calls", "function_call"))
    if call := next(filter(None, calls), None):
        return "\n".join([*([text or ""] if content else []), as_json(call)])
    return text


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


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
            messages = _parse(raw, row, "messages", cell)
        except InputError:
            if has_prompt:
                continue
            raise
        if not has_prompt or prompts[row] == render(messages):
            prompts[row], stored[row] = render(messages), json.dumps(messages)
    text = pa.large_string()
    return {"prompt": pa.array(prompts, text), "messages": pa.array(stored, text)}


def read_texts(raw: RawTable) -> pa.Array:
    """Return the column `text`, in which a response may be a message or a list of them."""
    column = raw.column("text")
    if not isinstance(column, list) and (column is None or not pa.types.is_nested(column.type)):
        return parse_texts(raw, "text")
    texts = list(raw.values("text"))
    for row, cell in enumerate(texts):
        if isinstance(cell, list | dict):
            given = cell if isinstance(cell, list) else [cell]
            texts[row] = render_reply(_parse(raw, row, "text", given)) if cell else ""
    return parse_texts(replace(raw, headers=["text"], columns=[texts]), "text")


def with_replies_as_text(raw: RawTable) -> RawTable:
    """Cut each row's `messages` after the user's last one, and make the rest its `text`."""
    if raw.has("text") or not raw.has("model", "messages"):
        return raw
    whole = [as_messages(decoded(cell)) or [] for cell in raw.values("messages")]
    replies = [each[reply_start(each) :] for each in whole]
    if not any(replies) or not all(whole):
        return raw
    requests = [each[: reply_start(each)] for each in whole]
    texts = [render_reply(each) if each else None for each in replies]
    return raw.with_column("messages", requests).with_column("text", texts)


def _parse(raw: RawTable, row: int, column: str, cell: Any) -> list[Message]:
    cell = decoded(cell)
    if not cell or not isinstance(cell, list) or not all(isinstance(m, dict) for m in cell):
        problem = "It must be a list of messages, each with a `role` and a `content`."
        raise raw.error(row, f"`{column}` is {short_repr(cell)}. {problem}")
    messages = []
    for number, given in enumerate(cell, 1):
        if not _role(given):
            role = short_repr(given.get("role") or given.get("from"))
            problem = f"has the role {role}. Write system, user, assistant or tool."
            raise raw.error(row, f"message {number} {problem}")
        if not (message := _message(given)) or any(map(is_media, _blocks(given.get("content")))):
            problem = "must be text, tool calls or their results."
            raise raw.error(row, f"the `content` of message {number} {problem}")
        messages.append(message)
    return messages


def _message(given: Any) -> Message | None:
    """Read a message of OpenAI, Anthropic, Gemini, LangChain or ShareGPT."""
    if isinstance(given, Mapping) and "lc" in given:
        given = given.get("kwargs")
    if not isinstance(given, Mapping) or not (role := _role(given)):
        return None
    blocks = _blocks(given.get("content"))
    if blocks and all(_type(block).endswith("tool_result") for block in blocks):
        role = "tool"  # Anthropic sends a tool's result in the user's turn.
    text = _block_text(given) if _is_step(given) else message_text(given)
    return None if text is None else {"role": role, "content": valid_unicode(text)}


def _role(given: Mapping[str, Any]) -> str | None:
    if _is_step(given):
        return "tool" if _type(given).endswith("_output") else "assistant"
    given = given.get("kwargs") or given if "lc" in given else given
    return _ROLES.get(str(given.get("role") or given.get("from") or _type(given)).strip().lower())


def _is_step(given: Mapping[str, Any]) -> bool:
    """Whether it is an item of OpenAI's Responses API that stands between its messages."""
    return not given.get("role") and _type(given).endswith(("_call", "_call_output", "reasoning"))


def _content_text(content: Any) -> str | None:
    if isinstance(content, list):
        return "\n".join(_block_text(each) for each in content if _type(each) not in _THINKING)
    return None if content is None else _block_text(content)


def _block_text(block: Any) -> str:
    if not isinstance(block, Mapping):
        return block if isinstance(block, str) else as_json(block)
    if isinstance(text := block.get("text"), str) or _type(block) in _THINKING:
        return text or ""
    if is_media(block):
        return f"[{_type(block)}, not shown]"
    # Parquet gives each block the fields of all the others, as nulls.
    fields = {key: value for key, value in block.items() if value is not None}
    if isinstance(fields.get("content"), list):
        fields["content"] = _content_text(fields["content"])
    return as_json(fields)


def _blocks(content: Any) -> list[Any]:
    return content if isinstance(content, list) else []


def is_media(block: Any) -> bool:
    return _type(block).removeprefix("input_").removesuffix("_url") in _MEDIA


def _type(block: Any) -> str:
    return str(block.get("type") or "") if isinstance(block, Mapping) else ""
