"""Starting other programs on loopback, and ending exactly those."""

import os
import random
import socket
import subprocess
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil

TOOLS = Path(os.environ.get("VOIRDIRE_TOOLS", Path.home() / ".cache" / "voirdire-tools"))
_PORTS = range(20_000, 32_768)
"""Ray's workers use lower ports, and the kernel gives higher ones to any socket that needs one."""
_untried_ports = iter(random.SystemRandom().sample(_PORTS, len(_PORTS)))


def free_ports(count):
    """Ports that are free now, and that no program is given unless it asks for them by number."""
    return list(islice(filter(_is_free, _untried_ports), count))


def _is_free(port):
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def answers(url):
    with suppress(OSError), build_opener(ProxyHandler({})).open(url, timeout=2):
        return True
    return False


def family(pid):
    """A process and its descendants."""
    with suppress(psutil.NoSuchProcess):
        return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return []


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@contextmanager
def running(*command, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    with subprocess.Popen([str(part) for part in command], **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                kill(family(process.pid))
