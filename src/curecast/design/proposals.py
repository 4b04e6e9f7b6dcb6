"""Designs and trials as a table, with notes on what they assume."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from curecast.analysis import Analysis
from curecast.arrays import Floats
from curecast.design.limits import limit_on
from curecast.design.plant import LOSS_PER_AIR_PCT, Plant
from curecast.design.problem import Problem
from curecast.design.properties import SLUMP, describe
from curecast.notes import Note, Option
from curecast.register.materials import ENTRAPPED_AIR_PCT, Role
from curecast.register.schema import Column


@dataclass(frozen=True, eq=False, repr=False)
class Proposals(Analysis):
    """Recipes to make, one a row, with their materials' roles and the air that they allow for."""

    roles: Mapping[str, Role]
    air_pct: float

    @classmethod
    def of(cls, table: pd.DataFrame, problem: Problem, letter: str, notes: Sequence[str]) -> Self:
        """The rows get names that no batch or mix of the register has yet."""
        plant, table = problem.plant, table.reset_index(drop=True)
        labels = {*plant.register.labels("batch"), *plant.register.labels("mix_code")}
        # A name that the reader had to make unique is the user's own, followed by a date.
        taken = {label.partition(" ")[0].upper() for label in labels}
        free = (f"{letter}{n}" for n in count(1) if f"{letter}{n}" not in taken)
        table.insert(0, "batch", list(islice(free, len(table))))
        said = (*_assumptions(problem), *notes)
        return cls(table, plant.roles, plant.air_pct, notes=said, materials=(*plant.names,))


def recipe_table(problem: Problem, amounts: Floats) -> pd.DataFrame:
    """Conditions, recipes, forecasts, chances and footprints."""
    plant, required, stated = problem.plant, [*problem.ages], problem.wanted.age
    columns: dict[str, Any] = {**plant.conditions, **dict(zip(plant.names, amounts.T, strict=True))}
    columns["water_binder_ratio"] = limit_on("water_binder_ratio", plant.roles).of(amounts).round(3)
    main = stated if stated in required else max(required, default=stated)
    ages = dict.fromkeys([main, *required, *([early_age(plant)] if len(plant.rows) else [])])
    strength = problem.forecast(amounts, *ages)
    for at, age in enumerate(ages):
        # A plain mean_7d_mpa, pasted into a register, would be read as a result.
        pattern = f"forecast_{{}}_{age:g}d_mpa" if at else "{}_mpa"
        columns[pattern.format("mean")] = strength.mean[:, at]
        if not at or age in required:
            columns[pattern.format("lower")] = strength.quantile(0.05)[:, at]
    columns |= {f"expected_{name}": problem.expected(amounts, name) for name in problem.models}
    joint, each = problem.judge(plant.batches(amounts))
    if own := {Column.of(it.column).label: each[it] for it in problem.properties if not it.trimmed}:
        if strengths := [each[it] for it in problem.strengths if not it.of_mean]:
            own["strength"] = np.min(strengths, axis=0)
        columns |= {f"p_meets_{name.replace(' ', '_')}": ndtr(own[name]) for name in own}
    footprint = plant.footprint(amounts).round({"volume_m3": 4})
    return pd.DataFrame(columns).assign(p_meets=np.exp(joint)).join(footprint)


def early_age(plant: Plant) -> float:
    """The earliest age at which the register's batches are commonly tested; 7 days at most."""
    return min(float(np.quantile(plant.register.results["age_days"], 0.05, method="lower")), 7.0)


def _assumptions(problem: Problem) -> Iterator[str]:
    plant = problem.plant
    air = {"air_pct": plant.air_pct} if plant.air_pct > 2 * ENTRAPPED_AIR_PCT else {}
    if assumed := describe({**plant.conditions, **air, **plant.factors}):
        yield Note("For {assumed}.", assumed=assumed, kind="assumed")
    if usual := [name for name in plant.register.covariates if name not in plant.covariates]:
        yield f"Usual values are assumed for {', '.join(usual)}."
    yield from (*(plant.state.notes if plant.state else ()), *problem.notes, *plant.notes)
    if targets := [strength for strength in problem.strengths if strength.of_mean]:
        top = max(targets, key=lambda strength: strength.mpa)
        yield Note("For production to conform, the mean must reach {it}.", it=top.text)
    if "specimen" not in plant.conditions:
        # A class is held to the figure of its own specimen, and a pair of figures to the cube's.
        shapes = {it.grade.shape or "cube" for it in problem.strengths if it.grade}
        text = "The register names no specimen, so its results are taken as of {it}s."
        text += " Nothing is converted." if plant.specimen else " If they are not: {by}."
        for shape in [plant.specimen] if plant.specimen else sorted(shapes):
            other = Option("specimen", "cylinder" if shape == "cube" else "cube")
            yield Note(text, it=shape, by=other)
    if plant.air_pct > plant.usual_air_pct:
        yield (
            f"With {plant.air_pct:g}% air, against {plant.usual_air_pct:g}% in the register, "
            f"strengths are lowered by {1 - plant.air_factor:.0%} "
            f"({LOSS_PER_AIR_PCT:.0%} for each 1%). Find the dose of air entrainer by trial."
        )
    if 0 < len(problem.unpriced) < len(problem.usable):
        yield f"There is no price for {', '.join(problem.unpriced)}, so no cost with them."
    if not (slump := next((it for it in problem.properties if it.column == SLUMP), None)):
        yield "No slump is required, so check that the mix can be placed."
    elif slump.trimmed:
        text = "Recipes aim at {it}, which the chance leaves out."
        yield Note(text, it=slump.text, remedy="Trim it at the mixer with admixture, never water.")
    else:
        remedy = "If you trim it at the mixer, give one figure to aim at, which may save more."
        yield Note("The chance includes {it} as batched.", it=slump.text, remedy=remedy)
    yield from problem.model.notes
