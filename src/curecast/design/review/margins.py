"""Each mix in use today: its mean strength, how well that is known, and its scatter."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from curecast.arrays import Flags, Floats, Ints
from curecast.quality import inputs
from curecast.quality.causes import RANGE_SDS, shifts_of, standing
from curecast.quality.dosage import CURRENT_DAYS, MIX_SD, MixInUse, mixes_in_use
from curecast.quality.outliers import too_strong
from curecast.quality.plant_state import certificate_today, low_run
from curecast.quality.regression import MONTH_DAYS, PlantRegression
from curecast.quality.requirements import Requirements
from curecast.quality.shifts import History
from curecast.quality.standards import standard_for
from curecast.register.columns import MILL_STRENGTH
from curecast.register.register import Register

LATEST_BATCHES, TOO_LOW_SDS, FAILING_SHARE = 20, 3.5, 0.88
SEASON_SEEN_DAYS, ALL_YEAR_DAYS, SEASON_KNOWN_DAYS = 270, 450, 640
SCATTER_RESULTS, WIDER_SCATTER = 50, 1.5
"""A variance of the latest results that is this many times the record's is no chance."""
USUAL_CV_POWER, CV_POWER_SD = -0.4, 0.3
POOLED_RESULTS = 30
"""A mix's own scatter counts as much as its plant's once it has this many results."""
SCATTER_ERROR = 0.06
"""The relative error of an estimated standard deviation."""


class PlantToday:
    """What the mixes of one plant share. Effects are in log strength, and arrays are by batch.

    Attributes:
        season: What the season adds on the weakest day of each of the next twelve months; of the
            first alone, if the record is too short to show a year.
        labs: What their labs added to the latest results.
        odd: Whether its result is too `low` for chance, or `slipped`: unreadable or impossible.
        unproven: What no cut may count on, in one mix or (None) in all: a fresh rise with no known
            cause, which may be the test machine's; and what a low run may be the start of.
        power: From 0, where σ is a share of strength, to −1, where all mixes have one σ.
        squares: Its squared departure, but for labs and slow drift, at the `usual` strength.
    """

    def __init__(self, plant: History, today: float, slipped: Flags, needs: Requirements) -> None:
        self.fit, self.today, self.needs, self.rules = (fit := plant.fit), today, needs, plant.rules
        series, tested, span = fit.series, fit.series.weight > 0, np.ptp(fit.series.day)
        days = today + np.arange(MONTH_DAYS * (12 if span >= ALL_YEAR_DAYS else 1))
        # In a short record, what passes for drift may be the season, and so come round again.
        drift = fit.of_cause(inputs.UNEXPLAINED) & (SEASON_SEEN_DAYS <= span < SEASON_KNOWN_DAYS)
        readings = fit.of_cause(inputs.SEASON) | np.outer([False, True], drift)
        waves = inputs.seasonal(series.day, fit.x @ (fit.coefficients * readings).T, on=days)
        self.season = (waves - waves[0]).reshape(-1, 2 * MONTH_DAYS).min(axis=1)
        self.unproven = [(run.mix, -run.size) for run, _ in low_run(plant)]
        for shift in standing(shifts_of(plant)):
            if shift.size > 0 and shift.step.began > today - CURRENT_DAYS:
                self.unproven.append((shift.step.mix, float(shift.parts[inputs.UNEXPLAINED][0])))
        self.labs = fit.lab_bias[tested][-3 * LATEST_BATCHES :]
        self.low = tested & (fit.residual < -TOO_LOW_SDS * fit.scatter)
        self.odd = self.low | slipped[series.row]
        self.suspect = self.odd[tested | self.odd][-5:].sum() >= 2

        free = 1 - series.weight / np.maximum(series.cell_weight, 1e-9)
        used = np.flatnonzero(~np.isnan(series.final_age) & (free > 0.3))[-1000:]
        by_batch = fit.coefficients * fit.of_cause(inputs.WATER, inputs.AIR, inputs.TEMPERATURE)
        off = (fit.residual + fit.centred @ by_batch)[used].clip(-4 * fit.scatter, 4 * fit.scatter)
        self.usual = (strength := fit.fitted - fit.lab_bias)[used if len(used) else tested].mean()
        squares, above = off**2 / free[used], strength[used] - self.usual
        pull = above @ squares / _pooled(squares, fit.scatter**2) + USUAL_CV_POWER / CV_POWER_SD**2
        self.power = np.clip(pull / (2 * above @ above + CV_POWER_SD**-2), -1, 0)
        self.squares, self.results = np.full(len(free), np.nan), len(used) + 1
        self.squares[used] = squares * np.exp(-2 * self.power * above)
        self.variance = _pooled(self.squares, fit.scatter**2)
        lately = _pooled(self.squares[used[-SCATTER_RESULTS:]], self.variance) / self.variance
        self.widened = lately if lately > WIDER_SCATTER else 1


class MixToday:
    """One mix at one plant today, against what its standard needs.

    Attributes:
        row: The batch of the register that stands for it.
        mean, error: Its mean strength at the reference lab, and the relative standard error; NaN
            if it has no result.
        extra_cv: The scatter that the present labs add, and its own very low results.
        suspect: Whether it has an odd result since its third-last at the specified age, or two in
            its last 30 or its plant's last 5; or, in conformity's current period, three failures
            or a pour set to fail.
    """

    def __init__(
        self, plant: PlantToday, use: MixInUse, row: int, mean: float, error: float
    ) -> None:
        self.plant, self.use, self.row, self.mean, self.error = plant, use, row, mean, error
        fit, series, needs, rules = plant.fit, plant.fit.series, plant.needs, plant.rules
        self.specified = needs.specified[row]
        self.standard = standard_for(needs.standard[row] or "en206", self.specified, rules)
        own = use.batches[(series.weight[use.batches] > 0) | plant.odd[use.batches]]
        self.results = len(final := own[np.isfinite(series.final_age[own])])
        self.unproven = sum(max(size, 0) for mix, size in plant.unproven if mix in (None, use.name))
        self.cv = _pooled(plant.squares[own], plant.variance, POOLED_RESULTS) ** 0.5
        self.cv *= plant.widened**0.5 * (mean / np.exp(plant.usual)) ** plant.power
        lost = np.expm1(fit.residual[own] * plant.low[own])[-30:]
        self.extra_cv = np.sqrt(plant.labs.var() + lost @ lost / 30)

        age, rule = plant.today - series.day[own], rules.results
        current = age <= rule["period_days"]
        current[-int(rule["period_results"]) :] = True
        tests = own[current & (age <= rule["longest_period_days"]) & (series.weight[own] > 0)]
        strength = np.exp(series.value[tests] - fit.lab_bias[tests])
        failed = tests[strength < FAILING_SHARE * needs.specified[series.row[tests]]]
        latest = own[own >= min([*own[-3:], *final[-3:]], default=0)]
        odd = plant.suspect or plant.odd[latest].any() or plant.odd[own[-30:]].sum() >= 2
        self.suspect = bool(odd or len(failed) >= 3 or np.isnan(series.final_age[failed]).any())

    def sd(self, mean: Any) -> Any:
        """The standard deviation of results, if the mean were this."""
        return self.cv * mean * (mean / self.mean) ** self.plant.power

    def fractile(self, mean: Any) -> Any:
        """The mean at which, with that scatter, 5% of results fall below the specified strength."""
        return self.specified + RANGE_SDS * self.sd(mean)

    @cached_property
    def target(self) -> float:
        """The standard's target mean, with the scatter that the mix would have there."""
        sd = self.sd(self.specified + 2 * self.sd(self.fractile(self.specified)))
        return self.standard.target_mean(self.specified, sd, self.plant.results)

    def suffices(self, change: Floats, error: Floats) -> Flags:
        """By month: whether each change reaches the target, and is 95% sure to pass `fractile`.

        The present recipe need clear it by one standard error only.
        """
        sd = self.sd(mean := self.mean * np.exp(change - self.unproven * (change < 0)))
        unsure = np.hypot(mean * np.hypot(self.error, error), RANGE_SDS * SCATTER_ERROR * sd)
        doubt = np.where(change == 0, mean * self.error, RANGE_SDS * unsure)
        needed = np.maximum(self.target, self.specified + RANGE_SDS * sd + doubt)
        return np.outer(np.exp(self.plant.season), mean) >= needed

    def chance(self) -> float:
        """That the next group conforms, as the plant's present labs will read it."""
        mean, labs = self.mean, self.plant.labs.mean()
        read = mean * np.exp(labs), mean * np.hypot(self.cv, self.extra_cv)
        return self.standard.chance(self.specified, *read, self.plant.results, mean * self.error)


def mixes_today(
    register: Register, plants: list[History], needs: Requirements
) -> Iterator[MixToday]:
    """Each plant's coded mixes in use, as they serve the highest class of their latest batches."""
    slipped, codes = register.labels("unreadable") != "", register.labels("mix_code")
    slipped[register.specimen_column("row")[list(too_strong(register, needs.specified))]] = True
    today = max(history.fit.series.day[-1] for history in plants)
    for history in (its for its in plants if its.fit.series.day[-1] >= today - CURRENT_DAYS):
        fit, series = history.fit, history.fit.series
        plant, uses = PlantToday(history, today, slipped, needs), [*mixes_in_use(series, today)]
        asked = np.nan_to_num(needs.specified[series.row])
        at = np.array([max(use.latest[::-1], key=asked.item) for use in uses])
        effect, error = fit.estimate(_inputs_today(fit, uses, at))
        mean = np.exp(series.cell_means(series.value)[at] + effect + fit.scatter**2 / 2)
        weight = np.where(series.cell_weight > 0, series.cell_weight, np.nan)[at]
        by_recipe = fit.x[at][:, fit.of_cause(inputs.BASELINE)].any(axis=1)
        error = np.sqrt(error**2 + fit.scatter**2 / weight + MIX_SD**2 * by_recipe)
        figures = zip(uses, series.row[at], mean, error, strict=True)
        yield from (MixToday(plant, use, row, *level) for use, row, *level in figures if codes[row])


def _inputs_today(fit: PlantRegression, uses: list[MixInUse], at: Ints) -> Floats:
    """Each mix's latest recipe, in the present state, less its inputs over the record."""
    series, usual = fit.series, fit.x[at] - fit.centred[at]
    own = np.array([fit.x[use.latest].mean(axis=0) for use in uses])
    of_mix = fit.of_cause(inputs.RECIPE, inputs.BASELINE, inputs.WATER, inputs.AIR)
    x = np.where(of_mix, own, fit.x[at] - fit.testing[at])
    # Air and slump follow the plant's latest, unless the mix's own are clearly worse.
    chance = 2 * np.outer([len(use.latest) ** -0.5 for use in uses], fit.centred.std(axis=0))
    lately = usual + fit.centred[-LATEST_BATCHES:].mean(axis=0)
    x = np.where(fit.named("air_pct", "slump_mm"), np.maximum(lately, x - chance), x)
    x = np.where(fit.of_cause(inputs.TEMPERATURE), fit.x[-LATEST_BATCHES:].mean(axis=0), x)
    of_plant = fit.of_cause(inputs.SEASON) | fit.of_cause(inputs.UNEXPLAINED) & fit.named("")
    x, mill = np.where(of_plant, fit.x[-1], x), fit.named(MILL_STRENGTH)
    for same in (series.cement_type == kind for kind in set(series.cement_type[at])):
        certificate = certificate_today(fit.x[same] @ mill, series.day[same])
        cement = np.where(mill, certificate, fit.x[same][-1])
        x = np.where(np.outer(same[at], fit.of_cause(inputs.CEMENT)), cement, x)
    unblended = x @ mill * inputs.RecipeTotals(series.amounts[at], series.roles).extra_cement
    return np.where(fit.named(inputs.UNBLENDED), unblended[:, None], x) - usual


def _pooled(squares: Floats, usual: float, worth: int = 2) -> float:
    """The mean of the known squares, with a usual one that is `worth` so many."""
    return float((np.nansum(squares) + worth * usual) / (np.isfinite(squares).sum() + worth))
