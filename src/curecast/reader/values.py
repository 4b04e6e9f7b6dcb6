"""A column's values in SI units, where a cell that cannot be right is NaN."""

from itertools import product

import numpy as np

from curecast.arrays import Flags, Floats
from curecast.reader.cells import Numbers
from curecast.reader.headers import RESULTS
from curecast.reader.quantities import QUANTITIES, US_UNITS
from curecast.reader.table import SheetColumn, Table
from curecast.register import schema
from curecast.units import Unit

Span = tuple[float, float]
_UNKNOWN = Unit("?", np.nan)


def measure(column: SheetColumn, matter: Flags | bool = True) -> Floats:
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


def checked(column: SheetColumn, found: Numbers, span: Span, matter: Flags | bool = True) -> Floats:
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


def likely_unit(columns: list[SheetColumn]) -> str:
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
