import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.importers import samples
from voirdire import analyze
from voirdire.config.sweep import Sweep
from voirdire.errors import InputError
from voirdire.importers.load import load_datasets, load_tables
from voirdire.tables.schema import SCHEMAS


def cells(table, names):
    return [tuple(row.values()) for row in table.select(names.split()).to_pylist()]


def load(*rows, **options):
    return load_tables(judgments=[[row] for row in rows], **options)


def chance_of(model, judgment):
    return judgment["p_first" if judgment["first"] == model else "p_second"]


@pytest.mark.parametrize("name", samples.SAMPLES)
def test_a_file_is_read_the_same_whichever_table_it_is_given_as(tmp_path, name):
    path = tmp_path / "data"
    path.write_bytes(gzip.compress(json.dumps(samples.SAMPLES[name]).encode()))
    first, *others = [load_tables(**{kind: path}) for kind in SCHEMAS]
    assert any(getattr(first, kind) for kind in SCHEMAS)
    assert others == [first] * 4


def test_alpaca_annotations_fill_three_tables():
    tables = load(samples.ALPACA_ANNOTATION, aliases={"weighted_gpt4": "gpt-4"})
    [judgment] = tables.judgments.to_pylist()
    assert (judgment["judge"], chance_of("student", judgment)) == ("gpt-4", 0.75)
    assert cells(tables.responses, "model text") == [("reference", "Oak."), ("student", "Elm.")]
    assert cells(tables.items, "dataset prompt category") == [("default", "Name a tree.", "koala")]


def test_alpaca_preferences_hold_in_either_order():
    rows = [samples.ALPACA_ANNOTATION | {"instruction": f"Task {n}"} for n in range(20)]
    judgments = load_tables(judgments=rows).judgments.to_pylist()
    assert {judgment["first"] for judgment in judgments} == {"reference", "student"}
    assert {chance_of("student", judgment) for judgment in judgments} == {0.75}


@pytest.mark.parametrize(
    ("preference", "winner"), [(0, "tie"), (1.5, "tie"), (-1, None), (None, None)]
)
def test_alpaca_ties_and_failures(preference, winner):
    tables = load(samples.ALPACA_ANNOTATION | {"preference": preference})
    assert tables.judgments["winner"].to_pylist() == [winner]


def test_old_alpaca_results_are_named_after_their_folder(tmp_path):
    old = {k: v for k, v in samples.ALPACA_ANNOTATION.items() if not k.startswith("generator")}
    for model in ("x", "y"):
        folder = tmp_path / model / "weighted_gpt4"
        folder.mkdir(parents=True)
        (folder / "annotations.json").write_text(json.dumps([old]))
    tables = load_tables(judgments=tmp_path)
    assert sorted(tables.responses["model"].to_pylist()) == ["reference", "x", "y"]
    assert any("is called 'x'" in warning for warning in tables.warnings)


@pytest.mark.parametrize("annotator", ["annotator", "weighted_annotator"])
def test_the_text_that_was_judged_outranks_model_outputs(write, tmp_path, annotator):
    judged = samples.ALPACA_ANNOTATION
    for model, output in ("reference", "Another run."), ("student", "Elm."):
        row = {"instruction": judged["instruction"], "generator": model, "output": output}
        write(json.dumps([row]), f"{model}/model_outputs.json")
    with_itself = judged | {"generator_2": "reference", "output_1": "Ash.", "output_2": "Ash."}
    write(json.dumps([with_itself]), f"reference/{annotator}/annotations.json")
    write(json.dumps([judged]), f"student/{annotator}/annotations.json")
    tables = load_tables(judgments=tmp_path)
    assert sorted(cells(tables.responses, "model text")) == [
        ("reference", "Oak."),
        ("student", "Elm."),
    ]
    assert any("judged most" in warning for warning in tables.warnings)
    # A sweep's texts key its stored replies, so there the outputs stay first.
    to_judge = load_tables(responses=tmp_path, for_judging=True).responses
    assert ("reference", "Another run.") in cells(to_judge, "model text")


@pytest.mark.parametrize(
    ("sample", "scores", "weights"),
    [
        (samples.HARD_JUDGMENT, ["B>>A", "B<A"], [3, 1]),
        (samples.HARD_JUDGMENT, ["A<<B", None], [0, 0]),
        (samples.OLD_HARD_JUDGMENT, ["B>>A", None], [3, 0]),
        (samples.OLD_HARD_JUDGMENT, ["A=B", "B<A"], [1, 0]),
    ],
)
def test_arena_hard_games_have_the_weights_of_its_own_score(sample, scores, weights):
    tables = load(sample | {"games": [{"score": score} for score in scores]})
    assert tables.judgments["weight"].to_pylist() == weights


def test_a_model_against_itself_is_left_out():
    tables = load(samples.ALPACA_ANNOTATION | {"generator_2": "reference", "output_2": "Oak."})
    assert len(tables.judgments) == 0
    assert any("with itself: 1" in warning for warning in tables.warnings)


def test_new_arena_hard():
    tables = load(samples.HARD_JUDGMENT, samples.HARD_ANSWER, samples.HARD_QUESTION)
    assert cells(tables.judgments, "first second winner") == [
        ("base", "m", "second"),
        ("m", "base", "first"),
    ]
    assert cells(tables.responses, "item model text") == [("u1", "m", "Four.")]
    assert cells(tables.items, "item prompt category") == [("u1", "Add.", "math")]


def test_old_arena_hard():
    rows = samples.OLD_HARD_JUDGMENT, samples.OLD_HARD_ANSWER, samples.OLD_HARD_QUESTION
    tables = load(*rows, aliases={"gpt-4-0314": "mine"})
    assert cells(tables.judgments, "first second winner status") == [
        ("mine", "m", None, "error"),
        ("m", "mine", "tie", "ok"),
    ]
    assert cells(tables.responses, "item text") == [("q1", "4")]
    assert cells(tables.items, "item prompt") == [("q1", "Add.")]
    assert "name no baseline" in tables.warnings[0]


def test_mt_bench_puts_game_two_in_the_order_shown_and_keeps_the_last_run():
    earlier = samples.MT_PAIR | {"g1_winner": "tie", "g2_winner": "tie"}
    turn_two = samples.MT_PAIR | {"turn": 2, "g1_winner": "error", "g2_winner": "model_2"}
    tables = load_tables(judgments=[earlier, samples.MT_PAIR, turn_two])
    assert cells(tables.judgments, "item judge first winner") == [
        ("81", "gpt-4", "x", "first"),
        ("81", "gpt-4", "y", "second"),
        ("81/turn-2", "gpt-4", "x", None),
        ("81/turn-2", "gpt-4", "y", "first"),
    ]
    assert cells(tables.items, "item unit") == [("81", "81"), ("81/turn-2", "81")]
    assert "later run" in tables.warnings[0]


def test_mt_bench_files_agree_on_items_and_texts():
    second_vote = samples.MT_VOTE | {"turn": 2}
    tables = load(samples.MT_QUESTION, samples.MT_ANSWER, samples.MT_VOTE, second_vote)
    assert tables.warnings == ()
    assert cells(tables.labels, "item winner") == [("81", "second"), ("81/turn-2", "second")]
    assert tables.items["prompt"].to_pylist() == [
        "Write.",
        "[Turn 1]\nWrite.\n\n[Turn 2]\nShorter.",
    ]
    assert (len(tables.responses), len(tables.judgments)) == (4, 0)


def test_mt_bench_single_grades_are_scores():
    tables = load(samples.MT_SINGLE, samples.MT_SINGLE | {"turn": 1, "score": -1})
    assert cells(tables.scores, "item judge score") == [
        ("81/turn-2", "gpt-4", 9),
        ("81", "gpt-4", None),
    ]


def test_arena_battles_become_labels(tmp_path):
    tables = load(samples.BATTLE, samples.CSV_BATTLE)
    assert cells(tables.labels, "item winner") == [("58210e39", "tie"), ("30192", "second")]
    assert tables.responses["text"].to_pylist() == ["Hello", "Hey", "Hello"]
    pq.write_table(pa.Table.from_pylist([samples.MT_VOTE]), tmp_path / "votes.parquet")
    assert load_tables(labels=tmp_path).responses == load(samples.MT_VOTE).responses


def test_a_role_may_be_in_any_case():
    said = [{"role": "User", "content": "Hi"}, {"role": "ASSISTANT ", "content": "Hello"}]
    tables, clean = load(samples.BATTLE | {"conversation_a": said}), load(samples.BATTLE)
    assert (tables.items, tables.responses) == (clean.items, clean.responses)


def test_a_models_votes_in_arenas_layout_are_judgments_if_given_as_such():
    row = samples.BATTLE | {"judge": "gpt-4o"}
    assert cells(load(row).judgments, "judge winner") == [("gpt-4o", "tie")]
    assert len(load_tables(labels=[row]).labels) == 1


@pytest.mark.parametrize(
    ("row", "change", "message"),
    [
        (samples.ALPACA_ANNOTATION, {"preference": 3}, "`preference` is 3"),
        (samples.HARD_JUDGMENT, {"games": [{"score": "A?B"}]}, "'A\\?B'"),
        (samples.HARD_JUDGMENT, {"games": "none"}, "`games`"),
        (samples.MT_PAIR, {"g2_winner": "x"}, "`g2_winner` is 'x'"),
        (samples.MT_PAIR, {"turn": 0}, "`turn`"),
        (samples.CSV_BATTLE, {"winner_tie": "1"}, "exactly one"),
    ],
)
def test_a_bad_row_is_named_by_its_line_in_the_original(tmp_path, row, change, message):
    (tmp_path / "f.jsonl").write_text(f"{json.dumps(row)}\n\n{json.dumps(row | change)}\n")
    with pytest.raises(InputError, match=rf"f\.jsonl, line 3: .*{message}"):
        load_tables(judgments=tmp_path / "f.jsonl")


def test_other_tools_files_serve_as_a_sweeps_dataset(tmp_path):
    for model in ("x", "y"):
        rows = [samples.ALPACA_OUTPUT | {"generator": model}]
        (tmp_path / f"{model}.json").write_text(json.dumps(rows))
    tables = load_datasets(Sweep(datasets={"alpaca": {"responses": f"{tmp_path}/*.json"}}))
    assert cells(tables.items, "dataset prompt") == [("alpaca", "Name a tree.")]
    assert cells(tables.responses, "model text") == [("x", ""), ("y", "")]


def test_battles_with_no_id_share_an_item_if_they_share_a_prompt():
    rows = [{"model_a": "x", "model_b": "y", "winner": "tie", "prompt": p} for p in "ppq"]
    assert len(set(load_tables(labels=rows).labels["item"].to_pylist())) == 2
    rows = [row | {"prompt": None} for row in rows]
    assert len(set(load_tables(labels=rows).labels["item"].to_pylist())) == 3


@pytest.mark.parametrize(
    ("file", "model", "published"),
    [("claude-2", "claude-2", 91.3557), ("alpaca-7b.weighted", "alpaca-7b", 2.5915)],
)
@pytest.mark.slow
def test_alpaca_eval_files_give_their_published_win_rates(shared_data, file, model, published):
    report = analyze(shared_data / "alpaca-eval" / f"{file}.annotations.json", resamples=100)
    [row] = [row for row in report.win_rates if row.model == model]
    assert round(100 * row.value, 4) == published
