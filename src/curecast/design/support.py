"""Where the data supports a design, as linear limits.

A range for each material is not enough: it would allow the least water of any mix with the least
superplasticiser of any other. So ratios are held to their tested ranges too, and so are the sum
and the difference of each pair of materials, which cut the empty corners off every scatter plot.
"""

from collections.abc import Collection, Sequence
from itertools import combinations, product

import numpy as np

from curecast.arrays import Floats
from curecast.design.limits import AGGREGATE, BINDER, Limit, in_roles, limit_on
from curecast.design.plant import Plant
from curecast.design.workability import WATER_WORTH

PAIR = "pair"
"""The origin of a limit on two materials together."""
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
        low, high = (
            low - max(reach * min(high - low, low), room),
            high + max(reach * (high - low), room),
        )
        bottom = None if measure.bottom is None else measure.bottom @ counted
        limits.append(Limit(measure.words, measure.top @ counted, bottom, low, high))
    for (one, other), sign in product(_pairs(plant), (1, -1)):
        weights, words = one.top + sign * other.top, f"{one.words} for its {other.words}"
        low, high = np.quantile(both @ weights, [0, 1])
        slack = _PAIR_SLACK + reach * (high - low)
        limits.append(Limit(words, weights @ counted, None, low - slack, high + slack, PAIR))
    return limits


def stand_in(plant: Plant, name: str, new: Collection[str]) -> str | None:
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
        if old := stand_in(plant, name, new):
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
