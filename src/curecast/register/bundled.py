"""The two public data sets that ship with curecast. data/README.md has credits and licences."""

from collections.abc import Sequence
from importlib.resources import files

import pandas as pd

from curecast.reader.reading import read
from curecast.register.register import Register

CAMBRIDGE_TRAINING = tuple(str(number) for number in range(1, 30))
CAMBRIDGE_VALIDATION = ("A", "B")
CAMBRIDGE_CREDIT = "Zviazhynski, White, Lees and Conduit 2025, doi:10.1017/dce.2025.10018"

_CAMBRIDGE_COLUMNS = {
    "Mix": "batch",
    "OPC (kg/m3)": "cement",
    "GGBS (kg/m3)": "slag",
    "Water (kg/m3)": "water",
    "Coarse aggregate (kg/m3)": "coarse_aggregate",
    "Fine aggregate (kg/m3)": "fine_aggregate",
    "Slump (mm)": "slump_mm",
    "Static yield stress (Pa)": "static_yield_stress_pa",
    "Dynamic yield stress (Pa)": "dynamic_yield_stress_pa",
    "Viscosity (Pa s)": "viscosity_pa_s",
    "Hardened density (kg/m3)": "hardened_density",
}


def cambridge(mixes: Sequence[str] = CAMBRIDGE_TRAINING) -> Register:
    """Cambridge mixes, tested on 100 mm cubes. By default, the 29 that the paper learns from."""
    table = _table("cambridge_2025.csv").rename(columns=_CAMBRIDGE_COLUMNS)
    table = table[table["batch"].isin(mixes)]
    batches = table[list(_CAMBRIDGE_COLUMNS.values())].assign(specimen="cube 100")
    by_age = (
        batches.assign(age_days=age, strength_mpa=table[f"{age}-day strength (MPa)"])
        for age in (28, 56)
    )
    return read(pd.concat(by_age, ignore_index=True).dropna(subset="strength_mpa"))


def yeh_table() -> pd.DataFrame:
    """Yeh's 1,030 rows, copies included, under the register's column names."""
    return _table("yeh_1998.csv")


def yeh() -> Register:
    """Yeh's results, with batches inferred from recipes and exact copies counted once."""
    return read(yeh_table())


def _table(name: str) -> pd.DataFrame:
    with files("curecast.register").joinpath("data", name).open("rb") as file:
        return pd.read_csv(file, encoding="utf-8")
