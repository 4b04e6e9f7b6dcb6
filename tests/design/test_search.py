import numpy as np
import pytest
from scipy import stats

from curecast.design.mixes import undominated
from curecast.design.problem import log_orthant
from curecast.design.search import Region


def simplex(rows=(), caps=()):
    rows, caps = np.reshape(rows, (-1, 3)).astype(float), np.array(caps, float)
    return Region(rows, caps, np.ones(3), 1, np.zeros((0, 3)), np.ones(3), np.random.default_rng(0))


def test_samples_of_a_simplex_are_about_uniform():
    points = simplex().sample(4000)
    assert np.allclose(points.sum(axis=1), 1)
    assert stats.kstest(points[:, 0], stats.beta(1, 2).cdf).statistic < 0.05


def test_samples_run_the_length_of_a_region_with_no_width():
    points = simplex([[1, -1, 0], [-1, 1, 0]], [0, 0]).sample(500)
    assert np.allclose(points[:, 0], points[:, 1])
    assert np.ptp(points[:, 2]) > 0.9


@pytest.mark.parametrize(
    ("rows", "caps"),
    [([[1, 0, 0], [-1, 0, 0]], [0.2, -0.3]), ([[1, 1, 1]], [0.9]), ([[0, 0, 0]], [-1])],
)
def test_contradictory_limits_leave_nothing(rows, caps):
    assert simplex(rows, caps).is_empty


def test_a_linear_loss_in_a_ball_ends_at_the_closed_form():
    def score(x):
        return np.c_[x[:, 0], 1 - ((x - 1 / 3) ** 2).sum(axis=1) / 0.1**2]

    assert simplex().best(score)[0] == pytest.approx(1 / 3 - 0.1 * (2 / 3) ** 0.5, abs=1e-3)


def test_the_deeper_of_two_valleys_wins_though_it_is_narrow():
    def score(x):
        wide = np.exp(-((x - [0.7, 0.2, 0.1]) ** 2).sum(axis=1) / 0.1)
        narrow = 1.5 * np.exp(-((x - [0.1, 0.1, 0.8]) ** 2).sum(axis=1) / 0.01)
        return np.c_[-wide - narrow]

    assert simplex().best(score) == pytest.approx([0.1, 0.1, 0.8], abs=0.01)


def test_a_sliver_that_no_sample_hits_is_found_and_nothing_is_not():
    def within(radius_squared):
        return lambda x: np.c_[x[:, 0], 100 * (radius_squared - ((x - 1 / 3) ** 2).sum(axis=1))]

    assert simplex().best(within(1e-5)) == pytest.approx([1 / 3] * 3, abs=0.01)
    assert simplex().best(within(-1e-3)) is None


@pytest.mark.parametrize("size", [2, 3, 5])
@pytest.mark.parametrize("correlation", [-0.2, 0.5, 0.95])
def test_joint_chances_match_scipy(size, correlation):
    rng = np.random.default_rng(size)
    limits, sd = rng.uniform(0.8, 2.5, (6, size)), rng.uniform(1, 3, size)
    shape = correlation + (1 - correlation) * np.eye(size)
    chances = np.exp(log_orthant(limits, np.tile(shape * np.outer(sd, sd), (6, 1, 1))))
    assert chances == pytest.approx(
        stats.multivariate_normal(cov=shape, seed=0).cdf(limits), abs=0.003
    )


def test_a_front_drops_beaten_and_repeated_points():
    losses = np.array([[1, 3], [2, 2], [2, 3], [1, 3], [3, 1]])
    assert undominated(losses).tolist() == [True, True, False, False, True]
