"""A column's cells as text, numbers or dates, each distinct value read once; rows in groups."""

import re
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats, Ints
from curecast.reader.typed import as_text, both_ways, quantity
from curecast.reader.vocabulary import cell_words, is_blank, key, mentions

ORDERS = ("dmy", "mdy")
DAY = np.timedelta64(1, "D")
_SAMPLED, _IMPLAUSIBLE = 1500, 30
_NO_DATE = re.compile(r"0$|00:00:00$|1899-|1900-")  # What a formula gives for an empty cell.


class Numbers(NamedTuple):
    """A column: NaN where blank or `unread`, and the units typed in its cells, if any."""

    values: Floats
    unread: Flags | None = None
    units: np.ndarray | None = None


class Dates(NamedTuple):
    """A column read with the day first and with the month first; NaT where that is no date.

    A date is `stored` if a spreadsheet made it one, and so chose its day and month.
    """

    dmy: np.ndarray
    mdy: np.ndarray
    unread: Flags
    stored: Flags

    def in_order(self, order: str) -> np.ndarray:
        """The dates in this order or, where that gives none, in the other."""
        first, second = (self.mdy, self.dmy) if order == "mdy" else (self.dmy, self.mdy)
        return np.where(np.isnat(first), second, first)

    @property
    def ambiguous(self) -> Flags:
        return (self.dmy < self.mdy) | (self.dmy > self.mdy)

    def proves(self, order: str) -> Flags:
        """Which cells are dates only in this order."""
        return ~np.isnat(getattr(self, order)) & (np.isnat(self.dmy) | np.isnat(self.mdy))


@dataclass(eq=False)
class Cells:
    """The cells of one column. `comma` says that the file is of the kind with decimal commas."""

    raw: np.ndarray
    comma: bool = False

    @cached_property
    def coded(self) -> tuple[Ints, list[Any]]:
        """Each cell's place among the distinct values, and those, trimmed. The last is ""."""
        if len(self.raw) == 1 and type(only := self.raw[0]) is str:
            return np.zeros(1, int), [only.strip(), ""]
        try:
            codes, found = pd.factorize(self.raw)
        except TypeError:  # A workbook's error cell, or a list in a DataFrame.
            shown = (v if isinstance(v, Hashable) else as_text(v) for v in self.raw)
            codes, found = pd.factorize(np.fromiter(shown, object))
        values = (found.astype("datetime64[us]") if found.dtype.kind == "M" else found).tolist()
        return codes, [v.strip() if type(v) is str else _builtin(v) for v in values] + [""]

    def each(self, function: Callable[[Any], object], dtype: type = object) -> np.ndarray:
        """`function` of every cell."""
        codes, distinct = self.coded
        return np.fromiter(map(function, distinct), dtype, len(distinct))[codes]

    @cached_property
    def plain(self) -> Floats | None:
        """The cells as numbers, if each is empty or a plain number. Most columns are such, and
        they need no look at each value."""
        if self.raw.dtype != object:
            return self.raw.astype(float) if self.raw.dtype.kind in "fiu" else None
        with suppress(ValueError, TypeError, OverflowError):
            return np.where(self.raw == "", np.nan, self.raw).astype(float)
        with suppress(ValueError, TypeError):
            text = "\n".join(self.raw)
            if "." not in text and re.search(r"(?m),(\d\d?|\d{4,})$", text):
                pointed = [cell or "nan" for cell in text.replace(",", ".").split("\n")]
                return np.array(pointed, dtype=object).astype(float).reshape(len(self.raw))
        return None

    @property
    def has_text(self) -> bool:
        return self.raw.dtype == object and self.plain is None

    @cached_property
    def filled(self) -> Flags:
        if self.plain is not None:
            return ~np.isnan(self.plain)
        return (np.fromiter(self.coded[1], object) != "")[self.coded[0]]

    @property
    def changes(self) -> Flags:
        """Which cells differ from the one above."""
        return np.diff(self.coded[0], prepend=-2) != 0

    def text(self) -> np.ndarray:
        return self.each(as_text)

    def shown(self, row: int | np.integer) -> str:
        return as_text(Cells(self.raw[row : row + 1]).coded[1][0]) if self.filled[row] else ""

    def numbers(self, typical: float | None = None) -> Numbers:
        """1.234 and 1,234 go by the column's other cells, then by a `typical` value."""
        if (plain := self.plain) is not None:
            top = np.inf if self.comma else np.fmax.reduce(plain, initial=typical or 0)
            low = self.raw[(plain >= 1) & (plain < min(top / _IMPLAUSIBLE, 1000))]
            if low.dtype != object or not re.search(r"(?m)\.\d{3}\s*$", "\n".join(map(str, low))):
                return Numbers(plain.copy())
        codes, read = self.coded[0], [quantity(value) for value in self.coded[1]]
        values, units, marks = np.array([typed or (np.nan, "", "") for typed in read], object).T
        values, points, commas = values.astype(float), marks == "?.", marks == "?,"
        sure = values[~points & ~commas & (values > 0)]
        if usual := float(np.median(sure)) if len(sure) else typical:
            points &= (usual >= 100) & (values < usual / _IMPLAUSIBLE)
            commas &= values / 1000 > usual / _IMPLAUSIBLE
        if usual or self.comma:
            values[points & ("." not in marks)] *= 1000
            values[commas] /= 1000
        unread = np.array([typed is None for typed in read])[codes] if None in read else None
        return Numbers(values[codes], unread, units[codes] if units.any() else None)

    @cached_property
    def dates(self) -> Dates:
        if self.raw.dtype.kind == "M":
            stamps = self.raw.astype("datetime64[s]")
            return Dates(stamps, stamps, np.zeros(len(stamps), bool), ~np.isnat(stamps))
        dmy, mdy = np.array([*map(both_ways, self.coded[1])], "datetime64[s]")[self.coded[0]].T
        empty = self.each(lambda cell: is_blank(cell) or _NO_DATE.match(as_text(cell)), bool)
        stored = self.each(lambda cell: not isinstance(cell, str) or cell[:4].isdigit(), bool)
        return Dates(dmy, mdy, np.isnat(np.fmax(dmy, mdy)) & ~empty, stored & ~np.isnat(dmy))

    @cached_property
    def head(self) -> Floats:
        """The numbers in the `sampled` rows."""
        first = self if (raw := sampled(self.raw)) is self.raw else Cells(raw, self.comma)
        return np.where(np.abs(values := first.numbers().values) < 1e12, values, np.nan)

    @property
    def positive(self) -> Floats:
        return self.head[self.head > 0]

    @property
    def median(self) -> float:
        return float(np.median(self.positive)) if len(self.positive) else 0.0

    @cached_property
    def sample(self) -> list[Any]:
        """The first few distinct values."""
        return Cells(self.raw[np.flatnonzero(self.filled)[:_SAMPLED]]).coded[1][:-1][:50]

    def matching(self, test: Callable[[str], object], *groups: str) -> Flags:
        """Which cells are text that passes `test`. To be quick, text is tested only if it starts
        as a word of these `groups` in cells.toml does."""
        if not self.has_text:
            return np.zeros(len(self.raw), bool)
        (codes, distinct), (places, starts) = self.coded, self._starts
        passed = np.array([_may_open(start, groups) for start in starts])[places]
        passed[passed] = [bool(test(distinct[place])) for place in np.flatnonzero(passed)]
        return passed[codes]

    @cached_property
    def _starts(self) -> tuple[Ints, np.ndarray]:
        starts = [value[:3] if type(value) is str else "" for value in self.coded[1]]
        return pd.factorize(np.array(starts, dtype=object))

    def listed(self, *groups: str) -> Flags:
        """Which cells are a word of these groups in cells.toml."""
        return self.each(lambda value: key(as_text(value)) in cell_words(*groups), bool)

    def mention(self, group: str) -> Flags:
        """Which cells hold a word of this `within` list in cells.toml."""
        return self.each(lambda value: mentions(as_text(value), group), bool)


def sampled(rows: np.ndarray) -> np.ndarray:
    """The first and the last rows, which are enough to judge a column by."""
    return np.append(rows[:_SAMPLED], rows[-_SAMPLED:]) if len(rows) > 2 * _SAMPLED else rows


def mean_of(columns: list[Floats]) -> Floats:
    """Each row's mean of the values that it has."""
    count = np.sum(~np.isnan(columns), axis=0)
    return np.nansum(columns, axis=0) / np.where(count, count, np.nan)


def latest(known: Flags) -> Ints:
    """For each row, the last row up to it that is `known`; row 0 before the first."""
    return np.maximum.accumulate(np.where(known, np.arange(len(known)), 0))


def groups_of(first: np.ndarray, *others: np.ndarray) -> Ints:
    """Number the distinct combinations of values from 0, in order of appearance."""
    if len(first) < 2:  # One batch at a time is common, and pandas has a cost per call.
        return np.zeros(len(first), int)
    groups, possible = np.zeros(len(first), int), 1
    for values in (first, *others):
        if possible > 2**32:  # Number afresh before the combinations overflow.
            groups, possible = pd.factorize(groups)[0], len(groups)
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        groups, possible = groups * len(distinct) + codes, possible * len(distinct)
    return pd.factorize(groups)[0] if others else groups


def first_rows(groups: Ints, among: Flags | None = None) -> Ints:
    """The first row of each group from `groups_of`; the first `among` these, if it has any."""
    first = np.searchsorted(np.maximum.accumulate(groups), np.arange(groups.max(initial=-1) + 1))
    if among is not None:
        rows = np.flatnonzero(among)[::-1]
        first[groups[rows]] = rows
    return first


def turn_within(groups: Ints) -> Ints:
    """How many earlier rows are in each row's group."""
    order, turn = np.argsort(groups, kind="stable"), np.empty(len(groups), int)
    turn[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return turn


@lru_cache(maxsize=4096)
def _may_open(start: str, groups: tuple[str, ...]) -> bool:
    words = cell_words(*groups) if start and not start[:2].isdigit() else ()
    return any(word.startswith(key(start)[: len(word)]) for word in words)


def _builtin(value: Any) -> Any:
    if isinstance(value, tuple | bytes):
        return str(value)
    return value.item() if isinstance(value, np.number | np.bool_) else value
