"""The adapter for the Gemini API and for Vertex AI, through google-genai."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import google.auth
import httpx2
from google import genai
from google.auth.exceptions import GoogleAuthError, TransportError
from google.genai import types
from pydantic import ValidationError

from voirdire.errors import InputError
from voirdire.providers import http
from voirdire.providers.account import Account
from voirdire.providers.adapter import Adapter, Completion, Json, ProviderError, json_mode
from voirdire.providers.billing import Usage
from voirdire.providers.call import Failure, Prompt, Target, split_system

_SINGLE_REQUEST = {"automatic_continuation": False, "automatic_function_calling": {"disable": True}}
_VERSIONED_URL = re.compile(r"(?P<url>.*?)(/(?P<version>v1(alpha|beta)?1?))?")
_VERTEX_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


def create_sdk(
    account: Account,
    client: httpx2.AsyncClient,
    version: str | None = None,
    timeout_s: float | None = None,
) -> genai.Client:
    """Return a client for the API version that the pool names, or else for `version`."""
    pool, address = account.pool, _VERSIONED_URL.fullmatch(account.url)
    assert address is not None
    options = types.HttpOptions(
        base_url=address["url"],
        api_version=pool.api_version or address["version"] or version,
        httpx_async_client=client,
        # The SDK overrides the HTTP client's timeout with this one, even if it is None.
        timeout=round(timeout_s * 1000) if timeout_s else None,
        # This one is never used. Given none, the SDK would load the certificates again for it.
        httpx_client=httpx2.Client(verify=http.ssl_context()),
        retry_options=types.HttpRetryOptions(attempts=1),
    )
    # A `base_url` may be anyone's server, so it is never sent the user's Google credentials.
    signs_in = pool.project and not (account.key or pool.base_url)
    return genai.Client(
        enterprise=bool(pool.project),
        project=pool.project,
        location=pool.location if pool.project else None,
        api_key=None if signs_in else account.sdk_key,
        credentials=_default_credentials(account.name) if signs_in else None,
        http_options=options,
    )


def _default_credentials(pool_name: str) -> Any:
    try:
        return google.auth.default(scopes=_VERTEX_SCOPES)[0]
    except GoogleAuthError as error:
        raise InputError(
            f"pools.{pool_name}: Vertex AI needs Google credentials on every machine that makes "
            f"calls. Run `gcloud auth application-default login`, or set `api_key_env`. {error}"
        ) from None


class GeminiAdapter(Adapter):
    def __init__(self, account: Account, client: httpx2.AsyncClient) -> None:
        self._sdk = create_sdk(account, client)
        # The `-latest` aliases exist only on v1beta.
        self._alias_sdk = (
            self._sdk if account.pool.project else create_sdk(account, client, "v1beta")
        )

    async def request(self, target: Target, prompt: Prompt) -> None:
        sdk = self._alias_sdk if target.id.endswith("-latest") else self._sdk
        fields, body = _settings(target), self.with_prompt({}, prompt)
        if system := body.get("systemInstruction"):
            fields["system_instruction"] = system
        try:
            config = types.GenerateContentConfig.model_validate(fields | _SINGLE_REQUEST)
            await sdk.aio.models.generate_content(
                model=target.id, contents=body["contents"], config=config
            )
        except ValidationError as error:
            names = ", ".join(".".join(map(str, problem["loc"])) for problem in error.errors())
            message = f"google-genai does not accept these params: {names}"
            raise ProviderError(Failure("fatal", message)) from None
        except TransportError as error:
            raise ProviderError(Failure("transient", f"Google sign-in failed: {error}")) from None
        except (ValueError, GoogleAuthError) as error:
            message = f"google-genai refuses the request: {error}"
            raise ProviderError(Failure("fatal", message)) from None

    def with_prompt(
        self, body: Mapping[str, Any], prompt: Prompt, marks: Sequence[int] = ()
    ) -> Json:
        system, turns = split_system(prompt)
        contents = [
            {"parts": [{"text": text}], "role": "model" if role == "assistant" else "user"}
            for role, text in turns
        ]
        result = {**body, "contents": contents}
        if system:
            stated = body.get("systemInstruction", {}).get("parts", [])
            result["systemInstruction"] = {"parts": [{"text": system}, *stated], "role": "user"}
        return result

    def parse(self, body: Any) -> Completion:
        usage, version = _usage(body.get("usageMetadata") or {}), body.get("modelVersion")
        if reason := (body.get("promptFeedback") or {}).get("blockReason"):
            return Completion("", reason, usage, version, status="blocked")
        candidate = body["candidates"][0]
        parts = (candidate.get("content") or {}).get("parts") or []
        text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
        positions = (candidate.get("logprobsResult") or {}).get("topCandidates") or [{}]
        top = positions[0].get("candidates") or []
        # Protocol buffers leave out a field that is zero.
        logprobs = http.dump_logprobs((c.get("token", ""), c.get("logProbability", 0)) for c in top)
        return Completion(text, candidate.get("finishReason"), usage, version, logprobs)


def _settings(target: Target) -> Json:
    fields: Json = {"temperature": target.temperature, "max_output_tokens": target.max_tokens}
    if target.logprobs:
        fields |= {"response_logprobs": True, "logprobs": target.top_logprobs}
    fields = target.with_params(fields)
    if (schema := json_mode(fields)) is not None:
        fields |= {"response_mime_type": "application/json", "response_json_schema": schema or None}
    return fields


def _usage(usage: Any) -> Usage:
    thinking = http.token_count(usage.get("thoughtsTokenCount"))
    output = usage.get("candidatesTokenCount", 0) + (thinking or 0)
    # Vertex AI names the tier as ON_DEMAND_FLEX, for example.
    tier = usage.get("serviceTier") or usage.get("trafficType") or ""
    return Usage(
        input_tokens=http.token_count(usage.get("promptTokenCount")),
        output_tokens=http.token_count(output) if usage else None,
        thinking_tokens=thinking,
        cache_read_tokens=http.token_count(usage.get("cachedContentTokenCount")) or 0,
        service=tier.lower().rpartition("_")[2],
    )
