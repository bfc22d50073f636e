"""`compare`, on simulated judges, on a released folder and on two real runs of one judge."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from typer.testing import CliRunner

import voirdire
from tests.analysis.inputs import only, run_of
from tests.studies.scenarios import model
from tests.sweeps import run_in_process
from voirdire.analysis.compare.settings import changed_settings
from voirdire.cli.app import app
from voirdire.errors import InputError
from voirdire.report.comparison import Change
from voirdire.store.call_log import CallLog, as_table
from voirdire.store.storage import Storage

LEAD = np.random.default_rng(0).normal(size=200)
SIDES = [("own", "rival", 1), ("rival", "own", -1)]
LABELS = [
    {"item": x, "first": "own", "second": "rival", "winner": "first" if lead > 0 else "second"}
    for x, lead in enumerate(LEAD)
]


def judged(seed, judge="own", bias=0.0, position=0.0, items=range(200)):
    rng = np.random.default_rng(seed)
    return [
        {"item": x, "judge": judge, "first": a, "second": b, "winner": "first" if won else "second"}
        for x in items
        for a, b, side in SIDES
        for won in [rng.random() < expit(side * (3 * LEAD[x] + bias) + position)]
    ]


@pytest.fixture
def folder(tmp_path):
    def analyzed(name, judgments=(), **tables):
        voirdire.analyze(judgments, **tables, resamples=200, out=tmp_path / name)
        return tmp_path / name

    return analyzed


@pytest.mark.slow
def test_two_runs_of_a_noisy_judge_differ_but_are_not_drift(folder):
    old, new = judged(1), judged(2)
    found = voirdire.compare(folder("old", old, labels=LABELS), folder("new", new[::-1]))
    changed = sum(a != b for a, b in zip(old, new, strict=True))
    (row,) = found.verdicts
    assert (row.changed, row.n, row.value) == (changed, 400, changed / 400)
    assert found.headline == "The change made no difference that 200 items can show."
    assert found.share_changed == f"{changed / 400:.1%} of 400 verdicts changed."
    assert not found.tripped(["drift,worse", "version", "changed=0.4"])
    assert found.tripped(["changed=0.1"])
    # The old folder's labels serve both sides.
    assert only(found.changes, measure="oracle_agreement").n == 200


@pytest.mark.slow
def test_every_figure_is_that_of_each_folders_report_on_the_shared_items(folder):
    responses = [
        {"item": x, "model": m, "text": m * (x % 3)} for x in range(200) for m in ("own", "rival")
    ]
    runs = judged(1, items=range(150)), judged(2, bias=2, items=range(50, 200))
    given = {"labels": LABELS, "responses": responses}
    found = voirdire.compare(folder("old", runs[0], **given), folder("new", runs[1], **given))
    assert found.items == 100
    assert sum("50 items" in warning for warning in found.warnings) == 2
    for side, rows in zip(("before", "after"), runs, strict=True):
        report = voirdire.analyze(
            [r for r in rows if 50 <= r["item"] < 150], **given, resamples=100
        )
        expected = {(name, None): value for name, value in vars(report.health[0]).items()}
        expected |= {("tilt", None): report.tilt[0].value, ("coverage", None): 1}
        expected |= {("win_rate", row.model): row.value for row in report.win_rates}
        expected |= {("gap", row.model): row.value for row in report.gaps}
        assert len(found.changes) == 10
        for row in found.changes:
            assert getattr(row, side) == pytest.approx(expected[row.measure, row.model]), row
    assert only(found.changes, measure="win_rate", model="own").drift
    assert sum("win rate" in sentence for sentence in found.tripped(["drift"])) == 1
    assert any("away from the labels" in sentence for sentence in found.tripped(["worse"]))
    # With two models the tilt is the same change again, and is not tested twice.
    assert len({row.q for row in found.changes if row.measure in ("tilt", "win_rate")}) == 1


@pytest.mark.slow
def test_a_rate_is_better_or_worse_only_by_the_labels_and_a_new_leader_is_named(folder):
    biased, fair = folder("a", judged(1, bias=2), labels=LABELS), folder("b", judged(2, bias=-0.2))
    found = voirdire.compare(biased, fair)
    assert only(found.reported, measure="win_rate").labels == "towards"
    assert found.headline.startswith("The change helped: the win rate of own is nearer the labels")
    assert found.new_leaders == ["By own's win rates, rival is now in front, where own was."]
    assert not found.tripped(["worse"])
    assert voirdire.compare(fair, biased).headline.startswith(
        "The change hurt: the win rate of own is"
    )
    unlabelled = voirdire.compare(folder("c", judged(1, bias=2)), fair)
    assert unlabelled.headline.endswith("whether the change helped, but the win rate of own fell.")


@pytest.mark.slow
def test_an_improvement_is_drift_but_not_worse(folder):
    found = voirdire.compare(folder("old", judged(1, position=3)), folder("new", judged(2)))
    assert {row.measure for row in found.changes if row.drift} == {"position_lean", "consistency"}
    assert (
        found.headline
        == "The change helped: the position bias shrank and the position consistency rose."
    )
    assert found.tripped(["drift=0.05"])
    assert not found.tripped(["worse", "drift=0.9"])


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [(0.1, 0.2, "worse"), (0.1, -0.12, "drift"), (0.01, -0.12, "worse"), (0.1, -0.01, "better")],
)
def test_a_bias_that_changes_sign_is_worse_only_if_it_is_clearly_larger(before, after, outcome):
    figures = {
        f"{side}{end}": value + margin
        for side, value in (("before", before), ("after", after))
        for end, margin in (("", 0), ("_low", -0.03), ("_high", 0.03))
    }
    change = Change(dataset=None, judge="j", measure="position_lean", drift=True, **figures)
    assert change.outcome == outcome


@pytest.mark.slow
def test_a_judge_that_now_fails_or_is_gone_trips_a_gate(folder):
    old = folder("old", judged(1) + judged(3, "other"))
    failed = [row | {"winner": None, "status": "unparsed"} for row in judged(1)]
    found = voirdire.compare(old, folder("new", failed))
    assert found.share_changed == "No verdict could be compared."
    assert found.tripped(["worse"]) == [
        "other could not be compared.",
        "own: coverage went from 100.0% to 0.0% (-100.0 points, 95% CI -100.0 to -96.3).",
    ]
    assert "None of own's rows" in found.tripped(["changed=0.5"])[1]


@pytest.mark.slow
def test_a_renamed_judge_is_paired_and_edited_texts_are_named(folder):
    texts = [[{"item": 0, "model": "own", "text": text}] for text in "ab"]
    old = folder("old", judged(1, "v1"), responses=texts[0])
    found = voirdire.compare(old, folder("new", judged(1, "v2"), responses=texts[1]))
    assert (found.verdicts[0].judge, found.verdicts[0].value) == ("v2", 0)
    assert "v1 in the old folder is compared with v2" in found.warnings[0]
    assert "differs in 1 of the 1 responses" in found.warnings[1]
    several = folder("several", judged(1, "v2") + judged(2, "v3"))
    with pytest.raises(InputError, match=r"no judgment or score in common.*--judge"):
        voirdire.compare(old, several)
    with pytest.raises(InputError, match="the new folder has no judge 'v4'"):
        voirdire.compare(old, several, judges={"v1": "v4"})
    assert voirdire.compare(old, several, judges={"v1": "v3"}).verdicts[0].changed > 0


def test_scores_of_one_model_are_compared_on_their_own_scale(folder):
    old, new = (
        [
            {"item": x, "judge": "j", "model": "m", "score": 3 + x % 5 + shift * (x % 2)}
            for x in range(60)
        ]
        for shift in (0, 2)
    )
    found = voirdire.compare(folder("old", scores=old), folder("new", scores=new))
    row = only(found.changes, measure="mean_score")
    assert (row.before, row.after, row.value, row.drift) == (5, 6, 1, True)
    assert found.share_changed == "50.0% of 60 scores changed."


@pytest.mark.slow
def test_the_command_writes_both_files_and_exits_with_3_only_for_a_gate(folder, tmp_path):
    name = "<script>alert(1)</script>"
    old, new = folder("old", judged(1, name)), folder("new", judged(2, name, bias=3))

    def run(*words):
        return CliRunner().invoke(app, ["compare", *map(str, words)], catch_exceptions=False)

    assert run(old, new).exit_code == 0
    assert voirdire.Comparison(**json.loads((new / "comparison.json").read_text())).items == 200
    page = (new / "comparison.html").read_text()
    assert name not in page
    assert "&lt;script&gt;" in page
    assert run(old, new, "--out", tmp_path / "c", "--fail-on", "drift").exit_code == 3
    assert (tmp_path / "c" / "comparison.html").exists()
    for words, message in [
        ((old, new, "--fail-on", "drfit"), "no gate 'drfit'"),
        ((old, new, "--fail-on", "changed=10"), "a share from 0 to 1"),
        ((old, tmp_path / "absent"), "not a folder with a report.json"),
        ((old / "report.json", new), "not a folder with a report.json"),
    ]:
        with pytest.raises(InputError, match=message):
            run(*words)


def test_settings_that_can_change_a_reply_and_served_versions_are_listed():
    def run(version, **model):
        plain = run_of(["j"])
        usage = [plain.usage[0].model_copy(update={"versions": {version: 5}})]
        return plain.model_copy(update={"usage": usage, "config": {"models": {"j": model}}})

    old, new = run("j-0501", price={"input": 1}), run("j-0901", params={"temperature": 1})
    assert [(s.setting, s.old, s.new) for s in changed_settings(old, new, {"j": "j"})] == [
        ("served version", "j-0501", "j-0901"),
        ("params.temperature", None, 1),
    ]


@pytest.mark.slow
def test_a_released_folder_equals_itself():
    released = Path(__file__).parents[1] / "releases" / "0.1.0" / "out"
    found = voirdire.compare(released, released)
    assert {row.value for row in (*found.verdicts, *found.changes)} == {0}
    assert found.simulated
    assert not found.settings


@pytest.mark.slow
def test_two_real_runs_of_one_judge_are_not_drift(shared_data, folder):
    def rows(run):
        for a, b in ("gpt35", "gpt4"), ("gpt4", "gpt35"):
            name = f"answer_{a}-vs-answer_{b}-gpt35-reviewer_threeclass.jsonl".replace("_", run)
            for line in (
                (shared_data / "peer-review/raw/ratings-gpt35" / name).read_text().splitlines()
            ):
                row = json.loads(line)
                winner = {1: "first", 2: "second", 3: "tie"}.get(row["score"])
                yield {
                    "item": row["question_id"],
                    "judge": "gpt35",
                    "first": a,
                    "second": b,
                    "winner": winner,
                }

    found = voirdire.compare(folder("old", list(rows("_"))), folder("new", list(rows("-"))))
    assert (found.verdicts[0].changed, found.verdicts[0].n) == (27, 160)
    assert not found.tripped(["drift"])


@pytest.mark.slow
def test_two_sweeps_show_a_changed_setting_and_an_edited_prompt(runner):
    system = runner.folder / "system.txt"
    system.write_text("Be fair.")
    runner.set_up({name: model() for name in "jxy"}, 6, candidates=["x", "y"], judges=["j"])
    runner.settings["models"]["j"]["system"] = "system.txt"
    run_in_process(runner.change(), old := runner.folder / "old")
    system.write_text("Be strict.")
    run_in_process(runner.change(), new := runner.folder / "new")
    found = voirdire.compare(old, new, out=new)
    assert (found.verdicts[0].other_requests, found.simulated) == (1, ["j"])
    run_in_process(runner.change(), again := runner.folder / "again")
    assert voirdire.compare(new, again).verdicts[0].other_requests == 0
    assert voirdire.analyze(new, resamples=100).judges == ["j"]

    runner.settings["models"]["j"]["params"] = {"temperature": 1}
    run_in_process(runner.change(), new)
    found = voirdire.compare(old, new, out=new)
    assert only(found.settings, setting="params.temperature").new == 1
    assert "params.temperature" in (new / "comparison.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("rating", ["pairs", "scores"])
def test_replies_from_one_cache_are_no_evidence_and_pass_no_gate(runner, rating):
    models, cache = {name: model() for name in "jxy"}, str(runner.folder / "cache")
    settings = {"candidates": ["x", "y"], "judges": ["j"], "probes": ["padding"], "rating": rating}
    old, new, more = (runner.folder / name for name in ("old", "new", "more"))
    run_in_process(runner.set_up(models, 6, cache=cache, **settings), old)
    runner.simulator.change(models=models | {"j": model(skill=-2, version="2")})
    run_in_process(runner.sweep, new)

    def assert_no_evidence():
        found = voirdire.compare(old, new, out=new)
        assert found.headline == "These folders cannot show whether j changed."
        for gate in "drift", "worse", "changed=0.5", "version", "probe":
            assert "All of j's 12 verdicts are left out" in found.tripped([gate])[0]
        assert "the same stored reply" in (new / "comparison.html").read_text()

    assert_no_evidence()
    # A second, fresh run of the same requests is evidence, though an earlier one used the cache.
    run_in_process(runner.change(cache=None), more)
    found = voirdire.compare(new, more)
    assert (found.left_out, found.verdicts[0].n, found.verdicts[0].changed > 0) == ([], 12, True)
    # It is the same reply even if only one folder also has an earlier one, which was unusable.
    (log := CallLog(Storage(old))).append(
        as_table(
            [
                row | {"at": row["at"] - timedelta(seconds=1), "text": "", "logprobs": None}
                for table in log.summarise(lambda table: table)
                for row in table.to_pylist()
            ]
        )
    )
    assert_no_evidence()
    # The same holds for what `analyze` made of these folders, on either side or on both.
    for each in old, new, more:
        voirdire.analyze(data=each, out=f"{each}-again")
    for pair in (f"{old}-again", f"{new}-again"), (old, f"{new}-again"), (f"{old}-again", new):
        assert (
            "All of j's 12 verdicts are left out" in voirdire.compare(*pair).tripped(["drift"])[0]
        )
    assert voirdire.compare(f"{old}-again", f"{more}-again").left_out == []
    shutil.rmtree(new / "calls")
    assert_no_evidence()


@pytest.mark.slow
def test_fresh_probes_beside_replayed_verdicts_pass_no_gate(runner):
    old, new = runner.folder / "old", runner.folder / "new"
    models = {name: model() for name in "jxy"}
    run_in_process(runner.set_up(models, 6, candidates=["x", "y"], judges=["j"]), old)
    shutil.copytree(old, new)
    for each in old, new:
        run_in_process(runner.change(probes=["padding"]), each)
    replayed, unprobed = voirdire.compare(old, new).tripped(["probe"])
    assert "All of j's 12 verdicts are left out" in replayed
    assert unprobed == "No probe has cases that can be compared in both folders."


def test_labels_that_look_random_beside_only_one_folders_scores_give_no_agreement(folder):
    labels = [{"item": x, "model": "m", "score": x % 2} for x in range(60)]
    old, new = (
        folder(
            name,
            scores=[{"item": x, "judge": "j", "model": "m", "score": score(x)} for x in range(200)],
            labels=labels,
        )
        for name, score in (("old", lambda x: int(x < 60)), ("new", lambda x: x % 2))
    )
    assert {row.measure for row in voirdire.compare(old, new).changes} == {"mean_score", "coverage"}
