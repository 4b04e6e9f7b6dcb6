"""What any column means: its label, its unit in either system, and the values that are possible."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from math import inf
from typing import Self

import pandas as pd

from curecast.notes import Option, in_python, worded
from curecast.register.columns import MATERIALS
from curecast.units import ENDINGS, Amount, Unit

MAX_STRENGTH_MPA = 300.0
"""No concrete that a register holds, or that is asked for, is stronger."""

_LABELS = {
    "inside_90_range": "inside the 90% range",
    "p_meets_56": "chance at 56 days",
    "p_meets_90": "chance at 90 days",
    "curing_temp": "curing temperature",
    "p_meets": "chance of meeting",
    "p_individual_fail": "chance of a low result",
    "p_conforms": "chance of conforming",
    "rmse": "RMSE",
    "sd": "SD",
    "within_test_cv": "within-test CV",
    "water_binder_ratio": "w/b",
    "water_cement_ratio": "w/c",
}
_RANGES = {
    "strength_mpa": (0.0, MAX_STRENGTH_MPA),
    "required_mpa": (0.0, MAX_STRENGTH_MPA),
    "age_days": (0.0, 36_500.0),
    "specified_age_days": (0.0, 36_500.0),
    "curing_temp_c": (-80.0, 1300.0),
    "slump_mm": (0.0, 1500.0),
    "flow_mm": (0.0, 1500.0),
    "air_pct": (0.0, 100.0),
    "fresh_density": (0.0, 7000.0),
    "hardened_density": (0.0, 7000.0),
    "viscosity_pa_s": (0.0, inf),
    "delivered_m3": (0.0, inf),
}
_MATERIAL_RANGE = (0.0, 7000.0)
# Endings that name the quantity as well as its unit, and what of them a label keeps.
_KEPT_IN_LABEL = ("density", "cost", "delivered", "volume")
# A unit after another divides it, as in m²/kg, and such a figure is shown as it was typed.
_NO_UNIT = re.compile(r"^c$|_(per|[cm]?m[23]?|[km]?g|m?l|k?[jn])_(kg|mm)$|_per_c$")


@dataclass(frozen=True)
class Column:
    """A column as one system of units shows it.

    Attributes:
        name: Its name in files and Python, such as `mean_psi`.
        label: Its words for a person, in lower case and without the unit.
        low: With `high`, the values that are possible, in SI.
    """

    name: str
    label: str
    unit: Unit
    low: float = -inf
    high: float = inf

    @classmethod
    def of(cls, name: str, system: str = "si", materials: Collection[str] = ()) -> Self:
        """The SI column of this name, in the "si" or the "us" system.

        The name tells the quantity: a material or `binder`, or one of `units.ENDINGS`. `materials`
        names the user's own. Any other column keeps its name and has a unit with no label.

        >>> Column.of("slump_mm", "us").heading
        'Slump (in)'
        """
        if name in MATERIALS or name == "binder" or name in materials:
            weighed = cls.of("amount_kg_m3", system)
            shown = f"{name}_lb_yd3" if system == "us" else name
            return cls(shown, name.replace("_", " "), weighed.unit, *_MATERIAL_RANGE)
        shown, stem, unit = name, name, Unit("")
        for ending, (si, us_ending, us) in ENDINGS.items():
            if f"_{name}".endswith(f"_{ending}") and not _NO_UNIT.search(name):
                start, kept = name.removesuffix(ending), ending.partition("_")[0]
                stem = start + kept if kept in _KEPT_IN_LABEL else start.rstrip("_") or name
                shown, unit = (start + us_ending, us) if system == "us" else (name, si)
                break
        label = _LABELS.get(stem) or stem.replace("_", " ").replace("co2", "CO₂e")
        return cls(shown, label, unit, *_RANGES.get(name, (-inf, inf)))

    @property
    def title(self) -> str:
        """The label as the start of a line."""
        return (
            self.label
            if self.label in ("k", "w/b", "w/c")
            else self.label[:1].upper() + self.label[1:]
        )

    @property
    def heading(self) -> str:
        """The title with its unit, for a table or an axis."""
        return f"{self.title} ({self.unit.label})" if self.unit.label else self.title


def to_si(value: Amount, column: str, system: str = "us") -> Amount:
    """A value typed in `system`, for the SI column of that name.

    >>> round(to_si(4000.0, "strength_mpa", "us"), 2)
    27.58
    """
    return Column.of(column, system).unit.to_si(value)


def table_in(
    system: str,
    table: pd.DataFrame,
    materials: Collection[str] = (),
    option: Callable[[Option], str] = in_python,
) -> pd.DataFrame:
    """An SI table in `system`: its numbers converted and renamed to say so, its notes reworded."""
    if system != "us" and option is in_python:
        return table
    shown = {}
    for name, values in table.items():
        column = Column.of(str(name), system, materials)
        if values.dtype.kind in "iuf" and (column.name != name or column.unit.size != 1):
            converted = column.unit.from_si(values.to_numpy(dtype=float))
            shown[column.name] = pd.Series(converted, table.index)
        elif values.dtype == object:
            shown[name] = pd.Series(
                [worded(v, system, option) for v in values], table.index, object
            )
        else:
            shown[name] = values
    return pd.DataFrame(shown)
