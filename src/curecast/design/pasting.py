"""Proposed recipes under the user's own headers, in their order and units."""

from typing import Any

import numpy as np
import pandas as pd

from curecast.design.proposals import Proposals
from curecast.errors import InputError
from curecast.reader.quantities import (
    BY_VOLUME,
    OF_BINDER,
    PER_CUBIC_METRE,
    PER_LOAD,
    QUANTITIES,
)
from curecast.reader.reading import ReadReport
from curecast.register import recipes
from curecast.register.register import Register

_LABELS = ("batch", "source", "cement_type", "specimen")


def as_in_register(proposals: Proposals, account: ReadReport) -> tuple[pd.DataFrame, list[str]]:
    """Rows for the sheet that holds the recipes, and notes on cells that are left to the user.

    A register of weights per load gets a load of one unit of its volume column.
    """
    table, columns = proposals.table, account.columns
    names = columns["name"].str.rpartition(":")[2]
    holds_recipe = names.isin([*proposals.materials, "binder"])
    if not holds_recipe.any():
        raise InputError("The register has no recipe columns to follow. Ask for plain rows.")
    on_sheet = columns["sheet"] == columns["sheet"][holds_recipe].iloc[0]
    columns = columns.assign(name=names)[on_sheet]
    mixes = Register.untested(table, proposals.roles)
    binder = recipes.total(mixes, "cement", "addition")
    figures = {**recipes.ratios(mixes), "curing_temp_c": mixes.numbers("curing_temp_c")}
    units = dict(zip(columns["name"], columns["unit"], strict=True))
    load_m3 = QUANTITIES["volume"].units[units["volume"]].size if units.get("volume") else np.nan

    def amounts(name: str, unit: str) -> Any:
        """None for a material that is split over columns, or measured by volume."""
        if (columns["name"] == name).sum() > 1 or (unit in BY_VOLUME and name != "water"):
            return None
        kg_m3 = binder if name == "binder" else mixes.numbers(name)
        for doses, base in ((PER_CUBIC_METRE, 1), (PER_LOAD, 1 / load_m3), (OF_BINDER, binder)):
            if unit in doses and not np.isnan(base).any():
                dose = doses[unit].from_si(kg_m3 / base)
                return dose.round(1 if dose.max() > 100 else 3)
        return None

    rows, left = pd.DataFrame(index=table.index), {}
    for letter, header, name, unit in columns[["column", "header", "name", "unit"]].to_numpy():
        cells: Any = None
        if name in (*proposals.materials, "binder"):
            if (cells := amounts(name, unit)) is None:
                left[name] = binder if name == "binder" else mixes.numbers(name)
        elif name in figures:
            cells = QUANTITIES[name].units[unit].from_si(figures[name]).round(4)
        elif name in _LABELS or name == "mix_code":
            cells = table.get("batch" if name == "mix_code" else name)
        elif name == "volume":
            cells = 1
        rows[f"{header} ({letter})" if header in rows else header] = cells
    known = account.register.materials if account.register else {}
    new = [name for name in proposals.materials if name not in known]
    notes = [f"Add a column to the register for {name}, in kg/m³." for name in new]
    notes += [
        f"Fill in {name} yourself. In kg/m³, row by row: {', '.join(f'{kg:g}' for kg in kgs)}."
        for name, kgs in left.items()
    ]
    return rows.assign(**{f"{name} (kg/m3)": table[name] for name in new}), notes
