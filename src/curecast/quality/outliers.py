"""When a specimen is too strong to be true: one rule for advice, conformity, striking and entry."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from curecast.arrays import Floats
from curecast.register.register import Register

if TYPE_CHECKING:  # Conformity starts faster without SciPy.
    from curecast.model.predictive import Predictive

SUSPECT_RATIO = 1.5
HIGH_SDS = 4.0
FAR_ABOVE_CLASS = 2.5
"""In multiples and in deviations: with no history the range is wide, but a class rules this out."""
MAX_TIMES_CLASS, MAX_ORDINARY_MPA = 4, 150
Suspects = dict[int, float]
"""The likelier strength of each doubted specimen, by its place in `Register.specimens`."""


def too_strong(
    batches: Register, specified: Floats | None = None, expected: "Predictive | None" = None
) -> Suspects:
    """Those 1.5 times every other specimen of their set, or their forecast and beyond chance.

    With no forecast, one must be above both 150 MPa and four times its batch's `specified`. Of a
    pair either may be wrong, so the higher must also be well above its forecast, or above its
    class. `expected` is each specimen's forecast, made without the results of its batch.
    """
    column = batches.specimen_column
    got, rows = np.where(column("void"), 0, column("strength_mpa")), column("row")
    kinds = column("void"), column("curing") == "site", pd.factorize(column("specimen"))[0]
    sets = np.array([*kinds, column("age_days"), rows])
    order = np.lexsort((got, *sets))
    number = np.cumsum(np.diff(sets[:, order], prepend=-1).any(axis=0))
    # Sorted so, the last of a set is its strongest, and the one before it the next.
    size, next_best = np.zeros((2, len(got)))
    size[order] = np.bincount(number)[number] * (np.diff(number, append=0) != 0)
    next_best[order] = np.roll(got[order], 1)
    if expected is None:
        usual = np.full(len(got), np.nan) if specified is None else specified[rows]
        far, high = got > np.fmax(MAX_TIMES_CLASS * usual, MAX_ORDINARY_MPA), got > usual
    else:
        usual, deviate = expected.mean, expected.deviate(got)
        far, high = (got > SUSPECT_RATIO * usual) & (deviate > HIGH_SDS), deviate > 1
        classed = batches.labels("strength_class")[rows] != ""
        far |= classed & (np.minimum(got / np.maximum(usual, 1), deviate) > FAR_ABOVE_CLASS)
    alone = (got > SUSPECT_RATIO * next_best) & (size + high > 2)
    against = np.where(alone, next_best, np.nan_to_num(usual, nan=MAX_ORDINARY_MPA))
    return {place: against[place] for place in np.flatnonzero(far | alone).tolist()}


def voided(batches: Register, places: Iterable[int]) -> Register:
    """The batches with these specimens out of use."""
    void = batches.specimen_column("void").copy()
    void[list(places)] = True
    return replace(batches, specimens=batches.specimens.assign(void=void))
