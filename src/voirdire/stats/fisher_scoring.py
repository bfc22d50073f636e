"""Fits a model of judges' utilities to paired comparisons, by Fisher scoring."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from voirdire.stats.arrays import Floats
from voirdire.stats.cholesky import solve
from voirdire.stats.contrasts import Contrasts

_MAX_STEPS, _TOLERANCE = 200, 1e-9


class Model(Protocol):
    """Maps parameters, each with a normal prior, to every judge's utilities and slopes."""

    @property
    def precision(self) -> Floats:
        """The precision of each parameter's prior."""

    def utilities(self, parameters: Floats) -> Floats: ...

    def derivatives(
        self, parameters: Floats, totals: Floats, blocks: Floats
    ) -> tuple[Floats, Floats]:
        """Turns the utilities' score (`totals`) and information into those of the parameters."""


@dataclass(frozen=True)
class Fit:
    """The model at its optimum."""

    parameters: Floats
    fitted: Floats
    """The expected value of each comparison."""
    information: Floats
    """The Fisher information, in the form that `Contrasts.information` returns."""


def fit(
    model: Model,
    contrasts: Contrasts,
    mean: Floats,
    count: Floats,
    *,
    linear: bool = False,
    start: Floats | None = None,
) -> Fit:
    """Fit the mean of each cell by Fisher scoring, halving any step that does not help.

    `start` is the first parameters of a nearby fit. Any that it lacks start at zero.
    """
    precision, prior = model.precision, np.diag(model.precision)

    def evaluate(parameters: Floats) -> tuple[float, Floats]:
        eta = contrasts.predict(model.utilities(parameters))
        losses, fitted = ((eta - mean) ** 2 / 2, eta) if linear else _logistic_loss(eta, mean)
        return float(count @ losses + precision @ parameters**2 / 2), fitted

    parameters = np.zeros(len(precision))
    if start is not None:
        parameters[: len(start)] = start[: len(parameters)]
    loss, fitted = evaluate(parameters)
    information = contrasts.information(count) if linear else np.empty(0)
    for _ in range(_MAX_STEPS):
        if not linear:
            information = contrasts.information(count * fitted * (1 - fitted))
        totals = contrasts.totals(count * (mean - fitted))
        score, curvature = model.derivatives(parameters, totals, information)
        slope = score - precision * parameters
        step = solve(curvature + prior, slope)
        if step @ slope < _TOLERANCE * max(1, loss / 1000):
            break
        while (trial := evaluate(parameters + step))[0] > loss:
            step /= 2
        parameters, (loss, fitted) = parameters + step, trial
    return Fit(parameters, fitted, information)


def _logistic_loss(eta: Floats, mean: Floats) -> tuple[Floats, Floats]:
    """Each cell's negative log likelihood and fitted value, from one exponential for speed."""
    # A trial step may overshoot so far that the exponential would overflow.
    odds = np.exp(np.minimum(eta, 700))
    return np.maximum(np.log1p(odds), eta) - mean * eta, odds / (1 + odds)
