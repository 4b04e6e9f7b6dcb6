"""A simulated ready-mix producer, for tests, examples and timings. None of it is real data.

Strength follows Powers' gel-space ratio: the share of the paste's space that hydrates have filled.
Each binder hydrates at its own rate. No forecasting method here assumes that law.
"""

from datetime import date

import numpy as np
import pandas as pd

from curecast.arrays import Floats, Ints
from curecast.errors import InputError
from curecast.register.grades import EN_206_CLASSES

AGES = np.array([7.0, 28.0, 56.0])
MAX_RESULTS = 20_000_000
# Litres per kg; gel formed, against cement's; hydration's time constant in days, and its shape.
_BINDERS = {
    "cement": (1 / 3.15, 1.00, 0.9, 0.60),
    "slag": (1 / 2.90, 0.95, 3.5, 0.55),
    "fly_ash": (1 / 2.30, 0.72, 11.0, 0.50),
}
_GEL_STRENGTH_MPA = 122.0
_WATER_ERROR_L, _BATCH_CV, _TEST_CV = 5.0, 0.035, 0.028
_SHARE_TESTED_AT_56_DAYS = 0.25


def producer(results: int, seed: int = 0, last_date: str | date = "2025-12-19") -> pd.DataFrame:
    """A simulated register with exactly `results` strengths, one row per batch and age.

    Recipes (12 to 3,000) and plants (2 to 12) grow in number with `results`. Plants differ, drift
    and feel the seasons. A batch's unrecorded water error raises its slump and lowers its strength.
    Tests that fall after `last_date` have not happened, so the latest batches are pending; one
    with no test yet has a row with a blank age.
    """
    if not 10 <= results <= MAX_RESULTS:
        raise InputError(f"Simulate between 10 and {MAX_RESULTS:,} results, not {results:,}.")
    rng = np.random.default_rng(seed)
    mixes = _mixes(rng, int(np.clip(0.9 * results**0.58, 12, 3000)))
    plants = int(np.clip(np.log2(results / 100), 2, 12))
    span = int(np.clip(results * 0.6, 120, 1800))

    # More batches than can be needed are drawn, then cut to those that give `results` tests.
    drawn = results + 10
    days_ago = (rng.random(drawn) * span).astype(int)
    days_ago[:3] = 2, 10, 20
    tested = days_ago[:, None] >= AGES
    tested[:, 2] &= rng.random(drawn) < _SHARE_TESTED_AT_56_DAYS
    tested &= tested.cumsum().reshape(tested.shape) <= results
    count = np.flatnonzero(tested.any(axis=1))[-1] + 1
    order = np.argsort(-days_ago[:count], kind="stable")
    days_ago, tested = days_ago[order], tested[order]

    popularity = 1 / (np.arange(len(mixes)) + 4.0) ** 0.8
    mix = rng.choice(len(mixes), count, p=popularity / popularity.sum())
    plant = rng.integers(plants, size=count)
    batches = mixes.iloc[mix].reset_index(drop=True)
    cast = pd.DatetimeIndex(np.datetime64(last_date, "D") - days_ago.astype("m8[D]")).as_unit("s")
    extra_water = rng.normal(0, _WATER_ERROR_L, count)
    slump = batches["slump_mm"] + 3.5 * extra_water + rng.normal(0, 12, count)

    level = _plant_level(rng, plant, days_ago, cast) + rng.normal(0, _BATCH_CV, count)
    scatter = rng.normal(0, _TEST_CV, (count, len(AGES)))
    strength = _strength(batches, extra_water) * np.exp(level[:, None] + scatter)

    batches = batches.drop(columns="quality").assign(slump_mm=5 * np.round(slump.clip(10, 260) / 5))
    batches.insert(0, "batch", [f"B{number:05d}" for number in range(1, count + 1)])
    batches.insert(2, "source", np.array([f"Plant {p}" for p in "ABCDEFGHIJKL"], object)[plant])
    batches.insert(3, "cast_date", cast)
    row, test = np.nonzero(np.column_stack([tested, ~tested.any(axis=1)]))
    strength = np.column_stack([strength.round(1), np.full(count, np.nan)])
    return (
        batches.iloc[row]
        .reset_index(drop=True)
        .assign(
            specimen="cube 150",
            age_days=np.append(AGES, np.nan)[test],
            strength_mpa=strength[row, test],
        )
    )


def _mixes(rng: np.random.Generator, count: int) -> pd.DataFrame:
    """Recipes that fill a cubic metre, each with a code, a target slump and a class it can meet."""
    ratio = rng.uniform(0.38, 0.68, count)
    slump = rng.choice([70.0, 120.0, 170.0], count)
    dose = np.where(ratio < 0.55, rng.uniform(0.004, 0.010, count), rng.uniform(0, 0.004, count))
    water = np.round(172 + 0.15 * slump - 2800 * dose + rng.normal(0, 4, count))
    binder = water / ratio
    family = rng.choice(3, count, p=[0.35, 0.4, 0.25])
    slag = np.round(binder * (family == 1) * rng.uniform(0.25, 0.65, count))
    ash = np.round(binder * (family == 2) * rng.uniform(0.15, 0.35, count))
    mixes = pd.DataFrame({"cement": np.round(binder) - slag - ash, "slag": slag, "fly_ash": ash})
    paste_litres = water + sum(mixes[name] * litres for name, (litres, *_) in _BINDERS.items())
    aggregate, sand = 2.66 * (985 - paste_litres), rng.uniform(0.38, 0.48, count)
    mixes = mixes.assign(
        water=water,
        superplasticiser=np.round(dose * binder, 1),
        fine_aggregate=np.round(aggregate * sand),
        coarse_aggregate=np.round(aggregate * (1 - sand)),
        slump_mm=slump,
        quality=np.exp(rng.normal(0, 0.025, count) - 0.3 * (sand - 0.43)),
    )
    cubes = np.array([cube for _, cube in EN_206_CLASSES])
    names = np.array([f"C{cylinder}/{cube}" for cylinder, cube in EN_206_CLASSES], dtype=object)
    characteristic = 0.86 * _strength(mixes, np.zeros(count))[:, 1]
    grade = (np.searchsorted(cubes, characteristic, side="right") - 1).clip(min=0)
    mixes.insert(0, "mix_code", [f"{'PSF'[kind]}{101 + n}" for n, kind in enumerate(family)])
    mixes.insert(1, "strength_class", names[grade])
    return mixes


def _strength(batches: pd.DataFrame, extra_water: Floats) -> Floats:
    """Cube strength at each of AGES, shape (batches, ages)."""
    dissolved, gel = np.zeros((2, len(batches), len(AGES)))
    for name, (litres, efficiency, days, shape) in _BINDERS.items():
        reacted = np.outer(batches[name] * litres, 0.9 * np.exp(-((days / AGES) ** shape)))
        dissolved += reacted
        gel += 2.06 * efficiency * reacted
    water = batches["water"].to_numpy() + extra_water
    filled = np.minimum(gel / (dissolved + water[:, None]), 1)
    return _GEL_STRENGTH_MPA * batches["quality"].to_numpy()[:, None] * filled**2.5


def _plant_level(
    rng: np.random.Generator, plant: Ints, days_ago: Ints, cast: pd.DatetimeIndex
) -> Floats:
    """Each batch's log factor from its plant's offset, that plant's slow drift, and the season."""
    plants = plant.max() + 1
    periods, phases = rng.uniform(150, 900, (plants, 3)), rng.uniform(0, 2 * np.pi, (plants, 3))
    drift = 0.014 * np.sin(2 * np.pi * days_ago[:, None] / periods[plant] + phases[plant]).sum(1)
    summer = np.cos(2 * np.pi * (cast.day_of_year.to_numpy() - 200) / 365.25)
    return rng.normal(0, 0.03, plants)[plant] + drift - 0.02 * summer
