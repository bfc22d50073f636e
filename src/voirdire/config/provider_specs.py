"""
The registry of provider APIs. To add one, write its adapter in `voirdire.providers` and add
its entry here. The registry is in this package because the sweep file is checked against it.
"""

import re
from typing import TYPE_CHECKING, Any, Literal, NamedTuple


class ProviderSpec(NamedTuple):
    """What the rest of the program needs to know about an API, without importing its SDK."""

    adapter: str
    """The adapter's `module:class`. An SDK takes a second to import, so it is loaded on use."""
    batch_adapter: str
    endpoint: str
    """The provider's own address, for a pool that has no `base_url`."""
    key_variable: str
    """The environment variable that holds the key for that address."""
    cap_fields: tuple[str, ...]
    """The names of the output cap: the provider's own first, and compatible servers' last."""
    batch_requests: int
    """The most requests that one batch may hold."""
    batch_bytes: int
    thinking_off: tuple[dict[str, Any], ...]
    """The `params` that stop or lessen a model's thinking, in the order in which to try them."""
    limit_headers: tuple[str, str] = ("x-ratelimit-limit-requests", "x-ratelimit-limit-tokens")
    """The response headers that announce the limits on requests and tokens a minute."""
    sdk_variables: tuple[str, ...] = ()
    """The environment variables whose values the SDK sends, which suit only its own endpoint."""
    cache_marks_for: str = "(?!)"
    """A pattern for the ids of the models that cache the prefixes that a request marks."""
    cap_counts_against_tpm: bool = False
    """Whether the whole output cap is charged to the token limit when a request arrives."""
    supports_logprobs: bool = True

    def takes_cache_marks(self, model_id: str) -> bool:
        return bool(re.match(self.cache_marks_for, model_id))

    def other_cap_field(self, refused: str) -> str | None:
        """Another name for the output cap, to try when a server refuses the name `refused`."""
        return next((name for name in self.cap_fields if name != refused), None)


PROVIDER_SPECS = {
    "openai": ProviderSpec(
        "voirdire.providers.openai:OpenAIAdapter",
        "voirdire.providers.batch.openai:OpenAIBatches",
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        cap_fields=("max_completion_tokens", "max_tokens"),
        batch_requests=50_000,
        batch_bytes=200_000_000,
        thinking_off=({"reasoning_effort": "none"},),
        sdk_variables=(
            "OPENAI_ORG_ID",
            "OPENAI_PROJECT_ID",
            "OPENAI_CUSTOM_HEADERS",
            "OPENAI_ADMIN_KEY",
        ),
        cache_marks_for=r"gpt-(5\.([6-9]|\d\d)|[6-9]|[1-9]\d(?!-turbo))",
        cap_counts_against_tpm=True,
    ),
    "anthropic": ProviderSpec(
        "voirdire.providers.anthropic:AnthropicAdapter",
        "voirdire.providers.batch.anthropic:AnthropicBatches",
        "https://api.anthropic.com",
        "ANTHROPIC_API_KEY",
        cap_fields=("max_tokens",),
        batch_requests=100_000,
        batch_bytes=250_000_000,
        thinking_off=({"thinking": {"type": "disabled"}},),
        limit_headers=(
            "anthropic-ratelimit-requests-limit",
            "anthropic-ratelimit-input-tokens-limit",
        ),
        sdk_variables=("ANTHROPIC_CUSTOM_HEADERS",),
        cache_marks_for="",
        supports_logprobs=False,
    ),
    "gemini": ProviderSpec(
        "voirdire.providers.gemini:GeminiAdapter",
        "voirdire.providers.batch.gemini:GeminiBatches",
        "https://generativelanguage.googleapis.com",
        "GEMINI_API_KEY",
        cap_fields=("max_output_tokens",),
        # Gemini allows 2 GB. These are lower, because a batch is held in memory.
        batch_requests=100_000,
        batch_bytes=200_000_000,
        thinking_off=(
            {"thinking_config": {"thinking_budget": 0}},
            {"thinking_config": {"thinking_level": "minimal"}},
        ),
    ),
}

if TYPE_CHECKING:
    Api = str
else:
    Api = Literal[tuple(PROVIDER_SPECS)]
