"""Running live checks. They share one output folder, and so one call log and one budget."""

import asyncio
import secrets
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from voirdire.engine.backend import LocalBackend
from voirdire.engine.coordinator import Coordinator, StageOutcome
from voirdire.engine.preflight.target_settings import Setting, TargetSettings
from voirdire.engine.preflight.trial import Preflight, SettingsChanged
from voirdire.engine.quota.permits import Limiters
from voirdire.engine.run_storage import RunStorage
from voirdire.engine.stage import CallPlan
from voirdire.engine.sweep_run import SweepRun
from voirdire.engine.workers.sender import Tenant
from voirdire.errors import InputError, VoirdireError
from voirdire.judging.stage import JudgingStage
from voirdire.metrics.status_update import Spend
from voirdire.pipeline.inputs import SweepInputs
from voirdire.providers.call import Failure, Target
from voirdire.report.redaction import RelativePaths
from voirdire.report.run import Run
from voirdire.report.without_texts import without_texts
from voirdire.serve.call_locks import CallLocks
from voirdire.serve.checks import reply_with_findings
from voirdire.serve.errors import ApiError, JsonReply, overloaded
from voirdire.serve.limits import ServiceLimits
from voirdire.serve.live_check import inputs_of, result_of
from voirdire.serve.parsing import parse
from voirdire.serve.requests import LiveCheck
from voirdire.store.cache import reply_ids
from voirdire.store.call_log import KEY_BYTES, CallLog, Keys
from voirdire.store.output import open_output
from voirdire.store.storage import normalize_location
from voirdire.studies.study import Step, Study

T = TypeVar("T")

_PATIENCE_S = 5.0
"""How long a model may fail every call. Unlike a sweep, a caller cannot wait out an outage."""
_REPLIES_STORED = "Replies so far are stored, and without `fresh` a retry pays only for the rest."


@dataclass
class _SharedPreflight:
    """One judge's preflight. It is abandoned when the last check that waits for it is."""

    task: asyncio.Task[Setting]
    abandoned: asyncio.Event
    waiting: int = 0

    @property
    def has_failed(self) -> bool:
        task = self.task
        return task.done() and bool(task.exception() or not task.result().is_settled)

    async def wait(self) -> Setting:
        self.waiting += 1
        try:
            return await asyncio.shield(self.task)
        finally:
            self.waiting -= 1
            if not self.waiting:
                self.abandoned.set()


class LiveChecks:
    """Runs each check as a small sweep on this event loop, with priority at the rate limiters."""

    def __init__(
        self, inputs: SweepInputs, out: str, limits: ServiceLimits, limiters: Limiters | None = None
    ) -> None:
        self._inputs, self._out, self._limits = inputs, out, limits
        self._backend = LocalBackend(limiters)
        self._output_lock, self._opening = ExitStack(), asyncio.Lock()
        self._storage: RunStorage | None = None
        self._preflights: dict[str, _SharedPreflight] = {}
        self._running: dict[asyncio.Task[JsonReply], asyncio.Event] = {}
        """Each check, and the event that says that its caller has gone."""
        self._call_locks = CallLocks()

    @property
    def spend(self) -> Spend | None:
        ledger = self._storage.ledger if self._storage else None
        return Spend(ledger.spent_usd, ledger.budget_usd) if ledger else None

    async def warm_up(self) -> None:
        """Open the folder and the SDK clients. The first check tries again if this fails."""
        with suppress(VoirdireError):
            await self._open()
            for target in self._inputs.judge_targets():
                self._backend.clients.connect(target)

    async def check(self, body: bytes) -> JsonReply:
        if len(self._running) >= self._limits.live_checks:
            return overloaded("live checks").reply
        abandoned = asyncio.Event()
        task = asyncio.create_task(self._check(body, abandoned))
        self._running[task] = abandoned
        task.add_done_callback(self._running.pop)
        try:
            # Neither the deadline nor a disconnect cancels the task, because the calls in flight
            # are paid for and their replies must be stored.
            await asyncio.wait([task], timeout=self._limits.live_timeout_s)
        finally:
            abandoned.set()
        return task.result() if task.done() else self._timeout().reply

    async def close(self) -> None:
        for abandoned in self._running.values():
            abandoned.set()
        await asyncio.gather(*self._running, return_exceptions=True)
        preflights = (each.task for each in self._preflights.values())
        await asyncio.gather(*preflights, return_exceptions=True)
        await self._backend.clients.close()
        self._output_lock.close()

    async def _check(self, body: bytes, abandoned: asyncio.Event) -> JsonReply:
        try:
            inputs, check = await self._unless(abandoned, self._read(body))
            return await self._judge(inputs, check, abandoned)
        except ApiError as error:
            return error.reply
        except VoirdireError as error:
            cause = RelativePaths([normalize_location(self._out)]).within(str(error))
            return ApiError("unavailable", f"The service cannot run live checks: {cause}").reply

    async def _read(self, body: bytes) -> tuple[SweepInputs, LiveCheck]:
        check = await asyncio.to_thread(parse, LiveCheck, body, self._limits)
        return await asyncio.to_thread(inputs_of, check, self._inputs, self._limits), check

    async def _judge(
        self, inputs: SweepInputs, check: LiveCheck, abandoned: asyncio.Event
    ) -> JsonReply:
        storage, started = await self._open(), time.time_ns() // 1000
        targets = map(_for_waiting_caller, inputs.judge_targets())
        settings = await asyncio.gather(
            *(self._unless(abandoned, self._setting(storage, inputs, t)) for t in targets)
        )
        planning = asyncio.to_thread(_planned, inputs, settings, check.fresh)
        study, steps, keys = await self._unless(abandoned, planning)
        async with self._coordinator(storage, abandoned) as coordinator:
            coordinator.notes += [note for setting in settings for note in setting.notes]
            sweep_run = SweepRun(inputs.sweep, coordinator)
            async with AsyncExitStack() as stack:
                locks = self._call_locks.hold(keys)
                await self._unless(abandoned, stack.enter_async_context(locks))
                for step in steps:
                    outcome = await sweep_run.run(step.stage)
                    if abandoned.is_set():
                        raise self._timeout()
                    self._require_finished(coordinator, outcome)
                    await asyncio.to_thread(study.add_results, step, outcome.table)
            pairs = steps[0].pairs
            run = sweep_run.record(*((0, 0) if pairs is None else (len(pairs), pairs.skipped)))
            # The report is computed while the coordinator releases its permits.
            replayed = partial(_replayed, storage.log, keys, started)
            replying = asyncio.to_thread(_reply, inputs, study, run, replayed, texts=check.texts)
            reply = asyncio.create_task(replying)
        return await self._unless(abandoned, reply)

    async def _unless(self, abandoned: asyncio.Event, work: Awaitable[T]) -> T:
        """Await work that pays for nothing, and cancel it once nobody waits for the check."""
        task, gone = asyncio.ensure_future(work), asyncio.create_task(abandoned.wait())
        if not abandoned.is_set():
            await asyncio.wait([task, gone], return_when=asyncio.FIRST_COMPLETED)
        gone.cancel()
        if task.cancel():
            await asyncio.gather(task, return_exceptions=True)
            raise self._timeout()
        return task.result()

    def _require_finished(self, coordinator: Coordinator, outcome: StageOutcome) -> None:
        # A rejected prompt would be rejected again, so it does not fail the check, unless its judge
        # has answered nothing at all.
        failures = {
            each.model: failure
            for each in outcome.usage
            if (failure := outcome.failures.get(each.model))
            and (failure.kind != "bad_request" or set(each.statuses) <= {"error"})
        }
        if not outcome.complete and (
            failures or not outcome.failures or coordinator.stopped or coordinator.out_of_budget
        ):
            raise self._unfinished(coordinator, failures)

    async def _open(self) -> RunStorage:
        """Open the output folder if need be. At start-up the previous replica may still hold it."""

        def open_storage() -> RunStorage:
            with ExitStack() as stack:
                sweep, output = self._inputs.sweep, stack.enter_context(open_output(self._out))
                storage = RunStorage.open(output, sweep)
                self._output_lock = stack.pop_all()
                return storage

        async with self._opening:
            if self._storage and self._storage.output.lost.is_set():
                self._storage = None
                await asyncio.to_thread(self._output_lock.close)
            self._storage = self._storage or await asyncio.to_thread(open_storage)
            return self._storage

    async def _setting(self, storage: RunStorage, inputs: SweepInputs, target: Target) -> Setting:
        """Run a judge's preflight until it passes, once for all the checks that are waiting."""
        shared = self._preflights.get(target.model)
        while shared and shared.abandoned.is_set() and not shared.task.done():
            # An abandoned preflight's calls are paid for, so the next one waits for their replies.
            await asyncio.wait([shared.task])
            shared = self._preflights[target.model]
        if shared is None or shared.has_failed:
            abandoned = asyncio.Event()
            task = asyncio.create_task(self._preflight(storage, inputs, target, abandoned))
            shared = self._preflights[target.model] = _SharedPreflight(task, abandoned)
        return await shared.wait()

    async def _preflight(
        self, storage: RunStorage, inputs: SweepInputs, target: Target, abandoned: asyncio.Event
    ) -> Setting:
        """Find the settings that a judge accepts, on a few of this check's own rows."""
        folder, sweep = storage.output.folder, inputs.sweep
        settings = await asyncio.to_thread(TargetSettings, folder, sweep, {"judge": [target]})
        if (setting := settings.of("judge", target.model)).is_settled:
            return setting
        try:
            async with self._coordinator(storage, abandoned) as coordinator:
                preflight = Preflight(coordinator, sweep, settings)
                while True:
                    with suppress(SettingsChanged):
                        stage = await _stage(inputs, [setting])
                        await preflight.check(active := await coordinator.open(stage, {}))
                        break
        except InputError as error:
            cause = str(error).removeprefix(f"{sweep.source}: ")
            raise ApiError("provider_failed", f"The service's judge is unusable: {cause}") from None
        if active.halted:
            raise self._unfinished(coordinator, active.halted)
        return setting

    @asynccontextmanager
    async def _coordinator(
        self, storage: RunStorage, abandoned: asyncio.Event
    ) -> AsyncIterator[Coordinator]:
        """Yield a coordinator that sends nothing more once nobody waits for it."""

        async def watch() -> None:
            await abandoned.wait()
            coordinator.stop("Nobody is waiting for this check any more.")

        tenant = Tenant(f"live-{uuid.uuid4().hex[:8]}", interactive=True)
        coordinator = Coordinator(storage, self._backend, tenant)
        watcher = asyncio.create_task(watch())
        try:
            yield coordinator
        finally:
            watcher.cancel()
            await coordinator.close()

    def _unfinished(self, coordinator: Coordinator, failures: Mapping[str, Failure]) -> ApiError:
        if coordinator.stopped:
            return self._timeout()
        if coordinator.out_of_budget:
            budget = f"${coordinator.storage.ledger.budget_usd:g}"
            message = f"The service's budget of {budget} cannot cover this check. {_REPLIES_STORED}"
            return ApiError("budget_exhausted", message)
        causes = [f"{judge}: {why.message.removesuffix('.')}." for judge, why in failures.items()]
        return ApiError("provider_failed", " ".join(["Calls failed.", *causes, _REPLIES_STORED]))

    def _timeout(self) -> ApiError:
        seconds = self._limits.live_timeout_s
        return ApiError(
            "timeout", f"The judges did not finish within {seconds:g} s. {_REPLIES_STORED}"
        )


def _for_waiting_caller(target: Target) -> Target:
    patience = {"patience_s": min(target.pool.patience_s, _PATIENCE_S)}
    return replace(target, pool=target.pool.model_copy(update=patience))


async def _stage(inputs: SweepInputs, settings: Sequence[Setting]) -> JudgingStage:
    targets = [setting.target for setting in settings]
    return await asyncio.to_thread(inputs.judge_stage, inputs.tables, targets)


def _planned(
    inputs: SweepInputs, settings: Sequence[Setting], is_fresh: bool
) -> tuple[Study, list[Step], list[bytes]]:
    """Return a check's steps, with the keys of all their calls."""
    study, planned = inputs.live_steps([setting.target for setting in settings])
    steps, sample = list(planned), secrets.randbits(62)
    for stage in (step.stage for step in steps if is_fresh):
        stage.sample_number += sample
        stage.cacheable = False
    return study, steps, [key for step in steps for key in CallPlan.of(step.stage).keys.tolist()]


def _replayed(log: CallLog, keys: Sequence[bytes], started: int) -> Keys:
    """Return those of the keys that had a reply before the check started."""
    wanted = np.array(keys, f"S{KEY_BYTES}")
    return np.unique(reply_ids(log, wanted, before=started).astype(wanted.dtype))


def _reply(
    inputs: SweepInputs, study: Study, run: Run, replayed: Callable[[], Keys], *, texts: bool
) -> JsonReply:
    # The sweep file's addresses and paths are for the operator, not the caller.
    run = run.model_copy(update={"config": {}})
    result = result_of(inputs, study, run, replayed())
    report = result.report if texts else without_texts(result.report)
    return reply_with_findings(result.model_copy(update={"report": report}))
