"""A span's input and output as text, whichever SDK or framework recorded them."""

from collections.abc import Mapping
from typing import Any

from voirdire.importers.context import get_nested
from voirdire.tables.cells import decoded
from voirdire.tables.messages import (
    Message,
    as_json,
    as_messages,
    render,
    render_reply,
    reply_start,
)

_REPLY_PATHS: tuple[tuple[str | int, ...], ...] = (
    ("choices", 0, "message"),
    ("generations", 0, 0, "message"),
    ("candidates", 0, "content"),
    ("messages",),
    ("output",),
    (),
)


def request_texts(value: Any) -> tuple[str | None, str | None]:
    """Return a request with its system messages, and without them.

    Beside messages, settings such as the model's name are left out.
    """
    value = _unwrapped(decoded(value))
    if not (messages := _request_messages(value)):
        text = _fields_text(value)
        return text, text
    return _shown(messages), _shown([each for each in messages if each["role"] != "system"])


def response_text(value: Any) -> str | None:
    """Return a response with its tool calls. An agent's output may begin by repeating its input."""
    structure = decoded(value)
    for path in _REPLY_PATHS if isinstance(structure, list | Mapping) else ():
        if messages := as_messages(get_nested(structure, *path)):
            return render_reply(messages[reply_start(messages) :] or messages)
    return value if isinstance(value, str) else _fields_text(_unwrapped(value))


def _shown(messages: list[Message]) -> str:
    return messages[0]["content"] if len(messages) == 1 else render(messages)


def _request_messages(value: Any) -> list[Message] | None:
    if (messages := as_messages(value)) or not isinstance(value, Mapping):
        return messages
    for key in ("messages", "input", "contents"):
        # LangChain records a batch of conversations.
        if messages := as_messages(value.get(key)) or as_messages(get_nested(value, key, 0)):
            system = value.get("system") or value.get("instructions")
            return (as_messages({"role": "system", "content": system}) or []) + messages
    return None


def _unwrapped(value: Any) -> Any:
    """Take the content of objects and lists that hold one thing, as `{"args": ["Hi"]}` does."""
    while isinstance(value, list | Mapping) and not as_messages(value):
        parts = value.values() if isinstance(value, Mapping) else value
        if len(given := [each for each in parts if each not in (None, [], {})]) > 1:
            break
        value = given[0] if given else None
    return value


def _fields_text(value: Any) -> str | None:
    if not isinstance(value, Mapping):
        return value if value is None or isinstance(value, str) else as_json(value)
    fields = sorted((str(name), each) for name, each in value.items() if each is not None)
    return "\n\n".join(f"{name}: {_fields_text(each)}" for name, each in fields)
