"""Where trials may go, and the first ones with a material that has no results."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from curecast.arrays import Floats
from curecast.design.brief import plant_for, pose
from curecast.design.limits import AGGREGATE, Limit, limit_on, quantity_name
from curecast.design.materials import Figures, material_name
from curecast.design.plant import MIN_RECIPES, ORDINARY, Plant
from curecast.design.problem import Problem, Strength
from curecast.design.properties import SLUMP, PropertyLimit
from curecast.design.requirements import MixRequirements
from curecast.design.support import stand_in, tested_limits
from curecast.errors import InputError
from curecast.notes import Note, Option
from curecast.register.columns import MATERIALS
from curecast.register.register import Register

TRIAL_REACH = 0.1
"""How far beyond the tested range a trial may go by default, as a share of that range."""
FIRST_SERIES = 12
"""With fewer tested recipes, trials of ordinary concrete range as widely as the first ones."""
PLACEABLE = PropertyLimit(SLUMP, 60.0, 200.0)
_USUAL = {"water": (150, 200), "water_binder_ratio": (0.35, 0.62), "sand_ratio": (0.38, 0.48)}
# How much of the material that it stands in for a new one replaces, by its name or else its role.
_REPLACES = {
    "slag": (0.2, 0.7),
    "silica_fume": (0.03, 0.12),
    "metakaolin": (0.05, 0.25),
    "limestone_filler": (0.05, 0.25),
    "addition": (0.05, 0.4),
    "cement": (0.2, 1.0),
    "fine": (0.1, 1.0),
    "coarse": (0.1, 1.0),
}
_ADMIXTURE_DOSE = (0.001, 0.02)
_CANDIDATES, _NEW_WEIGHT = 3000, 2.0


def trial_problem(
    register: Register, wanted: MixRequirements, figures: Figures, asked: Sequence[str]
) -> tuple[Problem, list[str]]:
    """The problem that trials are chosen in, and its materials that have no result yet.

    Those are the ones `asked` for by name, given a least amount, in batches still curing, or of the
    user's own in the materials file.
    """
    tested, banned = register.latest_ages() > 0, [*map(material_name, wanted.unavailable)]
    used = [name for name in register.materials if (register.numbers(name) > 0).any()]
    # What has a limit at each end: slag, for `slag_share` and `slag/cement` too.
    ends = [(re.sub("/.*|_share$", "", quantity_name(it[1])), *it[2:]) for it in wanted.ranges()]
    least = [m for m, low, _ in ends if low >= 0 and m in (*MATERIALS, *register.materials)]
    named = [*map(material_name, asked), *(m for m in figures if m not in MATERIALS), *least, *used]
    allowed = [name for name in dict.fromkeys(named) if name not in banned]
    varied = new = [name for name in allowed if not (register.numbers(name)[tested] > 0).any()]
    plant = plant_for(wanted, register, figures, new)
    early = len(plant.rows) < MIN_RECIPES
    if early or (len(plant.rows) < FIRST_SERIES and wanted.reach is None and _ordinary(plant)):
        dosed = dict.fromkeys([*allowed, *["superplasticiser"] * early])
        varied = [name for name in dosed if name not in (*ORDINARY, *banned)]
        plant = plant_for(wanted, register, figures, [*ORDINARY, *varied])
        idle = [name for name in plant.names if name not in (*ORDINARY, *varied)]
        support = [limit_on(name, plant.roles, 0, 0) for name in idle]
        new, varied = [name for name in new if name in varied], [*varied, *_USUAL]
    else:
        support = tested_limits(plant, TRIAL_REACH if wanted.reach is None else wanted.reach, new)
    problem = pose(wanted, plant, support, trials=True)
    capped = [name for name, _, high in ends if high < np.inf]
    for limit in (_usual_limit(plant, name, varied) for name in varied if name not in capped):
        # It stretches to hold the tested recipes, and gives way to the user's own limits.
        held = [limit.low, limit.high, *(() if limit.origin in new else limit.of(plant.tested))]
        limit = replace(limit, low=min(held), high=max(held))
        narrower = replace(problem, support=(*problem.support, limit))
        problem = problem if narrower.region.is_empty() else narrower
    if "water" in varied and all(it.column not in (SLUMP, "flow_mm") for it in problem.properties):
        problem = replace(problem, properties=(*problem.properties, PLACEABLE))
    return problem, new


def first_series(
    problem: Problem, new: list[str], under_way: Floats, count: int
) -> tuple[list[str], Floats]:
    """Up to `count` recipes, and what each is for: a control, and others far from each other.

    Each takes its own slice of the first new material's range, as in a Latin hypercube.
    """
    plant, pool = problem.plant, problem.weighable(problem.region.sample(_CANDIDATES))
    if not len(pool):
        return [], pool
    # A new admixture that makes every trial placeable belongs in the control too.
    tried, groups = [name for name in new if name != "superplasticiser"] or new, []
    if count > 2 and tried and (under_way @ np.isin(plant.names, tried) > 0).all():
        rest = [limit for limit in problem.support if limit.origin not in tried]
        none = [limit_on(name, plant.roles, 0, 0) for name in tried]
        control = replace(problem, support=(*rest, *none))
        if len(plain := control.weighable(control.region.sample(_CANDIDATES))):
            groups.append(plain[_best_fifth(_merit(problem, plain))])
    names = ["control"] * len(groups) + ["explore"] * (slices := count - len(groups))
    dose, merit = pool[:, plant.names.index([*new, "water"][0])], _merit(problem, pool)
    within = np.digitize(dose, np.linspace(dose.min(), dose.max(), slices + 1)[1:-1])
    for at in range(slices):
        # A slice with no candidate, as when the dose is fixed, may take any.
        own = (within == at) | (at not in within)
        groups.append(pool[own][_best_fifth(merit[own])])
    spans = np.maximum(np.ptp(pool, axis=0), 1e-6)
    weights = np.where(np.isin(plant.names, new), _NEW_WEIGHT, problem.region.importance) / spans
    first = groups[0] * weights
    picked = [groups[0][cdist(first, [first.mean(axis=0)]).argmin()]]
    for group in groups[1:]:
        apart = cdist(group * weights, np.vstack([under_way, *picked]) * weights).min(axis=1)
        picked += [group[apart.argmax()]] * bool(apart.any())
    return names[: len(picked)], np.array(picked)


def _merit(problem: Problem, pool: Floats) -> Floats:
    """Least for a recipe that is lean, sure of its properties and unsure of its strength."""
    aimed = problem.changed({it: it.as_target() for it in problem.properties if it.column == SLUMP})
    each = aimed.judge(problem.plant.batches(pool), trial=True)[1]
    charges = (
        np.abs(z) if isinstance(it, Strength) else -3 * z.clip(max=0) for it, z in each.items()
    )
    return sum(charges, 4e-3 * problem.plant.carbon(pool))


def _best_fifth(merit: Floats) -> np.ndarray:
    return merit <= np.quantile(merit, 0.2)


def _usual_limit(plant: Plant, name: str, varied: Collection[str]) -> Limit:
    """The usual range of a material or a ratio, with its name as the origin."""
    if name in _USUAL:
        return limit_on(name, plant.roles, *_USUAL[name], name)
    if old := stand_in(plant, name, varied):
        ends = _REPLACES.get(name) or _REPLACES[plant.roles[name]]
        return limit_on(f"{name}/{name}+{old}", plant.roles, *ends, name)
    if plant.roles[name] == "admixture":
        return limit_on(f"{name}_share", plant.roles, *_ADMIXTURE_DOSE, name)
    text, bound = "How much {name} should be tried?", Option("bounds", {name: "5:40"})
    raise InputError(Note(text, name=name, remedy="Give a range: {bound}", bound=bound))


def _ordinary(plant: Plant) -> bool:
    """Whether the tested recipes are concrete of usual proportions, and of the usual materials."""
    usual = (limit_on(name, plant.roles, 0.95 * a, 1.05 * b) for name, (a, b) in _USUAL.items())
    near = all(limit.excess(plant.typical[None]) <= 0 for limit in usual)
    bulk = {
        m for m, role in plant.roles.items() if role in (*AGGREGATE, "cement", "fibre", "other")
    }
    return near and bulk == {*ORDINARY} - {"water"}
