"""A sweep file and its inputs, copied into one folder to upload with a job."""

import shutil
from itertools import count
from pathlib import Path

import orjson

from voirdire.config.load import map_inputs
from voirdire.config.sweep import Sweep
from voirdire.errors import InputError
from voirdire.tables.files import find_files

SWEEP_FILE = "sweep.json"
MAX_BYTES = 500 * 2**20
"""The largest working directory that Ray accepts for a job."""


def bundle(sweep: Sweep, folder: Path) -> None:
    """Copy the sweep into `folder`. Only the files that it names leave the machine."""
    numbers, size = count(), 0

    def copy(file: Path, to: Path) -> str:
        nonlocal size
        size += file.stat().st_size
        if size > MAX_BYTES:
            raise InputError(
                f"{file}: with it the inputs are over the {MAX_BYTES // 2**20} MB that a job can "
                "carry. Gzip them, or put them on the cluster and use `voirdire run` there."
            )
        (folder / to).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / to)
        return to.as_posix()

    def pack(path: str, key: str) -> str:
        source, target = Path(path), Path("inputs", str(next(numbers)))
        if source.is_file():
            return copy(source, target / source.name)
        for number, file in enumerate(find_files(path, key)):
            inside = (
                file.relative_to(source) if source.is_dir() else Path(f"{number:06}", file.name)
            )
            copy(file, target / inside)
        return target.as_posix() if source.is_dir() else f"{target.as_posix()}/*/*"

    packed = map_inputs(sweep, pack).model_dump(mode="json", exclude_unset=True)
    (folder / SWEEP_FILE).write_bytes(orjson.dumps(packed, option=orjson.OPT_INDENT_2))
