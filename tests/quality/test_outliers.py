"""The one rule for a specimen that is too strong to be true."""

import numpy as np
import pytest
from quality.made_up import register_of

from curecast.model.predictive import Predictive
from curecast.quality.outliers import too_strong


@pytest.mark.parametrize(
    ("cubes", "specified", "found"),
    [
        ([44, 45, 46], 37, {}),
        ([19, 91, 20], np.nan, {1: 20}),
        ([45, 46, 4.5], 37, {}),
        ([60, 29], 37, {0: 29}),
        ([35, 20], 37, {}),
        ([295], np.nan, {0: 150}),
        ([295, 301], 37, {0: 37, 1: 37}),
        ([170], 100, {}),
    ],
)
def test_with_no_forecast_the_set_and_the_class_decide(cubes, specified, found):
    assert too_strong(register_of([cubes]), np.array([specified])) == found


@pytest.mark.parametrize(
    ("cubes", "sd", "found"),
    [([62], 3, [0]), ([58], 3, []), ([62], 8, []), ([41, 20], 3, []), ([50, 20], 3, [0])],
)
def test_against_a_forecast_it_is_half_as_much_again_and_beyond_chance(cubes, sd, found):
    expected = Predictive(np.full(len(cubes), 40.0), np.full(len(cubes), sd))
    assert list(too_strong(register_of([cubes]), expected=expected)) == found


def test_other_batches_and_ages_are_no_part_of_a_set():
    assert not too_strong(register_of([{3: [10, 11], 28: [40, 41]}, {28: [20, 21]}]))
    assert not too_strong(register_of([{}]))
