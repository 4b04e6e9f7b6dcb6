"""Drift, on simulated plants whose shifts are known."""

import re

import numpy as np
import pandas as pd
import pytest
from quality.made_up import START, OnlyPredicts, dates, register_of
from quality.producers import CAUSES, Producer

import curecast
from curecast.errors import InputError
from curecast.quality.cusum import cusum, threshold
from curecast.quality.plant_state import falls, plant_states

DAYS = 200
DAY = np.arange(DAYS)


def plant(means, seed=0, early=None, **columns):
    """One batch a day. Tests that fall after the last casting day have not been made."""
    rng = np.random.default_rng(seed)
    batch = rng.normal(1, 0.06, len(means))
    sevens = 0.75 * (means if early is None else early) * batch * rng.normal(1, 0.04, len(means))
    lates = means * batch * rng.normal(1, 0.03, len(means))
    results = [
        {age: value for age, value in {7: seven, 28: late}.items() if day + age < len(means)}
        for day, (seven, late) in enumerate(zip(sevens, lates, strict=True))
    ]
    return register_of(results, **{"cast_date": dates(len(means)), "mix_code": "A"} | columns)


def standing(register, **options):
    return curecast.drift(register, **options).summary.iloc[0]


def day_of(date):
    return (date - START).days


def test_a_drop_is_found_before_any_28_day_result_shows_it():
    row = standing(plant(np.where(DAY < 175, 40.0, 35.0)))
    assert row["status"] == "down"
    assert abs(day_of(row["began"]) - 175) <= 4
    assert 175 + 7 <= day_of(row["raised"]) < 175 + 28


def test_the_size_of_a_long_drop_is_not_absorbed():
    row = standing(plant(np.where(DAY < 50, 40.0, 35.0)))
    assert row["shift_mpa"] == pytest.approx(-5, abs=2 * row["shift_se_mpa"])
    assert row["shift_se_mpa"] < 0.6
    assert row["cement_change_kg_m3"] == pytest.approx(-6 * row["shift_mpa"], rel=0.03)


def test_stable_plants_are_seldom_called_drifted():
    statuses = [standing(plant(np.full(DAYS, 40.0), seed))["status"] for seed in range(40)]
    assert statuses.count("stable") >= 37


def test_a_change_in_what_is_sold_is_no_drift():
    weak = np.random.default_rng(1).random(DAYS) < np.where(DAY < 120, 0.2, 0.9)
    register = plant(np.where(weak, 25.0, 50.0), mix_code=np.where(weak, "weak", "strong"))
    assert standing(register)["status"] == "stable"


def test_only_the_plant_that_dropped_is_named():
    north = DAY % 2 == 0
    means = np.where(DAY % 3, 40.0, 55.0) * np.where(north & (DAY >= 130), 0.87, 1)
    register = plant(means, source=np.where(north, "N", "S"), mix_code=np.where(DAY % 3, "A", "B"))
    summary = curecast.drift(register).summary
    assert summary[["source", "status"]].to_numpy().tolist() == [["N", "down"], ["S", "stable"]]


def test_a_recovery_is_not_offered_as_spare_strength():
    found = curecast.drift(plant(np.where(np.isin(DAY, range(40, 140)), 34.0, 40.0)))
    assert found.summary["status"][0] == "stable"
    assert found.alarms.loc[found.alarms["lasted"], "direction"].tolist() == ["down", "up"]


def test_a_failed_month_that_is_over_keeps_its_dates_and_size():
    row = standing(plant(np.where((DAY >= 90) & (DAY < 120), 30.0, 40.0)))
    moves = re.findall(r"(fell|rose) by ([\d.]+) MPa on ([\d-]+)", row["reason"])
    assert row["status"] == "stable" and [way for way, *_ in moves] == ["fell", "rose"]
    assert [float(mpa) for _, mpa, _ in moves] == pytest.approx([10, 10], abs=1.5)
    assert [day_of(pd.Timestamp(day)) for *_, day in moves] == [90, 120]


def test_a_record_that_opens_with_a_bad_month_takes_no_cement_out():
    assert standing(plant(np.where(DAY < 30, 30.0, 40.0)))["status"] == "stable"


def test_no_rise_stands_while_the_latest_results_lean_low():
    registers = (
        plant(np.select([DAYS - days <= DAY, DAY >= 100], [41.0, 46.0], 40))
        for days in range(8, 16)
    )
    found = [curecast.drift(register) for register in registers]
    leaning = [one for one in found if 0.6 <= one.points["fall"].iloc[-1] < 1]
    assert leaning and all(one.summary["status"][0] == "stable" for one in leaning)


def test_a_low_run_counts_on_top_of_an_old_fall():
    register = plant(np.select([DAY >= DAYS - 9, DAY >= 60], [30.0, 36.0], 40))
    shift = falls(plant_states(register, OnlyPredicts(36.0)), register)[0]
    assert abs(shift[100]) < 0.03 and -0.25 < shift[-1] < -0.08


def test_a_plant_with_many_mixes_stays_under_watch_after_an_alarm():
    day = np.arange(400)
    means = (30 + day % 50 / 2) * np.select([day >= 340, day >= 300], [0.75, 0.87], 1)
    alarms = curecast.drift(plant(means, mix_code=(day % 50).astype(str))).alarms
    starts = [day_of(date) for date in alarms.loc[alarms["lasted"], "began"]]
    assert starts[:2] == pytest.approx([300, 340], abs=4)


def test_a_rise_takes_cement_out():
    row = standing(plant(np.where(DAY < 120, 40.0, 45.0)), units="us")
    assert row["status"] == "up"
    assert row["shift_psi"] == pytest.approx(725, abs=150)
    assert row["cement_change_lb_yd3"] < 0


def test_a_loss_of_late_gain_alone_is_caught_by_the_28_day_results():
    found = curecast.drift(plant(np.where(DAY < 120, 40.0, 35.0), early=np.full(DAYS, 40.0)))
    assert found.alarms.loc[found.alarms["lasted"], "test_age_days"].iloc[0] == 28
    assert found.summary["status"][0] == "down"


@pytest.mark.parametrize(("day", "factor"), [(2, 10), (190, 0.1)])
def test_one_typing_error_raises_no_alarm(day, factor):
    means = np.where(day == DAY, 40.0 * factor, 40.0)
    assert standing(plant(means))["status"] == "stable"


def test_recipes_that_never_repeat_are_judged_by_their_ratios():
    rng = np.random.default_rng(2)
    cement, water = rng.uniform(280, 420, DAYS) - DAY / 4, rng.uniform(150, 190, DAYS)
    means = 16 * (water / cement) ** -1.3
    recipes = {"cement": cement, "water": water, "mix_code": ""}
    assert standing(plant(means, **recipes))["status"] == "stable"
    row = standing(plant(means * np.where(DAY < 140, 1, 0.88), **recipes))
    assert (row["status"], row["cement_basis"]) == ("down", "model")
    # By the law above, undoing a 12% loss takes 10% more cement.
    assert row["cement_change_kg_m3"] == pytest.approx(0.1 * cement.mean(), rel=0.35)


@pytest.mark.parametrize("day", [0, 1, 100, 190])
def test_one_odd_batch_is_never_a_shift(day):
    for seed in range(4):
        usual = standing(plant(np.full(DAYS, 40.0), seed))["status"]
        for odd in (22.0, 29.0, 54.0):
            assert standing(plant(np.where(day == DAY, odd, 40.0), seed))["status"] in (
                usual,
                "stable",
            )


def test_a_slip_in_the_year_hides_no_drop():
    slipped = dates(DAYS).where(DAY != 30, dates(1)[0].replace(year=2052))
    found = curecast.drift(plant(np.where(DAY < 150, 40.0, 35.0), cast_date=slipped))
    assert found.summary["status"][0] == "down"
    assert "1 batches" in found.notes[0]


def test_trials_are_not_production():
    trial = (DAY >= 150) & (DAY % 4 > 0)
    assert standing(plant(np.where(trial, 30.0, 40.0), trial=trial))["status"] == "stable"


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("always", [True, False], ids=["takes over", "starts to read low"])
def test_a_low_reading_lab_gets_no_cement(seed, always):
    share = np.where(DAY < 130, 0.1, 0.8) if always else 0.5
    apex = np.random.default_rng(seed + 50).random(DAYS) < share
    means = 40 * np.where(apex & (always | (DAY >= 130)), 0.87, 1)
    found = curecast.drift(plant(means, seed, test_lab=np.where(apex, "Apex", "Own")))
    assert found.summary["status"][0] == "stable"
    assert "test lab Apex" in found.summary["reason"][0]
    lab = found.causes.query("standing and cause == 'test lab'").iloc[0]
    assert lab["effect_mpa"] == pytest.approx(-5.2 * (0.7 if always else 1), abs=1.7)


@pytest.mark.parametrize("seed", range(4))
def test_a_new_lab_with_no_results_side_by_side_is_no_excuse(seed):
    row = standing(
        plant(np.where(DAY < 130, 40.0, 35), seed, test_lab=np.where(DAY < 130, "Own", "Apex"))
    )
    assert (row["status"], row["cause"]) == ("down", "unexplained")
    assert "Apex took over" in row["reason"]


@pytest.mark.parametrize("seed", range(4))
def test_a_high_reading_lab_hides_no_drop(seed):
    apex = np.random.default_rng(seed + 50).random(DAYS) < np.where(DAY < 130, 0.15, 0.9)
    means = np.where(DAY < 130, 40.0, 35) * np.where(apex, 1.15, 1)
    assert standing(plant(means, seed, test_lab=np.where(apex, "Apex", "Own")))["status"] == "down"


@pytest.mark.parametrize("seed", range(6))
def test_one_busy_mix_is_watched_by_itself(seed):
    day = np.arange(500)
    means = (35 + 3 * (day % 5)) * np.where((day % 5 == 2) & (day >= 380), 0.85, 1)
    found = curecast.drift(plant(means, seed, mix_code=(day % 5).astype(str)))
    assert found.summary.loc[0, ["status", "mix_code"]].tolist() == ["down", "2"]
    assert found.corrections["mix_code"].tolist() == ["2"]


@pytest.mark.parametrize("seed", range(6))
def test_a_shift_is_sized_against_the_level_just_before_it_without_the_season(seed):
    day = np.arange(900)
    season = np.exp(0.05 * np.cos(2 * np.pi * (day - 900) / 365.25))
    row = standing(plant(np.select([day >= 820, day >= 600], [39.0, 44.0], 40) * season, seed))
    assert row["shift_mpa"] == pytest.approx(-5, abs=1.5)


def test_the_season_alone_is_no_shift():
    day = np.arange(730)
    means = (40 * np.exp(0.05 * np.cos(2 * np.pi * day / 365.25 + n)) for n in range(12))
    assert sum(standing(plant(mean, n))["status"] == "stable" for n, mean in enumerate(means)) >= 10


@pytest.mark.parametrize("cause", CAUSES)
def test_the_largest_cause_is_named_and_the_causes_add_up(cause):
    causes = curecast.drift(Producer(1, cause=cause, loss=0.12).register).causes
    north = causes.query("source == 'North' and standing").set_index("cause")
    assert north["effect_mpa"].idxmin() == cause
    assert north.loc[cause, "upper_mpa"] < 0
    assert north["effect_mpa"].sum() == pytest.approx(north["shift_mpa"].iloc[0])


@pytest.mark.parametrize("cause", ["cement", "water"])
def test_corrections_come_close_to_the_true_ones(cause):
    ratios = []
    for seed in range(5):
        producer = Producer(seed, "Feret", cause)
        mixes = curecast.drift(producer.register).corrections.query("source == 'North'")
        ratios += list(
            mixes["cement_change_kg_m3"] / mixes["mix_code"].map(producer.true_correction)
        )
    assert np.median(np.abs(np.array(ratios) - 1)) < 0.2


@pytest.mark.parametrize(("followed", "left"), [(40.0, -0.15), (37.0, -0.08), (34.0, 0.0)])
def test_a_plants_state_adds_only_what_the_model_lacks(followed, left):
    register = plant(np.where(DAY < 150, 40.0, 34.0))
    shift, sd = falls(plant_states(register, OnlyPredicts(followed)), register)
    assert not shift[:145].any()
    assert shift[-1] == pytest.approx(left, abs=0.03)
    assert 0.005 < sd[-1] < 0.02


def test_today_has_the_latest_mill_certificate():
    register = Producer(0, batches=300).register
    state = plant_states(register, OnlyPredicts())["North"]
    north = register.batches.query("source == 'North'")
    assert state.covariates["cement_strength_mpa"] == north["cement_strength_mpa"].iloc[-1]
    assert state.date == north["cast_date"].max()
    assert plant_states(register_of([40] * 50), OnlyPredicts()) == {}


def test_a_certificate_is_that_of_the_cement_asked_for_and_no_lucky_one_counts():
    kinds = np.where(DAY % 2, "CEM I 52.5N", "CEM II/B-L 32.5R")
    mill = np.where(DAY % 2, np.where(DAY == DAYS - 1, 66.0, 60.0), 40.0)
    table = plant(np.full(DAYS, 40.0), cement_type=kinds).to_frame()
    mills = dict(zip(table["batch"].unique(), mill, strict=True))
    register = curecast.read(table.assign(cement_strength_mpa=table["batch"].map(mills)))
    for kind, mpa in {"": 60.1, register.labels("cement_type")[0]: 40}.items():
        state = plant_states(register, OnlyPredicts(), kind)[""]
        assert state.covariates["cement_strength_mpa"] == pytest.approx(mpa, abs=0.01)


def test_a_rise_that_came_with_a_new_lab_takes_no_cement_out():
    labs = np.where(DAY < 130, "Own", "Apex")
    row = standing(plant(np.where(DAY < 130, 40.0, 46.0), test_lab=labs))
    assert (row["status"], row["cement_change_kg_m3"]) == ("up", 0)


def test_cusum_is_pages_recursion_with_the_textbook_threshold():
    assert cusum(np.array([1.0, -3, 2, 1, -1])).tolist() == [1, 0, 2, 3, 2]
    # Montgomery's table: k = 0.5 and h = 4 or 5 run 168 or 465 points two-sided.
    assert [threshold(1, 2 * run) for run in (168, 465)] == pytest.approx([4, 5], abs=0.03)


def test_too_little_data_is_explained():
    with pytest.raises(InputError, match="cast date"):
        curecast.drift(register_of([40] * 50))
    with pytest.raises(InputError, match="Too few results"):
        curecast.drift(register_of([40, 41, 39], cast_date=dates(3)))
    with pytest.raises(InputError, match="Too few results"):
        curecast.drift(register_of([{}] * 3, cast_date=dates(3)))
    small = plant(np.full(DAYS, 40.0), source=np.where(DAY < 3, "new", "old"))
    assert curecast.drift(small).summary["status"].tolist() == ["stable", "too few results"]
