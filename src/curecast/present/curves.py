"""Strength against age: one batch, several side by side, stage by stage, or as thumbnails."""

from collections.abc import Iterator
from functools import partial
from math import nan
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from curecast.arrays import Floats
from curecast.model.forecasts import Forecasts, stages
from curecast.model.predictive import Predictive
from curecast.model.protocol import Forecaster
from curecast.model.replay import stage_by_stage
from curecast.notes import Note, worded
from curecast.present.display import AMBER, GREY, INK, RED
from curecast.present.rendering import Chart, only, panels, plot, titled
from curecast.quality.advice import Forecast
from curecast.register.register import Register
from curecast.register.results import Ages, checked_ages, comparable_results, near
from curecast.units import unit_of

MAX_PANELS, PANELS_OF_MANY, MAX_CURVES, MAX_STAGES = 12, 8, 500, 4
FIGURES = ["age_days", "strength_mpa", "lower_mpa", "upper_mpa"]
_TICKS = [0.25, 0.5, 1, 3, 7, 14, 28, 56, 90, 180, 365, 730, 1825, 3650, 18250]
_KEY = "Line: mean. Band: {:g}% range of a test result. Dots: measured."
_WIDTH, _HEIGHT = 220, 160
_ACROSS, _UP = (34, 166), (104, 8)
_STEPS = np.outer(10.0 ** np.arange(-2, 6), [1, 2, 5]).ravel()


def _band(forecast: Predictive, level: float = 0.9) -> Floats:
    """The mean and the two ends of the range, along a new last axis."""
    ends = (forecast.quantile((1 + side * level) / 2) for side in (-1, 1))
    return np.stack([forecast.mean, *ends], axis=-1)


def batch_marks(
    forecaster: Forecaster,
    batch: Register,
    level: float = 0.9,
    ages: Ages = None,
    required_mpa: float | None = None,
    before: Register | None = None,
    outcome: Register | None = None,
) -> pd.DataFrame:
    """The rows that `batch_chart` draws for one batch: a `kind`, and `FIGURES`.

    The range is marked at `ages`, by default the specified one. That of the batch as it was
    `before` is drawn behind, and the further results of its later `outcome` as rings.
    """
    whole = batch if outcome is None else outcome
    wanted = batch.specified_ages() if ages is None else checked_ages(ages)
    grid = np.union1d(_grid(forecaster, whole, wanted), wanted)
    rows: list[tuple[Any, ...]] = [("required", nan, required_mpa or nan, nan, nan)]
    for kind, known in (("curve", batch), ("before", before)):
        if known is not None:
            method = forecaster if known is whole else forecaster.held_out()
            curve = zip(grid, *_band(method.predict(known, grid)[0], level).T, strict=True)
            rows += [(kind, *point) for point in curve]
    rows += [("asked", *point) for kind, *point in rows if kind == "curve" and point[0] in wanted]
    for _, age, strength in zip(*comparable_results(whole), strict=True):
        kind = "measured" if age <= batch.latest_ages()[0] else "later"
        rows.append((kind, age, strength, nan, nan))
    return pd.DataFrame(rows, columns=["kind", *FIGURES])


def batch_chart(marks: pd.DataFrame, units: str = "si", opacity: float = 1) -> Chart:
    """Nothing but the data depends on `marks`. Several batches are told apart by a `row`."""
    ages = alt.X("age_days").scale(type="log", nice=False, padding=6)
    strengths = alt.Y("strength_mpa").scale(zero=True).axis(tickCount=5)
    base = plot(marks, ages.axis(values=_TICKS, format="~g"), strengths, units)
    ranges = base.encode(y="lower_mpa:Q", y2="upper_mpa:Q")
    across = base.encode(x=alt.value(0), x2=alt.value("width"))
    return alt.layer(
        only(ranges, "before").mark_area(color=GREY, opacity=0.18),
        only(ranges, "curve").mark_area(opacity=0.18),
        only(base, "curve").mark_line(opacity=opacity).encode(detail="row:N"),
        only(ranges, "asked").mark_rule(),
        only(across, "required").mark_rule(color=RED, strokeDash=[4, 3]),
        only(base, "measured").mark_circle(color=INK, size=55, opacity=opacity),
        only(base, "later").mark_point(color=AMBER, size=55, opacity=1),
    )


def strength_chart(
    forecast: Forecast, level: float = 0.9, units: str = "si", ages: Ages = None
) -> Chart:
    """A panel for each batch, riskiest first. Of many, the first few and an overview.

    Overdue batches are drawn only if there are no others. `forecast` is in SI units.
    """
    table = forecast.table.assign(row=forecast.rows).drop_duplicates("row")
    if "status" in table and (table["status"] != "overdue").any():
        table = table[table["status"] != "overdue"]
    judged, many = "advice" in table, len(table) > MAX_PANELS
    table, drawn = table[::-1] if many and not judged else table, []
    for one in table.head(PANELS_OF_MANY if many else MAX_PANELS).to_dict("records"):
        batch, required = forecast.batches.select(np.array([one["row"]])), one.get("required_mpa")
        marks = batch_marks(forecast.forecaster, batch, level, ages=ages, required_mpa=required)
        drawn.append((one["batch"], one.get("advice") or one["stage"], marks))
    chart = _panels(drawn, units, 3 if len(drawn) in (5, 6, 9) else 4)
    key = _KEY.format(100 * level) + " Dashes: required." * judged
    if not many:
        return titled(chart, "Forecast strength", key)
    batches = forecast.batches.select(table["row"].to_numpy()[:MAX_CURVES])
    which = "all" if len(batches) == len(table) else f"{len(batches)} of"
    overview = _overview(forecast.forecaster, batches, forecast.table["age_days"].unique(), units)
    return [
        titled(chart, f"The {len(drawn)} {'riskiest' if judged else 'last'} batches", key),
        titled(overview, f"The mean and the results of {which} {len(table):,} batches"),
    ]


def stage_chart(forecaster: Forecaster, batches: Register, units: str, age: float) -> Chart:
    """Each batch's forecast as each test came in. The model sees none at or after `age`."""
    drawn = []
    for row, name in enumerate(batches.labels("batch")):
        batch = batches.select(np.array([row]))
        for known in stage_by_stage(batch, age):
            marks = batch_marks(forecaster, known, ages=age, outcome=batch)
            drawn.append((name, stages(known)[0], marks))
    chart, key = _panels(drawn, units, len(drawn) // len(batches)), _KEY.format(90)
    return titled(chart, "The forecast as each test came in", f"{key} Rings: measured later.")


def _panels(drawn: list[tuple[str, str, pd.DataFrame]], units: str, columns: int) -> Chart:
    """Each batch's marks, under its name, a word, and its figures at the last age asked for."""
    parts = []
    for number, (name, word, marks) in enumerate(drawn):
        name = name if len(name) <= 22 else f"{name[:10]}…{name[-11:]}"
        last = marks[marks["kind"] == "asked"].tail(1)
        ages = near(marks["age_days"], last["age_days"].item())
        tested = marks[(marks["kind"] == "measured") & ages]
        text = "{age_days:g} days: {strength_mpa:#mpa}"
        text += ", measured" if len(tested) else " ({lower_mpa:#mpa} to {upper_mpa:#mpa})"
        figures = worded(Note(text, **pd.concat([last, tested]).iloc[-1]), units)
        # Trailing blanks keep apart two panels whose shortened titles are the same.
        parts.append(marks.assign(panel=f"{name}: {word}\n{figures}" + " " * number))
    chart, zoom = batch_chart(pd.concat(parts), units), 2 if len(parts) < 3 else 1
    chart = chart.properties(width=zoom * _WIDTH, height=zoom * _HEIGHT)
    lines = {"labelExpr": r"split(datum.value, '\n')", "labelAnchor": "start", "labelPadding": 4}
    return panels(chart, "panel", min(columns, len(parts)), **lines)


def _overview(forecaster: Forecaster, batches: Register, ages: Any, units: str) -> Chart:
    curves = Forecasts.of(forecaster, batches, _grid(forecaster, batches, ages)[::2])
    parts = {"curve": (curves.rows, curves.ages, curves.predictive.mean)}
    marks = pd.concat(
        pd.DataFrame({"kind": kind, "row": rows, "age_days": days, "strength_mpa": mpa})
        for kind, (rows, days, mpa) in (parts | {"measured": comparable_results(batches)}).items()
    )
    chart = batch_chart(marks, units, opacity=float(np.clip(12 / len(batches), 0.1, 0.5)))
    return chart.properties(width=4 * _WIDTH + 80, height=240)


def thumbnails(
    forecaster: Forecaster, batches: Register, age: float, required: Floats, units: str
) -> Iterator[dict[str, Any]]:
    """Each batch's curve up to `age`, narrowing stage by stage, as pixels for the report's SVG.

    A chart library would take a tenth of a second or more for each of hundreds.
    """
    rows, tested, strengths = comparable_results(batches)
    ages = np.geomspace(min(tested.min(initial=3), age / 4), age, 9)
    ticks, unit = [tick for tick in _TICKS if ages[0] <= tick <= age], unit_of("mpa", units)

    def x(days: Any) -> Any:
        return np.interp(np.log(days), np.log(ages[[0, -1]]), _ACROSS).round(1)

    for row, own in enumerate(_bands_by_stage(forecaster.held_out(), batches, ages)):
        names, results = ["mix", *[*own][1:][1 - MAX_STAGES :]], strengths[rows == row]
        bands = np.array([own[name].T for name in names])
        ends = np.nanquantile([required[row], *results, bands.min(), bands.max()], [0, 1])
        y: Any = partial(np.interp, xp=ends, fp=_UP)
        (low, high), drawn = unit.from_si(ends), y(bands).round(1)
        step = _STEPS[_STEPS.searchsorted((high - low) / 4)]
        levels = np.arange(np.ceil(low / step) * step, high, step)
        yield {
            "bands": [_path(x([*ages, *ages[::-1]]), [*lo, *up[::-1]]) for _, lo, up in drawn],
            "mean": _path(x(ages), drawn[-1, 0]),
            "bars": dict(zip(names, drawn[:, :, -1], strict=True)),
            "dots": zip(x(tested[rows == row]), y(results).round(1), strict=True),
            "required": y(required[row]).round(1),
            "ages": zip(x(ticks), ticks, strict=True),
            "strengths": zip(y(unit.to_si(levels)).round(1), levels, strict=True),
        }


def _bands_by_stage(forecaster: Forecaster, batches: Register, ages: Floats) -> list[Any]:
    """Each batch's band, by a short name for each stage that it has reached."""
    first, *later = stage_by_stage(batches, np.inf)
    bands, before = [{"mix": one} for one in _band(forecaster.predict(first, ages))], stages(first)
    for known in later:
        if len(reached := np.flatnonzero((stage := stages(known)) != before)):
            new = _band(forecaster.predict(known.select(reached), ages))
            for row, one in zip(reached.tolist(), new, strict=True):
                bands[row][stage[row].replace("-day result", " d").removesuffix(" tests")] = one
        before = stage
    return bands


def _path(across: Any, up: Any) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in zip(across, up, strict=True))


def _grid(forecaster: Forecaster, batches: Register, ages: Floats) -> Floats:
    """Ages that span every result and forecast, as far as the method reaches, even in log age."""
    marked = np.concatenate([ages, comparable_results(batches)[1], [3, 56]])
    first, last = np.clip([marked.min(), marked.max()], *forecaster.age_limits)
    return np.geomspace(first, last, 25).clip(first, last)
