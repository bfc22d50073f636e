"""Starting a private Ray that makes no outside connections, or joining a cluster."""

import logging
import os
import secrets
import signal
import site
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from voirdire.actors.ray_compat import init_on_loopback
from voirdire.cluster.reaper import reaper
from voirdire.errors import InputError, VoirdireError

_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
_ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Under `uv run`, Ray would upload the working directory.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}


@contextmanager
def ray_session(address: str | None = None) -> Iterator[None]:
    """Use the Ray that this process is connected to, or else join `address`, or else start one."""
    if is_connected():
        yield
        return
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with environment(_ALWAYS), _joined(address) if address else _embedded():
        # Ray installs a SIGTERM handler that aborts the process after three seconds.
        if on_sigterm is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)
        yield


def is_connected() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


@contextmanager
def _embedded() -> Iterator[None]:
    private = {
        # Despite its name, this keeps the node on loopback on Linux too.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        # Ray would start a process for each core, which our actors' runtime_env cannot use.
        "RAY_prestart_worker_first_driver": "0",
        "RAY_enable_worker_prestart": "0",
        # Ray's process titles would otherwise overwrite the environment that the reaper reads.
        "SPT_NOENV": "1",
    }
    with environment(private), reaper(), tempfile.TemporaryDirectory(prefix="voirdire-") as home:
        import ray

        # Even with usage statistics off, Ray queries cloud metadata addresses unless this file
        # is in its home directory.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        runtime_env = {"env_vars": {"HOME": str(Path.home())}}
        try:
            # Packages from `pip install --user` must still be found in the real home.
            with environment({"HOME": home, "PYTHONUSERBASE": site.getuserbase()}), starting("Ray"):
                init_on_loopback(include_dashboard=False, runtime_env=runtime_env, **_QUIET)
            yield
        finally:
            ray.shutdown()


@contextmanager
def _joined(address: str) -> Iterator[None]:
    if "://" in address:
        raise InputError(
            f"--address {address}: give `auto` or the head's HOST:6379, on a node of the cluster. "
            "From anywhere else, use `voirdire submit`."
        )
    host, _, port = address.rpartition(":")
    local = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"} if host in ("127.0.0.1", "localhost") else {}
    with environment(local):
        import ray

        try:
            if address != "auto":
                # Ray itself would keep trying for many minutes.
                socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
            ray.init(address=address, **_QUIET)
        except Exception as error:
            raise InputError(
                f"--address {address}: cannot join Ray there: {_cause(error)}. Check the address, "
                "and that RAY_AUTH_MODE and RAY_AUTH_TOKEN match the cluster's."
            ) from None
        try:
            yield
        finally:
            ray.shutdown()


@contextmanager
def starting(what: str) -> Iterator[None]:
    """Explain a failure to start a part of Ray, which raises even a bare Exception for that."""
    try:
        yield
    except Exception as error:
        raise VoirdireError(
            f"{what} did not start: {_cause(error)}. No call was made. If the machine is short of "
            "CPU, memory or disk, free some and try again. Ray's logs are in "
            "ray/session_latest/logs, under RAY_TMPDIR or else the temporary folder."
        ) from error


def _cause(error: Exception) -> str:
    """Ray's messages may go on with a traceback or a log."""
    return str(error).strip().partition("\n")[0].rstrip(".: ") or type(error).__name__


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for the length of a `with` block."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
