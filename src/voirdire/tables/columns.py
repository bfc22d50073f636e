"""Which table a file holds, judging by its columns."""

from difflib import get_close_matches

from voirdire.errors import InputError
from voirdire.tables.cells import is_number, parse_ids
from voirdire.tables.raw_table import RawTable, short_repr
from voirdire.tables.schema import COLUMNS, REQUIRED, REQUIRED_ON_RESPONSES, TableName


def table_of(raw: RawTable) -> TableName | None:
    # Scores with no judge may be a judge's or people's, which the columns cannot tell.
    is_unclear = labels_responses(raw) and (raw.has("score") or raw.has("text"))
    kinds = (kind for kind in REQUIRED if kind != "labels" or not is_unclear)
    return next((kind for kind in kinds if not missing_columns(raw, kind)), None)


def labels_responses(raw: RawTable) -> bool:
    """Whether, as labels, the file would be about single responses and not about pairs."""
    on_pairs = any(map(raw.has, ("first", "second", "winner")))
    return not on_pairs and any(map(raw.has, ("score", "correct")))


def missing_columns(raw: RawTable, kind: TableName) -> list[str]:
    if kind == "labels" and labels_responses(raw):
        return [name for name in REQUIRED_ON_RESPONSES[:-1] if not raw.has(name)]
    missing = [name for name in REQUIRED[kind] if not raw.has(name)]
    if kind == "judgments" and raw.has("p_first", "p_second"):
        return [name for name in missing if name != "winner"]
    if kind == "items" and raw.has("messages"):
        return [name for name in missing if name != "prompt"]
    return missing


def check_columns(raw: RawTable, kind: TableName) -> None:
    if not (missing := missing_columns(raw, kind)):
        if kind in ("judgments", "scores", "labels"):
            check_unweighted(raw)
        return
    wanted = ", ".join(f"`{name}`" for name in missing)
    if missing[-1] == "winner" and kind == "judgments":
        wanted += " (or `p_first` and `p_second`)"
    headers = ", ".join(map(short_repr, raw.headers[:20]))
    spare = [header for header in raw.headers if header.lower() not in COLUMNS]
    yours = next(iter(get_close_matches(missing[0], spare, n=1)), "YOUR_NAME")
    fix = f"Rename yours, or map it with `columns: {{{missing[0]}: {yours}}}`."
    if kind == "labels" and {"first", "second", "winner"} <= {*missing}:
        wanted += ", or `model` and `score` if they are on single responses"
        fix = "Name the column that holds them, as in --column labels.score=YOUR_NAME."
    elif missing == ["judge"]:
        fix = "If one judge gave them all, name it with --judge. If people did, use --labels."
    elif missing == ["model"]:
        fix = "If one model wrote all the responses, name it with --model."
    elif missing == ["judge", "model"]:
        fix = "If there is one of each, name them with --judge and --model."
    elif other := table_of(raw):
        fix = f"If it holds {other}, give it as {other}. Otherwise add what is missing."
    raise InputError(
        f"{raw.name}: {kind} need the column{'s' * (len(missing) > 1)} {wanted}. "
        f"It has {headers or 'none'}. {fix}"
    )


def check_unweighted(raw: RawTable) -> None:
    for name in filter(raw.has, ("weight", "sample_weight", "row_weight")):
        cells = parse_ids(raw, name).drop_null().unique().to_pylist()
        if len({float(cell) if is_number(cell) else cell for cell in cells}) > 1:
            raise InputError(
                f"{raw.name}: `{name}` gives some rows more weight than others, but every row "
                "counts once here. To analyse them unweighted, remove or rename the column."
            )
