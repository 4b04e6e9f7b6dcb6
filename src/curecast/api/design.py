"""Design a mix, and choose the next trials."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from curecast.design import proposals, starters, support
from curecast.design.brief import Brief, with_baseline
from curecast.design.materials import MaterialsLike, material_name, read_figures
from curecast.design.problem import Problem
from curecast.design.proposals import Proposals
from curecast.design.requirements import MixRequirements
from curecast.errors import InputError
from curecast.notes import Note, Option
from curecast.reader.reading import RegisterLike, read
from curecast.register.columns import MATERIALS
from curecast.register.register import Register

MAX_ROWS = 50
Specified = str | os.PathLike[str] | MixRequirements | None


def design_mixes(
    register: RegisterLike,
    specification: Specified = None,
    *,
    materials: MaterialsLike = None,
    model: Any = None,
    n: int = 5,
    baseline: str | None = None,
    pareto: bool = False,
    seed: int = 0,
    **requirements: Any,
) -> Proposals:
    """The least-carbon (or cheapest) recipes that meet a specification with a stated probability.

    Args:
        register: The batches to learn from: a register, a path or a DataFrame.
        specification: A TOML file of requirements.
        materials: A table of densities, carbon factors and prices, over the default set.
        model: The default model, already fitted to this register.
        n: How many recipes to give: the best, and then those best at something else.
        baseline: The mix code or batch to replace: its plant and exposure class hold, and savings
            are against it. Without one, they are against the best tested mix that would do.
        pareto: Give the trade-off between strength, carbon and cost instead.
        requirements: Such as `required=40`, `probability=0.9`, `strength_class="C30/37"`,
            `slump="S3"`, `exposure=["XC3"]` or `bounds={"rcpt": (None, 1000)}`: the fields of
            `MixRequirements`. With `units="us"`, they and the result are in US units.

    Raises:
        InputError: If nothing meets the specification. It names the requirements that conflict.
    """
    wanted = _wanted(specification, requirements)
    found = designs_in_si(read(register), wanted, materials, model, n, baseline, pareto, seed)
    return found.in_units(requirements.get("units") or "si")


def designs_in_si(
    known: Register,
    wanted: MixRequirements,
    materials: MaterialsLike,
    model: Any,
    n: int,
    baseline: str | None,
    pareto: bool,
    seed: int,
) -> Proposals:
    """`design_mixes` for an interface that converts units itself."""
    _check_count(n)
    figures, row, notes = read_figures(materials), None, list[str]()
    if baseline is not None:
        wanted, row, notes = with_baseline(wanted, known, str(baseline))
    brief = Brief.of(wanted, known)
    plant = brief.plant(known, figures)
    plant.require_recipes()
    if unused := [name for name in figures if name not in (*MATERIALS, *plant.names)]:
        notes.append(f"Your materials include {', '.join(unused)}, which the register has not.")
    brief = replace(brief, notes=(*notes, *brief.notes))
    problem = Problem.of(plant, brief, support.tested_limits(plant, wanted.reach or 0.0))
    if not (pareto or problem.chances.strengths or brief.aim == "strength"):
        mpa, grade = Option("required", 40), Option("strength_class", "C30/37")
        raise InputError(
            Note("Say what strength is needed: {mpa}, or {grade}.", mpa=mpa, grade=grade)
        )
    rng = np.random.default_rng(seed)
    problem = problem.fitted(model).trimmed_if_needed(rng)
    return proposals.designs(problem, None if pareto else n, row, rng)


def suggest_trials(
    register: RegisterLike | None,
    specification: Specified = None,
    *,
    materials: MaterialsLike = None,
    model: Any = None,
    n: int = 6,
    mixer_litres: float | None = None,
    new: Sequence[str] = (),
    seed: int = 0,
    **requirements: Any,
) -> Proposals:
    """Trial mixes that best advance a specification, as rows for the register.

    Args:
        register: The batches so far, finished and still curing. None if there are none.
        n: How many trials.
        mixer_litres: The volume of a trial batch, to give the weight of each material in it.
        new: Materials to try that have no results yet. The trials are then a first series, with
            a control.

    The other arguments are those of `design_mixes`.
    """
    wanted = _wanted(specification, requirements)
    known = None if register is None else read(register)
    found = trials_in_si(known, wanted, materials, model, n, mixer_litres, new, seed)
    return found.in_units(requirements.get("units") or "si")


def trials_in_si(
    register: Register | None,
    wanted: MixRequirements,
    materials: MaterialsLike,
    model: Any,
    n: int,
    mixer_litres: float | None,
    new: Sequence[str],
    seed: int,
) -> Proposals:
    """`suggest_trials` for an interface that converts units itself."""
    _check_count(n)
    if mixer_litres is not None and not 0.1 <= mixer_litres <= 20_000:
        raise InputError(f"The mixer holds from 0.1 to 20,000 litres, not {mixer_litres:g}.")
    figures = read_figures(materials)
    known = Register.untested(pd.DataFrame(), {}) if register is None else register
    asked = [material_name(name) for name in ([new] if isinstance(new, str) else new)]
    brief = Brief.of(wanted, known, [*asked, *figures], trials=True)
    problem, untried = starters.trial_problem(known, brief, figures, asked, model)
    return proposals.next_trials(problem, untried, n, mixer_litres, np.random.default_rng(seed))


def _check_count(n: int) -> None:
    if not 1 <= n <= MAX_ROWS:
        raise InputError(f"Ask for 1 to {MAX_ROWS} mixes, not {n}.")


def _wanted(specification: Specified, requirements: dict[str, Any]) -> MixRequirements:
    if isinstance(specification, MixRequirements):
        return specification
    return MixRequirements.of(specification, **requirements)
