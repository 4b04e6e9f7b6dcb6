"""What in a register may explain strength, with the size of effect to be expected."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats
from curecast.register.columns import MILL_STRENGTH
from curecast.register.materials import Role
from curecast.register.recipes import total
from curecast.register.register import Register

CAUSES = ("cement", "water", "air", "temperature", "recipe", "test lab", "unexplained")
CEMENT, WATER, AIR, TEMPERATURE, RECIPE, LAB, UNEXPLAINED = CAUSES
SEASON, BASELINE = "season", "baseline"
"""These two are expected, and so no part of any shift."""
USUAL_WATER_KG, MAX_LEVELS, YEAR_DAYS = 175.0, 30, 365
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


def recipe_inputs(amounts: Mapping[str, Floats], roles: Mapping[str, Role]) -> dict[Input, Floats]:
    """A curve in log(binder / water), which each addition moves and tilts. NaN with no binder."""
    additions = [name for name, role in roles.items() if role == "addition"]
    binder = sum(amounts[name] for name, role in roles.items() if role in ("cement", "addition"))
    binder, water = np.where(binder > 0, binder, np.nan), amounts.get("water", np.nan)
    richness = np.log(binder / np.where(water > 0, water, USUAL_WATER_KG) / 2)
    columns = {
        Input(BASELINE, "richness", 1.2, 0.3): richness,
        Input(BASELINE, "bend", -0.35, 0.15): richness**2,
    }
    for name in additions:
        columns[Input(BASELINE, name, -0.35, 0.5)] = share = amounts[name] / binder
        columns[Input(BASELINE, f"{name} squared", -0.3, 0.4)] = share**2
        columns[Input(BASELINE, f"{name} tilt", 0.2, 0.3)] = share * richness
    return columns


def batch_inputs(batches: Register, days: Floats, pooled: Flags) -> Iterator[tuple[Input, Floats]]:
    """The inputs of batches in casting order; NaN where unknown.

    A `pooled` batch is compared with others through its recipe. In the rest, the recipe's
    departures from their own mix are causes.
    """
    amounts = {name: batches.numbers(name) for name in batches.materials}
    for column, values in recipe_inputs(amounts, batches.materials).items():
        yield column, np.where(pooled, values, 0)
    binder = logged(np.where(pooled, 0, total(batches, "cement", "addition")))
    yield Input(RECIPE, "binder", 1.1, 0.3), binder
    for name in (name for name, role in batches.materials.items() if role == "addition"):
        yield Input(RECIPE, name, -0.4, 0.4), amounts[name] / np.exp(binder)
    yield Input(WATER, "water", -1.1, 0.25), logged(np.where(pooled, 0, batches.numbers("water")))
    yield Input(WATER, "slump_mm", -0.0005, 0.001), batches.numbers("slump_mm")
    yield Input(AIR, "air_pct", -0.045, 0.015), batches.numbers("air_pct")
    if batches.has(MILL_STRENGTH):  # A certificate holds until the next for that plant's cement.
        silos = [batches.labels("source"), batches.labels("cement_type")]
        mill = pd.Series(logged(batches.numbers(MILL_STRENGTH))).groupby(silos).ffill()
        mill -= mill.groupby(silos).transform("mean")
        yield Input(CEMENT, MILL_STRENGTH, 0.9, 0.3), mill.to_numpy()
    for cause, name in (CEMENT, "cement_type"), (LAB, "test_lab"):
        codes, levels = pd.factorize(batches.labels(name))
        for code in np.argsort(-np.bincount(codes), kind="stable")[:MAX_LEVELS]:
            yield Input(cause, levels[code], 0, 0.08), 1.0 * (codes == code)
    yield from _surroundings(batches, days)


def logged(values: Floats) -> Floats:
    """The logarithm, where there is one."""
    return np.log(np.where(values > 0, values, np.nan))


def seasonal(days: Floats, values: Floats, on: Floats) -> Floats:
    """The yearly wave that best fits these values, `on` other days."""
    turn = 2 * np.pi * np.append(days, on) / 365.25
    waves = np.column_stack([np.ones(len(turn)), np.sin(turn), np.cos(turn)])
    return waves[len(days) :] @ np.linalg.lstsq(waves[: len(days)], values)[0]


def _surroundings(batches: Register, days: Floats) -> Iterator[tuple[Input, Floats]]:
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
