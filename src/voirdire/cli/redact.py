"""`voirdire redact`: a copy of a report with none of the user's texts."""

from typing import Annotated

import typer

import voirdire
from voirdire.cli.terminal import say


def redact(
    report: Annotated[str, typer.Argument(help="A report.json, or the folder that holds one.")],
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder for the copy.")],
) -> None:
    """Write a copy of a report with none of your texts, for publishing."""
    voirdire.redact(report, out)
    say(
        f"Wrote report.html and report.json to {out}. They have every figure and no texts. The "
        "names of your models, datasets, criteria and files remain."
    )
