import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import CHRF

from voirdire.stats.diversity import chrf, diverse_subset, is_degenerate, nearest, type_token_ratio

TEXTS = st.lists(st.text("ab c\n\u732b\U0001f600", max_size=30), min_size=1, max_size=12)


@given(TEXTS, TEXTS)
@pytest.mark.slow
def test_chrf_equals_sacrebleu(hypotheses, references):
    slow = [[CHRF().sentence_score(h, [r]).score / 100 for r in references] for h in hypotheses]
    assert chrf(hypotheses, references) == pytest.approx(np.array(slow), abs=1e-6)


def test_the_nearest_five_leave_out_the_text_itself():
    similarity = np.tile(np.arange(8.0), (8, 1))
    assert nearest(similarity, within=True)[[0, 7]].tolist() == [5, 4]
    assert nearest(similarity[:2, :2], within=True).tolist() == [1, 0]
    assert np.isnan(nearest(similarity[:1, :1], within=True)).all()


def test_a_diverse_subset_takes_one_of_each_kind_and_degenerate_texts_last():
    texts = ["the cat sat", "the cat sat.", "the cat sat!", "quick brown fox", "zzz", "lumpy gravy"]
    avoid = np.array([text == "zzz" for text in texts])
    picks = diverse_subset(chrf(texts, texts), 3, avoid)
    assert (picks[0] < 3, picks[1:].tolist()) == (True, [3, 5])


def test_words():
    assert type_token_ratio(["The cat, the dog.", "A cat"]) == 4 / 6
    assert type_token_ratio(["\u732b\u732b\u72ac\u72ac"]) == 0.5
    assert type_token_ratio([" "]) is None
    assert [is_degenerate("one two three four " * n) for n in (0, 10, 11)] == [False, False, True]
