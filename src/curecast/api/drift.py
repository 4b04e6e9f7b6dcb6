"""Shifts in a plant's strength."""

import datetime
from typing import TYPE_CHECKING

from curecast.quality.drift import Drift, detect
from curecast.quality.rules import RulesLike
from curecast.quality.specification import Specification
from curecast.reader.reading import RegisterLike, read

if TYPE_CHECKING:  # The model's libraries take longer to load than drift takes to run.
    from curecast.api.model import Model


def drift(
    source: RegisterLike,
    *,
    age: float | None = None,
    since: datetime.date | str | None = None,
    model: "Model | None" = None,
    rules: RulesLike = None,
    units: str = "si",
) -> Drift:
    """Look for shifts in each source's strength: `.summary`, `.causes` and `.corrections`.

    `since` starts the baseline at a date. `model` only lends its reading of the file's columns.
    """
    register = read(source, like=model.mapping if model else None)
    return detect(register, Specification.of(age=age, rules=rules), since).in_units(units)
