"""The parts of promptfoo's results that are imported. A provider's `config` may hold a key."""

import json
import re
from typing import Any

from pydantic import AliasPath, BaseModel, Field

from voirdire.importers.context import get_nested

_MODEL_GRADED = re.compile(
    r"(not-)?(.+-rubric|model-graded-.+|factuality|g-eval|.+-relevance|context-.+"
    r"|trajectory:goal-success)"
)
_GRADER_ERROR = re.compile(r"Could not extract JSON from|API (call )?error:|No output$")
_PROVIDER_ERROR = 2


def _at(*path: str, default: Any = None) -> Any:
    return Field(default, validation_alias=AliasPath(*path))


class Check(BaseModel):
    """The result of one assertion."""

    type: str | None = _at("assertion", "type")
    criterion: Any = _at("assertion", "value")
    provider: Any = _at("assertion", "provider")
    passed: bool = Field(alias="pass")
    score: float | None = None
    reason: Any = None
    grader_error: bool = _at("metadata", "graderError", default=False)

    def is_model_graded(self) -> bool:
        return bool(_MODEL_GRADED.fullmatch(self.type or ""))

    def grader_failed(self) -> bool:
        """Older versions mark a grader's error only in the reason."""
        return self.grader_error or bool(not self.score and _GRADER_ERROR.match(str(self.reason)))


class Result(BaseModel):
    """One candidate's response to one test. A candidate is a provider with a prompt."""

    test: int = Field(alias="testIdx")
    candidate: int = Field(alias="promptIdx")
    provider: str = _at("provider", "id", default=...)
    label: str | None = _at("provider", "label")
    prompt: str | None = _at("prompt", "raw")
    prompt_label: str = _at("prompt", "label", default="")
    vars: dict[str, Any] | None = None
    output: Any = _at("response", "output")
    success: bool
    failure: int | None = Field(None, alias="failureReason")
    components: list[Check] | None = _at("gradingResult", "componentResults")
    default_grader: Any = _at("testCase", "options", "provider")

    def text(self) -> str | None:
        if isinstance(self.output, str | None):
            return self.output
        return json.dumps(self.output, ensure_ascii=False)

    def checks(self) -> list[Check]:
        """Return the assertions. An `assert-set` has no type, and its members follow it."""
        components = self.components if self.failure != _PROVIDER_ERROR else None
        return [check for check in components or () if check.type]

    def variables(self) -> dict[str, str]:
        """Return the test's own variables, without those that promptfoo adds at run time."""
        given = sorted((self.vars or {}).items())
        return {name: str(v) for name, v in given if name[:1] != "_" and name != "sessionId"}

    def grader(self, check: Check) -> str | None:
        given = check.provider or self.default_grader
        given = get_nested(given, "text") or given
        spellings = (given, get_nested(given, "id"), get_nested(given, "modelName"))
        return next((each for each in spellings if isinstance(each, str)), None)


def model_id(provider: str) -> str:
    """Drop the endpoint, since promptfoo spells one model both `openai:chat:X` and `openai:X`."""
    return re.sub(r":(chat|responses|completion|messages)(?=:)", "", provider, count=1)
