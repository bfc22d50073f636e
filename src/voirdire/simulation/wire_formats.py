"""The JSON of requests, replies and errors in each API that the simulated provider serves."""

import math
from collections.abc import Iterable
from typing import Any

from voirdire.simulation.inference import Completion, ErrorKind, Rejection, Request

Json = dict[str, Any]

_OPENAI_ERRORS: dict[ErrorKind, tuple[int, str]] = {
    "key": (401, "invalid_api_key"),
    "model": (404, "model_not_found"),
    "parameter": (400, "unsupported_parameter"),
    "too_long": (400, "context_length_exceeded"),
    "rate": (429, "rate_limit_exceeded"),
    "billing": (429, "insufficient_quota"),
    "daily": (429, "rate_limit_exceeded"),
    "server": (503, "server_error"),
}
_ANTHROPIC_ERRORS: dict[ErrorKind, tuple[int, str]] = {
    "key": (401, "authentication_error"),
    "model": (404, "not_found_error"),
    "parameter": (400, "invalid_request_error"),
    "too_long": (400, "invalid_request_error"),
    "rate": (429, "rate_limit_error"),
    "billing": (402, "billing_error"),
    "daily": (429, "rate_limit_error"),
    "server": (529, "overloaded_error"),
}
_GEMINI_STATUSES = {"key": 400, "model": 404, "parameter": 400, "too_long": 400, "server": 503}


class OpenAIFormat:
    path = "/v1/chat/completions"
    limit_headers = ("x-ratelimit-limit-requests", "x-ratelimit-limit-tokens")
    charges_cap = True
    """Whether the output cap counts against the token limit."""

    def parse(self, body: Json, path_model: str) -> Request:
        prompt, marks = _joined(message["content"] for message in body["messages"])
        return Request(
            model=body["model"],
            prompt=prompt,
            cache_marks=marks,
            cap=body.get("max_completion_tokens") or body.get("max_tokens") or 4096,
            top_logprobs=body.get("top_logprobs", 1) if body.get("logprobs") else 0,
            thinking_off=body.get("reasoning_effort") == "none",
            legacy_fields=tuple(name for name in ("max_tokens", "temperature") if name in body),
            service_tier=body.get("service_tier", "default"),
            cache_off=body.get("prompt_cache_options", {}).get("mode") == "explicit",
            own_turns=_own_turns(body["messages"]),
        )

    def reply(self, call: Request, completion: Completion) -> Json:
        output, finish = completion.output, completion.finish
        top = [{"token": token, "logprob": logprob} for token, logprob in output.top]
        message = {"content": None, "refusal": output.text} if finish == "refused" else {}
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": output.text, **message},
            "logprobs": {"content": [{**top[0], "top_logprobs": top}]} if top else None,
            "finish_reason": {"refused": "stop", "blocked": "content_filter"}.get(finish, finish),
        }
        usage = {
            "prompt_tokens": completion.input_tokens,
            "completion_tokens": min(completion.output_tokens, call.cap),
            "total_tokens": completion.input_tokens + completion.output_tokens,
            "prompt_tokens_details": {
                "cached_tokens": completion.cache_read_tokens,
                "cache_write_tokens": completion.cache_write_tokens,
            },
            "completion_tokens_details": {"reasoning_tokens": completion.thinking_tokens},
        }
        head = {"id": "simulated", "object": "chat.completion", "created": 0}
        tier = "priority" if call.service_tier == "fast" else call.service_tier
        served = {"model": completion.version, "service_tier": tier}
        return {**head, **served, "choices": [choice], "usage": usage}

    def error(self, rejection: Rejection) -> tuple[int, Json]:
        status, code = _OPENAI_ERRORS[rejection.kind]
        return status, {"error": {"message": rejection.message, "type": code, "code": code}}


class AnthropicFormat:
    path = "/v1/messages"
    limit_headers = ("anthropic-ratelimit-requests-limit", "anthropic-ratelimit-input-tokens-limit")
    charges_cap = False

    def parse(self, body: Json, path_model: str) -> Request:
        contents = [body.get("system"), *(message["content"] for message in body["messages"])]
        prompt, marks = _joined(filter(None, contents))
        return Request(
            model=body["model"],
            prompt=prompt,
            cache_off=True,
            cache_marks=marks,
            cap=body["max_tokens"],
            thinking_off=body.get("thinking") == {"type": "disabled"},
            legacy_fields=("temperature",) if "temperature" in body else (),
            speed=body.get("speed", "standard"),
            own_turns=_own_turns(body["messages"]),
        )

    def reply(self, call: Request, completion: Completion) -> Json:
        thinking = {"type": "thinking", "thinking": "", "signature": "simulated"}
        content = [thinking] if completion.thinking_tokens else []
        if text := completion.output.text:
            content.append({"type": "text", "text": text})
        reason = {"stop": "end_turn", "length": "max_tokens"}.get(completion.finish, "refusal")
        read, written = completion.cache_read_tokens, completion.cache_write_tokens
        usage = {
            "input_tokens": completion.input_tokens - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "output_tokens": completion.output_tokens,
            "output_tokens_details": {"thinking_tokens": completion.thinking_tokens},
            "speed": call.speed,
        }
        head = {"id": "simulated", "type": "message", "role": "assistant"}
        body = {"model": completion.version, "content": content, "stop_reason": reason}
        return {**head, **body, "usage": usage}

    def error(self, rejection: Rejection) -> tuple[int, Json]:
        status, kind = _ANTHROPIC_ERRORS[rejection.kind]
        return status, {"type": "error", "error": {"type": kind, "message": rejection.message}}


class GeminiFormat:
    path = "/{version:.+}/models/{model}:generateContent"
    """Vertex AI's longer paths match too."""
    limit_headers = ()
    charges_cap = False

    def parse(self, body: Json, path_model: str) -> Request:
        config = body.get("generationConfig", {})
        contents = [body.get("systemInstruction", {"parts": []}), *body["contents"]]
        return Request(
            model=path_model,
            prompt="\n".join(part["text"] for content in contents for part in content["parts"]),
            cap=config.get("maxOutputTokens", 4096),
            top_logprobs=config.get("logprobs", 1) if config.get("responseLogprobs") else 0,
            thinking_off=0 in config.get("thinkingConfig", {}).values(),
            service_tier=body.get("serviceTier", "standard"),
            own_turns="".join(c["parts"][0]["text"] for c in contents if c.get("role") == "model"),
        )

    def reply(self, call: Request, completion: Completion) -> Json:
        output = completion.output
        usage = {
            "promptTokenCount": completion.input_tokens,
            "cachedContentTokenCount": completion.cache_read_tokens,
            "candidatesTokenCount": completion.output_tokens - completion.thinking_tokens,
            "thoughtsTokenCount": completion.thinking_tokens,
            "serviceTier": call.service_tier,
        }
        body: Json = {"modelVersion": completion.version, "usageMetadata": usage}
        if completion.finish == "blocked":
            return {**body, "promptFeedback": {"blockReason": "SAFETY"}}
        reasons = {"stop": "STOP", "length": "MAX_TOKENS", "refused": "SAFETY"}
        candidate: Json = {"finishReason": reasons[completion.finish]}
        if output.text:
            candidate["content"] = {"role": "model", "parts": [{"text": output.text}]}
        if top := [{"token": token, "logProbability": logprob} for token, logprob in output.top]:
            candidate["logprobsResult"] = {"topCandidates": [{"candidates": top}]}
        return {**body, "candidates": [candidate]}

    def error(self, rejection: Rejection) -> tuple[int, Json]:
        kind, message, wait = rejection
        status = _GEMINI_STATUSES.get(kind, 429)
        daily = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}
        details: dict[ErrorKind, Json] = {
            "key": {"reason": "API_KEY_INVALID"},
            "rate": {"retryDelay": f"{math.ceil(wait * 1000) / 1000}s"},
            "billing": daily,
            "daily": daily,
        }
        error = {"code": status, "message": message, "details": [details.get(kind, {})]}
        return status, {"error": error}


WireFormat = OpenAIFormat | AnthropicFormat | GeminiFormat
WIRE_FORMATS: dict[str, WireFormat] = {
    "openai": OpenAIFormat(),
    "anthropic": AnthropicFormat(),
    "gemini": GeminiFormat(),
}


def _own_turns(messages: list[Json]) -> str:
    return "".join(_joined([m["content"]])[0] for m in messages if m["role"] == "assistant")


def _joined(contents: Iterable[str | list[Json]]) -> tuple[str, tuple[int, ...]]:
    """Return the messages' text, and the ends of the parts that are marked for the cache."""
    texts, marks, length = list[str](), list[int](), -1
    for content in contents:
        blocks, length = [{"text": content}] if isinstance(content, str) else content, length + 1
        for block in blocks:
            length += len(block["text"])
            marks += [length] * ("cache_control" in block or "prompt_cache_breakpoint" in block)
        texts.append("".join(block["text"] for block in blocks))
    return "\n".join(texts), tuple(marks)
