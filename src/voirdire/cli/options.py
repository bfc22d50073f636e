"""Arguments and options that several commands take."""

import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from voirdire.errors import InputError, LayoutError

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
        help="Your name for a column, as in item=ticket, labels.score=human or score=checks.*, "
        "or for a word, as in score.pass=good; may be repeated.",
    ),
]
RayAddress = Annotated[
    str | None,
    typer.Option(
        metavar="RAY",
        help="Join this Ray cluster (`auto` or HOST:6379) in place of starting a private one.",
    ),
]
MetricsPort = Annotated[
    int | None,
    typer.Option(
        metavar="PORT",
        min=1,
        max=65535,
        help="Serve Prometheus metrics here, on loopback. The default is 9471, if it is free.",
    ),
]


def column_mapping(given: list[str] | None) -> dict[str, str]:
    """A key that is given again lists a further column or word."""
    mapping: dict[str, dict[str, None]] = {}
    for text in given or ():
        ours, _, yours = text.partition("=")
        if not ours or not yours:
            raise InputError(
                f"--column {text!r}: write it as OURS=YOURS, such as item=question_id."
            )
        mapping.setdefault(ours, {})[yours] = None
    return {ours: ",".join(yours) for ours, yours in mapping.items()}


def arguments(options: Mapping[str, Any]) -> Iterator[str]:
    """Yield the command line for some options. The one with an empty name is the arguments."""
    for name, given in options.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            if name and value not in (None, False):
                yield f"--{name.replace('_', '-')}"
            if value is not None and not isinstance(value, bool):
                yield str(value)


@contextmanager
def layout_hints(command: str, options: Mapping[str, Any]) -> Iterator[None]:
    """Answer a file that is not understood with the command that would probably read it."""
    try:
        yield
    except LayoutError as error:
        if not error.columns:
            remedy = "Say which columns are ours with --column OURS=YOURS, as in item=question_id."
            raise InputError(f"{error.problem}\n{remedy}") from None
        guess = dict(error.columns)
        names = {n: n.upper() for n in ("judge", "model") if guess.get(n) == f"value:{n.upper()}"}
        entries = column_mapping(options["column"]) | guess
        columns = [f"{ours}={yours}" for ours, yours in entries.items() if ours not in names]
        line = shlex.join(arguments({**options, **names, "column": columns}))
        has_blanks = any(yours.startswith("value:") for yours in guess.values())
        remedy = f"This may read it{', with your names for the capitals' * has_blanks}:"
        raise InputError(f"{error.problem}\n{remedy}\n  voirdire {command} {line}") from None
