"""Where a plant's level stepped: as a whole, or in one busy mix or one lab."""

from functools import cache

import numpy as np
import pandas as pd

from curecast.arrays import Flags, Floats
from curecast.quality.cusum import FALL, Alarms, Daily, watch
from curecast.quality.inputs import BASELINE, LAB, SEASON
from curecast.quality.regression import MIN_SCATTER, Alarm, PlantRegression, Step, pooled
from curecast.quality.rules import Rules
from curecast.quality.series import Series, plant_series
from curecast.quality.specification import Specification
from curecast.register.register import Register

FALL_ERRORS = 3.3
"""The start of a shift is picked to fit the data, so two standard errors would prove little."""
OTHER_ERRORS = 4.0
"""The same where there are more to pick from, or cement would come out: a mix, a lab, a rise."""
MIN_BEFORE, MIN_AFTER = 5, 3
FRESH_DAYS = 21
"""For this long after an alarm, the later tests that would confirm it are still to come."""
BUSY_RESULTS, MAX_WATCHED, MAX_LOCAL_STEPS = 15, 20, 5
HANDOVER_SHARE, NEAR_DAYS, OUTLIER_SDS, LEANING_SUM = 0.25, 120, 2.5, 0.6
WALK_SDS = (0.003, 0.006, 0.012, 0.024)


class History:
    """One plant's record, searched for steps about a `loose` fit of its season and labs.

    Attributes:
        steps: Those of the whole plant in order, those of single mixes and labs, and handovers.
        daily: Its concrete against each mix's baseline, without the season, the labs and the
            steps of single mixes.
        min_size: The smallest shift that matters, in log strength.
    """

    def __init__(self, plant: Series, loose: PlantRegression, rules: Rules) -> None:
        self.rules, self.usual_mpa = rules, float(np.exp(np.median(plant.value[plant.weight > 0])))
        sought, shared = rules.drift["shift_mpa"] / self.usual_mpa, len(plant.inputs)
        moving = np.column_stack([loose.centred[:, :shared], loose.x[:, shared:]])
        level = moving @ (loose.coefficients * ~loose.of_cause(SEASON, BASELINE, LAB))
        # A batch that is alone in its cell is its own baseline, and says nothing of the level.
        compared = loose.series.weight < 0.99 * loose.series.cell_weight
        kept = _without_outliers(loose.residual + level, compared & (plant.weight > 0))
        plant = plant.part(weights=kept)
        residual = loose.residual - plant.cell_means(loose.residual)
        local, their_effect = _local_steps(plant, residual, level, loose.scatter, sought)
        value = residual + level - their_effect

        def track(values: Floats, age: Floats) -> Daily:
            tested = compared & ~np.isnan(age)
            return Daily.of(plant.day, values, tested * _without_outliers(values, tested), age)

        early = track(value + plant.early - plant.value, plant.early_age)
        late, quiet = track(value, plant.final_age), rules.drift["false_alarm_days"]
        self.alarms, self.sums = watch(early, late, sought, quiet)
        self.leans_low = (self.sums["fall"].tail(1) >= LEANING_SUM).any()
        self.daily, self.min_size = Daily.of(plant.day, value, plant.weight * compared), sought / 2
        self.steps = _plant_steps(self.daily, self.alarms, self.min_size) + local + loose.steps
        self.fit = PlantRegression(plant, self.steps, WALK_SDS)


def histories(register: Register, asked: Specification) -> list[History]:
    """Each source that has results."""
    if not (plants := plant_series(register, asked)):
        return []
    loose = [PlantRegression(_without_slips(p), _handovers(p), WALK_SDS[-1:]) for p in plants]
    found = [History(*pair, asked.rules) for pair in zip(plants, pooled(loose), strict=True)]
    pooled([history.fit for history in found])
    return found


def _without_slips(plant: Series) -> Series:
    value = pd.Series(np.where(plant.weight > 0, plant.value, np.nan))
    off = (value - value.groupby(plant.cell).transform("median")).abs().fillna(0).to_numpy()
    return plant.part(weights=np.maximum(off / 0.35, 1) ** -6)


def _without_outliers(values: Floats, tested: Flags) -> Floats:
    """Weights that fall away for a result far from its neighbours, but not for a run of them."""
    results, kept = pd.Series(values[tested]), np.ones(len(values))
    off = np.abs(values[tested] - results.rolling(9, 1, center=True).median().to_numpy())
    reach = OUTLIER_SDS * np.fmax(1.05 * results.diff().abs().median(), MIN_SCATTER)
    kept[tested] = (reach / np.maximum(off, reach)) ** 2
    return kept


def _splits(mean: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """For a split after each day but the last: the change in mean, and its error in scatters.

    The error is infinite where either side has too few days.
    """
    sums, weights, days = np.cumsum([mean * weight, weight, np.sign(weight)], axis=-1)
    before = weights[..., :-1] + 1e-9
    after = weights[..., -1:] - before + 2e-9
    change = (sums[..., -1:] - sums[..., :-1]) / after - sums[..., :-1] / before
    enough = (days[..., :-1] >= MIN_BEFORE) & (days[..., -1:] - days[..., :-1] >= MIN_AFTER)
    return change * enough, np.where(enough, np.sqrt(1 / before + 1 / after), np.inf)


def _handovers(plant: Series) -> list[Step]:
    """A free step at each leaves a lab's bias to be judged by side-by-side results."""
    days = set()
    for share in plant.x.T[[column.cause == LAB for column in plant.inputs]]:
        daily = Daily.of(plant.day, share, plant.weight)
        change, error = _splits(daily.mean, daily.weight)
        clarity = np.abs(change / error) * (np.abs(change) > HANDOVER_SHARE)
        if clarity.max(initial=0) > OTHER_ERRORS * share.std():
            days.add(daily.day[clarity.argmax() + 1])
    return [Step(day, handover=True) for day in sorted(days)]


def _plant_steps(daily: Daily, alarms: Alarms, min_size: float) -> list[Step]:
    """Date each alarm's step between its neighbours, and drop the weakest until all are borne out.

    A fall that is not confirmed holds while its alarm is fresh.
    """

    @cache
    def best(low: int, high: int, alarm: Alarm, undone: bool) -> tuple[float, int, Step]:
        """The share of the needed evidence that a spell's best split has, its place, and it."""
        change, error = _splits(daily.mean[low:high], daily.weight[low:high])
        clarity = alarm.direction * change / error * (daily.day[low + 1 : high] <= alarm.cast)
        if not (clarity > 0).any():
            return 0, -1, Step(np.nan)
        at, lasting_fall = int(clarity.argmax()), alarm.direction == FALL and not undone
        # A dip has two ends to pick, and a short spell makes a poor baseline.
        needed = FALL_ERRORS if lasting_fall and at >= 3 * MIN_BEFORE else OTHER_ERRORS
        share = clarity[at] / daily.scatter / needed
        fresh = lasting_fall and alarm.cast >= daily.day[-1] - FRESH_DAYS
        step = Step(daily.day[low + at + 1], change[at], share >= 1, alarm)
        return min(max(share, fresh), abs(step.size) / min_size), low + at + 1, step

    alarms = sorted(alarms, key=lambda alarm: alarm.began)
    cuts = [0, *np.searchsorted(daily.day, [alarm.began for alarm in alarms]), len(daily.day)]
    while alarms:
        held = {}
        for n, alarm in enumerate(alarms):
            undone = any(after.direction != alarm.direction for after in alarms[n + 1 : n + 2])
            share, at, step = best(cuts[n], cuts[n + 2], alarm, undone)
            cuts[n + 1], held[n] = at if share else cuts[n + 1], (share, step)
        if held[weakest := min(held, key=lambda n: held[n][0])][0] >= 1:
            return [step for _, step in held.values()]
        del alarms[weakest], cuts[weakest + 1]
    return []


def _local_steps(
    plant: Series, residual: Floats, level: Floats, scatter: float, sought: float
) -> tuple[list[Step], Floats]:
    """Steps that one mix or lab took and the rest of the plant did not, and their sum by batch."""
    watched, steps, effect = [], list[Step](), np.zeros(len(level))
    for kind, labels in ("mix", plant.mix), ("lab", plant.lab):
        codes, names = pd.factorize(labels)
        own = np.bincount(codes, plant.weight)
        busy = np.argsort(-own, kind="stable")[:MAX_WATCHED]
        busy = busy[np.minimum(own, own.sum() - own)[busy] >= BUSY_RESULTS]
        watched += [({kind: names[code]}, codes == code) for code in busy]
    days, starts = np.unique(plant.day, return_index=True)
    if not watched or len(days) < 2:
        return steps, effect
    members = np.array([member for _, member in watched])

    def by_day(values: Floats) -> Floats:
        """Sums over each group, and over the rest of the plant: (2, groups, days)."""
        own = np.add.reduceat(members * (values * plant.weight), starts, axis=1)
        return np.array([own, np.add.reduceat(values * plant.weight, starts) - own])

    weight = by_day(np.ones(len(level))).round(9)
    # Where a lab tests just one mix, the concrete is held to blame.
    caution = np.array([[0.95 if "lab" in name else 1] for name, _ in watched])
    for _ in range(MAX_LOCAL_STEPS):
        change, error = _splits(by_day(residual - effect) / (weight + 1e-9), weight)
        gap = change[0] - change[1]
        clarity = caution * np.abs(gap) / np.hypot(*error) / scatter
        clarity *= (np.abs(gap) >= 0.75 * sought) & (weight[0, :, 1:] > 0)
        for group in np.argsort(-clarity.max(axis=1))[:3]:
            if clarity[group, best := clarity[group].argmax()] < OTHER_ERRORS:
                return steps, effect
            # Of two that part company, the one that left its own level is the one that moved.
            near = np.abs(days - days[best + 1]) <= NEAR_DAYS
            mean = (by_day(residual + level - effect) / (weight + 1e-9))[:, group]
            own, rest = _splits(mean, weight[:, group] * near)[0][:, best]
            if abs(own) > abs(rest):
                steps.append(Step(days[best + 1], gap[group, best], **watched[group][0]))
                after, member = plant.day > days[best], members[group]
                effect += gap[group, best] * member * (after - after[member].mean())
                break
    return steps, effect
