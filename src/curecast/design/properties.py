"""Measured properties: their limits, and their names as typed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import log_ndtr

from curecast.arrays import Floats
from curecast.design.limits import in_words
from curecast.errors import InputError
from curecast.model.predictive import Predictive
from curecast.model.properties import MIN_MEASURED, measured_columns
from curecast.notes import Note, Option
from curecast.reader.vocabulary import snake_case
from curecast.register.register import Register
from curecast.register.schema import Column
from curecast.units import ENDINGS

SLUMP = "slump_mm"
TARGET_WITHIN_MM = 10.0
"""How near to a target a recipe's expected slump must be."""
USUAL_PROPERTIES = (SLUMP, "flow_mm", "rcpt", "shrinkage", "modulus", "set", "heat", "resistivity")
"""Those that a lab may name before it has measured any."""
_OTHER_UNIT = 50
_SYNONYMS = {"setting": "set", "time": "", "temperature": "temp", "elasticity": "modulus", "of": ""}
WATER_WORTH = {"water": 1.0, "superplasticiser": 10.0, "slag": 0.02, "fly_ash": 0.08}
"""The kilograms of water that a kilogram is worth to the slump. A thirsty powder's is negative."""
WATER_WORTH |= {"calcined_clay": -0.15, "metakaolin": -0.25, "silica_fume": -0.5}


@dataclass(frozen=True, eq=False)
class PropertyLimit:
    """A measurement of `column` must lie from `low` to `high`; either may be infinite.

    If `trimmed`, each batch's is put right at the mixer, and only the expected value must.
    """

    column: str
    low: float
    high: float
    trimmed: bool = False

    @classmethod
    def of(cls, register: Register, column: str, low: float, high: float) -> Self:
        """Equal ends are a target, for slump or flow."""
        if low and low == high and column in (SLUMP, "flow_mm"):
            return cls(column, max(low - TARGET_WITHIN_MM, 0), low + TARGET_WITHIN_MM, trimmed=True)
        if low > high:
            raise InputError(f"The two ranges for {Column.of(column).label} do not overlap.")
        if low == high:
            text = "No batch can be held to one value of {name}. Give a range, with {bound}."
            text = "Give the air as {air}." if column == "air_pct" else text
            bound, air = Option("bounds", {column: "A:B"}), Option("air_pct", low)
            raise InputError(Note(text, name=Column.of(column).label, bound=bound, air=air))
        seen = _seen(register, column)
        # Any mix would meet 475 microstrain, if its shrinkage is written as 0.06% or as −600.
        for end in {low, high} - {0, -np.inf, np.inf} if seen.low * seen.high > 0 else ():
            least, most = sorted([seen.low / end, seen.high / end])
            if most < 1 / _OTHER_UNIT or least > _OTHER_UNIT:
                text = "The register has {seen}. Give the limit in that unit and with that sign."
                raise InputError(Note(text, seen=seen.text))
        return cls(column, -np.inf if column == SLUMP and not low else low, high)

    def as_target(self) -> Self:
        """An aim at the middle half of a slump range, or a little above an only lower end."""
        width = self.high - max(self.low, 0)
        inset = 2 * TARGET_WITHIN_MM if np.isinf(width) else width / 4
        return self if self.trimmed else replace(self.eased(-inset), trimmed=True)

    def eased(self, by: Any) -> Self:
        return replace(self, low=self.low - by, high=self.high + by)

    def spare(self, forecast: Predictive) -> Floats:
        """How far each expected value is inside the range, with a target's tolerance as 1."""
        expected = forecast.quantile(0.5) if forecast.location.min() > 0 else forecast.location
        return np.minimum(expected - self.low, self.high - expected) / TARGET_WITHIN_MM

    def chance(self, forecast: Predictive) -> Floats:
        """The log chance of a value in range."""
        low, high = forecast.deviate(self.low), forecast.deviate(self.high)
        # Mirrored so that the lower end is the further one, which keeps far tails exact.
        inside, beyond = log_ndtr(np.minimum(high, -low)), log_ndtr(np.minimum(low, -high))
        return inside + np.log1p(-np.exp(np.minimum(beyond - inside, -1e-12)))

    @property
    def text(self) -> Note:
        words = "expected " * self.trimmed + Column.of(self.column).label
        unit = next((ending for ending in ENDINGS if self.column.endswith(f"_{ending}")), "g")
        return in_words(words, self.low, self.high, unit)


def describe(conditions: Mapping[str, Any]) -> list[str]:
    """Each condition or covariate, in words."""
    return [
        f"{Column.of(name).label} {it}" if isinstance(it, str) else PropertyLimit(name, it, it).text
        for name, it in conditions.items()
    ]


def measured(register: Register) -> list[str]:
    """The properties with measurements enough to be limited, least or most."""
    return [name for name, count in measured_columns(register).items() if count >= MIN_MEASURED]


def property_named(typed: str, register: Register, later: bool = False) -> str:
    """The column of a property that can be forecast, or that may be measured `later`."""
    found = column_named(typed, measured_columns(register))
    found = found or column_named(typed, USUAL_PROPERTIES if later else ())
    if found and (later or found in measured(register)):
        return found
    why = f"There is no material, ratio or property '{typed}'."
    if found:
        why = f"{found} must be measured on {MIN_MEASURED} batches to be forecast."
    there = ", ".join([*register.materials, *measured(register), *register.covariates])
    raise InputError(f"{why} The register has: {there or 'none'}.")


def column_named(typed: str, columns: Iterable[str]) -> str | None:
    """The column that has each of these words: drying_shrinkage_microstrain, for "shrinkage"."""

    def words(name: str) -> set[str]:
        return {_SYNONYMS.get(word, word) for word in snake_case(name).split("_")} - {""}

    found = [column for column in columns if words(typed) and words(typed) <= words(column)]
    exact = [name for name in found if snake_case(typed) in (name, name.rpartition("_")[0])]
    if len(found := exact or found) > 1:
        raise InputError(f"'{typed}' could be {' or '.join(found)}. Say which.")
    return found[0] if found else None


def check_covariate(register: Register, column: str, value: float) -> None:
    """Refuse a fixed value that the register's results are too far from to show its effect."""
    seen = _seen(register, column)
    reach = max(seen.high - seen.low, 0.1 * abs(seen.high))
    if not seen.low - reach <= value <= seen.high + reach:
        text = "The register has {seen}, so it cannot tell the effect of {fixed}."
        raise InputError(Note(text, seen=seen.text, fixed=describe({column: value})))


def _seen(register: Register, column: str) -> PropertyLimit:
    values = register.numbers(column)
    return PropertyLimit(column, *(f.reduce(values, initial=np.nan) for f in (np.fmin, np.fmax)))
