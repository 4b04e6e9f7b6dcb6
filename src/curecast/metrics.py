"""Scores of forecasts against measured results. Every argument has one entry per result.

>>> rmse([30, 40], [33, 44]) ** 2
12.5
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from curecast.arrays import Floats
from curecast.errors import InputError

TYPICAL_TEST_SHARE = 0.03 / 3**0.5
"""A result's standard error as a share of it: the mean of three specimens that scatter by 3%."""


def r2(measured: ArrayLike, predicted: ArrayLike) -> float:
    """The share of the results' variance that is explained. NaN if they are all equal."""
    y, mean = _paired(measured, predicted)
    return float(1 - np.mean((y - mean) ** 2) / y.var()) if np.ptp(y) else np.nan


def pearson_r(measured: ArrayLike, predicted: ArrayLike) -> float:
    """Pearson's correlation, which is blind to bias and scale. NaN if either is constant."""
    y, mean = _paired(measured, predicted)
    return float(np.corrcoef(y, mean)[0, 1]) if np.ptp(y) and np.ptp(mean) else np.nan


def rmse(measured: ArrayLike, predicted: ArrayLike) -> float:
    """The root mean square error."""
    y, mean = _paired(measured, predicted)
    return float(np.sqrt(np.mean((y - mean) ** 2)))


def mae(measured: ArrayLike, predicted: ArrayLike) -> float:
    """The mean absolute error."""
    y, mean = _paired(measured, predicted)
    return float(np.mean(np.abs(y - mean)))


def mean_percentage_error(measured: ArrayLike, predicted: ArrayLike) -> float:
    """The mean of 100 (predicted − measured) / measured. Positive means forecasts run high.

    A result of zero has no percentage error, and is left out.
    """
    errors = _percentage_errors(measured, predicted)
    return float(errors.mean()) if len(errors) else np.nan


def max_percentage_error(measured: ArrayLike, predicted: ArrayLike) -> float:
    """The greatest signed percentage error: the worst over-prediction, which is the unsafe side."""
    errors = _percentage_errors(measured, predicted)
    return float(errors.max()) if len(errors) else np.nan


def coverage(measured: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> float:
    """The share of results inside their range, ends included."""
    y, low, high = _paired(measured, lower, upper)
    return float(np.mean((low <= y) & (y <= high)))


def crps(measured: ArrayLike, predicted: ArrayLike, sd: ArrayLike) -> float:
    """The mean continuous ranked probability score of normal forecasts, in the results' unit.

    It rewards accuracy and an honest spread together, and is the MAE when `sd` is zero.
    """
    y, mean, spread = _paired(measured, predicted, sd)
    z = _deviates(y - mean, spread)
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    scores = (y - mean) * (2 * special.ndtr(z) - 1) + spread * (2 * density - 1 / np.sqrt(np.pi))
    return float(scores.mean())


def experimental_sd(measured: ArrayLike, specimen_sd: ArrayLike, count: ArrayLike) -> Floats:
    """Each result's standard error: from its `count` specimens, or else 3% of it over √3.

    `specimen_sd` is the standard deviation between a result's specimens, NaN where unknown.
    """
    y, between, specimens = _paired(measured, specimen_sd, count)
    return np.where(np.isnan(between), TYPICAL_TEST_SHARE * y, between / np.sqrt(specimens))


def gamma(
    measured: ArrayLike,
    predicted: ArrayLike,
    sd: ArrayLike,
    experimental: ArrayLike | None = None,
) -> float:
    """Γ of Zviazhynski and others (2025): 0 when the uncertainties are honest, 1 at worst.

    Errors are divided by the model's `sd` and the `experimental` one in quadrature, and counted in
    about √N bins of equal normal probability. `experimental` defaults to 3% of the result over √3;
    pass 0 if `sd` holds the test noise already.
    """
    if experimental is None:
        experimental = experimental_sd(measured, specimen_sd=np.nan, count=1)
    y, mean, spread, noise = _paired(measured, predicted, sd, experimental)
    z = _deviates(y - mean, np.hypot(spread, noise))
    if np.isnan(z).any():
        return np.nan
    bins = max(2, round(len(y) ** 0.5))
    edges = special.ndtri(np.arange(1, bins) / bins)
    shares = np.bincount(np.searchsorted(edges, z), minlength=bins) / len(y)
    return float(bins / (bins - 1) * np.abs(shares - 1 / bins).sum() / 2)


def alpha(
    measured: ArrayLike,
    predicted: ArrayLike,
    sd: ArrayLike,
    experimental: ArrayLike | None = None,
) -> float:
    """α = R² − Γ/2: accuracy and honesty in one figure, 1 at best."""
    return r2(measured, predicted) - gamma(measured, predicted, sd, experimental) / 2


def _paired(measured: ArrayLike, *others: ArrayLike) -> list[Floats]:
    """The arguments as arrays of one length. A single number stands for every result."""
    y = np.asarray(measured, dtype=float)
    if y.ndim != 1 or not len(y):
        raise InputError(f"Give the measured results as a flat, non-empty list, not {y.shape}.")
    arrays = [np.asarray(other, dtype=float) for other in others]
    for array in arrays:
        if array.shape not in ((), y.shape):
            raise InputError(f"Give one value for each of the {len(y)} results, not {array.shape}.")
    return [y, *(np.broadcast_to(array, y.shape) for array in arrays)]


def _percentage_errors(measured: ArrayLike, predicted: ArrayLike) -> Floats:
    y, mean = _paired(measured, predicted)
    return 100 * (mean[y != 0] / y[y != 0] - 1)


def _deviates(errors: Floats, sd: Floats) -> Floats:
    if (sd < 0).any():
        raise InputError("A standard deviation cannot be negative.")
    return errors / np.maximum(sd, 1e-100)
