"""Verdicts and scores from the probabilities of the first token."""

import math

import pytest

from voirdire.judging.verdict import ScoreReader, VerdictReader
from voirdire.providers.call import Reply

verdict_from_logprobs = VerdictReader("logprobs").expectation


def logs(*pairs):
    return [(token, math.log(p)) for token, p in pairs]


def test_logprobs_sum_spellings_and_leave_out_other_tokens():
    top = [
        *logs(("A", 0.4), (" a", 0.2), ("The", 0.2), ("\u2581B", 0.1), ("Tie", 0.1)),
        ("T", -9999),
    ]
    assert verdict_from_logprobs(top) == pytest.approx((0.75, 0.125, 0.125))


@pytest.mark.parametrize(
    "top",
    [
        [],
        logs(("A", 0.3), ("B", 0.3), ("The", 0.4)),
        logs(("A", 0.3), ("B", 0.1)),
        [("A", math.nan)],
    ],
)
def test_logprobs_that_are_mostly_not_labels_give_no_verdict(top):
    assert verdict_from_logprobs(top) is None


def test_a_score_from_logprobs_is_its_expectation():
    expectation = ScoreReader("logprobs").expectation
    assert expectation(logs(("8", 0.6), ("4", 0.2), ("The", 0.2))) == pytest.approx((7,))
    assert expectation(logs(("The", 0.4), ("8", 0.3), ("7", 0.3))) is None
    assert expectation(logs(("8", 0.3), ("The", 0.25))) is None


def test_a_first_token_that_only_looks_like_a_label_is_no_vote():
    read, top = VerdictReader("logprobs").read, '[["A", -0.01]]'
    assert read(Reply("truncated", "A fair comparison must", top)) == "unparsed"
    assert read(Reply("truncated", "A is better,", top)) == (1, 0, 0)
