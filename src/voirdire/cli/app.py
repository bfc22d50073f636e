"""The `voirdire` command: its subcommands, and how errors become exit codes."""

import atexit
import gc
import io
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from voirdire.cli.analyze import analyze
from voirdire.cli.compare import compare
from voirdire.cli.demo import demo, simulate
from voirdire.cli.export import export
from voirdire.cli.init import init
from voirdire.cli.jobs import cancel, status, submit
from voirdire.cli.plan import plan
from voirdire.cli.redact import redact
from voirdire.cli.review import review
from voirdire.cli.run import run
from voirdire.cli.serve import serve
from voirdire.cli.show import show
from voirdire.cli.terminal import BAD_INPUT, INCOMPLETE, warn
from voirdire.cli.watch import watch
from voirdire.errors import InputError, VoirdireError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

_SWEEP_COMMANDS = plan, run, watch, show, submit, status, cancel
for command in (demo, init, *_SWEEP_COMMANDS, analyze, compare, export, redact, serve, simulate):
    app.command()(command)
app.add_typer(review, name="review")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(version("voirdire"))
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Audit LLM judges for bias towards themselves and related models, and rank without it."""


def main() -> None:
    gc.set_threshold(10_000)  # A report is many small objects, none of which is garbage.
    atexit.register(gc.freeze)  # Python would search all of them once more as it exits.
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal's encoding lacks is escaped, as it is on standard error.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except VoirdireError as error:
        warn(str(error), "error", "bold red")
        sys.exit(BAD_INPUT if isinstance(error, InputError) else INCOMPLETE)
