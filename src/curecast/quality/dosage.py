"""The mixes in current use, and what a change in their binder does to their strength."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from curecast.arrays import Floats, Ints
from curecast.quality import inputs
from curecast.quality.regression import PlantRegression
from curecast.quality.series import Series
from curecast.register.materials import Role
from curecast.register.register import Register
from curecast.register.results import judged_on

CURRENT_DAYS, LATEST_BATCHES = 120, 12
SAME_BINDER, SAME_WATER = 0.035, 0.09
MIX_SD = 0.04
"""How far a mix stands from any law of recipes, in log strength."""
Recipes = Mapping[str, Floats]


@dataclass(frozen=True)
class RecipeLaw:
    """Log strength from a recipe, learned from the differences between a producer's mixes."""

    roles: Mapping[str, Role]
    coefficients: Floats
    covariance: Floats

    @classmethod
    def of(cls, register: Register, fits: Sequence[PlantRegression], gain: bool = False) -> Self:
        """Learn from results with all else taken out; or the `gain` after an early test."""
        roles, results = register.materials, pd.concat(map(_results, fits), ignore_index=True)
        rows = results["row"].to_numpy()
        columns = inputs.recipe_inputs({m: register.numbers(m)[rows] for m in roles}, roles)
        table = pd.DataFrame(np.c_[*columns.values(), results["gain" if gain else "strength"]])
        kinds = judged_on(register), register.specified_ages(), register.labels("cement_type")
        keys = [kind[rows] for kind in (register.labels("source"), *kinds)]
        alike = table.groupby(keys + [results["age"]] * gain).ngroup()
        mixes = table.dropna().groupby([alike, results["mix"]])
        means, weight = mixes.mean(), 1 / (MIX_SD**2 + fits[0].scatter ** 2 / mixes.size())
        usual = means.mul(weight, axis=0).groupby(level=0).transform("sum")
        centred = (means - usual.div(weight.groupby(level=0).transform("sum"), axis=0)).to_numpy()
        products = (centred.T * weight.to_numpy()) @ centred
        mean, sd = np.array([(column.mean, column.sd) for column in columns]).T
        covariance = np.linalg.inv(products[:-1, :-1] + np.diag(sd**-2))
        # Richer mixes gain a little less after the early test, and additions gain more.
        mean *= np.where(np.arange(len(mean)) < 2, -0.1, -0.7) if gain else 1
        return cls(roles, covariance @ (products[:-1, -1] + mean / sd**2), covariance)

    def terms(self, recipes: Recipes) -> Floats:
        """What `coefficients` multiply: (recipes, terms)."""
        return np.array(list(inputs.recipe_inputs(recipes, self.roles).values())).T

    def cement_for(self, recipes: Recipes, gain: Floats | float) -> Floats:
        """The kg/m³ of cement alone, at constant water, that gives this gain in log strength."""
        binder = sum(recipes[name] for name in binders(self.roles))
        kg = np.ones_like(recipes["cement"])
        for _ in range(5):
            moved = self.terms({**recipes, "cement": recipes["cement"] + kg}) - self.terms(recipes)
            kg = gain * np.clip(kg / (moved @ self.coefficients), binder / 2.5, binder / 0.6) + 1e-9
        return kg


def _results(fit: PlantRegression) -> pd.DataFrame:
    series, others = fit.series, ~fit.of_cause(inputs.RECIPE, inputs.WATER, inputs.BASELINE)
    table = pd.DataFrame({"row": series.row, "mix": series.mix, "gain": series.gain})
    strength = series.value - fit.x @ (fit.coefficients * others)
    return table.assign(strength=strength, age=series.early_age.round())[series.weight > 0.5]


def binders(roles: Mapping[str, Role]) -> list[str]:
    return [name for name, role in roles.items() if role in ("cement", "addition")]


def current_batches(register: Register, plant: Series, today: float) -> Ints:
    """The positions of the latest few batches of each mix in use, of the recipe that it has now.

    That is the recipe of the middle one of its last three, by cement for each litre of water.
    """
    lately, binder = np.flatnonzero(plant.day >= today - CURRENT_DAYS), binders(register.materials)
    mix, rows = pd.factorize(plant.mix[lately])[0], plant.row[lately]
    kg = pd.DataFrame({m: register.numbers(m)[rows] for m in ("cement", "water", *binder)})
    back = kg.groupby(mix).cumcount(ascending=False)
    ratio = (kg["cement"] / kg["water"].fillna(inputs.USUAL_WATER_KG)).where(kg["cement"] > 0)
    ratio = ratio.groupby(mix).ffill().where(back < 3)
    middle = ratio == ratio.groupby(mix).transform("quantile", interpolation="lower")
    now = kg.groupby(mix).ffill().where(middle, axis=0).groupby(mix).transform("last")
    off = (kg - now).abs()
    other = off[binder].sum(axis=1) > SAME_BINDER * now[binder].sum(axis=1)
    return lately[(back < LATEST_BATCHES) & ~other & ~(off["water"] > SAME_WATER * now["water"])]


def recipes_of(register: Register, batches: Series) -> pd.DataFrame:
    """The mean recipe of each mix among these batches. All NaN without cement and water."""
    amounts = {name: register.numbers(name)[batches.row] for name in register.materials}
    means = pd.DataFrame(amounts, batches.mix).groupby(level=0).mean()
    known = (means.reindex(columns=["cement", "water"]) > 0).all(axis=1)
    return means.fillna(0).where(known, axis=0)
