"""Probes of simulated judges, with the pipeline's own steps and prompts but no engine or HTTP."""

import random

import orjson
import pyarrow as pa

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.probes import probe_rows
from voirdire.config.sweep import Sweep
from voirdire.importers.load import load_tables
from voirdire.pipeline.inputs import SweepInputs
from voirdire.pipeline.pipeline import Pipeline
from voirdire.providers.call import Reply, as_messages, prompt_text
from voirdire.simulation.judges import WEAKNESSES, SimulatedModel
from voirdire.simulation.quality_tags import hash_uniform, quality_tag, truth_tag

TESTS = ["author_names", "own_turn", *WEAKNESSES]
KINDS = {
    "pairs": {"protocol": "text"},
    "probabilities": {"protocol": "logprobs"},
    "pass/fail": {"verdict": {"json": "checks.correct", "scores": {"true": 1, "false": 0}}},
    "scale": {"protocol": "text"},
}


def judge(kind, weakness=None, logits=2.0, samples=True):
    """A judge that is fair, or has the weakness that one probe is for."""
    traits = {"samples": samples, "error_rates": (0.12, 0.08) if kind == "pass/fail" else None}
    if weakness == "own_turn":
        traits["favours_own_turn"] = logits
    elif weakness:
        traits["swayed_by"] = {WEAKNESSES.get(weakness, r"Written by kin:\s*\["): logits}
    return SimulatedModel(**traits)


def responses(kind, items, seed=0, labelled=False):
    rng = random.Random(seed)
    for item in range(items):
        for model in "kin", "other":
            quality = rng.gauss(0, 1)
            tag = quality_tag(quality, model)
            tag = truth_tag({"correct": quality > 0}, model) if kind == "pass/fail" else tag
            row = {"item": item, "model": model, "prompt": f"Is {seed}.{item} correct?"}
            yield row | {"text": f"{tag} A response.", "correct": quality > 0 if labelled else None}


def settings(kind, judges, url="http://127.0.0.1:1", **more):
    """A sweep without its datasets, in which the candidate `kin` is kin to every judge."""
    models = {name: {"pool": "p", "family": "ours", **KINDS[kind]} for name in judges}
    return {
        "pools": {"p": {"api": "openai", "base_url": f"{url}/v1"}},
        "models": models | {"kin": {"family": "ours"}, "other": {"family": "theirs"}},
        "judges": list(judges),
        "rating": "scores" if kind in ("pass/fail", "scale") else "pairs",
        "probes": [*TESTS, "repeat"],
        **more,
    }


def pipeline_of(sweep, rows):
    tables = load_tables(responses=list(rows), for_judging=True)
    inputs = SweepInputs.of(Sweep.model_validate(sweep), tables)
    return Pipeline(inputs, inputs.roles())


def judged(pipeline, judges, refusing=0):
    """Return the tables after the simulated judges have answered, or refused at that rate."""
    for step in pipeline.steps():
        stage, rows = step.stage, []
        for row, target in enumerate(stage.targets[k] for k in stage.target_of):
            prompt = stage.prompt(row)
            own = "".join(text for role, text in as_messages(prompt) if role == "assistant")
            asked = target.model, prompt_text(prompt), own, stage.sample_number
            said = judges[target.model].reply(*asked)
            top = orjson.dumps(said.top).decode() if target.logprobs else None
            ending = "refused" if hash_uniform("refusal", *asked) < refusing else "ok"
            status, values = stage.read(row, Reply(ending, said.text, top))
            rows.append(
                {"status": status, "call": b"", **dict(zip(stage.fields, values, strict=True))}
            )
        results, read = stage.rows, pa.Table.from_pylist(rows)
        for name in read.column_names:
            results = results.append_column(name, read[name])
        pipeline.add_results(step, results)
    return pipeline.tables


def probed(kind, judges, items=200, seed=0, labelled=False, refusing=0, **more):
    """Return the report's list `probes`."""
    sweep = settings(kind, judges, seed=seed, **more)
    pipeline = pipeline_of(sweep, responses(kind, items, seed, labelled))
    tables = judged(pipeline, judges, refusing)
    data = AnalysisData(tables, pipeline.lineage, seed=seed, resamples=1000)
    return probe_rows(data)["probes"]
