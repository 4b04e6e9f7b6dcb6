"""Striking ages and maturity, against closed forms."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.stats import norm

import curecast
from curecast.errors import InputError
from curecast.model.predictive import Predictive
from curecast.model.protocol import Forecaster
from curecast.quality.maturity import TemperatureLog
from curecast.quality.rules import Rules
from curecast.quality.striking import Question, striking_ages
from curecast.register.register import Register


def eurocode(age):
    return 40 * np.exp(0.25 * (1 - np.sqrt(28 / age)))


class Eurocode(Forecaster):
    def predict(self, batches, ages):
        mean = np.tile(eurocode(ages), (len(batches), 1))
        return Predictive(mean, np.full_like(mean, 2))


def pours(count=1, site=(), tank=(), **columns):
    """Batches B0, B1, … of one mix. `site` and `tank` hold (batch, age, strength)."""
    table = pd.DataFrame({"batch": [f"B{n}" for n in range(count)], "mix_code": "M", **columns})
    roles = {
        name: role for name, role in [("cement", "cement"), ("slag", "addition")] if name in table
    }
    rows = [(*row, "site") for row in site] + [(*row, "") for row in tank]
    specimens = pd.DataFrame(rows, columns=["row", "age_days", "strength_mpa", "curing"])
    specimens = specimens.astype({"row": int, "age_days": float, "strength_mpa": float})
    return replace(
        Register.untested(table, roles), specimens=specimens.assign(specimen="", void=False)
    )


def steady(celsius, days=60.0):
    return TemperatureLog(np.array([0, days]), np.full(2, float(celsius)))


def found_for(batches, strength, confidence=0.95, log=None, function="arrhenius"):
    logs = log if isinstance(log, dict) else {"": log} if log else {}
    question = Question(strength, confidence, function, Rules.load())
    return striking_ages(Eurocode(), batches, batches, question, logs)


def struck(*args, batches=None, **options):
    return found_for(batches or pours(), *args, **options).table.iloc[-1]


def arrhenius(celsius, energy=5000, tank=20):
    return np.exp(-energy * (1 / (celsius + 273.15) - 1 / (tank + 273.15)))


@pytest.mark.parametrize(("strength", "confidence"), [(15, 0.5), (15, 0.95), (30, 0.99)])
def test_the_age_inverts_the_strength_curve(strength, confidence):
    share = (strength + 2 * norm.ppf(confidence)) / 40
    row = struck(strength, confidence)
    assert row["age_days"] == pytest.approx(28 / (1 - np.log(share) / 0.25) ** 2, rel=0.01)
    assert row["basis"] == "lab-cured specimens"


def test_hours_are_given_under_three_days():
    early, late = struck(15), struck(30)
    assert early["age_hours"] == pytest.approx(24 * early["age_days"], abs=0.1)
    assert np.isnan(late["age_hours"])


def test_a_strength_out_of_reach_has_no_age():
    row = struck(60, log=steady(20))
    assert np.isnan(row["age_days"]) and "not reached" in row["caution"]


@pytest.mark.parametrize(
    ("celsius", "function", "rate"),
    [(20, "arrhenius", 1), (10, "nurse-saul", 0.5), (40, "nurse-saul", 2)],
)
def test_a_steady_temperature_scales_the_age(celsius, function, rate):
    row = struck(25, 0.95, steady(celsius), function)
    assert row["age_days"] == pytest.approx(row["lab_age_days"] / rate, abs=0.025)
    assert row["caution"] == ""


@pytest.mark.parametrize(("slag", "energy"), [(0, 5000), (280, 7200)])
def test_the_confidence_holds_over_the_binders_likely_activation_energies(slag, energy):
    row = struck(25, 0.95, steady(5), batches=pours(cement=400.0 - slag, slag=float(slag)))
    assert row["activation_k"] == pytest.approx(energy, abs=150)
    energies = row["activation_k"] + 500 * norm.ppf(np.linspace(0.001, 0.999, 999))

    def chance_short(day):
        return norm.cdf(25, eurocode(day * arrhenius(5, energies)), 2).mean() - 0.05

    assert row["age_days"] == pytest.approx(brentq(chance_short, 1, 99), rel=0.015)


def test_slag_in_a_named_cement_counts_as_slag():
    blended = pours(cement=400.0, cement_type="CEM III/B 42.5N")
    assert struck(25, 0.95, steady(5), batches=blended)["activation_k"] > 7000


@pytest.mark.parametrize(
    ("columns", "tank"),
    [
        ({"curing_temp_c": 30.0}, 30),
        ({"strength_class": "4000 psi"}, 23),
        ({"specimen": "cylinder 100x200"}, 23),
        ({"specimen": "cylinder 150x300", "strength_class": "C30/37"}, 20),
        ({"strength_class": "M30"}, 27),
    ],
)
def test_the_reference_is_the_batchs_own_tank(columns, tank):
    row = struck(25, 0.95, steady(tank), batches=pours(**columns))
    assert row["age_days"] == pytest.approx(row["lab_age_days"], abs=0.02)


def test_a_varying_log_is_integrated():
    log = TemperatureLog(np.array([0.0, 1, 3]), np.array([10.0, 50, 5]))
    found = found_for(pours(), 25, log=log).pours[0].maturity([3.0])
    exact = quad(lambda day: arrhenius(np.interp(day, log.days, log.celsius)), 0, 3, points=[1])
    assert found[0] == pytest.approx(exact[0], rel=1e-3)


def test_the_strength_now_is_that_at_the_end_of_the_log():
    row = struck(35, 0.95, steady(20, days=4))
    assert row["mean_now_mpa"] == pytest.approx(eurocode(4), rel=0.003)
    assert row["lower_now_mpa"] == pytest.approx(eurocode(4) - 2 * 1.645, rel=0.003)


def test_beyond_the_log_a_pour_is_taken_to_cool():
    start = pd.Timestamp("2025-03-01 08:00")
    log = TemperatureLog(np.array([0.0, 1]), np.array([30.0, 10]), start)
    row = struck(25, 0.95, log, "nurse-saul")
    assert row["age_days"] == pytest.approx(1 + 2 * (row["lab_age_days"] - 1), abs=0.025)
    assert abs(row["ready_at"] - start - pd.Timedelta(days=row["age_days"])) <= pd.Timedelta("1min")
    assert "beyond the log" in row["caution"]
    heated = found_for(pours(), 25, log=TemperatureLog(np.array([0, 0.1, 2]), np.r_[12.0, 60, 60]))
    assert np.diff(heated.pours[0].maturity([3, 4])) == pytest.approx(arrhenius(12))


def test_a_log_that_starts_days_after_the_pour_earns_nothing_before():
    log = replace(steady(20), start=pd.Timestamp("2025-03-03 09:00"))
    row = struck(25, 0.95, log, batches=pours(cast_date=pd.Timestamp("2025-03-01")))
    assert row["age_days"] == pytest.approx(2 + row["lab_age_days"], abs=0.025)
    with pytest.raises(InputError, match="before batch B0 was cast"):
        struck(25, 0.95, log, batches=pours(cast_date=pd.Timestamp("2025-03-10")))


@pytest.mark.parametrize("function", ["arrhenius", "nurse-saul"])
def test_frozen_concrete_gains_nothing_and_is_flagged(function):
    row = struck(25, 0.95, steady(-3), function)
    assert np.isnan(row["age_days"]) and "froze" in row["caution"]


def test_heat_above_70_degrees_earns_nothing_more_and_is_flagged():
    hot, hotter = (struck(35, 0.95, steady(celsius)) for celsius in (70, 84))
    assert hot["age_days"] == hotter["age_days"]
    assert "ettringite" in hotter["caution"] and "ettringite" not in hot["caution"]


def test_each_batch_takes_its_own_log():
    table = found_for(pours(2), 25, log={"B1": steady(5)}).table
    assert table["basis"].tolist() == ["lab-cured specimens", "Arrhenius maturity"]
    assert table["age_days"][1] > 2 * table["age_days"][0]


LOGS = st.sampled_from([None, steady(5), steady(20), steady(55)])


@given(LOGS, st.floats(0.3, 20), st.floats(3, 24.9), st.floats(0.5, 0.99), st.booleans())
def test_no_answer_is_earlier_than_a_specimen_that_fell_short(log, age, result, sure, passed):
    earlier_pass = [(0, age / 2, 45.0)] * passed
    row = struck(25, sure, log, batches=pours(site=[*earlier_pass, (0, age, result)]))
    assert not row["age_days"] <= age and "fell short" in row["caution"]
    assert not struck(25, sure, batches=pours(tank=[(0, age, result)]))["age_days"] <= age


@given(LOGS, st.floats(0.5, 7), st.floats(5, 45), st.floats(0.5, 0.99), st.sampled_from([0, 1]))
def test_a_lower_site_result_never_gives_an_earlier_answer(log, age, result, share, whose):
    higher, lower = (
        struck(25, 0.95, log, batches=pours(2, site=[(whose, age, mpa)]))
        for mpa in (result, share * result)
    )
    later = np.nan_to_num([lower["age_days"] + 0.011, higher["age_days"]], nan=999)
    assert later[0] >= later[1] or "be true" in higher["caution"]


@pytest.mark.parametrize("cubes", [[35], [55], [5.5, 55], [5.5, 16]])
def test_a_slip_in_a_site_result_of_a_cold_pour_gives_no_age(cubes):
    row = struck(15, 0.95, steady(5), batches=pours(site=[(0, 1, mpa) for mpa in cubes]))
    assert row[["age_days", "lower_now_mpa"]].isna().all() and "be true" in row["caution"]


def test_young_specimens_may_differ_by_half_and_a_hot_bed_may_be_nearly_mature():
    assert struck(15, 0.95, steady(10), batches=pours(site=[(0, 1, 5), (0, 1, 9)]))["age_days"] > 1
    assert struck(25, 0.95, steady(65), batches=pours(site=[(0, 0.6, 33)]))["age_days"] < 0.6


def test_one_slip_among_a_mixs_site_results_lifts_its_curve_by_a_tenth_at_most():
    logs = {"B0": steady(10), "B1": steady(10, days=2)}
    row = struck(15, 0.95, logs, batches=pours(2, site=[(0, 1, 15)]))
    assert row["mean_now_mpa"] < 1.11 * eurocode(2 * arrhenius(10))


def test_a_slip_in_an_earlier_pours_site_result_does_not_hasten_striking():
    logs = {"B0": steady(10), "B1": steady(10, days=2)}
    slipped, without = (
        struck(15, 0.95, logs, batches=pours(2, site=s)) for s in ([(0, 1, 55)], [])
    )
    assert slipped["age_days"] == without["age_days"]


def test_a_mixs_logged_site_results_calibrate_its_curve():
    """Heat costs this mix a quarter of the strength that its maturity would give."""
    log, shown = steady(50), 0.75 * eurocode(arrhenius(50))
    bed = pours(9, site=[(n, 1, shown) for n in range(8)])
    logs = {f"B{n}": log for n in range(8)} | {"B8": steady(50, days=1)}
    assert struck(20, 0.95, logs, batches=bed)["mean_now_mpa"] == pytest.approx(shown, rel=0.01)


def test_site_results_without_a_log_can_only_slow_the_curve():
    def now(mpa):
        bed = pours(9, site=[(n, 2, mpa) for n in range(8)])
        return struck(20, 0.95, {"B8": steady(20, days=2)}, batches=bed)["mean_now_mpa"]

    assert now(12) == pytest.approx(12, rel=0.01)
    assert now(35) == pytest.approx(eurocode(2), rel=0.01)


def test_a_site_result_well_above_the_need_answers_by_its_own_age():
    row = struck(15, 0.95, steady(20), batches=pours(site=[(0, 2, eurocode(2))]))
    assert row["age_days"] <= 2 and row["site_cured"] == "20.2 MPa at 48 hours"


def test_a_batch_with_an_unreadable_result_gets_no_age():
    row = struck(15, 0.95, steady(20), batches=pours(unreadable="'1O.5' at 3 days"))
    assert row[["age_days", "lower_now_mpa"]].isna().all() and "cannot be read" in row["caution"]


def test_a_log_too_hot_for_fresh_concrete_may_be_in_fahrenheit():
    assert "°F" in struck(15, 0.95, steady(50))["caution"]


def test_the_record_gives_the_hour_and_each_batch_a_page():
    log = replace(steady(20), start=pd.Timestamp("2025-03-01 08:00"))
    page = curecast.striking_record(found := found_for(pours(2), 15, log=log))
    assert f"{found.table['ready_at'][0]:%Y-%m-%d %H:%M}" in page and 'break-before: page"' in page


@pytest.mark.parametrize(
    "options",
    [
        {"strength": 0},
        {"units": "us"},
        {"confidence": 95},
        {"maturity": "plowman"},
        {"units": "si2"},
    ],
)
def test_senseless_questions_are_refused(producer, producer_model, options):
    with pytest.raises(InputError):
        curecast.striking_time(producer, **{"strength": 15, "model": producer_model} | options)


def test_the_record_has_the_answer_the_curves_and_the_cubes(run, tmp_path):
    rows = [
        f"<b>{n}</b>,M,{age},{mpa + n % 3},tank"
        for n in range(6)
        for age, mpa in ((2, 20), (7, 33))
    ]
    header = "batch,mix code,age (days),strength (MPa),curing"
    (tmp_path / "r.csv").write_text("\n".join([header, *rows, "<b>5</b>,M,3,9.5,site"]))
    (tmp_path / "log.csv").write_text("hours,°C\n0,6\n24,8\n48,5\n72,5", encoding="utf-8")
    asked = ("r.csv", "--strength", 15, "--batch", "<b>5</b>", "--temperatures", "log.csv")
    answer = json.loads(run("strike", *asked, "--record", "r.html", "--format", "json").out)[0]
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert f"{answer['age_days']:.3g} days" in page and f"{answer['lower_now_mpa']:.1f} MPa" in page
    assert all(text in page for text in ("9.5", "fell short", "Temperature (°C)", "Authorised by"))
    assert "<b>" not in page


def test_a_site_result_with_a_slipped_decimal_point_gets_no_age():
    row = struck(15, 0.95, steady(5), batches=pours(site=[(0, 3, 95.0)]))
    assert np.isnan(row["age_days"]) and "be true" in row["caution"]


def test_one_slipped_tank_specimen_among_three_gets_no_age():
    rows = [(f"B{n}", 7, 32 + n % 3 + cube / 2) for n in range(12) for cube in range(3)]
    rows += [("X", 7, mpa) for mpa in (91, 19.4, 18.8)]
    table = pd.DataFrame(rows, columns=["batch", "age_days", "strength_mpa"]).assign(mix_code="M")
    found = curecast.striking_time(table, 25, batches=["B1", "X"]).table.set_index("batch")
    assert found.loc["B1", "age_days"] < 8 and "be true" in found.loc["X", "caution"]
    assert found.loc["X", ["age_days", "lab_age_days"]].isna().all()
