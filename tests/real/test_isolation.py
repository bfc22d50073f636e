"""A private Ray contacts nothing. It is watched in a network namespace that has only loopback."""

import ipaddress
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.real

SCRIPT = """
import sys
from pathlib import Path

import ray  # Importing it first is the harder case, since it reads its settings then.

from tests.sweeps import small_scenario, write_sweep
from voirdire.cluster import run_sweep
from voirdire.simulation.host import simulate

folder = Path(sys.argv[1])
with simulate(small_scenario().spec()) as provider:
    report = run_sweep(write_sweep(small_scenario(), folder, provider), folder / "out")
print(report.run.state)
"""


def test_a_run_addresses_nothing_but_loopback(tmp_path):
    isolated = ["unshare", "--net", "bash", "-c", 'ip link set lo up && exec "$@"', "--"]
    watched = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto",
        "-o",
        tmp_path / "log",
    ]
    done = subprocess.run(
        [*isolated, *watched, sys.executable, "-c", SCRIPT, tmp_path],
        cwd=Path(__file__).parents[2],
        env={name: value for name, value in os.environ.items() if not name.startswith("RAY_")},
        capture_output=True,
        text=True,
        timeout=250,
    )
    assert done.stdout.split() == ["complete"], done.stderr
    log = (tmp_path / "log").read_text(errors="replace")
    found = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', log))
    assert "127.0.0.1" in {address.removeprefix("::ffff:") for address in found}
    outside = {a for a in found if not ipaddress.ip_address(a.removeprefix("::ffff:")).is_loopback}
    assert outside == set()
