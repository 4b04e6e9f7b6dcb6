"""Odd specimens and low batches."""

import pandas as pd

from curecast.api.forecast import default_model
from curecast.api.model import Model, fit
from curecast.quality import diagnosis
from curecast.quality.rules import RulesLike
from curecast.reader.reading import RegisterLike, read
from curecast.register.schema import table_in
from curecast.units import check_units


def diagnose(
    source: RegisterLike,
    batches: diagnosis.Names = None,
    *,
    model: Model | None = None,
    rules: RulesLike = None,
    units: str = "si",
) -> pd.DataFrame:
    """Tell odd specimens from low batches: a row for each that looks odd, or each that is named."""
    check_units(units)
    register = read(source, like=model.mapping if model else None)
    forecaster = default_model(model or fit(register)).forecaster
    return table_in(units, diagnosis.diagnose(forecaster, register, rules, batches))
