"""Which results count for conformity, and why the others do not."""

import numpy as np
import pandas as pd

from curecast.errors import InputError
from curecast.notes import Note, Option
from curecast.quality.concretes import Columns, listed, mix_names, numbered, sound_specimens
from curecast.quality.outliers import above_their_mix, too_strong, voided
from curecast.quality.requirements import CORES, SHORT, Requirements, dates_of, results_at
from curecast.quality.rules import Rules
from curecast.quality.specification import Specification
from curecast.quality.standards.checks import looked_up
from curecast.register.pending import dated
from curecast.register.register import Register
from curecast.register.results import comparable_results

MAX_LIGHT_KG_M3 = 2000
NEARLY_OF_AGE = 0.75
"""A low result from this share of the specified age on casts doubt, if no other follows."""


def measured(register: Register, asked: Specification) -> tuple[Columns, list[str]]:
    """Every batch whose test is due, in casting order, and notes.

    One with a `reason` is not assessed, and is `unresolved` if the fault may hide a failure.
    """
    rules, needs = asked.rules, Requirements.of(register, asked).insist()
    names, cells = register.labels("batch"), register.labels("unreadable")
    strength, tested_at, wide, high, unsure = _results(register, needs, rules)
    tested, trial, why = ~np.isnan(strength), register.trials(), needs.problem.copy()
    days, unread = register.cast_days(), (cells != "") & ~tested
    mix, plants = mix_names(register), register.labels("source")
    alike = numbered(plants, mix, needs.specified, needs.age, needs.shape)
    unsure |= above_their_mix(strength, alike, days) & (mix != "")
    slip = unsure & (strength >= needs.specified)  # One that is short even so may fail its group.
    why[needs.known & ~tested] = "No tank-cured result at the specified age."
    why[slip] = "A specimen is too strong to be true. Check its figure."
    why[unread] = "A strength could not be read: " + cells[unread]
    if rules.results["disregard_wide_results"]:
        why[wide & (why == "")] = "Its specimens differ too widely."
    why[trial] = "A trial is no part of production."
    counted, misdated = why == "", pd.Index(names, object).isin(dated(register)[1])
    overdue = days + needs.age + 3 < np.fmax.reduce((days + needs.age)[counted], initial=np.nan)
    due = tested | (register.latest_ages() >= needs.age) | overdue | unread
    if not counted.any():
        text = "No result counts, and conformity is judged on measured results only."
        remedy = "Add the results, or give the age that is specified with {age}."
        raise InputError(Note(text, remedy=remedy, age=Option("age")), *pd.unique(why[due])[:3])
    remarks = {
        "A strength of {names} could not be read. The rest counts.": counted & (cells != ""),
        "Not assessed: {names}.": due & ~counted & ~trial,
        "A specimen of {names} is far above the rest. Check their figures.": counted & high,
        "Specimens disagree in {names}. They count unless marked void.": counted & wide & ~high,
        "Tested off the specified age: {names}.": counted & (abs(tested_at - needs.age) >= 1),
        "Undated, and taken in row order: {names}.": counted & np.isnan(days) & (days > 0).any(),
        "Cast long after the rest: {names}. Check the date.": counted & misdated,
    }
    notes = [Note(text, names=listed(names[of])) for text, of in remarks.items() if of.any()]

    rows, ages, strengths = comparable_results(register)
    doubted, like = unsure | unread, np.arange(len(register))
    nearly = (ages >= NEARLY_OF_AGE * needs.age[rows]) & (strengths < needs.limit[rows])
    doubted[rows[nearly & ~tested[rows]]] = True
    order = pd.Series(days).ffill().bfill().fillna(0).to_numpy()
    if (unclassed := ~needs.known & (mix != "") & (why != CORES) & (why != SHORT)).any():
        # A result with no class or specimen is in doubt if it is short of what its mix is asked.
        of_mix = pd.Series(numbered(plants, mix))
        beside = pd.Series(like).where(counted).iloc[np.argsort(order, kind="stable")]
        beside = beside.groupby(of_mix).ffill().groupby(of_mix).bfill().sort_index().dropna()
        own, other = beside.index.to_numpy(), beside.to_numpy(int)
        short = unclassed[own] & (strength[own] < needs.specified[other])
        like[own[short]], doubted[own[short]] = other[short], True
    density = np.fmin(register.numbers("hardened_density"), register.numbers("fresh_density"))
    columns = {name: register.labels(name)[like] for name in ("source", "family", "location")}
    columns |= {name: getattr(needs, name)[like] for name in ("grade", "standard", "shape")}
    columns |= {"age_days": needs.age[like], "required_mpa": needs.specified[like]}
    columns |= {"batch": names, "mix": mix, "cast_date": dates_of(days), "order": order}
    columns |= {"strength_mpa": strength, "limit_mpa": needs.limit, "misdated": misdated}
    columns |= {"reason": why, "counted": counted, "unresolved": doubted & ~trial}
    columns["light"] = ((needs.grade.astype("U2") == "LC") | (density <= MAX_LIGHT_KG_M3))[like]
    rows = np.flatnonzero(due)[np.argsort(order[due], kind="stable")]
    return {name: values[rows] for name, values in columns.items()}, [*needs.notes, *notes]


def _results(register: Register, needs: Requirements, rules: Rules) -> tuple[np.ndarray, ...]:
    """Each batch's result and test age; whether its set is wide, has a high one, and needs it.

    A low result counts however late it was tested. A set that fails even with a specimen too
    strong to be true stands, and one that passes without it counts without it.
    """
    strength, age = results_at(register, needs.age, rules)
    aci, astm = needs.standard == "aci318", rules.aci318
    untimely = aci & (abs(age / needs.age - 1) > astm["age_tolerance"])
    untimely &= strength >= needs.specified
    rows, ages, strengths = comparable_results(register)
    late = np.isnan(strength)[rows] & (ages > needs.age[rows]) & (strengths < needs.specified[rows])
    strength[untimely] = age[untimely] = np.nan
    first = np.flatnonzero(late)[np.unique(rows[late], return_index=True)[1]]
    strength[rows[first]], age[rows[first]] = strengths[first], ages[first]

    specimens = sound_specimens(register)
    specimens = specimens[specimens["age_days"].to_numpy() == age[specimens["row"]]]
    rows, got = specimens["row"].to_numpy(), specimens["strength_mpa"].to_numpy()
    count, lowest, highest = np.bincount(rows, minlength=len(age)), strength.copy(), strength.copy()
    np.minimum.at(lowest, rows, got)
    np.maximum.at(highest, rows, got)
    widest = np.where(aci, looked_up(astm["widest_ranges"], count), rules.results["widest_range"])
    high = too_strong(register, needs.specified)
    rest = results_at(voided(register, high), age, rules)[0] if high else strength
    result = np.where((needs.standard == "nbr12655") & (count == 2), highest, strength)
    lifted = (rest != strength) & (result >= needs.limit)
    unsure = lifted & ~(rest >= needs.specified)
    wide = highest - lowest > widest * strength + 1e-9
    return np.where(lifted & ~unsure, rest, result), age, wide, lifted, unsure
