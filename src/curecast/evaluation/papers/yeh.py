"""The protocols of the three papers that use Yeh's table.

Two have one random split, of unstated size. Their figures here are the means of five at 80:20.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from curecast import metrics, parallel
from curecast.arrays import Flags, Floats
from curecast.evaluation.held_out import forecast_results, worth_workers
from curecast.evaluation.splits import Fold, split_register
from curecast.model.folds import deal
from curecast.model.protocol import fit_method
from curecast.published import matern_gp, power_law
from curecast.published.gp_ensemble import FOLDS, FoldModels
from curecast.published.method import budget
from curecast.reader.reading import read
from curecast.register import bundled, recipes
from curecast.register.columns import MATERIALS
from curecast.register.register import Register

TERNARY = "slag > 0 and fly_ash > 0 and superplasticiser > 0"
MAX_LEARNED_MPA = 63.0
# The GP ensemble's published figures.
TRAINING = {"Model 1 RMSE, training rows": 0.5821, "Model 1 MAE, training rows": 0.2840}
TRAINING |= {"Model 2 RMSE, training rows": 0.6755, "Model 2 MAE, training rows": 0.3769}
HELD_OUT: dict[str, tuple[float, Callable[[Floats, Floats], float]]] = {
    "Validation RMSE, % of the mean": (10.66, lambda y, f: 100 * metrics.rmse(y, f) / y.mean()),
    "Validation MAE, % of the mean": (6.54, lambda y, f: 100 * metrics.mae(y, f) / y.mean()),
    "Validation mean error, %": (0.80, metrics.mean_percentage_error),
    "RMSE, 26 strongest": (0.9132, metrics.rmse),
    "MAE, 26 strongest": (0.6747, metrics.mae),
    "Mean error, 26 strongest, %": (-0.88, metrics.mean_percentage_error),
    "Maximum error, 26 strongest, %": (0.41, metrics.max_percentage_error),
}
ABLATION_RANKS = {"superplasticiser": 1, "cement": 2, "fine_aggregate": 3, "coarse_aggregate": 4}


class Trial(NamedTuple):
    """A fitted method, and its forecasts of some results."""

    model: Any
    measured: Floats
    forecast: Floats


def firefly(full: bool, seed: int) -> Iterator[tuple[str, Any]]:
    """The firefly-tuned forest, on the 225 rows that hold slag, fly ash and superplasticiser."""
    published = {"Training R": 0.9747, "Training RMSE": 3.6037, "Test R": 0.8753}
    published |= {"Test RMSE": 6.6271, "Least RMSE of the 10 folds": 3.9}
    yield "published", published | {"Importance rank of age": 1, "Importance rank of cement": 2}

    def figures(side: str, trials: Sequence[Trial]) -> dict[str, float]:
        r, rmse = (_mean(metric, trials) for metric in (metrics.pearson_r, metrics.rmse))
        return {f"{side} R": r, f"{side} RMSE": rmse}

    rows = as_batches(bundled.yeh_table().query(TERNARY))
    by_row, by_mix = (split_register(r, seed=seed) for r in (as_numbers(rows), rows))
    yield "default_model", figures("Test", _trials("default", by_mix, full, seed))
    trials = _trials("firefly-forest", by_row, full, seed, against_random=True)
    learned = [_tested(t.model, fold.train) for t, fold in zip(trials, by_row, strict=True)]
    own = [trial.model.diagnostics() for trial in trials]
    rise = pd.concat(tables["Out-of-bag importance"] for tables in own).groupby("input").mean()
    rise = rise.sort_values("rmse_rise_mpa", ascending=False)
    least = np.mean([trial.model.fold_errors.min() for trial in trials])
    yield "ours", figures("Training", learned) | figures("Test", trials)
    yield "ours", {f"Importance rank of {name}": rank for rank, name in enumerate(rise.index, 1)}
    yield "ours", {"Least RMSE of the 10 folds": least}
    yield "unseen_mixes", figures("Test", _trials("firefly-forest", by_mix, full, seed))
    searches = [
        {"split": number + 1, **own[number]["Chosen settings"].to_dict("records")[0]}
        | {f"{search}_rmse_mpa": losses.min() for search, losses in model.losses.items()}
        | {"test_rmse_mpa": metrics.rmse(measured, forecast)}
        for number, (model, measured, forecast) in enumerate(trials)
    ]
    yield "Firefly and random search", pd.DataFrame(searches)
    yield "Out-of-bag importance", rise.reset_index()
    yield "Firefly search", own[0]["Search"]
    yield "Fold errors", own[0]["Fold errors"]


def mcmc_gp(full: bool, seed: int) -> Iterator[tuple[str, Any]]:
    """The Matérn GP that fits its training rows best, and one power law for all 1,030 rows."""
    laws = {name: [f"{name} {p}" for p in ("a", "b", "σ (or RMSE)")] for name in power_law.RATIOS}
    published = dict(zip(laws["water-cement"], (26.887, 0.656, 13.795), strict=True))
    published |= zip(laws["water-binder"], (14.650, 1.069, 12.753), strict=True)
    published |= {"GP Matérn ν chosen": 0.5, "GP training R²": 0.99, "GP test R²": 0.89}
    yield "published", published

    rows = as_batches(bundled.yeh_table())
    trials = _trials("default", split_register(rows, seed=seed), full, seed)
    scatter = {sigma: _mean(metrics.rmse, trials) for *_, sigma in laws.values()}
    yield "default_model", scatter | {"GP test R²": _mean(metrics.r2, trials)}
    for column, register in (("unseen_mixes", rows), ("ours", as_numbers(rows, matern_gp.RATIOS))):
        trials = _trials("matern-gp", split_register(register, seed=seed), full, seed, select="fit")
        kernels = pd.concat(trial.model.diagnostics()["Kernels"] for trial in trials)
        chosen = kernels[kernels["chosen"]]
        nu = float(chosen["kernel"].mode()[0].replace("RBF", "inf").removeprefix("Matérn "))
        yield column, {"GP Matérn ν chosen": nu, "GP training R²": chosen["training_r2"].mean()}
        yield column, {"GP test R²": _mean(metrics.r2, trials)}
    each = kernels.groupby("kernel", sort=False)
    table = each.mean().drop(columns="chosen").assign(times_chosen=each["chosen"].sum())
    yield "Kernels", table.reset_index()

    rows, own = as_batches(bundled.yeh_table().assign(age_days=28)), []  # The law ignores age.
    folds = [Fold(rows, rows, rows.results), *split_register(rows, seed=seed)]
    for name, figures in laws.items():
        whole, *trials = _trials("power-law", folds, full, seed, ratio=name)
        own.append({t: table.assign(ratio=name) for t, table in whole.model.diagnostics().items()})
        yield "ours", dict(zip(figures, own[-1]["Posterior"]["mean"], strict=True))
        yield "unseen_mixes", {figures[-1]: _mean(metrics.rmse, trials)}
    yield "Posterior", pd.concat(tables["Posterior"] for tables in own).drop(columns="age_days")
    yield "Trace", pd.concat(t["Trace"].assign(law=t["Trace"].pop("ratio")) for t in own)


def gp_ensemble(full: bool, seed: int) -> Iterator[tuple[str, Any]]:
    """The GP ensemble on the 28-day results: 399 to learn from, and the 26 strongest held out."""
    yield "published", TRAINING | {name: value for name, (value, _) in HELD_OUT.items()}

    def figures(trials: Sequence[Trial]) -> dict[str, float]:
        """Of the validation folds, which come first, and of the strongest."""
        return {
            name: _mean(metric, trials[-1:] if "strongest" in name else trials[:-1])
            for name, (_, metric) in HELD_OUT.items()
        }

    def fold(rows: Register, train: Flags, test: Flags) -> Fold:
        return Fold(rows.select(train), tested := rows.select(test), tested.results)

    rows = as_batches(bundled.yeh_table().query("age_days == 28"))
    y, mixes = rows.result_columns["strength_mpa"], recipes.mixes(rows)
    weak, dealt = y < MAX_LEARNED_MPA, deal(mixes, 5, seed)
    by_mix = [fold(rows, weak & (dealt != n), weak & (dealt == n)) for n in range(5)]
    by_mix.append(fold(rows, ~np.isin(mixes, mixes[~weak]), ~weak))
    yield "default_model", figures(_trials("default", by_mix, full, seed))
    yield "unseen_mixes", figures(_trials("gp-ensemble", by_mix, full, seed))

    (strongest,) = _trials("gp-ensemble", [fold(as_numbers(rows), weak, ~weak)], full, seed)
    model, models, own = strongest.model, strongest.model.models, strongest.model.diagnostics()
    *fitted, validated = forecasts = _forecasts(models)
    training = [metric(y[weak], mean) for mean in fitted for metric in (metrics.rmse, metrics.mae)]
    held = [models.folds == number for number in np.unique(models.folds)]
    yield "ours", dict(zip(TRAINING, training, strict=True))
    yield "ours", figures([*(Trial(model, y[weak][h], validated[h]) for h in held), strongest])
    yield "Chosen GP", own["Chosen settings"]
    yield "Bayesian search", own["Search"]

    names = model.scope.names
    dropped = parallel.run(partial(_without, models), range(len(names)), "Dropping each amount")
    errors = np.sqrt(np.mean((np.array([forecasts, *dropped]) - y[weak]) ** 2, axis=2))
    table = pd.DataFrame(errors, ["nothing", *names], ["model_1", "model_2", "validation"])
    table = table.add_suffix("_rmse_mpa").assign(published_rank=pd.Series(ABLATION_RANKS))
    yield "Dropping one ingredient", table.reset_index(names="without")
    x = (model.scope.inputs(rows) - model.centre) / model.spread
    models = FoldModels.fit(models.whole.settings, x, y, deal(np.arange(len(y)), FOLDS, seed))
    seen = pd.DataFrame([figures([Trial(model, y[~weak], models.predict(x[~weak])[0])] * 2)])
    yield "If the 26 strongest are also learned from", seen.filter(like="strongest")


def as_batches(table: pd.DataFrame) -> Register:
    """Each row as a batch of its own, so that copies count, as they do in the papers."""
    materials = {name: MATERIALS[name] for name in table if name in MATERIALS}
    results = table[["age_days", "strength_mpa"]].astype(float).reset_index(drop=True)
    results = results.assign(row=results.index, specimen="", curing="", void=False)
    return replace(Register.untested(table[list(materials)], materials), specimens=results)


def as_numbers(rows: Register, ratios: Sequence[str] = ()) -> Register:
    """The amounts and `ratios` as plain inputs, so that splits and tuning go by row, not by mix."""
    derived = {name.removesuffix("_ratio"): recipes.ratios(rows)[name] for name in ratios}
    batches = rows.batches.assign(**derived)
    return replace(rows, batches=batches, materials={}, covariates=(*rows.materials, *derived))


def _trials(method: str, folds: list[Fold], full: bool, seed: int, **options: Any) -> list[Trial]:
    options |= budget(method, full) | {"seed": seed, "prior_excludes": "yeh"}

    def trial(fold: Fold) -> Trial:
        if method != "default":
            return _tested(fit_method(fold.train, method, **options), fold.test)
        # The default model reads the rows as a user's: one recipe at several ages is a batch.
        model = fit_method(read(fold.train.to_frame().drop(columns="batch")), **options)
        found = forecast_results(model, fold.test.as_known(fresh=False), fold.targets)
        return Trial(None, *found[["measured_mpa", "mean_mpa"]].to_numpy().T)

    return parallel.run(trial, folds, f"Testing {method}", heavy=worth_workers(method, folds))


def _tested(model: Any, rows: Register) -> Trial:
    """Every row is forecast, as in the papers, even at an age that the method would refuse."""
    ages, y = rows.result_columns["age_days"], rows.result_columns["strength_mpa"]
    return Trial(model, y, model.moments(model.scope.inputs(rows), ages)[0])


def _mean(metric: Callable[[Floats, Floats], float], trials: Sequence[Trial]) -> float:
    return float(np.mean([metric(trial.measured, trial.forecast) for trial in trials]))


def _without(models: FoldModels, column: int) -> list[Floats]:
    """`_forecasts` after a refit without one amount, with the same kernel, basis and noise."""
    s, x, y = models.whole.settings, np.delete(models.whole.x, column, axis=1), models.whole.y
    start = replace(s, lengths=np.delete(s.lengths, column))
    return _forecasts(FoldModels.fit(start, x, y, models.folds))


def _forecasts(models: FoldModels) -> list[Floats]:
    """Of the training rows: by Model 1, by Model 2, and by the fold model that never saw each."""
    x = models.whole.x
    return [models.whole.predict(x)[0], models.predict(x)[0], models.validation()[0]]
