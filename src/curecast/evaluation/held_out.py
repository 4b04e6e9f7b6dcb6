"""Forecasts of results that a method has not seen, at each stage of a batch's life."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from curecast import metrics, parallel
from curecast.arrays import Floats
from curecast.evaluation.splits import Fold
from curecast.model.forecasts import summary
from curecast.model.predictive import Predictive
from curecast.model.protocol import Forecaster, fit_method
from curecast.register.columns import FRESH_TESTS, SAME_AGE, SPECIFIED_AGE_DAYS
from curecast.register.register import Register
from curecast.register.results import any_known, measured_at, standard_results

PLANT_LINE = "plant-line"
STAGES = ("recipe", "fresh", "early")
USUAL_EARLY_DAYS = 7.0
MIN_PAIRS = 4
FORECAST = ("mean_mpa", "sd_mpa", "lower_mpa", "upper_mpa", "percentile")
RESULTS_WORTH_WORKERS = 2_500


@dataclass(frozen=True)
class PlantLine(Forecaster):
    """The plant's baseline: a least-squares line, over all mixes, from the latest early result."""

    train: Register

    def predict(self, batches: Register, ages: Floats) -> Predictive:
        """NaN where there is no line. The sd gives the line's own 90% prediction interval."""
        return Predictive(*np.stack([self._forecast(batches, age) for age in ages], axis=-1))

    def _forecast(self, batches: Register, age: float) -> Floats:
        forecast, known = np.full((2, len(batches)), np.nan), standard_results(batches)
        for early_days, early in known[known["age_days"] < age / SAME_AGE].groupby("age_days"):
            pairs = np.array([strength_at(self.train, days) for days in (early_days, age)])
            (x, y), new = pairs[:, ~np.isnan(pairs).any(axis=0)], early["strength_mpa"].to_numpy()
            if len(x) >= MIN_PAIRS and np.ptp(x):
                line = np.poly1d(np.polyfit(x, y, 1))
                variance = np.sum((y - line(x)) ** 2) / (len(x) - 2)
                leverage = (1 + (new - x.mean()) ** 2 / x.var()) / len(x)
                student = special.stdtrit(len(x) - 2, 0.95) / special.ndtri(0.95)
                forecast[:, early["row"]] = line(new), student * np.sqrt(variance * (1 + leverage))
        return forecast


def strength_at(batches: Register, age: float) -> Floats:
    """Each batch's result that counts as one at `age`; NaN with none."""
    return measured_at(batches, np.arange(len(batches)), np.full(len(batches), age))[0]


def forecast_folds(
    folds: Sequence[Fold],
    method: str,
    early_days: float,
    level: float = 0.9,
    stages: Sequence[str] = STAGES,
    **options: Any,
) -> pd.DataFrame:
    """Forecast each result by a fit with `options` that never saw it: a row per result and stage.

    At stage "recipe" a batch shows no test, and at "fresh" its fresh tests, if it has any. At
    "early" it also shows its results up to `early_days`, if it has any, and its later results from
    the specified age on are forecast. `method` may be "plant-line".
    """

    def job(fold: Fold) -> pd.DataFrame:
        train, test, targets = fold.train, fold.test, fold.targets
        model = PlantLine(train) if method == PLANT_LINE else fit_method(train, method, **options)
        rows, ages = targets["row"].to_numpy(), targets["age_days"].to_numpy()
        early = test.as_known(fresh=True, up_to_days=early_days)
        due = np.minimum(test.specified_ages(), SPECIFIED_AGE_DAYS)[rows]
        late = (ages > early_days * SAME_AGE) & (ages >= due / SAME_AGE)
        asked = {
            "recipe": (test.as_known(fresh=False), targets),
            "fresh": (test.as_known(fresh=True), targets[any_known(test, FRESH_TESTS)[rows]]),
            "early": (early, targets[late & early.tested()[rows]]),
        }
        return pd.concat(forecast_results(model, *asked[stage], level, stage) for stage in stages)

    tables = parallel.run(job, folds, f"Testing {method}", heavy=worth_workers(method, folds))
    return pd.concat([t.assign(fold=n) for n, t in enumerate(tables, 1)], ignore_index=True)


def worth_workers(method: str, folds: Sequence[Fold]) -> bool:
    """Whether fitting `method` to each fold takes longer than starting worker processes does."""
    if method in ("default", "matern-gp"):
        return sum(len(fold.train.results) for fold in folds) > RESULTS_WORTH_WORKERS
    return method != PLANT_LINE


def early_age(register: Register) -> float:
    """Up to what age a result counts as early: 7 days, or else the usual first of several ages."""
    ages = standard_results(register).groupby("row")["age_days"].agg(["min", "max"])
    first = ages.loc[ages["min"] < ages["max"], "min"]
    return max(USUAL_EARLY_DAYS, float(first.mode().min())) if len(first) else USUAL_EARLY_DAYS


def forecast_results(
    model: Forecaster, shown: Register, targets: pd.DataFrame, level: float = 0.9, stage: str = ""
) -> pd.DataFrame:
    """Forecast `targets` (`row`, `age_days`, `strength_mpa`) from what `shown` holds of them.

    `percentile` is the forecast's chance of a result below the measured one. A result that the
    model cannot forecast has no row.
    """
    rows, ages, y = (targets[name].to_numpy() for name in ("row", "age_days", "strength_mpa"))
    values = np.full((len(FORECAST), len(targets)), np.nan)
    for age in np.unique(ages):
        asked = np.flatnonzero(ages == age)
        batches = shown.select(rows[asked])
        if not (able := model.covers(batches, age)).all():
            asked, batches = asked[able], batches.select(able)
        if len(asked):
            result = model.predict(batches, np.array([age]))[:, 0]
            values[:, asked] = *summary(result, level, "").values(), result.below(y[asked])
    known = {"batch": shown.labels("batch")[rows], "age_days": ages, "stage": stage}
    table = pd.DataFrame(known | {"measured_mpa": y} | dict(zip(FORECAST, values, strict=True)))
    return table[~np.isnan(values[0])]


def score(forecasts: pd.DataFrame) -> dict[str, float]:
    """Every metric of some rows of `forecast_folds`."""
    y, mean, sd = (forecasts[name] for name in ("measured_mpa", "mean_mpa", "sd_mpa"))
    # Γ's bins are equally likely under each forecast's own distribution, which may not be normal.
    deviates = special.ndtri(forecasts["percentile"].clip(1e-12, 1 - 1e-12))
    r2, gamma = metrics.r2(y, mean), metrics.gamma(deviates, 0, 1, experimental=0)
    return {
        "results": len(forecasts),
        "rmse_mpa": metrics.rmse(y, mean),
        "mae_mpa": metrics.mae(y, mean),
        "r2": r2,
        "pearson_r": metrics.pearson_r(y, mean),
        "mean_error_pct": metrics.mean_percentage_error(y, mean),
        "max_error_pct": metrics.max_percentage_error(y, mean),
        "coverage": metrics.coverage(y, forecasts["lower_mpa"], forecasts["upper_mpa"]),
        "crps_mpa": metrics.crps(y, mean, sd),
        "gamma": gamma,
        "alpha": r2 - gamma / 2,
    }
