"""Whole sweeps on a fake clock, with the real engine and store, whose parts can be killed."""

import asyncio
import errno
import random
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest.mock import patch

from tests.fake_clock import fake_clock
from tests.fake_provider import FakeProvider
from tests.sweeps import write_sweep
from voirdire.engine.backend import ActorDied
from voirdire.engine.progress import Observer
from voirdire.engine.quota.account_limiter import LocalLimiters
from voirdire.engine.quota.permits import PermitGrant
from voirdire.engine.results.aggregator import Aggregator
from voirdire.engine.workers.worker import Worker
from voirdire.pipeline.inputs import SweepInputs
from voirdire.pipeline.run import open_coordinator, run_pipeline
from voirdire.store import storage
from voirdire.store.output import open_output

_NO_SERVER = SimpleNamespace(url="http://127.0.0.1:9")
_DAY_S = 86_400


class _Actor:
    """
    As on Ray, calls wait for it to start, and go on after their callers are cancelled. Once killed,
    it stops its background tasks, and calls to it raise ActorDied.
    """

    def __init__(self, inner, start_s=0):
        self._inner, self._calls, self.is_alive = inner, set(), True
        self._starts_at = time.monotonic() + start_s

    def __getattr__(self, method):
        async def run(*arguments):
            await asyncio.sleep(self._starts_at - time.monotonic())
            return await getattr(self._inner, method)(*arguments)

        async def call(*arguments):
            if self.is_alive:
                task = asyncio.ensure_future(run(*arguments))
                self._calls.add(task)
                await asyncio.wait([task])
                self._calls.remove(task)
            if not self.is_alive:
                raise ActorDied("it was killed")
            return task.result()

        return call

    def kill(self):
        self.is_alive = False
        background = [*getattr(self._inner, "_sending", ()), getattr(self._inner, "_flusher", None)]
        for task in filter(None, [*self._calls, *background]):
            task.cancel()


class _Backend:
    """The backend of one run, and its rate limiters."""

    can_grow = True

    def __init__(self, provider, start_s):
        self.clients, self.workers, self.aggregators = provider, [], []
        self.limiters, self._start_s = LocalLimiters(), start_s

    def share(self, value):
        return value

    read = share

    def worker(self, log, run_token, tenant, autoscaled):
        worker = Worker(log, run_token, tenant, self, self.clients)
        self.workers.append(_Actor(worker, self._start_s if self.workers else 0))
        return self.workers[-1]

    def aggregator(self, log, run_token):
        self.aggregators.append(_Actor(Aggregator(log, run_token)))
        return self.aggregators[-1]

    def stop_actor(self, actor):
        actor.kill()

    async def lease(self, identity, request):
        limiters = self.limiters
        grant = await limiters.lease(identity, request)
        return grant if limiters is self.limiters else PermitGrant()


class FakeCluster(Observer):
    """Runs a sweep into one folder, any number of times, on a clock that keeps going."""

    def __init__(self, scenario, folder, clock, provider):
        self.scenario, self.folder, self.clock, self.provider = scenario, folder, clock, provider
        self.out = folder / "out"
        self.kills = []
        """Pairs of a time and what to kill: a worker, the limiter, aggregator or command."""
        self.full_disk = (0, 0)
        """The start and end of the period in which every write fails."""
        self.start_s = 0
        """How long each worker after a run's first takes to start."""
        self.updates = []
        """Each progress update, with its time."""
        self._is_dead = False

    def progress(self, progress):
        self.updates.append((self.clock.now, progress))

    def run(self, pool=None, model=None, workers=1, until=None, **settings):
        """Return the report, or None if the command was killed, at `until` or by `kills`."""
        settings["workers"] = {"min": workers, "max": workers}
        path = write_sweep(self.scenario, self.folder, _NO_SERVER, pool, model, **settings)
        inputs, backend = SweepInputs.read(path), _Backend(self.provider, self.start_s)
        loop, self._is_dead = self.clock.new_loop(), False
        for at, victim in [*self.kills, (until or self.clock.now + _DAY_S, "command")]:
            if at > self.clock.now:
                loop.call_at(at, self._kill, victim, backend, loop)

        async def conduct(output):
            return await run_pipeline(inputs, open_coordinator(inputs.sweep, output, backend, self))

        with patch.object(storage, "_write_atomically", self._write), open_output(self.out) as out:
            task = loop.create_task(conduct(out))
            task.add_done_callback(lambda _: self._is_dead or loop.stop())
            loop.run_forever()
            has_ended, self._is_dead = task.done(), True
            self._discard(loop, backend)
        return task.result() if has_ended else None

    def _kill(self, victim, backend, loop):
        if victim == "command":
            if not self._is_dead:
                loop.stop()
        elif victim == "limiter":
            backend.limiters = LocalLimiters()
        elif alive := [each for each in getattr(backend, f"{victim}s") if each.is_alive]:
            random.choice(alive).kill()

    def _write(self, path, parts):
        if self._is_dead or self.full_disk[0] <= self.clock.now < self.full_disk[1]:
            raise OSError(errno.ENOSPC, "No space left on device")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(parts))

    def _discard(self, loop, backend):
        """End what is left of the run. Nothing that it does from here on is stored or sent."""
        for actor in (*backend.workers, *backend.aggregators):
            actor.kill()
        while tasks := asyncio.all_tasks(loop):
            for task in tasks:
                task.cancel()
            loop.run_until_complete(asyncio.gather(*tasks, return_exceptions=True))
        loop.close()


@contextmanager
def fake_cluster(scenario, seed=0, **provider):
    """Yield a FakeCluster for the scenario. The keywords are those of FakeProvider."""
    random.seed(seed)
    with TemporaryDirectory() as folder, fake_clock() as clock:
        yield FakeCluster(scenario, Path(folder), clock, FakeProvider(scenario.judges, **provider))
