"""Limits on a recipe's amounts and ratios. Each is linear in the amounts."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from math import inf

import numpy as np

from curecast.arrays import Floats
from curecast.design.materials import material_name
from curecast.design.requirements import is_ratio
from curecast.errors import InputError
from curecast.notes import Note
from curecast.reader.vocabulary import snake_case
from curecast.register.columns import MATERIALS
from curecast.register.materials import Role
from curecast.units import ENDINGS

BINDER: tuple[Role, ...] = ("cement", "addition")
AGGREGATE: tuple[Role, ...] = ("fine", "coarse")
_TOTALS = {"binder": BINDER, "additions": BINDER[1:], "aggregate": AGGREGATE}
_ROLES = _TOTALS | {"waters": ("water",), "cements": BINDER[:1], "sands": AGGREGATE[:1]}
_RATIOS = {
    "water_binder_ratio": ("w/b", "waters/binder"),
    "water_cement_ratio": ("w/c", "waters/cements"),
    "sand_ratio": ("sand ratio", "sands/aggregate"),
    "aggregate_binder_ratio": ("aggregate/binder", "aggregate/binder"),
}
_SHORT_NAMES = {words: name for name, (words, *_) in _RATIOS.items()}


@dataclass(frozen=True, eq=False)
class Limit:
    """An amount, `top` · x in kg/m³, or a ratio, `top` · x / `bottom` · x, and its allowed range.

    Where either has several rows, the least of them counts: that is how the k-value concept stops
    counting an addition beyond its cap.
    """

    words: str
    top: Floats
    bottom: Floats | None = None
    low: float = -inf
    high: float = inf
    origin: str = ""

    def of(self, amounts: Floats) -> Floats:
        """The value in each recipe (n, materials)."""
        top = (amounts @ np.atleast_2d(self.top).T).min(axis=1)
        if self.bottom is None:
            return top
        return top / np.maximum((amounts @ np.atleast_2d(self.bottom).T).min(axis=1), 1e-9)

    def excess(self, amounts: Floats) -> Floats:
        """How far each recipe is outside the range; negative inside it."""
        return np.maximum(self.low - self.of(amounts), self.of(amounts) - self.high)

    @property
    def text(self) -> Note:
        unit = "kg_m3" if self.bottom is None else ".3g"
        said = in_words(self.words, self.low or -inf, self.high, unit)
        said = Note("no {words}", words=self.words) if self.high == 0 else said
        return Note("{said} ({origin})", said=said, origin=self.origin) if self.origin else said


def in_words(words: str, low: float, high: float, unit: str) -> Note:
    """A range whose ends may be infinite or equal. `unit` is a note's format."""
    ends = "{low:#%s} to {high:%s}" if unit in ENDINGS else "{low:%s} to {high:%s}"
    ends = {-inf: "at most {high:%s}", high: "{high:%s}"}.get(low, ends)
    ends = "at least {low:%s}" if high == inf else ends
    return Note("{words} " + ends.replace("%s", unit), words=words, low=low, high=high)


def stacked(limits: Iterable[Limit], size: int) -> tuple[Floats, Floats]:
    """Rows and caps such that these limits on `size` materials hold where `rows` x ≤ `caps`."""
    rows, caps = [], []
    for it in limits:
        for sign, end in ((-1, it.low), (1, it.high)):
            if np.isfinite(end):
                for row in np.atleast_2d(it.top if it.bottom is None else it.top - end * it.bottom):
                    rows.append(sign * row)
                    caps.append(sign * end if it.bottom is None else 0.0)
    return np.reshape(rows, (len(caps), size)), np.array(caps, dtype=float)


def quantity_name(typed: str) -> str:
    """The usual spelling of a quantity: `slag_share`, for "GGBS share"."""

    def spelled(term: str) -> str:
        if (plain := snake_case(term)) in (*_TOTALS, *_RATIOS):
            return plain
        if plain.endswith("_share"):
            return spelled(term.strip()[: -len("_share")]) + "_share"
        return material_name(term)

    short = _SHORT_NAMES.get(typed.strip().lower().replace("w/cm", "w/b"))
    return short or re.sub(r"[^+/]+", lambda term: spelled(term[0]), typed)


def is_quantity(name: str, materials: Collection[str]) -> bool:
    """Whether a name, in its usual spelling, is about the recipe itself."""
    return is_ratio(name) or "+" in name or name in (*materials, *MATERIALS, *_TOTALS)


def in_roles(materials: Mapping[str, Role], *roles: Role) -> Floats:
    """1 for each material in one of these roles, and 0 for the rest."""
    return np.array([role in roles for role in materials.values()], dtype=float)


def limit_on(
    name: str, materials: Mapping[str, Role], low: float = -inf, high: float = inf, origin: str = ""
) -> Limit:
    """On a material, a total, a sum, a share of the binder, a named ratio or a quotient."""

    def weights(term: str) -> Floats:
        if "+" in term:
            return np.sum([weights(part) for part in term.split("+")], axis=0)
        if term in materials or term in MATERIALS:
            return np.array([term == material for material in materials], dtype=float)
        if term in _ROLES:
            return in_roles(materials, *_ROLES[term])
        raise InputError(
            f"There is no material or ratio '{term}'. Choose from: "
            f"{', '.join([*materials, *_TOTALS, *_RATIOS])}; or write a share of the binder "
            "like slag_share, or any ratio like slag/cement."
        )

    words, terms = _RATIOS.get(name, (name.replace("_", " ").replace("+", " + "), name))
    top, divided, bottom = re.sub("_share$", "/binder", terms).partition("/")
    return Limit(words, weights(top), weights(bottom) if divided else None, low, high, origin)
