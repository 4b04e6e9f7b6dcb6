"""When a specimen is too strong to be true: one rule for advice, conformity, striking and entry."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats, Ints
from curecast.register.register import Register

if TYPE_CHECKING:  # Conformity starts faster without SciPy.
    from curecast.model.predictive import Predictive

SUSPECT_RATIO, HIGH_SDS, LAST_OF_MIX = 1.5, 4.0, 6
YOUNG_DAYS, YOUNG_MPA = 3, 5
"""Specimens younger than this can truly be so far apart, whatever their ratio."""
FAR_ABOVE = 2.5
"""In multiples and in deviations: with no history the range is wide, but a class rules this out."""
MAX_TIMES_CLASS, MAX_ORDINARY_MPA = 4, 150
Suspects = dict[int, float]
"""The likelier strength of each doubted specimen, by its place in `Register.specimens`."""


def too_strong(
    batches: Register, specified: Floats | None = None, expected: "Predictive | None" = None
) -> Suspects:
    """Those 1.5 times every other specimen of their set, or their forecast and beyond chance.

    `expected` is each specimen's forecast, made without the results of its batch. With none, one
    must be above both 150 MPa and four times its batch's `specified`.
    """
    column = batches.specimen_column
    got, rows = np.where(column("void"), 0, column("strength_mpa")), column("row")
    kinds = column("void"), column("curing") == "site", pd.factorize(column("specimen"))[0]
    sets = np.array([*kinds, ages := column("age_days"), rows])
    order = np.lexsort((got, *sets))
    follows = np.count_nonzero(np.diff(sets[:, order], prepend=-1, append=-1), axis=0) == 0
    # Sorted so, the last of a set is its strongest, and the one before it the next.
    next_best = np.empty(len(got))
    next_best[order] = np.where(follows[:-1] & ~follows[1:], np.roll(got[order], 1), np.nan)
    alone = got > np.maximum(SUSPECT_RATIO * next_best, next_best + YOUNG_MPA * (ages < YOUNG_DAYS))
    if expected is None:
        usual = np.full(len(got), np.nan) if specified is None else specified[rows]
        far = got > np.fmax(MAX_TIMES_CLASS * usual, MAX_ORDINARY_MPA)
    else:
        usual, deviate = expected.mean, expected.deviate(got)
        far = (got > SUSPECT_RATIO * usual) & (deviate > HIGH_SDS)
        classed = batches.labels("strength_class")[rows] != ""
        far |= classed & (np.minimum(got / np.maximum(usual, 1), deviate) > FAR_ABOVE)
    against = np.where(alone, next_best, np.nan_to_num(usual, nan=MAX_ORDINARY_MPA))
    return {place: against[place] for place in np.flatnonzero(far | alone).tolist()}


def above_their_mix(strength: Floats, mix: Ints, days: Floats) -> Flags:
    """The results that are 1.5 times each of their mix's last few. No later one has a say."""
    order = np.lexsort((days, mix, np.isnan(strength)))
    best = pd.Series(strength[order]).rolling(LAST_OF_MIX).max().shift().to_numpy()
    same = mix[order] == np.roll(mix[order], LAST_OF_MIX)
    return np.isin(np.arange(len(mix)), order[same & (strength[order] > SUSPECT_RATIO * best)])


def voided(batches: Register, places: Ints | Suspects) -> Register:
    """The batches with these specimens out of use."""
    void = batches.specimen_column("void").copy()
    void[list(places)] = True
    return replace(batches, specimens=batches.specimens.assign(void=void))
