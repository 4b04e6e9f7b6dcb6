"""Chances, advice and the next test."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from quality.made_up import START, OnlyPredicts, WithJoint, dates, growth, register_of
from scipy.stats import norm

import curecast
from curecast.errors import InputError
from curecast.model.envelope import Envelope
from curecast.model.protocol import Forecaster
from curecast.quality.advice import CONCERN
from curecast.quality.tolerance import RiskPolicy


class ClosedForm(WithJoint, Forecaster):
    """40 ± 5 MPa before any test."""


MODEL = ClosedForm()


def forecast(batches, *args, model=MODEL, **options):
    envelope = Envelope.of(register_of([40] * 3))
    return curecast.Model(model, envelope).forecast(batches, *args, **options)


def advised(tests, required, risk=0.1, **options):
    return forecast(register_of([tests]), required_mpa=required, risk=risk, **options).iloc[0]


def test_chances_are_the_forecasts_tail_areas():
    row = advised({}, 37)
    assert row["p_meets"] == pytest.approx(norm.sf(37, 40, 5))
    assert row["p_individual_fail"] == pytest.approx(norm.cdf(33, 40, 5))
    aci = advised({}, 45, standard="aci318")
    assert aci["p_individual_fail"] == pytest.approx(norm.cdf(40.5, 40, 5))


@pytest.mark.parametrize(
    ("tests", "required", "expected"),
    [
        ({}, 33.5, "proceed"),
        ({}, 33.7, "proceed and retest"),
        ({}, 37.5, "proceed and retest"),
        ({}, 37.7, "hold"),
        ({7: 36}, 37, "on track"),
        ({7: 31}, 37, "watch"),
        ({7: 22}, 37, "investigate"),
        ({28: 37}, 37, "on track"),
        ({28: 33}, 37, "watch"),
        ({28: 32.9}, 37, "investigate"),
    ],
)
def test_advice_by_stage(tests, required, expected):
    row = advised(tests, required)
    assert row["advice"] == expected
    assert row["reason"].endswith(".") and "\n" not in row["reason"]


def test_a_batch_cast_before_today_is_never_held():
    batches = register_of([{}, {}], cast_date=dates(2))
    advice = forecast(batches, required_mpa=50, today=dates(2)[1])
    assert advice["advice"].tolist() == ["investigate", "hold"]


@given(st.floats(0, 45), st.floats(20, 60), st.floats(0.01, 0.9), st.floats(0.1, 6))
def test_concern_never_falls_as_the_result_or_the_tolerance_does(early, required, risk, less):
    concern = CONCERN[advised({7: early + less}, required, risk)["advice"]]
    weaker = advised({7: early}, required, risk)
    assert CONCERN[weaker["advice"]] >= concern
    assert CONCERN[advised({7: early + less}, required, risk / 2)["advice"]] >= concern
    assert "reject" not in weaker["advice"] + weaker["reason"]


def test_costs_set_the_risk_at_which_both_choices_cost_the_same():
    risk = RiskPolicy.of(None, 19_000, 1_000).risk
    assert risk * 19_000 == pytest.approx((1 - risk) * 1_000)


@pytest.mark.parametrize(
    "options",
    [
        {"risk": 10},
        {"risk": 0.1, "cost_wrong_accept": 5, "cost_wrong_reject": 1},
        {"cost_wrong_accept": 5},
        {"cost_wrong_accept": 5, "cost_wrong_reject": -1},
        {"required_mpa": 4000},
        {"required_mpa": float("nan")},
        {"strength_class": "C30/37"},
        {"specimen": "prism"},
        {"standard": "BS 5328"},
        {"units": "imperial"},
    ],
)
def test_senseless_options_are_refused(options):
    with pytest.raises(InputError):
        forecast(register_of([{}]), **{"required_mpa": 37} | options)


def test_watch_names_a_test_that_is_still_to_come():
    batch = register_of([{3: 24}], cast_date=START)
    for today, first, last in [
        ("2025-01-04", 7, 21),
        ("2025-01-16", 21, 28),
        ("2025-01-25", 28, 28),
    ]:
        row = forecast(batch, required_mpa=37, today=today).iloc[0]
        assert row["advice"] == "watch"
        assert first <= row["next_test_days"] <= last
        assert f"{row['next_test_days']:g}" in row["reason"].partition(";")[2]
    assert "overdue" in forecast(batch, required_mpa=37, today="2025-03-01")["reason"][0]


def test_the_chance_of_settling_matches_a_simulation():
    row = advised({}, 36)
    day, chance = row["next_test_days"], int(re.findall(r"settles it (\d+)%", row["reason"])[0])
    rng = np.random.default_rng(0)
    outcomes = rng.normal(40, 4, 4000) * growth(day) + rng.normal(0, 3, 4000)
    after = forecast(register_of([{day: value} for value in outcomes]), required_mpa=36)
    assert day < 28
    assert (after["advice"] != "watch").mean() == pytest.approx(chance / 100, abs=0.025)


def test_where_early_results_say_nothing_the_specified_age_is_awaited():
    class Deaf(OnlyPredicts, Forecaster):
        def level(self, batches):
            return super().level(batches.as_known(fresh=False))

    assert advised({3: 24}, 37, model=Deaf())["next_test_days"] == 28


@pytest.mark.parametrize("age", [27, 28, 29, 30])
def test_a_result_near_the_specified_age_is_the_measurement(age):
    row = advised({7: 32, age: 35}, 37)
    assert (row["measured_mpa"], row["p_meets"], row["advice"]) == (35, 0, "watch")
    assert f"The {age}-day result is short" in row["reason"]


def test_a_batch_that_fell_short_has_its_later_chances_and_a_next_step():
    batches = register_of([{28: 36.5}, {28: 26}, {28: 36, 56: 41}, {28: 45}])
    table = forecast(batches, required_mpa=37).set_index("batch")
    later = forecast(batches, [56, 90]).set_index("batch").loc["B0"]
    chances = norm.sf(37, later["mean_mpa"], later["sd_mpa"])
    assert table.loc["B0", ["p_meets_56", "p_meets_90"]].tolist() == pytest.approx(chances)
    assert table.loc["B0", "next_test_days"] == 56
    assert "in place" in table.loc["B1", "reason"]
    assert "reached the specified strength at 56 days" in table.loc["B2", "reason"]
    assert np.isnan(table.loc["B3", "p_meets_56"])


def test_riskiest_batches_come_first_with_their_rows_together():
    batches = register_of([{7: 36}, {7: 22}, {7: 31}])
    assert forecast(batches)["batch"].tolist() == ["B0", "B1", "B2"]
    table = forecast(batches, [28, 56], strength_class="C30/37")
    assert table["batch"].tolist() == ["B1", "B1", "B2", "B2", "B0", "B0"]
    assert table["p_meets"].to_numpy() == pytest.approx(
        norm.sf(37, table["mean_mpa"], table["sd_mpa"])
    )
    assert table["advice"].tolist()[::2] == table["advice"].tolist()[1::2]


@pytest.mark.parametrize(
    ("ages", "options", "judged"),
    [
        ([7], {"strength_class": "C30/37"}, 28),
        ([7], {"required_mpa": 20}, 7),
        ([56], {"strength_class": "C30/37"}, 28),
        ([90], {"required_mpa": 37}, 28),
        ([7], {"strength_class": "C30/37", "specified_age": 56}, 56),
        ([7, 56, 28], {"required_mpa": 37}, 28),
    ],
)
def test_the_age_that_is_advised_on(ages, options, judged):
    assert set(forecast(register_of([{}]), ages, **options)["specified_age_days"]) == {judged}
    own = register_of([{}], specified_age_days=90.0)
    assert set(forecast(own, ages, **options)["specified_age_days"]) == {90}


def test_a_class_column_with_no_specimen_still_forecasts_and_asks():
    batches = register_of([{}] * 3, ["", "cube", "cylinder"], strength_class="C30/37")
    table = forecast(batches).set_index("batch")
    assert table["required_mpa"].dropna().to_dict() == {"B1": 37, "B2": 30}
    assert table.loc["B0", "mean_mpa"] == 40
    assert table.loc["B0", "reason"].startswith("Cubes or cylinders?")
    with pytest.raises(InputError, match="Cubes or cylinders"):
        forecast(register_of([{}], ""), strength_class="C30/37")


def test_the_default_model_advises_on_real_batches(cambridge, cambridge_model):
    fresh = cambridge.as_known(fresh=True)
    middle = float(cambridge_model.forecast(fresh)["mean_mpa"].median())
    table = cambridge_model.forecast(fresh, required_mpa=middle, units="us")
    assert table["p_meets"].is_monotonic_increasing
    assert set(table["advice"]) == {"proceed", "proceed and retest", "hold"}
    assert (table.loc[table["lower_psi"] > table["required_psi"], "p_meets"] > 0.95).all()
    empty = fresh.select(np.zeros(0, dtype=int))
    assert "advice" in cambridge_model.forecast(empty, required_mpa=middle)


@pytest.mark.parametrize(("short", "advice"), [(1, "watch"), (6, "investigate")])
def test_a_run_of_results_just_short_is_more_than_one_to_watch(short, advice):
    usual = np.tile([39.0, 45.0, 42.0, 38.0, 46.0], 12)
    columns = {"mix_code": "A", "strength_class": "C30/37", "cast_date": dates(60 + short)}
    table = curecast.forecast(register_of([*usual, *[35.0] * short], **columns)).table
    assert table["advice"].tolist() == [advice] * short
