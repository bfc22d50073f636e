"""The number of workers follows their load."""

import pytest

from tests.sweeps import judgments, run_in_process, small_scenario, write_sweep
from voirdire.engine import worker_group
from voirdire.engine.backend import LocalBackend
from voirdire.engine.progress import Observer
from voirdire.pipeline.run import run_pipeline

pytestmark = pytest.mark.slow


class OverloadedBackend(LocalBackend, Observer):
    """Its workers report full load until there are three, and no load from then on."""

    can_grow = True

    def __init__(self):
        super().__init__()
        self.sizes, self.coordinator = [], None

    def worker(self, *arguments, **options):
        worker = super().worker(*arguments, **options)
        poll = worker.poll

        async def with_load(request):
            result = await poll(request)
            result.busy = 0.0 if 3 in self.sizes else 3.0
            return result

        worker.poll = with_load
        return worker

    def progress(self, progress):
        self.sizes.append(progress.workers)
        if 3 in self.sizes and progress.workers == 1 and not self.coordinator.stopped:
            self.coordinator.stop("Seen enough.")


def test_workers_scale_up_and_down_without_losing_a_reply(provider, tmp_path, monkeypatch):
    monkeypatch.setattr(worker_group, "_RESIZE_S", 0.3)
    monkeypatch.setattr(worker_group, "_WORTH_STARTING_S", 1)
    scenario, backend = small_scenario(items=500, judges=("alder",)), OverloadedBackend()
    simulator = provider(scenario.spec())
    sweep = write_sweep(scenario, tmp_path, simulator, {"rpm": 3000}, workers={"max": 3})

    def watched(inputs, coordinator):
        backend.coordinator = coordinator
        return run_pipeline(inputs, coordinator)

    run_in_process(sweep, tmp_path / "out", observer=backend, backend=backend, run=watched)
    assert (max(backend.sizes), backend.coordinator.stopped) == (3, True)
    assert len(judgments(tmp_path / "out")) == simulator.total("requests")
