"""What a model was trained on, and in what a batch lies outside it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from curecast.arrays import Flags, Floats, Ints
from curecast.model.default.encoder import label
from curecast.notes import Note, joined
from curecast.register.columns import MATERIALS
from curecast.register.recipes import total
from curecast.register.register import Register
from curecast.register.results import any_known
from curecast.storable import storable

# A value this close to the edge, as a share of it, is weighing or rounding error.
TOLERANCE = 0.005
# Air counts as unusual this many percentage points outside its range, as it varies by the load.
AIR, AIR_TOLERANCE_PCT = "air_pct", 1.0
LABELS = ("mix_code", "source", "cement_type")
# Every concrete has these. A table that leaves one out does not know it; any other is absent.
_ESSENTIAL = ("cement", "water", "fine_aggregate", "coarse_aggregate")
# A covariate whose name ends so is in that SI unit, whatever the file had.
_CONVERTED = ("c", "mm", "mpa")
_NEVER = "never seen in training"
# Name, unit and decimals. Everything else is a material, in kg/m³, or a covariate.
_WORDING = {
    "water_binder_ratio": ("w/b", "", 3),
    "curing_temp_c": ("curing", " °C", 1),
    "age_days": ("age", " days", 2),
    AIR: ("air", "%", 1),
}


@storable("envelope")
@dataclass(frozen=True)
class Envelope:
    """The extent of the batches that a model learned from.

    Attributes:
        ranges: The least and greatest `binder`, `water_binder_ratio`, amount of each material,
            covariate, `curing_temp_c`, `air_pct` and `age_days`, as far as the register gave them.
        materials: The role of each material.
        labels: The mix codes, sources and cement types seen.
    """

    ranges: Mapping[str, tuple[float, float]]
    materials: Mapping[str, str]
    labels: Mapping[str, list[str]]

    @classmethod
    def of(cls, register: Register, target: str = "strength_mpa") -> Self:
        """The envelope of the batches in which `target` was measured."""
        if target == "strength_mpa":
            trained = register.select(register.tested())
            values = _quantities(trained) | {"age_days": trained.results["age_days"].to_numpy()}
        else:
            trained = register.select(~np.isnan(register.numbers(target)))
            values = _quantities(trained)
            values.pop(AIR, None)  # Only strength is forecast from a fresh test.
        given = {name: column for name, column in values.items() if not np.isnan(column).all()}
        ranges = {name: (float(np.nanmin(v)), float(np.nanmax(v))) for name, v in given.items()}
        labels = {name: sorted(set(trained.labels(name)) - {""}) for name in LABELS}
        return cls(ranges, dict(trained.materials), labels)

    def outside(self, batches: Register) -> np.ndarray:
        """For each batch, a note of what lies outside the training data; "" if nothing does."""
        text, quantities = np.full(len(batches), "", dtype=object), _quantities(batches)
        for name in self.materials:
            if name not in quantities and name not in _ESSENTIAL:
                quantities[name] = 0 * quantities["binder"]
        for name, values in quantities.items():
            # A model of no data at all has the prior's knowledge of the standard materials.
            new = name in batches.materials and (self.ranges or name not in MATERIALS)
            if new or name in self.ranges:
                weighed = name == "binder" or name in batches.materials or name in self.materials
                self._flag(text, name, values, weighed)
        for name in filter(batches.has, self._seen):
            labels = batches.labels(name)
            unseen = np.array([label(one) not in self._seen[name] for one in labels], dtype=bool)
            if name == "mix_code" and unseen.any():
                # A lab that numbers its trial mixes gives each a new code; the recipe decides.
                unseen &= (labels != batches.labels("batch")) | ~any_known(batches, ("cement",))
            words = name.replace("_", " ")
            _append(text, unseen, labels, f"{{words}} {{value}}; {_NEVER}", words=words)
        return text

    def outside_at(self, batches: Register, rows: Ints, ages: Floats) -> np.ndarray:
        """The same for batch `rows[i]` at `ages[i]` days, the age included."""
        text = self.outside(batches)[rows]
        if "age_days" in self.ranges:
            self._flag(text, "age_days", ages, weighed=False)
        return text

    @cached_property
    def _seen(self) -> dict[str, set[int]]:
        """A label is news only to a model that was trained with labels of its kind."""
        return {name: set(map(label, ("", *seen))) for name, seen in self.labels.items() if seen}

    def _flag(self, text: np.ndarray, name: str, values: Floats, weighed: bool) -> None:
        low, high = self.ranges.get(name, (0.0, 0.0))
        slack = AIR_TOLERANCE_PCT if name == AIR else TOLERANCE * abs(values.clip(low, high))
        if not (beyond := abs(values - values.clip(low, high)) > slack).any():
            return
        ending = next((end for end in _CONVERTED if name.endswith(f"_{end}")), "")
        plain = name.removesuffix(f"_{ending}").replace("_", " ")
        decimals = 0 if high >= 200 else 1 if high >= 20 else 3
        words, unit, decimals = _WORDING.get(name, (plain, "", decimals))
        least, most = round(low, decimals), round(high, decimals)
        form = "kg_m3" if weighed else ending
        value, bare = (f"{{value:{form}}}", f"#{form}") if form else (f"{{value:g}}{unit}", "g")
        span = f"{{least:{bare}}} only" if least == most else f"{{least:{bare}}} to {{most:{bare}}}"
        template = f"{{words}} {value}; {_NEVER if weighed and high == 0 else 'trained on ' + span}"
        _append(text, beyond, values.round(decimals), template, words=words, least=least, most=most)


def _quantities(register: Register) -> dict[str, Floats]:
    """Each batch's binder, w/b, amounts and conditions."""
    amounts = {name: register.numbers(name) for name in register.materials}
    binder = total(register, "cement", "addition")
    binder[binder == 0] = np.nan
    given = filter(register.has, (*register.covariates, "curing_temp_c", AIR))
    conditions = {name: register.numbers(name) for name in given}
    ratio = amounts.get("water", np.nan) / binder
    return {"binder": binder, "water_binder_ratio": ratio, **amounts, **conditions}


def _append(text: np.ndarray, rows: Flags, values: np.ndarray, template: str, **rest: Any) -> None:
    """Add a finding about its value to these rows of `text`, wording each distinct note once."""
    finding = cache(lambda value: Note(template, kind="outside", value=value, **rest))
    added = cache(lambda old, new: joined((old, finding(new)), " | ") if old else finding(new))
    text[rows] = np.frompyfunc(added, 2, 1)(text[rows], values[rows])
