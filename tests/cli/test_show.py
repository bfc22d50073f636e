"""`voirdire show`, on folders that the real engine wrote from the simulated provider."""

import json
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml
from typer.testing import CliRunner

from tests.sweeps import run_in_process, small_scenario, write_sweep
from voirdire.cli.app import app
from voirdire.errors import InputError, StoreError
from voirdire.simulation.config import Faults

pytestmark = pytest.mark.slow

RELEASE = Path(__file__).parents[1] / "releases" / "0.1.0"
SIDES = {"first": 1, "tie": 0, "second": -1}


def show(out, *options):
    return CliRunner().invoke(app, ["show", str(out), *options], catch_exceptions=False).output


def calls(out, *options):
    return [
        json.loads(line) for line in show(out, "--json", *options).splitlines() if line[0] == "{"
    ]


def key(call):
    return call["item"], call["called"], call["candidate_a"], call["candidate_b"]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The released folder, resumed, and then parted from its sweep file and data."""
    folder = tmp_path_factory.mktemp("show")
    copy = shutil.copytree(RELEASE, folder / "copy")
    run_in_process(copy / "sweep.yaml", copy / "out")
    out = shutil.move(copy / "out", folder / "out")
    shutil.rmtree(copy)
    return out


def test_every_judgment_is_shown_with_its_own_texts_reply_and_verdict(released):
    rows = pq.read_table(released / "responses").to_pylist()
    texts = {(row["item"], row["model"]): row["text"] for row in rows}
    shown = {key(call): call for call in calls(released, "--stage=judge")}
    replies = {
        row["key"].hex(): row["text"] for row in pq.read_table(released / "calls").to_pylist()
    }
    judgments = pq.read_table(released / "judgments").to_pylist()
    assert len(shown) == len(judgments) > 0
    for row in judgments:
        call = shown[row["item"], row["judge"], row["first"], row["second"]]
        first, second = (texts[row["item"], row[side]] for side in ("first", "second"))
        [message] = call["messages"]
        assert f"Response A\n{first}\n" in message["content"]
        assert f"Response B\n{second}\n" in message["content"]
        assert (call["side"], call["reading"]["p_first"]) == (SIDES[row["winner"]], row["p_first"])
        assert [reply["text"] for reply in call["replies"]] == [replies[call["call"]]]


def test_an_item_shows_all_its_calls_and_each_request_once(released):
    item = calls(released, "--limit=1")[0]["item"]
    found, printed = calls(released, "--item", item), show(released, "--item", item)
    assert {call["stage"] for call in found} >= {"answer", "judge", "score", "recognition"}
    assert printed.count("\nread as") == len(found) > printed.count("\nuser:\n") > 0
    assert "(simulated)" in printed
    assert "user:" not in show(released, "--item", item, "--brief")
    assert "the first 20 of" in show(released)


@pytest.mark.parametrize("reference", ["order", "judges", "labels"])
def test_disagreements_are_those_that_a_plain_count_finds(released, reference):
    judged, votes = calls(released, "--stage=judge"), defaultdict(dict)
    for call in judged:
        item, judge, a, b = key(call)
        votes[item, frozenset((a, b))][judge, a] = call["side"] * (1 if a < b else -1)
    expected = set()
    for call in judged:
        item, judge, a, b = key(call)
        case = votes[item, frozenset((a, b))]
        own, others = case[judge, a], [vote for (j, _), vote in case.items() if j != judge]
        if {
            "order": own != case[judge, b],
            "judges": own != np.sign(sum(others)),
            "labels": call["label_side"] not in (None, call["side"]),
        }[reference]:
            expected.add(key(call))
    found = calls(released, "--stage=judge", "--disagrees-with", reference)
    assert set(map(key, found)) == expected != set()


def test_the_label_is_the_one_in_the_labels_table(released):
    shown = {
        (c["item"], c["candidate_a"], c["candidate_b"]): c for c in calls(released, "--stage=judge")
    }
    labels = pq.read_table(released / "labels").to_pylist()
    assert labels
    for row in labels:
        assert shown[row["item"], row["first"], row["second"]]["label_side"] == SIDES[row["winner"]]
        assert (
            shown[row["item"], row["second"], row["first"]]["label_side"] == -SIDES[row["winner"]]
        )


def test_failures_are_found_by_status_and_no_reply_can_control_the_terminal(provider, tmp_path):
    world, out = small_scenario(items=6, judges=["alder"]), tmp_path / "out"
    simulator = provider(world.spec().model_copy(update={"faults": Faults(no_verdict=0.2)}))
    sweep = write_sweep(world, tmp_path, simulator, protocol="text")
    (tmp_path / "p.txt").write_text("\x1b[2J[red]{prompt}\n== forged\n{first}\n{second}")
    sweep.write_text(
        yaml.safe_dump(yaml.safe_load(sweep.read_text()) | {"prompts": {"text": "p.txt"}})
    )
    report = run_in_process(sweep, out)
    failed = calls(out, "--status=failed", "--judge=alder")
    assert len(failed) == sum(report.health[0].failures.values()) > 0
    printed = show(out, "--status", failed[0]["status"])
    assert f"{failed[0]['status']}, so it is left out" in printed
    assert "  | \\x1b[2J[red]" in printed
    assert "\n== forged" not in printed


def test_a_judges_own_system_message_and_verdict_format_are_shown(provider, tmp_path):
    world, out = small_scenario(judges=["alder"]), tmp_path / "out"
    (tmp_path / "system.txt").write_text("Be strict.")
    model = {"system": "system.txt", "verdict": {"regex": r"\[\[(.)\]\]"}}
    run_in_process(write_sweep(world, tmp_path, provider(world.spec()), model=model), out)
    printed = show(out, "--limit=1")
    assert "system:\n  | Be strict.\nuser:\n" in printed
    assert r"read by: protocol reasoned, regex \[\[(.)\]\]" in printed


def test_a_reply_keeps_the_cap_that_it_was_sent_with(provider, tmp_path):
    world, out = small_scenario(judges=["alder"]), tmp_path / "out"
    simulator = provider(world.spec())
    for cap in 20, 50:
        model = {"max_output_tokens": cap}
        run_in_process(write_sweep(world, tmp_path, simulator, model=model, protocol="text"), out)
    assert {call["settings"]["max_output_tokens"] for call in calls(out)} == {20}


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--judge=aldr", "Did you mean 'alder'"),
        ("--item=absent", "no call was made for the item 'absent'"),
        ("--status=unparsd", "Did you mean 'unparsed'"),
    ],
)
def test_a_name_that_matches_nothing_is_an_error(released, option, message):
    with pytest.raises(InputError, match=message):
        show(released, option)


def test_a_folder_that_cannot_be_shown_says_why(released, tmp_path):
    with pytest.raises(InputError, match="is not the --out folder"):
        show(tmp_path)
    with pytest.raises(InputError, match="Run the sweep's command again"):
        show(RELEASE / "out")
    copy = shutil.copytree(released, tmp_path / "out")
    (copy / "requests/part-0.parquet").write_bytes(b"PAR1")
    with pytest.raises(StoreError, match="is damaged"):
        show(copy)
