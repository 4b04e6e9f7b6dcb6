"""The default model beside open peers: python benchmarks/accuracy.py --data FOLDER

The folder holds `labs.csv`, and `clean/` with one large data set a file.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from joblib import Parallel, delayed

import curecast
from curecast.register.recipes import mixes

SEED, MIN_MIXES, MAX_GP_ROWS = 2027, 8, 200
PEERS = {
    "CatBoost": partial(peers.catboost, iterations=400, learning_rate=0.08, thread_count=1),
    "random forest": peers.forest,
    "scikit-learn GP": peers.gaussian_process,
}


def forecasts(register, known, prior_excludes):
    """Each held-out result beside its forecasts: from the recipe, and after the early results."""
    model = curecast.fit(register.select(known) if known.any() else None, "default", prior_excludes)
    results = register.results
    early_days = 7 if (results["age_days"] <= 7).any() else 28
    early = results[results["age_days"] <= early_days].groupby("row").last()
    late = results["row"].isin(early.index) & (results["age_days"] >= max(28, early_days + 1))
    x, y = peers.inputs(register, results), results["strength_mpa"].to_numpy()
    latest = early.reindex(results["row"])[["strength_mpa", "age_days"]].to_numpy()
    stages = {"recipe": (0, x, y > -1), "early result": (early_days, np.c_[x, latest], late)}
    for stage, (days, inputs, usable) in stages.items():
        train, test = (usable & (known[results["row"]] == side) for side in (True, False))
        if test.any():
            truth = results[test].assign(batch=register.labels("batch")[results["row"][test]])
            shown = register.select(~known).as_known(fresh=False, up_to_days=days)
            ours = model.forecast(shown, np.unique(truth["age_days"]))
            found = truth.merge(ours, on=["batch", "age_days"]).assign(stage=stage)
            for name, peer in PEERS.items():
                if len(set(y[train])) > 1 and (name != "scikit-learn GP" or len(y) < MAX_GP_ROWS):
                    found[name] = peer(inputs[train], y[train]).predict(inputs[test])
            yield found


def scored(name, table, masks, prior_excludes=None):
    """One lab's RMSE by method, and its coverage, for each size of training set and stage."""
    register = curecast.read(table.drop(columns="mix").dropna(axis=1, how="all"))
    mix = np.random.default_rng(SEED).permutation(mixes(register).max() + 1)[mixes(register)]
    found = pd.concat(
        part.assign(learned=size)
        for size, known in masks(mix)
        for part in forecasts(register, known, prior_excludes)
    )
    y, cell = found["strength_mpa"], [found["learned"], found["stage"]]
    errors = found.reindex(columns=["mean_mpa", *PEERS]).sub(y, axis=0) ** 2
    held = y.between(found["lower_mpa"], found["upper_mpa"]).groupby(cell).mean()
    rmse = errors.groupby(cell).agg(lambda squares: squares.mean(skipna=False) ** 0.5)
    return rmse.assign(held=held, lab=name).reset_index()


def small_masks(mix, ordinary):
    yield from [("nothing", mix < 0)] * ordinary
    yield from (("4 mixes", mix // 4 == draw) for draw in range(2))
    yield from (("most mixes", mix % 4 != fold) for fold in range(4))


def large_masks(mix):
    return (("most mixes", mix % 5 != fold) for fold in range(5))


def show(table, by):
    """Geometric means over labs. The best peer is the one to which our ratio is highest."""
    print(f"\n| {' | '.join(by).title()} | Labs | RMSE (MPa) | To the best peer | Coverage |")
    print("|---" * (len(by) + 4) + "|")
    for key, rows in table.groupby(by):
        ratios = np.exp(np.log(rows[list(PEERS)].rdiv(rows["mean_mpa"], axis=0)).mean()).dropna()
        peer = f"{ratios.max():.2f} ({ratios.idxmax()})" if len(ratios) else "no peer can"
        rmse, labs = np.exp(np.log(rows["mean_mpa"]).mean()), rows["lab"].nunique()
        print(f"| {' | '.join(key)} | {labs} | {rmse:.2f} | {peer} | {rows['held'].mean():.0%} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--part", default="score", help='"learn" for the labs in the prior.')
    options = parser.parse_args()
    labs = pd.read_csv(options.data / "labs.csv").query("part == @options.part")
    labs = labs[labs.groupby("lab")["mix"].transform("nunique") >= MIN_MIXES]
    run = Parallel(n_jobs=-1)
    small = run(
        delayed(scored)(
            lab,
            rows.drop(columns=["lab", "family", "part"]),
            partial(small_masks, ordinary=family in ("portland", "blended")),
        )
        for (lab, family), rows in labs.groupby(["lab", "family"])
    )
    small = pd.concat(small).merge(labs[["lab", "family"]].drop_duplicates())
    print(
        "### Accuracy on labs outside the prior\n\n"
        "Each small published study learns from none, four or three quarters of its mixes and "
        "forecasts the others. Errors are geometric means over labs, and coverage is that of the "
        "90% range. Nothing was fitted to these labs, but one earlier score on them prompted "
        "the wider ranges for foamed and cementless concrete."
    )
    show(small, ["learned", "stage"])
    show(small[small["learned"] != "nothing"], ["family"])
    sets = sorted((options.data / "clean").glob("*.csv"))
    large = run(delayed(scored)(p.stem, pd.read_csv(p), large_masks, p.stem) for p in sets)
    print(
        "\n### Accuracy on five large data sets\n\n"
        "Five folds by mix, with the set left out of the prior. The model was developed on these "
        "sets, so they are no evidence for a new lab."
    )
    show(pd.concat(large), ["lab", "stage"])


if __name__ == "__main__":
    main()
