"""The next trial mixes: those that together promise the greatest saving on the best so far.

The saving of a set of trials is that of the best one to succeed. Trials are added one at a time,
each for what it adds to that saving over simulated outcomes of the earlier ones and of the batches
still curing. A mix like one already under way adds little, so the set spreads out by itself.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from curecast.arrays import Flags, Floats, Ints
from curecast.design.brief import fitted
from curecast.design.conflicts import impossible
from curecast.design.limits import limit_on
from curecast.design.materials import material_name
from curecast.design.problem import Problem, Strength, as_deviate
from curecast.design.properties import SLUMP
from curecast.design.proposals import Proposals, recipe_table
from curecast.design.search import APART
from curecast.design.workability import SlumpRule
from curecast.notes import Note, Option
from curecast.register.pending import pending_batches
from curecast.register.register import Register

WORTH_A_TRIAL = 0.005
"""The least expected saving, as a share, for which one more trial is worth casting."""
ENOUGH_SLUMPS = 25
_GENERATIONS, _OUTCOMES, _POOL, _MAX_CURING, _SAME_KG = 8, 256, 400, 60, 1.0
_CANDIDATES, _NEW_WEIGHT = 3000, 2.0


def next_trials(
    problem: Problem, new: list[str], model: Any, n: int, litres: float | None
) -> Proposals:
    """`n` trials, with the weights for a batch of so many `litres`."""
    plant, notes = problem.plant, list[str]()
    tested, rule = plant.register.select(plant.rows), {}
    if len(tested) and not problem.strengths:
        results = tested.results.groupby("age_days")["strength_mpa"].median()
        age = min(results.index, key=lambda age: abs(age - problem.wanted.age))
        problem = replace(problem, strengths=(aim := Strength(age, max(round(results[age]), 1)),))
        notes.append(Note("No strength is required, so the aim is the median: {it}.", it=aim.text))
    few = new or np.isfinite(plant.register.numbers(SLUMP)).sum() < ENOUGH_SLUMPS
    if few and any(limit.column == SLUMP for limit in problem.properties):
        rule[SLUMP] = SlumpRule(tested, plant.names)
    problem = fitted(problem, model, **rule)
    under_way = _curing(problem)
    if new or not len(tested):
        problem = replace(problem, caution=0.0)  # No search picks these.
        names, amounts = _first_series(problem, new, plant.recipes_in(under_way), n)
        untried = " or ".join(new).replace("_", " ") or "any mix"
        notes.append(f"With no results for {untried}, trials span its range.")
    else:
        amounts, saving = _most_promising(problem, n)
        names = ["improve"] * len(amounts)
        notes.append("Trials are bold on purpose. Their chances have a design's safety margin.")
        if not np.isnan(saving):
            text = "Together, these trials should better the best tested mix by about {share:.0%}."
            done = bool(saving < WORTH_A_TRIAL * len(amounts) ** 0.5)
            text += " More trials are no longer worth their cost: design the mix." * done
            notes.append(Note(text, share=saving, kind="enough trials" if done else "saving"))
    if not names:
        raise impossible(replace(problem, strengths=(), properties=()))
    table = recipe_table(problem, amounts).assign(choice=names)
    if litres is not None:
        weights = (table[plant.names] * litres / 1000).round(4)
        table = table.join(weights.add_prefix("weigh_").add_suffix("_kg"))
        notes.append("Weights are for free water and saturated surface-dry aggregate.")
    if waiting := len(under_way):
        notes.append(f"Allowed for {waiting} batch{'es' * (waiting > 1)} still curing.")
    known = [*problem.usable, *map(material_name, problem.wanted.unavailable)]
    if idle := [name for name in plant.names if name not in known]:
        text = "There are no results with {idle}. To try one: {by}"
        notes.append(Note(text, idle=idle, by=Option("new", idle[0])))
    if len(table) < n:
        notes.append(f"The limits leave room for only {len(table)} different trials.")
    return Proposals.of(table, problem, "T", notes)


def _first_series(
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
            groups.append(_best_fifth(problem, plain))
    names = ["control"] * len(groups) + ["explore"] * (slices := count - len(groups))
    dose = pool[:, plant.names.index([*new, "water"][0])]
    within = np.digitize(dose, np.linspace(dose.min(), dose.max(), slices + 1)[1:-1])
    # A slice with no candidate, as when the dose is fixed, may take any.
    groups += [_best_fifth(problem, pool[(within == i) | (i not in within)]) for i in range(slices)]
    spans = np.maximum(np.ptp(pool, axis=0), 1e-6)
    weights = np.where(np.isin(plant.names, new), _NEW_WEIGHT, problem.region.importance) / spans
    # A control is a middling mix. Without one, the series starts from its most promising.
    middling = cdist(groups[0] * weights, [groups[0].mean(axis=0) * weights]).argmin()
    picked = [groups[0][middling if "control" in names else 0]]
    for group in groups[1:]:
        apart = cdist(group * weights, np.vstack([under_way, *picked]) * weights).min(axis=1)
        picked += [group[apart.argmax()]] * bool(apart.any())
    return names[: len(picked)], np.array(picked)


def _best_fifth(problem: Problem, pool: Floats) -> Floats:
    """Best first, the recipes that are lean, sure of properties and unsure of strength."""
    aimed = problem.changed({it: it.as_target() for it in problem.properties if it.column == SLUMP})
    merit = 4e-3 * problem.plant.carbon(pool)
    for it, spare in aimed.judge(problem.plant.batches(pool), trial=True)[1].items():
        merit += np.abs(spare) if isinstance(it, Strength) else -3 * spare.clip(max=0)
    return pool[merit.argsort()[: len(pool) // 5 + 1]]


def _most_promising(problem: Problem, count: int) -> tuple[Floats, float]:
    """Up to `count` untested recipes, and what they should save in all.

    The saving is a share of the best tested mix's loss; NaN while no tested mix meets everything.
    """
    plant, region = problem.plant, problem.region
    if region.is_empty:
        return plant.tested[:0], np.nan

    def likely(amounts: Floats) -> Flags:
        """To meet each requirement. A slump a little off its target needs no further trial."""
        each = problem.judge(plant.batches(amounts), trial=True)[1]
        return np.all([z >= -2 * getattr(it, "trimmed", 0) for it, z in each.items()], axis=0)

    at = problem.best_tested(likely)
    best = np.nan if at is None else problem.loss(plant.tested[[at]])[0]
    losses = problem.loss(members := region.population)
    # While there is none, any candidate that succeeds is a gain, and a lean one a greater gain.
    record = float(losses.max() + 0.1 * abs(losses.max())) if np.isnan(best) else best

    def merit(amounts: Floats) -> Floats:
        chance = problem.judge(plant.batches(amounts), trial=True)[0]
        return -chance - np.log(_saving(record, problem.loss(amounts)))

    points, merits = region.evolved(members, merit(members), merit, losses, _GENERATIONS)
    pool = problem.weighable(region.leaders(points, merits, _POOL, APART / 2))
    if not len(pool := pool[KDTree(plant.tested).query(pool, p=np.inf)[0] > _SAME_KG]):
        return pool, np.nan
    picked, saving = choose(problem, plant.batches(pool), record, count, region.weights)
    return pool[picked], saving / (abs(best) or np.nan)


def choose(
    problem: Problem, candidates: Register, record: float, count: int, weights: Floats | float = 1
) -> tuple[Ints, float]:
    """The positions of the `count` candidates with the greatest expected saving together, and it.

    Each is also kept apart from the others, by these `weights`, while that is possible.
    """
    batches, made = candidates, len(under_way := _curing(problem))
    if made:
        table = pd.concat([under_way.batches, candidates.batches], ignore_index=True)
        text = table.select_dtypes(exclude=["number", "datetime", "bool"]).columns
        batches = replace(under_way, batches=table.fillna(dict.fromkeys(text, "")))
    amounts = problem.plant.recipes_in(batches)
    loss = np.nan_to_num(problem.loss(amounts), nan=np.inf)
    # A batch outside the specification still informs, but can set no record.
    loss[:made][~problem.within_limits(amounts[:made])] = np.inf
    # A trial succeeds if its outcome, a standard normal, is below its bar.
    bar = as_deviate(problem.judge(batches, trial=True)[0])
    covariance, noise = problem.model.between(batches, problem.ages[-1])
    sd = np.sqrt(covariance.diagonal() + noise)
    covariance = (covariance + np.diag(noise)) / np.outer(sd, sd)

    expected, records = np.zeros((_OUTCOMES, len(loss))), np.full(_OUTCOMES, record)
    gap, picked, saving = np.full(len(loss), np.inf), list(range(made)), 0.0
    for turn in range(made + min(count, len(candidates))):
        spread = np.sqrt(np.maximum(covariance.diagonal(), 1e-12))
        if turn >= made:
            success = special.ndtr((bar - expected) / spread)
            gain = (success * _saving(records[:, None], loss)).mean(axis=0)
            gain[gap < APART] *= 1e-9
            gain[picked] = -1
            picked.append(int(gain.argmax()))
            saving += gain.max()
        this = picked[turn]
        # A low-rank model's covariance is not exact, and must not explain more than there is.
        influence = np.clip(covariance[this] / spread[this], -spread, spread)
        outcome = special.ndtri((problem.region.rng.permutation(_OUTCOMES) + 0.5) / _OUTCOMES)
        expected += np.outer(outcome, influence)
        covariance = covariance - np.outer(influence, influence)
        records = np.where(expected[:, this] < bar[this], np.minimum(records, loss[this]), records)
        gap = np.minimum(gap, np.linalg.norm((amounts - amounts[this]) * weights, axis=1))
    return np.array(picked[made:], dtype=int) - made, saving


def _curing(problem: Problem) -> Register:
    """The latest batches with a full recipe whose deciding result is still to come."""
    plant, ages = problem.plant, problem.ages
    waiting = pending_batches(plant.register, ages if len(ages) else [problem.wanted.age])
    alike = plant.recipes_in(waiting).sum(axis=1) > 0
    if "source" in plant.conditions:
        alike &= np.isin(waiting.labels("source"), ["", plant.conditions["source"]])
    return waiting.select(np.flatnonzero(alike)[-_MAX_CURING:])


def _saving(record: Floats | float, loss: Floats) -> Floats:
    """What a success saves. One that saves nothing keeps a trace, to rank it among its like."""
    return np.maximum(record - loss, 1e-6 / np.maximum(loss - np.min(loss), 1))
