"""The tags that give a simulated response its quality and style, and seeded randomness."""

import hashlib
import re
from collections.abc import Mapping

QUALITY_TAG = re.compile(r"\[quality ([-+][\d.]+), style ([\w.-]+)\]")
_TRUTH_TAG = re.compile(r"\[meets: ([^;\]]*); misses: ([^;\]]*); style ([\w.-]+)\]")
ANY_TAG = re.compile(f"{QUALITY_TAG.pattern}|{_TRUTH_TAG.pattern}")


def truth_tag(meets: Mapping[str, bool], style: str) -> str:
    """Return the tag that tells a simulated rubric judge which criteria a response really meets."""
    met, missed = (", ".join(c for c in meets if meets[c] == side) for side in (True, False))
    return f"[meets: {met}; misses: {missed}; style {style}]"


def read_truth_tag(text: str) -> tuple[dict[str, bool], str]:
    """Return the criteria and the style in a text's last such tag. With none, both are empty."""
    met, missed, style = (_TRUTH_TAG.findall(text) or [("", "", "")])[-1]
    names = {
        name: side for side, part in ((True, met), (False, missed)) for name in part.split(", ")
    }
    return {name: names[name] for name in sorted(names) if name}, style


def quality_tag(quality: float, style: str) -> str:
    """Return the tag that a simulated judge reads. A student model has its teacher's style."""
    return f"[quality {quality:+.3f}, style {style}]"


def hash_uniform(*seed: object) -> float:
    """Return a number strictly between 0 and 1 that is a function of `seed` alone."""
    return (int.from_bytes(hashlib.sha256(repr(seed).encode()).digest()[:6]) + 0.5) / 2**48
