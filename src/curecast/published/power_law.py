"""Strength = a·r^−b for a water ratio r, with its posterior sampled by MCMC."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from curecast import parallel
from curecast.arrays import Floats
from curecast.errors import InputError, import_extra
from curecast.published.method import PublishedMethod, TrainingSet, check_option
from curecast.register.register import Register
from curecast.storable import storable

RATIOS = {"water-cement": "water_cement_ratio", "water-binder": "water_binder_ratio"}
PARAMETERS = ("a", "b", "sigma")
DRAWS, FORECAST_DRAWS = 10_000, 1_000
CHAINS, WALKERS, WARM_UP_STEPS, THINNING = 4, 50, 100, 5
MAX_AGES = 12
MAX_R_HAT = 1.05
MIN_RATIO = 1e-4
RESULTS_TO_OUTWEIGH_PRIORS = 30


def log_posterior(ratio: Floats, y: Floats) -> Callable[[Floats], Floats]:
    """The log density of rows of log (a, b, σ), for normal errors and Exp(1) priors.

    Logarithms have no bounds to walk into. Results at one ratio (to four decimals) count through
    their number, mean and scatter alone, so the cost does not grow with the results.
    """
    distinct, group, counts = np.unique(ratio.round(4), return_inverse=True, return_counts=True)
    log_ratio, means = np.log(distinct), np.bincount(group, y) / counts
    # Strengths are reported to a tenth, so even a perfect fit leaves this much.
    scatter = np.sum((y - means[group]) ** 2) + 0.1**2 / 12

    @np.errstate(all="ignore")
    def density(logs: Floats) -> Floats:
        a, b, sigma = np.exp(logs).T
        squares = (a[:, None] * np.exp(-b[:, None] * log_ratio) - means) ** 2 @ counts + scatter
        found = -len(y) * np.log(sigma) - squares / (2 * sigma**2) - (a + b + sigma) + logs.sum(1)
        return np.where(np.isnan(found), -np.inf, found)

    return density


@storable("power_law.posterior")
@dataclass(frozen=True, eq=False)
class PosteriorDraws:
    """`draws` (chains, draws, `PARAMETERS`), with each parameter's R-hat and effective size."""

    draws: Floats
    r_hat: Floats
    effective_draws: Floats

    @classmethod
    def sample(cls, data: Floats, draws: int = DRAWS, seed: int = 0) -> Self:
        """The posterior for `data` (2, results), which is the ratios and the strengths."""
        emcee = import_extra("emcee", "mcmc")
        statistics = import_extra("arviz_stats.base", "mcmc").array_stats
        ratio, y = data
        density, chains = log_posterior(ratio, y), []
        level, usual = y.mean() + 0.1, np.exp(np.log(np.unique(ratio.round(4))).mean())
        guess = np.log([level * usual, 1, level / 4])
        mode = minimize(lambda logs: -density(logs[None])[0], guess, method="Nelder-Mead").x
        # Each chain is an ensemble of its own, since R-hat needs chains that never meet.
        for chain in range(CHAINS):
            random, move = np.random.RandomState([seed, chain]), emcee.moves.DEMove()
            # Each starts in a place of its own, and small: it soon grows, whereas a walker that
            # starts far from the others is stranded on the priors' plateau.
            offsets = random.normal(size=3) / 10 + random.normal(size=(WALKERS, 3)) / 50
            state = emcee.State(mode + offsets / np.sqrt(len(y)), random_state=random.get_state())
            sampler = emcee.EnsembleSampler(WALKERS, 3, density, moves=move, vectorize=True)
            state = sampler.run_mcmc(state, WARM_UP_STEPS, store=False)
            sampler.run_mcmc(state, -(-draws // (CHAINS * WALKERS)), thin_by=THINNING)
            # Walker after walker, so that the effective size sees each one's autocorrelation.
            chains.append(np.exp(sampler.get_chain().swapaxes(0, 1).reshape(-1, 3)))
        by_parameter = np.moveaxis(np.array(chains), -1, 0)
        return cls(np.array(chains), statistics.rhat(by_parameter), statistics.ess(by_parameter))

    def predict(self, ratio: Floats) -> Floats:
        """The mean and variance of a result at each ratio."""
        draws = self.draws.reshape(-1, 3)
        a, b, sigma = draws[:: max(len(draws) // FORECAST_DRAWS, 1)].T
        distinct, place = np.unique(ratio.round(4), return_inverse=True)
        curves = a * distinct[:, None] ** -b
        return np.array([curves.mean(axis=1), curves.var(axis=1) + np.mean(sigma**2)])[:, place]


@storable("power_law")
@dataclass(frozen=True, eq=False)
class PowerLaw(PublishedMethod):
    """`laws` has a posterior per age for each ratio tried. `scope` names the ratio in use."""

    laws: dict[str, tuple[PosteriorDraws, ...]]

    @classmethod
    def fit(
        cls, register: Register, *, seed: int = 0, draws: int = DRAWS, ratio: str = "best"
    ) -> Self:
        """Sample `draws` over all chains for each usual age. The "best" ratio scatters least."""
        check_option("draws", draws, range(1_000, 200_001))
        check_option("ratio", ratio, (*RATIOS, "best"))
        wanted = [column for name, column in RATIOS.items() if ratio in (name, "best")]
        data = TrainingSet.of(register, "power-law", wanted).at_usual_ages(MAX_AGES)
        inputs = dict(zip(data.scope.names, data.x.T, strict=True))
        names = [name for name in wanted if name in inputs and inputs[name].min() > MIN_RATIO]
        if not names:
            raise InputError(
                f"power-law needs a {wanted[-1].replace('_', ' ')} for every recipe, and more than "
                "one value of it. Use the default method, which needs neither."
            )
        at_age = data.scope.ages[:, None] == data.ages
        sets = [np.array([inputs[name], data.y])[:, rows] for name in names for rows in at_age]
        job = partial(PosteriorDraws.sample, draws=draws, seed=seed)
        sampled = iter(parallel.run(job, sets, "Sampling", heavy=len(sets) > 8))
        laws = {name: tuple(next(sampled) for _ in at_age) for name in names}
        counts, notes = at_age.sum(axis=1), data.notes
        sigmas = {name: [law.draws[..., 2].mean() for law in laws[name]] for name in names}
        best = min(names, key=lambda name: counts @ np.square(sigmas[name]))
        if counts.min() < RESULTS_TO_OUTWEIGH_PRIORS:
            notes += (
                f"power-law has only {counts.min()} results at one age. With so few, the paper's "
                "priors pull the law towards zero. The default method suits small registers.",
            )
        if (worst := max(law.r_hat.max() for law in laws[best])) > MAX_R_HAT:
            notes += (f"power-law's chains disagree (R-hat {worst:.2f}). Ask for more draws.",)
        return cls(replace(data.scope, names=(best,), defaults=np.array([np.nan])), notes, laws)

    def moments(self, x: Floats, ages: Floats) -> Floats:
        if (x < MIN_RATIO).any():
            raise InputError("power-law cannot forecast a mix without water. Correct the recipe.")
        by_age = [law.predict(x[:, 0]) for law in self.laws[self.scope.names[0]]]
        return np.sum(by_age * self.scope.across_ages(ages)[:, None], axis=0)

    def diagnostics(self) -> dict[str, pd.DataFrame]:
        """Each law's posterior, and the draws of the law in use at the age nearest 28 days."""
        (name,), ages = self.scope.names, self.scope.ages
        posterior = pd.concat(
            pd.DataFrame({"ratio": ratio, "age_days": age, "parameter": PARAMETERS})
            .assign(mean=law.draws.mean(axis=(0, 1)), sd=law.draws.std(axis=(0, 1)))
            .assign(r_hat=law.r_hat, effective_draws=law.effective_draws.round())
            for ratio, laws in self.laws.items()
            for age, law in zip(ages, laws, strict=True)
        )
        at = np.abs(np.log(ages / 28)).argmin()
        draws = self.laws[name][at].draws
        places = pd.DataFrame(np.ndindex(draws.shape[:2]), columns=["chain", "draw"]) + 1
        trace = places.join(pd.DataFrame(draws.reshape(-1, 3), columns=PARAMETERS))
        trace["law"] = f"{name.replace('_', ' ')}, {ages[at]:g} days"
        return {"Posterior": posterior, "Trace": trace}
