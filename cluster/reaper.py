"""Ending a private Ray's processes after the process that started it is killed.

The kernel ends Ray's GCS server and raylet with their parent. The raylet's own children would keep
trying to reach them for a minute or more.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def reaper() -> Iterator[None]:
    """Watch the Ray whose token is in the environment, until the block or this process ends."""
    # It runs by path, so that it imports nothing else, and in its own session, to outlive Ctrl-C.
    command = [sys.executable, "-P", __file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as process:
        try:
            yield
        finally:
            process.kill()


def _kill_raylet_children(token: str) -> None:
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            environment = process.environ()
            if environment.get("RAY_AUTH_TOKEN") == token and "RAY_RAYLET_PID" in environment:
                process.kill()


if __name__ == "__main__":
    sys.stdin.read()
    _kill_raylet_children(os.environ["RAY_AUTH_TOKEN"])
