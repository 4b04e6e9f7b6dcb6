"""A table's rows as fields and specimens, in SI units."""

from dataclasses import dataclass, field
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats, Ints
from curecast.reader.cells import first_rows, groups_of, latest
from curecast.reader.headers import ROLES
from curecast.reader.table import Table
from curecast.register.materials import Role

Fields = dict[str, np.ndarray]
_MARKS = str.maketrans("–,", "-.")
CODES = ("mix_code", "cement_type")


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
        numbers: Each row's number on its sheet.
        opens: Which rows stand alone. The others continue the row above.
        slot: The age that each row is for, tested or not; NaN where the ages are in the headers.
        spoilt: The rows with an amount that was set aside. Their whole recipe is unknown.
        kinds: Each material's role; for the user's other fields, covariate, property or factor.
        lost: How many results were set aside.
        batch: Each row's batch, once they are grouped. The `copies` among them count for nothing.
    """

    tables: list[Table]
    fields: Fields = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)
    specimens: Specimens = field(default_factory=Specimens)
    lost: int = 0
    batch: Ints = field(init=False)

    def __post_init__(self) -> None:
        self.log, self.numbers = self.tables[0].log, np.concatenate([t.rows for t in self.tables])
        self.opens, self.slot = np.ones(len(self), bool), np.full(len(self), np.nan)
        self.spoilt, self.copies = np.zeros((2, len(self)), bool)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def opener(self) -> Ints:
        """The row that each row continues, or itself."""
        return latest(self.opens)

    @property
    def materials(self) -> dict[str, Role]:
        return {name: cast(Role, kind) for name, kind in self.kinds.items() if kind in ROLES}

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


def stacked(parts: list[Records]) -> Records:
    """Several tables' records as one. What is no input in one of them is none in any."""
    if len(parts) == 1:
        return parts[0]
    whole = Records([part.tables[0] for part in parts])
    opens, slot, spoilt = np.hstack([(part.opens, part.slot, part.spoilt) for part in parts])
    whole.opens, whole.slot, whole.spoilt = opens > 0, slot, spoilt > 0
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


def code_keys(codes: np.ndarray) -> np.ndarray:
    """Codes without their case, their spacing and the kind of their dash or decimal mark."""
    places, distinct = pd.factorize(codes)
    keys = ["".join(code.casefold().translate(_MARKS).split()) for code in distinct]
    return np.array(keys, dtype=object)[places]


def one_spelling(codes: np.ndarray) -> np.ndarray:
    """Codes with one key, each spelt as it first is."""
    return codes[first_rows(groups := groups_of(code_keys(codes)))][groups]
