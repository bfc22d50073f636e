"""The service's error codes, and the JSON body that every error has."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from voirdire.errors import InputError

Code = Literal[
    "unauthorized",
    "budget_exhausted",
    "forbidden",
    "not_found",
    "method_not_allowed",
    "upload_timeout",
    "too_large",
    "invalid_request",
    "over_limit",
    "overloaded",
    "internal",
    "provider_failed",
    "unavailable",
    "timeout",
]
STATUSES: dict[Code, int] = {
    "unauthorized": 401,
    "budget_exhausted": 402,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "upload_timeout": 408,
    "too_large": 413,
    "invalid_request": 422,
    "over_limit": 422,
    "overloaded": 429,
    "internal": 500,
    "provider_failed": 502,
    "unavailable": 503,
    "timeout": 504,
}
_LONGEST_MESSAGE = 2000


class Problem(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    code: Code
    """A stable code for programs to match."""
    message: str
    """The place, the cause and the fix, for people to read."""


class Error(BaseModel):
    """The body of every response whose status is not 200."""

    error: Problem


class JsonReply(NamedTuple):
    """A serialized response, which the gateway passes on without parsing it."""

    status: int
    json: bytes
    code: Code | None = None
    findings: tuple[tuple[str, str], ...] = ()
    """Each judge with each thing that the check found about it, for the metrics."""

    @classmethod
    def of(cls, body: BaseModel, code: Code | None = None) -> "JsonReply":
        return cls(STATUSES[code] if code else 200, body.model_dump_json().encode(), code)


class ApiError(Exception):
    """An error for the caller. `reply` is the response to send."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(code, message)
        text = message[:_LONGEST_MESSAGE].encode(errors="backslashreplace").decode()
        self.reply = JsonReply.of(Error(error=Problem(code=code, message=text)), code)


def overloaded(what: str) -> ApiError:
    return ApiError("overloaded", f"Too many {what} are in progress. Try again after Retry-After.")


def check_limit(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise ApiError(
            "over_limit", f"The request has {count:,} {what}, and the limit is {limit:,}."
        )


@contextmanager
def as_invalid_request() -> Iterator[None]:
    """Turn an InputError into a 422. Outside this block it is the operator's error, and a 503."""
    try:
        yield
    except InputError as error:
        raise ApiError("invalid_request", str(error)) from None
