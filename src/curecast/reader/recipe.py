"""A table's recipes in kg/m³: from masses, from shares and ratios, and from wet batch weights."""

import math
from itertools import product

import numpy as np

from curecast.arrays import Floats
from curecast.reader import quantities
from curecast.reader.cells import Numbers
from curecast.reader.headers import AMOUNTS
from curecast.reader.quantities import DOSES, OF_BINDER, PER_LOAD, RATIOS, WETNESS
from curecast.reader.records import Records
from curecast.reader.table import SheetColumn, Table
from curecast.reader.values import checked, in_us_units, measure
from curecast.register.columns import MATERIALS

_MAX_KG, _CONCRETE_KG = 5000, 2350
_TYPICAL_KG = {"cement": 330, "water": 175, "fine": 800, "coarse": 1000, "admixture": 4}
_PER_VOLUME = {"kg": "kg/m3", "L": "L/m3", "mL": "mL/m3", "g": "g/m3"}
_PER_VOLUME |= {"lb": "lb/yd3", "gal": "gal/yd3", "oz": "oz/yd3"}
# The largest value that is surely a fraction and not a percentage.
_MAX_FRACTIONS = {"admixture": 0.04, "addition": 0.45, "cement": 1, "slag": 1, "fly_ash": 1}
# How many times too heavy or too light a whole recipe, or only its paste, may be.
_MAX_WHOLE_ERROR, _MAX_PASTE_ERROR = 3.0, 4.5
_NO_BASIS = (
    "the amounts are far from those in a cubic metre. If they are for a whole batch or load, give "
    "its volume in a column 'Volume (m3)'. If not, state each one's unit, as in {option}."
)
_BINDERS, _MAIN = ("cement", "addition"), ("cement", "water", "fine", "coarse")


def add_recipes(table: Table, records: Records, volume: Floats | None) -> None:
    """Add the recipes in `table`, whose loads have this `volume`. A share, ratio or moisture that
    gives no mass is a covariate. One bad amount makes its row's whole recipe unknown."""
    if amounts := table.of(*AMOUNTS):
        _convert(table, volume)
        released = _dry(table, "fine") + _dry(table, "coarse")
        for column in table.of("material"):
            if column.unit not in OF_BINDER:
                _add(records, column.name, column.values, column.role)
        if len(records.kinds) < len(amounts) or table.first(*RATIOS):
            _add_aggregates(table, records, _add_paste(table, records))
        for extra in table.of("added_water"):
            if "water" in records.kinds:
                released += np.nan_to_num(extra.values)
            elif records.materials and not extra.says("site"):
                _add(records, "water", extra.values)
            else:
                records.fields["added_water"] = extra.values  # The recipe is kept elsewhere.
        records.spoilt = table.any_of(c.bad for c in table.of(*AMOUNTS, *RATIOS, "surplus"))
        for name in records.materials:
            values = records.fields[name] + (released if name == "water" else 0)
            records.fields[name] = np.where(records.spoilt, np.nan, values)
    for column in (column for column in table.of(*RATIOS, *WETNESS) if not column.treatment):
        wanted = {"water", "cement"} if column.kind.startswith("water") else {"fine_aggregate"}
        if column.kind in RATIOS and wanted <= records.kinds.keys():
            column.treatment = "not used: follows from the recipe"
        else:
            _as_input(records, column.kind if column.kind in RATIOS else column.name, column)


def _convert(table: Table, volume: Floats | None) -> None:
    """Give each column of amounts its values: in kg/m³, or in kg per kg of binder."""
    typed = {column: _typed(column) for column in table.of(*AMOUNTS)}
    open_ = {c: found.values for c, found in typed.items() if c.unit in ("", *PER_LOAD)}
    mass, per_load = _basis(table, open_, volume)
    for column, (values, unread, _) in typed.items():
        on_site = column.kind == "added_water"
        unit = column.unit or ("gal" if on_site and mass == "lb" else mass)
        if weighed := unit in PER_LOAD and volume is not None and (per_load or on_site):
            values, column.treatment = np.where(values == 0, 0, values / volume), "per load"
            unsized = np.isnan(values) & (typed[column].values > 0)
            column.set_aside(unsized, "is a load's weight, and the load has no volume.")
        unit = unit if weighed else _PER_VOLUME.get(unit, unit)
        if not column.unit and mass == "lb":
            column.settle(unit)
            column.note("Took amounts with no unit to be in pounds.")
        if unit in quantities.BY_VOLUME and column.role != "water":
            values = values * quantities.ADMIXTURE_KG_PER_LITRE
            column.treatment += f" at {quantities.ADMIXTURE_KG_PER_LITRE} kg per litre"
        column.unit, found = unit, Numbers(values * DOSES[unit].size, unread)
        column.values = checked(column, found, (0, 1 if unit in OF_BINDER else _MAX_KG))


def _typed(column: SheetColumn) -> Numbers:
    """The numbers as typed. Sets the column's unit if its header or its cells state one."""
    unit, role = column.unit_among(DOSES) or "%" * column.says("share"), column.role or ""
    per_volume = unit if column.table.first("volume") else _PER_VOLUME.get(unit or "kg", unit)
    typical = _TYPICAL_KG.get(role) if per_volume in ("kg/m3", "lb/yd3", "L/m3") else None
    values, unread, units = column.numbers(5 if unit in (*OF_BINDER, "t") else typical)
    if units is not None:
        own = str(units[units != ""][0])
        unit = own if own in DOSES and (not unit or own == "%") else unit
        odd = (units != "") & (units != unit) & (_PER_VOLUME.get(own) != unit)
        values[odd | ((units == "") & (values > 0) & (unit == "%" and not column.units))] = np.inf
    elif unit == "%" or (not unit and role != "admixture" and column.table.first("binder")):
        largest = _MAX_FRACTIONS.get(column.name) or _MAX_FRACTIONS.get(role, 0)
        loose = column.kind == "material" and not column.says("exact")
        if loose and 0 < np.fmax.reduce(values, initial=0) <= largest:
            unit, values = "%", values * 100  # A cell that a spreadsheet shows as 50% holds 0.5.
            column.note("Took '{header}' to hold fractions of the binder: 0.3 is 30%.")
    column.unit = unit
    return Numbers(values, unread)


def _basis(
    table: Table, typed: dict[SheetColumn, Floats], volume: Floats | None
) -> tuple[str, bool]:
    """The unit of a bare figure, "kg" or "lb", and whether amounts are for a whole load: whichever
    brings the main materials nearest to what a cubic metre holds."""
    if volume is None and all(column.name == column.header and not column.unit for column in typed):
        return "kg", False
    main = [c for c, values in typed.items() if c.kind != "added_water" and (values > 0).any()]
    if any(column.kind == "binder" for column in main):
        main = [c for c in main if c.kind == "binder" or c.role not in _BINDERS]
    whole, us = {"cement", "fine"} <= {column.role for column in main}, in_us_units(table)
    main = [c for c in main if c.role in _MAIN or (whole and c.role == "addition")]
    roles, misfits = {column.role or "" for column in main}, {}
    expected = _CONCRETE_KG if whole else sum(_TYPICAL_KG[role] for role in roles)
    for loads, mass in product([None] if volume is None else [None, volume], ("kg", "lb")):
        total, weighed = np.zeros(len(table)), loads is not None
        for column in main:
            unit = column.unit or mass
            size = DOSES[unit if weighed else _PER_VOLUME.get(unit, unit)].size
            total += np.nan_to_num(typed[column]).clip(0, 1e100) * size
        total /= 1 if loads is None else loads
        # Another basis than the plainest has to fit this much better, on a log scale.
        foreign = (0.15 if us else 0.25 if whole and not weighed else 0.9) * ((mass == "lb") != us)
        if (total > 0).any():
            misfit = abs(math.log(np.median(total[total > 0]) / expected))
            misfits[mass, weighed] = misfit + foreign + 0.05 * weighed
    basis = min(misfits, key=misfits.__getitem__, default=("lb" if us else "kg", False))
    error = math.exp(misfits.get(basis, 0)) if "cement" in roles else 1
    if error > (_MAX_WHOLE_ERROR if whole else _MAX_PASTE_ERROR):
        main[0].refuse(_NO_BASIS, option=main[0].option(main[0].reading("kg/m3")))
    return basis


def _dry(table: Table, role: str) -> Floats:
    """Bring weighed aggregate to saturated and surface-dry. Returns the water that it held."""
    wet = [c for c in table.of(*AMOUNTS) if c.role == role and c.unit in PER_LOAD]
    released = np.zeros(len(table))

    def shares(kind: str) -> list[Floats]:
        """A share for each fraction: a column each, in order, or else their mean."""
        for column in table.of(kind):
            column.treatment = "corrects the weighed aggregate"
        found: list[Floats] = [measure(c) / 100 for c in table.of(kind)] or [released * 0]
        return found if len(found) == len(wet) else [np.mean(found, axis=0)] * len(wet)

    if wet and table.first(f"{role}_moisture"):
        wetness = shares(f"{role}_moisture"), shares(f"{role}_absorption")
        for column, moisture, absorption in zip(wet, *wetness, strict=True):
            kept = np.nan_to_num((1 + np.nan_to_num(absorption)) / (1 + moisture), nan=1)
            released += np.nan_to_num(column.values * (1 - kept))
            column.values, column.treatment = column.values * kept, "per load, less its moisture"
        table.log.note("Moved the moisture in the weighed aggregates to the water.")
    return released


def _add_paste(table: Table, records: Records) -> Floats | None:
    """Work out what is given as a share or a ratio of the binder. Returns each row's binder:
    stated, or from the cement and the other binders' shares, or from the water."""
    shares = [column for column in table.of("material") if column.unit in OF_BINDER]
    parts = [column for column in shares if column.role in _BINDERS]
    ratio = table.first("water_binder_ratio") or table.first("water_cement_ratio")
    stated = next((column for column in table.of("binder") if column.unit not in OF_BINDER), None)
    cements, water = records.named("cement"), records.fields.get("water")
    binder = stated.values if stated and (shares or not cements or water is None) else None
    if binder is None and cements:
        for column in table.of("binder"):
            column.treatment = "not used: the sum of other columns"
        rest = 1 - np.nansum([np.zeros(len(table)), *(part.values for part in parts)], axis=0)
        for part in parts[-1:]:
            part.note("Took each percentage to be of the whole binder, cement included.")
            part.set_aside(rest <= 0, "leaves no room for the cement. Give a binder column.")
        usable = np.isfinite([records.fields[name] for name in cements]).any(axis=0) & (rest > 0)
        binder = _total(records, *_BINDERS) / np.where(usable, rest, np.nan)
    elif binder is None and ratio and water is not None:
        values = _ratio(ratio, "with the water, gives the binder")
        binder = water / np.where(values > 0, values, np.nan)
    for column in shares:
        if binder is not None and column.role in (*_BINDERS, "admixture", "water"):
            _add(records, column.name, column.values * binder, column.role)
            column.treatment = f"of the binder{column.treatment}"
        else:
            _as_input(records, f"{column.name}_pct", column)
    if binder is not None and not records.named("cement"):
        _add(records, "cement", np.maximum(rest := binder - _total(records, "addition"), 0))
        for column in table.of("binder"):
            reason = "is less than the additions in it. Correct it or, if cement, add {option}."
            column.set_aside(rest < -0.5, reason, option=column.option("cement"))
    if binder is not None and ratio and "water" not in records.kinds:
        blended = table.first("binder") or any(part.role == "addition" for part in parts)
        base = "cement" if ratio.kind == "water_cement_ratio" and not blended else "binder"
        use = f"times the {base}, gives the water"
        _add(records, "water", _ratio(ratio, use) * records.fields.get(base, binder))
        if ratio.kind == "water_cement_ratio" and _total(records, "addition").any():
            ratio.note("'{header}' {use}.", use=use)
    return binder


def _add_aggregates(table: Table, records: Records, binder: Floats | None) -> None:
    """Split a total of aggregate, stated or by its ratio to the binder, into fine and coarse."""
    total = next((c.values for c in table.of("aggregate") if c.unit not in OF_BINDER), None)
    per_binder, sand = table.first("aggregate_binder_ratio"), table.first("sand_ratio")
    has = set(records.kinds.values()) & {"fine", "coarse"}
    if total is None and per_binder and binder is not None and sand and not has:
        total = _ratio(per_binder, "times the binder, gives the aggregate") * binder
    if total is not None:
        if sand and not has:
            share = _ratio(sand, "times the aggregate, gives the sand")
            _add(records, "fine_aggregate", total * np.minimum(share, 1))
        rest = np.maximum(total - _total(records, "fine", "coarse"), 0)
        _add(records, "fine_aggregate" if has == {"coarse"} else "coarse_aggregate", rest)


def _add(records: Records, name: str, values: Floats, role: str | None = None) -> None:
    """Add a fraction of a material. The sum is unknown only where every fraction is."""
    if (before := records.fields.get(name)) is not None:
        values = np.where(np.isnan(before + values), np.fmax(before, values), before + values)
    records.fields[name], records.kinds[name] = values, role or MATERIALS[name]


def _total(records: Records, *roles: str) -> Floats:
    found = (records.fields[name] for name in records.named(*roles))
    return np.nansum([np.zeros(len(records)), *found], axis=0)


def _ratio(column: SheetColumn, treatment: str) -> Floats:
    column.treatment = treatment
    return measure(column)


def _as_input(records: Records, name: str, column: SheetColumn) -> None:
    records.fields[name], records.kinds[name] = column.numbers().values, "covariate"
    column.treatment = "an input, as it gives no mass"
