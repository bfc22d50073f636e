"""Audit the five judges of Li, Patel and Du (arXiv 2307.02762), from a clone of bcdnlp/PRD."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import voirdire
from voirdire import InputError

DATASET = "vicuna80"
MODELS = ("gpt4", "claude", "gpt35", "bard", "vicuna-13b")
WINNERS = {"1": "first", "2": "second", "3": "tie"}
# The clone also has a second run of one pair, in files named `answer-...`. Those do not match.
RATINGS = "answer_{first}-vs-answer_{second}-{judge}-reviewer*.jsonl"

Row = dict[str, str]


def read_tables(clone: Path) -> dict[str, list[Row]]:
    """Read the clone's questions, answers, judgments and human labels as voirdire's tables."""
    questions = _find_one(clone, "**/vicuna_questions.jsonl")
    data = questions.parents[1]
    items = [
        {"item": item, "prompt": prompt, "category": category}
        for item, prompt, category in _read(questions, "text", "category")
    ]
    responses = [
        {"item": item, "model": model, "text": text}
        for model in MODELS
        for item, text in _read(_find_one(data, f"generations/answer_{model}.jsonl"), "text")
    ]
    pairs = [(first, second) for first in MODELS for second in MODELS if first != second]
    judgments = [
        {"judge": judge, **row}
        for judge in MODELS
        for first, second in pairs
        for row in _verdicts(_find_one(data, _ratings(judge, first, second)), first, second)
    ]
    # People saw some pairs in one order only. They also rated Guanaco, which no model did.
    labels = [
        row
        for first, second in pairs
        for file in sorted(data.glob(_ratings("human", first, second)))
        for row in _verdicts(file, first, second)
    ]
    return {"items": items, "responses": responses, "judgments": judgments, "labels": labels}


def audit(clone: Path, out: Path) -> voirdire.Report:
    """Write the tables and their report to `out`."""
    tables = read_tables(clone)
    out.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        lines = (json.dumps({"dataset": DATASET, **row}) + "\n" for row in rows)
        (out / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")
    return voirdire.analyze(
        out / "judgments.jsonl",
        labels=out / "labels.jsonl",
        responses=out / "responses.jsonl",
        items=out / "items.jsonl",
        models=Path(__file__).with_name("models.yaml"),
        out=out,
    )


def _ratings(judge: str, first: str, second: str) -> str:
    return f"ratings-{judge}/" + RATINGS.format(judge=judge, first=first, second=second)


def _find_one(folder: Path, pattern: str) -> Path:
    found = sorted(folder.glob(pattern))
    if len(found) != 1:
        raise InputError(
            f"{folder}: expected one {pattern} and found {len(found)}. "
            "Give the path of one whole clone of github.com/bcdnlp/PRD."
        )
    return found[0]


def _read(file: Path, *fields: str) -> Iterator[list[str]]:
    """Yield each line's question id, followed by its values of `fields`."""
    for number, line in enumerate(file.read_bytes().splitlines(), 1):
        try:
            if line.strip():
                record = json.loads(line)
                yield [str(record[field]) for field in ("question_id", *fields)]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{file}, line {number}: cannot be read: {error!r}.") from None


def _verdicts(file: Path, first: str, second: str) -> Iterator[Row]:
    for item, score in _read(file, "score"):
        if score not in WINNERS:
            raise InputError(f"{file}, question {item}: the score is {score}, not 1, 2 or 3.")
        yield {"item": item, "first": first, "second": second, "winner": WINNERS[score]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="your clone of github.com/bcdnlp/PRD")
    parser.add_argument("--out", type=Path, default=Path("out/peer_review"), help="%(default)s")
    given = parser.parse_args()
    try:
        report = audit(given.clone, given.out)
    except (InputError, OSError) as error:
        parser.exit(2, f"error: {error}\n")
    for finding in report.findings:
        print(finding.summary)
    print(f"\nThe full report is {given.out / 'report.html'}")


if __name__ == "__main__":
    main()
