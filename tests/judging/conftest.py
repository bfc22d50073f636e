import json
from collections import defaultdict

import pytest


@pytest.fixture(scope="session")
def real_replies(shared_data):
    """Each real judge's texts in Li, Patel and Du's data, with the verdicts that they recorded."""
    recorded, replies = {1: "first", 2: "second", 3: "tie"}, defaultdict(list)
    for path in (shared_data / "peer-review" / "raw").glob("ratings-*/*.jsonl"):
        if (judge := path.parent.name.removeprefix("ratings-")) != "human":
            for row in map(json.loads, path.read_bytes().splitlines()):
                replies[judge].append((row["text"], recorded[row["score"]]))
    return replies
