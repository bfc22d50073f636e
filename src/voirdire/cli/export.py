"""`voirdire export`: writes a report's tables or figures to files."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from voirdire.cli.terminal import say
from voirdire.errors import InputError

Format = Literal["csv", "parquet", "markdown", "latex", "svg"]


def export(
    report: Annotated[Path, typer.Argument(help="A report.json, or the folder that holds one.")],
    folder: Annotated[
        Path | None,
        typer.Option(
            "--out", help="Where to write.", show_default="tables/ or figures/ beside the report"
        ),
    ] = None,
    file_format: Annotated[
        Format, typer.Option("--format", case_sensitive=False, help="The kind of file.")
    ] = "csv",
) -> None:
    """Write a report's tables as CSV, Parquet, Markdown or LaTeX, or its charts as SVG."""
    import pyarrow as pa

    from voirdire.report.export import export_files, export_names, is_export
    from voirdire.report.files import read_report
    from voirdire.report.formatting import count
    from voirdire.store.storage import Storage

    noun = "figure" if file_format == "svg" else "table"
    folder = folder or (report if report.is_dir() else report.parent) / f"{noun}s"
    if not (files := export_files(stored := read_report(report), file_format)):
        raise InputError(f"{report}: the report has no estimates, so there is no {noun} to write.")
    storage, is_own = Storage(folder), partial(is_export, stored)
    storage.write_all(files, is_own)
    # An earlier export's file would pass for one of this report's.
    for name in export_names(stored, file_format):
        content = None if name in files else storage.read(name)
        if content and is_own(name, pa.BufferReader(content)):
            Path(storage.path, name).unlink()
    say(f"Wrote {count(len(files), noun)} to {folder}.")
