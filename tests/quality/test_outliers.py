"""The one rule for a specimen that is too strong to be true."""

import numpy as np
import pytest
from quality.made_up import dates, register_of

import curecast
from curecast.model.predictive import Predictive
from curecast.quality.outliers import too_strong


@pytest.mark.parametrize(
    ("cubes", "specified", "found"),
    [
        ([44, 45, 46], 37, {}),
        ([19, 91, 20], np.nan, {1: 20}),
        ([45, 46, 4.5], 37, {}),
        ([60, 29], 37, {0: 29}),
        ([35, 20], 37, {0: 20}),
        ([35, 24], 37, {}),
        ([295], np.nan, {0: 150}),
        ([295, 301], 37, {0: 37, 1: 37}),
        ([170], 100, {}),
    ],
)
def test_with_no_forecast_the_set_and_the_class_decide(cubes, specified, found):
    assert too_strong(register_of([cubes]), np.array([specified])) == found


@pytest.mark.parametrize(
    ("cubes", "sd", "found"),
    [([62], 3, [0]), ([58], 3, []), ([62], 8, []), ([41, 20], 3, [0]), ([50, 20], 3, [0])],
)
def test_against_a_forecast_it_is_half_as_much_again_and_beyond_chance(cubes, sd, found):
    expected = Predictive(np.full(len(cubes), 40.0), np.full(len(cubes), sd))
    assert list(too_strong(register_of([cubes]), expected=expected)) == found


def test_other_batches_and_ages_are_no_part_of_a_set():
    assert not too_strong(register_of([{3: [10, 11], 28: [40, 41]}, {28: [20, 21]}]))
    assert not too_strong(register_of([{}]))


def plant(*last, usual=44.0, count=12):
    """A steady C30/37 mix, and then these batches."""
    sets = [{7: [0.72 * usual + n % 3] * 2, 28: [usual + n % 3] * 2} for n in range(count)]
    columns = {"mix_code": "A", "strength_class": "C30/37", "cast_date": dates(count + len(last))}
    return register_of([*sets, *last], **columns)


@pytest.mark.parametrize("cubes", [[30, 46], [34, 53], [31, 48], [83], [83, 84]])
def test_advice_and_conformity_doubt_the_same_result(cubes):
    register = plant(cubes)
    assert curecast.forecast(register).table["status"].tolist() == ["suspect"]
    assert curecast.conformity(register).summary["verdict"].tolist() == ["incomplete"]


def test_a_pair_far_apart_needs_attention_wherever_it_lies():
    pairs = [{7: [low, 1.55 * low]} for low in (19, 21, 23, 25, 27)]
    assert set(curecast.forecast(plant(*pairs)).table["advice"]) == {"investigate"}


def test_a_doubted_set_that_is_short_even_so_still_fails_its_group():
    found = curecast.conformity(plant([38, 38], [38, 38], [22, 45]))
    assert found.summary["verdict"].tolist() == ["does not conform"]
    assert found.failures["value_mpa"].tolist() == [36.5]
    assert curecast.conformity(plant([22, 45])).summary["verdict"].tolist() == ["incomplete"]


def test_a_month_with_a_doubted_set_does_not_read_as_conforming():
    found = curecast.conformity(plant([22, 45]))
    assert found.by_month["verdict"].iloc[-1] == "incomplete"


def test_a_set_that_counts_without_its_slip_says_so():
    found = curecast.conformity(plant([44, 240]))
    assert found.results["strength_mpa"].iloc[-1] == 44
    assert [note for note in found.notes if "B12" in note and "far above" in note]
