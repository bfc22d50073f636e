"""The interface of a batch API, and the parts that are the same at every provider."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal, NamedTuple

import httpx2
import orjson

from voirdire.providers import http
from voirdire.providers.adapter import Json, ProviderError
from voirdire.providers.call import Failure, Prompt, Reply, Target
from voirdire.providers.clients import ProviderClient, ProviderClients
from voirdire.providers.replies import read_reply

BatchState = Literal["running", "completed", "failed", "expired", "cancelled"]

_TIMEOUT_S = 600
"""The longest silence while a batch is uploaded or downloaded."""


class Batch(NamedTuple):
    """A batch as its provider describes it."""

    id: str
    state: BatchState
    created_at: float
    """In seconds since the epoch, by the provider's clock."""
    label: str | None = None
    requests: int | None = None
    succeeded: int | None = 0
    """The requests that were answered, and so are billed. It is None if that is not known."""
    failed: int = 0
    failure: Failure | None = None
    """Why the whole batch failed. It is `throttled` if the provider's queue was full."""
    result_files: tuple[str, ...] = ()
    input_file: str | None = None
    """Only OpenAI reports this, so keep the id that `upload` returned."""

    @property
    def files(self) -> tuple[str, ...]:
        """The files to delete once the results are stored."""
        return tuple(filter(None, (self.input_file, *self.result_files)))


class BatchError(ProviderError):
    """A request about a batch failed. If `failure.maybe_billed`, it may still have taken effect."""

    def __init__(self, failure: Failure, status: int | None = None) -> None:
        super().__init__(failure)
        self.status = status


class BatchClient(ABC):
    """
    One target's batches, through its provider's SDK. Each method makes one attempt and raises
    BatchError if that fails. None retries, because a batch that is created twice is paid twice.
    """

    has_labels: ClassVar[bool] = True
    """Whether a listed batch shows the label that it was created with."""
    keeps_partial_results: ClassVar[bool] = True
    """Whether a batch that does not complete returns the rows that it finished."""

    def __init__(self, target: Target, live: ProviderClient) -> None:
        self.target, self._live = target, live
        self._http = live.account.http_client(timeout=_TIMEOUT_S, follow_redirects=True)
        self._http.event_hooks["response"].append(self._raise_for_error)
        self._connect()

    async def encode(
        self, row_id: str, prompt: Prompt, working_cap: int | None = None, marks: Sequence[int] = ()
    ) -> bytes:
        """Return one line of a batch. It holds the body that a live call would send."""
        try:
            template = await self._live.template(self.target.with_working_cap(working_cap))
        except ProviderError as error:
            raise BatchError(error.failure) from None
        body = self._live.adapter.with_prompt(template.body, prompt, marks)
        # A batch is a service tier of its own, so a tier that live calls ask for is left out.
        body = {name: v for name, v in body.items() if name not in ("service_tier", "serviceTier")}
        return orjson.dumps(self._line(row_id, body)) + b"\n"

    async def upload(self, label: str, lines: Sequence[bytes]) -> str | None:
        """Upload a batch's lines and return the file's id, or None if the API takes no file."""
        async with self._attempt():
            return await self._upload(label, b"".join(lines))

    async def find_file(self, label: str) -> str | None:
        """Return the id of a file whose upload was never confirmed."""
        async with self._attempt():
            return await self._find_file(label)

    async def create(self, label: str, lines: Sequence[bytes], file: str | None) -> Batch:
        async with self._attempt():
            return await self._create(label, lines, file)

    async def get(self, batch_id: str) -> Batch:
        async with self._attempt():
            return await self._get(batch_id)

    async def results(self, batch: Batch) -> dict[str, Reply | Failure]:
        """Return an ended batch's results by row id. Rows that never ran are absent, and free."""
        async with self._attempt():
            results = {row_id: result async for row_id, result in self._results(batch)}
        return {row_id: result for row_id, result in results.items() if result is not None}

    async def row_ids(self, batch: Batch) -> set[str]:
        """Return the ids in an ended batch's results, which identify a batch that has no label."""
        async with self._attempt():
            return {row_id async for row_id, _ in self._results(batch)}

    async def cancel(self, batch_id: str) -> None:
        async with self._attempt():
            await self._cancel(batch_id)

    async def delete_file(self, file_id: str) -> None:
        """Delete a file, unless it is already gone or is of a kind that cannot be deleted."""
        try:
            async with self._attempt():
                await self._delete_file(file_id)
        except BatchError as error:
            if not self._needs_no_deleting(error):
                raise

    async def close(self) -> None:
        await self._http.aclose()

    async def list(self, since: float) -> Sequence[Batch]:
        """Return every batch of the account that was created at or after `since`."""
        async with self._attempt():
            return [batch async for batch in self._list(since) if batch.created_at >= since]

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _line(self, row_id: str, body: Json) -> Json: ...

    async def _upload(self, label: str, content: bytes) -> str | None:
        return None

    async def _find_file(self, label: str) -> str | None:
        return None

    async def _delete_file(self, file_id: str) -> None:
        return None

    def _needs_no_deleting(self, error: BatchError) -> bool:
        # Gemini answers 403 for a file that does not exist.
        return error.status in (403, 404)

    def _reclassify(self, failure: Failure) -> Failure:
        """Correct the kind of an error that means something else for a batch than for a call."""
        return failure

    @abstractmethod
    async def _create(self, label: str, lines: Sequence[bytes], file: str | None) -> Batch: ...

    @abstractmethod
    async def _get(self, batch_id: str) -> Batch: ...

    @abstractmethod
    def _list(self, since: float) -> AsyncIterator[Batch]: ...

    @abstractmethod
    def _results(self, batch: Batch) -> AsyncIterator[tuple[str, Reply | Failure | None]]: ...

    @abstractmethod
    async def _cancel(self, batch_id: str) -> None: ...

    def _rows(self, content: bytes) -> Iterator[Any]:
        """Parse a results file. A damaged one raises, so that its rows are not taken as unsent."""
        lines = self._live.account.redact_reply(content).split(b"\n")
        return (http.load_json(line) for line in lines if line.strip())

    def _reply(self, body: Any) -> Reply | Failure:
        return read_reply(self._live.adapter, self.target, body, batch=True)

    async def _raise_for_error(self, response: httpx2.Response) -> None:
        """Raise for an error response before the SDK sees it, so that all SDKs fail alike."""
        if response.status_code >= 400:
            status, content = response.status_code, await response.aread()
            failure = as_failure(self._live.read_error(status, response.headers, content))
            failure = failure._replace(maybe_billed=status >= 500 or status in (408, 499))
            raise BatchError(self._reclassify(failure), status)

    @asynccontextmanager
    async def _attempt(self) -> AsyncIterator[None]:
        try:
            yield
        except Exception as error:
            # Each SDK wraps what the HTTP client raised in an exception of its own.
            causes = [*_causes(error)]
            for cause in causes:
                if isinstance(cause, BatchError):
                    raise BatchError(cause.failure, cause.status) from None
            unsent = any(isinstance(c, httpx2.ConnectError | httpx2.ConnectTimeout) for c in causes)
            text = self._live.account.redact(
                f"{type(error).__name__}: {error}".encode(errors="replace")
            )
            message = f"the batch request failed: {http.one_line(text.decode())}"
            raise BatchError(Failure("transient", message, maybe_billed=not unsent)) from error


def connect_batches(target: Target, clients: ProviderClients) -> BatchClient:
    """Return a new client for the target's batches, which the caller must close."""
    client: BatchClient = resolve_name(target.spec.batch_adapter)(target, clients.connect(target))
    return client


def as_failure(result: Reply | Failure) -> Failure:
    """Return an error about a whole batch as a failure, even if it would be final for one row."""
    return result if isinstance(result, Failure) else Failure("bad_request", result.text)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
