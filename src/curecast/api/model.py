"""Fit a model, forecast with it, save it and load it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from curecast.errors import InputError
from curecast.files import write_file
from curecast.model import storage
from curecast.model.default.prior import Prior
from curecast.model.envelope import Envelope
from curecast.model.properties import PropertyModel
from curecast.model.protocol import Forecaster, fit_method
from curecast.notes import Note
from curecast.reader.reading import RegisterLike, read
from curecast.register.register import Register
from curecast.register.results import Ages

STRENGTH = "strength_mpa"
_REFITTED = Note(
    "Another version of curecast saved this model, so it was fitted again from the register that "
    "it holds, and its forecasts may differ.",
    kind="refitted",
    remedy="Save it again to open it faster.",
)
_FORMAT_1 = Note(
    "This model was saved by curecast 0.1, and forecasts as it did then.",
    kind="old model",
    remedy="Fit it again for today's more accurate model.",
)


@dataclass(frozen=True, eq=False)
class Model:
    """What `fit` learned from a register.

    Attributes:
        forecaster: The fitted method: a `Forecaster`, or a `PropertyModel` for another target.
        target: The column that is forecast.
        mapping: How the register's unclear headers were read; batches to forecast follow suit.
        register: The register that it learned from; None if it comes from a file in format 1.
        options: The other keywords that `fit` was given.
        history: What opening its file found.
        original: That file, if it is in format 1, which can only be saved as it is.
    """

    forecaster: Any = field(repr=False)
    envelope: Envelope = field(repr=False)
    method: str = "default"
    target: str = STRENGTH
    mapping: Mapping[str, str] = field(default_factory=dict, repr=False)
    register: Register | None = field(default=None, repr=False)
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    history: tuple[str, ...] = field(default=(), repr=False)
    original: bytes = field(default=b"", repr=False)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the fit wants the user to know, such as results that look like typing errors."""
        return (*self.history, *(self.forecaster.notes if self.target == STRENGTH else ()))

    @property
    def strength_forecaster(self) -> Forecaster:
        """The fitted method, for a job that is about strength."""
        if self.target != STRENGTH:
            raise InputError(f"This model forecasts {self.target}. Fit one for strength.")
        return self.forecaster

    def forecast(
        self, batches: RegisterLike, ages: Ages = None, level: float = 0.9, **options: Any
    ) -> pd.DataFrame:
        """Forecast each batch from all that its own rows hold. Never refits.

        This is the `table` of `curecast.forecast`, which describes the `options`, such as
        `strength_class`, `risk` and `units`.
        """
        from curecast.api.forecast import forecast

        return forecast(None, batches, model=self, ages=ages, level=level, **options).table

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `curecast.load` opens. It holds the training register."""
        data = self.original
        if self.register is not None:
            parts = {name: getattr(self, name) for name in ("forecaster", "envelope", "mapping")}
            settings = {"method": self.method, "target": self.target, **self.options}
            data = storage.pack(self.register, settings, parts)
        write_file(path, data)


def fit(
    source: RegisterLike | None = None,
    method: str = "default",
    prior_excludes: str | None = None,
    *,
    target: str = STRENGTH,
    seed: int = 0,
    **options: Any,
) -> Model:
    """Learn from a register.

    Args:
        source: A register, a path or a DataFrame. With none, the model is the built-in prior.
        method: "default", or a published method such as "two-layer-forest".
        prior_excludes: A public data set to leave out of the built-in prior, for a fair score.
        target: `strength_mpa`, or another measured column such as `slump_mm`.
        seed: For the methods that draw random numbers.
        options: The method's own options.
    """
    Prior.learned(prior_excludes)  # Refuses an unknown lab, whatever the method.
    nothing = Register.untested(pd.DataFrame({"batch": []}, dtype=object), {})
    register = nothing if source is None else read(source)
    settings = {"prior_excludes": prior_excludes, "seed": seed, **options}
    if target != STRENGTH and (method != "default" or options):
        raise InputError(f"{target} has one method, with no options. Leave out the method.")
    if target == STRENGTH:
        forecaster: Any = fit_method(register, method, **settings)
    else:
        forecaster = PropertyModel.fit(register, target)
    envelope = Envelope.of(register, target)
    return Model(forecaster, envelope, method, target, register.mapping, register, settings)


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file written by `Model.save` or `curecast fit`.

    One that another version of the model wrote is fitted again, from the register that it holds.
    """
    register, settings, fitted = storage.load(path)
    method, target = settings.pop("method"), settings.pop("target")
    if register is not None and fitted is None:
        return replace(fit(register, method, target=target, **settings), history=(_REFITTED,))
    match fitted:
        case {"forecaster": forecaster, "envelope": Envelope(), "mapping": dict(mapping)}:
            known = forecaster, fitted["envelope"], method, target, mapping
            if register is None:
                return Model(*known, history=(_FORMAT_1,), original=Path(path).read_bytes())
            return Model(*known, register, settings)
    raise InputError(f"{path} is damaged: it holds no model. Fit the model again.")
