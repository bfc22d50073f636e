"""The adapter for OpenAI's Chat Completions API and for every server compatible with it."""

from collections.abc import Mapping, Sequence
from typing import Any

import httpx2
import openai

from voirdire.providers import http
from voirdire.providers.account import Account
from voirdire.providers.adapter import Adapter, Completion, Json
from voirdire.providers.billing import Usage
from voirdire.providers.call import Prompt, Target, as_messages
from voirdire.providers.prompt_cache import marked

_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def create_sdk(account: Account, client: httpx2.AsyncClient) -> openai.AsyncOpenAI:
    with account.sdk_environment():
        return openai.AsyncOpenAI(
            base_url=account.url,
            api_key=account.sdk_key,
            # Naming the key as a header keeps OPENAI_CUSTOM_HEADERS from replacing it.
            default_headers={"Authorization": f"Bearer {account.sdk_key}"},
            max_retries=0,
            http_client=client,
        )


class OpenAIAdapter(Adapter):
    def __init__(self, account: Account, client: httpx2.AsyncClient) -> None:
        self._sdk = create_sdk(account, client)

    async def request(self, target: Target, prompt: Prompt) -> None:
        fields = self.with_prompt({"model": target.id}, prompt)
        fields |= {"temperature": target.temperature, target.cap_field: target.max_tokens}
        if target.logprobs:
            fields |= {"logprobs": True, "top_logprobs": target.top_logprobs}
        if target.takes_cache_marks:
            # Such a model otherwise charges a quarter more to cache the whole of each long prompt.
            fields["prompt_cache_options"] = {"mode": "explicit"}
        body = target.with_params(fields)
        await self._sdk.post("/chat/completions", cast_to=httpx2.Response, body=body)

    def with_prompt(
        self, body: Mapping[str, Any], prompt: Prompt, marks: Sequence[int] = ()
    ) -> Json:
        return {**body, "messages": list(marked(as_messages(prompt), marks, _MARK))}

    def parse(self, body: Any) -> Completion:
        choice = body["choices"][0]
        message = choice.get("message") or {}
        # Logprobs start with the thinking even if it is sent apart, and then show no verdict.
        thought = message.get("reasoning_content") or message.get("reasoning")
        positions = (None if thought else (choice.get("logprobs") or {}).get("content")) or [{}]
        top = positions[0].get("top_logprobs") or []
        return Completion(
            text=message.get("refusal") or _text(message.get("content")),
            finish_reason=choice.get("finish_reason"),
            usage=_usage(body),
            version=body.get("model"),
            logprobs=http.dump_logprobs((entry["token"], entry["logprob"]) for entry in top),
            status="refused" if message.get("refusal") else None,
            error=choice.get("error"),
        )


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return str(content or "")


def _usage(body: Any) -> Usage:
    usage = body.get("usage") or {}
    prompt = http.token_count(usage.get("prompt_tokens"))
    output = http.token_count(usage.get("completion_tokens"))
    total = http.token_count(usage.get("total_tokens"))
    cache = usage.get("prompt_tokens_details") or {}
    thinking = http.token_count(
        (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    )
    # xAI and Gemini leave thinking out of `completion_tokens`, and bill it all the same.
    if prompt is not None and total is not None and total - prompt > (output or 0):
        thinking, output = thinking or total - prompt - (output or 0), total - prompt
    elif output is not None and thinking and thinking > output and total is None:
        output += thinking
    cost = http.positive(usage.get("cost"))
    if usage.get("is_byok"):
        # With the user's own upstream key, OpenRouter's `cost` is only its fee.
        upstream = http.positive((usage.get("cost_details") or {}).get("upstream_inference_cost"))
        cost = upstream and upstream + (cost or 0)
    return Usage(
        input_tokens=prompt,
        output_tokens=output,
        thinking_tokens=thinking,
        cache_read_tokens=http.token_count(cache.get("cached_tokens")) or 0,
        cache_write_tokens=http.token_count(cache.get("cache_write_tokens")) or 0,
        service=str(body.get("service_tier") or ""),
        cost_usd=cost,
    )
