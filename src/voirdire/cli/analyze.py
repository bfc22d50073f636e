"""`voirdire analyze`: the statistics on existing tables."""

from typing import Annotated

import typer

import voirdire
from voirdire.cli.fail_on import FailOn, enforce_gates
from voirdire.cli.load_progress import load_progress
from voirdire.cli.options import Columns, DataFiles, Judge, Model, column_mapping, layout_hints
from voirdire.cli.summary import print_summary
from voirdire.cli.terminal import say
from voirdire.engine.memory import reuse_freed_arrays
from voirdire.errors import InputError


def _files(what: str) -> object:
    return typer.Option(
        metavar="FILE", help=f"{what} A file, folder, glob or URL; may be repeated."
    )


def analyze(
    out: Annotated[str, typer.Option(metavar="DIR", help="The folder for the report.")],
    data: DataFiles = None,
    judgments: Annotated[list[str] | None, _files("Verdicts on pairs of responses.")] = None,
    scores: Annotated[list[str] | None, _files("Scores of single responses.")] = None,
    labels: Annotated[
        list[str] | None, _files("Ground truth on pairs or on single responses, such as people's.")
    ] = None,
    responses: Annotated[list[str] | None, _files("The responses' texts.")] = None,
    items: Annotated[list[str] | None, _files("The prompts and their categories.")] = None,
    models: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="The lineage: a file with `models:`, or a sweep file.",
            show_default="the folder's models.yaml",
        ),
    ] = None,
    judge: Judge = None,
    model: Model = None,
    column: Columns = None,
    seed: Annotated[
        int | None, typer.Option(help="The bootstrap's seed. Default: the sweep file's, or 0.")
    ] = None,
    resamples: Annotated[
        int | None, typer.Option(help="Bootstrap resamples. Default: the sweep file's, or 2000.")
    ] = None,
    classifier: Annotated[
        bool,
        typer.Option(
            "--classifier",
            help="Also classify responses by author. Needs voirdire[classifier].",
        ),
    ] = False,
    no_texts: Annotated[
        bool,
        typer.Option("--no-texts", help="Write none of your texts, so the folder can be shared."),
    ] = False,
    fail_on: FailOn = None,
) -> None:
    """Audit the judges behind judgments or scores that you already have. Needs no keys."""
    if not (data or judgments or scores):
        raise InputError("there is nothing to analyse. Give a file, or --judgments or --scores.")
    tables = {"judgments": judgments, "scores": scores, "labels": labels, "responses": responses}
    given = {"": data, **tables, "items": items, "models": models, "judge": judge, "model": model}
    reuse_freed_arrays()
    with (
        load_progress() as progress,
        layout_hints("analyze", given | {"column": column, "out": out}),
    ):
        report = voirdire.analyze(
            judgments,
            scores=scores,
            labels=labels,
            responses=responses,
            items=items,
            data=data,
            judge=judge,
            model=model,
            models=models,
            columns=column_mapping(column),
            seed=seed,
            resamples=resamples,
            out=out,
            classifier=classifier,
            texts=not no_texts,
            progress=progress,
        )
    print_summary(report)
    say(f"\nThe full report is in {out}")
    enforce_gates(report, fail_on)
