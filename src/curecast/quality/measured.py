"""Which results count for conformity, and why the others do not."""

from __future__ import annotations

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats
from curecast.errors import InputError
from curecast.notes import Note, Option
from curecast.quality.concretes import Columns, listed, mix_names, sound_specimens
from curecast.quality.outliers import too_strong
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
NO_RESULT = "No tank-cured result at the specified age."
TRIAL = "A trial is no part of production."


def measured(register: Register, asked: Specification) -> tuple[Columns, list[str]]:
    """Every batch whose test is due, in casting order, and notes.

    One with a `reason` is not assessed. It is `unresolved` if the fault may hide a failure, and
    `unclassed` if it has a result but no figure to reach. The date of one `misdated` is a slip.
    """
    rules, needs = asked.rules, Requirements.of(register, asked)
    needs.insist()
    names, days, notes = register.labels("batch"), register.cast_days(), list(needs.notes)
    strength, tested_at = _results(register, needs, rules)
    count, lowest, highest, kept, credible = _specimens(register, tested_at, needs.specified)
    aci, tested = needs.standard == "aci318", ~np.isnan(strength)
    astm = looked_up(rules.aci318["widest_ranges"], count)
    wide = highest - lowest > np.where(aci, astm, rules.results["widest_range"]) * strength + 1e-9
    strength = np.where((needs.standard == "nbr12655") & (count == 2), highest, strength)

    cells, why = register.labels("unreadable"), needs.problem.copy()
    # A set that fails with a specimen too strong to be true stands. Any other counts without it.
    credible = np.where(strength < needs.specified, strength, credible)
    slip = tested & ~(credible >= np.fmin(strength, needs.specified))
    strength = np.where(slip | (kept == count), strength, credible)
    slip &= kept < count
    unread = (cells != "") & ~tested
    rows, ages, strengths = comparable_results(register)
    nearly = (ages >= NEARLY_OF_AGE * needs.age[rows]) & (strengths < needs.limit[rows])
    early_low = ~tested & np.isin(np.arange(len(why)), rows[nearly])
    why[needs.known & ~tested] = NO_RESULT
    why[slip] = "A specimen is too strong to be true. Check its figure."
    why[unread] = "A strength could not be read: " + cells[unread]
    if rules.results["disregard_wide_results"]:
        why[wide & (why == "")] = "Its specimens differ too widely."
    why[register.trials()] = TRIAL
    counted = why == ""

    def name(batches: Flags, text: str) -> None:
        if batches.any():
            notes.append(Note(text, batches=listed(names[batches])))

    overdue = days + needs.age + 3 < np.fmax.reduce((days + needs.age)[counted], initial=np.nan)
    due = tested | (register.latest_ages() >= needs.age) | overdue | unread
    name(counted & (cells != ""), "A strength of {batches} could not be read. The rest counts.")
    name(due & ~counted & (why != TRIAL), "Not assessed: {batches}.")
    name(counted & wide, "Specimens disagree in {batches}. They count unless marked void.")
    name(counted & (abs(tested_at - needs.age) >= 1), "Tested off the specified age: {batches}.")
    name(counted & np.isnan(days) & (days > 0).any(), "Undated, and taken in row order: {batches}.")
    misdated = pd.Series(names, dtype=object).isin(dated(register)[1]).to_numpy()
    name(counted & misdated, "Cast long after the rest: {batches}. Check the date.")
    if not counted.any():
        text = "No result counts, and conformity is judged on measured results only."
        remedy = "Add the results, or give the age that is specified with {age}."
        first = Note(text, remedy=remedy, age=Option("age"))
        raise InputError(first, *list(dict.fromkeys(why[due]))[:3])
    density = np.fmin(register.numbers("hardened_density"), register.numbers("fresh_density"))
    grades = pd.Categorical(needs.grade)
    order = pd.Series(days).ffill().bfill().fillna(0).to_numpy()
    columns = {
        **{name: register.labels(name) for name in ("batch", "source", "family", "location")},
        **{name: getattr(needs, name) for name in ("grade", "standard", "shape")},
        "mix": mix_names(register),
        "reason": why,
        "counted": counted,
        "cast_date": dates_of(days),
        "order": order,
        "age_days": needs.age,
        "strength_mpa": strength,
        "required_mpa": needs.specified,
        "limit_mpa": needs.limit,
        "light": grades.categories.str.startswith("LC")[grades.codes]
        | (density <= MAX_LIGHT_KG_M3),
        "unresolved": (slip | unread | early_low) & needs.known & (why != TRIAL),
        "unclassed": ~needs.known & (why != TRIAL) & (why != CORES) & (why != SHORT),
        "misdated": misdated,
    }
    rows = np.flatnonzero(due)[np.argsort(order[due], kind="stable")]
    return {name: values[rows] for name, values in columns.items()}, notes


def _results(register: Register, needs: Requirements, rules: Rules) -> tuple[Floats, Floats]:
    """Each batch's result and the age of its test. A low one counts however late it was tested."""
    strength, age = results_at(register, needs.age, rules)
    off = abs(age / needs.age - 1) > rules.aci318["age_tolerance"]
    untimely = (needs.standard == "aci318") & off & (strength >= needs.specified)
    rows, ages, strengths = comparable_results(register)
    late = np.isnan(strength)[rows] & (ages > needs.age[rows]) & (strengths < needs.specified[rows])
    strength[untimely] = age[untimely] = np.nan
    first = np.flatnonzero(late)[np.unique(rows[late], return_index=True)[1]]
    strength[rows[first]], age[rows[first]] = strengths[first], ages[first]
    return strength, age


def _specimens(register: Register, ages: Floats, specified: Floats) -> Floats:
    """The number, lowest and highest of each batch's sound specimens at its entry in `ages`."""
    specimens = sound_specimens(register)
    high = specimens.index.isin(register.specimens.index[list(too_strong(register, specified))])
    specimens = specimens.assign(credible=specimens["strength_mpa"].mask(high))
    counted = specimens[specimens["age_days"] == ages[specimens["row"].to_numpy()]]
    found = counted.groupby("row").agg(
        {"strength_mpa": ["size", "min", "max"], "credible": ["count", "mean"]}
    )
    return found.reindex(range(len(register))).to_numpy(dtype=float).T
