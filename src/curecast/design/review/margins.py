"""Each mix in use today: its mean strength, how well that is known, and its scatter."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats, Ints
from curecast.quality import inputs
from curecast.quality.causes import RANGE_SDS
from curecast.quality.dosage import CURRENT_DAYS, MIX_SD, current_batches, recipes_of
from curecast.quality.outliers import too_strong
from curecast.quality.plant_state import certificate_today
from curecast.quality.regression import PlantRegression
from curecast.quality.rules import Rules
from curecast.quality.standards import Standard
from curecast.register.columns import MILL_STRENGTH
from curecast.register.register import Register

LATEST_BATCHES, MONTH_DAYS, MIN_SEASONS_DAYS = 20, 30, 450
USUAL_CV_POWER, CV_POWER_SD = -0.4, 0.3
POOLED_RESULTS = 30
"""A mix's own scatter counts as much as its plant's once it has this many results."""
SCATTER_ERROR = 0.06
"""The relative error of an estimated standard deviation."""
TOO_LOW_SDS, FAILING_SHARE = 3.5, 0.88
STRIKING_AGE_DAYS, STRIKING_SHARE, KEEP_EARLY = 1.5, 0.25, 0.8


@dataclass(frozen=True)
class Mix:
    """One mix at one plant today, against what its standard needs. Errors and biases are in logs.

    Attributes:
        season: What the season adds on the weakest day of each of the next twelve months; of the
            first alone, if the record is too short to show a year.
        mean, error: Its mean strength at the reference lab, and the standard error.
        cv, cv_power: Its scatter, and the power of the mean by which that changes.
        gain: Its gain from the early test to the specified age.
        keep_early: The share of its early strength that it must keep.
        lab_bias: What the plant's present labs add to its results.
        extra_cv: The scatter that those labs add, and its own very low results.
        suspect: Whether recent results were too low for chance, or could not be believed.
    """

    specified: float
    standard: Standard
    season: Floats
    results: int
    plant_results: int
    mean: float
    error: float
    cv: float
    cv_power: float
    gain: float
    keep_early: float
    lab_bias: float
    extra_cv: float
    suspect: bool

    def sd(self, mean: Any) -> Any:
        """The standard deviation of results, if the mean were this."""
        return self.cv * mean * (mean / self.mean) ** self.cv_power

    def fractile(self, mean: Any) -> Any:
        """The mean at which, with that scatter, 5% of results fall below the specified strength."""
        return self.specified + RANGE_SDS * self.sd(mean)

    @cached_property
    def target(self) -> float:
        """The standard's target mean, with the scatter that the mix would have there."""
        sd = self.sd(self.fractile(self.specified))
        sd = self.sd(self.standard.target_mean(self.specified, sd, self.plant_results))
        return self.standard.target_mean(self.specified, sd, self.plant_results)

    def suffices(self, change: Floats, error: Floats) -> Flags:
        """By month: whether each change reaches the target, and is 95% sure to pass `fractile`.

        The present recipe need clear it by one standard error only.
        """
        mean = self.mean * np.exp(change)
        sd = self.sd(mean)
        unsure = np.hypot(mean * np.hypot(self.error, error), RANGE_SDS * SCATTER_ERROR * sd)
        doubt = np.where(change == 0, mean * self.error, RANGE_SDS * unsure)
        needed = np.maximum(self.target, self.specified + RANGE_SDS * sd + doubt)
        return np.outer(np.exp(self.season), mean) >= needed

    def chance(self, change: float) -> float:
        """The chance that the next group conforms, as the plant's present labs will read it."""
        mean = self.mean * np.exp(change)
        read = mean * np.exp(self.lab_bias), np.hypot(self.sd(mean), mean * self.extra_cv)
        return self.standard.chance(self.specified, *read, self.plant_results, mean * self.error)


def mixes_today(
    register: Register, fits: list[PlantRegression], required: Floats, rules: Rules
) -> pd.DataFrame:
    """One row for each plant and mix in use: its `recipe`, and what a `Mix` holds of its results.

    `row` is its recent batch with the highest `required` strength.
    """
    column, each = register.specimen_column, np.arange(len(register))
    early = (column("age_days") < STRIKING_AGE_DAYS) | (column("curing") == "site")
    slipped = np.isin(each, column("row")[list(too_strong(register, required))])
    batches = pd.DataFrame({"required": required, "striking": np.isin(each, column("row")[early])})
    batches["slipped"] = slipped | (register.labels("unreadable") != "")
    today = max(fit.series.day[-1] for fit in fits)
    fits = [fit for fit in fits if fit.series.day[-1] >= today - CURRENT_DAYS]
    mixes = pd.concat(_of_plant(register, fit, batches, today, rules) for fit in fits)
    return mixes.assign(holds_until=pd.Timestamp(today + MONTH_DAYS - 1, unit="D"))


def _of_plant(
    register: Register, fit: PlantRegression, batches: pd.DataFrame, today: float, rules: Rules
) -> pd.DataFrame:
    series, latest = fit.series, current_batches(register, fit.series, today)
    batches = batches.iloc[series.row].reset_index(drop=True).assign(mix=series.mix)
    current = batches.iloc[latest[::-1]].fillna({"required": 0}).groupby("mix")
    at, recipes = current["required"].idxmax().to_numpy(int), recipes_of(register, series[latest])
    effect, error = fit.estimate(_changes_today(register, fit, latest, at))
    level = series.cell_means(series.value)[at] + effect + fit.scatter**2 / 2  # Log of the mean.
    variance = error**2 + fit.scatter**2 / np.maximum(series.cell_weight[at], 1e-9)
    variance += MIX_SD**2 * fit.x[at][:, fit.of_cause(inputs.BASELINE)].any(axis=1)
    season = fit.x @ (fit.coefficients * fit.of_cause(inputs.SEASON))
    months = 12 if np.ptp(series.day) >= MIN_SEASONS_DAYS else 1
    ahead = inputs.seasonal(series.day, season - season[-1], today + np.arange(months * MONTH_DAYS))
    labs = fit.lab_bias[series.weight > 0][-3 * LATEST_BATCHES :]
    suspect, low_cv = _suspects(fit, batches, today, rules)
    return pd.DataFrame(
        {"row": series.row[at], "recipe": list(recipes.to_numpy())}, recipes.index
    ).assign(
        season=[ahead.reshape(months, MONTH_DAYS).min(axis=1)] * len(at),
        results=pd.Series(series.final_age).groupby(series.mix).count(),
        mean=np.where(series.cell_weight[at] > 0, np.exp(level), np.nan),
        error=np.sqrt(variance),
        **_scatter(fit, pd.Series(level, recipes.index)),
        gain=pd.Series(series.gain).groupby(series.mix).median(),
        keep_early=np.where(current["striking"].mean() >= STRIKING_SHARE, 1, KEEP_EARLY),
        lab_bias=labs.mean(),
        extra_cv=np.hypot(labs.std(), low_cv),
        suspect=suspect,
    )


def _changes_today(register: Register, fit: PlantRegression, latest: Ints, at: Ints) -> Floats:
    """Each mix's latest recipe, in its plant's present state, less its inputs over the record."""
    series, x, usual = fit.series, fit.x[at] - fit.testing[at], fit.x[at] - fit.centred[at]
    batches = pd.DataFrame(fit.x[latest]).groupby(series.mix[latest])
    own = fit.of_cause(inputs.RECIPE, inputs.BASELINE, inputs.WATER, inputs.AIR)
    x = np.where(own, batches.mean(), x)
    # Air and slump follow the plant's latest, unless the mix's own are clearly worse.
    chance = 2 * fit.centred.std(axis=0) / np.sqrt(batches.size().to_numpy())[:, None]
    lately = usual + fit.centred[-LATEST_BATCHES:].mean(axis=0)
    x = np.where(fit.named("air_pct", "slump_mm"), np.maximum(lately, x - chance), x)
    x = np.where(fit.of_cause(inputs.TEMPERATURE), fit.x[-LATEST_BATCHES:].mean(axis=0), x)
    of_plant = fit.of_cause(inputs.SEASON) | fit.of_cause(inputs.UNEXPLAINED) & fit.named("")
    x = np.where(of_plant, fit.x[-1], x)
    kinds, mill = register.labels("cement_type")[series.row], fit.named(MILL_STRENGTH)
    for kind in set(kinds[at]):
        same = kinds == kind
        certificate = certificate_today(fit.x[same] @ mill, series.day[same])
        cement = np.where(mill, certificate, fit.x[same][-1])
        x = np.where(np.outer(same[at], fit.of_cause(inputs.CEMENT)), cement, x)
    return x - usual


def _scatter(fit: PlantRegression, level: pd.Series) -> dict[str, Any]:
    """The `cv` of mixes of these log strengths, with all scatter but the labs' and slow drift.

    `cv_power` runs from 0, where it is a share of strength, to −1, where all mixes have one σ.
    """
    series = fit.series
    free = 1 - series.weight / np.maximum(series.cell_weight, 1e-9)
    used = np.flatnonzero(~np.isnan(series.final_age) & (free > 0.3))[-1000:]
    by_batch = fit.of_cause(inputs.WATER, inputs.AIR, inputs.TEMPERATURE)
    off = fit.residual + fit.centred @ (fit.coefficients * by_batch)
    squares = off[used].clip(-4 * fit.scatter, 4 * fit.scatter) ** 2 / free[used]
    # Two results' worth of the regression's own scatter serve a plant that has no repeats.
    strengths = (fit.fitted - fit.lab_bias)[used]
    usual = strengths.mean() if len(used) else level.mean()
    above, mean_square = strengths - usual, (squares.sum() + 2 * fit.scatter**2) / (len(used) + 2)
    pull = above @ squares / mean_square + USUAL_CV_POWER / CV_POWER_SD**2
    power = np.clip(pull / (2 * above @ above + CV_POWER_SD**-2), -1, 0)
    levelled = pd.Series(squares * np.exp(-2 * power * above))
    own = levelled.groupby(series.mix[used]).agg(["sum", "size"]).reindex(level.index, fill_value=0)
    plant = (levelled.sum() + 2 * fit.scatter**2) / (len(used) + 2)
    pooled = (own["sum"] + POOLED_RESULTS * plant) / (own["size"] + POOLED_RESULTS)
    cv = np.sqrt(pooled) * np.exp(power * (level - usual))
    return {"cv": cv, "cv_power": power, "plant_results": len(used) + 1}


def _suspects(
    fit: PlantRegression, batches: pd.DataFrame, today: float, rules: Rules
) -> tuple[pd.Series, pd.Series]:
    """By mix: whether it is in doubt, and the scatter of the low results that the fit discounts.

    It is, with an odd result among its last 3, two in its last 30 or in its plant's last 5; or, in
    conformity's current period, with three failures or a pour that is set to fail.
    """
    series, tested, rule = fit.series, fit.series.weight > 0, rules.results
    low = tested & (fit.residual < -TOO_LOW_SDS * fit.scatter)
    odd, age = low | batches["slipped"], today - series.day
    counted = tested | odd
    back = counted[::-1].groupby(batches["mix"]).cumsum().sort_index() - counted
    current = (age <= rule["period_days"]) | (back < rule["period_results"])
    failing = np.exp(series.value - fit.lab_bias) < FAILING_SHARE * batches["required"]
    failing &= tested & current & (age <= rule["longest_period_days"])
    counts = {
        "latest": odd & (back < 3) | failing & np.isnan(series.final_age),
        "recent": odd & (back < 30),
        "failing": failing,
        "squares": np.expm1(low * fit.residual) ** 2 * (back < 30),
    }
    sums = pd.DataFrame(counts).groupby(batches["mix"]).sum()
    suspect = (sums["latest"] >= 1) | (sums["recent"] >= 2) | (sums["failing"] >= 3)
    return suspect | (odd[counted].tail(5).sum() >= 2), (sums["squares"] / 30) ** 0.5
