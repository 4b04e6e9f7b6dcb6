"""The next trial mixes: those that together promise the greatest saving on the best so far.

The saving of a set of trials is that of the best one to succeed. Trials are added one at a time,
each for what it adds to that saving over simulated outcomes of the earlier ones and of the batches
still curing. A mix like one already under way adds little, so the set spreads out by itself.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from curecast.arrays import Flags, Floats, Ints
from curecast.design.brief import fitted, plant_for, pose, stand_in, tested_limits
from curecast.design.conflicts import impossible
from curecast.design.limits import Limit, limit_on, quantity_name
from curecast.design.materials import Figures, material_name
from curecast.design.plant import MIN_RECIPES, ORDINARY, Plant
from curecast.design.problem import Problem, Strength, as_deviate
from curecast.design.properties import SLUMP, PropertyLimit
from curecast.design.proposals import Proposals, recipe_table
from curecast.design.requirements import MixRequirements
from curecast.design.search import APART
from curecast.design.workability import SlumpRule
from curecast.errors import InputError
from curecast.notes import Note, Option
from curecast.register.columns import MATERIALS
from curecast.register.pending import pending_batches
from curecast.register.register import Register

TRIAL_REACH = 0.1
"""How far beyond the tested range a trial may go by default, as a share of that range."""
FIRST_SERIES = 12
"""With fewer tested recipes, trials of ordinary concrete range as widely as the first ones."""
PLACEABLE = PropertyLimit(SLUMP, 60.0, 200.0)
_USUAL = {"water": (150, 200), "water_binder_ratio": (0.35, 0.62), "sand_ratio": (0.38, 0.48)}
# How much of the material that it stands in for a new one replaces, by its name or else its role.
_REPLACES = {"addition": (0.05, 0.4), "cement": (0.2, 1), "fine": (0.1, 1), "coarse": (0.1, 1)}
_REPLACES |= {"slag": (0.2, 0.7), "silica_fume": (0.03, 0.12)}
_REPLACES |= {"metakaolin": (0.05, 0.25), "limestone_filler": (0.05, 0.25)}
_ADMIXTURE_DOSE = (0.001, 0.02)
WORTH_A_TRIAL = 0.005
"""The least expected saving, as a share, for which one more trial is worth casting."""
ENOUGH_SLUMPS = 25
_GENERATIONS, _OUTCOMES, _POOL, _MAX_CURING, _SAME_KG = 8, 256, 400, 60, 1.0
_CANDIDATES, _NEW_WEIGHT = 3000, 2.0


def trial_problem(
    register: Register, wanted: MixRequirements, figures: Figures, asked: Sequence[str]
) -> tuple[Problem, list[str]]:
    """The problem that trials are chosen in, and its materials that have no result yet.

    Those are the ones `asked` for by name, given a least amount, in batches still curing, or of the
    user's own in the materials file.
    """
    tested, banned = register.tested(), [*map(material_name, wanted.unavailable)]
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
    capped = [name for name, _, high in ends if high < np.inf and name not in _USUAL]
    for limit in (_usual_limit(plant, name, varied) for name in varied if name not in capped):
        problem = _narrowed(problem, limit, () if limit.origin in new else limit.of(plant.tested))
    if "water" in varied and all(it.column not in (SLUMP, "flow_mm") for it in problem.properties):
        problem = replace(problem, properties=(*problem.properties, PLACEABLE))
    return problem, new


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
    under_way = _curing(problem := fitted(problem, model, **rule))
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


def _narrowed(problem: Problem, usual: Limit, tested: Iterable[float]) -> Problem:
    """Within a usual range, stretched to the `tested` values and round the user's own ends.

    Where other requirements leave no room in it, it gives way by steps.
    """
    own = [end for it in problem.limits if it.words == usual.words for end in (it.low, it.high)]
    held = [usual.low, usual.high, *tested]
    held += [end * share for end in own if 0 < end < np.inf for share in (0.85, 1.15)]
    wider = (replace(usual, low=min(held) / give, high=max(held) * give) for give in (1, 1.3, 3))
    options = (replace(problem, support=(*problem.support, limit)) for limit in wider)
    return next((option for option in options if not option.region.is_empty), problem)


def _ordinary(plant: Plant) -> bool:
    """Whether the tested recipes are concrete of usual proportions, and of the usual materials."""
    usual = (limit_on(name, plant.roles, 0.95 * a, 1.05 * b) for name, (a, b) in _USUAL.items())
    near = all(limit.excess(plant.typical[None]) <= 0 for limit in usual)
    bulk = {name for name, role in plant.roles.items() if role not in ("addition", "admixture")}
    return near and bulk == {*ORDINARY}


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
