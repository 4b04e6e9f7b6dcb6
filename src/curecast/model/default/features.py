"""Batches as complete numeric arrays, and the ratios that a technologist compares them by."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from curecast.arrays import Floats, Ints
from curecast.register.materials import ENTRAPPED_AIR_PCT, Role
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
MAX_VOIDS = 150.0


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
        guessed: How many covariates were filled in.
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

    def total(self, *roles: Role) -> Floats:
        return self.amounts @ sum(self.encoder.roles[role] for role in roles)

    @cached_property
    def amount(self) -> dict[str, Floats]:
        return dict(zip(self.encoder.materials, self.amounts.T, strict=True))

    @cached_property
    def binder(self) -> Floats:
        return np.maximum(self.total("cement", "addition") + self.unseen_materials[:, 0], MIN_KG)

    @cached_property
    def water(self) -> Floats:
        dissolved = ACTIVATOR_WATER * self.amounts @ self.encoder.activators
        return np.maximum(self.total("water") + dissolved, MIN_KG)

    @cached_property
    def aggregate(self) -> Floats:
        return np.maximum(self.total("fine", "coarse"), MIN_KG)

    @property
    def sandiness(self) -> Floats:
        """The sand's share of the aggregate, above the usual share."""
        return (self.total("fine") / self.aggregate - 0.45) * (self.aggregate > MIN_KG)

    @cached_property
    def room(self) -> Floats:
        """The litres that all else leaves for water: the water that the recipe was designed for."""
        return FULL_LITRES - self.amounts @ (1 / self.encoder.densities) + self.total("water")

    @cached_property
    def voids(self) -> Floats:
        """The litres of its cubic metre that a whole recipe leaves to air, beyond the entrapped."""
        return (self.room - self.total("water")).clip(0, MAX_VOIDS) * (self.aggregate > MIN_KG)

    @cached_property
    def shares(self) -> dict[str, Floats]:
        """Each addition's share of the binder."""
        roles = self.encoder.materials
        return {n: kg / self.binder for n, kg in self.amount.items() if roles[n] == "addition"}

    @cached_property
    def doses(self) -> dict[str, Floats]:
        """Every other material, on a scale where 1 is a dose large enough to matter."""
        doses = {}
        for name, kg in self.amount.items():
            if (role := self.encoder.materials[name]) in ("admixture", "other"):
                doses[name] = np.log1p(kg / self.binder / (0.2 if role == "other" else 0.01))
            elif role in ("fine", "coarse", "fibre") and name != f"{role}_aggregate":
                doses[name] = kg / (100 if role == "fibre" else self.aggregate / 2)
        return doses

    @cached_property
    def warmth(self) -> Floats:
        """Curing temperature: 0 at 20 °C, about −1 at freezing and about 1 at 50 °C."""
        return np.arcsinh((self.conditions[:, 0] - 20) / 20)

    @cached_property
    def kinds(self) -> Floats:
        """Indicators of source and cement type, where the register has more than one."""
        counts = (len(self.encoder.levels[name]) for name in CATEGORIES)
        indicators = [self.levels[:, [at]] == np.arange(n * (n > 1)) for at, n in enumerate(counts)]
        return np.concatenate(indicators, axis=1, dtype=float)

    @property
    def new_kinds(self) -> Floats:
        """The size of the offset that is unknown, for a source or cement type that is."""
        return np.sqrt((self.levels[:, : len(CATEGORIES)] < 0).sum(axis=1))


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
        roles, dry = features.encoder.materials, self.view(features)
        paste = {"binder": np.log(features.binder) / 0.3, "warmth": features.warmth}
        paste |= {name: share / 0.3 for name, share in features.shares.items()}
        paste |= {
            n: dose for n, dose in features.doses.items() if roles[n] not in ("fine", "coarse")
        }
        if "water" in self.names:
            place = self.names.index("water")
            dry[:, place] = features.room / max(self.scale[place], 20)
        water = np.log(features.water) / self.log_water_length
        ratio = np.log(features.water / features.binder) / self.log_water_binder_length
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
