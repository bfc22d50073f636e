"""Reading replies in a format that the sweep file declares."""

import pytest

from voirdire.config.verdict_format import VerdictFormat
from voirdire.judging.verdict import ScoreReader, VerdictReader
from voirdire.providers.call import Reply

NESTED = {"json": "result.pick", "labels": {"first": "left", "second": "right", "tie": "same"}}
MT_BENCH = {"regex": r"\[\[([ABC])\]\]", "labels": {"first": "A", "second": "B", "tie": "C"}}
ARENA_HARD = {
    "regex": r"\[\[([AB<>=]+)\]\]",
    "labels": {"first": ["A>B", "A>>B"], "second": ["B>A", "B>>A"], "tie": "A=B"},
}
LEFT, RIGHT = '{"result": {"pick": "left"}}', '{"result": {"pick": "right"}}'


def reader(declared, kind=VerdictReader):
    return kind("reasoned", VerdictFormat.model_validate(declared))


@pytest.mark.parametrize(
    ("declared", "text", "winner"),
    [
        (NESTED, '{"winner": "A", "result": {"why": "[[A]] }", "pick": " Right "}}', "second"),
        (NESTED, f"Here you are:\n```json\n{LEFT}\n```\nAnything else?", "first"),
        (NESTED, '{"result": {"why": "two\nlines", "pick": "same"}}', "tie"),
        (NESTED, f"<think>{RIGHT}</think>{LEFT}", "first"),
        (NESTED, f'{{"why": "One leaks <think> and </think> here", {LEFT[1:]}', "first"),
        (NESTED, f"One response ends in {RIGHT}. Mine: {LEFT}", "first"),
        (NESTED, RIGHT, "second"),
        (NESTED, f"{LEFT} or {LEFT.replace('left', 'same')}", None),
        (NESTED, f'{{"tone": {LEFT}, "result": {{"pick": "ri', None),
        (NESTED, '{"pick": "left"}', None),
        (NESTED, '{"result": {"pick": "A"}}', None),
        (NESTED, '{"result": {"pick": "tie"}}', None),
        (NESTED, '{"result": "left"}', None),
        (NESTED, "left", None),
        (NESTED, "[[A]]", None),
        (
            {"json": "$.votes[1].n", "labels": {"first": 1, "second": 2}},
            '{"votes": [0, {"n": 2.0}]}',
            "second",
        ),
        ({"json": "0.pick"}, '[{"pick": "B"}]', "second"),
        ({"json": "ok", "labels": {"first": True, "second": False}}, '{"ok": false}', "second"),
        (MT_BENCH, "At first [[A]], but they are alike. [[C]]", "tie"),
        (MT_BENCH, "Verdict: A", None),
        (MT_BENCH, "<think>[[A]]</think>No idea.", None),
        (ARENA_HARD, "Assistant B is significantly better: [[B>>A]]", "second"),
        (ARENA_HARD, "My final verdict is tie: [[A=B]]", "tie"),
        (ARENA_HARD, "[[A>B]], or rather [[A<B]]", None),
        ({"regex": r"(pick|take) (?P<verdict>\w)"}, "I take B", "second"),
        ({"regex": r"<(\w)>|\((\w)\)"}, "<A> (B)", "second"),
        ({"regex": "[mM]$", "labels": {"first": "m", "second": "M"}}, "M\n", "second"),
    ],
)
def test_only_the_declared_place_is_read(declared, text, winner):
    assert reader(declared).parse(text, [f"Pick me. {RIGHT}"]) == winner


@pytest.mark.parametrize("protocol", ["text", "reasoned"])
def test_a_cut_reply_has_no_declared_verdict(protocol):
    read = VerdictReader(protocol, VerdictFormat.model_validate(MT_BENCH)).read
    assert read(Reply("truncated", "[[A]]\nBut then")) == "truncated"


@pytest.mark.parametrize(
    ("declared", "text", "expected"),
    [
        (
            {"regex": r"\[\[([\d.]+)\]\]", "scale": {"worst": 1, "best": 10}},
            "Rating: [[10]]",
            (10,),
        ),
        ({"regex": r"\[\[([\d.]+)\]\]", "scale": {"worst": 1, "best": 10}}, "[[11]]", "unparsed"),
        ({"json": "severity", "scale": {"worst": 5, "best": 1}}, '{"severity": "2"}', (4,)),
        ({"json": "n"}, '{"n": 87.5}', (87.5,)),
        ({"json": "n"}, '{"n": 0}', (0,)),
        ({"json": "n"}, '{"n": 1e-5}', (1e-5,)),
        ({"json": "n"}, '{"n": NaN}', "unparsed"),
        ({"json": "n"}, '{"n": true}', "unparsed"),
        ({"json": "n"}, "Score: 7", "unparsed"),
        ({"json": "grade", "scores": {"pass": 1, "fail": 0}}, '{"grade": "FAIL"}', (0,)),
        ({"scale": {"worst": 0, "best": 100}}, "Thin, so I give it 35 out of 100.", (35,)),
    ],
)
def test_scores_have_their_own_scale_and_direction(declared, text, expected):
    assert reader(declared, ScoreReader).read(Reply("ok", text)) == expected


def test_labels_alone_also_apply_to_logprobs():
    declared = VerdictFormat(labels={"first": "m", "second": "M"})
    top = '[["M", -0.2876820724517809], ["m", -1.3862943611198906], ["A", -9]]'
    read = VerdictReader("logprobs", declared).read(Reply("truncated", "M", top))
    assert read == pytest.approx((0.25, 0, 0.75))


@pytest.mark.parametrize("judge", ["gpt4", "gpt35", "claude"])
def test_a_declared_regex_reads_real_replies_as_recorded(real_replies, judge):
    labels = {"first": 1, "second": 2, "tie": 3}
    parse = reader({"regex": r"\b([123])\b", "labels": labels}).parse
    agrees = [parse(text) == winner for text, winner in real_replies[judge]]
    assert len(agrees) >= 1600
    assert sum(agrees) >= 0.99 * len(agrees)
