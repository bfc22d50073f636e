"""Numbers and users' text as figures and tables show them, which is as the page does."""

import re
from typing import Literal

from voirdire.report.formatting import listing, number, percent, points
from voirdire.report.overview import Overview
from voirdire.report.page.text import escape_controls, typeset

Unit = Literal["percent", "points", "score", "number"]
"""`percent` and `points` are for fractions. `points` and `number` show their sign."""

DASH = "\N{EN DASH}"
_NOT_IN_XML = re.compile("[\ufffe\uffff]")


def amount(value: float | None, unit: Unit, digits: int | None = None) -> str:
    if digits is None:
        digits = {"score": 3, "number": 2}.get(unit, 1)
    if unit in ("percent", "points"):
        return typeset(percent if unit == "percent" else points)(value, digits)
    return typeset(number)(value, digits, signed=unit == "number")


def span(low: float | None, high: float | None, unit: Unit) -> str:
    """Format a confidence interval, or return an empty string if there is none."""
    if low is None or high is None:
        return ""
    if unit == "percent":
        return " to ".join(typeset(points)(end, signed=False) for end in (low, high))
    return f"{amount(low, unit)} to {amount(high, unit)}"


def one_line(text: str) -> str:
    """Return the text on one line, with escape sequences in place of invisible characters."""
    visible = _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], str(escape_controls(text)))
    return " ".join(visible.split())


def judge_name(overview: Overview, judge: str) -> str:
    return judge + " (simulated)" * (judge in overview.simulated)


def definitions(*texts: str) -> list[str]:
    """Return a definition of kin if these texts use the word, which their reader may not know."""
    is_used = any(re.search(r"\bkin\b", text) for text in texts)
    return ["A judge's kin are itself and the models related to it."] * is_used


def warnings(overview: Overview) -> list[str]:
    """Return what must stay with any figure that leaves the report."""
    found = [f"Provisional. {overview.provisional}"] if overview.provisional else []
    if overview.simulated:
        found.append(
            f"Simulated. The replies of {listing(sorted(overview.simulated), 6)} came from a "
            "simulator, and say nothing about any real model."
        )
    return found
