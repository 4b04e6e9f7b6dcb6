from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from curecast.api.forecast import forecast
from curecast.present import curves, rendering
from curecast.register import bundled
from curecast.register.register import Register


def drawn(chart):
    tables = rendering.specification(chart)["datasets"].values()
    marks = pd.concat(pd.DataFrame(rows) for rows in tables)
    return marks.assign(panel=marks["panel"].str.partition("\n")[0])


def test_a_curve_passes_through_the_forecast_in_the_users_units(cambridge, cambridge_model):
    batch = cambridge.select(np.array([0]))
    marks = drawn(
        curves.strength_chart(forecast(None, batch, model=cambridge_model), 0.8, "us", 56)
    )
    expected = cambridge_model.forecast(batch, 56, 0.8)["lower_mpa"].item() * 145.0377
    assert marks.query("kind == 'asked'")["lower_mpa"].item() == pytest.approx(expected, rel=1e-5)
    assert marks.query("kind == 'measured'")["strength_mpa"].item() == pytest.approx(
        39.41 * 145.0377, rel=1e-5
    )


def test_each_stage_knows_only_what_had_been_measured(cambridge_model):
    chart = curves.stage_chart(cambridge_model.forecaster, bundled.cambridge(["A"]), "si", 56)
    marks = drawn(chart)
    assert marks["panel"].unique().tolist() == ["A: recipe", "A: fresh tests", "A: 28-day result"]
    known = marks.query("kind == 'measured'")[["panel", "strength_mpa"]]
    assert known.values.tolist() == [["A: 28-day result", 28.04]]


def test_of_many_batches_the_riskiest_get_panels_with_their_requirement(producer, producer_model):
    found = forecast(producer, model=producer_model, required_mpa=40)
    chart, table = curves.strength_chart(found), found.table.query("status != 'overdue'")
    marks = drawn(chart)
    required = marks.query("kind == 'required'")
    assert required["panel"].str.split(":").str[0].tolist() == table["batch"].head(8).tolist()
    assert set(required["strength_mpa"]) == {40}
    assert f"all {len(table)} batches" in rendering.svg(chart)


def test_a_batchs_name_stays_text(cambridge, cambridge_model):
    named = cambridge.batches[:1].assign(batch='<b x="1">&')
    batch = Register.untested(named, cambridge.materials)
    chart = curves.strength_chart(forecast(None, batch, model=cambridge_model))
    assert '<b x="1">&' in "".join(ElementTree.fromstring(rendering.svg(chart)).itertext())


def test_one_drawing_serves_any_batch(cambridge_model):
    def drawing(batch, **options):
        marks = curves.batch_marks(cambridge_model.forecaster, batch, **options)
        return marks, rendering.specification(curves.batch_chart(marks))["layer"]

    batch = bundled.cambridge(["A"])
    marks, layers = drawing(batch, required_mpa=30, before=batch.as_known(fresh=False))
    widths = (marks["upper_mpa"] - marks["lower_mpa"]).groupby(marks["kind"]).last()
    assert widths["before"] > widths["curve"]
    assert layers == drawing(bundled.cambridge(["1"]))[1]
