"""Write exports with the evaluation platforms and annotation tools themselves.

Run: python write_platform_exports.py TOOL CASES.json FOLDER, in a namespace with only loopback.
Each case has `item`, `model`, `prompt`, `text`, each judge's `verdicts` (null is a failure) and a
`label`, which may be null.
"""

import json
import os
import subprocess
import sys
import time
import uuid
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from urllib.request import urlopen

os.environ |= {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ASYNC_TRACE_LOGGING": "false",
    "MLFLOW_GENAI_EVAL_MAX_WORKERS": "1",
    "DEEPEVAL_TELEMETRY_OPT_OUT": "1",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
}
NOW = datetime(2026, 1, 1, tzinfo=UTC)


def by_model(cases):
    groups = defaultdict(dict)
    for case in cases:
        groups[case["model"]][case["prompt"]] = case
    return groups


def write_lines(name, lines):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def mlflow(cases):
    import mlflow
    from mlflow.entities import AssessmentSource, Feedback
    from mlflow.genai.scorers import scorer

    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    mlflow.set_experiment("answers")
    groups, person = by_model(cases), AssessmentSource("HUMAN", "ann")

    def application(model):
        @mlflow.trace
        def answer(question):
            with mlflow.start_span("call", span_type="LLM") as span:
                span.set_attribute("mlflow.llm.model", model)
            return groups[model][question]["text"]

        return answer

    def feedback(judge, verdict):
        source = AssessmentSource("LLM_JUDGE", f"openai:/{judge}")
        if verdict is None:
            return Feedback(name="correct", error=ValueError("no verdict"), source=source)
        return Feedback(name="correct", value="yes" if verdict else "no", source=source)

    for model, asked in groups.items():
        with mlflow.start_run():
            for question, case in asked.items():
                application(model)(question)
                trace = mlflow.get_last_active_trace_id()
                given = [
                    mlflow.log_assessment(trace, feedback(*each))
                    for each in case["verdicts"].items()
                ]
                about = {"trace_id": trace, "source": person}
                if case["label"] is not None:
                    mlflow.log_feedback(name="correct", value=bool(case["label"]), **about)
                if given[0].value == "yes" and case["label"] == 0:
                    mlflow.override_feedback(
                        assessment_id=given[0].assessment_id, value="no", **about
                    )
    write_lines("traces.jsonl", (t.to_json() for t in mlflow.search_traces(return_type="list")))
    frames = {"traces": mlflow.search_traces()}

    # `evaluate` is slow on SQLite, so it gets only the first cases.
    model, judge = cases[0]["model"], next(iter(cases[0]["verdicts"]))
    first = dict(list(groups[model].items())[:12])

    @scorer
    def correct(inputs):
        if (verdict := first[inputs["question"]]["verdicts"][judge]) is None:
            raise ValueError("no verdict")
        return feedback(judge, verdict)

    @scorer
    def short(outputs):
        return len(outputs) < 9

    data = [{"inputs": {"question": question}} for question in first]
    result = mlflow.genai.evaluate(data, [correct, short], predict_fn=application(model))
    for name, frame in (frames | {"result": result.result_df}).items():
        frame.to_csv(f"{name}.csv")
        frame.astype({"state": str}).to_pickle(f"{name}.pickle")


def deepeval(cases):
    os.environ["DEEPEVAL_RESULTS_FOLDER"] = "runs"
    from deepeval import evaluate
    from deepeval.evaluate import AsyncConfig, CacheConfig, DisplayConfig, ErrorConfig
    from deepeval.metrics import ExactMatchMetric, GEval
    from deepeval.models import DeepEvalBaseLLM
    from deepeval.test_case import LLMTestCase, SingleTurnParams

    class Scripted(DeepEvalBaseLLM):
        def __init__(self, name, asked):
            self.judge, self.asked = name, asked
            super().__init__(name)

        def load_model(self):
            return self

        def get_model_name(self):
            return self.judge

        def generate(self, prompt, schema=None):
            case = next(case for question, case in self.asked.items() if question in prompt)
            return schema(score=10 * case["verdicts"][self.judge], reason="Scripted.")

        async def a_generate(self, prompt, schema=None):
            return self.generate(prompt, schema)

    for number, (model, asked) in enumerate(by_model(cases).items()):
        metrics = [
            GEval(
                name="correct",
                criteria="The answer is right, as in {x}.",
                evaluation_steps=["Check it."],
                evaluation_params=[SingleTurnParams.INPUT, SingleTurnParams.ACTUAL_OUTPUT],
                model=Scripted(name, asked),
            )
            for name in cases[0]["verdicts"]
        ]
        # Default names are positions, so each run has its cases in another order.
        ordered = list(asked.values())[:: -1 if number % 2 else 1]
        evaluate(
            [
                LLMTestCase(input=c["prompt"], actual_output=c["text"], expected_output="?")
                for c in ordered
            ],
            [*metrics, ExactMatchMetric()],
            hyperparameters={"model": model},
            async_config=AsyncConfig(run_async=False),
            cache_config=CacheConfig(write_cache=False),
            display_config=DisplayConfig(show_indicator=False, print_results=False),
            error_config=ErrorConfig(ignore_errors=True),
        )
        time.sleep(1)  # A run's file is named after the second in which it ends.


def phoenix(cases):
    url = "http://127.0.0.1:6006"
    settings = {"PHOENIX_HOST": "127.0.0.1", "PHOENIX_WORKING_DIR": str(Path("server").absolute())}
    command = [sys.executable, "-m", "phoenix.server.main", "serve"]
    with subprocess.Popen(command, env=os.environ | settings) as server:
        try:
            for _ in range(400):
                try:
                    urlopen(f"{url}/healthz")
                    break
                except OSError:
                    time.sleep(0.5)
            phoenix_experiments(cases, url)
            phoenix_spans(cases, url)
        finally:
            server.kill()


def phoenix_experiments(cases, url):
    """An experiment has one annotation of each name, so it has one judge."""
    from phoenix.client import Client
    from phoenix.client.experiments import create_evaluator

    client, judge = Client(base_url=url), next(iter(cases[0]["verdicts"]))
    for model, asked in by_model(cases).items():
        inputs = [{"question": question} for question in asked]
        dataset = client.datasets.create_dataset(name=model, inputs=inputs)

        @create_evaluator(kind="LLM", name="correct")
        def correct(input, asked=asked):
            verdict = float(asked[input["question"]]["verdicts"][judge])
            return {
                "score": verdict,
                "label": "pass" if verdict else "fail",
                "metadata": {"model": judge},
            }

        def short(output):
            return len(output) < 9

        def task(input, asked=asked):
            return asked[input["question"]]["text"]

        experiment = client.experiments.run_experiment(
            dataset=dataset, task=task, evaluators=[correct, short], print_summary=False, retries=0
        )
        for form in "json", "csv":
            Path(form).mkdir(exist_ok=True)
            with urlopen(f"{url}/v1/experiments/{experiment['experiment_id']}/{form}") as reply:
                Path(form, f"{model}.{form}").write_bytes(reply.read())


def phoenix_spans(cases, url):
    from phoenix.client import Client

    spans, annotations, client = [], [], Client(base_url=url).spans
    for number, case in enumerate(cases, 1):
        span = f"{number:016x}"
        texts = {"input.value": case["prompt"], "output.value": case["text"]}
        spans.append(
            {"name": "answer", "span_kind": "LLM", "status_code": "OK"}
            | {"context": {"trace_id": f"{number:032x}", "span_id": span}}
            | {"start_time": NOW.isoformat(), "end_time": NOW.isoformat()}
            | {"attributes": texts | {"llm.model_name": case["model"]}}
        )
        annotations += [
            {"span_id": span, "name": "correct", "identifier": name, "result": {"score": score}}
            | {"annotator_kind": "HUMAN" if name == "ann" else "LLM", "metadata": {"model": name}}
            for name, score in (case["verdicts"] | {"ann": case["label"]}).items()
            if score is not None
        ]
    client.log_spans(project_identifier="default", spans=spans)
    found = {"project_identifier": "default", "limit": len(annotations)}
    for _ in range(240):
        if len(frame := client.get_spans_dataframe(**found, timeout=60)) == len(spans):
            break
        time.sleep(0.5)
    for start in range(0, len(annotations), 200):
        client.log_span_annotations(span_annotations=annotations[start : start + 200], sync=True)
    rated = client.get_span_annotations_dataframe(
        spans_dataframe=frame, project_identifier="default"
    )
    for name, each in ("spans", frame), ("annotations", rated):
        each.to_csv(f"{name}.csv")
        each.to_pickle(f"{name}.pickle")


def langfuse(cases):
    """It has no server that runs here, so its client's types give the records."""
    from langfuse import api

    observations, scores, older = [], [], []
    judge, common = next(iter(cases[0]["verdicts"])), {"project_id": "p", "environment": "default"}
    for number, case in enumerate(cases):
        trace = f"t{number}"
        observations.append(
            api.ObservationV2(
                id=f"o{number}",
                trace_id=trace,
                start_time=NOW,
                type="GENERATION",
                model=case["model"],
                input=[{"role": "user", "content": case["prompt"]}],
                output={"role": "assistant", "content": case["text"]},
                **common,
            )
        )
        for source, value in ("EVAL", case["verdicts"][judge]), ("ANNOTATION", case["label"]):
            if value is None:
                continue
            fields = {"id": source + trace, "name": "correct", "source": source, **common}
            fields |= dict.fromkeys(("timestamp", "created_at", "updated_at"), NOW)
            subject = api.ScoreSubjectV3_Trace(id=trace)
            if source == "EVAL":
                subject = api.ScoreSubjectV3_Observation(id=f"o{number}", trace_id=trace)
            scores.append(api.ScoreV3_Boolean(value=bool(value), subject=subject, **fields))
            older.append(
                api.Score_Boolean(
                    value=value,
                    string_value=str(bool(value)),
                    trace_id=trace,
                    metadata={},
                    **fields,
                )
            )
    write_lines("v3/observations.jsonl", (each.json() for each in observations))
    write_lines("v3/scores.jsonl", (each.json() for each in scores))
    write_lines("older/observations.jsonl", (each.model_dump_json() for each in observations))
    write_lines("older/scores.jsonl", (each.model_dump_json() for each in older))


def langsmith(cases):
    """It has no server that runs here, so its client's types give the records."""
    from langsmith import schemas
    from langsmith.evaluation import EvaluationResult
    from langsmith.evaluation._runner import _to_pandas

    runs, feedback, rows = [], [], []

    def identifier(*parts):
        return uuid.uuid5(uuid.NAMESPACE_OID, str(parts))

    def trace(name, model, **fields):
        own, shared = identifier(name), {"start_time": NOW, "trace_id": identifier(name)}
        runs.append(schemas.Run(id=own, name="root", run_type="chain", **shared, **fields))
        if model:
            call = {"parent_run_id": own, "extra": {"metadata": {"ls_model_name": model}}}
            runs.append(
                schemas.Run(id=identifier(name, 1), name="call", run_type="llm", **shared, **call)
            )
        return runs[-2 if model else -1]

    for number, case in enumerate(cases):
        example = schemas.Example(id=identifier(case["item"]), inputs={"question": case["prompt"]})
        about = {"session_id": identifier(case["model"]), "reference_example_id": example.id}
        run = trace(
            number, case["model"], inputs=example.inputs, outputs={"answer": case["text"]}, **about
        )
        given = [("correct", judge, score) for judge, score in case["verdicts"].items()]
        for key, judge, score in [*given, ("short", None, 1), ("correct", "ann", case["label"])]:
            source = schemas.FeedbackSourceBase(type="app", user_name="ann")
            if judge != "ann":
                evaluator = trace((number, judge), judge)
                source = schemas.ModelFeedbackSource(
                    metadata={"__run": {"run_id": str(evaluator.id)}}
                )
            feedback.append(
                schemas.Feedback(
                    id=identifier(number, judge, key),
                    **dict.fromkeys(("created_at", "modified_at"), NOW),
                    **dict.fromkeys(("run_id", "trace_id"), run.id),
                    key=key,
                    score=score,
                    feedback_source=source,
                    session_id=run.session_id,
                )
            )
        if case["model"] == cases[0]["model"]:
            results = {"results": [EvaluationResult(key="correct", score=given[0][2])]}
            rows.append({"run": run, "example": example, "evaluation_results": results})
    write_lines("export/runs.jsonl", (each.model_dump_json() for each in runs))
    write_lines("export/feedback.jsonl", (each.model_dump_json() for each in feedback))
    _to_pandas(rows).to_pickle("results.pickle")


def label_studio(cases):
    from label_studio_sdk.converter import Converter
    from label_studio_sdk.label_interface import LabelInterface

    config = """<View><Text name="reply" value="$text"/><TextArea name="why" toName="reply"/>
        <Choices name="correct" toName="reply"><Choice value="Yes"/><Choice value="No"/></Choices>
        </View>"""
    interface, tasks = LabelInterface(config), []
    for number, case in enumerate(cases):
        answers = {"correct": ["Yes" if case["label"] else "No"], "why": ["It is so."]}
        regions = [interface.get_control(name).label(value) for name, value in answers.items()]
        annotation = {"id": number, "completed_by": 1, "lead_time": 3.5}
        annotation |= {
            "result": [each._dict() for each in regions],
            "was_cancelled": case["label"] is None,
        }
        assert interface.validate_annotation(annotation)
        data = {name: case[name] for name in ("item", "model", "text")}
        tasks.append({"id": 9000 + number, "data": data, "annotations": [annotation]})
    Path("tasks.json").write_text(json.dumps(tasks))
    for form in "JSON_MIN", "CSV":
        Converter(config, ".").convert("tasks.json", form, form, is_dir=False)


def argilla(cases):
    import argilla as rg
    from argilla.records._io import GenericIO, JsonIO
    from datasets import Dataset

    def responses(label, discarded):
        answer = {
            "user_id": uuid.UUID(int=discarded),
            "status": "discarded" if discarded else "submitted",
        }
        return [
            rg.Response("correct", "yes" if label else "no", **answer),
            rg.Response("why", "It is so.", **answer),
        ]

    def records(with_discarded):
        return [
            rg.Record(
                id=f"record-{number}",
                fields={"text": case["text"]},
                metadata={name: case[name] for name in ("item", "model")},
                suggestions=[rg.Suggestion("correct", "no")],
                responses=(responses(case["label"], 0) if case["label"] is not None else [])
                + (responses(0, 1) if with_discarded else []),
            )
            for number, case in enumerate(cases)
        ]

    JsonIO.to_json(records(False), "records.json")
    Dataset.from_dict(GenericIO.to_dict(records(True), flatten=True)).save_to_disk("dataset")


if __name__ == "__main__":
    tool, source, folder = sys.argv[1:]
    given = json.loads(Path(source).read_text())
    os.chdir(folder)
    globals()[tool](given)
