"""What a model's name suggests about it. A suggestion never counts until the user accepts it."""

import re
from collections.abc import Iterable

_PROVIDER = re.compile(
    r"^(.*[/:](?=[a-z]))?((us|eu|apac|global)\.)?((anthropic|meta|amazon|cohere|mistral)\.)?"
)
# Dates such as 2024-08-06, 05-20, 1106 and 2407, and other marks of a release.
_VERSION = re.compile(
    r"([-_@](20\d\d-?\d\d-?\d\d|\d\d-\d\d|[01]\d(?!00)[0-3]\d|2[3-9][01]\d|00\d|latest|preview|v\d+:\d+))+$"
)

# Each family, and the pattern of its names, whose group is the generation.
_GENERATION = r"[-_ ]?v?(\d(?!\d*(?:\.\d+)?[bmx](?![a-z]))(?!\d))?"
_FAMILIES = {
    "gpt": r"(?:chat)?gpt(?![-_]?(?:j|neo|oss|4all))[-_ ]?(\d)?",
    "claude": rf"claude(?:-(?:opus|sonnet|haiku|instant))?{_GENERATION}",
    "llama": rf"(?:meta-)?llama{_GENERATION}",
    "mistral": r"(?:open-)?(?:mi[sx]tral|ministral|codestral)()",
    "command": r"(?:c4ai-)?command()",
    **{
        name: name + _GENERATION
        for name in ("gemini", "gemma", "qwen", "deepseek", "phi", "grok", "glm", "olmo", "yi")
    },
}
_REASONING_GPT = re.compile(r"o[134](-|$)")


def bare_name(name: str) -> str:
    """Reduce a name to its model: `openai/GPT-4o-2024-08-06` and `gpt-4o` are both `gpt4o`."""
    return re.sub(r"[\s_.-]", "", _VERSION.sub("", _without_provider(name)))


def lookalike(name: str, declared: Iterable[str]) -> str | None:
    """Return the declared name that differs from `name` only by a date, a provider or spelling."""
    bare = bare_name(name)
    return next((other for other in declared if other != name and bare_name(other) == bare), None)


def family_and_series(name: str) -> tuple[str | None, str | None]:
    """Return what the start of a name suggests, such as `gpt` and `gpt-4` for `gpt-4o-mini`."""
    plain = _without_provider(name)
    for family, pattern in _FAMILIES.items():
        if match := re.match(rf"{pattern}(?(1)|(?![a-z]))", plain):
            return family, f"{family}-{match[1]}" if match[1] else None
    return "gpt" if _REASONING_GPT.match(plain) else None, None


def judge_family_and_series(name: str) -> tuple[str | None, str | None]:
    """The same for a judge, whose model may follow a prefix, as in `alpaca_eval_gpt4`."""
    starts = [0, *(gap.end() for gap in re.finditer("[-_ ]", name))]
    found = (family_and_series(name[start:]) for start in starts)
    return next((each for each in found if each[0]), (None, None))


def likely_base(name: str, others: Iterable[str]) -> str | None:
    """Return the longest other name that this one contains and marks as tuned or quantized."""
    plain = _without_provider(name)
    marks = r"instruct|chat|it|sft|dpo|simpo|orpo|kto|ppo|rlhf|lora|ft|awq|gptq|gguf|fp8|int[48]"
    found = (
        other
        for other in others
        if re.match(rf"{re.escape(_without_provider(other))}[-_]({marks})(?![a-z])", plain)
        or name.startswith(f"ft:{other}:")
    )
    return max(found, key=len, default=None)


def _without_provider(name: str) -> str:
    name = name.strip().lower()
    if name.startswith("ft:"):
        return name  # A fine-tuned model is not the model that its name mentions.
    return _PROVIDER.sub("", name.removesuffix(":latest"))
