"""Writes report.json and report.html, and reads report.json back."""

import json
import logging
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from voirdire.errors import InputError
from voirdire.migrations import upgrade_report
from voirdire.report.model import Report

REPORT_FILES = ("report.json", "report.html")

_MAX_PAGE_BYTES = 5_000_000
_NO_PAGE = b"""<!doctype html><html lang="en"><meta charset="utf-8"><title>voirdire</title>
<p>This page could not be rendered, which is a bug in voirdire. Every figure is in report.json."""


def write_report(report: Report, write: Callable[[str, bytes], None]) -> None:
    """Pass `write` the name and content of each of the report's files."""
    write("report.json", report.model_dump_json(indent=1).encode() + b"\n")
    write("report.html", _page(report))


def _page(report: Report) -> bytes:
    """Render the page, or a notice if rendering fails.

    A rendering bug must neither end a sweep nor leave an older page beside newer figures.
    """
    try:
        # Reading a report should not need Jinja.
        from voirdire.report.page.render import render

        # The cases fit beside any usual report. Beside a larger one, the page holds fewer.
        while len(page := render(report).encode()) > _MAX_PAGE_BYTES and report.cases[1:]:
            report = report.model_copy(update={"cases": report.cases[: len(report.cases) // 2]})
        return page
    except Exception:
        logging.getLogger(__name__).exception("report.html could not be rendered; see report.json.")
        return _NO_PAGE


def read_report(path: str | Path) -> Report:
    """Read the report from a report.json, or from the folder that holds one."""
    file = Path(path) / "report.json" if Path(path).is_dir() else Path(path)
    try:
        return parse_report(file.read_bytes(), str(file))
    except OSError as error:
        raise InputError(f"{file}: cannot read the report: {error.strerror}.") from None


def parse_report(content: bytes, file: str) -> Report:
    """Read the content of a report.json from this or an earlier release. Errors name `file`."""
    try:
        stored = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: not a report, since it is not JSON: {error}.") from None
    if not isinstance(stored, dict) or "schema_version" not in stored:
        raise InputError(f"{file}: not a voirdire report, since it has no `schema_version`.")
    try:
        return Report.model_validate(upgrade_report(stored, file))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{file}: the report is damaged at {place}: {first['msg']}.") from None
