"""Fresh tests as evidence about a batch.

A slump says nothing by itself: the recipe may call for it. What counts is its departure from what
the recipe suggests. The law learns what that means for strength, and knows already for air.
"""

from dataclasses import dataclass, replace

import numpy as np

from curecast.arrays import Floats
from curecast.model.default.features import BatchFeatures
from curecast.model.default.regression import MIN_MEASURED, Regression
from curecast.register.columns import FRESH_TESTS
from curecast.register.materials import ENTRAPPED_AIR_PCT
from curecast.register.register import Register
from curecast.storable import storable

AIR = "air_pct"
MAX_DEPARTURE = 4.0
# Correlations between tests are shrunk as if this many batches had shown none.
UNCORRELATED_BATCHES = 3
# No mix is designed for more air than this, unless it is foamed.
MAX_DESIGN_AIR_PCT = 6.0


@storable("default.fresh_tests")
@dataclass(frozen=True)
class FreshTests:
    """A model of each fresh test, and the correlation between the departures of all but air.

    `usual_air` serves where air was measured too seldom, or too evenly, for a model.
    """

    models: dict[str, Regression]
    correlation: Floats
    air: Regression | None = None
    usual_air: float | None = None

    @classmethod
    def fit(cls, register: Register, features: BatchFeatures) -> "FreshTests":
        models = {
            name: Regression.fit(features, values, curved=False)
            for name in filter(register.has, FRESH_TESTS)
            if np.isfinite(values := register.numbers(name)).sum() >= MIN_MEASURED
            and np.nanmax(values) > np.nanmin(values)
        }
        air, of_air = register.numbers(AIR)[~register.pending()], models.pop(AIR, None)
        usual_air = None if np.isnan(air).all() else float(np.nanmedian(air))
        tests = cls(models, np.eye(len(models)), of_air, usual_air)
        if len(models) < 2:
            return tests
        found = tests.departures(register, features)[0]
        products = found.T @ found + UNCORRELATED_BATCHES * np.eye(len(models))
        size = np.sqrt(products.diagonal())
        return replace(tests, correlation=products / np.outer(size, size))

    def departures(self, register: Register, features: BatchFeatures) -> tuple[Floats, Floats]:
        """Each batch's standardised departures, missing ones inferred, and their covariance.

        One weighs less where the recipe is less well known than usual: it may then be the recipe's
        and not the batch's.
        """
        found, weight = np.zeros((2, len(register), len(self.models)))
        for test, (name, model) in enumerate(self.models.items()):
            if len(rows := np.flatnonzero(np.isfinite(values := register.numbers(name)))):
                residual, variance = model.held_out(features[rows], values[rows])
                usual_variance, usual_departure = model.usual_error
                weight[rows, test] = np.minimum(usual_variance / variance, 1)
                found[rows, test] = residual / usual_departure
        found, known = (found * weight).clip(-MAX_DEPARTURE, MAX_DEPARTURE), weight > 0
        both = known[:, :, None] & known[:, None, :]
        inverse = np.linalg.inv(np.where(both, self.correlation, np.eye(len(self.models)))) * both
        gains = self.correlation @ inverse
        left = self.correlation - (gains * weight[:, None, :]) @ self.correlation
        return (gains @ found[:, :, None])[:, :, 0], left

    def extra_air(self, register: Register, features: BatchFeatures) -> tuple[Floats, Floats]:
        """Each batch's % of air above its mix's, and the standard deviation where it is unknown."""
        air = register.numbers(AIR)
        extra, known = np.zeros(len(air)), np.flatnonzero(np.isfinite(air))
        if self.air:
            extra[known] = self.air.held_out(features[known], air[known])[0] * self.air.scale
            return extra, self.air.usual_error[1] * self.air.scale * np.isnan(air)
        if self.usual_air is not None:
            extra[known] = air[known] - self.usual_air
        elif len(known):
            # With no history, a whole recipe says what air it leaves room for.
            whole = (features.gaps == 0) & (features.recipes.total["coarse"] > 0)
            room = ENTRAPPED_AIR_PCT + features.recipes.voids / 10
            extra[known] = np.maximum(air - np.where(whole, room, MAX_DESIGN_AIR_PCT), 0)[known]
        return extra, 0 * extra
