"""The posterior for large data: low rank, plus a block for each group and for each unit.

Time is linear in the rows, which pass through in parts. Memory does not grow with them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from curecast.arrays import Floats, Ints, look_up
from curecast.gp import threads
from curecast.gp.basis import FeatureMap
from curecast.gp.exact import whitener
from curecast.gp.terms import Kernel, within_runs
from curecast.storable import storable


@storable("gp.lowrank")
@dataclass(frozen=True)
class LowRank:
    """A Gaussian over the shared weights w and, given those, over each group's local weights.

    Attributes:
        groups: (g,) sorted labels of the groups that have local weights.
        weights: (m,) the mean of w.
        factor: (m, m) Cholesky factor of the precision of w.
        local_weights: (g, k) the mean of the local weights.
        local_roots: (g, k, k) a square root of their covariance given w.
        coupling: (g, k, m) how much they fall as w rises.
    """

    basis: FeatureMap
    groups: Ints
    weights: Floats
    factor: Floats
    local_weights: Floats
    local_roots: Floats
    coupling: Floats

    @classmethod
    def fit(
        cls,
        basis: FeatureMap,
        groups: Ints,
        at: Callable[[Ints], tuple[Kernel, Floats]],
        parts: Sequence[Ints],
    ) -> LowRank:
        """Learn from `parts`, each (units, rows of a unit). `at` gives their kernel and y."""
        size = basis.local_directions.shape[1]

        def summed(rows: Ints) -> tuple[Floats, Ints, Floats]:
            kernel, y = at(rows.ravel())
            shared, local, place = _features(basis, groups, kernel)
            own = _own(kernel, shared, local, rows.shape[1])
            own += kernel.noise_variance.reshape(*rows.shape, 1) * np.eye(rows.shape[1])
            # Columns: shared features, y, local features.
            runs = np.column_stack([shared, y, local]).reshape(*rows.shape, -1)
            table = (np.linalg.inv(np.linalg.cholesky(own)) @ runs).reshape(len(y), -1)
            met, which = np.unique(place, return_inverse=True)
            at_group = (which, np.arange(len(y)))
            sums = [sparse.csr_array((column, at_group)) @ table for column in table[:, -size:].T]
            return table.T @ table, met, np.stack(sums, axis=1)

        for number, (product, met, sums) in enumerate(threads.mapped(summed, parts, "Learning")):
            if not number:
                products, by_group = 0 * product, np.zeros((len(groups), *sums.shape[1:]))
            products += product
            by_group[met] += sums
        # Eliminate each group's local weights, solve for w, and substitute back.
        roots = np.linalg.inv(np.linalg.cholesky(by_group[:, :, -size:] + np.eye(size)))
        white = roots @ by_group[:, :, :-size]
        flat = white.reshape(-1, white.shape[2])
        reduced = products[:-size, :-size] - flat.T @ flat
        factor = linalg.cholesky(reduced[:-1, :-1] + np.eye(len(reduced) - 1), lower=True)
        weights = linalg.cho_solve((factor, True), reduced[:-1, -1])
        solved = roots.mT @ white
        local_weights = solved[:, :, -1] - solved[:, :, :-1] @ weights
        coupling = solved[:, :, :-1].astype(np.float32)
        return cls(basis, groups, weights, factor, local_weights, roots.mT.copy(), coupling)

    @cached_property
    def _whiten(self) -> Callable[[Floats], Floats]:
        return whitener(self.factor)

    def mean(self, query: Kernel) -> Floats:
        return self._mean(*_features(self.basis, self.groups, query))

    def within(self, query: Kernel, width: int) -> tuple[Floats, Floats, Floats]:
        features = _features(self.basis, self.groups, query)
        covariance = np.add(*(within_runs(root, width) for root in self._roots(*features)))
        own = _own(query, features[0], features[1], width)
        return self._mean(*features).reshape(-1, width), covariance, own

    def between(self, query: Kernel) -> Floats:
        shared, local, place = _features(self.basis, self.groups, query)
        shared_root, local_root = self._roots(shared, local, place)
        by_group = (local_root @ local_root.T - local @ local.T) * (place[:, None] == place)
        missed = query.shared_covariance(query) - shared @ shared.T
        return shared_root @ shared_root.T + by_group + missed

    def _mean(self, shared: Floats, local: Floats, place: Ints) -> Floats:
        return shared @ self.weights + (local * self.local_weights[place]).sum(axis=1)

    def _roots(self, shared: Floats, local: Floats, place: Ints) -> tuple[Floats, Floats]:
        """Square roots of the covariance that comes from w, and from the local weights given w."""
        net = shared - np.einsum("rk,rkm->rm", local, self.coupling[place])
        return self._whiten(net), np.einsum("rk,rkj->rj", local, self.local_roots[place])


def _features(basis: FeatureMap, groups: Ints, kernel: Kernel) -> tuple[Floats, Floats, Ints]:
    """Shared features, local ones (zero outside `groups`), and each row's place in `groups`."""
    shared, local, labels = basis.features(kernel)
    place, known = look_up(labels, groups)
    return shared, local * known[:, None], place


def _own(kernel: Kernel, shared: Floats, local: Floats, width: int) -> Floats:
    """Each unit's own covariance, which takes in all that the features leave out."""
    whole = kernel.shared_within(width) + kernel.own.within(width)
    return whole - within_runs(shared, width) - within_runs(local, width)
