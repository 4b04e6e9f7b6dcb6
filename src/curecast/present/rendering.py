"""One look for every chart, the parts that charts share, and their ways out."""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any, TypeAlias

import altair as alt
import pandas as pd
import vl_convert

from curecast.errors import InputError
from curecast.files import write_file
from curecast.present.display import AMBER, BLUE, GREEN, GREY, INK, RED
from curecast.register.schema import Column

Chart: TypeAlias = Any
"""Any Altair chart: single, layered, faceted or concatenated."""

RESERVED_BYTES = 70 << 30
_NOT_XML = re.compile(r"(?P<backslash>\\\\)|\\u00[01].|\\[bf]|[\ud800-\udfff\ufffe\uffff]")
_STYLE = {
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": {"gridColor": "#e8ebef", "domainColor": GREY, "tickColor": GREY, "titleColor": INK},
    "axisDiscrete": {"title": None},
    "axisTemporal": {"title": None, "format": "%d %b %y", "tickCount": 8, "grid": False},
    "title": {"anchor": "start", "color": INK, "offset": 8},
    "header": {"title": None, "labelFontSize": 12, "labelColor": INK, "labelLimit": 320},
    "legend": {"title": None, "orient": "bottom", "labelLimit": 0, "offset": 6},
    "range": {"category": [BLUE, AMBER, GREEN, RED, "#7a5ea8", "#3aa6b9", GREY]},
    "scale": {"zero": False},
    "rule": {"color": BLUE},
    "mark": {"color": BLUE, "aria": False},
}


def converted(table: pd.DataFrame, units: str) -> pd.DataFrame:
    """An SI table's numbers in these units, under the same names."""
    numbers = {str(name): values for name, values in table.items() if values.dtype.kind == "f"}
    shown = {n: Column.of(n, units).unit.from_si(x.to_numpy()).round(4) for n, x in numbers.items()}
    return table.assign(**shown)


def plot(table: pd.DataFrame, x: Any, y: Any, units: str = "si", **channels: Any) -> Chart:
    """An SI table on two axes, ready for a mark. Each is a column's name, an `alt.X` or `alt.Y`.

    A column's name gives its axis's title and unit: `over_specified_mpa`, "Over specified (psi)".
    """
    for key, kind, axis in (("x", alt.X, x), ("y", alt.Y, y)):
        channels[key] = axis = kind(axis) if isinstance(axis, str) else axis
        if table[axis.shorthand].dtype.kind in "iuf" and axis["title"] is alt.Undefined:
            channels[key] = axis.title(Column.of(axis.shorthand, units).heading)
    return alt.Chart(converted(table, units)).encode(**channels)


def only(chart: Chart, *kinds: str) -> Chart:
    """A layer of the rows whose `kind` is one of these."""
    return chart.transform_filter(f"indexof({list(kinds)}, datum.kind) >= 0")


def panels(chart: Chart, column: str, columns: int = 3, **header: Any) -> Chart:
    """A panel for each value of that column, in the order of the rows."""
    order = list(chart.data[column].unique())
    facet = alt.Facet(f"{column}:N", sort=order, header=alt.Header(**header))
    return chart.facet(facet, columns=columns).resolve_axis(x="independent")


def titled(chart: Chart, title: str, key: str = "") -> Chart:
    return chart.properties(title=alt.Title(title, subtitle=key))


def specification(chart: Chart | list[Chart]) -> dict[str, Any]:
    """The chart, or several from top to bottom, as Vega-Lite data in the project's style."""
    if isinstance(chart, list):
        chart = alt.vconcat(*chart, spacing=30).resolve_scale(color="independent")
    with alt.data_transformers.disable_max_rows():
        return {**chart.to_dict(validate=False), "config": _STYLE}


def svg(chart: Chart) -> str:
    """The chart as an SVG element. Nothing is fetched."""
    if sys.platform != "win32":
        import resource

        if 0 <= resource.getrlimit(resource.RLIMIT_AS)[0] < RESERVED_BYTES:
            raise InputError(
                f"Charts cannot be drawn: the renderer reserves {RESERVED_BYTES >> 30} GB of "
                "address space, which it does not use, and `ulimit -v` allows less. Lift the limit."
            )
    # SVG is XML, and the renderer aborts the whole process on a character that XML forbids.
    text = json.dumps(specification(chart), ensure_ascii=False)
    drawable = _NOT_XML.sub(lambda found: found["backslash"] or " ", text)
    return vl_convert.vegalite_to_svg(drawable, allowed_base_urls=[])


def save(chart: Chart, path: str | os.PathLike[str]) -> None:
    """Write the chart as png, svg, pdf or html, by the file's suffix."""
    writers = {
        ".png": lambda: vl_convert.svg_to_png(svg(chart), scale=2),
        ".pdf": lambda: vl_convert.svg_to_pdf(svg(chart)),
        ".svg": lambda: svg(chart).encode(),
        ".html": lambda: f'<!doctype html><meta charset="utf-8">{svg(chart)}'.encode(),
    }
    if (suffix := Path(path).suffix.lower()) not in writers:
        raise InputError(f"Cannot draw to {path}. End the name with {', '.join(writers)}.")
    write_file(path, writers[suffix]())
