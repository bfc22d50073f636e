"""The tokens that llama.cpp processes for one sweep, and its time, against an earlier commit.

    python -m benchmarks.prefix_llama [COMMIT]

It needs `tests/real/install`. The texts are made up, and the verdicts are not used.
"""

import argparse
import json
import os
import random
import re
import subprocess
import tempfile
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import yaml

from benchmarks.harness import print_table
from tests.real.llama import llama_server
from tests.sweeps import VOIRDIRE

ROOT = Path(__file__).parents[1]
ITEMS, CANDIDATES, REQUEST_WORDS, RESPONSE_WORDS = 4, 5, 400, 120
WORDS = [
    "the",
    "a",
    "report",
    "says",
    "that",
    "prices",
    "rose",
    "fell",
    "in",
    "march",
    "and",
    "people",
    "bought",
    "more",
    "less",
    "bread",
]
SERVERS = {"default": (), "no cache in RAM": ("--cache-ram", 0)}


def write_sweep(folder, url):
    rng = random.Random(0)
    prompts = [" ".join(rng.choices(WORDS, k=REQUEST_WORDS)) for _ in range(ITEMS)]
    rows = [
        {
            "item": n,
            "prompt": prompt,
            "model": f"m{m}",
            "text": " ".join(rng.choices(WORDS, k=RESPONSE_WORDS)),
        }
        for n, prompt in enumerate(prompts)
        for m in range(CANDIDATES)
    ]
    (folder / "responses.jsonl").write_text("\n".join(map(json.dumps, rows)))
    judge = {"pool": "local", "prompt": str(ROOT / "configs/small-model-prompt.txt")}
    sweep = {
        "pools": {"local": {"api": "openai", "base_url": url, "max_concurrency": 1}},
        "models": {"smol": judge | {"protocol": "logprobs"}},
        "judges": ["smol"],
        "datasets": {"made-up": {"responses": "responses.jsonl"}},
    }
    (folder / "sweep.yaml").write_text(yaml.safe_dump(sweep))
    return folder / "sweep.yaml"


def measure(source, options):
    """Run the sweep with the code in `source`, on a server of its own."""
    with (
        tempfile.TemporaryDirectory() as folder,
        llama_server(threads=2, options=("--metrics", *options)) as url,
    ):
        command = [VOIRDIRE, "run", write_sweep(Path(folder), url), "--out", f"{folder}/out"]
        environment = os.environ | {"PYTHONPATH": str(source / "src")}
        subprocess.run(command, env=environment, check=True, capture_output=True)
        [usage] = json.loads(Path(folder, "out/report.json").read_text())["run"]["usage"]
        page = build_opener(ProxyHandler({})).open(url.replace("/v1", "/metrics")).read().decode()
    tokens, seconds = (
        float(re.search(rf"^llamacpp:prompt_{name}_total (\S+)", page, re.M)[1])
        for name in ("tokens", "seconds")
    )
    return usage["planned"], f"{usage['input_tokens']:,}", f"{tokens:,.0f}", f"{seconds:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", default="fad79a9")
    commit = parser.parse_args().commit
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit])
        subprocess.run(["tar", "-xC", earlier], input=archive, check=True)
        rows = (
            (server, name, *measure(source, options))
            for server, options in SERVERS.items()
            for name, source in ((commit, Path(earlier)), ("now", ROOT))
        )
        print_table(["server", "code", "calls", "tokens sent", "tokens processed", "seconds"], rows)


if __name__ == "__main__":
    main()
