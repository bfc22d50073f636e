"""The parts of an Inspect log that are imported. Everything else is dropped as it is read."""

import re
from collections import defaultdict
from itertools import takewhile
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from voirdire.importers.context import get_nested, nested_field
from voirdire.tables.messages import message_text, render

_SAME_SETTING = re.compile(r"seed|batch|cache.*|.*(retries|timeout|connections)")
"""The options that do not make a run another variant: they change how it is sent, or by chance."""
_GRADER_FAILURE = re.compile(
    r"(?=.*(grad|judg|scor|verdict))(?=.*(fail|err|time|pars|refus|invalid|missing|limit))"
    r"|(api.?)?error$|failed$|timeout$|rate.?limit",
    re.IGNORECASE,
)
"""The reasons that blame the grader or the scorer: Inspect's own two, and users' like them."""
_GRADE = re.compile(
    r"(?:(?<![^\W_])GRADE[\s*_`]{0,9}[:=\uff1a]|# [*_`]{0,9}GRADE[*_` \r]{0,9}\n)"
    r"[\s*_`\[(]{0,9}([a-z]*)",
    re.IGNORECASE,
)
_GRADE_WORDS = ("c", "p", "i", "correct", "partial", "incorrect")
_REPLY = ("output", "choices", 0, "message")


class Scorer(BaseModel):
    options: dict[str, Any] | None = None


class Spec(BaseModel):
    task: str
    task_version: Any = None
    task_args: dict[str, Any] | None = None
    dataset: Any = nested_field("dataset", "name")
    model: str
    model_args: dict[str, Any] | None = None
    model_generate_config: dict[str, Any] | None = None
    model_roles: dict[str, Any] | None = None
    config: dict[str, Any] | None = None
    scorers: list[Scorer] | None = None


class Step(BaseModel):
    solver: Any = None
    params: dict[str, Any] | None = None
    params_passed: dict[str, Any] | None = None


class PublishedScore(BaseModel):
    name: str
    scorer: str | None = None
    params: dict[str, Any] | None = None
    metrics: dict[str, Any] = {}


class Header(BaseModel):
    spec: Spec = Field(alias="eval")
    status: str | None
    steps: list[Step] | None = nested_field("plan", "steps")
    generate_config: dict[str, Any] | None = nested_field("plan", "config")
    published: list[PublishedScore] = nested_field("results", "scores", default=[])

    def settings(self) -> dict[str, Any]:
        """Return what decides how the evaluated model answers, besides the task's arguments."""
        spec, steps = self.spec, self.steps or []
        config = (spec.model_generate_config or {}) | (self.generate_config or {})
        # A step's defaults are left out, since they change with Inspect's version.
        passed = [
            step.params if step.params_passed is None else step.params_passed for step in steps
        ]
        return {
            # A list among a model's arguments is data, such as the replies of a mock.
            **{k: v for k, v in (spec.model_args or {}).items() if not isinstance(v, list)},
            **{k: v for k, v in config.items() if not _SAME_SETTING.fullmatch(k)},
            **{k: v for k, v in (spec.config or {}).items() if k.endswith("_limit")},
            "solver": "-".join(str(step.solver) for step in steps) or None,
            "solver_args": [each or {} for each in passed] or None,
            "task_version": spec.task_version,
        }


class Edit(BaseModel):
    """A score as its scorer gave it, or a later change to it."""

    value: Any = None
    explanation: str | None = None
    reason: Any = None
    votes: list[Any] | None = nested_field("metadata", "panel", "votes")
    decided_by: Any = nested_field("metadata", "decided_by")
    provenance: Any = None

    def grader_failed(self) -> bool:
        # Older logs record an unreadable grade as incorrect.
        is_unread = (self.explanation or "").startswith("Grade not found in model output")
        # A whole sentence is about the response, even if it mentions a judge and an error.
        reason = str(self.reason or "")[:200]
        return is_unread or (len(reason.split()) <= 3 and bool(_GRADER_FAILURE.match(reason)))


class Score(Edit):
    history: list[Edit] | None = None

    def original(self) -> Edit | None:
        """Return the score before any edit, or None if a person added it."""
        if not self.history:
            return self
        first, *edits = self.history
        return first if edits and not first.provenance else None


class Message(BaseModel):
    role: str
    content: Any = None
    tool_calls: Any = None


class Event(BaseModel):
    event: str
    type: Any = None
    name: Any = None
    model: Any = None
    error: Any = None
    reply: Any = nested_field(*_REPLY, "content")
    tool_calls: Any = nested_field(*_REPLY, "tool_calls")
    fallback: Any = nested_field("output", "fallback", "fallback_model")

    def served_by(self) -> str:
        """Return the model that was called, or the one to which its provider fell back."""
        called = str(self.model)
        return f"{called.rpartition('/')[0]}/{self.fallback}" if self.fallback else called


class Call(NamedTuple):
    """A scorer's call to a model, and the last `GRADE: X` in the reply."""

    model: str
    grade: str | None


class Sample(BaseModel):
    id: int | str
    epoch: int = 1
    input: str | list[Message]
    target: str | list[str] = ""
    reply: Any = nested_field(*_REPLY, "content")
    tool_calls: Any = nested_field(*_REPLY, "tool_calls")
    scores: dict[str, Score] | None = None
    events: list[Event] = []
    attachments: dict[str, str] = {}
    invalidation: Any = None
    error: Any = None

    def item(self) -> str:
        return str(self.id) if self.epoch == 1 else f"{self.id}/epoch-{self.epoch}"

    def prompt(self) -> str | None:
        if isinstance(self.input, str):
            return self.text(self.input)
        said = ((m.role, self.with_calls(m.content, m.tool_calls)) for m in self.input)
        return render([{"role": role, "content": text or ""} for role, text in said])

    def with_calls(self, content: Any, tool_calls: Any) -> str | None:
        return message_text({"content": self.text(content), "tool_calls": tool_calls})

    def text(self, content: Any) -> str | None:
        """Return the text of a string or of content blocks, with any attachment in its place."""
        if isinstance(content, list):
            texts = (self.text(get_nested(block, "text")) for block in content)
            return "\n".join(text for text in texts if text is not None)
        if isinstance(content, str) and content.startswith("attachment://"):
            return self.attachments.get(content.removeprefix("attachment://"))
        return content if isinstance(content, str) else None

    def author(self, evaluated: str) -> str:
        """Return the model that wrote the reply, since a solver may call any model for it."""
        solving, reply = takewhile(lambda e: e.type != "scorer", self.events), self.text(self.reply)
        calls = (event for event in solving if event.event == "model" and not event.error)
        writers = [event.served_by() for event in calls if self.text(event.reply) == reply]
        return writers[-1] if writers and evaluated not in writers else evaluated

    def calls_by_scorers(self) -> dict[str, list[Call]]:
        """Return the calls of each scorer that the events mention. A retried call counts once."""
        events, scorer = defaultdict[str, list[Event]](list), None
        for event in self.events:
            # Scorers run last and in turn, each in a span, or in a step in older logs.
            if event.type == "scorer":
                events.setdefault(scorer := str(event.name), [])
            elif scorer and event.event == "model":
                events[scorer].append(event)
        return {scorer: self._calls(each) for scorer, each in events.items()}

    def _calls(self, events: list[Event]) -> list[Call]:
        final = [event for event in events if not event.error and not event.tool_calls]
        calls = [Call(event.served_by(), _grade(self.text(event.reply) or "")) for event in final]
        silent = {event.served_by() for event in events} - {call.model for call in calls}
        return calls + [Call(model, None) for model in sorted(silent)]


def _grade(reply: str) -> str | None:
    words = _GRADE.findall(reply)
    return words[-1][0].upper() if words and words[-1].lower() in _GRADE_WORDS else None
