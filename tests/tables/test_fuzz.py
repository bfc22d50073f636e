"""Any input gives either valid tables or an InputError."""

import gzip
import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.importers.samples import SAMPLES
from tests.tables.test_files import ROWS, SAVED, delimited
from voirdire.errors import InputError
from voirdire.importers.load import load_tables
from voirdire.tables.files import read_raw_table
from voirdire.tables.schema import KEYS, SCHEMAS
from voirdire.tables.write_csv import csv_bytes, escape_cell

pytestmark = pytest.mark.slow

FILES = Path(__file__).parents[1] / "importers/files"

reuses_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

AWKWARD = ["", " ", "A", "x", "1,5", "1e999", "\ud83d", "\0", '["', "\u0663", "%", 10**400, -1, 1.5]
json_values = st.recursive(
    st.sampled_from([None, True, *AWKWARD]) | st.floats() | st.integers() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["content", "role", "score", "turns", "text"]), inner)
    ),
    max_leaves=5,
)
EXAMPLES = [
    ("judgments", ROWS[0] | {"dataset": "d", "status": "ok"}),
    ("labels", {"item": 1, "first": "x", "second": "y", "winner": "A"}),
    ("scores", {"item": 1, "judge": "j", "model": "m", "score": 1}),
    ("responses", {"item": 1, "model": "m", "text": "t", "correct": True, "prompt": "p"}),
    ("items", {"item": 1, "prompt": "p", "answer": 4, "author": "m"}),
    ("items", {"item": 1, "prompt": None, "messages": [{"role": "user", "content": "Hi"}]}),
    *(("judgments", row) for row in SAMPLES.values()),
]


def check(tables):
    for kind, schema in SCHEMAS.items():
        table = getattr(tables, kind)
        assert table.select(schema.names).schema == schema
        keys = [tuple(row.values()) for row in table.select(KEYS.get(kind, [])).to_pylist()]
        assert all(all(key[:-1] if kind == "scores" else key) for key in keys)
        assert kind == "labels" or len(set(keys)) == len(keys)
    for row in tables.judgments.to_pylist():
        p = [row["p_first"], row["p_tie"], row["p_second"]]
        if row["status"] == "ok":
            assert row["winner"] in ("first", "tie", "second")
            assert sum(p) == pytest.approx(1)
            assert min(p) >= 0
        else:
            assert [row["winner"], *p] == [None] * 4


@settings(max_examples=settings().max_examples * 6)
@given(st.sampled_from(EXAMPLES), st.data())
def test_any_json_value_in_any_cell(example, data):
    kind, row = example
    changes = st.dictionaries(st.sampled_from([*row, "extra", ""]), json_values, max_size=2)
    rows = [row | change for change in data.draw(st.lists(changes, min_size=1, max_size=2))]
    with suppress(InputError):
        check(load_tables(**{kind: rows}, for_judging=data.draw(st.booleans())))


def places(value):
    """Yield each container in a JSON document with each of its keys."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        if key not in ("events", "messages", "config", "model_roles", "grading", "tokenUsage"):
            yield from places(value[key])


@pytest.mark.parametrize("name", ["inspect/failed", "promptfoo/mixed", "promptfoo/older"])
def test_any_json_value_anywhere_in_a_nested_log(name):
    log = json.loads(gzip.decompress((FILES / f"{name}.json.gz").read_bytes()))
    everywhere = list(places(log))

    @given(st.randoms(use_true_random=False), json_values)
    def change(random, value):
        container, key = random.choice(everywhere)
        before, container[key] = container[key], value
        with suppress(InputError):
            check(load_tables(data=[log]))
        container[key] = before

    change()


@settings(reuses_files, max_examples=settings().max_examples * 4)
@given(st.sampled_from(sorted(SAVED)), st.floats(0, 1), st.integers(0, 9), st.binary(max_size=4))
def test_any_damage_to_a_file(write, form, share, cut, insert):
    data = SAVED[form].encode() if isinstance(SAVED[form], str) else SAVED[form]
    at = int(share * len(data))
    with suppress(InputError):
        check(load_tables(judgments=write(data[:at] + insert + data[at + cut :])))


@reuses_files
@given(st.lists(st.text('ab ,;|\t"\n\r\u00e9{'), min_size=1), st.sampled_from(",;\t|"))
def test_any_text_survives_any_delimiter(write, texts, delimiter):
    rows = [["item", "model", "text"], *([n, "m", text] for n, text in enumerate(texts))]
    path = write(delimited(rows, delimiter=delimiter, quoting=1))
    assert load_tables(responses=path).responses["text"].to_pylist() == texts


@reuses_files
@given(st.lists(st.text("'=+-@\t\r\n a\u00e9\",")))
def test_escaped_cells_are_inert_and_can_be_read_back(write, texts):
    for text in texts:
        assert escape_cell(text).lstrip()[:1] not in list("=+-@")
    raw, _ = read_raw_table(write(csv_bytes(["id", "text"], enumerate(texts))), ["id", "text"])
    assert raw.values("text") == list(map(escape_cell, texts))


@settings(reuses_files, max_examples=settings().max_examples * 4)
@given(st.lists(st.sampled_from(["id", "text", *' ,;|\t"\n\r\0'])).map("".join))
def test_any_mix_of_quotes_and_delimiters_is_read_or_refused(write, text):
    with suppress(InputError):
        raw, _ = read_raw_table(write(text), ["id", "text"])
        assert all(len(column) == raw.length for column in raw.columns)
