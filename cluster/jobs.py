"""Sweeps as Ray Jobs, which outlive the machine that submitted them."""

import logging
import os
import re
import secrets
import shlex
import signal
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from voirdire.cluster import courier
from voirdire.cluster.bundle import SWEEP_FILE, bundle
from voirdire.cluster.connect import environment
from voirdire.errors import InputError, VoirdireError, did_you_mean
from voirdire.pipeline.inputs import SweepInputs
from voirdire.report.files import parse_report
from voirdire.report.model import Report
from voirdire.store.output import sweep_id
from voirdire.store.storage import normalize_location
from voirdire.tables.buckets import refuse_credentials

_REPORT_TIMEOUT_S = 120
_STATES = {
    "PENDING": "pending",
    "RUNNING": "running",
    "SUCCEEDED": "complete",
    "STOPPED": "cancelled",
}


@dataclass(frozen=True)
class Job:
    id: str
    sweep_id: str
    out: str
    state: str
    """pending, running, complete, incomplete, cancelled or refused (for bad input)."""
    crash: str | None = None
    """Why the job ended, if it was ended from outside and so could not say why itself."""

    @property
    def is_live(self) -> bool:
        return self.state in ("pending", "running")


class Jobs:
    """The sweeps submitted to one cluster. The token is read from RAY_AUTH_TOKEN."""

    def __init__(self, address: str) -> None:
        if not re.match("https?://", address):
            raise InputError(f"--address {address}: give the dashboard, as in http://HEAD:8265.")
        self._address = address
        if os.environ.get("RAY_AUTH_TOKEN"):
            os.environ.setdefault("RAY_AUTH_MODE", "token")
        from ray.job_submission import JobSubmissionClient

        logging.getLogger("ray").setLevel(logging.ERROR)
        logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.ERROR)
        # Ray lets these variables override the address that it is given.
        with self._translate_errors(), environment({"RAY_API_SERVER_ADDRESS": address}):
            self._client = JobSubmissionClient(address)

    def submit(self, inputs: SweepInputs, out: str, verb: Sequence[str] = ("run",)) -> Job:
        """Start `voirdire run`, or the command and options in `verb`, on the cluster."""
        refuse_credentials(out)
        if "://" not in out and not PurePosixPath(out).is_absolute():
            raise InputError(
                f"--out {out}: a job's own folder is deleted with it. Give an absolute path that "
                "every node mounts, or an s3:// or gs:// URL."
            )
        for other in self.all():
            if other.is_live and normalize_location(other.out) == normalize_location(out):
                raise InputError(
                    f"--out {out}: job {other.id} is writing there. Wait, or cancel it."
                )
        sweep = sweep_id(inputs.sweep.name, out)
        command = ["voirdire", *verb, SWEEP_FILE, "--out", out, "--address", "auto"]
        # Ray kills a stopped job after three seconds, too soon to store the replies in flight.
        grace = f"{inputs.sweep.seconds_to_stop():.0f}"
        variables = {"RAY_JOB_STOP_WAIT_TIME_S": grace, "PYTHONUNBUFFERED": "1"}
        with tempfile.TemporaryDirectory() as folder:
            bundle(inputs.sweep, archive := Path(folder, "sweep.zip"))
            with self._translate_errors():
                job = self._client.submit_job(
                    entrypoint=f"exec {shlex.join(command)}",
                    submission_id=f"{sweep}-{secrets.token_hex(2)}",
                    runtime_env={"working_dir": str(archive), "env_vars": variables},
                    metadata={"voirdire.sweep": sweep, "voirdire.out": out},
                )
        return Job(job, sweep, out, "pending")

    def all(self) -> list[Job]:
        """Every sweep that was submitted to the cluster, the newest first."""
        with self._translate_errors():
            found = self._client.list_jobs()
        ours = [
            details
            for details in found
            if details.submission_id and "voirdire.sweep" in (details.metadata or {})
        ]
        return list(map(_job, sorted(ours, key=lambda details: -(details.start_time or 0))))

    def find(self, name: str) -> Job:
        """The job with this id, or the newest job of the sweep with this id."""
        jobs = self.all()
        for job in jobs:
            if name in (job.id, job.sweep_id):
                return job
        fix = did_you_mean(name, (job.id for job in jobs[:20]))
        raise InputError(f"there is no sweep or job {name!r} at {self._address}. {fix}")

    def wait(self, job: Job) -> Job:
        while (job := self.find(job.id)).is_live:
            time.sleep(1)
        return job

    def log(self, job: Job) -> str:
        with self._translate_errors():
            return str(self._client.get_job_logs(job.id))

    def cancel(self, job: Job) -> Job:
        with self._translate_errors():
            self._client.stop_job(job.id)
        return self.wait(job)

    def report(self, job: Job) -> Report:
        """Fetch the job's report, by running a second job that prints it."""
        command = ["python", "-m", courier.__name__, job.out]
        with self._translate_errors():
            courier_job = self._client.submit_job(entrypoint=shlex.join(command))
            deadline = time.monotonic() + _REPORT_TIMEOUT_S
            while not self._client.get_job_status(courier_job).is_terminal():
                if time.monotonic() > deadline:
                    self._client.stop_job(courier_job)
                    raise VoirdireError(
                        f"the cluster did not send the report in {_REPORT_TIMEOUT_S} s."
                    )
                time.sleep(0.5)
            log = self._client.get_job_logs(courier_job)
            self._client.delete_job(courier_job)
        if content := courier.report_in_log(log):
            return parse_report(content, f"{job.out}/report.json")
        raise VoirdireError(f"{job.out} holds no report. One is written when a run ends.")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        from ray.exceptions import AuthenticationError

        try:
            yield
        except AuthenticationError:
            raise InputError(
                f"{self._address} refused the token. Set RAY_AUTH_TOKEN to the cluster's."
            ) from None
        except (OSError, RuntimeError) as error:
            reason = str(error).strip().splitlines()[-1]
            raise InputError(f"Ray Jobs at {self._address}: {reason}") from None


def _job(details: Any) -> Job:
    failed = "refused" if details.driver_exit_code == 2 else "incomplete"
    sweep, out = (details.metadata[f"voirdire.{key}"] for key in ("sweep", "out"))
    if state := _STATES.get(str(details.status)):
        return Job(details.submission_id, sweep, out, state)
    return Job(details.submission_id, sweep, out, failed, _crash(details))


def _crash(details: Any) -> str | None:
    code = details.driver_exit_code
    if code is None:
        first_line = (details.message or "no reason given").partition("\n")[0].rstrip(".")
        return f"Ray lost the job's process or could not start it ({first_line})."
    if code == -signal.SIGKILL:
        return "The job's process was killed (SIGKILL), as happens when a node runs out of memory."
    return f"The job's process ended on signal {-code}." if code < 0 else None
