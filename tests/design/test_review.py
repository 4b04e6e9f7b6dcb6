"""The review, on simulated producers whose true strengths are known."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from quality.made_up import dates, register_of
from quality.producers import DENSITIES, Producer

import curecast
from curecast.api.review import review
from curecast.errors import InputError

BINDERS = ["cement", "slag", "fly_ash"]
PRICES = {"cement": 120, "slag": 90, "fly_ash": 60, "water": 1, "fine_aggregate": 20}
MATERIALS = {name: {"price_per_tonne": price} for name, price in PRICES.items()}


@pytest.fixture(scope="module")
def producer():
    return Producer(3, "Feret", mixes=12, batches=1000)


@pytest.fixture(scope="module")
def found(producer):
    return review(producer.register, materials=MATERIALS)


def true_margins(producer, table):
    """Each proposal's true mean over its class, in standard deviations, on its weakest day."""
    rows = table.dropna(subset="cement").to_dict("records")
    amounts = ({name: row[name] for name in [*BINDERS, "water"]} for row in rows)
    means = [
        producer.today(r["source"], r["mix_code"], 29, **kg)
        for r, kg in zip(rows, amounts, strict=True)
    ]
    specified = [int(row["strength_class"][-2:]) for row in rows]
    return (1 - np.divide(specified, means)) / producer.cv


def one_mix(mean=52.0, count=80, sd=3.0, **columns):
    results = mean + sd * np.random.default_rng(0).normal(size=count)
    usual = {"mix_code": "A", "strength_class": "C30/37", "cast_date": dates(count)}
    return register_of(results, **usual | columns)


RECIPE = {"cement": 380.0, "water": 165.0, "fine_aggregate": 790.0, "coarse_aggregate": 1080.0}


def test_proposals_truly_keep_their_margin_and_leave_little_to_spare():
    producers = [
        Producer(seed, law, mixes=12, batches=1000)
        for seed, law in enumerate(["Bolomey", "Abrams", "Feret"])
    ]
    margins = np.concatenate([true_margins(p, review(p.register).table) for p in producers])
    assert (margins >= 1.64).mean() >= 0.9
    assert np.median(margins) < 2.4


def test_too_weak_comes_first_and_each_plant_is_taken_as_it_is_today(producer, found):
    table = found.table
    assert list(dict.fromkeys(table["action"])) == ["strengthen", "cut", "keep"]
    assert table.query("action == 'strengthen'")["margin_mpa"].is_monotonic_increasing
    true = [producer.today(row.source, row.mix_code) for row in table.itertuples()]
    assert (table["mean_mpa"] / true - 1).groupby(table["source"]).mean().abs().max() < 0.025
    assert any(
        "North" in note and "mill certificate" in note and "down" in note for note in found.notes
    )


def test_a_proposal_fills_a_cubic_metre_with_the_same_kind_of_binder(producer, found):
    table = found.table
    litres = sum(table[name] / density for name, density in DENSITIES.items())
    assert litres.to_numpy() == pytest.approx(985, abs=10)
    assert table["volume_m3"].to_numpy() == pytest.approx(1, abs=0.02)
    old = producer.recipes.set_index("mix_code").loc[table["mix_code"]].reset_index()
    shares = [t[BINDERS].div(t[BINDERS].sum(axis=1), axis=0).to_numpy() for t in (table, old)]
    assert shares[0] == pytest.approx(shares[1], abs=0.006)
    assert (table["proposed_early_pct"] >= 80).all()


def test_a_free_binder_saves_more_carbon_and_keeps_early_strength(producer, found):
    keys = ["source", "mix_code"]
    free, fixed = (
        review(producer.register, free_binder=True).table.set_index(keys),
        found.table.set_index(keys),
    )
    free = free.loc[fixed.index]
    assert free["saving_kgco2e_m3"].sum() > fixed["saving_kgco2e_m3"].sum()
    assert ((free[BINDERS] > 0) == (fixed[BINDERS] > 0)).all(axis=None)
    assert (free["proposed_early_pct"] >= 0.985 * fixed["proposed_early_pct"]).all()
    assert (true_margins(producer, free.reset_index()) >= 1.64).mean() >= 0.9


def test_exposure_limits_hold_a_cut_and_a_broken_one_is_mended():
    assert review(one_mix(**RECIPE)).table["cement"][0] < 345
    held = review(one_mix(**RECIPE, exposure_class="XD3")).table.iloc[0]
    assert held["cement"] == np.ceil(165 / 0.45)
    assert "XD3" in held["reason"]
    wet = review(one_mix(**RECIPE | {"water": 180.0}), exposure="XD3").table.iloc[0]
    assert (wet["action"], wet["cement"]) == ("strengthen", 400)
    assert review(one_mix(**RECIPE, exposure_class="XQ9")).table["action"][0] == "not reviewed"


def test_a_large_cut_has_a_first_step_and_early_strength_can_stop_it():
    row = review(one_mix(**RECIPE), exposure="XC1").table.iloc[0]
    assert row["first_step_kg_m3"] == pytest.approx(row["cement_change_kg_m3"] / 2, abs=1)
    assert 5 <= row["results_to_confirm"] <= 35
    assert review(one_mix(**RECIPE), keep_early=1).table["action"][0] == "keep"


def test_no_cement_comes_out_tomorrow_while_a_low_lab_would_fail_the_mix():
    apex = (np.arange(300) % 5 == 0) | (np.arange(300) > 220)
    register = one_mix(
        47 * (1 - 0.13 * apex), 300, 2.5, test_lab=np.where(apex, "Apex", "Own"), **RECIPE
    )
    row = review(register).table.iloc[0]
    assert row["mean_mpa"] == pytest.approx(47, abs=1.2)
    assert (row["action"], row["cement_change_kg_m3"]) == ("keep", 0)
    assert row["p_conforms"] < 0.8 and "lab reads" in row["reason"]


def test_the_recipe_is_the_one_now_made_and_a_mix_serves_its_highest_class():
    cut = np.arange(80) >= 76
    recipe = RECIPE | {"cement": np.where(cut, 330.0, 380.0)}
    assert review(one_mix(52 - 8 * cut, **recipe)).table["mean_mpa"][0] == pytest.approx(44, abs=2)
    classes = np.where(np.arange(80) == 75, "C40/50", "C30/37")
    assert review(one_mix(strength_class=classes)).table["action"][0] == "strengthen"


@pytest.mark.parametrize("low", [[79], [77, 78, 79], [55, 65]])
def test_no_cut_while_very_low_results_are_unexplained(low):
    row = review(one_mix(np.where(np.isin(np.arange(80), low), 31, 52), **RECIPE)).table.iloc[0]
    assert row["action"] != "cut"
    assert "too low" in row["reason"] if len(low) < 3 else row["p_conforms"] < 0.95


def test_one_old_low_result_holds_no_cut_but_a_fresh_unreadable_one_does():
    assert review(one_mix(np.where(np.arange(80) == 60, 31, 52))).table["action"][0] == "cut"
    unreadable = np.where(np.arange(80) == 79, "0", "")
    found = review(one_mix(unreadable=unreadable))
    assert found.table["action"][0] == "keep"
    assert found.notes[0].startswith("A: Recent results")


def test_a_proposal_starts_from_the_recipe_now_made_and_not_from_an_average():
    new = np.arange(80) >= 76
    blend = {"cement": np.where(new, 260.0, 380.0), "slag": np.where(new, 120.0, 0.0)}
    row = review(one_mix(**RECIPE | blend)).table.iloc[0]
    assert row["slag"] / (row["slag"] + row["cement"]) == pytest.approx(120 / 380, abs=0.005)
    wetter = RECIPE | {"water": np.where(new, 190.0, 165.0)}
    assert review(one_mix(**wetter)).table["water"][0] == 190


def test_with_no_exposure_class_tomorrows_recipe_keeps_each_class_that_todays_meets():
    row = review(one_mix(**RECIPE | {"cement": 340.0})).table.iloc[0]
    assert row["cement"] < 330
    assert 340 + row["first_step_kg_m3"] == 165 / 0.5  # XC4, which a C30/37 may be sold for.
    assert "XC4" in row["reason"]


def test_exposure_limits_that_cannot_be_checked_stop_tomorrows_cut():
    row = review(one_mix(exposure_class="XD3")).table.iloc[0]
    assert (row["action"], row["first_step_kg_m3"]) == ("cut", 0)


def test_a_mix_that_is_tested_at_one_day_keeps_its_early_strength():
    results = [{1: 0.4 * mpa, 28: mpa} for mpa in np.random.default_rng(0).normal(52, 3, 80)]
    precast = register_of(
        results, mix_code="A", strength_class="C30/37", cast_date=dates(80), **RECIPE
    )
    assert review(precast).table["action"][0] == "keep"
    assert review(precast, keep_early=0.8).table["action"][0] == "cut"


def test_a_certificate_that_never_changed_is_no_input():
    table = Producer(0, batches=12, mixes=3).table.assign(cement_strength_mpa=56.3)
    assert len(review(table).table)


@pytest.mark.parametrize("best_day", [0, 100, 180, 280])
def test_a_proposal_is_safe_until_its_date_and_the_all_year_one_in_every_season(best_day):
    def season(day):
        return 1 + 0.05 * np.cos(2 * np.pi * (day - best_day) / 365.25)

    register = one_mix(47 * season(np.arange(731)), 731, 1.5)
    found = review(register, production=pd.DataFrame({"Mix code": ["A"], "Volume (m3)": [1000]}))
    row = found.table.iloc[0]
    assert row["holds_until"] == dates(760)[-1] and f"{dates(760)[-1]:%Y-%m-%d}" in found.notes[0]
    spare = 47 * season(730 + np.arange(360)) - row["target_mean_mpa"]
    # The rule of thumb is in doubt, so a part of each cut is held back.
    for column, least in {"cement": spare[:30].min(), "all_year": spare.min()}.items():
        assert 0.7 * least < -row[f"{column}_change_kg_m3"] / 6 < least
    # Whichever the season of the review, a year has all of them.
    assert row["co2_tonnes_a_year"] == pytest.approx(0.8 * 0.84 * 6 * spare.mean(), rel=0.08)


def test_a_record_too_short_to_show_the_seasons_gives_no_recipe_for_all_year():
    found = review(one_mix(**RECIPE))
    assert found.batching["all_year_kg_m3"].isna().all() and "too short" in found.notes[0]


def test_a_few_good_results_cut_nothing():
    assert review(one_mix(60, count=4, **RECIPE)).table["action"][0] == "keep"


def test_with_codes_only_the_change_follows_the_stated_rule():
    found = review(one_mix())
    row = found.table.iloc[0]
    assert row["target_mean_mpa"] == pytest.approx(37 + 2.05 * row["sd_mpa"], abs=1.2)
    assert row["cement_change_kg_m3"] == pytest.approx(
        6 * (row["proposed_mean_mpa"] - row["mean_mpa"]), abs=1
    )
    assert any("6 kg/m³ of cement for each 1.0 MPa" in note for note in found.notes)


def test_yearly_savings_are_volume_times_saving():
    register = one_mix(**RECIPE, source="North", delivered_m3=8.0)
    assert review(register).table["yearly_delivered_m3"][0] == pytest.approx(8 * 365)
    made = pd.DataFrame(
        {"Plant": "north", "Mix code": ["a", "A", "Z"], "Volume (yd3)": [600, 400, 5]}
    )
    found = review(register, production=made, materials=MATERIALS)
    row, total = found.table.iloc[0], found.totals.iloc[-1]
    cement, sand = 380 - row["cement"], row["fine_aggregate"] - 790
    assert total["co2_tonnes_a_year"] == pytest.approx(
        0.76455 * (0.84 * cement - 0.0075 * sand), rel=1e-3
    )
    assert total["money_a_year"] == pytest.approx(0.76455 * (120 * cement - 20 * sand), rel=1e-3)
    assert total["money_lower"] < total["money_a_year"] < total["money_upper"]
    assert any("such as Z" in note for note in found.notes)
    with pytest.raises(InputError, match="'lots' is not a volume"):
        review(register, production=made.assign(**{"Volume (yd3)": ["1", "lots", "2"]}))


def test_a_register_with_no_codes_or_no_classes_says_what_to_add():
    with pytest.raises(InputError, match="Add a mix code column"):
        review(one_mix(mix_code=""))
    with pytest.raises(InputError, match="Add a strength class column"):
        review(one_mix(strength_class=""))


def test_us_units_convert_the_same_answer():
    si, us = (review(one_mix(**RECIPE), units=units).table.iloc[0] for units in ("si", "us"))
    assert us["cement_lb_yd3"] == pytest.approx(si["cement"] * 1.68555, rel=1e-4)
    assert us["margin_psi"] == pytest.approx(si["margin_mpa"] * 145.038, rel=1e-4)


def test_the_commands_give_tables_a_workbook_and_charts(run, producer, found, tmp_path):
    producer.table.replace({"mix_code": {"M0": "=M0"}}).to_csv("register.csv", index=False)
    table = pd.read_csv(io.StringIO(run("review", "register.csv", "--format", "csv").out))
    assert sorted(table["cement_change_kg_m3"]) == sorted(found.table["cement_change_kg_m3"])
    assert run("review", "register.csv", "-o", "r.xlsx", "--plot", "r.svg").code == 0
    sheet = openpyxl.load_workbook("r.xlsx")["To batch"]
    assert [cell.value for cell in sheet[1]][3:6] == ["Material", "Change (kg/m³)", "Now (kg/m³)"]
    assert all(cell.data_type != "f" for cell in sheet["B"])
    assert "Margin over the target mean" in (tmp_path / "r.svg").read_text("utf-8")
    assert "Correction for each mix" in run("drift", "register.csv", "--plot", "d.svg").out
    assert "Why strength moved" in (tmp_path / "d.svg").read_text("utf-8")
    assert "Apex" in run("testing", "register.csv").out
    assert len(curecast.drift(producer.register, units="us").causes.filter(like="_psi").T) == 4


def test_no_mix_is_cut_while_a_run_of_failures_stands_in_its_current_period():
    def action(failed):
        mean = 52 - 23 * np.isin(np.arange(120), failed)
        return review(one_mix(mean, 120, **RECIPE)).table["action"][0]

    assert action([]) == "cut" and action(range(55, 75)) != "cut"


def weakest_margin(row, change, mean, sd):
    """The true margin over C30/37 after a change by the rule of thumb, in standard deviations."""
    return (mean + row[f"{change}_change_kg_m3"] / 6 - 37) / sd


def test_the_all_year_recipe_is_safe_when_the_seasons_have_barely_come_round():
    mean = 47 + 3 * np.cos(2 * np.pi * (np.arange(470) - 469) / 365.25)
    row = review(one_mix(mean, 470, 3)).table.iloc[0]
    assert weakest_margin(row, "all_year", 44, 3) >= 1.64


def test_no_cut_spends_a_fresh_rise_that_nothing_explains():
    row = review(one_mix(46 + 5 * (np.arange(200) >= 160), 200, 2.5)).table.iloc[0]
    assert row["action"] == "cut" and weakest_margin(row, "cement", 46, 2.5) >= 1.64


def test_a_cut_allows_for_scatter_that_has_lately_grown():
    row = review(one_mix(50, 260, np.where(np.arange(260) < 200, 2, 5))).table.iloc[0]
    assert row["sd_mpa"] == pytest.approx(5, abs=0.8)
    assert weakest_margin(row, "cement", 50, 5) >= 1.64


def test_a_failure_holds_a_cut_though_later_pours_have_good_early_results():
    means = np.random.default_rng(0).normal(52, 3, 80)
    results = [{7: 0.7 * mpa} | ({28: mpa} if n < 70 else {}) for n, mpa in enumerate(means)]
    results[69][28] = 30
    usual = {"mix_code": "A", "strength_class": "C30/37", "cast_date": dates(80)}
    row = review(register_of(results, **usual)).table.iloc[0]
    assert row["action"] == "keep" and "too low" in row["reason"]


def test_batches_with_no_date_are_owned_up_to_and_no_date_is_made_up():
    some = pd.Series(dates(80)).mask(np.arange(80) == 5)
    assert any("no cast date" in note for note in review(one_mix(cast_date=some)).notes)
    found = review(one_mix(cast_date=some.mask(some.notna())))
    assert found.table["holds_until"].isna().all() and "30 days after" in found.notes[0]


def test_a_slip_in_the_month_does_not_prolong_the_proposals():
    slipped = dates(80).where(np.arange(80) != 70, dates(160)[-1])
    until = review(one_mix(cast_date=slipped)).table["holds_until"][0]
    assert dates(109)[-1] <= until <= dates(109 + 28)[-1]


def test_a_volume_in_thousands_is_not_read_by_the_small_ones_beside_it():
    made = pd.DataFrame({"Mix code": [*"ABC"], "Volume (m3)": ["1,800", "22.5", "60"]})
    assert review(one_mix(), production=made).table["yearly_delivered_m3"][0] == 1800
