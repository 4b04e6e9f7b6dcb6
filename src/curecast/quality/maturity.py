"""Strength in place: the tank curve, read at the concrete's maturity (ASTM C1074)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import median
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from curecast.arrays import Floats
from curecast.errors import InputError
from curecast.model.predictive import Predictive
from curecast.quality.outliers import FAR_ABOVE, SUSPECT_RATIO, YOUNG_MPA
from curecast.quality.rules import Rules
from curecast.register import recipes
from curecast.register.cements import activation_kj_mol, cement_of
from curecast.register.grades import find_grade
from curecast.register.register import Register
from curecast.register.results import judged_on

ARRHENIUS, NURSE_SAUL = "arrhenius", "nurse-saul"
KELVIN, GAS_CONSTANT_KJ = 273.15, 8.314e-3
FREEZING_C, HOTTEST_C = 0.0, 70.0
"""Frozen concrete earns nothing, and heat above the second earns no more: it harms the concrete."""
MAX_FRESH_C, MAX_AFTER_C = 45.0, 30.0
ASTM_TANK_C, INDIAN_TANK_C = 23.0, 27.0
ACTIVATION_SD_K = (500.0, 800.0)
"""The standard deviation of E/R, for a binder that is known and for one that is not."""
GAIN_RATIOS, SLOWEST_SLAG = (0.5, 0.72), 0.7
"""Where no binder is given: the 7-to-28-day ratios that stand for this share of slag, and none."""
REPEAT_SCATTER = 0.06
"""Between two site-cured results of one pour at one age, as a share of them."""
TRUSTED_AFTER = 3
"""With this many logged batches, half of what they show above the curve is believed."""
_NODES, _WEIGHTS = (-(3**0.5), 0, 3**0.5), np.array([1, 4, 1]) / 6  # Gauss-Hermite quadrature.


@dataclass(frozen=True, eq=False)
class TemperatureLog:
    """The concrete's temperature at rising `days` since casting, which was at `start` if known."""

    days: Floats
    celsius: Floats
    start: pd.Timestamp | None = None


Logs = dict[str, TemperatureLog]
"""By batch. One under "" is of every batch."""


@dataclass(frozen=True)
class MaturityFunction:
    """Arrhenius or Nurse-Saul, against specimens that are cured at `tank_c`."""

    name: str
    tank_c: float
    activation_k: float
    activation_sd: float = 0.0
    datum_c: float = 0.0


@lru_cache(maxsize=128)
def _earned(law: MaturityFunction, log: TemperatureLog, sds: float) -> tuple[Floats, Floats]:
    """Times from the log's start to long after its end, and the equivalent age at each."""
    days = np.union1d(log.days, np.arange(log.days[0], log.days[-1], 1 / 24))
    celsius = np.interp((days[1:] + days[:-1]) / 2, log.days, log.celsius)
    # Beyond the log a pour cools: to its last day's coldest, or to how it was placed.
    after = log.celsius[log.days >= log.days[-1] - 1].min(initial=min(log.celsius[0], MAX_AFTER_C))
    days, celsius = np.append(days, 1e4), np.append(celsius, after).clip(max=HOTTEST_C)
    colder = 1 / (celsius + KELVIN) - 1 / (law.tank_c + KELVIN)
    rate = np.exp(-(law.activation_k + sds * law.activation_sd) * colder) * (celsius >= FREEZING_C)
    if law.name == NURSE_SAUL:
        if law.tank_c <= law.datum_c:
            raise InputError("Nurse-Saul needs specimens cured above its datum. Choose arrhenius.")
        rate = np.maximum(celsius - law.datum_c, 0) / (law.tank_c - law.datum_c)
    return days, np.append(0, np.cumsum(np.diff(days) * rate))


class CuredResult(NamedTuple):
    age: float
    mpa: float
    log: TemperatureLog | None = None


@dataclass(frozen=True)
class InPlaceCurve:
    """A pour's strength against time.

    Attributes:
        tank: Its forecast at `ages`. With no `log`, it is as warm as the tank.
        pace: What site-cured results show it to earn, of the maturity that is counted.
        level: What they show it to reach, of the strength of that maturity.
        tested: The age of its own latest site-cured result, near which little doubt is left.
    """

    tank: Predictive
    ages: Floats
    log: TemperatureLog | None
    function: MaturityFunction
    pace: float = 1.0
    level: float = 1.0
    tested: float = 0.0

    def maturity(self, days: Any, sds: float = 0) -> Any:
        """The age in the tank that `days` are worth, with the activation energy moved by `sds`."""
        return np.interp(days, *_earned(self.function, self.log, sds)) if self.log else days

    def at(self, days: Any) -> Predictive:
        """A specimen cured with the concrete, the activation energy's doubt included."""
        ages = self.pace * np.array([self.maturity(days, sds) for sds in _NODES]) + 1e-12
        place, known, tank = np.log(ages), np.log(self.ages), self.tank
        location, scale = (np.interp(place, known, part) for part in (tank.location, tank.scale))
        location *= np.minimum(ages / self.ages[0], 1) ** 2  # Before the first age it falls to nil.
        mean, power = _WEIGHTS @ location, 0.5 if tank.rooted else 1
        sd = np.sqrt(_WEIGHTS @ (scale**2 + (location - mean) ** 2))
        if self.tested:
            apart = np.log((self.maturity(days) + 1e-9) / (self.maturity(self.tested) + 1e-9))
            sd = np.minimum(sd, np.hypot(power * REPEAT_SCATTER * mean, sd * apart))
        level = self.level**power
        return replace(tank, location=level * mean, scale=np.maximum(level * sd, 1e-9))

    def calibrated(self, own: list[CuredResult], others: list[CuredResult]) -> Self:
        """As its `own` site-cured results and its mix's `others` show it.

        A result with a log sets the level; one without may have been warmer, so can only slow it.
        Its own latest counts in full if lower. One far above its unfrozen log leaves no curve.
        """
        high = (each.mpa > FAR_ABOVE * self.at(each.age).mean.clip(YOUNG_MPA) for each in own)
        if self.log and self.log.celsius.min() >= FREEZING_C and any(high):
            return replace(self, level=np.nan)
        pace = median([self._pace(result) for result in others if not result.log] or [1.0])
        levels = [replace(self, log=result.log)._level(result) for result in others if result.log]
        level, logs = median(levels or [1.0]), len({result.log for result in others} - {None})
        level = min(level, min(level, SUSPECT_RATIO) ** (logs / (logs + TRUSTED_AFTER)))
        if own and self.log:
            shown = replace(self, pace=pace)._level(own[-1])
            level = min(shown, (level * shown) ** 0.5, 1.2 * level)
            return replace(self, pace=pace, level=level, tested=own[-1].age)
        return replace(self, pace=min([pace, *map(self._pace, own[-1:])]), level=level)

    def _level(self, result: CuredResult) -> float:
        return result.mpa / max(float(self.at(result.age).mean), 0.1)

    def _pace(self, result: CuredResult) -> float:
        """The age at which the tank gives this result, over the maturity that it had; at most 1."""
        worth = np.interp(result.mpa, [0, *np.sort(self.tank.mean)], [0, *self.ages])
        return float(np.clip(worth / max(self.maturity(result.age), 1e-9), 1e-3, 1))


def maturity_functions(
    name: str, batches: Register, gain: Floats, rules: Rules
) -> Iterator[MaturityFunction]:
    """Each batch's, from its tank and its binder. `gain` is its 7-day over its 28-day strength.

    Additions raise E/R, and the rules give the least that it can be. Where additions may be
    hidden, in an unnamed cement or for want of a recipe, a low gain stands for them.
    """
    portland, cements = activation_kj_mol({}), map(cement_of, batches.labels("cement_type"))
    named = np.array([cement.activation_kj_mol if cement else np.nan for cement in cements])
    binder = recipes.total(batches, "cement", "addition")
    binder = np.where(known := binder > 0, binder, np.nan)
    stated = in_cement = np.nan_to_num(named, nan=portland)
    for addition in (each for each, role in batches.materials.items() if role == "addition"):
        share = np.nan_to_num(batches.numbers(addition) / binder)
        stated = stated + share * (activation_kj_mol({addition: 1}) - in_cement)
    shown = np.interp(gain, GAIN_RATIOS, (activation_kj_mol({"slag": SLOWEST_SLAG}), portland))
    energy = np.where(known & ~np.isnan(named), stated, np.maximum(stated, shown)) / GAS_CONSTANT_KJ
    energy = np.maximum(energy, rules.maturity["activation_k"]).round(-2)
    own, sd = batches.numbers("curing_temp_c"), np.where(known, *ACTIVATION_SD_K)
    usual, datum = rules.maturity["reference_c"], rules.maturity["datum_c"]
    if usual == Rules.load().maturity["reference_c"]:  # Any other is the user's, for every batch.
        kinds = zip(batches.labels("strength_class"), judged_on(batches), strict=True)
        usual = [_practice_c(*kind, batches.units) or usual for kind in kinds]
    for row, tank_c in enumerate(np.where(np.isnan(own), usual, own)):
        yield MaturityFunction(name, tank_c, energy[row], sd[row], datum)


def _practice_c(strength_class: str, specimen: str, units: str) -> float | None:
    """IS grades are cured at 27 °C, and cylinders at 23 °C (ASTM C31) unless they are EN 206's."""
    standard = grade.standard if (grade := find_grade(strength_class)) else ""
    cylinders = specimen.startswith("cylinder") and standard != "en206"
    astm = units == "us" or standard == "aci318" or cylinders
    return INDIAN_TANK_C if standard == "is456" else ASTM_TANK_C if astm else None
