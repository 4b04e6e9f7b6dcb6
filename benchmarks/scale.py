"""The default model's speed beside CatBoost, and at scale: python benchmarks/scale.py

Memory is measured on Unix only.
"""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import peers
from timing import seconds

import curecast
from curecast import metrics
from curecast.register import simulated

SEED = 2027


def beside_catboost(count):
    register = curecast.read(simulated.producer(count * 10 // 9, SEED))
    held = np.arange(len(register)) % 10 == 0
    results = register.results
    x, y = peers.inputs(register, results), results["strength_mpa"].to_numpy()
    train = ~held[results["row"]]
    test = ~train & (results["age_days"] == 28)
    known = register.select(~held)
    new = register.select(results["row"][test].to_numpy()).as_known(fresh=False)

    def ours():
        table = curecast.fit(known).forecast(new, 28).set_index("batch")
        return table["mean_mpa"][new.labels("batch")].to_numpy()

    def theirs():
        return peers.catboost(x[train], y[train]).predict(x[test])

    errors = [metrics.rmse(y[test], method()) for method in (ours, theirs)]
    our_time, their_time = seconds(ours, 3), seconds(theirs, 3)
    print(
        f"| {count:,} | {our_time:.2f} s | {their_time:.2f} s | {their_time / our_time:.1f}× "
        f"| {errors[0]:.2f} | {errors[1]:.2f} |"
    )


def fit_many(count):
    table = simulated.producer(count, SEED)
    return seconds(lambda: curecast.fit(table))


def forecast_many(count):
    """Dated pours with a slump and a 7-day result, from a model of 1,000 results."""
    model = curecast.fit(simulated.producer(1000, SEED))
    pours = simulated.producer(3 * count + 10, SEED + 1).drop_duplicates("batch").head(count)
    batches = curecast.read(pours.drop(columns="strength_class"))
    return seconds(lambda: model.forecast(batches, 28), 1 + 200 // count)


def measured(job, count):
    return job(count), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main():
    print(
        "### Fitting and forecasting\n\n"
        "Fit on a simulated producer's register, then forecast a further tenth of batches from "
        "their recipes. CatBoost has its defaults and the same cores.\n\n"
        "| Results | curecast | CatBoost | Faster by | RMSE (MPa) | CatBoost's |\n"
        + "|---" * 6
        + "|"
    )
    for count in (300, 1400, 5000, 30_000):
        beside_catboost(count)
    print("\n| Work | Time | Peak memory |\n|---|---|---|")
    for label, job, count in (
        ("Update one batch", forecast_many, 1),
        ("Forecast 100,000 batches", forecast_many, 100_000),
        ("Fit on 100,000 results", fit_many, 100_000),
        ("Fit on 1,000,000 results", fit_many, 1_000_000),
    ):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh_process:
            took, gigabytes = fresh_process.submit(measured, job, count).result()
        shown = f"{took:.1f} s" if took > 0.1 else f"{1000 * took:.1f} ms"
        print(f"| {label} | {shown} | {gigabytes:.2f} GB |", flush=True)


if __name__ == "__main__":
    main()
