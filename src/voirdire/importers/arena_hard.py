"""Arena-Hard's files. Its old questions and answers are in MT-Bench's format."""

from typing import Any

from voirdire.importers.context import ImportContext, Importer, get_nested, lacks
from voirdire.importers.conversation import as_list, messages_by_role, transcript
from voirdire.tables.raw_table import short_repr

_OLD_BASELINE = "gpt-4-0314"
_OLD_WEIGHTS = {"A>>B": 3, "A>B": 1, "A=B": 1, "B>A": 1, "B>>A": 3}


def read_questions(file: ImportContext) -> None:
    items = file.ids("uid")
    for row, prompt, category in file.read("prompt", "category"):
        file.add("items", row, item=items[row], prompt=prompt, category=category)


def read_answers(file: ImportContext) -> None:
    items, models = file.ids("uid"), file.ids("model")
    for row, messages in file.read("messages"):
        last = as_list(messages)[-1:]
        text = None if messages_by_role("user", last) else transcript(last)
        file.add("responses", row, item=items[row], model=models[row], text=text)
        prompt = transcript(messages_by_role("user", messages))
        file.add_derived("items", row, item=items[row], prompt=prompt)


def read_judgments(file: ImportContext) -> None:
    """The baseline is shown first in the first game, and second in the other."""
    raw = file.source
    items = file.ids("uid" if raw.has("uid") else "question_id")
    models, judges = file.ids("model"), file.ids("judge")
    if raw.has("baseline"):
        baselines = file.ids("baseline")
    else:
        baselines = [_OLD_BASELINE] * raw.length
        file.notes.append(
            f"Old Arena-Hard judgments name no baseline, so it is called {_OLD_BASELINE}, "
            "as in v0.1. If yours was another model, list that name under its `aliases`."
        )
    for row, cell, category in file.read("games", "category"):
        games, pair = as_list(cell), (baselines[row], models[row])
        if len(games) > 2 or not all(game is None or isinstance(game, dict) for game in games):
            raise raw.error(row, f"`games` is {short_repr(cell)}. It must list one or two games.")
        games = games or [None, None]
        weights = _weights([get_nested(game, "score") for game in games], is_old=not raw.has("uid"))
        for game, weight, (first, second) in zip(games, weights, (pair, pair[::-1]), strict=False):
            vote = {"first": first, "second": second, "winner": get_nested(game, "score")}
            vote |= {"status": "error" if game is None else None, "weight": weight}
            vote["reasoning"] = get_nested(game, "judgment", "answer") or get_nested(
                game, "judgment"
            )
            file.add("judgments", row, item=items[row], judge=judges[row], **vote)
        if category:
            file.add_derived("items", row, item=items[row], category=category)


def _weights(scores: list[Any], is_old: bool) -> list[int]:
    """Return how many games Arena-Hard's own score counts for each verdict on one question."""
    if is_old:
        return [_OLD_WEIGHTS.get(str(score), 0) for score in scores]
    if None in scores:
        return [0] * len(scores)
    return [3 if ">>" in str(score) or "<<" in str(score) else 1 for score in scores]


IMPORTERS = (
    Importer("judgments", ("uid", "model", "judge", "games"), read_judgments),
    Importer("judgments", ("question_id", "model", "judge", "games"), read_judgments),
    Importer("responses", ("uid", "model", "messages"), read_answers),
    Importer("items", ("uid", "prompt"), read_questions, lacks("model", "model_a", "judge")),
)
