"""The answering stage, in which candidates respond to the items."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import orjson
import pyarrow as pa

from voirdire.config.sweep import Sweep
from voirdire.judging.item_responses import ItemResponses
from voirdire.judging.template import Template
from voirdire.providers.call import Message, Prompt, Target
from voirdire.studies.generation import TextStage
from voirdire.tables.keys import item_keys
from voirdire.tables.schema import SCHEMAS

OUTPUT_CAP, LIKELY_TOKENS = 2048, 400


def answerers(sweep: Sweep) -> list[str]:
    return [name for name in sweep.candidates if sweep.models[name].pool]


def answer_template(sweep: Sweep) -> Template:
    path = sweep.prompts.answer
    return Template.read(path, ("prompt",)) if path else Template("{prompt}")


class AnswerStage(TextStage):
    """Asks only for the responses that the datasets lack.

    A response that declines in its own words is kept: for some items it is the right one.
    """

    name = "answer"

    def __init__(
        self, responses: ItemResponses, targets: Sequence[Target], template: Template
    ) -> None:
        lacking = np.ones((len(responses.items), len(targets)), np.bool_)
        for target_index, target in enumerate(targets):
            if target.model in responses.candidates:
                candidate = responses.candidates.index(target.model)
                lacking[:, target_index] = responses.response[:, candidate] < 0
        self._item, self.target_of = (each.astype(np.int32) for each in np.nonzero(lacking))
        self.targets, self._template = targets, template
        self._items = replace(responses, texts=pa.array([], pa.large_string()))
        models = [target.model for target in targets]
        self.rows = responses.stage_rows(self._item, model=(self.target_of, models))

    def prompt(self, row: int) -> Prompt:
        """A conversation is sent as it is, with the template applied to its last user message."""
        item, template = self._item.item(row), self._template
        texts = self._items.fields(item, ("prompt", *template.item_fields))
        if not (conversation := self._items.field(item, "messages")):
            return template.fill(**texts)
        messages = [Message(each["role"], each["content"]) for each in orjson.loads(conversation)]
        for index in [k for k, each in enumerate(messages) if each.role == "user"][-1:]:
            content = template.fill(**texts | {"prompt": messages[index].content})
            messages[index] = Message("user", content)
        return tuple(messages)

    def likely_chars(self, row: int) -> int:
        return self.capped_chars(row, LIKELY_TOKENS)

    def responses(self, table: pa.Table) -> pa.Table:
        """Return a response for every row of this stage, with no text where `table` has none."""
        asked = self.rows.append_column("text", texts_for(self.rows, table))
        return asked.append_column("correct", pa.nulls(len(asked))).cast(SCHEMAS["responses"])


def response_keys(table: pa.Table) -> list[tuple[str, str, str]]:
    models = table["model"].to_pylist()
    return [(*key, model) for key, model in zip(item_keys(table), models, strict=True)]


def texts_for(responses: pa.Table, table: pa.Table) -> pa.ChunkedArray:
    """Return the text that `table` has for each of the responses, or null."""
    place = {key: row for row, key in enumerate(response_keys(table))}
    return table["text"].take(pa.array(map(place.get, response_keys(responses)), pa.int64()))
