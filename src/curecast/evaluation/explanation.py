"""What drives strength in a register: its statistics, and a method's view of its inputs."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from curecast import parallel
from curecast.errors import InputError
from curecast.evaluation.held_out import forecast_results, strength_at, worth_workers
from curecast.evaluation.splits import SPLITS, Fold, split_register
from curecast.model.folds import sample
from curecast.model.protocol import Forecaster, fit_method
from curecast.notes import joined
from curecast.published.method import PublishedMethod
from curecast.register import recipes
from curecast.register.columns import MEASUREMENTS
from curecast.register.register import Register
from curecast.register.results import any_known, near, standard_results
from curecast.register.schema import table_in

ALL_MIXES = "all mixes"
MIN_PAIRS = MIN_MIXES = 5
STEADY = 0.001
"""A variable whose sd is under this share of its mean was held constant."""
MAX_AGES, MAX_BINDERS = 4, 5
MAX_RESULTS = 1_100
"""Importance takes many fits, so a larger register is sampled."""
SHUFFLES, STEPS, MAX_AVERAGED = 5, 9, 200


def describe(register: Register, age: float, units: str) -> dict[str, pd.DataFrame]:
    """The tables, with correlations against the strength at `age`, one of `usual_ages`."""
    table, maps = _variables(register, units), correlations(register, units)
    against, own = (maps[c].str.startswith(f"strength_{age:g}d_") for c in ("against", "variable"))
    by_binder = maps[against & ~own].pivot_table("r", "variable", "binder", sort=False)
    return {
        "Summary": _summary(table),
        f"Correlation with {age:g}-day strength": by_binder.rename_axis(columns=None).reset_index(),
        "Histograms": pd.concat(map(_histogram, table, table.to_numpy().T), ignore_index=True),
        "Correlations": maps,
    }


def _variables(register: Register, units: str) -> pd.DataFrame:
    """One row per batch: amounts, ratios, conditions, tests, and strength at the usual ages."""
    given = (*register.materials, "curing_temp_c", *register.covariates, *MEASUREMENTS)
    columns = {name: register.numbers(name) for name in given} | recipes.ratios(register)
    columns |= {f"strength_{a:g}d_mpa": strength_at(register, a) for a in usual_ages(register)}
    table = pd.DataFrame(columns)
    # Tables that name a variable in each row cannot be converted once they are made.
    return table_in(units, table.loc[:, (table.fillna(0) != 0).any()], register.materials)


def usual_ages(register: Register, most: int = MAX_AGES) -> list[float]:
    """The ages tested most, ascending."""
    ages: list[float] = []
    for age in standard_results(register)["age_days"].value_counts().index:
        if len(ages) < most and not near(np.array(ages), age).any():
            ages.append(float(age))
    return sorted(ages)


def _binders(register: Register) -> np.ndarray:
    """Each batch's kind of binder: "cement only", "with slag", "with slag, fly ash"; or ""."""
    label = pd.Series("", index=range(len(register)), dtype=object)
    for name, role in register.materials.items():
        if role == "addition":
            label[register.numbers(name) > 0] += f", {name.replace('_', ' ')}"
    label = ("with " + label.str.removeprefix(", ")).where(label != "", "cement only")
    return label.where(any_known(register, tuple(register.materials)), "").to_numpy()


def correlations(register: Register, units: str = "si") -> pd.DataFrame:
    """Pearson's r of each pair of variables, over all mixes and within the commonest binders."""
    table, binder = _variables(register, units), _binders(register)
    counts = pd.Series(binder[binder != ""]).value_counts()
    kinds = counts.index[counts >= MIN_PAIRS][:MAX_BINDERS] if len(counts) > 1 else []
    groups = {ALL_MIXES: table} | {kind: table[binder == kind] for kind in kinds}
    # What is left of a constant after rounding, such as a fixed sand ratio, correlates by chance.
    groups = {k: rows.loc[:, rows.std() > STEADY * rows.mean().abs()] for k, rows in groups.items()}
    maps = {
        kind: rows.corr(min_periods=MIN_PAIRS)
        .rename_axis("variable")
        .melt(var_name="against", value_name="r", ignore_index=False)
        for kind, rows in groups.items()
    }
    return pd.concat(maps, names=["binder"]).dropna().reset_index()


def _summary(table: pd.DataFrame) -> pd.DataFrame:
    described = table.agg(["count", "min", "median", "mean", "max", "std"]).T
    # Where no value comes twice there is no mode.
    described.insert(3, "mode", [v[v.duplicated()].mode().min() for _, v in table.items()])
    described = described.rename(columns={"count": "batches", "std": "sd"}).astype({"batches": int})
    return described.round(2).rename_axis("variable").reset_index()


def _histogram(name: str, values: np.ndarray) -> pd.DataFrame:
    counts, edges = np.histogram(values[~np.isnan(values)], bins="sturges")
    return pd.DataFrame({"variable": name, "from": edges[:-1], "to": edges[1:], "batches": counts})


def method_view(
    whole: Register, method: str, age: float, drop_one: bool, **options: Any
) -> tuple[dict[str, pd.DataFrame], dict[str, pd.DataFrame], list[str]]:
    """The importance and effects of a method's inputs, its own account of its fit, and notes."""
    tested = whole.select(whole.tested())
    batches = len(tested) * MAX_RESULTS // len(tested.results)
    register = tested.select(sample(np.arange(len(tested)), batches, options["seed"]))
    compared: dict[str, Any] = {"against_random": True} if method == "firefly-forest" else {}
    model = fit_method(register, method, **options, **compared)
    if isinstance(model, PublishedMethod):
        model.scope.require(register.select(np.arange(0)), np.array([age]))
    tables, notes = {}, list(model.notes)
    if len(register) < len(tested):
        notes.append(f"Importance and effects use {batches} random batches of {len(tested):,}.")
    try:
        tables["Importance"], split = _importance(register, method, drop_one, options)
        notes.append(f"Importance is the rise in {method}'s RMSE on {SPLITS[split]}.")
    except InputError as error:
        notes.append(joined(["Importance was not measured.", *error.problems]))
    if len(curves := _effects(model, register, age, options["seed"])):
        ends = curves.groupby("ingredient", sort=False)
        sizes = ends["amount_kg_m3"].agg(from_kg_m3="first", to_kg_m3="last")
        sizes["change_mpa"] = ends["mean_mpa"].last() - ends["mean_mpa"].first()
        tables |= {"Effects": sizes.reset_index(), "Effect curves": curves}
        notes.append(
            f"Effects are on the {age:g}-day strength, with every other amount held. Where amounts "
            "only ever changed together, the method cannot tell their effects apart."
        )
    return tables, model.diagnostics(), notes


def _effects(model: Forecaster, register: Register, age: float, seed: int) -> pd.DataFrame:
    """The batches' mean forecast as each amount alone runs from its 5th to its 95th percentile."""
    able = np.random.default_rng(seed).permutation(np.flatnonzero(model.covers(register, age)))
    batches, curves = register.select(able[:MAX_AVERAGED]).as_known(fresh=False), []
    for name in register.materials:
        least, low, high, most = register.batches[name].quantile([0, 0.05, 0.95, 1])
        ends = (low, high) if low < high else (least, most)
        for amount in np.linspace(*ends, STEPS) if least < most else ():
            changed = replace(batches, batches=batches.batches.assign(**{name: amount}))
            if len(changed := changed.select(model.covers(changed, age))):
                curves.append((name, amount, model.predict(changed, np.array([age])).mean.mean()))
    return pd.DataFrame(curves, columns=["ingredient", "amount_kg_m3", "mean_mpa"])


def _importance(
    register: Register, method: str, drop_one: bool, options: dict[str, Any]
) -> tuple[pd.DataFrame, str]:
    """The rise in held-out RMSE when an input is shuffled or dropped, and the split behind it."""
    others = ("curing_temp_c", "cement_type", "mix_code", "source")
    known = register.batches.filter([*register.materials, *register.covariates, *others])
    if not (inputs := list(known.columns[known.nunique() > 1])):
        raise InputError("No recipe, mix code or condition differs between batches.")
    # Without several recipes, nothing learned of one mix carries over to an unseen one.
    weighed = any_known(register, tuple(register.materials)).any()
    otherwise = "row" if np.isnan(register.cast_days()).any() else "date"
    split = "mix" if weighed and recipes.mixes(register).max() + 1 >= MIN_MIXES else otherwise
    folds = split_register(register, split, 5 if len(register) < 100 else 3, options["seed"])
    # A batch may be alone in its fold, so shuffled values are drawn from all the folds.
    pools = dict(pd.concat(fold.test.batches[inputs] for fold in folds).items())
    if (ages := pd.concat(fold.targets["age_days"] for fold in folds)).nunique() > 1:
        pools["age_days"] = ages
    shuffle, heavy = partial(_errors, method, options, pools), worth_workers(method, folds)
    errors = pd.concat(parallel.run(shuffle, folds, "Shuffling each input", heavy=heavy))
    rmse = np.sqrt((errors**2).groupby(level=0).mean()).to_frame("permutation_mpa")
    if drop_one:
        heavy = worth_workers(method, folds * len(inputs))
        job = partial(_dropped, method, options, folds)
        rmse.loc[inputs, "drop_one_mpa"] = parallel.run(job, inputs, "Dropping each", heavy=heavy)
    rise = (rmse.drop("") - rmse.loc["", "permutation_mpa"]).reset_index(names="input")
    return rise.sort_values("permutation_mpa", ascending=False, ignore_index=True), split


def _errors(method: str, options: dict[str, Any], pools: dict[str, Any], fold: Fold) -> pd.Series:
    """The errors from the recipe alone, indexed by the input that was shuffled, or by ""."""
    model, shown = fit_method(fold.train, method, **options), fold.test.as_known(fresh=False)
    found = {"": forecast_results(model, shown, fold.targets)}
    # Each result gets a batch of its own for each shuffle, so that all go in one forecast.
    targets = pd.concat([fold.targets] * SHUFFLES, ignore_index=True)
    copies = shown.batches.iloc[targets["row"]].reset_index(drop=True)
    targets["row"], random = targets.index, np.random.default_rng(options["seed"])
    for name, pool in pools.items():
        batches, asked = copies.copy(), targets.copy()
        (asked if name == "age_days" else batches)[name] = random.choice(pool, len(asked))
        found[name] = forecast_results(model, replace(shown, batches=batches), asked)
    return pd.concat(found).eval("mean_mpa - measured_mpa")


def _dropped(method: str, options: dict[str, Any], folds: list[Fold], name: str) -> float:
    """The RMSE after refitting without an input; NaN if the method cannot do without it."""

    def without(register: Register) -> Register:
        materials = {other: role for other, role in register.materials.items() if other != name}
        covariates = tuple(other for other in register.covariates if other != name)
        batches = register.batches.drop(columns=name)
        return replace(register, batches=batches, materials=materials, covariates=covariates)

    folds = [Fold(without(fold.train), without(fold.test), fold.targets) for fold in folds]
    try:
        errors = pd.concat(_errors(method, options, {}, fold) for fold in folds)
    except InputError:
        return np.nan
    return np.sqrt((errors**2).mean())
