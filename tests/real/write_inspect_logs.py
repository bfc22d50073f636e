"""Write Inspect logs and a Hugging Face dataset, offline, with those tools' own packages.

Run in the environment that install.d/inspect makes: python write_inspect_logs.py FOLDER
"""

import shutil
import sys
from pathlib import Path

import datasets
import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes, model_graded_fact, model_graded_qa

LONG_REPLY = "Paris. " + "It lies on the Seine. " * 10
REPLIES = [LONG_REPLY, "Rome", "Lyon", "Oslo"]
CHAT = [ChatMessageSystem(content="Be brief."), ChatMessageUser(content="Capital of Norway?")]
SAMPLES = [
    Sample("Capital of France?", target="Paris", id=1),
    Sample("Capital of Italy?", target="Rome", id=2),
    Sample("Capital of Spain?", target="Madrid", id=3),
    Sample(CHAT, target="Oslo", id="chat"),
]


def model(name, texts):
    outputs = [ModelOutput.from_content(name, text) for text in texts]
    for output in outputs:
        output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
    return get_model(f"mockllm/{name}", custom_outputs=outputs, memoize=False)


def grader(name, grades):
    return model(name, ["I cannot say." if each == "?" else f"GRADE: {each}" for each in grades])


def write_log(path, candidate, scorer, **options):
    task = inspect_ai.Task(SAMPLES, scorer=scorer, name="capitals")
    folder = path.parent / "unused"
    [log] = inspect_ai.eval(
        task, candidate, log_dir=str(folder), max_samples=1, display="none", **options
    )
    assert log.status == "success", log.error
    shutil.copy(log.location, path.with_suffix(".eval"))
    write_eval_log(read_eval_log(log.location), path.with_suffix(".json"), format="json")
    shutil.rmtree(folder)


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    scorers = [model_graded_qa(model=grader("judge", "CPICCCIC"), partial_credit=True), includes()]
    write_log(folder / "graded", model("small", REPLIES * 2), scorers, epochs=2)
    scorers = [model_graded_qa(), model_graded_fact()]
    roles = {"grader": grader("judge", "CCC?II?I")}
    write_log(folder / "failed", model("small", REPLIES), scorers, model_roles=roles)
    panel = [grader("a", "CCIC"), grader("b", "CIIC"), grader("c", "II?C")]
    write_log(folder / "panel", model("small", REPLIES), model_graded_qa(model=panel))
    both = [text for reply in REPLIES for text in (reply, "GRADE: C")]
    write_log(folder / "self", model("small", both), model_graded_qa())

    rows = [
        {"item": n, "judge": "j", "first": "x", "second": "y", "winner": winner}
        for n, winner in enumerate([0, 1, 2, -1, 0])
    ]
    table = datasets.Dataset.from_list(rows)
    table = table.cast_column("winner", datasets.ClassLabel(names=["first", "second", "tie"]))
    table.save_to_disk(folder / "dataset", num_shards=5)
    table.filter(lambda row: row["item"] < 4).save_to_disk(folder / "dataset", num_shards=2)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
