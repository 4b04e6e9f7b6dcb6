"""What every forecasting method offers, and the list of methods."""

import inspect
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats
from curecast.errors import InputError
from curecast.gp.threads import serial_blas
from curecast.model.predictive import Predictive
from curecast.register.register import Register

METHODS = {
    "default": "curecast.model.default.model:DefaultModel",
    "two-layer-forest": "curecast.published.two_layer_forest:TwoLayerForest",
    "gp-ensemble": "curecast.published.gp_ensemble:GpEnsemble",
    "firefly-forest": "curecast.published.firefly_forest:FireflyForest",
    "power-law": "curecast.published.power_law:PowerLaw",
    "matern-gp": "curecast.published.matern_gp:MaternGp",
}
MIN_BATCHES = 3


class Forecaster:
    """A fitted method: a frozen `@storable` dataclass with a classmethod `fit(register, …)`.

    `fit` takes the method's own options as keywords with defaults. Only `predict` must be
    written; the rest have defaults that suit a method which forecasts from the recipe alone.
    `notes` is what the fit wants the user to know.
    """

    notes: tuple[str, ...] = ()

    def predict(self, batches: Register, ages: Floats) -> Predictive:
        """Forecast (batches, ages), each batch from all that its own rows hold. Never refits."""
        raise NotImplementedError

    def joint(self, batches: Register, ages: Floats) -> tuple[Predictive, Floats]:
        """As `predict`, with the covariance over the ages on its scale: (batches, ages, ages).

        By default a result at one age says nothing about another.
        """
        forecast = self.predict(batches, ages)
        return forecast, forecast.scale[:, :, None] ** 2 * np.eye(len(ages))

    def held_out(self) -> "Forecaster":
        """A view that never counts what the fit learned from the batch that it is forecasting.

        Use it to judge a result against its batch's forecast without it. A batch is recognised by
        its name, mix, plant, date and recipe. By default, the method itself.
        """
        return self

    def between(self, batches: Register, age: float) -> tuple[Floats, Floats]:
        """What a trial of one recipe would teach about another, on the forecasts' scale.

        Returns the covariance (batches, batches) of the mixes' mean strengths at `age`, and the
        variance (batches,) that making and testing one batch adds.
        """
        raise InputError("Designing mixes needs the default model. Fit one without a method.")

    @property
    def age_limits(self) -> tuple[float, float]:
        """The first and the last age that can be forecast."""
        return 0.0, np.inf

    def covers(self, batches: Register, age: float) -> Flags:
        """Which batches can be forecast at `age`."""
        return np.ones(len(batches), dtype=bool)

    def diagnostics(self) -> dict[str, pd.DataFrame]:
        """Tables of what was learned, by title."""
        return {}


def method_class(method: str) -> Any:
    """The class of a named method, imported when first needed."""
    if method not in METHODS:
        raise InputError(f"There is no method '{method}'. Choose from: {', '.join(METHODS)}.")
    return resolve_name(METHODS[method])


def fit_method(register: Register, method: str = "default", **options: Any) -> Forecaster:
    """Fit a named method. `seed` and `prior_excludes` reach the methods that use them."""
    fit = method_class(method).fit
    accepted = list(inspect.signature(fit).parameters)[1:]
    if unknown := sorted(options.keys() - {*accepted, "seed", "prior_excludes"}):
        raise InputError(
            f"{method} has no option '{unknown[0]}'. Its options: {', '.join(accepted) or 'none'}."
        )
    if method != "default":
        require_results(register)
    with serial_blas():
        return fit(register, **{name: options[name] for name in accepted if name in options})


def require_results(register: Register) -> None:
    """Refuse a register with too little to learn from."""
    if not (tested := np.count_nonzero(register.latest_ages())):
        raise InputError(
            "The register has no strength results to learn from. Add a column such as "
            "'28 day strength (MPa)', or the two columns 'age_days' and 'strength_mpa'."
        )
    if tested < MIN_BATCHES:
        raise InputError(
            f"Too few batches to learn from: {tested} with a strength result. "
            f"Add results until at least {MIN_BATCHES} batches have one."
        )
