"""Slips at the command line that must not give a calm answer, or lose a file."""

import io

import pandas as pd
import pytest

import curecast


@pytest.fixture
def pours():
    """Forty sound pours of one mix, and a last whose 7-day result is half of theirs."""
    table = pd.DataFrame({"Batch": [f"P{n}" for n in range(41)], "Mix": "A", "Class": "C30/37"})
    table["Cast date"] = pd.date_range("2025-03-01", periods=41, freq="2D")
    table["Specimen"] = "cube 150"
    table["7 day"] = [34 + n % 5 for n in range(40)] + [18]
    table["28 day"] = [46 + n % 5 for n in range(40)] + [None]
    return table


def test_a_batch_asked_about_keeps_its_results_in_the_register(pours, run):
    pours.to_csv("register.csv", index=False)
    pours.tail(1).drop(columns=["7 day", "28 day"]).to_csv("one.csv", index=False)
    for command, other in (["forecast"], []), (["strike", "--strength", 25], ["--batch", "P40"]):
        asked, own = (
            pd.read_csv(io.StringIO(run(*command, "register.csv", *how, "--format", "csv").out))
            for how in (["--for", "one.csv"], other)
        )
        assert asked.equals(own[asked.columns]) and asked["stage"][0] == own["stage"][0] != "recipe"


def test_a_namesake_cast_on_another_day_is_another_batch(pours):
    later = pours.tail(1).drop(columns=["7 day", "28 day"]).assign(**{"Cast date": "2025-05-18"})
    assert curecast.forecast(pours, later).batches.results.empty


def test_the_asked_files_own_figure_stands_at_its_age(pours):
    corrected = pours.iloc[[39]].assign(**{"7 day": 30, "28 day": None})
    assert curecast.forecast(pours, corrected).batches.results["strength_mpa"].tolist() == [30, 50]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["conformity", "r.xlsx", "--sheet", "Nov", "--sheet=Sep"], "--sheet takes one value"),
        (["check", "r.xlsx", "-o", "a.csv", "--output", "b.csv"], "--output takes one value"),
        (["check", "r.xlsx", "-o", "m.json", "--save-mapping", "m.json"], "named twice"),
        (["fit", "r.xlsx", "-o", "other.xlsx"], "a spreadsheet's name"),
    ],
)
def test_a_slip_in_the_options_is_refused_before_any_work(arguments, cause, run):
    refused = run(*arguments)
    assert refused.code == 2 and cause in refused.err
