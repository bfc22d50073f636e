"""`voirdire.redact`: a copy of a report with none of the user's texts, for publishing."""

import os

from voirdire.errors import InputError
from voirdire.report.files import REPORT_FILES, parse_report, read_report, write_report
from voirdire.report.model import Report
from voirdire.report.without_texts import without_texts
from voirdire.store.output import WATCH_FILE, is_run_folder
from voirdire.store.results import has_snapshot
from voirdire.store.storage import Storage


def redact(
    report: Report | str | os.PathLike[str], out: str | os.PathLike[str] | None = None
) -> Report:
    """Return a report without its cases, or any other request, response, reasoning or prompt.

    `report` may also be a report.json, or the folder that holds one. Every figure stays, and so do
    the names of models, datasets, criteria and files. With `out`, report.json and report.html are
    written to that folder, which must not hold the texts. Bad input raises `InputError`.
    """
    redacted = without_texts(report if isinstance(report, Report) else read_report(str(report)))
    if out is not None:
        folder = Storage(out)
        folder.check_replaceable(REPORT_FILES)
        held = folder.read("report.json")
        has_cases = held and parse_report(held, f"{folder.location}/report.json").cases
        if has_cases or is_run_folder(folder) or has_snapshot(folder) or folder.has_own(WATCH_FILE):
            raise InputError(
                f"{folder.location} holds a report or inputs with texts. Give another --out, so "
                "that the report is kept and the folder that you share has no texts."
            )
        write_report(redacted, folder.write)
    return redacted
