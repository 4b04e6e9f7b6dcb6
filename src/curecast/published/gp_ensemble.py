"""A GP whose form is chosen by Bayesian optimisation, averaged over 20 folds' models."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import islice, product
from typing import Any, Self, get_args

import numpy as np
import pandas as pd
from scipy import special

from curecast import parallel, progress
from curecast.arrays import Floats, Ints
from curecast.gp.kernels import Profile
from curecast.model.folds import deal
from curecast.published.method import PublishedMethod, TrainingSet, check_option
from curecast.published.regression import BASES, MIN_NOISE, GaussianProcess, GpSettings, maximise
from curecast.register.register import Register
from curecast.storable import storable

FOLDS = 20
ACQUISITIONS = ("lower-confidence-bound", "expected-improvement-per-second-plus")
STARTS, EXPLORATION_RATIO, MAX_RETRIES = 4, 0.5, 5
MAX_RESULTS = 2_000
ROWS_WORTH_WORKERS = 150
FORMS = list(product(get_args(Profile), BASES, np.logspace(-3, 0, 31)))
"""The candidates: a kernel, a basis, and the noise as a share of the strengths' sd."""


@storable("gp_ensemble.models")
@dataclass(frozen=True, eq=False)
class FoldModels:
    """Model 1, fitted to the `whole`, and the `settings` of the models that each lack one fold."""

    whole: GaussianProcess
    folds: Ints
    settings: tuple[GpSettings, ...]

    @classmethod
    def fit(cls, start: GpSettings, x: Floats, y: Floats, folds: Ints) -> Self:
        """Keep the form and noise of `start`, and fit the rest anew for each model."""
        whole, heavy = maximise(start, x, y)[0], len(y) > 3 * ROWS_WORTH_WORKERS

        def without(fold: int) -> GpSettings:
            return maximise(whole.settings, x[folds != fold], y[folds != fold])[0].settings

        fitted = parallel.run(without, sorted(set(folds)), "Fitting the fold models", heavy=heavy)
        return cls(whole, folds, tuple(fitted))

    @cached_property
    def members(self) -> list[GaussianProcess]:
        x, y, folds = self.whole.x, self.whole.y, self.folds
        numbered = enumerate(self.settings[:FOLDS])
        return [GaussianProcess(s, x[folds != fold], y[folds != fold]) for fold, s in numbered]

    def predict(self, x: Floats) -> Floats:
        """Model 2: the mean of the fold models, and the variance of a result about it."""
        means, variances = np.stack([member.predict(x) for member in self.members], axis=1)
        return np.array([means.mean(axis=0), variances.mean(axis=0) + means.var(axis=0)])

    def validation(self) -> Floats:
        """Each row's mean and variance by the one fold model that never saw it."""
        found = np.empty((2, len(self.folds)))
        for fold, member in enumerate(self.members):
            found[:, self.folds == fold] = member.predict(self.whole.x[self.folds == fold])
        return found


@storable("gp_ensemble")
@dataclass(frozen=True, eq=False)
class GpEnsemble(PublishedMethod):
    """The paper's Model 2 if `averaged`, and else its Model 1.

    Attributes:
        centre, spread: What standardises the inputs.
        widening: The variance's correction, from the validation folds. The noise is chosen for
            accuracy alone, so the GP's own range can be far out.
        repeat_variance: Between results with equal inputs. No forecast is surer than that.
    """

    centre: Floats
    spread: Floats
    models: FoldModels
    averaged: bool
    widening: float
    repeat_variance: float
    trials: dict[str, list[Any]]

    @classmethod
    def fit(
        cls,
        register: Register,
        *,
        seed: int = 0,
        iterations: int = 100,
        model: int = 2,
        timed: bool = False,
    ) -> Self:
        """Choose among `FORMS` on 20 folds by mix, in `iterations` of each acquisition function.

        A candidate's cost is how often the likelihood was computed, which is what takes the time
        and is the same in every run. With `timed`, it is the seconds themselves.
        """
        check_option("iterations", iterations, range(STARTS, 501))
        check_option("model", model, (1, 2))
        data = TrainingSet.of(register, "gp-ensemble", most=MAX_RESULTS)
        x, y = data.scope.with_age(data.x, np.log(data.ages)), data.y
        centre, spread = x.mean(axis=0), x.std(axis=0)
        x = (x - centre) / spread
        chosen, notes = data.searched(seed)
        folds = deal(data.mixes[chosen], FOLDS, seed)
        job = partial(_search, x[chosen], y[chosen], folds, iterations, seed, timed)
        runs = parallel.run(job, ACQUISITIONS, "Searching", heavy=len(y) > ROWS_WORTH_WORKERS)
        trials = pd.concat(runs, ignore_index=True)
        best = trials.pop("settings")[trials["rmse_mpa"].idxmin()]
        models = FoldModels.fit(best, x, y, deal(data.mixes, FOLDS, seed))
        mean, variance = models.validation()
        widening = float(np.mean((y - mean) ** 2 / variance))
        repeats = pd.Series(y).groupby(list(x.T))
        scatter = ((y - repeats.transform("mean")) ** 2).sum() / max(len(y) - repeats.ngroups, 1)
        fitted = centre, spread, models, model == 2, widening, scatter, trials.to_dict("list")
        return cls(data.scope, notes, *fitted)

    def moments(self, x: Floats, ages: Floats) -> Floats:
        x = (self.scope.with_age(x, np.log(ages)) - self.centre) / self.spread
        mean, variance = (self.models if self.averaged else self.models.whole).predict(x)
        return np.array([mean, np.maximum(self.widening * variance, self.repeat_variance)])

    def diagnostics(self) -> dict[str, pd.DataFrame]:
        s = self.models.whole.settings
        inputs = (*self.scope.names, "log_age")[: len(s.lengths)]
        return {
            "Chosen settings": pd.DataFrame([_form(s) | {"amplitude_mpa": s.amplitude}]),
            "Length scales": pd.DataFrame({"input": inputs, "standard_deviations": s.lengths}),
            "Search": pd.DataFrame(self.trials),
        }


def bayesian_search(
    objective: Callable[[int], tuple[float, float]], candidates: Floats, acquisition: str, seed: int
) -> Iterator[tuple[float, int]]:
    """Yield each trial's loss, with its row of `candidates` (m, d), without end.

    `objective` gives a candidate's loss and what it cost to find. The first `STARTS` are drawn at
    random, and are the same for each acquisition function.
    """
    tried = np.random.default_rng(seed).choice(len(candidates), STARTS, replace=False).tolist()
    outcomes: list[tuple[float, float]] = []
    of_loss = of_cost = None
    while True:
        for choice in tried[len(outcomes) :]:
            outcomes.append(objective(choice))
            yield outcomes[-1][0], choice
        losses, costs = np.transpose(outcomes)
        of_loss = _surrogate(candidates[tried], losses - losses.mean(), of_loss)
        if acquisition == "lower-confidence-bound":
            mean, variance = of_loss.predict(candidates)
            tried.append(int(np.argmin(mean - 2 * np.sqrt(variance))))
        else:
            of_cost = _surrogate(candidates[tried], np.log(costs / costs.mean()), of_cost)
            costs = np.exp(of_cost.predict(candidates)[0])
            tried.append(most_improving(of_loss, costs, candidates))


def expected_improvement(mean: Floats, sd: Floats) -> Floats:
    """E max(0, best − f) for f ~ N(`mean`, `sd`²), where best is the lowest posterior mean."""
    z = (mean.min() - mean) / sd
    return sd * (z * special.ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))


def most_improving(model: GaussianProcess, costs: Floats, candidates: Floats) -> int:
    """The candidate with the most expected improvement per unit of cost.

    A choice over-exploits if the function is known there to within `EXPLORATION_RATIO` times the
    noise. The kernel is then made rougher, first by the number of iterations and then tenfold each
    time, which raises the variance between observations, and the choice is made again.
    """
    for roughening in (len(model.y), *[10] * MAX_RETRIES):
        s = model.settings
        mean, variance = model.predict(candidates)
        choice = int(np.argmax(expected_improvement(mean, np.sqrt(variance)) / costs))
        if variance[choice] - s.noise**2 >= (EXPLORATION_RATIO * s.noise) ** 2:
            break
        model = replace(model, settings=replace(s, lengths=s.lengths / roughening))
    return choice


def _surrogate(x: Floats, y: Floats, previous: GaussianProcess | None) -> GaussianProcess:
    start = GpSettings.first_guess("matern52", "constant", x, y)
    if previous is not None:
        # Halfway back to the first guess, so that an early fit to four points cannot trap it.
        start = replace(start, lengths=np.sqrt(start.lengths * previous.settings.lengths))
    # A point tried twice repeats its loss exactly, which would drive a fitted noise to zero.
    return maximise(replace(start, noise=start.amplitude / 20), x, y, tolerance=1e-3)[0]


def _form(s: GpSettings) -> dict[str, Any]:
    return {"kernel": s.profile, "basis": s.basis, "noise_mpa": s.noise}


def _search(
    x: Floats, y: Floats, folds: Ints, iterations: int, seed: int, timed: bool, acquisition: str
) -> pd.DataFrame:
    """The trials of a search on log(1 + cross-validated mean square error)."""
    fitted: dict[int, GpSettings] = {}

    @cache
    def objective(candidate: int) -> tuple[float, float]:
        began = time.perf_counter()
        profile, basis, share = FORMS[candidate]
        # Start from the fit of the same kernel and basis at a like noise, if there is one.
        alike = [c for c in fitted if FORMS[c][:2] == (profile, basis) and abs(c - candidate) <= 3]
        nearest = min(alike, key=lambda other: abs(other - candidate), default=-1)
        start = fitted.get(nearest) or GpSettings.first_guess(profile, basis, x, y)
        noise = max(share * y.std(), MIN_NOISE * np.abs(y).max(), 1e-6)
        gp, evaluations = maximise(replace(start, noise=noise), x, y, tolerance=1e-4)
        fitted[candidate], errors = gp.settings, gp.cholesky.held_out(folds)[0]
        return np.log1p(np.mean(errors**2)), time.perf_counter() - began if timed else evaluations

    forms = pd.DataFrame([(profile, basis, np.log10(share)) for profile, basis, share in FORMS])
    steps = bayesian_search(objective, pd.get_dummies(forms).to_numpy(float), acquisition, seed)
    task = f"Searching by {acquisition.replace('-', ' ')}"
    tracked = progress.track(islice(steps, iterations), task, iterations)
    return pd.DataFrame(
        {"search": acquisition, "evaluation": step, **_form(fitted[candidate])}
        | {"rmse_mpa": np.sqrt(np.expm1(loss)), "settings": fitted[candidate]}
        for step, (loss, candidate) in enumerate(tracked, 1)
    )
