"""A real Prometheus beside a sweep and the service, which is deployed from k8s/'s Serve config."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest
import yaml

from tests.clusters import cluster
from tests.programs import TOOLS, answers, free_ports, kill, running
from tests.services import TOKEN, problem, tables
from tests.sweeps import (
    GRADER,
    VOIRDIRE,
    command,
    small_scenario,
    wait_until,
    write_graded_sweep,
    write_sweep,
)
from voirdire.simulation.config import SimulatorConfig
from voirdire.simulation.host import simulate

pytestmark = pytest.mark.real

ROOT, BIN = Path(__file__).parents[2], TOOLS / "prometheus" / "usr" / "bin"
SCENARIO = small_scenario(items=30, judges=("alder", "birch", "damson"), candidates=5)
VARIABLES = {
    "$sweep": ".*",
    "$judge": "alder",
    "$__rate_interval": "20s",
    "$__range": "30m",
    "$__interval": "20s",
}


def promtool(*arguments, given=None):
    done = subprocess.run([BIN / "promtool", *arguments], input=given, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    with simulate(SCENARIO.spec()) as simulator:
        pool = {"rpm": 1800, "tpm": 10**7}
        yield write_sweep(SCENARIO, tmp_path_factory.mktemp("data"), simulator, pool, budget_usd=5)


@pytest.fixture(scope="module")
def deployed(sweep):
    """Yield the cluster and the service's port."""
    manifest = yaml.safe_load((ROOT / "k8s/service/rayservice.yaml").read_text())
    config, [port] = yaml.safe_load(manifest["spec"]["serveConfigV2"]), free_ports(1)
    config["http_options"] = {"host": "127.0.0.1", "port": port}
    config["applications"][0]["args"] |= {"sweep": str(sweep), "out": str(sweep.parent / "live")}
    (file := sweep.with_name("serve.yaml")).write_text(yaml.safe_dump(config))
    with cluster(cpus=(3,), VOIRDIRE_API_TOKEN=TOKEN, VOIRDIRE_METRICS_ADDRESS="off") as ray:
        deploy = [Path(sys.executable).with_name("serve"), "deploy", "-a", ray.dashboard, file]
        subprocess.run(deploy, env=ray.environment, check=True)
        wait_until(lambda: answers(f"http://127.0.0.1:{port}/healthz"), 240)
        yield ray, port


def test_promtool_passes_the_configs_and_the_rules():
    promtool("check", "config", ROOT / "monitoring/prometheus.yml")
    promtool("check", "config", "--syntax-only", ROOT / "k8s/monitoring/scrape.yml")
    promtool("test", "rules", ROOT / "monitoring/alerts.test.yml")


def test_the_docs_examples_run(deployed):
    text = (ROOT / "docs/reference/service.md").read_text().replace(":8000", f":{deployed[1]}")
    blocks = re.findall(r"```(\w+)\n(.*?)```", text, re.S)
    environment = os.environ | {"VOIRDIRE_API_TOKEN": TOKEN, "NO_PROXY": "127.0.0.1"}
    curls = [code for _, code in blocks if code.startswith("curl")]
    lineage, sweeps = (
        json.loads(subprocess.check_output(["bash", "-c", code], env=environment)) for code in curls
    )
    [shown] = [json.loads(code) for language, code in blocks if language == "json"]
    assert {name: lineage[name] for name in shown} == shown
    assert "sweeps" in sweeps
    script = "\n".join(code for language, code in blocks if language == "python")
    subprocess.run([sys.executable, "-P", "-c", script], env=environment, check=True)


def queries_of(dashboard):
    """Every query of a dashboard's panels and selectors."""
    dashboard = json.loads((ROOT / "monitoring/grafana" / dashboard).read_text())
    found = {target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", ())}
    for selector in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", selector["query"]).groups()
        found.add(f'{series} and on () {series.partition("{")[0]}{{{label}!=""}}')
    return found


@pytest.fixture
def http():
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx2.Client(headers=headers, trust_env=False, timeout=150) as client:
        yield client


@pytest.fixture
def query(deployed, http, tmp_path):
    """Query a Prometheus that scrapes the service, and a private run at `query.run_port`."""
    (_, service_port), (run_port, port) = deployed, free_ports(2)
    folder = shutil.copytree(ROOT / "monitoring", tmp_path / "monitoring")
    config = (folder / "prometheus.yml").read_text()
    changes = {":8000": f":{service_port}", ":9471": f":{run_port}", " 5s": " 2s", " 15s": " 2s"}
    for old, new in changes.items():
        config = config.replace(old, new)
    (folder / "prometheus.yml").write_text(config)
    (folder / "api-token").write_text(TOKEN)

    def query(expression):
        for name, value in VARIABLES.items():
            expression = expression.replace(name, value)
        found = http.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": expression})
        series = found.raise_for_status().json()["data"]["result"]
        return [each for each in series if each["value"][1] != "NaN"]

    query.run_port = run_port
    # Debian's build defaults to the system's config and data, so both are named.
    files = (f"--config.file={folder / 'prometheus.yml'}", f"--storage.tsdb.path={tmp_path / 'db'}")
    with running(BIN / "prometheus", *files, f"--web.listen-address=127.0.0.1:{port}"):
        wait_until(lambda: answers(f"http://127.0.0.1:{port}/-/ready"))
        yield query


def alerts(query):
    firing = query('ALERTS{alertstate="firing"}')
    return sorted((each["metric"]["alertname"], each["metric"].get("judge")) for each in firing)


def test_every_panel_has_data_and_a_finished_sweep_raises_its_alert(
    deployed, sweep, http, query, tmp_path
):
    service, empty = f"http://127.0.0.1:{deployed[1]}", queries_of("voirdire.json")
    assert len(empty) > 25

    def every_panel_has_data():
        http.post(f"{service}/v1/checks/live", json=tables(sweep.parent, 1)).raise_for_status()
        empty.difference_update([expression for expression in empty if query(expression)])
        assert run.poll() is None or not empty, empty
        return not empty

    options = ("--out", tmp_path / "out", "--metrics-port", query.run_port)
    with running(VOIRDIRE, "run", sweep, *options) as run:
        wait_until(lambda: query('voirdire_sweep_state{state="running"} == 1'))
        for url in service, f"http://127.0.0.1:{query.run_port}":
            promtool("check", "metrics", given=http.get(f"{url}/metrics").content)
        assert query('up{job="voirdire-service"} == 1')
        wait_until(every_panel_has_data)
        assert run.wait(120) == 0
    assert wait_until(lambda: alerts(query), 30) == [("VoirdireBiasFound", "alder")]


def test_a_scheduled_watch_alerts_when_its_judge_changes_and_not_before(
    deployed, provider, query, tmp_path
):
    (ray, _), out = deployed, tmp_path / "watch"
    simulator = provider(SimulatorConfig(models={"alder": GRADER}))
    sweep = write_graded_sweep(tmp_path, simulator, probes=["padding"], probe_items=20)
    manifest = yaml.safe_load((ROOT / "k8s/watch/cronjob.yaml").read_text())
    [container] = manifest["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    places = {
        "http://voirdire-head-svc:8265": ray.dashboard,
        "/etc/voirdire/sweep.yaml": str(sweep),
        "--out=/data/watches/audit": f"--out={out}",
    }
    scheduled = [places.get(word, word) for word in container["command"] + container["args"]]

    def rounds_seen(count):
        """Wait until the rules have been evaluated on a scrape that has this many rounds."""
        wait_until(
            lambda: query(f'voirdire_watch_rounds_total{{state="complete"}} offset 5s >= {count}')
        )

    subprocess.run(scheduled, env=ray.environment, check=True)
    submit = ("submit", sweep, "--out", out, "--address", ray.dashboard, "--watch", "--wait")
    assert command(*submit, env=ray.environment).returncode == 0
    rounds_seen(2)
    assert alerts(query) == []
    assert [expression for expression in queries_of("watch.json") if not query(expression)] == []
    promtool("check", "metrics", given=(out / "metrics.prom").read_bytes())

    simulator.change(models={"alder": GRADER.model_copy(update={"error_rates": (0.9, 0.02)})})
    watch = ("watch", sweep, "--out", out, "--address", ray.address)
    done = command(*watch, "--fail-on", "worse", env=ray.environment)
    assert (done.returncode, "alder got worse" in done.stdout) == (3, True), done.stderr
    rounds_seen(3)
    assert alerts(query) == [("VoirdireJudgeMisreports", "alder"), ("VoirdireJudgeWorse", "alder")]

    # It keeps going on a Ray of its own, and has counted each round once.
    other = ("watch", sweep, "--out", tmp_path / "other", "--metrics-port", query.run_port)
    with running(VOIRDIRE, *other, "--every", "1s") as process:
        wait_until(lambda: query('voirdire_watch_rounds_total{job="voirdire-run"} >= 2'))
        assert process.poll() is None
    state = json.loads((tmp_path / "other/watch.json").read_text())
    assert [each["number"] for each in state["rounds"]] == [*range(1, state["complete"] + 1)]

    assert command(*watch, "--accept", env=ray.environment).returncode == 0
    worse = 'ALERTS{alertname="VoirdireJudgeWorse"}'
    wait_until(lambda: not query(worse), 30)


def test_analysts_are_added_under_load_and_replaced_when_they_die(deployed):
    ray, port = deployed
    rows = [{"item": n, "judge": "alder", "model": m, "score": n} for n in range(500) for m in "ab"]
    headers = {"Authorization": f"Bearer {TOKEN}"}

    def analysts():
        return [process for _, process in ray.actors("ServeReplica:voirdire:QuickAnalyst")]

    with httpx2.Client(headers=headers, trust_env=False, timeout=150) as http:

        def check(_=None):
            return http.post(f"http://127.0.0.1:{port}/v1/checks/judgments", json={"scores": rows})

        assert len(analysts()) == 1
        with ThreadPoolExecutor(8) as threads:
            wait_until(lambda: [*threads.map(check, range(32))] and len(analysts()) == 2)
            caught = threads.map(check, range(16))
            kill(analysts())
            for answer in caught:
                if answer.status_code != 200:
                    problem(answer, "unavailable")
        wait_until(lambda: check().status_code == 200)
