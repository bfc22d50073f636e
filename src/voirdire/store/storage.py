"""A folder on disk or in a bucket, in which a file is either whole or absent."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
from pyarrow import fs

from voirdire.errors import InputError, StoreError
from voirdire.tables.buckets import refuse_credentials


def normalize_location(location: str) -> str:
    """
    One spelling for each folder: an absolute path, or a bucket's URL without its options.

    Links are not followed, so that the result is the same on every machine.
    """
    text = location.removeprefix("file://")
    if "://" in text:
        return text.partition("?")[0].rstrip("/")
    return "/" + os.path.abspath(Path(text).expanduser()).lstrip("/")


class Storage:
    """Reads and writes the files under one local path or one bucket URL."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        text = os.fspath(location).removeprefix("file://")
        self.is_local, self.location = "://" not in text, normalize_location(text)
        if self.is_local:
            self._fs, self.path = fs.LocalFileSystem(), str(Path(text).expanduser().resolve())
            self._address = self.path
            return
        refuse_credentials(text)
        try:
            self._fs, path = fs.FileSystem.from_uri(text)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{text}: cannot be opened: {error}") from None
        self.path = path.rstrip("/")
        self._address = text

    def __reduce__(self) -> tuple[type["Storage"], tuple[str]]:
        # Only the address is pickled, so that each process finds its own credentials.
        return Storage, (self._address,)

    def read(self, name: str) -> bytes | None:
        """The file's content, or None if there is no such file."""
        with (
            self._as_store_error("read", name),
            suppress(FileNotFoundError),
            self._fs.open_input_file(f"{self.path}/{name}") as file,
        ):
            return bytes(file.read())
        return None

    def write(self, name: str, content: bytes) -> None:
        """Create or replace the file. It is durable when this returns."""
        with self._as_store_error("write", name):
            if self.is_local:
                _write_atomically(Path(self.path, name), content)
            else:
                with self._fs.open_output_stream(f"{self.path}/{name}", compression=None) as file:
                    file.write(content)

    def names(self, subfolder: str) -> list[str]:
        """The names of the whole files directly in `subfolder`."""
        selector = fs.FileSelector(f"{self.path}/{subfolder}", allow_not_found=True)
        with self._as_store_error("list", subfolder):
            found = self._fs.get_file_info(selector)
        return [f.base_name for f in found if f.is_file and f.base_name[0] != "."]

    def delete(self, name: str) -> None:
        with self._as_store_error("delete", name), suppress(FileNotFoundError):
            self._fs.delete_file(f"{self.path}/{name}")

    @contextmanager
    def _as_store_error(self, verb: str, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"cannot {verb} {self.location}/{name}: {error.strerror or error}. "
                "What is already stored is safe: fix this and run the same command again."
            ) from None


def _write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Parquet readers skip names that start with a dot.
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
