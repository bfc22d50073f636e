"""The Bradley-Terry leaderboard with its intervals, beside those of evalica and arena-rank.

    python -m benchmarks.leaderboard [--votes 1000000] [--models 200] [--few 20]

Every library gets the same simulated votes, as a data frame of names, in a process of its own with
one BLAS thread. What is timed is all the CPU from that frame to the strengths and their intervals.
The peers refit in each resample, so the bootstraps are compared at a `--few` resamples.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit

from benchmarks.harness import print_table
from tests.programs import TOOLS
from voirdire.config.sweep import DEFAULT_RESAMPLES

SCRIPT = Path(__file__).with_name("leaderboard_peers.py")
SAME_STRENGTH = 0.005
"""In logits. The libraries stop at different tolerances, and only voirdire has a prior."""


def python_with(tool):
    """Each peer has an environment of its own, installed from PyPI on first use."""
    if tool == "voirdire":
        return sys.executable
    if not (home := TOOLS / tool).exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", tool, "pyarrow"], check=True)
    return home / "bin/python"


def write_votes(path, votes, models):
    rng = np.random.default_rng(0)
    strength, first = rng.normal(0, 0.7, models), rng.integers(models, size=votes)
    second = (first + rng.integers(1, models, votes)) % models
    won = rng.random(votes) < expit(strength[first] - strength[second])
    names = pa.array([f"m{k:03}" for k in range(models)])
    winner = pa.array(["model_b", "model_a"]).take(1 * won)
    table = {"model_a": names.take(first), "model_b": names.take(second), "winner": winner}
    pq.write_table(pa.table(table), path)


def measure(tool, path, *options):
    """Return its version, its CPU seconds, and the strengths and their intervals' widths."""
    command = [python_with(tool), "-P", SCRIPT, tool, path, *map(str, options)]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return map(np.array, json.loads(subprocess.check_output(command, env=environment)))


def rows(path, few):
    runs = [
        ("voirdire", "one-step bootstrap", DEFAULT_RESAMPLES),
        ("voirdire", "one-step bootstrap of items with 100 votes", DEFAULT_RESAMPLES, 100),
        ("arena-rank", "sandwich", 0),
        ("voirdire", "one-step bootstrap", few),
        ("evalica", "percentile bootstrap", few),
        ("arena-rank", "percentile bootstrap", few),
    ]
    ours = None
    for tool, intervals, *options in runs:
        version, seconds, strength, width = measure(tool, path, *options)
        ours = strength if ours is None else ours
        gap = np.abs(strength - strength.mean() - ours).max()
        figures = f"{seconds:.1f}", f"{width.mean():.4f}", f"{gap:.0e}"
        yield f"{tool} {version}", intervals, options[0] or "", *figures
        if gap > SAME_STRENGTH:
            sys.exit(f"The strengths of {tool} differ from voirdire's.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--votes", type=int, default=1_000_000)
    parser.add_argument("--models", type=int, default=200)
    parser.add_argument("--few", type=int, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_votes(path := Path(folder) / "votes.parquet", options.votes, options.models)
        heading = ["library", "intervals", "resamples", "CPU s", "mean width", "strengths' gap"]
        print_table(heading, rows(path, options.few))


if __name__ == "__main__":
    main()
