"""The script that learns the prior, on simulated labs."""

from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def pooling(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    import build_prior  # noqa: F401  (so that a name it uses cannot be lost unnoticed)
    import pooling

    return pooling


def test_pooling_recovers_the_mean_and_spread_of_labs_measured_with_error(pooling):
    rng = np.random.default_rng(0)
    measured = rng.normal(3.2, 0.15, 1500) + rng.normal(0, 0.2, 1500)
    nothing = pooling.Quadratic((), np.zeros((0, 0)), np.zeros(0))
    labs = [
        pooling.LabFit("portland", pooling.Quadratic(("level",), np.eye(1) * 25, 25 * one), nothing)
        for one in measured[:, None]
    ]
    assert pooling.pooled(labs).coefficients["level"] == pytest.approx((3.2, 0.15), abs=0.03)
