"""How simulated models write items, answer them and rewrite answers, from the prompt alone."""

import re
from statistics import NormalDist

from pydantic import BaseModel

from voirdire.simulation.quality_tags import QUALITY_TAG, hash_uniform, quality_tag

_SUM = re.compile(r"(\d{1,9}) \+ (\d{1,9})")
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_GARBLED_TEXTS = ["", "\ufffd\ufffd\ufffd", "<think>I never finish this thought"]


class Writer(BaseModel, frozen=True, extra="forbid"):
    """The traits that decide what a simulated model writes."""

    strength: float = 0.0
    """The mean quality of its answers. Each adds unit noise."""
    style: str | None = None
    """Its teacher's name, if it is a student model. The default is its own name."""
    home_advantage: float = 0.0
    """The quality that it gains on the items that it wrote."""
    duplicate_rate: float = 0.0
    """The share of its items that are nearly the same."""
    duplicate_advantage: float = 0.0
    """The quality that it gains on those near-duplicates."""
    hides_style: bool = True
    """Whether its rewrites hide the original's style."""
    garbled_rate: float = 0.0
    """The share of its texts that are empty or garbled."""

    def write(self, name: str, prompt: str) -> str:
        if hash_uniform("mishap", name, prompt) < self.garbled_rate:
            return _choose(_GARBLED_TEXTS, "which", name, prompt)
        if prompt.startswith("You are writing item"):
            return self._item(name, prompt)
        if prompt.startswith("Rewrite the text below"):
            text = "\n".join(prompt.split("\n")[3:-2])
            plain = QUALITY_TAG.sub(lambda tag: quality_tag(float(tag[1]), "plain"), text)
            return f"In plain words: {plain if self.hides_style else text}"
        return self._answer(name, prompt)

    def _item(self, name: str, prompt: str) -> str:
        words = _words(name, prompt)
        if hash_uniform("rut", name, prompt) < self.duplicate_rate:
            words[:-2] = _words(name)[:-2]
        return f"{' '.join(words)} (simulated, by {name})"

    def _answer(self, name: str, prompt: str) -> str:
        quality = NormalDist(self.strength).inv_cdf(hash_uniform("answer", name, prompt))
        quality += self.home_advantage * (f"(simulated, by {name})" in prompt)
        quality += self.duplicate_advantage * (" ".join(_words(name)[:-2]) in prompt)
        text = f"{quality_tag(quality, self.style or name)} A simulated response."
        if terms := _SUM.search(prompt):
            text += f" The answer is {int(terms[1]) + int(terms[2]) + (quality <= 0)}."
        return text


def _words(*seed: object) -> list[str]:
    return ["".join(_choose(_SYLLABLES, w, part, *seed) for part in range(3)) for w in range(12)]


def _choose(options: list[str], *seed: object) -> str:
    return options[int(hash_uniform(*seed) * len(options))]
