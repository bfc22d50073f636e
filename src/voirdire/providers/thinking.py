"""Removing a model's thinking from its reply."""

import re

_THINKING = re.compile(r"<(/?)(?:think|thinking|thought|scratchpad)>|\[(/?)THINK\]", re.IGNORECASE)

_NAME = (
    r"(?:[a-z]{1,12}[:_-])?(?:think(?:ing)?|thoughts?|reason(?:ing)?|scratch_?pad|analysis"
    r"|reflection|monologue|deliberation|chain_of_thought)(?:[_-][a-z]{1,12})?"
)
_CLOSES = (
    rf"[<\[\u25c1]\|?/{_NAME} ?\|?[>\]\u25b7]|<\|(?:end_(?:of_)?{_NAME}|{_NAME}_end)\|>"
    r"|<\|channel\|> ?final(?: <\|constrain\|>\w{1,12})?|<channel\|>|assistantfinal"
    r"|<\|inner_suffix\|>|^\.\.\.done thinking\.|Here is my response:(?=\s)"
)
_OPENS = (
    rf"[<\u25c1]\|?(?:(?:begin|start)_(?:of_)?)?{_NAME}(?: [^<>\n]{{0,80}})?\|?[>\u25b7]|\[THINK\]"
    r"|^\[THINKING\]|<\|inner_prefix\|>|<\|channel\|?> ?(?:analysis|commentary|thought)"
    r"|\A(?:Thinking\.\.\.$|Here is my thought process:|analysis(?-i:(?=[A-Z])))"
)
_DELIMITER = re.compile(rf"(?P<close>{_CLOSES})|{_OPENS}", re.IGNORECASE | re.MULTILINE)
_MARKUP_HINTS = ("<", "\u25c1", "[/", "[think", "```", "thinking.", "assistantfinal", "here is my")
_MENTION = re.compile(r"[\"'`][\s.,]|[.,]\s| (?:tag|block|token|section|marker)s?\b")
_FENCED_THINKING = re.compile(rf"^```{_NAME}\n(?s:.*?)(?:^```|\Z)", re.IGNORECASE | re.MULTILINE)
_NEXT_TURN = re.compile(
    r"<(?:\|im_start\||start_of_turn|\|start(?:_header_id)?\|)>user"
    r"|<\|(?:user|endoftext|end_of_text)\|>"
)
_SPECIAL_TOKEN = re.compile(
    r"(?:<[|\uff5c][^<>\s]{1,40}>|<\w{1,20}\|>|</?s>|<(?:start|end)_of_turn>|<[be]os>|\[/INST\])"
    r"(?:(?:assistant|model)(?=[\n<]|$))?"
)


def final_text(text: str) -> str:
    """Return what a judge said apart from its thinking, in any markup, and its special tokens.

    It errs towards removing too much, since a lost vote is cheaper than a false one. Thinking that
    is never closed runs to the end. Thinking that is never opened runs from the start, because
    some servers put the opening tag in the prompt.
    """
    if not _may_have_markup(text := text.strip()):
        return text
    text = _FENCED_THINKING.sub("", text)
    kept: list[str] = []
    start, thinking = 0, False
    for tag in _DELIMITER.finditer(text):
        if not thinking and _MENTION.match(text, tag.end()):
            continue
        if tag["close"]:
            kept = kept if thinking else []
            start, thinking = tag.end(), False
        elif not thinking:
            kept.append(text[start : tag.start()])
            thinking = True
    said = "\n".join(kept if thinking else [*kept, text[start:]])
    return _SPECIAL_TOKEN.sub("", _NEXT_TURN.split(said, maxsplit=1)[0]).strip()


def has_unopened_thinking(text: str) -> bool:
    """Return whether the first delimiter of thinking in the text is a closing one."""
    first = _DELIMITER.search(text) if _may_have_markup(text) else None
    return bool(first and first["close"])


def _may_have_markup(text: str) -> bool:
    """A test that is much cheaper than the patterns, and that most replies fail."""
    text = text.lower()
    return text.startswith("analysis") or any(hint in text for hint in _MARKUP_HINTS)


def strip_thinking(text: str) -> str:
    """Return a generated text without its thinking, and otherwise unchanged.

    The result goes into later prompts, which key stored replies, so this rule cannot be widened.
    """
    if "<" not in text and "THINK]" not in text:
        return text
    kept: list[str] = []
    start, opened = 0, None
    for tag in _THINKING.finditer(text):
        if not (tag[1] or tag[2]):
            opened = tag.start() if opened is None else opened
        elif opened is not None:
            kept.append(text[start:opened])
            start, opened = tag.end(), None
        elif not start and text[tag.end() : tag.end() + 1] not in tuple("\"'`.,"):
            # Some servers put the opening tag in the prompt, and so send only the closing one.
            start = tag.end()
    # A tag in the middle of a line is one that the reply talks about.
    unclosed = opened is not None and text[start:opened].rstrip(" \t")[-1:] in "\n"
    if not start and not unclosed:
        return text
    return "".join([*kept, text[start : opened if unclosed else None]]).strip()
