"""EN 206's concrete families: a member's right to belong, and its results on the family's scale."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from curecast.arrays import Ints
from curecast.quality.rules import Section
from curecast.quality.standards.checks import Record, looked_up


def confirmed(results: Mapping[str, Any], rows: Ints, en: Section) -> Record:
    """Criterion 3, a member's own mean over its latest 15 within a year. One that fails leaves.

    Only checks from its first leaving are kept, and the family answers for results that stay.
    """
    own, year = Record(results, rows, results["member"][rows]), en["continuous_within_days"]
    own.first, own.criteria[:] = own.latest(en["continuous_group"], year), "family member"
    sd = np.maximum(own.sds(own.latest(en["continuous_results"], year)), en["least_sigma"])
    own.limit = looked_up(en["member_margins"], own.sizes)
    np.putmask(own.limit, own.sizes >= en["continuous_group"], en["continuous_factor"] * sd)
    own.closes, out = own.last_of(~np.isnan(own.limit)), own.failed
    own.limit[np.maximum.accumulate(np.where(out, own.each, -1)) < own.start] = np.nan
    own.least[~out] = -np.inf
    return own


def transpose(record: Record, results: Mapping[str, Any], en: Section) -> None:
    """Move the results of the record's families to their reference concretes.

    A member's target mean is the mean of its earlier results, and the reference is the member that
    has lately been tested most. A richer member gives up the difference; a leaner gains nothing.
    """
    member, most = results["member"][record.rows], en["continuous_results"]
    places = np.flatnonzero(member >= 0)
    own = Record(results, record.rows[places], member[places])
    places = places[np.argsort(member[places], kind="stable")]
    earlier = np.minimum(own.each - own.start, most)
    target, lately = np.zeros((2, len(member)))
    target[places] = np.where(earlier, np.roll(own.means(own.latest(most)), 1), own.margins)
    # The factor takes out the variance that an estimated target adds.
    factor = np.sqrt(np.where(earlier, earlier / (earlier + 1), np.nan))
    record.scatter = record.margins.copy()
    record.scatter[places] = (own.margins - target[places]) * factor
    turns = places + own.concrete * (len(member) + most)
    lately[places] = own.each + 1 - np.searchsorted(turns, turns - most, "right")
    rank = pd.Series(lately + record.start * (most + 1))
    leads = (rank >= rank.rolling(en["continuous_group"], 1).max()).to_numpy()
    reference = np.maximum.accumulate(record.each * leads)
    # One result says little of a level, so surpluses count only once both have three.
    known = np.minimum(lately, lately[reference]) > en["initial_group"]
    surplus = np.maximum(target - target[reference], 0) * known * (member != member[reference])
    record.transposed, record.reference = record.margins - surplus, record.rows[reference]
