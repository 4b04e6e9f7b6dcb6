"""What a mix must do: the one declaration behind Python's keywords, TOML, flags and REST."""

import os
import re
from collections.abc import Iterator, Mapping
from math import inf
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr

from curecast.errors import InputError
from curecast.units import unit_of
from curecast.validation import read_toml, validated

Range = tuple[float | None, float | None]

SLUMP_CLASSES = {
    "S1": (10, 40),
    "S2": (50, 90),
    "S3": (100, 150),
    "S4": (160, 210),
    "S5": (220, None),
}
SLUMP_TOLERANCE_MM = 20
"""How far a spot sample may lie outside its class."""
_PLANT = "Materials and conditions"


def is_ratio(name: str) -> bool:
    """Whether a quantity of this name has no unit."""
    return "/" in name or name.strip().lower().endswith(("ratio", "share"))


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _names(value: Any) -> list[str]:
    return [n.strip() for item in _listed(value) for n in str(item).split(",") if n.strip()]


def _by_age(value: Any) -> dict[Any, Any]:
    """From 40, "25@7", a list of those, or {7: 25}. Age 0 stands for the stated `age`."""
    if isinstance(value, Mapping):
        return dict(value)
    pairs = [str(item).partition("@") for item in _listed(value)]
    if len(table := {float(age or 0): strength for strength, _, age in pairs}) < len(pairs):
        raise InputError("Two strengths are required at one age. Give each its own, like 25@7.")
    return table


def _by_name(value: Any) -> dict[str, Any]:
    """From a mapping, or texts like "slag=0:200". A ratio may be a percentage."""
    if isinstance(value, Mapping):
        table = {str(name): item for name, item in value.items()}
    else:
        table = dict(str(item).partition("=")[::2] for item in _listed(value))
        if len(table) < len(_listed(value)) or "" in table.values():
            raise ValueError("needs each name once, with a value, like slag=50:200 or water=170")
    return {
        name: re.sub(r"\s*%", "e-2" * is_ratio(name), item) if isinstance(item, str) else item
        for name, item in table.items()
    }


def _range(value: Any) -> Range:
    """From [low, high], {min = low, max = high}, "low:high" or "low-high". An end may be open."""
    if isinstance(value, Mapping) and set(value) <= {"min", "max"}:
        value = [value.get("min"), value.get("max")]
    ends = re.split(r":|\.\.|(?<=\d)\s*[-–]", value) if isinstance(value, str) else _listed(value)
    try:
        low, high = (None if end in (None, "") else float(end) for end in ends)
    except (TypeError, ValueError, OverflowError):
        low = high = None
    if low is None and high is None:
        raise ValueError("needs a range like 50:200, 50: or :200")
    if low is not None and high is not None and low > high:
        raise ValueError("needs the lower end of a range first")
    return low, high


def _closed(low: float | None, high: float | None) -> tuple[float, float]:
    return -inf if low is None else low, inf if high is None else high


def _slump(value: Any) -> str:
    """A class as it is, or else a range as "low:high". One figure is both ends."""
    if (text := str(value).strip().upper()) in SLUMP_CLASSES:
        return text
    ends = _range((text, text) if re.fullmatch(r"[\d.]+", text) else value)
    if ends[1] == 0 or not all(0 <= end < 1500 for end in ends if end):
        raise ValueError("needs a slump that can be aimed at, or an upper end like :20")
    return ":".join("" if end is None else str(end) for end in ends)


def _option(default: Any, help: str, most: int | None = None, **extra: Any) -> Any:
    return Field(default, description=help, max_length=most, json_schema_extra=extra)


Text = Annotated[str, Field(max_length=200)]
Number = Annotated[float, Field(ge=-1e9, le=1e9)]
Share = Annotated[float, Field(ge=0, le=1)]
Air = Annotated[float, Field(ge=0, le=15)]
Names = Annotated[tuple[Text, ...], BeforeValidator(_names)]
Additions = Literal["k-value", "full"]


class _Declared(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


class KValue(_Declared):
    """An addition counts as `k` times its mass of cement, for at most `up_to` × the cement."""

    k: float = Field(ge=0, le=10)
    up_to: float = Field(ge=0, le=1000)


class Exposure(_Declared):
    """One exposure class's limits. data/exposure.toml explains each."""

    water_ratio: float | None = Field(None, gt=0, le=2)
    least_cement: float | None = Field(None, ge=0, le=1000)
    strength_class: Text = ""
    air_pct: Air = 0.0
    additions: Additions | None = None
    most_share: dict[Text, Share] = Field({}, max_length=20)
    note: Text = ""


class MixRequirements(_Declared):
    """What a mix must do, as it was typed, in `units`. docs/design.md describes each field."""

    required: Annotated[
        dict[Annotated[float, Field(ge=0, le=36_500)], Annotated[float, Field(gt=0)]],
        BeforeValidator(_by_age, json_schema_input_type=float | list[str] | dict[float, float]),
    ] = _option({}, "A strength that a result must reach; 25@7 for another age.", 6, metavar="MPA")
    age: float = Field(28.0, ge=0.01, le=36_500, description="Of strengths and classes: 28 days.")
    probability: float = Field(
        0.9, ge=0.01, le=0.9999, description="The chance of meeting everything at once: 0.9."
    )
    strength_class: Text | None = Field(
        None,
        validation_alias=AliasChoices("strength_class", "class"),
        description="Such as C30/37, M30 or '4000 psi'.",
    )
    slump: (
        Annotated[str, BeforeValidator(_slump, json_schema_input_type=str | float | Range)] | None
    ) = _option(None, "S1 to S5, a range such as 100:150, or one figure to aim at.")
    exposure: Names = _option((), "EN 206 or ACI 318 classes, such as XC4,XF1 or F2.", 50)
    additions: Additions = _option("k-value", "How they count: k-value, or full as in the UK.")
    bounds: Annotated[
        dict[Text, Annotated[tuple[Number | None, Number | None], BeforeValidator(_range)]],
        BeforeValidator(_by_name),
    ] = _option({}, "Such as slag=50:200, w/b=:0.5 or rcpt=:1000.", 50, metavar="NAME=A:B")
    fixed: Annotated[dict[Text, Number], BeforeValidator(_by_name)] = _option(
        {}, "Such as water=170 or cement_strength=52.", 50, metavar="NAME=VALUE"
    )
    unavailable: Names = _option((), "A material to leave out.", 50, metavar="NAME")
    minimise: Text | None = _option(None, "carbon (default), cost, an amount or a property.")
    maximise: Text | None = _option(None, "strength, an amount or a property.")
    air_pct: Air | None = _option(None, "Air, %. Default: the register's, or 1.5.")
    reach: Annotated[float, Field(ge=0, le=0.5)] | None = _option(
        None, "Go this share of the tested range beyond it. Default: 0; 0.1 for trials."
    )
    source: Text | None = _option(None, "The plant or lab. Default: the usual one.", panel=_PLANT)
    cement_type: Text | None = _option(None, "Default: the usual one.", panel=_PLANT)
    curing_temp_c: Annotated[float, Field(ge=-40, le=212)] | None = _option(
        None, "Default: the usual one.", panel=_PLANT
    )
    specimen: Text | None = _option(
        None, "cube or cylinder. If the register names none: what its results are.", panel=_PLANT
    )
    classes: dict[Text, Exposure] = _option({}, "Exposure classes of your own.", 50)
    k_values: dict[Text, KValue] = _option({}, "k-values of your own, by addition.", 50)
    units: Literal["si", "us"] = _option("si", "Of every figure here.")
    _typed_in: dict[Any, str] = PrivateAttr(default_factory=dict)

    @classmethod
    def of(cls, path: str | os.PathLike[str] | None = None, **typed: Any) -> Self:
        """A TOML file, then keywords, which add to its tables and lists and replace the rest.

        Both are in `units`, unless the file has a `units` line of its own.
        """
        given, values, typed_in = validated(cls, typed), dict[str, Any](), dict[Any, str]()
        for layer in (validated(cls, {"units": given.units, **read_toml(path)}), given):
            for name in layer.model_fields_set:
                value, typed_in[name] = getattr(layer, name), layer.units
                if isinstance(value, dict):
                    typed_in |= {(name, key): layer.units for key in value}
                    value = values.get(name, {}) | value
                values[name] = values.get(name, ()) + value if isinstance(value, tuple) else value
        merged = validated(cls, values | {"units": given.units})
        merged._typed_in = typed_in
        return merged

    def units_of(self, field: str, key: object = None) -> str:
        """The system that a field, or one entry of it, was typed in."""
        return self._typed_in.get(field if key is None else (field, key), self.units)

    def ranges(self) -> Iterator[tuple[str, str, float, float]]:
        """The field, name and ends of each bound and fixed value. Open ends are infinite."""
        fixed = {name: (value, value) for name, value in self.fixed.items()}
        for field, table in (("bounds", self.bounds), ("fixed", fixed)):
            yield from ((field, name, *_closed(*ends)) for name, ends in table.items())

    @property
    def slump_mm(self) -> tuple[float, float] | None:
        """Equal ends are a target."""
        if self.slump in SLUMP_CLASSES:
            low, high = _closed(*SLUMP_CLASSES[self.slump])
            return max(low - SLUMP_TOLERANCE_MM, 0), high + SLUMP_TOLERANCE_MM
        if self.slump is None:
            return None
        low, high = _closed(*_range(self.slump))
        return low * (size := unit_of("mm", self.units_of("slump")).size), high * size
