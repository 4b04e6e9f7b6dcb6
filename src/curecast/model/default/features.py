"""Batches as complete numeric arrays, and the ratios that a technologist compares them by."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from curecast.arrays import Floats, Ints
from curecast.register.materials import ENTRAPPED_AIR_PCT
from curecast.storable import storable

if TYPE_CHECKING:
    from curecast.model.default.encoder import Encoder

CATEGORIES = ("source", "cement_type")
NEW, BLANK = -1, -2
# Keeps ratios finite for a mix with next to no water, binder or aggregate.
MIN_KG = 10.0
# About this share of an alkaline solution is water.
ACTIVATOR_WATER = 0.55
# A cubic metre less its entrapped air.
FULL_LITRES = 1000 - 10 * ENTRAPPED_AIR_PCT
MAX_VOIDS, USUAL_SAND = 150.0, 0.45


@dataclass(frozen=True)
class BatchFeatures:
    """What is known of each batch when it is cast. The first axis of every array is the batch.

    Attributes:
        amounts: kg/m³ of the encoder's materials, with gaps filled.
        unseen_materials: kg/m³ of materials that the encoder lacks: additions, and all others.
        conditions: Curing temperature, then the covariates, with gaps filled.
        levels: For each of the encoder's text columns, the position of its level, NEW or BLANK.
        cement: Whether it is designated, its log strength over a 42.5's, and its slower gain.
        mill: Log of the mill certificate's strength over the usual one; NaN if there is none.
        foam: 0, or for a foamed batch its fresh density; infinite if that is unknown.
        gaps: From 0 for a whole recipe to 1 for none.
        guessed, new_kinds: How many covariates were filled in, and of CATEGORIES are unknown.
        grade: Log of the target strength over the usual one, where a class stands in for a recipe.
        mix, source: Labels. A mix with no code is known by its recipe apart from the water.
        day: The cast date, in days since 1970; NaN if unknown.
        identity: A label that depends on neither the batch's name, nor its class, nor its tests.
    """

    encoder: Encoder
    amounts: Floats
    unseen_materials: Floats
    conditions: Floats
    levels: Ints
    cement: Floats
    mill: Floats
    foam: Floats
    gaps: Floats
    guessed: Floats
    new_kinds: Floats
    grade: Floats
    mix: Ints
    source: Ints
    day: Floats
    identity: Ints

    def __len__(self) -> int:
        return len(self.mix)

    def __getitem__(self, rows: Ints) -> Self:
        if len(rows) == len(self) == 1:
            return self  # Keeps the ratios that have been worked out.
        return type(self)(self.encoder, *(getattr(self, f.name)[rows] for f in fields(self)[1:]))

    @cached_property
    def recipes(self) -> Recipes:
        return Recipes(self)

    @cached_property
    def kinds(self) -> Floats:
        """Indicators of source and cement type, where the register has more than one."""
        counts = (len(self.encoder.levels[name]) for name in CATEGORIES)
        indicators = [self.levels[:, [at]] == np.arange(n * (n > 1)) for at, n in enumerate(counts)]
        return np.concatenate(indicators, axis=1, dtype=float)


class Recipes:
    """The totals and ratios of some batches.

    Attributes:
        sandiness: The sand's share of the aggregate, above the usual share.
        room: The litres that all else leaves for water: the water that a recipe was designed for.
        voids: The litres of its m³ that a whole recipe leaves to air, beyond the entrapped.
        warmth: Curing temperature: 0 at 20 °C, about −1 at freezing and about 1 at 50 °C.
        shares: Each addition's share of the binder.
        doses: Every other material, on a scale where 1 is a dose large enough to matter.
    """

    def __init__(self, features: BatchFeatures) -> None:
        encoder, amounts = features.encoder, features.amounts
        self.amount = dict(zip(encoder.materials, amounts.T, strict=True))
        self.total = total = {role: amounts @ having for role, having in encoder.roles.items()}
        powder = total["cement"] + total["addition"] + features.unseen_materials[:, 0]
        self.binder = np.maximum(powder, MIN_KG)
        dissolved = ACTIVATOR_WATER * amounts @ encoder.activators
        self.water = np.maximum(total["water"] + dissolved, MIN_KG)
        self.aggregate = np.maximum(total["fine"] + total["coarse"], MIN_KG)
        self.sandiness = (total["fine"] / self.aggregate - USUAL_SAND) * (self.aggregate > MIN_KG)
        empty = FULL_LITRES - amounts @ (1 / encoder.densities)
        self.room = empty + total["water"]
        self.voids = empty.clip(0, MAX_VOIDS) * (self.aggregate > MIN_KG)
        self.warmth = np.arcsinh((features.conditions[:, 0] - 20) / 20)
        self.shares, self.doses = {}, {}
        for name, kg in self.amount.items():
            if (role := encoder.materials[name]) == "addition":
                self.shares[name] = kg / self.binder
            elif role in ("admixture", "other"):
                self.doses[name] = np.log1p(kg / self.binder / (0.2 if role == "other" else 0.01))
            elif role in ("fine", "coarse", "fibre") and name != f"{role}_aggregate":
                self.doses[name] = kg / (100 if role == "fibre" else self.aggregate / 2)


@storable("default.scaler")
@dataclass(frozen=True)
class Scaler:
    """The data's view: each amount and condition that varies, over how much it varies.

    Physical scales suit ordinary concrete. This view takes over in a narrow designed experiment,
    and for materials of which nothing is known.
    """

    names: tuple[str, ...]
    columns: tuple[int, ...]
    centre: Floats
    scale: Floats
    # Water is the law's business. If the kernels could tell recipes apart by small changes in it,
    # added water would often seem to add strength, so these length scales are long and never tuned.
    log_water_binder_length: float = 2.0
    log_water_length: float = 0.54

    @classmethod
    def of(cls, features: BatchFeatures) -> Scaler:
        if not len(features):
            return cls((), (), np.zeros(0), np.zeros(0))
        raw = np.column_stack([features.amounts, features.conditions])
        varies = np.flatnonzero(np.ptp(raw, axis=0) > 1e-6).tolist()
        names, raw = (*features.encoder.materials, *features.encoder.conditions), raw[:, varies]
        centre = raw.mean(axis=0)
        # A rare ingredient has a small deviation but a wide range; batching scatter has neither.
        scale = np.max([raw.std(axis=0), np.ptp(raw, axis=0) / 5, 0.02 * np.abs(centre)], axis=0)
        return cls(tuple(names[column] for column in varies), tuple(varies), centre, scale)

    def view(self, features: BatchFeatures) -> Floats:
        raw = np.concatenate([features.amounts, features.conditions], axis=1)
        return (raw[:, self.columns] - self.centre) / self.scale

    def likeness(self, features: BatchFeatures) -> dict[str, dict[str, Any]]:
        """Two measures of how alike recipes are, as the keywords of a `Term`.

        One is by the paste, each part over the change in it that matters. The other is by this
        view, with the room for water in place of the water.
        """
        recipes, roles, dry = features.recipes, features.encoder.materials, self.view(features)
        paste = {"binder": np.log(recipes.binder) / 0.3, "warmth": recipes.warmth}
        paste |= {name: share / 0.3 for name, share in recipes.shares.items()}
        paste |= {n: d for n, d in recipes.doses.items() if roles[n] not in ("fine", "coarse")}
        if "water" in self.names:
            place = self.names.index("water")
            dry[:, place] = recipes.room / max(self.scale[place], 20)
        water = np.log(recipes.water) / self.log_water_length
        ratio = np.log(recipes.water / recipes.binder) / self.log_water_binder_length
        kinds = ["kind"] * features.kinds.shape[1]
        return {
            "physical": {
                "points": np.vstack([np.array([*paste.values()]), features.kinds.T, ratio]).T,
                "lengths": (*(f"ratios*ratio:{name}" for name in (*paste, *kinds)), ""),
                "profile": "exponential",
            },
            "empirical": {
                "points": np.column_stack([dry, features.kinds, water]),
                "lengths": (*(f"amounts*amount:{name}" for name in (*self.names, *kinds)), ""),
                "profile": "squared-exponential",
            },
        }
