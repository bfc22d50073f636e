"""What a review sheet shows and asks, whether it is written as a spreadsheet or as a page."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import orjson

from voirdire.errors import InputError, did_you_mean
from voirdire.judging.item_responses import ItemResponses
from voirdire.report.formatting import count
from voirdire.tables.messages import Message
from voirdire.tables.write_csv import csv_bytes

Subject = Literal["pairs", "responses"]

MAX_CELL = 32_000
"""A spreadsheet truncates a cell at 32,767 UTF-16 units."""

CODE_COLUMNS: dict[Subject, str] = {"pairs": "pair", "responses": "code"}
RESPONSE_COLUMNS: dict[Subject, tuple[str, ...]] = {
    "pairs": ("response A", "response B"),
    "responses": ("response",),
}


class Question(NamedTuple):
    """One thing that people answer about a case."""

    heading: str
    """Its column in a sheet, and in the file that a page saves."""
    criterion: str | None = None
    scale: tuple[float, float] | None = None
    """The worst and the best score, unless the answer is a word."""


WHICH_IS_BETTER = Question("better (A, B or tie)")


class Request(NamedTuple):
    """What the candidates were asked."""

    prompt: str
    messages: list[Message]
    """The prompt turn by turn, if it is a conversation."""
    columns: dict[str, str]
    """The item's columns that go below it, such as a rubric."""

    @classmethod
    def of(cls, responses: ItemResponses, item: int, show: Sequence[str]) -> "Request":
        columns = responses.columns(item)
        if absent := next((name for name in show if name not in columns), None):
            hint = did_you_mean(absent, columns)
            raise InputError(f"--show: the item {columns['item']!r} has no {absent!r}. {hint}")
        messages = orjson.loads(responses.field(item, "messages") or "[]")
        return cls(responses.field(item, "prompt"), messages, {n: columns[n] for n in show})

    @property
    def text(self) -> str:
        shown = (f"{name}:\n{text}" for name, text in self.columns.items())
        return "\n\n".join(filter(None, [self.prompt, *shown]))


class SheetRow(NamedTuple):
    """All that people see of one case."""

    code: str
    request: Request
    responses: tuple[str, ...]
    questions: list[Question]


@dataclass(frozen=True)
class ReviewSheet:
    """A sheet's rows, and the key to them."""

    subject: Subject
    questions: list[Question]
    rows: list[SheetRow]
    """In the order of their codes, which are hashes, so that the order says nothing."""
    cases: dict[str, dict[str, Any]]
    """The key: the item and models behind each code on the sheet, and how it was picked."""
    candidates: list[str]
    too_long: int
    """The number of cases that were left out because no cell could hold them."""

    def as_csv(self) -> bytes:
        texts = CODE_COLUMNS[self.subject], "request", *RESPONSE_COLUMNS[self.subject]
        header = *texts, *(question.heading for question in self.questions), "notes"
        rows = (
            (code, request.text, *responses, *("n/a" * (q not in own) for q in self.questions), "")
            for code, request, responses, own in self.rows
        )
        return csv_bytes(header, rows)

    def warnings(self) -> Iterator[str]:
        noun = self.subject.removesuffix("s")
        if self.too_long:
            yield (
                f"Left out as too long for a spreadsheet: {count(self.too_long, noun)}. "
                "A sheet whose name ends in .html has no such limit."
            )
        if bare := sum(not row.request.text for row in self.rows):
            yield f"There is no request to show for {count(bare, noun)}. Give the items table too."
        name = re.compile(rf"\b(?:{'|'.join(map(re.escape, self.candidates))})\b", re.IGNORECASE)
        if named := sum(bool(name.search(" ".join(row.responses))) for row in self.rows):
            place = count(named, noun.replace("response", "row"))
            yield f"In {place} a response names a candidate, and so perhaps its author."


def fits_cells(*texts: str) -> bool:
    return max(len(text.encode("utf-16-le")) for text in texts) <= 2 * MAX_CELL
