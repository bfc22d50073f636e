"""The lines, tables and cells that the summary's sections are made of."""

from rich.table import Table
from rich.text import Text

from voirdire.cli.terminal import out
from voirdire.report.formatting import MISSING, points, printable
from voirdire.report.rows import Row

MAX_ROWS = 8


def share(value: float | None) -> str:
    """Format a fraction as a percentage, for a table whose title gives the unit."""
    return points(value, signed=False)


def estimate(row: Row | None, *, signed: bool = False) -> str:
    """Format a row's value and confidence interval as percentages."""
    if row is None or row.value is None:
        return MISSING
    value, low, high = (points(each, signed=signed) for each in (row.value, row.low, row.high))
    return f"{value} [{low}, {high}]"


def print_line(text: str, style: str = "") -> None:
    """Print the text, unless it is empty."""
    if text:
        out.print(Text(printable(text), style=style))


def print_table(
    title: str, names: list[str], numbers: list[str], lines: list[list[str]], most: int = MAX_ROWS
) -> None:
    """Print `lines` under the left-aligned headings `names` and the right-aligned `numbers`.

    A column with nothing in it is left out.
    """
    if not lines:
        return
    rest = f"; {most} of {len(lines):,} rows" if len(lines) > most else ""
    print_line(f"\n{title}{rest}", "bold")
    table = Table(box=None, pad_edge=False, header_style="dim")
    columns = []
    for k, (heading, *cells) in enumerate(zip([*names, *numbers], *lines[:most], strict=True)):
        if k and set(cells) <= {"", MISSING}:
            continue
        text = Text(printable(heading))
        if k < len(names):
            table.add_column(text, overflow="fold")
        else:
            table.add_column(text, justify="right", overflow="fold", min_width=max(map(len, cells)))
        columns.append(cells)
    for line in zip(*columns, strict=True):
        table.add_row(*(Text(printable(cell)) for cell in line))
    # A line that is too long for the terminal is better than a truncated figure.
    out.print(table, crop=False)
