"""Slump by rule of thumb, until a register holds enough tests to learn it from."""

from collections.abc import Iterable, Sequence

import numpy as np

from curecast.arrays import Floats
from curecast.design.properties import WATER_WORTH
from curecast.model.predictive import Predictive
from curecast.register.columns import MATERIALS
from curecast.register.register import Register

NO_SLUMP_WATER_KG, MM_PER_KG, SCATTER_MM = 170.0, 4.5, 18.0
SATURATION_KG = 7.0
"""No dose of superplasticiser does more than this many kg/m³ would at its first rate."""


def equivalent_water(materials: Iterable[str]) -> Floats:
    """Weights on a recipe's amounts. Recipes with the same sum have about the same slump."""
    return np.array([WATER_WORTH.get(name, 0.0) for name in materials])


class SlumpRule:
    """Slump by rule of thumb: the prior of a Bayesian regression, which measurements correct.

    The water for a slump is ACI 211.1's for 20 mm stone, less a little for rounder aggregate. The
    figures for admixtures and additions are typical ones, and no test of any product.
    """

    def __init__(self, register: Register, materials: Sequence[str]) -> None:
        self.materials, known = materials, np.isfinite(slumps := register.numbers("slump_mm"))
        rule, terms = (part[known] for part in self._rule(register))
        self.covariance = np.linalg.inv(np.eye(terms.shape[1]) + terms.T @ terms / SCATTER_MM**2)
        self.correction = self.covariance @ terms.T @ (slumps[known] - rule) / SCATTER_MM**2

    def predict(self, batches: Register) -> Predictive:
        rule, terms = self._rule(batches)
        variance = ((terms @ self.covariance) * terms).sum(axis=1) + SCATTER_MM**2
        return Predictive(rule + terms @ self.correction, np.sqrt(variance))

    def _rule(self, batches: Register) -> tuple[Floats, Floats]:
        """Each batch's slump by the rule, and a standard deviation of each way that it may err."""
        kg = {m: np.nan_to_num(batches.numbers(m)) for m in (*self.materials, *WATER_WORTH)}
        dose = kg["superplasticiser"]
        kg["superplasticiser"] = SATURATION_KG * np.tanh(dose / SATURATION_KG)
        water = sum(worth * kg[name] for name, worth in WATER_WORTH.items()) - NO_SLUMP_WATER_KG
        errors = [np.full(len(batches), 8.0), 0.3 * (water - 27), 0.3 * (kg["water"] - 175), dose]
        for name in self.materials:
            if MATERIALS.get(name, "addition") in ("addition", "admixture"):
                errors.append((0.4 * abs(WATER_WORTH.get(name, 0)) + 0.04) * kg[name])
        return MM_PER_KG * np.asarray(water), MM_PER_KG * np.column_stack(errors)
