"""The forest as arrays, the two layers, and the firefly search."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import curecast
from curecast.published import firefly_forest
from curecast.published.firefly_forest import CrossValidation, ForestSettings
from curecast.published.forest import grow, stream
from curecast.published.two_layer_forest import ForecastTask, Layers

RANDOM = np.random.default_rng(0)
X = RANDOM.random((60, 3))
Y = 40 * X[:, 0] + 10 * X[:, 1] + RANDOM.normal(size=60)
FOLDS = np.arange(60) % 3


def layers(table, x=X, trees=30):
    return Layers(x, table, np.zeros_like(table), 0, trees)


def tuned(**options):
    table = pd.DataFrame(100 + 300 * X, columns=["cement", "slag", "fly_ash"])
    table = table.assign(age_days=28, strength_mpa=20 + Y)
    return curecast.fit(table, "firefly-forest", **options).forecaster


def test_arrays_predict_as_scikit_learns_trees_do():
    forest, out_of_bag = grow(X, Y, 5, stream(1), leaf=2, max_features=2)
    random, new = stream(1), RANDOM.random((30, 3))
    for votes, left_out in zip(forest.value[list(forest.levels(new))[-1]], out_of_bag, strict=True):
        draws = np.bincount(random.randint(60, size=60), minlength=60)
        tree = DecisionTreeRegressor(min_samples_leaf=2, max_features=2, random_state=random)
        np.testing.assert_array_equal(votes, tree.fit(X, Y, draws).predict(new))
        np.testing.assert_array_equal(left_out, draws == 0)


@pytest.mark.parametrize(
    "damage",
    [
        lambda f: {"children": f.children + 1},
        lambda f: {"children": -f.children},
        lambda f: {"children": f.children.astype(float)},
        lambda f: {"roots": f.roots + 10**6},
        lambda f: {"roots": np.zeros(10**6, dtype=int)},
        lambda f: {"feature": f.feature - 1},
        lambda f: {"threshold": f.threshold[1:]},
        lambda f: {"value": f.value * np.nan},
        lambda f: {"depth": 10**12},
    ],
)
def test_tampered_arrays_are_refused(damage):
    forest = grow(X, Y, 3, stream(0))[0]
    with pytest.raises(ValueError, match="not a forest"):
        replace(forest, **damage(forest))


def test_a_cycle_in_the_tree_cannot_hang_a_forecast():
    forest = grow(X, Y, 1, stream(0))[0]
    looped = replace(forest, children=np.zeros_like(forest.children))
    np.testing.assert_array_equal(looped.predict(X)[0], forest.value[0])


def test_layer_two_learns_from_estimates_that_never_saw_their_row():
    table, changed = Y[:, None].copy(), Y[:, None].copy()
    changed[7] += 1000
    before, after = (layers(t).first(1)[1] for t in (table, changed))
    assert before[0, 7, 0] == pytest.approx(after[0, 7, 0], abs=3)
    seen = layers(changed)
    assert seen.estimate(seen.first(1)[0])[0, 7, 0] > 300


def test_a_measured_value_replaces_its_estimate_only_by_its_stage():
    table, estimates = np.array([[80.0, 30.0], [np.nan, 35.0]]), np.full((2, 2, 2), 5.0)
    inputs = layers(table, np.zeros((2, 0))).inputs(estimates, ForecastTask(1, known=(0,)))
    np.testing.assert_array_equal(inputs, [[80, 5, 0, 5], [5, 5, 5, 5]])


def test_a_held_out_answer_reaches_neither_layer():
    table = np.column_stack([np.where(FOLDS == 1, np.nan, Y / 2), Y])
    changed = np.where((FOLDS == 0)[:, None], table + 500, table)
    before, after = (
        layers(t, trees=10).cross_validate([ForecastTask(1)], FOLDS) for t in (table, changed)
    )
    np.testing.assert_array_equal(before[..., FOLDS == 0], after[..., FOLDS == 0])
    assert not np.isnan(before).any()


def test_shared_trees_give_the_errors_of_a_forest_grown_afresh():
    validation = CrossValidation(X, Y, FOLDS, seed=3)
    validation.errors(ForestSettings(trees=11, leaf=2, depth=4, features=2))
    found = validation.errors(ForestSettings(trees=25, leaf=2, depth=20, features=2))
    held = validation.folds == 1
    afresh = grow(X[~held], Y[~held], 25, stream(3, 1), 2, max_depth=20, max_features=2)[0]
    assert found[1] == pytest.approx(np.sqrt(np.mean((afresh.predict(X[held])[0] - Y[held]) ** 2)))


def test_a_tree_read_higher_up_is_a_shallower_tree():
    deep, shallow = (grow(X[:, :1], Y, 1, stream(0), max_depth=depth)[0] for depth in (20, 3))
    np.testing.assert_allclose(
        deep.value[list(deep.levels(X[:, :1]))[3]], shallow.predict(X[:, :1])[:1]
    )


@pytest.mark.parametrize(("corner", "settings"), [(0, (10, 1, 2, 1)), (1, (25, 10, 20, 3))])
def test_the_unit_cube_spans_the_search_space(corner, settings, monkeypatch):
    monkeypatch.setattr(firefly_forest, "fly", lambda loss, size, *_: loss(np.full(size, corner)))
    assert tuned(trees=25).settings == ForestSettings(*settings)


def test_a_firefly_moves_by_the_standard_update(monkeypatch):
    monkeypatch.setattr(firefly_forest, "FIREFLIES", 2)
    monkeypatch.setattr(firefly_forest, "FLIGHT", {"alpha": 0.0, "beta0": 0.8, "gamma": 2.0})
    seen = []
    firefly_forest.fly(lambda x: seen.append(x.copy()) or x.sum(), 3, 6, seed=0)
    bright, dim = sorted(seen[:2], key=np.sum)
    expected = dim + 0.8 * np.exp(-2.0 * np.sum((bright - dim) ** 2)) * (bright - dim)
    assert len(seen) == 6
    assert any(np.allclose(position, expected) for position in seen[2:])


def test_tuning_gives_both_searches_one_budget_and_ranks_the_inputs():
    tables = tuned(evaluations=12, trees=12, against_random=True).diagnostics()
    losses = tables["Search"].groupby("search")["rmse_mpa"]
    assert list(losses.size()) == [12, 12]
    assert tables["Fold errors"]["rmse_mpa"].mean() == pytest.approx(losses.min()["firefly"])
    assert list(tables["Out-of-bag importance"]["input"]) == ["cement", "slag", "fly_ash"]
