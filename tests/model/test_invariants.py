"""What must hold of every forecast of the default model."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import curecast
from curecast.register import bundled

RESULT = ["age_days", "strength_mpa"]
FIGURES = ["mean_mpa", "lower_mpa", "upper_mpa"]


@pytest.fixture(scope="module")
def yeh_model(yeh):
    return curecast.fit(yeh, prior_excludes="yeh")


@pytest.fixture(scope="module")
def hundred(yeh):
    """About a hundred of Yeh's results, and other batches to forecast."""
    register = yeh.select(np.arange(0, len(yeh), 10))
    return register.to_frame(), recipes(yeh.select(np.arange(5, len(yeh), 10)))


def recipes(register):
    return register.batches[["batch", *register.materials]]


def width(table):
    return (table["upper_mpa"] - table["lower_mpa"]).to_numpy()


@given(
    cement=st.floats(20, 900),
    slag=st.floats(0, 500),
    fly_ash=st.floats(0, 300),
    water=st.floats(90, 320),
    early=st.none() | st.tuples(st.floats(0.5, 90), st.floats(0.1, 120)),
    ages=st.lists(st.floats(0.05, 5000), min_size=2, max_size=8, unique=True),
)
def test_the_mean_is_positive_and_never_falls_with_age(
    yeh_model, cement, slag, fly_ash, water, early, ages
):
    batch = {"cement": cement, "slag": slag, "fly_ash": fly_ash, "water": water}
    batch |= {
        "fine_aggregate": 780,
        "coarse_aggregate": 1000,
        **dict(zip(RESULT, early or (), strict=False)),
    }
    table = yeh_model.forecast(pd.DataFrame([batch]), sorted(ages))
    assert (np.diff(table["mean_mpa"]) >= -1e-9).all()
    assert (table["lower_mpa"] >= 0).all()
    assert (table["lower_mpa"] < table["mean_mpa"]).all()
    assert (table["mean_mpa"] < table["upper_mpa"]).all()


def test_a_forecast_does_not_depend_on_what_else_is_asked(yeh, yeh_model):
    batches = yeh.as_known(fresh=True, up_to_days=7)
    among = yeh_model.forecast(batches, [2, 40, 400]).query("age_days == 40")
    alone = yeh_model.forecast(batches.select(np.array([17])), [40])
    among = among[among["batch"] == alone["batch"].item()]
    assert alone[FIGURES].to_numpy() == pytest.approx(among[FIGURES].to_numpy())


@pytest.mark.parametrize("extra_water", [10, 25])
@pytest.mark.parametrize("lab", ["cambridge", "yeh"])
def test_more_water_lowers_strength(request, lab, extra_water):
    model, mixes = request.getfixturevalue(f"{lab}_model"), recipes(request.getfixturevalue(lab))
    wetter = mixes.assign(water=mixes["water"] + extra_water)
    assert (model.forecast(wetter, 28)["mean_mpa"] < model.forecast(mixes, 28)["mean_mpa"]).all()


def powers_lab(count, seed):
    """Trial mixes that follow Powers' gel-space ratio, which is not the model's law."""
    rng = np.random.default_rng(seed)
    cement, water = rng.uniform(260, 450, count), rng.uniform(150, 205, count)
    ash = rng.choice([0, 60, 110], count)
    stone = 2.65 * (985 - water - cement / 3.15 - ash / 2.3)
    mixes = pd.DataFrame({"cement": cement, "fly_ash": ash, "water": water})
    mixes = mixes.assign(fine_aggregate=0.43 * stone, coarse_aggregate=0.57 * stone).round()
    mixes["batch"] = [f"T{n}" for n in range(count)]
    level, tests = rng.uniform(100, 170) * rng.normal(1, 0.06, count), []
    for age, hydrated, reacted in ((7, 0.62, 0.1), (28, 0.76, 0.4)):
        gel = hydrated * (cement + reacted * ash)
        strength = level * (0.68 * gel / (0.32 * gel + water)) ** 3 * rng.normal(1, 0.03, count)
        tests.append(mixes.assign(age_days=age, strength_mpa=strength))
    return mixes, pd.concat(tests)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("count", [4, 12, 40])
def test_more_water_lowers_strength_in_labs_of_another_law(count, seed):
    model = curecast.fit(powers_lab(count, seed)[1])
    mixes = powers_lab(30, seed + 100)[0]
    before, after = (
        model.forecast(mixes.assign(water=mixes["water"] + extra), [7, 28])["mean_mpa"]
        for extra in (0, 10)
    )
    assert (after < before).all()


@pytest.mark.parametrize("named", [True, False])
def test_pasting_the_rows_twice_does_not_narrow_the_range(hundred, named):
    table, new = hundred
    table = table if named else table.drop(columns="batch")
    once, twice = (curecast.fit(pd.concat([table] * n)).forecast(new) for n in (1, 2))
    assert width(twice) == pytest.approx(width(once))


@pytest.mark.parametrize("row", [3, 30, 71])
@pytest.mark.parametrize("factor", [10, 0.1])
def test_a_tenfold_typo_barely_moves_other_forecasts_and_is_reported(hundred, row, factor):
    table, new = hundred
    typo = table.copy()
    typo.loc[row, "strength_mpa"] *= factor
    clean, model = curecast.fit(table.drop(index=row)), curecast.fit(typo)
    moved = model.forecast(new)["mean_mpa"] - clean.forecast(new)["mean_mpa"]
    assert np.sqrt((moved**2).mean()) < 0.5
    assert any(
        f"batch {table['batch'][row]} at {table['age_days'][row]:g} " in n for n in model.notes
    )


def test_row_and_column_order_do_not_matter(producer_table, producer_model):
    shuffled = producer_table.sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=2)
    ours, theirs = (
        model.forecast(table, 28).sort_values("batch")[FIGURES].to_numpy()
        for model, table in ((producer_model, producer_table), (curecast.fit(shuffled), shuffled))
    )
    assert ours == pytest.approx(theirs, rel=1e-6)


def test_each_test_narrows_the_range(cambridge_model):
    unseen = bundled.cambridge(("A", "B"))
    stages = (
        unseen.as_known(fresh=False),
        unseen.as_known(fresh=True),
        unseen.as_known(fresh=True, up_to_days=28),
    )
    recipe, fresh, early = (width(cambridge_model.forecast(stage, 56)) for stage in stages)
    assert (early < fresh).all()
    assert (fresh < recipe).all()


@pytest.mark.parametrize(
    "material", ["silica_fume", "volcanic_ash", "steel_fibre", "retarder", "admixture_zorbite"]
)
def test_a_material_never_seen_widens_the_range(cambridge, cambridge_model, material):
    mixes = recipes(cambridge)
    usual, novel = (
        cambridge_model.forecast(table) for table in (mixes, mixes.assign(**{material: 20.0}))
    )
    assert (width(novel) > 1.05 * width(usual)).all()


def test_a_very_low_early_result_is_believed_even_if_the_fit_doubted_it(producer_table):
    table = producer_table.copy()
    tested = table.dropna(subset="strength_mpa")
    row = tested[~tested["batch"].duplicated(keep=False)].index[0]
    table.loc[row, "strength_mpa"] *= 0.4
    own = table.loc[[row]]
    model = curecast.fit(table)
    assert model.notes
    expected = model.forecast(own.drop(columns=RESULT), 28)["mean_mpa"].item()
    assert model.forecast(own, 28)["mean_mpa"].item() < 0.75 * expected


def test_results_that_all_agree_still_leave_a_range():
    table = pd.DataFrame(
        {"batch": range(30), "mix_code": "A", "age_days": 28, "strength_mpa": 40.0}
    )
    assert 0.5 < width(curecast.fit(table).forecast(table.drop(columns=RESULT).head(1))).item() < 4


def test_a_batch_may_have_200_results_and_no_more(cambridge, cambridge_model):
    def logged(count):
        ages = np.arange(1.0, count + 1)
        return pd.DataFrame({"batch": "L", "age_days": ages, "strength_mpa": 20 * ages**0.1})

    model = curecast.fit(pd.concat([cambridge.to_frame(), logged(200)]))
    assert model.forecast(logged(200), 210)["mean_mpa"].item() == pytest.approx(34.1, abs=1)
    with pytest.raises(curecast.InputError, match="201 results"):
        cambridge_model.forecast(logged(201))
