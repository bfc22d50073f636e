"""`voirdire review`: writes a sheet for people to label, and reads their labels back."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from voirdire.cli.terminal import say, warn
from voirdire.errors import InputError

if TYPE_CHECKING:
    from voirdire.pipeline.review import Label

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
    sheet: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")] = Path(
        "review.csv"
    ),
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
    """Write a blinded, shuffled sheet, to fill in with any spreadsheet program."""
    from voirdire.pipeline.inputs import SweepInputs
    from voirdire.pipeline.review import build_sheet, review_data, what_is_settled
    from voirdire.pipeline.review_responses import (
        build_response_sheet,
        form_of,
        suits_responses,
    )
    from voirdire.pipeline.review_sample import Sampler
    from voirdire.store.storage import Storage

    if sheet.exists():
        raise InputError(f"{sheet} exists, and may hold someone's labels. Give another --sheet.")
    if sheet.suffix.lower() != ".csv":
        raise InputError(f"--sheet {sheet}: the sheet is CSV, so its name must end in .csv.")
    folder = Storage(out)
    inputs = SweepInputs.read(sweep) if sweep else None
    data = review_data(folder, inputs)
    form = form_of(data, inputs.sweep if inputs else None)
    of = of or ("responses" if form and suits_responses(data, form, inputs) else "pairs")
    if of != "responses":
        sampler = Sampler(data, seed, unjudged_too=bool(sweep))
        built = build_sheet(sampler, 100 if random is None else random, disputed, show or ())
    elif form:
        built = build_response_sheet(data, form, seed, random, show or ())
    else:
        raise InputError(f"--of responses: {out} has no scores, so there is no scale to label on.")
    if not built.cases:
        raise InputError(
            f"there is no {built.subject[:-1]} to review: {out} has no texts of judged responses. "
            "If the sweep has candidates answer the items, run it first. With `analyze`, give "
            "--responses."
        )
    built.store_key(folder)
    Storage(sheet.parent).write(sheet.name, built.content)
    picked = Counter(case["picked"] for case in built.cases.values())
    also = f" and {picked['disputed']:,} disputed" * (of != "responses")
    say(f"{sheet} has {picked['random']:,} random{also} {built.subject}.")
    for sentence in what_is_settled(data):
        say(sentence)
    say("Give each person a copy, and read the copies back with `voirdire review read`.")
    for note in built.notes:
        warn(note)


@review.command()
def read(
    sheets: Annotated[list[str], typer.Argument(metavar="SHEET...", help="The filled-in sheets.")],
    out: Out,
    labels: Annotated[
        Path, typer.Option(metavar="FILE", help="The .csv or .jsonl to write.")
    ] = Path("labels.csv"),
) -> None:
    """Turn filled-in sheets into a labels table. Disputed pairs go in a file of their own."""
    from voirdire.pipeline.review import read_sheets, review_data, store_labels, what_is_settled
    from voirdire.store.storage import Storage

    labelled, blank = read_sheets(sheets, folder := Storage(out))
    if not labelled:
        raise InputError("no row of the sheets has a label. Check that they were saved.")
    files = {"random": labels, "disputed": labels.with_stem(f"{labels.stem}-disputed")}
    rows = sorted(map(_for_file, labelled), key=lambda row: [str(cell) for cell in row.values()])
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
    store_labels(folder, labelled)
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
    if blank:
        warn(f"{blank:,} rows have no label yet.")


def _for_file(label: "Label") -> dict[str, Any]:
    """A score is marked as rising with quality, whichever way the judge's own scale runs."""
    if "score" not in (row := label.row):
        return row
    if label.pass_fail:
        return row | {"score": "pass" if row["score"] else "fail"}
    return row | {"higher_is_better": "true"}


def _labels_file(path: Path, rows: list[dict[str, Any]]) -> bytes:
    """Returns the content of a labels table, in the format that the file's suffix names."""
    from voirdire.tables.write_csv import csv_bytes, escape_cell

    if path.suffix.lower() == ".jsonl":
        return "".join(f"{json.dumps(row)}\n" for row in rows).encode()
    if path.suffix.lower() != ".csv":
        raise InputError(f"--labels {path}: the name must end in .csv or .jsonl.")
    names = (cell for row in rows for column, cell in row.items() if cell and column != "score")
    if formula := next((cell for cell in names if escape_cell(cell) != cell), None):
        raise InputError(
            f"--labels {path}: a spreadsheet would take the name {formula!r} for a formula. "
            "Give a file name that ends in .jsonl."
        )
    return csv_bytes(list(rows[0]), [list(row.values()) for row in rows])
