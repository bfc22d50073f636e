"""Sweeps on one real cluster of three nodes: the store, Ray Jobs, and the benchmarks made small."""

import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

import voirdire
from benchmarks.chaos_ray import run_on_ray
from benchmarks.faults import FAULTS, run_with_faults
from benchmarks.harness import large_prompt_scenario, start_run
from benchmarks.quota import running_sweeps
from tests.clusters import cluster
from tests.programs import answers, free_ports, kill, running
from tests.services import samples
from tests.sweeps import VOIRDIRE, command, judgments, small_scenario, wait_until, write_sweep
from voirdire.simulation.config import BatchSettings

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def ray():
    with cluster() as started:
        yield started


def with_private_mount(folder, size, script, **options):
    """Run a shell script that alone sees a fresh file system at `folder`."""
    folder.mkdir()
    mounted = f"mount -t tmpfs -o size={size} tmpfs {folder} && {script}"
    unshare = ["unshare", "--map-root-user", "--mount", "bash", "-c", mounted]
    return subprocess.run(unshare, capture_output=True, text=True, timeout=250, **options)


def test_a_folder_that_the_nodes_do_not_share_is_refused(ray, provider, tmp_path):
    simulator = provider(small_scenario().spec())
    sweep, out = write_sweep(small_scenario(), tmp_path, simulator), tmp_path / "out"
    script = f"{VOIRDIRE} run {sweep} --out {out} --address {ray.address}"
    done = with_private_mount(out, "9m", script, env=ray.environment)
    assert (done.returncode, "is not shared" in done.stderr) == (2, True), done.stderr
    assert (simulator.total("requests"), list(out.iterdir())) == (0, [])


def test_a_key_that_the_nodes_lack_is_bad_input(ray, provider, tmp_path):
    simulator = provider(small_scenario().spec())
    sweep = write_sweep(small_scenario(), tmp_path, simulator, {"api_key_env": "ONLY_HERE"})
    here = ray.environment | {"ONLY_HERE": "key"}
    done = command("run", sweep, "--out", tmp_path / "out", "--address", ray.address, env=here)
    assert (done.returncode, "ONLY_HERE is not set" in done.stderr) == (2, True), done.stderr


def test_a_full_disk_is_a_clear_error_and_the_sweep_resumes(ray, provider, tmp_path):
    scenario = large_prompt_scenario(60)
    simulator = provider(scenario.spec())
    sweep, disk = write_sweep(scenario, tmp_path, simulator, {"rpm": 6000}), tmp_path / "disk"
    script = (
        f"{VOIRDIRE} run {sweep} --out {disk}; code=$?; cp -r {disk} {tmp_path}/out; exit $code"
    )
    done = with_private_mount(disk, "96k", script)
    assert (done.returncode, "No space left" in done.stderr) == (1, True), done.stderr
    assert "Traceback" not in done.stderr
    assert 0 < simulator.total("answered") < 1800
    with start_run(write_sweep(scenario, tmp_path, simulator), tmp_path / "out", ray) as run:
        assert run.wait(200) == 0
    assert len(judgments(tmp_path / "out")) == 1800
    assert simulator.total("repeated") <= 150


def test_sweeps_on_several_nodes_share_one_pool(ray, provider):
    scenarios = [large_prompt_scenario(200, seed=seed) for seed in range(2)]
    simulator = provider(scenarios[0].spec())
    with running_sweeps(ray, simulator, scenarios, {"max_concurrency": 4}, workers={"min": 2}):
        wait_until(lambda: simulator.total("answered") > 500)
        wait_until(lambda: len(ray.actors("WorkerActor")) == 4)
        assert {node for node, _ in ray.actors("WorkerActor")} == {0, 1, 2}
    assert simulator.total("most_in_flight") == 4


@pytest.fixture
def jobs(ray):
    def jobs(*arguments, **changes):
        environment = ray.environment | changes
        return command(*arguments, "--address", ray.dashboard, env=environment)

    return jobs


def job_id(submitted):
    assert submitted.returncode == 0, submitted.stderr
    return submitted.stdout.strip()


def test_submit_cancel_resume_and_bring_the_report_back(ray, jobs, provider, tmp_path):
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
        [(_, supervisor)] = ray.actors("JobSupervisor")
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
    ray, jobs, provider, tmp_path
):
    scenario, out, [port] = small_scenario(4, ("alder",)), tmp_path / "shared", free_ports(1)
    simulator = provider(scenario.spec(batches=BatchSettings(seconds=600)))
    sweep = write_sweep(scenario, tmp_path / "laptop", simulator, {"mode": "batch"})

    def calls_in_batches():
        url = f"http://127.0.0.1:{port}/metrics"
        text = httpx2.get(url, trust_env=False).text if answers(url) else ""
        # The cancelled job's figures are served until the new run has started.
        is_running = sum(samples(text, "sweep_state", state="running"))
        return is_running and sum(samples(text, "calls_in_batches"))

    job = job_id(jobs("submit", sweep, "--out", out))
    [batch] = wait_until(simulator.batches)
    assert "cancelled" in jobs("cancel", job).stdout
    options = ("--out", out, "--address", ray.address, "--metrics-port", port)
    with running(VOIRDIRE, "run", sweep, *options, env=ray.environment) as run:
        assert wait_until(calls_in_batches) == batch["requests"]
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == 1

    simulator.change(batches=BatchSettings())
    done = jobs("submit", sweep, "--out", out, "--wait")
    assert done.returncode == 0, done.stderr
    assert judgments(out)["status"].to_pylist() == ["ok"] * 24
    assert (len(simulator.batches()), simulator.total("answered"), simulator.files()) == (1, 24, [])


def test_every_fault_in_one_sweep_changes_no_figure(ray, tmp_path):
    """It kills a node, so it is the last test to use the cluster."""
    outcome = run_with_faults(ray, list(FAULTS.values())[1:], tmp_path, items=90, rpm=6000)
    assert (outcome.lost, outcome.counted_twice, outcome.same_figures) == (0, 0, True)
    assert outcome.paid_twice <= 2 * outcome.allowed_twice / 9, (
        "only two of the faults lose replies"
    )


def test_a_schedule_with_an_outage_kills_and_a_lowered_cap_changes_no_result(tmp_path):
    outcome = run_on_ray(4, tmp_path)
    assert (outcome.broken, outcome.runs) == ([], 2)
