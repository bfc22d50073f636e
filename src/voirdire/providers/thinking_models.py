"""Which models are likely to think. Only `plan` uses this: a run finds out from the replies."""

import re

from voirdire.providers.call import Target

_THINKS_BY_DEFAULT = re.compile(
    r"gpt-(5(-|$)|5\.[5-9]|[6-9]|oss)|\bo[134]\b|claude-\w+-[5-9]|gemini-(2\.5|[3-9]|.*latest)"
    r"|grok-[4-9]|deepseek-(r1|v[4-9])|qwen3|qwq|magistral|(?<!non-)(reason|think)",
    re.IGNORECASE,
)
_THINKING_PARAMS = ("reasoning_effort", "reasoning", "thinking", "thinking_config")
_TURNED_OFF = re.compile(r"none|disabled|budget': 0\b|enabled': false", re.IGNORECASE)


def may_think(target: Target) -> bool:
    """Return whether the target's `params`, or else its model's name, suggest that it thinks."""
    if stated := [target.params[name] for name in _THINKING_PARAMS if target.params.get(name)]:
        return not _TURNED_OFF.search(str(stated))
    return bool(_THINKS_BY_DEFAULT.search(target.id))
