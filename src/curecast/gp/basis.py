"""A kernel's shared terms as a limited number of features, for data too large to solve exactly."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack, solve_triangular

from curecast.arrays import Floats, Ints
from curecast.gp.terms import Kernel, Term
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
    def of(cls, sample: Term) -> Landmarks:
        sample = sample.merged()
        factor, order, rank, _ = lapack.dpstrf(sample.correlation(sample), MIN_SHARE, lower=True)
        shares, directions = _principal(sample.loadings)
        most = MAX_LANDMARKS if sample.groups is None else MAX_GROUPED_LANDMARKS
        left = factor.diagonal()[:rank] ** 2
        ranks = [
            min(cap, int((share * left > MIN_SHARE).sum()))
            for cap, share in zip(most, shares, strict=False)
        ]
        kept = max(ranks[0], 1)
        sites = replace(sample.only(order[:kept] - 1), loadings=np.zeros(0), sites=order[:0])
        whitening = solve_triangular(factor[:kept, :kept], np.eye(kept), lower=True).T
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
    def of(cls, sample: Kernel) -> FeatureMap:
        landmarks = tuple(None if t.points is None else Landmarks.of(t) for t in sample.shared)
        local = _split(landmarks, sample)[1]
        return cls(landmarks, _principal(local)[1][:, :LOCAL_FEATURES])

    def features(self, kernel: Kernel) -> tuple[Floats, Floats, Ints]:
        """Shared features (rows, m), local features (rows, k) and each row's group."""
        shared, local, groups = _split(self.landmarks, kernel)
        return shared, local @ self.local_directions, groups


def _split(landmarks: tuple[Landmarks | None, ...], kernel: Kernel) -> tuple[Floats, Floats, Ints]:
    shared, local = [], []
    groups: Ints = np.zeros(0, dtype=np.uint64)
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
