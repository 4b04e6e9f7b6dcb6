"""What each batch has to reach: which figure, on which specimen, at what age, by which standard."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats
from curecast.errors import InputError
from curecast.notes import Note, Option
from curecast.quality.rules import Rules
from curecast.quality.specification import Specification, shape_of
from curecast.quality.standards import STANDARDS, standard_for
from curecast.register.grades import Grade, cube_equivalent, find_grade
from curecast.register.register import Register
from curecast.register.results import judged_on, measured_at

NO_STRENGTH = "No specified strength. Add a strength class column, or give a class or a strength."
NO_SPECIMEN = "Cubes or cylinders? Add a specimen column, or give the specimen: cube or cylinder."
CORES = "Cores show the strength in the structure, and are not judged as moulded specimens."
SHORT = "A cylinder shorter than 1.75 diameters reads high, and is not judged as a standard one."
MIN_SLENDERNESS = 1.75


@dataclass(frozen=True)
class Requirements:
    """One entry per batch. A batch that cannot be judged has NaN strengths and a `problem`.

    `specified` is fck or f'c on the batch's specimen, and `limit` the least that one result may be.
    `grade` is "" for a bare strength, and `standard` is a key of `STANDARDS`.
    """

    specified: Floats
    limit: Floats
    age: Floats
    notes: tuple[str, ...]
    grade: np.ndarray
    shape: np.ndarray
    standard: np.ndarray
    problem: np.ndarray

    @classmethod
    def of(cls, register: Register, asked: Specification) -> Self:
        """Work out each distinct pair of class and specimen once."""
        classes, notes = register.labels("strength_class"), list[str]()
        if given := asked.strength_class:
            if others := [c for c in set(classes) if c and find_grade(c) != find_grade(given)]:
                text = "Batches with a class of their own, such as {own}, keep it."
                remedy, option = "To ask one strength of all, give {all}.", Option("required_mpa")
                notes.append(Note(text, remedy=remedy, own=min(others), all=option))
            classes = np.where(classes == "", given, classes)
        which, pairs = pd.factorize(classes + "|" + judged_on(register))
        found = [_require(*pair.rsplit("|", 1), asked=asked, notes=notes) for pair in pairs]
        specified, limit, *words = np.array(found, dtype=object).reshape(-1, 6)[which].T
        said = tuple(dict.fromkeys(notes))
        return cls(specified.astype(float), limit.astype(float), asked.ages(register), said, *words)

    @property
    def known(self) -> Flags:
        return ~np.isnan(self.specified)

    def insist(self) -> Self:
        """Ask for what is missing if no batch at all can be judged."""
        if len(self.problem) and not self.known.any():
            raise InputError(NO_SPECIMEN if NO_SPECIMEN in self.problem else self.problem[0])
        return self

    def unjudged(self) -> list[Note]:
        """What is missing, for the batches that get no advice."""
        text, total = "No advice for {count:,} of {total:,} batches. {why}", len(self.age)
        commonest = Counter(self.problem[~self.known]).most_common(5)
        return [Note(text, count=count, total=total, why=why) for why, count in commonest]


def results_at(register: Register, ages: Floats, rules: Rules) -> tuple[Floats, Floats]:
    """Each batch's `measured_at` its entry in `ages`, within the rules' tolerance."""
    return measured_at(register, np.arange(len(ages)), ages, 1 + rules.results["age_tolerance"])


def day_of(date: Any) -> float:
    """A date that a user gave, as whole days since 1970."""
    with suppress(TypeError, ValueError):
        if not np.isnat(day := np.datetime64(date, "D")):
            return float(day.astype(float))
    raise InputError(f"'{date}' is not a date. Write it like 2025-03-31.")


def dates_of(days: Floats) -> np.ndarray:
    """The inverse of `Register.cast_days`."""
    return np.asarray(days, dtype=float).astype("datetime64[D]").astype("datetime64[s]")


def _require(
    typed: str, specimen: str, *, asked: Specification, notes: list[str]
) -> tuple[object, ...]:
    """Specified strength, individual limit, class, shape, standard and problem; adds to `notes`."""
    shape, figure = shape_of(specimen or asked.specimen or ""), asked.required_mpa
    if not (grade := find_grade(typed) if figure is None else Grade("", figure, figure)):
        problem = f"'{typed}' is not a strength class. Write it like C30/37 or 4000 psi."
        return np.nan, np.nan, typed, shape, "", problem if typed else NO_STRENGTH
    sides = re.fullmatch(r"cylinder ([\d.]+)x([\d.]+)", specimen)
    short = sides and float(sides[2]) < MIN_SLENDERNESS * float(sides[1])
    unsettled = not (shape or grade.shape) and grade.cube_mpa != grade.cylinder_mpa
    if problem := SHORT if short else CORES if shape == "core" else NO_SPECIMEN * unsettled:
        return np.nan, np.nan, grade.name, shape, "", problem
    specified = _figure(grade, shape, STANDARDS[asked.standard or "en206"].shape, notes)
    standard = standard_for(asked.standard or grade.standard, specified, asked.rules)
    if specimen == "cube 100" and (share := standard.limits.get("small_cube_share")):
        notes.append(f"A 100 mm cube counts for {share:.0%}, so its figures are raised to match.")
        specified /= share
    limit = standard.individual_limit(specified)
    return specified, limit, grade.name, shape or grade.shape, standard.key, ""


def _figure(grade: Grade, shape: str, standards_shape: str, notes: list[str]) -> float:
    """The grade's figure on this shape. The chosen standard settles an ambiguous grade."""
    own = standards_shape if grade.ambiguous else grade.shape
    if grade.ambiguous and not own:
        text = "{name} may mean cubes or cylinders. It is asked of those tested, by EN 206."
        remedy = "If that is wrong, write both figures, as in C30/37, or give {option}."
        notes.append(Note(text, remedy=remedy, name=grade.name, option=Option("standard")))
    elif own and not shape:
        notes.append(f"{grade.name} is specified on {own}s, so the results are taken as such.")
    elif own and shape != own:
        how = f"Its figure for {shape}s is interpolated between the classes of EN 206."
        notes.append(f"{grade.name} is specified on {own}s. {how}")
        if grade.ambiguous:
            return grade.cylinder_mpa if own == "cube" else cube_equivalent(grade.cube_mpa)
    return grade.on(shape)
