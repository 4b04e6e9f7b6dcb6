"""The plain GP and Bayesian optimisation, against scikit-learn and closed forms."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from curecast.published import gp_ensemble
from curecast.published.regression import (
    BASIS_VARIANCE,
    GaussianProcess,
    GpSettings,
    likelihood,
    maximise,
)

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(40, 3))
Y = 30 + 5 * np.sin(2 * X[:, 0]) + 2 * X[:, 1] + RANDOM.normal(size=40) / 2
NEW = RANDOM.normal(size=(6, 3))
LENGTHS = np.array([0.8, 2.0, 3.0])
PROFILES = {
    "exponential": kernels.Matern(LENGTHS, nu=0.5),
    "matern32": kernels.Matern(LENGTHS, nu=1.5),
    "matern52": kernels.Matern(LENGTHS, nu=2.5),
    "squared-exponential": kernels.RBF(LENGTHS),
}


@pytest.mark.parametrize("profile", PROFILES)
def test_linear_basis_matches_scikit_learn(profile):
    ours = GaussianProcess(GpSettings(profile, "linear", LENGTHS, 4.0, 0.5), X, Y)
    kernel = 16 * PROFILES[profile] + BASIS_VARIANCE * np.mean(Y**2) * kernels.DotProduct(1.0)
    theirs = GaussianProcessRegressor(kernel, alpha=0.25, optimizer=None).fit(X, Y)
    mean, sd = theirs.predict(NEW, return_std=True)
    np.testing.assert_allclose(ours.predict(NEW), [mean, sd**2 + 0.25], rtol=1e-6)
    assert -ours.cholesky.loss() == pytest.approx(theirs.log_marginal_likelihood_value_)


def test_quadratic_basis_recovers_a_parabola_far_outside_the_data():
    y = 20 + 3 * X[:, 0] ** 2 - X[:, 1]
    gp = GaussianProcess(GpSettings("matern52", "pure-quadratic", LENGTHS, 0.01, 0.01), X, y)
    assert gp.predict(np.array([[8.0, 2.0, 0.0]]))[0] == pytest.approx(20 + 3 * 64 - 2, abs=0.05)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("profile", [*PROFILES, "rational-quadratic"])
def test_gradient_matches_finite_differences(profile, shared):
    def at(logs):
        *lengths, amplitude, noise, shape = np.exp(logs)
        settings = GpSettings(profile, "constant", np.array(lengths), amplitude, noise, shape)
        return likelihood(settings, X, Y, np.full((40, 40), 900.0))

    logs = np.linspace(-0.3, 0.9, 4 if shared else 6)
    numeric = optimize.approx_fprime(logs, lambda point: at(point)[0], 1e-6)
    np.testing.assert_allclose(at(logs)[1], numeric, rtol=1e-3, atol=1e-3)


def test_fit_is_as_likely_as_scikit_learns():
    ours = maximise(GpSettings("matern32", "none", np.ones(1), 30, 1), X, Y, fit_noise=True)[0]
    kernel = kernels.ConstantKernel(900) * kernels.Matern(nu=1.5) + kernels.WhiteKernel()
    theirs = GaussianProcessRegressor(kernel).fit(X, Y)
    assert -ours.cholesky.loss() == pytest.approx(theirs.log_marginal_likelihood_value_, abs=0.02)


def test_fold_residuals_equal_refitting():
    gp, folds = (
        GaussianProcess(GpSettings("matern32", "constant", LENGTHS, 4.0, 0.5), X, Y),
        np.arange(40) % 7,
    )
    refitted = replace(gp, x=X[folds != 2], y=Y[folds != 2]).predict(X[folds == 2])[0]
    np.testing.assert_allclose(
        (Y - gp.cholesky.held_out(folds)[0])[folds == 2], refitted, atol=1e-3
    )


def test_duplicate_inputs_with_little_noise_still_fit():
    x, y = np.vstack([X, X]), np.r_[Y, Y + 1]
    start = replace(GpSettings.first_guess("squared-exponential", "linear", x, y), noise=0.005)
    gp = maximise(start, x, y)[0]
    assert gp.settings.noise == pytest.approx(0.005)
    np.testing.assert_allclose(gp.predict(X)[0], Y + 0.5, atol=0.05)


def test_expected_improvement_is_the_integral():
    found = gp_ensemble.expected_improvement(np.array([1.0, 1.5]), np.array([0.2, 0.7]))
    assert found[1] == pytest.approx(stats.norm(1.5, 0.7).expect(lambda f: 1 - f, ub=1.0))


@pytest.mark.parametrize("acquisition", gp_ensemble.ACQUISITIONS)
def test_search_finds_a_minimum_in_few_steps(acquisition):
    grid = np.stack(np.meshgrid(*[np.linspace(-2, 2, 21)] * 2), axis=-1).reshape(-1, 2)
    losses = ((grid - [0.6, -1.0]) ** 2).sum(axis=1)
    steps = gp_ensemble.bayesian_search(lambda i: (losses[i], 1.0), grid, acquisition, seed=0)
    assert min(islice(steps, 20))[0] < 0.05


def test_improvement_is_weighed_by_cost():
    gp = GaussianProcess(
        GpSettings("matern52", "none", np.ones(1), 1.0, 0.01), np.zeros((1, 1)), np.ones(1)
    )
    either_side = np.array([[-2.0], [2.0]])
    assert gp_ensemble.most_improving(gp, np.array([1.0, 3.0]), either_side) == 0
    assert gp_ensemble.most_improving(gp, np.array([3.0, 1.0]), either_side) == 1


def test_over_exploitation_moves_the_choice_off_a_well_known_point():
    x = np.r_[np.zeros(12), -1, -1, 1, 1][:, None]
    gp = GaussianProcess(
        GpSettings("matern52", "none", np.array([3.0]), 3.0, 0.2), x, x[:, 0] ** 2 - 1
    )
    grid = np.linspace(-1, 1, 21)[:, None]
    mean, variance = gp.predict(grid)
    assert np.argmax(gp_ensemble.expected_improvement(mean, np.sqrt(variance))) == 10
    assert gp_ensemble.most_improving(gp, np.ones(21), grid) != 10
