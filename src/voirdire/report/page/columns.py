"""What a table says about its columns: each cell's heading, and the meaning of its terms."""

import re
from collections.abc import Iterable, Mapping, Sequence

from markupsafe import Markup

from voirdire.report.page.text import escape_controls

_KAPPA = "Cohen's kappa, which is agreement beyond chance. 0 is chance and 1 is perfect."
HEADINGS = {
    "q": "The p-value, adjusted for the number of tests. A small one is unlikely to be chance.",
    "One-sided p": "The chance of so large a figure from a judge that has no favour for its kin.",
    "Kappa": _KAPPA,
    "Kappa with labels": _KAPPA,
    "Coverage": "The share of the planned judgments and scores that can be used.",
    "Position bias": "The points of the vote, beyond half, that go to the answer shown first.",
    "Position consistency": "How often the verdict is the same when the answers are swapped.",
    "Length bias": "The points of the vote, beyond half, that go to the longer answer, which may "
    "also be the better one.",
    "Agreement with peers": "How often it picks the side that the other judges favour.",
    "Favour for kin": "The points that it adds to itself and related models, with its grade.",
    "Worst probe": "The change, in points, under the probe that shows its largest weakness.",
    "Naive rank": "The rank among the same models, with every vote counted as it was given.",
}
"""The headings that mean the same in every table."""
TAGS = {
    "kin": "The judge itself, or a model that is related to it.",
    "tied with": "The neighbouring ranks from which it does not differ significantly.",
    "may be favoured": "It is related to a judge whose favour could not be estimated, and so may "
    "still be in this score.",
    "unranked": "No votes connect it to the ranked models.",
    "misreported": "The labels show that its raw figure is significantly wrong.",
    "at chance": "It does no better than guessing.",
    "first only for itself": "It ranks itself first, and the others do not.",
    "more than one": "The provider served several versions of the model during the sweep.",
}

# Users' text is escaped by now, so these match only the templates' own markup.
_CELL = re.compile(r"<t[dh]\b[^>]*")
_SPAN = re.compile(r'colspan="(\d+)"')
_TAG = re.compile(r'<span class="tag\b[^>]*>([a-z ]+)')


def labelled(cells: str, headings: Sequence[str | None]) -> Markup:
    """Give each of a row's cells its heading as `data-label`, which a narrow page shows by it."""
    column = 0

    def label(cell: re.Match[str]) -> str:
        nonlocal column
        heading = headings[column] if column < len(headings) else None
        span = _SPAN.search(cell[0])
        column += int(span[1]) if span else 1
        if span or not heading:
            return cell[0]
        text = heading.striptags() if isinstance(heading, Markup) else escape_controls(heading)
        return cell[0] + str(Markup(' data-label="{}"').format(text))

    return Markup(_CELL.sub(label, str(cells)))


def explained(headings: Iterable[str], own: Mapping[str, str]) -> dict[str, str]:
    """Return the meaning of each heading that has one. A table's `own` meanings come first."""
    known = {**HEADINGS, **own}
    return {heading: known[heading] for heading in headings if known.get(heading)}


def tags_in(rows: str) -> dict[str, str]:
    """Return the meaning of each tag that these rows show."""
    shown = {text.strip() for text in _TAG.findall(rows)}
    return {tag: meaning for tag, meaning in TAGS.items() if tag in shown}
