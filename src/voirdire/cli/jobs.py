"""`voirdire submit`, `status` and `cancel`."""

from typing import TYPE_CHECKING, Annotated

import typer

from voirdire.cli.options import SweepFile
from voirdire.cli.terminal import BAD_INPUT, INCOMPLETE, err, say
from voirdire.cli.watch import Every, period_in_seconds
from voirdire.errors import InputError, VoirdireError

if TYPE_CHECKING:
    from voirdire.cluster.jobs import Job
    from voirdire.report.model import Report

_LOG_LINES = 25
_EXIT_CODES = {"incomplete": INCOMPLETE, "cancelled": INCOMPLETE, "refused": BAD_INPUT}

Dashboard = Annotated[
    str,
    typer.Option(
        "--address",
        metavar="URL",
        envvar="RAY_API_SERVER_ADDRESS",
        help="The cluster's dashboard. Its token is read from RAY_AUTH_TOKEN.",
    ),
]
Wait = Annotated[bool, typer.Option("--wait", help="Wait until the job ends.")]
_LOCAL = "http://127.0.0.1:8265"
_ID_HELP = "A job's id, or a sweep's id for its newest job."


def submit(
    sweep: SweepFile,
    out: Annotated[
        str,
        typer.Option(metavar="DIR", help="An s3:// or gs:// URL, or a path that all nodes mount."),
    ],
    address: Dashboard = _LOCAL,
    wait: Wait = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Run a round of a watch, in place of the sweep.")
    ] = False,
    every: Every = None,
) -> None:
    """Send a sweep and its input files to a cluster, and print the job's id. Repeat to resume."""
    from voirdire.cluster.jobs import Jobs
    from voirdire.pipeline.inputs import SweepInputs

    period_in_seconds(every)
    command = ["watch", "--every", every] if every else ["watch" if watch else "run"]
    inputs = SweepInputs.read(sweep)
    job = Jobs(address).submit(inputs, out, command)
    say(job.id)
    say(f"Follow it with: voirdire status {job.id}", console=err)
    if wait:
        status(job.id, address, wait=True)


def status(
    job_id: Annotated[str | None, typer.Argument(metavar="ID", help=_ID_HELP)] = None,
    address: Dashboard = _LOCAL,
    wait: Wait = False,
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Bring the report back to this folder.")
    ] = None,
) -> None:
    """Show how a submitted sweep is going, or list them all."""
    from voirdire.cluster.jobs import Jobs

    if job_id is None and (wait or out):
        raise InputError("--wait and --out need a job's id. `voirdire status` alone lists them.")
    jobs = Jobs(address)
    if job_id is None:
        for job in (found := jobs.all()):
            _print_job(job)
        if not found:
            say("No sweeps have been submitted.")
        return
    job = jobs.wait(jobs.find(job_id)) if wait else jobs.find(job_id)
    tail = jobs.log(job).splitlines()[-_LOG_LINES:]
    say("\n".join(tail), "dim", err)
    _print_job(job)
    if out and job.state != "refused":
        if job.is_live:
            raise InputError("the job has not ended, so it has no report yet. Add --wait.")
        if job.crash:
            raise VoirdireError("the job ended before it could write its report.")
        _save(jobs.report(job), out)
        say(f"The full report is in {out}")
    raise typer.Exit(_EXIT_CODES.get(job.state, 0))


def cancel(
    job_id: Annotated[str, typer.Argument(metavar="ID", help=_ID_HELP)],
    address: Dashboard = _LOCAL,
) -> None:
    """Stop a submitted sweep once its replies in flight are stored. Submit again to resume."""
    from voirdire.cluster.jobs import Jobs

    jobs = Jobs(address)
    _print_job(jobs.cancel(jobs.find(job_id)))


def _save(report: "Report", out: str) -> None:
    """Write a job's report, unless it would then pass for that of other data in the folder."""
    from voirdire.report.files import REPORT_FILES, parse_report, write_report
    from voirdire.store.output import WATCH_FILE, is_run_folder
    from voirdire.store.results import has_snapshot
    from voirdire.store.storage import Storage

    folder = Storage(out)
    folder.check_replaceable(REPORT_FILES)
    if not (is_run_folder(folder) or has_snapshot(folder) or folder.has_own(WATCH_FILE)):
        write_report(report, folder.write)
    # If it is the job's own folder, the report is there already.
    elif not (held := folder.read("report.json")) or parse_report(held, out) != report:
        raise InputError(f"{out} has the results of another sweep or analysis. Give another --out.")


def _print_job(job: "Job") -> None:
    say(f"{job.id}  {job.state}  {job.out}")
    if job.crash:
        advice = f"Its stored replies are kept. To resume, submit it again with --out {job.out}"
        say(f"{job.crash} {advice}", console=err)
