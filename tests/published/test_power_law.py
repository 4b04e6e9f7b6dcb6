"""The power law's sampler, against the paper and against quadrature."""

import numpy as np
import pytest
from scipy import stats

from curecast.evaluation.papers.yeh import as_batches
from curecast.published.power_law import PosteriorDraws, log_posterior
from curecast.register import bundled, recipes

RATIO = np.array([0.4, 0.45, 0.5, 0.5, 0.55, 0.6, 0.6, 0.7])
Y = np.array([52.0, 47.5, 40.1, 42.0, 35.2, 33.0, 30.4, 25.9])


def density(parameters):
    logs = np.log(parameters)
    return log_posterior(RATIO, Y)(logs) - logs.sum(axis=1)


def test_density_is_the_papers_model():
    def direct(a, b, sigma):
        return (
            stats.norm(a * RATIO**-b, sigma).logpdf(Y).sum()
            + stats.expon.logpdf([a, b, sigma]).sum()
        )

    points = np.array([[16.0, 1.3, 2.0], [20.0, 1.0, 4.0]])
    difference = np.diff(density(points))
    assert difference == pytest.approx(direct(*points[1]) - direct(*points[0]), abs=1e-3)


def test_draws_match_quadrature_where_the_prior_matters():
    axes = np.linspace(5, 24, 90), np.linspace(0.7, 2.6, 90), np.linspace(0.3, 8, 60)
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
    exact = np.average(grid, axis=0, weights=np.exp(density(grid)))
    np.testing.assert_allclose(
        PosteriorDraws.sample(np.array([RATIO, Y])).draws.mean(axis=(0, 1)), exact, rtol=0.02
    )


@pytest.mark.parametrize(
    ("ratio", "published"),
    [
        ("water_cement_ratio", (26.887, 0.656, 13.795)),
        ("water_binder_ratio", (14.650, 1.069, 12.753)),
    ],
)
def test_posterior_means_are_the_published_ones(ratio, published):
    rows = as_batches(bundled.yeh_table())
    law = PosteriorDraws.sample(
        np.array([recipes.ratios(rows)[ratio], rows.specimens["strength_mpa"]])
    )
    assert law.draws.shape == (4, 2_500, 3)
    np.testing.assert_allclose(law.draws.mean(axis=(0, 1)), published, rtol=0.004)
    assert law.r_hat.max() < 1.01
    assert 2_000 < law.effective_draws.min() < 10_000
