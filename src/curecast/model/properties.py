"""Any measured property (slump, density, …) forecast from the recipe, with a range."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from curecast.arrays import Flags, Floats
from curecast.errors import InputError
from curecast.gp.threads import serial_blas
from curecast.model.default.encoder import Encoder
from curecast.model.default.regression import MIN_MEASURED as MIN_MEASURED
from curecast.model.default.regression import Regression
from curecast.model.predictive import Predictive
from curecast.register.columns import CONDITIONS, IDENTITY, PAPERWORK
from curecast.register.register import Register
from curecast.storable import storable

# Held-out errors flatter a process that was tuned on them, by about this many squares.
TUNING_ERRORS = 5
# About this much of a material that no measured batch had may move the property by one deviation.
UNUSED_KG = 30.0
# A property whose high values are this many times its low ones is learned as a logarithm.
LOG_SCALE_SPAN = 3.0
# Slump and air stop at zero and scatter alike throughout their range.
_NEVER_LOGGED = ("slump_mm", "air_pct")
# A property of few measurements borrows from those with this many times more that go with it.
MAX_GUIDED, MAX_GUIDES, MIN_GUIDE_RATIO, MIN_CORRELATION = 60, 2, 1.3, 0.6


class LogNormal(Predictive):
    """Measurements whose logarithm has mean `location` and standard deviation `scale`."""

    @property
    def mean(self) -> Floats:
        return np.exp(self.location + self.scale**2 / 2)

    @property
    def sd(self) -> Floats:
        return self.mean * np.sqrt(np.expm1(self.scale**2))

    def quantile(self, probability: float) -> Floats:
        return np.exp(self.location + ndtri(probability) * self.scale)

    def deviate(self, value: Floats | float) -> Floats:
        return (np.log(np.maximum(value, 1e-300)) - self.location) / self.scale


def measured_columns(register: Register) -> dict[str, int]:
    """Each property that the register has a column for, with how many batches have it."""
    skipped = (*register.materials, *register.covariates, *IDENTITY, *PAPERWORK, *CONDITIONS)
    names = (name for name in register.batches.select_dtypes("number") if name not in skipped)
    return {name: int(np.isfinite(register.numbers(name)).sum()) for name in names}


@storable("property")
@dataclass(frozen=True)
class PropertyModel:
    """A model of one property.

    Attributes:
        widening: The factor on its variances, by how it forecast each measurement from the others.
        unused: Which of the encoder's materials were in none of the measured batches.
        logged: Whether the regression is of the property's logarithm.
    """

    target: str
    encoder: Encoder
    regression: Regression
    widening: float
    unused: Flags
    logged: bool

    @classmethod
    def fit(cls, register: Register, target: str) -> "PropertyModel":
        """Learn the column `target` of a register."""
        columns = register.batches.select_dtypes("number").columns
        if target not in (numeric := [name for name in columns if name not in register.materials]):
            raise InputError(
                f"The register has no measured column '{target}'. "
                f"Choose from: {', '.join(['strength_mpa', *numeric])}."
            )
        if (measured := np.isfinite(register.numbers(target))).sum() < MIN_MEASURED:
            raise InputError(
                f"Too few batches to learn {target} from: {measured.sum()} have it, "
                f"and {MIN_MEASURED} are needed."
            )
        values, logged = _scaled(target, register.numbers(target))
        inputs = tuple(name for name in register.covariates if name != target)
        rest = replace(register, batches=register.batches.drop(columns=target), covariates=inputs)
        features = Encoder.learn(rest).encode(rest)
        with serial_blas():
            guides = [Regression.fit(features, other, True) for other in _related(rest, values)]
            regression = Regression.fit(features, values, True, *guides)
        residual, variance = regression.errors
        widening = np.mean(residual**2 / variance) + TUNING_ERRORS / len(residual)
        unused = features.amounts[measured].max(axis=0) == 0
        return cls(target, features.encoder, regression, float(widening), unused, logged)

    def predict(self, batches: Register) -> Predictive:
        """Forecast one measurement of each batch from its recipe: (batches,)."""
        features, fitted = self.encoder.encode(batches), self.regression
        mean, shared, own = fitted.moments(features)
        variance = shared + own + np.tanh(features.amounts @ self.unused / UNUSED_KG) ** 2
        kind, size = LogNormal if self.logged else Predictive, fitted.scale
        return kind(fitted.centre + size * mean, size * np.sqrt(self.widening * variance))


def _scaled(name: str, values: Floats) -> tuple[Floats, bool]:
    """The values as they are learned, and whether that is as logarithms."""
    least, low, high = np.nanquantile(values, [0, 0.05, 0.95])
    logged = bool(least > 0 and high >= LOG_SCALE_SPAN * low and name not in _NEVER_LOGGED)
    return np.log(values) if logged else values, logged


def _related(register: Register, values: Floats) -> list[Floats]:
    """Properties and strength that are measured more often than `values`, and go with them."""
    if (count := np.isfinite(values).sum()) > MAX_GUIDED:
        return []
    others = {name: register.numbers(name) for name in measured_columns(register)}
    if len(results := register.results):
        usual = results[results["age_days"] == results["age_days"].mode().max()]
        others["strength"] = np.full(len(register), np.nan)
        others["strength"][usual["row"]] = usual["strength_mpa"]
    often = (name for name in others if np.isfinite(others[name]).sum() >= MIN_GUIDE_RATIO * count)
    table = pd.DataFrame({name: _scaled(name, others[name])[0] for name in often} | {"": values})
    closeness = table.corr(min_periods=MIN_MEASURED)[""].drop("").abs().nlargest(MAX_GUIDES)
    return [table[name].to_numpy() for name in closeness.index[closeness >= MIN_CORRELATION]]
