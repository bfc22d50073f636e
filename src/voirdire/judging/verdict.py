"""Reading a pairwise verdict or a score from a reply: as declared, from logprobs, or from text."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Generic

import orjson
import regex

from voirdire.config.sweep import Protocol
from voirdire.config.verdict_format import DEFAULT_SCALE, Scale, VerdictFormat
from voirdire.judging.reply_json import as_text, json_objects, whole_object
from voirdire.judging.reply_parser import parse_cut_reply, parse_reply, without_thinking
from voirdire.judging.reply_patterns import (
    DECORATION,
    ReplyPatterns,
    ScorePatterns,
    Value,
    VerdictPatterns,
    plain,
)
from voirdire.judging.timed_regex import TimedRegex
from voirdire.providers.call import Reply
from voirdire.tables.cells import TRUTH
from voirdire.tables.schema import Winner

TopLogprobs = Sequence[tuple[str, float]]
Values = tuple[float | None, ...]

_DEFAULT_LABELS: Mapping[str, Winner] = {"A": "first", "B": "second", "T": "tie", "tie": "tie"}
_NO_LOGPROB = -9000  # OpenAI writes -9999 for a token that it has no figure for.
_MAX_CACHED_TOKENS = 4096
_SHORT_REPLY = 20
_UNSEEN = object()
_STARTS_A_SENTENCE = re.compile(r"\s*(?:A (?!is|wins|because)[a-z]|[ABT][a-z]{3}|\d\d)")
"""A provider that refuses a cap of one token may show that the first only looked like a label."""
_NUMBER = re.compile(r"[-+]?(?:\d{1,15}(?:\.\d{0,30})?|\.\d{1,30})(?:e-\d{1,3})?")


class ReplyReader(ABC, Generic[Value]):
    """Turns one judge's replies into a stage's values, or into the status of a failure."""

    def __init__(self, protocol: Protocol, declared: VerdictFormat | None = None) -> None:
        self._protocol, self.format = protocol, declared or VerdictFormat()
        self._regex = TimedRegex(self.format.regex) if self.format.regex else None
        self.paths = self.format.json_paths
        self._tokens: dict[str, Any] = {}
        """The answer that each first token seen so far stands for, or None."""

    @property
    @abstractmethod
    def patterns(self) -> ReplyPatterns[Value]: ...

    @abstractmethod
    def label(self, spelling: str) -> Value | None:
        """Return the answer that is spelt just so."""

    @abstractmethod
    def mean(self, chances: Sequence[tuple[Value, float]]) -> Values:
        """Return the stage's values for these answers, weighted by their probabilities."""

    def read(self, reply: Reply, quoted: Sequence[str] = ()) -> Values | str:
        """`quoted` holds the responses, so that their words are not taken for the judge's."""
        cut = reply.status == "truncated"
        if self._protocol == "logprobs" and reply.logprobs:
            if len(reply.text) > 2 and _STARTS_A_SENTENCE.match(reply.text):
                return "unparsed"
            return self.expectation(orjson.loads(reply.logprobs)) or "unparsed"
        if not cut or whole_object(reply.text) is not None:
            answer = self.parse(reply.text, quoted)
        elif self._protocol == "reasoned" or self.format.extracts:
            # The judge might have changed its verdict in the part that was cut off.
            answer = None
        else:
            answer = parse_cut_reply(reply.text, self.patterns, quoted)
        if answer is not None:
            return self.mean([(answer, 1.0)])
        return (
            "truncated" if cut and not (self._protocol == "logprobs" and reply.text) else "unparsed"
        )

    def parse(self, text: str, quoted: Sequence[str] = ()) -> Value | None:
        """Return the answer in a complete reply, or None."""
        if self._regex:
            return self._in_match(self._regex.last_match(without_thinking(text)))
        if None in self.paths:
            return self._at_path(_own_objects(text, quoted), self.paths[None])
        if len(text) <= _SHORT_REPLY and (answer := self.label(text)) is not None:
            return answer
        return parse_reply(text, self.patterns, quoted)

    def expectation(self, top: TopLogprobs) -> Values | None:
        """Return the mean of the values of the likeliest first tokens, weighted by probability.

        It is None unless the likeliest token is a label, and labels hold half the probability.
        """
        labels: list[tuple[Value, float]] = []
        best_other = -math.inf
        for token, logprob in top:
            if not logprob > _NO_LOGPROB:
                continue
            if (answer := self._tokens.get(token, _UNSEEN)) is _UNSEEN:
                answer = self._learn(token)
            if answer is not None:
                labels.append((answer, math.exp(min(logprob, 0.0))))
            elif logprob > best_other:
                best_other = logprob
        chances = [chance for _, chance in labels]
        if math.fsum(chances) < 0.5 or max(chances) < math.exp(min(best_other, 0.0)):
            return None
        return self.mean(labels)

    def _learn(self, token: str) -> Value | None:
        if len(self._tokens) >= _MAX_CACHED_TOKENS:
            self._tokens.clear()
        answer = self._tokens[token] = self.label(plain(token).strip(DECORATION))
        return answer

    def _in_match(self, last: regex.Match[str] | None) -> Value | None:
        if last is None:
            return None
        groups = [last["verdict"]] if "verdict" in last.re.groupindex else last.groups()
        spelling = next(filter(None, groups or [last[0]]), None)
        return None if spelling is None else self.label(spelling)

    def _at_path(self, values: list[dict[str, Any]], steps: Sequence[str]) -> Value | None:
        # A path that starts with an index goes into a list of objects.
        roots: Sequence[object] = [values] if "".join(steps[:1]).isdecimal() else values
        found = (_follow(root, steps) for root in roots)
        answers = {self.label(as_text(each)) for each in found if each is not None}
        return answers.pop() if len(answers) == 1 else None


class VerdictReader(ReplyReader[Winner]):
    """Reads `(p_first, p_tie, p_second)`."""

    @cached_property
    def patterns(self) -> VerdictPatterns:
        return VerdictPatterns(self._spellings)

    @cached_property
    def _spellings(self) -> Mapping[str, Winner]:
        return self.format.labels.winners() if self.format.labels else _DEFAULT_LABELS

    def label(self, spelling: str) -> Winner | None:
        return _look_up(spelling, self._spellings)

    def mean(self, chances: Sequence[tuple[Winner, float]]) -> Values:
        mass = {"first": 0.0, "tie": 0.0, "second": 0.0}
        for winner, chance in chances:
            mass[winner] += chance
        first, tie, second = mass.values()
        total = first + tie + second
        return first / total, tie / total, second / total


class ScoreReader(ReplyReader[float]):
    """Reads `(score,)`, or a score for each of `paths`, of which some may be None.

    A scale on which lower is better is reflected.
    """

    def read(self, reply: Reply, quoted: Sequence[str] = ()) -> Values | str:
        if not self.format.criteria:
            return super().read(reply, quoted)
        if reply.status == "truncated" and whole_object(reply.text) is None:
            return "truncated"
        objects = _own_objects(reply.text, quoted)
        answers = [self._at_path(objects, steps) for steps in self.paths.values()]
        if all(answer is None for answer in answers):
            return "unparsed"
        return tuple(None if each is None else self.mean([(each, 1.0)])[0] for each in answers)

    @cached_property
    def patterns(self) -> ScorePatterns:
        return ScorePatterns(*(self.format.scale or DEFAULT_SCALE).bounds)

    @cached_property
    def _scale(self) -> Scale | None:
        return self.format.scale or (None if self.format.extracts else DEFAULT_SCALE)

    def label(self, spelling: str) -> float | None:
        if self.format.scores:
            return _look_up(spelling, self.format.scores)
        if not _NUMBER.fullmatch(spelling := spelling.strip()):
            passed = TRUTH.get(spelling.lower()) if self.format.criteria else None
            ends = self._scale.bounds if self._scale else (0, 1)
            return None if passed is None or ends != (0, 1) else float(passed)
        low, high = self._scale.bounds if self._scale else (-math.inf, math.inf)
        return float(spelling) if low <= float(spelling) <= high else None

    def mean(self, chances: Sequence[tuple[float, float]]) -> Values:
        total, scale = math.fsum(chance for _, chance in chances), self._scale
        mean = math.fsum(score * chance for score, chance in chances) / total
        return (scale.worst + scale.best - mean if scale and scale.best < scale.worst else mean,)


def _own_objects(text: str, quoted: Sequence[str]) -> list[dict[str, Any]]:
    """Return the reply's JSON objects. Among prose, one that a response holds may be quoted."""
    objects = list(json_objects(text := without_thinking(text)))
    if whole_object(text) is None:
        objects = [o for o in objects if not any(text[o.start : o.end] in r for r in quoted)]
    return [each.value for each in objects]


def _look_up(spelling: str, answers: Mapping[str, Value]) -> Value | None:
    """Case is ignored unless it tells two labels apart, as it does AlpacaEval's m and M."""
    if (spelling := spelling.strip()) in answers:
        return answers[spelling]
    alike = {answer for name, answer in answers.items() if name.casefold() == spelling.casefold()}
    return alike.pop() if len(alike) == 1 else None


def _follow(value: Any, steps: Sequence[str]) -> Any:
    for step in steps:
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value
