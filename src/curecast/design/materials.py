"""Each material's density, carbon and price: the default set, and the user's file over it."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, TypeAlias, get_args

import numpy as np
import pandas as pd

from curecast.errors import InputError
from curecast.notes import Note, Option
from curecast.reader.headers import material_named
from curecast.reader.layout import read_table
from curecast.reader.vocabulary import snake_case
from curecast.register.cements import cement_of
from curecast.register.columns import MATERIALS
from curecast.register.materials import Material, Role, defaults
from curecast.register.register import Register
from curecast.units import POUND_KG

Figures: TypeAlias = Mapping[str, Mapping[str, Any]]
"""Each material's role and figures, as far as they are given."""
MaterialsLike: TypeAlias = pd.DataFrame | Figures | str | os.PathLike[str] | None

MAX_MATERIALS = 500
DEFAULT_SET = "the default UK set (MPA Fact Sheet 18 of 2025 for binders, ICE v3 for the rest)"
PLACEHOLDER, OWN = "placeholder", "your file"
HOW_TO_FILL_IN = Note(
    "Get a table to fill in with {listing}, and pass it back with {file}.",
    listing=Option("list_materials", True),
    file=Option("materials", "materials.xlsx"),
)
_NAME = r"^(material|name|ingredient|constituent)s?(_name)?$"
# A header's pattern, the figure that it holds, and the size of its unit. The first to match counts.
_HEADERS = (
    (_NAME, "material", 1.0),
    (r"^role$", "role", 1.0),
    (r"(co2|carbon|gwp).*_(t|tonne)$", "co2_kg_kg", 1e-3),
    (r"(co2|carbon|gwp)", "co2_kg_kg", 1.0),
    (r"(price|cost).*_(t|tonne)$", "price_per_tonne", 1.0),
    (r"(price|cost).*_kg$", "price_per_tonne", 1000.0),
    (r"(price|cost).*_lb$", "price_per_tonne", 1000 / POUND_KG),
    (r"(price|cost).*_(short|us)_ton$", "price_per_tonne", 0.5 / POUND_KG),
    (r"^(?!.*bulk).*(density|specific_gravity|^sg$)", "relative_density", 1.0),
)
_PLAUSIBLE = {"relative_density": (0.01, 9), "co2_kg_kg": (-4, 30), "price_per_tonne": (0, 1e12)}
_ROLES = ", ".join(get_args(Role))
_COLUMNS = "role, relative_density, co2_kg_kg, co2_kg_per_tonne, price_per_tonne, price_per_kg"


def material_name(text: str) -> str:
    """The register's name for a material as typed: slag, for "GGBS".

    A name with an underscore is taken as it stands, so that slag_b stays apart from slag.
    """
    plain = snake_case(text)
    if plain == "limestone":  # As a material on its own, it is the powder.
        return "limestone_filler"
    return plain if plain in MATERIALS or "_" in text else (material_named(text) or (plain,))[0]


def read_figures(source: MaterialsLike) -> Figures:
    """The user's table of materials. A mapping is taken as read."""
    if source is None or isinstance(source, Mapping):
        return source or {}
    table = read_table(source, lambda row: any(re.search(_NAME, snake_case(c)) for c in row))
    if table is None or len(table) > MAX_MATERIALS:
        text = f"The materials need a header row with 'material' and any of {_COLUMNS}"
        raise InputError(f"{text}, above at most {MAX_MATERIALS} rows.", HOW_TO_FILL_IN)
    columns, figures = dict[str, Any](), dict[str, Any]()
    for column in table.columns:
        header, values = snake_case(column.header), column.numbers()[0]
        key, size = next(((k, s) for words, k, s in _HEADERS if re.search(words, header)), ("", 0))
        if key in columns or (not key and np.nansum(values)):
            why = "repeats another" if key else f"is not understood. Name it one of {_COLUMNS}"
            raise InputError(f"{table.where()}: the column '{header}' {why}, or delete it.")
        if re.search("_(t|ton|tonne)$", header):
            # These span thousands, so the other cells cannot show that 1,800 is not 1.8.
            grouped = re.compile(rf"\D*[1-9]\d*[{'.' if column.comma else ','}]\d{{3}}\D*")
            typed = [isinstance(cell, str) and bool(grouped.fullmatch(cell)) for cell in column.raw]
            values = np.where(typed & (values < 1000), 1000 * values, values)
        if key:
            columns[key] = list(zip(column.text(), values * size, strict=True))
    for row, (typed, _) in enumerate(columns.pop("material")):
        name, where = material_name(typed), table.where(row)
        if given := {k: _checked(k, where, *c[row]) for k, c in columns.items() if c[row][0]}:
            if not name or name in figures:
                why = f"there are two rows for {name}" if name else "these figures have no material"
                raise InputError(f"{where}: {why}. Keep one named row for each material.")
            figures[name] = given
    return figures


def catalogue(
    roles: Mapping[str, Role], source: MaterialsLike = None, new: Collection[str] = ()
) -> dict[str, Material]:
    """The register's materials, then the `new` ones, each with the best figures that there are."""
    own, known = read_figures(source), {}
    for name in dict.fromkeys([*roles, *new]):
        given = {key: value for key, value in own.get(name, {}).items() if not pd.isna(value)}
        role, stated = roles.get(name) or MATERIALS.get(name), given.pop("role", None)
        if not (role := (stated or role) if role in (None, "other") else role):
            text = f"What is {name}? Give its relative_density, its co2_kg_kg and its role"
            raise InputError(f"{text}: {_ROLES}.", HOW_TO_FILL_IN)
        like = name if name in defaults() or role != "admixture" else "accelerator"
        default = replace(defaults().get(like, Material(role)), role=role)
        # A figure that was left as the default is no figure of the user's.
        changed = {key: value for key, value in given.items() if value != getattr(default, key)}
        changed |= {"basis": OWN} if "co2_kg_kg" in changed else {}
        known[name] = replace(default, **changed, own_density="relative_density" in changed)
    return known


def with_cement(materials: Mapping[str, Material], cement_type: str) -> dict[str, Material]:
    """The materials, with this type of cement's carbon and density where the user gave none."""
    known, kind = dict(materials), cement_of(cement_type)
    if kind and "cement" in known:
        if known["cement"].basis != OWN:
            known["cement"] = replace(known["cement"], co2_kg_kg=kind.co2_kg_kg)
        if not known["cement"].own_density:
            known["cement"] = replace(known["cement"], relative_density=kind.relative_density)
    return known


def lacking(material: Material) -> str:
    """The figures that a design needs and this material has not; "" if it has them."""
    figures = ("relative_density", "co2_kg_kg")
    return " or ".join(figure for figure in figures if np.isnan(getattr(material, figure)))


def provenance(materials: Mapping[str, Material], used: Collection[str]) -> list[str]:
    """Notes on where the carbon factors of the materials in use come from, and on unknown roles."""
    bases = {name.replace("_", " "): materials[name].basis for name in used}
    own = [name for name, basis in bases.items() if basis == OWN]
    guessed = [name for name, basis in bases.items() if basis == PLACEHOLDER]
    sources = [f"your own figures for {', '.join(own)}"] * bool(own)
    sources += [DEFAULT_SET] * (len(own) < len(bases))
    caveat = f"; placeholders for {', '.join(guessed)}" if guessed else ""
    if "cement" in used and "cement" not in own:
        caveat += f"; {materials['cement'].co2_kg_kg:.2f} kgCO₂e/kg for this type of cement"
    carbon = f"Carbon (A1 to A3) is from {', and otherwise '.join(sources)}{caveat}."
    return [carbon] * bool(used) + [
        f"{name} has the role other, so it is no part of the binder or of w/b. If it replaces "
        "cement, give it the role addition among your materials."
        for name in used
        if materials[name].role == "other"
    ]


def listing(
    register: Register | None, source: MaterialsLike = None, new: Sequence[str] = ()
) -> pd.DataFrame:
    """The materials of a register, of `source` and `new`, as a table to edit and pass back."""
    roles, own = dict(register.materials if register else MATERIALS), read_figures(source)
    for name in [*own, *map(material_name, new)]:
        roles.setdefault(name, MATERIALS.get(name, "other"))
    rows = [{"material": name, **asdict(its)} for name, its in catalogue(roles, own).items()]
    return pd.DataFrame(rows).drop(columns="own_density")


def _checked(key: str, where: str, text: str, value: float) -> Any:
    if key == "role":
        if snake_case(text) not in get_args(Role):
            raise InputError(f"{where}: '{text}' is no role. Use: {_ROLES}.")
        return snake_case(text)
    if key == "relative_density" and value >= 100:
        value /= 1000  # Only kg/m³ is plausible.
    low, high = _PLAUSIBLE[key]
    if not low <= value <= high:
        raise InputError(f"{where}: {key} must be a number from {low:g} to {high:g}, not '{text}'.")
    return float(value)
