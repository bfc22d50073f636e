"""The pairwise judging stage, which turns pairs into prompts and replies into judgments."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pyarrow as pa

from voirdire.engine.stage import ParsedReply, Stage
from voirdire.judging.item_responses import ItemResponses
from voirdire.judging.judges import Judge
from voirdire.judging.judgment_plan import JudgmentPlan
from voirdire.providers.call import Prompt, Reply
from voirdire.tables.schema import SCHEMAS


class JudgeStage(Stage):
    """Shows each judge two responses, without the candidates' names."""

    fields: ClassVar = {"p_first": float, "p_tie": float, "p_second": float}

    def __init__(
        self, name: str, responses: ItemResponses, pairs: JudgmentPlan, judges: Sequence[Judge]
    ) -> None:
        self.name, self.item_responses, self.pairs, self.judges = name, responses, pairs, judges
        self.targets, self.target_of = [judge.target for judge in judges], pairs.judge
        self._latest: tuple[object, Prompt] = (None, "")
        self.rows = responses.stage_rows(
            pairs.item,
            judge=(pairs.judge, [target.model for target in self.targets]),
            first=(pairs.first, responses.candidates),
            second=(pairs.second, responses.candidates),
        )

    def prompt(self, row: int) -> Prompt:
        pairs = self.pairs
        item, judge = pairs.item.item(row), self.judges[pairs.judge.item(row)]
        # Neighbouring rows show one pair to several judges, mostly in the same words.
        case = (item, pairs.first.item(row), pairs.second.item(row), judge.template, judge.system)
        seen, prompt = self._latest
        if case != seen:
            first, second = self._texts(row)
            prompt = judge.request(self.item_responses, item, first=first, second=second)
            self._latest = (case, prompt)
        return prompt

    def parse(self, row: int, reply: Reply) -> ParsedReply | str:
        quoted = self._texts(row) if len(reply.text) > 1 else ()
        return self.judges[self.pairs.judge.item(row)].reader.read(reply, quoted)

    def protocol(self, target_index: int) -> str:
        return self.judges[target_index].protocol

    def _texts(self, row: int) -> tuple[str, str]:
        pairs, item = self.pairs, self.pairs.item.item(row)
        shown = (pairs.first.item(row), pairs.second.item(row))
        return self.item_responses.text(item, shown[0]), self.item_responses.text(item, shown[1])


def as_judgments(table: pa.Table) -> pa.Table:
    """Convert a judging stage's table to the judgments schema."""
    first, tie, second = (table[name].to_numpy() for name in JudgeStage.fields)
    likeliest = np.select(
        [first > np.maximum(second, tie), second > np.maximum(first, tie)], [0, 1], 2
    )
    winner = pa.array(["first", "second", "tie"]).take(pa.array(likeliest, mask=np.isnan(first)))
    schema = SCHEMAS["judgments"]
    return table.append_column("winner", winner).select(schema.names).cast(schema)
