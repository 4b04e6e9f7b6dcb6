"""The rating of labs and technicians, on tests whose scatter and bias are known."""

import numpy as np
import pytest
from quality.made_up import dates, register_of

from curecast.api import quality as api
from curecast.errors import InputError


def crushed(cv, bias=0.0, count=600, **columns):
    rng = np.random.default_rng(0)
    true = 40 * rng.normal(1, 0.05, count) * (1 + np.asarray(bias))
    pairs = true[:, None] * (1 + np.reshape(cv, (-1, 1)) * rng.normal(size=(count, 2)))
    return register_of([{28: pair} for pair in pairs], mix_code="A", **columns)


def test_within_test_variation_of_pairs_in_closed_form():
    row = api.testing(register_of([{28: [39.0, 41.0]}] * 12)).table.iloc[0]
    assert row["within_test_cv_pct"] == pytest.approx(100 * np.sqrt(2) / 40)
    assert (row["sets"], row["rating"]) == (12, "very good")
    assert api.testing(register_of([{28: [39.0, 41.0]}] * 9)).table["rating"][0] == "too few sets"


def test_one_slipped_decimal_point_does_not_make_a_lab_poor_but_many_do():
    def rated(slips):
        sets = [{28: [39.5, 40.5]}] * (100 - slips) + [{28: [4.0, 40.0]}] * slips
        return api.testing(register_of(sets)).table["rating"][0]

    assert (rated(1), rated(10)) == ("excellent", "poor")


def test_technicians_are_rated_worst_first_and_their_scatter_is_priced():
    who = np.arange(600) % 3
    register = crushed(np.array([0.015, 0.045, 0.08])[who], technician=np.array(list("ABC"))[who])
    table = api.testing(register).table.query("by == 'technician'")
    assert table["rating"].tolist() == ["poor", "good", "excellent"]
    assert table["within_test_cv_pct"].tolist() == pytest.approx([8, 4.5, 1.5], rel=0.12)
    assert table["cement_cost_kg_m3"].is_monotonic_decreasing
    # B's results scatter by √(5² + 4.5²/2)%, and need only √(5² + 2²/2)%: 2σ, at 6 kg for 1 MPa.
    assert table["cement_cost_kg_m3"].tolist()[1:] == pytest.approx([2 * 0.0074 * 240, 0], abs=1)


@pytest.mark.parametrize("dated", [True, False])
def test_a_labs_bias_is_measured_against_the_main_lab(dated):
    apex = np.arange(600) % 4 == 0
    columns = {"test_lab": np.where(apex, "Apex", "Own")} | (
        {"cast_date": dates(600)} if dated else {}
    )
    found = api.testing(crushed(0.02, -0.1 * apex, **columns))
    lab = found.table.set_index("name").loc["Apex"]
    assert lab["bias_lower_pct"] - 0.5 < -10 < lab["bias_upper_pct"] + 0.5
    assert lab["bias_upper_pct"] - lab["bias_lower_pct"] < 2.5
    assert "Apex reads" in found.notes[0]


def test_a_main_lab_that_two_others_contradict_is_the_one_that_is_biased():
    lab = np.array(["Own"] * 4 + ["X", "Y"])[np.arange(600) % 6]
    table = api.testing(crushed(0.02, 0.1 * (lab == "Own"), test_lab=lab)).table.set_index("name")
    assert table["bias_pct"][["Own", "X", "Y"]].tolist() == pytest.approx([10, 0, 0], abs=2)


def test_a_register_that_cannot_tell_says_what_to_add():
    with pytest.raises(InputError, match="each specimen's own strength"):
        api.testing(register_of([40, 41, 39]))
