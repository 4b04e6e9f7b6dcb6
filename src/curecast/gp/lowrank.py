"""The posterior for large data: low rank, plus a block for each group and for each unit.

Time is linear in the rows, which pass through in parts. Memory does not grow with them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from curecast.arrays import Floats, Ints, look_up
from curecast.gp import threads
from curecast.gp.likelihood import whitener
from curecast.gp.terms import Data, Kernel, Term, within_runs
from curecast.storable import storable

# The most landmarks for the leading directions of a term's loadings, and for one with groups.
MAX_LANDMARKS = (300, 50, 10)
MAX_GROUPED_LANDMARKS = (400, 30)
LOCAL_FEATURES = 3
# A direction, or a further landmark, must hold this share of its term's variance.
MIN_SHARE = 0.01


@storable("gp.landmarks")
@dataclass(frozen=True)
class Landmarks:
    """A term with points, seen through a few of its sites (the Nyström approximation).

    Attributes:
        sites: The landmarks, most informative first, so that any leading part of them serves.
        whitening: Turns correlations with the landmarks into independent features.
        directions: An orthonormal basis for the loadings, largest variance first.
        ranks: How many landmarks each of the leading directions uses.
    """

    sites: Term
    whitening: Floats
    directions: Floats
    ranks: tuple[int, ...]

    @classmethod
    def of(cls, sample: Term) -> Self:
        sample = sample.merged()
        factor, order, rank, _ = lapack.dpstrf(sample.correlation(sample), MIN_SHARE, lower=True)
        shares, directions = _principal(sample.loadings)
        most = MAX_LANDMARKS if sample.groups is None else MAX_GROUPED_LANDMARKS
        left = factor.diagonal()[:rank] ** 2
        needed = (shares[: len(most), None] * left > MIN_SHARE).sum(axis=1)
        ranks = np.minimum(needed, most[: len(needed)]).tolist()
        kept = max(ranks[0], 1)
        sites = replace(sample.only(order[:kept] - 1), loadings=np.zeros(0), sites=order[:0])
        whitening = np.linalg.inv(np.tril(factor[:kept, :kept])).T
        return cls(sites, whitening, directions, tuple(ranks))

    def features(self, term: Term) -> tuple[list[Floats], Floats]:
        """The term's features, and the loadings of what they leave out at each row's own site."""
        term = term.merged()
        near = term.correlation(self.sites) @ self.whitening
        loadings = term.loadings @ self.directions
        features: list[Floats] = []
        for k, rank in enumerate(self.ranks):
            features.append(near[term.sites, :rank] * loadings[:, [k]])
            missed = np.maximum(1 - (near[:, :rank] ** 2).sum(axis=1), 0)
            loadings[:, k] *= np.sqrt(missed)[term.sites]
        return features, loadings


@storable("gp.basis")
@dataclass(frozen=True)
class FeatureMap:
    """Features whose weights all rows share, and local ones with weights for each group.

    The local features carry the kernel's grouped term, and what the landmarks miss: rows of one
    group lie at or near one site, so they miss the same.
    """

    landmarks: tuple[Landmarks | None, ...]
    local_directions: Floats

    @classmethod
    def of(cls, sample: Kernel) -> Self:
        landmarks = tuple(None if t.points is None else Landmarks.of(t) for t in sample.shared)
        return cls(landmarks, _principal(_split(landmarks, sample)[1])[1][:, :LOCAL_FEATURES])

    def features(self, kernel: Kernel, groups: Ints) -> tuple[Floats, Floats, Ints]:
        """Shared features, local ones (zero outside `groups`), and each row's place in `groups`."""
        shared, local, labels = _split(self.landmarks, kernel)
        place, known = look_up(labels, groups)
        return shared, local @ self.local_directions * known[:, None], place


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
    def fit(cls, basis: FeatureMap, groups: Ints, data: Data, parts: list[Ints]) -> Self:
        """Learn from the rows in `parts`, each (units, rows of a unit), of some scaled `data`."""
        size = basis.local_directions.shape[1]

        def summed(rows: Ints) -> tuple[Floats, Ints, Floats]:
            kernel, y = data(rows.ravel())
            shared, local, place = basis.features(kernel, groups)
            own = _own(kernel, shared, local, rows.shape[1]) + kernel.noise_within(rows.shape[1])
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
        return self._mean(*self.basis.features(query, self.groups))

    def within(self, query: Kernel, width: int) -> tuple[Floats, Floats, Floats]:
        shared, local, _ = features = self.basis.features(query, self.groups)
        covariance = np.add(*(within_runs(root, width) for root in self._roots(*features)))
        mean = self._mean(*features).reshape(-1, width)
        return mean, covariance, _own(query, shared, local, width)

    def between(self, query: Kernel) -> Floats:
        shared, local, place = self.basis.features(query, self.groups)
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


def _own(kernel: Kernel, shared: Floats, local: Floats, width: int) -> Floats:
    """Each unit's own covariance, which takes in all that the features leave out."""
    return np.add(*kernel.within(width)) - within_runs(shared, width) - within_runs(local, width)


def _split(landmarks: tuple[Landmarks | None, ...], kernel: Kernel) -> tuple[Floats, Floats, Ints]:
    shared, local = [], []
    for term, marks in zip(kernel.shared, landmarks, strict=True):
        if marks is not None:
            features, missed = marks.features(term)
            shared += features
            if term.groups is None:
                local.append(missed)
        elif term.groups is None:
            shared.append(term.loadings)
        else:
            local.append(term.loadings)
            groups = term.groups[term.sites]
    return np.hstack(shared), np.hstack(local), groups


def _principal(loadings: Floats) -> tuple[Floats, Floats]:
    """Each principal direction's share of the variance, and the directions, largest first."""
    variances, directions = np.linalg.eigh(loadings.T @ loadings)
    return variances[::-1] / variances.sum(), directions[:, ::-1].copy()
