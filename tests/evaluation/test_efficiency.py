"""The material's card, on labs whose true efficiency and water demand are known."""

import numpy as np
import pandas as pd
import pytest

import curecast
from curecast.api.research import rate_additions
from curecast.evaluation.efficiency import material_cards
from curecast.register.cements import cement_of

CARBON = {"cement": 0.84, "calcined_clay": 0.27, "limestone_filler": 0.044}


def lab(k, seed=0, mixes=24, scatter=0.01, most=0.5):
    """Bolomey's law. `k(share, age)` is the clay's efficiency; a tenth of clay needs 6 litres."""
    random = np.random.default_rng(seed)
    share = np.append([0, 0, 0], np.linspace(0.1, most, mixes - 3))
    water, ratio = random.uniform(160, 190, mixes), random.uniform(0.38, 0.56, mixes)
    binder = water / ratio
    table = pd.DataFrame({"cement": binder * (1 - share), "calcined_clay": binder * share})
    table["water"], table["slump_mm"] = water, 240 + 3.5 * (water - 175 - 60 * share)
    for age, level in ((1, 9), (28, 27)):
        law = level * ((1 - share + k(share, age) * share) / ratio - 0.5)
        table[f"{age} day (MPa)"] = law * np.exp(random.normal(0, scatter, mixes))
    return table


def cards(table):
    return material_cards(curecast.read(table), CARBON)[0]


def test_k_by_age_the_water_demand_and_the_carbon_saved():
    found = cards(lab(lambda share, age: 0.2 if age == 1 else 1.0))
    assert found["Efficiency"]["k"].tolist() == pytest.approx([0.2, 1.0], abs=0.05)
    card = found["Materials"].iloc[0]
    assert card["water_demand_l_m3"] == pytest.approx(6, abs=0.6)
    # With k = 1, half of the binder is swapped kilogram for kilogram.
    assert card["best_share_pct"] == card["most_tested_pct"] == pytest.approx(50)
    assert card["co2_saved_kg_m3"] == pytest.approx(card["cement_saved_kg_m3"] * 0.57, rel=0.03)


def test_the_share_at_which_an_addition_stops_paying():
    share = np.linspace(0, 0.6, 601)
    carbon = (0.84 * (1 - share) + 0.27 * share) / (1 - share + (1.4 - 2 * share) * share)
    card = cards(lab(lambda share, age: 1.4 - 2 * share, most=0.6))["Materials"].iloc[0]
    assert card["best_share_pct"] == pytest.approx(100 * share[carbon.argmin()], abs=4)


def test_ranges_hold_the_true_k_about_nine_times_in_ten():
    found = pd.concat(
        cards(lab(lambda *_: 0.7, seed, mixes=12, scatter=0.04))["Efficiency"] for seed in range(40)
    )
    assert 0.8 <= ((found["k_lower"] < 0.7) & (found["k_upper"] > 0.7)).mean() < 1


def test_additions_that_always_go_together_get_one_card():
    table = lab(lambda *_: 1.0)
    table["limestone_filler"] = table["calcined_clay"] / 3
    table["calcined_clay"] -= table["limestone_filler"]
    card = cards(table)["Materials"]
    assert card["material"].tolist() == ["calcined_clay + limestone_filler"]
    assert card["k"][0] == pytest.approx(1, abs=0.05)


def test_the_card_comes_first_and_only_where_an_addition_was_varied():
    table = lab(lambda *_: 1.0, mixes=8)
    study = curecast.explain(table, drop_one=False, units="us")
    assert next(iter(study.tables)) == "Materials" and "co2_saved_lb_yd3" in study.table
    assert cards(table.drop(columns="calcined_clay")) == {}


@pytest.mark.parametrize("column", ["cement_type", "source"])
def test_a_stronger_cement_or_plant_is_not_credited_to_the_addition(column):
    table = lab(lambda *_: 0.7)
    better = table.index % 12 >= np.where(table.index < 12, 9, 3)
    table[column] = np.where(better, "CEM I 52.5R", "CEM I 42.5N")
    table.loc[better, ["1 day (MPa)", "28 day (MPa)"]] *= 1.25
    assert cards(table)["Materials"]["k"][0] == pytest.approx(0.7, abs=0.06)


def test_the_card_is_at_the_age_asked_for_or_else_one_that_the_addition_has_reached():
    table = lab(lambda share, age: 0.2 if age == 1 else 1.0)
    asked = curecast.explain(table, age=1, drop_one=False).table
    table.loc[table["calcined_clay"] > 0, "28 day (MPa)"] = np.nan
    for card in (asked, cards(table)["Materials"]):
        assert card[["age_days", "k"]].to_numpy().ravel() == pytest.approx([1, 0.2], abs=0.05)


def test_a_share_that_is_not_yet_tested_at_the_cards_age_is_not_recommended():
    table = lab(lambda *_: 1.0)
    table.loc[13:, "28 day (MPa)"] = np.nan
    card = cards(table)["Materials"].iloc[0]
    assert card["best_share_pct"] == card["most_tested_pct"] == pytest.approx(28)


def test_carbon_is_saved_against_the_registers_own_cement():
    register = curecast.read(lab(lambda *_: 1.0).assign(cement_type="CEM III/A 42.5N"))
    card = rate_additions(register, None)[1]["Materials"].iloc[0]
    each = cement_of("CEM III/A").co2_kg_kg - CARBON["calcined_clay"]
    assert each < 0.3
    assert card["co2_saved_kg_m3"] == pytest.approx(card["cement_saved_kg_m3"] * each, rel=0.05)


def test_an_unknown_material_is_rated_once_it_has_a_role():
    register = curecast.read(
        lab(lambda *_: 0.7).rename(columns={"calcined_clay": "Zorbite (kg/m3)"})
    )
    _, tables, notes = rate_additions(register, None)
    assert not tables and "role 'addition'" in notes[0]
    tables = rate_additions(register, {"zorbite": {"role": "addition"}})[1]
    assert tables["Materials"]["k"][0] == pytest.approx(0.7, abs=0.05)
