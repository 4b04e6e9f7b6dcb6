"""Forecasts that neither a slip of the pen nor a fall at the plant can make too hopeful."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from curecast.arrays import Floats
from curecast.model.predictive import Predictive
from curecast.model.protocol import Forecaster
from curecast.quality.outliers import Suspects, too_strong, voided
from curecast.quality.plant_state import PlantState, falls, plant_states
from curecast.register.columns import SPECIFIED_AGE_DAYS
from curecast.register.register import Register
from curecast.register.results import comparable_results, judged_on

LOW_RATIO, TOO_LOW = 1.6, -2.5
"""A specimen is suspect if it is below its forecast by this factor, and this many deviations."""
ORDINARY_SHARE, MIN_RESULTS = 0.25, 5
"""Specimens this near the median of so many results of their mix need no closer look."""
MAX_HASTENING = 10
"""Heat can make a site-cured specimen so many times its age, but no more than mature."""
UNSEEN_FALL = 0.5
"""The share of the doubt about a plant's fall that a batch's own result leaves."""


def mix_medians(history: Register) -> dict[tuple[str, float], float]:
    """Each mix's usual result, by its code and age."""
    rows, ages, strengths = comparable_results(history)
    mixes, codes = defaultdict(list), history.labels("mix_code")[rows]
    for code, age, mpa in zip(codes, ages.tolist(), strengths.tolist(), strict=True):
        mixes[code, age].append(mpa)
    return {key: median(own) for key, own in mixes.items() if key[0] and len(own) >= MIN_RESULTS}


@dataclass(frozen=True, eq=False)
class CautiousForecaster(Forecaster):
    """A method that allows for a plant's fall, and ignores a specimen too strong to be true."""

    method: Forecaster
    medians: dict[tuple[str, float], float] = field(default_factory=dict)
    plants: dict[str, PlantState] = field(default_factory=dict)
    _suspects: WeakKeyDictionary[Register, Suspects] = field(default_factory=WeakKeyDictionary)

    @classmethod
    def of(cls, method: Forecaster, history: Register | None) -> Self:
        if not history:
            return cls(method)
        return cls(method, mix_medians(history), plant_states(history, method))

    def predict(self, batches: Register, ages: Floats) -> Predictive:
        return self._fallen(self.method.predict(self._believed(batches), ages), batches)

    def joint(self, batches: Register, ages: Floats) -> tuple[Predictive, Floats]:
        forecast, covariance = self.method.joint(self._believed(batches), ages)
        return self._fallen(forecast, batches), covariance

    def held_out(self) -> Self:
        return replace(self, method=self.method.held_out())

    def suspects(self, batches: Register) -> Suspects:
        """The specimens that are far too high or too low."""
        if batches not in self._suspects:
            self._suspects[batches] = self._screened(batches)
        return self._suspects[batches]

    def too_strong(self, batches: Register) -> Suspects:
        """Those of `suspects` that are too high."""
        got = batches.specimen_column("strength_mpa")
        return {n: usual for n, usual in self.suspects(batches).items() if got[n] > usual}

    def _screened(self, batches: Register) -> Suspects:
        """Each specimen is checked singly, as a slipped decimal point is diluted in a mean."""
        names = ("row", "age_days", "strength_mpa", "curing", "specimen", "void")
        rows, ages, got = map(batches.specimen_column, names[:3])
        keys = zip(batches.labels("mix_code")[rows], ages, strict=True)
        usual = np.array([self.medians.get(key, np.nan) for key in keys])
        ordinary = abs(got - usual) < ORDINARY_SHARE * usual
        ordinary[list(too_strong(batches))] = False
        if not len(unusual := np.unique(rows[~ordinary])):
            return {}
        places, batches = np.flatnonzero(np.isin(rows, unusual)), batches.select(unusual)
        rows, ages, got, curing, specimen, void = map(batches.specimen_column, names)
        hastened = np.minimum(MAX_HASTENING * ages, SPECIFIED_AGE_DAYS) * (curing == "site")
        days, day = np.unique(np.maximum(ages, hastened), return_inverse=True)
        expected = self.method.held_out().predict(batches.as_known(fresh=True), days)[rows, day]
        usual, deviate = expected.mean, expected.deviate(got)
        low = (deviate < TOO_LOW) & (got < usual / LOW_RATIO)
        low &= (specimen == judged_on(batches)[rows]) | (specimen == "")
        weak = (low | (got <= 0)) & (curing != "site") & ~void
        # An ordinary specimen is not to blame for being far above a weak one.
        blameless = np.isin(rows, rows[weak]) & (deviate < 1) & (curing != "site") & ~weak
        found = too_strong(batches, expected=expected) | {n: usual[n] for n in weak.nonzero()[0]}
        return {int(places[n]): found[n] for n in found if not blameless[n]}

    def _believed(self, batches: Register) -> Register:
        """The results that can be true, as they would be had their plant's strength not fallen."""
        high, shift = self.too_strong(batches), falls(self.plants, batches)[0]
        if not high and not shift.any():
            return batches
        kept = voided(batches, high).specimens
        restored = kept["strength_mpa"] / (1 + shift[kept["row"]])
        return replace(batches, specimens=kept.assign(strength_mpa=restored))

    def _fallen(self, forecast: Predictive, batches: Register) -> Predictive:
        power, (shift, sd) = 0.5 if forecast.rooted else 1, falls(self.plants, batches)
        location = forecast.location * (1 + shift[:, None]) ** power
        sd = sd * np.where(batches.tested(), UNSEEN_FALL, 1)
        scale = np.hypot(forecast.scale, power * sd[:, None] * location)
        return replace(forecast, location=location, scale=scale)
