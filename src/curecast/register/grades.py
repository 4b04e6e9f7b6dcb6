"""Strength classes as people type them: C30/37, M-30, G30, N32, K-300, 4000 psi."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from curecast.errors import InputError
from curecast.register.schema import MAX_STRENGTH_MPA
from curecast.units import GRAVITY, PSI

Shape = Literal["cube", "cylinder", ""]

EN_206_CLASSES = (
    *((8, 10), (12, 15), (16, 20), (20, 25), (25, 30), (28, 35), (30, 37), (32, 40), (35, 45)),
    *((40, 50), (45, 55), (50, 60), (55, 67), (60, 75), (70, 85), (80, 95), (90, 105), (100, 115)),
)
"""Characteristic strengths in MPa, (150×300 cylinder, 150 cube), with the two UK classes."""

# The letters before a single figure: their specimen, and the one standard that they can mean.
_SHAPES: dict[str, Shape] = {
    **dict.fromkeys(("C", "M", "G", "GR", "GRADE", "B", "K", "FCU", "RCK"), "cube"),
    **dict.fromkeys(("N", "S", "H", "HA", "FC"), "cylinder"),
    **dict.fromkeys(("FCK", ""), ""),
}
_STANDARDS = {"M": "is456", "N": "as1379", "S": "as1379", "FC": "aci318"}
_WRITTEN = {"GR": "G", "GRADE": "G", "FCU": "fcu ", "RCK": "Rck ", "FC": "f'c ", "FCK": "fck "}
# Cubes in China, Hong Kong and Russia; cylinders in Brazil, Chile and Norway.
_EITHER_SHAPE = ("C", "G", "B")
_SPECIAL_GRADES = (20, 25, 32, 40, 50, 65, 80, 100)  # Any other S is a slump class or a sample.
_FIGURE = r"(\d{1,5}(?:\.\d{1,4})?)"
_PAIR = re.compile(rf"(?:CLASS\s*)?(LC|RC|C)?[\s:-]*{_FIGURE}\s*[/\\-]\s*C?{_FIGURE}(?![\d./])")
_SINGLE = re.compile(
    rf"(?:CLASS\s*)?([A-Z]*)[\s:=._-]*{_FIGURE}(?![\d.])\s*(PSI|KSI|MPA|N/MM2|KGF?/CM2)?"
)
_MIN_PSI = 1000
_MIN_KGF = 100


@dataclass(frozen=True)
class Grade:
    """A specified strength.

    Attributes:
        name: The usual spelling, such as "C30/37", "M30" or "4000 psi".
        cube_mpa: The figure for cubes.
        cylinder_mpa: The figure for cylinders. Where a grade states only one of the two, the other
            is interpolated between the classes of EN 206.
        standard: The one that the grade implies, such as "en206" or "is456", or else "".
        shape: The specimen that a single figure is stated for. It is "" for a pair of figures, and
            for a bare one ("30 MPa"), which stands for whichever specimen is tested.
        ambiguous: Whether some countries state this grade for cylinders, and others for cubes.
    """

    name: str
    cube_mpa: float
    cylinder_mpa: float
    standard: str = ""
    shape: Shape = ""
    ambiguous: bool = False

    def on(self, specimen: str) -> float:
        """The figure for a specimen such as "cube 150". An unknown one takes the grade's own.

        An ambiguous grade keeps its figure on cylinders, since a guess must not lower it.
        """
        shape = specimen.partition(" ")[0] or self.shape
        return self.cylinder_mpa if shape == "cylinder" and not self.ambiguous else self.cube_mpa


def parse_grade(text: str) -> Grade:
    """Read a strength class, or raise InputError.

    >>> parse_grade("c 30/37 XC4").cube_mpa
    37.0
    """
    if grade := find_grade(text):
        return grade
    raise InputError(
        f"'{text}' is not a strength class. Write it like C30/37, M30, G30, 30 MPa or 4000 psi."
    )


@lru_cache(maxsize=4096)
def find_grade(text: str) -> Grade | None:
    """The strength class that `text` starts with, if any."""
    typed = unicodedata.normalize("NFKC", text[:60]).upper().strip()
    typed = re.sub(r"['’`´′]|(?<=\d),(?=\d{3}\b)", "", typed).replace(",", ".")
    if pair := _PAIR.match(typed):
        cylinder, cube = float(pair[2]), float(pair[3])
        if 0 < cylinder < cube <= min(1.35 * cylinder, MAX_STRENGTH_MPA):
            letters = "LC" if pair[1] == "LC" else "C"
            return Grade(f"{letters}{cylinder:g}/{cube:g}", cube, cylinder, "en206")
    single = _SINGLE.match(typed)
    if not single or single[1] not in _SHAPES:
        return None
    return _single(single[1], float(single[2]), single[3] or "")


def cube_equivalent(cylinder_mpa: float) -> float:
    """The cube figure of the class with this cylinder figure, between EN 206's pairs."""
    cylinders, cubes = np.transpose(EN_206_CLASSES)
    return cylinder_mpa * float(np.interp(cylinder_mpa, cylinders, cubes / cylinders))


def cylinder_equivalent(cube_mpa: float) -> float:
    """The cylinder figure of the class with this cube figure, between EN 206's pairs."""
    cylinders, cubes = np.transpose(EN_206_CLASSES)
    return cube_mpa * float(np.interp(cube_mpa, cubes, cylinders / cubes))


def _single(prefix: str, figure: float, unit: str) -> Grade | None:
    letters, shape = _WRITTEN.get(prefix, prefix), _SHAPES[prefix]
    standard = _STANDARDS.get(prefix, "")
    name, mpa = f"{letters}{figure:g}", figure
    if unit in ("PSI", "KSI") or (not unit and figure >= _MIN_PSI and prefix in ("", "FC")):
        psi = figure * 1000 if unit == "KSI" else figure
        name, mpa, shape, standard = f"{psi:g} psi", PSI.to_si(psi), "cylinder", "aci318"
    elif unit.startswith("KG") or prefix == "K" or (not unit and _in_kgf(prefix, figure)):
        name, mpa = name + ("" if prefix == "K" else " kgf/cm²"), figure * GRAVITY / 100
        standard = standard if prefix == "FC" else ""
    elif not letters or letters.endswith(" "):
        name += " MPa"
    if not 0 < mpa <= MAX_STRENGTH_MPA or (prefix == "S" and figure not in _SPECIAL_GRADES):
        return None
    cube = cube_equivalent(mpa) if shape == "cylinder" else mpa
    cylinder = cylinder_equivalent(mpa) if shape == "cube" else mpa
    return Grade(name, cube, cylinder, standard, shape, letters in _EITHER_SHAPE)


def _in_kgf(prefix: str, figure: float) -> bool:
    """Older and Latin American grades, such as M200 or f'c 250, are in kgf/cm²."""
    return prefix in ("", "FC", "M", "B", "H") and figure > _MIN_KGF
