"""The one table of materials: each one's role, density and carbon."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from math import nan
from typing import Literal, cast

Role = Literal["cement", "addition", "water", "admixture", "fine", "coarse", "fibre", "other"]
"""What a material does in a mix. Cement and additions make up the binder."""

ENTRAPPED_AIR_PCT = 1.5
_ROLE_DENSITIES: dict[Role, float] = {
    "cement": 3.15,
    "addition": 2.6,
    "water": 1.0,
    "admixture": 1.07,
    "fine": 2.65,
    "coarse": 2.7,
    "fibre": 7.8,
    "other": 2.6,
}


@dataclass(frozen=True)
class Material:
    """What is known of a material. A figure that nobody has given is NaN.

    Attributes:
        co2_kg_kg: kgCO₂e for a kilogram, from cradle to factory gate (stages A1 to A3).
        basis: Where the carbon figure comes from.
        own_density: Whether the density is the user's, and not a default.
    """

    role: Role
    relative_density: float = nan
    co2_kg_kg: float = nan
    price_per_tonne: float = nan
    basis: str = ""
    own_density: bool = False


@cache
def defaults() -> Mapping[str, Material]:
    """The standard materials, by name. They have no prices."""
    lines = (files("curecast.register") / "data/materials.csv").read_text("utf-8").splitlines()
    return {
        row["material"]: Material(
            cast(Role, row["role"]),
            float(row["relative_density"]),
            float(row["co2_kg_kg"]),
            basis=row["basis"],
        )
        for row in csv.DictReader(lines)
    }


def relative_density(name: str, role: Role) -> float:
    """A standard material's usual density, or else that of its role."""
    return defaults()[name].relative_density if name in defaults() else _ROLE_DENSITIES[role]
