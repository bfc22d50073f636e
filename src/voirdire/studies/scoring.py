"""The scoring stage, in which each judge rates each response alone."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pyarrow as pa

from voirdire.engine.stage import ParsedReply, Stage
from voirdire.judging.item_responses import ItemResponses
from voirdire.judging.judges import Judge
from voirdire.providers.call import Prompt, Reply
from voirdire.tables.schema import SCHEMAS


class ScoreStage(Stage):
    name = "score"
    fields: ClassVar = {"score": float}

    def __init__(self, responses: ItemResponses, judges: Sequence[Judge]) -> None:
        wanted = np.repeat((responses.response >= 0)[:, :, None], len(judges), axis=2)
        self._item, self._model, self.target_of = (k.astype(np.int32) for k in np.nonzero(wanted))
        self.item_responses, self.judges = responses, judges
        self.targets = [judge.target for judge in judges]
        names = [target.model for target in self.targets]
        self.rows = responses.stage_rows(
            self._item, judge=(self.target_of, names), model=(self._model, responses.candidates)
        )

    def prompt(self, row: int) -> Prompt:
        judge = self.judges[self.target_of.item(row)]
        return judge.request(self.item_responses, self._item.item(row), response=self._text(row))

    def parse(self, row: int, reply: Reply) -> ParsedReply | str:
        return self.judges[self.target_of.item(row)].reader.read(reply, [self._text(row)])

    def protocol(self, target_index: int) -> str:
        return self.judges[target_index].protocol

    def _text(self, row: int) -> str:
        return self.item_responses.text(self._item.item(row), self._model.item(row))


def as_scores(table: pa.Table) -> pa.Table:
    """Convert a scoring stage's table to the scores schema."""
    return table.select(SCHEMAS["scores"].names).cast(SCHEMAS["scores"])
