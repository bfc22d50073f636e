"""Renders users' Markdown as inert HTML: raw HTML stays text, and nothing links or loads."""

import re
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup

from voirdire.report.page.text import escape_controls

# Markdown would show 2*3*4 as 234 with a slanted 3, and drop the backslashes of LaTeX.
_ARITHMETIC = re.compile(r"(?<=[0-9A-Za-z)\]])\*+(?=[0-9A-Za-z(\[$])|\\[()\[\]{}\\,;]")


def render_markdown(text: str) -> Markup:
    return Markup(_parser().render(str(escape_controls(text))))


@cache
def _parser() -> MarkdownIt:
    # A reference's definition would vanish, and with it a response's list of sources.
    parser = MarkdownIt("js-default", {"html": False, "breaks": True}).disable("reference")
    parser.inline.ruler.before("escape", "arithmetic", _keep_arithmetic)
    parser.core.ruler.push("inert", _make_inert)
    return parser


def _keep_arithmetic(state: StateInline, silent: bool) -> bool:
    if not (found := _ARITHMETIC.match(state.src, state.pos, state.posMax)):
        return False
    state.pending += "" if silent else found[0]
    state.pos = found.end()
    return True


def _make_inert(state: StateCore) -> None:
    for token in state.tokens:
        # A table's alignment is an inline style, which the page's policy forbids.
        token.attrs.pop("style", None)
        if token.type == "list_item_open" and token.info:
            token.attrs["value"] = token.info  # A browser would otherwise number the list anew.
        if token.children:
            token.children = _with_addresses_as_text(token.children)


def _with_addresses_as_text(tokens: list[Token]) -> list[Token]:
    """Returns the tokens with each link and image as its words, followed by its address."""
    shown, address = [], ""
    for token in tokens:
        if token.type == "image":
            words = " ".join(filter(None, [token.content, f"({token.attrs['src']})"]))
            shown.append(Token("text", "", 0, content=f"[image: {words}]"))
        elif token.type == "link_open":
            address = "" if token.markup == "autolink" else f" ({token.attrs['href']})"
            shown.append(Token("underline_open", "u", 1))
        elif token.type == "link_close":
            shown += [Token("underline_close", "u", -1), Token("text", "", 0, content=address)]
        else:
            shown.append(token)
    return shown
