"""SI values and notes in the words of the pages, and what the reader types as SI."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

import pandas as pd
from pydantic import BaseModel, ValidationError

from curecast.notes import Option
from curecast.present import display
from curecast.web.refusals import Refusal, field_and_reason

S = TypeVar("S", bound=BaseModel)

_LIMITS = {"le": "at most", "lt": "below", "ge": "at least", "gt": "above"}
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_REQUIRED = "“{}” (a pour's own, or under Requirements)"
# Options that the pages do not call by their own names.
_CONTROLS = {
    **dict.fromkeys(("materials", "list_materials"), "the Materials page"),
    **dict.fromkeys(("since", "until", "client"), "the filter"),
    **{name: f"“{name.title()}” under Requirements" for name in ("risk", "standard", "producer")},
    "strength_class": _REQUIRED.format("Strength class"),
    "specimen": _REQUIRED.format("Specimen"),
    "baseline": "the mix in the filter",
    "by": "the grouping above",
    "exposure": "each pour's “Exposure class”",
    "production": "“Volume a year” when you save each mix",
    "temperatures": "a temperature log",
    "columns": "“Read as” on the import's preview",
    "new": "“New materials to try”",
    "required": "“Strength”",
    "sheet": "“Sheet with the results”",
    "units": "the SI and US switch",
}


def rows_of(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """Plain rows, with None for a blank. Notes stay notes."""
    names, rows = list(table), zip(*(column.tolist() for _, column in table.items()), strict=True)
    return [{n: x if x == x else None for n, x in zip(names, row, strict=True)} for row in rows]


@cache
def curve_specification(units: str) -> dict[str, Any]:
    """How any batch's curve is drawn. The server starts without the charting library."""
    from curecast.present import curves, rendering

    blank = curves.batch_chart(pd.DataFrame(columns=curves.FIGURES, dtype=float), units)
    return rendering.specification(blank) | {"data": {"name": "rows"}}


class PageDisplay(display.Display):
    def option(self, option: Option) -> str:
        if option.name == "columns" and isinstance(option.example, dict):
            return " and ".join(f"'{old}' read as {new}" for old, new in option.example.items())
        return _CONTROLS.get(option.name) or f"“{self.words(option.name)}”"

    def curve(self, forecaster: Any, batch: Any, **options: Any) -> list[dict[str, Any]]:
        """One batch's rows for `curve_specification`."""
        from curecast.present import curves, rendering

        marks = curves.batch_marks(forecaster, batch, **options)
        return rows_of(rendering.converted(marks, self.units))

    def amount(self, value: Any, column: str) -> str:
        """A value with its unit."""
        numeric = isinstance(value, int | float) and self.unit(column)
        return self.column(column).unit.amount(value) if numeric else self.number(value, column)

    def editable(self, value: Any, column: str) -> str:
        """A value as a form's field holds it."""
        if isinstance(value, int | float):
            return f"{self.column(column).unit.from_si(value):.6g}" if value == value else ""
        return self.number(value, column)

    def typed(self, text: str, column: str) -> float:
        """A typed number, in SI. Many phones' number pads have a comma and no point."""
        if _THOUSANDS.fullmatch(text):
            if self.units != "us":
                plain, point = text.replace(",", ""), text.replace(",", ".")
                raise Refusal(column, f"Is {text} {plain} or {point}? Type it without the comma.")
            text = text.replace(",", "")
        if not re.fullmatch(r"-?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d\d?)?", text):
            raise Refusal(column, f"{self.words(column)} must be a number.")
        return self.column(column).unit.to_si(float(text.replace(",", ".")))

    def checked(self, schema: type[S], values: Mapping[str, Any]) -> S:
        """Validate SI values, and word any refusal in the reader's units."""
        try:
            return schema.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            field, reason = field_and_reason(first)
            names = [part for part in first["loc"] if isinstance(part, str)]
            column = names[-1] if names else ""
            for kind, limit in first.get("ctx", {}).items():
                if kind in _LIMITS:
                    reason = f"must be {_LIMITS[kind]} {self.amount(limit, column)}."
                    raise Refusal(field, f"{self.words(column)} {reason}") from error
            raise Refusal(field, f"{self.words(column)}: {reason}" if column else reason) from error
