"""Page's CUSUM on a plant's results, day by day."""

import math
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from curecast.arrays import Floats
from curecast.quality.regression import MIN_SCATTER, Alarm

Alarms = list[Alarm]
FALL, RISE = -1, 1
MIN_DAYS = 10
RISES_RARER = 4.0
"""A rise is less urgent than a fall, and acting on a false one takes cement out."""
LATE_RARER = 5.0
"""Where early results lead, the later ones only catch what the early ones cannot show."""
ONE_DAY_SHARE = 0.4
"""No day adds more than this share of the threshold, so a bad day's cubes raise no alarm."""


class Daily(NamedTuple):
    """For each casting day with a result: the weighted mean, its weight and its test age."""

    day: Floats
    mean: Floats
    weight: Floats
    age: Floats

    @classmethod
    def of(cls, day: Floats, values: Floats, weight: Floats, age: Floats | float = 0) -> Self:
        days, which = np.unique(day[used := weight > 1e-6], return_inverse=True)
        total = np.bincount(which, weight[used]).astype(float)
        mean, ages = (np.bincount(which, (weight * v)[used]) / total for v in (values, age))
        return cls(days, mean, total, ages.round(1))

    @property
    def scatter(self) -> float:
        """Of a day of weight 1, from successive differences, which a shift hardly touches."""
        variances = np.diff(self.mean) ** 2 / (1 / self.weight[1:] + 1 / self.weight[:-1])
        return max(math.sqrt(variances.mean()), MIN_SCATTER)


def watch(early: Daily, late: Daily, shift: float, quiet: float) -> tuple[Alarms, pd.DataFrame]:
    """Replay a plant's results. Of two alarms, the one whose test was made first is taken.

    The sums are tuned to `shift` and to one false alarm of a fall in `quiet` days. After an alarm
    they restart, about the new level. Returns the alarms, and by cast day the larger of the two
    tracks' sums for a `fall` and a `rise`: empty if there are too few days to judge.
    """
    quiet *= 1 + 1 / LATE_RARER  # The two tracks share the false alarms.
    leads = len(early.day) > MIN_DAYS and 2 * len(early.day) >= len(late.day)
    tracks = []
    for track, days in (early, quiet), (late, quiet * (LATE_RARER if leads else 1)):
        if len(track.day) > MIN_DAYS:
            size = shift * math.sqrt(np.median(track.weight)) / (scatter := track.scatter)
            limits = [[threshold(size, rarer * days)] for rarer in (1, RISES_RARER)]
            tracks.append((track, np.multiply(limits, scatter**2)))
    alarms, pieces = Alarms(), list[Floats]([np.zeros((0, 3))])
    while True:
        runs = [_run(*track, shift, alarms) for track in tracks]
        alarm = min((alarm for _, found in runs for alarm in found), default=None)
        pieces += [sums[sums[:, 0] <= (alarm.cast if alarm else np.inf)] for sums, _ in runs]
        if alarm is None:
            table = pd.DataFrame(np.vstack(pieces), columns=["day", "fall", "rise"])
            return alarms, table.groupby("day").max()
        alarms.append(alarm)


def _run(track: Daily, limits: Floats, shift: float, past: Alarms) -> tuple[Floats, Alarms]:
    """Day, fall and rise since the last alarm, each day judged against the days before it."""
    start = np.searchsorted(track.day, past[-1].began) if past else 0
    day, mean, weight, age = (values[start:] for values in track)
    seen = np.cumsum(weight) - weight + 1e-12
    residual = mean - (np.cumsum(weight * mean) - weight * mean) / seen
    weight = (day > past[-1].cast if past else 1) / (1 / weight + 1 / seen)
    evidence = (np.outer([FALL, RISE], residual) - shift / 2) * shift * weight
    sums, alarms = cusum(np.minimum(evidence / limits, ONE_DAY_SHARE)), []
    for direction, own in zip((FALL, RISE), sums, strict=True):
        for at in np.flatnonzero(own >= 1)[:1]:
            began = day[np.flatnonzero(np.append(0, own[:at]) == 0)[-1]]
            alarms.append(Alarm(day[at] + np.ceil(age[at]), day[at], began, direction, age[at]))
    return np.vstack([day, sums]).T, alarms


def cusum(steps: Floats) -> Floats:
    """S = max(0, S + step), from zero, along the last axis."""
    walk = np.cumsum(steps, axis=-1)
    return walk - np.minimum(np.minimum.accumulate(walk, axis=-1), 0)


def threshold(size: float, run_length: float) -> float:
    """The log likelihood ratio at which a one-sided CUSUM tuned to a shift of `size` standard
    deviations raises one false alarm in `run_length` points, by Siegmund's approximation."""
    size, reach = min(max(size, 0.2), 1.5), 1.0
    for _ in range(30):
        reach = math.log(run_length * size**2 / 2 + reach + 1)
    return max(reach - 1.166 * size, 0.5)
