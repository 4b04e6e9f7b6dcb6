"""Results in casting order, and the check of the group that each one ends."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from curecast.arrays import Flags, Floats, Ints

ONE_RESULT = "one result"
ROUNDING_MPA = 1e-6
"""A result that equals its limit passes, whatever arithmetic has done to its last digits."""
_DAYS_APART = 1e7


class Record:
    """Some `rows` of the results, concrete after concrete. Strengths are margins over fck.

    Attributes:
        each: Every result's place here. `start` and `end` are its concrete's first and last.
        days: The casting days, on a scale that keeps concretes further apart than any period.
        transposed: What means are taken of: the margins, in a family moved to its `reference` row.
        scatter: What σ is estimated from: the margins, or in a family the members' own deviations.

    A standard sets the rest, from no later result than each:
        limit: What the group from `first` must reach, by its mean or else by the standard's own
            `estimate`. It is NaN where no group ends.
        least: The limit for one result when it came, and `least_now` as its lot has since grown.
        closes: The result whose check now speaks for this one's, as a lot grows or a mean moves on.
        criteria: Those in force after it, with any established `sigma`.
    """

    def __init__(self, results: Mapping[str, Any], rows: Ints, concrete: Ints) -> None:
        order = np.argsort(concrete, kind="stable")
        self.rows = self.reference = rows[order]
        self.each: Ints = np.arange(len(rows))
        self.first: Ints = self.each
        self.closes: Ints = self.each
        self.concrete = concrete = concrete[order]
        self.start = np.searchsorted(concrete, concrete)
        self.end = np.searchsorted(concrete, concrete, "right") - 1
        self.days = results["order"][self.rows] + _DAYS_APART * concrete
        self.specified = results["required_mpa"][self.rows]
        self.margins = results["strength_mpa"][self.rows] - self.specified
        self.transposed = self.scatter = self.margins
        self.least = self.least_now = results["limit_mpa"][self.rows] - self.specified
        self.limit, self.sigma, self.estimate = np.full((3, len(rows)), np.nan)
        self.criteria = np.full(len(rows), "acceptance", dtype=object)

    @property
    def sizes(self) -> Ints:
        return self.each + 1 - self.first

    @property
    def values(self) -> Floats:
        return np.where(np.isnan(self.estimate), self.means(self.first), self.estimate)

    @property
    def failed(self) -> Flags:
        return self.values < self.limit - ROUNDING_MPA

    def latest(self, count: float = np.inf, days: float = _DAYS_APART / 2) -> Ints:
        """For each result, the first of the latest `count` that are at most `days` older."""
        within = np.searchsorted(self.days, self.days - days)
        return np.maximum(self.each + 1 - count, within).astype(int)

    def last_of(self, chosen: Flags) -> Ints:
        """For each result, its concrete's last that is chosen; itself if none follows."""
        return np.maximum(np.maximum.accumulate(self.each * chosen)[self.end], self.each)

    def means(self, first: Ints) -> Floats:
        """The mean from `first` up to each result."""
        return _sums(self.transposed, first) / (self.each + 1 - first)

    def sds(self, first: Ints) -> Floats:
        """Likewise the sample standard deviation of the known scatter; 0 for a single result."""
        count, known = _sums(~np.isnan(self.scatter), first), np.nan_to_num(self.scatter)
        squares = _sums(known**2, first) - _sums(known, first) ** 2 / np.maximum(count, 1)
        return np.sqrt(np.maximum(squares.round(7), 0) / np.maximum(count - 1, 1))


def _sums(values: np.ndarray, first: Ints) -> Floats:
    running = np.append(0.0, values).cumsum()
    return running[1:] - running[first]


def looked_up(table: Sequence[Sequence[float]], key: Any) -> Any:
    """From a table whose lines hold until the next; NaN before the first."""
    starts, values = np.transpose(table)
    return np.append(np.nan, values)[np.searchsorted(starts, key, "right")]
