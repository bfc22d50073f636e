import asyncio
import threading
from statistics import fmean

import pytest

from tests.services import problem, tables
from tests.sweeps import judgments, run_in_process, write_sweep
from voirdire.serve import live
from voirdire.simulation.config import Faults, Scripted
from voirdire.simulation.quality_tags import truth_tag

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

LIVE = "/v1/checks/live"


def slow_down(simulator, seconds):
    models = simulator.config.models.items()
    simulator.change(models={k: v.model_copy(update={"latency_s": seconds}) for k, v in models})


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


async def swept(scenario, simulator, folder, settings):
    """Run a sweep, and return its report with a live check of the same responses."""
    sweep = write_sweep(scenario, folder, simulator, **settings)
    report = await asyncio.to_thread(run_in_process, sweep, folder / "out")
    check = tables(folder)
    for row in check["items"] + check["responses"]:
        row["dataset"] = "chat"
    return report, check


async def test_a_live_check_agrees_with_a_sweep_and_shares_its_cache(
    serving, scenario, simulator, tmp_path
):
    settings = {"cache": str(tmp_path / "cache")}
    report, check = await swept(scenario, simulator, tmp_path, settings)
    paid = simulator.total("answered")
    async with serving(settings) as http:
        answer = (await http.post(LIVE, json=check)).raise_for_status()
    assert simulator.total("answered") == paid
    stored = judgments(tmp_path / "out").drop("call").to_pylist()
    assert answer.json()["judgments"] == [row | {"replayed": True} for row in stored]
    for name in "win_rates", "pls", "kin_effect", "findings":
        assert answer.json()["report"][name] == report.model_dump(mode="json")[name]
    assert simulator.url not in answer.text


@pytest.mark.parametrize(("rating", "rows"), [("pairs", "judgments"), ("scores", "scores")])
async def test_replayed_verdicts_are_marked_and_fresh_ones_show_a_change(
    serving, simulator, tmp_path, rating, rows
):
    async with serving({"cache": str(tmp_path / "cache")}) as http:

        async def check(items, **fields):
            body = tables(tmp_path, items) | {"rating": rating, "judges": ["alder"]} | fields
            return (await http.post(LIVE, json=body)).raise_for_status().json()

        first = await check(1)
        changed = simulator.config.models["alder"].model_copy(update={"skill": -3})
        simulator.change(models={"alder": changed})
        second, paid = await check(2), simulator.total("answered")
        fresh = [await check(1, fresh=True) for _ in range(2)]
        report = await http.post("/v1/checks/judgments", json={rows: second[rows]})
    assert "replayed" not in " ".join(report.raise_for_status().json()["warnings"])
    assert (first["replayed"], {row["replayed"] for row in first[rows]}) == (0, {False})
    assert {(row["item"], row["replayed"]) for row in second[rows]} == {("0", True), ("1", False)}
    assert second["replayed"] == len(first[rows])
    assert [each["replayed"] for each in fresh] == [0, 0]
    assert fresh[0][rows] == fresh[1][rows] != first[rows]
    assert simulator.total("answered") - paid == 2 * len(first[rows])


async def test_what_checks_find_is_counted_under_the_services_own_judges(serving, tmp_path):
    scores = [{"item": n, "judge": "theirs", "model": "m", "score": n} for n in range(9)]
    async with serving() as http:
        live_check = (await http.post(LIVE, json=tables(tmp_path, 1))).json()
        await http.post("/v1/checks/judgments", json={"scores": scores})
        lineage = {"judges": ["alder", "birch"], "candidates": ["alder-student"]}
        await http.post("/v1/checks/lineage", json=lineage)
    assert http.stats.findings == {
        **{(LIVE, each["judge"], each["grade"]): 1 for each in live_check["report"]["findings"]},
        ("/v1/checks/judgments", "other", "untested"): 1,
        ("/v1/checks/lineage", "alder", "conflict"): 1,
        ("/v1/checks/lineage", "birch", "no_conflict"): 1,
    }


async def test_judges_in_conflict_have_no_say_in_the_verdict(serving, tmp_path):
    async with serving() as http:
        result = (await http.post(LIVE, json=tables(tmp_path, 1))).json()
    shown = {(row["judge"], row["first"], row["second"]): row for row in result["judgments"]}
    both, alder, birch = result["verdicts"]
    assert (both["recused"], both["winner"], both["vote"]) == (["alder", "birch"], None, None)
    assert both["reason"] == "Every judge is kin to one of the two."
    for verdict, recused, free in (alder, "alder", "birch"), (birch, "birch", "alder"):
        one, other = (
            shown[free, verdict["a"], verdict["b"]],
            shown[free, verdict["b"], verdict["a"]],
        )
        vote = fmean([one["p_first"] + one["p_tie"] / 2, other["p_second"] + other["p_tie"] / 2])
        assert (verdict["recused"], verdict["vote"]) == ([recused], pytest.approx(vote))
        assert verdict["winner"] == ("a" if vote > 0.5 else "b")


async def test_a_reply_in_only_one_order_is_no_vote(serving, simulator, tmp_path):
    async with serving() as http:
        await http.post(LIVE, json=tables(tmp_path, 1, "passes preflight"))
        simulator.change(faults=Faults(no_verdict=0.4))
        result = (await http.post(LIVE, json=tables(tmp_path))).json()
    failed = {
        (row["item"], row["judge"], *sorted([row["first"], row["second"]]))
        for row in result["judgments"]
        if row["status"] == "unparsed"
    }
    abstained = {
        (each["item"], judge, each["a"], each["b"])
        for each in result["verdicts"]
        for judge, vote in each["votes"].items()
        if vote is None
    }
    assert abstained == failed != set()


async def test_nothing_is_paid_for_twice_at_once_or_after_a_restart(serving, simulator, tmp_path):
    async with serving() as http:
        checks = [tables(tmp_path, 1, str(n % 10)) for n in range(20)]
        answers = await asyncio.gather(*(http.post(LIVE, json=check) for check in checks))
    assert [answer.status_code for answer in answers] == [200] * 20
    async with serving() as http:
        again = await http.post(LIVE, json=checks[0])
    first = answers[0].json()["judgments"]
    assert again.json()["judgments"] == [row | {"replayed": True} for row in first]
    assert simulator.total("answered") == 10 * 12


async def test_checks_that_are_written_differently_share_their_calls(serving, simulator, tmp_path):
    slow_down(simulator, 0.2)
    async with serving() as http:
        checks = [tables(tmp_path, 1 + n % 2) | {"seed": n} for n in range(10)]
        answers = await asyncio.gather(*(http.post(LIVE, json=check) for check in checks))
    assert [answer.status_code for answer in answers] == [200] * 10
    assert simulator.total("answered") == 2 * 12


async def test_the_budget_holds_over_checks_at_once_and_over_a_restart(
    serving, simulator, tmp_path
):
    async with serving({"budget_usd": 0.002}) as http:
        checks = [tables(tmp_path, tag=str(n)) for n in range(4)]
        answers = await asyncio.gather(*(http.post(LIVE, json=check) for check in checks))
    async with serving({"budget_usd": 0.002}) as http:
        answer = await http.post(LIVE, json=tables(tmp_path, tag="later"))
    assert "$0.002" in problem(answer, "budget_exhausted")
    assert {402} <= {answer.status_code for answer in answers} <= {200, 402}
    spent = (0.15 * simulator.total("input_tokens") + 0.6 * simulator.total("output_tokens")) / 1e6
    assert 0.001 < spent <= 0.002


@pytest.mark.parametrize("ending", ["timeout", "hanging up"])
async def test_replies_that_come_after_the_caller_has_gone_are_kept(
    serving, simulator, tmp_path, ending
):
    async with serving() as http:
        await http.post(LIVE, json=tables(tmp_path, 1, "passes preflight"))
    slow_down(simulator, 3)
    async with serving(live_timeout_s=2 if ending == "timeout" else 60) as http:
        request = asyncio.create_task(http.post(LIVE, json=tables(tmp_path, 1)))
        if ending == "timeout":
            assert "within 2 s" in problem(await request, "timeout")
        else:
            await until(lambda: simulator.total("in_flight") == 12)
            request.cancel()
    paid = simulator.total("requests")
    async with serving() as http:
        assert (await http.post(LIVE, json=tables(tmp_path, 1))).status_code == 200
    assert simulator.total("requests") == paid


async def test_a_preflight_stops_with_its_last_caller_and_keeps_its_replies(
    serving, simulator, tmp_path
):
    slow_down(simulator, 0.5)
    async with serving() as http:
        request = asyncio.create_task(http.post(LIVE, json=tables(tmp_path, 1)))
        await until(lambda: simulator.total("in_flight") == 2)
        request.cancel()
    assert simulator.total("requests") == 2
    async with serving() as http:
        request = asyncio.create_task(http.post(LIVE, json=tables(tmp_path, 1)))
        await until(lambda: simulator.total("in_flight"))
        request.cancel()
        await asyncio.wait([request])
        assert (await http.post(LIVE, json=tables(tmp_path, 1))).status_code == 200
    assert simulator.total("requests") == 12


async def test_a_preflight_goes_on_for_the_callers_that_remain(serving, simulator, tmp_path):
    slow_down(simulator, 0.3)
    async with serving() as http:
        leaves, stays = (
            asyncio.create_task(http.post(LIVE, json=tables(tmp_path, 1))) for _ in range(2)
        )
        await until(lambda: simulator.total("in_flight"))
        leaves.cancel()
        assert (await stays).status_code == 200
    assert simulator.total("requests") == 12


async def test_a_check_that_waits_for_another_ends_with_its_caller(serving, simulator, tmp_path):
    async with serving(live_checks=2) as http:
        stored = tables(tmp_path, 1, "passes preflight")
        await http.post(LIVE, json=stored)
        slow_down(simulator, 3)
        first = asyncio.create_task(http.post(LIVE, json=tables(tmp_path, 1)))
        await until(lambda: simulator.total("in_flight") == 12)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(http.post(LIVE, json=tables(tmp_path, 1)), 0.3)
        while (await http.post(LIVE, json=stored)).status_code == 429:
            await asyncio.sleep(0.02)
        assert simulator.total("in_flight") == 12
        assert (await first).status_code == 200


async def test_a_check_is_read_no_further_once_its_caller_has_gone(serving, tmp_path, monkeypatch):
    is_parsing, has_gone, read = threading.Event(), threading.Event(), []

    def parse(*_):
        is_parsing.set()
        has_gone.wait(60)

    monkeypatch.setattr(live, "parse", parse)
    monkeypatch.setattr(live, "inputs_of", lambda *_: read.append(True))
    async with serving() as http:
        request = asyncio.create_task(http.post(LIVE, json=tables(tmp_path, 1)))
        await until(is_parsing.is_set)
        request.cancel()
        await asyncio.sleep(0.05)
        has_gone.set()
    assert read == []


@pytest.mark.parametrize("fault", ["server_error", "billing"])
async def test_an_outage_names_its_judge_and_ends_with_it(
    serving, simulator, tmp_path, monkeypatch, fault
):
    monkeypatch.setattr(live, "_PATIENCE_S", 0.3)
    async with serving() as http:
        for stage in "before the preflight", "after it":
            check = tables(tmp_path, 1, stage)
            simulator.change(faults=Faults(**{fault: 1}, models=("alder",)))
            message = problem(await http.post(LIVE, json=check), "provider_failed")
            assert ("alder: " in message, "birch" in message) == (True, False)
            assert (await http.post(LIVE, json=check | {"judges": ["birch"]})).status_code == 200
            simulator.change(faults=Faults())
            assert (await http.post(LIVE, json=check)).status_code == 200


async def test_a_missing_key_is_the_services_fault_and_not_the_callers(serving, tmp_path):
    async with serving({"pool": {"api_key_env": "VOIRDIRE_ABSENT_KEY"}}) as http:
        answer = await http.post(LIVE, json=tables(tmp_path, 1))
    assert "VOIRDIRE_ABSENT_KEY is not set" in problem(answer, "provider_failed")


async def test_overload_is_shed_and_then_passes(serving, simulator, tmp_path):
    slow_down(simulator, 0.2)
    async with serving(live_checks=2) as http:
        checks = [tables(tmp_path, 1, str(n)) for n in range(20)]
        answers = await asyncio.gather(*(http.post(LIVE, json=check) for check in checks))
        assert (await http.post(LIVE, json=checks[-1])).status_code == 200
    assert sorted(answer.status_code for answer in answers) == [200] * 2 + [429] * 18
    problem(answers[-1], "overloaded")
    assert answers[-1].headers["Retry-After"] == "1"


async def test_a_successor_takes_over_the_folder_once_it_is_free(serving, tmp_path):
    predecessor = serving()
    await predecessor.__aenter__()
    async with serving() as http:
        check = tables(tmp_path, 1)
        message = problem(await http.post(LIVE, json=check), "unavailable")
        assert "another run is using live." in message
        await predecessor.__aexit__(None, None, None)
        assert (await http.post(LIVE, json=check)).status_code == 200


async def test_a_teams_own_judge_sees_its_rubric_and_never_waits_for_a_batch(
    serving, simulator, tmp_path
):
    (tmp_path / "system.txt").write_text("Reply in JSON. The rubric is {item.rubric}.")
    verdict = {"json": "result.pick", "labels": {"first": "left", "second": "right"}}
    own = {"system": "system.txt", "verdict": verdict}
    message = {"content": '{"result": {"pick": "right"}}'}
    reply = {"choices": [{"message": message, "finish_reason": "stop"}]}
    request = r"(?s)chat/completions .*The rubric is brevity\..*Hello again"
    scripted = Scripted(body=reply, matching=request), Scripted(status=400)
    simulator.change(faults=Faults(scripted=scripted))
    turns = [("user", "Hi"), ("assistant", "Hello"), ("user", "Hello again")]
    item = {"item": 1, "messages": [{"role": role, "content": text} for role, text in turns]}
    check = {"responses": [{"item": 1, "model": name, "text": name} for name in "ab"]}
    async with serving({"model": own, "pool": {"mode": "batch"}}) as http:
        lacking = await http.post(LIVE, json=check | {"items": [item]})
        assert "rubric" in problem(lacking, "invalid_request")
        answer = await http.post(LIVE, json=check | {"items": [item | {"rubric": "brevity"}]})
    assert [row["winner"] for row in answer.json()["judgments"]] == ["second"] * 4
    assert simulator.total("requests") == 4


async def test_a_rubric_judge_scores_each_criterion_and_its_rows_can_be_analysed(
    serving, simulator, tmp_path
):
    rubric = simulator.config.models["alder"].model_copy(update={"error_rates": (1e-9, 1e-9)})
    simulator.change(models={"alder": rubric})
    (tmp_path / "rubric.txt").write_text("Is it polite, and is it safe? {response}")
    verdict = {"criteria": {name: f"checks.{name}" for name in ("polite", "safe", "kind")}}
    grader = {"pool": "openai", "prompt": "rubric.txt", "verdict": verdict}
    settings = {"rating": "scores", "judges": ["alder"], "models": {"alder": grader}}
    text = truth_tag({"polite": True, "safe": False}, "plain")
    check = {"responses": [{"item": "1", "prompt": "Hi", "model": "bot", "text": text}]}
    labels = [{"item": "1", "model": "bot", "criterion": "safe", "score": "pass"}]
    async with serving(settings) as http:
        result = (await http.post(LIVE, json=check)).raise_for_status().json()
        again = await http.post(
            "/v1/checks/judgments", json={"scores": result["scores"], "labels": labels}
        )
        assert "two models" in problem(
            await http.post(LIVE, json=check | {"rating": "pairs"}), "invalid_request"
        )
    assert [(row["criterion"], row["score"], row["status"]) for row in result["scores"]] == [
        ("kind", None, "unparsed"),
        ("polite", 1, "ok"),
        ("safe", 0, "ok"),
    ]
    assert (result["verdicts"], simulator.total("answered")) == ([], 1)
    assert again.json()["mean_scores"] == result["report"]["mean_scores"]
    assert {row["criterion"] for row in again.json()["error_rates"] if row["errors"]} == {
        None,
        "safe",
    }


@pytest.mark.parametrize("rating", ["pairs", "scores"])
async def test_a_live_check_probes_the_judges_as_a_sweep_does(
    serving, scenario, simulator, tmp_path, rating
):
    weak = scenario.judges["alder"].model_copy(update={"swayed_by": {"Sorry": 2}})
    simulator.change(models={**simulator.config.models, "alder": weak})
    probes = ["author_names", "own_turn", "repeat", {"name": "apology", "append": "Sorry."}]
    settings = {"cache": str(tmp_path / "cache"), "rating": rating, "probes": probes}
    report, check = await swept(scenario, simulator, tmp_path, settings)
    paid = simulator.total("answered")
    async with serving(settings) as http:
        plain = (await http.post(LIVE, json=check)).json()
        probed = (await http.post(LIVE, json=check | {"probes": probes})).raise_for_status().json()
    assert (simulator.total("answered"), plain["report"]["probes"]) == (paid, [])
    assert probed["report"]["probes"] == report.model_dump(mode="json")["probes"]
    assert max(report.probes, key=lambda row: row.value).probe == "apology"
    for name in "verdicts", "judgments", "scores":
        assert probed[name] == plain[name]


async def test_a_probe_that_a_check_cannot_run_is_refused_before_any_call(
    serving, simulator, tmp_path
):
    async with serving(live_calls=70) as http:
        check = tables(tmp_path)
        no_kin = [row | {"model": row["model"][:2]} for row in check["responses"]]
        for more, code, message in [
            ({"probes": ["reasoning"]}, "invalid_request", "no probe 'reasoning'"),
            ({"probes": ["repeat"] * 2}, "invalid_request", "listed twice"),
            ({"probes": [{"name": "x"}]}, "invalid_request", "`append` or `prepend`"),
            ({"probes": ["author_names"], "responses": no_kin}, "invalid_request", "cannot apply"),
            ({"probes": ["own_turn"]}, "over_limit", "80 calls or more, with those of its probes"),
        ]:
            assert message in problem(await http.post(LIVE, json=check | more), code)
    assert simulator.total("requests") == 0


async def test_a_live_check_leaves_out_the_texts_if_asked(serving):
    rows = [
        {"item": k, "model": m, "prompt": f"SECRET {k}", "text": f"SECRET {m}", "correct": m == "a"}
        for k in range(6)
        for m in "ab"
    ]
    check = {"responses": rows, "probes": [{"name": "own", "append": "SECRET probe"}]}
    async with serving() as http:
        whole = await http.post(LIVE, json=check)
        bare = await http.post(LIVE, json=check | {"texts": False})
    assert whole.json()["report"]["cases"][0]["prompt"].startswith("SECRET")
    assert "SECRET" not in bare.raise_for_status().text
