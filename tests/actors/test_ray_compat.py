"""Each private Ray API that voirdire uses, against the pinned version of Ray.

`run_sweep` is tested from Python here too, since it needs the same two starts of Ray in a process.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.programs import free_ports
from tests.sweeps import small_scenario, write_sweep
from voirdire.simulation.host import simulate

ROOT = Path(__file__).parents[2]
SCRIPT = """
import asyncio, json, sys, time

import psutil
import ray
from ray import serve

from voirdire.actors import ray_compat
from voirdire.cluster import run_sweep
from voirdire.cluster.connect import ray_session

seen, shutdown = {"addresses": []}, ray.shutdown

def note_the_address_and_shut_down():
    seen["addresses"].append(ray.nodes()[0]["NodeManagerAddress"])
    shutdown()

async def as_in_a_notebook():
    return run_sweep("sweep.yaml", "out")

ray.shutdown = note_the_address_and_shut_down
seen["private_run"] = [asyncio.run(as_in_a_notebook()).run.state, ray.is_initialized()]
with ray_session():
    time.sleep(3)
    seen["processes"] = [" ".join(each.cmdline()) for each in psutil.Process().children(True)]
    seen["planned_again"] = run_sweep("sweep.yaml", "out").run.planned
    seen["second_session"] = ray.get(ray.put("connected"))
    seen["head"] = [ray_compat.head_node_id(), ray.get_runtime_context().get_node_id()]
    seen["absent"] = ray_compat.get_cluster_value(b"key")
    for value in b"old", b"new":
        ray_compat.put_cluster_value(b"key", value)
    seen["value"] = ray_compat.get_cluster_value(b"key").decode()
    seen["before_serve"] = ray_compat.serve_address()
    serve.start(http_options={"host": "127.0.0.1", "port": int(sys.argv[1])})
    hello = serve.deployment(lambda: "hello", name="Hello", ray_actor_options={"num_cpus": 0})
    serve.run(hello.bind(), name="greeting", route_prefix="/hello")
    seen["address"] = ray_compat.serve_address()
    seen["routes"] = ray_compat.serve_route_prefixes()
with open("seen.json", "w") as file:
    json.dump(seen, file)
"""


@pytest.fixture(scope="module")
def port():
    return free_ports(1)[0]


@pytest.fixture(scope="module")
def seen(port, tmp_path_factory):
    """What each function returned, in a process that had imported Ray before voirdire."""
    folder = tmp_path_factory.mktemp("ray")
    command = [sys.executable, "-P", "-c", SCRIPT, str(port)]
    environment = os.environ | {"RAY_USAGE_STATS_ENABLED": "0"}
    with simulate(small_scenario().spec()) as simulator:
        write_sweep(small_scenario(), folder, simulator)
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, timeout=250
        )
        assert done.returncode == 0, done.stderr
        outside = {"requests": simulator.total("requests"), "out": done.stdout, "log": done.stderr}
    return json.loads((folder / "seen.json").read_text()) | outside


@pytest.mark.slow
def test_a_private_ray_is_on_loopback_and_can_start_again_with_a_new_token(seen):
    assert (seen["addresses"], seen["second_session"]) == (["127.0.0.1"] * 2, "connected")


@pytest.mark.slow
def test_a_private_ray_starts_no_worker_before_one_is_needed(seen):
    assert any("raylet" in each for each in seen["processes"])
    assert not [each for each in seen["processes"] if each.startswith("ray::IDLE")]


@pytest.mark.slow
def test_run_sweep_from_python_even_after_ray_is_imported(seen):
    assert seen["private_run"] == ["complete", False]
    assert (seen["planned_again"], seen["requests"], seen["out"].strip()) == (24, 24, "")
    assert seen["log"].count("judge: 24/24 calls, $0.00 spent, complete") == 1


@pytest.mark.slow
def test_the_head_node_is_found(seen):
    found, only_node = seen["head"]
    assert found == only_node


@pytest.mark.slow
def test_a_cluster_value_is_absent_until_put_and_then_the_latest(seen):
    assert (seen["absent"], seen["value"]) == (None, "new")


@pytest.mark.slow
def test_the_address_of_serve_is_known_once_it_runs(seen, port):
    assert (seen["before_serve"], seen["address"]) == (None, ["127.0.0.1", port])


@pytest.mark.slow
def test_route_prefixes_are_listed_by_application(seen):
    assert seen["routes"] == {"greeting": "/hello"}


def test_no_other_module_uses_a_private_ray_api():
    private = re.compile(r"ray[\w.]*\._\w|from ray\S* import _|internal_kv|__internal_|\b_\w+=")
    sources = [p for name in ("actors", "cluster", "serve") for p in (ROOT / name).glob("*.py")]
    assert [path.name for path in sources if private.search(path.read_text())] == ["ray_compat.py"]
