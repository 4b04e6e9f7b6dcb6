"""A batch's strength curve: updated from its own results, widened, and held from falling.

The first axis of every array is the batch.
"""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from curecast.arrays import Floats, Ints
from curecast.model.default.rows import AGE, SITE_CURED, STRENGTH
from curecast.model.predictive import Predictive

KNOTS = np.array([0.02, 0.25, 0.5, 1, 2, 3, 5, 7, 14, 28, 56, 91, 180, 365, 36500])
ANCHOR_DAYS = 28.0
WEAKEST_MPA = 0.05
# Held-out errors have heavier tails than a normal distribution.
TAIL_DOF = 6.0
# A batch's latest result may lie this many standard deviations low by chance, or through the lab's
# own curve. Whatever it lacks beyond that is the batch's, and stays with it in proportion.
CHANCE_DEVIATES = 3.5

Moments: TypeAlias = tuple[Floats, Floats, Floats]


def rooted(mean: Floats, variance: Floats) -> Predictive:
    """A distribution of this mean and about this variance, which leans upward as results do."""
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


def leave_out(mean: Floats, shared: Floats, own: Floats, fitted: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance of each batch's last rows, had its first rows not been fitted on.

    `mean` (batches, rows) and `shared` are the shared terms' posterior, `own` is the prior
    covariance of the batch's own term plus noise, and `fitted` (batches, k) the first rows' values.
    """
    k = fitted.shape[1]
    covariance = shared[:, k:, k:] + own[:, k:, k:]
    if not k:
        return mean, covariance
    weights = np.linalg.solve(own[:, :k, :k] - shared[:, :k, :k], shared[:, :k, k:]).mT
    pulled = weights @ (fitted - mean[:, :k])[:, :, None]
    return mean[:, k:] - pulled[:, :, 0], covariance + weights @ shared[:, :k, k:]


def condition(mean: Floats, joint: Floats, shown: Floats, ages: Floats) -> Moments:
    """Update the last rows, at `ages`, from the first: the tests `shown`, in order of age.

    Returns their mean and covariance, and the sum of the squared standardised residuals.
    """
    if not (k := shown.shape[1]):
        return mean, joint, np.zeros((len(mean), 1))
    among, cross = joint[:, :k, :k], joint[:, k:, :k]
    gains, residual = nonnegative_gains(among, cross), shown[:, :, STRENGTH] - mean[:, :k]
    after = mean[:, k:] + (gains @ residual[:, :, None])[:, :, 0]
    covariance = joint[:, k:, k:] + gains @ (among @ gains.mT - cross.mT) - cross @ gains.mT
    squares = residual[:, None] @ np.linalg.solve(among, residual[:, :, None])

    tank = shown[:, :, SITE_CURED] == 0
    last = np.arange(len(mean)), k - 1 - tank[:, ::-1].argmax(axis=1)
    lacking = -residual[last] - CHANCE_DEVIATES * np.sqrt(among[*last, last[1]])
    proportion = mean[:, k:] / np.maximum(mean[last], 1)[:, None]
    kept = np.maximum(proportion - gains.sum(axis=2), 0) * (ages > shown[*last, AGE, None])
    return after - (np.maximum(lacking, 0) * tank[last])[:, None] * kept, covariance, squares[:, 0]


def nonnegative_gains(among: Floats, cross: Floats) -> Floats:
    """The weights (batches, targets, k) of k results in the forecast of each target.

    `among` (batches, k, k) is their covariance, and `cross` (batches, targets, k) that with the
    targets. A result whose best weight is negative is dropped, and the rest solved again.
    """
    gains = np.linalg.solve(among, cross.mT).mT
    kept = np.ones(gains.shape, dtype=bool)
    while len(again := np.argwhere((gains < 0).any(axis=2))):
        batch, target = again.T
        kept[batch, target] = keep = kept[batch, target] & (gains[batch, target] >= 0)
        reduced = np.where(keep[:, :, None] & keep[:, None], among[batch], np.eye(keep.shape[1]))
        solved = np.linalg.solve(reduced, (cross[batch, target] * keep)[:, :, None])
        gains[batch, target] = solved[:, :, 0] * keep
    return gains


def widening(ranges: Mapping[str, float], finished: Ints | int, evidence: Floats) -> Floats:
    """The factor on a forecast's variance, by the `ranges` of `prior.toml`.

    Args:
        finished: The number of finished batches that the model learned from.
        evidence: Four arrays: the number of the batch's own results; the sum of their squared
            standardised residuals; the forecast over the law's strength, on which the variances
            rest; and its recipe's gaps.
    """
    count, squares, ratio, gaps = evidence
    many, few, none = (
        np.where(count > 0, ranges[f"{n}.early"], ranges[n]) for n in ("many", "few", "none")
    )
    none = none + (count > 0) * gaps * (ranges["none.early.no_recipe"] - none)
    base = np.where(finished, many + few / (finished + 10), none)
    # A batch that has departed from its forecast already is likelier to do so again.
    scatter = (ranges["results"] * base + squares) / (ranges["results"] + count)
    return scatter * ratio.clip(0.3, 3) ** ranges["power"]
