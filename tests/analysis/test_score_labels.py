"""Labels on single responses that are not a random sample, or do not fit the scores."""

import pandas as pd
import pytest

from tests.analysis.inputs import only
from tests.analysis.rubrics import CRITERIA, analyze, by_item, quoted, sample, simulate, slow_ppi


class TestLabelsThatAreNotRandom:
    scores, truth = simulate({"bot": 0.7}, items=2000, judges={"j": (0.3, 0.1)})
    passed = scores.score == 1
    labels = pd.concat([truth[~passed][:150], truth[passed][:100]])

    def test_those_picked_by_the_verdict_are_weighted(self):
        report, share = (
            analyze(self.scores, self.labels.assign(picked="By judge")),
            self.passed.mean(),
        )
        of_fails, of_passes = self.labels.score[:150].mean(), self.labels.score[150:].mean()
        row, true_rate = quoted(report, "bot"), share * of_passes + (1 - share) * of_fails
        assert (row.value, row.sample) == (pytest.approx(true_rate), "by_judge")
        false_pass = only(report.error_rates, model=None, kind="false_pass")
        assert false_pass.value == pytest.approx(share * (1 - of_passes) / (1 - true_rate))
        assert (false_pass.low < 0.3 < false_pass.high, report.warnings[1:]) == (True, [])

    def test_unmarked_they_give_no_figure_unless_said_to_be_random(self):
        report = analyze(self.scores, self.labels)
        assert {row.value for row in [*report.corrected_scores, *report.error_rates]} == {None}
        assert "`by_judge`" in report.warnings[-1]
        assert "do not look like a random sample" in quoted(report, "bot").reason
        assert (
            quoted(analyze(self.scores, self.labels.assign(picked="random")), "bot").sample
            == "random"
        )

    def test_only_the_judges_fails_give_no_figure(self):
        report = analyze(self.scores, self.labels[:150].assign(picked="by_judge"))
        assert quoted(report, "bot").value is None
        assert "some that it passed" in report.warnings[-1]

    def test_any_other_mark_sets_them_aside(self):
        random, wrong = sample(self.truth), self.truth[self.truth.score != self.scores.score][:20]
        report = analyze(self.scores, [random, wrong.assign(picked="complaint")])
        assert report.corrected_scores == analyze(self.scores, random).corrected_scores
        assert report.warnings[-1].startswith("Set aside, since `picked` is 'complaint': 20 labels")


class TestLabelsThatDoNotFit:
    scores, truth = simulate({"bot": 0.7}, criteria=CRITERIA)
    labels = sample(truth)

    @pytest.mark.parametrize(
        ("change_scores", "change_labels", "words"),
        [
            (lambda s: s, lambda s: 1 + 4 * s, "they run from 1 to 5, and its scores from 0 to 1"),
            (lambda s: 1 + 8 * s, lambda s: s, "they run from 0 to 1, and its scores from 1 to 9"),
            (lambda s: 2 + 8 * s, lambda s: 1 + 4 * s, "and its scores from 2 to 10"),
            (lambda s: s, lambda s: s.mask(s.index == 0, 11), "The label of bot on item '1' is 11"),
        ],
    )
    def test_another_scale(self, change_scores, change_labels, words):
        scores = self.scores.assign(score=change_scores(self.scores.score))
        labels = self.labels.assign(score=change_labels(self.labels.score))
        report = analyze(scores, labels)
        assert quoted(report, "bot").value is None
        assert any(words.replace("'1'", f"'{labels.item[0]}'") in each for each in report.warnings)

    def test_a_criterion_that_only_one_table_has(self):
        report = analyze(self.scores, self.labels.replace({"polite": "Polite"}))
        assert report.warnings[-2:] == [
            "Not used, since the criterion 'Polite' is in the labels and not in the scores: 100 "
            "labels. Did you mean 'polite'? To join two names, add --column criterion.NAME=OTHER.",
            "The criterion 'polite' is in the scores and not in the labels, so it is not "
            "corrected, and nor is an overall score that it counts towards.",
        ]
        assert [quoted(report, "bot", c).value is None for c in (None, "polite", "safe")] == [
            1,
            1,
            0,
        ]
        assert "no labels" not in report.headline

    def test_labels_that_match_no_response(self):
        strays = [self.labels[:3].assign(item="x"), self.labels[:2].assign(model="Bot 2")]
        report = analyze(self.scores, [self.labels, *strays])
        assert report.corrected_scores == analyze(self.scores, self.labels).corrected_scores
        assert "no judge rated 'Bot 2': 2 labels" in report.warnings[-2]
        assert "match no response that has a verdict: 3 labels" in report.warnings[-1]
        assert "item 'x'" in report.warnings[-1]

    def test_an_overall_label_is_set_against_passing_every_criterion(self):
        overall = by_item(self.labels, "bot", how="min")
        report = analyze(self.scores, overall.reset_index(), model="bot")
        raw, row = by_item(self.scores, "bot", how="min"), quoted(report, "bot")
        assert (row.value, row.raw) == pytest.approx((slow_ppi(raw, overall), raw.mean()))
        assert "the labels have none" in report.warnings[-1]

    def test_an_overall_score_is_set_against_the_mean_of_the_labels(self):
        raw = by_item(self.scores, "bot")
        report = analyze(raw.reset_index(), self.labels, model="bot", judge="j")
        assert quoted(report, "bot").value == pytest.approx(
            slow_ppi(raw, by_item(self.labels, "bot"))
        )
        assert "the scores have none" in report.warnings[-1]
