"""A covariance as a sum of terms, each a low-rank product times a correlation between sites."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np

from curecast.arrays import Floats, Ints, fingerprint
from curecast.gp import kernels
from curecast.storable import storable

Products: TypeAlias = tuple[str, ...]
"""Hyperparameters are positive and go by name. "a*b" is a product of two, and "" is one."""
Columns: TypeAlias = dict[Any, Floats]
"""Loadings, (rows,) or (rows, q), by the product that scales them, or by one for each column."""


@storable("gp.term")
@dataclass(frozen=True)
class Term:
    """Covariance between rows i and j: (loadings[i] · loadings[j]) × R(sites[i], sites[j]).

    R is the correlation between the sites' `points` if there are any, zero between sites of
    different `groups` if there are any, and otherwise one. Many rows share a site, so R is
    computed once per pair of sites.

    Attributes:
        loadings: (rows, q), whose columns `scales` multiply.
        sites: (rows,) positions in `points` and `groups`.
        points: (sites, d), whose columns `lengths` divide.
        groups: (sites,) integer labels.
        tilts: (rows, p). The `bases`, raised to them, make the size vary from row to row.
    """

    loadings: Floats
    scales: Products
    sites: Ints
    points: Floats | None = None
    lengths: Products = ()
    groups: Ints | None = None
    profile: kernels.Profile = "matern32"
    tilts: Floats | None = None
    bases: Products = ()

    def scaled(self, values: Values) -> Term:
        """This term with the hyperparameters applied."""
        loadings = self.loadings * values[self.scales]
        if self.tilts is not None:
            loadings *= np.exp(self.tilts @ np.log(values[self.bases]))[:, None]
        points = None if self.points is None else self.points / values[self.lengths]
        return Term(loadings, (), self.sites, points, (), self.groups, self.profile)

    def merged(self) -> Term:
        """The same covariance, with equal sites made one."""
        parts = [part for part in (self.points, self.groups) if part is not None]
        if not parts:
            return self
        _, first, site = np.unique(fingerprint(*parts), return_index=True, return_inverse=True)
        return replace(self.only(first), sites=site[self.sites])

    def only(self, sites: Ints) -> Term:
        """This term with only these sites' points and groups, for use in `correlation`."""
        points = None if self.points is None else self.points[sites]
        groups = None if self.groups is None else self.groups[sites]
        return replace(self, points=points, groups=groups)

    def correlation(self, other: Term) -> Floats:
        """R between this term's sites and `other`'s, where they have points or groups."""
        same: Any = None if self.groups is None else self.groups[:, None] == other.groups
        if self.points is None or other.points is None:
            return same
        squares = kernels.squared_distances(self.points, other.points)
        values = kernels.correlation(self.profile, squares)
        return values if same is None else values * same

    def add_covariance(self, other: Term, total: Floats) -> None:
        """Add the covariance between this term's rows and `other`'s to `total`."""
        if self.points is None and self.groups is None:
            total += self.loadings @ other.loadings.T
            return
        among = self.correlation(other)
        # A row of a group that `other` lacks adds nothing.
        rows = slice(None) if self.points is not None else np.any(among, axis=1)[self.sites]
        product = self.loadings[rows] @ other.loadings.T
        product *= among.take(other.sites, axis=1)[self.sites[rows]]
        total[rows] += product


def term(columns: Columns, sites: Ints, **rest: Any) -> Term:
    """A term from its loadings by name."""
    blocks = [block[:, None] if block.ndim == 1 else block for block in columns.values()]
    scales: Products = ()
    for key, block in zip(columns, blocks, strict=True):
        scales += key if isinstance(key, tuple) else (key,) * block.shape[1]
    return Term(np.concatenate(blocks, axis=1), scales, sites, **rest)


def within_runs(features: Floats, width: int) -> Floats:
    """The products of the rows inside each run of `width`: (runs, width, width)."""
    runs = features.reshape(len(features) // width, width, features.shape[1])
    return runs @ runs.mT


@storable("gp.kernel")
@dataclass(frozen=True)
class Kernel:
    """A whole covariance. Rows come in units, such as the repeated tests of one thing.

    Attributes:
        shared: Terms that link different units. Exactly one has groups and no points.
        own: A term whose groups are the units: what one unit's rows alone have in common.
        noise: A term of which only the diagonal counts.
        extra_noise: (rows,) a variance on top that no hyperparameter changes.
    """

    shared: tuple[Term, ...]
    own: Term
    noise: Term
    extra_noise: Floats | float = 0.0

    def map(self, change: Callable[[Term], Term]) -> Kernel:
        *shared, own, noise = map(change, (*self.shared, self.own, self.noise))
        return Kernel(tuple(shared), own, noise, self.extra_noise)

    def scaled(self, values: Values) -> Kernel:
        return self.map(lambda term: term.scaled(values))

    def shared_covariance(self, other: Kernel) -> Floats:
        """The shared terms' covariance between this kernel's rows and `other`'s."""
        total = np.zeros((len(self.noise.loadings), len(other.noise.loadings)))
        for mine, theirs in zip(self.shared, other.shared, strict=True):
            mine.add_covariance(theirs, total)
        return total

    def within(self, width: int) -> tuple[Floats, Floats]:
        """The shared and the own covariance inside each unit of `width` rows."""
        shared = np.hstack([term.loadings for term in self.shared])
        return within_runs(shared, width), within_runs(self.own.loadings, width)

    def distinct(self) -> tuple[Kernel, Ints | slice]:
        """Without rows that repeat one of their unit in all shared terms; and each row's place."""
        labels = fingerprint(self.own.sites, *(term.loadings for term in self.shared))
        _, kept, back = np.unique(labels, return_index=True, return_inverse=True)
        if len(kept) > 0.8 * len(back):  # Too few repeats to pay for copying the rest.
            return self, slice(None)
        return self.map(lambda t: replace(t, loadings=t.loadings[kept], sites=t.sites[kept])), back

    def noise_within(self, width: int) -> Floats:
        return self.noise_variance.reshape(-1, width, 1) * np.eye(width)

    @cached_property
    def noise_variance(self) -> Floats:
        return (self.noise.loadings**2).sum(axis=1) + self.extra_noise

    @property
    def names(self) -> list[str]:
        """Every hyperparameter that the terms use."""
        terms = (*self.shared, self.own, self.noise)
        return powers(sum((term.scales + term.lengths + term.bases for term in terms), ()))[0]


Data: TypeAlias = Callable[[Ints], tuple[Kernel, Floats]]
"""Gives some rows' kernel, and their y with zero mean."""


class Values(dict[Products, Floats]):
    """The values of products of hyperparameters, each tuple worked out once."""

    def __init__(self, by_name: Mapping[str, float]) -> None:
        self.by_name = by_name

    def __missing__(self, products: Products) -> Floats:
        names, table = powers(products)
        self[products] = np.exp(table @ np.log([self.by_name[name] for name in names]))
        return self[products]


@lru_cache(maxsize=256)
def powers(products: Products) -> tuple[list[str], Floats]:
    """The hyperparameters that `products` name, and which use which: (products, names)."""
    split = [product.split("*") for product in products]
    names = sorted({name for parts in split for name in parts if name})
    table = np.array([[parts.count(name) for name in names] for parts in split], dtype=float)
    return names, table.reshape(len(products), len(names))
