"""The Gemini API's batches, through a JSONL file, whose rows carry keys and so need no order."""

import io
from collections.abc import AsyncIterator, Sequence

from google.genai import types

from voirdire.providers.adapter import Json
from voirdire.providers.batch.client import Batch, BatchClient, BatchState
from voirdire.providers.call import Failure, Reply
from voirdire.providers.classification import classify_error
from voirdire.providers.gemini import create_sdk

_ENDED: dict[str, BatchState] = {
    "JOB_STATE_SUCCEEDED": "completed",
    "JOB_STATE_PARTIALLY_SUCCEEDED": "completed",
    "JOB_STATE_FAILED": "failed",
    "JOB_STATE_EXPIRED": "expired",
    "JOB_STATE_CANCELLED": "cancelled",
}


class GeminiBatches(BatchClient):
    def _connect(self) -> None:
        # The client must be kept, because it closes its connections when it is collected.
        self._client = create_sdk(self._live.account, self._http, "v1beta")
        self._sdk = self._client.aio

    def _line(self, row_id: str, body: Json) -> Json:
        return {"key": row_id, "request": body}

    async def _upload(self, label: str, content: bytes) -> str | None:
        config = types.UploadFileConfig(display_name=label, mime_type="application/jsonl")
        return (await self._sdk.files.upload(file=io.BytesIO(content), config=config)).name

    async def _find_file(self, label: str) -> str | None:
        async for file in await self._sdk.files.list(config={"page_size": 100}):
            if file.display_name == label:
                return file.name
        return None

    async def _delete_file(self, file_id: str) -> None:
        await self._sdk.files.delete(name=file_id)

    async def _create(self, label: str, lines: Sequence[bytes], file: str | None) -> Batch:
        assert file is not None
        config = types.CreateBatchJobConfig(display_name=label)
        return _batch(
            await self._sdk.batches.create(model=self._target.id, src=file, config=config)
        )

    async def _get(self, batch_id: str) -> Batch:
        return _batch(await self._sdk.batches.get(name=batch_id))

    async def _list(self, since: float) -> AsyncIterator[Batch]:
        async for job in await self._sdk.batches.list(config={"page_size": 100}):
            yield _batch(job)

    async def _results(self, batch: Batch) -> AsyncIterator[tuple[str, Reply | Failure | None]]:
        for file in batch.result_files:
            for row in self._rows(await self._sdk.files.download(file=file)):
                error = row.get("error") or row.get("status")
                yield (
                    row["key"],
                    classify_error(None, error) if error else self._reply(row.get("response")),
                )

    async def _cancel(self, batch_id: str) -> None:
        await self._sdk.batches.cancel(name=batch_id)


def _batch(job: types.BatchJob) -> Batch:
    assert job.name is not None
    state = _ENDED.get(job.state.value if job.state else "", "running")
    # The SDK drops the cause of a failed job.
    failure = Failure("transient", f"Gemini reports that the batch {job.name} failed")
    return Batch(
        id=job.name,
        state=state,
        created_at=job.create_time.timestamp() if job.create_time else float("inf"),
        label=job.display_name,
        failure=failure if state == "failed" else None,
        result_files=(job.dest.file_name,) if job.dest and job.dest.file_name else (),
    )
