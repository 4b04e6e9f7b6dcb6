"""Forecasts that neither a slip of the pen nor a fall at the plant can make too hopeful."""

from dataclasses import dataclass, field, replace
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from curecast.arrays import Floats
from curecast.model.predictive import Predictive
from curecast.model.protocol import Forecaster
from curecast.notes import Note
from curecast.quality.outliers import Suspects, too_strong, voided
from curecast.quality.plant_state import PlantState, falls, plant_states
from curecast.register.columns import SPECIFIED_AGE_DAYS
from curecast.register.register import Register
from curecast.register.results import comparable_results, judged_on, standard_results

LOW_RATIO, TOO_LOW = 1.6, -2.5
"""A specimen is suspect if it is below its forecast by this factor, and this many deviations."""
ORDINARY_SHARE, MIN_RESULTS = 0.25, 5
"""Specimens this near the median of so many results of their mix need no closer look."""
UNSEEN_FALL = 0.5
"""The share of the doubt about a plant's fall that a batch's own result leaves."""
RUN_BATCHES, RUN_DEVIATE = 6, -2.6
"""How many of a plant's latest batches can make a low run, and how low they must be together."""
_LOW_RUN = "The plant's last {count} batches tested {share:.0%} low; the forecast allows for it."


def mix_medians(history: Register) -> dict[tuple[str, float], float]:
    """Each mix's usual result, by its code and age."""
    rows, ages, strengths = comparable_results(history)
    coded = (codes := history.labels("mix_code")[rows]) != ""
    mixes = pd.Series(strengths[coded]).groupby([codes[coded], ages[coded]])
    return mixes.median()[mixes.size() >= MIN_RESULTS].to_dict()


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
        plants = plant_states(history, method)
        return cls(method, mix_medians(history), plants | _low_runs(plants, history, method))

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
        if not len(unusual := np.unique(rows[~(abs(got - usual) < ORDINARY_SHARE * usual)])):
            return {}
        places, batches = np.flatnonzero(np.isin(rows, unusual)), batches.select(unusual)
        rows, ages, got, curing, specimen, void = map(batches.specimen_column, names)
        # Heat can hasten a site-cured specimen, but not far beyond the mature tank result.
        ages = np.maximum(ages, SPECIFIED_AGE_DAYS * (curing == "site"))
        days, day = np.unique(ages, return_inverse=True)
        expected = self.method.held_out().predict(batches.as_known(fresh=True), days)[rows, day]
        low = (expected.deviate(got) < TOO_LOW) & (got < (usual := expected.mean) / LOW_RATIO)
        low &= (specimen == judged_on(batches)[rows]) | (specimen == "")
        weak = np.flatnonzero((low | (got <= 0)) & (curing != "site") & ~void).tolist()
        found = too_strong(batches, expected=expected) | {n: usual[n] for n in weak}
        return {int(places[n]): strength for n, strength in found.items()}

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
        sd = sd * np.where(batches.latest_ages() > 0, UNSEEN_FALL, 1)
        scale = np.hypot(forecast.scale, power * sd[:, None] * location)
        return replace(forecast, location=location, scale=scale)


def _low_runs(
    plants: dict[str, PlantState], history: Register, method: Forecaster
) -> dict[str, PlantState]:
    """The plants whose last batches are low, in a run still too short for a drift warning."""
    tests = standard_results(history).drop_duplicates("row", keep="last")
    rows = tests["row"].to_numpy()
    tests = tests.assign(source=history.labels("source")[rows], day=history.cast_days()[rows])
    tests = tests[~history.trials()[rows]].dropna(subset="day").sort_values("day", kind="stable")
    counts = tests["source"].value_counts()
    quiet = [s for s in plants if plants[s].shift >= 0 and counts.get(s, 0) >= 2 * RUN_BATCHES]
    last = tests[tests["source"].isin(quiet)].groupby("source").tail(RUN_BATCHES)[::-1]
    if last.empty:
        return {}
    untested = history.select(last["row"].to_numpy()).as_known(fresh=True)
    ages, age = np.unique(last["age_days"], return_inverse=True)
    expected = method.held_out().predict(untested, ages)[np.arange(len(last)), age]
    got = last["strength_mpa"].to_numpy()
    # Capped, so that one bad batch or slip of the pen is no run.
    deviate, ratio = expected.deviate(got).clip(TOO_LOW), (got / expected.mean).clip(0.8, 1.2)
    fallen = {}
    for source, own in last.groupby("source").indices.items():
        together = deviate[own].cumsum() / np.sqrt(np.arange(len(own)) + 1)
        run = own[: together.argmin() + 1]
        if together.min() < RUN_DEVIATE and (shift := np.log(ratio[run]).mean()) < 0:
            fallen[source] = replace(
                plants[source],
                began=last["day"].iloc[run[-1]],
                shift=shift,
                unfollowed=shift,
                unfollowed_sd=-shift / 2,
                warning=Note(_LOW_RUN, count=len(run), share=-np.expm1(shift)),
            )
    return fallen
