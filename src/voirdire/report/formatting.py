"""The number and name formats that the page, the terminal and the findings share.

Numbers are in ASCII. A missing value is a dash, never a zero.
"""

from collections.abc import Iterable

MISSING = "-"
WIDE_BOUND = 0.05
"""A bound above this is worded as inconclusive, and never as a clearance."""
MEASURES = {
    "win_rate": "win rate",
    "mean_score": "mean score",
    "oracle_agreement": "agreement with labels",
    "false_pass": "false-pass rate",
    "false_fail": "false-fail rate",
    "tilt": "over-rating of kin",
    "position_lean": "position bias",
    "consistency": "position consistency",
    "length_lean": "length bias",
    "probe": "effect",
    "coverage": "coverage",
    "cost": "dollars for 1,000 calls",
    "gap": "difference",
}
"""Each measure's name in words, in the order in which they are shown."""


def number(value: float | None, digits: int = 2, signed: bool = False) -> str:
    """Format a number. With `signed`, one that does not round to zero always shows its sign."""
    if value is None:
        return MISSING
    sign = "+" if signed and round(value, digits) else ""
    return f"{value:{sign}z,.{digits}f}"


def points(value: float | None, digits: int = 1, signed: bool = True) -> str:
    """Format a difference of fractions in percentage points, with no unit."""
    return number(None if value is None else 100 * value, digits, signed)


def upper_bound(value: float | None) -> str:
    """Format a bound in points. It is rounded as the interval beside it is, but never to zero."""
    return MISSING if value is None else points(max(value, 0.001), signed=False)


def interval(low: float | None, high: float | None, signed: bool = True) -> str:
    """Format a confidence interval of fractions in percentage points, as in `-5.7 to +16.1`."""
    if low is None or high is None:
        return ""
    return f"{points(low, signed=signed)} to {points(high, signed=signed)}"


def percent(value: float | None, digits: int = 1) -> str:
    """Format a fraction as a percentage. It reads 0% or 100% only if it is exactly that."""
    if value is None:
        return MISSING
    step = 10.0**-digits
    if 0 < 100 * value < step / 2:
        return f"<{step:.{digits}f}%"
    if 0 < 100 * (1 - value) <= step / 2:
        return f">{100 - step:.{digits}f}%"
    return f"{number(100 * value, digits)}%"


def probability(value: float | None) -> str:
    """Format a p-value or q-value."""
    return "<0.001" if value is not None and value < 0.001 else number(value, 3)


def dollars(value: float | None) -> str:
    if value is None:
        return "no price"
    return "<$0.01" if 0 < value < 0.005 else f"${value:,.2f}"


def count(value: int, noun: str = "") -> str:
    """Format a count with its noun, as in `1 item` and `1,200 items`."""
    return f"{value:,} {noun}{'s' if noun and value != 1 else ''}".rstrip()


def printable(text: str) -> str:
    """Return `text` with its control characters escaped, so that it cannot control a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def listing(names: Iterable[str], most: int = 4) -> str:
    """Join names for a sentence. Past `most` of them, it ends as in `c and 7 more`."""
    names = list(names)
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
