"""A model's `verdict` block: where the answer stands in its reply, and how it is spelt."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from voirdire.config.section import Name, Section


def _as_spellings(given: object) -> object:
    spellings = given if isinstance(given, list | tuple) else [given]
    return [str(each).lower() if isinstance(each, bool) else each for each in spellings]


OVERALL = "overall"
"""A criterion of this name is the overall score."""

Path = Annotated[str, Field(min_length=1)]
Spellings = Annotated[tuple[Name, ...], BeforeValidator(_as_spellings)]


class Labels(Section):
    """How the judge spells each verdict. Each is one spelling or a list of them."""

    first: Annotated[Spellings, Field(min_length=1)]
    second: Annotated[Spellings, Field(min_length=1)]
    tie: Spellings = ()

    def winners(self) -> dict[str, Literal["first", "second", "tie"]]:
        return {
            **dict.fromkeys(self.first, "first"),
            **dict.fromkeys(self.second, "second"),
            **dict.fromkeys(self.tie, "tie"),
        }

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        if len(self.winners()) < sum(len({*spellings}) for _, spellings in self):
            raise ValueError("One spelling stands for two verdicts")
        return self


class Scale(Section):
    """The ends of a score's scale. If `best` is the lower number, lower scores are better."""

    worst: float
    best: float

    @property
    def bounds(self) -> tuple[float, float]:
        return min(self.worst, self.best), max(self.worst, self.best)

    @property
    def is_digits(self) -> bool:
        return all(end in range(10) for end in self.bounds)

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.worst == self.best:
            raise ValueError("`worst` and `best` must differ")
        return self


DEFAULT_SCALE = Scale(worst=1, best=9)
"""A digit is one token in every tokenizer, so this scale can be read from logprobs."""


class VerdictFormat(Section):
    """How to read a judge's reply. Where it gives paths or a `regex`, nothing else is read."""

    # Pydantic reserves the attribute name `json`.
    model_config = ConfigDict(serialize_by_alias=True)

    json_path: Annotated[str | None, Field(alias="json", min_length=1)] = None
    """A dotted path into the reply's JSON, such as `result.pick` or `votes.0.winner`."""
    regex: Annotated[str, Field(min_length=1)] | None = None
    """A Python regular expression. The first group of its last match is the answer."""
    labels: Labels | None = None
    """For pairs. The default is A, B, and T or tie."""
    scale: Scale | None = None
    """For scores. A number off the scale is unparsed."""
    scores: dict[Name, float] | None = None
    """For scores that are words: each word's number, such as `{pass: 1, fail: 0}`."""

    criteria: Annotated[dict[Name, Path], Field(min_length=1, max_length=200)] | None = None
    """For scores on several criteria: each one's dotted path into the reply's JSON."""

    @property
    def extracts(self) -> bool:
        """Whether it says where the answer stands, and not only how it is spelt."""
        return any(each is not None for each in (self.json_path, self.regex, self.criteria))

    @property
    def needs_text(self) -> bool:
        """Whether the answer cannot be read from the reply's first token."""
        return self.extracts or not (self.scale or DEFAULT_SCALE).is_digits

    @property
    def json_paths(self) -> dict[str | None, list[str]]:
        """The keys and indices of each criterion's path, with the overall answer's under None.

        A path may also be written as `$.votes[0].winner`.
        """
        paths = {None: self.json_path} | {
            None if name.lower() == OVERALL else name: path
            for name, path in (self.criteria or {}).items()
        }
        return {
            name: re.findall(r"[^.\[\]]+", path.removeprefix("$."))
            for name, path in paths.items()
            if path is not None
        }

    @property
    def is_for_scores(self) -> bool:
        return bool(self.scale or self.scores or self.criteria)

    @field_validator("regex")
    @classmethod
    def _check_regex(cls, regex: str | None) -> str | None:
        try:
            re.compile(regex or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"It is not a regular expression: {error}") from None
        return regex

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.json_path is not None and self.regex is not None:
            raise ValueError("Give `json` or `regex`, not both")
        if self.criteria and self.regex is not None:
            raise ValueError("`criteria` are read from JSON, so they cannot go with `regex`")
        if self.json_path and any(name.lower() == OVERALL for name in self.criteria or ()):
            raise ValueError("`json` and the criterion `overall` are both the overall score")
        if self.labels and self.is_for_scores:
            raise ValueError(
                "`labels` are for pairs, and `scale`, `scores` and `criteria` for scores. Keep one"
            )
        if self.scores and not self.extracts:
            raise ValueError("`scores` needs `json` or `regex`, to say where the word stands")
        return self
