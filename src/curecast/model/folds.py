"""Dealing groups of rows into folds, for tuning inside a method and for testing it."""

import numpy as np

from curecast.arrays import Flags, Ints


def deal(groups: Ints, count: int, seed: int) -> Ints:
    """Each row's fold, from 0. A group stays whole; fewer groups than `count` make fewer folds."""
    distinct, index = np.unique(groups, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(distinct))[index] % count


def sample(groups: Ints, most: int, seed: int) -> Flags:
    """About `most` rows: random groups, whole but for any that would fill over a tenth of them."""
    place = deal(groups, len(groups), seed)
    if len(place) <= most:
        return np.ones(len(place), dtype=bool)
    sizes = np.bincount(place)
    taken = np.minimum(sizes, most // min(10, len(sizes)))
    thinned = np.random.default_rng(seed).random(len(place)) < (taken / sizes)[place]
    return thinned & (place <= np.searchsorted(np.cumsum(taken), most))
