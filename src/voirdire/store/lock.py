"""The lock that lets only one run at a time use an output folder."""

import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import psutil

from voirdire.errors import InputError, StoreError
from voirdire.store.json_files import read_json_file, write_json_file
from voirdire.store.storage import Storage

_LEASE = "lock.json"
_BUSY = "another run is using {}. Wait for it to end, or give another --out."
_HEARTBEAT_S = 2.0
_LEASE_TIMEOUT_S = 8.0


def lock_output(folder: Storage) -> AbstractContextManager[threading.Event]:
    """Lock the folder. The event is set if another run takes the lock over regardless."""
    return _file_lock(folder) if folder.is_local else _lease(folder)


@contextmanager
def _file_lock(folder: Storage) -> Iterator[threading.Event]:
    """Lock a local folder. The kernel releases the lock however the process ends."""
    lock = filelock.FileLock(
        Path(folder.path, ".lock"),
        timeout=0,
        thread_local=False,
        fallback_to_soft=False,
        preserve_lock_file=True,
    )
    try:
        held = lock.acquire()
    except filelock.Timeout:
        raise StoreError(_BUSY.format(folder.location)) from None
    except OSError as error:
        problem = f"cannot be used for output: {error.strerror}"
        raise InputError(f"{folder.location}: {problem}. Give another --out.") from None
    with held:
        yield threading.Event()


@contextmanager
def _lease(folder: Storage) -> Iterator[threading.Event]:
    """A bucket has no locks, so the holder shows that it is alive by rewriting a file."""
    holder = read_json_file(folder, _LEASE)
    if holder and _is_alive(folder, holder):
        raise StoreError(_BUSY.format(folder.location))
    mine = {"run": uuid.uuid4().hex, "machine": _machine(), "pid": os.getpid()}
    write_json_file(folder, _LEASE, **mine, beat=time.time())
    # Of two runs that both found the folder free, the one that wrote last keeps it.
    time.sleep(0.5)
    if read_json_file(folder, _LEASE).get("run") != mine["run"]:
        raise StoreError(_BUSY.format(folder.location))
    released, lost = threading.Event(), threading.Event()

    def renew() -> None:
        while not released.wait(_HEARTBEAT_S):
            with suppress(StoreError):
                if read_json_file(folder, _LEASE).get("run") != mine["run"]:
                    return lost.set()
                write_json_file(folder, _LEASE, **mine, beat=time.time())
        return None

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield lost
    finally:
        released.set()
        renewer.join()
        if not lost.is_set():
            with suppress(StoreError):
                folder.delete(_LEASE)


def _is_alive(folder: Storage, holder: dict[str, Any]) -> bool:
    if holder["machine"] == _machine():
        try:
            if psutil.Process(holder["pid"]).status() == psutil.STATUS_ZOMBIE:
                return False
        except psutil.NoSuchProcess:
            return False
    # Clocks differ between machines, so wait for a heartbeat instead of reading its time.
    for _ in range(int(_LEASE_TIMEOUT_S)):
        time.sleep(1)
        if (latest := read_json_file(folder, _LEASE)) != holder:
            return bool(latest)
    return False


def _machine() -> str:
    """Identify the host and PID namespace, within which a process id is meaningful."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {namespace.readlink() if namespace.is_symlink() else ''}"
