"""The statements of a verdict in a reply, and how far each can be taken for the judge's own.

A marker such as `[[A]]` may be the verdict. It may also be a quotation from a response, the
instructions repeated, a first impression, or the choice that the judge rejects.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

from voirdire.judging import cues
from voirdire.judging.reply_patterns import DECORATION

_CONTEXT_CHARS, _COPIED_CHARS, _LIST_GAP_CHARS = 200, 16, 60


class Weight(IntEnum):
    MENTION = 0
    """Certainly not the verdict: it is quoted, rejected or hypothetical."""
    LISTED = 1
    """One of several choices in a list."""
    DOUBTFUL = 2
    """Too uncertain to be the verdict, but enough to put an earlier one in doubt."""
    UNCLEAR = 3
    """It may be the verdict or only be talked about, so it puts any but a final one in doubt."""
    INLINE = 4
    """Stated in the course of a sentence."""
    ANNOUNCED = 5
    """On a line of its own, or after words such as "Verdict:"."""
    FINAL = 6
    """Called final or overall, or a marker that closes the reply as the built-in prompts ask."""


@dataclass
class Statement:
    start: int
    end: int
    value: object
    """The verdict or score, or None for one that was not among the choices."""
    weight: Weight = Weight.FINAL
    """At first an upper limit, which `weigh` lowers."""
    echoed: bool = False
    """Whether a response holds the same words, so that they may be a quotation."""


def weigh(
    statements: Sequence[Statement], text: str, heading: re.Pattern[str], responses: Sequence[str]
) -> None:
    """Set the weight of each statement, given in the order of the text, from its context."""
    for each in statements:
        sources = [response for response in responses if _holds(response, text, each)]
        each.echoed = bool(sources)
        each.weight = min(each.weight, _weight(each, text, heading, sources))
    for group in _lists(statements, text):
        for each in group:
            each.weight = min(each.weight, Weight.LISTED)


def is_taken_back(statement: Statement, text: str) -> bool:
    """Return whether the judge goes on to revise the statement, or to sum up in other words."""
    rest = text[statement.end :]
    return bool(
        cues.REVISES.search(rest) or (statement.weight == Weight.INLINE and cues.FINAL.search(rest))
    )


def _holds(response: str, text: str, statement: Statement) -> bool:
    words = text[statement.start : statement.end].strip(" >\"'")
    if len(words) > len("Tie."):
        return words in response
    # A bare label occurs in any text, so it counts only as a line of its own.
    return words in map(str.strip, response.splitlines())


def _weight(each: Statement, text: str, heading: re.Pattern[str], sources: Sequence[str]) -> Weight:
    line, after = _lead_up(text, each.start), text[each.end : each.end + _CONTEXT_CHARS]
    clause, words = cues.CLAUSE_BREAK.split(line)[-1], text[each.start : each.end]
    if cues.REJECTED.search(clause) or cues.CONDITION_FOLLOWS.match(after):
        return Weight.MENTION
    in_quotes = line.count('"') % 2 or after[:1] in ("'", "\u201d", "\u2019")
    in_block_quote = (line + words).rpartition("\n")[2].lstrip().startswith(">")
    if in_block_quote or cues.REPORTED.search(line if in_quotes else clause):
        return Weight.MENTION if sources or in_quotes else Weight.DOUBTFUL
    if cues.TENTATIVE.search(clause) or cues.DENIED_AFTERWARDS.match(after):
        return Weight.DOUBTFUL
    if cues.OF_SOMETHING_ELSE.search(clause):
        return Weight.DOUBTFUL
    is_subject = not words.endswith("]]") and cues.SENTENCE_GOES_ON.match(after)
    if is_subject or _is_nested_field(each, text):
        return Weight.UNCLEAR
    if _is_among_criteria(each, text) and not cues.FINAL.search(clause + words):
        return Weight.UNCLEAR
    closes = not after.strip(DECORATION)
    announced = _is_announced(line, clause, words, after, heading)
    at_an_end = closes or not text[: each.start].strip(DECORATION)
    if sources and (in_quotes or not (announced and at_an_end)):
        is_quotation = in_quotes or _is_copied(each, text, sources)
        return Weight.MENTION if is_quotation else Weight.DOUBTFUL
    if not announced:
        return Weight.INLINE if _is_asserted(clause, words, after) else Weight.UNCLEAR
    is_final = cues.FINAL.search(clause + words) or (closes and words.startswith("[["))
    return Weight.FINAL if is_final else Weight.ANNOUNCED


def _lead_up(text: str, start: int) -> str:
    """Return the line up to `start`, after the previous line if that leads on to it."""
    above, _, line = text[max(0, start - _CONTEXT_CHARS) : start].rpartition("\n")
    above = above.rstrip().rpartition("\n")[2]
    leads_on = above.endswith((":", " is", " =")) and not line.strip(DECORATION)
    return f"{above}\n{line}" if leads_on else line


def _is_nested_field(each: Statement, text: str) -> bool:
    """Return whether it is a field deep in malformed JSON, and so may be one criterion's."""
    depth = text.count("{", 0, each.start) - text.count("}", 0, each.start)
    return depth > 1 and text[each.start - 1] in "\"'"


def _is_among_criteria(each: Statement, text: str) -> bool:
    """Return whether it is in the section of one criterion, next to another criterion's."""
    below = cues.SECTION_TITLE.search(text, each.end)
    # A verdict on the whole often follows the last criterion, with no title of its own. It is
    # known by its wording, or by a blank line above it.
    if below is None and not cues.OF_A_CRITERION.match(text, each.start):
        return False
    titles = list(cues.SECTION_TITLE.finditer(text, 0, each.end))
    if below is not None:
        titles.append(below)
    if len(titles) < 2:
        return False
    if below is None and "\n\n" in text[titles[-1].end() : each.start].lstrip():
        return False
    return not any(cues.ABOUT_THE_WHOLE.search(title[1]) for title in titles[-2:])


def _is_asserted(clause: str, words: str, after: str) -> bool:
    """Return whether a sentence gives the label as its result, and does not just talk about it."""
    if not cues.ENDS_SENTENCE.match(after) or cues.RELATES.search(clause):
        return False
    is_as_asked = words.startswith("[[") and not after.strip(DECORATION)
    return (
        is_as_asked
        or not clause.strip(DECORATION + ",")
        or bool(cues.AFFIRMS.search(clause + words))
    )


def _is_announced(line: str, clause: str, words: str, after: str, heading: re.Pattern[str]) -> bool:
    if cues.CONCLUDES.search(line) or words.startswith("I"):
        return True
    own_line = clause.rpartition("\n")[2]
    if not cues.LEAD_IN.fullmatch(heading.sub("", own_line)):
        return False
    if heading.search(own_line + words):
        return True
    starts_line = not line.rpartition("\n")[2].strip(DECORATION)
    return not after.partition("\n")[0].strip(DECORATION) or (starts_line and after[:1] in ".,")


def _is_copied(each: Statement, text: str, sources: Sequence[str]) -> bool:
    """Return whether the words beside the statement also stand beside it in a response."""
    before = text[max(0, each.start - _COPIED_CHARS) : each.end]
    after = text[each.start : each.end + _COPIED_CHARS]
    whole = (c for c in (before, after) if len(c) == each.end - each.start + _COPIED_CHARS)
    return any(context in source for context in whole for source in sources)


def _lists(statements: Sequence[Statement], text: str) -> list[Sequence[Statement]]:
    """Find "[[A]] or [[B]]", and three different choices in a row that are laid out alike."""
    gaps = [text[one.end : other.start] for one, other in pairwise(statements)]
    found: list[Sequence[Statement]] = []
    after_list = 0
    for index, gap in enumerate(gaps):
        three, two = statements[index : index + 3], statements[index : index + 2]
        if (
            index >= after_list
            and len({each.value for each in three}) == 3
            and max(len(gap), len(gaps[index + 1])) <= _LIST_GAP_CHARS
            and gap.count("\n") == gaps[index + 1].count("\n")
            and not cues.FINAL.search(text, two[1].end, three[2].end)
        ):
            found.append(three)
            after_list = index + 3
        elif two[0].value != two[1].value and cues.ALTERNATIVES.fullmatch(gap[:_LIST_GAP_CHARS]):
            # Across lines, the neighbour of a list or of a quotation is not part of it.
            apart = index < after_list or any(each.weight == Weight.MENTION for each in two)
            found += [] if "\n" in gap and apart else [two]
    return found
