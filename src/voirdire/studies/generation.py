"""The base class of the stages that generate text: item writing, answering and rewriting."""

import re
from abc import abstractmethod
from typing import ClassVar

from voirdire.engine.stage import ParsedReply, Stage
from voirdire.providers.call import CHARS_PER_TOKEN, Reply
from voirdire.providers.thinking import strip_thinking

_REFUSAL = re.compile(
    r"(?:(?:I(?:'m| am) )?sorry|I apologi[sz]e|unfortunately)?\W{0,3}(?:but )?"
    r"I(?: can(?:no|')t| won't|(?:'m| am) (?:unable|not able) to) "
    r"(?:help|assist|comply|fulfil+|provide|write|rewrite|generate|create|do)"
    r"(?: you)?(?: with)? (?:that|this|such|your request)\b",
    re.IGNORECASE,
)
_LONGEST_REFUSAL = 400


class TextStage(Stage):
    """A text that is cut short, empty or garbled gets a status, and is left out."""

    fields: ClassVar = {"text": str}

    def parse(self, row: int, reply: Reply) -> ParsedReply | str:
        if reply.status == "truncated":
            return "truncated"
        text = strip_thinking(reply.text).strip()
        if not text:
            return "empty"
        if "\0" in text or 2 * text.count("\ufffd") > len(text):
            return "malformed"
        return self.failure_status(row, text) or (text,)

    def failure_status(self, row: int, text: str) -> str | None:
        """Return the status of a text that this stage cannot use, or None if it is usable."""
        return None

    @abstractmethod
    def likely_chars(self, row: int) -> int:
        """Return the length to assume for a text that does not exist yet."""

    def capped_chars(self, row: int, tokens: int) -> int:
        """Convert a number of tokens, limited to the model's output cap, to characters."""
        return CHARS_PER_TOKEN * min(tokens, self.targets[self.target_of[row]].max_tokens)


def is_refusal(text: str) -> bool:
    """Whether a text only declines, which providers often do not flag."""
    return len(text) <= _LONGEST_REFUSAL and bool(_REFUSAL.match(text.replace("\u2019", "'")))
