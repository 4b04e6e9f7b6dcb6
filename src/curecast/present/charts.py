"""The producer's charts. Each takes a result in SI, and draws it in the reader's units."""

import altair as alt
import numpy as np
import pandas as pd

from curecast.design.review.actions import CUT, KEEP, STRENGTHEN
from curecast.design.review.review import Review
from curecast.errors import InputError
from curecast.present.rendering import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    INK,
    RED,
    Chart,
    coloured,
    only,
    panels,
    plot,
    titled,
)
from curecast.quality.causes import RANGE_SDS
from curecast.quality.conformity import Conformity
from curecast.quality.drift import Drift
from curecast.quality.standards.checks import ONE_RESULT
from curecast.quality.striking import HOURS_BELOW_DAYS, Striking
from curecast.register.schema import Column

WIDTH = 900
MAX_RESULTS, MAX_DAYS, MAX_SHIFTS, MAX_PLANTS, MAX_MIXES = 300, 730, 9, 12, 40


def conformity_charts(found: Conformity, units: str = "si", most: int = 12) -> list[Chart]:
    """The charts of the worst concretes, those with a mean to draw first."""
    table = found.table.sort_values("results", key=lambda n: n < 3, kind="stable")
    worst = table[table["concrete"].isin(found.results["concrete"])].head(most)
    return [
        titled(_control_chart(found, name, units), f"{name}: {verdict}")
        for name, verdict in worst[["concrete", "verdict"]].to_numpy()
    ]


def _control_chart(found: Conformity, concrete: str, units: str) -> Chart:
    """The latest results and means with their limits, as margins, so that a family fits."""
    results, checks = (t[t["concrete"] == concrete] for t in (found.results, found.checks))
    results, checks = results.tail(MAX_RESULTS).set_index("batch"), checks.set_index("last_batch")
    dated, checks = results["cast_date"].notna().all(), checks[checks.index.isin(results.index)]
    at = results["cast_date"] if dated else pd.Series(np.arange(len(results)) + 1, results.index)
    means = checks[checks["criterion"] != ONE_RESULT]
    series = {
        "result": (GREY, results, "strength_mpa"),
        "group mean": (BLUE, means, "value_mpa"),
        "limit for a mean": (AMBER, means, "limit_mpa"),
        "limit for one result": (INK, results, "limit_mpa"),
        "fails": (RED, checks[~checks["passed"]], "value_mpa"),
    }
    marks = pd.concat(
        pd.DataFrame({"kind": kind, "over_specified_mpa": rows[figure] - rows["required_mpa"]})
        for kind, (_, rows, figure) in series.items()
    )
    x, y = alt.X("result").axis(tickMinStep=1), alt.Y("over_specified_mpa").scale(padding=12)
    base = plot(marks.assign(result=at), x, y, units)
    base = base.encode(coloured({kind: colour for kind, (colour, *_) in series.items()}))
    return alt.layer(
        only(base, "group mean", "limit for a mean", "limit for one result").mark_line(size=1.5),
        only(base, "group mean", "limit for a mean").mark_square(size=22, opacity=1),
        only(base, "result", "fails").mark_circle(size=36, opacity=0.9),
    ).properties(width=WIDTH, height=160)


def drift_charts(found: Drift, units: str = "si", most: int = 12) -> list[Chart]:
    """The causes of any shift that stands today, and then each source's CUSUMs, worst first."""
    causes, table = found.causes[found.causes["standing"].astype(bool)], found.table
    key = "Dots: each casting day. Line: the fitted level. The CUSUMs restart after an alarm."
    points = dict(list(found.points.groupby("source")))
    charted = table[table["source"].isin(points)].drop_duplicates("source")
    charts = [
        titled(_cusums(points[source], units), f"{source}: {status}", key)
        for source, status in charted.head(most)[["source", "status"]].to_numpy()
    ]
    return [_causes(causes, units), *charts] if len(causes) else charts


def _cusums(points: pd.DataFrame, units: str) -> Chart:
    points = points[points["cast_date"] > points["cast_date"].max() - pd.Timedelta(days=MAX_DAYS)]
    levels = points[["cast_date", "residual_mpa"]].assign(from_baseline_mpa=points["level_mpa"])
    level = plot(levels, "cast_date", "from_baseline_mpa", units)
    dots = level.mark_circle(color=GREY, size=14).encode(y="residual_mpa:Q")
    colours = {"CUSUM of a fall": RED, "CUSUM of a rise": GREEN, "alarm": INK}
    sums = (
        points.set_index("cast_date")[["fall", "rise"]].assign(alarm=1).set_axis([*colours], axis=1)
    )
    sums = sums.reset_index().melt("cast_date", var_name="kind", value_name="CUSUM").dropna()
    lines = plot(sums, "cast_date", alt.Y("CUSUM").axis(tickCount=3), color=coloured(colours))
    return alt.vconcat(
        alt.layer(dots, level.mark_line(interpolate="step-after"), width=WIDTH, height=130),
        lines.mark_line(strokeWidth=1.2).properties(width=WIDTH, height=70),
        spacing=8,
    )


def _causes(causes: pd.DataFrame, units: str) -> Chart:
    causes, unit = causes.sort_values("shift_mpa", kind="stable"), Column.of("mpa", units).unit
    names = (causes["source"] + " " + causes["mix_code"]).str.strip() + ": "
    names += causes["shift_mpa"].map(lambda mpa: unit.amount(mpa, "+"))
    names += causes["began"].dt.strftime(" since %d %b %Y")
    signs = [causes["upper_mpa"] < 0, causes["lower_mpa"] > 0]
    bars = causes.assign(panel=names, kind=np.select(signs, ["loss", "gain"], "not clear"))
    bars, colours = (
        bars[names.isin(names.unique()[:MAX_SHIFTS])],
        {"loss": RED, "gain": GREEN, "not clear": GREY},
    )
    return _bars(bars, "effect_mpa", "cause", units, colours, "Why strength moved")


def margin_chart(review: Review, units: str = "si") -> Chart:
    """Each mix's mean today, less its target mean, plant by plant."""
    if (table := review.table.dropna(subset="margin_mpa")).empty:
        raise InputError("No mix has a margin to draw.")
    table = table[table["source"].isin(table["source"].unique()[:MAX_PLANTS])]
    table = table.sort_values("margin_mpa", key=abs).groupby("source").tail(MAX_MIXES)
    table = table.sort_values(["source", "margin_mpa"])
    margin, reach = table["margin_mpa"], RANGE_SDS * table["mean_se_mpa"]
    bars = table[["mix_code", "margin_mpa"]].assign(panel=table["source"], kind=table["action"])
    bars = bars.assign(lower_mpa=margin - reach, upper_mpa=margin + reach)
    colours, title = {STRENGTHEN: RED, KEEP: GREY, CUT: GREEN}, "Margin over the target mean today"
    return _bars(bars, "margin_mpa", "mix_code", units, colours, title)


def _bars(
    rows: pd.DataFrame, x: str, y: str, units: str, colours: dict[str, str], title: str
) -> Chart:
    """Bars in a colour for each `kind`, with their ranges, in panels."""
    base = plot(rows, x, alt.Y(y, sort=None), units)
    ranges = base.mark_rule(color=INK).encode(x="lower_mpa:Q", x2="upper_mpa:Q")
    layers = alt.layer(base.mark_bar().encode(coloured(colours)), ranges)
    chart = panels(layers.properties(width=250, height=alt.Step(17)), "panel", labelFontWeight=700)
    return titled(chart.resolve_scale(y="independent"), title, "The line is the 90% range.")


def striking_chart(found: Striking, batch: str, units: str = "si") -> Chart:
    """One batch's log, above its strength and its site-cured specimens."""
    tables = (found.table, found.curves, found.specimens.query("curing == 'site'"))
    answer, curve, cubes = (table[table["batch"] == batch] for table in tables)
    last = max(curve["age_days"].max(), 1.05 * cubes["age_days"].to_numpy().max(initial=0))
    per_day, time = (24, "age_hours") if last < 2 * HOURS_BELOW_DAYS else (1, "age_days")
    bound = f"Lower bound, {100 * answer['confidence'].item():g}% sure"
    marks = pd.concat(
        rows[["age_days"]].assign(kind=kind, strength_mpa=strength)
        for kind, rows, strength in (
            ("Mean", curve, curve["mean_mpa"]),
            (bound, curve, curve["lower_mpa"]),
            ("Needed", pd.DataFrame({"age_days": [0, last]}), answer["strength_mpa"].item()),
            ("Site-cured", cubes, cubes["strength_mpa"]),
            ("Ready", answer, answer["strength_mpa"]),
        )
    )
    marks, curve = (rows.assign(**{time: per_day * rows["age_days"]}) for rows in (marks, curve))
    ages = alt.X(time).scale(domain=[0, last * per_day], nice=False)
    colours = {"Mean": GREY, bound: BLUE, "Needed": RED, "Site-cured": INK, "Ready": GREEN}
    base = plot(marks.dropna(), ages, "strength_mpa", units, color=coloured(colours))
    gain = alt.layer(
        only(base, "Mean", bound).mark_line(),
        only(base, "Needed").mark_line(strokeDash=[4, 3]),
        only(base, "Site-cured").mark_square(size=70, opacity=1),
        only(base, "Ready").mark_rule().encode(y2=alt.datum(0)),
    ).properties(width=560, height=190)
    log = plot(curve.dropna(subset="temperature_c"), ages, "temperature_c", units)
    log = log.mark_line(color=AMBER).properties(width=560, height=90)
    return alt.vconcat(log, gain) if len(log.data) else gain


def pareto_chart(table: pd.DataFrame, units: str = "si") -> Chart:
    """Carbon, and cost if there are prices, against strength: `design_mixes(pareto=True)`."""
    table = table.rename(columns=lambda name: name.replace("co2", "carbon"))
    aims = {"carbon_kg_m3": "Least carbon", "cost": "Least cost"}
    aims = {column: kind for column, kind in aims.items() if table[column].notna().all()}
    points = table[["batch", "required_mpa", *aims]]
    best = {kind: points.groupby("required_mpa")[column].idxmin() for column, kind in aims.items()}
    series = {kind: points.loc[rows] for kind, rows in best.items()}
    series["Between"] = points.drop(pd.concat(best))
    baseline = points.assign(
        **{column: table[column] + table[f"saving_{column}"] for column in aims}
    )
    series["Baseline mix"] = baseline.loc[best["Least carbon"]].dropna(subset="carbon_kg_m3")
    points = pd.concat(rows.assign(kind=kind) for kind, rows in series.items())
    colours = {"Least carbon": BLUE, "Between": GREEN, "Least cost": AMBER, "Baseline mix": GREY}
    colour, charts = coloured({kind: colours[kind] for kind in points["kind"]}), []
    for column, kind in aims.items():
        base = plot(points, "required_mpa", alt.Y(column).scale(padding=14), units, color=colour)
        names = only(base, kind).mark_text(dx=7, dy=11, fontSize=10).encode(text="batch:N")
        layers = only(base, *best).mark_line() + base.mark_circle(size=55, opacity=1) + names
        charts.append(layers.properties(width=400, height=300))
    key = (
        f"Each recipe meets its requirements with a chance of {table['p_meets'].min():.0%} or more"
    )
    return titled(alt.hconcat(*charts), "What strength costs", key)
