"""A strength curve that never falls, through forecasts at fixed ages."""

import numpy as np

from curecast.arrays import Floats
from curecast.model.predictive import Predictive

KNOTS = np.array([0.02, 0.25, 0.5, 1, 2, 3, 5, 7, 14, 28, 56, 91, 180, 365, 36500])
ANCHOR_DAYS = 28.0
WEAKEST_MPA = 0.05
# Held-out errors have heavier tails than a normal distribution.
TAIL_DOF = 6.0


def rooted(mean: Floats, variance: Floats) -> Predictive:
    """A distribution with this mean and about this variance, whose root is symmetric.

    It is never negative, and leans upward as real results do.
    """
    scale = np.minimum(np.sqrt(variance / mean) / 2, 0.8 * np.sqrt(mean))
    return Predictive(np.sqrt(mean - scale**2), scale, rooted=True, dof=TAIL_DOF)


class Curve:
    """Interpolation in log age from `knots` to the ages that were asked for.

    The mean is held from falling by working outward from 28 days. So only the knots between there
    and an age are needed, and a forecast does not depend on which other ages were asked for.
    """

    def __init__(self, ages: Floats) -> None:
        days = np.asarray(ages, dtype=float).clip(KNOTS[0], KNOTS[-1])
        first = np.searchsorted(KNOTS, min(days.min(), ANCHOR_DAYS), side="right") - 1
        self.knots = KNOTS[first : np.searchsorted(KNOTS, max(days.max(), ANCHOR_DAYS)) + 1]
        places = np.interp(np.log(days), np.log(self.knots), np.arange(len(self.knots)))
        self.blend = np.maximum(1 - np.abs(places[:, None] - np.arange(len(self.knots))), 0)

    def mean(self, at_knots: Floats) -> Floats:
        """(batches, knots) to (batches, ages)."""
        mean, anchor = np.maximum(at_knots, WEAKEST_MPA), np.searchsorted(self.knots, ANCHOR_DAYS)
        mean[:, anchor:] = np.maximum.accumulate(mean[:, anchor:], axis=1)
        mean[:, anchor::-1] = np.minimum.accumulate(mean[:, anchor::-1], axis=1)
        # Rises are added up, so that rounding cannot make a level stretch fall.
        reached = np.cumsum(self.blend[:, :0:-1], axis=1)[:, ::-1]
        return mean[:, :1] + np.diff(mean, axis=1) @ reached.T

    def variance(self, covariance: Floats, noise: Floats) -> Floats:
        """The variance of a result at each age, from the curve's covariance and the test noise."""
        return (self.blend @ covariance * self.blend).sum(axis=2) + noise @ self.blend.T
