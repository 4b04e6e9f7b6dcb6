"""The just-in-time two-layer random forest of Zviazhynski, White, Lees and Conduit (2025)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from curecast import metrics, parallel, progress
from curecast.arrays import Flags, Floats, Ints
from curecast.model.folds import deal
from curecast.model.predictive import Predictive
from curecast.published.forest import MAX_TREES, MIN_TREES, Forest, grow, stream
from curecast.published.method import MIN_RESULTS, PublishedMethod, TrainingSet, check_option
from curecast.register import recipes
from curecast.register.columns import FRESH_TESTS, MEASUREMENTS
from curecast.register.register import Register
from curecast.register.results import near, standard_results
from curecast.storable import storable

RATIOS = ("water_binder_ratio", "sand_ratio", "aggregate_binder_ratio")
LEAF_SIZES = (1, 2, 3, 4)
TREES, TREES_WORTH_WORKERS = 100, 30_000
MAX_RESULTS, MAX_AGES, MAX_LEFT_OUT = 5_000, 8, 40


@storable("published.question")
@dataclass(frozen=True)
class ForecastTask:
    """A column of the table to predict, and the columns that may have been measured by then."""

    target: int
    known: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Layers:
    """Batches as the layers see them, and how to grow forests on them.

    Attributes:
        x: The proportions.
        table: Layer one's targets: so many `measurements`, then the strength at each tested age.
        experimental_sd: Of each strength in `table`.
    """

    x: Floats
    table: Floats
    experimental_sd: Floats
    measurements: int
    trees: int = 0
    seed: int = 0

    def __getitem__(self, rows: Flags) -> Self:
        noise = self.experimental_sd[rows]
        return replace(self, x=self.x[rows], table=self.table[rows], experimental_sd=noise)

    def reached(self, task: ForecastTask) -> Flags:
        """Which batches have the task's newest test: its early result, or any fresh test."""
        known = list(task.known)
        newest = known[-1:] if known and known[-1] >= self.measurements else known
        return np.isfinite(self.table[:, newest]).sum(axis=1) >= min(len(known), 1)

    def informed(self, task: ForecastTask) -> Flags:
        """Which batches have reached the task's stage, and have its answer."""
        return self.reached(task) & ~np.isnan(self.table[:, task.target])

    def first(self, leaf: int) -> tuple[list[Forest], Floats]:
        """Layer one, and its estimates for these batches by the trees that never saw them."""
        forests, estimates = [], np.empty((2, *self.table.shape))
        for column, values in enumerate(self.table.T):
            # A fold can take a column's every value away. It is then a constant, never split on.
            rows = np.flatnonzero(~np.isnan(values)) if not np.isnan(values).all() else [0]
            y, random = np.nan_to_num(values[rows]), stream(self.seed, 1, column)
            voting = np.ones((self.trees, len(values)), dtype=bool)
            forest, voting[:, rows] = grow(self.x[rows], y, self.trees, random, leaf)
            estimates[:, :, column] = forest.predict(self.x, voting)
            forests.append(forest)
        return forests, estimates

    def estimate(self, first: Sequence[Forest]) -> Floats:
        """Every column's mean and spread by its forest in layer one, shape (2, rows, columns)."""
        distinct, batch = np.unique(self.x, axis=0, return_inverse=True)
        return np.stack([forest.predict(distinct) for forest in first], axis=-1)[:, batch.ravel()]

    def inputs(self, estimates: Floats, task: ForecastTask) -> Floats:
        """Layer two's: the proportions, estimates and spreads. A measured value has no spread."""
        measured = ~np.isnan(self.table) & np.isin(range(self.table.shape[1]), task.known)
        mean, sd = estimates
        return np.hstack([self.x, np.where(measured, self.table, mean), np.where(measured, 0, sd)])

    def second(self, estimates: Floats, task: ForecastTask, leaf: int) -> Forest:
        """Layer two for one task, from the batches that have its target."""
        y, random = self.table[:, task.target], stream(self.seed, 2, task.target)
        rows = ~np.isnan(y)
        return grow(self.inputs(estimates, task)[rows], y[rows], self.trees, random, leaf)[0]

    def answer(self, tasks: Sequence[ForecastTask], held: Flags) -> Floats:
        """Means and spreads (`LEAF_SIZES`, tasks, 2, `held`), by layers grown on the others."""
        train, test = self[~held], self[held]
        answers = np.full((len(LEAF_SIZES), len(tasks), 2, len(test.x)), np.nan)
        for size, leaf in enumerate(LEAF_SIZES):
            first, out_of_bag = train.first(leaf)
            estimates = test.estimate(first)
            for number, task in enumerate(tasks):
                if not np.isnan(test.table[:, task.target]).all():
                    second = train.second(out_of_bag, task, leaf)
                    answers[size, number] = second.predict(test.inputs(estimates, task))
        return answers

    def cross_validate(self, tasks: Sequence[ForecastTask], folds: Ints) -> Floats:
        """The `answer` for every batch, with its fold held out."""
        trees = len(set(folds)) * len(LEAF_SIZES) * (self.table.shape[1] + len(tasks)) * self.trees
        heavy = trees * (1 + len(folds) / 100) > TREES_WORTH_WORKERS
        return self.by_fold(partial(self.answer, tasks), folds, heavy)

    @staticmethod
    def by_fold(answer: Callable[[Flags], Floats], folds: Ints, heavy: bool) -> Floats:
        """Each fold's answers, joined in the batches' own order."""
        held = [folds == fold for fold in np.unique(folds)]
        found = parallel.run(answer, held, "Holding out each fold", heavy=heavy)
        return np.concatenate(found, axis=-1)[..., folds.argsort(kind="stable").argsort()]

    def folds(self, mixes: Ints, count: int) -> Ints:
        """Folds by mix, such that none takes away all the results at one age."""
        folds = deal(mixes, count, self.seed)
        for measured in ~np.isnan(self.table.T[::-1]):
            if len(np.unique(folds[measured])) == 1:
                folds[mixes == mixes[measured][0]] = folds.max() + 1
        return folds

    def scores(self, tasks: Sequence[ForecastTask], answers: Floats) -> dict[str, Floats]:
        """R², Γ and α of every batch's `answers`, each of shape (leaf sizes, tasks)."""
        r2, gamma = np.empty((2, *answers.shape[:2]))
        for at in np.ndindex(r2.shape):
            rows, target = self.informed(tasks[at[1]]), tasks[at[1]].target
            y, (mean, sd) = self.table[rows, target], answers[at][:, rows]
            r2[at] = metrics.r2(y, mean)
            gamma[at] = metrics.gamma(y, mean, sd, self.experimental_sd[rows, target])
        return {"r2": r2, "gamma": gamma, "alpha": r2 - gamma / 2}


@storable("two_layer_forest.stage")
@dataclass(frozen=True, eq=False)
class SecondLayer:
    """Layer two for one task, with each leaf size's held-out `scores`.

    `widening` is the variance that its held-out forecasts lacked for an honest 90% range. Trees
    that learned from the same mixes share their error on a new one, which their spread hides.
    """

    question: ForecastTask
    leaf: int
    forest: Forest
    scores: dict[str, Floats]
    widening: float


@storable("two_layer_forest")
@dataclass(frozen=True, eq=False)
class TwoLayerForest(PublishedMethod):
    """Layer one estimates every test from the proportions; layer two, strength from those.

    Attributes:
        first: Layer one, for each leaf size in use.
        test_share: A result's experimental standard error, as a share of it.
    """

    measurements: tuple[str, ...]
    first: dict[str, list[Forest]]
    stages: tuple[SecondLayer, ...]
    test_share: float

    def __post_init__(self) -> None:
        # A batch at each stage: a model file whose layers do not fit together fails on them.
        columns = len(self.measurements) + len(self.scope.ages)
        table = np.where(np.tri(columns, k=-1), 1.0, np.nan)
        x = np.ones((columns, len(self.scope.names)))
        self._forecast(Layers(x, table, table, len(self.measurements)), self.scope.ages)

    @classmethod
    def fit(
        cls,
        register: Register,
        *,
        seed: int = 0,
        trees: int = TREES,
        select: str = "alpha",
        inner_folds: int | None = None,
        widen: bool = True,
    ) -> Self:
        """Grow both layers, with each stage's leaf size chosen by `select` on held-out mixes.

        Without `inner_folds`, each mix is left out in turn if they are few. The paper does not
        `widen` its ranges.
        """
        check_option("trees", trees, range(MIN_TREES, MAX_TREES + 1))
        check_option("inner_folds", 2 if inner_folds is None else inner_folds, range(2, 501))
        check_option("select", select, ("alpha", "r2"))
        data, measurements, layers = prepare(register, trees, seed)
        tasks, mixes = list(_tasks(layers, measurements)), recipes.mixes(data.batches)
        tuning, notes = layers, data.notes
        if inner_folds is None and mixes.max() >= MAX_LEFT_OUT:
            inner_folds, tuning = 5, replace(layers, trees=max(trees // 4, MIN_TREES))
            notes += (
                f"two-layer-forest chose its leaf sizes on 5 folds by mix, with {tuning.trees} "
                f"trees, since there are more than {MAX_LEFT_OUT} mixes to leave out in turn.",
            )
        answers = tuning.cross_validate(tasks, layers.folds(mixes, inner_folds or len(mixes)))
        scores = layers.scores(tasks, answers)
        y = data.y[~np.isnan(data.ages)]
        share = np.sqrt(np.nanmean(layers.experimental_sd**2) / np.mean(y**2 + 1e-12))
        first, stages = cache(layers.first), []
        for number, task in progress.track(enumerate(tasks), "Growing", len(tasks)):
            own = {name: values[:, number] for name, values in scores.items()}
            best, rows = own[select].argmax(), layers.informed(task)
            leaf = LEAF_SIZES[best]
            mean, spread = answers[best, number][:, rows]
            needed = (layers.table[rows, task.target] - mean) / special.ndtri(0.95)
            lacking = max(np.quantile(needed**2 - spread**2 - (share * mean) ** 2, 0.9), 0.0)
            forest = layers.second(first(leaf)[1], task, leaf)
            stages.append(SecondLayer(task, leaf, forest, own, lacking if widen else 0.0))
        used = {str(stage.leaf): first(stage.leaf)[0] for stage in stages}
        return cls(data.scope, notes, measurements, used, tuple(stages), share)

    def predict(self, batches: Register, ages: Floats) -> Predictive:
        x = self.scope.require(batches, ages)
        return self._forecast(tabulate(batches, x, self.measurements, self.scope.ages), ages)

    def _forecast(self, layers: Layers, ages: Floats) -> Predictive:
        """Each batch at each tested age by the latest stage that it has reached, interpolated."""
        weights = self.scope.across_ages(ages)
        estimates = cache(lambda leaf: layers.estimate(self.first[str(leaf)]))
        mean, sd = np.zeros((2, len(layers.x), len(weights)))
        waiting = np.tile(weights.any(axis=1), (len(layers.x), 1))
        for stage in reversed(self.stages):
            age = stage.question.target - len(self.measurements)
            if (rows := waiting[:, age] & layers.reached(stage.question)).any():
                own = estimates(stage.leaf)[:, rows]
                at, spread = stage.forest.predict(layers[rows].inputs(own, stage.question))
                variance = spread**2 + (self.test_share * at) ** 2 + stage.widening
                mean[rows, age], sd[rows, age] = at, np.sqrt(variance + 1e-12)
                waiting[rows, age] = False
        if waiting.any():
            raise ValueError("An age has no forest")
        return Predictive(mean @ weights, sd @ weights)

    def diagnostics(self) -> dict[str, pd.DataFrame]:
        """The held-out scores of each leaf size, at each age and stage."""
        strengths = (f"{age:g}-day result" for age in self.scope.ages)
        newest, tables = [*["fresh tests"] * len(self.measurements), *strengths], []
        for stage in self.stages:
            task, chosen = stage.question, np.equal(LEAF_SIZES, stage.leaf)
            age = self.scope.ages[task.target - len(self.measurements)]
            table = {"age_days": age, "stage": newest[task.known[-1]] if task.known else "recipe"}
            table |= {"leaf_size": LEAF_SIZES, **stage.scores, "chosen": chosen}
            tables.append(pd.DataFrame(table))
        return {"Leaf sizes": pd.concat(tables, ignore_index=True)}


def prepare(whole: Register, trees: int, seed: int) -> tuple[TrainingSet, tuple[str, ...], Layers]:
    """What to learn from, the measurements that enough of its batches have, and their layers."""
    data = TrainingSet.of(whole, "two-layer-forest", RATIOS, MAX_RESULTS).at_usual_ages(MAX_AGES)
    batches = data.batches
    names = tuple(n for n in MEASUREMENTS if np.isfinite(batches.numbers(n)).sum() >= MIN_RESULTS)
    layers = tabulate(batches, data.scope.inputs(batches), names, data.scope.ages)
    return data, names, replace(layers, trees=trees, seed=seed)


def tabulate(batches: Register, x: Floats, measurements: Sequence[str], ages: Floats) -> Layers:
    """The batches, with their proportions `x`, `measurements` and strengths at `ages`."""
    table, noise = np.full((2, len(batches), len(measurements) + len(ages)), np.nan)
    for column, name in enumerate(measurements):
        table[:, column] = batches.numbers(name)
    results = standard_results(batches)
    for column, age in enumerate(ages, len(measurements)):
        if len(found := results[near(results["age_days"].to_numpy(), age)]):
            at, y = (found["row"], column), found["strength_mpa"]
            table[at], noise[at] = y, metrics.experimental_sd(y, found["sd_mpa"], found["count"])
    return Layers(x, table, noise, len(measurements))


def _tasks(layers: Layers, measurements: Sequence[str]) -> Iterator[ForecastTask]:
    """Each strength at each stage that enough batches have been through, in order of time."""
    fresh = tuple(column for column, name in enumerate(measurements) if name in FRESH_TESTS)
    stages = [fresh] if fresh else []
    for target in range(len(measurements), layers.table.shape[1]):
        yield ForecastTask(target)
        later = (ForecastTask(target, known) for known in stages)
        yield from (task for task in later if layers.informed(task).sum() >= MIN_RESULTS)
        stages.append((*fresh, *range(len(measurements), target + 1)))
