"""Reading a verdict or a score from free text, in ordered steps.

1. Remove thinking and special tokens.
2. If the reply is one JSON object, read its verdict field and nothing else.
3. Collect the explicit markers, and a bare label on the closing or opening line.
4. Take the weightiest of those statements, unless another, or the prose after it, contradicts it.

A lost vote is cheap and a wrong one is not, so conflicting evidence gives no answer. The time
taken is linear in the length of the texts.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, cast

from voirdire.judging.reply_json import json_objects, whole_object
from voirdire.judging.reply_patterns import DECORATION, ReplyPatterns, Value, plain
from voirdire.judging.statements import Statement, Weight, is_taken_back, weigh
from voirdire.providers.thinking import final_text, has_unopened_thinking

_MAX_STATEMENTS = 200
"""A reply with more than this is a model that repeats itself, and has no answer."""
_LONGEST_LABEL = 100
_LINE = re.compile(r"\S[^\r\n]*")
_NUMBERING = re.compile(r"\d{1,3}[.)]")
_OPENING_ELEMENT = re.compile(
    r"[<\[](?:BEGIN )?(?P<name>[a-z][\w:-]{2,40})(?: [^<>\n]{0,80})?[>\]]"
    r".*?[<\[](?:/|END )(?P=name)[>\]]",
    re.IGNORECASE | re.DOTALL,
)
_ANSWER_ELEMENT = re.compile(
    "verdict|winner|answer|result|score|rating|grade|final|judge?ment|decision|choice|evaluation"
    "|output|response|preference|strong",
    re.IGNORECASE,
)
_REASONS_FOLLOW = re.compile(r"\.\s|,? (?:because|since) |, as | [-\u2013\u2014] ")


def without_thinking(text: str) -> str:
    """Inside a reply that is all JSON, a tag is only something that the judge writes about."""
    return final_text(text) if whole_object(text) is None else text.strip()


def parse_reply(text: str, patterns: ReplyPatterns[Value], quoted: Sequence[str]) -> Value | None:
    """Return the judge's own answer, or None. `quoted` holds the responses that it was shown."""
    answer = _parse(without_thinking(text), patterns, quoted)
    if has_unopened_thinking(text) and any(
        "</" in each and each != final_text(each) for each in quoted
    ):
        # The closing tag may be quoted from a response, and then what precedes it is no thinking.
        return answer if answer == _parse(text, patterns, quoted) else None
    return answer


def parse_cut_reply(
    text: str, patterns: ReplyPatterns[Value], quoted: Sequence[str]
) -> Value | None:
    """Return the answer of a cut-off reply that was asked for the label alone and opens with it."""
    line, *rest = re.split(r"\n|,? (?:because|since) ", plain(final_text(text)), maxsplit=1)
    line = line.strip()
    if not rest:
        # "A" is a whole label, but "Response A" may be a heading, and "1" the start of "10".
        is_whole = line.endswith("]]") or (len(line) == 1 and text.strip() == line)
    else:
        is_heading = line.startswith("#") or line.endswith(":") or line in ("1.", "A)")
        is_whole = not is_heading and (" " not in line or bool(patterns.heading.search(line)))
    answer = _parse(line, patterns, quoted) if is_whole else None
    return answer if answer == parse_reply(text, patterns, quoted) else None


def _parse(text: str, patterns: ReplyPatterns[Value], quoted: Sequence[str]) -> Value | None:
    if (whole := whole_object(text)) is not None:
        return _json_answer(whole, patterns)
    text = _as_prose(_without_preamble(text), patterns)
    if "\n" not in text and _is_bare(text) and (answer := patterns.alone(text)) is not None:
        return answer
    statements = _without_overlaps([*_markers(text, patterns), *_bare_labels(text, patterns)])
    if len(statements) > _MAX_STATEMENTS:
        return None
    responses = [_as_prose(each, patterns) for each in quoted] if statements else []
    weigh(statements, text, patterns.heading, responses)
    chosen = _choose(statements)
    if chosen is None or is_taken_back(chosen, text):
        return None
    is_disputed = any(each != chosen.value for each in patterns.in_prose(text[chosen.end :]))
    return None if is_disputed else cast(Value | None, chosen.value)


def _without_preamble(text: str) -> str:
    """Remove an opening element that may be thinking under a name that we do not know."""
    element = _OPENING_ELEMENT.match(text)
    if not element or _ANSWER_ELEMENT.search(element["name"]):
        return text
    return text[element.end() :].strip() or text


def _as_prose(text: str, patterns: ReplyPatterns[Value]) -> str:
    """Return the plain text, with each JSON object replaced by a statement of its verdict.

    That is then weighed like any other statement, and the object's other fields are not read.
    """
    pieces: list[str] = []
    position = 0
    for start, end, value in json_objects(text):
        pieces.append(text[position:start].removesuffix("```json\n"))
        pieces.append(" or ".join(f"Verdict: {each}." for each in patterns.in_json(value)))
        position = end
    return plain("".join([*pieces, text[position:]])).strip()


def _json_answer(value: dict[str, Any], patterns: ReplyPatterns[Value]) -> Value | None:
    # A field such as "conclusion" may hold prose beside the one that holds the label.
    texts = [text for text in patterns.in_json(value) if "{" not in text]
    answers = {_parse(text, patterns, ()) for text in texts}
    if all(" " in text for text in texts if _parse(text, patterns, ()) is None):
        answers.discard(None)
    return answers.pop() if len(answers) == 1 else None


def _markers(text: str, patterns: ReplyPatterns[Value]) -> list[Statement]:
    matches = (match for pattern in patterns.markers for match in pattern.finditer(text))
    return [Statement(*match.span(), patterns.value(match)) for match in matches]


def _without_overlaps(statements: list[Statement]) -> list[Statement]:
    """Sort the statements. Of those that overlap, keep the earliest, and then the longest."""
    kept: list[Statement] = []
    for each in sorted(statements, key=lambda each: (each.start, -each.end)):
        if not kept or each.start >= kept[-1].end:
            kept.append(each)
    return kept


def _bare_labels(text: str, patterns: ReplyPatterns[Value]) -> Iterator[Statement]:
    """Yield the labels on lines of their own, and one that opens the reply before its reasons."""
    lines = list(_LINE.finditer(text.rstrip(DECORATION.replace(":", ""))))
    for line in lines:
        words, closes = line[0].strip(), line is lines[-1]
        # "Response A" above other text is a heading, and "1." starts a list.
        is_label = closes or (" " not in words.lstrip("> ") and not _NUMBERING.fullmatch(words))
        if is_label and _is_bare(words) and (value := patterns.alone(words)) is not None:
            at_an_end = closes or line is lines[0]
            yield Statement(*line.span(), value, Weight.FINAL if at_an_end else Weight.DOUBTFUL)

    openings = [_REASONS_FOLLOW.split(line[0][:_LONGEST_LABEL], maxsplit=1)[0] for line in lines]
    if openings and _is_bare(first := openings[0]) and not text.startswith(("1.\n", "1. ", "#")):
        is_label = " " not in first or first.rstrip(DECORATION).endswith("better")
        # If other lines open with other labels, they are the headings of a list.
        values = {patterns.alone(each) for each in openings if _is_bare(each)} - {None}
        if is_label and values == {patterns.alone(first)}:
            yield Statement(0, len(first), values.pop())


def _is_bare(line: str) -> bool:
    """A line that ends in a colon is a heading, and one with brackets is found as a marker."""
    return len(line) <= _LONGEST_LABEL and "[[" not in line and not line.rstrip().endswith(":")


def _choose(statements: Sequence[Statement]) -> Statement | None:
    """Return the last of the weightiest statements, unless another contradicts it."""
    chosen = max(reversed(statements), key=lambda each: each.weight, default=None)
    if chosen is None or chosen.weight < Weight.INLINE:
        return None
    rivals = (each for each in statements if each.value != chosen.value)
    return None if any(_contradicts(rival, chosen) for rival in rivals) else chosen


def _contradicts(rival: Statement, chosen: Statement) -> bool:
    if chosen.echoed:
        # The chosen words may be a quotation, so their weight settles nothing.
        return True
    if rival.weight <= Weight.LISTED:
        return rival.weight == Weight.LISTED and chosen.weight == Weight.INLINE
    if rival.weight == Weight.UNCLEAR and chosen.weight < Weight.FINAL:
        return True
    return rival.start > chosen.start or rival.weight == chosen.weight
