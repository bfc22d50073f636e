"""The interface that each provider API implements."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import httpx2

from voirdire.providers.account import Account
from voirdire.providers.billing import Usage
from voirdire.providers.call import Failure, Prompt, ReplyStatus, Target

Json = dict[str, Any]


class ProviderError(Exception):
    """A request could not be built, or a request about a batch failed."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class Completion(NamedTuple):
    """What a successful response holds, before it is classified and priced."""

    text: str
    """The reply, without the thinking that the API sends apart from it."""
    finish_reason: str | None
    usage: Usage
    version: str | None = None
    logprobs: str | None = None
    status: ReplyStatus | None = None
    """Set if a field other than the finish reason says that the reply was refused or blocked."""
    error: Any = None
    """An error that interrupted the reply."""


class Adapter(Protocol):
    """
    Builds one API's requests and parses its replies. It never retries, because every attempt
    must pass the rate limiter and the budget.
    """

    def __init__(self, account: Account, client: httpx2.AsyncClient) -> None:
        """Set up the SDK so that it sends its requests through `client`."""

    async def request(self, target: Target, prompt: Prompt) -> None:
        """Make the SDK send one request. Raises ProviderError if it will not."""

    def with_prompt(
        self, body: Mapping[str, Any], prompt: Prompt, marks: Sequence[int] = ()
    ) -> Json:
        """Return the body of a request that had a plain prompt, with `prompt` in its place.

        `marks` are the ends, in characters, of the prefixes that the provider is to cache.
        """

    def parse(self, body: Any) -> Completion:
        """Read a successful response. A body of the wrong shape raises one of `http.MALFORMED`."""


def json_mode(fields: Json) -> Json | None:
    """
    Remove OpenAI's `response_format` from `fields`, for an API that spells it differently.
    Return its schema, which is empty for any JSON object, or None if JSON is not asked for.
    """
    wanted = fields.pop("response_format", {"type": "text"})
    match wanted:
        case {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return {}
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)}}:
            return schema
    message = (
        "`params.response_format` must be {type: json_object}, "
        "or {type: json_schema, json_schema: {name: NAME, schema: SCHEMA}}."
    )
    raise ProviderError(Failure("fatal", message))
