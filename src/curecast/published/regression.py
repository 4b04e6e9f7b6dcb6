"""Plain Gaussian-process regression with explicit basis functions.

y = h(x)ᵀβ + f(x) + noise. β has a vague normal prior and is integrated out, so forecasts and
held-out residuals carry its uncertainty, and a basis may have more terms than there are rows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize

from curecast.arrays import Floats
from curecast.gp import kernels
from curecast.gp.likelihood import Cholesky
from curecast.storable import storable

BASES = ("none", "constant", "linear", "pure-quadratic")
MAX_ROWS = 3_000
# β's prior variance, and the least noise, in units of the targets' mean square and its root.
BASIS_VARIANCE, MIN_NOISE = 4.0, 1e-4
LENGTHS = (0.01, 1_000.0)
_ENTRIES_AT_ONCE = 2_000_000


@storable("gp.regression.settings")
@dataclass(frozen=True, eq=False)
class GpSettings:
    """A GP's kernel, one of `BASES`, and its hyperparameters for standardised inputs.

    `lengths` holds a length scale per input, or a single one that all share. `amplitude` and
    `noise` are standard deviations. `shape` is the rational quadratic's α.
    """

    profile: kernels.Profile
    basis: str
    lengths: Floats
    amplitude: float
    noise: float
    shape: float = 1.0

    @classmethod
    def first_guess(cls, profile: kernels.Profile, basis: str, x: Floats, y: Floats) -> Self:
        """Hyperparameters to start from, that depend on the data's size and spread alone."""
        lengths, spread = np.full(x.shape[1], x.shape[1] ** 0.5), max(y.std(), _size(y) / 100)
        return cls(profile, basis, lengths, _size(y) if basis == "none" else spread, spread / 4)


@storable("gp.regression")
@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """A GP conditioned on targets `y` (n,) at standardised inputs `x` (n, d)."""

    settings: GpSettings
    x: Floats
    y: Floats

    def __post_init__(self) -> None:
        if not len(self.x) == len(self.y) <= MAX_ROWS:
            raise ValueError("The inputs and targets do not fit together")

    @cached_property
    def cholesky(self) -> Cholesky:
        covariance = self._covariance(self.x)
        covariance.flat[:: len(self.y) + 1] += self.settings.noise**2
        return Cholesky.of(covariance, self.y)

    def predict(self, x: Floats) -> Floats:
        """The mean and variance of a result at `x` (m, d), noise included. Shape (2, m)."""
        s, parts = self.settings, []
        for part in np.array_split(x, 1 + len(x) * len(self.y) // _ENTRIES_AT_ONCE):
            cross = self._covariance(part)
            seen = solve_triangular(self.cholesky.factor, cross.T, lower=True, check_finite=False)
            prior = s.amplitude**2 + (_terms(s.basis, part, self.y) ** 2).sum(axis=1)
            left = np.maximum(prior - np.einsum("ij,ij->j", seen, seen), 0)
            parts.append([cross @ self.cholesky.alpha, left + s.noise**2])
        return np.hstack(parts)

    def _covariance(self, x: Floats) -> Floats:
        s = self.settings
        squares = kernels.squared_distances(x / s.lengths, self.x / s.lengths)
        covariance = s.amplitude**2 * kernels.correlation(s.profile, squares, s.shape)
        covariance += _terms(s.basis, x, self.y) @ _terms(s.basis, self.x, self.y).T
        return covariance


def likelihood(s: GpSettings, x: Floats, y: Floats, trend: Floats) -> tuple[float, Floats]:
    """The negative log marginal likelihood, where `trend` is the basis functions' covariance.

    The gradient is by the logarithms of the lengths, amplitude, noise and shape.
    """
    scaled = x / s.lengths
    squares = kernels.squared_distances(scaled, scaled)
    signal = s.amplitude**2 * kernels.correlation(s.profile, squares, s.shape)
    covariance = signal + trend
    covariance.flat[:: len(y) + 1] += s.noise**2
    cholesky = Cholesky.of(covariance, y)
    weights, by_shape = cholesky.weights(), 0.0
    if s.profile == "rational-quadratic":
        ratio = squares / (2 * s.shape)
        by_shape = s.shape * np.vdot(weights * signal, ratio / (1 + ratio) - np.log1p(ratio))
    sloped = kernels.slope(s.profile, squares, signal, s.shape) * weights
    by_length = kernels.length_gradient(scaled, sloped).reshape(len(s.lengths), -1).sum(axis=1)
    by_size = 2 * np.vdot(weights, signal), 2 * s.noise**2 * weights.trace()
    return cholesky.loss(), np.array([*by_length, *by_size, by_shape])


def maximise(
    start: GpSettings, x: Floats, y: Floats, tolerance: float = 1e-5, *, fit_noise: bool = False
) -> tuple[GaussianProcess, int]:
    """The likeliest GP that L-BFGS reaches from `start`, and how many likelihoods that took."""
    size, terms = np.log(_size(y)), _terms(start.basis, x, y)
    trend = terms @ terms.T
    noises = (size + np.log(MIN_NOISE), size) if fit_noise else (np.log(start.noise),) * 2
    bounds = [*[np.log(LENGTHS)] * len(start.lengths), (size - 7, size + 3), noises, (-5, 5)]
    low, high = np.array(bounds).T
    origin = np.log([*start.lengths, start.amplitude, start.noise, start.shape]).clip(low, high)

    def settings(logs: Floats) -> GpSettings:
        *lengths, amplitude, noise, shape = np.exp(logs).tolist()
        return GpSettings(start.profile, start.basis, np.array(lengths), amplitude, noise, shape)

    # L-BFGS's first step is as long as the gradient, and its tolerance is a share of the loss.
    # So it sees the change in the loss, on a scale where that step is at most 1.
    first, free = likelihood(settings(origin), x, y, trend), low < high
    scale = max(len(y), np.abs(first[1][free]).max())

    def scaled(logs: Floats) -> tuple[float, Floats]:
        try:
            found = first if (logs == origin).all() else likelihood(settings(logs), x, y, trend)
        except np.linalg.LinAlgError:
            return 1.0, np.zeros_like(logs)
        return (found[0] - first[0]) / scale, free * found[1] / scale

    options = {"ftol": tolerance * len(y) / scale, "gtol": 0, "maxfun": 100}
    best = minimize(scaled, origin, jac=True, bounds=bounds, options=options)
    return GaussianProcess(settings(best.x), x, y), best.nfev


def _terms(basis: str, x: Floats, y: Floats) -> Floats:
    """The basis functions at `x`, each times its coefficient's prior standard deviation."""
    powers = [x[:, :0], np.ones((len(x), 1)), x, x**2][: BASES.index(basis) + 1]
    return np.hstack(powers) * np.sqrt(BASIS_VARIANCE) * _size(y)


def _size(y: Floats) -> float:
    return float(np.sqrt(np.mean(y**2))) or 1.0
