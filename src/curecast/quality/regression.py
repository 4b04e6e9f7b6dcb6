"""One Bayesian regression of log strength, behind drift, its causes, lab bias and the review.

Each cell has a free baseline. All plants share the effects of the inputs. Each plant has its own
steps, and a random walk for what wanders between them.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from curecast.arrays import Flags, Floats
from curecast.quality.inputs import LAB, UNEXPLAINED, Input
from curecast.quality.series import Series

MONTH_DAYS, MAX_KNOTS, STEP_SD, USUAL_SCATTER, MIN_SCATTER = 30, 30, 0.3, 0.07, 0.005


class Alarm(NamedTuple):
    """A shift that `began` with one day's batches, and was `raised` by a test of a later day's."""

    raised: float
    cast: float
    began: float
    direction: int
    age: float


class Step(NamedTuple):
    """A change in log strength from one day on: in a whole plant, or in one mix or lab of it.

    At a `handover`, another lab began to do much of the testing.
    """

    began: float
    size: float = 0.0
    confirmed: bool = True
    alarm: Alarm | None = None
    mix: str | None = None
    lab: str | None = None
    handover: bool = False

    def scope(self, series: Series) -> Flags:
        """The batches that it concerns, before or after."""
        if self.lab is not None:
            return series.lab == self.lab
        return np.ones(len(series.row), bool) if self.mix is None else series.mix == self.mix


class PlantRegression:
    """One plant's fit. Between its steps, it wanders by the likeliest of `walk_sds` a month.

    Attributes:
        inputs: The columns of `x`: the series', then the plant's steps and the stages of its walk.
        centred: `x`, less the mean of each batch's cell.
        system: The normal equations, with their right-hand side as last column.
    """

    def __init__(self, series: Series, steps: list[Step], walk_sds: Sequence[float]) -> None:
        self.steps, day, weight = steps, series.day, series.weight
        width = max(MONTH_DAYS, float(np.ptp(day)) / MAX_KNOTS)
        knots = np.arange(day[-1] - width, day[0] - width - 1, -width)
        own = [(UNEXPLAINED, s.mix or "") if s.lab is None else (LAB, s.lab) for s in steps]
        fixed = (*series.inputs, *(Input(cause, name, 0, STEP_SD) for cause, name in own))
        stepped = [step.scope(series) & (day >= step.began) for step in steps]
        walks = [Input(UNEXPLAINED, "", 0, sd * np.sqrt(width / MONTH_DAYS)) for sd in walk_sds]
        choices = [(*fixed, *[walk] * len(knots)) for walk in walks]
        self.x = np.column_stack([series.x, *stepped, ((day[:, None] - knots) / width).clip(0, 1)])
        self.series, self.centred = series, self.x - series.cell_means(self.x)
        value = series.value - series.cell_means(series.value)
        products = (self.centred.T * weight) @ np.column_stack([self.centred, value])
        # Batches' scatter is what a fit with a much weaker prior leaves.
        rough = np.linalg.solve(products[:, :-1] + 0.02**2 * _prior(choices[-1])[:, :-1], products)
        squares = weight @ (value - self.centred @ rough[:, -1]) ** 2 + 2 * USUAL_SCATTER**2
        free = np.count_nonzero(weight) - len(set(series.cell[weight > 0])) - np.trace(rough)
        self.scatter = max(float(squares / (max(free, 0) + 2)) ** 0.5, MIN_SCATTER)
        self.inputs = min(choices, key=partial(_deviance, products / self.scatter**2))
        self.system = products / self.scatter**2 + _prior(self.inputs)

    def solve(self) -> None:
        """Find the coefficients, and each batch's `fitted` value, `residual` and `lab_bias`."""
        self.covariance = np.linalg.inv(self.system[:, :-1])
        self.coefficients: Floats = self.covariance @ self.system[:, -1]
        self.fitted = self.series.cell_means(self.series.value) + self.centred @ self.coefficients
        self.residual, self.testing = self.series.value - self.fitted, self._testing()
        self.lab_bias = self.testing @ self.coefficients

    def of_cause(self, *causes: str) -> Flags:
        """Which inputs stand for one of these causes."""
        return np.array([column.cause in causes for column in self.inputs], dtype=bool)

    def named(self, *names: str) -> Flags:
        return np.array([column.name in names for column in self.inputs], dtype=bool)

    def estimate(self, contrast: Floats) -> tuple[Floats, Floats]:
        """The effect of one or more changes in the inputs, and its standard error."""
        variance = ((contrast @ self.covariance) * contrast).sum(axis=-1)
        return contrast @ self.coefficients, np.sqrt(np.maximum(variance, 0))

    def _testing(self) -> Floats:
        """The inputs by which each batch's lab differs from the plant's reference lab.

        That is the busiest lab of the first half of the record, unless most labs clearly disagree.
        """
        labs = self.of_cause(LAB)
        testing = self.x * labs
        labs[len(self.series.inputs) :] = False
        if (tests := self.series.weight @ testing * labs).any():
            half = len(self.x) // 2
            reference = (self.series.weight[:half] @ testing[:half] * labs + tests / 100).argmax()
            if len(used := np.flatnonzero(tests >= 5)) > 2:
                middle = used[np.argsort(self.coefficients[used])[(len(used) - 1) // 2]]
                gap, error = self.estimate(np.subtract(*np.eye(len(labs))[[middle, reference]]))
                reference = middle if abs(gap) > 3 * error else reference
            testing[:, reference] -= 1
        return testing


def pooled(fits: list[PlantRegression]) -> list[PlantRegression]:
    """Solve each new fit, with what the other plants say of the shared effects."""
    shared, evidence = len(inputs := fits[0].series.inputs), []
    common = [*range(shared), -1]
    for system in (fit.system for fit in fits):  # A plant's own inputs are integrated out.
        own = np.linalg.solve(system[shared:, shared:-1], system[shared:, common])
        evidence.append(system[:shared, common] - system[:shared, shared:-1] @ own - _prior(inputs))
    for fit, others in zip(fits, sum(evidence) - np.array(evidence), strict=True):
        fit.system[:shared, common] += others
        fit.solve()
    return fits


def _deviance(products: Floats, inputs: Sequence[Input]) -> float:
    matrix, right = (system := products + _prior(inputs))[:, :-1], system[:, -1]
    explained = right @ np.linalg.solve(matrix, right)
    return np.linalg.slogdet(matrix * [c.sd**2 for c in inputs]).logabsdet - explained


def _prior(inputs: Sequence[Input]) -> Floats:
    precision = np.array([column.sd**-2 for column in inputs])
    return np.column_stack([np.diag(precision), precision * [column.mean for column in inputs]])
