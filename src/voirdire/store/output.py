"""A sweep's output folder, locked for the length of a run."""

import hashlib
import os
import re
import socket
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from voirdire.errors import InputError
from voirdire.store.json_files import read_json_file, write_json_file
from voirdire.store.lock import lock_output
from voirdire.store.storage import Storage, normalize_location

WATCH_FILE = "watch.json"
_FILE, _DESIGN = "store.json", "design.json"
_STATE = (_FILE, _DESIGN, "budget.json", "preflight.json", "calls/", "batches/", "daily_counts/")
"""What any run may write in its folder, whether it is a sweep or the service."""


def sweep_id(name: str, location: str) -> str:
    """The sweep's name, made safe for URLs, plus a short hash of where its output goes."""
    slug = re.sub(r"[^A-Za-z0-9_.-]+", "-", name).strip("-.")[:40] or "sweep"
    return f"{slug}-{hashlib.sha256(normalize_location(location).encode()).hexdigest()[:8]}"


def is_run_folder(folder: Storage) -> bool:
    """Whether a sweep or the service has used the folder."""
    # The token is of no use once its run has ended, so the user may have deleted it.
    return folder.has_own(_FILE) or any(
        folder.has_own(f"calls/{name}") for name in folder.names("calls")[:10]
    )


def plans_by_names(folder: Storage) -> bool:
    """Whether families, declared or assumed, count in the folder's plan. Up to 0.2 they did not."""
    return folder.has_own(_DESIGN) or not is_run_folder(folder)


@dataclass(frozen=True)
class RunToken:
    """A token that a run writes to its folder, by which each node checks that it shares it."""

    folder: Storage
    token: str

    def verify(self) -> None:
        if read_json_file(self.folder, _FILE).get("run") != self.token:
            raise InputError(
                f"{self.folder.location} is not shared with the node {socket.gethostname()}, so "
                "results would be scattered. Give --out a volume that every node mounts, "
                "or an s3:// or gs:// URL."
            )


@dataclass(frozen=True)
class Output:
    """An output folder whose lock this run holds."""

    folder: Storage
    run_token: RunToken
    lost: threading.Event
    """Set if another run has taken the folder over."""


@contextmanager
def open_output(location: str | os.PathLike[str]) -> Iterator[Output]:
    folder = Storage(location)
    # A later release's folder gets its own error, so the token is read first.
    read_json_file(folder, _FILE)
    if folder.has_own(WATCH_FILE):
        raise InputError(f"{folder.location} is the folder of a watch. Give another --out.")
    folder.check_replaceable(_STATE)
    with lock_output(folder) as lost:
        if not is_run_folder(folder):
            write_json_file(folder, _DESIGN, kin_by_name=True)
        run_token = RunToken(folder, uuid.uuid4().hex)
        write_json_file(folder, _FILE, run=run_token.token)
        yield Output(folder, run_token, lost)


def round_folder(watch: Storage, number: int) -> Storage:
    """The sweep's folder that holds one round of a watch."""
    return Storage(watch.address_of(f"rounds/{number:06}"))
