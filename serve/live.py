"""Running live checks. They share one output folder, and so one call log and one budget."""

import asyncio
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from voirdire.engine.backend import LocalBackend
from voirdire.engine.coordinator import Coordinator, StageOutcome
from voirdire.engine.permits import Limiters
from voirdire.engine.preflight import Preflight, SettingsChanged
from voirdire.engine.run_storage import RunStorage
from voirdire.engine.sender import Tenant
from voirdire.engine.stage import CallPlan
from voirdire.engine.sweep_run import SweepRun
from voirdire.engine.target_settings import Setting, TargetSettings
from voirdire.errors import InputError, VoirdireError
from voirdire.judging.stage import JudgeStage, as_judgments
from voirdire.metrics.status_update import Spend
from voirdire.pipeline.inputs import SweepInputs
from voirdire.providers.call import Failure, Target
from voirdire.report.run import Run
from voirdire.serve.call_locks import CallLocks
from voirdire.serve.errors import ApiError, JsonReply, overloaded
from voirdire.serve.limits import ServiceLimits
from voirdire.serve.live_check import inputs_of, result_of
from voirdire.serve.parsing import parse
from voirdire.serve.requests import LiveCheck
from voirdire.store.output import open_output

_PATIENCE_S = 5.0
"""How long a model may fail every call. Unlike a sweep, a caller cannot wait out an outage."""
_REPLIES_STORED = "Replies so far are stored, so the same request will pay only for the rest."


class LiveChecks:
    """Runs each check as a small sweep on this event loop, with priority at the rate limiters."""

    def __init__(
        self, inputs: SweepInputs, out: str, limits: ServiceLimits, limiters: Limiters | None = None
    ) -> None:
        self._inputs, self._out, self._limits = inputs, out, limits
        self._backend = LocalBackend(limiters)
        self._output_lock, self._opening = ExitStack(), asyncio.Lock()
        self._storage: RunStorage | None = None
        self._preflights: dict[str, asyncio.Task[Setting]] = {}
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
        await asyncio.gather(*self._running, *self._preflights.values(), return_exceptions=True)
        await self._backend.clients.close()
        self._output_lock.close()

    async def _check(self, body: bytes, abandoned: asyncio.Event) -> JsonReply:
        try:
            check = await asyncio.to_thread(parse, LiveCheck, body, self._limits)
            inputs = await asyncio.to_thread(inputs_of, check, self._inputs, self._limits)
            return await self._judge(inputs, abandoned)
        except ApiError as error:
            return error.reply
        except VoirdireError as error:
            return ApiError("unavailable", f"The service cannot run live checks: {error}").reply

    async def _judge(self, inputs: SweepInputs, abandoned: asyncio.Event) -> JsonReply:
        storage = await self._open()
        targets = map(_for_waiting_caller, inputs.judge_targets())
        settings = await asyncio.gather(*(self._setting(storage, inputs, t) for t in targets))
        if abandoned.is_set():
            raise self._timeout()
        stage, coordinator = await _stage(inputs, settings), self._coordinator(storage)
        coordinator.notes += [note for setting in settings for note in setting.notes]
        sweep_run = SweepRun(inputs.sweep, coordinator)
        try:
            calls = await asyncio.to_thread(CallPlan.of, stage)
            with _stopped_by(abandoned, coordinator):
                async with self._call_locks.hold(calls.keys.tolist()):
                    outcome = await sweep_run.run(stage)
            self._require_finished(coordinator, outcome)
            run = sweep_run.record(len(stage.pairs), stage.pairs.skipped)
            # The report is computed while the coordinator releases its permits.
            reply = asyncio.create_task(asyncio.to_thread(_reply, inputs, outcome, run))
        finally:
            await coordinator.close()
        return await reply

    def _require_finished(self, coordinator: Coordinator, outcome: StageOutcome) -> None:
        # A prompt that the provider rejects would be rejected again, so it is not an error.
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
                storage = RunStorage.open(output, sweep.budget_usd, sweep.cache)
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
        task = self._preflights.get(target.model)
        if task is None or (task.done() and (task.exception() or not task.result().is_settled)):
            task = asyncio.create_task(self._preflight(storage, inputs, target))
            self._preflights[target.model] = task
        return await asyncio.shield(task)

    async def _preflight(self, storage: RunStorage, inputs: SweepInputs, target: Target) -> Setting:
        """Find the settings that a judge accepts, on a few of this check's own rows."""
        folder, sweep = storage.output.folder, inputs.sweep
        settings = await asyncio.to_thread(TargetSettings, folder, sweep, {"judge": [target]})
        if (setting := settings.of("judge", target.model)).is_settled:
            return setting
        coordinator, abandoned = self._coordinator(storage), asyncio.Event()
        preflight = Preflight(coordinator, sweep, settings)
        asyncio.get_running_loop().call_later(self._limits.live_timeout_s, abandoned.set)
        try:
            with _stopped_by(abandoned, coordinator):
                while True:
                    with suppress(SettingsChanged):
                        stage = await _stage(inputs, [setting])
                        await preflight.check(active := await coordinator.open(stage, {}))
                        break
        except InputError as error:
            cause = str(error).removeprefix(f"{sweep.source}: ")
            raise ApiError("provider_failed", f"The service's judge is unusable: {cause}") from None
        finally:
            await coordinator.close()
        if active.halted:
            raise self._unfinished(coordinator, active.halted)
        return setting

    def _coordinator(self, storage: RunStorage) -> Coordinator:
        tenant = Tenant(f"live-{uuid.uuid4().hex[:8]}", interactive=True)
        return Coordinator(storage, self._backend, tenant)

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


async def _stage(inputs: SweepInputs, settings: Sequence[Setting]) -> JudgeStage:
    targets = [setting.target for setting in settings]
    return await asyncio.to_thread(inputs.judge_stage, inputs.tables, targets)


def _reply(inputs: SweepInputs, outcome: StageOutcome, run: Run) -> JsonReply:
    # The sweep file's addresses and paths are for the operator, not the caller.
    run = run.model_copy(update={"config": {}})
    return JsonReply.of(result_of(inputs, as_judgments(outcome.table), run))


@contextmanager
def _stopped_by(abandoned: asyncio.Event, coordinator: Coordinator) -> Iterator[None]:
    async def watch() -> None:
        await abandoned.wait()
        coordinator.stop("Nobody is waiting for this check any more.")

    watcher = asyncio.create_task(watch())
    try:
        yield
    finally:
        watcher.cancel()
