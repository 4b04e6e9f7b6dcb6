"""The scikit-learn wrapper."""

import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import curecast
from curecast import InputError, StrengthRegressor
from curecast.register.bundled import yeh_table


@pytest.fixture
def data():
    x = yeh_table().query("slag > 0 and fly_ash > 0").head(90).reset_index(drop=True)
    return x, x.pop("strength_mpa")


@parametrize_with_checks([StrengthRegressor(), StrengthRegressor("matern-gp")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", ["default", "matern-gp"])
def test_cross_validation_by_mix(method, data):
    model = StrengthRegressor(method, prior_excludes="yeh")
    scores = cross_val_score(model, *data, groups=model.mixes(data[0]), cv=GroupKFold(3))
    assert scores.mean() > 0.4


def test_a_grid_search_reaches_a_methods_options(data):
    grid = {"options": [{"select": "fit"}, {"select": "held-out"}]}
    search = GridSearchCV(
        StrengthRegressor("matern-gp"), grid, cv=GroupKFold(2), error_score="raise"
    )
    search.fit(*data, groups=search.estimator.mixes(data[0]))
    assert search.best_estimator_.options in grid["options"]


def test_it_agrees_with_the_plain_interface(cambridge):
    table = cambridge.to_frame()
    x, y = table.drop(columns="strength_mpa"), table["strength_mpa"]
    mean, sd = StrengthRegressor("matern-gp").fit(x, y).predict(x.head(3), return_std=True)
    plain = curecast.fit(cambridge, "matern-gp").forecast(cambridge, 28).head(3)
    np.testing.assert_allclose([mean, sd], plain[["mean_mpa", "sd_mpa"]].T, rtol=1e-6)


def test_other_headers_and_a_named_array_give_the_same(data):
    x, y = data
    expected = StrengthRegressor("matern-gp").fit(x, y).predict(x)
    theirs = x.rename(columns={"slag": "GGBS (kg/m3)", "age_days": "Age (day)"})
    np.testing.assert_allclose(
        StrengthRegressor("matern-gp").fit(theirs, y).predict(theirs), expected
    )
    named = StrengthRegressor("matern-gp", columns=list(x)).fit(x.to_numpy(), y)
    np.testing.assert_allclose(named.predict(x.to_numpy()), expected)


def test_the_answer_among_the_inputs_is_refused(data):
    x, y = data
    for leak in ("strength_mpa", "28 day strength (MPa)"):
        with pytest.raises(InputError, match="strength"):
            StrengthRegressor().fit(x.assign(**{leak: y}), y)


def test_the_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    found = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "compare_methods.py"))
    assert (found["scores"]["by mix"] > found["scores"]["by row"]).all()
    assert (tmp_path / "cambridge.png").exists()


def test_a_model_that_has_forecast_can_be_pickled(data):
    x, y = data
    model = StrengthRegressor().fit(x, y)
    expected = model.predict(x)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(x), expected)


def test_strengths_in_psi_are_refused(data):
    x, y = data
    with pytest.raises(InputError, match="not psi"):
        StrengthRegressor().fit(x, 145 * y)


def test_ages_in_hours_give_what_days_do(data):
    x, y = data
    hours = x.drop(columns="age_days").assign(**{"Age (hours)": 24 * x["age_days"]})
    expected = StrengthRegressor().fit(x, y).predict(x)
    np.testing.assert_allclose(StrengthRegressor().fit(hours, y).predict(hours), expected)


@pytest.mark.parametrize("name", [None, "", "1"])
def test_a_blank_or_reused_batch_name_does_not_merge_recipes(name, data):
    x, y = data
    by_recipe = x.groupby(list(x.columns.drop("age_days"))).ngroup()
    clean, typed = x.assign(batch=by_recipe) if name else x, x.assign(batch=name)
    expected = StrengthRegressor().fit(clean, y).predict(clean)
    np.testing.assert_allclose(StrengthRegressor().fit(typed, y).predict(typed), expected)


def test_a_batchs_later_rows_need_not_repeat_its_recipe():
    x = pd.DataFrame({"batch": [1, 1, 2, 2], "cement": [300, None, 400, None], "water": 180})
    model = StrengthRegressor().fit(x.assign(age_days=[7, 28] * 2), [22, 31, 35, 47])
    assert model.model_.register.numbers("cement").tolist() == [300, 400]
