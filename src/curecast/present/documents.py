"""A result as a section, and sections as one printable file that needs no network or script."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup

from curecast.errors import InputError
from curecast.present.display import Display, pill
from curecast.quality.conformity import CONCERNS, CONFORMS, FAILS, INCOMPLETE
from curecast.units import check_units

_FRAME = {"subtitle": "", "footer": "Measured results only.", "signatures": (), "wide": False}
_MARKS = {CONFORMS: "{0} ✓", FAILS: "{0} ✗{1}", INCOMPLETE: "{0} ?"}


def templates(package: str) -> jinja2.Environment:
    """A package's templates, which escape all that they are given."""
    loader, strict = jinja2.PackageLoader(package), jinja2.StrictUndefined
    tidy: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True, "auto_reload": False}
    return jinja2.Environment(loader=loader, autoescape=True, undefined=strict, **tidy)


_DOCUMENT = templates("curecast.present")


@dataclass
class Section:
    """A part of a document or of a page. Its tables are in SI, and any text may be a `Note`.

    Attributes:
        tables: By caption, which may be "". Each is shown whole, without its blank columns.
        facts: Labelled values, side by side.
        attention: What needs it: a concern, a word for it, its subject, and why.
    """

    lead: str = ""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    charts: Sequence[Any] = ()
    notes: Sequence[str] = ()
    facts: Mapping[str, object] = field(default_factory=dict)
    cards: Sequence[dict[str, Any]] = ()
    attention: Sequence[tuple[int, str, str, str]] = ()
    new_page: bool = False


def document(title: str, sections: Mapping[str, Section], units: str, **frame: Any) -> str:
    """The HTML of these sections, by heading.

    `frame` gives the `producer`, and may give a `subtitle`, a `footer`, the labels of lines to
    sign as `signatures`, and `wide` for landscape.
    """
    check_units(units)
    frame = _FRAME | frame | {"title": title, "sections": sections, "show": Display(units)}
    return _DOCUMENT.get_template("document.html").render(frame, pill=pill, drawn=_drawn)


def grid(months: pd.DataFrame) -> pd.DataFrame:
    """Rows of `Conformity.by_month`, with a row for each concrete and a column for each month."""
    cells = [
        pill(_MARKS[verdict].format(n, failed), CONCERNS[verdict]) if verdict in _MARKS else str(n)
        for n, failed, verdict in months[["results", "failures", "verdict"]].to_numpy()
    ]
    cell = pd.Series(cells, pd.MultiIndex.from_frame(months[["concrete", "month"]]), dtype=object)
    return cell.unstack().sort_index(axis=1).reset_index()


def _drawn(chart: Any) -> str:
    """A chart, or why there is none. Documents with no charts need not wait for their library."""
    from curecast.present.rendering import svg

    try:
        return Markup(svg(chart))
    except InputError as error:
        return str(error)
