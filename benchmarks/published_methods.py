"""Time each published method's main loop beside a plain one that does the same job.

python benchmarks/published_methods.py
"""

import os
import time
import warnings
from dataclasses import replace

import emcee
import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.model_selection import PredefinedSplit, cross_val_predict, cross_val_score
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from curecast import metrics
from curecast.evaluation.papers import yeh
from curecast.evaluation.splits import split_register
from curecast.model.folds import deal
from curecast.published import firefly_forest as firefly
from curecast.published import matern_gp, power_law
from curecast.published.gp_ensemble import FoldModels
from curecast.published.regression import GpSettings, maximise
from curecast.published.two_layer_forest import LEAF_SIZES, ForecastTask, prepare
from curecast.register import bundled, recipes


def arrays(condition):
    """The amounts and age, and the strength, of some of Yeh's rows."""
    table = bundled.yeh_table().query(condition)
    return table.drop(columns="strength_mpa").to_numpy(), table["strength_mpa"].to_numpy()


def two_layer_forest(trees=50):
    """Four leaf sizes and five stages on five folds of Cambridge. Gives the 28-day RMSE."""
    data, _, layers = prepare(bundled.cambridge(), trees, 0)
    x, table, folds = layers.x, layers.table, deal(recipes.mixes(data.batches), 5, 0)
    early, late = table.shape[1] - 2, table.shape[1] - 1
    questions = [ForecastTask(age, known) for age in (early, late) for known in ((), (0,))]
    questions.append(ForecastTask(late, (0, early)))
    y = table[:, early]

    def ours():
        return metrics.rmse(y, layers.cross_validate(questions, folds)[0, 0, 0])

    def votes(inputs, target, rows, leaf):
        rows = np.flatnonzero(rows & ~np.isnan(target))
        forest = RandomForestRegressor(trees, min_samples_leaf=leaf, random_state=0)
        forest.fit(inputs[rows], target[rows])
        found = np.array([tree.predict(inputs) for tree in forest.estimators_])
        for tree, bag in enumerate(forest.estimators_samples_):
            found[tree, rows[bag]] = np.nan
        return np.nanmean(found, axis=0), np.nanstd(found, axis=0)

    def plain():
        answers = np.empty((len(LEAF_SIZES), len(questions), len(x)))
        for size, leaf in enumerate(LEAF_SIZES):
            for held in (folds == fold for fold in range(5)):
                estimates = np.stack([votes(x, values, ~held, leaf) for values in table.T], axis=-1)
                for number, question in enumerate(questions):
                    inputs = layers.inputs(estimates, question)
                    mean = votes(inputs, table[:, question.target], ~held, leaf)[0]
                    answers[size, number, held] = mean[held]
        return metrics.rmse(y, answers[0, 0])

    return ours, plain


def gp_ensemble(rows=200):
    """One candidate's 20-fold error, then the 20 fold models. Gives their validation RMSE."""
    x, y = arrays("age_days == 28 and strength_mpa < 63")
    x, y = scale(x[-rows:, :-1]), y[-rows:]
    folds = deal(np.arange(rows), 20, 0)

    def ours():
        start = replace(GpSettings.first_guess("matern32", "none", x, y), noise=1.0)
        candidate = maximise(start, x, y)[0]
        candidate.cholesky.held_out(folds)
        return metrics.rmse(y, FoldModels.fit(candidate.settings, x, y, folds).validation()[0])

    def plain():
        kernel = np.mean(y**2) * kernels.Matern(np.full(7, 7**0.5), (0.01, 1000), nu=1.5)
        kernel, split = (
            GaussianProcessRegressor(kernel, alpha=1).fit(x, y).kernel_,
            PredefinedSplit(folds),
        )
        cross_val_predict(GaussianProcessRegressor(kernel, alpha=1, optimizer=None), x, y, cv=split)
        refitted = GaussianProcessRegressor(kernel, alpha=1)
        return metrics.rmse(y, cross_val_predict(refitted, x, y, cv=split))

    return ours, plain


def firefly_forest(evaluations=40, trees=60):
    """The 10-fold error of settings drawn from the fireflies' space. Gives the least."""
    x, y = arrays(yeh.TERNARY)
    folds = deal(np.arange(len(y)), 10, 0)
    drawn = np.random.default_rng(0).integers([10, 1, 2, 1], [trees, 10, 20, 8], (evaluations, 4))
    tried = [firefly.ForestSettings(*settings) for settings in drawn.tolist()]

    def ours():
        validation = firefly.CrossValidation(x, y, np.arange(len(y)), 0)
        return min(validation.errors(settings).mean() for settings in tried)

    def error(s):
        forest = RandomForestRegressor(
            s.trees,
            min_samples_leaf=s.leaf,
            max_depth=s.depth,
            max_features=s.features,
            random_state=0,
        )
        scoring = "neg_root_mean_squared_error"
        return -cross_val_score(forest, x, y, cv=PredefinedSplit(folds), scoring=scoring).mean()

    return ours, lambda: min(map(error, tried))


def power_laws():
    """10,000 draws on 1,030 rows, beside emcee on a row-by-row likelihood. Gives the mean of a."""
    rows = yeh.as_batches(bundled.yeh_table())
    ratio, y = recipes.ratios(rows)["water_binder_ratio"], rows.result_columns["strength_mpa"]

    def density(parameters):
        a, b, sigma = parameters
        if min(parameters) <= 0:
            return -np.inf
        squares = np.sum((y - a * ratio**-b) ** 2)
        return -len(y) * np.log(sigma) - squares / (2 * sigma**2) - sum(parameters)

    def plain():
        walkers = power_law.CHAINS * power_law.WALKERS
        start = np.random.default_rng(0).normal([15, 1, 13], 0.01, (walkers, 3))
        sampler = emcee.EnsembleSampler(walkers, 3, density, moves=emcee.moves.DEMove())
        sampler.run_mcmc(
            start, power_law.WARM_UP_STEPS + power_law.DRAWS // walkers * power_law.THINNING
        )
        return sampler.get_chain(discard=power_law.WARM_UP_STEPS)[..., 0].mean()

    return lambda: power_law.PosteriorDraws.sample(np.array([ratio, y])).draws[..., 0].mean(), plain


def matern():
    """Four kernels fitted to 824 rows. Gives the greatest log likelihood."""
    train = split_register(yeh.as_numbers(yeh.as_batches(bundled.yeh_table()), matern_gp.RATIOS))[
        0
    ].train
    results = train.result_columns
    x = scale(train.batches[list(train.covariates)].assign(age=results["age_days"]))
    y = results["strength_mpa"]

    def ours():
        return matern_gp.MaternGp.fit(train).scores["log_likelihood"].max()

    def likelihood(nu):
        kernel = np.mean(y**2) * kernels.Matern(11**0.5, nu=nu) + kernels.WhiteKernel(y.var() / 16)
        return GaussianProcessRegressor(kernel).fit(x, y).log_marginal_likelihood_value_

    return ours, lambda: max(map(likelihood, (0.5, 1.5, 2.5, np.inf)))


def timed(job):
    began = time.process_time()
    answer = job()
    return time.process_time() - began, answer


def main():
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"
    threadpool_limits(1)
    warnings.simplefilter("ignore", ConvergenceWarning)
    # The optional libraries load on first use, which is no part of either loop.
    power_law.PosteriorDraws.sample(np.array([[0.4, 0.5, 0.6], [50.0, 40.0, 33.0]]), 1_000)
    print("""### The published methods' speed

CPU seconds on the bundled data, beside a plain scikit-learn or emcee loop.

| Method | curecast | Plain loop | Times as fast | Answers |
|---|--:|--:|--:|--:|""")
    jobs = (two_layer_forest, gp_ensemble, firefly_forest, power_laws, matern)
    names = ("two-layer-forest", "gp-ensemble", "firefly-forest", "power-law", "matern-gp")
    for name, job in zip(names, jobs, strict=True):
        (ours_s, ours), (plain_s, plain) = map(timed, job())
        times = f"{ours_s:.2f} | {plain_s:.2f} | {plain_s / ours_s:.1f}"
        print(f"| `{name}` | {times} | {ours:.1f}, {plain:.1f} |")


if __name__ == "__main__":
    main()
