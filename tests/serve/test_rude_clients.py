"""No client's upload or check holds up another's, and a refused body is never built in memory."""

import asyncio
import json
import threading

import pytest

from tests.services import problem
from voirdire.serve import analyst, uploads
from voirdire.serve.errors import ApiError
from voirdire.serve.limits import ServiceLimits
from voirdire.serve.openapi import EXAMPLES
from voirdire.serve.parsing import parse
from voirdire.serve.requests import JudgmentsCheck

pytestmark = pytest.mark.anyio

ROUTE, SMALL = "/v1/checks/judgments", EXAMPLES[JudgmentsCheck]
ROW = SMALL["judgments"][0]


async def stall(http, sent=b"{"):
    """A request in progress, which has sent these bytes and will send no more."""
    started = asyncio.Event()

    async def body():
        yield sent
        started.set()
        await asyncio.Event().wait()

    request = asyncio.create_task(http.post(ROUTE, content=body()))
    await started.wait()
    return request


async def test_a_body_has_a_deadline(serving):
    async with serving(upload_timeout_s=0.05) as http:
        assert "within 0.05 s" in problem(await (await stall(http)), "upload_timeout")


@pytest.mark.parametrize(("count", "size"), [(20, 1), (2, 2000)])
async def test_the_stalest_upload_makes_room_for_a_new_one(serving, monkeypatch, count, size):
    monkeypatch.setattr(uploads, "MAX_UPLOADS", 20)
    async with serving(analyses=2, body_bytes=2000) as http:
        stalest, *others = [await stall(http, b" " * size) for _ in range(count)]
        assert (await http.post(ROUTE, json=SMALL)).status_code == 200
        problem(await stalest, "upload_timeout")
        assert all(request.cancel() for request in others)


@pytest.mark.parametrize(
    "large",
    [
        {"judgments": [ROW | {"padding": "x" * 2**19}]},
        {"judgments": [ROW | {"first": f"model-{n}"} for n in range(20)]},
        {"judgments": [ROW], "resamples": 5000},
    ],
    ids=["long", "many models", "many resamples"],
)
async def test_a_small_check_does_not_wait_for_a_large_one(serving, monkeypatch, large):
    started, may_end, check = threading.Event(), threading.Event(), analyst.check_judgments

    def slowly(request, *others):
        report = check(request, *others)
        if request.models is None:
            started.set()
            assert may_end.wait(60)
        return report

    monkeypatch.setattr(analyst, "check_judgments", slowly)
    async with serving(analyses=1) as http:
        waiting = asyncio.create_task(http.post(ROUTE, json=large))
        await asyncio.to_thread(started.wait, 60)
        assert (await http.post(ROUTE, json=SMALL)).status_code == 200
        problem(await http.post(ROUTE, json=large), "overloaded")
        may_end.set()
        assert (await waiting).status_code == 200


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"judgments": [{}] * 250_000}, "500,001 JSON values"),
        ({"judgments": [{"item": [[[]]] * 150_000}]}, "JSON values"),
        ({f"field-{n}": 0 for n in range(50_000)}, "50,000 values outside its tables"),
        ({"models": {"m": {"aliases": [10**9] * 50_000}}}, "values outside its tables"),
    ],
)
def test_a_body_of_countless_values_is_refused_before_it_is_validated(body, message):
    with pytest.raises(ApiError, match=message):
        parse(JudgmentsCheck, json.dumps(body).encode(), ServiceLimits(body_bytes=2**20))


def test_json_inside_a_response_is_text_and_is_not_counted():
    texts = ["[{,}]" * 500, '\\"[,,,' * 500, "\\", ",[" * 500]
    rows = [{"item": n, "model": "m", "text": text} for n, text in enumerate(texts)]
    body = json.dumps({"responses": rows}).encode()
    assert parse(JudgmentsCheck, body, ServiceLimits(body_bytes=200)).responses == rows
    with pytest.raises(ApiError, match="17 JSON values"):
        parse(JudgmentsCheck, body, ServiceLimits(body_bytes=160))
