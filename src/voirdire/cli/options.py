"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from voirdire.errors import InputError

SweepFile = Annotated[Path, typer.Argument(metavar="SWEEP.yaml", help="The sweep file.")]
DataFiles = Annotated[
    list[str] | None,
    typer.Argument(metavar="[FILE]...", help="Your files, folders, globs or URLs, of any table."),
]
Judge = Annotated[
    str | None, typer.Option(metavar="NAME", help="The judge, where a file does not name one.")
]
Model = Annotated[
    str | None, typer.Option(metavar="NAME", help="The candidate, where a file does not name one.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="OURS=YOURS",
        help="Your name for a column, as in item=ticket, or in one table only, as in "
        "labels.score=human; may be repeated.",
    ),
]
RayAddress = Annotated[
    str | None,
    typer.Option(
        metavar="RAY",
        help="Join this Ray cluster (`auto` or HOST:6379) in place of starting a private one.",
    ),
]


def column_mapping(given: list[str] | None) -> dict[str, str]:
    mapping = {}
    for text in given or ():
        ours, _, yours = text.partition("=")
        if not ours or not yours:
            raise InputError(
                f"--column {text!r}: write it as OURS=YOURS, such as item=question_id."
            )
        mapping[ours] = yours
    return mapping
