"""Updating a batch's forecast from its own results. The first axis of every array is the batch."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from curecast.arrays import Floats, Ints
from curecast.model.default.rows import AGE, SITE_CURED, STRENGTH

# A batch's latest result may lie this many standard deviations low by chance, or through the lab's
# own curve. Whatever it lacks beyond that is the batch's, and stays with it in proportion.
CHANCE_DEVIATES = 3.5

Moments: TypeAlias = tuple[Floats, Floats, Floats]


def leave_out(mean: Floats, shared: Floats, own: Floats, fitted: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance of each batch's last rows, had its first rows not been fitted on.

    Args:
        mean, shared: (batches, rows) and (batches, rows, rows), the shared terms' posterior.
        own: The prior covariance of the batch's own term, plus noise.
        fitted: (batches, k), the values of the first k rows.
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
