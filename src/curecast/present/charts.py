"""The producer's charts. Each takes a result in SI, and draws it in the reader's units."""

from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from curecast.design.review.actions import CUT, KEEP, STRENGTHEN
from curecast.design.review.review import Review
from curecast.errors import InputError
from curecast.present.display import AMBER, BLUE, GREEN, GREY, INK, RED
from curecast.present.rendering import Chart, only, panels, plot, titled
from curecast.quality.causes import RANGE_SDS
from curecast.quality.conformity import Conformity
from curecast.quality.drift import Drift
from curecast.quality.standards.checks import ONE_RESULT
from curecast.quality.striking import HOURS_BELOW_DAYS, Striking
from curecast.register.schema import Column

WIDTH = 900
MAX_RESULTS, MAX_DAYS, MAX_SHIFTS, MAX_PLANTS, MAX_MIXES = 300, 730, 9, 12, 40
_MARKS = {
    "line": {"type": "line", "strokeWidth": 1.5},
    "steps": {"type": "line", "interpolate": "step-after"},
    "dashes": {"type": "line", "strokeDash": [4, 3]},
    "squares": {"type": "square", "size": 30, "opacity": 1},
    "specks": {"type": "circle", "size": 14},
    "dots": {"type": "circle", "size": 45, "opacity": 0.9},
}
_BARS = {"loss": RED, "gain": GREEN, "not clear": GREY, STRENGTHEN: RED, KEEP: GREY, CUT: GREEN}


def _series(series: dict[str, tuple[str, str, pd.Series]], x: Any, y: Any, units: str) -> Chart:
    """Named series on two axes. Each has a colour, some of `_MARKS`, and its values by `x`."""
    points = pd.concat({kind: values for kind, (_, _, values) in series.items()}).dropna()
    table = points.rename_axis(["kind", x.shorthand]).reset_index(name=y.shorthand)
    base = plot(table, x, y, units, color=_coloured({kind: s[0] for kind, s in series.items()}))
    users = {name: [kind for kind, s in series.items() if name in s[1]] for name in _MARKS}
    return alt.layer(*(only(base, *k).properties(mark=_MARKS[m]) for m, k in users.items() if k))


def _coloured(colours: dict[str, str]) -> alt.Color:
    return alt.Color("kind:N", scale=alt.Scale(domain=[*colours], range=[*colours.values()]))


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
    means, failed = checks[checks["criterion"] != ONE_RESULT], checks[~checks["passed"]]

    def margins(rows: pd.DataFrame, figure: str) -> pd.Series:
        return (rows[figure] - rows["required_mpa"]).set_axis(at[rows.index])

    series = {
        "result": (GREY, "dots", margins(results, "strength_mpa")),
        "group mean": (BLUE, "line squares", margins(means, "value_mpa")),
        "limit for a mean": (AMBER, "line squares", margins(means, "limit_mpa")),
        "limit for one result": (INK, "line", margins(results, "limit_mpa")),
        "fails": (RED, "dots", margins(failed, "value_mpa")),
    }
    x, y = alt.X("result").axis(tickMinStep=1), alt.Y("over_specified_mpa").scale(padding=12)
    return _series(series, x, y, units).properties(width=WIDTH, height=160)


def drift_charts(found: Drift, units: str = "si", most: int = 12) -> list[Chart]:
    """The causes of any shift that stands today, and then each source's CUSUMs, worst first."""
    causes, x = found.causes[found.causes["standing"].astype(bool)], alt.X("cast_date")
    charts = [_causes(causes, units)] if len(causes) else []
    charted = found.table[found.table["source"].isin(found.points["source"])]
    for source, status in charted.drop_duplicates("source")[["source", "status"]].to_numpy()[:most]:
        days = found.points[found.points["source"] == source].set_index("cast_date")
        days = days[days.index > days.index.max() - pd.Timedelta(days=MAX_DAYS)].assign(alarm=1)
        levels = {"each casting day": (GREY, "specks", days["residual_mpa"])}
        levels["fitted level"] = (BLUE, "steps", days["level_mpa"])
        sums = {"fall": RED, "rise": GREEN, "alarm": INK}
        lines = {name: (colour, "line", days[name]) for name, colour in sums.items()}
        above = _series(levels, x, alt.Y("from_baseline_mpa"), units).properties(height=130)
        below = _series(lines, x, alt.Y("CUSUM").axis(tickCount=3), units).properties(height=70)
        both = alt.vconcat(*(part.properties(width=WIDTH) for part in (above, below)), spacing=8)
        both = both.resolve_scale(color="independent")
        charts.append(titled(both, f"{source}: {status}", "The CUSUMs restart after an alarm."))
    return charts


def _causes(causes: pd.DataFrame, units: str) -> Chart:
    causes, unit = causes.sort_values("shift_mpa", kind="stable"), Column.of("mpa", units).unit
    names = (causes["source"] + " " + causes["mix_code"]).str.strip() + ": "
    names += causes["shift_mpa"].map(lambda mpa: unit.amount(mpa, "+"))
    names += causes["began"].dt.strftime(" since %d %b %Y")
    signs = [causes["upper_mpa"] < 0, causes["lower_mpa"] > 0]
    bars = causes.assign(panel=names, kind=np.select(signs, ["loss", "gain"], "not clear"))
    bars = bars[names.isin(names.unique()[:MAX_SHIFTS])]
    return _bars(bars, "effect_mpa", "cause", units, "Why strength moved")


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
    return _bars(bars, "margin_mpa", "mix_code", units, "Margin over the target mean today")


def _bars(rows: pd.DataFrame, x: str, y: str, units: str, title: str) -> Chart:
    """Bars in a colour for each `kind`, with their ranges, in panels."""
    base = plot(rows, alt.X(x).axis(tickCount=5), alt.Y(y, sort=None), units)
    ranges = base.mark_rule(color=INK).encode(x="lower_mpa:Q", x2="upper_mpa:Q")
    layers = base.mark_bar().encode(_coloured({k: _BARS[k] for k in rows["kind"]})) + ranges
    chart = panels(layers.properties(width=250, height=alt.Step(17)), "panel", labelFontWeight=700)
    return titled(chart.resolve_scale(y="independent"), title, "The line is the 90% range.")


def striking_chart(found: Striking, batch: str, units: str = "si") -> Chart:
    """One batch's log, above its strength and its site-cured specimens."""
    tables = (found.table, found.curves, found.specimens.query("curing == 'site'"))
    answer, curve, cubes = (table[table["batch"] == batch] for table in tables)
    last = max(curve["age_days"].max(), 1.05 * cubes["age_days"].to_numpy().max(initial=0))
    per_day, time = (24, "age_hours") if last < 2 * HOURS_BELOW_DAYS else (1, "age_days")
    curve, cubes = (rows.set_index(per_day * rows["age_days"]) for rows in (curve, cubes))
    needed, ready, sure = answer[["strength_mpa", "age_days", "confidence"]].iloc[0]
    series = {
        "Mean": (GREY, "line", curve["mean_mpa"]),
        f"Lower bound, {100 * sure:g}% sure": (BLUE, "line", curve["lower_mpa"]),
        "Needed": (RED, "dashes", pd.Series(needed, [0, per_day * last])),
        "Site-cured": (INK, "dots", cubes["strength_mpa"]),
        "Ready": (GREEN, "line", pd.Series([0, needed], [per_day * ready] * 2)),
    }
    x = alt.X(time).scale(domain=[0, per_day * last], nice=False)
    gain = _series(series, x, alt.Y("strength_mpa"), units).properties(width=560, height=190)
    readings = curve["temperature_c"].dropna().rename_axis(time).reset_index()
    log = plot(readings, x, "temperature_c", units).mark_line(color=AMBER)
    return alt.vconcat(log.properties(width=560, height=90), gain) if len(readings) else gain


def pareto_chart(table: pd.DataFrame, units: str = "si") -> Chart:
    """Carbon, and cost if there are prices, against strength: `design_mixes(pareto=True)`."""
    table = table.rename(columns=lambda name: name.replace("co2", "carbon")).reset_index(drop=True)
    aims = {"carbon_kg_m3": ("Least carbon", BLUE), "cost": ("Least cost", AMBER)}
    aims = {column: aim for column, aim in aims.items() if table[column].notna().all()}
    best = {column: table.groupby("required_mpa")[column].idxmin() for column in aims}
    rows, x, charts = table.set_index("required_mpa"), alt.X("required_mpa"), []
    for column in aims:
        values, y = rows[column], alt.Y(column).scale(padding=14)
        baseline = (values + rows[f"saving_{column}"]).iloc[best[column]]
        series = {n: (c, "line dots", values.iloc[best[aim]]) for aim, (n, c) in aims.items()}
        series |= {"Between": (GREEN, "specks", values)} if len(aims) > 1 else {}
        series |= {"Baseline mix": (GREY, "dots", baseline)} if baseline.count() else {}
        names = plot(table.iloc[best[column]], x, y, units, text="batch:N")
        chart = _series(series, x, y, units) + names.mark_text(dx=7, dy=11, fontSize=10)
        charts.append(chart.properties(width=400, height=300))
    key = f"Each meets its requirements with a chance of {table['p_meets'].min():.0%} or more"
    return titled(alt.hconcat(*charts), "What strength costs", key)
