"""The Gaussian-process core against finite differences, scikit-learn and plain linear algebra."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime, nnls
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as reference

from curecast.gp.likelihood import Cholesky, Objective, tune, whitener
from curecast.gp.process import Exact, Layout, Process
from curecast.gp.terms import Kernel, Term, Values
from curecast.model.default.curve import leave_out, nonnegative_gains

PROFILES = {"exponential": 0.5, "matern32": 1.5, "matern52": 2.5, "squared-exponential": np.inf}


def plain_kernel(x, profile):
    ones, rows = np.ones((len(x), 1)), np.arange(len(x))
    smooth = Term(ones, ("size",), rows, x, ("l0", "l1"), profile=profile)
    return Kernel((smooth,), Term(0 * ones, ("",), rows, groups=rows), Term(ones, ("noise",), rows))


class World:
    """Units of two rows each, in groups that sit at points in the plane."""

    def __init__(self, units, groups, seed=0):
        rng = np.random.default_rng(seed)
        self.unit = np.repeat(np.arange(units), 2)
        self.group = rng.integers(groups, size=units)[self.unit].astype(np.uint64)
        self.points = rng.normal(size=(groups, 2))[self.group]
        self.time = np.tile([0.0, 1.0], units)
        self.y = np.sin(self.points[:, 0]) + self.time * self.points[:, 1] / 3
        self.y += 0.2 * rng.normal(size=groups)[self.group] + 0.1 * rng.normal(size=2 * units)

    def kernel(self, rows):
        points, sites = self.points[rows], np.arange(len(rows))
        loadings = np.column_stack([np.ones(len(rows)), self.time[rows]])
        tilt = {"tilts": points[:, :1] / 2, "bases": ("tilt",)}
        shared = (
            Term(points, ("line", "line"), sites),
            Term(loadings, ("size", "size*slope"), sites, points, ("l0", "l0*l1"), **tilt),
            Term(loadings, ("group", "group*slope"), sites, groups=self.group[rows], **tilt),
        )
        own = Term(loadings, ("own", "own*slope"), sites, groups=self.unit[rows])
        return Kernel(shared, own, Term(loadings[:, :1], ("noise",), sites, **tilt))

    def query(self, rows):
        return self.kernel(rows).scaled(Values(SETTINGS))

    def data(self, rows):
        return self.kernel(rows), self.y[rows]

    @property
    def layout(self):
        return Layout(np.arange(len(self.y)), self.unit, self.group)


SETTINGS = {"line": 0.3, "size": 0.8, "slope": 0.5, "l0": 1.5, "l1": 1.2}
SETTINGS |= {"group": 0.2, "own": 0.1, "noise": 0.1, "tilt": 1.1}


def dense(kernel):
    total = kernel.shared_covariance(kernel) + np.diag(kernel.noise_variance)
    kernel.own.add_covariance(kernel.own, total)
    return total


@pytest.mark.parametrize(("profile", "nu"), PROFILES.items())
def test_likelihood_gradient_and_forecasts_match_scikit_learn(profile, nu):
    rng = np.random.default_rng(0)
    x, new, y = rng.normal(size=(40, 2)), rng.normal(size=(6, 2)), rng.normal(size=40)
    values = {"l0": 0.7, "l1": 2.0, "noise": 0.3, "size": 1.4}
    kernel = reference.ConstantKernel(1.4**2) * reference.Matern([0.7, 2.0], nu=nu)
    theirs = GaussianProcessRegressor(kernel + reference.WhiteKernel(0.09), alpha=0, optimizer=None)
    theirs.fit(x, y)
    likelihood, slope = theirs.log_marginal_likelihood(theirs.kernel_.theta, eval_gradient=True)

    objective = Objective(plain_kernel(x, profile), y)
    evidence = objective.evaluate(np.log([values[name] for name in objective.names]))
    assert -evidence.loss() == pytest.approx(likelihood)
    assert -objective.derivatives(evidence)[0] == pytest.approx(slope[[1, 2, 3, 0]] * [1, 1, 2, 2])

    posterior = Exact(plain_kernel(x, profile).scaled(Values(values)), y)
    query = plain_kernel(new, profile).scaled(Values(values))
    mean, covariance = theirs.predict(new, return_cov=True)
    assert posterior.mean(query) == pytest.approx(mean)
    assert posterior.between(query) + 0.09 * np.eye(6) == pytest.approx(covariance)


def test_gradient_and_curvature_match_finite_differences():
    world, rows = World(20, 7), np.arange(40)
    objective = Objective(world.kernel(rows), world.y)
    logs = np.log([SETTINGS[name] for name in objective.names])

    def covariance(at):
        return dense(
            world.kernel(rows).scaled(Values(dict(zip(objective.names, np.exp(at), strict=True))))
        )

    evidence = objective.evaluate(logs)
    gradient, curvature = objective.derivatives(evidence)
    numeric = approx_fprime(logs, lambda at: objective.evaluate(at).loss(), 1e-6)
    assert gradient == pytest.approx(numeric, abs=1e-3)
    pushes = approx_fprime(logs, lambda at: covariance(at) @ evidence.alpha, 1e-7)
    assert curvature == pytest.approx(
        pushes.T @ np.linalg.solve(covariance(logs), pushes) / 2, abs=1e-3
    )


def test_tuning_finds_the_optimum_that_scikit_learn_finds():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(120, 2))
    y = np.sin(2 * x[:, 0]) + np.cos(x[:, 1]) + 0.2 * rng.normal(size=120)
    kernel = reference.ConstantKernel() * reference.Matern([1, 1], nu=2.5) + reference.WhiteKernel()
    best = GaussianProcessRegressor(kernel).fit(x, y).log_marginal_likelihood_value_
    found, [evidence] = tune([(plain_kernel(x, "matern52"), y)], lambda name: (1.0, 100.0), 30)
    assert -evidence.loss() == pytest.approx(best, abs=0.2)
    assert found["noise"] == pytest.approx(0.2, rel=0.2)


@pytest.mark.parametrize("max_exact", [30, 0])
def test_leaving_a_unit_out_equals_fitting_without_it(max_exact):
    world = World(15, 5)
    everything = dense(world.query(np.arange(30)))
    weights = np.linalg.solve(everything[:28, :28], everything[:28, 28:])

    process = Process.solve(SETTINGS, world.data, world.layout, max_exact)
    mean, shared, own, noise = process.within(world.kernel(np.array([28, 29, 28, 29])), 4)
    own += np.diag(noise[0])
    mean, covariance = leave_out(mean, shared, own, world.y[None, 28:])
    assert mean[0] == pytest.approx(world.y[:28] @ weights, abs=2e-3)
    left = everything[28:, 28:] - everything[28:, :28] @ weights
    assert covariance[0] == pytest.approx(left, abs=2e-4)


def test_gains_are_the_best_weights_that_are_not_negative():
    ages = np.array([0.0, 1.0, 2.0])
    covariance = np.exp(-((ages[:, None] - ages) ** 2) / 8) + 0.01 * np.eye(3)
    among, cross = covariance[:2, :2], covariance[2:, :2]
    assert np.linalg.solve(among, cross[0])[0] < 0
    root = np.linalg.cholesky(among)
    best = nnls(root.T, np.linalg.solve(root, cross[0]))[0]
    assert nonnegative_gains(among[None], cross[None])[0, 0] == pytest.approx(best)


def test_blocks_hold_whole_units_and_neighbours():
    world = World(300, 100)
    blocks = world.layout.blocks(world.points, 150)
    assert sorted(np.concatenate(blocks)) == list(range(600))
    assert all(140 <= len(rows) <= 160 for rows in blocks)
    assert sum(len(set(world.unit[rows])) for rows in blocks) == 300
    assert np.mean([world.points[rows].var(axis=0) for rows in blocks]) < 0.6 * world.points.var()


def test_held_out_residuals_equal_refits():
    world = World(12, 4)
    covariance = dense(world.query(np.arange(24)))
    residual, _ = Cholesky.of(covariance.copy(), world.y).held_out(world.group)
    for group in np.unique(world.group):
        out = world.group == group
        refit = covariance[out][:, ~out] @ np.linalg.solve(covariance[~out][:, ~out], world.y[~out])
        assert residual[out] == pytest.approx(world.y[out] - refit)


def test_the_low_rank_posterior_is_close_to_the_exact_one():
    world = World(420, 60)
    layout, query = world.layout[np.arange(800)], world.query(np.arange(800, 840))
    exact, low_rank = (
        Process.solve(SETTINGS, world.data, layout, max_exact).posterior for max_exact in (800, 0)
    )
    assert type(exact) is not type(low_rank)
    (mean, shared, own), (near, near_shared, near_own) = (
        p.within(query, 2) for p in (exact, low_rank)
    )
    assert near == pytest.approx(mean, abs=0.03)
    assert near_shared + near_own == pytest.approx(shared + own, abs=0.004)
    assert low_rank.between(query) == pytest.approx(exact.between(query), abs=0.01)


def test_an_outlier_has_the_largest_held_out_residual():
    world = World(100, 10)
    world.y[41] += 3
    process = Process.solve(SETTINGS, world.data, world.layout, 200)
    residual, variance = process.held_out(world.data, world.layout)
    assert np.argmax(np.abs(residual) / np.sqrt(variance)) == 41


def test_a_sample_holds_whole_units_and_repeats_of_a_group():
    world = World(3000, 2000)
    rows = world.layout.sample(400).rows
    assert len(rows) == 400
    assert set(np.unique(world.unit[rows], return_counts=True)[1]) == {2}
    assert len(np.unique(world.group[rows])) < 170


def test_whitening_by_strips_equals_a_triangular_solve():
    rng = np.random.default_rng(0)
    factor = np.linalg.cholesky(np.cov(rng.normal(size=(300, 900))))
    rows = rng.normal(size=(5, 300))
    assert whitener(factor)(rows) == pytest.approx(np.linalg.solve(factor, rows.T).T)


def test_four_tuning_blocks_of_an_oblong_are_its_quarters():
    points = np.array([(1.2 * x, y) for x in range(8) for y in range(8)])
    rows = np.arange(64)
    blocks = Layout(rows, rows, rows).blocks(points, 16)
    assert sorted(np.concatenate(blocks)) == rows.tolist()
    assert np.array([np.ptp(points[block], axis=0) for block in blocks]) == pytest.approx(
        np.tile([3.6, 3], (4, 1))
    )
