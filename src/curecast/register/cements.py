"""What a cement's designation says of it: EN 197, ASTM C150, C595 and C1157, and Indian grades."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, cast

from curecast.register.materials import defaults

Speed = Literal["L", "N", "R"]
"""Early strength, in EN 197's letters: low, ordinary or high."""

# The least and the greatest share that is not Portland cement, and what it is unless stated.
_TYPES = {
    "I": (0.0, 0.0, "L"),
    "II": (0.06, 0.35, "M"),
    "IIA": (0.06, 0.20, "M"),
    "IIB": (0.21, 0.35, "M"),
    "IIC": (0.36, 0.50, "M"),
    "III": (0.36, 0.80, "S"),
    "IIIA": (0.36, 0.65, "S"),
    "IIIB": (0.66, 0.80, "S"),
    "IIIC": (0.81, 0.95, "S"),
    "IV": (0.11, 0.55, "V"),
    "IVA": (0.11, 0.35, "V"),
    "IVB": (0.36, 0.55, "V"),
    "V": (0.36, 0.80, "SV"),
    "VA": (0.36, 0.60, "SV"),
    "VB": (0.62, 0.80, "SV"),
    "VI": (0.51, 0.65, "SL"),
    "IL": (0.05, 0.15, "L"),
    "IS": (0.25, 0.70, "S"),
    "IP": (0.15, 0.40, "V"),
    "IT": (0.20, 0.50, "M"),
    "PPC": (0.15, 0.35, "V"),
    "PSC": (0.25, 0.70, "S"),
    "PCC": (0.35, 0.65, "SV"),
}
_SYNONYMS = {"OPC": "I", "SRC": "I", "PLC": "IL", "GUL": "IL", "1L": "IL", "1S": "IS", "1P": "IP"}
# Natural pozzolans and burnt shale count as fly ash, and a blend that is not spelt out as these.
_LETTERS = {"S": "slag", "D": "silica_fume", "Q": "calcined_clay", "L": "limestone_filler"}
_BLEND, _MAX_SILICA_FUME = "SVL", 0.08
# An Indian grade is the least 28-day strength of a richer mortar than EN 196's.
_INDIAN_GRADES = {"33": 32.5, "43": 37.5, "53": 47.5}
# kJ/mol: Portland cement's, and the rise if all of it were replaced (60 at 70% slag).
_PORTLAND_KJ_MOL = 34.0
_ACTIVATION_RISE = {"slag": 37.0, "limestone_filler": 0.0}
_POZZOLAN_RISE = 15.0

_EN = re.compile(
    r"(?:CEM\W*|\bC(?=I[IV]))(VI|IV|V|III|II|I|[1-5](?![\d.,]))(?:\W*([ABC]))?(?=[SVWLDPQTM]*(?![A-Z]))"
    r"((?:[\s/(),+-]*[SVWLDPQTM]+(?![A-Z]))*)"
)
_BLENDED_IN = re.compile(r"(?<![\d.])(\d\d?)\s*%\s*(GGBF?S|SLAG|PFA|FA\b|FLY\W*ASH)")
_CLASS = re.compile(r"(?<!\d)([2345]2)[.,]5\W*([LNR](?![A-Z]))?")
_OTHER = re.compile(
    r"(?<![A-Z\d])(OPC|SRC|PPC|PSC|PCC|PLC|GUL|[I1]L"
    r"|(?<=TYPE )[I1][SPT]|[I1][SPT](?=\s*\(|$))(?![A-Z])"
)
_ASTM = re.compile(r"(?:TYPE|C\s*150)\W*(III|IV|II|I|V|[1-5]|GU|HE|MS|HS|MH|LH)A?\b|^(I/II|GU|HE)$")


@dataclass(frozen=True)
class Cement:
    """A cement as its designation describes it. Shares are the middle of what the type allows.

    Attributes:
        additions: The share of each addition in it, by the standard materials' names.
        strength_class: EN 197's 32.5, 42.5 or 52.5, or the equivalent; None if not stated.
        k_values_apply: Whether EN 206 lets additions at the mixer count: CEM I and II/A only.
    """

    additions: Mapping[str, float]
    strength_class: float | None
    speed: Speed
    k_values_apply: bool

    @property
    def clinker(self) -> float:
        """The share that is Portland cement: clinker, with its gypsum and minor constituents."""
        return 1 - sum(self.additions.values())

    @property
    def co2_kg_kg(self) -> float:
        return sum(share * defaults()[name].co2_kg_kg for name, share in self._parts)

    @property
    def relative_density(self) -> float:
        return 1 / sum(share / defaults()[name].relative_density for name, share in self._parts)

    @property
    def activation_kj_mol(self) -> float:
        return activation_kj_mol(self.additions)

    @property
    def gain(self) -> float:
        """s in Eurocode 2's exp(s(1 − √(28/t))), 3.1.2, raised for slag- and ash-rich cements."""
        strength = (self.strength_class or 42.5) + {"L": -10, "N": 0, "R": 10}[self.speed]
        slow = sum(self.additions.get(name, 0) for name in ("slag", "fly_ash"))
        return (0.20 if strength >= 50 else 0.25 if strength >= 37 else 0.38) + 0.2 * slow

    @property
    def _parts(self) -> list[tuple[str, float]]:
        return [("cement", self.clinker), *self.additions.items()]


def activation_kj_mol(shares: Mapping[str, float]) -> float:
    """The apparent activation energy of a binder with these shares of additions."""
    rises = (share * _ACTIVATION_RISE.get(name, _POZZOLAN_RISE) for name, share in shares.items())
    return _PORTLAND_KJ_MOL + sum(rises)


@lru_cache(maxsize=1024)
def cement_of(designation: str) -> Cement | None:
    """The cement that a designation names, or None if it follows no standard known here.

    >>> round(cement_of("CEM III/B 32,5 N-LH/SR").clinker, 2)
    0.27
    """
    text = designation.upper().strip()
    stated = _CLASS.search(text)
    strength = float(stated[1]) + 0.5 if stated else None
    speed = stated[2] or "N" if stated else "N"
    letters, share = "", None
    if found := _EN.search(text):
        numeral = (
            ("I", "II", "III", "IV", "V")[int(found[1]) - 1] if found[1].isdigit() else found[1]
        )
        kind = numeral + (found[2] or "") if numeral + (found[2] or "") in _TYPES else numeral
        letters = re.sub("[^SVWLDPQT]", "", found[3])
    elif found := _OTHER.search(text):
        kind = _SYNONYMS.get(found[1], found[1])
        parts = re.findall(r"\(\s*([SPL]?)\s*(\d\d?)\s*%?\)", text)
        if kind in ("IL", "IS", "IP", "IT") and parts:
            letters, share = "".join(p[0] for p in parts), sum(int(p[1]) for p in parts) / 100
        elif grade := re.search(r"(?<![\d.])([345]3)(?![\d.])", text):
            strength = _INDIAN_GRADES[grade[1]]
        elif kind in ("PPC", "PSC", "PCC"):
            strength = strength or _INDIAN_GRADES["43"]
    elif found := _ASTM.search(text):
        kind, early = "I", found[1] or found[2]
        speed = "R" if early in ("III", "3", "HE") else "L" if early in ("IV", "4", "LH") else speed
    elif stated and "PORTLAND" in text:
        kind = "I"
    else:
        return None
    least, most, usual = _TYPES[kind]
    additions = _shared(min(share or (least + most) / 2, 0.95), letters or usual)
    for percent, name in _BLENDED_IN.findall(text) if most <= 0.20 else ():
        added, addition = int(percent) / 100, "slag" if name[0] in "GS" else "fly_ash"
        additions = {other: part * (1 - added) for other, part in additions.items()}
        additions[addition] = additions.get(addition, 0) + added
        most += added
    return Cement(additions, strength, cast(Speed, speed), most <= 0.20)


def _shared(share: float, letters: str) -> dict[str, float]:
    """`share` divided equally among the constituents, but for silica fume's own limit."""
    names = dict.fromkeys(_LETTERS.get(one, "fly_ash") for one in letters.replace("M", _BLEND))
    parts = dict.fromkeys(names, share / len(names)) if share else {}
    return {n: min(s, _MAX_SILICA_FUME) if n == "silica_fume" else s for n, s in parts.items()}
