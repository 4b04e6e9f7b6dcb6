"""False alarms and delay of `curecast drift` on simulated plants, beside a textbook V-mask."""

import numpy as np
import pandas as pd

from curecast.quality.cusum import cusum
from curecast.quality.drift import detect
from curecast.quality.specification import Specification
from curecast.register.register import Register

MEAN, BATCH_SD, NOISE, RATIO, RATIO_SD = 40.0, 3.5, 0.03, 0.75, 0.04
DROP, DROP_DAY, DAYS, PLANTS, SEED = 3.0, 180, 365, 500, 50_000
DAY = np.arange(DAYS)
METHOD = f"""### Drift: false alarms and delay

{PLANTS} simulated plants of each kind cast a batch a day for a year (40 MPa, σ 3.7 MPa); a drop is
on day 180. The delay runs from the first weak batch to the test that raises the alarm.
"""


def plant(rng, change):
    """7- and 28-day results of a plant whose mean is off by `change` on each day."""
    true = MEAN + change + rng.normal(0, BATCH_SD, DAYS)
    ratio = rng.normal(RATIO, RATIO_SD, DAYS)
    return np.array([true * ratio, true]) * rng.normal(1, NOISE, (2, DAYS))


def judged(results, ages=(7, 28)):
    batches = {"batch": DAY.astype(str), "mix_code": "A", "cast_date": DAY.astype("M8[D]")}
    specimens = pd.DataFrame({"row": np.tile(DAY, 2), "age_days": np.repeat([7.0, 28.0], DAYS)})
    specimens = specimens.assign(strength_mpa=results.ravel(), specimen="", curing="", void=False)
    tested = specimens[specimens["age_days"].isin(ages)]
    return detect(Register(pd.DataFrame(batches), tested, {}), Specification())


def falls(found):
    return found.alarms.query("direction == 'down'")["raised"].to_numpy("M8[D]").astype(float)


def v_mask(results):
    """The days on which a mask of 8.1σ and σ/6 shows a fall. It is told the true mean and σ."""
    sd = np.hypot(BATCH_SD, NOISE * MEAN)
    days, start = [], 0
    while len(crossed := np.flatnonzero(cusum(MEAN - results[1, start:] - sd / 6) >= 8.1 * sd)):
        start += crossed[0] + 1
        days.append(start - 1 + 28)
    return days


def scheme(name, age, stable, dropped):
    """Delays are of the plants that had no false alarm before the drop."""
    firsts = np.array([min(alarms, default=np.inf) for alarms in dropped])
    delays = firsts[firsts >= DROP_DAY + age] - DROP_DAY
    quiet, mean = PLANTS * DAYS / sum(map(len, stable)), delays[np.isfinite(delays)].mean()
    print(f"| {name} | {quiet:.0f} | {mean:.1f} | {np.median(delays):.0f} |")


def main():
    rng = np.random.default_rng(SEED)
    changes = {
        "Stable": 0 * DAY,
        "Stable, with a first batch 25% low": -10 * (DAY == 0),
        "Dropped by 3 MPa": -DROP * (DAY >= DROP_DAY),
        "Slid by 3 MPa over six months": -DROP * np.clip(DAY / DROP_DAY - 1, 0, 1),
    }
    years = {name: [plant(rng, change) for _ in range(PLANTS)] for name, change in changes.items()}
    found = {name: [judged(year) for year in kind] for name, kind in years.items()}
    pair = ["Stable", "Dropped by 3 MPa"]
    print(METHOD)
    print("| Scheme | Days between false alarms | Mean delay, days | Median |\n|---|--:|--:|--:|")
    scheme("`curecast drift`", 7, *([falls(one) for one in found[name]] for name in pair))
    late = ([falls(judged(year, [28])) for year in years[name]] for name in pair)
    scheme("The same on 28-day results only", 28, *late)
    masked = ([v_mask(year) for year in years[name]] for name in pair)
    scheme("V-mask on 28-day results, told the mean and σ", 28, *masked)
    print("\n| Status on the last day | Down, confirmed | Early warning | Stable | Up |")
    print("|---|--:|--:|--:|--:|")
    for name, kind in found.items():
        rows = pd.concat(one.summary for one in kind)
        verdicts = (rows["status"] + " " + rows["evidence"]).value_counts(normalize=True)
        wanted = ["down confirmed", "down early warning", "stable ", "up confirmed"]
        print(f"| {name} | {' | '.join(f'{verdicts.get(one, 0):.0%}' for one in wanted)} |")
    sizes = pd.concat(one.summary for one in found[pair[1]]).query("status == 'down'")["shift_mpa"]
    print(f"\nThe drop is sized at {-sizes.mean():.1f} ± {sizes.std():.1f} MPa.")


if __name__ == "__main__":
    main()
