"""Run benchmarks by name, or all of those behind docs/project/performance.md."""

import subprocess
import sys

ALL = (
    "dollars",
    "prefix_llama",
    "quota",
    "speed",
    "scale",
    "recovery",
    "budget",
    "chaos",
    "chaos_ray",
    "faults",
    "service",
    "rude_clients",
    "analysis_speed",
    "leaderboard",
    "readers",
    "results_folder",
    "watch_rounds",
    "page",
)

for name in sys.argv[1:] or ALL:
    print(f"## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
