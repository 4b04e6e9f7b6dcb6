"""EN 206:2013, 8.2.1 and Annex B: initial and continuous production, identity, and families."""

from functools import cache

import numpy as np
import pandas as pd

from curecast.arrays import Floats, Ints
from curecast.notes import Note
from curecast.quality.concretes import Columns
from curecast.quality.rules import Section
from curecast.quality.standards.base import Group, Standard
from curecast.quality.standards.checks import Record, looked_up

_formula = cache(Note)  # Thousands of concretes share one, and wording it is slow.


class En206(Standard):
    key, name, shape = "en206", "EN 206", ""

    def group(self, specified: float, sd: float, results: int) -> Group:
        en = self.limits
        if results < en["continuous_results"]:
            return Group(en["initial_group"], en["initial_margin"])
        margin = en["continuous_factor"] * max(sd, en["least_sigma"])
        return Group(en["continuous_group"], margin, en["continuous_results"] - 1)

    def own_targets(self, specified: float, sd: float, results: int) -> dict[str, float]:
        if results >= self.limits["continuous_results"]:
            return super().own_targets(specified, sd, results)
        (least, most), k = self.limits["trial_margins"], self.limits["trial_factor"]
        text = "fck + {k:g}s, with a margin of {least:#mpa} to {most:mpa}, until σ is established"
        margin = min(max(k * sd, least), most) if sd >= 0 else most
        return {_formula(text, k=k, least=least, most=most): specified + margin}

    def assess(self, record: Record) -> None:
        """Each result is judged by the criteria that were in force when it came."""
        en, each, size = self.limits, record.each, self.limits["continuous_group"]
        if self.criteria == "identity":  # Groups of up to six from one volume of concrete.
            record.first = each - (each - record.start) % en["identity_group"]
            record.limit = looked_up(en["identity_margins"], record.sizes)
            record.closes = np.minimum(record.first + en["identity_group"] - 1, record.end)
            record.criteria[:] = "identity"
            return
        year = record.latest(days=en["continuous_within_days"])
        began = np.maximum.accumulate(each * (year == each))  # After any stop of a year.
        ready = np.full(len(each), self.criteria == "continuous")
        continuous = ready & (each + 1 - began >= size)
        if self.criteria == "auto":
            proven = np.where(each + 1 - year >= en["continuous_results"], each, -1)
            ready = (np.maximum.accumulate(proven) >= began) & (each + 1 - year >= size)
            continuous = ready & np.append(False, ready[:-1])
        spell = np.where(continuous | (self.criteria == "continuous"), each + 1, began)
        count, initial = each + 1 - np.maximum.accumulate(spell), en["initial_group"]
        ends_group = (count >= initial) & (en["overlapping"] | (count % initial == 0))
        record.limit[ends_group] = en["initial_margin"]
        in_force, record.sigma[continuous] = self._sigmas(record, each[continuous], began)
        record.limit[continuous] = en["continuous_factor"] * in_force
        record.first = np.maximum(each + 1 - np.where(continuous, size, initial), began)
        record.closes = record.last_of(continuous)
        record.criteria[:], record.criteria[ready] = "initial", "continuous"

    def _sigmas(self, record: Record, last: Ints, began: Ints) -> Floats:
        """The σ in force for each group that ends at `last`, and after it.

        It comes from all earlier results until those are 35 and span three months. From then on,
        a group whose own s is outside 0.63σ to 1.37σ makes the latest 35 give it anew.
        """
        en, days, first = self.limits, record.days, began[last]
        needed, (low, high) = en["continuous_results"], en["sigma_limits"]
        young = (last - first <= needed) | (days[last - 1] - days[first] <= en["sigma_over_days"])
        so_far = record.sds(began)[last - (last - first >= needed)]
        own, latest = (record.sds(record.latest(n)) for n in (en["continuous_group"], needed))
        resumes = np.diff(last, prepend=-2) > 1
        given = np.where(young, so_far, np.where(resumes, latest[last - 1], np.nan))
        sigma, before, after = np.nan, [], []
        for fixed, s, anew in np.transpose([given, own[last], latest[last]]).tolist():
            before.append(sigma := fixed if fixed >= 0 else sigma)
            after.append(sigma := sigma if low * sigma <= s <= high * sigma else anew)
        return np.maximum([before, after], en["least_sigma"])


def confirmed(results: Columns, rows: Ints, en: Section) -> Record:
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


def transpose(record: Record, results: Columns, en: Section) -> None:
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
