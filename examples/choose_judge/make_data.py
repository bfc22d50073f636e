"""Writes two simulated models' answers to data/, beside this file, with labels on half of them.

A tag in each answer says whether it really is correct.
"""

import json
import random
from pathlib import Path

from voirdire.simulation.quality_tags import truth_tag

QUESTIONS, LABELLED = 300, 150
ACCURACY = {"rowan": 0.7, "sorrel": 0.5}

rng, folder = random.Random(0), Path(__file__).with_name("data")
tables: dict[str, list[dict[str, object]]] = {"answers": [], "labels": []}
for number in range(QUESTIONS):
    for model, accuracy in ACCURACY.items():
        key, is_correct = {"item": f"q{number}", "model": model}, rng.random() < accuracy
        text = f"{truth_tag({'correct': is_correct}, model)} A simulated answer."
        tables["answers"].append(key | {"prompt": f"Simulated question {number}.", "text": text})
        if number < LABELLED:
            tables["labels"].append(key | {"score": int(is_correct), "picked": "random"})
folder.mkdir(exist_ok=True)
for name, rows in tables.items():
    (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
