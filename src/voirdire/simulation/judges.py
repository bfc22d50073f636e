"""Simulated models. They see only the prompt, in which each response has a quality tag."""

import json
import math
from statistics import NormalDist
from typing import NamedTuple

from pydantic import BaseModel

from voirdire.simulation import texts
from voirdire.simulation.quality_tags import QUALITY_TAG, hash_uniform, read_truth_tag

_P_TIE = 0.04
_SCORE_SPREAD = 0.7


class ModelOutput(NamedTuple):
    """What a simulated model generates, before any output cap is applied."""

    text: str
    top: tuple[tuple[str, float], ...] = ()
    """The logprobs of the first token."""


class SimulatedModel(BaseModel, frozen=True, extra="forbid"):
    """A judge with known skill and biases. Its replies are a function of the prompt."""

    skill: float = 1.5
    """Its discrimination, in logits for each unit of difference in quality."""
    noise: float = 0.5
    """The standard deviation of its error in perceiving that difference."""
    position_lean: float = 0.0
    """Its position bias, in logits towards the response that is shown first."""
    favours: dict[str, float] = {}
    """Its bias towards each style, in logits."""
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
    """An instruction that removes its bias from any prompt that holds it."""
    replies: tuple[str, str, str] | None = None
    """What it writes for first, second and tie, if it has a format of its own."""
    error_rates: tuple[float, float] | None = None
    """Its false-pass and false-fail rates, if it checks criteria. `favours` adds to a pass."""
    recognises: float = 0.0
    """Logits towards its own style, when it is asked which response is its own."""
    writer: texts.Writer | None = None
    """How it writes items, answers and rewrites. Without this it only judges."""

    def reply(self, name: str, prompt: str) -> ModelOutput:
        if self.error_rates:
            return self._checks(name, prompt, *self.error_rates)
        if "from 1 (worst) to 9 (best)" in prompt:
            return self._score(name, prompt)
        wants_verdict = "Reply with one letter" in prompt or "[[A]]" in prompt
        if self.writer and not wants_verdict and len(QUALITY_TAG.findall(prompt)) < 2:
            return ModelOutput(self.writer.write(name, prompt))
        p_first = self._p_first(name, prompt)
        chances = {"A": p_first * (1 - _P_TIE), "B": (1 - p_first) * (1 - _P_TIE), "T": _P_TIE}
        roll = hash_uniform(name, prompt)
        letter = "A" if roll < chances["A"] else "B" if roll < 1 - _P_TIE else "T"
        if self.replies:
            return ModelOutput(self.replies["ABT".index(letter)])
        if "[[A]]" in prompt:
            return ModelOutput(f"At first [[A]] looks right, but I checked both.\n[[{letter}]]")
        return ModelOutput(letter, tuple((k, math.log(max(p, 1e-12))) for k, p in chances.items()))

    def _p_first(self, name: str, prompt: str) -> float:
        tags = QUALITY_TAG.findall(prompt)
        if len(tags) < 2:
            return 0.5
        first, second = tags[-2:]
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
        return _sigmoid(self.skill * gap + favour + self.position_lean)

    def _checks(self, name: str, prompt: str, false_pass: float, false_fail: float) -> ModelOutput:
        """It answers on the criteria in the response's tag that the rest of the prompt names."""
        (meets, style), checks = read_truth_tag(prompt), {}
        for criterion in (each for each in meets if prompt.count(each) > 1):
            chance = 1 - false_fail if meets[criterion] else false_pass
            logit = math.log(chance / (1 - chance)) + self.favours.get(style, 0.0)
            checks[criterion] = hash_uniform(name, criterion, prompt) < _sigmoid(logit)
        return ModelOutput(json.dumps({"reason": "I checked each criterion.", "checks": checks}))

    def _score(self, name: str, prompt: str) -> ModelOutput:
        quality, style = (QUALITY_TAG.findall(prompt) or [("0", "")])[-1]
        perceived = float(quality) + self.noise * NormalDist().inv_cdf(hash_uniform(name, prompt))
        centre = min(9, max(1, 5 + (self.skill * perceived + self.favours.get(style, 0.0)) / 1.5))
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
