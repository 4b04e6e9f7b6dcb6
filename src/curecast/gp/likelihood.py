"""The marginal likelihood, and the most probable hyperparameters by damped Newton steps on it.

For each log hyperparameter the gradient is one trace, Σ W∘dK. The curvature is the average
information, ½ (dK α)ᵀ K⁻¹ (dK α), which needs only the directions dK α.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from curecast.arrays import Floats, Ints, members
from curecast.gp import kernels
from curecast.gp.terms import Kernel, Products, Term, Values, powers

STRIP = 128
# Priors are Student's t in the logarithm, so that data unlike any seen before can overrule them.
PRIOR_DOF = 3.0
# Far from the optimum the likelihood is not quadratic: shorten steps where the slope is steep.
DAMPING, MAX_STEP = 0.3, 1.0
MIN_GAIN = 0.1

Derivatives: TypeAlias = Iterator[tuple[Products, Floats, Floats]]
"""For some products of hyperparameters: their names, gradient (p,) and directions (rows, p)."""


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


def whitener(factor: Floats) -> Callable[[Floats], Floats]:
    """The function rows ↦ rows @ L⁻ᵀ, for a lower triangular L.

    Products with strips of L⁻¹ skip its zero half. They are quicker than a triangular solve, and
    unlike SciPy's they let other threads run.
    """
    inverse = lapack.dtrtri(factor, lower=True)[0]
    ends = range(STRIP, len(factor) + STRIP, STRIP)
    strips = [inverse[end - STRIP : end, :end].T.copy() for end in ends]
    return partial(_times, strips)  # Unlike a lambda, it lets a model be pickled.


def _times(strips: list[Floats], rows: Floats) -> Floats:
    white = np.empty_like(rows)
    for strip in strips:
        end, width = strip.shape
        np.matmul(rows[:, :end], strip, out=white[:, end - width : end])
    return white


class Objective:
    """The negative log likelihood of `y`: `evaluate` it, then ask for the `derivatives` there."""

    def __init__(self, kernel: Kernel, y: Floats) -> None:
        self.y, self.names, self.extra_noise = y, kernel.names, kernel.extra_noise
        rows = np.arange(len(y))
        noise = replace(kernel.noise, sites=rows, groups=rows)
        self.parts = [_Part(term.merged()) for term in (*kernel.shared, kernel.own, noise)]

    def evaluate(self, logs: Floats) -> Cholesky:
        values = Values(dict(zip(self.names, np.exp(logs), strict=True)))
        covariance = np.diag(np.zeros(len(self.y)) + self.extra_noise)
        for part in self.parts:
            part.add_to(covariance, values)
        return Cholesky.of(covariance, self.y)

    def derivatives(self, cholesky: Cholesky) -> tuple[Floats, Floats]:
        """Gradient and curvature at the latest evaluation, which gave `cholesky`."""
        weights = cholesky.weights()
        found = [one for part in self.parts for one in part.derivatives(weights, cholesky.alpha)]
        products, slopes, directions = zip(*found, strict=True)
        table = powers(sum(products, ()))[1]
        white = blas.dtrsm(1.0, cholesky.factor, np.hstack(directions) @ table, lower=True)
        return np.concatenate(slopes) @ table, white.T @ white / 2


class _Part:
    """One term's share of the covariance. Of a block-diagonal one only the blocks are touched."""

    def __init__(self, plain: Term) -> None:
        self.plain, rows = plain, len(plain.sites)
        self.sites = plain.sites * (plain.points is not None or plain.groups is not None)
        self.by_site = sparse.csr_array((np.ones(rows), (self.sites, np.arange(rows))))
        self.blocks: list[tuple[Any, Any]] = [(..., ...)]
        if plain.points is None and plain.groups is not None:
            self.blocks = [(at, (at[:, :, None], at[:, None])) for at in members(self.sites)]

    def add_to(self, total: Floats, values: Values) -> None:
        term = self.term = self.plain.scaled(values)
        if term.points is not None:
            self.among = term.correlation(term)
            self.spread = self.among.take(self.sites, axis=1)[self.sites]
        for rows, square in self.blocks:
            self.product = term.loadings[rows] @ term.loadings[rows].mT.copy()
            total[square] += self.product if term.points is None else self.product * self.spread

    def derivatives(self, weights: Floats, alpha: Floats) -> Derivatives:
        loadings, tilts = self.term.loadings, self.plain.tilts
        traces = 2 * loadings
        masked = weights if self.term.points is None else weights * self.spread
        for rows, square in self.blocks:
            traces[rows] *= masked[square] @ loadings[rows]
        reached = self._times(alpha)
        yield self.plain.scales, traces.sum(axis=0), 2 * reached
        if tilts is not None:
            moved = [(self._times(t * alpha) + t[:, None] * reached).sum(axis=1) for t in tilts.T]
            yield self.plain.bases, traces.sum(axis=1) @ tilts, np.transpose(moved)
        if self.term.points is not None:
            yield self.plain.lengths, *self._by_length(self.term.points, weights, alpha)

    def _times(self, vector: Floats) -> Floats:
        """The covariance that each column of the loadings gives, times `vector`: (rows, q)."""
        summed = self.by_site @ (self.term.loadings * vector[:, None])
        spread = summed if self.term.points is None else self.among @ summed
        return self.term.loadings * spread[self.sites]

    def _by_length(self, points: Floats, weights: Floats, alpha: Floats) -> tuple[Floats, Floats]:
        loadings, squares = self.term.loadings, kernels.squared_distances(points, points)
        slope = kernels.slope(self.term.profile, squares, self.among)
        by_sites = self.by_site @ np.ascontiguousarray((self.by_site @ (self.product * weights)).T)
        # Σⱼ linksᵢⱼ (xᵢ − xⱼ)², expanded so that no rows × sites × d array is made.
        links = loadings @ (self.by_site @ (loadings * alpha[:, None])).T * slope[self.sites]
        points = points - points.mean(axis=0)
        mine = points[self.sites]
        moved = mine**2 * links.sum(axis=1)[:, None] - 2 * mine * (links @ points)
        return kernels.length_gradient(points, by_sites * slope), -2 * (moved + links @ points**2)


def tune(
    blocks: Sequence[tuple[Kernel, Floats]],
    prior: Callable[[str], Sequence[float]],
    steps: int,
    start: Mapping[str, float] | None = None,
) -> tuple[dict[str, float], list[Cholesky]]:
    """The best hyperparameters within so many steps, and each block's factorisation at them.

    Args:
        blocks: Sets of rows that count as independent, each a kernel and its y.
        prior: Gives a hyperparameter's median, the spread of its logarithm, and then the spread
            above the median if that differs.
        start: Where to start; by default, at the medians.
    """
    objectives = [Objective(kernel, y) for kernel, y in blocks]
    names = objectives[0].names
    median, below, above = np.array([(p[0], p[1], p[-1]) for p in map(prior, names)]).T

    def evaluate(logs: Floats) -> tuple[float, list[Cholesky], Floats]:
        """The loss, the factorisations, and the prior's curvature."""
        factors = [objective.evaluate(logs) for objective in objectives]
        offset = logs - np.log(median)
        scale = PRIOR_DOF * (below + (above - below) * (offset > 0)) ** 2
        penalty = (PRIOR_DOF + 1) / 2 * np.log1p(offset**2 / scale).sum()
        stiffness = (PRIOR_DOF + 1) / (scale + offset**2)
        return sum(factor.loss() for factor in factors) + penalty, factors, stiffness

    logs, step = np.log([start[name] for name in names] if start else median), None
    loss, factors, stiffness = evaluate(logs)
    for _ in range(steps):
        if step is None:
            found = map(Objective.derivatives, objectives, factors)
            gradients, curvatures = zip(*found, strict=True)
            gradient = sum(gradients, stiffness * (logs - np.log(median)))
            curvature = sum(curvatures, np.diag(stiffness + DAMPING * np.abs(gradient)))
            step = -np.linalg.solve(curvature, gradient)
            if -gradient @ step / 2 < MIN_GAIN:
                break
            step /= max(1, np.abs(step).max() / MAX_STEP)
        if (tried := evaluate(logs + step))[0] > loss:
            step /= 3
        else:
            (loss, factors, stiffness), logs, step = tried, logs + step, None
    return dict(zip(names, np.exp(logs).tolist(), strict=True)), factors
