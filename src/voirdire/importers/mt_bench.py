"""MT-Bench's questions, answers and judgments. The old Arena-Hard shares the first two."""

from collections.abc import Iterator
from typing import Any

from voirdire.importers.context import ImportContext, Importer, get_nested
from voirdire.importers.conversation import as_list, transcript, turn_item
from voirdire.tables.cells import parse_floats
from voirdire.tables.raw_table import short_repr

MAX_TURNS = 100

_GAMES = (
    {"model_1": "first", "model_2": "second", "tie": "tie"},
    {"model_1": "second", "model_2": "first", "tie": "tie"},
)


def read_questions(file: ImportContext) -> None:
    questions = file.ids("question_id")
    for row, cell, category, reference in file.read("turns", "category", "reference"):
        turns = _turns(file, row, "turns", cell)
        shared = {"category": category, "unit": questions[row] if len(turns) > 1 else None}
        for turn in range(1, len(turns) + 1):
            item, prompt = turn_item(questions[row], turn), transcript(turns[:turn])
            answer = get_nested(as_list(reference), turn - 1)
            file.add("items", row, item=item, prompt=prompt, answer=answer, **shared)


def read_answers(file: ImportContext) -> None:
    questions, models = file.ids("question_id"), file.ids("model_id")
    for row, choices in file.read("choices"):
        turns = _turns(file, row, "choices[0].turns", get_nested(as_list(choices), 0, "turns"))
        for turn in range(1, len(turns) + 1):
            item, text = turn_item(questions[row], turn), transcript(turns[:turn])
            file.add("responses", row, item=item, model=models[row], text=text)


def read_pairs(file: ImportContext) -> None:
    """Read both games. Game 2 showed model_2 first, and its winner names a model, not a side."""
    for row, item, judge, (one, two) in _latest(file, "model_1", "model_2"):
        for game, (first, second) in enumerate([(one, two), (two, one)]):
            column = f"g{game + 1}_winner"
            cell = file.cell(column, row)
            word = str(cell or "").strip().lower()
            if word not in (*_GAMES[game], "error", ""):
                allowed = "model_1, model_2, tie or error"
                raise file.source.error(row, f"`{column}` is {short_repr(cell)}, not {allowed}.")
            vote = {"first": first, "second": second, "winner": _GAMES[game].get(word)}
            vote["reasoning"] = file.cell(f"g{game + 1}_judgment", row)
            file.add("judgments", row, item=item, judge=judge, **vote)


def read_scores(file: ImportContext) -> None:
    scores = parse_floats(file.source, "score").tolist()
    for row, item, judge, (model,) in _latest(file, "model"):
        score = None if scores[row] == -1 else scores[row]
        said = {"score": score, "reasoning": file.cell("judgment", row)}
        file.add("scores", row, item=item, judge=judge, model=model, **said)


def turn_numbers(file: ImportContext) -> list[int]:
    turns = parse_floats(file.source, "turn").tolist() if file.source.has("turn") else []
    for row, turn in enumerate(turns):
        if not (1 <= turn <= MAX_TURNS and turn.is_integer()):
            raise file.source.error(row, f"`turn` must be a whole number from 1 to {MAX_TURNS}.")
    return list(map(int, turns)) or [1] * file.source.length


def _latest(file: ImportContext, *columns: str) -> Iterator[tuple[int, str, str, list[str]]]:
    """Yield each judgment's row, item, judge and models. Of a re-run's rows, the last is used."""
    questions, turns = file.ids("question_id"), turn_numbers(file)
    models = list(zip(*map(file.ids, columns), strict=True))
    latest: dict[object, tuple[int, str, str, list[str]]] = {}
    for row, cell in file.read("judge"):
        judge, item = get_nested(as_list(cell), 0), turn_item(questions[row], turns[row])
        if not isinstance(judge, str):
            raise file.source.error(row, f"`judge` is {short_repr(cell)}. It must name a model.")
        latest[item, judge, frozenset(models[row])] = row, item, judge, list(models[row])
        file.add_derived("items", row, item=item, unit=questions[row])
    if replaced := file.source.length - len(latest):
        file.note(f"rows replaced by a later run of the same judgment: {replaced:,}.")
    yield from latest.values()


def _turns(file: ImportContext, row: int, name: str, cell: Any) -> list[Any]:
    turns = as_list(cell)
    if not 1 <= len(turns) <= MAX_TURNS:
        raise file.source.error(row, f"`{name}` must be a list of 1 to {MAX_TURNS} turns.")
    return turns


_PAIR_FIELDS = ("question_id", "model_1", "model_2", "judge", "g1_winner", "g2_winner")

IMPORTERS = (
    Importer("judgments", _PAIR_FIELDS, read_pairs),
    Importer("scores", ("question_id", "turn", "model", "judge", "score"), read_scores),
    Importer("responses", ("question_id", "model_id", "choices"), read_answers),
    Importer("items", ("question_id", "turns"), read_questions),
)
