"""Any of the methods as a scikit-learn regressor."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from curecast.api.model import fit
from curecast.arrays import Floats, Ints
from curecast.errors import InputError
from curecast.model.predictive import Predictive
from curecast.reader.headers import read_header
from curecast.reader.quantities import AGE
from curecast.reader.reading import read
from curecast.register.recipes import mixes
from curecast.register.register import Register
from curecast.register.results import checked_ages, judged_on
from curecast.register.schema import MAX_STRENGTH_MPA


class StrengthRegressor(RegressorMixin, BaseEstimator):
    """Predict the strength in MPa of each row of X: a batch, at an age.

    A DataFrame's headers are read as a register's are, so it may hold text, blanks, fresh tests
    and early results. Split by mix, or the score will flatter the method: see `mixes`. After `fit`,
    `model_` is the `curecast.Model`, which can forecast with ranges and be saved.

    Args:
        method: "default", or a published method such as "gp-ensemble".
        age: In days, for an X with no age column.
        columns: The headers of an X that has none. Without them its columns are taken as plain
            numbers, and nothing that is known about concrete applies.
        options: The method's own options, such as {"trees": 50}.
        prior_excludes: The public data set that X comes from, if it does.
        random_state: The seed, for the methods that draw random numbers.
    """

    def __init__(
        self,
        method: str = "default",
        *,
        age: float = 28.0,
        columns: Sequence[str] | None = None,
        options: Mapping[str, Any] | None = None,
        prior_excludes: str | None = None,
        random_state: int = 0,
    ) -> None:
        self.method = method
        self.age = age
        self.columns = columns
        self.options = options
        self.prior_excludes = prior_excludes
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from X (results, columns) and the strengths y (results,)."""
        strengths = validate_data(self, X, y, ensure_min_samples=2, **self._checks(X))[1]
        strengths = strengths.astype(float)
        if (strengths < 0).any():
            raise InputError("A strength cannot be negative. Give y in MPa, not standardised.")
        if self._headers(X) and np.median(strengths) > MAX_STRENGTH_MPA:
            raise InputError(f"Most of y is over {MAX_STRENGTH_MPA:g}. Give y in MPa, not psi.")
        batches, rows, ages = self._batches(X, like=None)
        results = {"row": rows, "age_days": ages, "strength_mpa": strengths}
        how = {"specimen": judged_on(batches)[rows], "curing": "", "void": False}
        specimens = pd.concat([batches.specimens, pd.DataFrame(results | how)], ignore_index=True)
        register = replace(batches, specimens=specimens)
        options = {"seed": self.random_state or 0, **(self.options or {})}
        self.model_ = fit(register, self.method, self.prior_excludes, **options)
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Each row's mean forecast and, as scikit-learn's GP offers, its standard deviation."""
        forecast = self.predict_distribution(X)
        return (forecast.mean, forecast.sd) if return_std else forecast.mean

    def predict_distribution(self, X: ArrayLike) -> Predictive:
        """Each row's forecast, with `.quantile(p)` and `.below(strength)`. Test noise is in it."""
        check_is_fitted(self, "model_")
        validate_data(self, X, reset=False, **self._checks(X))
        batches, rows, ages = self._batches(X, like=self.model_.register)
        distinct, column = np.unique(ages, return_inverse=True)
        return self.model_.forecaster.predict(batches, distinct)[rows, column]

    def mixes(self, X: ArrayLike) -> Ints:
        """Each row's mix, as `groups` for a splitter. Recipes within 1 kg/m³ or 0.5% are one."""
        batches, rows, _ = self._batches(X, like=None)
        return mixes(batches)[rows]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.method == "default"
        tags.target_tags.positive_only = True
        return tags

    def _headers(self, X: ArrayLike) -> list[str]:
        headers = list(getattr(X, "columns", ()) if self.columns is None else self.columns)
        return headers if all(isinstance(header, str) for header in headers) else []

    def _checks(self, X: ArrayLike) -> dict[str, Any]:
        """A table with headers is checked cell by cell when it is read as a register."""
        if self._headers(X):
            return {"dtype": None, "ensure_all_finite": False}
        return {"ensure_all_finite": "allow-nan" if self.method == "default" else True}

    def _batches(self, X: ArrayLike, like: Register | None) -> tuple[Register, Ints, Floats]:
        """X as a register, with each row's batch and age."""
        headers = self._headers(X)
        table = pd.DataFrame(X if isinstance(X, pd.DataFrame) else np.asarray(X))
        rows: Ints = np.arange(len(table))
        ages = np.full(len(table), checked_ages(self.age)[0])
        if not headers:
            table = table.astype(float).set_axis([f"x{i}" for i in range(table.shape[1])], axis=1)
            return replace(Register.untested(table, {}), covariates=tuple(table)), rows, ages
        if len(headers) != table.shape[1]:
            raise InputError(f"X has {table.shape[1]} columns, but `columns` names {len(headers)}.")
        table = table.set_axis(headers, axis=1).reset_index(drop=True)
        meanings = {read_header((header,)).kind: header for header in headers}
        if "strength_mpa" in headers:
            raise InputError("X holds strength_mpa, which is what is predicted. Move it to y.")
        if stated := meanings.get("age_days"):
            checked_ages(list(table[stated].unique()))
            unit = AGE.units[read_header((stated,)).unit_among(AGE.units) or AGE.si]
            ages = unit.to_si(table.pop(stated).to_numpy(dtype=float))
        rows = _pop_batches(table, meanings["batch"]) if "batch" in meanings else rows
        first = np.unique(rows, return_index=True)[1]
        batches = read(table.iloc[first].assign(batch=[f"row {i + 1}" for i in first]), like=like)
        if (batches.latest_ages()[rows] >= ages).any():
            raise InputError("X holds a strength at or after the age to predict. Move it to y.")
        return batches, rows, ages


def _pop_batches(table: pd.DataFrame, header: str) -> Ints:
    """Rows of one name are one batch, unless their recipes differ. A blank names no batch."""
    names = table.pop(header).astype(object)
    names = names.where(names.notna() & (names != ""), -1 - table.index.to_series())
    materials = [name for name in table.columns if read_header((name,)).kind == "material"]
    recipes = (table[name].groupby(names, sort=False).ffill() for name in materials)
    return table.groupby([names, *recipes], sort=False, dropna=False).ngroup().to_numpy()
