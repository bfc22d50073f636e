import asyncio
import threading

import pytest

from tests.importers.test_platforms import assessment, trace
from voirdire.config.lineage import Lineage
from voirdire.config.sweep import Sweep
from voirdire.metrics.sweep_registry import SweepRegistry
from voirdire.serve import analyst
from voirdire.serve.checks import conflicts
from voirdire.serve.limits import ServiceLimits
from voirdire.serve.openapi import EXAMPLES
from voirdire.serve.requests import JudgmentsCheck

pytestmark = pytest.mark.anyio


async def test_a_requests_lineage_adds_to_the_services_for_that_request_alone(serving):
    check = {"judges": ["alder", "birch"], "candidates": ["mine", "alder-student"]}
    models = {"mine": {"base": "birch-student"}, "alder-student": {"family": "ours"}}
    async with serving() as http:
        first = (await http.post("/v1/checks/lineage", json=check | {"models": models})).json()
        second = (await http.post("/v1/checks/lineage", json=check)).json()
    assert first["conflicts"] == {"alder": ["alder-student"], "birch": ["mine"]}
    assert (first["conflict_free"], first["unstated_models"], first["warnings"]) == ([], [], [])
    assert first["relations"][2]["chain"] == [
        "mine is built on birch-student",
        "birch-student was trained on outputs of birch",
    ]
    assert (second["conflict_free"], second["unstated_models"]) == (["birch"], ["mine"])
    assert "Nothing is stated about the origin of mine" in second["warnings"][0]


async def test_the_lineage_check_names_what_its_list_of_conflicts_cannot_show(serving):
    models = {"gpt-4o": {"family": "gpt"}, "gpt-3": {"family": "gpt"}, "blank": {}}
    check = {"judges": ["gpt-4o"], "candidates": ["gpt-3", "blank", "gpt-4o-2024-08-06"]}
    async with serving() as http:
        answer = (await http.post("/v1/checks/lineage", json=check | {"models": models})).json()
    assert answer["conflicts"] == {"gpt-4o": ["gpt-3", "gpt-4o-2024-08-06"]}
    assert [link["assumed"] for link in answer["relations"]] == [False, False, True]
    assert answer["unstated_models"] == ["blank", "gpt-4o-2024-08-06"]
    assert "Did you mean 'gpt-4o'?" in " ".join(answer["warnings"])


async def test_a_large_lineage_check_is_answered_too(serving):
    models = {f"m{n}": {"base": f"m{n - 1}"} for n in range(1, 40)}
    check = {"judges": ["m0", "birch"], "candidates": [*models], "models": models}
    async with serving() as http:
        answer = (await http.post("/v1/checks/lineage", json=check)).json()
    assert answer["conflicts"] == {"m0": [*models], "birch": []}


async def test_a_check_too_small_for_a_finding_says_so(serving):
    async with serving() as http:
        answer = await http.post("/v1/checks/judgments", json=EXAMPLES[JudgmentsCheck])
    report = answer.raise_for_status().json()
    assert {finding["grade"] for finding in report["findings"]} == {"untested"}
    assert all(row["value"] is None and row["reason"] for row in report["kin_effect"])


async def test_an_analyst_stays_responsive_and_asks_to_be_replaced_if_it_overruns(monkeypatch):
    released, empty = threading.Event(), conflicts(Lineage(), [], [])
    monkeypatch.setattr(analyst, "check_judgments", lambda *_: released.wait() and empty)
    replica = analyst.Analyst(Sweep(), ServiceLimits(analysis_timeout_s=0.05))
    computing = asyncio.create_task(replica.check("judgments", b"{}"))
    try:
        await asyncio.sleep(0.5)
        with pytest.raises(TimeoutError):
            await replica.check_health()
    finally:
        released.set()
    assert (await computing).status == 200
    await replica.check_health()


async def test_a_platforms_records_are_scores_and_other_rows_are_shown(serving):
    traces = [trace(n, assessment("LLM_JUDGE", n < 3)) for n in range(4)]
    async with serving() as http:
        read = await http.post("/v1/checks/judgments", json={"scores": traces, "resamples": 100})
        refused = await http.post("/v1/checks/judgments", json={"scores": [{"grade": 1}]})
    assert {(row["judge"], row["value"]) for row in read.json()["mean_scores"]} == {("j", 0.75)}
    assert "'grade'" in refused.text
    assert "columns=" not in refused.text


async def test_a_report_comes_without_texts_if_that_is_asked_for(serving, monkeypatch):
    key = {"item": "SECRET id", "model": "m"}
    check = {
        "scores": [key | {"judge": "j", "score": 1}],
        "labels": [key | {"score": 0}],
        "responses": [key | {"prompt": "SECRET request", "text": "SECRET response"}],
    }
    async with serving() as http:
        whole = await http.post("/v1/checks/judgments", json=check)
        bare = await http.post("/v1/checks/judgments", json=check | {"texts": False})
        monkeypatch.setattr(SweepRegistry, "report", lambda *_: whole.content)
        kept, left_out, refused = [
            await http.get(f"/v1/sweeps/s/report{query}")
            for query in ("", "?texts=false", "?texts=maybe")
        ]
    assert whole.json()["cases"][0]["model_text"] == "SECRET response"
    assert "SECRET" not in bare.raise_for_status().text
    assert bare.json()["error_rates"] == whole.json()["error_rates"]
    assert (kept.json(), left_out.json()) == (whole.json(), bare.json())
    assert refused.status_code == 422
