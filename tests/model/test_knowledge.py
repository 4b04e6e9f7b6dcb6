"""What the default model knows before it has learned it, and what it may not learn."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import curecast

RECIPE = {"cement": 340.0, "water": 175.0, "fine_aggregate": 800.0, "coarse_aggregate": 1050.0}
RESULT = ["age_days", "strength_mpa"]


def plant(count=40, seed=0, factor=1.0, **columns):
    """One mix of 42 MPa, with three quarters of it at 7 days. `factor` scales each batch."""
    rng = np.random.default_rng(seed)
    batches = pd.DataFrame({"batch": [f"B{n}" for n in range(count)], "mix_code": "A", **columns})
    level = 42 * factor * rng.normal(1, 0.04, count)
    return pd.concat(
        batches.assign(age_days=age, strength_mpa=share * level * rng.normal(1, 0.02, count))
        for age, share in ((7, 0.75), (28, 1))
    )


def means(model, ages=28, **columns):
    table = pd.DataFrame(columns, index=None if list in map(type, columns.values()) else [0])
    batches = curecast.read(table.assign(batch=[f"N{n}" for n in range(len(table))]))
    return model.forecaster.predict(batches, np.atleast_1d(ages).astype(float)).mean.squeeze()


@pytest.fixture(scope="module")
def prior():
    return curecast.fit()


def test_with_no_data_a_recipe_gives_a_textbook_strength_and_says_whose(prior):
    table = prior.forecast(pd.DataFrame([RECIPE]))
    assert 33 < table["mean_mpa"].item() < 50
    assert table["outside"].item() == ""
    assert [note.kind for note in prior.notes] == ["prior"]
    assert not curecast.fit(plant()).notes


@pytest.mark.parametrize("strength", [15.0, 27.5, 50.0])
def test_with_no_data_a_7_day_result_is_about_three_quarters_of_the_28_day_one(prior, strength):
    assert 0.64 < strength / means(prior, age_days=7, strength_mpa=strength) < 0.86


@pytest.mark.parametrize("count", [1, 2])
def test_one_or_two_batches_outweigh_the_prior(count):
    model = curecast.fit(plant(count, factor=0.6, **RECIPE))
    assert means(model, mix_code="A", **RECIPE) == pytest.approx(25, rel=0.12)
    assert "other labs" in model.notes[0]


def test_a_slow_cement_is_far_weaker_at_two_days(prior):
    types = ["CEM I 52.5N", "CEM II/A-LL 42.5N", "CEM III/B 32.5N"]
    early, late = means(prior, [2, 28], cement_type=types, **RECIPE).T
    assert (np.diff(late) < 0).all()
    # Eurocode 2 gives 0.58 and 0.50, and 0.35 or less for a slow cement.
    assert early / late == pytest.approx([0.56, 0.49, 0.27], abs=0.09)


def test_naming_the_usual_cement_does_not_strengthen_it():
    model = curecast.fit(plant(**RECIPE))
    blank, named = means(model, mix_code="A", cement_type=["", "CEM I 42.5N"], **RECIPE)
    assert named == pytest.approx(blank, rel=0.03)


@pytest.mark.parametrize("usual", [2.0, 5.5])
def test_each_extra_per_cent_of_air_costs_about_five_of_strength(usual):
    air = np.random.default_rng(1).normal(usual, 0.2, 40).round(1)
    same, more = means(curecast.fit(plant(air_pct=air)), mix_code="A", air_pct=[usual, usual + 4])
    assert more / same == pytest.approx(0.95**4, abs=0.05)


def test_strength_follows_a_mill_certificate_that_never_varied():
    model = curecast.fit(plant(cement_strength_mpa=55.0))
    same, weak = means(model, mix_code="A", cement_strength_mpa=[55.0, 49.5])
    assert weak / same == pytest.approx(0.9, abs=0.02)


def test_a_lab_that_reads_low_lowers_its_tests_and_not_the_concrete():
    labs = np.where(np.arange(80) % 8 == 0, "Outside", "Own")
    model = curecast.fit(plant(80, factor=np.where(labs == "Own", 1, 0.87), test_lab=labs))
    own, outside, blank = means(model, mix_code="A", test_lab=["Own", "Outside", ""])
    assert [own, outside] == pytest.approx([42, 36.5], abs=1.2)
    assert blank == pytest.approx(own, abs=1)


def test_one_specimen_counts_for_less_than_three():
    model, register = curecast.fit(plant()), curecast.read(plant(1).head(1).assign(batch="N"))

    def fall(count):
        specimens = pd.concat([register.specimens.assign(strength_mpa=28.0)] * count)
        return 42 - model.forecast(replace(register, specimens=specimens), 28)["mean_mpa"].item()

    assert 0 < fall(1) < 0.97 * fall(3)


@pytest.mark.parametrize("known_by", [{"mix_code": "A"}, {"cement": 340.0}])
@pytest.mark.parametrize("learned", [True, False])
def test_the_class_asked_of_a_mix_with_a_history_does_not_move_it(known_by, learned):
    history = plant(3).drop(columns="mix_code").assign(strength_class="C25/30", **known_by)

    def forecast(grade):
        pour = history.head(1).assign(batch="P", strength_class=grade)
        model = curecast.fit(pd.concat([history, pour]) if learned else history)
        return model.forecast(pour, 28)["mean_mpa"].item()

    assert forecast("C50/60") == pytest.approx(forecast("C25/30"))


@settings(max_examples=15)
@given(
    age=st.sampled_from([1, 3, 14, 21]),
    shares=st.tuples(st.floats(0.05, 1.5), st.floats(0.05, 1.5)),
    with_seven_days=st.booleans(),
    count=st.sampled_from([0, 2, 12]),
)
def test_a_lower_result_never_gives_a_higher_forecast(age, shares, with_seven_days, count):
    def forecast(share):
        results = {age: share * 42 * np.exp(0.29 * (1 - (28 / age) ** 0.5))}
        results |= {7: 31.0} if with_seven_days else {}
        pour = pd.DataFrame(results.items(), columns=RESULT).assign(batch="P", mix_code="A")
        model = curecast.fit(pd.concat([plant(count), pour]))
        return model.forecaster.predict(curecast.read(pour), np.array([28.0, 56.0])).mean

    assert (forecast(min(shares)) <= forecast(max(shares)) + 1e-6).all()


@pytest.mark.parametrize("max_exact", [2000, 0])
def test_a_pending_batch_is_forecast_as_if_it_had_not_been_learned_from(max_exact, monkeypatch):
    monkeypatch.setattr("curecast.model.default.fitting.MAX_EXACT_ROWS", max_exact)
    pour = plant(1).head(1).assign(batch="P", age_days=14, strength_mpa=20.0)
    inside, outside = (
        curecast.fit(table).forecaster for table in (pd.concat([plant(), pour]), plant())
    )
    shown, ages = curecast.read(pour), np.array([14.0, 28.0])
    for batch, method in ((shown, inside), (shown.as_known(fresh=True), inside.held_out())):
        assert method.predict(batch, ages).mean == pytest.approx(
            outside.predict(batch, ages).mean, rel=0.01
        )
    assert inside.predict(shown, ages).mean[0, 1] < 30


def test_foam_and_activators_bring_their_own_beliefs():
    def mixes(strengths, **columns):
        return pd.DataFrame(columns).assign(age_days=28, strength_mpa=strengths)

    cement = np.array([250.0, 330, 420, 500])
    foamed = {"cement": cement, "water": 0.45 * cement, "fine_aggregate": 1.5 * cement}
    table = mixes(8 * (cement / 500) ** 2.3, **foamed, admixture_foam=0.4)
    found = curecast.fit(table.iloc[[0, 1, 3]]).forecast(table.iloc[[2]].drop(columns=RESULT))
    assert found["mean_mpa"].item() == pytest.approx(table["strength_mpa"][2], rel=0.1)
    assert 1 < found["lower_mpa"].item() < found["upper_mpa"].item() < 2 * table["strength_mpa"][2]

    activated = {"fly_ash": [380.0, 400, 420], "other_alkaline_solution": 180.0}
    table = mixes([33.0, 35, 37], **activated, fine_aggregate=650.0, coarse_aggregate=1200.0)
    young, old = means(curecast.fit(table), [7, 28], **table.drop(columns=RESULT).iloc[1])
    assert old == pytest.approx(35, abs=1.5)
    assert 0.4 < young / old < 0.8


def test_with_no_data_cements_rank_by_their_class_stated_or_not(prior):
    ranked = means(prior, cement_type=["OPC 33", "PPC", "OPC", "CEM I 52.5N"], **RECIPE)
    assert (np.diff(ranked) > 0).all()


def test_a_foamed_batch_is_weak_to_a_model_of_ordinary_concrete(prior):
    mortar = {"cement": 350.0, "water": 175.0, "fine_aggregate": 525.0}
    assert means(prior, **mortar, fresh_density=1050.0) < 8
    assert means(prior, **mortar, admixture_foam=0.5) < 8


def test_a_factor_is_known_whatever_its_case_and_spacing():
    labs = np.tile(["Lab A", "Lab B"], 20)
    model = curecast.fit(plant(factor=np.where(labs == "Lab A", 1, 0.85), test_lab=labs))
    spelt = (means(model, mix_code="A", test_lab=name) for name in ("Lab B", "labb"))
    assert next(spelt) == pytest.approx(next(spelt))


GEOPOLYMER = {
    "fly_ash": 320.0,
    "slag": 80.0,
    "other_sodium_silicate": 120.0,
    "other_naoh_solution": 50.0,
    "fine_aggregate": 650.0,
    "coarse_aggregate": 1200.0,
}


@pytest.mark.parametrize("register", [None, plant(**RECIPE)], ids=["nothing", "portland"])
def test_a_first_geopolymer_gets_a_wide_range_and_leaves_other_batches_alone(register):
    model = curecast.fit(register)
    both = pd.DataFrame([GEOPOLYMER, RECIPE]).fillna(0).assign(batch=["G", "P"])
    table = model.forecast(both, 28).set_index("batch")
    assert table.loc["G", "lower_mpa"] < 25 < table.loc["G", "mean_mpa"] < 55
    assert table.loc["G", "upper_mpa"] > 50
    alone = model.forecast(pd.DataFrame([RECIPE]), 28)
    assert table.loc["P", "mean_mpa"] == pytest.approx(alone["mean_mpa"][0])


def test_air_far_from_any_in_training_is_flagged():
    model = curecast.fit(plant(air_pct=np.linspace(1.5, 2.5, 40)))
    pours = pd.DataFrame({"batch": ["a", "b", "c"], "mix_code": "A", "air_pct": [3, 8, None]})
    outside = model.forecast(pours, 28).set_index("batch")["outside"]
    assert outside.to_dict() == {"a": "", "b": "air 8%; trained on 1.5 to 2.5", "c": ""}


def test_naming_a_cement_never_lifts_a_plant_that_never_named_its_own():
    types = ["CEM I 42.5N", "CEM I 52.5R", "CEM III/B 32.5N"]
    pours = pd.DataFrame({"batch": ["a", "b", "c"], "mix_code": "A", "cement_type": types})
    found = curecast.fit(plant(**RECIPE)).forecast(pours.assign(**RECIPE), [7, 28])
    ordinary, strong, weak = found.pivot(index="batch", columns="age_days")["mean_mpa"].to_numpy()
    assert strong == pytest.approx(ordinary, rel=0.02) and strong[1] < 42 * 1.04
    assert (weak < 0.9 * ordinary).all()


def test_naming_a_geopolymers_precursor_does_not_make_it_gain_faster():
    def gain(precursor):
        mix = {precursor: 400, "other_alkaline_solution": 180, "fine_aggregate": 650}
        batch = curecast.read(pd.DataFrame([mix | {"coarse_aggregate": 1150}]))
        early, late = curecast.fit().forecaster.predict(batch, np.array([7.0, 28.0])).mean[0]
        return late / early

    assert gain("fly_ash") == pytest.approx(gain("addition_precursor"), rel=0.03)
