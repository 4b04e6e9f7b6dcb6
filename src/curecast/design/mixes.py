"""The best recipe for a specification, real alternatives to it, and the front over strength."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from curecast import progress
from curecast.arrays import Flags, Floats
from curecast.design.brief import PAIR
from curecast.design.conflicts import highest, impossible
from curecast.design.limits import BINDER, in_roles
from curecast.design.materials import with_cement
from curecast.design.plant import SAME_AIR_PCT, Plant
from curecast.design.problem import Problem, Strength
from curecast.design.properties import SLUMP
from curecast.design.proposals import Proposals, early_age, recipe_table
from curecast.design.search import FULL_EFFORT, Measure, Region, least_of
from curecast.model.envelope import Envelope
from curecast.notes import Note, Option
from curecast.register.schema import Column

DIFFERENT_KG = 45.0
"""The distance between two recipes' binders and water at which they count as different.

Half of it is enough for a recipe that is the best at something.
"""
EXTRA_CARBON = 0.25
"""The share more carbon than the best recipe's that the earliest strength may have."""
_SAVINGS = ("saving_co2_kg_m3", "saving_cost", "saving_pct")
_LEVELS, _NEAR_EDGE, _MAX_EDGES = 9, 0.01, 3
# How far from the exact optimum to round, in weighing steps. The wider are tried if none is found.
_SPREADS = (2, 4, 15)


def designs(problem: Problem, n: int | None, baseline: int | None) -> Proposals:
    """`n` choices, or with None the front. Savings are against the batch at `baseline`, if any."""
    plant, notes = problem.plant, list[str]()
    slump = next((it for it in problem.properties if it.column == SLUMP and not it.trimmed), None)
    # Slump scatters widely, and a plant that has an admixture puts it right with that.
    if slump and "admixture" in map(plant.roles.get, problem.usable) and not problem.can_be_met():
        problem = problem.changed({slump: slump.as_target()})
        notes.append(Note("No recipe is sure enough of {it} as batched.", it=slump.text))
    if problem.region.is_empty:
        raise impossible(problem)
    if n is None:
        problem, table = _front(problem, baseline)
    else:
        names, amounts = _choices(problem, n, today := _baseline(problem, baseline))
        table = _described(problem, amounts, today).assign(choice=names)
    ages, batches = problem.ages, plant.batches(table[plant.names].to_numpy())
    rows = np.repeat(np.arange(len(table)), len(ages))
    outside = Envelope.of(plant.register).outside_at(batches, rows, np.tile(ages, len(table)))
    for what in [*filter(None, dict.fromkeys(outside))][:2]:
        notes.append(Note("Outside the register's results: {what}.", what=what))
    if n and (table["baseline"] == "").all():
        text = "No tested mix meets the same requirements. For a saving, name one: {by}."
        notes.append(Note(text, by=Option("baseline", "MIX")))
    best = table.head(1) if n else table.groupby("required_mpa")[["baseline", "saving_pct"]].max()
    if baseline is None and len(unbeaten := best["baseline"][best["saving_pct"] < 0].unique()):
        notes.append(
            f"No new recipe beats the tested {' or '.join(unbeaten)}, which needs less margin for "
            "having been made. Prefer it, if it fills a cubic metre."
        )
    if n and (edge := table["edge"].iloc[0]):
        notes.append(
            f"The best recipe is at the edge of the tested range ({edge}). "
            "A better one may lie beyond it, where suggested trials can go."
        )
    notes.append("These are forecasts. Confirm a recipe with a trial batch before it is used.")
    return Proposals.of(table, problem, "D", notes)


def optimum(problem: Problem, region: Region, effort: int, *measures: Measure) -> Floats | None:
    """The best weighable recipe by the `Problem.score` of these measures, if there is one.

    It is the best of a cloud of roundings about the exact optimum, drawn a little into the region.
    """
    if (exact := region.best(score := problem.score(*measures), effort)) is None:
        return None
    rng, count, steps = region.rng, 100 * effort, np.minimum(region.spans / 100, 1)
    for spread in _SPREADS:
        inward, aside = spread * rng.random((2, 10 * count, 1)) ** 2
        cloud = exact + 0.01 * inward * (rng.choice(region.population, 10 * count) - exact)
        cloud = problem.weighable(cloud + aside * steps * rng.normal(size=cloud.shape))
        if (best := least_of(score, rng.permutation(cloud)[:count])) is not None:
            return best
    # At the tip of an island of passing recipes, no rounding passes.
    way = exact + rng.random((10 * count, 1)) * (region.safest(problem.margins) - exact)
    return least_of(score, problem.weighable(np.vstack([way, region.population])))


def _choices(problem: Problem, count: int, today: int | None) -> tuple[list[str], Floats]:
    """The best recipe and up to `count` − 1 that are best at something else, with what that is."""
    plant, region = problem.plant, problem.region
    if (best := optimum(problem, region, FULL_EFFORT, problem.loss)) is None:
        raise impossible(problem)
    found, weights = [best], in_roles(plant.roles, *BINDER, "water") / DIFFERENT_KG

    def gap(amounts: Floats, others: Any = found) -> Floats:
        return cdist(amounts * weights, others * weights).min(axis=1)

    # What else a user might want, most useful first: a loss, and any further limit.
    main = f"{'most' if problem.wanted.maximise else 'least'} {Column.of(problem.aim).label}"
    aims: dict[str, list[Measure]] = {"least carbon": [plant.carbon], "least cost": [plant.cost]}
    for name in (main, "least cost" if problem.unpriced else ""):
        aims.pop(name, None)
    if today is not None:
        # With half of the best recipe's saving, or today's mix would often be its own nearest.
        now, least = problem.loss(np.vstack([usual := _recipe(plant, today), best]))
        goal, span = least + max((now - least) / 2, 0.05 * abs(least)), abs(least) / 10 or 1.0
        aims["nearest to today's mix"] = [
            lambda x: gap(x, usual) ** 2,
            lambda x: (goal - problem.loss(x)) / span,
        ]
    leanest, early = max(plant.carbon(best[None])[0], 1.0), early_age(plant)
    aims["earliest strength"] = [
        lambda x: -problem.forecast(x, early).mean[:, 0],
        lambda x: 10 * (1 + EXTRA_CARBON - plant.carbon(x) / leanest),
    ]
    different: list[Measure] = [problem.loss, lambda x: gap(x) - 1]
    sought: dict[str, list[Measure]] = {main: [problem.loss]}
    for name, measures in [*aims.items(), *[("", different)] * count]:
        if len(found) == count:
            break
        effort = FULL_EFFORT if name.startswith("least") else 1
        if (recipe := optimum(problem, region, effort, *measures)) is None and not name:
            break
        sought |= {name: measures} if name else {}
        if recipe is not None and gap(recipe[None]) >= 0.5:
            found.append(recipe)
    # A search for one thing may find the best of another, so the names are given out last.
    recipes = np.array(found)[np.argsort(problem.loss(np.array(found)), kind="stable")]
    winners = {name: least_of(problem.score(*its), recipes) for name, its in sought.items()}
    won = ([name for name in winners if np.all(winners[name] == row)] for row in recipes)
    return [", ".join(names) or "different" for names in won], recipes


def _front(problem: Problem, baseline: int | None) -> tuple[Problem, pd.DataFrame]:
    """The last level's problem, and recipes that no other beats on strength, carbon and cost."""
    plant, age, region = problem.plant, problem.wanted.age, problem.region
    asked = [it for it in problem.strengths if it.age == age and not it.chance]
    others = tuple(it for it in problem.strengths if it not in asked)
    # Round strengths, from about the weakest recipe's to the most that can be met.
    weakest = 0.7 * np.quantile(problem.forecast(region.population, age).mean, 0.01)
    level = replace(problem, strengths=(*others, top := Strength(age, np.inf)))
    most = 0.99 * highest(level, top)
    levels = np.linspace(np.fmin(weakest, 0.8 * most), most, _LEVELS)
    step = Column.of("strength_mpa", "us").unit.to_si(100) if problem.wanted.units == "us" else 1
    rounded = {*np.floor(levels / step) * step, *(it.mpa for it in asked)}
    strengths, parts = sorted(mpa for mpa in rounded if 0 < mpa <= most), []

    def blend(amounts: Floats) -> Floats:
        """Carbon and cost in one loss, each measured by how much it varies."""
        parts = (f(amounts) / (f(region.population).std() or 1) for f in (plant.carbon, plant.cost))
        return np.add(*parts)

    losses = [plant.carbon] if problem.unpriced else [plant.carbon, plant.cost, blend]
    for mpa in progress.track(strengths, "Tracing the front", len(strengths)):
        level = replace(problem, strengths=(*others, Strength(age, mpa)))
        tried = [optimum(level, region, FULL_EFFORT if f is losses[0] else 1, f) for f in losses]
        if found := [recipe for recipe in tried if recipe is not None]:
            amounts = region.leaders(np.array(found), plant.carbon(np.array(found)), len(found))
            parts.append(_described(level, amounts, _baseline(level, baseline)))
            parts[-1].insert(0, "required_mpa", float(mpa))
    if not parts:
        raise impossible(replace(problem, strengths=others))
    table = pd.concat(parts)
    aims = [-table["required_mpa"], table["co2_kg_m3"], *[table["cost"]] * (not problem.unpriced)]
    return level, table[undominated(np.column_stack(aims))]


def undominated(losses: Floats) -> Flags:
    """Which rows have no other that is as low in every column. Of equal rows, the first stays."""
    as_good = (losses[:, None] <= losses[None]).all(axis=2)
    return ~(as_good & (~as_good.T | np.tri(len(losses), k=-1, dtype=bool).T)).any(axis=0)


def _baseline(problem: Problem, named: int | None) -> int | None:
    """The row of today's mix: the one `named`, or else the best tested one that would do."""
    if named is not None or problem.plant.air_pct > problem.plant.usual_air_pct + SAME_AIR_PCT:
        return named
    at = problem.best_tested(problem.passes)
    return None if at is None else problem.plant.rows[at]


def _described(problem: Problem, amounts: Floats, row: int | None) -> pd.DataFrame:
    """The recipes' table, with what each saves on the batch at `row`."""
    plant, labels = problem.plant, problem.plant.register.labels
    table = recipe_table(problem, amounts).assign(baseline="", **dict.fromkeys(_SAVINGS, np.nan))
    if row is not None:
        old = _recipe(plant, row)
        table["baseline"] = labels("mix_code")[row] or labels("batch")[row]
        # The baseline may be of another type of cement.
        then = replace(plant, materials=with_cement(plant.materials, labels("cement_type")[row]))
        before = replace(problem, plant=then).loss(old)[0]
        table["saving_co2_kg_m3"] = then.carbon(old) - plant.carbon(amounts)
        table["saving_cost"] = plant.cost(old) - plant.cost(amounts)
        table["saving_pct"] = 100 * (before - problem.loss(amounts)) / (abs(before) or np.nan)
    return table.assign(edge=_edges(problem, amounts))


def _recipe(plant: Plant, row: int) -> Floats:
    return np.nan_to_num(plant.recipes_in(plant.register)[[row]])


def _edges(problem: Problem, amounts: Floats) -> list[str]:
    """For each recipe, the edges of the tested range that hold it back; "" if it is inside."""
    touched: list[dict[str, bool]] = [{} for _ in amounts]
    for it in problem.support:
        near, values = _NEAR_EDGE * np.ptp(it.of(problem.plant.tested)), it.of(amounts)
        # Using none of a material is no limit of the data, and nor is a constant.
        least = (values < it.low + near) & (it.low > 0 or it.origin == PAIR)
        for row in np.flatnonzero((least | (values > it.high - near)) & (near > 1e-8)):
            # Limits on a pair of materials are harder to act on, so they show only if none else do.
            if it.origin != PAIR or all(touched[row].values()):
                touched[row][f"{'least' if least[row] else 'most'} {it.words}"] = it.origin == PAIR
    return ["; ".join([*edges][:_MAX_EDGES]) for edges in touched]
