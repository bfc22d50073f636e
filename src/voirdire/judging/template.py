"""Prompt templates. They are filled in one pass, so the inserted texts are never interpreted."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from voirdire.errors import InputError, did_you_mean
from voirdire.textio.decoding import read_text

ITEM_COLUMN = "item."
"""The start of a placeholder that names a column of the item."""

_BRACED_NAME = re.compile(r"\{(!?(?:[a-z_]+|item\.[^{}\n]{1,200}))\}")
_BEFORE_LATEX_ARGUMENT = re.compile(r"(?:\\[A-Za-z]+|[}^_])\Z")
_FENCE = "====="


class Template:
    """Text with `{name}` placeholders. Other braces are left alone.

    `{fence}` is a run of equals signs that none of the texts contains, so that a response cannot
    forge the end of its own section.
    """

    def __init__(self, text: str) -> None:
        self._parts = _BRACED_NAME.split(text)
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
    def read(
        cls, path: str, required: Sequence[str], optional: Sequence[str] = (), strict: bool = True
    ) -> "Template":
        """Read a user's template. `{!a}`, `{{a}}` and a LaTeX argument stand for `{a}` itself.

        Any other unknown name is an error or, unless `strict`, only one that looks misspelt.
        """
        known = (*dict.fromkeys((*required, *optional)), "fence")
        before, *rest = _BRACED_NAME.split(read_text(Path(path)).removesuffix("\n"))
        parts = [before]
        for name, after in zip(rest[::2], rest[1::2], strict=True):
            if name in known or name.startswith(ITEM_COLUMN):
                parts += [name, after]
            elif name[0] == "!" or _BEFORE_LATEX_ARGUMENT.search(parts[-1][-40:]):
                parts[-1] += f"{{{name.removeprefix('!')}}}{after}"
            elif parts[-1].endswith("{") and after.startswith("}"):
                parts[-1] += name + after
            elif not strict and not get_close_matches(name, known, cutoff=0.8):
                parts[-1] += f"{{{name}}}{after}"
            else:
                line = "".join(parts).count("\n") + 1
                raise InputError(
                    f"{path}, line {line}: unknown placeholder {{{name}}}. "
                    f"{did_you_mean(name, known)} For a column of the item write {{item.{name}}}, "
                    f"and for the braces as text write {{!{name}}}."
                )
        if missing := [name for name in required if name not in parts[1::2]]:
            raise InputError(f"{path}: the prompt has no {{{missing[0]}}}. Add it.")
        template = cls("")
        template._parts = parts
        return template

    def followed_by(self, text: str) -> "Template":
        longer = Template("")
        longer._parts = [*self._parts[:-1], self._parts[-1] + text]
        return longer

    def fill(self, **texts: str) -> str:
        fence = _FENCE
        for text in texts.values():
            while fence in text:
                fence *= 2
        texts["fence"] = fence
        parts = self._parts.copy()
        parts[1::2] = [texts[name] for name in parts[1::2]]
        return "".join(parts)
