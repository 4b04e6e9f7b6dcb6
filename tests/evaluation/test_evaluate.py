"""Held-out forecasts, the plant's line, and `curecast evaluate`."""

import io
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import curecast
from curecast.evaluation import held_out, splits
from curecast.evaluation.held_out import PlantLine, early_age, forecast_results, score
from curecast.model.predictive import Predictive
from curecast.model.protocol import Forecaster
from curecast.published.method import QUICK


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")


@pytest.fixture
def trials(cambridge, tmp_path):
    cambridge.to_frame().to_csv(tmp_path / "trials.csv", index=False)
    return tmp_path / "trials.csv"


def test_the_plant_line_is_least_squares(cambridge):
    pairs = cambridge.results.pivot(index="row", columns="age_days", values="strength_mpa").dropna()
    line, n = stats.linregress(pairs[28], pairs[56]), len(pairs)
    shown = cambridge.select(pairs.index.to_numpy()).as_known(fresh=False, up_to_days=28)
    found = PlantLine(cambridge).predict(shown, np.array([56.0]))[:, 0]
    np.testing.assert_allclose(found.mean, line.intercept + line.slope * pairs[28])
    scatter = line.stderr**2 * n * pairs[28].var(ddof=0)
    of_line = scatter / n + (line.stderr * (pairs[28] - pairs[28].mean())) ** 2
    interval = stats.t.interval(0.9, n - 2, found.mean, np.sqrt(scatter + of_line))
    np.testing.assert_allclose([found.quantile(0.05), found.quantile(0.95)], interval)


@pytest.mark.parametrize("split", ["mix", "date", "row"])
def test_a_large_register_is_scored_on_a_sample_of_the_same_forecasts(split, producer, monkeypatch):
    most = len(producer.results) // 3
    monkeypatch.setattr("curecast.api.research.MAX_SCORED", most)
    part, whole = (curecast.evaluate(producer, split=split, folds=2, full=f) for f in (False, True))
    assert part.table["results"][0] == pytest.approx(most, rel=0.25)
    assert ["random batches" in " ".join(study.notes) for study in (part, whole)] == [True, False]
    both = part["Forecasts"].merge(whole["Forecasts"], on=["method", "batch", "age_days", "stage"])
    assert len(both) == len(part["Forecasts"])
    for column in ("lower_mpa", "upper_mpa"):
        np.testing.assert_allclose(both[f"{column}_x"], both[f"{column}_y"], rtol=1e-4)


@pytest.mark.parametrize(
    ("split", "mixes", "kept"), [("mix", 1, 1), ("mix", 200, 4), ("date", 1, 4)]
)
def test_folds_are_skipped_only_where_the_rest_stand_for_them(
    split, mixes, kept, producer, monkeypatch
):
    monkeypatch.setattr(splits, "MIN_MIXES_SCORED", mixes)
    assert len(splits.thinned(splits.split_register(producer, split, 4), split, 20, 0)) == kept


def test_a_study_is_drawn_in_its_own_units(cambridge, tmp_path):
    curecast.evaluate(cambridge, folds=2, units="us").plot(tmp_path / "us.svg")
    assert "Measured (psi)" in (tmp_path / "us.svg").read_text(encoding="utf-8")


def test_the_plant_line_needs_an_earlier_result(cambridge):
    table = held_out.forecast_folds(splits.split_register(cambridge), "plant-line", 28)
    assert set(zip(table["stage"], table["age_days"], strict=True)) == {("early", 56)}


def test_early_means_seven_days_unless_testing_starts_later(cambridge, producer):
    assert (early_age(producer), early_age(cambridge)) == (7, 28)


def test_a_forecast_sees_only_what_its_stage_shows(cambridge):
    def means(age):
        specimens = cambridge.specimens
        altered = (specimens["row"] == 6) & (specimens["age_days"] == age)
        specimens = specimens.assign(strength_mpa=specimens["strength_mpa"] - 6 * altered)
        register = replace(cambridge, specimens=specimens)
        study = curecast.evaluate(register, folds=2, prior_excludes="cambridge")
        table = study["Forecasts"].query("method == 'default'")
        return table.query("batch == '7' and age_days == 56").set_index("stage")["mean_mpa"]

    unchanged = means(None)
    pd.testing.assert_series_equal(means(56), unchanged)
    moved = means(28) - unchanged
    assert moved["recipe"] == moved["fresh"] == 0
    assert moved["early"] < -1


def test_all_methods_are_scored_on_the_same_results_and_a_missing_extra_is_named(
    cambridge, monkeypatch
):
    monkeypatch.setitem(sys.modules, "niapy", None)
    monkeypatch.setitem(QUICK, "two-layer-forest", {"trees": 10, "inner_folds": 2})
    monkeypatch.setitem(QUICK, "gp-ensemble", {"iterations": 4})
    study = curecast.evaluate(cambridge, "all", folds=2, prior_excludes="cambridge")
    counts = study.table.groupby("stage")["results"].agg(["size", "min", "max"])
    assert counts.T.to_dict("list") == {
        "recipe": [5, 49, 49],
        "fresh": [5, 49, 49],
        "early": [6, 20, 20],
    }
    assert any("firefly-forest" in note and "'firefly' extra" in note for note in study.notes)
    assert any("Smaller search budgets" in note for note in study.notes)


def test_results_that_one_method_cannot_forecast_are_left_out_of_all_and_counted(cambridge):
    water = np.where(np.arange(29) == 0, np.nan, cambridge.numbers("water"))
    gappy = replace(cambridge, batches=cambridge.batches.assign(water=water))
    study = curecast.evaluate(gappy, ["default", "matern-gp"], folds=2)
    assert list(study.table.query("stage == 'recipe'")["results"]) == [48, 48]
    assert any("matern-gp 1" in note for note in study.notes)


def test_gamma_does_not_count_honest_heavy_tails_against_a_method(cambridge):
    class HeavyTails(Forecaster):
        def predict(self, batches, ages):
            return Predictive(*np.full((2, len(batches), 1), [[[100.0]], [[3.0]]]), dof=4)

    results = 100 + 3 / np.sqrt(2) * stats.t(4).ppf((np.arange(25) + 0.5) / 25)
    targets = pd.DataFrame({"row": range(25), "age_days": 28.0, "strength_mpa": results})
    table = forecast_results(HeavyTails(), cambridge, targets)
    assert score(table)["gamma"] == pytest.approx(0)
    assert curecast.metrics.gamma(results, 100, 3, experimental=0) > 0.05


def test_a_scheduler_gives_the_same_scores(run, trials):
    distributed = pytest.importorskip("distributed")
    command = ("evaluate", trials, "--method", "default,matern-gp", "--folds", 2, "--format", "csv")
    with (
        distributed.LocalCluster(
            n_workers=1, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None
        ) as cluster,
    ):
        there = run(*command, "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks >= 4
    tables = [pd.read_csv(io.StringIO(finished.out)) for finished in (there, run(*command))]
    pd.testing.assert_frame_equal(*tables)


def test_by_date_on_a_producers_register(producer):
    table = curecast.evaluate(producer, split="date", folds=2, ages=28).table
    rmse = table.set_index(["method", "stage"])["rmse_mpa"]
    assert rmse["default", "early"] < rmse["default", "recipe"]
    assert rmse["plant-line", "early"] < 5


def test_the_command_labels_a_split_by_row_and_converts_units(run, trials):
    si, us = (
        run(
            "evaluate",
            trials,
            "--method",
            "matern-gp",
            "--split",
            "row",
            "--format",
            "csv",
            "--units",
            units,
        )
        for units in ("si", "us")
    )
    assert "optimistic" in si.err
    si, us = (pd.read_csv(io.StringIO(finished.out)) for finished in (si, us))
    assert set(si["split"]) == {"row (optimistic)"}
    np.testing.assert_allclose(us["rmse_psi"], si["rmse_mpa"] * 145.04, rtol=1e-2)


def test_the_command_writes_every_table_and_chart(run, trials, tmp_path):
    assert (
        run("evaluate", trials, "--method", "matern-gp", "-o", "e.xlsx", "--plot", "e.svg").code
        == 0
    )
    sheets = pd.read_excel(tmp_path / "e.xlsx", sheet_name=None, engine="calamine")
    assert list(sheets) == ["Scores", "Learning curve", "Forecasts"]
    assert (
        sheets["Learning curve"]["rmse_mpa"].iloc[0] > sheets["Learning curve"]["rmse_mpa"].iloc[-1]
    )
    drawing = (tmp_path / "e.svg").read_text(encoding="utf-8")
    assert all(title in drawing for title in ("against results", "Calibration", "Learning curve"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--method", "boost"), "no method 'boost'"),
        (("--age", "3"), "at 3 days"),
        (("--level", "90"), "between 0 and 1"),
        (("--plot", "chart.gif"), "End the name in"),
    ],
)
def test_bad_options_exit_with_one_message(run, trials, arguments, message):
    finished = run("evaluate", trials, *arguments)
    assert (finished.code, finished.out) == (2, "")
    assert message in finished.err
