"""What the default model learns, against data whose truth is known and against simple rivals."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor

import curecast
from curecast import metrics
from curecast.evaluation.held_out import PLANT_LINE, forecast_folds, score
from curecast.evaluation.splits import split_register
from curecast.model.default.prior import Prior
from curecast.register import simulated

RESULT = ["age_days", "strength_mpa"]


def abrams(count, seed, efficiency=0.7, level=96.0):
    """Mixes of cement and an ash that follow Abrams' exponential law, with 3% scatter."""
    rng = np.random.default_rng(seed)
    cement, ash, water = (
        rng.uniform(250, 420, count),
        rng.uniform(0, 120, count),
        rng.uniform(160, 195, count),
    )
    truth = level / 6 ** (water / (cement + efficiency * ash))
    mixes = {"cement": cement, "husk_ash": ash, "water": water, "fine_aggregate": 800.0}
    mixes["coarse_aggregate"] = 2.7 * (985 - cement / 3.15 - ash / 2.6 - water - 800 / 2.65)
    table = pd.DataFrame(
        mixes | {"age_days": 28, "strength_mpa": truth * rng.normal(1, 0.03, count)}
    )
    return table.assign(batch=[f"M{n}" for n in range(count)]), truth


@pytest.mark.parametrize(("count", "most_error"), [(5, 3.5), (40, 1.0)])
def test_few_mixes_of_an_unknown_material_give_the_true_curve(count, most_error):
    new, truth = abrams(200, seed=1)
    forecast = curecast.fit(abrams(count, seed=0)[0]).forecast(new.drop(columns=RESULT))
    assert metrics.rmse(truth, forecast["mean_mpa"]) < most_error
    assert (
        metrics.coverage(new["strength_mpa"], forecast["lower_mpa"], forecast["upper_mpa"]) > 0.82
    )


def test_one_age_gives_a_curve_near_eurocode_2():
    table = abrams(12, seed=0)[0].drop(columns="husk_ash")
    curve = curecast.fit(table).forecast(table.drop(columns=RESULT).head(1), [7, 28, 56])[
        "mean_mpa"
    ]
    assert (curve / curve[1]).tolist() == pytest.approx([0.779, 1, 1.076], abs=0.05)


def test_it_beats_a_forest_on_unseen_mixes_and_its_range_holds(yeh):
    fold = split_register(yeh)[0]
    ours = score(
        forecast_folds([fold], "default", 7, prior_excludes="yeh").query("stage == 'recipe'")
    )
    train, test = fold.train.to_frame(), fold.test.to_frame()
    inputs = [*yeh.materials, "age_days"]
    forest = RandomForestRegressor(random_state=0).fit(train[inputs], train["strength_mpa"])
    assert ours["rmse_mpa"] < metrics.rmse(test["strength_mpa"], forest.predict(test[inputs]))
    assert 0.82 < ours["coverage"] < 0.97


def test_slump_helps_where_it_reveals_the_water(cambridge):
    table = forecast_folds(split_register(cambridge), "default", 28, prior_excludes="cambridge")
    error = {stage: score(rows)["rmse_mpa"] for stage, rows in table.groupby("stage")}
    assert error["early"] < error["fresh"] < 0.9 * error["recipe"]


def test_a_meaningless_slump_changes_little():
    table = abrams(80, seed=0)[0].assign(slump_mm=np.random.default_rng(3).uniform(60, 200, 80))
    model, batch = curecast.fit(table), table.drop(columns=RESULT).head(1)
    stiff, wet = (model.forecast(batch.assign(slump_mm=mm))["mean_mpa"].item() for mm in (70, 190))
    assert abs(stiff - wet) < 1


def test_mix_codes_alone_beat_the_line_and_the_running_mean():
    kept = ["batch", "mix_code", "source", "cast_date", *RESULT]
    folds = split_register(curecast.read(simulated.producer(900, seed=3)[kept]), "date")[-2:]
    ours, line = (
        forecast_folds(folds, name, 7).query("age_days == 28") for name in ("default", PLANT_LINE)
    )
    assert score(ours.query("stage == 'early'"))["rmse_mpa"] < score(line)["rmse_mpa"]
    errors = []
    for fold in folds:
        past, later = (side.to_frame().query("age_days == 28") for side in (fold.train, fold.test))
        means = past.groupby("mix_code")["strength_mpa"].mean()
        errors.append(later["strength_mpa"] - later["mix_code"].map(means).fillna(means.mean()))
    assert score(ours.query("stage == 'recipe'"))["rmse_mpa"] < np.sqrt(
        (pd.concat(errors) ** 2).mean()
    )


def test_a_recent_drop_lowers_the_next_batch_of_that_plant_alone():
    rng = np.random.default_rng(0)
    day, source = np.arange(240), np.tile(["North", "South"], 120)
    strength = 45 - 6 * ((day > 190) & (source == "North")) + rng.normal(0, 1.5, 240)
    dates = pd.Timestamp("2026-01-01") + pd.to_timedelta(day, "D")
    table = pd.DataFrame({"mix_code": "A", "source": source, "cast_date": dates, "age_days": 28})
    model = curecast.fit(table.assign(batch=day.astype(str), strength_mpa=strength))
    upcoming = pd.DataFrame({"batch": ["n", "s"], "mix_code": "A", "source": ["North", "South"]})
    assert model.forecast(upcoming)["mean_mpa"].tolist() == pytest.approx([39, 45], abs=1.8)


def test_cylinders_and_cubes_are_not_pooled():
    table, _ = abrams(40, seed=0)
    cylinders = table.assign(specimen="cylinder 150x300", strength_mpa=0.75 * table["strength_mpa"])
    model = curecast.fit(pd.concat([table.assign(specimen="cube 150"), cylinders]))
    batch = abrams(1, seed=5)[0].drop(columns=RESULT)
    cube, cylinder = (
        model.forecast(batch.assign(specimen=s))["mean_mpa"].item()
        for s in ("cube 150", "cylinder 150x300")
    )
    assert cylinder / cube == pytest.approx(0.75, abs=0.02)


def test_a_mix_code_stands_for_its_recipe(producer, producer_model):
    full = replace(producer.as_known(fresh=False), specimens=producer.specimens.head(0))
    coded = full.batches.drop(columns=list(producer.materials))
    ours, theirs = (
        producer_model.forecast(b).sort_values("batch")["mean_mpa"] for b in (full, coded)
    )
    assert theirs.tolist() == pytest.approx(ours.tolist())


def test_the_large_data_solver_keeps_the_error_and_the_coverage(monkeypatch):
    folds = split_register(curecast.read(simulated.producer(1100, seed=2)), "date")[-1:]
    exact = score(forecast_folds(folds, "default", 7))
    monkeypatch.setattr("curecast.model.default.fitting.MAX_EXACT_ROWS", 0)
    low_rank = score(forecast_folds(folds, "default", 7))
    assert low_rank["rmse_mpa"] != exact["rmse_mpa"]
    assert low_rank["rmse_mpa"] == pytest.approx(exact["rmse_mpa"], rel=0.03)
    assert low_rank["coverage"] == pytest.approx(exact["coverage"], abs=0.02)


def test_a_large_register_switches_solver_reports_its_typo_and_saves(tmp_path):
    table = simulated.producer(4000, seed=1)
    table.loc[1234, "strength_mpa"] /= 10
    model = curecast.fit(table)
    assert type(model.forecaster.process.posterior).__name__ == "LowRank"
    assert f"batch {table['batch'][1234]} " in model.notes[0]
    model.save(tmp_path / "model")
    assert (
        curecast.load(tmp_path / "model")
        .forecast(table.tail(30))
        .equals(model.forecast(table.tail(30)))
    )


def test_a_property_is_forecast_with_a_range_that_holds():
    table, _ = abrams(260, seed=0)
    truth = 3 * (table["water"] - 140)
    table["slump_mm"] = truth + np.random.default_rng(0).normal(0, 10, len(table))
    forecast = curecast.fit(table.head(60), target="slump_mm").forecast(table.tail(200))
    assert metrics.rmse(truth.tail(200), forecast["mean_mm"]) < 6
    assert (
        0.8
        < metrics.coverage(forecast["measured_mm"], forecast["lower_mm"], forecast["upper_mm"])
        < 0.98
    )


def test_only_a_lab_of_the_prior_can_be_excluded(cambridge):
    priors = [
        Prior.learned(lab).coefficients
        for lab in (None, "yeh", "boxcrete", "luqiu", "biswal", "cambridge")
    ]
    assert len(set(map(str, priors))) == 6
    for name in ("mars", "none"):
        with pytest.raises(curecast.InputError, match="biswal, boxcrete"):
            curecast.fit(cambridge, prior_excludes=name)


def test_an_unfamiliar_mix_s_own_slump_is_not_taken_for_extra_water():
    register = curecast.read(simulated.producer(1200, seed=11))
    table = forecast_folds(split_register(register)[:3], "default", 7)
    recipe, fresh = (score(table[table["stage"] == stage]) for stage in ("recipe", "fresh"))
    assert fresh["rmse_mpa"] < recipe["rmse_mpa"]
    assert fresh["coverage"] > 0.84
