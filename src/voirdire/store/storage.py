"""
A folder on disk or in a bucket, in which a file is either whole or absent.

Every file that voirdire leaves for a user is written here, and only its own are replaced.
"""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
from pyarrow import fs

from voirdire.errors import InputError, StoreError
from voirdire.store import ownership
from voirdire.store.ownership import ForeignFileError, IsOwn
from voirdire.tables.buckets import refuse_credentials

T = TypeVar("T")
Content = bytes | Iterator[bytes]
"""A file's bytes. Those of a large file can be made a part at a time."""

_READ_ATTEMPTS = 5
_NAMED_BY_CHECKSUM = ("calls/", "damaged/")
"""A name in these folders holds a time and a checksum, so no other file can have it."""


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
            self._fs, path = fs.FileSystem.from_uri(_with_delayed_open(text))
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{text}: cannot be opened: {error}") from None
        self.path = path.rstrip("/")
        self._address = text

    def __reduce__(self) -> tuple[type["Storage"], tuple[str]]:
        # Only the address is pickled, so that each process finds its own credentials.
        return Storage, (self._address,)

    def address_of(self, subfolder: str) -> str:
        """The path or URL of a subfolder, with any options that this one's URL has."""
        if self.is_local:
            return f"{self.location}/{subfolder}"
        address, mark, options = self._address.partition("?")
        return f"{address.rstrip('/')}/{subfolder}{mark}{options}"

    def read(self, name: str) -> bytes | None:
        """The file's content, or None if there is no such file."""
        return self._with_file(name, lambda file: bytes(file.read()))

    def write(self, name: str, content: Content) -> None:
        """Create the file, or replace voirdire's own. It is durable when this returns."""
        self.write_all({name: content})

    def write_all(self, files: Mapping[str, Content], is_own: IsOwn = ownership.is_own) -> None:
        """Write the files in order, or none of them if one would replace a user's file."""
        self.check_replaceable((n for n in files if not n.startswith(_NAMED_BY_CHECKSUM)), is_own)
        for name, content in files.items():
            parts = [content] if isinstance(content, bytes) else content
            with self._as_store_error("write", name):
                if self.is_local:
                    _write_atomically(Path(self.path, name), parts)
                    continue
                # A bucket keeps whatever was written before a failure, so every part is made first.
                parts = list(parts)
                with self._fs.open_output_stream(f"{self.path}/{name}", compression=None) as file:
                    file.writelines(parts)

    def check_replaceable(self, names: Iterable[str], is_own: IsOwn = ownership.is_own) -> None:
        """
        Raise ForeignFileError if writing these files would replace one of the user's. A name that
        ends in a slash is a subfolder, which may hold anything.
        """
        blocked = (self._obstacle(name, is_own) for name in names)
        if foreign := list(dict.fromkeys(filter(None, blocked))):
            raise ForeignFileError.at(self.location, foreign)

    def has_own(self, name: str) -> bool:
        """Whether there is such a file, and voirdire wrote it."""
        return bool(self._with_file(name, lambda file: ownership.is_own(name, file)))

    def holds(self, name: str, path: str) -> bool:
        """Whether a path or URL, however it is spelled, leads to this file or subfolder."""
        if not self.is_local or "://" in path.removeprefix("file://"):
            return normalize_location(path) == f"{self.location}/{name}"
        return Path(normalize_location(path)).resolve() == Path(self.path, name).resolve()

    def names(self, subfolder: str) -> list[str]:
        """The names of the whole files directly in `subfolder`."""
        if self.is_local and os.path.isfile(f"{self.path}/{subfolder}"):
            return []
        selector = fs.FileSelector(f"{self.path}/{subfolder}", allow_not_found=True)
        with self._as_store_error("list", subfolder):
            found = self._fs.get_file_info(selector)
        return [f.base_name for f in found if f.is_file and f.base_name[0] != "."]

    def delete(self, name: str) -> None:
        """Delete the file if it is voirdire's own."""
        if name.startswith(_NAMED_BY_CHECKSUM) or self.has_own(name):
            with self._as_store_error("delete", name), suppress(FileNotFoundError):
                self._fs.delete_file(f"{self.path}/{name}")

    def _obstacle(self, name: str, is_own: IsOwn) -> str | None:
        """The name of whatever of the user's is in the way of this file or subfolder."""
        subfolder, _, base = name.rpartition("/")
        if self.is_local:
            # A link may lead to data that is not here now, as those of DVC and git-annex do.
            for part, is_right_kind in (subfolder, os.path.isdir), (base and name, os.path.isfile):
                path = Path(self.path, part)
                if part and os.path.lexists(path) and not is_right_kind(path):
                    return part
        is_foreign = bool(base) and self._with_file(name, lambda file: not is_own(name, file))
        return name if is_foreign else None

    def _with_file(self, name: str, read: Callable[[pa.NativeFile], T]) -> T | None:
        """What `read` returns for the open file, or None if there is no such file."""
        path = f"{self.path}/{name}"
        if self.is_local and os.path.isdir(path):
            return None
        with self._as_store_error("read", name):
            for _ in range(_READ_ATTEMPTS):
                try:
                    file = self._fs.open_input_file(path)
                except (FileNotFoundError, NotADirectoryError):
                    return None
                # Cloud Storage reads the version that was opened, which is gone once it is
                # replaced. Arrow reports that as a missing file, or as a closed one.
                with suppress(FileNotFoundError, ValueError), file:
                    return read(file)
            raise OSError("it was replaced each time that it was read")

    @contextmanager
    def _as_store_error(self, verb: str, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"cannot {verb} {self.location}/{name}: {error.strerror or error}. "
                "What is already stored is safe: fix this and run the same command again."
            ) from None


def _with_delayed_open(url: str) -> str:
    """With this option, Arrow writes a small S3 object in one request in place of three."""
    if not url.startswith("s3://") or "allow_delayed_open=" in url:
        return url
    return f"{url}{'&' if '?' in url else '?'}allow_delayed_open=true"


def _write_atomically(path: Path, parts: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Parquet readers skip names that start with a dot.
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
