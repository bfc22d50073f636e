"""What a model's name says about it: its family and series, and the names that it resembles."""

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
    "gpt": r"(?:chat)?gpt[-_ ]?(?:([3-9])(?!\d*b)o?|(?=oss|\d+b_oss))|o[134](?!\d)|text[-_]davinci",
    "claude": rf"claude(?:[-_ ](?:opus|sonnet|haiku|instant))?{_GENERATION}",
    "llama": rf"(?:meta-)?llama{_GENERATION}",
    "mistral": r"(?:open-)?(?:mi[sx]|mini|code|dev|magi|pix)s?tral()",
    "command": r"(?:c4ai-)?command[-_ ][ra]()",
    "gemma": rf"gemma{_GENERATION}n?",
    "granite": rf"granite{_GENERATION}",
    "kimi": r"kimi(?:[-_ ]k(\d))?",
    "minimax": r"minimax(?:[-_ ]m(\d))?",
    **{
        name: name + _GENERATION
        for name in ("gemini", "qwen", "deepseek", "phi", "grok", "glm", "olmo", "yi")
    },
}
# What makers add to a model's name. Any other word may be that of someone else's fine-tune, which
# is often named after its teacher, as gpt4-x-alpaca and DeepSeek-R1-Distill-Llama-70B are.
_MAKERS_WORD = re.compile(
    r"[aerv]?\d+(x\d+)?[bekmno]?|opus|sonnet|haiku|instant|turbo|mini|nano|micro|tiny|small|medium"
    r"|large|plus|max|pro|ultra|flash|lite|fast|air|scout|maverick|nemo|oss|moe|next|code[rx]?|math"
    r"|vl|vision|instruct|chat|it|base|hf|think(ing)?|reason(er|ing)|low|high|latest|preview|exp"
    r"|beta|creative|awq|gptq|gguf|(fp|bf|int|q)\d+"
)
_ANNOTATOR = re.compile(
    r"^((weighted_)?alpaca_eval_((clf|cot|vllm)_)*|(judge|grader)[-_ ])|[-_ ](judge|grader|fn)$"
)


def bare_name(name: str) -> str:
    """Reduce a name to its model: `openai/GPT-4o-2024-08-06` and `gpt-4o` are both `gpt4o`."""
    return re.sub(r"[\s_.-]", "", _VERSION.sub("", _without_provider(name)))


def lookalike(name: str, declared: Iterable[str]) -> str | None:
    """Return the declared name that differs from `name` only by a date, a provider or spelling."""
    bare = bare_name(name)
    return next((other for other in declared if other != name and bare_name(other) == bare), None)


def family_and_series(name: str) -> tuple[str | None, str | None]:
    """Return what a name plainly gives, such as `gpt` and `gpt-4` for `gpt-4o-mini`."""
    plain = _ANNOTATOR.sub("", _without_provider(name))
    for family, pattern in _FAMILIES.items():
        if match := re.match(pattern, plain):
            words = filter(None, re.split(r"[-_ .:@]", plain[match.end() :]))
            if all(map(_MAKERS_WORD.fullmatch, words)):
                return family, f"{family}-{match[1]}" if match[1] else None
    return None, None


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
