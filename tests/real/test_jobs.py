"""Submitting through Ray Jobs, with token auth."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

import voirdire
from tests.clusters import cluster
from tests.programs import answers, free_ports, kill, running
from tests.services import samples
from tests.sweeps import VOIRDIRE, command, judgments, small_scenario, wait_until, write_sweep
from voirdire.simulation.config import BatchSettings

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def ray_cluster():
    with cluster(cpus=(1, 1)) as ray:
        yield ray


@pytest.fixture
def jobs(ray_cluster):
    def jobs(*arguments, **changes):
        environment = ray_cluster.environment | changes
        return command(*arguments, "--address", ray_cluster.dashboard, env=environment)

    return jobs


def job_id(submitted):
    assert submitted.returncode == 0, submitted.stderr
    return submitted.stdout.strip()


def test_submit_cancel_resume_and_bring_the_report_back(ray_cluster, jobs, provider, tmp_path):
    scenario, laptop, out = small_scenario(items=40), tmp_path / "laptop", tmp_path / "shared"
    simulator = provider(scenario.spec())

    def submit(*options, **pool):
        files = {"items": "chat.items.jsonl", "responses": "*.responses.*"}
        settings = {"datasets": {"chat": files}, "prompts": {"text": "prompt.txt"}}
        sweep = write_sweep(scenario, laptop, simulator, pool, **settings)
        (laptop / "prompt.txt").write_text("{first} or {second}?")
        done = jobs("submit", sweep, "--out", out, *options)
        shutil.rmtree(laptop)
        return done

    job = job_id(submit(rpm=120))
    wait_until(lambda: simulator.total("answered") > 8)
    assert f"{job}  running" in jobs("status").stdout
    assert f"job {job} is writing there" in submit().stderr
    refused = jobs("status", RAY_AUTH_TOKEN="wrong")
    assert (refused.returncode, "RAY_AUTH_TOKEN" in refused.stderr) == (2, True)

    assert "cancelled" in jobs("cancel", job).stdout
    assert len(judgments(out)) == simulator.total("answered")

    paid = simulator.total("answered")
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(submit, "--wait", rpm=120)
        wait_until(lambda: simulator.total("answered") > paid)
        [(_, supervisor)] = ray_cluster.actors("JobSupervisor")
        kill(supervisor.children())
    for done in waiting.result(), jobs("status"):
        assert "was killed (SIGKILL)" in done.stderr
        assert f"submit it again with --out {out}" in done.stderr
    assert waiting.result().returncode == 1
    lost = simulator.total("answered") - paid

    done = jobs("status", job_id(submit()), "--wait", "--out", tmp_path / "back")
    assert done.returncode == 0, done.stderr
    report = voirdire.read_report(tmp_path / "back")
    assert report == voirdire.read_report(out)
    assert job.startswith(report.run.id)
    assert report.run.state == "complete"
    assert 480 <= simulator.total("answered") <= 480 + lost


def test_a_batch_outlives_its_job_shows_in_the_metrics_and_is_collected_by_the_next(
    ray_cluster, jobs, provider, tmp_path
):
    scenario, out, [port] = small_scenario(4, ("alder",)), tmp_path / "shared", free_ports(1)
    simulator = provider(scenario.spec(batches=BatchSettings(seconds=600)))
    sweep = write_sweep(scenario, tmp_path / "laptop", simulator, {"mode": "batch"})

    def calls_in_batches():
        url = f"http://127.0.0.1:{port}/metrics"
        text = httpx2.get(url, trust_env=False).text if answers(url) else ""
        return sum(samples(text, "calls_in_batches"))

    job = job_id(jobs("submit", sweep, "--out", out))
    [batch] = wait_until(simulator.batches)
    assert "cancelled" in jobs("cancel", job).stdout
    options = ("--out", out, "--address", ray_cluster.address, "--metrics-port", port)
    with running(VOIRDIRE, "run", sweep, *options, env=ray_cluster.environment) as run:
        assert wait_until(calls_in_batches) == batch["requests"]
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 1

    simulator.change(batches=BatchSettings())
    done = jobs("submit", sweep, "--out", out, "--wait")
    assert done.returncode == 0, done.stderr
    assert judgments(out)["status"].to_pylist() == ["ok"] * 24
    assert (len(simulator.batches()), simulator.total("answered"), simulator.files()) == (1, 24, [])
