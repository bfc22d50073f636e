"""Time and memory of `init` and `analyze` on a folder the size of AlpacaEval's results.

The folder is simulated in that layout: 805 instructions, and for each model its outputs and two
annotators' files, which quote both responses. Run: python -m benchmarks.results_folder [MODELS]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

ITEMS, INSTRUCTION_CHARACTERS, RESPONSE_CHARACTERS = 805, 165, 1700


def write_folder(folder: Path, models: int) -> None:
    rng = random.Random(0)
    words = "".join(rng.choices("etaoin shrdlu\n\u2019", k=10**6))

    def texts(mean: int) -> list[str]:
        starts = (rng.randrange(900_000) for _ in range(ITEMS))
        return [f"{n} {words[n : n + rng.randrange(2 * mean)]}" for n in starts]

    def write(path: Path, rows: list[dict[str, object]]) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(rows, indent=2))

    instructions, reference = texts(INSTRUCTION_CHARACTERS), texts(RESPONSE_CHARACTERS)
    for model in (f"model-{n}" for n in range(models)):
        rows = list(zip(instructions, reference, texts(RESPONSE_CHARACTERS), strict=True))
        outputs = [{"instruction": i, "generator": model, "output": text} for i, _, text in rows]
        write(folder / model / "model_outputs.json", outputs)
        for annotator in ("alpaca_eval_gpt4", "weighted_alpaca_eval_gpt4_turbo"):
            names = {"annotator": annotator, "generator_1": "reference", "generator_2": model}
            annotations = [
                {"instruction": i, "output_1": a, "output_2": b, "preference": 1 + rng.random()}
                | names
                for i, a, b in rows
            ]
            write(folder / model / annotator / "annotations.json", annotations)


def measure(*arguments: str) -> None:
    program = Path(sys.executable).with_name("voirdire")
    process = subprocess.Popen([program, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    seconds, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"{arguments[0]}: {seconds:.0f} s of CPU, peak {peak:.0f} MiB", flush=True)


def main(models: int) -> None:
    with tempfile.TemporaryDirectory() as home:
        write_folder(folder := Path(home, "results"), models)
        sizes = [path.stat().st_size for path in folder.rglob("*.json")]
        print(f"{models} models, {len(sizes)} files, {sum(sizes) / 2**20:.0f} MiB", flush=True)
        measure("init", str(folder), "--out", f"{home}/sweep.yaml")
        measure("analyze", str(folder), "--out", f"{home}/report")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 230)
