"""EN 206:2013, 8.2.1 and Annex B: initial and continuous production, and identity testing."""

import math

import numpy as np

from curecast.arrays import Floats, Ints
from curecast.notes import Note
from curecast.quality.standards.base import Group, Standard
from curecast.quality.standards.checks import Record, looked_up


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
        return {Note(text, k=k, least=least, most=most): specified + margin}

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
        sigma, before, after = math.nan, [], []
        for fixed, s, anew in np.transpose([given, own[last], latest[last]]).tolist():
            before.append(sigma := sigma if math.isnan(fixed) else fixed)
            after.append(sigma := sigma if low * sigma <= s <= high * sigma else anew)
        return np.maximum([before, after], en["least_sigma"])
