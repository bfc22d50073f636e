"""Reading request bodies, so that a client that stalls holds up nobody else."""

import asyncio

from starlette.requests import ClientDisconnect, Request

from voirdire.serve.errors import ApiError
from voirdire.serve.limits import ServiceLimits

MAX_UPLOADS = 2048


class Uploads:
    """The bodies that are arriving. When they are too many or too large, the stalest is dropped."""

    def __init__(self, limits: ServiceLimits) -> None:
        self._limits = limits
        self._arriving: dict[asyncio.Timeout, int] = {}
        """Each upload's deadline and its bytes so far. The one silent for longest is first."""

    async def read(self, request: Request) -> bytes:
        """Read the body, stopping as soon as it is over its limit or its deadline."""
        stated = request.headers.get("content-length", "")
        self._check_size(int(stated) if stated.isdecimal() else 0)
        body, deadline = bytearray(), asyncio.timeout(self._limits.upload_timeout_s)
        try:
            async with deadline:
                self._record(deadline, 0)
                async for chunk in request.stream():
                    body += chunk
                    self._check_size(len(body))
                    self._record(deadline, len(body))
        except TimeoutError:
            raise ApiError(
                "upload_timeout",
                f"The body did not arrive within {self._limits.upload_timeout_s:g} s, or it "
                "stalled while others were waiting. Send it again.",
            ) from None
        except ClientDisconnect:
            raise ApiError("invalid_request", "The body was cut short.") from None
        finally:
            self._arriving.pop(deadline, None)
        return bytes(body)

    def _check_size(self, size: int) -> None:
        if size > (limit := self._limits.body_bytes):
            raise ApiError("too_large", f"The body is over the limit of {limit:,} bytes.")

    def _record(self, deadline: asyncio.Timeout, size: int) -> None:
        arriving, max_bytes = self._arriving, self._limits.analyses * self._limits.body_bytes
        arriving.pop(deadline, None)
        arriving[deadline] = size
        while len(arriving) > MAX_UPLOADS or sum(arriving.values()) > max_bytes:
            stalest = next(iter(arriving))
            del arriving[stalest]
            if not stalest.expired():
                stalest.reschedule(asyncio.get_running_loop().time())
