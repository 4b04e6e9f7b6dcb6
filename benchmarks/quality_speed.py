"""Time of each quality job on a simulated producer, and how often groups fail at the target mean.

Usage: python benchmarks/quality_speed.py [RESULTS ...]
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from timing import seconds

import curecast
from curecast.api.documents import conformity_grid, submittal
from curecast.api.forecast import forecast
from curecast.api.report import quality_report
from curecast.quality.standards import STANDARDS, standard_for
from curecast.register.simulated import producer

SDS, RESULTS = (2, 3.5, 6), 60_000


def timings(results):
    register = curecast.read(producer(results))
    model, mix = curecast.fit(register), register.labels("mix_code")[0]
    jobs = {
        "Advice for all open batches": partial(forecast, register, model=model),
        "Conformity": partial(curecast.conformity, register),
        "Submittal": partial(submittal, register, mix),
        "Grid by month": partial(conformity_grid, register),
        "Quality report": partial(quality_report, register, model=model),
    }
    return {name: f"{seconds(job):.2f} s" for name, job in jobs.items()}


def failing(key, sd):
    """The share of groups that fail by their mean or by one of their results."""
    standard, rng = standard_for(key), np.random.default_rng(2027)
    strengths = standard.target_mean(37, sd) + sd * rng.normal(size=RESULTS)
    cast = np.datetime64("1980-01-01") + np.arange(RESULTS)
    table = pd.DataFrame({"cast_date": cast, "age_days": 28, "strength_mpa": strengths})
    found = curecast.conformity(table, required_mpa=37, standard=key)
    single, batches = found.checks["criterion"] == "one result", pd.Index(found.results["batch"])
    groups, low = found.checks[~single], batches.isin(found.checks["last_batch"][single])
    lows, stop = np.append(0, low.cumsum()), batches.get_indexer(groups["last_batch"]) + 1
    return np.mean(~groups["passed"] | (lows[stop] > lows[stop - groups["results"]]))


def main(*sizes):
    columns = {f"{n:,} results": timings(n) for n in sizes or (5_000, 100_000)}
    print("### Conformity and documents\n\nA simulated producer, with a fitted model in hand.\n")
    print(f"| Job | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for job in next(iter(columns.values())):
        print(f"| {job} | {' | '.join(column[job] for column in columns.values())} |")
    print(
        "\n### Groups that fail at the target mean\n\n"
        f"The target's margin over 37 MPa, and the share that fail of {RESULTS:,} daily results.\n"
    )
    print(f"| Standard | {' | '.join(f'σ = {sd}' for sd in SDS)} |\n|---|{'---|' * len(SDS)}")
    for key, kind in STANDARDS.items():
        margins = {sd: standard_for(key).target_mean(37, sd) - 37 for sd in SDS}
        cells = (f"{margin:.1f}, {failing(key, sd):.1%}" for sd, margin in margins.items())
        print(f"| {kind.name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
