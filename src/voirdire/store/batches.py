"""The batches that a folder has started and not yet collected, one file each."""

import numpy as np
from pydantic import BaseModel, ValidationError

from voirdire.errors import StoreError
from voirdire.store.call_log import KEY_BYTES, Keys
from voirdire.store.json_files import read_json_file, write_json_file
from voirdire.store.storage import Storage

_IF_DAMAGED = (
    "It names a batch that may be paid for: restore it, or cancel the batch and delete it."
)


class BatchRecord(BaseModel):
    """It is stored before the provider hears of the batch, and deleted after its replies are."""

    label: str
    """Our own name for the batch, which is also part of each of its row ids."""
    stage: str
    model: str
    address: str
    """A hash of the API, the endpoint and the provider's model id."""
    reserved_usd: float
    tokens: int
    """An estimate of its prompts' tokens."""
    file_id: str | None = None
    sent_at: float | None = None
    """When the request to create it was about to be sent. Until then it cannot exist."""
    batch_id: str | None = None
    files: tuple[str, ...] | None = None
    """Set once its replies are stored, to the provider's files that remain to be deleted."""
    keys_hex: str

    def key_list(self) -> list[bytes]:
        return [key.tobytes() for key in self.keys.reshape(-1, 1)]

    @property
    def keys(self) -> Keys:
        return np.frombuffer(bytes.fromhex(self.keys_hex), f"S{KEY_BYTES}")

    @property
    def size(self) -> int:
        return len(self.keys_hex) // (2 * KEY_BYTES)

    @property
    def file(self) -> str:
        return f"batches/{self.label}.json"


class OpenBatches:
    def __init__(self, folder: Storage) -> None:
        self.folder = folder
        self.records: dict[str, BatchRecord] = {}
        for name in sorted(folder.names("batches")):
            if name.endswith(".json"):
                record = self._read(f"batches/{name}")
                self.records[record.label] = record

    def save(self, record: BatchRecord) -> None:
        write_json_file(self.folder, record.file, **record.model_dump())
        self.records[record.label] = record

    def remove(self, record: BatchRecord) -> None:
        self.folder.delete(record.file)
        del self.records[record.label]

    def _read(self, name: str) -> BatchRecord:
        try:
            return BatchRecord(**read_json_file(self.folder, name, _IF_DAMAGED))
        except ValidationError:
            raise StoreError(f"{self.folder.location}/{name} is damaged. {_IF_DAMAGED}") from None
