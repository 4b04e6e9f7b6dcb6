"""Rows as arrays in the register's names and SI units, and the grouping of them by value."""

from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats, Ints
from curecast.reader.cells import latest
from curecast.reader.headers import ROLES
from curecast.reader.table import Log, Table
from curecast.register.materials import Role

Fields = dict[str, np.ndarray]
_MARKS = str.maketrans("–,", "-.")
CODES = ("mix_code", "cement_type")
OTHER_TEXT = "other text"
"""The field that only tells rows apart, and is not kept."""


class Specimens(NamedTuple):
    """Specimens, each with the row that it is on. A `formula` is a zero that nobody typed."""

    row: Ints = np.zeros(0, int)
    age_days: Floats = np.zeros(0)
    strength_mpa: Floats = np.zeros(0)
    specimen: np.ndarray = np.zeros(0, object)
    curing: np.ndarray = np.zeros(0, object)
    void: Flags = np.zeros(0, bool)
    formula: Flags = np.zeros(0, bool)

    def joined(self, other: "Specimens") -> "Specimens":
        return Specimens(*map(np.append, self, other))


@dataclass(eq=False)
class Records:
    """The rows of one table, or of several one after another.

    Attributes:
        opens: Which rows stand alone. The others continue the row above.
        slot: The age that each row is for, tested or not; NaN where the ages are in the headers.
        spoilt: The rows with an amount that was set aside. Their whole recipe is unknown.
        kinds: Each material's role; for the user's other fields, covariate, property or factor.
        lost: How many results were set aside.
        batch: Each row's batch, once they are grouped. The `copies` among them count for nothing.
    """

    tables: list[Table]
    opens: Flags
    slot: Floats
    spoilt: Flags
    fields: Fields = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)
    specimens: Specimens = field(default_factory=Specimens)
    lost: int = 0
    batch: Ints = field(init=False)
    copies: Flags = field(init=False)

    def __len__(self) -> int:
        return len(self.opens)

    @property
    def opener(self) -> Ints:
        """The row that each row continues, or itself."""
        return latest(self.opens)

    @property
    def materials(self) -> dict[str, Role]:
        return {name: cast(Role, kind) for name, kind in self.kinds.items() if kind in ROLES}

    @property
    def log(self) -> Log:
        return self.tables[0].log

    def named(self, *kinds: str) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in kinds]

    def labels(self, name: str) -> np.ndarray:
        """A field of text, all "" if there is none, with a continuing row as its opener."""
        return self.fields.get(name, np.full(len(self), "", dtype=object))[self.opener]

    def locate(self, row: int | np.integer) -> tuple[Table, int]:
        """A row's table, and its place there."""
        for table in self.tables:
            if row < len(table):
                break
            row -= len(table)
        return table, int(row)

    def where(self, row: int | np.integer) -> str:
        return Table.where(*self.locate(row))

    def flag(self, row: int | np.integer, check: str, detail: str, batch: str = "") -> None:
        self.log.findings.append((check, self.where(row), batch, detail))

    def number(self, row: int | np.integer) -> int:
        """A row's number on its sheet."""
        table, place = self.locate(row)
        return int(table.rows[place])


def stacked(parts: list[Records]) -> Records:
    """Several tables' records as one. What is no input in one of them is none in any."""
    if len(parts) == 1:
        return parts[0]
    opens, slot, spoilt = np.hstack([(part.opens, part.slot, part.spoilt) for part in parts])
    whole = Records([part.tables[0] for part in parts], opens > 0, slot, spoilt > 0)
    examples = {name: values for part in parts for name, values in part.fields.items()}
    whole.fields = {name: blanks_like(like, len(whole)) for name, like in examples.items()}
    for part, at in zip(parts, np.cumsum([0, *map(len, parts)]), strict=False):
        for name, values in part.fields.items():
            if values.dtype.kind == whole.fields[name].dtype.kind:
                whole.fields[name][at : at + len(part)] = values
        moved = part.specimens._replace(row=part.specimens.row + at)
        whole.specimens, whole.lost = whole.specimens.joined(moved), whole.lost + part.lost
    for kinds in (ROLES, ["covariate"], ["property"], ["factor"]):
        whole.kinds |= {name: part.kinds[name] for part in parts for name in part.named(*kinds)}
    whole.fields |= {name: one_spelling(whole.fields[name]) for name in CODES if name in examples}
    return whole


def known(values: np.ndarray) -> Flags:
    """Which of a field's values are not blank: "", NaN, NaT or False."""
    return values.astype(bool) if values.dtype.kind in "Ob" else values == values


def blanks_like(values: np.ndarray, count: int) -> np.ndarray:
    blank = {"O": "", "M": "NaT", "b": False}.get(values.dtype.kind, np.nan)
    return np.full(count, blank, values.dtype)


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


def code_keys(codes: np.ndarray) -> np.ndarray:
    """Codes without their case, their spacing and the kind of their dash or decimal mark."""
    places, distinct = pd.factorize(codes)
    keys = ["".join(code.casefold().translate(_MARKS).split()) for code in distinct]
    return np.array(keys, dtype=object)[places]


def one_spelling(codes: np.ndarray) -> np.ndarray:
    """Codes with one key, each spelt as it first is."""
    return codes[first_rows(groups := groups_of(code_keys(codes)))][groups]
