"""The exact posterior: one Cholesky factor of all rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from curecast.arrays import Floats
from curecast.gp.likelihood import Cholesky
from curecast.gp.terms import Kernel, within_runs
from curecast.gp.threads import serial_blas
from curecast.storable import storable

STRIP = 128


@storable("gp.exact")
@dataclass(frozen=True)
class Exact:
    """What rows `y`, with zero mean and a scaled `kernel`, say about the kernel's shared terms.

    The factor is made when first needed, so that a model file need not hold it.
    """

    kernel: Kernel
    y: Floats

    @cached_property
    def _solved(self) -> tuple[Floats, Callable[[Floats], Floats]]:
        if not len(self.y):
            return self.y, np.copy
        with serial_blas():
            covariance = self.kernel.shared_covariance(self.kernel)
            self.kernel.own.add_covariance(self.kernel.own, covariance)
            covariance[np.diag_indices(len(self.y))] += self.kernel.noise_variance
            cholesky = Cholesky.of(covariance, self.y)
            return cholesky.alpha, whitener(cholesky.factor)

    def mean(self, query: Kernel) -> Floats:
        return query.shared_covariance(self.kernel) @ self._solved[0]

    def within(self, query: Kernel, width: int) -> tuple[Floats, Floats, Floats]:
        (alpha, whiten), (shared, own) = self._solved, query.within(width)
        distinct, back = query.distinct() if min(own.shape) > 1 else (query, slice(None))
        cross = distinct.shared_covariance(self.kernel)
        explained = within_runs(whiten(cross)[back], width)
        return (cross @ alpha)[back].reshape(-1, width), shared - explained, own

    def between(self, query: Kernel) -> Floats:
        explained = self._solved[1](query.shared_covariance(self.kernel))
        return query.shared_covariance(query) - explained @ explained.T


def whitener(factor: Floats) -> Callable[[Floats], Floats]:
    """The function rows ↦ rows @ L⁻ᵀ, for a lower triangular L.

    Products with strips of L⁻¹ skip its zero half. They are quicker than a triangular solve, and
    unlike SciPy's they let other threads run.
    """
    inverse = lapack.dtrtri(factor, lower=True)[0]
    ends = range(STRIP, len(factor) + STRIP, STRIP)
    strips = [inverse[end - STRIP : end, :end].T.copy() for end in ends]
    return lambda rows: np.hstack([rows[:, : len(strip)] @ strip for strip in strips])
