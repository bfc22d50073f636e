"""Listing and reading tables in S3 and Google Cloud Storage, through Arrow's file systems."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

import pyarrow as pa
from pyarrow import fs

from voirdire.errors import InputError
from voirdire.textio.decoding import MAX_FILE_BYTES, too_large


@dataclass(frozen=True)
class BucketFile:
    url: str
    """Without its query, which holds only settings of the connection."""
    filesystem: fs.FileSystem = field(compare=False)

    def __str__(self) -> str:
        return self.url

    def read_bytes(self) -> bytes:
        try:
            with self.filesystem.open_input_file(self.url.partition("://")[2]) as file:
                if file.size() > MAX_FILE_BYTES:
                    raise too_large(self.url, MAX_FILE_BYTES)
                return bytes(file.read())
        except OSError as error:
            raise InputError(f"{self.url}: it cannot be read: {error}") from None


def refuse_credentials(url: str) -> None:
    if re.match(r"\w+://[^@]*:[^@]*@", url):
        raise InputError("a bucket's URL must not hold credentials. Set them in the environment.")


def list_bucket(url: str) -> dict[BucketFile, PurePosixPath]:
    """Return the objects of a URL, which may end in a pattern, with their paths in its folder."""
    refuse_credentials(url)
    address, mark, query = url.partition("?")
    scheme, _, pattern = address.rstrip("/").partition("://")
    if scheme not in ("s3", "gs", "gcs"):
        raise InputError(f"{address}: only s3:// and gs:// URLs are read. Download it first.")
    authority, pattern = pattern.split("/")[0], re.sub(r"^[^/]*@", "", pattern)
    fixed = re.sub(r"/[^/]*\*.*", "", pattern)
    try:
        filesystem, _ = fs.FileSystem.from_uri(f"{scheme}://{authority}{mark}{query}")
        found = [filesystem.get_file_info(fixed)]
        if found[0].type == fs.FileType.Directory:
            found = filesystem.get_file_info(fs.FileSelector(fixed, recursive=True))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{address}: it cannot be listed: {error}") from None
    paths = sorted(each.path for each in found if each.is_file)
    return {
        BucketFile(f"{scheme}://{path}", filesystem): PurePosixPath(path).relative_to(fixed)
        for path in paths
        if fixed == pattern or _matches(path, pattern)
    }


def _matches(path: str, pattern: str) -> bool:
    """Whether the pattern names the object or one of its folders. `*` stops at a slash."""
    if "**" in pattern:
        return fnmatchcase(path, pattern.replace("**/", "*"))
    names, wanted = path.split("/"), pattern.split("/")
    return len(names) >= len(wanted) and all(map(fnmatchcase, names, wanted))
