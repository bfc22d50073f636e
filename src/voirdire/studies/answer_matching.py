"""Oracles that match a response's final answer with the item's `answer`.

Every repetition in the patterns is bounded, so that a search takes linear time.
"""

import math
import re
import unicodedata

from voirdire.config.sweep import Match
from voirdire.providers.thinking import final_text

_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]{0,99}\}){1,200})\}")
_ANNOUNCED = re.compile(
    r"(?:\b(?:answer|correct (?:option|choice))(?: is\b:?| ?:)|^A:|^####(?= ?[-$]?\d[\d,.]{0,30}$))"
    r"\s{0,8}(?=([^\n]{1,300}))",
    re.IGNORECASE | re.MULTILINE,
)
_MARKUP = re.compile(r"\*\*|`|\\[()\[\]!,]|\\(?=[$%])")
_TEXT = re.compile(r"\\(?:text|textbf|mathrm)\{([^{}]{0,99})\}")
_FRACTION = re.compile(r"\\[dt]?frac\{(-?[\d.]{1,30})\}\{([\d.]{1,30})\}")
_NUMBER = re.compile(
    r"(?P<sign>(?<![\w)])-[$£€]?)?(?<![\d^])"
    r"(?:(?P<whole>\d{1,9}) (?=\d{1,3}/\d))?"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3}){1,9}(?!\d)|\d{1,60})(?:\.\d{1,60})?|(?<![\w.])\.\d{1,60})"
    r"(?P<power>[eE][-+]?\d{1,2}\b)?(?:/(?P<under>\d{1,30}(?:\.\d{1,30})?))?"
)
# "A" and "I" are words too, and so is any letter in lower case.
_LETTER = re.compile(
    r"(?:(?i:option|choice) )?(?:[(\[]([A-Ja-j])[)\]]|([A-Ja-j])(?:[):]|\.(?!\w)|$)"
    r"|([A-J])(?:,| because| -)|([B-HJ]) )"
)
_ALTERNATIVE = re.compile(r" ?(?:or|and|/)? ?\(?[A-J]\)?(?:[.,]|$| or| and)")
_WRAPPING = " \t\r\n.\"'$\u201c\u201d\u2018\u2019\u3002"


def final_answer(kind: Match, text: str) -> str | float | None:
    """Return a text's final answer in a form that can be compared, or None if it has none."""
    text = _plain(final_text(text))
    stated = [found[1] for found in _BOXED.finditer(text)][-1:]
    stated += [found[1] for found in _ANNOUNCED.finditer(text)][-1:]
    if kind == "numeric":
        for part in stated:
            if number := _NUMBER.search(part.partition(". ")[0].rpartition("=")[2]):
                return _value(number)
        numbers = list(_NUMBER.finditer(text))
        return _value(numbers[-1]) if numbers else None
    if kind == "choice":
        lines = text.splitlines()
        listed = sum(_letter(line) is not None for line in lines) > 1
        parts = stated if listed else [*stated, *lines[-1:], *lines[:1]]
        return next(filter(None, map(_letter, parts)), None)
    return _folded(stated[0] if stated else text) or None


def is_correct(kind: Match, text: str, answer: str) -> bool:
    """A response that gives no answer is wrong."""
    given, wanted = final_answer(kind, text), final_answer(kind, answer)
    if isinstance(given, float) and isinstance(wanted, float):
        return given == wanted if wanted.is_integer() else math.isclose(given, wanted, rel_tol=1e-6)
    return given is not None and given == wanted


def _plain(text: str) -> str:
    text = re.sub("(?<=\\d)(?=[\u00bc-\u00be])", " ", re.sub("(?=[\u00b2\u00b3])", "^", text))
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2044", "/")
    text = _TEXT.sub(r"\1", _MARKUP.sub("", text.replace("{,}", ",").replace("\r\n", "\n")))
    return _FRACTION.sub(r"\1/\2", text).strip()


def _value(number: re.Match[str]) -> float | None:
    under = float(number["under"] or 1)
    if not under:
        return None
    size = float(number["digits"].replace(",", "") + (number["power"] or "")) / under
    return (float(number["whole"] or 0) + size) * (-1 if number["sign"] else 1)


def _letter(text: str) -> str | None:
    found = _LETTER.match(text := text.strip(" $"))
    if not found or _ALTERNATIVE.match(text, found.end()):
        return None
    return next(filter(None, found.groups())).upper()


def _folded(text: str) -> str:
    return " ".join(text.casefold().split()).strip(_WRAPPING)
