"""`voirdire show`: the requests and replies behind a sweep's figures."""

import json
from typing import Annotated, Literal

import typer

from voirdire.cli.terminal import warn

_DEFAULT_LIMIT = 20


def _only(metavar: str, what: str) -> object:
    return typer.Option(metavar=metavar, help=f"Only {what}.")


def show(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The --out of `voirdire run`.")],
    item: Annotated[str | None, _only("ID", "this item")] = None,
    judge: Annotated[str | None, _only("NAME", "calls to this model")] = None,
    status: Annotated[
        str | None, _only("NAME", "this status, such as `unparsed`; `failed` is any but `ok`")
    ] = None,
    disagrees_with: Annotated[
        Literal["labels", "judges", "order"] | None,
        typer.Option(
            help="Only verdicts that differ from the labels, from the other judges', or "
            "from the same judge's in the other order."
        ),
    ] = None,
    candidate: Annotated[str | None, _only("NAME", "calls about this candidate")] = None,
    criterion: Annotated[str | None, _only("NAME", "this criterion's verdicts")] = None,
    dataset: Annotated[str | None, _only("NAME", "this dataset")] = None,
    stage: Annotated[str | None, _only("NAME", "this stage, such as `judge` or `answer`")] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=1, help="The most calls to show.", show_default="20; all with --item or --json"
        ),
    ] = None,
    brief: Annotated[bool, typer.Option("--brief", help="Leave out the requests.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON line a call.")] = False,
) -> None:
    """Show a sweep's requests, the whole replies, and how they were read. Needs no key."""
    from voirdire.cli.transcript import print_transcripts
    from voirdire.pipeline.transcripts import Selection, read_transcripts

    selection = Selection(item, dataset, stage, judge, candidate, status, disagrees_with, criterion)
    limit = limit or (None if item is not None or as_json else _DEFAULT_LIMIT)
    transcripts, total = read_transcripts(folder, selection, limit)
    if as_json:
        for transcript in transcripts:
            typer.echo(json.dumps(transcript))
    else:
        print_transcripts(transcripts, requests=not brief)
    if not total:
        warn("No call meets these conditions.")
    elif total > len(transcripts):
        warn(f"These are the first {len(transcripts):,} of {total:,} calls. --limit shows more.")
