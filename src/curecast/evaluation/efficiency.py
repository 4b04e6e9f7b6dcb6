"""The material's card: how much cement a kilogram of each addition replaces, and what it saves.

The efficiency k is Smith's: a mix behaves as if its cement were cement + k·addition. At each tested
age, log strength is a quadratic in log((cement + Σ k·addition) / water), and k may change linearly
with the addition's share of the binder. Ranges are the central 90% of the posterior.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.optimize import least_squares

from curecast.arrays import Floats
from curecast.evaluation.explanation import usual_ages
from curecast.evaluation.held_out import strength_at
from curecast.notes import Note, Option
from curecast.register import recipes
from curecast.register.columns import MILL_STRENGTH
from curecast.register.register import Register
from curecast.register.results import judged_on

MIN_MIXES, MAX_MIXES = 3, 400
MAX_AGES = MAX_KINDS = 8
DRAWS = 3_000
MAX_CORRELATION = 0.98
"""Additions whose shares correlate more than this cannot be told apart, and get one card."""
# Priors, each a mean and a standard deviation.
_EFFICIENCY, _ITS_SLOPE, _OTHER_EFFECT = (0.6, 0.7), (0.0, 1.0), (0.0, 0.1)
_LEVEL, _SLOPE, _BEND = (3.3, 3.0), (1.4, 0.5), (-0.2, 0.3)  # Of the law, at c/w = 2.
_SLUMP = ((120.0, 300.0), (4.0, 1.5), (120.0, 80.0))  # mm, per litre of water, per 1% of admixture.
_SCATTER, _SLUMP_SCATTER_MM, _SCATTER_DOF = 0.04, 20.0, 2
_FILE = Option("materials", "materials.xlsx")
_UNRATED = Note(
    "No addition was rated: that needs three mixes with cement, water and different shares of it.",
    remedy="For a material that is not known, give the role 'addition' in {file}.",
    file=_FILE,
)


def material_cards(
    register: Register, carbon: Mapping[str, float], card_age: float = 28, seed: int = 0
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The "Materials" and "Efficiency" tables, and notes; no tables if no addition was varied.

    `carbon` is in kgCO₂e per kilogram, or NaN. Each card is at the tested age nearest `card_age`.
    """
    random, ages = np.random.default_rng(seed), usual_ages(register, MAX_AGES)
    mixes = _mixes(register, ages)
    mixes = mixes.iloc[random.permutation(len(mixes))[:MAX_MIXES]]
    ages = [age for age in ages if mixes[age].count() >= MIN_MIXES]
    if not (groups := _told_apart(mixes.dropna(how="all", subset=ages), register.materials)):
        return {}, [_UNRATED] if register.materials else []
    shares = np.column_stack([mixes[group].sum(axis=1) for group in groups])
    usual = shares.sum(axis=0) / (shares > 0).sum(axis=0)
    draws = {age: _efficiency(mixes, shares, usual, age, random) for age in ages}
    water = _water_demand(mixes, shares, random)
    plain = mixes["binder"][shares.sum(axis=1) == shares.sum(axis=1).min()].mean()
    cards, rows = [], []
    for j, group in enumerate(groups):
        name, counts = " + ".join(group), mixes.loc[shares[:, j] > 0, ages].count()
        for age, count in (counts := counts[counts > 0]).items():
            row = {"material": name, "age_days": age, "share_pct": 100 * usual[j]}
            rows.append(row | _range("k", draws[age][0, :, j]) | {"mixes": count})
        age = min(counts.index, key=lambda days: abs(np.log(days / card_age)))
        k, slope = draws[age][:, :, j]
        own = np.average([carbon[part] for part in group], weights=mixes[group].sum())
        share = np.linspace(0, shares[mixes[age].notna(), j].max(), 41)[:, None]
        saving = _saving(share, k + slope * (share - usual[j]), plain, carbon["cement"], own)
        demand = _range("water_demand", water[:, j], "_l_m3")
        cards.append({"material": name, "age_days": age} | _range("k", k) | demand | saving)
    notes = [
        "k is the kilograms of cement that one of the addition replaces, at the share shown. Water "
        "demand is for each 10% of the binder, at equal slump. Savings are at equal strength and "
        "water, and at the best share that was tested. Ranges are 90%."
    ]
    if lacking := [name for group in groups for name in group if np.isnan(carbon[name])]:
        text = "There is no carbon factor for {names}, so its best share is that of least cement."
        notes.append(Note(text, names=lacking, remedy="Give it in {file}.", file=_FILE))
    return {"Materials": pd.DataFrame(cards), "Efficiency": pd.DataFrame(rows)}, notes


def _mixes(register: Register, ages: list[float]) -> pd.DataFrame:
    """Each recipe's mean shares of additions, amounts, "other" effects and log strength by age."""
    usable = (recipes.total(register, "cement") > 0) & (register.numbers("water") > 0)
    binder = np.where(usable, recipes.total(register, "cement", "addition"), np.nan)
    additions = [name for name, role in register.materials.items() if role == "addition"]
    # A mix with another cement, or from another plant or lab, may be a fifth stronger for that.
    kinds = [
        2.0 * (labels == label)
        for labels in map(register.labels, ("cement_type", "source", "test_lab"))
        for label in pd.Series(labels).value_counts().index[1:MAX_KINDS]
    ]
    # What else moves strength, each over the change that moves it by a tenth or so.
    others = [
        register.numbers("air_pct") / 2,
        register.numbers("curing_temp_c") / 7,
        2.0 * np.char.startswith(judged_on(register).astype(str), "cylinder"),
        np.nan_to_num(register.numbers("recycled_aggregate")) / 700,
        register.numbers(MILL_STRENGTH) / 5,
    ]
    table = pd.DataFrame({name: register.numbers(name) for name in ("water", "slump_mm")})
    table["dose_pct"] = 100 * np.nan_to_num(register.numbers("superplasticiser")) / binder
    table = table.assign(binder=binder, **{n: register.numbers(n) / binder for n in additions})
    table = table.assign(**{f"other {n}": values for n, values in enumerate([*others, *kinds])})
    for age in ages:
        table[age] = np.log(pd.Series(strength_at(register, age)).replace(0, np.nan))
    # Batches of one code may differ in recipe, and it is recipes that tell k.
    alike = (table[[*additions, "binder", "water"]] / [*[0.02] * len(additions), 5, 3]).round()
    tested = table[ages].notna().any(axis=1).to_numpy()
    return table[tested].groupby([key[tested] for key in (*alike.to_numpy().T, *kinds)]).mean()


def _told_apart(mixes: pd.DataFrame, roles: Mapping[str, str]) -> list[list[str]]:
    """The additions that were varied, in groups of those that always went together."""
    groups: dict[str, list[str]] = {}
    for name, role in roles.items():
        if role == "addition" and mixes[name].max() - mixes[name].min() > 0.02:
            twins = (first for first in groups if mixes[name].corr(mixes[first]) > MAX_CORRELATION)
            groups.setdefault(next(twins, name), []).append(name)
    return list(groups.values())


def _efficiency(
    mixes: pd.DataFrame, shares: Floats, usual: Floats, age: float, random: Generator
) -> Floats:
    """Draws of each addition's k at its `usual` share, and of its slope: (2, draws, additions)."""
    tested, count = mixes[age].notna().to_numpy(), len(usual)
    mixes, shares = mixes[tested], shares[tested]
    others = mixes.filter(regex=r"^other \d+$")
    others = (others - others.mean()).fillna(0).to_numpy()
    richness, logs = (mixes["binder"] / mixes["water"] / 2).to_numpy(), mixes[age].to_numpy()

    def residuals(values: Floats) -> Floats:
        k, slope, law, rest = np.split(values, [count, 2 * count, 2 * count + 3], axis=1)
        working = 1 + (k - 1) @ shares.T + slope @ (shares * (shares - usual)).T
        x = np.log(np.maximum(working, 0.02) * richness)
        return law[:, :1] + law[:, 1:2] * x + law[:, 2:] * x**2 + rest @ others.T - logs

    # Young concrete is more sensitive to its water.
    law = [_LEVEL, np.multiply(_SLOPE, 1 + 0.15 * max(np.log(28 / age), 0)), _BEND]
    priors = [_EFFICIENCY] * count + [_ITS_SLOPE] * count + law + [_OTHER_EFFECT] * others.shape[1]
    draws = _posterior(residuals, priors, _SCATTER, random)
    return np.array(np.split(draws[:, : 2 * count], 2, axis=1))


def _water_demand(mixes: pd.DataFrame, shares: Floats, random: Generator) -> Floats:
    """Draws of the litres that a tenth of the binder as each addition needs: (draws, additions)."""
    if (measured := mixes["slump_mm"].notna().to_numpy()).sum() <= MIN_MIXES:
        return np.full((1, shares.shape[1]), np.nan)
    water, dose, slump = mixes.loc[measured, ["water", "dose_pct", "slump_mm"]].to_numpy().T
    shares = shares[measured]

    def residuals(values: Floats) -> Floats:
        spare = water - water.mean() - values[:, 3:] @ (10 * shares.T)
        return values[:, :1] + values[:, 1:2] * spare + values[:, 2:3] * dose - slump

    priors = [*_SLUMP, *[(0.0, 10.0)] * shares.shape[1]]
    draws = _posterior(residuals, priors, _SLUMP_SCATTER_MM, random)[:, 3:]
    return np.where(np.ptp(shares, axis=0) > 0, draws, np.nan)


def _saving(share: Floats, k: Floats, plain: float, cement: float, own: float) -> dict[str, float]:
    """The `share` that pays most, and what it saves against `plain` kg of cement alone.

    `k` has draws at each share. `cement` and `own` are the two materials' carbon factors.
    """
    binder = plain / np.maximum(1 - share + k * share, 0.02)
    cement_saved = plain - binder * (1 - share)
    saved = cement * cement_saved - own * binder * share
    best = np.median(cement_saved if np.isnan(saved).any() else saved, axis=1).argmax()
    return {
        "best_share_pct": 100 * share[best, 0],
        "most_tested_pct": 100 * share.max(),
        "cement_saved_kg_m3": np.median(cement_saved[best]),
        **_range("co2_saved", saved[best], "_kg_m3"),
    }


def _posterior(
    residuals: Callable[[Floats], Floats], priors: Sequence[Any], scatter: float, random: Generator
) -> Floats:
    """Draws of parameters with normal `priors` (mean, sd), by importance sampling from the mode.

    `residuals` maps (draws, parameters) to (draws, mixes). Their unknown variance, with a weak
    prior around `scatter`, is integrated out.
    """
    mean, sd = np.transpose(priors)

    def misfit(deviates: Floats, noise: float) -> Floats:
        return np.append(residuals((mean + sd * deviates)[None]) / noise, deviates)

    centre, noise = np.zeros(len(mean)), scatter
    for _ in range(3):
        fit = least_squares(misfit, centre, args=(noise,))
        centre, errors = fit.x, fit.fun[: -len(mean)] * noise
        spread = np.linalg.inv(fit.jac.T @ fit.jac)
        free = len(errors) - len(mean) + np.trace(spread) + _SCATTER_DOF
        noise = np.sqrt((errors @ errors + _SCATTER_DOF * scatter**2) / free)
    steps = random.standard_normal((DRAWS, len(mean)))
    steps /= np.sqrt(random.chisquare(5, (DRAWS, 1)) / 5)
    deviates = centre + steps @ np.linalg.cholesky(spread).T
    squares = (residuals(mean + sd * deviates) ** 2).sum(axis=1) + _SCATTER_DOF * scatter**2
    density = -(len(errors) + _SCATTER_DOF) * np.log(squares) - (deviates**2).sum(axis=1)
    logs = (density + (5 + len(mean)) * np.log1p((steps**2).sum(axis=1) / 5)) / 2
    weights = np.exp(logs - logs.max())
    return mean + sd * random.choice(deviates, DRAWS, p=weights / weights.sum())


def _range(name: str, draws: Floats, unit: str = "") -> dict[str, float]:
    middle, lower, upper = np.quantile(draws, [0.5, 0.05, 0.95])
    return {name + unit: middle, f"{name}_lower{unit}": lower, f"{name}_upper{unit}": upper}
