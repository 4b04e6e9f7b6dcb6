"""What every published method promises, through the public interface."""

import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import curecast
from curecast import InputError, progress
from curecast.evaluation.held_out import forecast_folds, score
from curecast.evaluation.splits import split_register
from curecast.register import bundled

SMALL = {
    "two-layer-forest": {"trees": 15, "inner_folds": 3},
    "gp-ensemble": {"iterations": 6},
    "firefly-forest": {"evaluations": 12, "trees": 15},
    "power-law": {"draws": 1_000, "ratio": "water-cement"},
    "matern-gp": {},
}
every_method = pytest.mark.parametrize("method", SMALL)


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


@cache
def fitted(method):
    return curecast.fit(bundled.cambridge(), method, **SMALL[method])


@pytest.fixture(scope="module")
def extra():
    """The four Cambridge mixes that the paper does not use."""
    return bundled.cambridge(("30", "31", "32", "33"))


def changed(register, **columns):
    return replace(register, batches=register.batches.assign(**columns))


@every_method
def test_forecasts_beat_the_mean_and_ranges_hold(method, extra):
    table = fitted(method).forecast(extra.as_known(fresh=False), [28, 56])
    measured = extra.results["strength_mpa"].to_numpy()
    assert curecast.metrics.r2(measured, table["mean_mpa"]) > 0.4
    assert curecast.metrics.coverage(measured, table["lower_mpa"], table["upper_mpa"]) >= 0.75
    assert (table["upper_mpa"] - table["lower_mpa"]).max() < 30


@every_method
def test_a_saved_model_and_a_refit_give_the_same_forecasts(method, extra, tmp_path):
    steps = []
    with progress.listening(lambda *step: steps.append(step)):
        curecast.fit(bundled.cambridge(), method, **SMALL[method]).save(tmp_path / "model")
    loaded = curecast.load(tmp_path / "model")
    pd.testing.assert_frame_equal(
        loaded.forecast(extra, [28, 40]), fitted(method).forecast(extra, [28, 40])
    )
    assert loaded.forecaster.diagnostics().keys() == fitted(method).forecaster.diagnostics().keys()
    assert steps


@every_method
def test_an_age_outside_those_tested_is_refused(method, extra):
    with pytest.raises(InputError, match=r"at 7 days.*28 to 56 days.*default method"):
        fitted(method).forecast(extra, [28, 7])


@every_method
def test_a_gap_or_a_new_material_is_refused(method, extra):
    with pytest.raises(InputError, match=r"batch 31.*unknown"):
        fitted(method).forecast(changed(extra, water=[233, np.nan, 233, 233]))
    clay = replace(changed(extra, clay=50.0), materials={**extra.materials, "clay": "addition"})
    with pytest.raises(InputError, match="nothing about clay"):
        fitted(method).forecast(clay)


@every_method
def test_a_file_without_a_slag_column_has_no_slag(method):
    recipe = pd.DataFrame(
        [
            {
                "batch": "T",
                "cement": 375,
                "water": 230,
                "fine_aggregate": 850,
                "coarse_aggregate": 850,
            }
        ]
    )
    means = [fitted(method).forecast(r)["mean_mpa"][0] for r in (recipe, recipe.assign(slag=0))]
    assert means[0] == means[1]


@every_method
def test_a_register_without_recipes_is_refused(method, cambridge):
    codes = replace(cambridge, batches=cambridge.batches[["batch"]], materials={})
    with pytest.raises(InputError, match=r"recipes.*default method"):
        curecast.fit(codes, method)


@pytest.mark.parametrize("method", [m for m in SMALL if m != "power-law"])
def test_a_register_that_is_too_large_is_refused(method, cambridge):
    specimens = cambridge.specimens.sample(21_000, replace=True, random_state=0)
    large = replace(cambridge, specimens=specimens.assign(age_days=np.arange(21_000) + 1.0))
    with pytest.raises(InputError, match=r"at most.*21,000.*default method"):
        curecast.fit(large, method)


@pytest.mark.parametrize(
    ("method", "module", "name"),
    [("firefly-forest", "niapy", "firefly"), ("power-law", "emcee", "mcmc")],
)
def test_a_missing_extra_is_named(method, module, name, cambridge, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=f"'{name}' extra"):
        curecast.fit(cambridge, method)


@pytest.mark.parametrize(
    ("method", "option"),
    [
        ("two-layer-forest", {"select": "gamma"}),
        ("gp-ensemble", {"iterations": 2}),
        ("gp-ensemble", {"model": 3}),
        ("firefly-forest", {"trees": 1.5}),
        ("power-law", {"ratio": "sand"}),
        ("matern-gp", {"select": "test"}),
    ],
)
def test_a_bad_option_is_refused(method, option, cambridge):
    with pytest.raises(InputError, match=f"not.*{next(iter(option.values()))}"):
        curecast.fit(cambridge, method, **option)


@every_method
def test_parts_that_do_not_fit_together_are_refused_at_once(method):
    forecaster = fitted(method).forecaster
    with pytest.raises((ValueError, LookupError)):
        replace(forecaster, scope=replace(forecaster.scope, names=("water",)))


def test_batches_left_out_are_reported(cambridge):
    water = np.where(np.arange(29) == 0, np.nan, cambridge.numbers("water"))
    assert "left out 1 of 49" in curecast.fit(changed(cambridge, water=water), "matern-gp").notes[0]


def test_two_layers_follow_an_early_result(extra):
    early = extra.as_known(fresh=True, up_to_days=28)
    means = [
        fitted("two-layer-forest")
        .forecast(replace(early, specimens=early.specimens.assign(strength_mpa=value)), 56)[
            "mean_mpa"
        ]
        .mean()
        for value in (20.0, 48.0)
    ]
    assert means[1] > means[0] + 3


@pytest.mark.parametrize("select", ["alpha", "r2"])
def test_two_layers_choose_the_leaf_size_with_the_best_score(select, cambridge):
    model = curecast.fit(cambridge, "two-layer-forest", select=select, **SMALL["two-layer-forest"])
    table = model.forecaster.diagnostics()["Leaf sizes"]
    best = table.groupby(["age_days", "stage"], sort=False)[select].max()
    assert len(best) == 5
    assert list(table.loc[table["chosen"], select]) == list(best)


def test_two_layers_widen_their_ranges_towards_ninety_percent_on_unseen_mixes():
    folds = split_register(curecast.read(bundled.yeh_table().query("age_days in (7, 28)")), folds=2)
    method = "two-layer-forest"
    held = (forecast_folds(folds, method, 7, widen=w, **SMALL[method]) for w in (False, True))
    paper, ours = (score(table.query("stage == 'recipe'"))["coverage"] for table in held)
    assert paper < ours and 0.86 < ours < 0.96


def test_model_two_is_the_mean_of_twenty_fold_models():
    ensemble = fitted("gp-ensemble").forecaster
    models, x = ensemble.models, ensemble.models.whole.x[:3] + 0.1
    assert len(models.members) == 20
    assert sum(49 - len(member.y) for member in models.members) == 49
    np.testing.assert_allclose(
        models.predict(x)[0], np.mean([m.predict(x)[0] for m in models.members], 0)
    )
    assert ensemble.diagnostics()["Search"].groupby("search").size().tolist() == [6, 6]


def test_the_power_law_has_a_law_for_each_age_and_interpolates_in_log_age(extra):
    table = fitted("power-law").forecast(extra, [28, np.sqrt(28 * 56), 56])
    early, between, late = table["mean_mpa"].to_numpy().reshape(-1, 3).T
    assert (late > early).all()
    np.testing.assert_allclose(between, (early + late) / 2)


def test_the_ensembles_range_is_no_narrower_than_repeats_of_one_recipe(cambridge):
    again = cambridge.specimens.assign(
        row=lambda t: t["row"] + 29, strength_mpa=lambda t: t["strength_mpa"] + 12
    )
    twice = replace(
        cambridge,
        batches=pd.concat([cambridge.batches] * 2, ignore_index=True).assign(
            batch=list(map(str, range(58)))
        ),
        specimens=pd.concat([cambridge.specimens, again], ignore_index=True),
    )
    table = curecast.fit(twice, "gp-ensemble", iterations=4).forecast(cambridge)
    assert table["sd_mpa"].min() > 0.95 * np.std([0, 12], ddof=1)


@every_method
def test_what_was_learned_on_warm_cubes_is_not_given_for_cylinders_or_the_cold(method, extra):
    usual = {"specimen": "cube 100", "curing_temp_c": 20.0}
    model = curecast.fit(changed(bundled.cambridge(), **usual), method, **SMALL[method])
    new = changed(extra.as_known(fresh=False), **usual)
    assert len(model.forecast(changed(new, curing_temp_c=23.0), [28])) == 4
    with pytest.raises(InputError, match="another kind of specimen"):
        model.forecast(changed(new, specimen="cylinder 150x300"))
    with pytest.raises(InputError, match="another curing_temp_c"):
        model.forecast(changed(new, curing_temp_c=5.0))


def test_a_wetter_batch_needs_a_method_that_has_seen_water_matter(extra):
    register, wet = changed(bundled.cambridge(), water=200.0), changed(extra, water=260.0)
    gp, law = (curecast.fit(register, m, **SMALL[m]) for m in ("gp-ensemble", "power-law"))
    with pytest.raises(InputError, match="another water"):
        gp.forecast(wet)
    means = [law.forecast(changed(wet, water=kg), [28])["mean_mpa"] for kg in (200.0, 260.0)]
    assert (means[1] < means[0]).all()
