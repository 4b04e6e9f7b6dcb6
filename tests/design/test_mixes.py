import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.spatial.distance import pdist

import curecast
from curecast.design import brief
from curecast.design.limits import stacked
from curecast.design.plant import Plant
from curecast.model.envelope import Envelope
from curecast.present import rendering
from curecast.present.charts import pareto_chart

CARBON = pd.Series(
    {
        "cement": 0.84,
        "slag": 0.155,
        "fly_ash": 0.022,
        "water": 0.0003,
        "fine_aggregate": 0.0075,
        "coarse_aggregate": 0.0075,
    }
)
RECIPE = list(CARBON.index)


@pytest.mark.parametrize("required", [35, 50, 65])
def test_the_optimum_is_that_of_linear_programming(design, lab, law, required):
    plant = Plant.of(lab, {})
    rows, caps = stacked(brief.tested_limits(plant, 0), len(plant.names))
    slopes = law().mean(pd.DataFrame(np.eye(6), columns=plant.names)) - 40
    needed = required + 3 * stats.norm.ppf(0.9) - 40
    exact = optimize.linprog(
        CARBON[plant.names], [*rows, -slopes], [*caps, -needed], [plant.litres], [985]
    )
    assert 0.9999 <= design(required=required)["co2_kg_m3"][0] / exact.fun <= 1.01


def test_every_row_is_weighable_full_different_and_as_reported(design, law, volume, lab):
    table = design(required=50, n=5)
    assert len(table) == 5
    assert (table[RECIPE] % 1 == 0).all(axis=None)
    assert volume(table) == pytest.approx(1, abs=5e-4)
    assert table["volume_m3"].to_numpy() == pytest.approx(volume(table), abs=1e-4)
    assert table["co2_kg_m3"].to_numpy() == pytest.approx(table[RECIPE] @ CARBON)
    assert table["co2_kg_m3"].is_monotonic_increasing
    assert table["p_meets"].to_numpy() == pytest.approx(stats.norm.sf(50, law().mean(table), 3))
    assert (table["p_meets"] >= 0.9).all()
    assert table["cost"].isna().all()
    assert not table.duplicated(["cement", "slag", "fly_ash", "water"]).any()
    assert (Envelope.of(lab).outside(curecast.read(table[["batch", *RECIPE]])) == "").all()


def test_the_probability_is_joint_over_ages(design, law):
    table = design(required={7: 25, 28: 50})
    spare = [(law().mean(table, age)[0] - mpa) / 3 for age, mpa in ((7, 25), (28, 50))]
    joint = stats.multivariate_normal(cov=[[1, 0.6], [0.6, 1]]).cdf(spare)
    assert table["p_meets"][0] == pytest.approx(joint, abs=0.002)
    assert 0.9 <= table["p_meets"][0] < 0.91
    assert table["forecast_mean_7d_mpa"][0] == pytest.approx(law().mean(table, 7)[0])


@pytest.mark.parametrize(("doubt", "deviations"), [(0.5, 0.26), (4, 1.45), (6, 1.68)])
def test_the_models_own_doubt_is_charged_and_at_a_higher_rate_when_large(
    design, law, doubt, deviations
):
    mix = design(required=50, model=law(scatter=3, doubt=doubt)).iloc[0]
    wary = 50 + stats.norm.ppf(mix.p_meets) * np.hypot(3, doubt)
    assert (mix.mean_mpa - wary) / doubt == pytest.approx(deviations, abs=0.05)


def test_bounds_fixed_amounts_and_missing_materials_hold_after_rounding(design):
    bounds = {"slag_share": (0.2, 0.3), "w/b": (None, 0.44), "Fine aggregate": (790.5, None)}
    table = design(required=45, n=3, bounds=bounds, fixed={"water": 170.5}, unavailable="PFA")
    binder = table["cement"] + table["slag"]
    assert (table["fly_ash"] == 0).all() and (table["water"] == 170.5).all()
    assert (table["slag"] / binder).between(0.2, 0.3).all()
    assert (table["water"] / binder <= 0.44).all() and (table["fine_aggregate"] >= 791).all()


def test_a_fixed_ratio_is_met(design):
    table = design(required=40, fixed={"water_binder_ratio": 0.45})
    assert table["water_binder_ratio"][0] == pytest.approx(0.45, abs=0.003)


def test_k_values_count_additions_up_to_their_caps_and_the_uk_counts_them_all(design):
    mix = design(exposure="XS3", specimen="cylinder").iloc[0]
    counted = (
        mix.cement + 0.6 * min(mix.slag, mix.cement) + 0.4 * min(mix.fly_ash, 0.33 * mix.cement)
    )
    assert counted >= 340 and mix.water / counted <= 0.45
    full = design(exposure="XS3", specimen="cylinder", additions="full").iloc[0]
    assert full.cement + full.slag + full.fly_ash >= 340
    assert full.co2_kg_m3 < mix.co2_kg_m3 - 10


@pytest.mark.parametrize(("specimen", "figure"), [("cube", 55), ("cylinder", 45), (None, 55)])
def test_a_class_has_the_margin_that_conforms_on_the_right_specimen(design, specimen, figure):
    table = design(strength_class="C45/55", specimen=specimen, probability=0.5)
    groups = np.random.default_rng(0).normal(table["mean_mpa"][0], 3, (20_000, 15)).mean(axis=1)
    assert 0.005 < (groups < figure + 1.48 * 3).mean() <= 0.05


def test_entrained_air_takes_room_and_strength(design, law, volume):
    table = design(exposure="F3")
    binder = table["cement"] + table["slag"] + table["fly_ash"]
    assert volume(table, air_pct=6) == pytest.approx(1, abs=5e-4)
    assert table["mean_mpa"][0] < 0.85 * law().mean(table)[0]
    assert ((table["slag"] + table["fly_ash"]) / binder <= 0.5).all()
    assert (table["water"] / binder <= 0.4).all()


def test_a_slump_range_sets_the_water_and_shares_the_probability(design, law):
    table = design(required=45, slump=(120, 180))
    assert 125 < 3 * (table["water"][0] - 135) < 175
    assert 0.9 <= table["p_meets"][0] < stats.norm.sf(45, law().mean(table)[0], 3)


def test_a_target_slump_sets_the_water_and_leaves_the_probability_to_strength(design, law):
    table = design(required=45, slump=150)
    assert 140 <= table["expected_slump_mm"][0] <= 160
    assert 3 * (table["water"][0] - 135) == pytest.approx(140, abs=8)
    assert table["p_meets"][0] == pytest.approx(stats.norm.sf(45, law().mean(table)[0], 3))


def test_a_range_too_narrow_to_promise_is_aimed_at_if_an_admixture_can_trim_it(lab_table, law):
    dosed = lab_table.assign(superplasticiser=1 + lab_table["cement"] % 3)
    found = curecast.design_mixes(dosed, model=law(), n=1, required=45, slump=(140, 152))
    assert 143 <= found.table["expected_slump_mm"][0] <= 149
    assert any("No recipe is sure enough of slump 140 to 152 mm" in note for note in found.notes)


def test_a_role_in_the_materials_file_reaches_the_model(lab_table):
    named = lab_table.head(20).rename(columns={"slag": "Argicem (kg/m3)"}).assign(age_days=28)
    own = pd.DataFrame([["Argicem", "addition", 2.9, 0.2]], columns=["name", "role", "sg", "co2"])
    by_file, by_column = (
        curecast.design_mixes(register, materials=own, required=25, n=1).table
        for register in (
            curecast.read(named, columns={"Argicem (kg/m3)": f"{role}:argicem"})
            for role in ("other", "addition")
        )
    )
    pd.testing.assert_frame_equal(by_file, by_column)


def test_alternatives_are_each_best_at_something_and_differ(design, law, prices):
    table = design(required=50, materials=prices, baseline="L0", n=5).set_index("choice")
    assert table.index[0] == "least carbon" and table["co2_kg_m3"].idxmin() == "least carbon"
    assert table["cost"].idxmin() == "least cost"
    assert pdist(table[["cement", "slag", "fly_ash", "water"]]).min() >= 22
    assert (table["p_meets"] >= 0.9).all()


def test_the_earliest_strength_and_the_nearest_mix_are_offered(design, lab, law):
    richest = lab.batches.loc[lab.batches["cement"].idxmax()]
    table = design(required=50, baseline=richest["batch"], n=3).set_index("choice")
    paste = ["cement", "slag", "fly_ash", "water"]
    distance = ((table[paste] - richest[paste].astype(float)) ** 2).sum(axis=1)
    assert distance.idxmin() == "nearest to today's mix"
    early, least = table.loc["earliest strength"], table.loc["least carbon"]
    assert early.forecast_mean_7d_mpa > least.forecast_mean_7d_mpa + 2
    assert early.co2_kg_m3 <= 1.25 * least.co2_kg_m3


def test_the_cheapest_is_not_the_least_carbon(design, prices):
    green, cheap = (
        design(required=50, materials=prices, minimise=aim).iloc[0] for aim in ("carbon", "cost")
    )
    assert cheap.cost == pytest.approx(cheap[RECIPE] @ prices["price_per_tonne"].to_numpy() / 1000)
    assert cheap.cost < green.cost and green.co2_kg_m3 < cheap.co2_kg_m3
    with pytest.raises(curecast.InputError, match="price_per_tonne for slag"):
        design(required=50, materials=prices.drop(index=1), minimise="cost")


def test_the_saving_is_against_the_leanest_tested_mix_that_passes(design, lab, law):
    tested = lab.batches.set_index("batch")
    carbon = tested[RECIPE] @ CARBON
    passing = carbon[stats.norm.sf(50, law().mean(tested), 3) >= 0.9]
    mix = design(required=50).iloc[0]
    assert mix.baseline == passing.idxmin()
    assert mix.saving_co2_kg_m3 == pytest.approx(passing.min() - mix.co2_kg_m3)
    mix = design(required=50, baseline="l7").iloc[0]
    assert mix.saving_pct == pytest.approx(100 * (1 - mix.co2_kg_m3 / carbon["L7"]))
    with pytest.raises(curecast.InputError, match="No mix code or batch 'X'"):
        design(required=50, baseline="X")


def test_an_optimum_at_the_edge_of_the_data_says_so(lab, law):
    found = curecast.design_mixes(lab, model=law(), required=20, n=1)
    assert "least cement" in found.table["edge"][0]
    assert any("edge of the tested range" in note for note in found.notes)


def test_no_recipe_has_a_trace_of_a_material(design, prices):
    table = design(required=50, n=4, minimise="cost", materials=prices)
    assert (table["slag"] == 0).any() and not table["slag"].between(0.01, 1.9).any()


def test_us_recipes_are_whole_pounds(design):
    pounds = design(required=6000, units="us")[[f"{m}_lb_yd3" for m in RECIPE]].to_numpy()
    assert pounds == pytest.approx(pounds.round(), abs=1e-3)


def test_the_front_rises_matches_single_designs_and_draws(design, prices):
    front = design(pareto=True, required=50, materials=prices)
    least = front.groupby("required_mpa")["co2_kg_m3"].min()
    assert len(least) >= 6 and least.is_monotonic_increasing
    assert least[50] == pytest.approx(design(required=50)["co2_kg_m3"][0], rel=0.01)
    assert (front["p_meets"] >= 0.9).all()
    at_50 = front[front["required_mpa"] == 50].sort_values("co2_kg_m3")
    assert len(at_50) > 1 and at_50["cost"].is_monotonic_decreasing
    picture = rendering.svg(pareto_chart(front, "us"))
    assert "Least cost" in picture and "psi" in picture


def test_with_the_fitted_model_the_true_strength_keeps_the_promise(design, lab_model, law):
    table = design(required=50, model=lab_model, n=3)
    assert (stats.norm.sf(50, law().mean(table), 1) >= 0.85).all()
    forecast = lab_model.forecast(table[["batch", *RECIPE]], ages=[28])
    for column in ("mean_mpa", "lower_mpa"):
        assert table[column].to_numpy() == pytest.approx(forecast[column], abs=0.05)


@pytest.mark.parametrize(
    ("grade", "taken", "other"), [("4500 psi", "cylinder", "cube"), ("C30/37", "cube", "cylinder")]
)
def test_the_note_names_the_specimen_that_the_class_is_held_to(
    design, lab, law, grade, taken, other
):
    found = curecast.design_mixes(lab, model=law(), n=1, strength_class=grade)
    assert found.table.equals(design(strength_class=grade, specimen=taken))
    (note,) = (note for note in found.notes if "names no specimen" in note)
    assert f"as of {taken}s" in note and other in note


def test_no_row_is_cheaper_than_the_one_called_least_cost(design, lab_model, prices):
    alike = prices.assign(price_per_tonne=[110, 60, 40, 0, 18, 22])
    table = design(model=lab_model, required=50, materials=alike, n=5)
    assert "least cost" in table["choice"][table["cost"].idxmin()]
