import numpy as np
import pandas as pd
import pytest

import curecast
from curecast.design.materials import listing
from curecast.design.plant import Plant

AGGREGATES = ["fine_aggregate", "coarse_aggregate"]
RECIPE = ["cement", "slag", "fly_ash", "water", *AGGREGATES]


def test_aggregate_denser_than_the_default_is_inferred(design, lab_table, volume):
    heavy = lab_table.assign(**{name: lab_table[name] * 1.1 for name in AGGREGATES})
    table = design(heavy, required=50)
    assert volume(table.assign(**{n: table[n] / 1.1 for n in AGGREGATES})) == pytest.approx(
        1, abs=1e-3
    )
    assert any("multiplied by 1.100" in note for note in Plant.of(curecast.read(heavy), {}).notes)


def test_with_the_users_densities_recipes_that_over_yield_are_scaled(
    design, lab_table, volume, law
):
    generous = lab_table.assign(**{name: lab_table[name] * 1.05 for name in RECIPE})
    own = pd.DataFrame({"material": AGGREGATES, "relative_density": [2.651, 2.701]})
    table = design(generous, required=50, materials=own)
    assert volume(table) == pytest.approx(1, abs=1e-3)
    assert table["mean_mpa"][0] == pytest.approx(law().mean(table[RECIPE] * 1.05)[0], abs=0.05)


def test_a_register_of_pastes_alone_is_filled_with_aggregate(design, lab_table):
    table = design(lab_table.drop(columns=AGGREGATES), required=50)
    assert 1600 < table["unlisted_aggregate"][0] < 2100
    assert table["volume_m3"][0] == pytest.approx(1, abs=5e-4)


def test_a_series_with_constant_aggregate_and_binder_can_be_designed_in(design):
    slag = np.array([0, 50, 100, 150, 200, 250])
    series = pd.DataFrame({"cement": 400 - slag, "slag": slag, "fly_ash": 0, "water": 180})
    series = series.assign(
        fine_aggregate=800, coarse_aggregate=1000, age_days=28, strength_mpa=55 - slag / 25
    )
    mix = design(series.assign(batch=list("abcdef")), required=44).iloc[0]
    assert 170 < mix.slag < 200 and mix.water == 180


def test_the_usual_source_is_a_concrete_one_and_another_can_be_named(design, lab_table):
    mortars = lab_table.assign(
        batch="m" + lab_table["batch"],
        fine_aggregate=lab_table[AGGREGATES].sum(axis=1),
        coarse_aggregate=0,
        source="Mortars",
    )
    both = pd.concat([lab_table.assign(source="North")[lab_table["water"] > 155], mortars])
    usual, named = (
        design(both, required=45).iloc[0],
        design(both, required=45, source="mortars").iloc[0],
    )
    assert usual.source == "North" and usual.coarse_aggregate > 600
    assert named.source == "Mortars" and named.coarse_aggregate == 0
    with pytest.raises(curecast.InputError, match="Choose from: Mortars, North"):
        design(both, required=45, source="South")


def test_a_register_without_recipes_is_refused(design, lab_table):
    with pytest.raises(curecast.InputError, match="3 different recipes"):
        design(lab_table.drop(columns=RECIPE), required=40)


def test_an_own_material_is_asked_for_and_then_used(design, lab_table):
    own = lab_table.assign(rice_husk_ash=(lab_table.index % 60 % 4) * 5.0)
    with pytest.raises(curecast.InputError, match="rice_husk_ash has no relative_density or co2"):
        design(own, required=45)
    factors = listing(curecast.read(own)).set_index("material")
    factors.loc["rice_husk_ash", ["relative_density", "co2_kg_kg"]] = 2.1, -0.5
    assert design(own, required=45, materials=factors.reset_index())["rice_husk_ash"][0] > 10


def test_one_batch_of_an_unknown_material_is_left_out_and_stops_nothing(lab_table, design, law):
    fibre = np.where(lab_table["batch"] == "L3", 30, np.nan)
    found = curecast.design_mixes(
        lab_table.assign(**{"Steel fibre (kg/m3)": fibre}), model=law(), required=50, n=1
    )
    assert found.table["co2_kg_m3"][0] == pytest.approx(design(required=50)["co2_kg_m3"][0], 0.01)
    assert any("fibre has no" in note and "left out" in note for note in found.notes)


def test_naming_the_specimen_of_a_register_that_names_none_converts_nothing(design, lab_model):
    plain, named = (design(model=lab_model, required=45, specimen=s) for s in (None, "cylinder"))
    pd.testing.assert_frame_equal(plain, named)


def test_a_blended_cement_has_its_own_carbon_and_earns_no_k_values(design, lab_table):
    mix = design(lab_table.assign(cement_type="CEM III/B 42.5 N"), exposure="XC4").iloc[0]
    assert mix.cement >= 300 and mix.water / mix.cement <= 0.5
    assert mix.co2_kg_m3 < 0.5 * mix.cement


def test_a_baseline_brings_its_plant_class_and_exposure(design, lab_table):
    south = lab_table.index % 2 == 1
    produced = lab_table.assign(
        source=np.where(south, "South", "North"),
        mix_code="M" + lab_table["batch"],
        strength_class="C35/45",
        exposure_class=np.where(lab_table["batch"] == "L7", "XD3", "XC1"),
    )
    table = design(produced, baseline="ML7", additions="full", n=3)
    assert (table["source"] == "South").all() and (table["water_binder_ratio"] <= 0.45).all()
    assert (table["mean_mpa"] >= 45 + 1.64 * 3).all()


@pytest.fixture(scope="module")
def weakening(lab_table):
    """Production whose strength follows the mill certificate, which has lately fallen by 12%."""
    rng = np.random.default_rng(1)
    made = lab_table.query("age_days == 28").head(12).sample(150, replace=True, random_state=0)
    mill = np.repeat(np.append(rng.normal(57, 2, 12), [50, 50, 50]), 10).round(1)
    return curecast.read(
        made.assign(
            batch=np.arange(150),
            cast_date=pd.date_range("2025-01-01", periods=150, freq="2D"),
            cement_strength_mpa=mill,
            strength_mpa=(made["strength_mpa"] * mill / 57 + rng.normal(0, 1, 150)).round(1),
        )
    )


def test_a_design_is_judged_by_the_usual_test_lab(weakening):
    labs = np.where(np.arange(150) % 5, "Own", "Outside")
    table = weakening.to_frame().assign(test_lab=labs)
    table.loc[labs == "Outside", "strength_mpa"] *= 0.85
    found = curecast.design_mixes(table, required=40, n=1)
    assert any("test lab Own" in note for note in found.notes)
    assert found.table["mean_mpa"][0] - found.table["lower_mpa"][0] < 5


def test_a_design_is_for_the_latest_mill_certificate_unless_one_is_fixed(weakening, law):
    options = {"model": curecast.fit(weakening), "required": 40, "n": 1}
    today = curecast.design_mixes(weakening, **options)
    assert today.table["mean_mpa"][0] == pytest.approx(law().mean(today.table)[0] * 50 / 57, abs=2)
    assert any("50.0 MPa" in note for note in today.notes)
    usual = curecast.design_mixes(weakening, fixed={"cement strength": 57}, **options)
    assert usual.table["co2_kg_m3"][0] < today.table["co2_kg_m3"][0] - 5


@pytest.mark.parametrize("mistyped", [5.2, 85, 5200])
def test_a_certificate_far_from_any_in_the_register_is_refused(weakening, design, mistyped):
    with pytest.raises(curecast.InputError, match="cannot tell the effect"):
        design(weakening, required=40, fixed={"cement strength": mistyped})


def test_an_early_strength_is_added_to_the_baselines_class(design, lab_table):
    mix = design(lab_table.assign(strength_class="C40/50"), baseline="L7", required="15@7")
    assert mix["mean_mpa"][0] >= 50 + 1.64 * 3


@pytest.fixture(scope="module")
def partly_entrained(lab_table):
    entrained = lab_table.index % 3 == 1
    return lab_table.assign(
        air_pct=np.where(entrained, 6, 1.5),
        air_entrainer=0.3 * entrained,
        fine_aggregate=lab_table["fine_aggregate"] - 119 * entrained,
    )


@pytest.mark.parametrize(
    ("asked", "air"),
    [({}, 1.5), ({"air_pct": 6}, 6), ({"exposure": "F2"}, 6), ({"baseline": "L7"}, 6)],
)
def test_air_and_its_admixture_come_from_the_same_mixes(partly_entrained, law, asked, air):
    found = curecast.design_mixes(partly_entrained, model=law(), required=35, n=1, **asked)
    assert (found.air_pct, found.table["air_entrainer"][0]) == (air, pytest.approx(0.3 * (air > 2)))


def test_air_cannot_be_fixed_like_an_amount(partly_entrained, design):
    with pytest.raises(curecast.InputError, match="--air"):
        design(partly_entrained, required=35, fixed={"air": 6})


def test_what_a_named_specimen_was_taken_to_mean_is_always_said(lab, law):
    found = curecast.design_mixes(lab, model=law(), required=40, specimen="cylinder", n=1)
    assert any("taken as of cylinders. Nothing is converted" in note for note in found.notes)
