"""SI values, notes and tables as a reader sees them: in sections of a page or of a document."""

import datetime
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

import jinja2
import pandas as pd
from markupsafe import Markup, escape

from curecast.errors import InputError
from curecast.notes import Option, worded
from curecast.quality.advice import percent
from curecast.quality.conformity import CONCERNS, CONFORMS, FAILS, INCOMPLETE
from curecast.quality.tolerance import ACT, DOUBT, FINE
from curecast.register.schema import Column
from curecast.units import check_units, specimen_in

MAX_CELL_CHARACTERS = 600
BLUE, AMBER, GREEN, RED = "#1f6fb2", "#d98a1f", "#2e8b62", "#c2412d"
GREY, INK = "#8a94a0", "#1d2733"
COLOURS: dict[int | None, str] = {FINE: "fine", DOUBT: "doubt", ACT: "act"}
_WORDS = {"source": "Plant", "shift_se_mpa": "±"}
_FRAME = {"subtitle": "", "footer": "Measured results only.", "signatures": (), "wide": False}
_MARKS = {CONFORMS: "{0} ✓", FAILS: "{0} ✗{1}", INCOMPLETE: "{0} ?"}


def pill(word: str, concern: int | None) -> Markup:
    """A word in the colour of its concern."""
    return Markup('<span class="pill {}">{}</span>').format(COLOURS.get(concern, ""), word)


def with_pills(table: pd.DataFrame, column: str, concerns: Mapping[str, int]) -> pd.DataFrame:
    pills = {word: pill(word, concerns.get(word)) for word in table[column].unique()}
    cells = pd.Series([pills[word] for word in table[column]], table.index, dtype=object)
    return table.assign(**{column: cells})


@dataclass(frozen=True)
class Display:
    """`units` is "si" or "us", and `materials` names the user's own."""

    units: str = "si"
    materials: Collection[str] = ()

    @cached_property
    def column(self) -> Callable[[str], Column]:
        return cache(partial(Column.of, system=self.units, materials=self.materials))

    def unit(self, column: str) -> str:
        return self.column(column).unit.label

    def words(self, column: str) -> str:
        return _WORDS.get(column) or self.column(column).title

    def option(self, option: Option) -> str:
        """A document is read far from the command or the page that made it."""
        return f"the “{option.flag.strip('-').replace('-', ' ')}” option"

    def note(self, text: str) -> str:
        return worded(text, self.units, self.option)

    def number(self, value: Any, column: str = "") -> str:
        """A value to about the precision to which it is measured. Text is worded."""
        if pd.isna(value) is True:
            return ""
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, int | float):
            chance = column.startswith("p_") and column not in self.materials
            return percent(value) if chance else self.column(column).unit.number(value)
        if isinstance(value, datetime.date):
            return f"{value:%Y-%m-%d}"
        if column == "material":
            return self.words(value)
        return specimen_in(self.units, value) if column == "specimen" else self.note(value)

    def table(self, table: pd.DataFrame) -> Markup:
        """The head and body of a table, without its blank columns. Only `Markup` is markup."""
        heads, columns = [], []
        for label, values in table.items():
            name, numeric = str(label), values.dtype.kind in "iuf"
            words, unit = self.words(name), self.unit(name) * numeric
            which, distinct = pd.factorize(values)
            if "lower" in name and (upper := name.replace("lower", "upper")) in table:
                ends = zip(values, table[upper], strict=True)
                texts = [" to ".join(self.number(x, name) for x in pair if x == x) for pair in ends]
                words, which = "Range", range(len(texts))
            elif "upper" in name and name.replace("upper", "lower") in table:
                continue
            else:
                texts = [self.number(value, name) for value in distinct.tolist()]
            if any(texts):
                head = Markup('<th scope="col" class="{}">{} <small>{}</small></th>')
                heads.append(head.format("n" * numeric, words, unit))
                cells = [_cell(text, numeric) for text in (*texts, "")]
                columns.append([cells[place] for place in which])
        rows = "\n".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
        return Markup(f"<thead><tr>{''.join(heads)}</tr></thead><tbody>{rows}</tbody>")


def _cell(text: str, numeric: bool) -> str:
    if isinstance(text, Markup) or len(text := str(text)) <= 16:
        return f"<td{' class=n' * numeric}>{escape(text)}</td>"
    cut = text[:MAX_CELL_CHARACTERS] + "…" * (len(text) > MAX_CELL_CHARACTERS)
    return f'<td class="{"prose" if len(text) > 40 else "long"}">{escape(cut)}</td>'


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
    """These sections, by heading, as one printable HTML file that needs no network or script.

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
