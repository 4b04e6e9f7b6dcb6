"""Each mix's testing plan: the ages at which its specimens are crushed, and how many."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from curecast.arrays import Floats
from curecast.errors import InputError
from curecast.register.columns import SAME_AGE, SPECIFIED_AGE_DAYS
from curecast.register.pending import days_old, latest_date
from curecast.register.register import Register
from curecast.register.results import checked_ages

Plan: TypeAlias = Mapping[float, float] | Sequence[float]
"""Ages in days, or the number of specimens at each."""

USUAL_AGES = np.array([1.0, 2, 3, 7, 14, 21, 28, 56, 90, 180, 365])
RECENT_BATCHES = 20
# Spare specimens are often tested after 28 days only when there is a reason.
SHARE_TESTED, SHARE_TESTED_LATER = 0.5, 0.8
MIN_BATCHES = 3
"""A mix with fewer batches old enough to tell is tested as the rest of the register is."""


def earliest(ages: Floats) -> Floats:
    """The youngest test that counts as each age: day 6 for 7, and day 27 for 28."""
    return np.where(ages >= 7, np.minimum(ages / SAME_AGE, ages - 1), ages / SAME_AGE)


def planned_tests(register: Register, stated: Mapping[str, Plan]) -> pd.DataFrame:
    """Every batch's tests: `row`, `age_days` and `specimens`, which is NaN where unknown.

    `stated` holds plans by mix code, and under "" that of all other mixes. Whatever its plan, a
    batch is tested at its specified age.
    """
    mix, codes = pd.factorize(register.labels("mix_code"))
    known = stated if "" in stated else {**testing_plans(register), **stated}
    plans = [_counted(known.get(code, known[""])) for code in codes]
    listed = [(number, *test) for number, plan in enumerate(plans) for test in plan.items()]
    by_mix = pd.DataFrame(listed, columns=["mix", "age_days", "specimens"], dtype=float)
    batches = pd.DataFrame({"row": np.arange(len(register)), "mix": mix.astype(float)})
    specified = register.specified_ages()
    tests = batches.merge(by_mix).drop(columns="mix")
    ages, own = tests["age_days"].to_numpy(), specified[tests["row"]]
    tests["age_days"] = np.where((ages < own * SAME_AGE) & (own < ages * SAME_AGE), own, ages)
    tests = pd.concat([tests, batches[["row"]].assign(age_days=specified)], ignore_index=True)
    return tests.drop_duplicates(["row", "age_days"])


def testing_plans(register: Register) -> dict[str, dict[float, float]]:
    """By mix code, the specimens at each age at which most of its latest batches were tested.

    The code "" stands for any other mix. With no result to go by, the plan is 7 days.
    """
    results, cast = register.results[register.results["curing"] != "site"], register.cast_days()
    codes, ages = register.labels("mix_code"), results["age_days"].to_numpy()
    usual = USUAL_AGES[np.abs(np.log(ages[:, None] / USUAL_AGES)).argmin(axis=1)]
    alike = (ages >= earliest(usual)) & (ages <= 2 * usual - earliest(usual))
    ages = np.where(alike, usual, np.maximum(ages.round(), 1))
    reached = np.fmax(register.latest_ages(), days_old(register, latest_date(register)) - 1)
    plans = {code: {} if len(ages) else {7.0: np.nan} for code in {"", *codes}}
    order = np.argsort(-cast, kind="stable")
    for age in pd.Series(ages).value_counts().index[: len(USUAL_AGES)]:
        count = np.full(len(register), np.nan)
        count[results["row"][ages == age]] = results["count"][ages == age]
        rows = order[((reached >= age) | (count > 0))[order]]
        recent = pd.Series(count[rows], codes[rows]).groupby(level=0).head(RECENT_BATCHES)
        own = recent.groupby(level=0).agg(["size", "count", "median"])
        own = own[(own["size"] >= MIN_BATCHES) | (own["count"] > 0)].reindex(list(plans))
        own = own.fillna(recent.agg(["size", "count", "median"]))
        share = SHARE_TESTED if age <= SPECIFIED_AGE_DAYS else SHARE_TESTED_LATER
        for code, specimens in own.loc[own["count"] >= share * own["size"], "median"].items():
            plans[code][age] = float(np.ceil(specimens))
    return plans


def _counted(plan: Plan) -> dict[float, float]:
    counts = plan if isinstance(plan, Mapping) else dict.fromkeys(plan, np.nan)
    if any(count < 1 for count in counts.values()):
        raise InputError("A plan needs at least one specimen at each of its ages.")
    return dict(zip(checked_ages(list(counts)), counts.values(), strict=True)) if counts else {}
