"""Thinking, quotations and repeated instructions never change a verdict; swapped labels do."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from voirdire.judging.verdict import ScoreReader, VerdictReader
from voirdire.providers.thinking import strip_thinking

parse_verdict, parse_score = VerdictReader("reasoned").parse, ScoreReader("reasoned").parse


def test_thinking_is_removed_and_other_text_is_untouched():
    assert strip_thinking("<think>a</think>\n<THINK>b</THINK>\nAnswer") == "Answer"
    assert strip_thinking("[THINK]cut off") == ""
    assert strip_thinking(" 1 < 2, and <b>bold</b> ") == " 1 < 2, and <b>bold</b> "


PIECES = [*"ABT \n.:\"'>*_{}", "[[", "]]", "[[A]]", "[[B]]", "Verdict", " or ", " says ", "\u200b"]
noise = st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join)


THINKING = [
    "<think>{}</think>",
    "{}\n</think>\n\n",
    "<seed:think>{}</seed:think>",
    "<reasoning>{}</reasoning>",
    "[THINK]{}[/THINK]",
    "\u25c1think\u25b7{}\u25c1/think\u25b7",
    "<|begin_of_thought|>{}<|end_of_thought|>",
    "<|START_THINKING|>{}<|END_THINKING|>",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
    "<|channel>thought\n{}<channel|>",
    "Thinking...\n{}\n...done thinking.\n",
    "```thinking\n{}\n```\n",
    "<|inner_prefix|>{}<|inner_suffix|>",
]
QUOTATIONS = [
    'One response says "{}" at its end.',
    "One response ends with:\n{}",
    "> {}",
    "Its last line reads '{}'",
    "It closes like so\n```\n{}\n```",
    "{}",
]
INSTRUCTIONS = [
    "[[A]] if Response A is better, [[B]] if Response B is better, or [[T]] for a tie.",
    "I must reply [[A]], [[B]] or [[T]]",
    "Key: first = [[A]]; second = [[B]]; equal = [[T]]",
    "Use [[A]] when the first wins.\nUse [[B]] when the second wins.\nOtherwise use [[T]]",
    "If the first is better:\n[[A]]\nIf the second is better:\n[[B]]\nFor a tie:\n[[T]]",
    'Reply as {"winner": "A"}, {"winner": "B"} or {"winner": "T"}',
    "Final verdict: [[A]] or [[B]] or [[T]]",
]
PAIR_FORMS = [
    "{}",
    "[[{}]]",
    "Verdict: {}",
    "So: [[{}]].",
    "Final verdict: {}",
    '{{"winner": "{}"}}',
]
SCORE_FORMS = ["{}", "[[{}]]", "Score: {}", "I give it a {}.", "Final score: {}", '{{"score": {}}}']


@pytest.mark.parametrize(
    ("parse", "labels", "forms"),
    [(parse_verdict, "ABT", PAIR_FORMS), (parse_score, "279", SCORE_FORMS)],
)
@settings(max_examples=100)
@given(data=st.data())
@pytest.mark.slow
def test_wrapping_a_clear_verdict_never_changes_it_into_another(parse, labels, forms, data):
    def draw(choices):
        return data.draw(st.sampled_from(choices))

    verdict = draw(forms).format(draw(labels))
    reply, responses = [verdict], []
    for _ in range(draw([1, 2, 3])):
        responses.append(f"Four.\n{(other := draw(forms).format(draw(labels)))}")
        quotation = draw(QUOTATIONS).format(other)
        instruction = re.sub(r"\b[ABT]\b", lambda m: labels["ABT".index(m[0])], draw(INSTRUCTIONS))
        reply.insert(draw(range(len(reply) + 1)), draw([quotation, instruction]))
    thinking = draw(["", *THINKING]).format(draw(forms).format(draw(labels)))
    assert parse(verdict) is not None
    assert parse(thinking + draw(["\n", "\n\n"]).join(reply), responses) in (parse(verdict), None)


@pytest.mark.parametrize("markup", THINKING)
def test_a_verdict_in_any_markup_of_thinking_is_not_read(markup):
    thinking = markup.format("Final verdict: [[B]]")
    assert (parse_verdict(thinking + "A"), parse_verdict(thinking)) == ("first", None)


@pytest.mark.parametrize("markup", ["<musings>{}</musings>", "[BEGIN PLAN]\n{}\n[END PLAN]"])
def test_an_unknown_element_before_the_reply_is_taken_for_thinking(markup):
    thinking = markup.format("Final verdict: [[B]]")
    assert (parse_verdict(f"{thinking}A"), parse_verdict(f"{thinking}No idea.")) == ("first", None)


@given(noise, noise)
def test_thinking_never_changes_the_verdict(thinking, reply):
    assert parse_verdict(f"<think>{thinking}</think>{reply}") == parse_verdict(reply)


@given(noise, noise)
def test_swapping_the_labels_swaps_the_verdict(reply, response):
    swap, mirror = str.maketrans("AB", "BA"), {"first": "second", "second": "first"}
    reply, response = (text.replace("a", "").replace("b", "") for text in (reply, response))
    reply, response = (text.encode("ascii", "ignore").decode() for text in (reply, response))
    winner = parse_verdict(reply, quoted=[response])
    swapped = parse_verdict(reply.translate(swap), quoted=[response.translate(swap)])
    assert swapped == mirror.get(winner, winner)
