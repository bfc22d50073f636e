"""A review sheet as one offline page to label in. It holds the sheet's rows and never its key."""

import hashlib
from importlib.resources import files
from typing import Any, NamedTuple

from markupsafe import Markup

from voirdire.pipeline.review_labels import SAVED_FORMAT
from voirdire.pipeline.review_sheet import CODE_COLUMNS, Question, ReviewSheet
from voirdire.report.formatting import count
from voirdire.report.page.markdown import render_markdown
from voirdire.report.page.render import page_environment, policy


class _Choice(NamedTuple):
    value: str
    """What is saved, as a person would write it in a spreadsheet."""
    label: str
    key: str


_SIDES = [
    _Choice("A", "A is better", "a"),
    _Choice("tie", "Tie", "t"),
    _Choice("B", "B is better", "b"),
]
_PASS_OR_FAIL = [_Choice("pass", "Pass", "p"), _Choice("fail", "Fail", "f")]


def render_page(sheet: ReviewSheet) -> bytes:
    """Returns the page. The same sheet always gives the same bytes."""
    environment, templates = page_environment(__package__), files(__package__) / "templates"
    environment.filters.update(markdown=render_markdown, count=count)
    style, script = (
        Markup((templates / f"labelling.{kind}").read_text("utf-8")) for kind in ("css", "js")
    )
    page = environment.get_template("labelling.html").render(
        subject=sheet.subject,
        rows=sheet.rows,
        questions=sheet.questions,
        choices=_SIDES if sheet.subject == "pairs" else _choices(sheet.questions[0]),
        settings=_settings(sheet),
        style=style,
        script=script,
        policy=policy(style, script),
    )
    return page.encode()


def _choices(question: Question) -> list[_Choice]:
    """Returns a button for each answer, or none for a scale on which people type a number."""
    if question.scale is None:
        return _PASS_OR_FAIL
    low, high = question.scale
    if not (low.is_integer() and high.is_integer() and low >= 0 and low + 1 < high <= 10):
        return []
    ten = "0" if low else "t"
    scores = map(str, range(int(low), int(high) + 1))
    return [_Choice(score, score, ten if score == "10" else score) for score in scores]


def _settings(sheet: ReviewSheet) -> dict[str, Any]:
    """Returns what the page's script needs to store the answers and to save them."""
    codes = " ".join(row.code for row in sheet.rows)
    return {
        "format": SAVED_FORMAT,
        "sheet": hashlib.sha256(codes.encode()).hexdigest()[:12],
        "codeColumn": CODE_COLUMNS[sheet.subject],
        "headings": [question.heading for question in sheet.questions],
        "cases": [
            {"code": row.code, "asked": list(map(sheet.questions.index, row.questions))}
            for row in sheet.rows
        ],
    }
