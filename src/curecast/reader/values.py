"""Values in SI units: a column's, where a cell that cannot be right is NaN, and a table's."""

from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats, Ints
from curecast.reader.cells import Numbers, first_rows, groups_of, latest
from curecast.reader.headers import RESULTS, ROLES
from curecast.reader.quantities import QUANTITIES, US_UNITS
from curecast.reader.table import Column, Table
from curecast.register import schema
from curecast.register.materials import Role
from curecast.units import Unit

Span = tuple[float, float]
Fields = dict[str, np.ndarray]
_UNKNOWN = Unit("?", np.nan)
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


def measure(column: Column, matter: Flags | bool = True) -> Floats:
    """A column of one of the QUANTITIES, in SI. Only the cells that `matter` are logged."""
    quantity = QUANTITIES[column.kind]
    unit = column.unit_among(quantity.units) or column.unit
    typical = quantity.units.get(unit or quantity.si, _UNKNOWN).from_si(quantity.typical)
    typed, unread, units = column.numbers(typical if typical > 0 else None)
    column.unit = unit = unit or likely_unit([column])
    values = quantity.units.get(unit, _UNKNOWN).to_si(typed)
    for own in set(() if units is None else units) - {""}:  # Such as "24 h" among days.
        in_si = quantity.units[own].to_si(typed) if own in quantity.units else np.inf
        values = np.where(units == own, in_si, values)
    fractions = unit == quantity.si == "%" and units is None and not column.says("exact")
    if fractions and 0 < np.fmax.reduce(values, initial=0) < 0.16:
        column.note("Took '{header}' to hold fractions: 0.05 is 5%.")
        values = values * 100
    return checked(column, Numbers(values, unread), (quantity.low, quantity.high), matter)


def checked(column: Column, found: Numbers, span: Span, matter: Flags | bool = True) -> Floats:
    """Set aside the cells that are no numbers, or are outside the `span` of what is possible."""
    values, odd = found.values, np.abs(found.values) > 1e100
    unread = odd & False if found.unread is None else found.unread
    low, high = (values < span[0]) & ~odd, (values > span[1]) & ~odd
    if not (bad := unread | odd | low | high).any():
        return values
    verdict = unread & column.listed("verdict")
    reasons = {
        "is a verdict with no figure. Type the figure, or 'void' if the test was faulty.": verdict,
        "is not a number. Correct it, or leave the cell blank.": unread & ~verdict,
        "has the wrong kind of unit, or is no finite number. Correct it.": odd,
        "is impossibly low for {name}. Correct it, or leave the cell blank.": low,
        "is too large for {name}. Correct it, or state the unit with {option}.": high,
    }
    name = schema.Column.of(column.name if column.kind == "material" else column.kind).label
    unit = "psi" if column.kind == "strength_mpa" and column.unit != "psi" else "unit"
    option = column.option(column.reading(unit))
    for reason, cells in reasons.items():
        column.set_aside(cells & matter, reason, name=name, option=option)
    return np.where(bad, np.nan, values)


def in_us_units(table: Table) -> bool:
    """Whether any header of the table names a US unit, or its values have shown one."""
    return any(US_UNITS & {c.unit, *c.units} for c in table.columns if c.kind != "ignore")


def likely_unit(columns: list[Column]) -> str:
    """The unit of columns that state none: that in their cells, or SI unless their size rules
    that out. It is "?" if it cannot be told."""
    first, quantity = columns[0], QUANTITIES[columns[0].kind]
    found = [c.numbers(quantity.typical * (c.kind not in RESULTS)) for c in columns]
    typed = (unit for each in found if each.units is not None for unit in each.units if unit)
    if first.kind != "age_days" and (own := next(typed, None)) in quantity.units:
        return str(own)
    values = np.concatenate([each.values[each.values > 0] for each in found])
    likely = _by_size(first.kind, values, in_us_units(first.table)) if len(values) else []
    if likely[1:]:
        text = f"'{{header}}' has values around {np.median(values):g}, which could be in "
        text += " or ".join(likely) + ". Put the unit in the header, or add one of {options}."
        options = [first.option(first.reading(unit)) for unit in likely]
        if first.kind == ("strength_mpa" if first.table.first("strength_mpa") else "load"):
            first.refuse(text, header=first.header, options=options)
        else:
            first.note(f"{text} It is not used.", options=options)
        return _UNKNOWN.label
    for column, unit in product(columns, likely):
        what, spelt = schema.Column.of(first.kind).label, "inches" if unit == "in" else unit
        column.note(f"Took {what} to be in {spelt}, by its size.")
        column.settle(unit)
    return likely[0] if likely else quantity.si


def _by_size(kind: str, values: Floats, us: bool) -> list[str]:
    """The units other than SI that values of this size could be in."""
    middle, top = np.quantile(values, [0.5, 0.95 if len(values) > 40 else 1], method="higher")
    if kind == "strength_mpa":
        if middle > 230:
            return ["psi"] if us or top > 1200 else ["kgf/cm2", "psi"]
        return ["ksi"] if us and top < 16 else []
    if kind == "load" and middle > 6000:
        return ["lb"] if us else ["N"] if middle > 200_000 else ["kg", "lb", "N"]
    if kind in ("slump_mm", "flow_mm"):
        inches, centimetres = (12, 30) if kind == "slump_mm" else (34, 90)
        if us and top <= inches:
            return ["in"]
        if top <= centimetres and (len(values) >= 5 or kind == "flow_mm"):
            return ["cm"] if top > inches or kind == "flow_mm" else ["cm", "in", "mm"]
    if kind.endswith("density"):
        return ["t/m3"] if top < 5 else ["kN/m3"] if top < 35 else ["lb/ft3"] if top < 200 else []
    if kind == "curing_temp_c" and us and middle > 45:
        return ["F"]
    if kind in ("diameter", "length", "width", "height") and middle < 35:
        return ["in"] if us or middle < 7 else ["cm"]
    if kind == "area" and middle < 1000:
        return ["in2"] if us or middle < 40 else ["cm2"] if middle > 1 else []
    if kind == "volume" and us:
        return ["yd3"]
    return ["%"] if kind == "sand_ratio" and middle > 1 else []
