"""The register: batches, and the specimens crushed from them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats, Ints
from curecast.register.columns import MEASUREMENTS, RESULT, SAME_AGE, SPECIFIED_AGE_DAYS, STANDARD
from curecast.register.frames import LazyFrame, column_of, rows_of
from curecast.register.materials import Role

OWN_COLUMNS = "curecast_columns"
"""The key in a DataFrame's `attrs` under which `to_frame` says what the user's own columns are."""


@dataclass(frozen=True, eq=False)
class Register:
    """Finished and pending batches together, in SI units.

    Attributes:
        batches: One row per batch, indexed 0, 1, …: a unique text `batch`, and whichever identity,
            recipe, condition and measurement columns the user has. An unknown number is NaN,
            unknown text is "" and an unknown `cast_date` is NaT. `specimen`, if present, is the
            specimen that the batch is judged on. `trial` is true for a batch that is not
            production, and `unreadable` says which of its strength cells could not be used.
        specimens: One row per specimen: `row` (its batch's position in `batches`), `age_days`,
            `strength_mpa`, `specimen` ("cube 150", "cylinder 100x200", "cube", "cylinder" or ""),
            `curing` ("tank", "site" or "", which counts as tank) and `void`.
        materials: The recipe columns of `batches`, each with its role.
        covariates: Other numeric columns of `batches` that are known at casting and are inputs.
        notes: What was assumed or skipped while reading.
        mapping: How headers were read where the user or the values decided, as `read` takes it.
        factors: Text columns of `batches` with few values, such as `test_lab` or `client`.
        units: The system that the file's strengths were typed in, "si" or "us".
    """

    batches: LazyFrame = LazyFrame()  # noqa: RUF009
    specimens: LazyFrame = LazyFrame()  # noqa: RUF009
    materials: Mapping[str, Role]  # type: ignore[misc]  # mypy takes LazyFrame() for a default.
    covariates: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    mapping: Mapping[str, str] = field(default_factory=dict)
    factors: tuple[str, ...] = ()
    units: str = "si"

    @classmethod
    def untested(cls, batches: pd.DataFrame, materials: Mapping[str, Role]) -> Register:
        """Batches with no results, from a table that is already in the register's columns."""
        batches = batches.reset_index(drop=True)
        if "batch" not in batches:
            batches = batches.assign(batch=np.arange(1, len(batches) + 1).astype(str))
        return cls(batches, _NO_SPECIMENS, materials)

    def __len__(self) -> int:
        return self._count

    @cached_property
    def _count(self) -> int:
        batches = vars(self)["batches"]
        return len(batches["batch"] if isinstance(batches, dict) else batches)

    def has(self, column: str) -> bool:
        """Whether `batches` has this column."""
        return column in vars(self)["batches"]

    def numbers(self, column: str) -> Floats:
        """A numeric column of `batches`; all NaN if the register has no such column."""
        if not self.has(column):
            return np.full(len(self), np.nan)
        return column_of(vars(self)["batches"], column, float)

    def labels(self, column: str) -> np.ndarray:
        """A text column of `batches`; all "" if the register has no such column."""
        if not self.has(column):
            return np.full(len(self), "", dtype=object)
        return column_of(vars(self)["batches"], column, object)

    def specimen_column(self, column: str) -> np.ndarray:
        """A column of `specimens`, with no need for their DataFrame."""
        return column_of(vars(self)["specimens"], column)

    def trials(self) -> Flags:
        """Which batches are trials, and so no part of production."""
        return self.numbers("trial") == 1

    def cast_dates(self) -> np.ndarray:
        """Each batch's `cast_date`; NaT where it is unknown."""
        if not self.has("cast_date"):
            return np.full(len(self), "NaT", dtype="datetime64[ns]")
        return column_of(vars(self)["batches"], "cast_date")

    def cast_days(self) -> Floats:
        """The same as whole days since 1970; NaN where it is unknown."""
        dates = self.cast_dates().astype("datetime64[D]")
        return np.where(np.isnat(dates), np.nan, dates.astype(float))

    @cached_property
    def results(self) -> pd.DataFrame:
        """The mean of each batch's sound specimens of one age, shape and curing.

        Columns: `row`, `age_days`, `specimen`, `curing`, `strength_mpa`, `count` and `sd_mpa`
        (between the specimens; NaN for a single one). Sorted by row, then age.
        """
        return pd.DataFrame(self.result_columns)

    @cached_property
    def result_columns(self) -> dict[str, np.ndarray]:
        """`results` as plain arrays, which are far quicker for a single batch."""
        specimens = vars(self)["specimens"]
        sound = ~column_of(specimens, "void", bool)
        names = ("row", "age_days", "specimen", "curing")
        keys = {name: column_of(specimens, name)[sound] for name in names}
        codes = np.array([_ranks(key) for key in keys.values()], dtype=float)
        order = np.lexsort(codes[::-1])
        opens = np.diff(codes[:, order], prepend=-1).any(axis=0)
        result = np.cumsum(opens) - 1
        strength = column_of(specimens, "strength_mpa", float)[sound][order]
        count = np.bincount(result)
        mean = np.bincount(result, strength) / count
        squares = np.bincount(result, (strength - mean[result]) ** 2)
        spread = np.sqrt(squares / np.where(count > 1, count - 1, np.nan))
        first = {name: key[order[opens]] for name, key in keys.items()}
        return {**first, "strength_mpa": mean, "count": count, "sd_mpa": spread}

    def to_frame(self) -> pd.DataFrame:
        """One row per batch and age. A batch with no result has one row, with a blank age."""
        results = self.results[["row", "age_days", "strength_mpa", "specimen", "curing"]]
        batches = self.batches.drop(columns="specimen", errors="ignore")
        table = batches.assign(row=np.arange(len(self))).merge(results, on="row", how="left")
        declared = pd.Series(self.labels("specimen")[table["row"]], dtype=str)
        table = table.fillna({"specimen": declared, "curing": ""})
        unused = [name for name in ("specimen", "curing") if (table[name] == "").all()]
        table = table.drop(columns=["row", *unused])
        if self.own_columns:
            table.attrs[OWN_COLUMNS] = self.own_columns
        return table

    @property
    def own_columns(self) -> dict[str, str]:
        """What each column that the user named is: its role, or covariate, factor or property."""
        kinds = dict.fromkeys(self.covariates, "covariate") | dict.fromkeys(self.factors, "factor")
        kinds |= self.materials
        names = [name for name in self.batches if name not in STANDARD]
        return {name: f"{kinds.get(name, 'property')}:{name}" for name in names}

    def specified_ages(self, default: float = SPECIFIED_AGE_DAYS) -> Floats:
        """Each batch's specified age in days: its own, or else `default`."""
        own = self.numbers("specified_age_days")
        return np.where(np.isnan(own), default, own)

    def latest_ages(self) -> Floats:
        """The age of each batch's latest result; 0 for a batch with none."""
        latest = np.zeros(len(self))
        np.maximum.at(latest, self.result_columns["row"], self.result_columns["age_days"])
        return latest

    def tested(self) -> Flags:
        """Which batches have a result."""
        return self.latest_ages() > 0

    def pending(self, age: float | None = None) -> Flags:
        """Which batches have no result near or after `age` (by default, their specified age)."""
        return self.latest_ages() * SAME_AGE < (self.specified_ages() if age is None else age)

    def select(self, rows: Flags | Ints) -> Register:
        """The batches at `rows` (a mask, or distinct positions), with their specimens."""
        kept = np.arange(len(self))[rows]
        position = np.full(len(self), -1)
        position[kept] = np.arange(len(kept))
        moved = position[self.specimen_column("row")]
        return replace(
            self,
            batches=rows_of(vars(self)["batches"], kept),
            specimens=rows_of(vars(self)["specimens"], np.flatnonzero(moved >= 0), row=moved),
        )

    def as_known(self, *, fresh: bool, up_to_days: float = 0.0) -> Register:
        """The same batches at an earlier stage: with or without fresh tests, and early results."""
        hidden = ["hardened_density"] if fresh else list(MEASUREMENTS)
        early = np.flatnonzero(self.specimen_column("age_days") <= up_to_days)
        return replace(
            self,
            batches=rows_of(vars(self)["batches"], np.arange(len(self)), **dict.fromkeys(hidden)),
            specimens=rows_of(vars(self)["specimens"], early),
        )


def _ranks(key: np.ndarray) -> np.ndarray:
    """Numbers that sort as `key` does."""
    if key.dtype != object:
        return key
    return np.zeros(len(key)) if (key == key[:1]).all() else pd.factorize(key, sort=True)[0]


_NO_SPECIMENS = pd.DataFrame(columns=["row", *RESULT], dtype=object).astype(
    {"row": int, "age_days": float, "strength_mpa": float, "void": bool}
)
