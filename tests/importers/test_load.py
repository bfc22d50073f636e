import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from voirdire.config.lineage import aliases
from voirdire.config.sweep import Ancestry, Sweep
from voirdire.errors import InputError
from voirdire.importers.load import load_datasets, load_tables
from voirdire.tables.schema import SCHEMAS


def judgment(**cells):
    return {"item": 1, "judge": "j", "first": "x", "second": "y"} | cells


def verdicts(*rows):
    table = load_tables(judgments=list(rows)).judgments
    names = ["winner", "p_first", "p_tie", "p_second", "status"]
    return [tuple(row.values()) for row in table.select(names).to_pylist()]


def scores(*cells):
    rows = [{"item": n, "judge": "j", "model": "m", "score": c} for n, c in enumerate(cells)]
    return load_tables(scores=rows).scores["score"].to_pylist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"winner": "Model A"}, ("first", 1, 0, 0, "ok")),
        ({"winner": "[[B>>A]]"}, ("second", 0, 0, 1, "ok")),
        ({"winner": 2}, ("second", 0, 0, 1, "ok")),
        ({"winner": "y"}, ("second", 0, 0, 1, "ok")),
        ({"winner": "draw", "status": "done"}, ("tie", 0, 1, 0, "ok")),
        ({"winner": " "}, (None, None, None, None, "unparsed")),
        ({"winner": None, "status": "ok"}, (None, None, None, None, "unparsed")),
        ({"winner": "A", "status": "too_long"}, (None, None, None, None, "too_long")),
        ({"p_first": 0.25, "p_second": 0.75}, ("second", 0.25, 0, 0.75, "ok")),
        ({"p_first": 0.5, "p_second": 0.5}, ("tie", 0.5, 0, 0.5, "ok")),
        ({"p_first": 0.5, "p_tie": 0.5, "p_second": 0}, ("tie", 0.5, 0.5, 0, "ok")),
        ({"p_first": 0.33, "p_tie": 0.33, "p_second": 0.33}, ("tie", 1 / 3, 1 / 3, 1 / 3, "ok")),
    ],
)
def test_winner_probabilities_and_status_follow_from_each_other(cells, expected):
    assert verdicts(judgment(**cells)) == [pytest.approx(expected)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"winner": 0}, "`winner` is '0'"),
        ({"winner": -1}, "`winner` is '-1'"),
        ({"winner": "A>"}, "`winner` is 'A>'"),
        ({"winner": "A", "item": [1]}, "plain text or a number"),
        ({"winner": "A", "first": "B", "second": "A"}, "the model of that name or a position"),
        ({"winner": "A", "item": " "}, "`item` is empty"),
        ({"winner": "A", "second": "x"}, "both 'x'"),
        ({"p_first": 1.2, "p_second": -0.2}, "`p_first` is 1.2"),
        ({"p_first": 0.6, "p_second": 0.6}, "add up to 1.2"),
        ({"p_first": 0.6}, "add up to 0.6"),
        ({"p_first": "high", "p_second": 0}, "`p_first` is 'high'"),
        ({"p_first": 0.9, "p_second": 0.1, "winner": "B"}, "less probable"),
    ],
)
def test_a_bad_cell_is_named_with_its_row(cells, message):
    with pytest.raises(InputError, match=f"judgments, row 2: .*{message}"):
        verdicts(judgment(item=0, winner="A"), judgment(**cells))


def test_numbers_as_people_write_them():
    assert scores("7,5", "1,250", "\u22123", "", "N/A", 4, "1e2") == [
        7.5,
        1.25,
        -3,
        None,
        None,
        4,
        100,
    ]


@pytest.mark.parametrize(
    "cells",
    [
        ("1,250", "3"),
        ("1,250", "0.5"),
        ("1.250", "0,5"),
        ("1,250.5",),
        ("inf",),
        ("fail", "7"),
        ("P",),
    ],
)
def test_an_unclear_number_is_refused(cells):
    with pytest.raises(InputError, match="row 1: `score`"):
        scores(*cells)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (("PASS", "Fail", "passed", "failed", "error", ""), [1, 0, 1, 0, None, None]),
        ((True, False, None, 1, "0"), [1, 0, None, 1, 0]),
        (("Yes.", "no", "Y", "N", "\u2705", "\u2717", "\u2714\ufe0f"), [1, 0, 1, 0, 1, 0, 1]),
        (("C", "P", "I", "N"), [1, 0.5, 0, 0]),
        (("P", "F"), [1, 0]),
        ((7, "error"), [7, None]),
    ],
)
def test_passes_and_fails_as_people_write_them(cells, expected):
    assert scores(*cells) == expected


@pytest.mark.parametrize("cells", [[True, None, False], [1, "error", 0]])
def test_a_data_frame_may_mix_types(cells):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"item": [1, 2, 3], "judge": "j", "model": "m", "score": cells})
    assert load_tables(scores=frame).scores["score"].to_pylist() == [1, None, 0]


def test_a_status_of_failed_is_a_verdict_only_beside_passed():
    def read(*statuses):
        rows = [{"item": s, "model": "m", "score": 0, "status": s} for s in statuses]
        return load_tables(scores=rows, judge="j").scores["score"].to_pylist()

    assert (read("passed", "failed"), read("done", "failed")) == ([0, 0], [0, None])


def test_a_judge_is_named_only_where_the_table_has_none(write, tmp_path):
    write("item,first,second,winner\n1,x,y,A\n", "votes.csv")
    labels = write("item,first,second,winner\n1,x,y,B\n", "human-votes.csv")
    with pytest.raises(InputError, match="--judge"):
        load_tables(judgments=tmp_path / "votes.csv")
    for given in ({"data": tmp_path}, {"judgments": tmp_path, "labels": labels}):
        tables = load_tables(**given, judge="mine")
        assert tables.judgments.select(["judge", "winner"]).to_pylist() == [
            {"judge": "mine", "winner": "first"}
        ]
        assert tables.labels["winner"].to_pylist() == ["second"]
    [warning] = load_tables(judgments=[judgment(winner="A")], judge="mine").warnings
    assert "'mine' is not used" in warning


def test_a_response_with_no_text_keeps_its_correctness():
    rows = [{"item": n, "model": "m", "text": None, "correct": c} for n, c in enumerate([1, None])]
    assert load_tables(responses=rows).responses["correct"].to_pylist() == [True]
    assert not load_tables(responses=rows, for_judging=True).responses


def test_repeated_judgments_are_averaged_in_any_order():
    rows = [judgment(winner=winner) for winner in (None, "A", "A", "B", "tie")]
    assert verdicts(*rows) == verdicts(*rows[::-1]) == [("first", 0.5, 0.25, 0.25, "ok")]
    [warning] = load_tables(judgments=rows).warnings
    assert "4 of the judgments repeat" in warning
    assert verdicts(rows[0], rows[0]) == [(None, None, None, None, "unparsed")]


def test_a_duplicate_response_or_item_names_both_rows():
    rows = [{"item": item, "model": "m", "text": "t", "prompt": "p"} for item in (7, 8, "7")]
    with pytest.raises(InputError, match=r"row 3: a duplicate response .*'7'.* row 1"):
        load_tables(responses=rows)
    with pytest.raises(InputError, match=r"row 2: a duplicate item .* row 1"):
        load_tables(items=[{"item": 1, "prompt": "p"}] * 2)


def test_responses_may_carry_their_prompts():
    rows = [{"item": 1, "model": model, "text": "t", "prompt": "p"} for model in "xy"]
    for items in ((), rows):
        assert load_tables(responses=rows, items=items).items["prompt"].to_pylist() == ["p"]
    with pytest.raises(InputError, match=r"row 2: item '1' has another prompt"):
        load_tables(responses=[rows[0], rows[1] | {"prompt": "q"}])


def test_a_table_with_no_dataset_joins_the_only_one_named():
    label = judgment(winner="A")
    one = load_tables(judgments=[label | {"dataset": "d"}], labels=[label])
    assert (one.labels["dataset"].to_pylist(), one.warnings) == (["d"], ())
    two = load_tables(judgments=[label | {"dataset": d} for d in "de"], labels=[label])
    assert "share no item" in two.warnings[0]


def test_lookalike_names_are_reported_until_an_alias_joins_them():
    rows = [judgment(winner="A", judge="GPT 4"), judgment(winner="A", item=2, judge="gpt-4")]
    assert "'GPT 4' and 'gpt-4'" in load_tables(judgments=rows).warnings[0]
    joined = load_tables(judgments=rows, aliases={"GPT 4": "gpt-4"})
    assert (joined.judgments["judge"].to_pylist(), joined.warnings) == (["gpt-4"] * 2, ())


@pytest.mark.parametrize("models", [{"J": Ancestry()}, {"x": Ancestry(trained_on=["J"])}])
def test_a_lookalike_in_the_lineage_is_reported(models):
    [warning] = load_tables(judgments=[judgment(winner="A")], aliases=aliases(models)).warnings
    assert "'J' and 'j'" in warning


def test_ids_that_lost_their_zeros_are_reported():
    tables = load_tables(
        judgments=[judgment(item="007", winner="A")], labels=[judgment(item=7, winner="A")]
    )
    assert "'007' and '7' count as different" in tables.warnings[0]


def test_a_column_mapping_wins_over_a_column_of_our_name():
    rows = [{"id": 5, "item": "other", "Question": "Why?"}]
    [item] = load_tables(items=rows, columns={"item": "id", "prompt": "question"}).items.to_pylist()
    assert (item["item"], item["prompt"]) == ("5", "Why?")
    with pytest.raises(InputError, match="ours comes first"):
        load_tables(items=rows, columns={"id": "item"})
    with pytest.raises(InputError, match="'topic'"):
        load_tables(items=rows, columns={"prompt": "question", "category": "topic"})


def test_nothing_in_a_list_of_rows_is_a_path(write):
    path = str(write("item,prompt\n1,private\n"))
    with pytest.raises(InputError, match=r"row 1: .* is not a row"):
        load_tables(items=[path, {"item": 2, "prompt": "p"}])
    with pytest.raises(InputError, match="is not a row"):
        load_tables(items=[[path]])


def test_a_sweeps_own_tables_load_unchanged(tmp_path):
    rows = [judgment(p_first=0.1, p_tie=0.2, p_second=0.7), judgment(item=2, status="blocked")]
    table = load_tables(judgments=rows).judgments
    assert table.schema == SCHEMAS["judgments"]
    stored = table.append_column("cost", pa.array([0.1, 0.2]))
    pq.write_table(stored.replace_schema_metadata({"voirdire.design": "matched"}), tmp_path / "m")
    tables = load_tables(judgments=tmp_path / "m")
    assert (tables.judgments, tables.matched) == (table, True)
    assert not load_tables(judgments=stored).matched
    failed = {"item": 1, "judge": "j", "model": "m", "score": 0, "status": "refused"}
    assert load_tables(scores=[failed]).scores["score"].to_pylist() == [None]


def test_a_sweeps_datasets_are_named_mapped_and_aliased(write):
    items = str(write("id,prompt\n1,Why?\n", "items.csv"))
    responses = str(write("id,model,text\n1,M-old,So.\n", "responses.csv"))
    files = {"items": items, "columns": {"item": "id"}}
    datasets = {"one": files | {"responses": responses}, "two": files}
    tables = load_datasets(Sweep(models={"m": {"aliases": ["M-old"]}}, datasets=datasets))
    assert tables.items["dataset"].to_pylist() == ["one", "two"]
    assert tables.responses.to_pylist() == [
        {"dataset": "one", "item": "1", "model": "m", "text": "So.", "correct": None}
    ]


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ("item,prompt\n2,Why?\n", r"responses\.csv, line 2: item '1' .* not among the items"),
        ("item,prompt\n1,Why?\n2, \n", r"items\.csv, line 3: item '2' .* has no prompt"),
        (None, "the dataset 'd' has no prompts"),
    ],
)
def test_a_sweeps_datasets_are_cross_checked(write, items, message):
    files = {
        "items": items and str(write(items, "items.csv")),
        "responses": str(write("item,model,text\n1,m,So.\n", "responses.csv")),
    }
    with pytest.raises(InputError, match=message):
        load_datasets(Sweep(datasets={"d": files}))


def test_ids_that_a_spreadsheet_rounded_are_reported():
    [warning] = load_tables(judgments=[judgment(item="1.23457E+15", winner="A")]).warnings
    assert "spreadsheet has rounded" in warning


def test_rows_may_spell_a_field_in_two_ways_but_not_give_it_twice():
    rows = [judgment(winner="A"), judgment(item=2, Winner="B")]
    assert [verdict[0] for verdict in verdicts(*rows)] == ["first", "second"]
    with pytest.raises(InputError, match="row 1: 'winner' and 'Winner' are the same field"):
        verdicts(judgment(winner="A", Winner="B"))
