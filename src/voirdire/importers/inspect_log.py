"""The parts of an Inspect log that are imported. Everything else is dropped as it is read."""

from typing import Any

from pydantic import AliasPath, BaseModel, Field

from voirdire.importers.context import get_nested
from voirdire.tables.messages import render


class Scorer(BaseModel):
    options: dict[str, Any] | None = None


class Spec(BaseModel):
    task: str
    model: str
    model_roles: dict[str, Any] | None = None
    scorers: list[Scorer] | None = None


class PublishedScore(BaseModel):
    name: str
    scorer: str | None = None
    params: dict[str, Any] | None = None
    metrics: dict[str, Any] = {}


class Header(BaseModel):
    spec: Spec = Field(alias="eval")
    status: str | None
    published: list[PublishedScore] = Field([], validation_alias=AliasPath("results", "scores"))


class Score(BaseModel):
    value: Any = None
    explanation: str | None = None
    votes: list[Any] | None = Field(None, validation_alias=AliasPath("metadata", "panel", "votes"))

    def parts(self) -> dict[str, Any]:
        """Return the named parts of the value. A plain value is one part with an empty name."""
        # Older logs record an unreadable grade as incorrect.
        if (self.explanation or "").startswith("Grade not found in model output"):
            return {"": None}
        if isinstance(self.value, list):
            return {str(number): part for number, part in enumerate(self.value, 1)}
        return self.value if isinstance(self.value, dict) else {"": self.value}


class Message(BaseModel):
    role: str
    content: Any = None


class Event(BaseModel):
    event: str
    type: Any = None
    name: Any = None
    model: Any = None


class Sample(BaseModel):
    id: int | str
    epoch: int = 1
    input: str | list[Message]
    target: str | list[str] = ""
    reply: Any = Field(
        None, validation_alias=AliasPath("output", "choices", 0, "message", "content")
    )
    scores: dict[str, Score] | None = None
    events: list[Event] = []
    attachments: dict[str, str] = {}

    def item(self) -> str:
        return str(self.id) if self.epoch == 1 else f"{self.id}/epoch-{self.epoch}"

    def prompt(self) -> str | None:
        if isinstance(self.input, str):
            return self.text(self.input)
        return render([{"role": m.role, "content": self.text(m.content) or ""} for m in self.input])

    def text(self, content: Any) -> str | None:
        """Return the text of a string or of content blocks, with any attachment in its place."""
        if isinstance(content, list):
            texts = (self.text(get_nested(block, "text")) for block in content)
            return "\n".join(text for text in texts if text is not None)
        if isinstance(content, str) and content.startswith("attachment://"):
            return self.attachments.get(content.removeprefix("attachment://"))
        return content if isinstance(content, str) else None

    def calls_by_scorers(self) -> set[tuple[str, str]]:
        """Return each scorer with each model that it called."""
        calls, scorer = set(), None
        for event in self.events:
            # Scorers run last and in turn, each in a span, or in a step in older logs.
            if event.type == "scorer":
                scorer = str(event.name)
            elif scorer and event.event == "model":
                calls.add((scorer, str(event.model)))
        return calls
