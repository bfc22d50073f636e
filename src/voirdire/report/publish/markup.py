"""Writes a table as Markdown or LaTeX, in which users' text stays text."""

import re
from collections.abc import Sequence

from voirdire.report.publish.tables import TextTable
from voirdire.report.publish.text import one_line

# An underscore inside a word is left alone, as in gpt4_1106. The last two would start a link.
_MARKDOWN = re.compile(
    r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE
)
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # At the start of a row, these would be read as options of the line break before them.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "\N{MINUS SIGN}": "$-$",
    "\N{EN DASH}": "--",
}
_LINE = 80
"""About how many characters of the table's type fit across the text of an article."""
_GUTTER = 3
_LONGEST_RUN = 10
_LINES_ON_A_PAGE = 40


def markdown(table: TextTable) -> str:
    """Return the caption, a GitHub-flavoured table with its columns lined up, and the notes."""
    columns = []
    for heading, cells in {**table.names, **table.numbers}.items():
        head, *body = texts = [_in_markdown(text) for text in (heading, *cells)]
        width, is_number = max(3, *map(len, texts)), heading in table.numbers
        rule = "-" * (width - 1) + ("-", ":")[is_number]
        columns.append([(t.rjust if is_number else t.ljust)(width) for t in (head, rule, *body)])
    rows = "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
    return f"{_in_markdown(table.caption)}\n\n{rows}\n\n{_in_markdown(' '.join(table.notes))}\n"


def latex(table: TextTable, name: str) -> str:
    """Return a booktabs table with the label `tab:NAME`. A long one runs over several pages."""
    widths = _name_widths(table)
    kinds = [rf">{{\raggedright}}p{{{w:.2f}\linewidth}}" if w else "l" for w in widths]
    names = (
        [_in_latex(text, breakable=bool(width)) for text in (heading, *cells)]
        for (heading, cells), width in zip(table.names.items(), widths, strict=True)
    )
    numbers = ([*map(_in_latex, (heading, *cells))] for heading, cells in table.numbers.items())
    head, *rows = (" & ".join(row) + r" \\" for row in zip(*names, *numbers, strict=True))
    columns = f"{{@{{}}{''.join(kinds)}{'r' * len(table.numbers)}@{{}}}}"
    caption = _in_latex(" ".join([table.caption, *table.notes]))
    caption = rf"\caption{{{caption}}}\label{{tab:{name.replace('_', '-')}}}"
    top = [r"\toprule", head, r"\midrule"]
    packages = ["booktabs", *["array"] * any(widths)]
    if _lines(table, widths) > _LINES_ON_A_PAGE:
        packages.append("longtable")
        lines = [r"\begingroup\footnotesize", rf"\begin{{longtable}}{columns}", rf"{caption} \\"]
        lines += [*top, r"\endfirsthead", *top, r"\endhead", *rows, r"\bottomrule"]
        lines += [r"\end{longtable}", r"\endgroup"]
    else:
        lines = [r"\begin{table}[htbp]", r"\centering\footnotesize", caption, r"\smallskip"]
        lines += [rf"\begin{{tabular}}{columns}", *top, *rows, r"\bottomrule"]
        lines += [r"\end{tabular}", r"\end{table}"]
    return "\n".join([rf"% This needs \usepackage{{{','.join(packages)}}}.", *lines, ""])


def _name_widths(table: TextTable) -> list[float | None]:
    """Return the share of the line for each column of names that must wrap for the table to fit."""

    def length(heading: str, cells: Sequence[str]) -> int:
        return max(len(one_line(text)) for text in (heading, *cells))

    lengths = [length(*column) for column in table.names.items()]
    # Figures have spaces, points and brackets, which are narrower than letters.
    room = _LINE - sum(0.9 * length(*column) + _GUTTER for column in table.numbers.items())
    room -= _GUTTER * (len(lengths) - 1)
    most = max(lengths)
    while most > _LONGEST_RUN + 2 and sum(min(each, most) for each in lengths) > room:
        most -= 1
    return [most / _LINE if each > most else None for each in lengths]


def _lines(table: TextTable, widths: Sequence[float | None]) -> int:
    """Return about how many lines the rows take."""
    columns = (
        [1 + int(len(cell) / (width * _LINE)) if width else 1 for cell in cells]
        for cells, width in zip(table.names.values(), widths, strict=True)
    )
    return sum(map(max, zip(*columns, strict=True)))


def _in_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def _in_latex(text: str, *, breakable: bool = False) -> str:
    """With `breakable`, a name can wrap after its separators, and inside a long run without any."""
    text, escaped, run = one_line(text), [], 0
    for character, following in zip(text, f"{text} "[1:], strict=True):
        escaped.append(_LATEX.get(character, character))
        run = 0 if character in " -" else run + 1
        if character == following == "-":
            escaped.append("{}")  # Two hyphens would become a dash.
        elif breakable and following not in " -" and (character in "/_" or run == _LONGEST_RUN):
            escaped.append(r"\allowbreak{}")
            run = 0
    return "".join(escaped)
