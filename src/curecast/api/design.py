"""Design a mix, and choose the next trials."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from curecast.design.brief import fitted, plant_for, pose, tested_limits, with_baseline
from curecast.design.materials import MaterialsLike, read_figures
from curecast.design.mixes import designs
from curecast.design.plant import MIN_RECIPES, NO_BATCHES
from curecast.design.proposals import Proposals
from curecast.design.requirements import MixRequirements
from curecast.design.trials import next_trials, trial_problem
from curecast.errors import InputError
from curecast.notes import Note, Option
from curecast.reader.reading import RegisterLike, read
from curecast.register.columns import MATERIALS

MAX_ROWS = 50


def design_mixes(
    register: RegisterLike,
    specification: str | os.PathLike[str] | MixRequirements | None = None,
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
        specification: A TOML file of requirements, or the requirements themselves.
        materials: A table of densities, carbon factors and prices, over the default set.
        model: The default model, already fitted to this register.
        n: How many recipes to give: the best, and then those best at something else.
        baseline: The mix code or batch to replace: its plant and exposure class hold, and savings
            are against it. Without one, they are against the best tested mix that would do.
        pareto: Give the trade-off between strength, carbon and cost instead.
        requirements: The fields of `MixRequirements`, such as `required=40`, `slump="S3"` or
            `bounds={"rcpt": (None, 1000)}`. With `units="us"`, they and the result are in US units.

    Raises:
        InputError: If nothing meets the specification. It names the requirements that conflict.
    """
    wanted, known = _checked(specification, requirements, n), read(register)
    figures, row, notes = read_figures(materials), None, list[str]()
    if baseline is not None:
        wanted, row, notes = with_baseline(wanted, known, str(baseline))
    if len((plant := plant_for(wanted, known, figures)).rows) < MIN_RECIPES:
        raise InputError(
            f"Designing needs results from at least {MIN_RECIPES} different recipes, "
            "each with its binder and water in kg/m³ and no amount blank; there are "
            f"{len(plant.rows)}. Add the recipes, or ask for trials to be suggested."
        )
    if unused := [name for name in figures if name not in (*MATERIALS, *plant.names)]:
        notes.append(f"Your materials include {', '.join(unused)}, which the register has not.")
    problem = pose(wanted, plant, tested_limits(plant, wanted.reach or 0.0))
    if not (pareto or problem.strengths or problem.aim == "strength"):
        mpa, grade = Option("required", 40), Option("strength_class", "C30/37")
        raise InputError(Note("Say what strength is needed: {a}, or {b}.", a=mpa, b=grade))
    problem = fitted(replace(problem, notes=(*notes, *problem.notes), seed=seed), model)
    found = designs(problem, None if pareto else n, row)
    return found.in_units(requirements.get("units") or "si")


def suggest_trials(
    register: RegisterLike | None,
    specification: str | os.PathLike[str] | MixRequirements | None = None,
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
        mixer_litres: The volume of a trial batch, to give the weight of each material in it.
        new: Materials with no results yet. The trials are then a first series, with a control.

    The other arguments are those of `design_mixes`.
    """
    wanted = _checked(specification, requirements, n)
    if mixer_litres is not None and not 0.1 <= mixer_litres <= 20_000:
        raise InputError(f"The mixer holds from 0.1 to 20,000 litres, not {mixer_litres:g}.")
    known = NO_BATCHES if register is None else read(register)
    asked = [new] if isinstance(new, str) else new
    problem, untried = trial_problem(known, wanted, read_figures(materials), asked)
    found = next_trials(replace(problem, seed=seed), untried, model, n, mixer_litres)
    return found.in_units(requirements.get("units") or "si")


def _checked(specification: Any, requirements: dict[str, Any], n: int) -> MixRequirements:
    if not 1 <= n <= MAX_ROWS:
        raise InputError(f"Ask for 1 to {MAX_ROWS} mixes, not {n}.")
    if isinstance(specification, MixRequirements) and requirements.keys() <= {"units"}:
        return specification
    return MixRequirements.of(specification, **requirements)
