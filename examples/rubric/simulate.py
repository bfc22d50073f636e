"""Stands in for two support bots, and for the people who label their replies.

    python simulate.py              writes data/replies.jsonl, beside this file
    python simulate.py SHEET.csv    fills in a review sheet

A tag in each reply says which criteria it really meets. The old bot is the better one, and the new
bot has the style of the judge's own model.
"""

import csv
import json
import random
import sys
from pathlib import Path

from voirdire.simulation.quality_tags import read_truth_tag, truth_tag

TICKETS = 500
CRITERIA = ("accurate", "complete", "concise", "polite", "safe")
BOTS = {
    "old-bot": ("cypress", (0.78, 0.72, 0.60, 0.75, 0.90)),
    "new-bot": ("maple", (0.55, 0.60, 0.50, 0.80, 0.85)),
}
"""Each bot's style, and how often it meets each criterion."""
PROBLEMS = ("I was charged twice.", "My parcel has not come.", "I cannot sign in.")


def write_replies() -> None:
    rng, lines = random.Random(0), []
    for bot, (style, rates) in BOTS.items():
        met = 0
        for _ in range(TICKETS):
            meets = {name: rng.random() < rate for name, rate in zip(CRITERIA, rates, strict=True)}
            met += sum(meets.values())
            row = {
                "item": f"ticket-{len(lines)}",
                "model": bot,
                "prompt": f"{rng.choice(PROBLEMS)} My order number is {7000 + len(lines)}.",
                "text": f"{truth_tag(meets, style)} A simulated reply.",
            }
            lines.append(json.dumps(row) + "\n")
        print(f"In truth, {bot} meets {met / TICKETS / len(CRITERIA):.1%} of the criteria.")
    folder = Path(__file__).with_name("data")
    folder.mkdir(exist_ok=True)
    (folder / "replies.jsonl").write_text("".join(lines))


def fill_in(sheet: Path) -> None:
    with sheet.open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        for name, is_met in read_truth_tag(row["response"])[0].items():
            row[f"{name} (pass or fail)"] = "pass" if is_met else "fail"
    with sheet.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    fill_in(Path(sys.argv[1])) if sys.argv[1:] else write_replies()
