"""Conversations as items and responses. Several turns become one text with numbered parts."""

from collections.abc import Sequence
from typing import Any

import orjson

from voirdire.importers.context import get_nested
from voirdire.tables.messages import is_media, message_text


def turn_item(question: str, turn: int) -> str:
    return question if turn == 1 else f"{question}/turn-{turn}"


def transcript(turns: Sequence[Any]) -> str | None:
    """Join one speaker's turns. Return None if there are none, or the last is missing."""
    said = [text_of(turn) for turn in turns]
    if not said or said[-1] is None:
        return None
    if len(said) == 1:
        return said[0]
    return "\n\n".join(f"[Turn {n}]\n{text or ''}" for n, text in enumerate(said, 1))


def messages_by_role(role: str, messages: Any) -> list[Any]:
    return [m for m in as_list(messages) if str(get_nested(m, "role")).strip().lower() == role]


def text_of(turn: Any) -> str | None:
    """Return the text of a string, a message, an Arena-Hard answer or a list of content blocks."""
    message = turn if isinstance(turn, dict) else {"content": turn}
    if isinstance(answer := get_nested(message.get("content", message), "answer"), str):
        return answer
    if isinstance(blocks := message.get("content"), list):
        # A vote on a conversation with an image is still a vote.
        message = message | {"content": [each for each in blocks if not is_media(each)]}
    return message_text(message)


def as_list(cell: Any) -> list[Any]:
    """Return a cell as a list, parsing the JSON that a CSV file holds. Wrap any other value."""
    if isinstance(cell, str) and cell.lstrip().startswith(('["', "[{", "[null", "[]")):
        try:
            return list(orjson.loads(cell))
        except orjson.JSONDecodeError:
            pass
    return cell if isinstance(cell, list) else [] if cell is None else [cell]
