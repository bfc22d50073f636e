"""Template filters that prepare users' text, the report's sentences and numbers for HTML."""

import re
from collections.abc import Callable

from markupsafe import Markup, escape

from voirdire.report.formatting import MISSING

# Control characters, bidirectional overrides (which reverse what follows) and lone surrogates.
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_SHORT_NAME = 12
_SETTING = re.compile(r"`([a-z_: -]+)`")


def escape_controls(value: object) -> object:
    """Replace invisible characters in plain text by escape sequences. Other values pass through."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], value)


def prose(sentence: str) -> Markup:
    """Escape one of the report's sentences, and set the settings in backticks as code."""
    return Markup(_SETTING.sub(r"<code>\1</code>", str(escape(escape_controls(sentence)))))


def breakable(name: str) -> Markup:
    """Escape a name, and let a long one wrap after an underscore, as it does after a hyphen."""
    escaped = escape(escape_controls(name))
    return escaped.replace("_", Markup("_<wbr>")) if len(name) > _SHORT_NAME else escaped


def typeset(format_number: Callable[..., str]) -> Callable[..., str]:
    """Wrap a number format so that it uses a true minus sign, and an en dash for no value."""

    def formatted(*arguments: object, **options: object) -> str:
        text = format_number(*arguments, **options)
        return "\N{EN DASH}" if text == MISSING else text.replace("-", "\N{MINUS SIGN}")

    return formatted
