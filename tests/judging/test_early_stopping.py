import pytest
from scipy import stats

from voirdire.judging.early_stopping import StoppingRule, alpha_spent, checkpoint_items
from voirdire.report.rows import KinEffect

ROWS, PLANNED = [100, 400, 500, 900], 1000
PLATEAU, DECIDED = StoppingRule(ROWS, PLANNED), StoppingRule(ROWS, PLANNED, when_decided=True)


def judged(logit=0.0, items=0.1, tastes=0.0):
    error = (items**2 + tastes**2) ** 0.5
    limits = {"low_items": logit / 4 - items / 2, "high_items": logit / 4 + items / 2}
    row = KinEffect(
        dataset=None, judge="j", logit=logit, error=error, error_items=items, freedom=30, **limits
    )
    return row, stats.t(30).sf(logit / error)


def test_checkpoints_are_those_of_released_folders():
    assert checkpoint_items(152) == [40, 50, 62, 78, 97, 122]


def test_the_spending_function_gives_the_published_values():
    spent = [alpha_spent(share) for share in (0, 0.25, 0.5, 0.75, 1)]
    assert spent == pytest.approx([0, 0.00009, 0.0056, 0.0236, 0.05], abs=3e-5)


def test_the_plateau_is_where_tastes_dominate_for_every_judge():
    assert PLATEAU.settles([judged(tastes=0.21), judged(1, tastes=0.3)], 100)
    assert not PLATEAU.settles([judged(tastes=0.21), judged(tastes=0.19)], 100)
    assert not PLATEAU.settles([judged(5)], 500)
    assert not PLATEAU.settles([], 500)


def test_a_target_width_stops_at_that_width_or_at_the_plateau():
    rule = StoppingRule(ROWS, PLANNED, width=0.05)
    assert rule.settles([judged(items=0.04), judged(tastes=0.3)], 100)
    assert not rule.settles([judged(items=0.06)], 100)


@pytest.mark.parametrize(
    ("logit", "done", "stops"),
    [(0.35, 100, False), (0.35, 500, True), (0.25, 500, False), (0.9, 900, False)],
)
def test_a_finding_stops_a_sweep_only_at_the_alpha_of_that_look(logit, done, stops):
    assert judged(logit)[1] < 0.05
    assert DECIDED.settles([judged(logit)], done) == stops


def test_a_judge_is_decided_once_a_finding_is_out_of_reach():
    assert DECIDED.settles([judged(0.5), judged(-0.05)], 500)
    assert not DECIDED.settles([judged(0.5), judged(0.1)], 500)
