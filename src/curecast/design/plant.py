"""What a register says about where a mix would be made: materials, conditions, tested recipes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats, Ints
from curecast.design.limits import AGGREGATE, BINDER, in_roles
from curecast.design.materials import Figures, catalogue, lacking, provenance, with_cement
from curecast.errors import InputError
from curecast.model.predictive import Predictive
from curecast.quality.plant_state import PlantState
from curecast.register.materials import ENTRAPPED_AIR_PCT, Material, Role, relative_density
from curecast.register.recipes import total
from curecast.register.register import Register

LOSS_PER_AIR_PCT = 0.05
"""The share of strength lost to each 1% of air beyond the register's."""
SAME_AIR_PCT = 1.5
"""Concretes whose air differs by more than this are of two kinds."""
MIN_RECIPES = 3
UNLISTED = "unlisted_aggregate"
"""Stands for the aggregate of a register that gives only its paste."""
ORDINARY = {"cement": 350.0, "water": 175.0, "fine_aggregate": 800.0, "coarse_aggregate": 1050.0}
NO_BATCHES = Register.untested(pd.DataFrame(), {})
# A material in no more than this share of the batches may be blank, or lack its figures.
_RARE = 0.1
# A source or a kind of mix sets the range of a design alone if it has this many recipes.
_ENOUGH_RECIPES = 5
_LATEST = 60


@dataclass(frozen=True, eq=False)
class Plant:
    """A place to make concrete, as far as its register shows it.

    Attributes:
        materials: What a recipe here is made of, in the order of every array of amounts.
        conditions: The source, cement type, curing temperature and specimen of a new batch.
        specimen: What the results are of, even where only the user has said so.
        rows: One tested batch of each recipe that a design may lean on.
        litres: The volume of a kilogram of each material.
        usual_air_pct, air_pct: The air in the register's concrete, and in a new batch.
        over_yield: What the register's recipes fill, as a multiple of the room that they have.
        covariates: Those of a new batch, and `state` the plant's drift, once they are looked up.
    """

    register: Register
    materials: Mapping[str, Material]
    conditions: Mapping[str, Any]
    specimen: str
    rows: Ints
    litres: Floats
    usual_air_pct: float
    air_pct: float
    notes: tuple[str, ...]
    over_yield: float = 1.0
    covariates: Mapping[str, float] = field(default_factory=dict)
    state: PlantState | None = None

    @classmethod
    def of(
        cls, register: Register, figures: Figures, new: Sequence[str] = (), **stated: Any
    ) -> Self:
        """The register's usual conditions but for those `stated`, with `new` materials allowed."""
        amounts = {name: register.numbers(name) for name in register.materials}
        weighed = {m: role for m, role in register.materials.items() if (amounts[m] >= 0).any()}
        known = catalogue(weighed, figures, new)
        rare = [name for name in weighed if (amounts[name] > 0).mean() <= _RARE]
        blanks = {m: 0.0 for m in rare if weighed[m] not in ("cement", "water", *AGGREGATE)}
        # The materials file may give the role of a trade name, which the model should know too.
        roles = {name: known[name].role for name in weighed}
        register = replace(register, batches=register.batches.fillna(blanks), materials=roles)
        usable, notes = complete(register) & register.tested(), []
        for name in rare:
            if lacking(known[name]) and (amounts[name] > 0).any():
                usable &= ~(amounts[name] > 0)
                notes.append(f"{name} has no {lacking(known[name])}, so it is left out.")
        usual, chosen = _usual_conditions(register, usable, stated)
        specimen = usual.get("specimen", "")
        if usable.any() and not register.labels("specimen")[usable].any():
            usual.pop("specimen", None)  # It says what the results are, and so converts nothing.
        known = with_cement(known, usual.get("cement_type", ""))
        used = [name for name in known if name in new or (amounts[name][usable] > 0).any()]
        air = _median(register.numbers("air_pct")[chosen], ENTRAPPED_AIR_PCT)
        own = np.array([its.relative_density for its in known.values()])
        litres = 1 / np.where(own > 0, own, [relative_density(m, known[m].role) for m in known])
        rows, said = _one_of_each(register, chosen), (*provenance(known, used), *notes)
        plant = cls(register, known, usual, specimen, rows, litres, air, air, said)
        return plant._calibrated() if len(rows) else plant

    @property
    def names(self) -> list[str]:
        return list(self.materials)

    @cached_property
    def roles(self) -> dict[str, Role]:
        return {name: material.role for name, material in self.materials.items()}

    @property
    def room(self) -> float:
        """The litres of material in a cubic metre of a new batch."""
        return 1000 - 10 * self.air_pct

    @property
    def usual_room(self) -> float:
        return 1000 - 10 * self.usual_air_pct

    @cached_property
    def tested(self) -> Floats:
        """The tested recipes (mixes, materials), as they would stand in a new cubic metre."""
        return self.recipes_in(self.register)[self.rows] * self.room / self.usual_room

    @cached_property
    def typical(self) -> Floats:
        """The mean tested recipe, or an ordinary one."""
        ordinary = np.array([ORDINARY.get(name, 0.0) for name in self.materials])
        return self.tested.mean(axis=0) if len(self.rows) else ordinary

    @cached_property
    def factors(self) -> dict[str, str]:
        """The test lab, technician and so on of most of the latest batches."""
        latest = self.rows[-_LATEST:]
        usual = {name: _mode(self.register.labels(name)[latest]) for name in self.register.factors}
        return {name: level for name, level in usual.items() if level}

    @property
    def air_factor(self) -> float:
        """What extra air leaves of the strength."""
        return (1 - LOSS_PER_AIR_PCT) ** max(self.air_pct - self.usual_air_pct, 0)

    def adjusted(self, forecast: Predictive) -> Predictive:
        """A forecast of strength, with the extra air and the drift that the model lacks."""
        drift, sd = (self.state.unfollowed, self.state.unfollowed_sd) if self.state else (0, 0)
        power = 0.5 if forecast.rooted else 1.0
        factor = (self.air_factor * np.exp(drift)) ** power
        scale = np.hypot(forecast.scale, power * sd * forecast.location)
        return replace(forecast, location=factor * forecast.location, scale=factor * scale)

    def recipes_in(self, batches: Register) -> Floats:
        """The kg/m³ in batches written as the register's are, corrected if those do not yield."""
        amounts = np.zeros((len(batches), len(self.materials)))
        for column, name in enumerate(self.materials):
            if name in batches.materials:
                amounts[:, column] = batches.numbers(name) / self.over_yield
            elif name == UNLISTED:
                amounts[:, column] = (self.usual_room - amounts @ self.litres) / self.litres[column]
        return amounts

    def batches(self, amounts: Floats) -> Register:
        """New batches of these recipes, written the way that the model's register is."""
        written = amounts * self.over_yield * self.usual_room / self.room
        roles = {name: role for name, role in self.roles.items() if name != UNLISTED}
        table = {name: np.repeat(one, len(amounts)) for name, one in self._circumstances.items()}
        table |= dict(zip(roles, written.T, strict=False))
        table["batch"] = np.array([f"candidate {n}" for n in range(len(amounts))], dtype=object)
        return replace(NO_BATCHES, batches=table, materials=roles)

    def carbon(self, amounts: Floats) -> Floats:
        """kgCO₂e/m³ of each recipe (n, materials)."""
        factors = [its.co2_kg_kg for its in self.materials.values()]
        return np.sum(amounts * factors, axis=1, where=amounts != 0)

    def cost(self, amounts: Floats) -> Floats:
        """Cost per m³ of each recipe; NaN if it uses a material with no price."""
        prices = [its.price_per_tonne / 1000 for its in self.materials.values()]
        return np.sum(amounts * prices, axis=1, where=amounts != 0)

    def footprint(self, amounts: Floats) -> pd.DataFrame:
        totals = pd.DataFrame({"co2_kg_m3": self.carbon(amounts), "cost": self.cost(amounts)})
        return totals.assign(volume_m3=(amounts @ self.litres + 10 * self.air_pct) / 1000)

    @cached_property
    def _circumstances(self) -> dict[str, Any]:
        """The conditions, and the latest date: a plant drifts, and a design is for now."""
        dates = self.register.batches.get("cast_date")
        now = {} if dates is None else {"cast_date": self.state.date if self.state else dates.max()}
        same = pd.DataFrame([{**self.conditions, **self.covariates, **self.factors, **now}])
        return {str(name): column.to_numpy() for name, column in same.items()}

    def _calibrated(self) -> Self:
        """Allow for recipes that do not come to a cubic metre by the stated densities.

        With default densities, the aggregate's is the likeliest to be wrong, and is corrected.
        With the user's own, the recipes are wrong, and are scaled.
        """
        aggregate = in_roles(self.roles, *AGGREGATE)
        solids, stone = self.tested @ self.litres, self.tested @ (self.litres * aggregate)
        volume = float(np.median(solids) + 10 * self.air_pct) / 1000
        if abs(volume - 1) <= 0.01:  # Air alone varies by as much.
            return self
        said = f"By the densities, the register's usual recipe comes to {volume:.3f} m³"
        own = np.array([its.own_density for its in self.materials.values()])
        if not stone.any() and volume < 0.7:
            (filler,) = catalogue({"coarse_aggregate": "coarse"}).values()
            litres, plausible = np.append(self.litres, 1 / filler.relative_density), True
            plant = replace(self, materials={**self.materials, UNLISTED: filler}, litres=litres)
            remedy = f"{UNLISTED} makes up the rest."
        elif own[aggregate * self.typical > 0].all():
            plant = replace(self, over_yield=float(np.median(solids)) / self.room)
            plausible = 0.8 <= volume <= 1.25
            remedy = "Its amounts are scaled to a true cubic metre, for designs and for savings."
        else:
            bulk = _median(1 + (self.room - solids[stone > 0]) / stone[stone > 0])
            plant = replace(self, litres=self.litres * np.where(aggregate, bulk, 1))
            plausible = 0.55 <= bulk <= 2.5  # From heavyweight aggregate to lightweight.
            remedy = f"The aggregates' default densities are multiplied by {1 / bulk:.3f} to make "
            remedy += "it one. If you know them, give them among your materials."
        if not plausible:
            raise InputError(
                f"{said}, too far from 1 to correct. Check that its amounts are per cubic metre "
                "and that no material is left out, and give your materials' true densities."
            )
        return replace(plant, notes=(*self.notes, f"{said}. {remedy}"))


def complete(register: Register, blanks: bool = False) -> Flags:
    """Which batches have a binder, water and, unless `blanks` may be, no blank amount."""
    whole = blanks | ~np.isnan(total(register, *set(register.materials.values())))
    return whole & (total(register, *BINDER) > 0) & (total(register, "water") > 0)


def _one_of_each(register: Register, chosen: Flags) -> Ints:
    """The last batch of each distinct recipe."""
    recipes = register.batches.loc[chosen, list(register.materials)]
    return recipes.drop_duplicates(keep="last").index.to_numpy(dtype=int)


def _usual_conditions(
    register: Register, usable: Flags, stated: Mapping[str, Any]
) -> tuple[dict[str, Any], Flags]:
    """The conditions of a new batch, and which batches were made in conditions like them."""
    # Where a lab has made both, the usual source is that of its concretes, not of its mortars.
    usual, chosen, concrete = dict[str, Any](), usable, total(register, "coarse") > 0

    def narrowed(alike: Flags) -> Flags:
        enough = len(_one_of_each(register, chosen & alike)) >= _ENOUGH_RECIPES
        return chosen & alike if enough else chosen

    for name in ("source", "cement_type", "specimen"):
        labels = register.labels(name)
        typed = stated.get(name) and _label(name, stated[name], sorted({*labels[usable]} - {""}))
        if label := typed or _mode(labels[narrowed(concrete)]):
            usual[name], chosen = label, chosen if name == "specimen" else narrowed(labels == label)
    chosen, air = narrowed(concrete), register.numbers("air_pct")
    # Or a recipe would get the air of one kind, and the strength and admixture of the other.
    aim = stated.get("air_pct") or max(_median(air[chosen]), stated.get("min_air", 0))
    alike = ~(np.abs(air - aim) > SAME_AIR_PCT)
    codes = set(register.labels("mix_code")[chosen & alike])
    chosen = narrowed(alike) if "" in codes or len(codes) >= _ENOUGH_RECIPES else chosen
    degrees, typed = register.numbers("curing_temp_c"), stated.get("curing_temp_c")
    if typed is not None and usable.any() and np.isnan(degrees).all():
        raise InputError(
            "The register has no curing temperatures, so their effect is not known. "
            "Leave out the temperature, or add a column curing_temp_c."
        )
    if not np.isnan(temperature := _median(degrees[chosen]) if typed is None else typed):
        usual["curing_temp_c"] = temperature
    return usual, chosen


def _label(name: str, typed: str, seen: list[str]) -> str:
    """The register's spelling of a stated source, cement type or specimen."""
    words, shapes = typed.strip().casefold(), ("cube", "cylinder") if name == "specimen" else ()
    matches = [label for label in seen if label.casefold() == words]
    matches += [label for label in seen if shapes and label.startswith(words)]
    if matches or (not seen and words.startswith(shapes)):
        return [*matches, words][0]
    remedy = f"Choose from: {', '.join(seen[:30] or shapes)}" if seen or shapes else "Leave it out"
    raise InputError(f"No tested recipe has the {name.replace('_', ' ')} '{typed}'. {remedy}.")


def _mode(labels: np.ndarray) -> str:
    return next(iter(pd.Series(labels[labels != ""]).mode()), "")


def _median(values: Floats, default: float = np.nan) -> float:
    return default if np.isnan(values).all() else float(np.nanmedian(values))
