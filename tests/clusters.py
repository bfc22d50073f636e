"""A real Ray cluster of several nodes, on loopback, with token auth and every probe turned off."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.programs import family, free_ports, kill, running


@dataclass
class Cluster:
    address: str
    dashboard: str
    raylets: list[int]
    """Each node's process. The head's is first."""
    pid: int
    environment: dict[str, str]
    """For a command that joins it."""

    def actors(self, name):
        """The processes of the actors of one class, by the node that each is on."""
        return [(node, each) for node, pid in enumerate(self.raylets) for each in actors(pid, name)]

    def kill_node(self, node):
        kill(family(self.raylets[node]))


def actors(pid, name):
    found = []
    for process in family(pid):
        with suppress(psutil.Error):
            if "".join(process.cmdline()).startswith(f"ray::{name}"):
                found.append(process)
    return found


@contextmanager
def cluster(cpus=(1, 1, 1), **variables):
    """One node for each entry of `cpus`."""
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = os.environ | {
            "HOME": home,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "RAY_TMPDIR": home,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
            # The dashboard starts about ten processes, which is slow beside another suite.
            "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "100",
            "RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT": "100",
            **variables,
        }
        script, pipe = Path(__file__).with_name("cluster_main.py"), subprocess.PIPE
        options = {"stdin": pipe, "stdout": pipe, "stderr": None, "env": environment, "cwd": home}
        # Another process can take the dashboard's port before Ray binds it, so there is a spare.
        for port in free_ports(2):
            with running(sys.executable, "-P", script, port, *cpus, **options) as process:
                if line := next((each for each in process.stdout if each.startswith(b"[")), None):
                    address, raylets = json.loads(line)
                    dashboard = f"http://127.0.0.1:{port}"
                    yield Cluster(address, dashboard, raylets, process.pid, environment)
                    return
        raise RuntimeError("the cluster did not start; Ray's messages are on standard error")
