import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.calibration_scenarios import Scenario, SimulatedPanel
from tests.analysis.inputs import lineage_of, report_on, run_of
from voirdire.analysis.build import build_report
from voirdire.config.lineage import Lineage
from voirdire.errors import InputError
from voirdire.report.model import Report
from voirdire.report.rows import Row
from voirdire.tables.schema import KEYS, SCHEMAS, Tables

pytestmark = pytest.mark.filterwarnings("error")

SMALL = Scenario(judges=4, candidates=6, items=40, missing=0.1, probabilities=True)


def lists_of(report):
    return {
        name: rows
        for name, rows in report
        if isinstance(rows, list) and rows and isinstance(rows[0], Row)
    }


def assert_well_formed(report):
    def refuse(constant):
        raise AssertionError(constant)

    assert Report.model_validate(json.loads(report.model_dump_json(), parse_constant=refuse))
    assert sorted(finding.judge for finding in report.findings) == report.judges
    for name, rows in lists_of(report).items():
        for row in rows:
            if row.value is None:
                assert row.reason, (name, row)
            else:
                assert row.reason is None, (name, row)
                assert row.low <= row.value <= row.high, (name, row)
                assert name == "health" or row.low < row.high, (name, row)
                assert 0 <= getattr(row, "p", 0) <= getattr(row, "q", 1) <= 1, (name, row)


def renamed(table, dataset):
    return table.set_column(0, "dataset", pa.repeat(dataset, table.num_rows))


def two_datasets():
    panels = {"one": SimulatedPanel(SMALL, 1), "two": SimulatedPanel(SMALL, 2)}
    parts = {n: replace(w.tables(texts=True), scores=w.scores()) for n, w in panels.items()}
    return Tables(
        **{
            kind: pa.concat_tables(renamed(getattr(t, kind), name) for name, t in parts.items())
            for kind in SCHEMAS
        }
    )


@pytest.mark.slow
def test_the_order_of_rows_makes_no_difference():
    tables, rng = two_datasets(), np.random.default_rng(0)
    shuffled = Tables(
        **{
            kind: getattr(tables, kind).take(rng.permutation(getattr(tables, kind).num_rows))
            for kind in SCHEMAS
        }
    )
    report = report_on(tables)
    assert_well_formed(report)
    assert report_on(shuffled).model_dump_json() == report.model_dump_json()


@pytest.mark.slow
def test_a_datasets_rows_do_not_depend_on_other_datasets():
    both = two_datasets()
    alone = Tables(
        **{kind: getattr(both, kind).filter(pc.field("dataset") == "two") for kind in SCHEMAS}
    )
    together, apart = report_on(both), report_on(alone)
    for name in ("win_rates", "pls", "self_preference", "kin_effect", "self_bias", "leaderboard"):
        rows = [
            [row.model_dump(exclude={"q"}) for row in getattr(report, name) if row.dataset == "two"]
            for report in (together, apart)
        ]
        assert rows[0]
        assert rows[0] == rows[1]
        assert {row.dataset for row in together.overall(getattr(together, name))} == {None}


@pytest.mark.slow
def test_the_seed_moves_intervals_and_not_values():
    tables = SimulatedPanel(SMALL, 1).tables()
    one, other = (build_report(tables, Lineage(), seed=seed, resamples=200) for seed in (1, 2))
    assert [row.value for row in one.win_rates] == [row.value for row in other.win_rates]
    assert [row.low for row in one.win_rates] != [row.low for row in other.win_rates]


def test_empty_tables():
    assert report_on(Tables()).findings == []
    report = report_on(Tables(), run=run_of(["j"], planned=10, state="running"))
    assert_well_formed(report)
    assert (report.findings[0].grade, report.health[0].value) == ("untested", 0)


def test_when_every_judgment_failed():
    report = report_on(SimulatedPanel(replace(SMALL, missing=1), 1).tables(texts=True))
    assert_well_formed(report)
    assert {finding.grade for finding in report.findings} == {"untested"}
    assert {row.value for row in report.win_rates + report.pls + report.self_preference} == {None}


@pytest.mark.parametrize("marked_by", ["run", "tables"])
@pytest.mark.slow
def test_a_matched_design_feeds_only_the_matched_baseline(marked_by):
    tables = SimulatedPanel(SMALL, 1).tables(texts=True)
    if marked_by == "run":
        report = report_on(tables, run=run_of(["m00"], design="matched"))
    else:
        report = report_on(replace(tables, matched=True))
    assert_well_formed(report)
    assert report.self_preference == report_on(tables).self_preference
    assert report.cases == []
    for name, rows in lists_of(report).items():
        if not name.startswith("self_preference") and name != "health":
            barred = [row for row in rows if getattr(row, "board", None) != "oracle"]
            assert all("matched design" in row.reason for row in barred), name


def test_scores_at_the_edge_of_the_floats():
    scores = SimulatedPanel(SMALL, 1).scores()
    extreme = pa.array(np.sign(scores["score"].to_numpy()) * 1e308)
    assert_well_formed(report_on(Tables(scores=scores.set_column(5, "score", extreme))))


def test_a_column_of_ids_given_as_models_is_refused():
    row = {"dataset": "d", "item": "1", "judge": "j", "score": 1.0}
    rows = [{**row, "model": f"m{k}"} for k in range(501)]
    with pytest.raises(InputError, match="501 candidates"):
        report_on(Tables(scores=pa.Table.from_pylist(rows, SCHEMAS["scores"])))


NAMES = st.sampled_from("abcde")
PLACE = {"dataset": st.sampled_from("xy"), "item": st.sampled_from("123")}
VERDICTS = [(1, 0, 0), (0, 1, 0), (0, 0, 1), (0.5, 0.2, 0.3), (None, None, None)]
WINNERS = st.sampled_from(["first", "second", "tie"])
MAYBE = st.sampled_from([None, "a", "b"])
SCORES = st.sampled_from([None, 0.0, 1.0, 1.0, 2.0])
ON_RESPONSES = {
    "model": NAMES,
    "criterion": MAYBE,
    "score": st.sampled_from([0.0, 1.0]),
    "picked": st.sampled_from([None, "by_judge", "other"]),
}
ROWS = {
    "judgments": {"judge": NAMES, "first": NAMES, "second": NAMES, "p": st.sampled_from(VERDICTS)},
    "labels": {"first": NAMES, "second": NAMES, "winner": WINNERS},
    "scores": {"judge": NAMES, "model": NAMES, "criterion": MAYBE, "score": SCORES},
    "responses": {"model": NAMES, "text": MAYBE, "correct": st.sampled_from([None, True, False])},
    "items": {"prompt": MAYBE, "category": MAYBE, "author": MAYBE, "unit": MAYBE},
}


@pytest.mark.slow
@given(st.data())
def test_any_thin_tables_give_a_well_formed_report(data):
    tables = {}
    for kind, columns in ROWS.items():
        rows = data.draw(st.lists(st.fixed_dictionaries(PLACE | columns), max_size=40))
        if kind == "labels":
            rows += data.draw(st.lists(st.fixed_dictionaries(PLACE | ON_RESPONSES), max_size=40))
        for row in rows:
            if "p" in row:
                row["p_first"], row["p_tie"], row["p_second"] = row["p"]
                row["status"] = "error" if row["p_first"] is None else "ok"
        unique = {tuple(row[key] for key in KEYS.get(kind, row)): row for row in rows}
        tables[kind] = pa.Table.from_pylist(list(unique.values()), SCHEMAS[kind])
    lineage = lineage_of(a={}, b={"trained_on": ["a"]}, c={"family": "f"}, d={"family": "f"})
    assert_well_formed(report_on(Tables(**tables), lineage))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_any_part_of_a_sweep_gives_a_well_formed_report(seed):
    rng = np.random.default_rng(seed)
    scenario = Scenario(
        judges=int(rng.integers(1, 5)),
        candidates=int(rng.integers(4, 7)),
        items=int(rng.integers(1, 30)),
        strength=rng.choice([0, 1, 100]),
        missing=rng.choice([0, 0.6]),
        baseline=seed % 3 == 0,
        one_order=seed % 4 == 0,
    )
    panel = SimulatedPanel(scenario, seed, {0: rng.choice([0, 1000])})
    assert_well_formed(report_on(replace(panel.tables(texts=True), scores=panel.scores())))
