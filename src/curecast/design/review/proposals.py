"""The recipes that a mix could become, each with its slump and volume kept."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats, Ints
from curecast.design.limits import AGGREGATE, BINDER, Limit, in_roles
from curecast.design.materials import with_cement
from curecast.design.review.options import ReviewOptions
from curecast.design.workability import equivalent_water
from curecast.quality.dosage import RecipeLaw, recipes_of
from curecast.quality.regression import PlantRegression
from curecast.register.materials import Material, relative_density
from curecast.register.register import Register

MAX_CUT, MAX_RISE = 0.3, 0.6
SHARE_STEPS = np.array([-0.15, -0.1, -0.05, 0.05, 0.1, 0.15])
LEANER_THAN_TESTED, RULE_ERROR = 0.9, 0.2


@dataclass(frozen=True)
class Candidates:
    """Recipes from leanest to richest, first in the mix's present shares of binder.

    Attributes:
        old: The present recipe; NaN if it is unknown.
        moves: (candidates, materials) What each adds to it.
        change, error: What each does to log strength at the specified age, and the standard error.
        early: The same at the early test.
        cost: What is to be least: binder, or carbon.
        tested: Whether its w/b is near enough to those tested.
    """

    materials: Mapping[str, Material]
    old: Floats
    moves: Floats
    change: Floats
    error: Floats
    early: Floats
    cost: Floats
    tested: Flags | bool = True

    @property
    def known(self) -> bool:
        return not np.isnan(self.old[0])

    @cached_property
    def present(self) -> int:
        return int(self.moves.any(axis=1).argmin())

    @cached_property
    def kg(self) -> Floats:
        """The change in binder. Cement that gives way to an addition is a cut too."""
        binder = self.moves @ [its.role in BINDER for its in self.materials.values()]
        cement = self.moves[:, list(self.materials).index("cement")]
        return np.where(cement < 0, np.minimum(binder, cement), binder)

    def keep(self, *limits: Limit) -> Flags:
        return np.all([limit.excess(self.old + self.moves) <= 1e-9 for limit in limits], axis=0)

    def best(self, allowed: Flags) -> Ints:
        """In each row, the cheapest that is as strong early as its first; −1 if it has none."""
        as_early = allowed & (self.early >= self.early[allowed.argmax(axis=-1), None])
        cheapest = np.where(as_early, self.cost, np.inf).argmin(axis=-1)
        return np.where(allowed.any(axis=-1), cheapest, -1)


class Proportioner:
    """Makes new recipes from old, by what a producer's mixes show of strength and its gain."""

    def __init__(
        self,
        register: Register,
        fits: list[PlantRegression],
        known: Mapping[str, Material],
        asked: ReviewOptions,
    ) -> None:
        self.roles, self.known, self.asked = register.materials, known, asked
        self.binder, self.water = in_roles(self.roles, *BINDER), in_roles(self.roles, "water")
        tested = (
            pd.concat(recipes_of(register, fit.series[fit.series.weight > 0]) for fit in fits)
            .dropna()
            .to_numpy()
        )
        self.laws = [RecipeLaw.of(register, fits, gain) for gain in (False, True) if tested.size]
        # The most of each material for a kilogram of binder.
        self.highest = (tested.T / (tested @ self.binder)).max(axis=1, initial=0)

    def candidates(self, made: Floats, cement_type: str, mean: float) -> Candidates:
        """One for each kilogram of binder; of cement, by rule, for a mix that has only a code."""
        known = with_cement(self.known, cement_type)
        if not self.laws or np.isnan(made).any():
            whole = mean * self.asked.rules.drift["cement_per_mpa"]
            change = np.log1p((kg := np.arange(-int(MAX_CUT * whole), MAX_RISE * whole)) / whole)
            effects = change, RULE_ERROR * change, change
            return Candidates(
                {"cement": known["cement"]}, np.full(1, np.nan), kg[:, None], *effects, kg
            )
        materials, (law, gain) = {name: known[name] for name in self.roles}, self.laws
        old = np.where(
            in_roles(self.roles, *BINDER, *AGGREGATE, "water"), made.round(), made.round(2)
        )
        new = old + (moves := self._moves(old, materials))
        terms = law.terms(dict(zip(self.roles, np.vstack([old, new]).T, strict=True)))
        change = (moved := terms[1:] - terms[0]) @ law.coefficients
        error = np.sqrt(((moved @ law.covariance) * moved).sum(axis=1))
        carbon = np.nan_to_num([its.co2_kg_kg for its in materials.values()])
        early, cost = (
            change - moved @ gain.coefficients,
            moves @ (carbon if self.asked.free_binder else self.binder),
        )
        tested = (
            LEANER_THAN_TESTED * new @ self.water <= (self.highest @ self.water) * new @ self.binder
        )
        return Candidates(materials, old, moves, change, error, early, cost, tested)

    def _moves(self, old: Floats, materials: Mapping[str, Material]) -> Floats:
        """Whole kilograms of binder, with the water that keeps the slump and the sand the volume.

        With a free binder, each addition also takes cement's place, up to the most that is tested.
        """
        binder, each = float(old @ self.binder), np.eye(len(old))
        blends = [shares := old * self.binder / binder]
        for at in np.flatnonzero(in_roles(self.roles, "addition") * old * self.asked.free_binder):
            tried = shares[at] + SHARE_STEPS
            steps = SHARE_STEPS[(tried > 0.05) & (tried <= self.highest[at] + 0.01)]
            blends += list(
                shares + np.outer(steps, each[at] - each[list(materials).index("cement")])
            )
        totals = binder + np.arange(-int(MAX_CUT * binder), MAX_RISE * binder)
        moves = np.vstack([np.outer(totals, blend).round() for blend in blends]) - old * self.binder
        moves -= np.outer(moves @ equivalent_water(self.roles), self.water * (old > 0)).round()
        density = np.array([its.relative_density for its in materials.values()])
        density = np.where(
            np.isnan(density), [relative_density(*m) for m in self.roles.items()], density
        )
        sand = old * in_roles(self.roles, "fine")
        sand = sand if sand.any() else old * in_roles(self.roles, *AGGREGATE)
        moves -= np.outer(
            (moves / density).sum(axis=1), sand / ((sand / density).sum() + 1e-9)
        ).round()
        return moves[(old + moves >= 0).all(axis=1)]
