"""The charts of a study: accuracy, a register's variables, and the published methods' searches."""

from collections.abc import Callable, Mapping

import altair as alt
import numpy as np
import pandas as pd

from curecast.errors import InputError
from curecast.present.display import BLUE, GREY, RED
from curecast.present.rendering import Chart, panels, plot, titled

MAX_POINTS, MAX_DRAWS = 1_200, 500
_SQUARE = {"width": 190, "height": 190}
_METHOD = alt.Color("method:N", sort=None)


def study_chart(tables: Mapping[str, pd.DataFrame], units: str = "si") -> list[Chart]:
    """The chart of each of a study's titled tables that has one."""
    drawers: list[tuple[str, Callable[[pd.DataFrame, str], Chart]]] = [
        *(("Forecasts", draw) for draw in (accuracy, _calibration)),
        ("Learning curve", _learning_curve),
        ("Efficiency", efficiency),
        ("Histograms", _histograms),
        ("Correlations", _correlations),
        *((title, _importance) for title in ("Importance", "Out-of-bag importance")),
        ("Effect curves", _effects),
        *((title, _search) for title in ("Search", "Bayesian search", "Firefly search")),
        ("Fold errors", _fold_errors),
        ("Trace", _traces),
    ]
    charts = [(t, draw(tables[t], units)) for t, draw in drawers if len(tables.get(t, ()))]
    if not charts:
        raise InputError("This study has nothing to draw. Leave out the plot.")
    return [titled(chart, t) if chart.title is alt.Undefined else chart for t, chart in charts]


def accuracy(forecasts: pd.DataFrame, units: str) -> Chart:
    """A panel for each method and stage. Perfect forecasts lie on the diagonal."""
    names = (forecasts.get("method", "") + ": " + forecasts["stage"]).str.removeprefix(": ")
    points = forecasts[["measured_mpa"]].assign(forecast_mpa=forecasts["mean_mpa"], panel=names)
    points = points.sample(frac=1, random_state=0).groupby("panel").head(MAX_POINTS).sort_index()
    base = plot(points, "measured_mpa", "forecast_mpa", units)
    diagonal = base.mark_line(color=GREY, strokeWidth=1).encode(y="measured_mpa:Q")
    layers = alt.layer(diagonal, base.mark_circle(size=16, opacity=0.5), **_SQUARE)
    chart = panels(layers, "panel", 4 if forecasts["stage"].nunique() == 2 else 3)
    return titled(chart, "Held-out forecasts against results")


def efficiency(table: pd.DataFrame, units: str = "si") -> Chart:
    """Each addition's k against age, with its range. At the dashed line it is as good as cement."""
    shares = table["share_pct"].map(", at {:.0f}% of the binder".format)
    table = table.assign(material=table["material"].str.replace("_", " ") + shares)
    ages = alt.X("age_days").scale(type="log", nice=False, padding=14)
    ages = ages.axis(values=sorted(table["age_days"].unique()), format="g", grid=False)
    base = plot(table, ages, alt.Y("k", title="Cement replaced by 1 kg (k)").scale(zero=True))
    layers = alt.layer(
        base.mark_line(color=GREY, strokeDash=[3, 3], strokeWidth=1).encode(y=alt.datum(1)),
        base.mark_rule(strokeWidth=7, opacity=0.25).encode(y="k_lower:Q", y2="k_upper:Q"),
        base.mark_line(point=True),
        base.mark_text(dx=-8, dy=-9, align="right").encode(alt.Text("k:Q", format=".2f")),
    ).properties(width=270, height=190)
    return titled(panels(layers, "material"), "Efficiency of each addition", "With 90% ranges")


def _calibration(forecasts: pd.DataFrame, units: str) -> Chart:
    """The share of results inside each central range. Honest ranges lie on the diagonal."""
    levels = np.linspace(0, 100, 21)
    inside = 200 * np.abs(forecasts["percentile"].to_numpy()[:, None] - 0.5) <= levels
    shares = pd.DataFrame(100 * inside, forecasts.index, pd.Index(levels, name="stated_range_pct"))
    shares = shares.groupby([forecasts["method"], forecasts["stage"]], sort=False).mean()
    curves = shares.melt(value_name="results_inside_it_pct", ignore_index=False).reset_index()
    base = plot(curves, "stated_range_pct", "results_inside_it_pct")
    diagonal = base.mark_line(color=GREY, strokeDash=[3, 3]).encode(y="stated_range_pct:Q")
    chart = panels(alt.layer(base.mark_line().encode(_METHOD), diagonal, **_SQUARE), "stage")
    return titled(chart, "Calibration", "Below the diagonal, ranges are too narrow")


def _learning_curve(curve: pd.DataFrame, units: str) -> Chart:
    base = plot(curve, "training_results", alt.Y("rmse_mpa").scale(zero=True), units, color=_METHOD)
    return base.mark_line(point=True).properties(width=380, height=190)


def _histograms(bins: pd.DataFrame, units: str) -> Chart:
    amounts = alt.X("from", title=None).scale(nice=False).axis(tickCount=4)
    base = plot(_spaced(bins), amounts, "batches", x2="to:Q", y2=alt.datum(0))
    bars = base.mark_rect(stroke="white").properties(width=150, height=80)
    return panels(bars, "variable", 5).resolve_scale(x="independent", y="independent")


def _correlations(pairs: pd.DataFrame, units: str) -> Chart:
    """Pearson's r of each pair of variables, with a map for each kind of binder."""
    order = list((pairs := _spaced(pairs))["variable"].unique())
    cells = plot(pairs, alt.X("against", sort=order), alt.Y("variable", sort=order))
    colours = alt.Scale(domain=[-1, 0, 1], range=[RED, "white", BLUE], interpolate="rgb")
    shades = cells.mark_rect().encode(alt.Color("r:Q", scale=colours, legend=None))
    figures = cells.mark_text(fontSize=8, color="black").encode(alt.Text("r:Q", format=".2f"))
    layers = alt.layer(shades, figures, width=26 * len(order), height=17 * len(order))
    return panels(layers, "binder", 2)


def _importance(table: pd.DataFrame, units: str) -> Chart:
    """A bar for each input, in a panel for each way of measuring it."""
    table = table.rename(columns=lambda name: name.removesuffix("_mpa"))
    bars = _spaced(table.melt("input", var_name="how", value_name="rise_in_RMSE_mpa")).dropna()
    base = plot(bars, "rise_in_RMSE_mpa", alt.Y("input", sort=list(bars["input"].unique())), units)
    return panels(base.mark_bar().properties(width=260), "how")


def _effects(curves: pd.DataFrame, units: str) -> Chart:
    """The mean forecast against each ingredient's amount, on one strength scale."""
    base = plot(_spaced(curves), alt.X("amount_kg_m3").axis(tickCount=4), "mean_mpa", units)
    lines = base.mark_line().properties(width=170, height=140)
    return panels(lines, "ingredient", 4).resolve_scale(x="independent")


def _search(trials: pd.DataFrame, units: str) -> Chart:
    """The least cross-validated error so far, for each search."""
    least = trials.groupby("search")["rmse_mpa"].cummin()
    steps = trials[["search"]].assign(settings_tried=trials["evaluation"], least_RMSE_mpa=least)
    base = plot(steps, "settings_tried", "least_RMSE_mpa", units, color="search:N")
    return base.mark_line(interpolate="step-after").properties(width=420, height=160)


def _fold_errors(errors: pd.DataFrame, units: str) -> Chart:
    folds = alt.X("fold", type="ordinal").axis(labelAngle=0)
    return plot(errors, folds, "rmse_mpa", units).mark_bar().properties(width=420, height=120)


def _traces(draws: pd.DataFrame, units: str) -> Chart:
    """Each chain's draws of each parameter. Chains that have converged overlap, without drift."""
    thinned = draws[draws["draw"] % max(draws["draw"].max() // MAX_DRAWS, 1) == 0]
    values = thinned.melt(["law", "chain", "draw"], var_name="parameter")
    lines = plot(values, "draw", "value", color="chain:N").mark_line(strokeWidth=0.5, opacity=0.7)
    chart = lines.properties(width=240, height=100).facet(row="law:N", column="parameter:N")
    return titled(chart.resolve_scale(y="independent"), "MCMC chains", "a and sigma are in MPa")


def _spaced(table: pd.DataFrame) -> pd.DataFrame:
    return table.replace("_", " ", regex=True)
