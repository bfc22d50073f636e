"""Items that are conversations, and the user's own columns."""

import json

import pyarrow as pa
import pytest

from tests.tables.test_files import delimited
from voirdire.errors import InputError
from voirdire.importers.load import load_tables

CHAT = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Hi {x}"}]
SHOWN = "System: Be kind.\n\nUser: Hi {x}"


def items(source, **options):
    return load_tables(items=source, for_judging=True, **options).items.to_pylist()


@pytest.mark.parametrize(
    "cells",
    [
        {"messages": CHAT},
        {"prompt": CHAT},
        {"messages": json.dumps(CHAT), "prompt": ""},
        {"messages": repr(CHAT)},
        {"messages": CHAT, "prompt": SHOWN},
        {
            "messages": [
                {"from": "system", "value": "Be kind."},
                {"from": "human", "value": "Hi {x}"},
            ]
        },
        {
            "messages": [
                {"role": m["role"].title(), "content": [{"text": m["content"]}]} for m in CHAT
            ]
        },
    ],
)
def test_a_conversation_in_any_usual_form(cells):
    for source in [{"item": 1} | cells], pa.Table.from_pylist([{"item": 1} | cells]):
        [item] = items(source)
        assert (item["prompt"], json.loads(item["messages"])) == (SHOWN, CHAT)


@pytest.mark.parametrize("messages", [CHAT, "not a conversation"])
def test_a_prompt_outranks_messages(messages):
    [item] = items([{"item": 1, "prompt": "Why?", "messages": messages}])
    assert (item["prompt"], item["messages"]) == ("Why?", None)


@pytest.mark.parametrize(
    ("messages", "problem"),
    [
        ("Hello", "must be a list of messages"),
        ([{"role": "narrator", "content": "x"}], "message 1 has the role 'narrator'"),
        ([CHAT[0], {"role": "user", "content": [{"type": "image_url"}]}], "message 2 must be text"),
    ],
)
def test_a_faulty_conversation_is_named_with_its_row(messages, problem):
    with pytest.raises(InputError, match=f"row 2: .*{problem}"):
        items([{"item": 1, "messages": CHAT}, {"item": 2, "messages": messages}])


def test_items_keep_the_users_columns_under_the_users_names(write):
    path = write(
        delimited(
            [["Ticket", "prompt", "Rubric", ""], [7, "Why?", "Be {fair}", "x"], [8, "How?", "", ""]]
        )
    )
    extra = [json.loads(item["extra"]) for item in items(path, columns={"item": "ticket"})]
    assert extra == [{"Ticket": "7", "Rubric": "Be {fair}"}, {"Ticket": "8"}]


def test_responses_give_their_item_only_the_columns_that_do_not_vary():
    rows = [
        {"item": 1, "model": model, "text": "t", "messages": CHAT, "context": [1, 2], "ms": ms}
        for model, ms in (("x", 10), ("y", 20))
    ]
    [item] = load_tables(responses=rows, for_judging=True).items.to_pylist()
    assert (item["prompt"], json.loads(item["extra"])) == (SHOWN, {"context": [1, 2]})


def test_a_sweeps_own_items_load_unchanged():
    table = load_tables(
        items=[{"item": 1, "messages": CHAT, "rubric": "r"}], for_judging=True
    ).items
    assert items(table.replace_schema_metadata({"voirdire.format": "1"})) == table.to_pylist()
