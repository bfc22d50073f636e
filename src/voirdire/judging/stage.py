"""A judge as it is set up for one task, and the base class of the stages that call judges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from voirdire.config.sweep import Protocol
from voirdire.config.verdict_format import VerdictFormat
from voirdire.engine.stage import Stage
from voirdire.judging.item_responses import ItemResponses
from voirdire.judging.judgment_plan import JudgmentPlan
from voirdire.judging.template import Template
from voirdire.judging.verdict import ReplyReader
from voirdire.providers.call import Message, Prompt, Target

ITEM_PLACEHOLDERS = ("prompt", "answer")
_JSON_MODE_PARAMS = (
    "response_format",
    "response_mime_type",
    "response_schema",
    "response_json_schema",
)

Templates = Mapping[Protocol, Template]


class Setup(NamedTuple):
    """A judge's own `system`, `prompt` and `verdict` for one kind of judging, with files read."""

    system: Template | None
    prompt: Template | None
    verdict: VerdictFormat | None


@dataclass(frozen=True)
class Judge:
    """One model, set up for one task."""

    target: Target
    protocol: Protocol
    reader: ReplyReader[Any]
    template: Template
    system: Template | None = None

    @cached_property
    def item_fields(self) -> list[str]:
        """The placeholders that are filled from the item, such as `answer` or `item.rubric`."""
        return [*self.template.item_fields, *(self.system.item_fields if self.system else ())]

    def request(self, responses: ItemResponses, item: int, **shown: str) -> Prompt:
        """Return what the judge is sent about the `shown` responses to an item."""
        texts = responses.fields(item, (*ITEM_PLACEHOLDERS, *self.item_fields)) | shown
        text = self.template.fill(**texts)
        turns = responses.history[item] if responses.history else ()
        if self.system:
            turns = Message("system", self.system.fill(**texts)), *turns
        return (*turns, Message("user", text)) if turns else text

    def prefix_ends(self, responses: ItemResponses, item: int, **shown: str) -> list[int]:
        """Return where the first text of the item begins, and where each response does."""
        texts = responses.fields(item, (*ITEM_PLACEHOLDERS, *self.item_fields)) | shown
        system = self.system.fill(**texts) if self.system else ""
        starts = self.system.starts(**texts) if self.system else []
        offset = len(system)
        if responses.history and responses.history[item]:
            starts.append(("history", offset))
            offset += sum(len(turn.content) for turn in responses.history[item])
        starts += [(name, offset + place) for name, place in self.template.starts(**texts)]
        of_responses = [place for name, place in starts if name in shown]
        return sorted({starts[0][1], *of_responses[:2]})


class JudgingStage(Stage):
    """A stage in which each row shows one judge some of an item's responses."""

    pairs: JudgmentPlan | None = None
    """The pairs that it shows, if it shows pairs."""

    def __init__(self, name: str, responses: ItemResponses, judges: Sequence[Judge]) -> None:
        self.name, self.item_responses, self.judges = name, responses, judges
        self.targets = [judge.target for judge in judges]

    def protocol(self, target_index: int) -> str:
        return self.judges[target_index].protocol


def without_json_mode(target: Target) -> Target:
    """A JSON mode belongs to the judge's own prompt, and the built-in ones ask for text."""
    return replace(
        target, params={k: v for k, v in target.params.items() if k not in _JSON_MODE_PARAMS}
    )
