"""Forecasts as a table: one row per batch and age, with the range and the stage."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from curecast.arrays import Floats, Ints
from curecast.errors import InputError
from curecast.model.predictive import Predictive
from curecast.model.protocol import Forecaster
from curecast.register.columns import FRESH_TESTS
from curecast.register.register import Register
from curecast.register.results import Ages, any_known, checked_ages, latest_tank_ages, measured_at

MAX_FORECASTS = 20_000_000
# How a property's name ends, and how the columns of its forecast then end.
_UNITS = {"_mm": "_mm", "_pct": "_pct", "_pa_s": "_pa_s", "_pa": "_pa", "_density": "_kg_m3"}


@dataclass(frozen=True)
class Forecasts:
    """A flat list of forecasts: entry i is of batch `rows[i]` at `ages[i]` days."""

    batches: Register
    rows: Ints
    ages: Floats
    predictive: Predictive

    @classmethod
    def of(cls, forecaster: Forecaster, batches: Register, ages: Ages = None) -> Self:
        """Forecast each batch at each of `ages`, batch by batch."""
        days = np.unique(batches.specified_ages()) if ages is None else checked_ages(ages)
        if len(batches) * len(days) > MAX_FORECASTS:
            raise InputError(
                f"{len(batches):,} batches at {len(days):,} ages exceed the limit of "
                f"{MAX_FORECASTS:,} forecasts at once. Ask for fewer ages or batches."
            )
        if ages is None:
            rows, column = np.arange(len(batches)), np.searchsorted(days, batches.specified_ages())
        else:
            rows, column = np.divmod(np.arange(len(batches) * len(days)), len(days))
        if not len(batches):
            return cls(batches, rows, days[column], Predictive(np.zeros(0), np.ones(0)))
        return cls(batches, rows, days[column], forecaster.predict(batches, days)[rows, column])

    def columns(self, level: float = 0.9) -> dict[str, Any]:
        """The forecast table's columns, in order."""
        columns = {name: values[self.rows] for name, values in identity(self.batches).items()}
        columns |= {"age_days": self.ages, **summary(self.predictive, level, "_mpa")}
        if not np.isnan(measured := measured_at(self.batches, self.rows, self.ages)[0]).all():
            columns["measured_mpa"] = measured
        if (specimen := self.batches.labels("specimen")).any():
            columns["specimen"] = specimen[self.rows]
        return columns | {"stage": stages(self.batches)[self.rows]}


def property_columns(model: Any, batches: Register, target: str, level: float) -> dict[str, Any]:
    """The columns of a forecast of something other than strength, one entry a batch."""
    unit = next((unit for end, unit in _UNITS.items() if target.endswith(end)), "")
    columns = identity(batches) | {"target": np.full(len(batches), target)}
    columns |= summary(model.predict(batches), level, unit)
    if not np.isnan(measured := batches.numbers(target)).all():
        columns[f"measured{unit}"] = measured
    return columns | {"stage": np.full(len(batches), "recipe")}


def identity(batches: Register) -> dict[str, np.ndarray]:
    """The columns by which a user finds a batch again."""
    names = ("batch", "mix_code", "source", "location")
    named = {name: batches.labels(name) for name in names if batches.has(name)}
    return named | {"cast_date": batches.cast_dates()} if batches.has("cast_date") else named


def summary(predictive: Predictive, level: float, unit: str) -> dict[str, Floats]:
    """The mean, standard deviation and central range, each name ending in `unit`."""
    check_level(level)
    return {
        f"mean{unit}": predictive.mean,
        f"sd{unit}": predictive.sd,
        f"lower{unit}": predictive.quantile((1 - level) / 2),
        f"upper{unit}": predictive.quantile((1 + level) / 2),
    }


def stages(batches: Register) -> np.ndarray:
    """The latest thing known of each batch: "recipe", "fresh tests", "7-day result" and so on."""
    stage = np.full(len(batches), "nothing known", dtype=object)
    stage[batches.labels("mix_code") != ""] = "mix code"
    stage[any_known(batches, tuple(batches.materials))] = "recipe"
    stage[any_known(batches, FRESH_TESTS)] = "fresh tests"
    latest = latest_tank_ages(batches)
    ages, which = np.unique(latest[latest > 0], return_inverse=True)
    stage[latest > 0] = np.array([f"{age:.4g}-day result" for age in ages], dtype=object)[which]
    return stage


def check_level(level: float) -> None:
    """Refuse a level that is not a probability."""
    if not 0 < level < 1:
        raise InputError(f"The level must lie between 0 and 1 (0.9 for 90%), not {level:g}.")
