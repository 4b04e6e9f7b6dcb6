"""A fitted Gaussian process, exact or of low rank, and the layout of the rows that it learns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from curecast.arrays import Floats, Ints, members
from curecast.gp import threads
from curecast.gp.likelihood import Cholesky, whitener
from curecast.gp.lowrank import FeatureMap, LowRank
from curecast.gp.terms import Data, Kernel, Term, Values, within_runs
from curecast.storable import storable

MAX_EXACT_ROWS = 2000
# Smaller groups than these have so few rows that treating their units apart loses little.
MAX_GROUPS = 4000
# The rows that are worked on at once, and that are sample enough.
PART_ROWS = 1500
MAX_CHECKED_ROWS = 500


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
        with threads.serial_blas():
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


@dataclass(frozen=True)
class Layout:
    """Some training rows, with the unit and the group that each is of.

    Rows and groups' labels come shuffled, as by a fingerprint, so the first few are a fair sample.
    """

    rows: Ints
    units: Ints
    groups: Ints

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(self.rows[chosen], self.units[chosen], self.groups[chosen])

    def sample(self, count: int) -> Self:
        """At most `count` rows in whole units, for learning hyperparameters.

        Each group in turn gives three units, to tell the scatter between groups from that within.
        """
        if len(self.rows) <= count:
            return self
        units = pd.DataFrame({"group": self.groups}).groupby(self.units, sort=False)["group"]
        groups, sizes = units.first(), units.size()
        turn = groups.groupby(groups).cumcount() // 3
        taken = sizes.iloc[np.lexsort((groups, turn))].cumsum() <= count
        return self[np.isin(self.units, taken.index[taken])]

    def blocks(self, points: Floats, size: int) -> list[Ints]:
        """The rows in blocks of `size` at most, each cut made across their `points`' main axis."""
        if (count := -(-len(self.rows) // size)) == 1:
            return [self.rows]
        centred = np.column_stack([points - points.mean(axis=0), np.zeros(len(points))])
        along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
        _, leader, group = np.unique(self.groups, return_index=True, return_inverse=True)
        order = np.lexsort((pd.factorize(self.units)[0], group, along[leader][group].round(9)))
        halves = map(np.sort, np.split(order, [len(order) * (count // 2) // count]))
        return [block for half in halves for block in self[half].blocks(points[half], size)]

    def parts(self) -> list[Ints]:
        """The rows in bounded (units, rows of a unit) arrays that keep groups together."""
        parts = []
        for alike in members(self.units):
            rows = self.rows[alike[np.argsort(self.groups[alike[:, 0]], kind="stable")]]
            parts += np.array_split(rows, min(len(rows), -(-rows.size // PART_ROWS)))
        return parts


@storable("gp.process")
@dataclass(frozen=True)
class Process:
    """What the training rows say about the rows of a `query`, a kernel that is not yet scaled."""

    hyperparameters: dict[str, float]
    posterior: Exact | LowRank

    @classmethod
    def solve(cls, found: dict[str, float], data: Data, layout: Layout, max_exact: int) -> Self:
        """The process with these hyperparameters, given all rows."""
        values = Values(found)

        def scaled(rows: Ints) -> tuple[Kernel, Floats]:
            kernel, y = data(rows)
            return kernel.scaled(values), y

        if len(layout.rows) <= max_exact:
            kernel, y = scaled(layout.rows)
            return cls(found, Exact(kernel.map(Term.merged), y))
        basis = FeatureMap.of(scaled(layout.rows[:PART_ROWS])[0])
        groups, sizes = np.unique(layout.groups, return_counts=True)
        largest = np.sort(groups[np.argsort(-sizes, kind="stable")[:MAX_GROUPS]])
        return cls(found, LowRank.fit(basis, largest, scaled, layout.parts()))

    def within(self, query: Kernel, width: int) -> tuple[Floats, Floats, Floats, Floats]:
        """For each unit of `width` rows: the mean, its covariance, the own one, and the noise."""
        query = query.scaled(self._values)
        return *self.posterior.within(query, width), query.noise_variance.reshape(-1, width)

    def between(self, query: Kernel) -> tuple[Floats, Floats, Floats]:
        """For units of one row: the mean, its covariance, and each row's variance around it."""
        query = query.scaled(self._values)
        scatter = query.within(1)[1].ravel() + query.noise_variance
        return self.posterior.mean(query), self.posterior.between(query), scatter

    def held_out(self, data: Data, layout: Layout) -> Floats:
        """The residual and variance, (2, rows), of some training rows, each given all others.

        With many rows the shared terms count as known, which is then near enough.
        """

        def check(rows: Ints) -> Floats:
            (kernel, y), width = data(rows.ravel()), rows.shape[1]
            kernel = kernel.scaled(self._values)
            if len(layout.rows) > MAX_CHECKED_ROWS:
                mean, own = self.posterior.mean(kernel), within_runs(kernel.own.loadings, width)
                shared = 0 * own
            else:
                mean, shared, own = self.posterior.within(kernel, width)
            inverse = np.linalg.inv(own + kernel.noise_within(width))
            variance = 1 / np.einsum("uii->ui", inverse - inverse @ shared @ inverse).ravel()
            pull = inverse @ (y - mean.ravel()).reshape(-1, width, 1)
            return np.array([pull.ravel() * variance, variance])

        parts = layout.parts()
        found = np.hstack(list(threads.mapped(check, parts, "Checking")))
        return found[:, np.argsort(np.concatenate(parts, axis=None))]

    @cached_property
    def _values(self) -> Values:
        return Values(self.hyperparameters)
