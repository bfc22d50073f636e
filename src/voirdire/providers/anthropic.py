"""The adapter for Anthropic's Messages API."""

from collections.abc import Mapping, Sequence
from typing import Any

import anthropic
import httpx2

from voirdire.providers import http
from voirdire.providers.account import Account
from voirdire.providers.adapter import Adapter, Completion, Json, json_mode
from voirdire.providers.billing import Usage
from voirdire.providers.call import Message, Prompt, Target, split_system
from voirdire.providers.prompt_cache import marked

_MARK = {"cache_control": {"type": "ephemeral"}}
_JSON_INSTRUCTION = "Reply with one JSON object and nothing else."


def create_sdk(account: Account, client: httpx2.AsyncClient) -> anthropic.AsyncAnthropic:
    # Naming the key as a header keeps ANTHROPIC_CUSTOM_HEADERS from replacing it.
    headers = {"Authorization": f"Bearer {account.sdk_key}"}
    if account.pool.api_version:
        headers["anthropic-version"] = account.pool.api_version
    with account.sdk_environment():
        return anthropic.AsyncAnthropic(
            base_url=account.url.removesuffix("/v1"),
            api_key=account.sdk_key,
            default_headers=headers,
            max_retries=0,
            http_client=client,
        )


class AnthropicAdapter(Adapter):
    def __init__(self, account: Account, client: httpx2.AsyncClient) -> None:
        self._sdk = create_sdk(account, client)

    async def request(self, target: Target, prompt: Prompt) -> None:
        fields: Json = target.with_params(
            {"model": target.id, "max_tokens": target.max_tokens, "temperature": target.temperature}
        )
        if schema := json_mode(fields):
            config = fields.setdefault("output_config", {})
            if isinstance(config, dict):  # Any other is sent as it is, for the API to refuse.
                output_format = {"type": "json_schema", "schema": schema}
                fields["output_config"] = {**config, "format": output_format}
        elif schema is not None:
            # The API constrains output only to a schema, and current models refuse a prefill.
            fields["system"] = [*_blocks(fields.get("system")), *_blocks(_JSON_INSTRUCTION)]
        body = self.with_prompt(fields, prompt)
        await self._sdk.post("/v1/messages", cast_to=httpx2.Response, body=body)

    def with_prompt(
        self, body: Mapping[str, Any], prompt: Prompt, marks: Sequence[int] = ()
    ) -> Json:
        system, turns = split_system(prompt)
        first, *messages = marked([Message("system", system), *turns], marks, _MARK)
        result = {**body, "messages": messages}
        if system:
            own, stated = first["content"], _blocks(body.get("system"))
            result["system"] = [*_blocks(own), *stated] if stated else own
        return result

    def parse(self, body: Any) -> Completion:
        text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
        explanation = (body.get("stop_details") or {}).get("explanation") or ""
        usage = _usage(body.get("usage") or {})
        return Completion(text or explanation, body.get("stop_reason"), usage, body.get("model"))


def _blocks(system: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": system}] if isinstance(system, str) else system or []


def _usage(usage: Any) -> Usage:
    uncached = http.token_count(usage.get("input_tokens"))
    read = http.token_count(usage.get("cache_read_input_tokens")) or 0
    written = http.token_count(usage.get("cache_creation_input_tokens")) or 0
    for_an_hour = (
        http.token_count((usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens")) or 0
    )
    return Usage(
        input_tokens=None if uncached is None else http.token_count(uncached + read + written),
        output_tokens=http.token_count(usage.get("output_tokens")),
        thinking_tokens=http.token_count(
            (usage.get("output_tokens_details") or {}).get("thinking_tokens")
        ),
        cache_read_tokens=read,
        cache_write_tokens=max(0, written - for_an_hour),
        hour_cache_write_tokens=for_an_hour,
        # Its `service_tier` is capacity that was bought beforehand, and has no price per token.
        service=usage.get("speed"),
    )
