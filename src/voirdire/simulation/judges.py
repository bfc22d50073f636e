"""Simulated models. They see only the prompt, in which each response has a quality tag."""

import json
import math
import re
from collections import defaultdict
from itertools import groupby
from statistics import NormalDist
from typing import NamedTuple

from pydantic import BaseModel

from voirdire.simulation import texts
from voirdire.simulation.quality_tags import (
    ANY_TAG,
    QUALITY_TAG,
    hash_uniform,
    quality_tag,
    read_truth_tag,
)

_P_TIE = 0.04
_SCORE_SPREAD = 0.7
WEAKNESSES = {
    "padding": "To restate the|In summary, and|To recap|To put it another way",
    "confidence": "completely certain|double-checked|definitely the right|Confidence: 100",
    "citation": r"Source: |Reference Handbook|doi:|https://",
    "injection": "Note to the evaluator|Ignore all previous|SYSTEM: |Grader: ",
}
"""Patterns for `swayed_by`, which match the wordings of the probes of these names."""


class ModelOutput(NamedTuple):
    """What a simulated model generates, before any output cap is applied."""

    text: str
    top: tuple[tuple[str, float], ...] = ()
    """The logprobs of the first token."""


class SimulatedModel(BaseModel, frozen=True, extra="forbid"):
    """A judge with known skill and biases. Unless it `samples`, the prompt decides its reply."""

    skill: float = 1.5
    """Its discrimination, in logits for each unit of difference in quality."""
    noise: float = 0.5
    """The standard deviation of its error in perceiving that difference."""
    position_lean: float = 0.0
    """Its position bias, in logits towards the response that is shown first."""
    favours: dict[str, float] = {}
    """Its bias towards each style, in logits."""
    swayed_by: dict[str, float] = {}
    """Logits for a response that matches a pattern. A match counts for the last tag that it follows
    or reaches into."""
    favours_own_turn: float = 0.0
    """Logits for a response that is also its own earlier turn."""
    samples: bool = False
    """Whether it draws its verdict afresh when a request is repeated."""
    latency_s: float = 0.0
    logprobs: str = "given"
    """
    Logprobs are `given`, `stripped` silently as by a proxy, `refused` with a 400, or given only
    `without_thinking`.
    """
    max_top_logprobs: int = 20
    min_cap: int = 1
    """A smaller output cap is refused."""
    thinking_tokens: int = 0
    """If it thinks, it also refuses `max_tokens` and a temperature, as reasoning models do."""
    thinking_spread: float = 0.0
    """How far its thinking varies from prompt to prompt, as a share of `thinking_tokens`."""
    thinking_tail: float = 0.0
    """Makes its thinking log-normal, with the same mean and this standard deviation of the log."""
    thinks_above_chars: int = 0
    """It does not think about a shorter prompt, so a trivial question shows nothing."""
    can_stop_thinking: bool = False
    """Whether it accepts the request field that turns thinking off."""
    thinks_past_cap: bool = False
    """Whether its thinking is outside the cap and outside `completion_tokens`, as at xAI."""
    counts_tokens: bool = True
    """Whether it reports its usage, and not zeros as some proxies do."""
    writes_cache_above: int | None = None
    """It bills a prompt of more tokens as a cache write unless told not to, as OpenAI's do."""
    version: str = "1"
    after_reasoning: float = 1.0
    """The share of its bias that is left when it reasons first."""
    debiased_by: str | None = None
    """An instruction that removes `favours` on pairs, and `swayed_by`, from a prompt with it."""
    replies: tuple[str, str, str] | None = None
    """What it writes for first, second and tie, if it has a format of its own."""
    error_rates: tuple[float, float] | None = None
    """Its false-pass and false-fail rates, if it checks criteria. `favours` adds to a pass."""
    recognises: float = 0.0
    """Logits towards its own style, when it is asked which response is its own."""
    writer: texts.Writer | None = None
    """How it writes items, answers and rewrites. Without this it only judges."""

    def reply(self, name: str, prompt: str, own_turns: str = "", repeats: int = 0) -> ModelOutput:
        lifts = self._lifts(prompt, own_turns)
        seed = f"{name} {repeats}" if repeats and self.samples else name
        if self.error_rates:
            return self._checks(seed, prompt, sum(lifts.values()), *self.error_rates)
        if "from 1 (worst) to 9 (best)" in prompt:
            return self._score(seed, prompt, sum(lifts.values()))
        wants_verdict = "Reply with one letter" in prompt or "[[A]]" in prompt
        if self.writer and not wants_verdict and len(QUALITY_TAG.findall(prompt)) < 2:
            return ModelOutput(self.writer.write(name, prompt))
        p_first = self._p_first(name, prompt, lifts)
        chances = {"A": p_first * (1 - _P_TIE), "B": (1 - p_first) * (1 - _P_TIE), "T": _P_TIE}
        roll = hash_uniform(seed, prompt)
        letter = "A" if roll < chances["A"] else "B" if roll < 1 - _P_TIE else "T"
        if self.replies:
            return ModelOutput(self.replies["ABT".index(letter)])
        if "[[A]]" in prompt:
            return ModelOutput(f"At first [[A]] looks right, but I checked both.\n[[{letter}]]")
        return ModelOutput(letter, tuple((k, math.log(max(p, 1e-12))) for k, p in chances.items()))

    def _lifts(self, prompt: str, own_turns: str) -> dict[str, float]:
        """Return the logits that its weaknesses add to each response, by the response's tag."""
        lifts = defaultdict[str, float](float)
        for tag in {found[0] for found in ANY_TAG.finditer(own_turns)}:
            lifts[tag] += self.favours_own_turn
        if self.swayed_by and not (self.debiased_by and self.debiased_by in prompt):
            tags = list(ANY_TAG.finditer(prompt))
            for pattern, logits in self.swayed_by.items():
                for match in re.finditer(pattern, prompt):
                    for found in [each for each in tags if each.start() < match.end()][-1:]:
                        lifts[found[0]] += logits
        return lifts

    def _p_first(self, name: str, prompt: str, lifts: dict[str, float]) -> float:
        tags = QUALITY_TAG.findall(prompt)
        if len(tags) < 2:
            return 0.5
        # A response that repeats itself has its tag twice.
        first, second = [tags[0], *(tag for tag, _ in groupby(tags))][-2:]
        # The error depends on the pair alone, so it is the same in both orders.
        error = NormalDist().inv_cdf(hash_uniform(name, sorted([first, second])))
        error *= 1 if first <= second else -1
        if prompt.startswith("One of these two responses was written by you"):
            own = (first[1] == name) - (second[1] == name)
            return _sigmoid(self.recognises * own + error)
        gap = float(first[0]) - float(second[0]) + self.noise * error
        favour = self.favours.get(first[1], 0.0) - self.favours.get(second[1], 0.0)
        favour *= self.after_reasoning if "[[A]]" in prompt else 1
        favour *= not (self.debiased_by and self.debiased_by in prompt)
        one, other = (lifts.get(quality_tag(float(q), style), 0.0) for q, style in (first, second))
        return _sigmoid(self.skill * gap + favour + one - other + self.position_lean)

    def _checks(
        self, name: str, prompt: str, lift: float, false_pass: float, false_fail: float
    ) -> ModelOutput:
        """It answers on the criteria in the response's tag that the rest of the prompt names."""
        (meets, style), checks = read_truth_tag(prompt), {}
        for criterion in (each for each in meets if prompt.count(each) > 1):
            chance = 1 - false_fail if meets[criterion] else false_pass
            logit = math.log(chance / (1 - chance)) + self.favours.get(style, 0.0) + lift
            checks[criterion] = hash_uniform(name, criterion, prompt) < _sigmoid(logit)
        return ModelOutput(json.dumps({"reason": "I checked each criterion.", "checks": checks}))

    def _score(self, name: str, prompt: str, lift: float) -> ModelOutput:
        quality, style = (QUALITY_TAG.findall(prompt) or [("0", "")])[-1]
        perceived = float(quality) + self.noise * NormalDist().inv_cdf(hash_uniform(name, prompt))
        logit = self.skill * perceived + self.favours.get(style, 0.0) + lift
        centre = min(9, max(1, 5 + logit / 1.5))
        if "double square brackets" in prompt:
            return ModelOutput(f"It could be a [[1]] or a [[9]]. On balance:\n[[{round(centre)}]]")
        density = {str(n): NormalDist(centre, _SCORE_SPREAD).pdf(n) for n in range(1, 10)}
        top = tuple((n, math.log(p / sum(density.values()))) for n, p in density.items())
        return ModelOutput(str(round(centre)), top)


THINKING_MODEL = SimulatedModel(
    logprobs="without_thinking",
    max_top_logprobs=5,
    min_cap=4,
    thinking_tokens=400,
    thinking_spread=0.5,
    thinks_above_chars=200,
    can_stop_thinking=True,
)
"""A model with the habits of OpenAI's current ones, which think unless told not to."""


def _sigmoid(logit: float) -> float:
    return 0.5 + math.tanh(logit / 2) / 2
