"""AlpacaEval's outputs and annotations. They have no ids: an item is its instruction."""

import math
import random
from pathlib import PurePath

from voirdire.importers.context import ImportContext, Importer, lacks
from voirdire.tables.cells import parse_floats, parse_ids, parse_texts
from voirdire.tables.raw_table import RawTable

_STOCK_NAMES = ("annotation", "model_outputs")


def read_outputs(file: ImportContext) -> None:
    # A copy of the reference's outputs lies beside the results of every model.
    is_copy = PurePath(file.source.name).name.startswith("reference_outputs")
    unnamed = "reference" if is_copy else _name_from_path(file.source, "")
    models = _models(file, "generator", unnamed)
    for (row, output), item in zip(file.read("output"), _items(file), strict=True):
        if is_copy:
            file.add_derived("responses", row, False, item=item, model=models[row], text=output)
        else:
            file.add("responses", row, item=item, model=models[row], text=output)


def read_annotations(file: ImportContext) -> None:
    raw = file.source
    by_people = raw.has("annotator_index") and not raw.has("annotator")
    judges = ["human"] * raw.length if by_people else _judges(file)
    ones = _models(file, "generator_1", "reference")
    column = "generator_2" if raw.has("generator_2") or not raw.has("generator") else "generator"
    twos = _models(file, column, _name_from_path(raw, judges[0] if judges else ""))
    rows = zip(file.read("output_1", "output_2"), _items(file), _instructions(raw), strict=True)
    preferences = parse_floats(raw, "preference").tolist()
    for (row, output_1, output_2), item, instruction in rows:
        one, two = ones[row], twos[row]
        judged = not file.is_same_model(one, two)
        file.add_derived("responses", row, judged, item=item, model=one, text=output_1)
        file.add_derived("responses", row, judged, item=item, model=two, text=output_2)
        p_one, p_tie, p_two = _probabilities(raw, row, preferences[row])
        if judges[row].lower() in ("human", "humans"):
            winner = "first" if p_one > p_two else "second" if p_two > p_one else "tie"
            label = None if math.isnan(p_one) else winner
            file.add("labels", row, item=item, first=one, second=two, winner=label)
            continue
        if _was_switched(instruction):
            one, two, p_one, p_two = two, one, p_two, p_one
        vote = {"p_first": p_one, "p_tie": p_tie, "p_second": p_two}
        # An annotator that is read by its logprobs stores an object here, and no words.
        said = file.cell("raw_completion", row)
        pair = {"first": one, "second": two, "reasoning": said if isinstance(said, str) else None}
        file.add("judgments", row, item=item, judge=judges[row], **pair, **vote)
    if not by_people:
        file.notes.append(
            "AlpacaEval judges one order and does not record which. It was worked out from "
            "AlpacaEval's default seed; with another seed, figures on position do not hold."
        )


def _instructions(raw: RawTable) -> list[str]:
    parse_ids(raw, "instruction", required=True)
    return list(parse_texts(raw, "instruction").to_pylist())


def _items(file: ImportContext) -> list[str]:
    """Add each row's item, and return the ids. AlpacaEval's `dataset` is a category."""
    rows = zip(file.read("input", "dataset"), _instructions(file.source), strict=True)
    prompts = []
    for (row, extra, category), instruction in rows:
        prompts.append(f"{instruction}\n\n{extra}" if extra else instruction)
        file.add_derived("items", row, item=prompts[-1], prompt=prompts[-1], category=category)
    return prompts


def _judges(file: ImportContext) -> list[str]:
    if file.state.judge:
        return list(parse_ids(file.source, "annotator").fill_null(file.state.judge).to_pylist())
    return _models(file, "annotator", "annotator")


def _models(file: ImportContext, column: str, unnamed: str) -> list[str]:
    models = parse_ids(file.source, column)
    if models.null_count:
        file.notes.append(
            f"A model that AlpacaEval's files give no `{column}` is called {unnamed!r}. To give it "
            "its real name, list that under the model's `aliases`."
        )
    return list(models.fill_null(unnamed).to_pylist())


def _name_from_path(raw: RawTable, annotator: str) -> str:
    """AlpacaEval keeps a model's files in results/MODEL/ or results/MODEL/ANNOTATOR/."""
    path = PurePath(raw.name)
    stem = path.name.removesuffix(".gz").rpartition(".")[0] or path.name
    folders = [name for name in path.parts[:-1] if name != annotator]
    return folders[-1] if stem.startswith(_STOCK_NAMES) and folders else stem


def _probabilities(raw: RawTable, row: int, preference: float) -> tuple[float, float, float]:
    """Return the probabilities of output 1, a tie and output 2. All are NaN for a failure."""
    if math.isnan(preference) or preference == -1:
        return math.nan, math.nan, math.nan
    if preference in (0, 1.5):
        return 0.0, 1.0, 0.0
    if not 1 - 1e-6 <= preference <= 2 + 1e-6:
        raise raw.error(
            row,
            f"`preference` is {preference:g}. It must lie between 1 and 2, "
            "or be 0 for a tie, or be -1 or empty for a failure.",
        )
    p_two = min(max(preference - 1, 0.0), 1.0)
    return 1 - p_two, 0.0, p_two


def _was_switched(instruction: str) -> bool:
    """Whether output 2 was shown first: AlpacaEval seeds that draw with the instruction."""
    return random.Random(f"is_switched_outputs{instruction}0").choices([False, True])[0]


IMPORTERS = (
    Importer("judgments", ("instruction", "output_1", "output_2", "preference"), read_annotations),
    Importer("responses", ("instruction", "output"), read_outputs, lacks("model", "item")),
)
