"""A register's batches as features, in the training register's terms."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, TypeAlias, get_args

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats, Ints, fingerprint, look_up
from curecast.model.default.features import BLANK, CATEGORIES, NEW, BatchFeatures
from curecast.register.cements import cement_of
from curecast.register.columns import MATERIALS, MILL_STRENGTH
from curecast.register.grades import find_grade
from curecast.register.materials import Role, relative_density
from curecast.register.register import Register
from curecast.storable import storable

# Stand-ins for amounts that no batch gives, in kg/m³ and °C, and the cube class that they make.
ORDINARY = {"cement": 350.0, "water": 175.0, "curing_temp_c": 20.0}
ORDINARY_GRADE_MPA, ORDINARY_CEMENT_MPA = 35.0, 42.5
# A producer aims this far above a class, and a mill this far above its cement's.
MARGIN_MPA, MILL_MARGIN_MPA = 8.0, 10.0
MAX_LEVELS = 40
MAX_FOAMED_DENSITY = 1400.0
_ACTIVATOR = re.compile("alkal|activator|silicate|hydroxide|naoh|koh|na2sio3|water_?glass")
_FOAM = re.compile("^(?!.*(defoam|anti)).*foam")

Medians: TypeAlias = tuple[Any, Floats]
"""Sorted labels, and the median of each one's values."""


@storable("default.encoder")
@dataclass(frozen=True)
class Encoder:
    """The vocabulary of a training register, and its usual values for filling gaps.

    Attributes:
        conditions: The usual curing temperature, and value of each covariate.
        levels: The levels of CATEGORIES and then of each text factor, with their shares.
        recipes: The amounts of each mix code.
        grades: The log target strength of each mix that has a result.
        usual_mill: The log mill certificate of each cement type that has had one.
        mill_sd: Its scatter.
        family: What most batches are: "portland", "cementless" or "foamed".
    """

    materials: dict[str, Role]
    usual_amounts: Floats
    conditions: dict[str, float]
    levels: dict[str, dict[str, float]]
    recipes: Medians
    grades: Medians
    usual_grade: float
    usual_mill: dict[str, float]
    mill_sd: float
    has_results: bool
    has_recipes: bool
    family: str

    @classmethod
    def learn(cls, register: Register) -> "Encoder":
        materials = {**MATERIALS, **dict(sorted(register.materials.items()))}
        amounts, tested = _amounts(register, materials), register.tested()
        usual = dict(zip(materials, map(_usual, materials, amounts.T), strict=True))
        conditions = ("curing_temp_c", *sorted(set(register.covariates) - {MILL_STRENGTH}))
        levels = {name: _shares(register.labels(name)) or {"": 1.0} for name in CATEGORIES}
        for name in sorted(register.factors):
            if len(shares := _shares(register.labels(name)[register.labels(name) != ""])) > 1:
                levels[name] = shares

        mix = _mixes(cls.labels(register, "mix_code"), amounts)
        grades = np.log(cube_classes(register) + MARGIN_MPA)
        whole, finished = ~np.isnan(amounts).any(axis=1), ~register.pending()
        coded, usual_grades = whole & (register.labels("mix_code") != ""), grades[finished & whole]
        # A mix's class is that of its finished batches, whatever a later pour asks of it.
        graded = (finished | tested & ~np.isin(mix, mix[finished])) & (mix != label(""))

        mill = _mill(register)
        mills = pd.Series(mill).groupby(register.labels("cement_type"))
        off_usual = (mill - mills.transform("median")).dropna()
        light = (_foam(register) > 0) | (register.numbers("hardened_density") < MAX_FOAMED_DENSITY)
        cement = any(usual[name] for name, role in materials.items() if role == "cement")
        family = "portland" if cement else "cementless"
        return cls(
            materials=materials,
            usual_amounts=np.array(list(usual.values())),
            conditions={name: _usual(name, register.numbers(name)) for name in conditions},
            levels=levels,
            recipes=_medians(mix[coded], amounts[coded]),
            grades=_medians(mix[graded], grades[graded]),
            usual_grade=_usual("", usual_grades) or np.log(ORDINARY_GRADE_MPA + MARGIN_MPA),
            usual_mill=mills.median().dropna().to_dict(),
            mill_sd=off_usual.std(ddof=0) if len(off_usual) else 0.0,
            has_results=bool(tested.any()),
            has_recipes=not (tested.any() and np.isnan(amounts).all()),
            family="foamed" if light.sum() > len(light) / 2 else family,
        )

    def encode(self, register: Register) -> BatchFeatures:
        given, unseen = _amounts(register, self.materials), np.zeros((len(register), 2))
        if self.has_recipes:
            for name in sorted(register.materials.keys() - self.materials.keys()):
                other = register.materials[name] not in ("cement", "addition")
                unseen[:, int(other)] += np.nan_to_num(register.numbers(name))
        else:
            given[:] = np.nan
        code, source = self.labels(register, "mix_code"), self.labels(register, "source")
        amounts = np.where(np.isnan(given), _looked_up(code, self.recipes, given), given)
        gaps = np.minimum(1, np.isnan(amounts) @ self._importance)
        amounts = np.where(np.isnan(amounts), self.usual_amounts, amounts)
        grade = self._grade(register, _mixes(code, given)) * gaps if gaps.any() else 0 * gaps
        dry = amounts[:, self.roles["water"] == 0].round(2)
        stated = np.array([register.numbers(name) for name in self.conditions]).T
        conditions = np.where(np.isnan(stated), list(self.conditions.values()), stated)
        levels = np.array([self._places(register, name) for name in self.levels]).T
        cement = _each(register.labels("cement_type"), self._cement, float).reshape(-1, 4)
        day = register.cast_days()
        place = code, source, levels[:, 1], np.where(np.isnan(day), 0, day)
        return BatchFeatures(
            self,
            amounts=amounts,
            unseen_materials=unseen,
            conditions=conditions,
            levels=levels,
            cement=cement[:, :3],
            mill=_mill(register) - cement[:, 3],
            foam=_foam(register),
            gaps=gaps,
            guessed=np.isnan(stated[:, 1:]).sum(axis=1),
            new_kinds=(levels[:, : len(CATEGORIES)] < 0).sum(axis=1),
            grade=grade,
            mix=np.where(code == label(""), fingerprint(dry, unseen, gaps, grade), code),
            source=source,
            day=day,
            identity=fingerprint(*place, conditions, amounts.round(2)),
        )

    def other_families(self, register: Register) -> dict[str, Flags]:
        """The batches of each family of concrete of which the training register says nothing."""
        found, materials = {}, register.materials.items()
        if not self.has_results and self.family != "foamed":
            found["foamed"] = _foam(register) > 0
        alkalis = _matching(register.materials, _ACTIVATOR)
        if alkalis and self.family != "cementless" and not self.activators.any():
            cements = [name for name, role in materials if role == "cement"]
            found["cementless"] = _uses(register, alkalis) & ~_uses(register, cements)
        return {family: rows for family, rows in found.items() if rows.any()}

    @staticmethod
    def labels(register: Register, column: str) -> Ints:
        """A 64-bit label for each batch's text in this column, whatever its case and spacing."""
        return _each(register.labels(column), label, np.uint64)

    @cached_property
    def roles(self) -> dict[Role, Floats]:
        """For each role, 1 for the materials that have it."""
        roles = np.array([*self.materials.values()])
        return {role: 1.0 * (roles == role) for role in get_args(Role)}

    @cached_property
    def activators(self) -> Flags:
        """Which of the materials are alkaline solutions."""
        return np.isin(list(self.materials), _matching(self.materials, _ACTIVATOR))

    @cached_property
    def densities(self) -> Floats:
        return np.array([relative_density(*material) for material in self.materials.items()])

    @cached_property
    def _importance(self) -> Floats:
        """How much of a recipe is unknown when each material's amount is."""
        added = self.roles["addition"] * (self.usual_amounts > 0)
        return 0.1 + 0.6 * (self.roles["cement"] + self.roles["water"]) + 0.3 * added

    def _grade(self, register: Register, mixes: Ints) -> Floats:
        asked = np.log(cube_classes(register) + MARGIN_MPA)
        return np.nan_to_num(_looked_up(mixes, self.grades, asked) - self.usual_grade)

    def _places(self, register: Register, column: str) -> Ints:
        """Each batch's position among the column's levels. Blank is the only level, if just one."""
        levels = self.levels[column]
        known = {label(""): BLANK if len(levels) > 1 else 0}
        known.update(reversed([(label(level), place) for place, level in enumerate(levels)]))
        return _each(register.labels(column), lambda text: known.get(label(text), NEW), int)

    def _cement(self, name: str) -> tuple[float, ...]:
        """A cement's `BatchFeatures.cement`, and the log of its usual mill certificate."""
        usual, *others = self.levels["cement_type"]
        # Where the training register had one cement, a batch that names none has that one.
        cement = cement_of(name := name or ("" if others else usual))
        stated = cement and cement.strength_class
        mill = np.log((stated or ORDINARY_CEMENT_MPA) + MILL_MARGIN_MPA)
        stronger = mill - np.log(ORDINARY_CEMENT_MPA + MILL_MARGIN_MPA)
        slower = cement.gain - 0.25 if cement else 0.0
        # Labs that designate it are stronger, but a name does not strengthen a lab's cement.
        designated = bool(cement_of(usual) if self.has_results else cement)
        if self.has_results and not (others or designated):
            # The lab's unnamed cement may be as strong and as quick as any.
            stronger, slower = min(stronger, 0), max(slower, 0)
        # A certificate counts against those of its own cement type, or else against its class.
        if self.usual_mill and not stated:
            mill = np.mean(list(self.usual_mill.values()))
        return designated, stronger, slower, self.usual_mill.get(name, float(mill))


def digest(text: str) -> int:
    """A 64-bit label for a text, whatever its case and spacing."""
    plain = "".join(text.split()).casefold()
    return int.from_bytes(hashlib.blake2b(plain.encode(), digest_size=8).digest())


@lru_cache(maxsize=1 << 14)
def label(text: str) -> int:
    """The same, whatever its decimal mark too."""
    return digest(str(text).replace(",", "."))


def _each(labels: np.ndarray, function: Callable[[Any], Any], dtype: type) -> np.ndarray:
    """`function` of each label, called once for each distinct one."""
    which, distinct = pd.factorize(labels) if len(labels) > 1 else (slice(None), labels)
    return np.array([function(one) for one in distinct], dtype=dtype)[which]


def _matching(materials: Mapping[str, Role], pattern: re.Pattern[str]) -> list[str]:
    chemicals = (name for name, role in materials.items() if role in ("admixture", "other"))
    return list(filter(pattern.search, chemicals))


def _uses(register: Register, materials: Iterable[str]) -> Flags:
    return sum((register.numbers(name) > 0 for name in materials), np.zeros(len(register))) > 0


def _foam(register: Register) -> Floats:
    density = register.numbers("fresh_density")
    foam = np.where(_uses(register, _matching(register.materials, _FOAM)), np.inf, 0)
    return np.where((density > 0) & (density < MAX_FOAMED_DENSITY), density, foam)


def _mill(register: Register) -> Floats:
    return np.log(np.maximum(register.numbers(MILL_STRENGTH), 1))


def _amounts(register: Register, materials: dict[str, Role]) -> Floats:
    """Amounts by material. One with no column is absent, unless no mix can be without it."""
    roles, amounts = set(register.materials.values()), np.zeros((len(register), len(materials)))
    for column, name in enumerate(materials):
        if name in register.materials:
            amounts[:, column] = register.numbers(name)
    amounts[~(amounts > 0).any(axis=1)] = np.nan
    if "water" not in roles and not _matching(register.materials, _ACTIVATOR):
        amounts[:, list(materials).index("water")] = np.nan
    if not roles & {"cement", "addition"}:
        amounts[:, list(materials).index("cement")] = np.nan
    return amounts


def _mixes(code: Ints, amounts: Floats) -> Ints:
    """A label for the mix code, or else for what is given of the recipe; that of "" for neither."""
    unnamed = (code == label("")) & ~np.isnan(amounts).all(axis=1)
    return np.where(unnamed, fingerprint(np.nan_to_num(amounts).round(2)), code)


def cube_classes(register: Register) -> Floats:
    """Each batch's specified cube strength; NaN if it has no class."""
    grades = _each(register.labels("strength_class"), lambda one: one and find_grade(one), object)
    return np.array([grade.cube_mpa if grade else np.nan for grade in grades])


def _usual(name: str, values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else ORDINARY.get(name, 0.0)


def _medians(labels: Ints, values: Floats) -> Medians:
    medians = pd.DataFrame(values).groupby(labels).median()
    return medians.index.to_numpy(labels.dtype), medians.to_numpy().reshape(-1, *values.shape[1:])


def _looked_up(labels: Ints, table: Medians, otherwise: Floats) -> Floats:
    if not len(table[0]):
        return otherwise
    place, listed = look_up(labels, table[0])
    return np.where(listed, table[1][place].T, otherwise.T).T


def _shares(labels: np.ndarray) -> dict[str, float]:
    """The labels in use, commonest first, with their shares."""
    which, distinct = pd.factorize(labels, sort=True)
    counts = np.bincount(which)
    kept = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    return dict(zip(distinct[kept], (counts[kept] / counts[kept].sum()).tolist(), strict=True))
