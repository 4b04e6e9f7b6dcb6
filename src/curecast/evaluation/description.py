"""A register described without a model: summary statistics, histograms and correlations."""

import numpy as np
import pandas as pd

from curecast.evaluation.held_out import strength_at
from curecast.register import recipes
from curecast.register.columns import MEASUREMENTS
from curecast.register.register import Register
from curecast.register.results import any_known, near, standard_results
from curecast.register.schema import table_in

ALL_MIXES = "all mixes"
MIN_PAIRS = 5
STEADY = 0.001
"""A variable whose sd is under this share of its mean was held constant."""
MAX_AGES, MAX_BINDERS = 4, 5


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
    columns = {name: register.numbers(name) for name in register.materials}
    columns |= recipes.ratios(register) | {name: register.numbers(name) for name in given}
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
