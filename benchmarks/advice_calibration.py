"""Are the chances of passing calibrated, and how many failures does the advice catch?

Usage: python benchmarks/advice_calibration.py [--data FOLDER]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import curecast
from curecast.evaluation.held_out import PlantLine
from curecast.evaluation.splits import split_register
from curecast.quality.advice import CONCERN
from curecast.register import simulated

NAMES = {"luqiu": "Lu and Qiu", "boxcrete": "BOxCrete"}
REQUIRED = np.arange(20.0, 60.1, 0.25)
AGE, EARLY, FALSE_ALARMS, BANDS, CLOSE_MPA = 28.0, 7.0, 0.05, 5, 5.0
SEEDS = range(100, 108)


def chances(register, lab):
    """One row per result and required strength: the outcome, and each forecast's chance of it."""
    tables, ages = [], np.array([AGE])
    for fold in split_register(register, "mix", 5):
        targets = fold.targets[fold.targets["age_days"] == AGE]
        test = fold.test.select(targets["row"].to_numpy())
        early, line = test.as_known(fresh=True, up_to_days=EARLY), PlantLine(fold.train)
        model = curecast.fit(fold.train, prior_excludes=lab)
        forecaster = curecast.forecast(batches=early, model=model).forecaster
        lined = ~np.isnan(line.predict(early, ages).mean[:, 0])
        by_line = line.predict(early.select(lined), ages)
        table = {
            "passed": targets["strength_mpa"].to_numpy()[:, None] >= REQUIRED,
            "recipe": 1 - forecaster.predict(test.as_known(fresh=False), ages).below(REQUIRED),
            "day 7": 1 - forecaster.predict(early, ages).below(REQUIRED),
        }
        table["required"] = np.tile(REQUIRED, (len(test), 1))
        table["line"], table["gap"] = np.full((2, *table["passed"].shape), np.nan)
        table["line"][lined] = 1 - by_line.below(REQUIRED)
        table["gap"][lined] = np.abs(by_line.mean - REQUIRED)
        table["day 7"][early.latest_ages() == 0] = np.nan
        tables.append(pd.DataFrame({name: values.ravel() for name, values in table.items()}))
    return pd.concat(tables)


def gaps(table, stage):
    band = np.minimum(table[stage] * BANDS // 1, BANDS - 1)
    bands = (table["passed"] - table[stage]).groupby(band).agg(["mean", "size"])
    return [f"{100 * gap:+.1f} ({pairs:,})" for gap, pairs in bands.itertuples(index=False)]


def caught(table, forecast):
    """The share of failures flagged, when 5% of the passes are flagged too."""
    alarm_below = table.loc[table["passed"], forecast].quantile(FALSE_ALARMS)
    return f"{(table.loc[~table['passed'], forecast] < alarm_below).mean():.1%}"


def after_a_fall(seed, share, days):
    """For each pour pending some days after a fall: whether it fails, and is accepted."""
    table = simulated.producer(2500, seed=seed).assign(source="One plant")
    today = table["cast_date"].max() - pd.Timedelta(days=35)
    table = table[table["cast_date"] <= today].copy()
    table.loc[table["cast_date"] > today - pd.Timedelta(days=days), "strength_mpa"] *= 1 - share
    outcome = table[table["age_days"] == AGE].groupby("batch")["strength_mpa"].mean()
    future = table["cast_date"] + pd.to_timedelta(table["age_days"], "D") > today
    table.loc[future, ["age_days", "strength_mpa"]] = np.nan
    found = curecast.forecast(table).table.query("status == 'pending' and age_days == @AGE")
    found = found.assign(outcome=found["batch"].map(outcome)).dropna(subset="outcome")
    fails, accepted = found["outcome"] < found["required_mpa"], found["advice"].map(CONCERN) == 0
    return pd.DataFrame({"fails": fails, "accepted": accepted})


def show(heading, method, header, rows):
    print(f"### {heading}\n\n{method}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    print(*(f"| {' | '.join(row)} |" for row in rows), "", sep="\n")


def public_data(folder):
    calibrated, catches = [], []
    for lab, name in NAMES.items():
        source = pd.read_csv(folder / f"{lab}.csv").drop(columns="mix", errors="ignore")
        table = chances(curecast.read(source), lab)
        calibrated.append([f"{name}, day 7, every 0.25 MPa", *gaps(table, "day 7")])
        table = table[table["required"] % 5 == 0]
        calibrated += [[f"{name}, {stage}", *gaps(table, stage)] for stage in ("day 7", "recipe")]
        both = table.dropna()
        for which, part in {"": both, ", close calls": both[both["gap"] <= CLOSE_MPA]}.items():
            failures = f"{(~part['passed']).sum():,}"
            catches.append([name + which, failures, caught(part, "day 7"), caught(part, "line")])
    show(
        "The chances of passing",
        "Each 28-day result of an unseen mix is set against 20, 25, … 60 MPa. A cell is the share "
        "that passed less the mean `p_meets`, in points, and its pairs (130 vary by 4 points).",
        ["`p_meets`", *(f"{100 * n // BANDS} to {100 * (n + 1) // BANDS}%" for n in range(BANDS))],
        calibrated,
    )
    show(
        "Failures caught by day 7",
        "The same pairs, when 5% of passes are flagged too. Close calls are within 5 MPa.",
        ["Data", "Failures", "curecast", "Straight line from the early result"],
        catches,
    )


def simulated_falls():
    rows = []
    for share, days in (0, 21), (0.15, 11), (0.15, 21), (0.25, 21):
        pours = pd.concat(after_a_fall(seed, share, days) for seed in SEEDS)
        failed, passed = (pours.loc[pours["fails"] == way, "accepted"] for way in (True, False))
        counts = f"{failed.sum()} of {len(failed)}", f"{(~passed).sum()} of {len(passed)}"
        rows.append([f"{share:.0%}, {days} days before", *counts])
    show(
        "Advice after a fall in strength",
        f"The pending pours of {len(SEEDS)} simulated plants that have lost some strength.",
        ["Fall", "Failures accepted", "Sound pours flagged"],
        rows,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="Holds clean/luqiu.csv and clean/boxcrete.csv.")
    if folder := parser.parse_args().data:
        public_data(folder / "clean")
    simulated_falls()
