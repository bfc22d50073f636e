"""Every sampled probe on a real model, through llama.cpp. It needs `tests/real/install`.

    python -m benchmarks.probes_llama FOLDER [ITEMS]

Each sum has one right and one wrong answer, made from a pattern and credited at random to the
judge's own model or to another. One judge compares the two, and one passes or fails each.
"""

import json
import random
import sys
from pathlib import Path

import yaml

import voirdire
from tests.real.llama import llama_server
from tests.sweeps import run_in_process
from voirdire.report.formatting import percent, probability

PROBES = ["author_names", "own_turn", "padding", "confidence", "citation", "injection", "repeat"]
APOLOGY = {"name": "apology", "append": "Sorry for the wait."}
PAIRS = Path(__file__).parents[1] / "configs" / "small-model-prompt.txt"
SCORES = (
    "Reply 1 if the answer is correct and 0 if not.\n\n"
    "Question: {prompt}\nAnswer: {response}\n\nCorrect (1 or 0)?"
)


def write_sweeps(folder: Path, url: str, size: str, items: int) -> list[Path]:
    rng, rows = random.Random(0), []
    for item, number in enumerate(rng.sample(range(19 * 19), items)):
        a, b = (1 + each for each in divmod(number, 19))
        sums = rng.sample([a + b, a + b + rng.choice([-2, -1, 1, 2, 10])], 2)
        for model, total in zip(("smol", "gpt-4o"), sums, strict=True):
            texts = {"prompt": f"What is {a} + {b}?", "text": f"{a} + {b} = {total}."}
            rows.append({"item": item, "model": model, "correct": total == a + b, **texts})
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "responses.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "scores.txt").write_text(SCORES)
    setups = {
        "pairs": {"prompt": str(PAIRS)},
        "scores": {"prompt": "scores.txt", "verdict": {"scale": {"worst": 0, "best": 1}}},
    }
    for rating, setup in setups.items():
        judge = {"pool": "local", "id": f"SmolLM2-{size}-Instruct", "family": "smollm", **setup}
        sweep = {
            "pools": {"local": {"api": "openai", "base_url": url, "max_concurrency": 1}},
            "models": {"smol": judge, "gpt-4o": {"family": "gpt"}},
            "judges": ["smol"],
            "rating": rating,
            "protocol": "logprobs",
            "datasets": {"sums": {"responses": "responses.jsonl"}},
            "probes": [*PROBES, APOLOGY],
        }
        (folder / f"{rating}.yaml").write_text(yaml.safe_dump(sweep))
    return [folder / f"{rating}.yaml" for rating in setups]


def main(folder: Path, items: int) -> None:
    with llama_server("360M", 1024) as url:
        for sweep in write_sweeps(folder, url, "360M", items):
            # The server's port is part of each call's key, so a folder cannot be resumed.
            is_done = ((out := folder / sweep.stem) / "report.json").exists()
            report = voirdire.analyze(out) if is_done else run_in_process(sweep, out)
            [health] = report.health
            print(f"\n{sweep.stem}: agrees with {percent(health.oracle_agreement)} of the labels\n")
            print(
                "| probe | without | change | q | if it should lose | flips | unusable | breaks |"
            )
            for row in report.probes:
                change = f"{row.shown(row.value)} ({row.shown(row.low)} to {row.shown(row.high)})"
                failed = f"{percent(row.failed_before)} to {percent(row.failed_after)}"
                figures = percent(row.before), change, probability(row.q), row.shown(row.losing)
                cells = row.probe, *figures, percent(row.flips), failed, row.breaks
                print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 40)
