"""The marginal likelihood, its gradient, and held-out residuals, all from one factorisation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from curecast.arrays import Floats, Ints, members


@dataclass(frozen=True)
class Cholesky:
    """Targets `y` (n,) under a zero-mean Gaussian with covariance K = `factor` `factor`ᵀ."""

    factor: Floats
    y: Floats

    @classmethod
    def of(cls, covariance: Floats, y: Floats) -> "Cholesky":
        """Factorise `covariance`, overwriting it."""
        factor, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("The covariance is not positive definite")
        return cls(factor, y)

    def solve(self, right: Floats) -> Floats:
        """K⁻¹ `right`."""
        return lapack.dpotrs(self.factor, right, lower=True)[0]

    @cached_property
    def alpha(self) -> Floats:
        """K⁻¹ y."""
        return self.solve(self.y)

    @cached_property
    def inverse(self) -> Floats:
        """K⁻¹."""
        lower = lapack.dpotri(self.factor, lower=True)[0]
        inverse = lower.T + lower
        np.fill_diagonal(inverse, lower.diagonal())
        return inverse

    def loss(self) -> float:
        """The negative log marginal likelihood."""
        log_determinant = 2 * np.log(self.factor.diagonal()).sum()
        return float(self.y @ self.alpha + log_determinant + len(self.y) * np.log(2 * np.pi)) / 2

    def weights(self) -> Floats:
        """W such that the loss changes by Σ W∘dK: (K⁻¹ − ααᵀ) / 2."""
        weights = np.multiply.outer(-self.alpha, self.alpha)
        weights += self.inverse
        weights *= 0.5
        return weights

    def held_out(self, groups: Ints) -> tuple[Floats, Floats]:
        """Each target's residual and its variance when its whole group is left out of the fit."""
        residual, variance = np.empty(len(self.y)), np.empty(len(self.y))
        for rows in members(groups):
            covariance = np.linalg.inv(self.inverse[rows[:, :, None], rows[:, None, :]])
            residual[rows] = np.einsum("gij,gj->gi", covariance, self.alpha[rows])
            variance[rows] = np.einsum("gii->gi", covariance)
        return residual, variance
