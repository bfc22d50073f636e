"""Prompt templates. They are filled in one pass, so the inserted texts are never interpreted."""

import re
from collections.abc import Sequence
from itertools import accumulate, islice
from pathlib import Path

from voirdire.config.placeholders import ITEM_COLUMN, OWN_NAME, RAW_BLOCK, unfilled_placeholders
from voirdire.errors import InputError
from voirdire.textio.decoding import read_text

_BRACED_NAME = re.compile(rf"\{{(!?{OWN_NAME})\}}")
_FENCE = "====="
_MAX_ERRORS = 10


class Template:
    """Text with `{name}` placeholders. Other braces are left alone.

    `{fence}` is a run of equals signs that none of the texts contains, so that a response cannot
    forge the end of its own section.
    """

    def __init__(self, text: str | list[str]) -> None:
        self._parts = _BRACED_NAME.split(text) if isinstance(text, str) else text
        """Literal text at the even indices, and the names of placeholders at the odd ones."""

    @property
    def names(self) -> list[str]:
        return self._parts[1::2]

    @property
    def item_fields(self) -> list[str]:
        """The placeholders for what an item may lack."""
        return [name for name in self.names if name == "answer" or name.startswith(ITEM_COLUMN)]

    @property
    def text(self) -> str:
        return "".join(self._parts)

    @classmethod
    def read(cls, path: str, required: Sequence[str], optional: Sequence[str] = ()) -> "Template":
        """Read a user's template. Raise InputError if a placeholder would be sent unfilled."""
        known = (*dict.fromkeys((*required, *optional)), "fence")
        text = read_text(Path(path)).removesuffix("\n")
        if unfilled := list(islice(unfilled_placeholders(text, known), _MAX_ERRORS)):
            raise InputError("\n".join(f"{path}, line {n}: {problem}" for n, problem in unfilled))
        parts = [""]
        for index, piece in enumerate(RAW_BLOCK.split(text)):
            first, *rest = [piece] if index % 2 else _split(piece, known)
            parts[-1] += first
            parts += rest
        if missing := [name for name in required if name not in parts[1::2]]:
            raise InputError(f"{path}: the prompt has no {{{missing[0]}}}. Add it.")
        return cls(parts)

    def followed_by(self, text: str) -> "Template":
        return Template([*self._parts[:-1], self._parts[-1] + text])

    def fill(self, **texts: str) -> str:
        return "".join(self._filled(texts))

    def starts(self, **texts: str) -> list[tuple[str, int]]:
        """Return each placeholder, other than the fence, with its place in the filled text."""
        places = list(accumulate(map(len, self._filled(texts))))[::2]
        return [each for each in zip(self.names, places, strict=False) if each[0] != "fence"]

    def _filled(self, texts: dict[str, str]) -> list[str]:
        fence = _FENCE
        for text in texts.values():
            while fence in text:
                fence *= 2
        texts["fence"] = fence
        parts = self._parts.copy()
        parts[1::2] = [texts[name] for name in parts[1::2]]
        return parts


def _split(text: str, known: Sequence[str]) -> list[str]:
    """Split text at its placeholders. `{!a}` and `{{a}}` stand for `{a}` itself."""
    before, *rest = _BRACED_NAME.split(text)
    parts = [before]
    for name, after in zip(rest[::2], rest[1::2], strict=True):
        if name in known or name.startswith(ITEM_COLUMN):
            parts += [name, after]
        elif name[0] != "!" and parts[-1].endswith("{") and after.startswith("}"):
            parts[-1] += name + after
        else:
            parts[-1] += f"{{{name.removeprefix('!')}}}{after}"
    return parts
