"""From the user's words to a problem: in SI, within the register's tested range, and fitted."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from curecast.arrays import Floats, Ints
from curecast.design import exposure, properties
from curecast.design.limits import AGGREGATE, Limit, in_roles, is_quantity, limit_on, quantity_name
from curecast.design.materials import HOW_TO_FILL_IN, Figures, lacking, material_name
from curecast.design.plant import SAME_AIR_PCT, Plant, complete
from curecast.design.problem import Problem, Strength
from curecast.design.properties import SLUMP, WATER_WORTH, PropertyLimit, measured, property_named
from curecast.design.requirements import Exposure, MixRequirements, is_ratio
from curecast.errors import InputError
from curecast.model.properties import MIN_MEASURED, PropertyModel
from curecast.model.protocol import fit_method
from curecast.notes import Note, Option
from curecast.quality.plant_state import plant_states
from curecast.quality.standards import standard_for
from curecast.register.columns import SPECIFIED_AGE_DAYS
from curecast.register.grades import parse_grade
from curecast.register.register import Register
from curecast.register.schema import MAX_STRENGTH_MPA, Column, to_si

CLASS_CHANCE = 0.95
FIXED_RATIO_TOLERANCE = 0.005
"""A fixed ratio is held within this share of itself, so that whole kilograms can meet it."""
PAIR = "pair"
"""The origin of a limit on two materials together."""
_RATIOS = ("binder", "water_binder_ratio", "sand_ratio", "additions_share")
# The narrowest range, as a share of its middle. A series that holds its aggregate or a ratio
# constant must still leave room to fill the cubic metre in whole kilograms.
_NARROWEST_AGGREGATE, _NARROWEST_RATIO = 0.08, 0.008
_PAIR_SLACK, _MIN_WATER_KG = 0.02, 20


def plant_for(
    wanted: MixRequirements, register: Register, figures: Figures, new: Sequence[str] = ()
) -> Plant:
    """The register's plant, in the conditions and with the air that are asked for."""
    stated = wanted.model_dump(include={"source", "cement_type", "specimen", "air_pct"})
    if (degrees := wanted.curing_temp_c) is not None:
        stated["curing_temp_c"] = to_si(degrees, "temp_c", wanted.units_of("curing_temp_c"))
    plant = Plant.of(register, figures, new=new, min_air=(least := _min_air(wanted)), **stated)
    air = max(least, plant.air_pct) if wanted.air_pct is None else wanted.air_pct
    if air < least:
        raise InputError(f"The exposure class asks for {least:g}% air. Raise it, or leave it out.")
    return replace(plant, air_pct=air)


def pose(
    wanted: MixRequirements, plant: Plant, support: Iterable[Limit] = (), trials: bool = False
) -> Problem:
    """The problem without its models. `trials` may have limits that cannot be forecast yet."""
    register, roles, ready = plant.register, plant.roles, measured(plant.register)
    limits = [limit_on(material_name(m), roles, 0, 0, "unavailable") for m in wanted.unavailable]
    kind = plant.conditions.get("cement_type", "")
    limits += exposure.limits_for(" ".join(wanted.exposure), roles, kind, wanted.additions, wanted)
    ranges, covariates = {SLUMP: wanted.slump_mm} if wanted.slump_mm else {}, {}
    if ranges:
        property_named("slump", register, trials)
    for field, typed, low, high in wanted.ranges():
        name, units = quantity_name(typed), wanted.units_of(field, typed)
        if is_quantity(name, roles) and typed not in ready:
            origin = "fixed" if field == "fixed" else ""
            limits.append(limit_on(name, roles, *_in_si(name, low, high, units), origin))
        elif field == "fixed" and (column := properties.column_named(typed, register.covariates)):
            covariates[column] = to_si(low, column, units)
            properties.check_covariate(register, column, covariates[column])
        else:
            column = property_named(typed, register, trials)
            low, high = to_si(low, column, units), to_si(high, column, units)
            least, most = ranges.get(column, (low, high))  # It may be limited by two of its names.
            ranges[column] = max(least, low), min(most, high)
    notes = [f"{name} also asks for {c.note}." for name, c in _classes(wanted).items() if c.note]
    if covariates:
        fixed = properties.describe(covariates)
        notes.append(Note("You fixed {fixed}, which holds over any other.", fixed=fixed))
    aim, aimed = _aim(wanted, plant, trials)
    if later := [column for column in [*ranges, *aimed] if column not in (*ready, SLUMP)]:
        text = "Measure {names} on each trial. Until {n} are in, trials and chances ignore it."
        notes.append(Note(text, names=[Column.of(c).label for c in later], n=MIN_MEASURED))
    kept = tuple(PropertyLimit.of(register, c, *ranges[c]) for c in ranges if c not in later)
    plant, strengths = replace(plant, covariates=covariates), _strengths(wanted, plant.specimen)
    aim = "carbon" if aim in later else aim
    return Problem(wanted, plant, tuple(limits), strengths, kept, aim, tuple(notes), tuple(support))


def fitted(problem: Problem, model: Any = None, **models: Any) -> Problem:
    """The problem with its models, the plant's present state and each class's target mean.

    Models that are given save a fit.
    """
    plant, register = problem.plant, problem.plant.register
    gaps = {name: lacking(plant.materials[name]) for name in problem.usable}
    if unknown := [f"{name} has no {gap}." for name, gap in gaps.items() if gap]:
        raise InputError(*unknown, HOW_TO_FILL_IN)
    if problem.aim == "cost" and (unpriced := ", ".join(problem.unpriced)):
        text = f"To aim at cost, give a price_per_tonne for {unpriced} (0 if free)."
        raise InputError(text, HOW_TO_FILL_IN)
    model = getattr(model, "forecaster", model) or fit_method(register)
    columns = [*(it.column for it in problem.properties), *{problem.aim} & {*measured(register)}]
    models |= {c: PropertyModel.fit(register, c) for c in columns if c not in models}
    states = plant_states(register, model, plant.conditions.get("cement_type", ""))
    if state := states.get(plant.conditions.get("source", "")):
        plant = replace(plant, state=state, covariates={**state.covariates, **plant.covariates})
    usual, strengths = plant.batches(plant.typical[None]), problem.strengths
    scatter = {age: model.between(usual, age)[1][0] for age in {*problem.ages, problem.wanted.age}}
    results = int(register.tested().sum())
    for it in problem.strengths:
        if it.grade:
            sd = scatter[it.age] ** 0.5
            sd *= 2 * (1.15 * it.mpa) ** 0.5 if model.predict(usual, problem.ages).rooted else 1
            mpa = standard_for(it.grade.standard or None, it.mpa).target_mean(it.mpa, sd, results)
            strengths += (Strength(it.age, mpa, 0.5, f"target mean of {it.origin}", of_mean=True),)
    fits = {"model": model, "models": models, "scatter": scatter}
    return replace(problem, plant=plant, strengths=strengths, **fits)


def with_baseline(
    wanted: MixRequirements, register: Register, name: str
) -> tuple[MixRequirements, int, list[str]]:
    """Requirements that keep a mix's plant, cement, air and exposure; its latest batch; and notes.

    Its class is kept too, unless a strength at 28 days or later takes its place.
    """
    whole, codes, names = complete(register, True), *map(register.labels, ("mix_code", "batch"))

    def named(labels: np.ndarray, typed: str) -> Ints:
        return np.flatnonzero(whole & [it.casefold() == typed.strip().casefold() for it in labels])

    if not len(rows := named(codes, name)) and not len(rows := named(names, name)):
        examples = ", ".join(pd.unique(np.where(codes == "", names, codes)[whole])[:8])
        text = f"No mix code or batch '{name}' has a full recipe in the register."
        raise InputError(f"{text} Name one such as: {examples}.")
    there = np.intersect1d(rows, named(register.labels("source"), str(wanted.source)))
    mine = there if len(there) else rows
    row = int(mine[np.argsort(np.nan_to_num(register.cast_days()[mine]), kind="stable")[-1]])
    early = all((age or wanted.age) < SPECIFIED_AGE_DAYS for age in wanted.required)
    kept = ["source", "cement_type", *["strength_class"] * early]
    update = {key: getattr(wanted, key) or register.labels(key)[row] or None for key in kept}
    found = {*exposure.listed(" ".join(set(register.labels("exposure_class")[rows])))}
    known = sorted(found & {*exposure.names(), *map(str.upper, wanted.classes)})
    notes = [f"The limits of {name}'s exposure apply: {', '.join(known)}."] * bool(known)
    if unknown := sorted(found.difference(known)):
        notes.append(f"{name} is also {', '.join(unknown)}: unknown here, so check it yourself.")
    wanted = wanted.model_copy(update=update | {"exposure": (*wanted.exposure, *known)})
    air = pd.Series(register.numbers("air_pct"))
    if wanted.air_pct is None and abs((own := air[mine].median()) - air.median()) > SAME_AIR_PCT:
        wanted = wanted.model_copy(update={"air_pct": max(round(own, 1), _min_air(wanted))})
    return wanted, row, notes


def tested_limits(plant: Plant, reach: float, new: Sequence[str] = ()) -> list[Limit]:
    """Limits round the tested recipes, each moved out by `reach` times its range.

    A range for each material would allow the least water of any mix with the least
    superplasticiser of any other. So ratios are held too, and the sum and the difference of each
    pair of materials. A `new` material counts as the tested one that it stands in for.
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


def stand_in(plant: Plant, name: str, new: Collection[str]) -> str | None:
    """What a new material replaces: cement for an addition, else the commonest of its role."""
    role = "cement" if plant.roles[name] == "addition" else plant.roles[name]
    mass = dict(zip(plant.names, plant.tested.sum(axis=0), strict=True))
    alike = [old for old, its in plant.roles.items() if its == role and old not in new]
    return max(alike, key=mass.__getitem__) if alike and role in ("cement", *AGGREGATE) else None


def _aim(wanted: MixRequirements, plant: Plant, trials: bool) -> tuple[str, list[str]]:
    """What is to be least or most, and its column if it is a property."""
    if wanted.minimise and wanted.maximise:
        raise InputError("Minimise one thing or maximise one, and put a bound on the other.")
    typed = (wanted.maximise or wanted.minimise or "carbon").lower()
    if (aim := re.sub("^(co[2₂]|gwp).*", "carbon", typed)) in ("carbon", "cost", "strength"):
        return aim, []
    if is_quantity(aim := quantity_name(typed), plant.roles):
        return aim, []
    return (column := property_named(typed, plant.register, trials)), [column]


def _classes(wanted: MixRequirements) -> dict[str, Exposure]:
    return exposure.classes(" ".join(wanted.exposure), wanted)


def _min_air(wanted: MixRequirements) -> float:
    return max((its.air_pct for its in _classes(wanted).values()), default=0.0)


def _in_si(name: str, low: float, high: float, units: str) -> tuple[float, float]:
    """The range of an amount or a ratio."""
    most = {"sand_ratio": 1, "water_binder_ratio": 5, "water_cement_ratio": 20}.get(name, 1e6)
    most = 1 if name.endswith("_share") else most
    if not all(0 <= end <= most or np.isinf(end) for end in (low, high)):
        raise InputError(f"{name} must be from 0 to {most:,.0f}{' (0.3 is 30%)' * (most < 100)}.")
    if not is_ratio(name):
        return to_si(low, "binder", units), to_si(high, "binder", units)
    give = FIXED_RATIO_TOLERANCE * (low == high)
    return low * (1 - give), high * (1 + give)


def _strengths(wanted: MixRequirements, specimen: str) -> tuple[Strength, ...]:
    """The plain strengths, and those of the class and each exposure on this specimen."""
    strengths = []
    for age, typed in sorted(wanted.required.items()):
        units, us = wanted.units_of("required", age), Option("units", "us")
        if (mpa := to_si(typed, "strength_mpa", units)) > MAX_STRENGTH_MPA:
            text = "No concrete reaches {mpa:mpa}." + " For psi, add {us}." * (units == "si")
            raise InputError(Note(text, mpa=mpa, us=us))
        if units == "us" and typed <= MAX_STRENGTH_MPA:
            text = "{psi:g} psi is next to nothing. For MPa, leave out {us}."
            raise InputError(Note(text, psi=typed, us=us))
        strengths.append(Strength(age or wanted.age, mpa))
    # An early age beside a strength belongs to that strength, and not to a class.
    age = max(wanted.age, SPECIFIED_AGE_DAYS) if 0 in wanted.required else wanted.age
    grades = {f", for {name}": its.strength_class for name, its in _classes(wanted).items()}
    for why, named in {"": wanted.strength_class, **grades}.items():
        if named and (grade := parse_grade(named)):
            strengths += [Strength(age, grade.on(specimen), CLASS_CHANCE, grade.name + why, grade)]
    return tuple(strengths)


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
    spare = in_roles(roles, "water") - usual * limit_on("binder", roles).top
    if (span := np.ptp(tested @ spare)) > _MIN_WATER_KG:
        pairs += [(Limit("w/b", spare / span), axes[m]) for m in axes if roles[m] == "admixture"]
    return pairs
