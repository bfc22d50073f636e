"""What keeps a large sweep's memory low changes none of its results."""

import pyarrow.parquet as pq
import pytest

from tests.fake_cluster import _Backend, fake_cluster
from tests.sweeps import figures, judgments, small_scenario
from voirdire.analysis import codes, data
from voirdire.analysis.labels import references
from voirdire.engine.results import stage_results
from voirdire.pipeline import passes, request_table
from voirdire.stats import arrays
from voirdire.store import call_log

pytestmark = pytest.mark.slow


def results_of(cluster):
    report = cluster.run()
    requests = pq.read_table(cluster.out / "requests")
    return figures(report), report.run.usage, judgments(cluster.out), requests


def test_results_are_the_same_in_small_parts_and_when_keys_start_alike(monkeypatch):
    with fake_cluster(small_scenario(items=9)) as cluster:
        whole = results_of(cluster)
        assert whole[3]["label_side"].null_count < len(whole[3]) == 9 * 12
        answered = cluster.provider.outcomes(0, cluster.clock.now + 1)
        prefixes_of = call_log.prefixes_of
        for module in (call_log, stage_results):
            monkeypatch.setattr(module, "prefixes_of", lambda keys: prefixes_of(keys) >> 30)
        monkeypatch.setattr(stage_results, "_SUMMED_ROWS", 7)
        monkeypatch.setattr(stage_results, "_DECODED_RECORDS", 5)
        monkeypatch.setattr(request_table, "_BLOCK_ROWS", 10)
        monkeypatch.setattr(request_table, "_GROUP_ROWS", 4)
        for module in (arrays, data, references):
            monkeypatch.setattr(module, "SLICE_ROWS", 25)
        monkeypatch.setattr(data, "slices", lambda table: codes.slices(table, 25))
        assert results_of(cluster) == whole
        assert cluster.provider.outcomes(0, cluster.clock.now + 1) == answered


def test_the_actors_have_ended_when_the_analysis_starts(monkeypatch):
    stopped, seen = [], []
    stop, build = _Backend.stop_actor, passes.build_report

    def stop_actor(backend, actor):
        stop(backend, actor)
        stopped.append(actor)

    def build_report(*arguments, **options):
        seen.append(len(stopped))
        return build(*arguments, **options)

    monkeypatch.setattr(_Backend, "stop_actor", stop_actor)
    monkeypatch.setattr(passes, "build_report", build_report)
    with fake_cluster(small_scenario()) as cluster:
        assert cluster.run(workers=2).run.state == "complete"
    assert seen == [3]
