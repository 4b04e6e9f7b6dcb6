"""The forecast table, the envelope and what is pending, around a forecaster with a closed form."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import curecast
from curecast import InputError
from curecast.api.forecast import forecast
from curecast.model.envelope import Envelope
from curecast.model.predictive import Predictive
from curecast.model.protocol import Forecaster
from curecast.register.pending import latest_date
from curecast.register.register import Register

TRAINING = pd.DataFrame(
    {
        "batch": ["1", "2", "3", "4"],
        "mix_code": ["M1", "M2", "M3", "M9"],
        "source": "North",
        "cement": [259.0, 300.0, 318.0, 900.0],
        "slag": [0.0, 50.0, 100.0, 0.0],
        "water": [170.0, 175.0, 180.0, 180.0],
        "curing_temp_c": [18.0, 20.0, 22.0, 20.0],
        "age_days": [7.0, 28.0, 56.0, np.nan],
        "strength_mpa": [33.0, 58.0, 88.0, np.nan],
    }
)
INSIDE = {"cement": 300.0, "slag": 50.0, "water": 175.0}


class CementAndAge(Forecaster):
    def predict(self, batches, ages):
        location = batches.numbers("cement")[:, None] / 10 + ages
        return Predictive(location, np.full_like(location, 2.0))


@pytest.fixture(scope="module")
def model():
    return curecast.Model(CementAndAge(), Envelope.of(curecast.read(TRAINING)))


def untested(**changes):
    recipe = INSIDE | changes
    roles = {"cement": "cement", "slag": "addition", "water": "water", "biochar": "other"}
    table = pd.DataFrame([{name: value for name, value in recipe.items() if value is not None}])
    return Register.untested(table, {name: role for name, role in roles.items() if name in table})


@given(level=st.floats(0.01, 0.999))
def test_the_range_is_the_central_one(model, level):
    table = model.forecast(untested(), [56, 7], level)
    assert table["age_days"].tolist() == [56, 7]
    expected = stats.norm.interval(level, [86, 37], 2)
    np.testing.assert_allclose(table[["lower_mpa", "upper_mpa"]].T, expected)


def test_each_batch_is_forecast_at_its_own_specified_age(model):
    table = model.forecast(TRAINING.assign(specified_age_days=[56, np.nan, 90, 56]))
    assert table["age_days"].tolist() == [56, 28, 90, 56]
    assert table["mean_mpa"].tolist() == pytest.approx([81.9, 58, 121.8, 146])


def test_a_result_at_a_requested_age_is_shown_beside_the_forecast(model):
    table = model.forecast(TRAINING, [56, 28]).dropna(subset="measured_mpa")
    assert table[["batch", "age_days", "measured_mpa"]].values.tolist() == [
        ["2", 28, 58],
        ["3", 56, 88],
    ]
    assert "measured_mpa" not in model.forecast(TRAINING, 14)


def test_a_site_cured_result_is_neither_the_measurement_nor_the_stage(model):
    row = model.forecast(TRAINING.assign(curing=["tank", "site", "tank", ""]), 28).iloc[1]
    assert row["stage"] == "recipe" and "measured_mpa" not in row


def test_the_stage_is_the_latest_thing_known(model):
    table = TRAINING.assign(slump_mm=[100, 90, np.nan, np.nan])
    table.loc[1, ["age_days", "strength_mpa"]] = np.nan
    expected = ["7-day result", "fresh tests", "56-day result", "recipe"]
    assert model.forecast(table)["stage"].tolist() == expected


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"cement": 412.0, "slag": 100.0}, "binder 512 kg/m³; trained on 259 to 418"),
        ({"cement": 259.0, "slag": 0.0, "water": 180.0}, "w/b 0.695; trained on 0.431 to 0.656"),
        ({"water": 160.0}, "water 160 kg/m³; trained on 170 to 180"),
        ({"biochar": 8.0}, "biochar 8 kg/m³; never seen in training"),
        ({"curing_temp_c": -5.0}, "curing -5 °C; trained on 18 to 22"),
        ({"mix_code": "M9"}, "mix code M9; never seen in training"),
        ({"source": "South"}, "source South; never seen in training"),
    ],
)
def test_what_lies_outside_the_training_data_is_named(model, changes, words):
    assert words in model.forecast(untested(**changes))["outside"].item().split(" | ")


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"biochar": 0.0},
        {"water": np.nan},
        {"water": 180.4},
        {"mix_code": ""},
        {"mix_code": "T9", "batch": "T9"},
    ],
)
def test_an_ordinary_or_unknown_amount_is_not_flagged(model, changes):
    assert model.forecast(untested(**changes))["outside"].item() == ""


def test_leaving_out_a_material_that_every_mix_had_is_flagged():
    envelope = Envelope.of(curecast.read(TRAINING.assign(slag=50.0)))
    assert "slag 0 kg/m³; trained on 50 only" in envelope.outside(untested(slag=None))[0]


def test_only_the_age_outside_is_flagged(model):
    flags = model.forecast(untested(), [28, 90])["outside"].tolist()
    assert flags == ["", "age 90 days; trained on 7 to 56"]


@pytest.mark.parametrize("ages", [[], [0], [-7], [np.nan], [np.inf], ["soon"]])
def test_an_impossible_age_is_refused(model, ages):
    with pytest.raises(InputError, match="days"):
        model.forecast(untested(), ages)


@pytest.mark.parametrize("level", [0, 1, 90, np.nan])
def test_an_impossible_level_is_refused(model, level):
    with pytest.raises(InputError, match="between 0 and 1"):
        model.forecast(untested(), level=level)


def test_overdue_is_judged_by_the_registers_own_last_test(model):
    cast = pd.to_datetime(["2001-01-01", "2001-03-01", "2001-01-15", "2003-01-01"])
    register = curecast.read(TRAINING.assign(cast_date=cast))
    assert latest_date(register) == pd.Timestamp("2001-03-29")
    table = forecast(register, model=model).table
    assert table[["batch", "status"]].values.tolist() == [["4", "pending"], ["1", "overdue"]]


def test_a_later_age_makes_more_batches_pending(model):
    table = forecast(TRAINING, model=model, ages=[28, 56]).table
    assert table["batch"].tolist() == ["1", "1", "2", "2", "4", "4"]
    assert set(table["status"]) == {"pending"}


def test_a_label_is_known_whatever_its_case_spacing_and_decimal_mark():
    envelope = Envelope.of(curecast.read(TRAINING.assign(cement_type="CEM I 52.5N")))
    assert envelope.outside(untested(cement_type="cem I 52,5 N")).item() == ""
    assert "never seen" in envelope.outside(untested(cement_type="CEM I 42.5N")).item()
