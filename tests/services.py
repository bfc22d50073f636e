"""The real `voirdire serve`, on loopback, and requests for it."""

import json
import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import ANY

import httpx2
from prometheus_client.parser import text_string_to_metric_families

from tests.programs import free_ports, running
from tests.sweeps import VOIRDIRE
from voirdire.serve.errors import STATUSES

TOKEN = "a-token-for-tests"


@dataclass
class Service:
    url: str
    http: httpx2.Client
    """It sends the token."""
    process: subprocess.Popen

    def check(self, kind, **body):
        return self.http.post(f"/v1/checks/{kind}", json=body)


@contextmanager
def service(sweep, *options, environment=os.environ, port=None, token=TOKEN):
    """Serve the sweep file from the folder that it is in."""
    where = ("--port", port or free_ports(1)[0])
    environment = {**environment, "VOIRDIRE_API_TOKEN": token}
    with Path(sweep).with_name("service.log").open("w+b") as log:
        settings = {"cwd": Path(sweep).parent, "stdout": subprocess.PIPE, "stderr": log}
        command = (VOIRDIRE, "serve", sweep, *where, *options)
        with running(*command, env=environment, text=True, **settings) as process:
            line = next((line for line in process.stdout if line.startswith("Serving at")), None)
            assert line, (log.seek(0), log.read().decode())[1]
            url = line.split()[2].removesuffix(".")
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            with httpx2.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as http:
                yield Service(url, http, process)


def problem(answer, code):
    """The message of an error, which must have the documented shape and this code."""
    assert answer.status_code == STATUSES[code], answer.text[:500]
    assert answer.json() == {"error": {"code": code, "message": ANY}}
    return answer.json()["error"]["message"]


def samples(page, name, **labels):
    """The values of a metric's series that have these labels."""
    return [
        sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
        if sample.name == f"voirdire_{name}" and labels.items() <= sample.labels.items()
    ]


def tables(folder, items=None, tag=""):
    """The `chat` dataset of a simulated scenario as a live check. A tag makes its prompts new."""
    found = {}
    for name in "items", "responses":
        rows = map(json.loads, Path(folder, f"chat.{name}.jsonl").read_text().splitlines())
        found[name] = [row for row in rows if items is None or int(row["item"]) < items]
    for item in found["items"]:
        item["prompt"] += tag
    return found
