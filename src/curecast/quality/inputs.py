"""What may explain a plant's results: its recipes, materials, season and testing."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats
from curecast.register.columns import MILL_STRENGTH
from curecast.register.materials import Role
from curecast.register.register import Register

CAUSES = ("cement", "water", "air", "temperature", "recipe", "test lab", "unexplained")
CEMENT, WATER, AIR, TEMPERATURE, RECIPE, LAB, UNEXPLAINED = CAUSES
SEASON, BASELINE = "season", "baseline"
"""These two are expected, and so no part of any shift."""
UNBLENDED = "certificate by cement share"
USUAL_WATER_KG, USUAL_CEMENT_SHARE, MAX_LEVELS, YEAR_DAYS = 175.0, 0.75, 30, 365
_COVARIATES = {
    TEMPERATURE: "temp",
    CEMENT: "cement|blaine|fineness|clinker|alkali",
    WATER: "water|moisture",
}


class Input(NamedTuple):
    """One column of a regression, and the prior of the change in log strength for a unit of it."""

    cause: str
    name: str
    mean: float
    sd: float


class RecipeTotals:
    """The totals of some `amounts`: (recipes, materials). `binder` is NaN where there is none."""

    def __init__(self, amounts: Floats, roles: Mapping[str, Role]) -> None:
        role = np.array(list(roles.values()), dtype=str)
        self.cement, self.water = (amounts[:, role == r].sum(axis=1) for r in ("cement", "water"))
        self.water_or_usual = np.where(self.water > 0, self.water, USUAL_WATER_KG)
        self.binders = amounts[:, (role == "cement") | (role == "addition")]
        self.binder = np.where((binder := self.binders.sum(axis=1)) > 0, binder, np.nan)
        shares = zip(roles, amounts.T / self.binder, strict=True)
        self.additions = {name: share for name, share in shares if roles[name] == "addition"}
        self.extra_cement = np.where(binder > 0, self.cement / self.binder - USUAL_CEMENT_SHARE, 0)

    def terms(self) -> dict[Input, Floats]:
        """A curve in log(binder / water), which each addition's share moves and tilts."""
        richness = np.log(self.binder / self.water_or_usual / 2)
        terms = {Input(BASELINE, "richness", 1.2, 0.3): richness}
        terms[Input(BASELINE, "bend", -0.35, 0.15)] = richness**2
        for name, share in self.additions.items():
            terms[Input(BASELINE, name, -0.35, 0.5)] = share
            terms[Input(BASELINE, f"{name} squared", -0.3, 0.4)] = share**2
            terms[Input(BASELINE, f"{name} tilt", 0.2, 0.3)] = share * richness
        return terms


def batch_inputs(
    batches: Register, made: RecipeTotals, pooled: Flags
) -> Iterator[tuple[Input, Floats]]:
    """The inputs of batches in casting order; NaN where unknown.

    A `pooled` batch is compared with others through its recipe. In the rest, the recipe's
    departures from their own mix are causes.
    """
    yield from ((term, np.where(pooled, values, 0)) for term, values in made.terms().items())
    coded = np.where(pooled, np.nan, 1)
    yield Input(RECIPE, "binder", 1.1, 0.3), coded * np.log(made.binder)
    yield from ((Input(RECIPE, name, -0.4, 0.4), coded * s) for name, s in made.additions.items())
    yield Input(WATER, "water", -1.1, 0.25), coded * logged(made.water)
    yield Input(WATER, "slump_mm", -0.0005, 0.001), batches.numbers("slump_mm")
    yield Input(AIR, "air_pct", -0.045, 0.015), batches.numbers("air_pct")
    if batches.has(MILL_STRENGTH):  # A certificate holds until the next for that plant's cement.
        silos = [batches.labels("source"), batches.labels("cement_type")]
        held = pd.Series(logged(batches.numbers(MILL_STRENGTH))).groupby(silos).ffill()
        mill = (held - held.groupby(silos).transform("mean")).to_numpy()
        yield Input(CEMENT, MILL_STRENGTH, 0.9, 0.3), mill
        yield Input(CEMENT, UNBLENDED, 0.5, 0.5), mill * made.extra_cement
    for cause, name in (CEMENT, "cement_type"), (LAB, "test_lab"):
        codes, levels = pd.factorize(batches.labels(name))
        for code in np.argsort(-np.bincount(codes), kind="stable")[:MAX_LEVELS]:
            yield Input(cause, levels[code], 0, 0.08), 1.0 * (codes == code)


def logged(values: Floats) -> Floats:
    """The logarithm, where there is one."""
    return np.log(np.where(values > 0, values, np.nan))


def seasonal(days: Floats, values: Floats, on: Floats) -> Floats:
    """The yearly wave that best fits these values, `on` other days."""
    turn = 2 * np.pi * np.append(days, on) / 365.25
    waves = np.column_stack([np.ones(len(turn)), np.sin(turn), np.cos(turn)])
    return waves[len(days) :] @ np.linalg.lstsq(waves[: len(days)], values)[0]


def surroundings(batches: Register, days: Floats) -> Iterator[tuple[Input, Floats]]:
    """The season and the other covariates. A temperature is its season's normal, plus the rest."""
    # Until the seasons have come round again, they cannot be told from a shift.
    if (seen_twice := min(float(np.ptp(days)) / YEAR_DAYS - 1, 0.5)) > 0:
        for name, wave in ("spring", np.sin), ("winter", np.cos):
            yield Input(SEASON, name, 0, 0.05 * seen_twice), wave(2 * np.pi * days / 365.25)
    for name in dict.fromkeys([*batches.covariates, "curing_temp_c"]):
        values = batches.numbers(name)
        cause = next((cause for cause, words in _COVARIATES.items() if re.search(words, name)), "")
        if name == MILL_STRENGTH or (known := ~np.isnan(values)).sum() < 2 or not cause:
            continue
        if cause == TEMPERATURE and np.ptp(days[known]) > 0.75 * YEAR_DAYS:
            normal = seasonal(days[known], values[known], on=days)
            yield Input(SEASON, name, 0, 0.004), normal
            values = values - normal
        sd = 0.004 if cause == TEMPERATURE else 0.01 / (np.nanstd(values) + 1e-9)
        yield Input(cause, name, 0, sd), values
