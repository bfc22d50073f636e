"""Paths to cells in a user's file, such as `shown.A`, `checks.*` or `{judge}_winner`."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from voirdire.errors import InputError
from voirdire.tables.cells import decoded
from voirdire.tables.raw_table import RawTable, short_repr
from voirdire.tables.reasoning import REASONING_NAMES
from voirdire.textio.names import normalize_key

Names = Mapping[str, str | int]
"""What each placeholder stood for: a name, or a place in a list. A `*` has a key such as `_0`."""

PLACEHOLDERS = ("judge", "model", "criterion", "annotator", "dataset")

_PLACEHOLDER = re.compile(r"(\*|\{[^{}]*\})")
_OUTSIDE_BRACES = r"(?![^{}]*\})"
_VERDICT_KEYS = (
    *("winner", "selected", "verdict", "pass", "passed", "met", "criteriamet", "satisfied"),
    *("score", "rating", "grade", "number", "value", "result", "label", "choices", "choice"),
)
_NAME_KEYS = ("criterion", "criteria", "name", "aspect", "dimension")
_DETAIL = re.compile(
    r"\w*(reason|rationale|explanation|justification|comment|feedback|analysis|note|critique)\w*"
    r"|evidence|summary|description|id|weight|points|max\w*|outof|threshold|confidence|error"
)


class Match(NamedTuple):
    row: int
    names: Names
    cell: Any
    reasoning: str | None = None
    """What the object that held this verdict says about it."""


class FieldPath:
    """Steps joined by dots, or several such paths joined by commas."""

    def __init__(self, text: str) -> None:
        options = (each.strip() for each in re.split(f",{_OUTSIDE_BRACES}", text))
        self.options = [re.split(rf"\.{_OUTSIDE_BRACES}", each) for each in options]
        self.has_many = len(self.options) > 1 or bool(_PLACEHOLDER.search(text))
        """Whether it may find several cells in a row."""
        self.literal_length = min(len(_PLACEHOLDER.sub("", ".".join(o))) for o in self.options)

    def headers(self, raw: RawTable) -> set[str]:
        """Return the columns in which the path starts."""
        return {header for header, _, _ in self._starts(raw)}

    def matches(self, raw: RawTable, without: Collection[str] = ()) -> list[Match]:
        """Return the cells that it finds, by row, in the columns other than those `without`."""
        return sorted(self._found(raw, without), key=lambda match: match.row)

    def is_in(self, raw: RawTable) -> bool:
        """Whether it finds any cell."""
        return next(self._found(raw, ()), None) is not None

    def absent_option(self, raw: RawTable) -> str | None:
        """Return one of several paths that starts in no column, as a misspelt one would."""
        options = (".".join(steps) for steps in self.options)
        return next((each for each in options if not FieldPath(each).headers(raw)), None)

    def _found(self, raw: RawTable, without: Collection[str]) -> Iterator[Match]:
        for header, names, steps in self._starts(raw):
            if header not in without:
                for row, cell in enumerate(raw.values(header)):
                    yield from (Match(row, *end) for end in _follow(cell, steps, names))

    def _starts(self, raw: RawTable) -> Iterator[tuple[str, Names, Sequence[str]]]:
        """A header may hold several steps, since tools flatten nested fields with dots."""
        for steps in self.options:
            listed = {"_0": steps[-1]} if len(self.options) > 1 else {}
            for header in raw.headers:
                for used in range(len(steps), 0, -1):
                    if (names := _named(".".join(steps[:used]), header, listed)) is not None:
                        yield header, names, steps[used:]
                        break


def verdicts_in(match: Match, key_name: str) -> Iterator[Match]:
    """Yield the verdicts in a cell that is a list or an object, whose keys are each a `key_name`.

    An object is one verdict if it names its criterion, or has only details beside the verdict.
    """
    row, names, cell = match.row, match.names, decoded(match.cell)
    if isinstance(cell, list):
        for number, each in enumerate(cell):
            yield from verdicts_in(Match(row, _with_next(names, number), each), key_name)
    elif isinstance(cell, Mapping):
        fields = {normalize_key(str(k)): (str(k), v) for k, v in cell.items() if v is not None}
        name = next((fields[key][1] for key in _NAME_KEYS if key in fields), None)
        verdict = next((key for key in _VERDICT_KEYS if key in fields), None)
        others = [k for k in fields if k not in _VERDICT_KEYS and not _DETAIL.fullmatch(k)]
        said = (fields[key][1] for key in map(normalize_key, REASONING_NAMES) if key in fields)
        why = next((each for each in said if isinstance(each, str)), match.reasoning)
        if isinstance(name, str):
            given = fields[verdict][1] if verdict else None
            yield from verdicts_in(Match(row, {**names, key_name: name}, given, why), key_name)
            return
        if verdict:
            yield from verdicts_in(Match(row, names, fields[verdict][1], why), key_name)
        for key, value in map(fields.__getitem__, others):
            yield from verdicts_in(Match(row, {**names, key_name: key}, value, why), key_name)
    else:
        yield match


def all_verdicts(cells: Iterable[Any]) -> Iterator[Any]:
    """Yield the verdicts in these cells, whatever they are about."""
    for cell in cells:
        yield from (each.cell for each in verdicts_in(Match(0, {}, cell), "criterion"))


def _follow(cell: Any, steps: Sequence[str], names: Names) -> Iterator[tuple[Names, Any]]:
    if not steps:
        yield names, cell
    elif isinstance(cell := decoded(cell), list):
        if steps[0] == "*":
            for number, each in enumerate(cell):
                yield from _follow(each, steps[1:], _with_next(names, number))
        elif re.fullmatch(r"-?\d{1,9}", steps[0]) and -len(cell) <= int(steps[0]) < len(cell):
            yield from _follow(cell[int(steps[0])], steps[1:], names)
    elif isinstance(cell, Mapping):
        for key, value in cell.items():
            if (further := _named(steps[0], str(key), names)) is not None:
                yield from _follow(value, steps[1:], further)


def _named(step: str, key: str, names: Names) -> Names | None:
    """Return `names` with what the step's placeholders stand for, or None if it is another key."""
    pattern, placeholders = _compiled(step)
    if not (match := pattern.fullmatch(key.strip()[:200])):
        return None
    for name, text in zip(placeholders, match.groups(), strict=True):
        names = {**names, name: text} if name else _with_next(names, text)
    return names


def _with_next(names: Names, value: str | int) -> Names:
    return {**names, f"_{sum(key[0] == '_' for key in names)}": value}


@lru_cache
def _compiled(step: str) -> tuple[re.Pattern[str], list[str]]:
    def literal(text: str) -> str:
        return "[ _-]".join(map(re.escape, re.split("[ _-]", text)))

    parts = _PLACEHOLDER.split(step)
    if len(parts) > 7:
        raise InputError(f"The mapping's {short_repr(step)} has over three placeholders.")
    pattern, placeholders = literal(parts[0]), []
    for placeholder, after in zip(parts[1::2], parts[2::2], strict=True):
        name, _, choices = placeholder.strip("{*}").partition(":")
        if placeholder != "*" and name not in PLACEHOLDERS:
            known = ", ".join(f"{{{each}}}" for each in PLACEHOLDERS)
            raise InputError(f"The mapping has {short_repr(placeholder)}. Use * or {known}.")
        placeholders.append(name)
        pattern += f"({'|'.join(map(literal, choices.split('|'))) or '.+'}){literal(after)}"
    return re.compile(pattern, re.IGNORECASE), placeholders
