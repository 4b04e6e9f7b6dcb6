import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import pdist

import curecast
from curecast.design import trials
from curecast.design.brief import fitted, pose
from curecast.design.plant import Plant
from curecast.design.requirements import MixRequirements
from curecast.design.workability import SlumpRule

PASTE = ["cement", "slag", "fly_ash", "water"]
RECIPE = [*PASTE, "fine_aggregate", "coarse_aggregate"]


def test_the_first_choice_has_the_greatest_expected_saving(lab, law):
    plant, model = Plant.of(lab, {}), law(scatter=3, doubt=4)
    problem = fitted(pose(MixRequirements.of(required=50), plant), model)
    success = stats.norm.sf(50 + 3 * stats.norm.ppf(0.9), model.mean(lab.batches), 4)
    saving = success * (300 - plant.carbon(plant.recipes_in(lab)))
    chosen = trials.choose(problem, lab.as_known(fresh=False), 300, 1)
    assert chosen[0].tolist() == [saving.argmax()]


def test_trials_are_different_allowed_and_leaner_than_the_best_so_far(lab, law, design, volume):
    options = {"required": 50, "model": law(doubt=4), "bounds": {"slag": (None, 150)}}
    table = curecast.suggest_trials(lab, mixer_litres=40, **options).table
    best = design(**options | {"model": law()}).iloc[0]
    assert len(table) == 6 and pdist(table[PASTE]).min() > 8
    assert (table["slag"] <= 150).all() and volume(table) == pytest.approx(1, abs=5e-4)
    assert (table["co2_kg_m3"] < best.co2_kg_m3 + best.saving_co2_kg_m3).all()
    assert table["weigh_cement_kg"].to_numpy() == pytest.approx(table["cement"] * 0.04)


def test_a_batch_still_curing_is_not_proposed_again(lab_table, law):
    options = {"required": 50, "model": law(scatter=1, doubt=4), "n": 1}
    first = curecast.suggest_trials(lab_table, **options).table
    later = curecast.suggest_trials(pd.concat([lab_table, first[["batch", *RECIPE]]]), **options)
    assert np.linalg.norm(later.table[PASTE] - first[PASTE]) > 15
    assert later.table["batch"][0] == "T2"
    assert "Allowed for 1 batch still curing." in later.notes


def test_a_poor_early_result_turns_the_next_trials_richer(lab_table):
    few = lab_table[lab_table.index % 60 < 8]
    lean = curecast.suggest_trials(few, required=45, n=2).table

    def next_carbon(early_mpa):
        curing = lean[["batch", *RECIPE]].assign(age_days=7, strength_mpa=early_mpa)
        table = curecast.suggest_trials(pd.concat([few, curing]), required=45, n=3).table
        return table["co2_kg_m3"].mean()

    assert next_carbon(12) > next_carbon(32)


def test_a_new_material_is_spread_over_its_range(lab, law):
    bounds = {"calcined_clay": (20, 140)}
    table = curecast.suggest_trials(lab, model=law(), required=40, bounds=bounds).table
    doses = np.sort(table["calcined_clay"])
    assert 20 <= doses[0] < 45 and 110 < doses[-1] <= 140 and np.diff(doses).max() < 45


def test_a_lab_with_no_results_gets_plain_ranges_and_its_own_bounds_win():
    own = pd.DataFrame([{"material": "biochar", "role": "addition", "density": 1.5, "co2": -2}])
    table = curecast.suggest_trials(None, materials=own, bounds={"w/b": (0.3, 0.35)}, n=8).table
    share = (table["biochar"] / (table["biochar"] + table["cement"]))[1:]
    assert (table["choice"][0], table["biochar"][0]) == ("control", 0)
    assert len(table) == 8 and share.between(0.05, 0.4).all() and np.ptp(share) > 0.2
    assert table["water_binder_ratio"].between(0.3, 0.35).all()
    assert table["volume_m3"].to_numpy() == pytest.approx(1, abs=5e-4)
    with pytest.raises(curecast.InputError, match="biochar"):
        curecast.suggest_trials(None, new=["biochar"])


@pytest.mark.parametrize(("units", "required"), [("si", 45), ("us", 6500)])
def test_suggested_rows_read_back_as_pending_batches(run, lab_csv, lab, volume, units, required):
    done = run(
        "suggest",
        lab_csv,
        "--required",
        required,
        "--mixer",
        2,
        "--units",
        units,
        "--format",
        "csv",
    )
    assert done.code == 0, done.err
    rows = pd.read_csv(io.StringIO(done.out))
    register = curecast.read(rows)
    assert dict(register.materials) == dict(lab.materials) and not register.covariates
    assert len(register) == 6 and register.pending().all()
    assert volume(register.batches) == pytest.approx(1, abs=1e-3)


def test_a_whole_table_of_suggestions_can_be_pasted_below_the_register(lab_table, lab, law):
    rows = curecast.suggest_trials(
        lab, model=law(doubt=4), required={7: 20, 28: 45}, slump="S3", mixer_litres=30
    ).table
    register = curecast.read(pd.concat([lab_table, rows]))
    assert register.pending().sum() == 6 and len(register.results) == len(lab.results)
    assert dict(register.materials) == dict(lab.materials) and not register.covariates
    assert np.isnan(register.numbers("slump_mm")[register.pending()]).all()
    pasted = register.batches[RECIPE].to_numpy()
    assert pasted == pytest.approx(np.vstack([lab.batches[RECIPE], rows[RECIPE]]), abs=1e-6)


@pytest.mark.parametrize(
    "layout",
    [
        {"OPC (lb/yd3)": "cement / 0.5932764", "GGBS (kg/m3)": "slag", "Water (L/m3)": "water"},
        {
            "Binder": "cement + slag",
            "GGBS %": "100 * slag / (cement + slag)",
            "w/b": "water / (cement + slag)",
        },
        {
            "Volume (m3)": "water * 0 + 6",
            "Cement (kg)": "6 * cement",
            "GGBS (kg)": "6 * slag",
            "Water (kg)": "6 * water",
        },
    ],
)
def test_pasted_rows_follow_the_registers_own_layout(run, lab_table, tmp_path, layout):
    late = lab_table[lab_table["age_days"] == 28].head(15)
    own = {"Ref": late["batch"], "28 day": late["strength_mpa"]}
    own |= {header: late.eval(formula) for header, formula in layout.items()}
    own |= {"Sand (kg/m3)": late["fine_aggregate"], "Gravel (kg/m3)": late["coarse_aggregate"]}
    pd.DataFrame(own).round(4).to_csv(tmp_path / "own.csv", index=False)
    options = ("suggest", "own.csv", "--required", 40, "-n", 3, "--format", "csv")
    plain, rows = pd.read_csv(io.StringIO(run(*options).out)), run(*options, "--paste").out
    with (tmp_path / "own.csv").open("a", encoding="utf-8") as register:
        register.write(rows.partition("\n")[2])
    added = curecast.read(tmp_path / "own.csv").batches.tail(3)
    recipe = [name for name in RECIPE if name != "fly_ash"]
    assert added["batch"].tolist() == ["T1", "T2", "T3"]
    assert added[recipe].to_numpy() == pytest.approx(plain[recipe].to_numpy(), abs=0.05)


def test_first_trials_have_forecasts_a_control_and_a_dose_that_follows_the_clay():
    asked = {"required": 42, "slump": "100:180", "bounds": ["rcpt=:1000"]}
    found = curecast.suggest_trials(None, new="calcined_clay", n=8, **asked)
    table = found.table
    assert table["choice"].tolist() == ["control", *["explore"] * 7]
    assert table["mean_mpa"].between(25, 70).all() and (table["superplasticiser"] > 0).all()
    assert table["expected_slump_mm"].between(90, 190).all()
    assert ((table["p_meets_strength"] > 0.5) == (table["mean_mpa"] > 42.5)).mean() > 0.8
    fluid = table["water"] + 8 * table["superplasticiser"]
    assert np.corrcoef(fluid, table["calcined_clay"])[0, 1] > 0.5
    assert any("Measure rcpt" in note for note in found.notes)


@pytest.mark.parametrize("mixes", [1, 3])
def test_a_few_mixes_with_slumps_lead_to_more(lab_table, mixes):
    few = lab_table[lab_table.index % 60 < mixes]
    table = curecast.suggest_trials(few, required=45, slump=140, n=3).table
    assert len(table) == 3 and table["mean_mpa"].notna().all()
    assert table["expected_slump_mm"].between(110, 170).all()


def test_measured_slumps_correct_the_rule_of_thumb(lab):
    rule = SlumpRule(lab.select(np.arange(8)), list(lab.materials))
    assert np.abs(rule.predict(lab).mean - 3 * (lab.numbers("water") - 135)).mean() < 15


def test_trials_stop_being_worth_it_once_the_best_mix_is_known(lab_table, law, design):
    def enough(register, doubt):
        found = curecast.suggest_trials(register, model=law(doubt=doubt), required=50, reach=0)
        return any(getattr(note, "kind", "") == "enough trials" for note in found.notes)

    best = design(required=50)[["batch", *RECIPE]].assign(age_days=28, strength_mpa=54)
    assert enough(pd.concat([lab_table, best]), 0.1) and not enough(lab_table, 4)


def test_a_new_admixture_is_tried_at_usual_doses(lab):
    table = curecast.suggest_trials(lab, new=["accelerator"]).table
    dose = table["accelerator"] / table[["cement", "slag", "fly_ash"]].sum(axis=1)
    assert len(table) == 6 and dose[0] == 0 and dose[1:].between(0.001, 0.02).all()


def test_with_no_requirement_trials_aim_at_the_median(lab, lab_table, law):
    median = round(lab_table.query("age_days == 28")["strength_mpa"].median())
    found = curecast.suggest_trials(lab, model=law(doubt=4))
    assert any(f"{median}.0 MPa at 28 days" in note for note in found.notes)
    assert found.table.equals(
        curecast.suggest_trials(lab, model=law(doubt=4), required=median).table
    )


def test_a_tested_recipe_is_not_proposed_again(lab_table, law):
    options = {"required": 50, "model": law(doubt=4), "reach": 0}
    first = curecast.suggest_trials(lab_table, **options).table
    made = pd.concat([lab_table, first[["batch", *RECIPE]].assign(age_days=28, strength_mpa=50)])
    assert curecast.suggest_trials(made, **options).table.merge(first, on=RECIPE).empty


@pytest.mark.parametrize(
    ("bounds", "least", "most"),
    [
        ("w/b=:0.5", 0.35, 0.5),
        ("w/b=:0.3", 0.25, 0.3),
        ("w/b=0.65:", 0.65, 0.75),
        ("w/c=:0.4", 0.26, 0.4),
        ("sand_ratio=:0.45", 0.35, 0.62),
    ],
)
def test_a_limit_with_one_end_leaves_first_trials_ordinary_at_the_other(bounds, least, most):
    table = curecast.suggest_trials(None, new="slag", required=40, bounds=[bounds], n=4).table
    assert table["water_binder_ratio"].between(least, most).all()
    sand = table["fine_aggregate"] / (table["fine_aggregate"] + table["coarse_aggregate"])
    assert sand.between(0.38, 0.48).all()
