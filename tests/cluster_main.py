"""The process behind `tests.clusters.cluster`, which sets the environment that makes this safe."""

import json
import os
import sys
from pathlib import Path

from ray.cluster_utils import Cluster

assert (Path.home() / "ray_bootstrap_config.yaml").exists()
assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"

port, head_cpus, *other_cpus = map(int, sys.argv[1:])
node = {"node_ip_address": "127.0.0.1", "object_store_memory": 400 * 2**20}
# Jobs start through the head's agent, whose default port any other Ray on the machine may hold.
node["dashboard_agent_listen_port"] = 0
dashboard = {"include_dashboard": True, "dashboard_host": "127.0.0.1", "dashboard_port": port}
cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": head_cpus, **node, **dashboard})
nodes = [cluster.head_node, *(cluster.add_node(num_cpus=cpus, **node) for cpus in other_cpus)]
raylets = [each.all_processes["raylet"][0].process.pid for each in nodes]
print(json.dumps([cluster.address, raylets]), flush=True)
sys.stdin.read()
cluster.shutdown()
