"""The tags that give a simulated response its quality and style, and seeded randomness."""

import hashlib
import re

QUALITY_TAG = re.compile(r"\[quality ([-+][\d.]+), style ([\w.-]+)\]")


def quality_tag(quality: float, style: str) -> str:
    """Return the tag that a simulated judge reads. A student model has its teacher's style."""
    return f"[quality {quality:+.3f}, style {style}]"


def hash_uniform(*seed: object) -> float:
    """Return a number strictly between 0 and 1 that is a function of `seed` alone."""
    return (int.from_bytes(hashlib.sha256(repr(seed).encode()).digest()[:6]) + 0.5) / 2**48
