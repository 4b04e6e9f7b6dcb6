"""Where the data supports a design and where trials may go, as linear limits.

A range for each material is not enough: it would allow the least water of any mix with the least
superplasticiser of any other. So ratios are held to their tested ranges too, and so are the sum
and the difference of each pair of materials, which cut the empty corners off every scatter plot.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from curecast.arrays import Floats
from curecast.design.brief import plant_for, pose
from curecast.design.limits import AGGREGATE, BINDER, Limit, in_roles, limit_on, quantity_name
from curecast.design.materials import Figures, material_name
from curecast.design.plant import MIN_RECIPES, ORDINARY, Plant
from curecast.design.problem import Problem
from curecast.design.properties import SLUMP, PropertyLimit
from curecast.design.requirements import MixRequirements
from curecast.design.workability import WATER_WORTH
from curecast.errors import InputError
from curecast.notes import Note, Option
from curecast.register.columns import MATERIALS
from curecast.register.register import Register

PAIR = "pair"
"""The origin of a limit on two materials together."""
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
_RATIOS = ("binder", "water_binder_ratio", "sand_ratio", "additions_share")
# The narrowest range, as a share of its middle. A series that holds its aggregate or a ratio
# constant must still leave room to fill the cubic metre in whole kilograms.
_NARROWEST_AGGREGATE, _NARROWEST_RATIO = 0.08, 0.008
_PAIR_SLACK, _MIN_WATER_KG = 0.02, 20


def tested_limits(plant: Plant, reach: float, new: Sequence[str] = ()) -> list[Limit]:
    """Limits round the tested recipes, each moved out by `reach` times its range.

    A `new` material counts as the tested one that it stands in for.
    """
    roles, tested, counted, limits = plant.roles, plant.tested, _as_tested(plant, new).T, []
    # The tested recipes again, with their aggregates adjusted a little towards a full cubic metre.
    stone, most = tested * in_roles(roles, *AGGREGATE), _NARROWEST_AGGREGATE / 2
    change = (plant.room - tested @ plant.litres) / np.maximum(stone @ plant.litres, 1e-9)
    both = np.vstack([tested, tested + stone * np.clip(change, -most, most)[:, None]])
    shares = [f"{name}_share" for name, role in roles.items() if role in ("addition", "admixture")]
    for name in (it for it in (*roles, *_RATIOS, *shares) if it.removesuffix("_share") not in new):
        measure, recipes, narrowest = limit_on(name, roles), both, _NARROWEST_RATIO
        if name in roles:
            recipes, narrowest = tested, _NARROWEST_AGGREGATE * (roles[name] in AGGREGATE)
        low, high = np.quantile(measure.of(recipes), [0, 1])
        room = (narrowest * (high + low) / 2 - (high - low)) / 2
        below, above = max(reach * min(high - low, low), room), max(reach * (high - low), room)
        bottom = None if measure.bottom is None else measure.bottom @ counted
        limits.append(
            Limit(measure.words, measure.top @ counted, bottom, low - below, high + above)
        )
    for (one, other), sign in product(_pairs(plant), (1, -1)):
        weights, words = one.top + sign * other.top, f"{one.words} for its {other.words}"
        low, high = np.quantile(both @ weights, [0, 1])
        slack = _PAIR_SLACK + reach * (high - low)
        limits.append(Limit(words, weights @ counted, None, low - slack, high + slack, PAIR))
    return limits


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
        problem = problem if narrower.region.is_empty else narrower
    if "water" in varied and all(it.column not in (SLUMP, "flow_mm") for it in problem.properties):
        problem = replace(problem, properties=(*problem.properties, PLACEABLE))
    return problem, new


def _usual_limit(plant: Plant, name: str, varied: Collection[str]) -> Limit:
    """The usual range of a material or a ratio, with its name as the origin."""
    if name in _USUAL:
        return limit_on(name, plant.roles, *_USUAL[name], name)
    if old := _stand_in(plant, name, varied):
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
    bulk = {name for name, role in plant.roles.items() if role not in ("addition", "admixture")}
    return near and bulk == {*ORDINARY}


def _stand_in(plant: Plant, name: str, new: Collection[str]) -> str | None:
    """What a new material replaces: cement for an addition, else the commonest of its role."""
    role = "cement" if plant.roles[name] == "addition" else plant.roles[name]
    mass = dict(zip(plant.names, plant.tested.sum(axis=0), strict=True))
    alike = [old for old, its in plant.roles.items() if its == role and old not in new]
    return max(alike, key=mass.__getitem__) if alike and role in ("cement", *AGGREGATE) else None


def _as_tested(plant: Plant, new: Sequence[str]) -> Floats:
    """The matrix that turns each new material of a recipe into the one that it stands in for."""
    matrix, at = np.diag([float(name not in new) for name in plant.names]), plant.names.index
    dosed = plant.typical @ np.isin(plant.names, "superplasticiser") > 0
    fluid = "superplasticiser" if dosed else "water"
    for name in new:
        if old := _stand_in(plant, name, new):
            # A thirsty powder uses up some of the superplasticiser, or else of the water.
            thirst = min(WATER_WORTH.get(name, 0), 0) * ("superplasticiser" not in new)
            matrix[at(name), [at(old), at(fluid)]] = 1, thirst / WATER_WORTH[fluid]
    return matrix


def _pairs(plant: Plant) -> list[tuple[Limit, Limit]]:
    """Pairs of things that vary, each weighted to have a range of 1.

    Besides each two materials, w/b pairs with each admixture: a dry mix needs its dose. It enters
    as the water beyond the usual w/b, which is linear.
    """
    tested, roles, axes = plant.tested, plant.roles, {}
    for name, unit, amounts in zip(roles, np.eye(len(roles)), tested.T, strict=True):
        if (span := np.ptp(amounts)) > 0.02 * amounts.max():
            axes[name] = Limit(name.replace("_", " "), unit / span)
    pairs = list(combinations(axes.values(), 2))
    usual = np.median(limit_on("water_binder_ratio", roles).of(tested))
    spare = in_roles(roles, "water") - usual * in_roles(roles, *BINDER)
    if (span := np.ptp(tested @ spare)) > _MIN_WATER_KG:
        pairs += [(Limit("w/b", spare / span), axes[m]) for m in axes if roles[m] == "admixture"]
    return pairs
