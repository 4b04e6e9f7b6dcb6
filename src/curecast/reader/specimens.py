"""A specimen's shape, size and curing, from what people type."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

from curecast.reader.vocabulary import LONGEST_TEXT, mentions
from curecast.units import INCH_MM

_MOULDS_MM = (40, 50, 70, 75, 100, 110, 150, 160, 200, 220, 300, 320)
_FIGURE = r"\d+(?:[.,]\d+)?"
_UNIT = r"""\s*(mm|cm|in(?:ch(?:es)?)?\b|"|”)"""
_SIDES = re.compile(
    rf"({_FIGURE})(?:{_UNIT})?\s*(?:dia\.?\s*)?[x×*/]\s*({_FIGURE})(?:{_UNIT})?"
    rf"(?:\s*[x×*/]\s*({_FIGURE})(?:{_UNIT})?)?"
)
_ONE_SIDE = re.compile(rf"({_FIGURE}){_UNIT}")
_MOULD = re.compile(r"(?<![\d.])(100|150|200)(?![\d.])")


class Mould(NamedTuple):
    """The register's name for a specimen, and its loaded area in mm² (NaN if not known)."""

    label: str = ""
    area: float = math.nan


def cube(side: float, other_side: float | None = None) -> Mould:
    """A cube of this measured side, in mm."""
    return Mould(f"cube {_nominal(side)}", side * (other_side or side))


def cylinder(diameter: float, height: float | None = None) -> Mould:
    """A cylinder of this measured size, in mm. It is twice as high as wide unless stated."""
    label = f"cylinder {_nominal(diameter)}x{_nominal(height or 2 * diameter)}"
    return Mould(label, math.pi * diameter**2 / 4)


@lru_cache(maxsize=4096)
def parse_specimen(text: str, *, in_prose: bool = False) -> Mould:
    """Read "150 mm cube", "4x8", "Ø150×300" or "100". The label is "" if it is none of these.

    A header or title (`in_prose`) has other numbers too, so there a lone figure needs a shape.
    """
    text = text[:LONGEST_TEXT].lower()
    if not in_prose and re.search(r"\bcores?\b", text):
        found = parse_specimen(re.sub(r"\bcores?\b", "cylinder", text))
        return found._replace(label=found.label.replace("cylinder", "core"))
    shapes = [shape for shape in ("cube", "cylinder") if mentions(text, shape)]
    if len(shapes) > 1:
        return Mould()
    shape = "".join(shapes)
    if (sides := _SIDES.search(text)) and not (in_prose and "/" in sides[0]):
        unit = sides[2] or sides[4] or sides[6]
        first, second = _millimetres(sides[1], sides[3], unit=unit)
        if 25 <= first <= 450 and 0.5 <= second / first <= 4:
            round_ = shape == "cylinder" or (not shape and not sides[5] and second > 1.5 * first)
            return cylinder(first, second) if round_ else cube(first, min(second, 1.05 * first))
    side = math.nan
    if shape or not in_prose:
        if one := _ONE_SIDE.search(text):
            side = _millimetres(one[1], unit=one[2])[0]
        elif one := _MOULD.search(text) if in_prose else re.search(rf"\b({_FIGURE})\b", text):
            side = float(one[1].replace(",", "."))
    if 38 <= side <= 310:
        return cylinder(side) if shape == "cylinder" else cube(side)
    return Mould(shape)


def _millimetres(*figures: str, unit: str | None) -> list[float]:
    sizes = [float(figure.replace(",", ".")) for figure in figures]
    if unit is None:
        unit = "in" if sizes[0] < 7 else "cm" if sizes[0] <= 30 else "mm"
    return [size * {"mm": 1, "cm": 10}.get(unit, INCH_MM) for size in sizes]


def _nominal(size: float) -> int:
    mould = min(_MOULDS_MM, key=lambda mould: abs(mould - size))
    return mould if abs(size / mould - 1) < 0.035 else round(size)
