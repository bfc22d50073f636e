"""Reading YAML or JSON into plain values, each with the type that its key declares.

YAML guesses types from spelling, which turns the series `4.10` into 4.1 and a model called `no`
into false. Here the config's own types decide, and the line of every key is kept for messages.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import yaml
from pydantic import BaseModel

from voirdire.config.annotations import alternatives, section_of, type_under
from voirdire.errors import InputError
from voirdire.textio.decoding import read_text
from voirdire.textio.names import normalize_key, normalize_name

MAX_BYTES = 2**20
MAX_DEPTH = 32
MAX_VALUES = 100_000

Key = tuple[str | int, ...]

_INTEGER = re.compile(r"[-+]?\d[\d_]{0,30}")
_FLOAT = re.compile(r"[-+]?(\d[\d_]{0,30}(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?")
# YAML that was copied from a web page often has no-break spaces in these places.
_NO_BREAK_GAP = re.compile("(?:^|[-:,])[ \xa0]+", re.MULTILINE)
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


@dataclass(frozen=True)
class Document:
    value: Any
    lines: dict[Key, int]


def read_document(path: Path, section: type[BaseModel]) -> Document:
    text = _NO_BREAK_GAP.sub(lambda gap: gap[0].replace("\xa0", " "), read_text(path, MAX_BYTES))
    text = _without_json_tabs(text)
    try:
        root = yaml.compose(text, _Loader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, error) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{path}, line {line}: there is a control character. Remove it.") from None
    except (ValueError, OverflowError):
        raise InputError(f"{path}: a backslash escape is not valid. Use single quotes.") from None
    if root is None:
        raise InputError(f"{path}: the file is empty. `voirdire init` writes one to start from.")
    reader = _Reader(str(path))
    return Document(reader.read(root, section, ()), reader.lines)


class _Loader(yaml.SafeLoader):
    def get_token(self) -> Any:
        # The scanner slows down with the square of the nesting, so it is stopped here.
        if self.flow_level + len(self.indents) > MAX_DEPTH:
            problem = f"values are nested more than {MAX_DEPTH} deep"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        return super().get_token()


class _Reader:
    def __init__(self, name: str) -> None:
        self.name = name
        self.lines: dict[Key, int] = {}
        self.visits = 0

    def read(self, node: yaml.Node, wanted: Any, at: Key) -> Any:
        self._count(node, len(at))
        self.lines.setdefault(at, node.start_mark.line + 1)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, wanted, at)
        if isinstance(node, yaml.SequenceNode):
            return [self.read(v, type_under(wanted, n), (*at, n)) for n, v in enumerate(node.value)]
        if node.tag == _NULL:
            return {} if section_of(wanted) and type(None) not in alternatives(wanted) else None
        origins = set(map(get_origin, alternatives(wanted)))
        if origins <= {tuple, list} and "," not in node.value:
            return [self.read(node, type_under(wanted, 0), (*at, 0))]
        # Spaces at the ends of a regular expression are part of it.
        return _text(node) if at[-2:] == ("verdict", "regex") else _scalar(node, wanted)

    def _mapping(self, node: yaml.MappingNode, wanted: Any, at: Key) -> dict[str, Any]:
        section = section_of(wanted)
        fields = keys_of(section)
        values, spellings = {}, {normalize_key(field): field for field in fields}
        for key, (line, child) in self._entries(node, spellings).items():
            self.lines[(*at, key)] = line
            # A key with nothing after it keeps its default.
            if not (key in fields and child.tag == _NULL and child.value == ""):
                values[key] = self.read(child, type_under(wanted, key), (*at, key))
        return values

    def _entries(
        self, node: yaml.Node, spellings: dict[str, str], depth: int = 0
    ) -> dict[str, tuple[int, yaml.Node]]:
        """Return each key's line and value, including those that `<<` merges in."""
        if not isinstance(node, yaml.MappingNode):
            raise self._error(node, "`<<` must be followed by a mapping.")
        merged: dict[str, tuple[int, yaml.Node]] = {}
        own: dict[str, tuple[int, yaml.Node]] = {}
        for key, child in node.value:
            self._count(key, depth)
            if key.tag == _MERGE:
                for each in child.value if isinstance(child, yaml.SequenceNode) else [child]:
                    merged = self._entries(each, spellings, depth + 1) | merged
                continue
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be plain text. Put it in quotes.")
            name = spellings.get(normalize_key(key.value[:100]), normalize_name(_text(key)))
            if name in own:
                raise self._error(key, f"{name!r} is already set on line {own[name][0]}. Keep one.")
            own[name] = key.start_mark.line + 1, child
        return merged | own

    def _count(self, node: yaml.Node, depth: int) -> None:
        self.visits += 1
        if depth > MAX_DEPTH or self.visits > MAX_VALUES:
            raise self._error(
                node,
                f"with its aliases written out the file has more than {MAX_VALUES:,} values or "
                f"{MAX_DEPTH} levels, which is the limit.",
            )

    def _error(self, node: yaml.Node, problem: str) -> InputError:
        return InputError(f"{self.name}, line {node.start_mark.line + 1}: {problem}")


def keys_of(section: type[BaseModel] | None) -> list[str]:
    """Return a section's keys as they are written in the file."""
    return [field.alias or name for name, field in section.model_fields.items()] if section else []


def _text(node: yaml.Node) -> str:
    """JSON writes a character past U+FFFF as two escapes, which YAML leaves apart."""
    return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _scalar(node: Any, wanted: Any) -> object:
    text, types = _text(node), list(alternatives(wanted))
    choices = [choice for each in types if get_origin(each) is Literal for choice in get_args(each)]
    for choice in choices:
        if str(choice).lower() == text.strip().lower():
            return choice
    if str in types:
        return normalize_name(text)
    if node.style is not None:
        return text
    if _INTEGER.fullmatch(text):
        return int(text.replace("_", ""))
    if _FLOAT.fullmatch(text):
        return float(text.replace("_", ""))
    if text.lower() in ("true", "false") and int not in types and float not in types:
        return text.lower() == "true"
    return text


def _without_json_tabs(text: str) -> str:
    """JSON may be indented with tabs, which YAML forbids."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    return text.replace("\t", " ")


def _syntax_error(path: Path, error: yaml.MarkedYAMLError) -> InputError:
    """Describe a syntax error without PyYAML's excerpt of the line, which may hold a key."""
    mark, problem = error.problem_mark or error.context_mark, error.problem or ""
    place = f"{path}, line {mark.line + 1}, column {mark.column + 1}" if mark else str(path)
    fix = "Check the indentation, brackets and quotes."
    if "'\\t'" in problem:
        problem, fix = "there is a tab", "Use spaces."
    elif "escape" in problem or "alias" in problem or "alias" in (error.context or ""):
        fix = "Put a path that holds a backslash or starts with * in single quotes."
    elif error.context_mark and mark and error.context_mark.line != mark.line:
        fix = f"Check the indentation, brackets and quotes from line {error.context_mark.line + 1}."
    return InputError(f"{place}: this is not valid YAML: {problem}. {fix}")
