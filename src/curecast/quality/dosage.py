"""The mixes in current use, and what a change in their binder does to their strength."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from curecast.arrays import Floats, Ints
from curecast.quality.concretes import numbered
from curecast.quality.inputs import BASELINE, RECIPE, WATER, RecipeTotals
from curecast.quality.regression import PlantRegression
from curecast.quality.series import Series, group_means

CURRENT_DAYS, LATEST_BATCHES, SAME_BINDER, SAME_WATER = 120, 12, 0.035, 0.09
MIX_SD = 0.04
"""How far a mix stands from any law of recipes, in log strength."""


class MixInUse(NamedTuple):
    """Where a mix's `batches` are in its plant's series, and the `latest` of its present recipe."""

    name: str
    batches: Ints
    latest: Ints
    recipe: Floats | None


def mixes_in_use(plant: Series, today: float) -> Iterator[MixInUse]:
    """A mix's present recipe is that of the middle one of its last three batches, by w/c."""
    mixes = pd.DataFrame(plant.amounts).groupby(plant.mix)
    made = RecipeTotals(amounts := mixes.ffill().fillna(0).to_numpy(float), plant.roles)
    ratio = made.cement / made.water_or_usual
    for name, own in mixes.indices.items():
        latest = own[plant.day[own] >= today - CURRENT_DAYS][-LATEST_BATCHES:]
        if len(last := latest[made.cement[latest] > 0][-3:]):
            now = last[ratio[last].argsort()[(len(last) - 1) // 2]]
            binder = np.abs(made.binders[latest] - made.binders[now]).sum(axis=1) / made.binder[now]
            water = np.abs(made.water[latest] - made.water[now])
            latest = latest[(binder <= SAME_BINDER) & (water <= SAME_WATER * made.water[now])]
        if len(latest):
            known = (made.cement[latest] * made.water[latest]).all()
            yield MixInUse(str(name), own, latest, amounts[latest].mean(axis=0) if known else None)


class RecipeLaw:
    """Log strength from a recipe, learned from the differences between a producer's mixes.

    Attributes:
        coefficients, covariance: Of `Recipes.terms`, at the specified age.
        gain: The coefficients of the gain since the early test.
        highest: The most of each material in any tested mix, for a kilogram of binder.
    """

    def __init__(self, fits: Sequence[PlantRegression]) -> None:
        def of_all(name: str) -> np.ndarray:
            return np.concatenate([getattr(fit.series, name) for fit in fits])

        others = [f.x @ (f.coefficients * ~f.of_cause(RECIPE, WATER, BASELINE)) for f in fits]
        self.roles, tested = fits[0].series.roles, of_all("weight") > 0.5
        name, alike = numbered(of_all("mix")), numbered(of_all("kind"), of_all("cement_type"))
        terms = (made := RecipeTotals(amounts := of_all("amounts"), self.roles)).terms()
        mean, sd = np.array([(term.mean, term.sd) for term in terms]).T

        def fitted(values: Floats, alike: Ints, prior: Floats) -> tuple[Floats, Floats]:
            table, mix = np.column_stack([*terms.values(), values]), numbered(alike, name)
            used = tested & ~np.isnan(table.sum(axis=1))
            table[~used] = 0
            weight = used / (np.bincount(mix, used)[mix] * MIX_SD**2 + fits[0].scatter ** 2)
            centred = group_means(mix, table, weight) - group_means(alike, table, weight)
            products = (centred.T * weight) @ centred
            covariance = np.linalg.inv(products[:-1, :-1] + np.diag(sd**-2))
            return covariance @ (products[:-1, -1] + prior / sd**2), covariance

        strength = of_all("value") - np.concatenate(others)
        self.coefficients, self.covariance = fitted(strength, alike, mean)
        # Richer mixes gain a little less after the early test, and additions gain more.
        usual = mean * np.where(np.arange(len(mean)) < 2, -0.1, -0.7)
        self.gain = fitted(of_all("gain"), numbered(alike, of_all("early_age").round()), usual)[0]
        whole = tested & (made.binder * made.water > 0)
        shares = pd.DataFrame(amounts[whole] / made.binder[whole, None]).groupby(name[whole]).mean()
        self.highest = shares.max().fillna(0).to_numpy()

    def terms(self, amounts: Floats) -> Floats:
        """For each recipe, what the coefficients multiply."""
        return np.array(list(RecipeTotals(amounts, self.roles).terms().values())).T

    def slope(self, recipe: Floats | None) -> float:
        """The change in log strength for one of log(binder / water)."""
        richness = np.nan if recipe is None else self.terms(recipe[None])[0, 0]
        return float(self.coefficients[:2] @ (1, 2 * richness))

    def cement_for(self, recipe: Floats, gain: float) -> float:
        """The kg/m³ of cement alone, at constant water, that gives this gain in log strength."""
        binder = recipe @ [role in ("cement", "addition") for role in self.roles.values()]
        kg = np.sort(binder * gain * np.linspace(1 / 2.5, 1 / 0.6, 50))
        tried = self.terms(recipe + np.outer([0, *kg], [name == "cement" for name in self.roles]))
        return float(np.interp(gain, (tried[1:] - tried[0]) @ self.coefficients, kg))
