"""Exposure classes of EN 206 and ACI 318. The figures are in data/exposure.toml."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from curecast.arrays import Floats
from curecast.design.limits import BINDER, Limit, in_roles, limit_on
from curecast.design.materials import material_name
from curecast.design.requirements import Exposure, MixRequirements
from curecast.errors import InputError
from curecast.register.cements import cement_of
from curecast.register.materials import Role

BUILT_IN = MixRequirements.of(Path(__file__).parent / "data" / "exposure.toml")
_NONE = MixRequirements.of()


def names() -> list[str]:
    return list(BUILT_IN.classes)


def listed(text: str) -> list[str]:
    """The classes that a text names.

    >>> listed("xc3/4 + XF1")
    ['XC3', 'XC4', 'XF1']
    """
    return re.findall(r"[^\s,;+/]+", re.sub(r"([A-Z]+)(\d)/(?=\d)", r"\1\2/\1", text.upper()))


def classes(text: str, own: MixRequirements = _NONE) -> dict[str, Exposure]:
    """The classes in a text such as "XD3, XF1", with the user's `own` over the built-in ones."""
    known = BUILT_IN.classes | {name.upper(): its for name, its in own.classes.items()}
    if unknown := [name for name in listed(text) if name not in known]:
        raise InputError(f"There is no exposure class '{unknown[0]}'. Use: {', '.join(known)}.")
    return {name: known[name] for name in listed(text)}


def limits_for(
    text: str,
    materials: Mapping[str, Role],
    cement_type: str = "",
    additions: str = "k-value",
    own: MixRequirements = _NONE,
) -> list[Limit]:
    """What these classes ask of a recipe, with additions counted in "full" or by "k-value"."""
    limits, water = [], in_roles(materials, "water")
    for name, exposure in classes(text, own).items():
        words, counted = "binder", in_roles(materials, *BINDER)
        if (exposure.additions or additions) != "full":
            counted = _equivalent_cement(materials, cement_type, own)
            words = "(cement + k × additions)" if len(counted) > 1 else "cement"
        for addition, share in exposure.most_share.items():
            limits.append(limit_on(f"{addition}_share", materials, high=share, origin=name))
        if most := exposure.water_ratio:
            limits.append(Limit(f"water/{words}", water, counted, high=most, origin=name))
        if least := exposure.least_cement:
            limits.append(Limit(words.strip("()"), counted, low=least, origin=name))
    return limits


def _equivalent_cement(roles: Mapping[str, Role], cement_type: str, own: MixRequirements) -> Floats:
    """Rows whose least product with a recipe is cement + Σ k · min(addition, cap · cement).

    EN 206's k-values hold with CEM I and CEM II/A only. The user's `own` hold with any cement.
    """
    k_values, kind = dict(BUILT_IN.k_values), cement_of(cement_type)
    if kind and not kind.k_values_apply:
        k_values = {}
    elif kind and kind.additions:
        k_values["fly_ash"] = k_values["fly_ash_with_cem_ii"]
    k_values |= {material_name(name): value for name, value in own.k_values.items()}
    rows = (cement := in_roles(roles, "cement"))[None]
    for unit, name in zip(np.eye(len(roles)), roles, strict=True):
        if value := k_values.get(name):
            rows = np.vstack([rows + value.k * unit, rows + value.k * value.up_to * cement])
    return rows
