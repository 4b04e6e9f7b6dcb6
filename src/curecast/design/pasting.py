"""Trial mixes as rows to paste, in the register's own headers, order and units."""

from typing import Any

import pandas as pd

from curecast.design.proposals import Proposals
from curecast.errors import InputError
from curecast.reader import quantities
from curecast.reader.reading import ReadReport
from curecast.register import recipes
from curecast.register.register import Register
from curecast.units import Unit


def as_in_register(proposals: Proposals, report: ReadReport) -> tuple[pd.DataFrame, list[str]]:
    """Rows in the recipe sheet's headers, order and units, and notes on cells left to the user.

    A register of weights per load gets a load of one unit of its volume column.
    """
    table, mixes = proposals.table, Register.untested(proposals.table, proposals.roles)
    binder = recipes.total(mixes, "cement", "addition")
    amounts = {name: mixes.numbers(name) for name in proposals.materials} | {"binder": binder}
    columns = report.columns.assign(name=report.columns["name"].str.rpartition(":")[2])
    if not len(sheets := columns["sheet"][columns["name"].isin(list(amounts))]):
        raise InputError("The register has no recipe columns to follow. Ask for plain rows.")
    columns = columns[columns["sheet"] == sheets.iloc[0]]
    doses: dict[str, tuple[Unit, Any]] = {
        u: (size, 1) for u, size in quantities.PER_CUBIC_METRE.items()
    }
    doses |= {unit: (size, binder) for unit, size in quantities.OF_BINDER.items()}
    for unit in filter(None, columns["unit"][columns["name"] == "volume"]):
        loads = 1 / quantities.QUANTITIES["volume"].units[unit].size
        doses |= {unit: (size, loads) for unit, size in quantities.PER_LOAD.items()}
    figures = {**recipes.ratios(mixes), "curing_temp_c": mixes.numbers("curing_temp_c")}
    labels = table.filter(["batch", "source", "cement_type", "specimen"])
    labels, rows, left = labels.assign(mix_code=table["batch"], volume=1), table[[]].copy(), {}
    for letter, header, name, unit in columns[["column", "header", "name", "unit"]].to_numpy():
        cells, split = labels.get(name), (columns["name"] == name).sum() > 1
        if name in figures:
            cells = quantities.QUANTITIES[name].units[unit].from_si(figures[name]).round(4)
        elif name in amounts:
            if split or unit not in doses or (unit in quantities.BY_VOLUME and name != "water"):
                left[name] = ", ".join(f"{kg:g}" for kg in amounts[name])
            else:
                dose = doses[unit][0].from_si(amounts[name] / doses[unit][1])
                cells = dose.round(1 if dose.max() > 100 else 3)
        rows[f"{header} ({letter})" if header in rows else header] = cells
    new = [m for m in proposals.materials if not report.register or not report.register.has(m)]
    notes = [f"Add a column to the register for {name}, in kg/m³." for name in new]
    notes += [f"Fill in {name} yourself. In kg/m³, row by row: {left[name]}." for name in left]
    return rows.assign(**{f"{name} (kg/m3)": table[name] for name in new}), notes
