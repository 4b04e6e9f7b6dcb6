"""Will it pass? Which batches are open, their chances, and what to do about them."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from curecast.analysis import Analysis
from curecast.arrays import Flags, Floats, Ints
from curecast.model.forecasts import Forecasts
from curecast.model.protocol import Forecaster
from curecast.notes import Note, joined
from curecast.quality.caution import CautiousForecaster
from curecast.quality.plant_state import falls
from curecast.quality.requirements import Requirements
from curecast.quality.standards.checks import ROUNDING_MPA
from curecast.quality.tolerance import ACT, DOUBT, FINE, RiskPolicy
from curecast.register.columns import SAME_AGE
from curecast.register.pending import GRACE_DAYS, awaiting, days_old
from curecast.register.register import Register
from curecast.register.results import any_known, latest_tank_ages, measured_at

Today: TypeAlias = pd.Timestamp | None
AT_DELIVERY = ("proceed", "proceed and retest", "hold")
HARDENED = ("on track", "watch", "investigate")
CONCERN = {word: level for words in (AT_DELIVERY, HARDENED) for level, word in enumerate(words)}
"""Each piece of advice as FINE, DOUBT or ACT."""
SPARE_AGES = np.array([56.0, 90.0])
TEST_DAYS = np.array([1.0, 3.0, 7.0, 14.0, 21.0, 28.0, 56.0])
WORTH_TESTING, NEARLY_BEST = 0.1, 0.75
"""A test needs this chance of settling a doubt. The earliest that is nearly the best is next."""
_MEASURED = (
    "The {:g}-day result reached the specified strength.",
    "The {:g}-day result is short of the specified strength but within the limit for one "
    "result. Check its conformity: the mean of its group may fail, or may have failed already.",
    "The {:g}-day result is below the limit for one result.",
)
_SUSPECT = (
    "The {age:g}-day figure of {got:mpa} is far below the {usual:mpa} expected. Check the entry "
    "and the specimen; if both are sound, test a spare specimen now.",
    "The {age:g}-day figure of {got:mpa} is too high to be true beside the {usual:mpa} of its mix "
    "or its next specimen. Check the entries, units and labels; the forecast leaves it out.",
)


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Analysis):
    """Forecasts and advice: a row of `table` for each batch and age.

    Attributes:
        rows: For each row of `table`, its batch's position in `batches`.
        forecaster: What gave the means and ranges, for drawing the same curves.
        today: The day as of which the advice is given; None for a register with no dates.
    """

    batches: Register
    rows: Ints
    forecaster: Forecaster
    today: Today


def statuses(
    judge: CautiousForecaster, register: Register, needs: Requirements, today: Today, age: float
) -> np.ndarray:
    """Each batch as "pending" its own or a later `age`, "overdue", "failed", "suspect" or "".

    A batch that fell short stays open until a later result reaches its strength, or the last of
    its spare specimens is overdue. So does one whose result cannot be believed.
    """
    pending, overdue = awaiting(register, today, age)
    status = np.where(overdue, "overdue", np.where(pending, "pending", "")).astype(object)
    in_view = np.maximum(needs.age, SPARE_AGES[-1]) + GRACE_DAYS
    rows = np.flatnonzero(~awaiting(register, today)[0] & ~(days_old(register, today) > in_view))
    recent, ages = register.select(rows), needs.age[rows]
    status[rows[suspicions(judge, recent, ages) != ""]] = "suspect"
    results = (measured_at(register, rows, at)[0] for at in (ages, latest_tank_ages(recent)))
    status[rows[np.fmax(*results) < needs.specified[rows] - ROUNDING_MPA]] = "failed"
    return status


def advice_columns(
    judge: CautiousForecaster, shown: Forecasts, needs: Requirements, policy: RiskPolicy, day: Today
) -> dict[str, Any]:
    """For each row that is shown, its batch's chances and advice at its specified age.

    One that cannot be judged has a reason that says what is missing, and no advice unless suspect.
    """
    batches, due = shown.batches, shown.ages == needs.age[shown.rows]
    forecasts = Forecasts(batches, shown.rows[due], shown.ages[due], shown.predictive[due])
    forecasts = forecasts if due.sum() == len(batches) else Forecasts.of(judge, batches)
    tested_at = measured_at(batches, forecasts.rows, forecasts.ages)[1]
    p_short, p_fail = chance_below(forecasts, np.array([needs.specified, needs.limit]))
    concern, tested = policy.concern(p_short, p_fail), ~np.isnan(tested_at)
    concern[tested & (p_short == 1) & (p_fail == 0)] = DOUBT
    suspect = (warnings := suspicions(judge, batches, needs.age * tested)) != ""
    age_now = np.fmax(days_old(batches, day), batches.latest_ages())
    latest = latest_tank_ages(batches)
    hardened = (age_now > 0) | any_known(batches, ["hardened_density"]) | suspect

    reason, next_day = needs.problem.copy(), np.full(len(batches), np.nan)
    for row in np.flatnonzero(needs.known & tested):
        reason[row] = _MEASURED[concern[row]].format(tested_at[row])
    for row in np.flatnonzero(pending := needs.known & ~tested):
        reason[row] = _chances(concern[row], p_short[row], p_fail[row], needs.age[row], policy.risk)
    if len(rows := np.flatnonzero(pending & (concern == DOUBT) & ~suspect)):
        doubt = batches.select(rows), p_short[rows], p_fail[rows], age_now[rows]
        next_day[rows], settles = next_tests(judge, *doubt, policy.risk)
        for row, chance in zip(rows, settles, strict=True):
            test = _next(next_day[row], chance, needs.age[row], age_now[row], latest[row])
            first = "" if hardened[row] else "retest this load, then "
            reason[row] = f"{reason[row].removesuffix('.')}; {first}{test}."
    columns = {"specified_age_days": needs.age, "required_mpa": needs.specified}
    # A comforting chance is withheld while a result is in question.
    withheld = np.where(suspect & ~(p_short > policy.risk), np.nan, 0)
    columns |= {"p_meets": 1 - p_short + withheld, "p_individual_fail": p_fail + withheld}
    if len(rows := np.flatnonzero((latest * SAME_AGE >= needs.age) & (p_short > 0.5))):
        spares = Forecasts.of(judge, batches.select(rows), SPARE_AGES)
        later = np.full((len(batches), len(SPARE_AGES)), np.nan)
        later[rows] = 1 - chance_below(spares, needs.specified[rows][spares.rows]).reshape(-1, 2)
        later[needs.age[:, None] * SAME_AGE >= SPARE_AGES] = np.nan
        columns |= {f"p_meets_{age:g}": later[:, n] for n, age in enumerate(SPARE_AGES)}
        for row in rows:
            next_day[row], step = _after_failing(later[row], latest[row], age_now[row])
            reason[row] += f" {step}"
    fallen = needs.known & (falls(judge.plants, batches)[1] > 0)
    concern[fallen & (p_short == 1)] = ACT  # It is one of a run, so its group is unlikely to pass.
    for row in np.flatnonzero(fallen & (pending | (p_short == 1))):
        reason[row] = joined([reason[row], judge.plants[batches.labels("source")[row]].warning])
    for row in np.flatnonzero(suspect):
        reason[row] = joined([warnings[row], "" if np.isnan(withheld[row]) else reason[row]])
        concern[row] = ACT
    words = np.array([AT_DELIVERY, HARDENED], dtype=object)[hardened.astype(int), concern]
    words[~needs.known & ~suspect] = ""
    columns |= {"advice": words, "reason": reason, "next_test_days": next_day}
    return {name: values[shown.rows] for name, values in columns.items()}


def chances_by_age(shown: Forecasts, needs: Requirements, withheld: Flags) -> dict[str, Floats]:
    """The two chances at each row's own age, if any is not the specified age."""
    if (shown.ages == needs.age[shown.rows]).all():
        return {}
    limits = np.array([needs.specified, needs.limit])[:, shown.rows]
    short, fail = np.where(withheld, np.nan, chance_below(shown, limits))
    return {"p_meets": 1 - short, "p_individual_fail": fail}


def suspicions(judge: CautiousForecaster, batches: Register, from_age: Floats) -> np.ndarray:
    """For each batch, why a result of its own cannot be taken as it stands; "" if all can."""
    found, unreadable = np.full(len(batches), "", dtype=object), batches.labels("unreadable")
    rows, ages, got = map(batches.specimen_column, ("row", "age_days", "strength_mpa"))
    for n, usual in judge.suspects(batches).items():
        if ages[n] * SAME_AGE >= from_age[rows[n]]:
            text = _SUSPECT[int(got[n] > usual)]
            found[rows[n]] = Note(text, kind="suspect result", age=ages[n], got=got[n], usual=usual)
    for row in np.flatnonzero(unreadable != ""):
        text = "A result could not be used ({cell}). Correct the entry, or test a spare specimen."
        found[row] = joined([Note(text, cell=unreadable[row]), found[row]])
    return found


def chance_below(forecasts: Forecasts, strength: Floats) -> Floats:
    """Each entry's chance of a result below `strength`: 0 or 1 where it is already measured."""
    measured = measured_at(forecasts.batches, forecasts.rows, forecasts.ages)[0]
    chance = np.where(strength <= 0, 0.0, forecasts.predictive.below(strength))
    return np.where(np.isnan(measured + strength), chance, measured < strength - ROUNDING_MPA)


def next_tests(
    judge: Forecaster, batches: Register, short: Floats, fail: Floats, age_now: Floats, risk: float
) -> tuple[Floats, Floats]:
    """Each batch's best test age, and the chance that its result changes the advice either way.

    `short` and `fail` are its chances today. If no earlier test is worth making, the answer is its
    specified age.
    """
    ages, each = batches.specified_ages(), np.arange(len(batches))
    days = np.union1d(TEST_DAYS[ages.max() > TEST_DAYS], ages)
    forecast, covariance = judge.joint(batches, days)
    last, sds = np.searchsorted(days, ages), np.sqrt(np.einsum("nii->ni", covariance))
    # How far a test would move the forecast, and the doubt then left, in today's deviations.
    moved = (abs(covariance[each, last]) / sds / forecast.scale[each, last, None]).clip(1e-9, 0.999)
    left, dof = np.sqrt(1 - moved**2), min(forecast.dof, 1e6)
    short, fail = stdtrit(dof, [short, fail])[..., None]
    fine, likely = (stdtrit(dof, p) * left for p in (risk, max(risk, 0.5)))
    act = np.maximum(fail - fine, short - likely)
    chance = np.minimum(stdtr(dof, (fine - short) / moved) + stdtr(dof, act / moved), 1)
    chance *= (days >= age_now[:, None]) & (days > batches.latest_ages()[:, None])
    chance *= np.isin(days, TEST_DAYS) & (days < ages[:, None]) & (moved > 1e-3)
    best = chance.max(axis=1)
    chosen = (chance >= NEARLY_BEST * best[:, None]).argmax(axis=1)
    return np.where(best >= WORTH_TESTING, days[chosen], ages), chance[each, chosen]


def riskiest_first(table: pd.DataFrame | dict[str, Any]) -> Ints:
    """The order of a forecast's rows: by advice, then least likely to pass; the overdue last."""
    blank = np.zeros(len(table["batch"]))
    names = ("advice", "p_meets", "p_individual_fail", "status")
    advice, p_meets, p_fail, status = (np.asarray(table.get(name, blank)) for name in names)
    concern = np.array([CONCERN.get(word, FINE) for word in advice], dtype=int)
    return np.lexsort((-p_fail, p_meets, -concern, status == "overdue"))


def percent(chance: float) -> str:
    """A chance in words that never claim certainty."""
    return "under 1%" if chance < 0.005 else "over 99%" if chance > 0.995 else f"{chance:.0%}"


def _chances(concern: int, p_short: float, p_fail: float, age: float, risk: float) -> str:
    short = f"{percent(p_short).capitalize()} chance of falling short at {age:g} days"
    if concern == ACT and p_fail > risk:
        return f"{short}, and {percent(p_fail)} of failing the limit for one result."
    above = "just above" if percent(p_short) == percent(risk) else "above"
    return f"{short}, {'within' if concern == FINE else above} the {100 * risk:.3g}% accepted."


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
        return np.nan, f"It reached the specified strength at {SPARE_AGES[chances == 1][0]:g} days."
    ahead = (latest * SAME_AGE < SPARE_AGES) & ~np.isnan(chances)
    ages, chances = SPARE_AGES[ahead], chances[ahead]
    listed = " and ".join(f"{percent(p)} at {a:g} days" for a, p in zip(ages, chances, strict=True))
    text = f"Its chance of reaching the specified strength is {listed}. " * bool(listed)
    if not len(likely := ages[chances >= 0.5]):
        step = "Check the specimens and the batch record, then test the strength in place."
        return np.nan, text + step
    when = "now" if age_now >= likely[0] else f"at {likely[0]:g} days"
    return likely[0], f"{text}Tell the engineer, and test a spare specimen {when}."
