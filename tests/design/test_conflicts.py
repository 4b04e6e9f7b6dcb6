import re

import pytest

import curecast
from curecast.register import bundled


def refusal(design, **requirements):
    """The requirements named as conflicting, and those offered as the nearest."""
    with pytest.raises(curecast.InputError) as error:
        design(**requirements)
    parts = str(error.value).split("The nearest")
    return [re.findall(r"  - (.*)", part) for part in parts]


def figure(text):
    return float(re.search(r"[\d.]+", text)[0])


def test_only_the_requirements_in_conflict_are_named_and_each_nearest_can_be_met(design):
    bounds = {"cement": (None, 200), "sand_ratio": (0.3, 0.6)}
    conflict, (cement, strength, chance) = refusal(design, required=56, bounds=bounds)
    assert conflict == ["cement at most 200 kg/m³", "56.0 MPa at 28 days"]

    assert len(design(required=figure(strength), bounds=bounds))
    assert refusal(design, required=figure(strength) + 1, bounds=bounds)
    assert len(design(required=56, bounds={"cement": (None, figure(cement))}))
    assert refusal(design, required=56, bounds={"cement": (None, figure(cement) - 5)})
    assert len(design(required=56, bounds=bounds, probability=figure(chance) / 100))


def test_limits_that_contradict_each_other_are_not_blamed_on_the_data(design):
    with pytest.raises(curecast.InputError, match="fills a cubic metre") as error:
        design(exposure="XS3", additions="full", bounds={"binder": (None, 300)})
    assert "binder at most 300" in str(error.value)
    assert "binder at least 340 kg/m³ (XS3)" in str(error.value)


def test_a_bound_beyond_the_data_gives_the_tested_edge(design, lab):
    conflict, nearest = refusal(design, required=30, bounds={"slag": (300, None)})
    assert conflict == ["slag at least 300 kg/m³"]
    assert figure(nearest[0]) == pytest.approx(lab.numbers("slag").max(), abs=2)


def test_a_slump_range_narrower_than_its_scatter_is_widened(design):
    conflict, nearest = refusal(design, required=30, slump="100:105")
    assert conflict == ["slump 100 to 105 mm"]
    assert len(design(required=30, slump=[float(end) for end in re.findall(r"[\d.]+", nearest[0])]))


def test_the_nearest_strength_is_the_same_however_far_off_the_request_is(design):
    near, far = (figure(refusal(design, required=mpa)[1][0]) for mpa in (95, 290))
    assert near == pytest.approx(far, abs=0.5)
    assert len(design(required=far)) and refusal(design, required=far + 1.5)


def test_an_eased_range_keeps_its_other_end(design):
    _, (ratio, *_) = refusal(design, required=62, fixed={"w/b": 0.5})
    low, high = map(float, re.fullmatch(r"w/b (\S+) to (\S+)", ratio).groups())
    assert low < 0.49 and high == pytest.approx(0.5, abs=0.003)
    assert len(design(required=62, bounds={"w/b": (low, high)}))


def test_on_a_rough_law_the_nearest_strength_is_found_and_met_whatever_the_seed(design):
    yeh = bundled.yeh()
    asked = {"register": yeh, "model": curecast.fit(yeh), "bounds": {"cement": (None, 250)}}
    nearest = [figure(refusal(design, required=120, seed=s, **asked)[1][0]) for s in (0, 1)]
    assert max(nearest) - min(nearest) <= 1
    assert len(design(required=max(nearest), seed=2, **asked))
