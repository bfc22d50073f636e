"""Finding the JSON objects in a reply, and the verdict in one whose layout was not declared."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

_OBJECT_START = re.compile(r'\{\s{0,200}"')
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}]', re.DOTALL)
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[_-]")
_OVERALL = re.compile(r"(?:final|overall|total)\b ?")
_WRAPPER = re.compile(r"|result|output|evaluation|assessment|comparison|response|data|summary")
_MAX_DEPTH = 4


class JsonObject(NamedTuple):
    start: int
    end: int
    value: dict[str, Any]


def json_objects(text: str) -> Iterator[JsonObject]:
    """Yield the outermost objects. One nested in malformed JSON is never taken for the whole."""
    position = 0
    while opening := _OBJECT_START.search(text, position):
        start, position = opening.start(), _closing_brace(text, opening.start())
        with suppress(ValueError, RecursionError):
            value = json.loads(text[start:position], strict=False, object_pairs_hook=_unambiguous)
            yield JsonObject(start, position, value)


def whole_object(text: str) -> dict[str, Any] | None:
    """Return the object that is all of the text, apart from a code fence or a list around it."""
    for start, end, value in islice(json_objects(text), 1):
        if not (text[:start].strip("`[ \r\n").lower().removeprefix("json") + text[end:]).strip(
            "`] \r\n"
        ):
            return value
    return None


def verdict_fields(value: dict[str, Any], key: re.Pattern[str], depth: int = 0) -> list[Any]:
    """Return the values of the outermost fields whose names match `key`.

    A field that is called final or overall outranks the others. A nested object is searched only
    if its name says that it holds the whole result, and so is not one criterion's.
    """
    fields = {_WORD_BREAK.sub(" ", name).lower().strip(): each for name, each in value.items()}
    overall = {
        name[m.end() :]: each for name, each in fields.items() if (m := _OVERALL.match(name))
    }
    for group in (overall, fields):
        found = [
            each
            for name, each in group.items()
            if (not name or key.fullmatch(name)) and not isinstance(each, dict | list)
        ]
        if found := found or _nested_fields(group, key, depth):
            return found
    return []


def _nested_fields(fields: dict[str, Any], key: re.Pattern[str], depth: int) -> list[Any]:
    return [
        found
        for name, each in fields.items()
        if isinstance(each, dict) and depth < _MAX_DEPTH
        if _WRAPPER.fullmatch(name) or key.fullmatch(name)
        for found in verdict_fields(each, key, depth + 1)
    ]


def as_text(value: object) -> str:
    """Return a JSON value as a label would spell it: `left`, `2` or `true`."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _closing_brace(text: str, start: int) -> int:
    depth = 0
    for token in _STRING_OR_BRACE.finditer(text, start):
        depth += (token[0] == "{") - (token[0] == "}")
        if not depth:
            return token.end()
    return len(text)


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key that occurs with two different values gets neither."""
    value: dict[str, Any] = {}
    for name, each in pairs:
        value[name] = each if value.get(name, each) == each else None
    return value
