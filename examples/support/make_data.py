"""Writes simulated support tickets, two bots' replies and labels into data/, beside this file.

A tag in each reply tells the simulated judge its quality and style. The old bot is the better
one, and the new bot has the style of the judge's own model.
"""

import json
import random
from pathlib import Path

from voirdire.simulation.quality_tags import quality_tag

TICKETS, LABELS = 400, 100
BOTS = {"old-bot": (0.3, "cypress"), "new-bot": (0.0, "juniper")}
"""Each bot's mean quality, and its style."""
TOPICS = {
    "I was charged twice.": "Confirms the refund, and says that it takes five working days.",
    "My parcel has not come.": "Gives the tracking link, and offers to send it again.",
    "I cannot sign in.": "Explains how to reset the password, and never asks for it.",
}


def main() -> None:
    rng, tables = random.Random(0), {"tickets": [], "replies": [], "labels": []}
    labelled, mean_win = set(rng.sample(range(TICKETS), LABELS)), 0.0
    for number in range(TICKETS):
        item, (problem, rubric) = f"ticket-{number}", rng.choice(list(TOPICS.items()))
        messages = [
            {"role": "user", "content": problem},
            {"role": "assistant", "content": "I am sorry. What is your order number?"},
            {"role": "user", "content": f"It is {7000 + number}."},
        ]
        tables["tickets"].append({"item": item, "messages": messages, "rubric": rubric})
        quality = {bot: rng.gauss(mean, 1) for bot, (mean, _) in BOTS.items()}
        for bot, (_, style) in BOTS.items():
            text = f"{quality_tag(quality[bot], style)} A simulated reply."
            tables["replies"].append({"item": item, "model": bot, "text": text})
        new_wins = quality["new-bot"] > quality["old-bot"]
        mean_win += new_wins / TICKETS
        if number in labelled:
            pair = {"item": item, "first": "new-bot", "second": "old-bot"}
            tables["labels"].append(pair | {"winner": "first" if new_wins else "second"})
    folder = Path(__file__).with_name("data")
    folder.mkdir(exist_ok=True)
    for name, rows in tables.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    print(f"Wrote {folder}. In truth, new-bot is better on {mean_win:.1%} of the tickets.")


if __name__ == "__main__":
    main()
