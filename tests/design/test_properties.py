import numpy as np
import pytest
from scipy import stats

import curecast
from curecast.design.properties import PropertyLimit, column_named
from curecast.model.predictive import Predictive
from curecast.model.properties import LogNormal, PropertyModel

SCATTER = 0.08
RCPT, SHRINKAGE = "rcpt_coulombs", "drying_shrinkage_microstrain"


def rcpt(mixes):
    binder = mixes["cement"] + mixes["slag"] + mixes["fly_ash"]
    return (
        9000
        * mixes["water"]
        / binder
        * np.exp(-5 * mixes["fly_ash"] / binder - mixes["slag"] / 150)
    )


def shrinkage(mixes):
    return 2 * mixes["water"] + 0.4 * (mixes["cement"] + mixes["slag"])


@pytest.fixture(scope="module")
def table(lab_table):
    late, rng = lab_table.query("age_days == 28"), np.random.default_rng(3)
    measured = {
        RCPT: rcpt(late) * rng.lognormal(0, SCATTER, 60),
        SHRINKAGE: shrinkage(late) + rng.normal(0, 10, 60),
    }
    return late.assign(**measured)


@pytest.fixture(scope="module")
def durable(table):
    return curecast.read(table)


def test_limits_on_properties_truly_hold_and_share_the_chance(design, durable):
    mix = design(durable, required=40, bounds=["rcpt=:450", "shrinkage=:480"]).iloc[0]
    assert stats.norm.cdf(np.log(450 / rcpt(mix)) / SCATTER) > 0.85 and shrinkage(mix) < 475
    assert mix[f"expected_{RCPT}"] == pytest.approx(rcpt(mix), rel=0.2)
    assert 0.9 <= mix.p_meets == pytest.approx(mix.filter(like="p_meets_").prod(), abs=1e-6)
    assert mix.co2_kg_m3 > design(durable, required=40)["co2_kg_m3"][0] + 1


def test_a_property_can_be_least_or_most(design, durable):
    aims = ({}, {"minimise": "shrinkage"}, {"maximise": "shrinkage"})
    green, least, most = (shrinkage(design(durable, required=45, **aim))[0] for aim in aims)
    assert least <= green + 1 and most > least + 80


def test_strength_can_be_most_within_limits(design, law):
    mix = design(maximise="strength", bounds={"cement": (None, 250)}).iloc[0]
    assert mix.cement == pytest.approx(250, abs=2) and mix.slag > 150


def test_a_limit_out_of_reach_gives_the_nearest(design, durable):
    with pytest.raises(curecast.InputError, match=r"(?s)at most 300\n.*shrinkage.* at most 4\d\d"):
        design(durable, required=30, bounds={"shrinkage": (None, 300)})


@pytest.mark.parametrize("name", ["modulus", "shrinkage"])
def test_a_property_that_is_missing_or_scarce_names_those_there_are(design, table, name):
    scarce = table.assign(**{SHRINKAGE: table[SHRINKAGE].head(3)})
    with pytest.raises(curecast.InputError, match=f"register has: .*{RCPT}") as error:
        design(scarce, required=40, bounds={name: (None, 500)})
    assert SHRINKAGE not in str(error.value).partition("has:")[2]


def test_a_wide_ranging_property_is_learned_as_a_logarithm(durable):
    forecast = PropertyModel.fit(durable, RCPT).predict(durable)
    assert np.log(forecast.quantile(0.5) / rcpt(durable.batches)).std() < SCATTER
    exact = stats.lognorm(forecast.scale, scale=np.exp(forecast.location))
    assert forecast.mean == pytest.approx(exact.mean()) and forecast.sd == pytest.approx(
        exact.std()
    )
    assert forecast.below(1000.0) == pytest.approx(exact.cdf(1000))
    assert isinstance(forecast[:2], LogNormal)


def test_a_property_measured_on_few_mixes_borrows_from_one_that_goes_with_it(table):
    truth = 30_000 / rcpt(table).to_numpy()
    few = table.assign(resistivity=np.where(np.arange(60) < 6, truth, np.nan))

    def error(register):
        model = PropertyModel.fit(register, "resistivity")
        return np.log(model.predict(register).mean / truth)[6:].std()

    alone = few.drop(columns=[RCPT, SHRINKAGE, "slump_mm"]).assign(strength_mpa=40)
    assert error(curecast.read(few)) < 0.6 * error(curecast.read(alone))


def test_a_material_that_no_measured_mix_had_widens_the_forecast(durable, table):
    model = PropertyModel.fit(durable, SHRINKAGE)
    novel = model.predict(curecast.read(table.assign(metakaolin=40)))
    assert (novel.sd > 2 * model.predict(durable).sd).all()


@pytest.mark.parametrize("ends", [(-1, 2), (-np.inf, 0.5), (3, np.inf), (9, 10)])
def test_the_chance_of_a_range_is_exact_far_into_the_tail(ends):
    forecast = Predictive(np.zeros(1), np.ones(1))
    exact = stats.norm.sf(ends[0]) - stats.norm.sf(ends[1])
    assert PropertyLimit("x", *ends).chance(forecast)[0] == pytest.approx(np.log(exact))


def test_a_typed_name_finds_its_one_column():
    columns = ["initial_set_min", "final_set_min", SHRINKAGE, "elastic_modulus_gpa"]
    assert column_named("Modulus of elasticity", columns) == "elastic_modulus_gpa"
    assert column_named("initial setting time", columns) == "initial_set_min"
    with pytest.raises(curecast.InputError, match="initial_set_min or final_set_min"):
        column_named("setting time", columns)


@pytest.mark.parametrize("factor", [-1, 1e-4, 1000])
def test_a_limit_in_another_unit_or_sign_is_refused(design, table, factor):
    written = table.assign(**{SHRINKAGE: factor * table[SHRINKAGE]})
    with pytest.raises(curecast.InputError, match="in that unit and with that sign"):
        design(written, required=40, bounds=["shrinkage=:480"])


def test_shrinkage_written_as_negative_is_limited_from_below(design, table):
    written = table.assign(**{SHRINKAGE: -table[SHRINKAGE]})
    mix = design(written, required=40, bounds={"shrinkage": (-480, None)}).iloc[0]
    assert -480 < mix[f"expected_{SHRINKAGE}"] == pytest.approx(-shrinkage(mix), abs=15)


def test_two_limits_on_one_thing_both_hold(design, durable):
    bounds = ["w/b=:0.4", "water_binder_ratio=0.3:", "slump=20:"]
    mix = design(durable, required=30, slump=(120, 190), bounds=bounds).iloc[0]
    assert mix.water_binder_ratio <= 0.4 and mix.expected_slump_mm > 120


def test_two_ranges_that_do_not_overlap_are_refused(design, durable):
    with pytest.raises(curecast.InputError, match="two ranges for slump do not overlap"):
        design(durable, required=30, slump=(10, 50), bounds=["slump=200:"])
