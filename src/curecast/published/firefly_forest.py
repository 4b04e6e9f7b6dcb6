"""A random forest whose settings are found by firefly search, on cross-validated RMSE."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
import pandas as pd

from curecast import metrics, progress
from curecast.arrays import Flags, Floats, Ints
from curecast.errors import import_extra
from curecast.model.folds import deal
from curecast.published.forest import MAX_TREES, MIN_TREES, Forest, grow, stream
from curecast.published.method import PublishedMethod, TrainingSet, check_option
from curecast.register.register import Register
from curecast.storable import storable

FOLDS = FIREFLIES = 10
LEAF_SIZES, DEPTHS = (1, 10), (2, 20)
# x ← x + β₀·exp(−γr²)·(brighter − x) + α·(uniform − ½), in a unit cube; α shrinks by θ each round.
FLIGHT = {"alpha": 0.3, "beta0": 1.0, "gamma": 1.0, "theta": 0.97}
MAX_RESULTS = 20_000
MAX_SHUFFLED, SHUFFLES = 1_000, 5


@storable("published.forest_settings")
@dataclass(frozen=True)
class ForestSettings:
    """`features` is how many of the inputs each split may choose from."""

    trees: int
    leaf: int
    depth: int
    features: int


class CrossValidation:
    """The RMSE of each fold for any settings, from as few trees as possible.

    A smaller forest is the first trees of a larger one, and a shallower tree is a deep one read
    higher up. So trees are grown only for a new leaf size or feature count, or to add more.
    """

    def __init__(self, x: Floats, y: Floats, groups: Ints, seed: int) -> None:
        self.x, self.y, self.seed, self.folds = x, y, seed, deal(groups, FOLDS, seed)
        self._grown: dict[tuple[int, int, int], tuple[np.random.RandomState, Floats, Floats]] = {}

    def errors(self, s: ForestSettings) -> Floats:
        by_fold = [self._curves(s, fold) for fold in range(self.folds.max() + 1)]
        return np.array([curves[s.depth, s.trees - 1] for curves in by_fold])

    def _curves(self, s: ForestSettings, fold: int) -> Floats:
        """One fold's RMSE at each depth, as each tree is added: (depths, `s.trees` or more)."""
        if (key := (s.leaf, s.features, fold)) not in self._grown:
            self._grown[key] = stream(self.seed, fold), np.zeros(1), np.zeros((DEPTHS[1] + 1, 0))
        random, total, curves = self._grown[key]
        if len(counts := np.arange(curves.shape[1], s.trees) + 1):
            held = self.folds == fold
            limits = {"max_depth": DEPTHS[1], "max_features": s.features}
            forest = grow(self.x[~held], self.y[~held], len(counts), random, s.leaf, **limits)[0]
            votes = forest.value[list(forest.levels(self.x[held]))]
            sums = total + votes[np.arange(DEPTHS[1] + 1).clip(max=forest.depth)].cumsum(axis=1)
            squares = (sums / counts[:, None] - self.y[held]) ** 2
            curves = np.hstack([curves, np.sqrt(squares.mean(axis=2))])
            self._grown[key] = random, sums[:, -1:].copy(), curves
        return curves


@storable("firefly_forest")
@dataclass(frozen=True, eq=False)
class FireflyForest(PublishedMethod):
    """A forest on the amounts and the age, tuned on 10 folds by mix, whose error is its range.

    Attributes:
        losses: For each search, the cross-validated RMSE of each candidate in turn.
        fold_errors: Each fold's RMSE with the best settings.
        importance: The rise in out-of-bag RMSE when each input is shuffled.
    """

    forest: Forest
    settings: ForestSettings
    losses: dict[str, Floats]
    fold_errors: Floats
    importance: Floats

    @classmethod
    def fit(
        cls,
        register: Register,
        *,
        seed: int = 0,
        evaluations: int = 500,
        trees: int = 200,
        against_random: bool = False,
    ) -> Self:
        """Try `evaluations` forests of up to `trees` trees, and as many at random if asked."""
        check_option("evaluations", evaluations, range(FIREFLIES, 100_001))
        check_option("trees", trees, range(MIN_TREES, MAX_TREES + 1))
        data = TrainingSet.of(register, "firefly-forest", most=MAX_RESULTS)
        x, y = data.scope.with_age(data.x, data.ages), data.y
        searched, notes = data.searched(seed)
        validation = CrossValidation(x[searched], y[searched], data.mixes[searched], seed)
        low, high = np.transpose([(MIN_TREES, trees), LEAF_SIZES, DEPTHS, (1, x.shape[1])])
        tried: list[tuple[float, ForestSettings]] = []

        def loss(position: Floats) -> float:
            # Each whole number has an equal part of the unit cube.
            whole = np.minimum(low + position * (high - low + 1), high).astype(int)
            settings = ForestSettings(*whole.tolist())
            tried.append((validation.errors(settings).mean(), settings))
            progress.report("Searching", len(tried), evaluations * (1 + against_random))
            return tried[-1][0]

        fly(loss, len(low), evaluations, seed)
        losses = {"firefly": np.array([error for error, _ in tried])}
        best = tried[losses["firefly"].argmin()][1]
        if against_random:
            positions = np.random.default_rng([seed, 1]).random((evaluations, len(low)))
            losses["random"] = np.array([loss(position) for position in positions])
        if not searched.all():
            validation = CrossValidation(x, y, data.mixes, seed)
        limits = {"max_depth": best.depth, "max_features": best.features}
        forest, unseen = grow(x, y, best.trees, stream(seed), best.leaf, **limits)
        errors, importance = validation.errors(best), _importance(forest, x, y, unseen, seed)
        return cls(data.scope, notes, forest, best, losses, errors, importance)

    def moments(self, x: Floats, ages: Floats) -> Floats:
        mean = self.forest.predict(self.scope.with_age(x, ages))[0]
        return np.array([mean, np.full(len(x), np.mean(self.fold_errors**2))])

    def diagnostics(self) -> dict[str, pd.DataFrame]:
        chosen = asdict(self.settings)
        inputs = (*self.scope.names, "age")[: len(self.importance)]
        chosen["feature_share"] = chosen.pop("features") / len(inputs)
        trials = [(name, *trial) for name, e in self.losses.items() for trial in enumerate(e, 1)]
        folds = pd.DataFrame(enumerate(self.fold_errors, 1), columns=["fold", "rmse_mpa"])
        importance = pd.DataFrame({"input": inputs, "rmse_rise_mpa": self.importance})
        return {
            "Chosen settings": pd.DataFrame([chosen]),
            "Search": pd.DataFrame(trials, columns=["search", "evaluation", "rmse_mpa"]),
            "Fold errors": folds,
            "Out-of-bag importance": importance.sort_values("rmse_rise_mpa", ascending=False),
        }


def fly(loss: Callable[[Floats], float], dimensions: int, evaluations: int, seed: int) -> None:
    """Move fireflies towards low `loss` in a unit cube, until it has been asked so many times."""
    import_extra("niapy", "firefly")
    from niapy.algorithms.basic import FireflyAlgorithm
    from niapy.problems import Problem
    from niapy.task import Task

    class Brightness(Problem):
        _evaluate = staticmethod(loss)

    swarm = FireflyAlgorithm(FIREFLIES, seed=seed, **FLIGHT)
    swarm.run(Task(Brightness(dimensions, 0.0, 1.0), max_evals=evaluations))
    # Off the main thread, niapy keeps an exception to itself.
    if swarm.bad_run():
        raise swarm.exception


def _importance(forest: Forest, x: Floats, y: Floats, out_of_bag: Flags, seed: int) -> Floats:
    random = np.random.default_rng(seed)
    rows = random.permutation(len(y))[:MAX_SHUFFLED]
    x, y, out_of_bag = x[rows], y[rows], out_of_bag[:, rows]
    errors = np.empty((x.shape[1], SHUFFLES))
    for column, shuffle in np.ndindex(errors.shape):
        changed = x.copy()
        changed[:, column] = random.permutation(x[:, column])
        errors[column, shuffle] = metrics.rmse(y, forest.predict(changed, out_of_bag)[0])
    return errors.mean(axis=1) - metrics.rmse(y, forest.predict(x, out_of_bag)[0])
