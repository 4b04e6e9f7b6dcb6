"""`curecast explain`, on simulated mixes whose law is known."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import curecast
from curecast.evaluation import explanation


@pytest.fixture(scope="module")
def mixes():
    """Strength follows water strongly, cement weakly and sand not at all."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        random.uniform([300, 140, 700], [340, 220, 900], (45, 3)).round(),
        columns=["cement", "water", "fine_aggregate"],
    )
    strength = 50 + 0.1 * table["cement"] - 0.25 * table["water"] + random.normal(0, 0.2, 45)
    return table.assign(
        batch=table.index + 1, coarse_aggregate=1000, age_days=28, strength_mpa=strength
    )


@pytest.fixture(scope="module")
def study(mixes):
    return curecast.explain(mixes, "matern-gp")


def test_summary_and_histograms_count_every_batch(study, mixes):
    water = study["Summary"].set_index("variable").loc["water"]
    assert (water["mean"], water["sd"]) == pytest.approx(
        mixes["water"].agg(["mean", "std"]), abs=0.01
    )
    assert set(study["Histograms"].groupby("variable")["batches"].sum()) == {45}


def test_both_importances_rank_the_inputs_as_the_law_does(study):
    table = study["Importance"]
    assert list(table["input"]) == ["water", "cement", "fine_aggregate"]
    assert table["drop_one_mpa"].is_monotonic_decreasing
    assert abs(table["permutation_mpa"].iloc[-1]) < 0.2


def test_effects_recover_the_laws_slopes(study):
    table = study["Effects"].set_index("ingredient")
    slopes = table["change_mpa"] / (table["to_kg_m3"] - table["from_kg_m3"])
    assert slopes.to_dict() == pytest.approx(
        {"cement": 0.1, "water": -0.25, "fine_aggregate": 0}, abs=0.015
    )


def test_correlations_are_split_by_binder(cambridge):
    maps = explanation.correlations(cambridge)
    found = maps.query("variable == 'slump_mm' and against == 'static_yield_stress_pa'")
    published = {"all mixes": -0.96, "cement only": -0.98, "with slag": -0.94}
    assert dict(zip(found["binder"], found["r"], strict=True)) == pytest.approx(published, abs=0.01)


def test_a_register_of_mix_codes_is_explained_by_its_codes(producer):
    codes = replace(
        producer, batches=producer.batches.drop(columns=list(producer.materials)), materials={}
    )
    study = curecast.explain(codes.select(np.arange(90)), drop_one=False)
    assert "mix_code" in list(study["Importance"]["input"][:2])
    assert "Effects" not in study.tables


def test_the_command_in_us_units_with_charts(run, mixes, tmp_path):
    mixes.to_csv(tmp_path / "mixes.csv", index=False)
    options = ("--no-drop-one", "--units", "us", "--format", "json", "--plot", "x.svg")
    tables = json.loads(run("explain", "mixes.csv", "--method", "matern-gp", *options).out)
    summary = pd.DataFrame(tables["Summary"]).set_index("variable")
    assert summary.loc["coarse_aggregate_lb_yd3", "mean"] == pytest.approx(1685.55, abs=0.1)
    assert "change_psi" in tables["Effects"][0]
    drawing = (tmp_path / "x.svg").read_text(encoding="utf-8")
    assert all(
        title in drawing for title in ("Histograms", "Correlations", "Importance", "Effect curves")
    )
