"""Forecasts that neither a slip of the pen nor a fall at the plant can make too hopeful."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from curecast.arrays import Flags, Floats
from curecast.model.predictive import Predictive
from curecast.model.protocol import Forecaster
from curecast.notes import Note
from curecast.quality.outliers import too_strong
from curecast.quality.plant_state import PlantState, falls, plant_states
from curecast.register.columns import SPECIFIED_AGE_DAYS
from curecast.register.register import Register
from curecast.register.results import judged_on, standard_results

SUSPECT_RATIO = 1.6
# In standard deviations. Weak concrete is far commoner than concrete of twice its strength.
TOO_LOW = -2.5
ORDINARY_SHARE, MIN_RESULTS = 0.25, 5
"""Specimens this near the median of so many results of their mix need no closer look."""
UNSEEN_FALL = 0.5
"""The share of the doubt about a plant's fall that a batch's own result leaves."""
RUN_BATCHES, RUN_DEVIATE = 6, -2.6
"""How many of a plant's latest batches can make a low run, and how low they must be together."""
_LOW_RUN = "The plant's last {count} batches tested {share:.0%} low; the forecast allows for it."


class Screening(NamedTuple):
    """Some batches' results, against what their mixes give.

    Attributes:
        suspects: The row, age, strength and expected strength of each specimen that is far off.
        too_high: Where those too strong to be true are, among the register's specimens.
    """

    suspects: Sequence[tuple[int, float, float, float]]
    too_high: dict[int, float]


@dataclass(frozen=True, eq=False)
class CautiousForecaster(Forecaster):
    """A method that allows for a fall at the plant, and ignores a specimen too strong to be true.

    `medians` holds each mix's usual result by age.
    """

    method: Forecaster
    plants: dict[str, PlantState] = field(default_factory=dict)
    medians: dict[tuple[str, float], float] = field(default_factory=dict)
    _screened: WeakKeyDictionary[Register, Screening] = field(default_factory=WeakKeyDictionary)

    @classmethod
    def of(cls, method: Forecaster, history: Register | None) -> CautiousForecaster:
        if not history:
            return cls(method)
        results = standard_results(history)
        codes = history.labels("mix_code")[results["row"]]
        mixes = results[codes != ""].groupby([codes[codes != ""], "age_days"])["strength_mpa"]
        medians = mixes.median()[mixes.size() >= MIN_RESULTS].to_dict()
        plants = plant_states(history, method)
        return cls(method, plants | _low_runs(plants, history, method), medians)

    def predict(self, batches: Register, ages: Floats) -> Predictive:
        return self._fallen(self.method.predict(self._believed(batches), ages), batches)

    def joint(self, batches: Register, ages: Floats) -> tuple[Predictive, Floats]:
        forecast, covariance = self.method.joint(self._believed(batches), ages)
        return self._fallen(forecast, batches), covariance

    def held_out(self) -> CautiousForecaster:
        return replace(self, method=self.method.held_out())

    def screening(self, batches: Register) -> Screening:
        """Each specimen is checked singly, as a slipped decimal point is diluted in a mean."""
        if batches not in self._screened:
            unusual = self.unusual(batches)
            self._screened[batches] = self._far(batches) if unusual.any() else Screening([], {})
        return self._screened[batches]

    def unusual(self, batches: Register) -> Flags:
        """Which batches may have a suspect specimen, by a comparison that needs no forecast."""
        results = batches.result_columns
        keys = zip(batches.labels("mix_code")[results["row"]], results["age_days"], strict=True)
        usual = np.array([self.medians.get(key, np.nan) for key in keys])
        reach = np.nan_to_num(results["sd_mpa"]) * np.sqrt(results["count"])
        ordinary = np.abs(results["strength_mpa"] - usual) + reach < ORDINARY_SHARE * usual
        return np.bincount(results["row"][~ordinary], minlength=len(batches)) > 0

    def too_strong(self, batches: Register) -> dict[int, float]:
        """`outliers.too_strong`, against this method's forecasts."""
        return self.screening(batches).too_high

    def _far(self, batches: Register) -> Screening:
        column = batches.specimen_column
        rows, ages, got = (column(name) for name in ("row", "age_days", "strength_mpa"))
        site, specimen = column("curing") == "site", column("specimen")
        # Heat can hasten a site-cured specimen, but not far beyond the mature tank result.
        days, day = np.unique(np.maximum(ages, SPECIFIED_AGE_DAYS * site), return_inverse=True)
        expected = self.method.held_out().predict(batches.as_known(fresh=True), days)[rows, day]
        alike = (specimen == judged_on(batches)[rows]) | (specimen == "")
        low = alike & (expected.deviate(got) < TOO_LOW) & (got < expected.mean / SUSPECT_RATIO)
        low = np.flatnonzero((low | (got <= 0)) & ~site & ~column("void"))
        high = too_strong(batches, expected=expected)
        found = high | dict(zip(low, expected.mean[low], strict=True))
        return Screening([(rows[n], ages[n], got[n], usual) for n, usual in found.items()], high)

    def _believed(self, batches: Register) -> Register:
        """The results that can be true, as they would be had their plant's strength not fallen."""
        too_high, shift = self.screening(batches).too_high, falls(self.plants, batches)[0]
        if not too_high and not shift.any():
            return batches
        kept = batches.specimens.reset_index(drop=True).drop(index=list(too_high))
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
