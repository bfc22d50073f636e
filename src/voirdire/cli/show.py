"""`voirdire show`: the requests and replies behind a sweep's figures, and any report's cases."""

import json
from typing import Annotated, Literal

import typer

from voirdire.cli.terminal import warn
from voirdire.errors import InputError

_DEFAULT_LIMIT = 20


def _only(metavar: str, what: str) -> object:
    return typer.Option(metavar=metavar, help=f"Only {what}.")


def show(
    folder: Annotated[
        str,
        typer.Argument(
            metavar="DIR", help="The --out of `voirdire run` or, with --cases, of `analyze` too."
        ),
    ],
    cases: Annotated[
        bool, typer.Option("--cases", help="Show the cases of which the report has a sample.")
    ] = False,
    kind: Annotated[
        str | None, _only("NAME", "cases of this kind, such as `false_pass` or `probe_flip`")
    ] = None,
    probe: Annotated[str | None, _only("NAME", "cases that this probe flipped")] = None,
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
        typer.Option(min=1, help="The most to show.", show_default="20; all with --item or --json"),
    ] = None,
    brief: Annotated[bool, typer.Option("--brief", help="Leave out the requests.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON line for each.")] = False,
) -> None:
    """Show a sweep's requests and whole replies, or the cases behind a report. Needs no key."""
    limit = limit or (None if item is not None or as_json else _DEFAULT_LIMIT)
    names = {"item": item, "dataset": dataset, "judge": judge, "candidate": candidate}
    if cases or kind or probe:
        if status or stage or disagrees_with:
            raise InputError(
                "--status, --stage and --disagrees-with choose among calls. To choose among cases, "
                "use --kind."
            )
        names |= {"criterion": criterion, "probe": probe}
        noun, total = "case", _show_cases(folder, kind, limit, names, brief=brief, as_json=as_json)
    else:
        from voirdire.cli.transcript import print_transcripts
        from voirdire.pipeline.transcripts import Selection, read_transcripts

        selection = Selection(
            **names, stage=stage, status=status, disagrees_with=disagrees_with, criterion=criterion
        )
        noun, (transcripts, total) = "call", read_transcripts(folder, selection, limit)
        if as_json:
            for transcript in transcripts:
                typer.echo(json.dumps(transcript))
        else:
            print_transcripts(transcripts, requests=not brief)
    if not total:
        warn(f"No {noun} meets these conditions.")
    elif limit and total > limit:
        warn(f"These are the first {limit:,} of {total:,} {noun}s. --limit shows more.")


def _show_cases(
    folder: str,
    kind: str | None,
    limit: int | None,
    names: dict[str, str | None],
    *,
    brief: bool,
    as_json: bool,
) -> int:
    """Print the cases, and return how many meet the conditions."""
    from voirdire.analysis.cases.selection import read_cases
    from voirdire.cli.cases import print_cases

    report, cases, total = read_cases(folder, kind, limit, **names)
    if as_json:
        for case in cases:
            typer.echo(json.dumps(case.model_dump()))
    else:
        print_cases(report, cases, texts=not brief)
    return total
