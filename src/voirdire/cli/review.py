"""`voirdire review`: writes a sheet for people to label, and reads their labels back."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from voirdire.cli.terminal import say, warn
from voirdire.errors import InputError

if TYPE_CHECKING:
    from voirdire.pipeline.review_labels import Entry, ReviewKey

review = typer.Typer(no_args_is_help=True, help="Collect blind human labels as ground truth.")

Out = Annotated[
    str, typer.Option(metavar="DIR", help="The folder from `run` or `analyze`. It keeps the key.")
]


@review.command()
def write(
    out: Out,
    sweep: Annotated[
        Path | None,
        typer.Argument(metavar="[SWEEP.yaml]", help="Needed only if the sweep has not been run."),
    ] = None,
    sheet: Annotated[
        Path,
        typer.Option(metavar="FILE", help="An .html page to label in, or a .csv spreadsheet."),
    ] = Path("review.csv"),
    of: Annotated[
        Literal["pairs", "responses"] | None,
        typer.Option(
            help="What to label.",
            show_default="responses for a pass/fail judge or one with criteria, and else pairs",
        ),
    ] = None,
    random: Annotated[
        int | None,
        typer.Option(
            min=0,
            help="Rows to sample at random.",
            show_default="100 pairs, or 100 responses of each model",
        ),
    ] = None,
    disputed: Annotated[
        int, typer.Option(min=0, help="Pairs on which only a related judge prefers a model.")
    ] = 20,
    show: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column of the items to show; may be repeated."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the random sample.")] = 0,
) -> None:
    """Write a blinded, shuffled sheet, to fill in with a browser or a spreadsheet program."""
    from voirdire.pipeline.inputs import SweepInputs
    from voirdire.pipeline.review import build_sheet, review_data, stored_sweep, what_is_settled
    from voirdire.pipeline.review_labels import PAGE_SUFFIXES, ReviewKey
    from voirdire.pipeline.review_page import render_page
    from voirdire.pipeline.review_responses import (
        build_response_sheet,
        form_of,
        suits_responses,
    )
    from voirdire.pipeline.review_sample import Sampler
    from voirdire.store.storage import Storage

    if sheet.exists():
        raise InputError(f"{sheet} exists, and may hold someone's labels. Give another --sheet.")
    if not (in_cells := sheet.suffix.lower() == ".csv") and (
        sheet.suffix.lower() not in PAGE_SUFFIXES
    ):
        raise InputError(
            f"--sheet {sheet}: the name must end in .html for a page, or .csv for a spreadsheet."
        )
    folder = Storage(out)
    inputs = SweepInputs.read(sweep) if sweep else None
    data = review_data(folder, inputs)
    form = form_of(data, inputs.sweep if inputs else stored_sweep(folder))
    of = of or ("responses" if form and suits_responses(data, form, inputs) else "pairs")
    if of != "responses":
        sampler = Sampler(data, seed, unjudged_too=bool(sweep))
        size = 100 if random is None else random
        built = build_sheet(sampler, size, disputed, show or (), in_cells=in_cells)
    elif form:
        built = build_response_sheet(data, form, seed, random, show or (), in_cells=in_cells)
    else:
        raise InputError(f"--of responses: {out} has no scores, so there is no scale to label on.")
    if not built.cases:
        raise InputError(
            f"there is no {built.subject[:-1]} to review: {out} has no texts of judged responses. "
            "If the sweep has candidates answer the items, run it first. With `analyze`, give "
            "--responses."
        )
    key = ReviewKey.read(folder)
    key.add_sheet(built)
    key.write(folder)
    Storage(sheet.parent).write(sheet.name, built.as_csv() if in_cells else render_page(built))
    picked = Counter(case["picked"] for case in built.cases.values())
    also = f" and {picked['disputed']:,} disputed" * (of != "responses")
    say(f"{sheet} has {picked['random']:,} random{also} {built.subject}.")
    for sentence in what_is_settled(data):
        say(sentence)
    how = ", and read the copies" if in_cells else " to open in a browser. Read the files they save"
    say(f"Give each person a copy{how} back with `voirdire review read`.")
    for note in built.warnings():
        warn(note)


@review.command()
def read(
    sheets: Annotated[
        list[str],
        typer.Argument(metavar="SHEET...", help="Filled-in sheets, or files saved from a page."),
    ],
    out: Out,
    labels: Annotated[
        Path, typer.Option(metavar="FILE", help="The .csv or .jsonl to write.")
    ] = Path("labels.csv"),
) -> None:
    """Turn filled-in sheets into a labels table. Disputed pairs go in a file of their own."""
    from voirdire.pipeline.review import review_data, what_is_settled
    from voirdire.pipeline.review_labels import ReviewKey, read_sheets
    from voirdire.report.formatting import count
    from voirdire.store.storage import Storage

    key = ReviewKey.read(folder := Storage(out))
    entries, warnings = read_sheets(sheets, key, folder)
    rows = sorted(_for_file(entries, key), key=lambda row: [str(cell) for cell in row.values()])
    if not rows:
        raise InputError("no row of the sheets has a label. Check that they were saved.")
    files = {"random": labels, "disputed": labels.with_stem(f"{labels.stem}-disputed")}
    if len({tuple(row) for row in rows}) > 1:
        raise InputError("the sheets ask different kinds of question. Read each kind apart.")
    subject = "pairs" if "winner" in rows[0] else "responses"
    groups = {picked: [row for row in rows if row["picked"] == picked] for picked in files}
    contents = {kind: _labels_file(files[kind], group) for kind, group in groups.items() if group}
    for kind, content in contents.items():
        if (path := files[kind]).exists() and (path.is_dir() or path.read_bytes() != content):
            raise InputError(f"{path} exists. Remove it, or give another --labels.")
    for kind, content in contents.items():
        if not files[kind].exists():
            Storage(files[kind].parent).write(files[kind].name, content)
        say(f"{files[kind]} has {len(groups[kind]):,} labels of {kind} {subject}.")
    people = {entry.person: entry.annotator for entry in entries if entry.annotator}
    for person, name in sorted(people.items()):
        own = [entry for entry in entries if entry.person == person]
        say(f"{name} labelled {sum(bool(e.answers) for e in own):,} of {count(len(own), 'case')}.")
    key.add_answers(entries)
    key.write(folder)
    # A sheet can be written and read before anything is judged.
    with suppress(InputError):
        for sentence in what_is_settled(review_data(folder, None)):
            say(sentence)
    if "random" in contents:
        say(f"Give {labels} to `analyze` as --labels, or to the sweep as `labels`.")
    if "disputed" in contents:
        warn(
            "Disputed pairs were picked by the judges' votes, so they are for reading. As labels, "
            "they are set aside."
        )
    for warning in warnings:
        warn(warning)


def _for_file(entries: list["Entry"], key: "ReviewKey") -> Iterator[dict[str, Any]]:
    """A score is marked as rising with quality, whichever way the judge's own scale runs."""
    has_names = any(entry.annotator for entry in entries)
    for entry in entries:
        for answer in entry.answers:
            row = key.label_row(entry.code, answer)
            if key.case(entry.code).get("pass_fail"):
                row["score"] = "pass" if row["score"] else "fail"
            elif "score" in row:
                row["higher_is_better"] = "true"
            yield row | ({"annotator": entry.annotator} if has_names else {})


def _labels_file(path: Path, rows: list[dict[str, Any]]) -> bytes:
    """Returns the content of a labels table, in the format that the file's suffix names."""
    from voirdire.tables.write_csv import csv_bytes, escape_cell

    if path.suffix.lower() == ".jsonl":
        return "".join(f"{json.dumps(row)}\n" for row in rows).encode()
    if path.suffix.lower() != ".csv":
        raise InputError(f"--labels {path}: the name must end in .csv or .jsonl.")
    # These are matched with the judged tables, so they cannot take an apostrophe.
    names = (row[c] for row in rows for c in row if row[c] and c not in ("score", "annotator"))
    if formula := next((cell for cell in names if escape_cell(cell) != cell), None):
        raise InputError(
            f"--labels {path}: a spreadsheet would take the name {formula!r} for a formula. "
            "Give a file name that ends in .jsonl."
        )
    return csv_bytes(list(rows[0]), [list(row.values()) for row in rows])
