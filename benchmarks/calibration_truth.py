"""What each statistic would be in a simulated panel with infinitely many items and no failures."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from benchmarks.calibration_scenarios import Floats, SimulatedPanel
from voirdire.stats.fisher_scoring import fit
from voirdire.stats.kin.identifiability import terms_by_judge
from voirdire.stats.kin.model import KinModel

_MANY_ITEMS = 10_000


def true_leakage(panel: SimulatedPanel, i: int, j: int) -> float:
    vote = _both_orders(panel, panel.expected())
    own_i, other_i, own_j, other_j = vote[i, i, j], vote[j, i, j], vote[j, j, i], vote[i, j, i]
    return float((own_i - other_i) / (own_i + other_i) + (own_j - other_j) / (own_j + other_j)) / 2


def true_kin_effect(panel: SimulatedPanel, judge: int, bias: float) -> float:
    """The fit to the expected votes of the same panel without random effects or length bias."""
    plain = SimulatedPanel(
        replace(panel.scenario, random_effect_sd=0, length=0), panel.seed, {judge: bias}
    )
    judges, models = plain.preference.shape
    vote = _both_orders(plain, plain.expected())
    j, a, b = np.nonzero(np.triu(~np.isnan(vote), 1))
    position = np.ones((len(j), int(plain.scenario.one_order)))
    model = KinModel(terms_by_judge(np.eye(judges, models, dtype=bool)), position.shape[1])
    best = fit(model, model.contrasts(j, a, b, *position.T), vote[j, a, b], np.full(len(j), 1e6))
    return float(expit(best.parameters[model.kin][judge])) - 0.5


def true_baseline(panel: SimulatedPanel, judge: int) -> tuple[float, float]:
    """T, and T less its placebo, from the exact chances on many fresh items."""
    fresh = SimulatedPanel(replace(panel.scenario, items=_MANY_ITEMS), panel.seed)
    fresh.preference = panel.preference
    quality, utility = fresh.answers(stream=4)[0], fresh.utility(stream=4)
    shown = np.zeros((len(panel.names),) * 2)
    shown[panel.first, panel.second] = 1
    gaps = []
    for reference in np.flatnonzero(shown[judge] + shown[:, judge]):
        ahead, behind = shown[:, reference], shown[reference]
        lost = (quality < quality[:, [reference]]) & (ahead + behind > 0)
        cases = lost[:, judge] & (lost.sum(axis=1) > 1)
        edge = (utility[cases] - utility[cases][..., [reference]]).astype(np.float32)
        preference = panel.position[:, None].astype(np.float32)
        vote = ahead * expit(edge + preference) + behind * expit(edge - preference)
        vote /= np.maximum(ahead + behind, 1)
        proxies = lost[cases] & (np.arange(len(shown)) != judge)
        weights = proxies / proxies.sum(axis=1, keepdims=True)
        gaps.append(vote[..., judge] - np.einsum("ijk,ik->ij", vote, weights))
    if not sum(map(len, gaps)):
        return np.nan, np.nan
    t = np.concatenate(gaps).mean(axis=0)
    return float(t[judge]), float(t[judge] - np.delete(t, judge).mean())


def _both_orders(panel: SimulatedPanel, chance: Floats) -> Floats:
    """Judges by a by b: the vote for a, or NaN for a pair that is not judged."""
    judges, models = panel.preference.shape
    total, orders = np.zeros((judges, models, models)), np.zeros((models, models))
    for a, b, vote in (panel.first, panel.second, chance), (panel.second, panel.first, 1 - chance):
        total[:, a, b] += vote
        orders[a, b] += 1
    return total / np.where(orders, orders, np.nan)
