"""The papers' protocols, on budgets small enough for a test."""

import sys

import numpy as np
import pytest

import curecast
from curecast.evaluation.papers import yeh
from curecast.evaluation.splits import split_register
from curecast.published import gp_ensemble, matern_gp
from curecast.published.method import QUICK
from curecast.register import bundled


@pytest.fixture(autouse=True)
def small_budgets(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.setitem(QUICK, "two-layer-forest", {"trees": 3})
    monkeypatch.setitem(QUICK, "firefly-forest", {"evaluations": 10, "trees": 10})


def test_the_rows_are_those_that_the_papers_describe():
    table = bundled.yeh_table()
    assert len(yeh.as_batches(table).results) == 1_030
    assert list(table.query(yeh.TERNARY)["cement"].agg(["size", "min", "max"])) == [225, 132, 491]
    strengths = np.sort(table.query("age_days == 28")["strength_mpa"])
    assert np.searchsorted(strengths, yeh.MAX_LEARNED_MPA) == 399 == len(strengths) - 26
    np.testing.assert_allclose(strengths[[0, 398, 399, -1]], [8.54, 62.94, 63.14, 81.75], atol=0.01)


def test_only_the_papers_own_folds_share_a_recipe():
    rows = yeh.as_batches(bundled.yeh_table())

    def shared(fold):
        train, test = (side.batches[list(rows.materials)] for side in (fold.train, fold.test))
        return len(train.merge(test))

    assert not any(map(shared, split_register(rows)))
    assert all(map(shared, split_register(yeh.as_numbers(rows))))


def test_just_in_time():
    study = curecast.reproduce("just-in-time")
    figures = study.table.set_index("figure")
    assert figures[["ours", "unseen_mixes", "default_model"]].notna().all(axis=None)
    ours = figures["ours"]
    assert ours["R², 56 d with slump and 28 d"] > ours["R², 56 d from the recipe"]
    assert list(study["Mixes A and B"]["measured_mpa"].unique()) == [28.04, 32.79, 39.32, 43.69]
    gaps = study["Correlations by binder"].set_index("published")
    assert np.median(np.abs(gaps["without_25_and_26"] - gaps.index)) < 0.03


def test_gp_ensemble(monkeypatch):
    one_in_three = bundled.yeh_table().query("age_days == 28")[::3]
    monkeypatch.setattr(bundled, "yeh_table", lambda: one_in_three)
    monkeypatch.setitem(QUICK, "gp-ensemble", {"iterations": 4})
    for module in (gp_ensemble, yeh):
        monkeypatch.setattr(module, "FOLDS", 3)
    study = curecast.reproduce("gp-ensemble")
    ours = study.table.set_index("figure")["ours"]
    assert ours.notna().all()
    seen = study["If the 26 strongest are also learned from"]
    assert ours["RMSE, 26 strongest"] > seen["RMSE, 26 strongest"].item()
    assert len(study["Dropping one ingredient"]) == 8


def test_the_default_column_alone_needs_no_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "niapy", None)
    table = curecast.reproduce("firefly", default_only=True).table
    assert list(table.count()[["published", "ours", "default_model"]]) == [7, 0, 2]
    with pytest.raises(curecast.InputError, match="'firefly' extra"):
        curecast.reproduce("firefly")


def test_firefly_through_the_command(run, tmp_path):
    finished = run("reproduce", "firefly", "--plot", "f.svg")
    assert "Smaller search budgets" in finished.err
    published, ours, unseen, default = map(float, finished.out.split("Test RMSE")[1].split()[:4])
    assert published == pytest.approx(6.63, abs=0.01)
    assert 5 < ours < 9
    assert 3 < default < unseen
    assert "Firefly search" in (tmp_path / "f.svg").read_text(encoding="utf-8")


def test_without_the_extras_the_rest_runs_and_the_extras_are_named(monkeypatch):
    for module in ("niapy", "emcee"):
        monkeypatch.setitem(sys.modules, module, None)
    some = bundled.yeh_table()[::5].reset_index(drop=True)
    monkeypatch.setattr(bundled, "yeh_table", lambda: some)
    study = curecast.reproduce(["firefly", "matern-gp"])
    figures = study.table.set_index("figure")["ours"]
    assert np.isnan(figures["water-cement a"])
    assert figures["GP training R²"] > figures["GP test R²"] > 0.4
    assert list(study["Kernels"]["kernel"]) == list(matern_gp.KERNELS)
    assert all(f"'{extra}' extra" in " ".join(study.notes) for extra in ("firefly", "mcmc"))


def test_an_unknown_paper_lists_the_known_ones(run):
    finished = run("reproduce", "yeh")
    assert finished.code == 2
    assert "just-in-time, gp-ensemble, firefly, mcmc-gp" in finished.err
