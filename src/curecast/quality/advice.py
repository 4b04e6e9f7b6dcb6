"""Will it pass? Each batch's chances at its specified age, and what to do about them."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from curecast.arrays import Floats, Ints
from curecast.model.forecasts import Forecasts
from curecast.notes import Note, joined
from curecast.quality.caution import CautiousForecaster
from curecast.quality.next_test import next_tests
from curecast.quality.plant_state import falls
from curecast.quality.requirements import Requirements
from curecast.quality.standards.checks import ROUNDING_MPA
from curecast.quality.tolerance import ACT, DOUBT, FINE, RiskPolicy
from curecast.register.columns import SAME_AGE
from curecast.register.pending import days_old
from curecast.register.register import Register
from curecast.register.results import any_known, latest_tank_ages, measured_at

AT_DELIVERY = ("proceed", "proceed and retest", "hold")
HARDENED = ("on track", "watch", "investigate")
CONCERN = {word: level for words in (AT_DELIVERY, HARDENED) for level, word in enumerate(words)}
"""Each piece of advice as FINE, DOUBT or ACT."""
LATER_AGES = np.array([56.0, 90.0])
"""When the spare specimens of a batch that fell short are tested."""

_MEASURED = (
    "The {age:g}-day result reached the specified strength.",
    "The {age:g}-day result is short of the specified strength but within the limit for one "
    "result; the next tests of this mix decide whether the mean conforms.",
    "The {age:g}-day result is below the limit for one result.",
)
_TOO_HIGH = (
    "The {age:g}-day figure of {got:mpa} is too high to be true, as about {usual:mpa} is expected. "
    "Check the entry, its units and the specimen's label; the forecast leaves it out."
)
_TOO_LOW = (
    "The {age:g}-day figure of {got:mpa} is far below the {usual:mpa} expected. Check the entry "
    "and the specimen; if both are sound, test a spare specimen now."
)


def batch_advice(
    forecaster: CautiousForecaster,
    forecasts: Forecasts,
    needs: Requirements,
    policy: RiskPolicy,
    today: pd.Timestamp | None,
) -> dict[str, Any]:
    """The advice columns, one entry a batch, from its entry in `forecasts` at its specified age.

    A batch that has its result is advised on that result. One that cannot be judged has no chances
    and no advice, unless a result of its own is suspect; its reason asks for what is missing.
    """
    batches = forecasts.batches
    measured, tested_at = measured_at(batches, forecasts.rows, forecasts.ages)
    p_short, p_fail = (chance_below(forecasts, mpa) for mpa in (needs.specified, needs.limit))
    concern, tested = policy.concern(p_short, p_fail), ~np.isnan(measured)
    concern[tested & (p_short == 1) & (p_fail == 0)] = DOUBT
    warnings = suspicions(forecaster, batches, np.where(tested, needs.age, 0))
    suspect = warnings != ""

    age_now = np.fmax(days_old(batches, today), batches.latest_ages())
    latest = latest_tank_ages(batches)
    hardened = (age_now > 0) | any_known(batches, ["hardened_density"]) | suspect
    next_day, settles = np.full((2, len(batches)), np.nan)
    doubtful = needs.known & (concern == DOUBT) & ~tested & ~suspect
    for age in np.unique(needs.age[doubtful]):
        rows = doubtful & (needs.age == age)
        limits = needs.specified[rows], needs.limit[rows]
        alike = batches if rows.all() else batches.select(rows)
        next_day[rows], settles[rows] = next_tests(
            forecaster, alike, age, *limits, age_now[rows], policy
        )

    reason = needs.problem.copy()
    for row in np.flatnonzero(needs.known & tested):
        reason[row] = _MEASURED[concern[row]].format(age=tested_at[row])
    for row in np.flatnonzero(needs.known & ~tested):
        text = _chances(concern[row], p_short[row], p_fail[row], needs.age[row], policy)
        if doubtful[row]:
            test = _next(next_day[row], settles[row], needs.age[row], age_now[row], latest[row])
            text += f"; {test}" if hardened[row] else f"; retest this load, then {test}"
        reason[row] = f"{text}."
    columns = {"specified_age_days": needs.age, "required_mpa": needs.specified}
    columns |= {"p_meets": 1 - p_short, "p_individual_fail": p_fail}
    if len(short := np.flatnonzero((latest * SAME_AGE >= needs.age) & (p_short > 0.5))):
        later = np.full((len(batches), len(LATER_AGES)), np.nan)
        again = Forecasts.of(forecaster, batches.select(short), LATER_AGES)
        below = chance_below(again, needs.specified[short][again.rows])
        later[short] = 1 - below.reshape(len(short), -1)
        later[needs.age[:, None] * SAME_AGE >= LATER_AGES] = np.nan
        columns |= {f"p_meets_{age:g}": later[:, n] for n, age in enumerate(LATER_AGES)}
        for row in short:
            next_day[row], step = _after_failing(later[row], latest[row], age_now[row])
            reason[row] += f" {step}"
    sources, fallen = batches.labels("source"), falls(forecaster.plants, batches)[1] > 0
    for row in np.flatnonzero(fallen & needs.known & ~tested):
        reason[row] = joined([reason[row], forecaster.plants[sources[row]].warning])
    # A comforting chance is withheld while a result is in question.
    withheld = suspect & ~(p_short > policy.risk)
    for row in np.flatnonzero(suspect):
        reason[row] = joined([warnings[row], "" if withheld[row] else reason[row]])
    columns["p_meets"][withheld] = columns["p_individual_fail"][withheld] = np.nan
    concern[suspect] = ACT
    words = np.array([AT_DELIVERY, HARDENED], dtype=object)[hardened.astype(int), concern]
    words[~needs.known & ~suspect] = ""
    return columns | {"advice": words, "reason": reason, "next_test_days": next_day}


def suspicions(forecaster: CautiousForecaster, batches: Register, from_age: Floats) -> np.ndarray:
    """For each batch, why a result of its own cannot be taken as it stands; "" if all can."""
    found = np.full(len(batches), "", dtype=object)
    unreadable = batches.labels("unreadable")
    for owner, age, got, usual in forecaster.screening(batches).suspects:
        if age * SAME_AGE >= from_age[owner]:
            text = _TOO_HIGH if got > usual else _TOO_LOW
            found[owner] = Note(text, kind="suspect result", age=age, got=got, usual=usual)
    for row in np.flatnonzero(unreadable != ""):
        text = "A result could not be used ({cell}). Correct the entry, or test a spare specimen."
        found[row] = joined([Note(text, cell=unreadable[row]), found[row]])
    return found


def chance_below(forecasts: Forecasts, strength: Floats) -> Floats:
    """Each entry's chance of a result below `strength`: 0 or 1 where it is already measured."""
    measured = measured_at(forecasts.batches, forecasts.rows, forecasts.ages)[0]
    chance = np.where(strength <= 0, 0.0, forecasts.predictive.below(strength))
    return np.where(np.isnan(measured + strength), chance, measured < strength - ROUNDING_MPA)


def riskiest_first(table: pd.DataFrame | dict[str, Any]) -> Ints:
    """The order of a forecast's rows: by advice, then least likely to pass; the overdue last."""
    blank = np.zeros(len(table["batch"]))
    advice, p_meets, p_fail, status = (
        np.asarray(table.get(name, blank))
        for name in ("advice", "p_meets", "p_individual_fail", "status")
    )
    concern = np.array([CONCERN.get(word, FINE) for word in advice], dtype=int)
    return np.lexsort((-p_fail, p_meets, -concern, status == "overdue"))


def percent(chance: float) -> str:
    """A chance in words that never claim certainty."""
    return "under 1%" if chance < 0.005 else "over 99%" if chance > 0.995 else f"{chance:.0%}"


def _chances(concern: int, p_short: float, p_fail: float, age: float, policy: RiskPolicy) -> str:
    short = f"{percent(p_short).capitalize()} chance of falling short at {age:g} days"
    accepted = f"the {100 * policy.risk:.3g}% accepted"
    if concern == FINE:
        return f"{short}, within {accepted}"
    if concern == ACT and p_fail > policy.risk:
        return f"{short}, and {percent(p_fail)} of failing the limit for one result"
    if concern == ACT:
        return f"{short}, more likely than not"
    return f"{short}, {'just ' * (percent(p_short) == percent(policy.risk))}above {accepted}"


def _next(day: float, settles: float, age: float, age_now: float, latest: float) -> str:
    if day < age:
        return f"test at {day:g} days, which settles it {percent(settles)} of the time"
    if latest >= age:
        return f"it has no tank-cured {age:g}-day result: test a spare specimen now"
    if age_now > age:
        return f"the {age:g}-day test is overdue: test now"
    return f"only the {age:g}-day test will settle it"


def _after_failing(chances: Floats, latest: float, age_now: float) -> tuple[float, str]:
    """The age of the next test of a batch that fell short, and the next step in words."""
    if (chances == 1).any():
        return np.nan, f"It reached the specified strength at {LATER_AGES[chances == 1][0]:g} days."
    ahead = (latest * SAME_AGE < LATER_AGES) & ~np.isnan(chances)
    in_place = "Check the specimens and the batch record, then test the strength in place."
    if not ahead.any():
        return np.nan, in_place
    ages, chances = LATER_AGES[ahead], chances[ahead]
    listed = " and ".join(f"{percent(p)} at {a:g} days" for a, p in zip(ages, chances, strict=True))
    text = f"Its chance of reaching the specified strength is {listed}."
    if chances.max() < 0.5:
        return np.nan, f"{text} {in_place}"
    day = ages[(chances >= 0.5).argmax()]
    when = "now" if age_now >= day else f"at {day:g} days"
    return day, f"{text} Tell the engineer, and test a spare specimen {when}."
