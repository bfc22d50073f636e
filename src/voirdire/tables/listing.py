"""Finding the files that a path, a folder, a glob or a bucket's URL names."""

import glob
import os
import re
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import TypeAlias

import orjson

from voirdire.errors import InputError
from voirdire.tables.buckets import BucketFile, list_bucket
from voirdire.textio.decoding import read_bytes

File: TypeAlias = Path | BucketFile
Folder: TypeAlias = dict[File, str]
"""Each file, with the name of the folder's entry that holds it: `labels` for `labels/a.csv`."""

_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".arrow", ".eval")
_SUFFIX = re.compile(rf"({'|'.join(map(re.escape, _SUFFIXES))})(\.gz)?$", re.IGNORECASE)


def list_folders(source: str | os.PathLike[str]) -> list[Folder]:
    """List the tables of a source. A file that is named directly is a folder of one."""
    spelled = os.fspath(source).removeprefix("file://")
    if not spelled or "\0" in spelled:
        raise InputError(f"{spelled!r} is not a path. Give a file, a folder or a glob.")
    if "://" in spelled:
        objects = list_bucket(spelled)
        spelled, listings = spelled.partition("?")[0], [objects] if objects else []
    else:
        spelled = os.path.expanduser(spelled)
        paths = [spelled] if os.path.exists(spelled) else sorted(glob.glob(spelled, recursive=True))
        listings = [_list_local(Path(path)) for path in paths]  # type: ignore[misc]
    if not listings:
        raise InputError(f"{spelled}: there is no such file or folder. Check the path.")
    if not (folders := [folder for each in listings if (folder := _tables_in(dict(each.items())))]):
        raise InputError(f"{spelled}: there is no file in it that ends in {', '.join(_SUFFIXES)}.")
    return folders


def files_for(table: str, folder: Folder) -> list[File]:
    """Return the files that are named after `table`, or all if none is."""
    return [file for file, name in folder.items() if name == table] or list(folder)


def content_of(file: File) -> bytes:
    return read_bytes(file) if isinstance(file, Path) else file.read_bytes()


def _list_local(path: Path) -> dict[Path, PurePath]:
    if not path.is_dir():
        return {path: PurePath()}
    return {file: file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file()}


def _tables_in(files: Mapping[File, PurePath]) -> Folder:
    """Select the tables among files, each given with its path in the folder."""
    shards = _dataset_shards(files)
    tables = {}
    for file, path in files.items():
        # These characters begin hidden files, Parquet's side files and Excel's lock files.
        wanted = _SUFFIX.search(path.name) and not any(name[0] in "._~" for name in path.parts)
        if not path.parts:
            tables[file] = _SUFFIX.sub("", PurePath(str(file)).name).lower()
        elif wanted and path.name in shards.get(path.parent, [path.name]):
            tables[file] = _SUFFIX.sub("", path.parts[0]).lower()
    return tables


def _dataset_shards(files: Mapping[File, PurePath]) -> dict[PurePath, list[str]]:
    """Return the current shards of each saved Hugging Face dataset, beside which stale ones lie."""
    paths, shards = set(files.values()), dict[PurePath, list[str]]()
    for file, path in files.items():
        if path.name == "dataset_dict.json":
            shards.setdefault(path.parent, [])
        elif path.name == "state.json" and path.with_name("dataset_info.json") in paths:
            try:
                listed = orjson.loads(content_of(file))["_data_files"]
                shards[path.parent] = [shard["filename"] for shard in listed]
                absent = [name for name in shards[path.parent] if path.parent / name not in paths]
            except (ValueError, KeyError, TypeError):
                raise InputError(f"{file}: it is damaged. Save the dataset again.") from None
            if absent:
                raise InputError(f"{file} lists {absent[0]}, which is missing. Copy it again.")
    return shards
