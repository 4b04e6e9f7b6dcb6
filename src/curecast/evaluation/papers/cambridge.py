"""Zviazhynski, White, Lees and Conduit (2025): the two-layer forest on 29 Cambridge mixes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from curecast import metrics, parallel
from curecast.arrays import Flags, Floats, Ints
from curecast.evaluation.explanation import ALL_MIXES, correlations
from curecast.evaluation.held_out import forecast_results, score
from curecast.evaluation.splits import Fold, split_register
from curecast.model.protocol import fit_method
from curecast.published.method import budget
from curecast.published.two_layer_forest import LEAF_SIZES, TREES, ForecastTask, Layers, prepare
from curecast.register import bundled, recipes
from curecast.register.columns import FRESH_TESTS
from curecast.register.register import Register

# Each set of inputs: the age to predict, what is measured by then, and the published R² and Γ.
INPUT_SETS = {
    "28 d from the recipe": (28, (), 0.820, 0.207),
    "28 d with slump": (28, ("slump_mm",), 0.848, 0.172),
    "56 d from the recipe": (56, (), 0.834, 0.200),
    "56 d with slump": (56, ("slump_mm",), 0.821, 0.133),
    "56 d with slump and 28 d": (56, ("slump_mm", 28), 0.897, np.nan),
}
LEAN_MIXES = ("25", "26")
"""Mixes that the paper's correlation maps appear to lack: the only ones with w/b above 0.8."""
BINDERS = ("cement only", "with slag", ALL_MIXES)
CORRELATIONS = {
    ("water", "slump_mm"): (0.51, 0.72, 0.52),
    ("water", "static_yield_stress_pa"): (-0.55, -0.65, -0.52),
    ("coarse_aggregate", "viscosity_pa_s"): (0.80, 0.56, 0.75),
    ("aggregate_binder_ratio", "viscosity_pa_s"): (0.82, 0.56, 0.76),
    ("slump_mm", "static_yield_stress_pa"): (-0.98, -0.94, -0.96),
    ("cement", "strength_28d_mpa"): (0.43, 0.95),
    ("cement", "strength_56d_mpa"): (-0.30, 0.93),
    ("slag", "strength_28d_mpa"): (np.nan, -0.95),
    ("slag", "strength_56d_mpa"): (np.nan, -0.94),
    ("water_binder_ratio", "strength_28d_mpa"): (-0.65, 0.11),
    ("water_binder_ratio", "strength_56d_mpa"): (-0.83, 0.05),
}


def just_in_time(full: bool, seed: int) -> Iterator[tuple[str, Any]]:
    """Leave each batch out in turn, and take the leaf size with the best α, as the paper does."""
    *_, r2, gamma = zip(*INPUT_SETS.values(), strict=True)
    yield "published", _figures({"r2": r2, "gamma": gamma})
    folds = split_register(bundled.cambridge(), "leave-one-out", seed=seed)
    found = pd.concat(parallel.run(_default_fold, folds, "Testing the default model", heavy=False))
    scored = [score(found[found["stage"] == name]) for name in INPUT_SETS]
    yield "default_model", _figures(pd.DataFrame(scored))

    mixes = bundled.cambridge(bundled.CAMBRIDGE_TRAINING + bundled.CAMBRIDGE_VALIDATION)
    trees = budget("two-layer-forest", full).get("trees", TREES)
    data, measurements, every = prepare(mixes, trees, seed)
    later = np.isin(data.batches.labels("batch"), bundled.CAMBRIDGE_VALIDATION)
    mixes, layers = data.batches.select(~later), every[~later]
    columns, groups = [*measurements, *data.scope.ages], recipes.mixes(mixes)
    tasks = [
        ForecastTask(columns.index(age), tuple(map(columns.index, known)))
        for age, known, *_ in INPUT_SETS.values()
    ]
    scores = layers.scores(tasks, layers.cross_validate(tasks, np.arange(len(groups))))
    by_alpha, by_r2 = _best(scores["alpha"]), _best(scores["r2"])
    yield "ours", _figures({name: values[by_alpha] for name, values in scores.items()})
    unseen = layers.by_fold(partial(_unseen, layers, tasks, groups), groups, heavy=True)
    yield "unseen_mixes", _figures({n: s[0] for n, s in layers.scores(tasks, unseen[None]).items()})

    choices = [
        {"inputs": name, "chosen_by": label, "leaf_size": LEAF_SIZES[sizes[task]]}
        | {measure: values[sizes[task], task] for measure, values in scores.items()}
        for task, name in enumerate(INPUT_SETS)
        for label, (sizes, _) in (("α", by_alpha), ("R²", by_r2))
    ]
    yield "Leaf size by α and by R²", pd.DataFrame(choices)
    answers = every.answer(tasks, later)
    yield "Mixes A and B", _cast_later(every[later], tasks, answers[by_alpha], answers[by_r2])
    yield from _correlations(mixes)
    leaves = np.take(LEAF_SIZES, by_alpha[0]).tolist()
    leaked = list(map(partial(_one_first_layer, layers), tasks, leaves))
    table = pd.DataFrame({"inputs": list(INPUT_SETS), "published": r2, "r2": leaked})
    yield "R² if layer one saw the batch", table


def _figures(scores: Any) -> dict[str, float]:
    """The paper's figures by name, from the "r2" and "gamma" of each of `INPUT_SETS`."""
    names = [f"{symbol}, {name}" for symbol in ("R²", "Γ") for name in INPUT_SETS]
    return dict(zip(names, [*scores["r2"], *scores["gamma"]], strict=True))


def _best(scores: Floats) -> tuple[Ints, Ints]:
    """The index of (leaf sizes, tasks) that takes each task's best leaf size."""
    return scores.argmax(axis=0), np.arange(scores.shape[1])


def _default_fold(fold: Fold) -> pd.DataFrame:
    model, tables = fit_method(fold.train, prior_excludes="cambridge"), []
    for name, (age, known, *_) in INPUT_SETS.items():
        shown = fold.test.as_known(fresh=True, up_to_days=28 if 28 in known else 0)
        hidden = [test for test in FRESH_TESTS if shown.has(test) and test not in known]
        shown = replace(shown, batches=shown.batches.drop(columns=hidden))
        targets = fold.targets[fold.targets["age_days"] == age]
        tables.append(forecast_results(model, shown, targets, stage=name))
    return pd.concat(tables)


def _unseen(layers: Layers, tasks: list[ForecastTask], mixes: Ints, held: Flags) -> Floats:
    """Answers for one mix, with the leaf sizes chosen on five folds of the others."""
    others = layers[~held]
    answers = others.cross_validate(tasks, others.folds(mixes[~held], 5))
    return layers.answer(tasks, held)[_best(others.scores(tasks, answers)["alpha"])]


def _cast_later(
    tests: Layers, tasks: list[ForecastTask], by_alpha: Floats, by_r2: Floats
) -> pd.DataFrame:
    """Forecasts (tasks, 2, mixes) of the two mixes that the paper cast afterwards."""
    targets, tables = [task.target for task in tasks], []
    for row, mix in enumerate(bundled.CAMBRIDGE_VALIDATION):
        measured, (mean, sd) = tests.table[row, targets], by_alpha[..., row].T
        reach = 1.645 * np.hypot(sd, tests.experimental_sd[row, targets])
        table = {"mix": mix, "inputs": list(INPUT_SETS), "measured_mpa": measured}
        table |= {"mean_mpa": mean, "sd_mpa": sd, "inside_90": np.abs(measured - mean) <= reach}
        tables.append(pd.DataFrame(table | {"mean_by_r2_mpa": by_r2[:, 0, row]}))
    return pd.concat(tables, ignore_index=True)


def _correlations(mixes: Register) -> Iterator[tuple[str, pd.DataFrame]]:
    usual = mixes.select(~np.isin(mixes.labels("batch"), LEAN_MIXES))
    maps, without = map(correlations, (mixes, usual))
    quoted = [
        (*pair, binder, r)
        for pair, values in CORRELATIONS.items()
        for binder, r in zip(BINDERS, values, strict=False)
    ]
    table = pd.DataFrame(quoted, columns=["variable", "against", "binder", "published"]).dropna()
    for name, ours in (("ours", maps), ("without_25_and_26", without)):
        table = table.merge(ours.rename(columns={"r": name}), "left")
    yield "Correlations by binder", table
    yield "Correlations", maps


def _one_first_layer(layers: Layers, task: ForecastTask, leaf: int) -> float:
    """R² with each batch held out of layer two alone, which may be what the paper did."""
    estimates, rows = layers.estimate(layers.first(leaf)[0]), np.arange(len(layers.x))
    inputs, tested, means = layers.inputs(estimates, task), layers.informed(task), []
    for kept in rows[tested, None] != rows:
        means += [*layers[kept].second(estimates[:, kept], task, leaf).predict(inputs[~kept])[0]]
    return metrics.r2(layers.table[tested, task.target], means)
